"""The best model with no slopes: where solvers start, and what F₀ belongs to."""

from dataclasses import replace
from functools import partial

import numpy as np

from steepest.objective.families import Family, Margin
from steepest.passes.duals import terms_at
from steepest.passes.objective import Objective
from steepest.rows.block import Block
from steepest.types import Array

# Under a log link, Newton's step from below overshoots without limit. Steps start this short, and
# double while they are what holds the search up.
_FIRST_REACH = 1.0
_MOST_STEPS, _EXACT = 100, 1e-9


def with_null_model(objective: Objective, means: Array) -> Objective:
    """`means` has the target's mean, or each class's share. A standardized target needs neither."""
    family = objective.family
    if family.degree:
        return objective
    constant = family.link(means[-1:] if len(means) <= 2 else means) * objective.intercept
    offset = objective.rows.total(_offset_sum)
    if isinstance(family, Margin) and offset is None:
        return replace(objective, constant=constant, baseline=family.null_loss(constant, means))
    if len(constant) > 1:
        raise ValueError("An offset needs one score for each row, so at most two classes.")

    level = float(constant[0]) - objective.intercept * (offset or 0) / objective.weight
    low, high, reach = -np.inf, np.inf, _FIRST_REACH
    for _ in range(_MOST_STEPS):
        sums = objective.rows.total(partial(_sums, family, level)) / objective.weight
        loss, derivative, curvature = sums
        step = -derivative / curvature if curvature > 0 else -np.sign(derivative) * np.inf
        if not objective.intercept or not derivative or min(abs(step), high - low) < _EXACT:
            break
        low, high = (low, level) if derivative > 0 else (level, high)
        if not abs(step) < reach / 2:
            step, reach = -np.sign(derivative) * reach, 2 * reach
        level = level + step if low < level + step < high else (low + high) / 2
    if not np.isfinite(loss):
        raise ValueError(
            f"The {family.name} loss overflows at every intercept. Is the offset a logarithm?"
        )
    return replace(
        objective,
        constant=np.array([level]),
        baseline=float(loss) or 1.0,
        null_curvature=float(curvature) or 1.0,
    )


def _offset_sum(block: Block) -> float | None:
    if block.offset is None:
        return None
    return float(block.offset.sum() if block.weight is None else block.offset @ block.weight)


def _sums(family: Family, level: float, block: Block) -> Array:
    """Of the loss, the derivative and the curvature."""
    z = np.full(len(block), level) if block.offset is None else block.offset + level
    value, at = terms_at(family, block.y, z[:, None])
    terms = np.array([value, at.derivative[:, 0], at.curvature[:, 0]])
    if block.weight is None:
        return terms.sum(axis=1)
    return np.where(block.weight > 0, terms, 0) @ block.weight
