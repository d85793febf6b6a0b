"""Terms that give each level of a column, or of a number, an effect of its own."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import polars as pl

from steepest.rows.storage import Codes
from steepest.tables import names
from steepest.tables.columns import spellings
from steepest.tables.columns.levels import MOST_SPAN, factorized, looked_up
from steepest.tables.columns.notation import TEXT, Notation
from steepest.tables.columns.survey import Survey, Tally
from steepest.tables.formulas.expressions import Call, evaluate, spelled
from steepest.tables.terms.base import Base, Part, Typed
from steepest.types import Array

# A level under both of these has too few rows for a coefficient of its own.
RARE_ROWS, RARE_SHARE = 10, 0.01
MOST_IN_A_DICT = 200_000  # with their gists, levels take 250 bytes each there
ABSENT = ""  # the level of a missing value, which no cell can have
NO_PLACE = -1  # the place of a level that training did not have


@dataclass(frozen=True)
class Ranking:
    """How levels are put in order. The first is the reference."""

    pools: bool = False
    order: tuple[str, ...] = ()
    """Where the levels have one; otherwise the most frequent come first."""
    reference: str | None = None


@dataclass(frozen=True)
class _Lookup:
    known: dict[str, int]
    any_spelling: bool

    def place(self, level: str) -> int:
        found = self.known.get(level, NO_PLACE)
        if found == NO_PLACE and level and self.any_spelling:
            return self._gists.get(names.gist(level), NO_PLACE)
        return found

    @cached_property
    def _gists(self) -> dict[str, int]:
        return {gist: place for level, place in self.known.items() if (gist := names.gist(level))}


class Levels(Base, frozen=True):
    """An indicator for each level but the first, and one more for those `pooled`.

    A level's place is its position in `levels`; the pooled ones share the next.
    """

    UNSEEN: ClassVar = "Unseen levels got the levels' average effect"

    levels: list[str]
    shares: list[float]
    """Of the training rows, for each indicator."""
    pooled: list[str] = msgspec.field(default_factory=list)
    notation: Notation = TEXT
    any_spelling: bool = False
    """A value that differs from a level only in spelling counts as that level."""
    of: str | Call | None = None
    """A number whose values are the levels, or whose intervals between `edges` are."""
    edges: tuple[float, ...] = ()
    full: bool = False
    """The first level too has an indicator."""
    absorbed: bool = False

    def __post_init__(self) -> None:
        if len(self.shares) != max(self.n_places - (not self.full), 0):
            raise ValueError("a share is needed for each level")
        if len({*self.levels, *self.pooled}) < len(self.levels) + len(self.pooled):
            raise ValueError("a level is named twice")
        if any(a >= b for a, b in pairwise(self.edges)):
            raise ValueError("the edges must rise")

    @classmethod
    def learn(cls, name: str, tally: Tally, survey: Survey, ranking: Ranking, **rest: Any) -> Self:
        """`rest` has the fields that are not learned."""
        levels, weights = np.array([], object), np.zeros(0)
        if tally.levels is not None:
            words, sums = tally.levels
            order = words.arg_sort().to_numpy()
            levels, weights = words.to_numpy()[order], sums.to_numpy()[order]
        if tally.count < survey.rows:
            levels, weights = (
                np.append(ABSENT, levels),
                np.append(survey.weight - tally.weight, weights),
            )
        rare = weights < min(RARE_ROWS, RARE_SHARE * survey.weight) * ranking.pools
        ranks = np.zeros(len(levels))
        if first := [*filter(None, [ranking.reference]), *ranking.order]:
            rank = {level: j for j, level in reversed(list(enumerate(first)))}
            ranks = np.array([rank.get(level, len(first)) for level in levels])
            rare &= levels != ranking.reference
        rare &= rare.sum() > 1
        own = np.lexsort((-weights, ranks))
        own = own[~rare[own]]
        totals = np.append(weights[own[1:]], [weights[rare].sum()] * bool(len(own) and rare.any()))
        shares = (totals / survey.weight).tolist()
        return cls(name, levels[own].tolist(), shares, levels[rare].tolist(), **rest)

    def in_full(self, absorbed: bool = False) -> Self:
        """This term with an indicator for the reference too."""
        shares = [max(1 - math.fsum(self.shares), 0.0), *self.shares] * bool(self.levels)
        return msgspec.structs.replace(self, shares=shares, full=True, absorbed=absorbed)

    def averaging(self, columns: Array) -> Self:
        """This term with no share for its indicators outside the mask."""
        shares = np.array(self.shares)
        shares = shares * columns / (1 - shares[~columns].sum())
        return msgspec.structs.replace(self, shares=shares.tolist())

    @property
    def n_places(self) -> int:
        return len(self.levels) + bool(self.levels and self.pooled)

    @property
    def width(self) -> int:
        return len(self.shares)

    @property
    def labels(self) -> list[str]:
        """A name for each place."""
        return [level or "(missing)" for level in self.levels] + ["(other)"] * (
            self.n_places - len(self.levels)
        )

    @property
    def features(self) -> list[str]:
        return [f"{self.name}={label}" for label in self.labels[not self.full :]]

    @property
    def stored(self) -> int:
        return 1

    @property
    def references(self) -> list[str]:
        return [] if self.full else [f"{self.name}={self.labels[0]}"]

    def takes(self, kinds: set[str]) -> bool:
        return kinds == {"text"} if self.of is None else super().takes(kinds)

    def place(self, level: str) -> int:
        """Return the place of a level as the reader spells it."""
        return self._lookup.place(level)

    @property
    def known(self) -> dict[str, int]:
        """The place of each level."""
        return self._lookup.known

    def places(self, batch: Typed, least: int = NO_PLACE) -> Array:
        """Return the place of each row's level, or `least` if that is more."""
        if self.of is not None:
            values = numbers_as_levels(self.of, self.edges, batch)
        elif (found := self._places_of_integers(values := batch[self.name])) is not None:
            return found
        distinct, codes = factorized(values)
        places = np.fromiter(
            map(self._lookup_for(distinct).place, [*distinct.to_list(), ABSENT]), np.int32
        )
        return looked_up(places.clip(least), codes)

    def by_place(self, coef: Array) -> Array:
        """Return a row of `coef` for each place, and last the average for an unseen level."""
        average = np.tensordot(self.shares, coef, 1)[None]
        return np.concatenate([coef, average] if self.full else [0 * average, coef, average])

    def encode(self, batch: Typed) -> list[Part]:
        return [Codes(self.places(batch) + 1 if self.full else self.places(batch, 0), self.width)]

    def averaged(self, batch: Typed) -> Array:
        X = super().averaged(batch)
        X[self.unseen(batch)] = self.shares
        return X

    def unseen(self, batch: Typed) -> Array:
        return self.places(batch) == NO_PLACE

    def unseen_effect(self, batch: Typed, coef: Array) -> Array:
        return np.array(self.shares) @ coef

    def describe(self, brief: bool = False) -> str:
        count = names.counted(len(self.levels) + len(self.pooled), "level")
        if self.full:
            return f"{count}, absorbed" if self.absorbed else f"{count}, each with its own effect"
        if brief:
            return "levels, against a reference" + "; rare ones pooled" * bool(self.pooled)
        pooled = f", {len(self.pooled):,} rare ones pooled" if self.pooled else ""
        return f"{count}{pooled}; reference {self.labels[0]!r}"

    @cached_property
    def _lookup(self) -> _Lookup:
        own = {level: place for place, level in enumerate(self.levels)}
        return _Lookup(own | dict.fromkeys(self.pooled, len(own)), self.any_spelling)

    def _lookup_for(self, asked: pl.Series) -> _Lookup:
        """One that has at least the levels that these, or a gap, may be."""
        own, pooled, count = self.levels, self.pooled, len(self.levels)
        if count + len(pooled) <= MOST_IN_A_DICT:
            return self._lookup
        wanted = spellings.rough(pl.concat([asked, pl.Series([ABSENT])]))
        near = self._rough.is_in(wanted.implode()).arg_true().to_list()
        known = {own[k] if k < count else pooled[k - count]: min(k, count) for k in near}
        return _Lookup(known, self.any_spelling)

    @cached_property
    def _rough(self) -> pl.Series:
        return spellings.rough(pl.Series(self.levels + self.pooled))

    @cached_property
    def _integers(self) -> tuple[int, Array]:
        """The least level that is a whole number, and the place of each number from there."""
        words = pl.Series(self.levels + self.pooled, dtype=pl.String)
        numbers = words.cast(pl.Int64, strict=False)
        places = (numbers.cast(pl.String) == words).arg_true()
        keys = numbers.gather(places).to_numpy()
        if not len(keys) or int(keys.max()) - int(keys.min()) > 4 * MOST_SPAN:
            return 0, np.zeros(0, np.int32)
        table = np.full(keys.max() - keys.min() + 1, NO_PLACE, np.int32)
        table[keys - keys.min()] = np.minimum(places.to_numpy(), len(self.levels))
        return int(keys.min()), table

    def _places_of_integers(self, values: pl.Series) -> Array | None:
        """Without spelling any, if the values are whole numbers and all are known."""
        if not values.dtype.is_integer():
            return None
        (least, table), keys = self._integers, values.to_numpy()
        if values.has_nulls() or not least <= int(keys.min()) <= int(keys.max()) < least + len(
            table
        ):
            return None
        found = table.take(keys.astype(np.int64, copy=False) - least)
        return found if found.min() > NO_PLACE else None


def numbers_as_levels(of: str | Call, edges: tuple[float, ...], batch: Typed) -> pl.Series:
    """Return the level of a number in each row."""
    distinct, codes = np.unique(evaluate(of, batch), return_inverse=True)
    if edges:
        labels = pl.Series(intervals(edges)).gather(np.searchsorted(edges, distinct))
    else:
        labels = pl.Series([level_of(x) for x in distinct.tolist()], dtype=pl.String)
    return labels.set(pl.Series(np.isnan(distinct)), None).gather(codes)


def level_of(number: float) -> str:
    return spelled(number + 0.0)


def intervals(edges: tuple[float, ...]) -> list[str]:
    """Return the name of each interval that the edges part. Each includes its upper end."""
    return [f"({level_of(a)},{level_of(b)}]" for a, b in pairwise([-math.inf, *edges, math.inf])]


def any_spelling(tally: Tally, keep_spellings: bool) -> bool:
    """Whether spelling makes no difference among these levels."""
    return not (keep_spellings or tally.counts is None or spellings.alike(tally))
