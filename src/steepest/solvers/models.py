"""Which quadratic model of F a run uses. Newton's method and the proof share what is formed."""

import math
from functools import cached_property

from steepest.passes.objective import Objective, Point
from steepest.solvers.elimination import EliminationModel
from steepest.solvers.kinked import least_value
from steepest.solvers.matrix_free import ProductModel
from steepest.solvers.quadratic import MatrixModel, Step, matrix_price

# Room for the rounding in a bound's own computation.
MARGIN = 1.01
FAIR_PRICE = 60
"""A solve by products takes up to about this many passes; a dearer matrix is not worth forming."""

QuadraticModel = MatrixModel | EliminationModel | ProductModel


class QuadraticModels:
    """Keeps the latest model and Newton step of a run that is to reach a gap of `tol`."""

    def __init__(self, objective: Objective, tol: float) -> None:
        self.objective, self.tol = objective, tol
        self.price = math.inf if objective.eliminated else matrix_price(objective)
        # Without a penalty, only a matrix can prove anything.
        needed = math.isfinite(self.price) and not objective.penalty.coercive
        self.by_matrix = self.price <= FAIR_PRICE or needed
        self.latest: QuadraticModel | None = None
        self._step: tuple[Point, Step] | None = None

    @cached_property
    def least_value(self) -> float:
        """A bound below F*, for a kinked loss, of which a quadratic model sees nothing."""
        return least_value(self.objective, self.tol / 10)

    def allowed(self, point: Point) -> float:
        """The most that F − F* may be."""
        return self.tol * self.objective.denominator(point) / MARGIN**2

    def settled(self, point: Point, expected: float) -> bool:
        """Whether a guess at F − F* is low enough that a proof is likely to hold.

        A bound is looser than the guess, and a failed proof costs more than a step.
        """
        return expected * (1 if self.objective.family.quadratic else 3) <= self.allowed(point)

    def at(self, point: Point) -> QuadraticModel:
        model = self.latest
        if isinstance(model, ProductModel) and model.products > self.price:
            self.by_matrix, model = True, None
        lasting = self.objective.family.quadratic and not isinstance(model, ProductModel)
        if model is None or not (model.point is point or lasting):
            self.latest = model = None  # The old one's memory is free for the new.
            wide = EliminationModel if self.objective.eliminated else ProductModel
            self.latest = model = (MatrixModel if self.by_matrix else wide)(self.objective, point)
        return model

    def matrix(self, point: Point) -> MatrixModel:
        """The model at the point as a matrix, whatever it costs."""
        if not self.has_matrix:
            self.by_matrix, self.latest = True, None
        model = self.at(point)
        assert isinstance(model, MatrixModel)
        return model

    def step(self, point: Point, damping: float = 0.0) -> Step:
        """Newton's step from the point."""
        if damping:
            return self.at(point).step(point, self.allowed(point), damping)
        if self._step is None or self._step[0] is not point:
            self._step = point, self.at(point).step(point, self.allowed(point))
        return self._step[1]

    @property
    def has_matrix(self) -> bool:
        return isinstance(self.latest, MatrixModel)

    def knows_matrix(self, point: Point) -> bool:
        return isinstance(self.latest, MatrixModel) and self.latest.point is point

    def knows_step(self, point: Point) -> bool:
        return self._step is not None and self._step[0] is point
