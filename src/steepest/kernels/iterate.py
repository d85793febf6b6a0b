"""Weights that a standardized row is scored on, and added to, at the cost of its stored values.

Sparse rows leave a part m of the standardized mean unsubtracted. What that would add to every
slope is kept aside as a number: the slopes are θ + along·m, until `fold` adds it in.
"""

from typing import Any, NamedTuple

from numpy import uint64

from steepest.kernels.jit import accumulate, helper, kernel, prefetch
from steepest.kernels.products import Target
from steepest.kernels.storage import HEAD, ONE, coming_row, entry, fetch_row, row_span
from steepest.types import Array

# Rows in random order wait on memory, not arithmetic: ask for them this many steps ahead.
_AHEAD = 8


class Scaling(NamedTuple):
    """A standardized row is (x − shift)·inverse − m. Dense rows have no m."""

    shift: Array
    inverse: Array
    m: Array | None
    m_square: float


class Examples(NamedTuple):
    """Rows, and the order in which to visit them."""

    X: Any
    target: Target
    weight: Array | None
    order: Array
    scaling: Scaling


class Iterate(NamedTuple):
    """θ, with `along` and m·slopes for each of its rows, and outputs × batch of scratch."""

    theta: Array
    along: Array
    overlap: Array
    z: Array
    curvature: Array


@helper
def visit(examples: Examples, place: int, weight: Array | None) -> tuple[int, float]:
    """The row at that place in the order, and its standardized target."""
    target, coming = examples.target, coming_row(examples.order, place + _AHEAD)
    fetch_row(examples.X, coming, 0, HEAD)
    prefetch(target.y, coming)
    if weight is not None:
        prefetch(weight, coming)
    i = int(examples.order[uint64(place)])
    return i, (target.y[uint64(i)] - target.mean) * target.inverse


@helper
def score(examples: Examples, i: int, m: Array | None, iterate: Iterate, k: int) -> float:
    """Row i times the slopes in row k of θ. An argument m that is None costs nothing."""
    X, scaling, total = examples.X, examples.scaling, 0.0
    start, length = row_span(X, i)
    for n in range(length):
        j, x = entry(X, start, n, scaling.shift)
        slope = iterate.theta[k, j + ONE]
        if m is not None:
            slope += iterate.along[k] * m[j]
        total = accumulate(total, x * scaling.inverse[j] * slope)
    return total if m is None else total - iterate.overlap[k]


@helper
def push(examples: Examples, i: int, m: Array | None, iterate: Iterate, k: int, by: float) -> None:
    """Add `by` times row i to the slopes in row k of θ."""
    X, scaling = examples.X, examples.scaling
    (start, length), overlap = row_span(X, i), -scaling.m_square
    for n in range(length):
        j, x = entry(X, start, n, scaling.shift)
        x *= scaling.inverse[j]
        iterate.theta[k, j + ONE] += by * x
        if m is not None:
            overlap += x * m[j]
    if m is not None:
        iterate.along[k] -= by
        iterate.overlap[k] += by * overlap


@helper
def fold(m: Array | None, iterate: Iterate, k: int) -> None:
    if m is not None:
        for j in range(len(m)):
            iterate.theta[k, j + 1] += iterate.along[k] * m[j]
        iterate.along[k] = 0.0


@helper
def measure_overlap(m: Array | None, iterate: Iterate, k: int) -> None:
    """After folded slopes were changed in place."""
    if m is not None:
        overlap = 0.0
        for j in range(len(m)):
            overlap = accumulate(overlap, iterate.theta[k, j + 1] * m[j])
        iterate.overlap[k] = overlap


@kernel
def inverse_norms(X: Any, scaling: Scaling, m: Array | None, out: Array) -> None:
    """1/(1 + ‖standardized row‖²) for each row."""
    for i in range(len(out)):
        start, length = row_span(X, i)
        square = 0.0
        for n in range(length):
            j, x = entry(X, start, n, scaling.shift)
            x *= scaling.inverse[j]
            square = accumulate(square, x * (x if m is None else x - 2 * m[j]))
        out[i] = 1 / (1 + square + scaling.m_square)
