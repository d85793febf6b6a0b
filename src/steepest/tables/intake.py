"""A source read once: what its columns hold, and its typed rows, kept for the fits to come."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Protocol, Self

import polars as pl

from steepest.rows.base import Result, Rows
from steepest.rows.block import Block
from steepest.rows.disk import RemadeRows, Spool, stored
from steepest.settings import Direct, Epochs, Settings
from steepest.tables.columns.identifiers import ID_SHARE
from steepest.tables.columns.notation import Notation
from steepest.tables.columns.reader import Log, Reader
from steepest.tables.columns.review import Rereadable, Review
from steepest.tables.columns.selection import Selection
from steepest.tables.columns.survey import Survey
from steepest.tables.columns.target import labelled
from steepest.tables.description import Table
from steepest.tables.formats.sources import Source
from steepest.tables.holdout import Split
from steepest.tables.options import Options
from steepest.tables.terms.encoding import MOST_VIEWS

TYPED_SHARE = 0.6  # of the room, for typed columns; most fits hold the rows as numbers too
BYTES_OF_A_LEVEL = 500  # as measured on a million, in the model and in the fit for its score

Status = Callable[[str, float | None], None]
"""Told what is being done, and the share of it that is done if that is known."""


class Batches(Rereadable, Protocol):
    """Typed rows that all have a target, wherever they are kept."""

    def split(self, split: Split) -> tuple["Batches", "Batches"]:
        """The rows that train, and those that are held out."""

    def rows(self, table: Table, settings: Settings, n_rows: int) -> AbstractContextManager[Rows]:
        """The `n_rows` rows as numbers, for a solver with these settings."""


@dataclass(frozen=True)
class Intake:
    chosen: Selection
    positions: list[str]
    """All columns in order, if the source has no names for them."""
    notations: dict[str, Notation]
    survey: Survey
    batches: Batches
    left_out: dict[str, str]
    """Why each such feature does not go into the model."""

    @classmethod
    def of(cls, first_look: Review[Batches], positions: list[str], log: Log) -> Self:
        """Complete the review of a source, and log what it finds."""
        found = first_look.complete()
        log.notes.extend(found.notes)
        chosen, survey = found.chosen, found.survey
        return cls(chosen, positions, found.notations, survey, found.batches, found.left_out)

    def gathered(self, room: int) -> Self:
        """The same rows in this process's memory, where many small fits of them cost least."""
        chosen = self.chosen
        unused = self.left_out.keys() - {chosen.split_by, *chosen.offset.notations, *chosen.cluster}
        batches = self.batches.changed(partial(_without, unused)).total(list)
        return replace(self, batches=_Spooled(batches, room))


@contextmanager
def read(source: Source, options: Options, log: Log, status: Status) -> Iterator[Intake]:
    """Read a source in this process. What exceeds the memory budget goes to a temporary file."""
    with Spool[pl.DataFrame](int(options.room * TYPED_SHARE)) as spool:
        with Reader(source, options, log) as reader:
            positions = reader.sheet.positions
            chosen = Selection.of(reader.sheet, options).with_calendar(reader.sheet, options)
            survey, reserved = Survey(), 0
            for batch in labelled(chosen.batches(reader), reader, chosen.target, chosen.weight):
                survey += Survey.of(batch, chosen.target, chosen.weight, brief=True)
                before, reserved = reserved, max(reserved, _size_of_levels(survey, ids=True))
                spool.append(batch, size_in_memory(batch) + reserved - before)
                status(f"Reading: {survey.rows:,} rows", None)
        # What the spool holds includes the levels, until it spills.
        taken = max(spool.held, _size_of_levels(survey, ids=False))
        batches: Batches = _Spooled(spool, max(options.room - taken, options.room // 10))
        yield Intake.of(Review(batches, reader.notations, survey, chosen, options), positions, log)


def _size_of_levels(survey: Survey, ids: bool) -> int:
    """Return the bytes that columns of very many levels will take, as tallies and as terms.

    Those that look like `ids` will be left out, but early in a file any such column does.
    """
    many = (tally for tally in survey.tallies.values() if tally.sketch is not None)
    return BYTES_OF_A_LEVEL * sum(
        t.distinct for t in many if ids or t.distinct < ID_SHARE * t.count
    )


def size_in_memory(batch: pl.DataFrame) -> int:
    """Return a batch's bytes. Polars' own figure leaves out the 16 that locate each text cell."""
    return int(batch.estimated_size()) + 16 * batch.height * batch.dtypes.count(pl.String())


def changed(
    function: Callable[[pl.DataFrame], pl.DataFrame], batches: Iterable[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """Yield each batch after `function`, unless that leaves it empty."""
    return (batch for batch in map(function, batches) if batch.height)


def blocks(table: Table, settings: Settings, batches: Iterable[pl.DataFrame]) -> Iterator[Block]:
    """Yield the batches as numbers, with rows counted from 0."""
    # Views of the columns serve a pass or two. Each further pass would copy them again.
    views, start = _few_passes(settings), 0
    for batch in batches:
        for part in table.encoding.parts(batch):
            block = table.block(part, settings.family, start)
            yield block if views or block.X.sparse else replace(block, X=block.dense())
            start += part.height


@dataclass(frozen=True)
class _Spooled:
    spool: Iterable[pl.DataFrame]
    room: int
    """The bytes that are left for the rows as numbers."""
    steps: tuple[Callable[[Iterable[pl.DataFrame]], Iterator[pl.DataFrame]], ...] = ()
    """What is done to the stored batches on each way through them."""

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return reduce(lambda batches, step: step(batches), self.steps, iter(self.spool))

    def total(self, function: Callable[[Iterable[pl.DataFrame]], Result]) -> Result:
        return function(self)

    def changed(self, function: Callable[[pl.DataFrame], pl.DataFrame]) -> Self:
        return self._then(partial(changed, function))

    def split(self, split: Split) -> tuple[Batches, Batches]:
        train, test = (self._then(partial(split.side, held)) for held in (False, True))
        return train, test

    def rows(self, table: Table, settings: Settings, n_rows: int) -> AbstractContextManager[Rows]:
        def make() -> Iterator[Block]:
            return blocks(table, settings, self)

        width = len(table.encoding.features)
        views = _few_passes(settings) and not table.encoding.sparse and width <= MOST_VIEWS
        if views and 8 * n_rows * (width + 2) > self.room:
            return nullcontext(RemadeRows(make, n_rows, width))
        # Stepping through rows in memory takes a second copy, as do some solvers of sparse rows.
        copied = isinstance(settings, Epochs) or table.encoding.sparse
        return stored(make(), self.room // 2 if copied else self.room)

    def _then(self, step: Callable[[Iterable[pl.DataFrame]], Iterator[pl.DataFrame]]) -> Self:
        return replace(self, steps=(*self.steps, step))


def _without(names: set[str], batch: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([cells for cells in batch if cells.name not in names])


def _few_passes(settings: Settings) -> bool:
    return isinstance(settings, Direct) and settings.loss == "squared"
