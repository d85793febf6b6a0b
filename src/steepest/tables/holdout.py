"""Ways to hold rows out. Each needs one batch at a time, and is blind to how rows are batched."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from steepest.tables.columns.target import Target
from steepest.types import Array


class Split(Protocol):
    """Parts typed rows into those that train and those that are held out, any number of times."""

    def side(
        self, held: bool, batches: Iterable[pl.DataFrame], before: Mapping[int, int] | None = None
    ) -> Iterator[pl.DataFrame]:
        """Yield the rows of one side. `before` has the `counts` of the rows ahead of these."""
        seen = Counter(before)
        for batch in batches:
            if (part := batch.filter(self.on_side(held, batch, seen))).height:
                yield part

    def on_side(self, held: bool, batch: pl.DataFrame, seen: Counter[int]) -> Array:
        """Say which rows of a batch are on that side, and add their `counts` to `seen`."""

    def counts(self, batches: Iterable[pl.DataFrame]) -> Counter[int]:
        """Return what later rows need to know of these."""
        return Counter()


@dataclass(frozen=True)
class _Stratified(Split):
    """Cuts the rows of each class into short runs, and draws from every run."""

    seed: int
    target: Target

    def on_side(self, held: bool, batch: pl.DataFrame, seen: Counter[int]) -> Array:
        classes, drawn = self._classes(batch), np.zeros(batch.height, bool)
        for label in np.flatnonzero(np.bincount(classes)).tolist():
            rows = np.flatnonzero(classes == label)
            places = self._drawn(label, seen[label], len(rows)) - seen[label]
            drawn[rows[places[(places >= 0) & (places < len(rows))]]] = True
            seen[label] += len(rows)
        return drawn == held

    def counts(self, batches: Iterable[pl.DataFrame]) -> Counter[int]:
        each = (dict(enumerate(np.bincount(self._classes(batch)).tolist())) for batch in batches)
        return sum(map(Counter, each), Counter())

    def _drawn(self, label: int, first: int, count: int) -> Array:
        """Return the places, among its class, of the row held from each run that these touch."""
        raise NotImplementedError

    def _lots(self, label: int, runs: Array) -> Array:
        """Return a number from 0 to 1 for each of these consecutive runs."""
        bits = np.random.PCG64([self.seed, label]).advance(int(runs[0]))
        return np.random.Generator(bits).random(len(runs))

    def _classes(self, batch: pl.DataFrame) -> Array:
        if not self.target.classes:
            return np.zeros(batch.height, int)
        return self.target.encode(batch[self.target.name]).astype(int)


@dataclass(frozen=True)
class Share(_Stratified):
    """A share of each class's rows, at random."""

    share: float

    def _drawn(self, label: int, first: int, count: int) -> Array:
        # One run more at each end, since rounding may place a boundary either way.
        runs = np.arange(max(int(first * self.share) - 1, 0), int((first + count) * self.share) + 3)
        # A class's first row always trains, so no class is known to the test rows alone.
        edges = np.maximum(np.ceil(runs / self.share - 1e-9), 1)
        return (edges[:-1] + np.floor(self._lots(label, runs[:-1]) * np.diff(edges))).astype(int)


@dataclass(frozen=True)
class Fold(_Stratified):
    """One of `folds` parts that between them hold each row once."""

    number: int
    folds: int
    lone: frozenset[int] = frozenset()
    """Classes of a single row, which always trains."""

    def _drawn(self, label: int, first: int, count: int) -> Array:
        runs = np.arange(first // self.folds, (first + count) // self.folds + 1)
        turns = (self._lots(label, runs) * self.folds).astype(int)
        places = runs * self.folds + (turns + self.number) % self.folds
        return places[:0] if label in self.lone else places


@dataclass(frozen=True)
class Period(Split):
    """The rows from the day `start` until `end`. Only earlier and undated rows train."""

    column: str
    start: float
    end: float = math.inf

    def on_side(self, held: bool, batch: pl.DataFrame, seen: Counter[int]) -> Array:
        days = batch[self.column].cast(pl.Float64).fill_null(-math.inf).to_numpy()
        return (self.start <= days) & (days < self.end) if held else days < self.start


@dataclass(frozen=True)
class Listed(Split):
    """The rows at these places, counted from 0."""

    places: Array

    def on_side(self, held: bool, batch: pl.DataFrame, seen: Counter[int]) -> Array:
        seen[0] += batch.height
        return np.isin(np.arange(seen[0] - batch.height, seen[0]), self.places) == held

    def counts(self, batches: Iterable[pl.DataFrame]) -> Counter[int]:
        return Counter({0: sum(batch.height for batch in batches)})


@dataclass(frozen=True)
class Groups(Split):
    """The rows that have one of these values in a column."""

    column: str
    values: pl.Series
    """As text."""

    def on_side(self, held: bool, batch: pl.DataFrame, seen: Counter[int]) -> Array:
        cells = batch[self.column].cast(pl.String)
        return cells.is_in(self.values.implode(), nulls_equal=True).to_numpy() == held
