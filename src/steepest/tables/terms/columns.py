"""How one typed column becomes numbers. Each kind is learned from a survey, and saved."""

from functools import cached_property
from typing import Annotated, ClassVar, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np
import polars as pl

from steepest.tables import names
from steepest.tables.columns import spellings
from steepest.tables.columns.notation import SPARSE, TEXT, Notation
from steepest.tables.columns.selection import Selection
from steepest.tables.columns.survey import Survey, Tally
from steepest.tables.limits import MAX_INDEX
from steepest.types import Array

# A level under both of these has too few rows for a coefficient of its own.
RARE_ROWS, RARE_SHARE = 10, 0.01
ABSENT = ""  # the level of a missing value, which no cell can have


class Entries(NamedTuple):
    """The values that are not zero in a few columns, with their places."""

    rows: Array
    columns: Array
    values: Array


class _Column(msgspec.Struct, frozen=True, tag=str.lower, tag_field="kind", omit_defaults=True):
    name: str


class Numbers(_Column, frozen=True):
    """Numbers as they are, or dates as days since `origin`. Gaps get `fill`, and perhaps a flag."""

    UNSEEN: ClassVar = "Missing numbers got the training mean"

    notation: Notation
    fill: float
    flagged: bool = False
    origin: Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)] = 0.0

    @classmethod
    def learn(cls, name: str, notation: Notation, survey: Survey) -> Self:
        tally = survey.tallies[name]
        origin = tally.low // 1 if notation.kind == "date" and tally.count else 0.0
        # Rounding could put the mean of equal values beside them, and so make the column vary.
        fill = min(max(tally.low, tally.mean), tally.high) if tally.count else 0.0
        return cls(name, notation, fill, tally.count < survey.rows, origin)

    @property
    def features(self) -> list[str]:
        return [self.name, f"{self.name} (missing)"] if self.flagged else [self.name]

    def encode(self, values: pl.Series) -> list[Array]:
        filled = values.cast(pl.Float64).fill_null(self.fill) if values.has_nulls() else values
        numbers = filled.to_numpy() - self.origin if self.origin else filled.to_numpy()
        return [numbers, values.is_null().to_numpy().astype(float)] if self.flagged else [numbers]

    def unseen(self, values: pl.Series) -> Array:
        """Which rows hold something that training did not prepare for."""
        if self.flagged or not values.has_nulls():
            return np.zeros(len(values), bool)
        return values.is_null().to_numpy()

    def describe(self, brief: bool = False) -> str:
        """Say what is done to this column; if `brief`, in words that suit others of its kind."""
        what = "numbers"
        if self.notation.kind == "date":
            what = f"days since {np.datetime64(int(self.origin), 'D')}"
        return f"{what}; gaps get the mean and a flag" if self.flagged else what


