"""A stream's columns by name, and the quick ways from a user's row to its values and columns."""

import struct
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np

from steepest.types import Array

_FLOAT, _INDEX = np.dtype(np.float64), np.dtype(np.int64)
# What a row of the wrong kind or length raises on the quick ways. The careful way names the cause.
_UNUSUAL = (KeyError, TypeError, struct.error)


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
        self.capacity = 0
        """The quick way takes new keys up to this many columns."""
        self._growing = self._numbers = False
        if names is not None:
            self._places = {}
            self._name(names)

    @cached_property
    def _places(self) -> dict[Any, int]:
        """All keys are text or, to spare converting them, all are whole numbers."""
        self._numbers = True
        return {j: j for j in range(self.width)}

    @property
    def names(self) -> tuple[str, ...] | None:
        return tuple(map(str, self._places)) if self.named else None

    def quickly(self, x: Any, learning: bool) -> tuple[Array, Array] | None:
        """The common cases, in a microsecond or few. Kernels check the values.

        When `learning`, new keys get columns, which `forget` takes back. Otherwise they get −1.
        """
        kind = type(x)
        try:
            if kind is np.ndarray and x.shape == (self.width,) and x.dtype.kind in "fiub":
                plain = x.dtype is _FLOAT and x.strides == (8,)
                return x if plain else np.array(x, _FLOAT), self.every
            if kind is dict:
                return self._by_key(x, learning)
            if kind is list or kind is tuple:
                return np.frombuffer(_packers(self.width)[0](*x)), self.every
        except _UNUSUAL:
            pass
        return None

    def column(self, key: Any) -> int | None:
        places, name = self._places, str(key)
        if not self._numbers:
            return places.get(name)
        digits = name.removeprefix("-").isdecimal() and str(int(name)) == name
        return places.get(int(name)) if digits else None

    def lacking(self, columns: Iterable[int]) -> list[int]:
        """The required and the expected columns that are not among these."""
        return sorted({*range(self.required), *self.gaps}.difference(columns))

    def add(self, keys: Sequence[Any]) -> None:
        """Give the next columns to these new keys."""
        numbers = all(isinstance(key, int | np.integer) and key is not bool(key) for key in keys)
        if not self.width:
            self._numbers = numbers
            self._drop("_expected")
        elif self._numbers and not numbers:
            self._numbers, self._places = False, {str(key): j for key, j in self._places.items()}
            self._drop("_expected")
        self._name(map(int if self._numbers else str, keys))
        self._resize()

    def forget(self, width: int) -> None:
        """Take back the keys that came after there were so many."""
        while self.width > width:
            self._places.popitem()
            self._resize()

    def expect(self, gaps: dict[int, int]) -> None:
        if gaps.keys() != self.gaps.keys():
            self._drop("_expected")
        self.gaps = gaps

    @cached_property
    def every(self) -> Array:
        return np.arange(self.width, dtype=_INDEX)

    def _by_key(self, x: dict, learning: bool) -> tuple[Array, Array] | None:
        count, places = len(x), self._places
        pack_values, pack_columns = _packers(count)
        if count == self.width and count > 1:
            try:
                return np.frombuffer(pack_values(*self._all_of(x))), self.every
            except KeyError:
                pass
        if not self._numbers and type(next(iter(x), "")) is not str:
            x = dict(zip(map(str, x), x.values(), strict=True))  # Keys that merge fail to pack.
        if not (self.named and self._expected <= x.keys()):
            return None
        values, columns = np.frombuffer(pack_values(*x.values())), None
        if not self._growing:
            try:
                columns = pack_columns(*itemgetter(*x)(places))
            except _UNUSUAL:
                self._growing = learning
        if columns is None:
            # Keys of another type might be known ones in disguise, so they raise here.
            _ = pack_columns(*x) if self._numbers else "".join(x)
            if not learning:
                columns = pack_columns(*map(places.get, x, repeat(-1)))
            elif self.width + count > self.capacity:
                return None
            else:
                columns = pack_columns(*map(places.setdefault, x, map(len, repeat(places))))
                self._growing = len(places) > self.width
                self._resize()
        return values, np.frombuffer(columns, _INDEX)

    @cached_property
    def _all_of(self) -> Callable[[dict], tuple]:
        return itemgetter(*self._places)

    @cached_property
    def _expected(self) -> frozenset[Hashable]:
        wanted = {*range(self.required), *self.gaps}
        return frozenset(key for key, j in self._places.items() if j in wanted)

    def _name(self, keys: Iterable[Any]) -> None:
        for key in keys:
            while key in self._places:  # A table's level can be named like one of its columns.
                key += "'"
            self._places[key] = len(self._places)

    def _resize(self) -> None:
        self.width = len(self._places)
        self._drop("every")
        self._drop("_all_of")

    def _drop(self, cached: str) -> None:
        self.__dict__.pop(cached, None)


@lru_cache(maxsize=1024)
def _packers(count: int) -> tuple[Callable[..., bytes], Callable[..., bytes]]:
    return struct.Struct(f"{count}d").pack, struct.Struct(f"{count}q").pack
