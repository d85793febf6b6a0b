"""Choosing a penalty by five-fold cross-validation along a warm-started path."""

from typing import NamedTuple

import numpy as np

from steepest.parameters import CROSS_VALIDATED, ONE_ERROR
from steepest.solvers.folds import FOLDS, Folds
from steepest.solvers.results import PenaltyPath
from steepest.types import Array

# The path ends once this many strengths in a row are clearly worse than the best.
_PAST_THE_BEST = 5
# Ridges go from one that dwarfs every column's curvature to one that none would notice, and l1
# from the strength that leaves no column to this share of it.
_STRONGEST_RIDGE, _WEAKEST_RIDGE, _WEAKEST_LASSO = 1e2, 1e-7, 1e-4
# Where both penalties are to be chosen, each of about so many ridges gets a path in l1.
_RIDGES = 7


class Choice(NamedTuple):
    l1: float
    l2: float
    path: PenaltyPath
    theta: Array
    """Weights near the optimum under those strengths."""


def choose(folds: Folds, l1: float | str, l2: float | str) -> Choice:
    """Settle each strength that is "cv" or "cv-1se"."""
    if not folds.weights.all():
        raise ValueError(
            f"Choosing a penalty by 'cv' needs rows with weight in each of {FOLDS} folds. "
            "With so few rows, give the penalty as a number."
        )
    ridges, lassos = _strengths(folds)
    if l1 not in CROSS_VALIDATED:
        path, thetas = _path(folds, "l2", ridges, float(l1))
        place = _first_within(path.loss, path, l2)
        return Choice(float(l1), float(ridges[place]), path, thetas[place])
    others = ridges[:: len(ridges) // _RIDGES][1:] if l2 in CROSS_VALIDATED else [float(l2)]
    found = [_path(folds, "l1", lassos, other) for other in others]
    least = np.array([path.loss.min() for path, _ in found])
    best = found[least.argmin()][0]
    ridge = _first_within(least, best, l2)
    path, thetas = found[ridge]
    place = _first_within(path.loss, best, l1)
    return Choice(float(lassos[place]), float(others[ridge]), path, thetas[place])


def _first_within(losses: Array, best: PenaltyPath, rule: float | str) -> int:
    """The place of the least loss or, by the rule "cv-1se", of the first that is within a
    standard error of the best path's least."""
    if rule != ONE_ERROR:
        return int(losses.argmin())
    place = best.loss.argmin()
    return int((losses <= best.loss[place] + best.loss_se[place]).argmax())


def _strengths(folds: Folds) -> tuple[Array, Array]:
    """The ridges and the lassos to try, from the strongest down."""
    unit, varies = folds.coordinates.penalty(1, 1)[np.s_[1:]], folds.coordinates.spread > 0
    l1, l2 = (
        each[varies & (each > 0)] if (varies * each).any() else np.ones(1)
        for each in (unit.l1, unit.l2)
    )
    ridges = np.geomspace(_STRONGEST_RIDGE / l2.min(), _WEAKEST_RIDGE / l2.max(), folds.n_strengths)
    top = float((np.abs(folds.gradient[:, 1:]) / unit.l1).max(initial=0, where=unit.l1 > 0)) or 1.0
    return ridges, np.geomspace(top, top * _WEAKEST_LASSO * l1.min() / l1.max(), folds.n_strengths)


def _path(
    folds: Folds, parameter: str, strengths: Array, other: float
) -> tuple[PenaltyPath, list[Array]]:
    """The path, and the weights on all rows at each of its strengths."""
    coordinates, frame = folds.coordinates, folds.coordinates.frame
    pairs = ((each, other) if parameter == "l1" else (other, each) for each in strengths)
    thetas, means, errors, worse = [], [], [], 0
    for theta, losses in folds.along(coordinates.penalty(*pair) for pair in pairs):
        thetas.append(theta)
        means.append(np.average(losses, weights=folds.weights))
        errors.append(np.std(losses, ddof=1) / FOLDS**0.5)
        best = int(np.nanargmin(means))
        worse = 0 if means[-1] <= means[best] + errors[best] else worse + 1
        if worse == _PAST_THE_BEST:
            break
    loss, loss_se = coordinates.in_units(np.array([means, errors]), frame.y_scale)
    coef = frame.to_raw(np.array(thetas))[0]
    return PenaltyPath(parameter, strengths[: len(loss)], loss, loss_se, coef), thetas
