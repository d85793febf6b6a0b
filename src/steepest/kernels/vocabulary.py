"""Numbering a stream's keys in a hash table of their text.

A Python dict waits for memory at each key in turn, which for a million keys takes longer than
learning the row. Here all of a row's places are asked for at once.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from steepest.kernels.jit import helper, kernel, prefetch, specialized
from steepest.types import Array

END = 0xFF
"""Ends each name in the text. UTF-8 has no such byte."""
WIDTH, ENTRIES = range(2)
"""The places in `Vocabulary.counts`."""
NO_ROOM, TOO_MANY = -1, -2

# FNV-1a's multiplier, and that of Fibonacci hashing, which carries all bits to the top.
_FNV, _GOLDEN = uint64(0x100000001B3), uint64(0x9E3779B97F4A7C15)
_HALF, _LOW, _ONE = uint64(32), uint64(2**32 - 1), uint64(1)
_MOST_DIGITS = 21


class Vocabulary(NamedTuple):
    """Setting the width back forgets the keys beyond it: their entries then match nothing."""

    table: Array
    """Open addressing, at most half full. An entry is 32 bits of a hash, and a column plus 1."""
    text: Array
    starts: Array
    """Where each column's name starts in the text, and where the next one will."""
    counts: Array
    wanted: Array
    """For the first so many columns, 1 if a row is expected to have it."""
    seed: int
    """Differs between processes, so that nobody can prepare keys that collide."""


@helper
def _spell(numbers: Any, text: Array, at: int) -> int:
    """Write whole numbers, given as 8 bytes each, low first, as names. Returns where they end."""
    for start in range(0, len(numbers), 8):
        size, negative = uint64(0), numbers[start + 7] > 127
        for n in range(8):
            size |= uint64(numbers[start + n]) << uint64(8 * n)
        text[at], size = ord("-"), ~size + _ONE if negative else size
        first = at = at + negative
        while size or at == first:
            text[at], size, at = uint64(ord("0")) + size % uint64(10), size // uint64(10), at + 1
        for n in range((at - first) // 2):
            text[first + n], text[at - 1 - n] = text[at - 1 - n], text[first + n]
        text[at], at = END, at + 1
    return at


@helper
def _is_named(vocabulary: Vocabulary, column: int, text: Array, at: int) -> bool:
    start = vocabulary.starts[column]
    for n in range(vocabulary.starts[column + 1] - start):
        if vocabulary.text[uint64(start + n)] != text[uint64(at + n)]:
            return False
    return True


@kernel
def look_up(vocabulary: Vocabulary, keys: Any, separator: int, add: bool, room: Array) -> int:
    """Put each key's column at the start of `room`, and return how many of them are wanted.

    `keys` are bytes: names with a `separator` between them or, if that is negative, whole numbers.
    `room` has `room_for` values, and its first says how many keys there are. New keys get the next
    columns if `add`, and otherwise −1. Nothing is added if it returns NO_ROOM in the arrays, or
    TOO_MANY separators for the keys.
    """
    table, counts, count = vocabulary.table, vocabulary.counts, room[0]
    ends, text = room[count : 2 * count], room[2 * count :].view(np.uint8)
    if separator < 0:
        length = _spell(keys, text, 0)
    else:
        length = len(keys) + 1
        for n in range(uint64(len(keys))):
            text[n] = END if keys[n] == separator else keys[n]
        text[len(keys)] = END

    mask, state, found = uint64(len(table) - 1), uint64(vocabulary.seed), 0
    for at in range(uint64(length)):
        state = (state ^ uint64(text[at])) * _FNV
        if text[at] == END:
            if found == count:
                return TOO_MANY
            state = (state * _GOLDEN) >> _HALF
            prefetch(table, state & mask)
            room[found], ends[found], found, state = state, at, found + 1, uint64(vocabulary.seed)
    if add and (
        counts[WIDTH] + count > len(vocabulary.starts) - 1
        or 2 * (counts[ENTRIES] + count) > len(table)
        or vocabulary.starts[counts[WIDTH]] + length > len(vocabulary.text)
    ):
        return NO_ROOM

    start = hits = 0
    for n in range(count):
        code, column, width = uint64(room[n]), -1, counts[WIDTH]
        place = code & mask
        while table[place] and column < 0:
            other = int(table[place] & _LOW) - 1
            alike = table[place] >> _HALF == code and other < width
            column = other if alike and _is_named(vocabulary, other, text, start) else -1
            place = (place + _ONE) & mask
        if add and column < 0:
            column, first, size = width, vocabulary.starts[width], ends[n] + 1 - start
            for at in range(size):
                vocabulary.text[uint64(first + at)] = text[uint64(start + at)]
            vocabulary.starts[width + 1], table[place] = (
                first + size,
                code << _HALF | uint64(width + 1),
            )
            counts[WIDTH], counts[ENTRIES] = width + 1, counts[ENTRIES] + 1
        hits += 0 <= column < len(vocabulary.wanted) and vocabulary.wanted[column] > 0
        room[n], start = column, ends[n] + 1
    return hits


def room_for(count: int, keys: bytes) -> Array:
    """For `look_up`: two values a key, and their text, which a number's digits may be."""
    room = np.empty(2 * count + 1 + max(len(keys), _MOST_DIGITS * count) // 8, np.int64)
    room[0] = count
    return room


@cache
def _compiled() -> Any:
    indices, text = np.empty(0, np.int64), np.empty(0, np.uint8)
    example = Vocabulary(np.empty(0, np.uint64), text, indices, indices, text, 0)
    return specialized(look_up, example, b"", 0, False, indices)


def bound_look_up(vocabulary: Vocabulary) -> Callable[[bytes, int, bool, Array], int]:
    """`look_up` with its first argument given."""
    return partial(_compiled(), vocabulary)
