"""Which rows a table's score is made on: the user's choice, or the one that suits the table."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Literal, Self

import numpy as np
import polars as pl

from steepest.rows.threads import add
from steepest.scoring.ranking import Distribution
from steepest.tables import names
from steepest.tables.columns.target import Target
from steepest.tables.holdout import Fold, Groups, Period, Share, Split
from steepest.tables.intake import Intake
from steepest.tables.options import Options

DEFAULT_FOLDS = 5  # each then holds out the default share
# Rows in a random order rise through this many dates in under one table in a thousand.
FEWEST_DATES = 7
# A few rows that were added late do not undo the order of many.
MOST_STRAYS, STEPS_PER_STRAY = 3, 30


@dataclass(frozen=True)
class Plan:
    splits: list[Split]
    kind: Literal["random", "latest", "groups"]
    column: str | None
    description: str
    """How the score is made, as a sentence."""


@dataclass(frozen=True)
class Planner:
    options: Options
    intake: Intake
    target: Target
    class_rows: list[int]
    quick: bool
    """A fit takes so little time that by default it is made once for each fold."""

    def plan(self, ordered_by: str | None) -> Plan:
        """`ordered_by` is the date column in whose order the rows are, if there is one."""
        column = self.intake.chosen.split_by
        if column is None:
            guessed = self.options.split == "auto" and ordered_by
            return self._latest(guessed, guessed=True) if guessed else self._random()
        if column in self.intake.notations and self.intake.notations[column].kind == "date":
            return self._latest(column, guessed=False)
        return self._groups(column)

    def _random(self) -> Plan:
        rows, seed, share = self.intake.survey.rows, self.options.seed, self.options.held_share
        self._require(rows, "the table has " + names.counted(rows, "row"))
        folds = self.options.folds or (self._default_folds if rows >= 2 * DEFAULT_FOLDS else None)
        if folds is None:
            words = f"{share:.0%} of the rows were held out at random (--holdout, --folds)."
            return Plan([Share(seed, self.target, share)], "random", None, words)
        lone = frozenset(label for label, count in enumerate(self.class_rows) if count == 1)
        splits: list[Split] = [Fold(seed, self.target, k, folds, lone) for k in range(folds)]
        words = f"Each row was held out once, in one of {folds} random folds (--folds, --split-by)."
        return Plan(splits, "random", None, words)

    def _groups(self, column: str) -> Plan:
        found = self.intake.batches.total(partial(_distinct, column))
        values = pl.concat(found).unique().sort()
        count = len(values)
        self._require(count, f"{column!r} has {names.counted(count, 'group')}")
        values = values[np.random.default_rng(self.options.seed).permutation(count)]
        if folds := self.options.folds or min(self._default_folds or 0, count):
            parts = [values.gather_every(folds, k) for k in range(folds)]
            words = (
                f"Each of the {count:,} groups of {column!r} was held out whole, in {folds} folds."
            )
        else:
            parts = [values.head(min(max(round(self.options.held_share * count), 1), count - 1))]
            words = f"{len(parts[0]):,} of the {count:,} groups of {column!r} were held out whole."
        return Plan([Groups(column, part) for part in parts], "groups", column, words)

    def _latest(self, column: str, guessed: bool) -> Plan:
        days, rows = self.intake.batches.total(partial(_days, column)).tally()
        folds = self.options.folds
        self._require(len(days), f"{column!r} has {names.counted(len(days), 'date')}", spare=1)
        shares = np.arange(1, folds + 1) / (folds + 1) if folds else [1 - self.options.held_share]
        # A period starts with the date that has nearest its share of the rows before it.
        places = (rows.cumsum() - rows / 2).searchsorted(np.multiply(shares, rows.sum()))
        # Crowded dates could give two periods one start, or leave none before the first.
        steps = np.arange(len(places))
        places = steps + np.maximum.accumulate(places - steps).clip(1, len(days) - len(places))
        starts = days[places].tolist()
        since = np.datetime64(math.floor(starts[0]), "D")
        words = f"The latest rows were held out, those from {since} on in {column!r}"
        words += f", in {folds} periods that were each predicted from the past" * bool(folds)
        words += ", since the rows are in that order (--split random)." if guessed else "."
        splits: list[Split] = [Period(column, *ends) for ends in pairwise([*starts, math.inf])]
        return Plan(splits, "latest", column, words)

    @property
    def _default_folds(self) -> int | None:
        return DEFAULT_FOLDS if self.quick and self.options.holdout is None else None

    def _require(self, count: int, fact: str, spare: int = 0) -> None:
        """Refuse a split that the user asked for, if there is too little to part."""
        folds = self.options.folds
        least = folds + spare if folds else 2 * bool(self.options.split_by)
        if count < least:
            what, cure = (
                (f"{folds} folds", "Lower --folds") if folds else ("a split", "Leave it out")
            )
            raise ValueError(
                f"Too little for {what}: {fact}, and it takes {least}. {cure}, or give --split-by "
                "a column with more values."
            )


def date_order(intake: Intake) -> str | None:
    """Return the first date column in whose order the rows are, from the oldest or the newest."""
    dates = [name for name, notation in intake.notations.items() if notation.kind == "date"]
    dates = [name for name in dates if name not in intake.left_out]
    orders = intake.batches.total(partial(_orders, dates)) if dates else None
    pairs = zip(dates, orders or (), strict=False)
    return next((name for name, order in pairs if order and order.is_sorted), None)


@dataclass(frozen=True)
class _Order:
    """How often values go up and down from one row to the next."""

    first: float
    last: float
    rises: int
    falls: int

    @classmethod
    def of(cls, column: pl.Series) -> Self | None:
        if not len(values := column.drop_nulls().to_numpy()):
            return None
        steps = np.diff(values)
        return cls(
            float(values[0]), float(values[-1]), int((steps > 0).sum()), int((steps < 0).sum())
        )

    @property
    def is_sorted(self) -> bool:
        steps, strays = self.rises + self.falls, min(self.rises, self.falls)
        return steps + 1 >= FEWEST_DATES and strays <= min(MOST_STRAYS, steps // STEPS_PER_STRAY)

    def __add__(self, later: Self) -> Self:
        rises = self.rises + (later.first > self.last) + later.rises
        falls = self.falls + (later.first < self.last) + later.falls
        return type(self)(self.first, later.last, rises, falls)


def _orders(dates: list[str], batches: Iterable[pl.DataFrame]) -> tuple[_Order | None, ...] | None:
    return reduce(add, (tuple(_Order.of(batch[name]) for name in dates) for batch in batches), None)


def _days(column: str, batches: Iterable[pl.DataFrame]) -> Distribution:
    each = (batch[column].cast(pl.Float64).drop_nulls().to_numpy() for batch in batches)
    return sum(map(Distribution.of, each), Distribution.of(np.empty(0)))


def _distinct(column: str, batches: Iterable[pl.DataFrame]) -> list[pl.Series]:
    return [batch[column].unique().cast(pl.String) for batch in batches]
