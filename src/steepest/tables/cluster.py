"""A source read by the workers of a Dask cluster, a file or a frame's partition each.

The columns, the split and the model are those that reading it in one process gives.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import Any, Self

import polars as pl

from steepest.rows.base import Result, Rows
from steepest.rows.block import Block
from steepest.rows.cluster import is_dask
from steepest.rows.cluster.inputs import partitions_of
from steepest.rows.cluster.partitions import Partitions
from steepest.rows.cluster.rows import ClusterRows, refuse_serial
from steepest.settings import Settings
from steepest.tables.columns.notation import Notation
from steepest.tables.columns.reader import Log, Reader
from steepest.tables.columns.review import Review
from steepest.tables.columns.selection import Selection
from steepest.tables.columns.survey import Survey
from steepest.tables.columns.target import skipped_notes, usable
from steepest.tables.columns.totals import Totals
from steepest.tables.description import Table
from steepest.tables.formats.sources import Partition, Source, is_frame, paths
from steepest.tables.holdout import Split
from steepest.tables.intake import Batches, Intake, Status, blocks, changed, size_in_memory
from steepest.tables.options import Options

Notations = dict[str, Notation]


@dataclass(frozen=True)
class _Part:
    """One source as a worker has read it."""

    batches: list[pl.DataFrame]
    notations: Notations
    log: Log
    skipped: Counter[str]
    sums: dict[str, float]
    doubtful: bool
    """One of its rows may be the total of rows in other parts."""

    def __sizeof__(self) -> int:
        """Dask goes by this in choosing what to move and what to spill."""
        return sum(map(size_in_memory, self.batches))


@contextmanager
def read(source: Source, options: Options, log: Log, status: Status) -> Iterator[Intake]:
    """Read a source on the current cluster, whose workers keep the rows."""
    refuse_serial(options.settings(options.classifies is True))
    sources, options = _sources(source), replace(options, test=None)  # no test rows travel
    status(f"Reading {len(sources):,} partitions", None)
    chosen, positions, notations = sources.first().map(partial(_opening, options)).total()
    parts, facts = _agreed(sources, options, chosen, notations)
    notations = _kinds(facts)
    batches: Batches = _OnWorkers(parts.map(attrgetter("batches")))
    survey = batches.total(
        partial(Survey.of_all, target=chosen.target, weight=chosen.weight, brief=True)
    )
    if not survey.rows:
        raise ValueError(f"No partition has a row with a value of {chosen.target!r}.")
    for part in facts:
        log.read.extend(part.log.read)
        log.notes.extend(part.log.notes)
    log.notes.extend(skipped_notes(sum((part.skipped for part in facts), Counter())))
    yield Intake.of(Review(batches, notations, survey, chosen, options), positions, log)


def _agreed(
    sources: Partitions[Source], options: Options, chosen: Selection, notations: Notations
) -> tuple[Partitions[_Part], list[_Part]]:
    """Read the parts, and again while one lacks what others know. Also return their facts."""
    elsewhere: list[Any] = [None] * len(sources)
    while True:
        parts = sources.map(partial(_read, options, chosen, notations), elsewhere).kept()
        facts = parts.map(partial(replace, batches=[])).gathered()
        notations = _kinds(facts)
        if elsewhere[0] is None and any(part.doubtful for part in facts):
            sums = {name: sum(part.sums.get(name, 0.0) for part in facts) for name in notations}
            elsewhere = [{n: sums[n] - own for n, own in part.sums.items()} for part in facts]
        elif all(own.kind == notations[n].kind for p in facts for n, own in p.notations.items()):
            return parts, facts


def _kinds(parts: list[_Part]) -> Notations:
    """The first part with a value says what a column is, but numbers may prove to be levels."""
    found: Notations = {}
    for part in parts:
        for name, own in part.notations.items():
            if (found.setdefault(name, own).kind, own.kind) == ("number", "text"):
                found[name] = own
    return found


@dataclass(frozen=True)
class _OnWorkers:
    partitions: Partitions[Any]
    """Each is an iterable of batches."""

    def total(self, function: Callable[[Iterable[pl.DataFrame]], Result]) -> Result:
        return self.partitions.map(function).total()

    def changed(self, function: Callable[[pl.DataFrame], pl.DataFrame]) -> Self:
        return type(self)(self.partitions.map(partial(changed, function)))

    def split(self, split: Split) -> tuple[Batches, Batches]:
        counts = self.partitions.map(split.counts).gathered()
        before = [dict(each) for each in accumulate(counts[:-1], initial=Counter())]
        sides = (self.partitions.map(partial(split.side, held), before) for held in (False, True))
        train, test = map(_OnWorkers, sides)
        return train, test

    def rows(self, table: Table, settings: Settings, n_rows: int) -> AbstractContextManager[Rows]:
        numbers = self.partitions.map(partial(_blocks, table, settings))
        return nullcontext(ClusterRows.of(numbers.kept()))


def _sources(source: Source) -> Partitions[Source]:
    if is_dask(source) and is_frame(source):
        return Partitions(partitions_of(source)).map(Partition, range(source.npartitions))
    if is_frame(source) or "-" in (files := paths(source)):
        raise ValueError("A cluster reads a Dask frame, or files that its workers can open.")
    return Partitions([os.path.abspath(path) for path in files])


def _opening(options: Options, source: Source) -> tuple[Selection, list[str], Notations]:
    """The columns, and the kinds that the first batch shows."""
    with Reader(source, options, Log()) as reader:
        chosen = Selection.of(reader.sheet, options).with_calendar(reader.sheet, options)
        next(chosen.batches(reader), None)
        return chosen, reader.sheet.positions, reader.notations


def _read(
    options: Options, chosen: Selection, known: Notations, source: Source, elsewhere: dict | None
) -> _Part:
    log, skipped, totals = Log(), Counter[str](), Totals(elsewhere)
    with Reader(source, options, log) as reader:
        reader.notations.update(known)
        reader.totals = reader.totals and totals
        batches = list(
            usable(chosen.batches(reader), reader, chosen.target, chosen.weight, skipped)
        )
        return _Part(batches, reader.notations, log, skipped, totals.sums, totals.doubtful)


def _blocks(table: Table, settings: Settings, batches: Iterable[pl.DataFrame]) -> list[Block]:
    return list(blocks(table, settings, batches))
