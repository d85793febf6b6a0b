"""Rows, loss, penalty and coordinates together: all that an iterative solver sees.

Weights θ are outputs × (1 + columns), intercept first, in the coordinates' `frame`.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from steepest.linalg.lanczos import extreme_eigenvalues
from steepest.objective import GAP_FLOOR
from steepest.objective.coordinates import Coordinates
from steepest.objective.families import Family, Squared
from steepest.objective.penalties import Penalty
from steepest.passes import duals, gradients, hessians
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.rows.standardized import Folding
from steepest.rows.storage import Arrangement
from steepest.types import Array

Result = TypeVar("Result")

_tokens = itertools.count()


@dataclass(eq=False, slots=True)
class Point:
    """The objective at some weights."""

    theta: Array
    loss: float
    """The mean loss."""
    value: float
    """F: the mean loss and the penalty."""
    size: float
    """F as the gap's denominator counts it."""
    gradient: Array
    """Of everything but the l1 term."""
    mistakes: tuple[float, int] = (0.0, 0)
    """The weight and the number of the rows whose loss has a slope."""
    scoring: gradients.Scoring | None = None
    """None if the figures were inferred, not measured on the rows."""

    def penalized(self, penalty: Penalty) -> "Point":
        """With that penalty added to F."""
        added, ridge = penalty.value(self.theta), penalty.smooth_gradient(self.theta)
        return replace(
            self, value=self.value + added, size=self.size + added, gradient=self.gradient + ridge
        )


@dataclass
class Cost:
    """Passes over the rows so far. One over a sample counts as its share."""

    passes: float = 0.0


@dataclass(frozen=True)
class Objective:
    rows: Rows
    family: Family
    penalty: Penalty
    coordinates: Coordinates
    weight: float
    """The sum of the rows' weights."""
    intercept: bool
    constant: Array = field(default_factory=lambda: np.zeros(1))
    """For each output, the best intercept when all slopes are zero."""
    baseline: float = 1.0
    """F₀, the size of F there."""
    null_curvature: float = 1.0
    """The mean curvature there, for a loss that has no most."""
    cost: Cost = field(default_factory=Cost)
    share: float = 1.0
    """How much of the whole table these rows are."""
    rough: bool = False
    """Passes may run in single precision. They find the way, and prove nothing."""
    eliminated: Arrangement | None = None
    """The categories whose levels are kept out of the Hessian matrix."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.constant), self.rows.n_columns + 1

    @cached_property
    def quadratic(self) -> bool:
        return self.family.quadratic and self.penalty.smooth

    @property
    def may_lack_minimum(self) -> bool:
        return self.family.likelihood and not self.penalty.coercive

    @property
    def curvature(self) -> float:
        """The loss's curvature as far as one number can tell it, to set the size of steps."""
        most = self.family.max_curvature
        return most if 0 < most < math.inf else self.null_curvature

    def flat_model(self) -> Array:
        theta = np.zeros(self.shape)
        theta[:, 0] = self.constant
        return self.penalty.project(theta)

    def denominator(self, point: Point, excess: float = 0.0) -> float:
        """What F − F* is divided by to give the gap, if it is `excess`."""
        return max(point.size - excess, GAP_FLOOR * self.baseline)

    def evaluate(self, theta: Array) -> Point:
        """One pass for the loss and its gradient."""
        scoring = self._scoring_at(theta)
        (loss, capped, wrong_weight, wrong), total = self.total(scoring.gradient)
        loss, size, mistakes = loss / self.weight, capped / self.weight, (wrong_weight, wrong)
        point = Point(
            theta,
            loss,
            loss,
            size,
            self.mean_gradient(total),
            mistakes,
            None if self.rough else scoring,
        )
        return point.penalized(self.penalty) if self.penalty else point

    def hessian_product(self, point: Point | None, direction: Array) -> Array:
        """One pass for the loss's Hessian times a direction. A quadratic loss needs no point."""
        folded = self._folding.fold(direction)
        return self.mean_gradient(self.total(partial(self._scoring(point).hessian_product, folded)))

    def hessian_diagonal(self, point: Point) -> Array:
        return self.total(self._scoring(point).hessian_diagonal) / self.weight

    def hessian(self, point: Point | None, basis: Array | None = None) -> Array:
        """The loss's Hessian in the flattened θ, or basisᵀ·Hessian·basis to full precision."""
        return self.total(partial(hessians.hessian, self._scoring(point), basis)) / self.weight

    def hessian_of_columns(self, point: Point, columns: Array) -> Array:
        """Its part for the intercepts and some columns."""
        scoring = self._scoring(point)
        return self.total(partial(hessians.hessian_of_columns, scoring, columns)) / self.weight

    def extreme_curvatures(self, steps: int) -> tuple[float, float]:
        """The Hessian's least eigenvalue above zero and its largest, for a quadratic loss."""
        return extreme_eigenvalues(partial(self.hessian_product, None), self.shape, steps)

    def intercept_hessian(self, point: Point) -> Array:
        return self.rows.total(partial(duals.intercept_hessian, self._scoring(point))) / self.weight

    def total(self, function: Callable[[Block], Result]) -> Result:
        self.cost.passes += self.share
        return self.rows.total(function)

    def residuals(self, theta: Array) -> Array:
        """Target less score for every row, in `frame`. For samples that fit in memory."""
        found = self.total(partial(gradients.residuals, self._folding, self._folding.fold(theta)))
        return np.concatenate(found)

    def on(self, rows: Rows) -> "Objective":
        """The same problem on some of its rows, or with other weights."""
        if rows is self.rows:
            return self
        share = self.share * rows.n_rows / self.rows.n_rows
        return replace(self, rows=rows, weight=rows.total(Block.total_weight), share=share)

    def with_columns(self, columns: Array) -> "Objective":
        return replace(
            self,
            rows=self.rows.with_columns(columns),
            penalty=self.penalty[np.append(0, columns + 1)],
            coordinates=self.coordinates.with_columns(columns),
            share=self.share * len(columns) / self.rows.n_columns,
            eliminated=None,
        )

    def least_squares(self) -> "Objective":
        """Plain least squares on the same rows, whose Hessian (2/n)·AᵀA bounds every other."""
        penalty = self.coordinates.penalty(0, 0)
        return replace(self, family=Squared(), penalty=penalty, constant=np.zeros(1))

    @cached_property
    def _folding(self) -> Folding:
        # BLAS reads rows in place only if their means, too, are allowed for in the sums.
        return Folding(self.coordinates.frame, self.rows.sparse or self.shape[0] > 1)

    def _scoring(self, point: Point | None) -> gradients.Scoring:
        if point is not None and point.scoring is not None:
            return point.scoring
        theta = np.zeros(self.shape) if point is None else point.theta
        return self._scoring_at(theta)

    def _scoring_at(self, theta: Array) -> gradients.Scoring:
        folded = self._folding.fold(theta)
        return gradients.Scoring(self._folding, self.family, folded, next(_tokens), self.rough)

    def mean_gradient(self, total: Array) -> Array:
        """From a folded sum over the rows, which it may overwrite."""
        total = self._folding.unfold(total)
        total /= self.weight
        if not self.intercept:
            total[:, 0] = 0
        return total
