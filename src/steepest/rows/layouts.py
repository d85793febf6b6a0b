"""Blocks as the kernels see them: in place where possible, or else copied a tile at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from steepest.kernels.storage import ColumnMajor, Compressed, RowMajor
from steepest.rows.block import Block
from steepest.rows.frames import Columns
from steepest.rows.tiles import parts
from steepest.types import Array, Matrix

# Values in a tile of whole rows, which is read twice and should not leave the nearest cache.
_ROW_TILE = 2**11
# A tile of columns needs long runs to stream from memory, so it aims at the next cache.
_COLUMN_TILE = 2**16
_MOST_TILE_ROWS = 2048
# A processor fetches ahead as far as the end of a page.
_MARGIN = 512


def frozen(array: Any) -> Any:
    """A read-only view. Numba would compile a kernel twice for arrays that differ only in that."""
    if array is None:
        return None
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def scratch(outputs: int, width: int) -> Array:
    """Zeros for one thread to write to over and over.

    Margins keep them off the cache lines that other threads use, and the slopes, which follow
    the intercept, start on a line.
    """
    room = np.zeros(outputs * width + 2 * _MARGIN)
    first = _MARGIN - (room.ctypes.data // room.itemsize + 1) % 8
    return room[first : first + outputs * width].reshape(outputs, width)


def in_place(block: Block, shift: Array) -> Any:
    """The block's own memory in a kernel's layout, or None. Sparse rows come less `shift`."""
    if block.sparse:
        return compressed(block.shifted(shift))
    if "layout" not in block.memo:
        block.memo["layout"] = (_frame_layout if isinstance(block.X, Columns) else _dense_layout)(
            block.X
        )
    return block.memo["layout"]


def layouts(block: Block, shift: Array) -> Iterator[tuple[Block, Any]]:
    """Parts that make up the block, each with its rows in a kernel's layout."""
    layout = in_place(block, shift)
    if layout is not None:
        yield block, layout
        return
    if "parts" not in block.memo:
        block.memo["parts"] = list(parts(block))
    for part in block.memo["parts"]:
        X = part.dense()
        yield part, _dense_layout(X) or _dense_layout(np.array(X, np.float64))


def compressed(X: Matrix) -> Compressed:
    return Compressed(frozen(X.data), _unsigned(X.indices), _unsigned(X.indptr))


def row_major(block: Block) -> Any:
    """A copy of a few dense rows, for kernels that go row by row."""
    return _dense_layout(np.ascontiguousarray(block.dense(), np.float64))


def tile_rows(layout: Any) -> int:
    """How many rows a kernel should take at a time."""
    if isinstance(layout, Compressed):
        return 16
    if isinstance(layout, RowMajor):
        return max(_ROW_TILE // layout.n_columns, 1)
    return min(max(_COLUMN_TILE // layout.n_columns, 128), _MOST_TILE_ROWS)


def _dense_layout(X: Array) -> RowMajor | ColumnMajor | None:
    if X.dtype not in (np.float32, np.float64) or not X.flags.aligned:
        return None
    n, d = X.shape
    if X.flags.c_contiguous:
        return RowMajor(frozen(X.reshape(-1)), d, d)
    down, across = (stride // X.itemsize for stride in X.strides)
    if min(down, across) != 1:
        return None
    length = (n - 1) * down + (d - 1) * across + 1
    values = as_strided(X, (length,), (X.itemsize,), writeable=False)
    return (
        RowMajor(values, down, d) if across == 1 else ColumnMajor(values, across * np.arange(d), d)
    )


def _frame_layout(X: Columns) -> ColumnMajor | None:
    """Columns of one type, each found by its distance from the first in memory.

    The layout does not keep the others alive: the block does.
    """
    kind = X.arrays[0].dtype
    if kind not in (np.float32, np.float64) or not all(
        column.dtype == kind and column.flags.aligned and column.flags.contiguous
        for column in X.arrays
    ):
        return None
    addresses = np.array([column.ctypes.data for column in X.arrays], np.int64)
    starts = (addresses - addresses.min()) // kind.itemsize
    return ColumnMajor(frozen(X.arrays[int(addresses.argmin())]), starts, len(starts))


def _unsigned(indices: Array) -> Array:
    return frozen(indices).view(f"u{indices.itemsize}")
