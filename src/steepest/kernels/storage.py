"""The few operations that differ between layouts.

Indices are unsigned, so that Numba leaves out the test for counting from the end.
"""

from typing import Any

from numba import types
from numpy import uint64

from steepest.kernels.jit import by_type, helper, prefetch
from steepest.kernels.layouts import Compressed
from steepest.types import Array

ONE = uint64(1)

HEAD = 16
"""Cache lines of a row to ask for. Further in, the processor sees the pattern by itself."""


def stub(*arguments: Any) -> Any:
    raise NotImplementedError("This function exists only inside kernels.")


def is_none(numba_type: Any) -> bool:
    return isinstance(numba_type, types.NoneType)


def row_span(X: Any, i: int) -> Any:
    """Where row i starts in X.values, and how many values it has."""
    return stub()


@by_type(row_span)
def _row_span(X: Any, i: Any) -> Any:
    if X.instance_class is Compressed:
        return lambda X, i: (
            uint64(X.starts[uint64(i)]),
            uint64(X.starts[uint64(i + 1)] - X.starts[uint64(i)]),
        )
    return lambda X, i: (uint64(i * X.stride), uint64(X.n_columns))


def entry(X: Any, start: Any, n: Any, shift: Array) -> Any:
    """The column of a row's n-th value, and that value less the column's shift.

    Sparse values come unshifted; their callers allow for the mean in the sums.
    """
    return stub()


@by_type(entry)
def _entry(X: Any, start: Any, n: Any, shift: Any) -> Any:
    if X.instance_class is Compressed:
        return lambda X, start, n, shift: (uint64(X.columns[start + n]), 1.0 * X.values[start + n])
    return lambda X, start, n, shift: (n, X.values[start + n] - shift[n])


@helper
def coming_row(order: Array, place: int) -> int:
    """The row at that place in the order, or the last one if the order ends before it."""
    return int(order[uint64(min(place, len(order) - 1))])


def fetch_row(X: Any, i: int, first: int, last: int) -> None:
    """Ask for the cache lines `first` to `last` of row i ahead of their use."""
    stub()


@by_type(fetch_row)
def _fetch_row(X: Any, i: Any, first: Any, last: Any) -> Any:
    line = 512 // X.types[0].dtype.bitwidth

    def dense(X: Any, i: int, first: int, last: int) -> None:
        start, length = row_span(X, i)
        for n in range(first * line, min(int(length), last * line) + line - 1, line):
            prefetch(X.values, int(start) + n)

    def sparse(X: Any, i: int, first: int, last: int) -> None:
        start, length = row_span(X, i)
        for n in range(first * line, min(int(length), last * line) + line - 1, line):
            prefetch(X.values, int(start) + n)
            prefetch(X.columns, int(start) + n)

    return sparse if X.instance_class is Compressed else dense


def fetch_span(X: Any, i: int) -> None:
    """Ask for what `row_span` will read of row i."""
    stub()


@by_type(fetch_span)
def _fetch_span(X: Any, i: Any) -> Any:
    if X.instance_class is Compressed:
        return lambda X, i: prefetch(X.starts, i)
    return lambda X, i: None


def weight_of(weight: Array | None, i: int | uint64) -> float:
    """weight[i], or 1 where there are no weights."""
    return stub()


@by_type(weight_of)
def _weight_of(weight: Any, i: Any) -> Any:
    return (lambda weight, i: 1.0) if is_none(weight) else lambda weight, i: weight[uint64(i)]
