"""Choosing how far to go along a direction."""

import math

import numpy as np

from steepest.passes.objective import Objective, Point
from steepest.types import EPSILON, Array

_TRIES = 40
# Armijo's share: a step must gain at least this much of what the slope promised.
_ENOUGH = 1e-4
# A step that gains this much of the promise has met hardly any curvature, so a longer one is tried.
_NEARLY_STRAIGHT = 0.9


def line_search(
    objective: Objective, point: Point, move: Array, *, keep_signs: bool = False
) -> tuple[Point, float] | None:
    """A better point θ + t·move and its t, trying t = 1 first; None if there is none."""
    penalty, theta = objective.penalty, point.theta
    steepest = penalty.subgradient(theta, point.gradient)
    best: tuple[Point, float] | None = None
    length, least, shortened = 1.0, 0.0, False
    for _ in range(_TRIES):
        step = length * move
        moved = penalty.orthant_step(theta, steepest, step) if keep_signs else theta + step
        step = moved - theta
        kinks = float((penalty.l1 * (np.abs(moved) - np.abs(theta))).sum()) if penalty.has_l1 else 0
        promised = float(np.vdot(point.gradient, step)) + kinks
        if not step.any() or (promised >= 0 and not keep_signs):
            break
        trial = objective.evaluate(moved)
        change = trial.value - point.value
        if abs(change) <= 1000 * EPSILON * point.value:
            # F has no digits left for this, as under one wild target. The slopes still have.
            change = (promised + float(np.vdot(trial.gradient, step)) + kinks) / 2
        if change < min(_ENOUGH * promised, least):
            best, least = (trial, length), change
            if shortened or change > _NEARLY_STRAIGHT * promised or objective.penalty.has_l1:
                break
            length *= 4
        elif best:
            break
        else:
            # The minimum of the parabola through what is known, within cautious limits.
            fitted = promised / (2 * (promised - change)) if promised < min(change, 0) else 0.5
            length *= min(max(fitted, 0.1), 0.5) if math.isfinite(change) else 0.1
            shortened = True
    return best
