"""Kernels for columns that each lie in one piece: making them so, and their products.

A layout here holds the transpose, so its rows are the table's columns. `slots` picks some of them.
Values for the table's rows are outputs × rows.
"""

from typing import Any

from numpy import uint64

from steepest.kernels.formulas import row_loss, score_loss
from steepest.kernels.jit import accumulate, by_type, kernel
from steepest.kernels.layouts import Compressed
from steepest.kernels.storage import row_span, stub
from steepest.objective.families import Family
from steepest.types import Array


def cell(columns: Any, start: Any, n: Any) -> Any:
    """The row of a column's n-th stored value, and that value."""
    return stub()


@by_type(cell)
def _cell(columns: Any, start: Any, n: Any) -> Any:
    if columns.instance_class is Compressed:
        return lambda columns, start, n: (
            uint64(columns.columns[start + n]),
            columns.values[start + n],
        )
    return lambda columns, start, n: (n, columns.values[start + n])


@kernel
def count_by_column(X: Compressed, counts: Array) -> None:
    for j in X.columns:
        counts[j] += 1


@kernel
def scatter_by_column(
    X: Compressed, first_row: int, inverse: Array, ends: Array, values: Array, rows: Array
) -> None:
    """Append X's column j, times inverse[j], at ends[j] in values and rows, unless that is 0."""
    for i in range(len(X.starts) - 1):
        start, length = row_span(X, i)
        for n in range(start, start + length):
            j = X.columns[n]
            end = ends[j]
            if end:
                values[end], rows[end] = X.values[n] * inverse[j], first_row + i
                ends[j] += 1


@kernel
def add_times(columns: Any, slots: Array, weights: Array, z: Array) -> None:
    """z += weights·columns, for one output. Weights of zero cost nothing."""
    for q in range(len(slots)):
        weight = weights[q]
        if weight != 0:
            start, length = row_span(columns, slots[q])
            for n in range(length):
                i, x = cell(columns, start, n)
                z[i] += weight * x


@kernel
def newton_sums(
    columns: Any, slots: Array, derivative: Array, curvature: Array, sums: Array
) -> None:
    """For one output and each column x: sums[q] = x·derivative, x·curvature and x²·curvature."""
    for q in range(len(slots)):
        start, length = row_span(columns, slots[q])
        gradient = first = second = 0.0
        for n in range(length):
            i, x = cell(columns, start, n)
            gradient = accumulate(gradient, x * derivative[i])
            first = accumulate(first, x * curvature[i])
            second = accumulate(second, x * x * curvature[i])
        sums[q, 0], sums[q, 1], sums[q, 2] = gradient, first, second


@kernel
def row_terms(family: Family, y: Array, share: Array, z: Array, curvature: Array) -> float:
    """share·losses. The scores z give way to the derivatives; neither those nor the curvatures
    take the shares."""
    total = 0.0
    if len(z) == 1:  # On its own, this loop runs in vector registers.
        scores, bends = z[0], curvature[0]
        for i in range(uint64(len(y))):
            value, scores[i], bends[i] = score_loss(family, y[i], scores[i], 1)
            total = accumulate(total, share[i] * value if share[i] else 0.0)
        return total
    for i in range(len(y)):
        value = row_loss(family, y[i], z, curvature, i)
        total += share[i] * value if share[i] else 0.0
    return total
