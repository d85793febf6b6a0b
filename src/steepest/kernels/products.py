"""Kernels that read every row once, for a model with one output: gradient and Hessian products.

Each takes a tile of rows, forms its scores z, turns them into slopes, and multiplies back while
the tile is still in the cache.
"""

from typing import Any, NamedTuple

from numpy import array, uint64

from steepest.kernels.formulas import row_loss, score_loss
from steepest.kernels.jit import accumulate, array_at, by_type, helper, kernel
from steepest.kernels.layouts import WIDE, CodedRows, ColumnMajor, Compressed
from steepest.kernels.storage import (
    HEAD,
    ONE,
    entry,
    fetch_row,
    is_none,
    row_span,
    stub,
    weight_of,
)
from steepest.objective.families import Family
from steepest.types import Array

Figures = tuple[float, float, float, int]
"""The weighted sum of the losses, the same with each at most delta², and the weight and the number
of the rows that have a slope."""

# Looking a code's indicator up is five times as quick as converting it from an integer.
_INDICATOR = array([0.0, 1.0])


class Target(NamedTuple):
    """Row i has the target (y[i] − mean)·inverse, and offset[i]·inverse added to its score."""

    y: Array
    mean: float
    inverse: float
    offset: Array | None = None


class FewWeights(NamedTuple):
    """θ for dense rows, where the slopes are zero outside a few columns."""

    values: Array
    columns: Array


def with_offset(score: float, target: Target, i: Any) -> float:
    return stub()


@by_type(with_offset)
def _with_offset(score: Any, target: Any, i: Any) -> Any:
    if is_none(target.types[target.fields.index("offset")]):
        return lambda score, target, i: score
    return lambda score, target, i: score + target.offset[uint64(i)] * target.inverse


def multiply(X: Any, shift: Array, first: int, count: int, theta: Any, z: Array) -> None:
    """z = [1, X − shift]·θ for `count` rows from `first` on."""
    stub()


def multiply_back(X: Any, shift: Array, first: int, count: int, z: Array, total: Array) -> None:
    """total[1:] += z·(X − shift) for the same rows."""
    stub()


@by_type(multiply)
def _multiply(X: Any, shift: Any, first: Any, count: Any, theta: Any, z: Any) -> Any:
    def few_by_row(X: Any, shift: Array, first: int, count: int, theta: Any, z: Array) -> None:
        for i in range(count):
            start, score = row_span(X, first + i)[0], 0.0
            for j in theta.columns:
                score += entry(X, start, j, shift)[1] * theta.values[j + ONE]
            z[i] = score + theta.values[0]

    def by_row(X: Any, shift: Array, first: int, count: int, theta: Array, z: Array) -> None:
        for i in range(count):
            start, length = row_span(X, first + i)
            score = 0.0
            for n in range(length):
                j, x = entry(X, start, n, shift)
                score = accumulate(score, x * theta[j + ONE])
            z[i] = score + theta[0]

    def by_column(X: Any, shift: Array, first: int, count: int, theta: Array, z: Array) -> None:
        for i in range(count):
            z[i] = theta[0]
        for j in range(X.n_columns):
            values, centre, slope = array_at(X.addresses[j], X.first), shift[j], theta[j + 1]
            for n in range(uint64(count if slope else 0)):
                z[n] += (values[uint64(first) + n] - centre) * slope

    def coded(X: Any, shift: Array, first: int, count: int, theta: Array, z: Array) -> None:
        for n in range(uint64(count)):
            i, score = uint64(first) + n, theta[0]
            for j in range(uint64(len(X.places))):
                score += (X.numbers[i, j] - shift[X.places[j]]) * theta[X.places[j] + ONE]
            for j in range(uint64(len(X.firsts))):
                code = uint64(X.codes[i, j])
                score += theta[X.firsts[j] + code] * _INDICATOR[min(code, ONE)]
            z[n] = score

    if getattr(theta, "instance_class", None) is FewWeights:
        return few_by_row
    return {ColumnMajor: by_column, CodedRows: coded}.get(X.instance_class, by_row)


