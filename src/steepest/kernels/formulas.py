"""The losses and the penalty, made callable from kernels."""

from functools import cache
from typing import Any

from steepest.kernels.jit import by_type, helper
from steepest.kernels.storage import stub
from steepest.objective import elementary, penalties
from steepest.objective.losses import Loss
from steepest.types import Array

_compiled = cache(helper)

proximal = helper(penalties.proximal)
helper(elementary.exp_of_negative)
helper(elementary.log1p_of_fraction)


def score_loss(loss: Loss, y: float, z: float, label: int) -> tuple[float, float, float]:
    """Value, slope and curvature for one score, which speaks for the class `label` if any.

    y is the standardized target, or the number of the row's class.
    """
    return stub()


@by_type(score_loss)
def _score_loss(loss: Any, y: Any, z: Any, label: Any) -> Any:
    terms = _compiled(loss.instance_class.terms)
    if loss.instance_class.classifies:
        return lambda loss, y, z, label: terms(1.0 if y == label else -1.0, z, loss.delta)
    return lambda loss, y, z, label: terms(y, z, loss.delta)


def row_loss(loss: Loss, y: float, z: Array, curvature: Array, i: int) -> float:
    """The loss of one row with scores z[:, i], which give way to the slopes."""
    return stub()


@by_type(row_loss)
def _row_loss(loss: Any, y: Any, z: Any, curvature: Any, i: Any) -> Any:
    joint_terms = _compiled(loss.instance_class.joint_terms)

    def together(loss: Loss, y: float, z: Array, curvature: Array, i: int) -> float:
        return joint_terms(int(y), z, curvature, i)

    def one_by_one(loss: Loss, y: float, z: Array, curvature: Array, i: int) -> float:
        total = 0.0
        for k in range(len(z)):
            # A single output stands for the second of two classes.
            value, z[k, i], curvature[k, i] = score_loss(loss, y, z[k, i], k + (len(z) == 1))
            total += value
        return total

    return together if loss.instance_class.joint else one_by_one
