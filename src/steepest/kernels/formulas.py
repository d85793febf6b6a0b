"""The losses and the penalty, made callable from kernels."""

from functools import cache
from typing import Any

from steepest import penalties
from steepest.kernels.jit import by_type, helper
from steepest.kernels.storage import stub
from steepest.losses import Loss
from steepest.types import Array

_compiled = cache(helper)

proximal = helper(penalties.proximal)


def row_loss(loss: Loss, y: float, z: Array, curvature: Array, i: int) -> float:
    """The loss of one row with scores z[:, i], which give way to the slopes.

    y is the standardized target, or the number of the row's class.
    """
    return stub()


@by_type(row_loss)
def _row_loss(loss: Any, y: Any, z: Any, curvature: Any, i: Any) -> Any:
    kind = loss.instance_class
    formula = _compiled(kind.joint_terms if kind.joint else kind.terms)

    def joint(loss: Loss, y: float, z: Array, curvature: Array, i: int) -> float:
        return formula(int(y), z, curvature, i)

    def regression(loss: Loss, y: float, z: Array, curvature: Array, i: int) -> float:
        value, z[0, i], curvature[0, i] = formula(y, z[0, i], loss.delta)
        return value

    def against_the_rest(loss: Loss, y: float, z: Array, curvature: Array, i: int) -> float:
        total = 0.0
        for k in range(len(z)):
            # A single output stands for the second of two classes.
            sign = 2.0 * (y == k + (len(z) == 1)) - 1.0
            value, z[k, i], curvature[k, i] = formula(sign, z[k, i], loss.delta)
            total += value
        return total

    return joint if kind.joint else against_the_rest if kind.classifies else regression
