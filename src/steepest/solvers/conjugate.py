"""Descent that needs no rate, for a quadratic F: conjugate directions.

Each epoch proposes a direction: the gradient, or where a stochastic epoch ended. It is made
conjugate to those before, one pass finds the curvature along it, and F is minimized over them all.
The new loss and gradient follow exactly, since F is quadratic.
"""

import numpy as np

from steepest.passes.objective import Objective, Point
from steepest.solvers.method import Method
from steepest.solvers.svrg import Svrg
from steepest.types import Array

# Inferred figures lose a digit for each one that F falls by, so they are measured again this often.
_REMEASURE = 1e-6
# A direction with less curvature than this for its length is rounding in the null space.
_FLAT = 1e-20
# Remembered directions may cost as much work as a pass, or as this many values, which take no
# time that shows. They take at most 64 MB, unless that leaves too few to be of use.
_FREE_VALUES, _MOST_VALUES, _FEWEST = 2**19, 2**22, 5
# What is left of a proposal, below this share of it, is the rounding of the directions before.
_NOTHING_NEW = 1e-8


def memory_for(objective: Objective, most: int, moving: int | None = None) -> int:
    """How many directions to remember, if so many weights move; by default all."""
    size = objective.shape[0] * objective.shape[1]
    affordable = max(objective.rows.n_values, _FREE_VALUES) // (2 * (moving or size))
    return int(max(min(affordable, _MOST_VALUES // size, most), _FEWEST))


class Conjugate(Method):
    def __init__(self, objective: Objective, start: Array, epochs: Svrg | None) -> None:
        self.objective, self._epochs = objective, epochs
        self.name = f"{epochs.name} with conjugate directions" if epochs else "conjugate gradients"
        self.point = objective.evaluate(start)
        self._measured = self.point.value
        # Directions scaled to unit curvature, and the Hessian times each.
        self._directions = np.empty((memory_for(objective, start.size), start.size))
        self._images = np.empty_like(self._directions)
        self._count = 0

    def advance(self, epoch: int) -> str | None:
        point = self.point
        proposal = point.gradient
        if self._epochs:
            proposal = self._epochs.run(self.objective, point) - point.theta
        if not self._add(proposal):
            # The directions have used up the space, and their rounding is all that is left.
            self.confirm()
            self._count = 0
            if not self._add(self.point.gradient):
                return "stalled"
        self._minimize()
        if self.point.loss < _REMEASURE * self._measured:
            self.confirm()
            self._measured = self.point.value
        return None

    def _add(self, proposal: Array) -> bool:
        directions, images = self._directions[: self._count], self._images[: self._count]
        direction = proposal.ravel()
        for _ in range(2):  # Once leaves an error that grows with the condition number.
            direction = direction - (images @ direction) @ directions
        length = np.linalg.norm(direction)
        if not length > _NOTHING_NEW * np.linalg.norm(proposal):
            return False
        unit = (direction / length).reshape(proposal.shape)
        image = self.objective.hessian_product(None, unit)
        image += self.objective.penalty.smooth_gradient(unit)
        curvature = np.vdot(unit, image)
        if not curvature > _FLAT:
            return False
        slot = self._count % len(self._directions)
        self._directions[slot] = unit.ravel() / np.sqrt(curvature)
        self._images[slot] = image.ravel() / np.sqrt(curvature)
        self._count += 1
        return True

    def _minimize(self) -> None:
        point, shape = self.point, self.objective.shape
        amounts = -self._directions[: self._count] @ point.gradient.ravel()
        move = (amounts @ self._directions[: self._count]).reshape(shape)
        gradient = point.gradient + (amounts @ self._images[: self._count]).reshape(shape)
        value = point.value + float(np.vdot(point.gradient + gradient, move)) / 2
        theta = point.theta + move
        self.point = Point(
            theta, value - self.objective.penalty.value(theta), value, value, gradient
        )
        steepness = float(np.linalg.norm(point.gradient)) or 1.0
        self.rate = self._epochs.rate if self._epochs else float(np.linalg.norm(move) / steepness)
