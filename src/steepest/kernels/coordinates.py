"""Coordinate descent on a quadratic with an l1 penalty."""

from steepest.kernels.formulas import proximal
from steepest.kernels.jit import gather, helper, kernel
from steepest.kernels.layouts import Compressed
from steepest.kernels.storage import entry, row_span
from steepest.types import Array


@helper
def _best(weight: float, slope: float, curvature: float, l1: float) -> float:
    if curvature > 0:
        return proximal(weight * curvature - slope, l1, 0.0) / curvature
    return 0.0 if abs(slope) < l1 else weight


@kernel
def descend(hessian: Array, l1: Array, sweeps: int, theta: Array, gradient: Array) -> None:
    """Minimize in one weight after another, keeping `gradient` current, until none moves."""
    for _ in range(sweeps):
        moved = False
        for j in range(len(theta)):
            best = _best(theta[j], gradient[j], hessian[j, j], l1[j])
            change = best - theta[j]
            if change != 0:
                moved |= abs(change) > 1e-15 * abs(best)
                theta[j] = best
                for other in range(len(theta)):
                    gradient[other] += change * hessian[j, other]
        if not moved:
            break


@kernel
def descend_by_columns(
    columns: Compressed,
    curvature: Array,
    diagonal: Array,
    ridge: Array,
    l1: Array,
    order: Array,
    theta: Array,
    gradient: Array,
    z: Array,
    common: Array | None,
) -> None:
    """As `descend`, for the weights in `order` and the Hessian that `ColumnHessian` describes.

    The zeros z (rows × outputs) collect the change of the scores; for a joint loss, `common`
    collects its mean under the curvatures. `gradient` is kept current in the ridge's part only.
    """
    width = len(theta) // z.shape[1]
    for place in order:
        k = place // width
        start, length = row_span(columns, place - k * width)
        slope = gradient[place]
        for n in range(length):
            i, x = entry(columns, start, n, ridge)
            moved = z[i, k] if common is None else z[i, k] - common[i]
            slope = gather(slope, x * curvature[i, k] * moved)
        best = _best(theta[place], slope, diagonal[place], l1[place])
        change, theta[place] = best - theta[place], best
        if change != 0:
            gradient[place] += ridge[place] * change
            for n in range(length):
                i, x = entry(columns, start, n, ridge)
                z[i, k] += change * x
                if common is not None:
                    common[i] += change * x * curvature[i, k]
