"""A stream's columns by name, and the quick ways from a user's row to its values and columns."""

import struct
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from steepest.kernels.vocabulary import END, NO_ROOM, WIDTH, Vocabulary, bound_look_up, room_for
from steepest.types import Array

_FLOAT, _WHOLE = np.dtype(np.float64), (int, np.int64, np.int32)
# What a row of the wrong kind or length raises on the quick ways. The careful way names the cause.
_UNUSUAL = (KeyError, TypeError, UnicodeError, struct.error)
# The arrays grow by this factor, so that filling them anew costs a third as much as the keys did.
_GROWTH = 4
# Making arrays takes a microsecond, so rows of up to so many keys of this mean length reuse theirs.
_USUAL_COUNT, _USUAL_LENGTH = 256, 48
_SEED = hash(__name__) % 2**63


class Keys:
    """A column's name is its key as text. Dicts must have the first `required` columns.

    `gaps` holds the other columns that dicts are expected to have, each with the number of rows
    that have lacked it. Columns without names have their numbers as keys, and all are required.
    """

    def __init__(
        self, names: Sequence[str] | None, width: int, required: int, gaps: dict[int, int]
    ) -> None:
        self.named, self.width, self.gaps = names is not None, width, gaps
        self.required = required if self.named else width
        self._every = np.arange(width)
        self._all_of: Callable[[dict], Any] | None = None
        self._buffers: dict[int, tuple[Any, ...]] = {}
        self._given = names
        """The names, until a dict or a new column needs them in a table."""

    @property
    def names(self) -> tuple[str, ...] | None:
        if "_vocabulary" not in self.__dict__:
            return None if self._given is None else tuple(self._given)
        names = self._text().split(bytes([END]))[: self.width]
        return tuple(name.decode(errors="surrogatepass") for name in names)

    def quickly(self, x: Any, learning: bool) -> tuple[Array, Array] | None:
        """The common cases, in a microsecond or few. Kernels check the values.

        When `learning`, new keys get columns, which `forget` takes back. Otherwise they get −1.
        """
        kind, width = type(x), self.width
        try:
            if kind is dict and len(x) != width:
                return self._by_key(x, learning)
            if len(self._every) != width:
                self._every, self._all_of = np.arange(width), None
            if kind is np.ndarray:
                if x.dtype is _FLOAT and x.strides == (8,) and len(x) == width:
                    return x, self._every
                plain = x.shape == (width,) and x.dtype.kind in "fiub"
                return (np.array(x, _FLOAT), self._every) if plain else None
            if kind is dict:
                return self._whole(x, learning)
            if kind is list or kind is tuple:
                return np.frombuffer(_packers(width)[0](*x)), self._every
        except _UNUSUAL:
            pass
        return None

    def columns(self, names: Sequence[str]) -> list[int]:
        """The column of each name, or −1."""
        if self.named:
            return self._by_name(names, False).tolist() if self._vocabulary and names else []
        numbers = (
            int(name) if name.isdecimal() and str(int(name)) == name else -1 for name in names
        )
        return [number if number < self.width else -1 for number in numbers]

    def lacking(self, columns: Iterable[int]) -> list[int]:
        """The required and the expected columns that are not among these."""
        return sorted({*range(self.required), *self.gaps}.difference(columns))

    def add(self, names: Sequence[str]) -> None:
        """Give the next columns to these new names."""
        width = int(self._vocabulary.counts[WIDTH])
        self._by_name(names, True)
        if self.width < width + len(names):  # A table's level can be named like one of its columns.
            self.forget(width)
            for name in names:
                while self.columns([name]) != [-1]:
                    name += "'"
                self._by_name([name], True)

    def forget(self, width: int) -> None:
        """Take back the keys that came after there were so many."""
        if self.width > width:
            self._counts[WIDTH] = self.width = width

    def expect(self, gaps: dict[int, int]) -> None:
        changed, self.gaps = gaps.keys() != self.gaps.keys(), gaps
        if changed:
            self._use(self._vocabulary)

    def _whole(self, x: dict, learning: bool) -> tuple[Array, Array] | None:
        """A dict with as many keys as there are columns most likely has just those."""
        if self._all_of is None:
            self._all_of = itemgetter(*(self.names or range(self.width)))
        try:
            return np.frombuffer(_packers(self.width)[0](*self._all_of(x))), self._every
        except _UNUSUAL:
            return self._by_key(x, learning)

    def _by_key(self, x: dict, learning: bool) -> tuple[Array, Array] | None:
        count = len(x)
        if not (self.named and count and self._vocabulary):
            return None
        pack_values, pack_numbers = _packers(count)
        if type(next(iter(x))) in _WHOLE:
            keys, separator = pack_numbers(*x), -1
        else:
            keys, separator = "\0".join(x).encode(), 0
        # Threads may predict side by side, but one that learns has the stream to itself.
        if learning and len(keys) <= _USUAL_LENGTH * count <= _USUAL_LENGTH * _USUAL_COUNT:
            row, values, room, first = self._buffers.get(count) or self._make_buffers(count)
            values[:], first[0] = pack_values(*x.values()), count
            if (hits := self._look_up(keys, separator, True, room)) != NO_ROOM:
                self.width = self._counts[WIDTH]
                return row if hits == self._n_wanted else None
        numbers = np.frombuffer(pack_values(*x.values()))
        room, hits = self._found(keys, separator, count, learning)
        return (numbers, room[:count]) if hits == self._n_wanted else None

    def _make_buffers(self, count: int) -> tuple[Any, ...]:
        values, room = np.empty(count), room_for(count, bytes(_USUAL_LENGTH * count))
        self._buffers[count] = (values, room[:count]), values.data.cast("B"), room, room.data
        return self._buffers[count]

    def _by_name(self, names: Sequence[str], add: bool) -> Array:
        text = bytes([END]).join(name.encode(errors="surrogatepass") for name in names)
        return self._found(text, END, len(names), add)[0][: len(names)]

    def _found(self, keys: bytes, separator: int, count: int, add: bool) -> tuple[Array, int]:
        room = room_for(count, keys)
        if (hits := self._look_up(keys, separator, add, room)) == NO_ROOM:
            self._grow(count, room.nbytes)
            return self._found(keys, separator, count, add)
        self.width = self._counts[WIDTH]
        return room, hits

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        names, self.width = self._given or (), 0
        self._use(_empty(0, 0))
        if names:
            self.add(names)
        return self._vocabulary

    def _grow(self, count: int, length: int) -> None:
        """Make ample room for so many more names, of that length in all."""
        text, width = self._text(), self.width
        self._use(_empty(_GROWTH * (width + count), _GROWTH * len(text) + length))
        if width:
            self._look_up(text[:-1], END, True, room_for(width, text))

    def _use(self, vocabulary: Vocabulary) -> None:
        wanted = np.zeros(max([self.required - 1, *self.gaps]) + 1, np.uint8)
        wanted[: self.required] = wanted[list(self.gaps)] = 1
        self._vocabulary = vocabulary._replace(wanted=wanted)
        self._n_wanted, self._counts = int(wanted.sum()), vocabulary.counts.data
        self._look_up = bound_look_up(self._vocabulary)

    def _text(self) -> bytes:
        return self._vocabulary.text[: self._vocabulary.starts[self.width]].tobytes()


def _empty(count: int, length: int) -> Vocabulary:
    table, text = np.zeros(2 << count.bit_length(), np.uint64), np.empty(length, np.uint8)
    return Vocabulary(
        table, text, np.zeros(count + 1, np.int64), np.zeros(2, np.int64), text, _SEED
    )


@lru_cache(maxsize=1024)
def _packers(count: int) -> tuple[Callable[..., bytes], Callable[..., bytes]]:
    return struct.Struct(f"{count}d").pack, struct.Struct(f"<{count}q").pack
