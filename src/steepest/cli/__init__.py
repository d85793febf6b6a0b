"""The `steepest` command. Each command has a file, and imports what is heavy only when it runs."""

import errno
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from steepest.cli import diagnose, export, fit, learn, predict, score, show
from steepest.cli.terminal import BAD_INPUT, FIT_FAILED, PIPE_CLOSED, tell
from steepest.errors import DivergenceError

OBJECTS_BETWEEN_COLLECTIONS = 200_000  # about as many as loading the libraries makes

# Help is plain text: Rich's would take longer to load than all the rest.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    fit.fit,
    predict.predict,
    score.score,
    show.show,
    export.export,
    learn.learn,
    diagnose.diagnose,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"steepest {version('steepest')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Fit linear models to tables, with no tuning and no silent wrong answer."""


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status. A user's mistake becomes a message."""
    try:
        app(arguments, prog_name="steepest")
    except SystemExit as done:
        return PIPE_CLOSED if isinstance(done.__context__, BrokenPipeError) else int(done.code or 0)
    except (DivergenceError, ValueError) as error:
        tell(f"Error: {error}")
        return FIT_FAILED if isinstance(error, DivergenceError) else BAD_INPUT
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        closed = error.errno == errno.EBADF and "standard output is closed"
        tell(f"Error: {place}{closed or error.strerror or error}.")
        return BAD_INPUT
    except MemoryError as error:
        tell(f"Error: out of memory. {error} A lower --memory, or fewer columns, may help.")
        return BAD_INPUT
    return 0


def _hold_closed_streams() -> None:
    """Put the null device behind closed standard streams, or a file would get their numbers.

    Input is then empty and notes are dropped, but writing a result still fails.
    """
    for name, mode, access in (
        ("stdin", "r", os.O_RDONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_WRONLY),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def main() -> None:
    """The process's entry point."""
    _hold_closed_streams()
    # Leaving by an exception lets half-written files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Searching the libraries' objects for cycles, as they load and again at exit, would take a
    # third of a short run.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    status = run(sys.argv[1:])
    gc.freeze()
    # Output that a full disk has refused is still in the buffer, and would fail again at exit.
    with suppress(OSError):
        sys.stdout.close()
    sys.exit(status)
