"""A second look at a source's typed rows, for what only all of them together can show."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, Protocol, Self, TypeVar

import msgspec
import numpy as np
import polars as pl

from steepest.rows.base import Result
from steepest.rows.threads import add
from steepest.tables import names
from steepest.tables.columns import spellings
from steepest.tables.columns.identifiers import ID_SHARE, Numbering, may_identify, named_like_id
from steepest.tables.columns.notation import TEXT, Notation, as_dates
from steepest.tables.columns.selection import Selection
from steepest.tables.columns.sentinels import Ends, may_hold_codes
from steepest.tables.columns.survey import Survey, Tally
from steepest.tables.limits import MAX_LEVELS
from steepest.tables.options import Options

# Names, addresses and codes are shorter on average. Longer text that seldom repeats is prose.
PROSE_BYTES, PROSE_SHARE = 40, 0.5
EARLIEST_MIDDLE = 1940  # two-digit years are placed so that their middle is from here to 2039

AN_ID = "an id or a row counter (--use, --numeric or --categorical brings it back)"


class Rereadable(Protocol):
    """Typed rows that can be gone through again, wherever they are kept."""

    def total(self, function: Callable[[Iterable[pl.DataFrame]], Result]) -> Result:
        """Apply `function` to the batches in each place, and add the results."""

    def changed(self, function: Callable[[pl.DataFrame], pl.DataFrame]) -> Self:
        """These rows after `function`, less the batches that it leaves empty."""


Rows = TypeVar("Rows", bound=Rereadable)


@dataclass
class Review(Generic[Rows]):
    """Typed rows with their survey, as they stand after each step of `of`."""

    batches: Rows
    notations: dict[str, Notation]
    survey: Survey
    chosen: Selection
    options: Options
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each such feature does not go into the model."""
    notes: list[str] = field(default_factory=list)

    def complete(self) -> Self:
        """Find ids, missing codes, centuries and rare spellings, and amend the rows."""
        tallies = self.survey.tallies
        # Numbers at first, which a later batch showed to be levels.
        mixed = {name for name in self._of_kind("text") if tallies[name].low <= tallies[name].high}
        self._amend(dict.fromkeys(mixed, TEXT.parse))
        self._leave_out()
        if any(self.survey.tallies[name].sketch is not None for name in self._of_kind("text")):
            self._survey(brief=False)
        self._amend(self._missing_codes() | self._centuries() | self._rare_spellings())
        for name in self._of_kind("text"):
            tally = self.survey.tallies[name]
            if (not tally.counts or tally.distinct > MAX_LEVELS) and name != self.chosen.target:
                raise ValueError(
                    f"Column {name!r} has more than {MAX_LEVELS:,} levels, which is the limit. "
                    "Leave it out with --ignore."
                )
        return self

    def _of_kind(self, kind: str) -> list[str]:
        skipped = {*self.left_out, *self.chosen.as_read}
        present = (
            n for n, tally in self.survey.tallies.items() if tally.count and n not in skipped
        )
        return [name for name in present if self.notations[name].kind == kind]

    def _leave_out(self) -> None:
        tallies, chosen = self.survey.tallies, self.chosen
        open_ones = set(chosen.features) - chosen.named
        suspects = [
            n for n in self._of_kind("number") if n in open_ones and may_identify(tallies[n])
        ]
        numberings = self._gather(partial(_numbering, chosen.target), suspects)
        for name in chosen.features:
            if name in chosen.as_read:
                continue
            tally, numbering = tallies[name], numberings.get(name, Numbering())
            if not tally.count:
                self.left_out[name] = "empty"
            elif name not in open_ones:
                continue
            elif _is_constant(tally, self.survey):
                self.left_out[name] = "constant"
            elif self.notations[name].kind == "text":
                self._leave_out_text(name, tally)
            elif numbering.is_id(name, tally, alone=len(chosen.features) == 1):
                self.left_out[name] = AN_ID
            elif numbering.counts_rows(tally) and len(chosen.features) > 1:
                self.notes.append(f"{name!r} counts the rows, and is used as a trend (--ignore).")
            elif name.lower().endswith("id") and named_like_id(name):
                self.notes.append(
                    f"{name!r} is used as a number; if it names groups, use --categorical."
                )

    def _leave_out_text(self, name: str, tally: Tally) -> None:
        if tally.mean > PROSE_BYTES and tally.distinct >= max(3, PROSE_SHARE * tally.count):
            self.left_out[name] = f"free text (a formula with words({name}) uses it)"
        elif tally.distinct >= max(3, ID_SHARE * tally.count):
            self.left_out[name] = AN_ID

    def _missing_codes(self) -> dict[str, Callable]:
        tallies, target = self.survey.tallies, self.chosen.target
        suspects = [name for name in self._of_kind("number") if may_hold_codes(tallies[name])]
        changes = {}
        for name, ends in self._gather(_ends, suspects * self.options.guesses_codes).items():
            # A feature's indicator keeps the effect of a wrong guess. A target's rows are lost.
            found = ends.codes(tallies[name].count, fillers_only=name == target)
            if found and not (name == target and (self.options.classifies or ends.few)):
                codes = [repr(value).removesuffix(".0") for value in found]
                self.notations[name] = self.notations[name].with_codes(codes)
                changes[name] = self.notations[name].without_codes
                rows = names.counted(sum(found.values()), "row")
                self.notes.append(
                    f"In {name!r}, {' or '.join(codes)} is taken as missing ({rows}"
                    f"{', which are skipped' * (name == target)}), since it lies far outside the "
                    "other values. --missing none keeps it."
                )
        return changes

    def _centuries(self) -> dict[str, Callable]:
        dated = {name: self.notations[name] for name in self._of_kind("date")}
        short = [name for name, each in dated.items() if each.short_years]
        changes = {}
        for name, seen in self._gather(_years, short).items():
            first = dated[name].century or _century(np.flatnonzero(seen))
            self.notations[name] = msgspec.structs.replace(dated[name], century=first)
            changes[name] = self.notations[name].in_century
            self.notes.append(
                f"Two-digit years in {name!r} are read as {first} to {first + 99} (--century)."
            )
        return changes

    def _rare_spellings(self) -> dict[str, Callable]:
        changes: dict[str, Callable] = {}
        for name in self._of_kind("text"):
            alike = spellings.alike(self.survey.tallies[name])
            joins = {} if self.chosen.keep_spellings else spellings.joins(alike)
            if joins:
                changes[name] = partial(spellings.joined, joins)
                rare, usual = next(iter(joins.items()))
                more = f", and likewise {names.counted(len(joins) - 1, 'more spelling')}"
                self.notes.append(
                    f"In {name!r}, the rare spelling {rare!r} counts as {usual!r}"
                    f"{more * (len(joins) > 1)} (--keep-spellings)."
                )
            elif alike:
                both = names.listing([*alike[0]])
                self.notes.append(
                    f"{name!r} has the spellings {both}, which count as different values."
                )
        return changes

    def _gather(self, look: Callable[[pl.DataFrame, str], Result], columns: list[str]) -> dict:
        """Return the sum of `look` over the batches for each column, reading none if need be."""
        sums = self.batches.total(partial(_looks, look, columns)) if columns else ()
        return dict(zip(columns, sums or (), strict=True))

    def _amend(self, changes: Mapping[str, Callable[[pl.Series], pl.Series]]) -> None:
        if changes:
            self.batches = self.batches.changed(partial(_amended, changes, self.chosen.target))
            self._survey(self.survey.brief)

    def _survey(self, brief: bool) -> None:
        target, weight = self.chosen.target, self.chosen.weight
        without = {*self.left_out, *self.chosen.as_read}
        self.survey = self.batches.total(
            partial(Survey.of_all, target=target, weight=weight, without=without, brief=brief)
        )


