"""Coordinate descent on a quadratic with an l1 penalty."""

from steepest.kernels.formulas import proximal
from steepest.kernels.jit import kernel
from steepest.types import Array


@kernel
def descend(hessian: Array, l1: Array, sweeps: int, theta: Array, gradient: Array) -> None:
    """Minimize in one weight after another, keeping `gradient` current, until none moves."""
    for _ in range(sweeps):
        moved = False
        for j in range(len(theta)):
            curvature = hessian[j, j]
            if curvature > 0:
                best = proximal(theta[j] * curvature - gradient[j], l1[j], 0.0) / curvature
            else:
                best = 0.0 if abs(gradient[j]) < l1[j] else theta[j]
            change = best - theta[j]
            if change != 0:
                moved |= abs(change) > 1e-15 * abs(best)
                theta[j] = best
                for other in range(len(theta)):
                    gradient[other] += change * hessian[j, other]
        if not moved:
            break
