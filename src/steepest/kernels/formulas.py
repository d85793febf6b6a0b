"""The losses and the penalty, made callable from kernels."""

from functools import cache
from inspect import isfunction
from typing import Any

from steepest.kernels.jit import by_type, helper
from steepest.kernels.storage import stub
from steepest.objective import elementary, penalties
from steepest.objective.families import Family
from steepest.types import Array

_compiled = cache(helper)

proximal = helper(penalties.proximal)
for function in vars(elementary).values():
    if isfunction(function):
        helper(function)


def score_loss(loss: Family, y: float, z: float, label: int) -> tuple[float, float, float]:
    """Value, derivative and curvature for one score, which speaks for the class `label` if any.

    y is the standardized target, or the number of the row's class.
    """
    return stub()


@by_type(score_loss)
def _score_loss(loss: Any, y: Any, z: Any, label: Any) -> Any:
    terms, response = _compiled(loss.instance_class.terms), _compiled(loss.instance_class.response)
    return lambda loss, y, z, label: terms(loss, response(loss, y, label), z)


def row_loss(loss: Family, y: float, z: Array, curvature: Array, i: int) -> float:
    """The loss of one row with scores z[:, i], which give way to the derivatives."""
    return stub()


@by_type(row_loss)
def _row_loss(loss: Any, y: Any, z: Any, curvature: Any, i: Any) -> Any:
    joint_terms = _compiled(loss.instance_class.joint_terms)

    def together(loss: Family, y: float, z: Array, curvature: Array, i: int) -> float:
        return joint_terms(loss, int(y), z, curvature, i)

    def one_by_one(loss: Family, y: float, z: Array, curvature: Array, i: int) -> float:
        total = 0.0
        for k in range(len(z)):
            # A single output stands for the second of two classes.
            value, z[k, i], curvature[k, i] = score_loss(loss, y, z[k, i], k + (len(z) == 1))
            total += value
        return total

    return together if loss.instance_class.joint else one_by_one
