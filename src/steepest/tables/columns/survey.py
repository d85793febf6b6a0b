"""What each column holds, in tallies that add up across batches, files or machines."""

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from steepest.tables.columns.identifiers import may_identify
from steepest.tables.limits import MAX_CLASSES, MAX_LEVELS
from steepest.types import Array


@dataclass(frozen=True)
class Tally:
    """The values that are present in one column."""

    count: int = 0
    """Rows that have a value; for a sparse column, values."""
    weight: float = 0.0
    mean: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    distinct: int = 0
    """Of text, and of whole numbers that may be ids. Without `levels`, each batch counts anew."""
    rising: bool = True
    """Of numbers that may be ids: none is below the one before it in its batch."""
    levels: pl.DataFrame | None = None
    """Each `level` and its `weight`: of text, sparse indexes and targets, unless too many."""

    def __add__(self, other: "Tally") -> "Tally":
        if not self.count or not other.count:
            return self if self.count else other
        weight = self.weight + other.weight
        levels = None
        if self.levels is not None and other.levels is not None:
            levels = _totals(pl.concat([self.levels, other.levels]))
        return Tally(
            self.count + other.count,
            weight,
            self.mean + (other.mean - self.mean) * (other.weight / weight),
            min(self.low, other.low),
            max(self.high, other.high),
            self.distinct + other.distinct if levels is None else levels.height,
            self.rising and other.rising,
            levels,
        )


@dataclass(frozen=True)
class Survey:
    """A tally for each column of some rows. Weights count as repeated rows."""

    rows: int = 0
    weight: float = 0.0
    tallies: dict[str, Tally] = field(default_factory=dict)

    @classmethod
    def of(
        cls, batch: pl.DataFrame, target: str, weight: str | None, without: Container[str] = ()
    ) -> "Survey":
        """Survey a batch of typed columns, less those `without`."""
        weights = None if weight is None else batch[weight].to_numpy()
        tallies = {
            values.name: _tally(values, weights, values.name == target)
            for values in batch
            if values.name != weight and values.name not in without
        }
        return cls(batch.height, batch.height if weights is None else weights.sum(), tallies)

    @classmethod
    def of_all(
        cls,
        batches: Iterable[pl.DataFrame],
        target: str,
        weight: str | None,
        without: Container[str] = (),
    ) -> "Survey":
        return sum((cls.of(batch, target, weight, without) for batch in batches), cls())

    def __add__(self, other: "Survey") -> "Survey":
        if not self.rows or not other.rows:
            return self if self.rows else other
        tallies = {name: tally + other.tallies[name] for name, tally in self.tallies.items()}
        return Survey(self.rows + other.rows, self.weight + other.weight, tallies)


def _tally(values: pl.Series, weights: Array | None, is_target: bool) -> Tally:
    if values.has_nulls():
        weights = None if weights is None else weights[values.is_not_null().to_numpy()]
        values = values.drop_nulls()
    if values.is_empty():
        return Tally()
    count = len(values)
    weight = float(count if weights is None else weights.sum())
    if values.dtype == pl.List:
        indexes = values.explode().drop_nulls().struct.field("index")
        return Tally(len(indexes), weight, levels=_levels(indexes, None))
    if values.dtype == pl.String:
        levels = _levels(values, weights)
        distinct = values.n_unique() if levels is None else levels.height
        return Tally(count, weight, distinct=distinct, levels=levels)
    numbers = values.to_numpy()
    suspect = may_identify(values.name) and not (numbers % 1).any()
    few = is_target and len(np.unique(numbers[: 2 * MAX_CLASSES])) <= MAX_CLASSES
    return Tally(
        count,
        weight,
        float(values.sum()) / weight if weights is None else float(numbers @ (weights / weight)),
        float(numbers.min()),
        float(numbers.max()),
        values.n_unique() if suspect else 0,
        suspect and values.is_sorted(),
        _levels(values, weights) if few else None,
    )


def _levels(values: pl.Series, weights: Array | None) -> pl.DataFrame | None:
    each = np.ones(len(values)) if weights is None else weights
    return _totals(pl.DataFrame({"level": values, "weight": each}))


def _totals(rows: pl.DataFrame) -> pl.DataFrame | None:
    totals = rows.group_by("level", maintain_order=True).sum()
    most = {pl.String: MAX_LEVELS, pl.Float64: MAX_CLASSES}.get(type(rows["level"].dtype), math.inf)
    return totals if totals.height <= most else None