class Levels(_Column, frozen=True, dict=True):
    """Text as an indicator for each level but the first, and one more for those `pooled`."""

    UNSEEN: ClassVar = "Unseen levels got the levels' average effect"

    levels: list[str]
    shares: list[float]
    """Of the training rows, for each indicator."""
    pooled: list[str] = []
    notation: Notation = TEXT
    any_spelling: bool = False
    """A value that differs from a level only in spelling counts as that level."""

    def __post_init__(self) -> None:
        if len(self.shares) != len(self.features):
            raise ValueError("a share is needed for each level")
        if len({*self.levels, *self.pooled}) < len(self.levels) + len(self.pooled):
            raise ValueError("a level is named twice")

    @classmethod
    def learn(cls, name: str, notation: Notation, survey: Survey, chosen: Selection) -> Self:
        tally = survey.tallies[name]
        weights = {} if tally.levels is None else dict(tally.levels.iter_rows())
        if tally.count < survey.rows:
            weights[ABSENT] = survey.weight - tally.weight
        rare = 0 if name in chosen.named else min(RARE_ROWS, RARE_SHARE * survey.weight)
        pooled = sorted(level for level, weight in weights.items() if weight < rare)
        if len(pooled) == 1:
            pooled = []
        levels = sorted(weights.keys() - pooled, key=lambda level: (-weights[level], level))
        totals = [weights[level] for level in levels[1:]]
        if levels and pooled:
            totals.append(sum(weights[level] for level in pooled))
        shares = [float(total / survey.weight) for total in totals]
        return cls(name, levels, shares, pooled, notation, any_spelling(tally, chosen))

    @property
    def features(self) -> list[str]:
        labels = self.levels[1:] + (["(other)"] if self.levels and self.pooled else [])
        return [f"{self.name}={label or '(missing)'}" for label in labels]

    def encode(self, values: pl.Series) -> Entries:
        """An unseen level gets no indicator here; it stands for the `shares`."""
        codes = np.minimum(self._codes(values), len(self.levels))
        rows = np.flatnonzero(codes > 0)
        return Entries(rows, codes[rows] - 1, np.ones(len(rows)))

    def unseen(self, values: pl.Series) -> Array:
        return self._codes(values) < 0

    def describe(self, brief: bool = False) -> str:
        if brief:
            return "levels, against the most frequent" + "; rare ones pooled" * bool(self.pooled)
        pooled = f", {len(self.pooled):,} rare ones pooled" if self.pooled else ""
        count = names.counted(len(self.levels) + len(self.pooled), "level")
        return f"{count}{pooled}; reference {self.levels[0] or '(missing)'!r}"

    @cached_property
    def _known(self) -> pl.Enum:
        return pl.Enum(self.levels + self.pooled)

    def _codes(self, values: pl.Series) -> Array:
        words = values.cast(pl.String).fill_null(ABSENT)
        codes = words.cast(self._known, strict=False)
        if self.any_spelling and codes.has_nulls():
            new = words.filter(codes.is_null()).unique()
            usual = {word: self._by_gist.get(names.gist(word), word) for word in new}
            codes = words.replace(usual).cast(self._known, strict=False)
        return codes.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()

    @cached_property
    def _by_gist(self) -> dict[str, str]:
        return {gist: level for level in self.levels + self.pooled if (gist := names.gist(level))}


class Pairs(_Column, frozen=True, dict=True):
    """Lists of (index, value) as a column for each index that occurs in training."""

    UNSEEN: ClassVar = "Indexes that never occur in training have no effect"

    indexes: list[Annotated[int, msgspec.Meta(ge=0, le=MAX_INDEX)]]

    @classmethod
    def learn(cls, name: str, notation: Notation, survey: Survey) -> Self:
        levels = survey.tallies[name].levels
        return cls(name, [] if levels is None else levels["level"].sort().to_list())

    @property
    def notation(self) -> Notation:
        return SPARSE

    @property
    def features(self) -> list[str]:
        return list(map(str, self.indexes))

    def encode(self, values: pl.Series) -> Entries:
        entries, known = self._entries(values)
        return entries if known.all() else Entries(*(part[known] for part in entries))

    def unseen(self, values: pl.Series) -> Array:
        entries, known = self._entries(values)
        return np.bincount(entries.rows[~known], minlength=len(values)) > 0

    def describe(self, brief: bool = False) -> str:
        return f"{len(self.indexes):,} sparse columns, named by their index"

    @cached_property
    def _places(self) -> Array:
        """For each index, its column counted from 1, or 0. Pages never written cost no memory."""
        places = np.zeros(max(self.indexes) + 2, np.int32)
        places[self.indexes] = np.arange(1, len(self.indexes) + 1)
        return places

    def _entries(self, values: pl.Series) -> tuple[Entries, Array]:
        pairs = values.explode().drop_nulls().struct.unnest()
        columns = self._places.take(pairs["index"].to_numpy(), mode="clip") - 1
        rows = np.repeat(np.arange(len(values), dtype=np.int32), values.list.len().to_numpy())
        return Entries(rows, columns, pairs["value"].to_numpy()), columns >= 0


Column: TypeAlias = Numbers | Levels | Pairs


def learn(name: str, notation: Notation, survey: Survey, chosen: Selection) -> Column:
    """Return the encoding of one column of the surveyed rows."""
    if notation.kind == "text":
        return Levels.learn(name, notation, survey, chosen)
    return (Pairs if notation.kind == "sparse" else Numbers).learn(name, notation, survey)


def any_spelling(tally: Tally, chosen: Selection) -> bool:
    """Whether spelling makes no difference among these levels."""
    return not (chosen.keep_spellings or tally.levels is None or spellings.alike(tally.levels))
