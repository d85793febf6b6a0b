"""Preconditioned L-BFGS for many outputs under a ridge, where a Hessian costs more than the fit.

Each output's Hessian is taken to be c·C + 2·l2, with C the second moments of a sample's columns and
c that output's curvature in the null model. Passes run in single precision for as long as they show
the way. The ridge makes F strongly convex in the slopes, so the gradient alone proves the gap.
"""

from collections import deque
from dataclasses import replace
from functools import partial

import numpy as np

from steepest.linalg.factor import MATRIX_LIMIT
from steepest.linalg.lbfgs import Pair, inverse_times
from steepest.passes.duals import NewtonDual, terms_at
from steepest.passes.objective import Objective, Point
from steepest.rows.standardized import standardized_gram
from steepest.solvers.line_search import line_search
from steepest.solvers.matrix_free import ProductModel
from steepest.solvers.method import Method
from steepest.solvers.models import QuadraticModels
from steepest.types import Array

# Up to this price of a Hessian, in passes, Newton's few steps are quicker.
_CHEAP_HESSIAN = 25
# Older pairs than these cost more to apply than the passes that they save.
_PAIRS = 20
# Rows for each column at which a sample's moments are within a factor of two in every direction.
_SAMPLE_ROWS = 12
# After this many times the price of a Hessian, or so many passes, the Hessian is needed after all:
# for Newton's steps or, in descent, for a tighter proof.
_PATIENCE, _MOST_PASSES = 3, 400
# Single precision shows no way along a step that gains less than this share of F.
_SINGLE_GAIN = 1e-12
# A direct solver's budget counts Newton steps, each worth about so many of these.
_STEPS_AN_EPOCH = 5


def suits(models: QuadraticModels) -> bool:
    objective, penalty = models.objective, models.objective.penalty
    plain = penalty.smooth and penalty.coercive and not len(objective.coordinates.wild)
    return objective.shape[0] > 1 and plain and models.price > _CHEAP_HESSIAN


class Preconditioner:
    """(c·C + Λ)⁻¹ for each output's c, from one eigendecomposition of Λ^-½·C·Λ^-½."""

    def __init__(self, objective: Objective) -> None:
        rows, (outputs, width), family = objective.rows, objective.shape, objective.family
        at = terms_at(family, np.zeros(1), objective.constant[None])[1]
        self._curvature = family.hessian_diagonal(at.curvature).T
        self._root = (2 * objective.penalty.l2[1:]) ** -0.5
        values, self._vectors = np.square(objective.coordinates.spread * self._root), None
        if width <= MATRIX_LIMIT and width * width <= rows.n_values * outputs / width:
            sample = objective.on(rows.sample(_SAMPLE_ROWS * width))
            gram = sample.total(partial(standardized_gram, objective.coordinates.frame))
            gram = gram[1:, 1:] / max(sample.weight, 1e-300) * self._root * self._root[:, None]
            # A sample misses rare levels, and must not take them for flat.
            gram[np.diag_indices(width - 1)] += values / sample.rows.n_rows
            gram[np.diag_indices(width - 1)] = np.maximum(gram.diagonal(), values)
            values, vectors = np.linalg.eigh(gram)
            self._vectors = vectors.astype(np.float32)
        self._inverse = 1 / (1 + self._curvature * values.clip(0))

    def __call__(self, vector: Array) -> Array:
        given = vector.reshape(len(self._curvature), -1)
        slopes, vectors = given[:, 1:] * self._root, self._vectors
        if vectors is None:
            slopes *= self._inverse
        else:
            size = float(np.abs(slopes).max()) or 1.0
            rotated = (slopes / size).astype(np.float32) @ vectors
            slopes = (rotated * self._inverse).astype(np.float32) @ vectors.T * np.float64(size)
        return np.hstack([given[:, :1] / self._curvature, slopes * self._root]).ravel()


class ManyClasses(Method):
    name = "preconditioned L-BFGS"

    def __init__(self, models: QuadraticModels, start: Array, direct: bool) -> None:
        """A `direct` solver takes several steps an epoch, and gives up for Newton's method."""
        self.objective, self._models, self._direct = models.objective, models, direct
        self._surface = replace(self.objective, rough=True)
        self._precondition = Preconditioner(self.objective)
        self._pairs: deque[Pair] = deque(maxlen=_PAIRS)
        self._scale = 1.0
        self.point = self._surface.evaluate(start)

    def advance(self, epoch: int) -> str | None:
        self.dual = self.expected = None
        for _ in range(_STEPS_AN_EPOCH if self._direct else 1):
            if not self._step() or (self._direct and self._slow):
                return "stalled"
            if not self._slow:
                self.expected = self._bound() / 3  # It needs none of the allowance for a guess.
                if self._models.settled(self.point, self.expected):
                    break
        return None

    @property
    def _slow(self) -> bool:
        return self.objective.cost.passes > min(_PATIENCE * self._models.price, _MOST_PASSES)

    def confirm(self) -> None:
        """The dual point is the derivatives, moved as by a Newton step in the intercepts alone."""
        super().confirm()
        point, scoring = self.point, self.point.scoring
        if scoring is not None and self.dual is None and (self._direct or not self._slow):
            move = ProductModel(self.objective, point).correction(point.theta, point.gradient)
            self.dual = NewtonDual(scoring, (scoring.folding.fold(move),))

    def _step(self) -> bool:
        """False if no further step can help."""
        before = self.point
        move = -inverse_times(self._pairs, before.gradient.ravel(), self._initial)
        gain = -float(move @ before.gradient.ravel()) / 2
        found = line_search(self._surface, before, move.reshape(before.theta.shape))
        if found:
            self._move_to(*found)
        if self._surface.rough and (not found or gain < _SINGLE_GAIN * before.value):
            self._surface = self.objective
            self.point = self.objective.evaluate(self.point.theta)
        elif not found:
            if not self._pairs:
                return False
            self._pairs.clear()
        return True

    def _bound(self) -> float:
        """‖gradient‖²/(4·l2), once solving for the intercepts has moved the slopes' gradient.

        It moves by the intercept's times the distance of a class's mean row from the centre, which
        is of the order of 1.
        """
        squares, inverse = np.square(self.point.gradient), 1 / (4 * self.objective.penalty.l2[1:])
        own, moved = squares[:, 1:].sum(axis=0) @ inverse, 2 * squares[:, 0].sum() * inverse.mean()
        return float(own**0.5 + moved**0.5) ** 2

    def _initial(self, vector: Array) -> Array:
        return self._scale * self._precondition(vector)

    def _move_to(self, point: Point, length: float) -> None:
        step, change = point.theta - self.point.theta, point.gradient - self.point.gradient
        if pair := Pair.of(step.ravel(), change.ravel()):
            self._pairs.append(pair)
            self._scale = pair.curvature / float(pair.change @ self._precondition(pair.change))
        self.point, self.rate = point, length
