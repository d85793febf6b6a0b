"""Kernels for the second moments of columns."""

from typing import Any

from numpy import uint64

from steepest.kernels.jit import gather, kernel
from steepest.kernels.storage import ONE, ColumnMajor, Compressed, entry, row_span, weight_of
from steepest.types import Array


@kernel
def sums_by_row(
    X: Any, shift: Array, inverse: Array | None, n_rows: int, weight: Array | None, sums: Array
) -> None:
    """Add the weighted sums of (x − shift)·inverse to sums[0], and of its square to sums[1]."""
    for i in range(n_rows):
        start, length = row_span(X, i)
        share = weight_of(weight, i)
        for n in range(length):
            j, x = entry(X, start, n, shift)
            x *= weight_of(inverse, j)
            sums[0, j] += share * x
            sums[1, j] += share * x * x


@kernel
def sums_by_column(
    X: ColumnMajor,
    shift: Array,
    inverse: Array | None,
    n_rows: int,
    weight: Array | None,
    sums: Array,
) -> None:
    """As `sums_by_row`."""
    for j in range(X.n_columns):
        start = uint64(X.starts[j])
        first = second = 0.0
        for i in range(uint64(n_rows)):
            x = (X.values[start + i] - shift[j]) * weight_of(inverse, j)
            first = gather(first, weight_of(weight, i) * x)
            second = gather(second, weight_of(weight, i) * x * x)
        sums[0, j] += first
        sums[1, j] += second


@kernel
def half_gram(X: Compressed, inverse: Array, weight: Array, y: Array, gram: Array) -> None:
    """Add to `gram` a G such that G + Gᵀ is the weighted Gram matrix of [1, X·inverse, y]."""
    last = len(gram) - 1
    for i in range(len(y)):
        start, length = row_span(X, i)
        gram[0, 0] += weight[i] / 2
        gram[0, last] += weight[i] * y[i]
        gram[last, last] += weight[i] * y[i] * y[i] / 2
        for n in range(length):
            j, x = entry(X, start, n, inverse)
            weighted = weight[i] * x * inverse[j]
            gram[0, j + ONE] += weighted
            gram[last, j + ONE] += weighted * y[i]
            gram[j + ONE, j + ONE] += weighted * (x * inverse[j]) / 2
            for m in range(n):
                other, x = entry(X, start, m, inverse)
                gram[j + ONE, other + ONE] += weighted * (x * inverse[other])
