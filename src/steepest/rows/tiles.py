"""Dense work on a block, a cache-sized tile at a time, by NumPy and BLAS alone."""

from collections.abc import Iterator

import numpy as np

from steepest.objective.standardizer import Standardizer
from steepest.rows.block import Block
from steepest.rows.frames import Columns
from steepest.types import Array

# A tile should stay in a core's own cache between being written and being multiplied ...
_TILE_VALUES = 72_000
# ... but BLAS reaches its speed only on products that are a few thousand rows deep.
_DEEP_ENOUGH = 2048
_SHORT = 32
# Columns between 1/MILD and MILD can be squared and summed as they are.
MILD = 1e100


def parts(block: Block, width: int | None = None) -> Iterator[Block]:
    """The block in parts whose dense form, `width` values a row, is small."""
    width = width or block.n_columns
    # Tiles are larger where Python's part in each counts for more: short rows, and frames.
    values = _TILE_VALUES * (2 if width <= _SHORT or isinstance(block.X, Columns) else 1)
    rows = max(values // width, min(2 * width, _DEEP_ENOUGH, 2**22 // width), 1)
    return block.split(-(-len(block) // rows))


def tiles(block: Block, shift: Array, unit: Array | None = None) -> Iterator[Array]:
    """√weight·[1, (X − shift)/unit], some rows at a time, in a buffer that is reused.

    If `shift` has one entry more than X has columns, the target is a last column.
    """
    d, width = block.n_columns, len(shift) + 1
    buffer = np.empty(0)
    for part in parts(block):
        X = part.dense()
        if len(buffer) < len(X) * width:
            buffer = np.empty((len(X) + 1) * width)
        # NumPy is quick along long runs only, so short rows are written column by column.
        by_row = d > _SHORT and X.strides[1] <= X.strides[0]
        tile = buffer[: len(X) * width].reshape((-1, width), order="C" if by_row else "F")
        tile[:, 0] = 1
        np.subtract(X, shift[:d], out=tile[:, 1 : d + 1], order="C" if by_row else "F")
        if width > d + 1:
            np.subtract(part.y, shift[d:], out=tile[:, -1])
        if unit is not None:
            tile[:, 1:] /= unit
        if part.weight is not None:
            tile *= np.sqrt(part.weight)[:, None]
        yield tile


def gram(block: Block, shift: Array, unit: Array | None = None) -> Array:
    """TᵀT, where T is all of `tiles`. For sparse rows the cost follows the non-zeros."""
    if block.sparse:
        from steepest.rows.sums import sparse_gram

        return sparse_gram(block, shift, unit)
    products = (tile.T @ tile for tile in tiles(block, shift, unit))
    total = next(products)
    for product in products:
        total += product
    return total


def standardized_gram(frame: Standardizer, block: Block) -> Array:
    """Aᵀ·diag(weight)·A, where A = [1, standardized X]."""
    scale = frame.x_scale
    mild = scale.min() > 1 / MILD and scale.max() < MILD
    shift, rest = frame.sparse_centring if block.sparse else (frame.x_mean, None)
    matrix = gram(block, shift, None if mild else scale)
    if mild:
        matrix[1:] /= scale[:, None]
        matrix[:, 1:] /= scale
    if rest is not None:
        matrix[1:] -= np.outer(rest / scale, matrix[0])
        matrix[:, 1:] -= np.outer(matrix[:, 0], rest / scale)
    return matrix


def standardized_times(frame: Standardizer, part: Block, basis: Array) -> Array:
    """A·basis, where A = [1, standardized X]."""
    slopes = basis[1:] / frame.x_scale[:, None]
    if not part.sparse:
        return (part.dense() - frame.x_mean) @ slopes + basis[0]
    shift, rest = frame.sparse_centring
    return part.shifted(shift) @ slopes + (basis[0] - rest @ slopes)


def projected_gram(frame: Standardizer, basis: Array, block: Block) -> Array:
    """The weighted Gram matrix of A·basis.

    Multiplying first keeps the digits of directions in which A is nearly singular.
    """
    total = np.zeros((basis.shape[1],) * 2)
    for part in parts(block, basis.shape[1] if block.sparse else None):
        image = standardized_times(frame, part, basis)
        if part.weight is not None:
            image *= np.sqrt(part.weight)[:, None]
        total += image.T @ image
    return total
