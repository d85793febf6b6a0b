"""Kernels for the second moments of columns."""

from typing import Any

from numpy import intp, uint64

from steepest.kernels.jit import accumulate, array_at, by_type, helper, kernel
from steepest.kernels.layouts import ColumnMajor, Compressed
from steepest.kernels.storage import ONE, entry, row_span, stub, weight_of
from steepest.types import Array

# A loop of fewer steps takes longer to enter than to run.
_LONG = 4


def _add_sums(X: Any, shift: Array, inverse: Any, n_rows: int, weight: Any, sums: Array) -> None:
    stub()


@by_type(_add_sums)
def _add_sums_of(X: Any, *others: Any) -> Any:
    def by_row(X: Any, shift: Array, inverse: Any, n_rows: int, weight: Any, sums: Array) -> None:
        for i in range(n_rows):
            start, length = row_span(X, i)
            share = weight_of(weight, i)
            for n in range(length):
                j, x = entry(X, start, n, shift)
                x *= weight_of(inverse, j)
                sums[0, j] += share * x
                sums[1, j] += share * x * x

    def by_column(
        X: Any, shift: Array, inverse: Any, n_rows: int, weight: Any, sums: Array
    ) -> None:
        for j in range(X.n_columns):
            values = array_at(X.addresses[j], X.first)
            first = second = 0.0
            for i in range(uint64(n_rows)):
                x = (values[i] - shift[j]) * weight_of(inverse, j)
                first = accumulate(first, weight_of(weight, i) * x)
                second = accumulate(second, weight_of(weight, i) * x * x)
            sums[0, j] += first
            sums[1, j] += second

    return by_column if X.instance_class is ColumnMajor else by_row


@kernel
def add_column_sums(
    X: Any, shift: Array, inverse: Array | None, n_rows: int, weight: Array | None, sums: Array
) -> None:
    """Add the weighted sums of (x − shift)·inverse to sums[0], and of its square to sums[1]."""
    _add_sums(X, shift, inverse, n_rows, weight, sums)


@kernel
def half_gram(X: Compressed, inverse: Array, beside: Array, half: Array, cross: Array) -> None:
    """For A = X·inverse, add Aᵀ·beside to `cross`, and to `half` a G such that G + Gᵀ is
    Aᵀ·diag(weight)·A. The weights are the first column of `beside`."""
    for i in range(len(beside)):
        start, length = row_span(X, i)
        for n in range(length):
            j, x = entry(X, start, n, inverse)
            x *= inverse[j]
            for k in range(uint64(beside.shape[1])):
                cross[j, k] += x * beside[i, k]
            weighted = beside[i, 0] * x
            half[j, j] += weighted * x / 2
            for m in range(n):
                other, x = entry(X, start, m, inverse)
                half[j, other] += weighted * (x * inverse[other])


@kernel
def add_level_sums(codes: Array, starts: Array, values: Array, sums: Array) -> None:
    """Add each row of `values` to the sums of its level in each category."""
    width = values.shape[1]
    if width < _LONG:
        for k in range(width):
            for i in range(len(codes)):
                value = values[i, k]
                for j in range(codes.shape[1]):
                    sums[starts[j] + codes[i, j], k] += value
    else:
        for i in range(len(codes)):
            for j in range(codes.shape[1]):
                level = starts[j] + codes[i, j]
                for k in range(width):
                    sums[level, k] += values[i, k]


@kernel
def add_level_cross(
    X: Any, shift: Array, codes: Array, starts: Array, weight: Array, cross: Array
) -> None:
    """Add each row's weight·[1, X − shift] to `cross`, for its level in each category."""
    for i in range(len(codes)):
        start, length = row_span(X, i)
        share = weight[i]
        for j in range(codes.shape[1] if share else 0):
            level = starts[j] + codes[i, j]
            cross[level, 0] += share
            for n in range(length):
                k, x = entry(X, start, n, shift)
                cross[level, k + ONE] += share * x


@kernel
def count_components(first: Array, second: Array, parent: Array, apart: int) -> int:
    """Of the graph with an edge from each first[i] to second[i] + apart, by union and find.

    `parent` starts with each node's own number.
    """
    count = len(parent)
    for i in range(len(first)):
        a, b = _root(parent, first[i]), _root(parent, intp(second[i]) + apart)
        if a != b:
            parent[min(a, b)] = max(a, b)
            count -= 1
    return count


@helper
def _root(parent: Array, node: Any) -> int:
    node = intp(node)
    while parent[node] != node:
        parent[node] = node = parent[parent[node]]
    return node


@kernel
def add_level_pairs(codes: Array, starts: Array, weight: Array, pairs: Array) -> None:
    """For each two levels of a row, add its weight to `pairs`, below the diagonal."""
    for i in range(len(codes)):
        share = weight[i]
        for j in range(ONE, uint64(codes.shape[1])):
            level = starts[j] + codes[i, j]
            for m in range(j):
                pairs[level, starts[m] + codes[i, m]] += share
