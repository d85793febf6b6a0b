"""Dual coordinate ascent, a row at a time."""

from steepest.kernels.formulas import row_loss
from steepest.kernels.iterate import Examples, Iterate, push, score, visit
from steepest.kernels.jit import kernel
from steepest.kernels.products import with_offset
from steepest.kernels.storage import weight_of
from steepest.objective.families import Family
from steepest.types import Array


@kernel
def ascend(
    examples: Examples,
    loss: Family,
    inverse_norm: Array,
    gain: float,
    intercept: bool,
    iterate: Iterate,
    duals: Array,
) -> float:
    """Make each row's dual the derivative at its score, keeping θ = −gain·Σ weight·dual·row.

    Exact for a loss that is quadratic wherever it is not flat. Returns the weighted sum of
    (dual − derivative)²/4 that the rows came with.
    """
    theta, z, m, mismatch = iterate.theta, iterate.z, examples.scaling.m, 0.0
    for place in range(len(examples.order)):
        i, y = visit(examples, place, examples.weight)
        weight = weight_of(examples.weight, i)
        own = gain * weight * (1 / inverse_norm[i] - (not intercept))
        for k in range(len(z)):  # The scores without this row's own part in them.
            others = score(examples, i, m, iterate, k) + theta[k, 0] + own * duals[k, i]
            z[k, 0] = with_offset(others, examples.target, i)
        row_loss(loss, y, z, iterate.curvature, 0)
        for k in range(len(z)):
            change = z[k, 0] / (1 + own * iterate.curvature[k, 0]) - duals[k, i]
            if change != 0:
                duals[k, i] += change
                mismatch += weight * (change * (0.5 + own)) ** 2
                push(examples, i, m, iterate, k, -gain * weight * change)
                theta[k, 0] -= gain * weight * change * intercept
    return mismatch
