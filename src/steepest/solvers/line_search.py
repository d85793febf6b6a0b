"""Choosing how far to go along a direction."""

import math
from itertools import product

import numpy as np

from steepest.passes.objective import Objective, Point
from steepest.types import EPSILON, Array

# Enough to cut a step by 1e30.
_TRIES = 40
# Rounding may move F by this share of itself, in double and in single precision.
_NOISE, _SINGLE_NOISE = 1000 * EPSILON, 1e-6
# Armijo's share: a step must gain at least this much of what the slope promised.
_ENOUGH = 1e-4
# A step that gains this much of the promise has met hardly any curvature, so a longer one is tried.
_NEARLY_STRAIGHT = 0.9
# A step along a wild column that moves its ordinary rows' scores by this much shows their slope in
# F, and moves the wild rows' scores by far more than 1.
_PROBE = 1e-5


def line_search(
    objective: Objective, point: Point, move: Array, *, keep_signs: bool = False
) -> tuple[Point, float] | None:
    """A better point θ + t·move and its t, trying t = 1 first; None if there is none."""
    penalty, theta = objective.penalty, point.theta
    subgradient = penalty.subgradient(theta, point.gradient)
    best: tuple[Point, float] | None = None
    length, least, shortened = 1.0, 0.0, False
    for _ in range(_TRIES):
        step = length * move
        moved = (
            penalty.orthant_step(theta, subgradient, step)
            if keep_signs
            else penalty.moved(theta, step)
        )
        step = moved - theta
        kinks = float((penalty.l1 * (np.abs(moved) - np.abs(theta))).sum()) if penalty.has_l1 else 0
        promised = float(np.vdot(point.gradient, step)) + kinks
        if not step.any() or (promised >= 0 and not keep_signs):
            break
        trial = objective.evaluate(moved)
        change = trial.value - point.value
        if abs(change) <= (_SINGLE_NOISE if objective.rough else _NOISE) * point.value:
            # F has no digits left for this, as under one wild target. The slopes still have.
            change = (promised + float(np.vdot(trial.gradient, step)) + kinks) / 2
        if change < min(_ENOUGH * promised, least):
            best, least = (trial, length), change
            if shortened or change > _NEARLY_STRAIGHT * promised or not penalty.smooth:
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


def tempered(objective: Objective, move: Array) -> Array | None:
    """Newton's move with any change δ > 1 of an indicator's coefficient cut to 1 + log δ, if there
    is one.

    Under a log link, a level's own optimum is log(1 + δ) away. A rare level that overshoots costs F
    too little for a search to notice, but it is then left without curvature, and spoils every step.
    """
    frame = objective.coordinates.frame
    change, share = move[:, 1:] * frame.inverse, frame.x_mean
    variance = np.square(objective.coordinates.spread * frame.x_scale)
    far = (np.abs(change) > 1) & (share < 0.5)
    if not far.any() or not (far := far & np.isclose(share * (1 - share), variance, atol=0)).any():
        return None
    cut = np.where(far, np.sign(change) * (1 + np.log(np.abs(change))) - change, 0)
    return move + np.column_stack([cut @ share, cut * frame.x_scale])


def along_wild_columns(objective: Objective, point: Point) -> Point | None:
    """A better point, by steps along single wild columns that are sized for their ordinary cells.

    A row with a wild cell holds that column's weight still for as long as it has any curvature,
    even if its loss would only fall. Then the model sees nothing to gain, and is wrong.
    """
    best, coordinates = point, objective.coordinates
    for output, j in product(range(len(point.theta)), coordinates.wild + 1):
        for step in (_PROBE, -_PROBE):
            theta = best.theta.copy()
            theta[output, j] += step / coordinates.typical_row[j]
            trial = objective.evaluate(objective.penalty.project(theta))
            if trial.value < (1 - _NOISE) * best.value:
                best = trial
                break
    return None if best is point else best
