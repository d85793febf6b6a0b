"""The best model with no slopes: where solvers start, and what F₀ belongs to."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steepest.objective.families import Family, Margin
from steepest.passes.duals import terms_at
from steepest.passes.objective import Objective
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.types import Array

# Under a log link, Newton's step overshoots without limit from one side and crawls from the other.
# Where it does either, steps start this long, and double until the optimum is bracketed.
_FIRST_REACH = 1.0
# After a Newton step this short, the quadratic model has the loss to within `_LEAST_LOSS`.
_SHORT_STEP, _MOST_STEPS = 1e-4, 100
# F₀ is at least this share of the curvature. Where the offset alone fits exactly, the gap would
# otherwise be measured against rounding.
_LEAST_LOSS = 1e-12


def with_null_model(objective: Objective, means: Array) -> Objective:
    """`means` has the target's mean, or each class's share. A standardized target needs neither."""
    family = objective.family
    if family.degree:
        return objective
    constant = family.link(means[-1:] if len(means) <= 2 else means) * objective.intercept
    offsets = objective.rows.total(partial(_offset_sums, family))
    if isinstance(family, Margin) and offsets is None:
        return replace(objective, constant=constant, baseline=family.null_loss(constant, means))
    if len(constant) > 1:
        raise ValueError("An offset needs one score for each row, so at most two classes.")

    rows, weight, level = objective.rows, objective.weight, float(constant[0])
    if offsets is not None and objective.intercept:
        level -= _equivalent(family, *offsets / weight)
    level, loss, curvature = _best_level(rows, family, weight, level, objective.intercept)
    if not np.isfinite(loss):
        raise ValueError(
            f"The {family.name} loss overflows at every intercept. Is the offset a logarithm?"
        )
    return replace(
        objective,
        constant=np.array([level]),
        baseline=float(max(loss, _LEAST_LOSS * curvature)) or 1.0,
        null_curvature=float(curvature) or 1.0,
    )


def intercept_beside_offset(rows: Rows, family: Family, mean: float) -> float:
    """The null model's intercept, for rows with an offset whose target has this mean."""
    weight, offsets = rows.total(Block.total_weight), rows.total(partial(_offset_sums, family))
    assert offsets is not None
    level = float(family.link(np.array(mean))) - _equivalent(family, *offsets / weight)
    return float(_best_level(rows, family, weight, level, free=True)[0])


def _equivalent(family: Family, offset: float, prediction: Array) -> float:
    """The one offset that stands for all, from their means. Exact for the Poisson loss."""
    equivalent = float(family.link(prediction))
    return equivalent if np.isfinite(equivalent) else offset


def _best_level(
    rows: Rows, family: Family, weight: float, level: float, free: bool
) -> tuple[float, float, float]:
    """The intercept, with the mean loss and curvature there, by Newton's method in a bracket."""
    low, high, reach, last = -np.inf, np.inf, _FIRST_REACH, np.inf
    for _ in range(_MOST_STEPS):
        sums = rows.total(partial(_sums, family, level)) / weight
        loss, derivative, curvature = sums
        if not free or not derivative or high - low < _SHORT_STEP**2:
            break
        step = -derivative / curvature
        if abs(step) < _SHORT_STEP and np.isfinite(curvature):
            return level + step, loss + derivative * step / 2, curvature
        low, high = (low, level) if derivative > 0 else (level, high)
        if not (low < level + step < high and abs(step) < min(reach, last / 2)):
            reach, onward = 2 * reach, -np.sign(derivative) * reach
            step = (low + high) / 2 - level if np.isfinite(high - low) else onward
        level, last = level + step, min(abs(step), _FIRST_REACH)
    return level, loss, curvature


def _offset_sums(family: Family, block: Block) -> Array | None:
    """Of the offset, and of the mean that it alone predicts."""
    if block.offset is None:
        return None
    means = np.nan if family.classifies else family.predict(block.offset[:, None])
    return _weighted_sums(np.broadcast_arrays(block.offset, means), block)


def _sums(family: Family, level: float, block: Block) -> Array:
    """Of the loss, the derivative and the curvature."""
    z = np.full(len(block), level) if block.offset is None else block.offset + level
    value, at = terms_at(family, block.y, z[:, None])
    return _weighted_sums([value, at.derivative[:, 0], at.curvature[:, 0]], block)


def _weighted_sums(columns: Iterable[Any], block: Block) -> Array:
    """A row with no weight counts for nothing, even if its values have overflowed."""
    if (weight := block.weight) is None:
        return np.array([values.sum() for values in columns])
    return np.array([np.dot(np.where(weight > 0, values, 0), weight) for values in columns])
