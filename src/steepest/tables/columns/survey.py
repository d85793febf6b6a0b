"""What each column holds, in tallies that add up across batches, files or machines."""

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from steepest.tables.columns.levels import TEXTS_AT_ONCE, weights_of
from steepest.tables.formats.sheet import LINE, WHERE
from steepest.tables.limits import MAX_CLASSES, MAX_INDEX, MAX_LEVELS
from steepest.types import Array

# A first look keeps no more of a column's levels, which may be ids or free text.
BRIEF_BYTES = 2 << 20
_BYTES_OF_A_LEVEL = 16  # in Arrow, beside its letters
SKETCH_SIZE = 2**14  # estimates a count of distinct values to within 0.8%


@dataclass(frozen=True)
class Counts:
    """Levels and their weights, in parts that are merged once they outgrow the first."""

    parts: tuple[tuple[pl.Series, Array], ...]
    most: int | None = None
    """If given, merging keeps only so many of the heaviest."""

    @classmethod
    def of(cls, values: pl.Series, weights: Array | None, most: int | None = None) -> "Counts":
        return cls((weights_of(values, weights),), most)

    def __add__(self, other: "Counts") -> "Counts":
        (levels, weights), *rest = parts = self.parts + other.parts
        if len(rest) == 1 and levels.equals(rest[0][0], check_dtypes=True):
            return Counts(((levels, weights + rest[0][1]),), self.most)
        if sum(len(each) for _, each in rest) < len(weights):
            return Counts(parts, self.most)
        levels, weights = _merged(parts)
        if self.most and len(weights) > self.most:
            heaviest = np.argpartition(-weights, self.most)[: self.most]
            levels, weights = levels.gather(heaviest), weights[heaviest]
        return Counts(((levels, weights),), self.most)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """Each `level` and its `weight`."""
        levels, weights = _merged(self.parts) if self.parts[1:] else self.parts[0]
        frame = pl.DataFrame({"level": levels, "weight": weights.astype(float)})
        return frame if weights.all() else frame.filter(weights > 0)

    @cached_property
    def as_text(self) -> pl.DataFrame:
        levels, weights = self.frame
        return pl.DataFrame([levels.cast(pl.String), weights])

    def exceed(self, brief: bool) -> bool:
        """Whether there are surely too many to keep."""
        levels, weights = self.parts[0]
        count = int(np.count_nonzero(weights))
        if levels.dtype != pl.String:  # whole numbers are levels only where that is sure
            return levels.dtype == pl.Float64 and count > MAX_CLASSES
        size = levels.estimated_size() + _BYTES_OF_A_LEVEL * len(levels)
        return count > MAX_LEVELS or (brief and size > BRIEF_BYTES)

    def sketch(self) -> Array:
        """The smallest hashes of the levels (k minimum values, Bar-Yossef and others, 2002)."""
        return _smallest(self.as_text["level"].hash().to_numpy())


@dataclass(frozen=True)
class Tally:
    """The values that are present in one column."""

    count: int = 0
    """Rows that have a value; for a sparse column, values."""
    weight: float = 0.0
    mean: float = 0.0
    """Of text, about the mean length of a level."""
    low: float = math.inf
    high: float = -math.inf
    counts: Counts | None = None
    """Of text, sparse indexes and targets, unless there are too many."""
    sketch: Array | None = None
    """What stands in for the counts of text with too many levels."""

    @property
    def levels(self) -> pl.DataFrame | None:
        """Each `level` and its `weight`."""
        if self.counts is None:
            return None
        return self.counts.frame if self._has_numbers else self.counts.as_text

    @property
    def distinct(self) -> int:
        """The number of levels; an estimate if there are too many, and 0 for numbers."""
        if self.counts is not None:
            return self.counts.frame.height
        if self.sketch is None or len(self.sketch) < SKETCH_SIZE:
            return 0 if self.sketch is None else len(self.sketch)
        return min(round((SKETCH_SIZE - 1) * 2**64 / int(self.sketch[-1])), self.count)

    def __add__(self, other: "Tally") -> "Tally":
        if not self.count or not other.count:
            return self if self.count else other
        weight = self.weight + other.weight
        counts = sketch = None
        if self.sketch is not None or other.sketch is not None:
            sketch = _smallest(self._hashes, other._hashes)
        elif self.counts and other.counts and self._has_numbers == other._has_numbers:
            counts = self.counts + other.counts
        mean = self.mean + (other.mean - self.mean) * (other.weight / weight)
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Tally(self.count + other.count, weight, mean, low, high, counts, sketch)

    def bounded(self, brief: bool) -> "Tally":
        """This tally, without its counts if they are too many."""
        if self.counts is None or not self.counts.exceed(brief):
            return self
        return replace(self, counts=None, sketch=None if self._has_numbers else self._hashes)

    @property
    def _has_numbers(self) -> bool:
        return self.low <= self.high

    @property
    def _hashes(self) -> Array:
        if self.counts is not None:
            return self.counts.sketch()
        return np.zeros(0, np.uint64) if self.sketch is None else self.sketch


