"""A record's values, typed as the reader would type them. What is not plain goes to the reader."""

import math
import re
import unicodedata
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from steepest.tables import names
from steepest.tables.columns.notation import NUMBER, Notation
from steepest.tables.columns.reader import Log, Reader
from steepest.tables.formats.records import OneRecord
from steepest.tables.formulas.functions import SECONDS_A_DAY
from steepest.tables.options import Reading

Row: TypeAlias = dict[Any, Any]
"""Floats, levels or None by column."""

_REMEMBERED_CELLS = 10_000  # such as "NA" or a level in capitals, which come again and again
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?")
_ISO_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}[-+:.Z0-9]*)?")


class Cells:
    """`levels` has those that the model knows, for each column of levels."""

    def __init__(self, notations: Mapping[str, Notation], levels: Mapping[str, Container]) -> None:
        self._pairs = [name for name, notation in notations.items() if notation.kind == "sparse"]
        self._readers = {
            name: _reader(name, notation, levels.get(name))
            for name, notation in notations.items()
            if notation.kind != "sparse"
        }

    def typed(self, record: Any) -> Row:
        if not hasattr(record, "keys") or getattr(record, "ndim", 1) != 1:
            raise ValueError(
                f"A record is a dict or a row of a pandas frame, not a {type(record).__name__}. "
                "For several rows, use predict."
            )
        record = record.to_dict() if hasattr(record, "to_dict") else record
        if self._pairs:
            return dict.fromkeys(self._pairs, _pairs(record))
        if not self._readers.keys() <= record.keys():
            keys = dict(zip(names.tidy(record), record, strict=True))
            found = names.find(self._readers, list(keys), "The record")
            record = {name: record[keys[at]] for name, at in zip(self._readers, found, strict=True)}
        return {name: read(record[name]) for name, read in self._readers.items()}


def _reader(name: str, notation: Notation, levels: Container | None) -> Callable[[Any], Any]:
    codes = set(notation.missing)
    numbers = set(NUMBER.parse(pl.Series(notation.missing, dtype=pl.String))) if codes else ()
    points = notation.writing == NUMBER

    def other(value: Any) -> Any:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return None
        hashable = isinstance(value, str | int | float)
        return (_remembered if hashable else _by_the_reader)(name, notation, value)

    def number(value: Any) -> float | None:
        plain = points and type(value) is str and value not in codes
        if type(value) in _NUMBERS or (plain and _PLAIN_NUMBER.fullmatch(value)):
            with suppress(OverflowError):
                if math.isfinite(found := float(value)):
                    return None if found in numbers else found
        return other(value)

    def day(value: Any) -> float | None:
        time = value
        with suppress(ValueError):
            if type(value) is str and _ISO_TIME.fullmatch(value):
                time = datetime.fromisoformat(value)
            elif type(value) is date:
                time = datetime(value.year, value.month, value.day)
            if isinstance(time, datetime) and not codes:
                return time.replace(tzinfo=time.tzinfo or UTC).timestamp() / SECONDS_A_DAY
        return other(value)

    def level(value: Any) -> str | None:
        if type(value) is str:
            if levels is None and " " in value.strip() and not codes:  # a text, for its words
                return unicodedata.normalize("NFC", value)
            if levels is not None and value in levels:
                return value
        return other(value)

    return {"number": number, "date": day, "text": level}[notation.kind]


_NUMBERS = frozenset([float, int, np.float64, np.float32, np.int64, np.int32])


def _by_the_reader(name: str, notation: Notation, value: Any) -> Any:
    with Reader(OneRecord({name: value}), Reading(), Log(), every_row=True) as reader:
        return next(reader.batches({name: name}, {name: notation}))[name].cast(
            pl.String if notation.kind == "text" else pl.Float64
        )[0]


_remembered = lru_cache(_REMEMBERED_CELLS, typed=True)(_by_the_reader)


def _pairs(record: Mapping[Any, Any]) -> dict[int, float]:
    """A model of LIBSVM rows takes a value for each index."""
    pairs = {}
    for index, value in record.items():
        with suppress(TypeError, ValueError):
            if math.isfinite(value):
                pairs[int(index)] = float(value)
                continue
        raise ValueError(f"In the record, {index!r}: {value!r} is not an index with a number.")
    return pairs