@by_type(multiply_back)
def _multiply_back(X: Any, *others: Any) -> Any:
    dense = X.instance_class is not Compressed

    def by_row(X: Any, shift: Array, first: int, count: int, z: Array, total: Array) -> None:
        done = 0
        if dense:
            while row_span(X, first)[1] > WIDE and done + 4 <= count:
                _add_four_rows(X, shift, first + done, z[done:], total)
                done += 4
        for i in range(done, count):
            if dense:  # Memory would stand idle while this tile is read again from the cache.
                fetch_row(X, first + count + i, 0, HEAD)
            start, length = row_span(X, first + i)
            factor = z[i]
            for n in range(length if factor else uint64(0)):
                j, x = entry(X, start, n, shift)
                total[j + ONE] += factor * x

    def by_column(X: Any, shift: Array, first: int, count: int, z: Array, total: Array) -> None:
        for j in range(X.n_columns):
            values, centre = array_at(X.addresses[j], X.first), shift[j]
            part = 0.0
            for n in range(uint64(count)):
                part = accumulate(part, (values[uint64(first) + n] - centre) * z[n])
            total[j + 1] += part

    def coded(X: Any, shift: Array, first: int, count: int, z: Array, total: Array) -> None:
        for n in range(uint64(count)):
            i, factor = uint64(first) + n, z[n]
            for j in range(uint64(len(X.places))):
                total[X.places[j] + ONE] += factor * (X.numbers[i, j] - shift[X.places[j]])
            for j in range(uint64(len(X.firsts))):  # For code 0, adding 0 beats a branch.
                code = uint64(X.codes[i, j])
                total[X.firsts[j] + code] += factor * _INDICATOR[min(code, ONE)]

    return {ColumnMajor: by_column, CodedRows: coded}.get(X.instance_class, by_row)


@helper
def _add_four_rows(X: Any, shift: Array, first: int, z: Array, total: Array) -> None:
    """The sums of wide rows outgrow the nearest cache, so each visit to them adds four."""
    (a, length), b = row_span(X, first), row_span(X, first + 1)[0]
    c, d = row_span(X, first + 2)[0], row_span(X, first + 3)[0]
    za, zb, zc, zd = z[0], z[1], z[2], z[3]
    for j in range(length):
        upper = za * entry(X, a, j, shift)[1] + zb * entry(X, b, j, shift)[1]
        total[j + ONE] += upper + zc * entry(X, c, j, shift)[1] + zd * entry(X, d, j, shift)[1]


@helper
def _weighted(share: float, value: float) -> float:
    """A row with no weight counts for nothing, even if its value has overflowed."""
    return share * value if share else 0.0


@helper
def _counted(figures: Figures, loss: Family, share: float, value: float, slope: float) -> Figures:
    sloped = (slope != 0) & (share != 0)
    return (
        accumulate(figures[0], _weighted(share, value)),
        accumulate(figures[1], _weighted(share, min(value, loss.delta * loss.delta))),
        accumulate(figures[2], share * sloped),
        figures[3] + sloped,
    )


@kernel
def gradient(
    X: Any,
    shift: Array,
    target: Target,
    weight: Array | None,
    loss: Family,
    theta: Array | FewWeights,
    z: Array,
    curvature: Array | None,
    total: Array,
) -> Figures:
    """Add the weighted gradient to `total`, and keep each row's curvature if that is wanted."""
    figures, level = (0.0, 0.0, 0.0, 0), 0.0
    for first in range(0, len(target.y), len(z)):
        count = min(len(z), len(target.y) - first)
        multiply(X, shift, first, count, theta, z)
        for n in range(uint64(count)):
            i = uint64(first) + n
            y, share = (target.y[i] - target.mean) * target.inverse, weight_of(weight, i)
            value, slope, bend = score_loss(loss, y, with_offset(z[n], target, i), 1)
            if curvature is not None:
                curvature[i] = bend
            figures = _counted(figures, loss, share, value, slope)
            z[n] = _weighted(share, slope)
            level = accumulate(level, z[n])
        multiply_back(X, shift, first, count, z, total)
    total[0] += level
    return figures


@kernel
def hessian_product(
    X: Any,
    shift: Array,
    n_rows: int,
    weight: Array | None,
    curvature: Array | None,
    direction: Array,
    z: Array,
    total: Array,
) -> None:
    """total += Aᵀ·D·A·direction, with D the weighted curvatures (1 where there are none)."""
    level = 0.0
    for first in range(0, n_rows, len(z)):
        count = min(len(z), n_rows - first)
        multiply(X, shift, first, count, direction, z)
        for n in range(uint64(count)):
            i = uint64(first) + n
            z[n] = _weighted(weight_of(weight, i) * weight_of(curvature, i), z[n])
            level = accumulate(level, z[n])
        multiply_back(X, shift, first, count, z, total)
    total[0] += level


@kernel
def scores(X: Any, shift: Array, tile: int, theta: Array, z: Array) -> None:
    """z = [1, X − shift]·θ for all rows."""
    for first in range(0, len(z), tile):
        multiply(X, shift, first, min(tile, len(z) - first), theta, z[first:])


@kernel
def slopes(
    labels: Array, weight: Array | None, loss: Family, z: Array, curvature: Array
) -> Figures:
    """For several outputs: turn the scores z, rows × outputs, into weighted slopes."""
    figures, by_output, curvatures = (0.0, 0.0, 0.0, 0), z.T, curvature.T
    for i in range(len(z)):
        value, share = row_loss(loss, labels[i], by_output, curvatures, i), weight_of(weight, i)
        figures = _counted(figures, loss, share, value, z[i, int(labels[i])])
        if weight is not None:
            for k in range(z.shape[1]):
                z[i, k] = _weighted(share, z[i, k])
    return figures
