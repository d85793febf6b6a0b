"""Coordinate descent on a quadratic with an l1 penalty and bounds."""

from typing import Any, NamedTuple

from steepest.kernels.columns import cell
from steepest.kernels.formulas import proximal
from steepest.kernels.jit import accumulate, helper, kernel
from steepest.kernels.storage import row_span
from steepest.types import Array

# A change below this share of a weight is rounding.
_UNMOVED = 1e-15


class Kinks(NamedTuple):
    """For each weight, its l1 strength and its bounds."""

    l1: Array
    low: Array
    high: Array


class Separable(NamedTuple):
    """For each weight θ, flattened: it adds linear·θ + ridge·θ²/2 to the quadratic."""

    linear: Array
    ridge: Array
    mean: Array
    """What its column counts as centred by."""
    diagonal: Array
    """Of the whole Hessian."""
    negligible: Array
    """The largest derivative that is as good as none."""


@helper
def _best(weight: float, derivative: float, curvature: float, kinks: Kinks, j: int) -> float:
    """The minimum in weight j alone. Where there is none, the weight stays."""
    if curvature > 0:
        weight = proximal(weight * curvature - derivative, kinks.l1[j], 0.0) / curvature
    elif abs(derivative) < kinks.l1[j]:
        weight = 0.0
    return min(max(weight, kinks.low[j]), kinks.high[j])


@kernel
def descend(hessian: Array, kinks: Kinks, sweeps: int, theta: Array, gradient: Array) -> None:
    """Minimize in one weight after another, keeping `gradient` current, until none moves."""
    for _ in range(sweeps):
        moved = False
        for j in range(len(theta)):
            best = _best(theta[j], gradient[j], hessian[j, j], kinks, j)
            change = best - theta[j]
            if change != 0:
                moved |= abs(change) > _UNMOVED * abs(best)
                theta[j] = best
                for other in range(len(theta)):
                    gradient[other] += change * hessian[j, other]
        if not moved:
            break


@kernel
def sweep(
    columns: Any,
    slots: Array,
    terms: Separable,
    kinks: Kinks,
    order: Array,
    theta: Array,
    z: Array,
    curvature: Array,
    totals: Array,
    level: Array,
    shares: Array | None,
    common: Array | None,
) -> tuple[float, bool]:
    """Minimize in each weight of `order` in turn, for a Hessian that is held as columns.

    z, outputs × rows, is the change of the scores so far. For each output, `totals` is the sum of
    the curvatures and `level` is curvature·z. A joint loss also keeps each row's shares·z in
    `common`. Returns the gain, and whether every derivative met was negligible.
    """
    gain, settled = 0.0, True
    for place in order:
        k = place // len(slots)
        start, length = row_span(columns, slots[place - k * len(slots)])
        scores, bends, derivative = z[k], curvature[k], 0.0
        for n in range(length):
            i, x = cell(columns, start, n)
            moved = scores[i] if common is None else scores[i] - common[i]
            derivative = accumulate(derivative, x * bends[i] * moved)
        weight, mean, diagonal = theta[place], terms.mean[place], terms.diagonal[place]
        derivative += terms.linear[place] + terms.ridge[place] * weight - mean * level[k]
        best = _best(weight, derivative, diagonal, kinks, place)
        change = best - weight
        if change != 0:
            theta[place] = best
            gain -= change * (derivative + diagonal * change / 2)
            gain -= kinks.l1[place] * (abs(best) - abs(weight))
            settled &= abs(change) <= max(terms.negligible[place] / diagonal, _UNMOVED * abs(best))
            level[k] += change * mean * totals[k]
            for n in range(length):
                i, x = cell(columns, start, n)
                scores[i] += change * x
                if common is not None and shares is not None:
                    common[i] += change * x * shares[k, i]
    return gain, settled


@kernel
def merge_changes(before: Array, first: Array, second: Array, curvature: Array) -> float:
    """Give three copies of z the changes of two. Returns those changes' product by curvature."""
    product = 0.0
    for k in range(len(before)):
        for i in range(before.shape[1]):
            own, other = first[k, i] - before[k, i], second[k, i] - before[k, i]
            product = accumulate(product, own * curvature[k, i] * other)
            before[k, i] = first[k, i] = second[k, i] = first[k, i] + other
    return product
