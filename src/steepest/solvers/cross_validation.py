"""Choosing a penalty by five-fold cross-validation along a warm-started path."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial, reduce

import numpy as np

from steepest.objective.coordinates import Coordinates
from steepest.objective.penalties import Penalty
from steepest.objective.standardizer import Standardizer
from steepest.passes.objective import Objective
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.rows.moments import Gram
from steepest.rows.threads import add
from steepest.solvers.least_squares import NormalEquations
from steepest.solvers.newton import Newton
from steepest.solvers.results import PenaltyPath
from steepest.types import Array

FOLDS = 5
ALL_ROWS = FOLDS
"""The number of the fit that holds nothing out."""

# The path ends once this many strengths in a row are clearly worse than the best.
_PAST_THE_BEST = 5
# Held-out losses differ by far more than this between neighbouring strengths.
_PATH_TOL = 1e-5
# In robust scales of the target: beyond any prediction, yet near enough to leave the sums digits.
_WILD = 1e8


class Folds(ABC):
    """The fits that each hold one fold out, all in the same coordinates."""

    coordinates: Coordinates
    weights: Array
    """Of each fold."""
    start: Array
    """The best weights with no slopes."""
    pull: Array
    """The loss's gradient there."""
    n_strengths: int

    @abstractmethod
    def fit(self, fold: int, penalty: Penalty, start: Array) -> Array: ...

    @abstractmethod
    def held_out_loss(self, fold: int, theta: Array) -> float: ...

    def choose(self, l1: float | str, l2: float | str) -> tuple[float, float, PenaltyPath]:
        """The strengths, each a number or "cv", as numbers; and the path behind the choice."""
        if not self.weights.all():
            raise ValueError(
                f"Choosing a penalty by 'cv' needs rows with weight in each of {FOLDS} folds. "
                "With so few rows, give the penalty as a number."
            )
        unit = self.coordinates.penalty(1, 1)[np.s_[1:]]
        varies = self.coordinates.spread > 0
        if not varies.any():
            varies[:] = True
        # From a ridge that dwarfs every column's curvature to one that none would notice.
        ridges = np.geomspace(
            1e2 / unit.l2[varies].min(), 1e-7 / unit.l2[varies].max(), self.n_strengths
        )
        if l1 != "cv":
            path = self._path("l2", ridges, float(l1))
            return float(l1), path.best, path
        top = float((np.abs(self.pull[:, 1:]) / unit.l1).max()) or 1.0
        span = 1e-4 * unit.l1[varies].min() / unit.l1[varies].max()
        lassos = np.geomspace(top, top * span, self.n_strengths)
        others = ridges[:: self.n_strengths // 7][1:] if l2 == "cv" else [float(l2)]
        paths = {float(other): self._path("l1", lassos, other) for other in others}
        best = min(paths, key=lambda other: paths[other].loss.min())
        return paths[best].best, best, paths[best]

    def _path(self, parameter: str, strengths: Array, other: float) -> PenaltyPath:
        frame, thetas = self.coordinates.frame, [self.start] * (FOLDS + 1)
        means, errors, coefs, worse = [], [], [], 0
        for strength in strengths:
            pair = (strength, other) if parameter == "l1" else (other, strength)
            penalty = self.coordinates.penalty(*pair)
            thetas = [self.fit(fold, penalty, theta) for fold, theta in enumerate(thetas)]
            losses = [self.held_out_loss(fold, thetas[fold]) for fold in range(FOLDS)]
            means.append(np.average(losses, weights=self.weights))
            errors.append(np.std(losses, ddof=1) / FOLDS**0.5)
            coefs.append(frame.to_raw(thetas[ALL_ROWS])[0])
            best = int(np.argmin(means))
            worse = worse + 1 if means[-1] > means[best] + errors[best] else 0
            if worse == _PAST_THE_BEST:
                break
        loss, loss_se = np.array([means, errors]) * frame.y_scale * frame.y_scale
        return PenaltyPath(parameter, strengths[: len(loss)], loss, loss_se, np.array(coefs))


def fold_moments(rows: Rows, names: Sequence[str] | None) -> tuple[Gram | None, ...]:
    """One pass gives the Gram matrix of every fold, and so every fit of least squares."""
    return rows.total(partial(_fold_moments, names))


class MomentFolds(Folds):
    """Least squares, from the folds' moments alone. θ's intercept stays at zero."""

    n_strengths = 60

    def __init__(
        self, moments: Sequence[Gram | None], coordinates: Coordinates, intercept: bool
    ) -> None:
        self.coordinates = coordinates
        self.weights = np.array([part.weight if part else 0 for part in moments])
        parts = [part.as_fitted(intercept) for part in moments if part]
        rests = [reduce(add, parts[:k] + parts[k + 1 :], None) for k in range(FOLDS + 1)]
        self._held = [NormalEquations(part, coordinates) for part in parts]
        self._kept = [NormalEquations(rest, coordinates) for rest in rests if rest]
        self.start = np.zeros((1, len(coordinates.spread) + 1))
        self.pull = np.append(0, -2 * self._kept[-1].gram[-1, :-1])[None]
        self._spectrum = cache(lambda fold: np.linalg.eigh(self._kept[fold].gram[:-1, :-1]))

    def fit(self, fold: int, penalty: Penalty, start: Array) -> Array:
        equations, slopes = self._kept[fold], penalty[np.s_[1:]]
        gram = equations.gram
        if slopes.has_l1:
            weights = equations.lasso(slopes, start[0, 1:])[0]
        elif np.ptp(slopes.l2) == 0:
            values, vectors = self._spectrum(fold)
            weights = vectors @ (gram[-1, :-1] @ vectors / (values + slopes.l2))
        else:
            weights = np.linalg.solve(gram[:-1, :-1] + np.diag(slopes.l2), gram[-1, :-1])
        return np.append(0, weights)[None]

    def held_out_loss(self, fold: int, theta: Array) -> float:
        frame, held = self.coordinates.frame, self._held[fold]
        apart = held.moments.mean - self._kept[fold].moments.mean
        bias = (apart[:-1] / frame.x_scale) @ theta[0, 1:] - apart[-1] / frame.y_scale
        return held.at(theta[0, 1:])[0] + float(bias) ** 2


class RowFolds(Folds):
    """Any loss, by Newton's method on rows whose weight is zero where they are held out."""

    n_strengths = 28

    def __init__(self, objective: Objective) -> None:
        self.coordinates = objective.coordinates
        sides = [
            [objective.on(objective.rows.map(partial(_side, k, held))) for k in range(FOLDS)]
            for held in (True, False)
        ]
        self._held, self._kept = sides[0], [*sides[1], objective]
        if math.isfinite(objective.family.delta):
            tamed = partial(_tamed, objective.coordinates.frame)
            self._held = [replace(held, rows=held.rows.map(tamed)) for held in self._held]
        self.weights = np.array([held.weight for held in self._held])
        self.start = objective.flat_model()
        self.pull = objective.evaluate(self.start).gradient
        self._last: dict[int, Newton] = {}

    def fit(self, fold: int, penalty: Penalty, start: Array) -> Array:
        objective, last = replace(self._kept[fold], penalty=penalty), self._last.get(fold)
        if last is not None and last.point.theta is start:
            self._last[fold] = last.under(objective)
        else:
            self._last[fold] = Newton.at(objective, start, _PATH_TOL)
        return self._last[fold].approach().theta

    def held_out_loss(self, fold: int, theta: Array) -> float:
        return self._held[fold].evaluate(theta).loss


def _fold_moments(names: Sequence[str] | None, block: Block) -> tuple[Gram | None, ...]:
    folds = block.folds(FOLDS)
    members = [np.flatnonzero(folds == k) for k in range(FOLDS)]
    try:
        return tuple(Gram.of_block(block[rows]) if len(rows) else None for rows in members)
    except ValueError:
        block.refuse_non_finite(names)  # A fold does not know its rows' numbers.
        raise


def _side(fold: int, held: bool, block: Block) -> Block:
    return block.reweighted((block.folds(FOLDS) == fold) == held)


def _tamed(frame: Standardizer, block: Block) -> Block:
    """Where a loss is linear, bringing a target nearer lowers it alike for every strength."""
    reach = _WILD * frame.y_scale
    return replace(block, y=block.y.clip(frame.y_mean - reach, frame.y_mean + reach))
