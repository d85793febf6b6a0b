"""The order in which an epoch visits rows, and fetching them in that order."""

from numpy import uint64

from steepest.kernels.jit import array_at, kernel, prefetch
from steepest.kernels.layouts import ColumnMajor
from steepest.kernels.storage import coming_row, weight_of
from steepest.types import Array

_AHEAD = 48


@kernel
def shuffle(order: Array, seed: int) -> None:
    """Fisher–Yates with SplitMix64. NumPy's own takes as long as an epoch on narrow rows."""
    state = uint64(seed)
    for n in range(1, len(order)):
        state += uint64(0x9E3779B97F4A7C15)
        bits = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
        i, j = uint64(n), uint64(int(bits >> uint64(12)) * 2.0**-52 * (n + 1))
        order[i], order[j] = order[j], order[i]


@kernel
def draw_by_importance(
    weight: Array | None, inverse_norm: Array, jitter: float, order: Array
) -> float:
    """Fill `order` so that each row appears in proportion to weight/inverse_norm, give or take 1.

    Returns the sum of those importances.
    """
    total = 0.0
    for i in range(len(inverse_norm)):
        total += weight_of(weight, i) / inverse_norm[i]
    reached, filled, last = jitter, 0, 0
    for i in range(len(inverse_norm)):
        if weight_of(weight, i) > 0:
            reached += weight_of(weight, i) / inverse_norm[i] * (len(order) / total)
            last = i
        while filled < min(int(reached), len(order)):
            order[filled] = i
            filled += 1
    for rest in range(filled, len(order)):
        order[rest] = last
    return total


@kernel
def copy_rows(X: ColumnMajor, order: Array, out: Array) -> None:
    """out = X[order]. Every value has a cache line to itself, so many are asked for at once."""
    for j in range(X.n_columns):
        values = array_at(X.addresses[j], X.first)
        for n in range(len(order)):
            prefetch(values, coming_row(order, n + _AHEAD))
            out[n, j] = values[uint64(order[n])]
