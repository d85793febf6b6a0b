"""The sums behind moments that take a kernel: of each column, and of pairs of sparse columns."""

import numpy as np

from steepest.kernels import sums
from steepest.kernels.storage import ColumnMajor
from steepest.rows.block import Block
from steepest.rows.layouts import frozen, in_place, layouts, scratch
from steepest.types import Array


def column_sums(block: Block, shift: Array, unit: Array | None) -> tuple[float, Array, Array]:
    """Total weight, and the weighted sums of ([X y] − shift)/unit and of its squares."""
    total = scratch(2, len(shift))
    x_shift, inverse = frozen(shift[:-1]), None if unit is None else 1 / unit
    for part, X in layouts(block, x_shift):
        add_up = sums.sums_by_column if isinstance(X, ColumnMajor) else sums.sums_by_row
        add_up(X, x_shift, inverse, len(part), frozen(part.weight), total)
    y = block.y - shift[-1] if unit is None else (block.y - shift[-1]) / unit[-1]
    weighted = y if block.weight is None else y * block.weight
    total[:, -1] = weighted.sum(), weighted @ y
    return block.total_weight(), total[0], total[1]


def sparse_gram(block: Block, shift: Array, unit: Array | None) -> Array:
    """`tiles.gram` for sparse rows."""
    d, size = block.n_columns, len(shift) + 1
    inverse = np.ones(len(shift)) if unit is None else 1 / unit
    y = (block.y - shift[d]) * inverse[d] if len(shift) > d else np.zeros(len(block))
    weight = np.ones(len(block)) if block.weight is None else block.weight
    half = np.zeros((d + 2, d + 2))
    sums.half_gram(in_place(block, shift[:d]), inverse, frozen(weight), y, half)
    return half[:size, :size] + half[:size, :size].T
