"""Descent that needs no rate, for any F: limited-memory BFGS (Liu and Nocedal, 1989).

The gradient is corrected by the last steps and the changes of gradient that they caused, at O(d)
for each. Under l1 or bounds only the weights that are free to move take part, and none may cross a
kink in one step, as in OWL-QN (Andrew and Gao, 2007). With mini-batches, a stochastic epoch comes
before each such step.
"""

import numpy as np

from steepest.kernels.two_loop import two_loop
from steepest.passes.objective import Objective, Point
from steepest.solvers.conjugate import memory_for
from steepest.solvers.line_search import line_search
from steepest.solvers.method import Method
from steepest.solvers.svrg import Svrg
from steepest.types import Array

# Beyond this many pairs, the older ones describe a Hessian that has since changed.
_MOST_PAIRS = 100
# Weights leave a kink only once their squared subgradient is this many times that of the others
# (Dostál's proportioning). Each change in who is free spoils the pairs a little.
_PROPORTION = 3.0


class QuasiNewton(Method):
    def __init__(
        self, objective: Objective, start: Array, epochs: Svrg | None, pairs: int | None = None
    ) -> None:
        self.objective, self._epochs = objective, epochs
        self.name = f"{epochs.name} with L-BFGS" if epochs else "L-BFGS"
        self.point = objective.evaluate(start)
        shape = pairs or memory_for(objective, _MOST_PAIRS), start.size
        self._steps, self._changes, self._count = np.empty(shape), np.empty(shape), 0

    def advance(self, epoch: int) -> str | None:
        before = self.point
        if self._epochs:
            trial = self.objective.evaluate(self._epochs.run(self.objective, before))
            if trial.value < before.value:
                self._move_to(trial)
            else:
                self._epochs.rate /= 2
        self.descend()
        if self._epochs:
            self.rate = self._epochs.rate
        return "stalled" if self.point is before else None

    def descend(self) -> bool:
        """One step, by the pairs or failing that without them. False if neither lowers F."""
        if self._step(_PROPORTION):
            return True
        self._count = 0
        return self._step(0.0)

    def turn_to(self, objective: Objective, point: Point) -> None:
        """Go on under another penalty, with what is known of the loss's curvature."""
        self.objective, self.point = objective, point

    def _step(self, proportion: float) -> bool:
        point = self.point
        subgradient = self.objective.penalty.subgradient(point.theta, point.gradient)
        direction = self._direction(subgradient, self._free(subgradient, proportion))
        found = line_search(self.objective, point, direction, keep_signs=True)
        if found:
            self._move_to(found[0])
            moved = np.linalg.norm(self.point.theta - point.theta)
            self.rate = float(moved / np.linalg.norm(subgradient))
        return found is not None

    def _move_to(self, point: Point) -> None:
        step, slot = point.theta - self.point.theta, self._count % len(self._steps)
        change = point.gradient - self.point.gradient - self.objective.penalty.smooth_gradient(step)
        self._steps[slot], self._changes[slot] = step.ravel(), change.ravel()
        self.point, self._count = point, self._count + 1

    def _free(self, subgradient: Array, proportion: float) -> Array | None:
        """The weights that may move; None for all."""
        if self.objective.penalty.smooth:
            return None
        resting, squares = self.objective.penalty.at_kink(self.point.theta), np.square(subgradient)
        leaving = squares[resting].sum() >= proportion * squares[~resting].sum()
        return np.flatnonzero(~resting | ((subgradient != 0) & leaving))

    def _direction(self, subgradient: Array, free: Array | None) -> Array:
        objective, places = self.objective, slice(None) if free is None else free
        order = (self._count - 1 - np.arange(min(self._count, len(self._steps)))) % len(self._steps)
        ridge, part = (
            np.tile(2 * objective.penalty.l2, len(subgradient)),
            -subgradient.ravel()[places],
        )
        scale, notes = 1 / (objective.curvature + ridge.max()), np.empty((2, len(order)))
        two_loop(self._steps, self._changes, order, ridge, free, float(scale), notes, part)
        direction = np.zeros(subgradient.size)
        direction[places] = part
        return direction.reshape(subgradient.shape)
