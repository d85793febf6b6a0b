"""Kernels that read every row once: the gradient, Hessian products and column sums.

Each takes a tile of rows, forms its scores, turns them into one number a score, and multiplies
back while the tile is still in the cache. Scratch arrays z are outputs × rows of a tile.
"""

from typing import Any, NamedTuple

from numpy import uint64

from steepest.kernels.formulas import row_loss
from steepest.kernels.jit import by_type, gather, helper, kernel
from steepest.kernels.storage import (
    ColumnMajor,
    Compressed,
    entry,
    fetch_row,
    row_span,
    stub,
    weight_of,
)
from steepest.losses import Loss
from steepest.types import Array

ONE = uint64(1)


class Target(NamedTuple):
    """Row i has the target (y[i] − mean)·inverse."""

    y: Array
    mean: float
    inverse: float


def multiply(X: Any, shift: Array, first: int, count: int, theta: Array, z: Array) -> None:
    """z = θ·[1, X − shift]ᵀ for `count` rows from `first` on."""
    stub()


def multiply_back(X: Any, shift: Array, first: int, count: int, z: Array, total: Array) -> None:
    """total[:, 1:] += z·(X − shift) for the same rows."""
    stub()


@by_type(multiply)
def _multiply(X: Any, *others: Any) -> Any:
    def by_row(X: Any, shift: Array, first: int, count: int, theta: Array, z: Array) -> None:
        for i in range(count):
            start, length = row_span(X, first + i)
            for k in range(len(theta)):
                score = 0.0
                for n in range(length):
                    j, x = entry(X, start, n, shift)
                    score = gather(score, x * theta[k, j + ONE])
                z[k, i] = score + theta[k, 0]

    def by_column(X: Any, shift: Array, first: int, count: int, theta: Array, z: Array) -> None:
        for k in range(len(theta)):
            for i in range(count):
                z[k, i] = theta[k, 0]
        for j in range(X.n_columns):
            start, centre = uint64(j * X.stride + first), shift[j]
            for k in range(len(theta)):
                slope = theta[k, j + 1]
                for n in range(uint64(count)):
                    z[k, n] += (X.values[start + n] - centre) * slope

    return by_column if X.instance_class is ColumnMajor else by_row


@by_type(multiply_back)
def _multiply_back(X: Any, *others: Any) -> Any:
    dense = X.instance_class is not Compressed

    def by_row(X: Any, shift: Array, first: int, count: int, z: Array, total: Array) -> None:
        for i in range(count):
            if dense:  # Memory would stand idle while this tile is read again from the cache.
                fetch_row(X, first + count + i)
            start, length = row_span(X, first + i)
            for k in range(len(total)):
                factor = z[k, i]
                for n in range(length):
                    j, x = entry(X, start, n, shift)
                    total[k, j + ONE] += factor * x

    def by_column(X: Any, shift: Array, first: int, count: int, z: Array, total: Array) -> None:
        for j in range(X.n_columns):
            start, centre = uint64(j * X.stride + first), shift[j]
            for k in range(len(total)):
                part = 0.0
                for n in range(uint64(count)):
                    part = gather(part, (X.values[start + n] - centre) * z[k, n])
                total[k, j + 1] += part

    return by_column if X.instance_class is ColumnMajor else by_row


@helper
def _weigh(weight: Array | None, first: int, count: int, z: Array, total: Array) -> None:
    """Multiply z by the rows' weights, and add its sums to the intercept's place in `total`."""
    for k in range(len(z)):
        part = 0.0
        for i in range(count):
            share = weight_of(weight, first + i)
            z[k, i] = share * z[k, i] if share else 0.0
            part = gather(part, z[k, i])
        total[k, 0] += part


@kernel
def gradient(
    X: Any,
    shift: Array,
    target: Target,
    weight: Array | None,
    loss: Loss,
    theta: Array,
    z: Array,
    curvature: Array,
    total: Array,
) -> tuple[float, float, float, int]:
    """Add the weighted gradient to `total`; keep each row's curvature if there is room for it.

    Returns the weighted sum of the losses, the same with each at most delta², and the weight and
    the number of the rows that have a slope.
    """
    n_rows, tile = len(target.y), z.shape[1]
    keep = curvature.shape[1] >= n_rows
    value = capped = sloped_weight = 0.0
    sloped = 0
    for first in range(0, n_rows, tile):
        count = min(tile, n_rows - first)
        multiply(X, shift, first, count, theta, z)
        kept = curvature[:, first * keep :]
        for i in range(count):
            y = (target.y[uint64(first + i)] - target.mean) * target.inverse
            term = row_loss(loss, y, z, kept, i)
            share = weight_of(weight, first + i)
            if share:
                value += share * term
                capped += share * min(term, loss.delta * loss.delta)
                has_slope = z[int(y) if len(z) > 1 else 0, i] != 0
                sloped_weight += share * has_slope
                sloped += has_slope
        _weigh(weight, first, count, z, total)
        multiply_back(X, shift, first, count, z, total)
    return value, capped, sloped_weight, sloped


@kernel
def hessian_product(
    X: Any,
    shift: Array,
    n_rows: int,
    weight: Array | None,
    curvature: Array | None,
    joint: bool,
    direction: Array,
    z: Array,
    total: Array,
) -> None:
    """total += Aᵀ·D·A·direction, with D the weighted curvatures (1 where there are none)."""
    for first in range(0, n_rows, z.shape[1]):
        count = min(z.shape[1], n_rows - first)
        multiply(X, shift, first, count, direction, z)
        if curvature is not None:
            for i in range(count):
                common = 0.0
                for k in range(len(z) * joint):
                    common += curvature[k, first + i] * z[k, i]
                for k in range(len(z)):
                    z[k, i] = curvature[k, first + i] * (z[k, i] - common)
        _weigh(weight, first, count, z, total)
        multiply_back(X, shift, first, count, z, total)


@kernel
def scores(X: Any, shift: Array, tile: int, theta: Array, z: Array) -> None:
    """z = θ·[1, X − shift]ᵀ for all rows."""
    for first in range(0, z.shape[1], tile):
        multiply(X, shift, first, min(tile, z.shape[1] - first), theta, z[:, first:])
