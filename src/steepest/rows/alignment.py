"""Rows go together by position, so labels that say otherwise are refused."""

from itertools import combinations
from typing import Any

import numpy as np


def refuse_misaligned(**values: Any) -> None:
    """Raise if the indexes of two of the values would pair their rows in another way."""
    indexes = {name: index for name in values if (index := _index(values[name])) is not None}
    for (name, index), (other, its) in combinations(indexes.items(), 2):
        if len(index) == len(its) and not index.equals(its) and _contradict(index, its):
            row = int((index.to_flat_index().map(str) != its.to_flat_index().map(str)).argmax())
            raise ValueError(
                f"The indexes of {name} and {other} disagree: row {row} has the label {index[row]} "
                f"in one and {its[row]} in the other. To pair the rows by position, pass "
                f"{other}.to_numpy(); to pair them by label, {other}.loc[{name}.index]."
            )


def _index(values: Any) -> Any:
    """The pandas index of the rows of a frame, a series or an xarray array."""
    if hasattr(type(values), "get_index"):
        return values.indexes.get(next(iter(values.sizes), None))
    index = getattr(values, "index", None)
    return index if hasattr(index, "equals") else None


def _contradict(index: Any, other: Any) -> bool:
    """Rows that are only numbered 0, 1, 2, … speak against nothing but those numbers shuffled."""
    one, two = index.to_flat_index(), other.to_flat_index()
    shared = one.isin(two)
    if _numbered(one) or _numbered(two):
        return bool(shared.all() and two.isin(one).all())
    return bool(shared.any())


def _numbered(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
