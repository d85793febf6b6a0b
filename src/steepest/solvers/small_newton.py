"""Newton's plain steps on a standardized copy of a small table.

On such a table a pass, a model and a line search are mostly Python. As long as all goes well, a
step here is a handful of calls. At the first sign of trouble the general method takes over.
"""

import numpy as np

from steepest.passes.duals import terms_at
from steepest.passes.objective import Objective, Point
from steepest.rows.base import MemoryRows
from steepest.solvers.method import Method
from steepest.solvers.models import QuadraticModels
from steepest.solvers.newton import Newton
from steepest.solvers.quadratic import MatrixModel
from steepest.types import Array

# A copy of so many values (4 MB) stays in the cache, and with so many columns is factored at once.
_MOST_VALUES, _MOST_COLUMNS = 2**19, 100
# A Cholesky pivot below this share of its diagonal entry is a column that is nearly collinear.
_WEAK_PIVOT = 1e-6
# A step that must be halved more often than this needs damping.
_HALVINGS = 4
# So many rows stay in a core's own cache between being scaled and being multiplied.
_TILE_ROWS = 256


class SmallNewton(Method):
    name = Newton.name
    second_order = True

    @staticmethod
    def applies(objective: Objective) -> bool:
        rows, (outputs, width) = objective.rows, objective.shape
        if not (isinstance(rows, MemoryRows) and isinstance(rows.blocks[0].y, np.ndarray)):
            return False
        small = width <= _MOST_COLUMNS and width < rows.n_rows <= _MOST_VALUES // width
        special = objective.eliminated or len(objective.coordinates.wild)
        plain = objective.family.likelihood and objective.penalty.smooth and objective.intercept
        return small and outputs == 1 and plain and not special

    def __init__(self, models: QuadraticModels, start: Array) -> None:
        self.objective, self._models = models.objective, models
        block, frame = next(self.objective.rows.pieces(None)), self.objective.coordinates.frame
        self._rows = np.empty((len(block), start.size))
        np.subtract(block.dense(), frame.x_mean, out=self._rows[:, 1:])
        self._rows[:, 0] = 1
        self._rows *= np.append(1, frame.inverse)
        weight = np.ones(len(block)) if block.weight is None else block.weight
        self._y, self._shares, self._offset = block.y, weight / self.objective.weight, block.offset
        self._general: Newton | None = None
        self._arrive(*self._evaluate(start))

    def advance(self, epoch: int) -> str | None:
        if self._general is None:
            if self._step():
                return None
            self.confirm()
            self._general = Newton(self._models, self.point)
        ended, general = self._general.advance(epoch), self._general
        self.point, self.rate, self.expected = general.point, general.rate, general.expected
        return ended

    def confirm(self) -> None:
        if self.point.scoring is None:
            super().confirm()
            if self._move is not None:
                self._models.latest = MatrixModel(self.objective, self.point, self._hessian)

    def _step(self) -> bool:
        if self._move is None or self.point.scoring is not None:  # Then a proof has failed.
            return False
        for halvings in range(_HALVINGS):
            self.rate = 0.5**halvings
            trial, curvature = self._evaluate(self.point.theta + self.rate * self._move)
            if trial.value < self.point.value:
                self._arrive(trial, curvature)
                return True
        return False

    def _evaluate(self, theta: Array) -> tuple[Point, Array]:
        """The point, and each row's share of the curvature there."""
        objective, z = self.objective, self._rows @ theta[0]
        objective.cost.passes += 1
        if self._offset is not None:
            z += self._offset
        values, at = terms_at(objective.family, self._y, z[:, None])
        assert values is not None
        loss = float(self._shares @ values)
        gradient = (self._shares * at.derivative[:, 0]) @ self._rows
        point = Point(theta, loss, loss, loss, gradient[None]).penalized(objective.penalty)
        return point, self._shares * at.curvature[:, 0]

    def _arrive(self, point: Point, curvature: Array) -> None:
        self.point, self._hessian, roots = point, np.zeros((point.theta.size,) * 2), curvature**0.5
        for first in range(0, len(roots), _TILE_ROWS):
            tile = self._rows[first : first + _TILE_ROWS] * roots[first : first + _TILE_ROWS, None]
            self._hessian += tile.T @ tile
        self.objective.cost.passes += 1
        matrix = self._hessian + np.diag(2 * self.objective.penalty.l2)
        self._move: Array | None = None
        self.expected = np.inf
        try:
            pivots = np.linalg.cholesky(matrix).diagonal() ** 2
        except np.linalg.LinAlgError:
            return
        if (pivots > _WEAK_PIVOT * matrix.diagonal()).all():
            self._move = -np.linalg.solve(matrix, point.gradient[0])
            self.expected = -float(self._move @ point.gradient[0]) / 2
