"""Writing to the terminal. Text from a user's file is shown there, never obeyed."""

import json
import shutil
import sys
import textwrap
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO

from steepest.markup import printable

FIT_FAILED, BAD_INPUT = 1, 2
PIPE_CLOSED = 141  # what a shell reports of other programs whose reader has left

QUIET_SECONDS = 1.0  # a shorter run needs no progress bar, and need not load one


def say(*lines: str, stream: TextIO | None = None) -> None:
    """Print lines of the result, in whatever encoding the terminal has."""
    stream = stream or sys.stdout
    text, encoding = "\n".join(map(printable, lines)), stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def tell(*notes: str) -> None:
    """Print notes to standard error, wrapped if a person is reading."""
    width = shutil.get_terminal_size().columns if sys.stderr.isatty() else None
    for note in notes:
        lines = textwrap.wrap(note, width, subsequent_indent="  ") if width else [note]
        say(*lines, stream=sys.stderr)


def say_json(value: Any) -> None:
    """Print one JSON object, in ASCII."""
    print(json.dumps(value, indent=2, allow_nan=False), flush=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float | None], None]]:
    """Yield a function that takes a status and the share done. A long run shows them in a bar."""
    latest: list[tuple[str, float | None]] = [("Reading", None)]
    finished = threading.Event()

    def draw() -> None:
        if finished.wait(QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        parts = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        console = Console(stderr=True)
        with Progress(*parts, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("", total=None)
            while not finished.wait(0.1):
                status, share = latest[0]
                bar.tasks[0].total = None if share is None else 1
                bar.update(task, description=status, completed=share or 0)

    with ExitStack() as stack:
        if sys.stderr.isatty():
            thread = threading.Thread(target=draw)
            thread.start()
            stack.callback(thread.join)
            stack.callback(finished.set)
        yield lambda *status: latest.__setitem__(0, status)