def left_out_notes(left_out: Mapping[str, str]) -> list[str]:
    """Return a note for each reason why columns are not in the model."""
    columns: dict[str, list[str]] = {}
    for name, why in left_out.items():
        columns.setdefault(why, []).append(name)
    return [f"Left out {names.listing(group)}: {why}." for why, group in columns.items()]


def _is_constant(tally: Tally, survey: Survey) -> bool:
    """One value and no gaps. A box that is ticked or left empty is not constant."""
    return tally.count == survey.rows and (tally.low == tally.high or tally.distinct == 1)


def _century(years: np.ndarray) -> int:
    """Return the first of the hundred years in whose middle these last two digits lie."""
    gaps = np.diff(years, append=years[0] + 100)
    middle = int(years[gaps.argmax()] - (100 - gaps.max()) // 2)
    return EARLIEST_MIDDLE + (middle - EARLIEST_MIDDLE) % 100 - 50


def _looks(look: Callable, columns: list[str], batches: Iterable[pl.DataFrame]) -> tuple | None:
    total = None
    for batch in batches:
        found = (look(batch, name) if batch[name].dtype != pl.Null else None for name in columns)
        total = add(total, tuple(found))
    return total


def _numbering(target: str, batch: pl.DataFrame, name: str) -> Numbering:
    return Numbering.of(batch[name], batch[target])


def _ends(batch: pl.DataFrame, name: str) -> Ends:
    return Ends.of(batch[name])


def _years(batch: pl.DataFrame, name: str) -> np.ndarray:
    years = as_dates(batch[name].drop_nulls()).dt.year().to_numpy()
    return np.bincount(years % 100, minlength=100)


def _amended(changes: Mapping[str, Callable], target: str, batch: pl.DataFrame) -> pl.DataFrame:
    columns = (changes[c.name](c).alias(c.name) if c.name in changes else c for c in batch)
    batch = pl.DataFrame(list(columns))
    return batch.filter(batch[target].is_not_null()) if batch[target].has_nulls() else batch
