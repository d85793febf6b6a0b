"""The columns of a table that is learned from nothing. They grow as rows bring something new.

The stream numbers its columns in the order in which they arrive, so that adding one moves no
other. Only a saved model has them in the table's order.
"""

from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from msgspec.structs import replace as with_fields
from scipy.sparse import csr_array

from steepest.model.fitted import Model
from steepest.streams.snapshots import reordered
from steepest.streams.stream import Stream
from steepest.tables import names
from steepest.tables.terms.bags import Pairs
from steepest.tables.terms.levels import ABSENT, Levels
from steepest.tables.terms.numbers import Numbers
from steepest.types import Array

# Where a part ends early, what follows it is encoded again. So no more rows than this are.
_ROWS_AHEAD = 1024
_VALUE, _FLAG = "value", "flag"
_NONE = -1
"""The column of a reference level."""

Column: TypeAlias = Numbers | Levels | Pairs


class Growth:
    """A level, an index or a flag for gaps joins at its own row, however rows are batched."""

    def __init__(self, columns: list[Any], stream: Stream) -> None:
        self._columns, self._stream = list(columns), stream
        self._names: list[str] = []
        self._places: list[dict[Hashable, int]] = []
        """For each column of the table: its levels, indexes or parts, and where they stand."""
        self._spellings: list[dict[str, str]] = []
        for column in columns:
            keys, first = _keys(column), len(self._names)
            self._names += column.features
            places = range(len(self._names) - len(keys), len(self._names))
            self._places.append(
                {key: j if j >= first else _NONE for key, j in zip(keys, places, strict=True)}
            )
            lenient = isinstance(column, Levels) and column.any_spelling
            self._spellings.append({names.gist(key): key for key in keys} if lenient else {})
        self._take_on(len(self._names))

    def next_part(self, rows: pl.DataFrame) -> csr_array:
        """The matrix of as many rows as can be learned at once. The stream gets its columns."""
        rows = rows.head(_ROWS_AHEAD)
        rows = rows.head(self._fill_first_gaps(rows))
        row, column, value = self._entries(rows)
        width = np.maximum.accumulate(np.append(self._stream.keys.width, column + 1))[1:]
        starts = np.searchsorted(row, np.arange(rows.height + 1))
        needed = int(width[starts[1] - 1]) if starts[1] else self._stream.keys.width
        self._take_on(needed)
        if self._stream.memory.narrow and len(later := row[width > needed]):
            starts = starts[: later[0] + 1]  # There every column counts in the rate, even if 0.
        else:
            self._take_on(int(width.max(initial=needed)))
        stored, shape = slice(starts[-1]), (len(starts) - 1, self._stream.keys.width)
        return csr_array((value[stored], column[stored], starts), shape)

    def fitted(self) -> tuple[Model, list[Any]]:
        """The stream's model in the table's order, and the columns as they stand."""
        self._take_on(len(self._names))
        model, order, columns = self._stream.model, list[int](), list[Column]()
        for column, places in zip(self._columns, self._places, strict=True):
            keys: list[Any] = sorted(places) if isinstance(column, Pairs) else list(places)
            own = [places[key] for key in keys if places[key] != _NONE]
            means = self._stream.memory.means(np.array(own, np.intp))[0].tolist()
            if isinstance(column, Levels):
                column = with_fields(column, levels=keys, shares=means)
            elif isinstance(column, Pairs):
                column = Pairs(column.name, keys)
            elif not column.flagged:
                column = with_fields(column, fill=means[0] + column.origin)
            order += own
            columns.append(column)
        return reordered(model, np.array(order), [self._names[j] for j in order]), columns

    def _take_on(self, width: int) -> None:
        if new := self._names[self._stream.keys.width : width]:
            self._stream.add_columns(new)

    def _fill_first_gaps(self, rows: pl.DataFrame) -> int:
        """Flag the columns whose first gap is in the first row; return the next row with one.

        Gaps get the mean of the rows before the first. The flag's coefficient makes up the rest.
        """
        end = rows.height
        for k, column in enumerate(self._columns):
            if isinstance(column, Numbers) and not column.flagged and rows[column.name].has_nulls():
                if gap := rows[column.name].is_null().arg_true()[0]:
                    end = min(end, gap)
                    continue
                mean = self._stream.memory.means(np.array([self._places[k][_VALUE]]))[0, 0]
                fill = float(mean) + column.origin if self._stream.n_rows else column.fill
                self._columns[k] = with_fields(column, fill=fill, flagged=True)
                self._add(k, _FLAG)
        return end

    def _entries(self, rows: pl.DataFrame) -> tuple[Array, Array, Array]:
        """Row by row. What is new gets the next column, in that order."""
        every, parts, news = np.arange(rows.height), [], []
        for k, (column, places) in enumerate(zip(self._columns, self._places, strict=True)):
            values = rows[column.name]
            if isinstance(column, Numbers):
                for key, numbers in zip(_keys(column), column.encode(rows), strict=True):
                    parts.append((k, every, [key] * rows.height, numbers))
                continue
            if isinstance(column, Levels):
                row, numbers = every, np.ones(rows.height)
                keys = self._usual_spellings(k, values.cast(pl.String).fill_null(ABSENT))
            else:
                pairs = values.explode().drop_nulls().struct.unnest()
                row, keys = np.repeat(every, values.list.len().to_numpy()), pairs["index"].to_list()
                numbers = pairs["value"].to_numpy()
            parts.append((k, row, keys, numbers))
            news += [
                (i, k, key) for i, key in zip(row.tolist(), keys, strict=True) if key not in places
            ]
        for _, k, key in sorted(news):
            if key not in self._places[k]:
                self._add(k, key)
        found = [(row, self._at(k, keys), numbers) for k, row, keys, numbers in parts]
        row, place, value = map(np.concatenate, zip(*found, strict=True))
        kept = np.flatnonzero((place != _NONE) & (value != 0))
        kept = kept[np.argsort(row[kept], kind="stable")]
        return row[kept], place[kept], value[kept].astype(np.float64)

    def _at(self, k: int, keys: list) -> Array:
        return np.fromiter(map(self._places[k].__getitem__, keys), np.int64, len(keys))

    def _usual_spellings(self, k: int, words: Iterable[str]) -> list[str]:
        places, usual = self._places[k], self._spellings[k]
        if not usual:
            return list(words)
        return [
            word if word in places else usual.setdefault(names.gist(word) or word, word)
            for word in words
        ]

    def _add(self, k: int, key: Any) -> None:
        column = self._columns[k]
        if isinstance(column, Levels):
            column = with_fields(column, levels=[column.levels[0], key], shares=[0.0])
        elif isinstance(column, Pairs):
            column = Pairs(column.name, [key])
        self._places[k][key] = len(self._names)
        self._names.append(column.features[-1])


def _keys(column: Column) -> list[Any]:
    if isinstance(column, Numbers):
        return [_VALUE, _FLAG] if column.flagged else [_VALUE]
    return column.levels if isinstance(column, Levels) else column.indexes
