"""The column to predict: whether it holds amounts or classes, and its values as numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Self

import msgspec
import numpy as np
import polars as pl

from steepest.tables import names
from steepest.tables.columns.codes import FEW_VALUES
from steepest.tables.columns.levels import factorized
from steepest.tables.columns.notation import Notation
from steepest.tables.columns.reader import Reader
from steepest.tables.columns.survey import Tally
from steepest.tables.formats.sheet import LINE, WHERE, Sheet
from steepest.tables.formulas.expressions import Call, columns_of, evaluate
from steepest.tables.limits import MAX_CLASSES
from steepest.types import Array

Label = bool | int | float | str


class Target(msgspec.Struct, frozen=True, omit_defaults=True):
    """A target as training saw it. `classes` is empty for regression."""

    name: str
    notation: Notation
    classes: list[Label]
    prior: list[float] | None
    """The mean, or the share of each class. An estimator's model does not record it."""
    of: Call | None = None
    """What it is computed by, unless it is a column."""
    smearing: Annotated[float, msgspec.Meta(gt=0)] | None = None
    """If the model is of its logarithm, the factor from e^z to its mean (Duan, 1983)."""

    def __post_init__(self) -> None:
        if self.prior is not None and len(self.prior) != max(len(self.classes), 1):
            raise ValueError("a share is needed for each class")
        if self.classes and self.smearing:
            raise ValueError("classes have no logarithm")

    @classmethod
    def learn(cls, name: str, notation: Notation, tally: Tally, classifies: bool | None) -> Self:
        """Learn a target. With `classifies` None, text or two values mean classes."""
        text, weights = notation.kind == "text", _weights(tally)
        whole = text or all(level % 1 == 0 and abs(level) < 2**63 for level in weights)
        if len(weights) == 1 and classifies is not False:  # beside an offset, a count may be
            raise ValueError(f"The target {name!r} is {min(weights)!r} in every row; it must vary.")
        if notation.kind == "date" or (text and classifies is False):
            raise ValueError(
                f"The target {name!r} holds {notation.kind}s; regression needs numbers."
            )
        if not (text or len(weights) == 2 if classifies is None else classifies):
            return cls(name, notation, [], [tally.mean])
        if not 0 < len(weights) <= MAX_CLASSES or not (whole or len(weights) == 2):
            cure = "Is it the right column?" if text else "For amounts, use --task regression."
            raise ValueError(
                f"The target {name!r} does not look like classes, which are text or whole numbers "
                f"with at most {MAX_CLASSES:,} values. {cure}"
            )
        levels = sorted(weights)
        labels = levels if text or not whole else list(map(int, levels))
        if levels == ["false", "true"]:
            labels = [False, True]
        return cls(name, notation, labels, [weights[level] / tally.weight for level in levels])

    def describe(self) -> str:
        """Say what the task is."""
        if self.classes:
            count = len(self.classes)
            return f"Classification of {self.name!r} into {count}: {names.listing(self.classes)}"
        return f"Regression of {self.name!r}" + " by its logarithm" * bool(self.smearing)

    def doubts(self, tally: Tally) -> list[str]:
        """Return a note if amounts might be meant as classes."""
        values = _weights(tally)
        if self.classes or not values or len(values) > min(FEW_VALUES, tally.count // 2):
            return []
        note = (
            f"{self.name!r} has only {len(values)} values; for classes use --task classification."
        )
        return [] if any(value % 1 for value in values) else [note]

    def label(self, name: object) -> object:
        """Return the class that a user means by a name, which is read as a cell would be."""
        level = self.notation.parse(pl.Series([str(name)]))[0]
        known = {_level(label): label for label in self.classes}
        return name if level is None else known.get(level, level)

    def modelled(self, batch: pl.DataFrame) -> Array:
        """Return the y that the model is fitted to, for rows that all have a target."""
        if self.smearing:
            return evaluate(Call("log", (self.name,)), batch)
        return self.encode(batch[self.name])

    def in_own_units(self, modelled: Array, mean: bool = False) -> Array:
        """Undo `modelled` for amounts, or with `mean` for a prediction of their mean."""
        if not self.smearing:
            return modelled
        with np.errstate(over="ignore"):
            return np.exp(modelled) * (self.smearing if mean else 1)

    def encode(self, values: pl.Series) -> Array:
        """Return the amounts or the class numbers of values that are all present."""
        if not self.classes:
            return values.to_numpy()
        number = {_level(label): k for k, label in enumerate(self.classes)}
        # Files of one data set differ in such trifles: Adult's test labels end in a full stop.
        alike = {names.gist(str(level)): k for level, k in number.items()}
        found = values.unique()
        found = (found if found.dtype == pl.Float64 else found.cast(pl.String)).sort()
        numbers = [
            number.get(
                level, alike.get(names.gist(str(level))) if len(alike) == len(number) else None
            )
            for level in found
        ]
        if None in numbers:
            raise ValueError(
                f"The model knows the labels {names.listing(self.classes)} of {self.name!r}, "
                f"but these rows have {names.listing(found.to_list())}, "
                f"and {found[numbers.index(None)]!r} is not among them."
            )
        if values.dtype == pl.Float64:
            return np.array(numbers, float)[np.searchsorted(found.to_numpy(), values.to_numpy())]
        distinct, codes = factorized(values)
        each = distinct.replace_strict(found, numbers, default=None, return_dtype=pl.Float64)
        return each.to_numpy().take(codes.to_numpy())


def computed(batch: pl.DataFrame, name: str, of: Call | None) -> pl.DataFrame:
    """Return the batch with a target that is computed from its columns, if it has such a one."""
    if of is None:
        return batch
    for column in (
        each for each in columns_of(of) if batch[each].dtype not in (pl.Float64, pl.Null)
    ):
        raise ValueError(f"The target {name} needs numbers, but {column!r} holds levels.")
    return batch.with_columns(pl.Series(name, evaluate(of, batch), nan_to_null=True))


def name_target(sheet: Sheet, asked: str | None) -> str:
    """Return the target's column, given its name, "first" or "last"."""
    if sheet.target:
        return sheet.target
    if asked is None:
        raise ValueError(
            f"Name the column to predict with --target: {names.listing(sheet.columns)}."
        )
    if asked in ("first", "last") and asked not in sheet.columns:
        # A separator at the end of each row, or a margin in a spreadsheet, makes an empty column.
        columns = [name for name in sheet.columns if name not in sheet.margins] or sheet.columns
        return columns[0 if asked == "first" else -1]
    return sheet.find([asked])[0]


def labelled(
    batches: Iterable[pl.DataFrame], reader: Reader, target: str, weight: str | None
) -> Iterator[pl.DataFrame]:
    """Yield the rows that have a target and weigh something, and add a note on the others."""
    used, skipped = False, Counter[str]()
    for batch in usable(batches, reader, target, weight, skipped):
        used = True
        yield batch
    if not used:
        raise ValueError(f"{reader.sheet.name} has no rows with a value of {target!r}.")
    reader.log.notes.extend(skipped_notes(skipped))


def usable(
    batches: Iterable[pl.DataFrame],
    reader: Reader,
    target: str,
    weight: str | None,
    skipped: Counter[str],
) -> Iterator[pl.DataFrame]:
    """`labelled` for a part of a source: it only counts the other rows, by reason."""
    for batch in batches:
        if missing := batch[target].null_count():
            batch = batch.filter(batch[target].is_not_null())
            skipped[f"no value of {target!r}"] += missing
        if weight is not None:
            weights = batch[weight].cast(pl.Float64).to_numpy()
            for row in np.flatnonzero(~(weights >= 0))[:1].tolist():
                raise ValueError(
                    f"{reader.sheet.place(batch[LINE][row])}, column {weight!r}: a weight must be "
                    f"0 or more; it is {'missing' if np.isnan(weights[row]) else weights[row]}."
                )
            batch = batch.filter(weights > 0)
            skipped["a weight of 0"] += len(weights) - batch.height
        if batch.height:
            if WHERE not in batch:
                batch.drop_in_place(LINE)
            yield batch


def skipped_notes(skipped: Counter[str]) -> list[str]:
    """Return a note for each reason that `usable` has counted."""
    return [f"Skipped {names.counted(n, 'row')} with {why}." for why, n in skipped.items() if n]


def _weights(tally: Tally) -> dict:
    return {} if tally.levels is None else dict(tally.levels.iter_rows())


def _level(label: Label) -> str | float:
    """Return a label as the reader gives it."""
    if isinstance(label, bool):
        return str(label).lower()
    return label if isinstance(label, str) else float(label)
