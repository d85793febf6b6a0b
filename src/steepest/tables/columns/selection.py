"""The part that the user gave each column."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl

from steepest.tables import names
from steepest.tables.columns.notation import NUMBER, TEXT, Notation
from steepest.tables.columns.reader import Reader
from steepest.tables.columns.target import name_target
from steepest.tables.formats.sheet import Sheet
from steepest.tables.options import Options


@dataclass(frozen=True)
class Selection:
    """Columns by their part, under the names that the source uses."""

    target: str
    weight: str | None
    features: list[str]
    named: frozenset[str]
    """Those that the user asked for, which are neither left out nor have levels pooled."""
    kinds: dict[str, Notation]
    """What the user said of them."""
    keep_spellings: bool
    split_by: str | None = None

    @classmethod
    def of(cls, sheet: Sheet, options: Options) -> Self:
        """Resolve the names in `options`."""
        target = name_target(sheet, options.target)
        weight = None if options.weight is None else sheet.find([options.weight])[0]
        use, ignore, categorical, numeric = (
            sheet.find(names.split(given, sheet.columns))
            for given in (options.use, options.ignore, options.categorical, options.numeric)
        )
        if weight == target:
            raise ValueError(f"{target!r} cannot be both the target and the weight.")
        split_by = None if options.split_by is None else sheet.find([options.split_by])[0]
        if split_by == target:
            raise ValueError(f"{target!r} cannot be both the target and what rows are split by.")
        if both := set(categorical) & set(numeric):
            raise ValueError(f"{min(both)!r} cannot be both categorical and numeric.")
        offered = set(use or [*sheet.columns, *categorical, *numeric]) - {target, weight, *ignore}
        features = [name for name in sheet.columns + sheet.index if name in offered]
        kinds = dict.fromkeys(categorical, TEXT) | dict.fromkeys(numeric, NUMBER)
        return cls(
            target,
            weight,
            features,
            frozenset([*use, *kinds]),
            kinds,
            options.keep_spellings,
            split_by,
        )

    @property
    def wanted(self) -> list[str]:
        """All the columns that must be read."""
        others = filter(None, [self.target, self.weight, self.split_by])
        return list(dict.fromkeys([*self.features, *others]))

    @property
    def known(self) -> dict[str, Notation]:
        """The kinds that the options fix."""
        weight = {self.weight: NUMBER} if self.weight else {}
        return self.kinds | weight

    def batches(self, reader: Reader) -> Iterator[pl.DataFrame]:
        """Yield these columns of the reader's source, typed."""
        wanted = {name: name for name in self.wanted}
        return reader.batches(wanted, self.known, strict=[self.target])
