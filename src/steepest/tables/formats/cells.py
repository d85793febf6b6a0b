"""Columns from sources in which every cell has a type of its own: workbooks and records."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import polars as pl

# Below this a float64 holds every whole number, so one without a fraction was meant as whole.
EXACT_WHOLE = 2**53


def column(values: Sequence[Any], decimal: str | None = None) -> pl.Series:
    """Return numbers as numbers, and any other mix of cells as text. None is a gap.

    Numbers among text are spelled with the mark `decimal`, as the text is going to be read.
    """
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int}:
        with suppress(OverflowError, TypeError):
            return pl.Series(values, dtype=pl.Int64)
    elif kinds and kinds <= {int, float}:
        numbers = pl.Series(values, dtype=pl.Float64, strict=False)
        whole = ((numbers % 1 == 0) & (numbers.abs() < EXACT_WHOLE)).all()
        return numbers.cast(pl.Int64) if whole else numbers
    elif kinds & {list, dict, bytes}:  # to be refused if it is used, not taken for levels
        return pl.Series(values, dtype=pl.Object)
    elif kinds <= {str}:
        text = pl.Series(values, dtype=pl.String)
        return text.cast(pl.Categorical) if _numbers_would_merge(text) else text
    spellings = [None if value is None else spelled(value, decimal) for value in values]
    return pl.Series(spellings, dtype=pl.String)


def spelled(value: Any, decimal: str | None = None) -> str:
    """Return a cell as text, with each digit of a number."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return "" if value is None else str(value)
    # Three decimals get a fourth, or 1.234 could pass for a thousand and more.
    digits = re.sub(r"(\.\d{3})$", r"\g<1>0", repr(value).removesuffix(".0"))
    return digits.replace(".", decimal or ".")


def _numbers_would_merge(text: pl.Series) -> bool:
    """Say whether different texts are one number, as the versions 1.1 and 1.10 are."""
    numbers = text.unique().str.strip_chars().unique().cast(pl.Float64, strict=False)
    return bool(numbers.drop_nulls().drop_nans().is_duplicated().any())
