"""The forms in which kernels read rows. Naming one does not load Numba."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from steepest.types import Array

WIDE = 2**12
"""With more dense columns than this, no useful tile stays in a core's own cache."""

# Values in a tile of whole rows, which is read twice and should not leave the nearest cache.
_ROW_TILE = 2**11
# A tile of columns needs long runs to stream from memory, so it aims at the next cache.
_COLUMN_TILE, _SHORTEST_RUN, _LONGEST_RUN = 2**16, 128, 2048
# Enough rows for their losses to be worked out in vector registers.
_SPARSE_TILE_ROWS, _CODED_TILE_ROWS = 16, 128
# A processor fetches ahead as far as the end of a page, which has this many values.
_MARGIN = 512
_VALUES_IN_A_LINE = 8


class RowMajor(NamedTuple):
    """X[i, j] is values[i·stride + j]."""

    values: Array
    stride: int
    n_columns: int

    def tile_rows(self) -> int:
        """How many rows a kernel should take at a time."""
        return 4 if self.n_columns > WIDE else max(_ROW_TILE // self.n_columns, 1)


class ColumnMajor(NamedTuple):
    """Column j is an array with the type and length of `first`, at addresses[j].

    Numba would compile a kernel anew for every length of a tuple of arrays. Whoever makes this
    layout keeps the columns alive.
    """

    first: Array
    addresses: Array
    n_columns: int

    def tile_rows(self) -> int:
        if self.n_columns > WIDE:
            return _LONGEST_RUN
        return min(max(_COLUMN_TILE // self.n_columns, _SHORTEST_RUN), _LONGEST_RUN)


class Compressed(NamedTuple):
    """Compressed sparse rows."""

    values: Array
    columns: Array
    starts: Array

    def tile_rows(self) -> int:
        return _SPARSE_TILE_ROWS


class CodedRows(NamedTuple):
    """X[i, places[j]] is numbers[i, j], and X[i, firsts[j] + codes[i, j] − 1] is 1.

    Code 0 stands for no indicator.
    """

    numbers: Array
    places: Array
    codes: Array
    firsts: Array

    def tile_rows(self) -> int:
        return _CODED_TILE_ROWS


Layout: TypeAlias = RowMajor | ColumnMajor | Compressed | CodedRows
RowLayout: TypeAlias = RowMajor | Compressed
"""For kernels that take rows in any order."""


def frozen(array: Any) -> Any:
    """A read-only view. Numba would compile a kernel twice for arrays that differ only in that."""
    if array is None:
        return None
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def unsigned(indices: Array) -> Array:
    """A read-only view, for which Numba leaves out the test for counting from the end."""
    return frozen(indices).view(f"u{indices.itemsize}")


def scratch(outputs: int, width: int) -> Array:
    """Zeros for one thread to write to over and over.

    Margins keep them off the cache lines that other threads use, and the slopes, which follow
    the intercept, start on a line.
    """
    room = np.zeros(outputs * width + 2 * _MARGIN)
    first = _MARGIN - (room.ctypes.data // room.itemsize + 1) % _VALUES_IN_A_LINE
    return room[first : first + outputs * width].reshape(outputs, width)
