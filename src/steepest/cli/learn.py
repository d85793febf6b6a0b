"""`steepest learn`."""

import re
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from steepest.cli.arguments import (
    COLUMNS,
    OBJECTIVE,
    READING,
    AsJson,
    check_output,
    given_options,
    option,
    settings,
    with_options,
)
from steepest.cli.terminal import progress_bar, say, say_json, tell
from steepest.tables.names import counted

if TYPE_CHECKING:
    from steepest.tables.learning import Learner

MODEL = COLUMNS | {
    "method": option(str, "gd|perceptron", "Default gd."),
    **OBJECTIVE,
    **settings("learning_rate", "average"),
}

# So many complaints of one kind show what is wrong. Further ones would bury all else.
_TOLD = 5
# What differs between complaints of a kind: numbers and quoted cells, but not the column.
_PARTICULARS = re.compile(r"""(?P<column>column '[^']*')|\d+|'(?:\\.|[^'])*'|"(?:\\.|[^"])*\"""")
# Saving costs as much as the model is wide, and gets at most this share of the time.
_SAVING_SHARE = 0.1


@with_options(MODEL | READING)
def learn(
    file: Annotated[
        str, Argument(metavar="FILE", help="A table, a pipe, or - for standard input.")
    ],
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Save the model here, as JSON.")
    ] = None,
    resume: Annotated[
        str | None, Option(metavar="MODEL", help="Go on from this model; without -o, replace it.")
    ] = None,
    checkpoint: Annotated[
        float, Option(metavar="SECONDS", min=0, help="Save and report this often.")
    ] = 2.0,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Learn from rows one by one, as they arrive. Bad rows are reported and skipped.

    The model is saved as it goes, at the end, and on Ctrl-C or SIGTERM.
    """
    with _stop_on_signals() as stop:
        from steepest.model import file as modelfile
        from steepest.tables.arrivals import arriving
        from steepest.tables.formats.sources import paths
        from steepest.tables.learning import Learner
        from steepest.tables.options import Options

        given = given_options(options)
        if resume and (fixed := given.keys() & MODEL.keys() - {"target"}):
            flag = min(fixed).replace("_", "-")
            raise ValueError(f"With --resume the model has its settings; leave out --{flag}.")
        chosen = Options.of(**given | {"method": given.get("method", "gd").replace("auto", "gd")})
        if not (output := output or resume):
            raise ValueError(
                "Say where to save the model with -o, or go on from one with --resume."
            )
        path, *more = paths(file)
        if more:
            raise ValueError(f"{file} names {len(more) + 1} files; learn takes one at a time.")
        check_output(output, [path])
        saved, run = modelfile.read(resume) if resume else None, _Run(output, checkpoint)

        with arriving(path, chosen, stop, run.skip) as sheet, progress_bar() as status:
            head = next((batch for batch in sheet.batches if batch.height), None)
            if head is None:
                raise ValueError(f"{sheet.name} has no rows.")
            learner = (
                Learner.resume(sheet, saved, chosen)
                if saved
                else Learner.start(sheet, head, chosen)
            )
            task = "classification" if learner.stream.settings.classifies else "regression"
            tell(f"Reading {sheet.name}: {'; '.join(sheet.notes)}.")
            tell(f"Learning {learner.table.target.name!r} by {task}{' (--task)' * (not saved)}.")
            tell(*learner.notes)
            run.follow(learner, chain([head], sheet.batches), status)
        if not run.learned:
            raise ValueError(f"No row of {sheet.name} could be learned, so nothing was saved.")
        run.conclude(learner, as_json)


class _Run:
    """Counts rows, tells of them, and keeps the model file current."""

    def __init__(self, output: str, interval: float) -> None:
        self._output, self._interval = output, interval
        self.learned = self._saved = 0
        self._complaints = Counter[str]()
        self._latest: dict[str, str] = {}

    def skip(self, why: str) -> None:
        kind = _PARTICULARS.sub(lambda found: found["column"] or "", why)
        self._complaints[kind] += 1
        self._latest[kind] = why
        if self._complaints[kind] <= _TOLD:
            more = " More like it are only counted." * (self._complaints[kind] == _TOLD)
            tell(f"Skipped {why}.{more}")

    def sum_up(self) -> None:
        for kind, count in self._complaints.most_common():
            if count > _TOLD:
                tell(f"Skipped {count:,} rows like {self._latest[kind]}.")

    def follow(self, learner: "Learner", batches: Iterator[Any], status: Callable) -> None:
        start, due = learner.stream.n_rows, 0.0
        try:
            for batch in batches:
                if batch.height:
                    tell(*(f"Warning: {alarm}" for alarm in learner.learn(batch, self.skip)))
                    self.learned = learner.stream.n_rows - start
                    status(self._status(learner), None)
                if (now := time.monotonic()) >= due and self._save(learner):
                    due = now + max(self._interval, (time.monotonic() - now) / _SAVING_SHARE)
                    if not sys.stderr.isatty():
                        tell(self._status(learner))
        finally:  # Whatever ends the input, what was learned from it is kept.
            self.learned = learner.stream.n_rows - start
            self._save(learner)
            self.sum_up()

    def conclude(self, learner: "Learner", as_json: bool) -> None:
        drift, (name, error) = learner.stream.drift, _error(learner, recent=False)
        if as_json:
            counts = {
                "learned": self.learned,
                "skipped": self._complaints.total(),
                name.lower(): error,
            }
            moved = {"alarm": drift.alarm, "columns": drift.columns}
            say_json(learner.fitted().as_dict() | counts | {"drift": moved})
        else:
            say(
                self._status(learner),
                f"Predict-then-learn {name} of the whole stream: {error:.6g}.",
            )
        for column, count in learner.unseen.items():
            rows = counted(count, "row")
            tell(f"Note: {rows} had a value of {column!r} that the model has no column for.")
        if len(learner.stream.classes) == 1:
            tell(
                "Note: All rows had one class. The model can predict once --resume brings another."
            )
        tell(f"Saved {self._output}, a model of {learner.stream.n_rows:,} rows.")

    def _save(self, learner: "Learner") -> bool:
        if self.learned == self._saved:
            return False
        learner.save(self._output)
        self._saved = self.learned
        return True

    def _status(self, learner: "Learner") -> str:
        name, error = _error(learner, recent=True)
        skipped = self._complaints.total()
        return f"{self.learned:,} rows learned, {skipped:,} skipped; recent {name} {error:.4g}."


def _error(learner: "Learner", recent: bool) -> tuple[str, float]:
    from steepest.streams.drift import errors

    settings, (lately, _, overall) = learner.stream.settings, errors(learner.stream.memory)
    error = lately if recent else overall
    if settings.classifies:
        return "accuracy", 1 - error
    return "RMSE" if settings.loss == "squared" else "error", error


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM only ask for a stop, so that neither lands in the middle of a save."""
    stop, numbers = threading.Event(), (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