@dataclass(frozen=True)
class Survey:
    """A tally for each column of some rows. Weights count as repeated rows."""

    rows: int = 0
    weight: float = 0.0
    tallies: dict[str, Tally] = field(default_factory=dict)
    brief: bool = False
    """Levels are counted only while they take little memory."""

    @classmethod
    def of(
        cls,
        batch: pl.DataFrame,
        target: str,
        weight: str | None,
        without: Container[str] = (),
        brief: bool = False,
    ) -> "Survey":
        """Survey a batch of typed columns, less those `without`."""
        weights = None if weight is None else batch[weight].to_numpy()
        tallies = {
            values.name: tally(values, weights, values.name == target).bounded(brief)
            for values in batch
            if values.name not in (weight, LINE, WHERE) and values.name not in without
        }
        return cls(batch.height, batch.height if weights is None else weights.sum(), tallies, brief)

    @classmethod
    def of_all(
        cls,
        batches: Iterable[pl.DataFrame],
        target: str,
        weight: str | None,
        without: Container[str] = (),
        brief: bool = False,
    ) -> "Survey":
        return sum((cls.of(batch, target, weight, without, brief) for batch in batches), cls())

    def __add__(self, other: "Survey") -> "Survey":
        if not self.rows or not other.rows:
            return self if self.rows else other
        tallies = {
            name: (own + other.tallies[name]).bounded(self.brief)
            for name, own in self.tallies.items()
        }
        return Survey(self.rows + other.rows, self.weight + other.weight, tallies, self.brief)


def tally(values: pl.Series, weights: Array | None, is_target: bool = False) -> Tally:
    """Return the tally of one batch of a column."""
    if values.has_nulls():
        weights = None if weights is None else weights[values.is_not_null().to_numpy()]
        values = values.drop_nulls()
    if values.is_empty():
        return Tally()
    count = len(values)
    weight = float(count if weights is None else weights.sum())
    if values.dtype == pl.List:
        indexes = values.explode().drop_nulls().struct.field("index")
        return Tally(len(indexes), weight, low=0, high=MAX_INDEX, counts=Counts.of(indexes, None))
    if values.dtype.is_integer():
        return Tally(count, weight, counts=Counts.of(values, weights))
    if values.dtype != pl.Float64:
        counts = Counts.of(values, weights)
        [(levels, _)] = counts.parts
        return Tally(count, weight, levels.estimated_size() / len(levels), counts=counts)
    numbers = values.to_numpy()
    few = is_target and len(np.unique(numbers[: 2 * MAX_CLASSES])) <= MAX_CLASSES
    return Tally(
        count,
        weight,
        float(values.sum()) / weight if weights is None else float(numbers @ (weights / weight)),
        float(numbers.min()),
        float(numbers.max()),
        Counts.of(values, weights) if few else None,
    )


def _merged(parts: Iterable[tuple[pl.Series, Array]]) -> tuple[pl.Series, Array]:
    levels, weights = zip(*parts, strict=True)
    if len({each.dtype for each in levels}) > 1:
        levels = tuple(each.cast(pl.String) for each in levels)
    values, each = pl.concat(levels, rechunk=True), np.concatenate(weights)
    if values.dtype != pl.String or len(values) <= TEXTS_AT_ONCE:
        return weights_of(values, each)
    lots = values.hash().to_numpy() % (count := -(-len(values) // TEXTS_AT_ONCE))
    found = (weights_of(values.filter(lots == k), each[lots == k]) for k in range(count))
    levels, weights = zip(*found, strict=True)
    return pl.concat(levels), np.concatenate(weights)


def _smallest(*hashes: Array) -> Array:
    return np.unique(np.concatenate(hashes))[:SKETCH_SIZE].copy()
