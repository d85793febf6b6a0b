"""Which columns go into the model, and why the others do not."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl

from steepest.tables import names
from steepest.tables.columns.identifiers import named_like_id
from steepest.tables.columns.notation import NUMBER, TEXT, Notation
from steepest.tables.columns.reader import Reader
from steepest.tables.columns.survey import Survey, Tally
from steepest.tables.columns.target import FEW_VALUES, name_target
from steepest.tables.formats.sheet import Sheet
from steepest.tables.limits import MAX_LEVELS
from steepest.tables.options import Options

ID_SHARE = 0.95  # of distinct values; real tables have a few rows twice
COUNTER_GAPS = 1.2  # a counter still looks like one when a few of its rows have been deleted


@dataclass(frozen=True)
class Selection:
    """The part that the user gave each column, under the names that the source uses."""

    target: str
    weight: str | None
    features: list[str]
    insisted: list[str]
    categorical: list[str]

    @classmethod
    def of(cls, sheet: Sheet, options: Options) -> Self:
        """Resolve the names in `options`."""
        target = name_target(sheet, options.target)
        weight = None if options.weight is None else sheet.find([options.weight])[0]
        use, ignore, categorical = (
            sheet.find(names.split(given, sheet.columns))
            for given in (options.use, options.ignore, options.categorical)
        )
        if weight == target:
            raise ValueError(f"{target!r} cannot be both the target and the weight.")
        # Nobody wants a model of ids alone, so naming nothing else adds them to the other columns.
        offered = set(sheet.columns if all(map(named_like_id, use)) else use)
        offered -= {target, weight, *ignore}
        features = [name for name in sheet.columns if name in offered]
        return cls(target, weight, features, use, categorical)

    @property
    def wanted(self) -> list[str]:
        """All the columns that must be read."""
        return [*self.features, self.target, *filter(None, [self.weight])]

    @property
    def known(self) -> dict[str, Notation]:
        """The kinds that the options fix."""
        weight = {self.weight: NUMBER} if self.weight else {}
        return dict.fromkeys(self.categorical, TEXT) | weight

    def batches(self, reader: Reader) -> Iterator[pl.DataFrame]:
        """Yield these columns of the reader's source, typed."""
        return reader.batches({name: name for name in self.wanted}, self.known)

    def left_out(self, notations: dict[str, Notation], survey: Survey) -> dict[str, str]:
        """Return the reason for each column that should not go into the model."""
        reasons = {}
        for name in self.features:
            tally = survey.tallies[name]
            if not tally.count:
                reasons[name] = "empty"
            elif name not in self.insisted and _is_constant(tally, survey):
                reasons[name] = "constant"
            elif name not in self.insisted and self._is_id(name, notations[name], tally):
                reasons[name] = "an id or a row counter (--use brings it back)"
            elif notations[name].kind == "text" and tally.levels is None:
                raise ValueError(
                    f"Column {name!r} has more than {MAX_LEVELS:,} levels, which is the limit. "
                    "Leave it out with --ignore."
                )
        return reasons

    def doubts(self, notations: dict[str, Notation], survey: Survey) -> Iterator[str]:
        """Yield a note for each column in use that may not be what it is taken for."""
        for name, notation in notations.items():
            tally = survey.tallies[name]
            if notation.kind == "number" and name.lower().endswith("id") and named_like_id(name):
                yield f"{name!r} is used as a number; if it names groups, use --categorical."
            if notation.kind == "text" and tally.levels is not None:
                spellings: dict[str, list[str]] = {}
                for level in tally.levels["level"].head(FEW_VALUES**2):
                    spellings.setdefault(names.gist(level), []).append(level)
                if alike := max(spellings.values(), key=len)[1:]:
                    both = names.listing(spellings[names.gist(alike[0])])
                    yield f"{name!r} has the spellings {both}, which count as different values."

    def _is_id(self, name: str, notation: Notation, tally: Tally) -> bool:
        if tally.distinct < max(3, ID_SHARE * tally.count) or notation.kind not in (
            "number",
            "text",
        ):
            return False
        if notation.kind == "text" or named_like_id(name):
            return True
        counts = tally.rising and tally.high - tally.low < COUNTER_GAPS * tally.count
        return counts and tally.low in (0, 1) and len(self.features) > 1


def _is_constant(tally: Tally, survey: Survey) -> bool:
    """One value and no gaps. A box that is ticked or left empty is not constant."""
    return tally.count == survey.rows and (tally.low == tally.high or tally.distinct == 1)
