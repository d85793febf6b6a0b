"""Descent that needs no rate, for any F: limited-memory BFGS (Liu and Nocedal, 1989).

The gradient is corrected by the last steps and the changes of gradient that they caused, at O(d)
for each. Under l1 or bounds only the weights that are free to move take part, and none may cross a
kink in one step, as in OWL-QN (Andrew and Gao, 2007). With mini-batches, a stochastic epoch comes
before each such step.
"""

from collections import deque

import numpy as np

from steepest.passes.objective import Objective, Point
from steepest.solvers.conjugate import memory_for
from steepest.solvers.line_search import line_search
from steepest.solvers.method import Method
from steepest.solvers.svrg import Svrg
from steepest.types import Array

# Beyond this many pairs, the older ones describe a Hessian that has since changed.
_MOST_PAIRS = 100


class QuasiNewton(Method):
    def __init__(self, objective: Objective, start: Array, epochs: Svrg | None) -> None:
        self.objective, self._epochs = objective, epochs
        self.name = f"{epochs.name} with L-BFGS" if epochs else "L-BFGS"
        self.point = objective.evaluate(start)
        self._pairs: deque[tuple[Array, Array]] = deque(maxlen=memory_for(objective, _MOST_PAIRS))

    def advance(self, epoch: int) -> str | None:
        before = self.point
        if self._epochs:
            trial = self.objective.evaluate(self._epochs.run(before))
            if trial.value < before.value:
                self._move_to(trial)
            else:
                self._epochs.rate /= 2
        if not self._descend():
            self._pairs.clear()
            self._descend()
        if self._epochs:
            self.rate = self._epochs.rate
        return "stalled" if self.point is before else None

    def _descend(self) -> bool:
        point = self.point
        subgradient = self.objective.penalty.subgradient(point.theta, point.gradient)
        found = line_search(self.objective, point, self._direction(subgradient), keep_signs=True)
        if found:
            self._move_to(found[0])
            self.rate = float(np.linalg.norm(self._pairs[-1][0]) / np.linalg.norm(subgradient))
        return found is not None

    def _move_to(self, point: Point) -> None:
        step, change = point.theta - self.point.theta, point.gradient - self.point.gradient
        self._pairs.append((step.ravel(), change.ravel()))
        self.point = point

    def _direction(self, subgradient: Array) -> Array:
        """The two-loop recursion, on the weights that are free to move."""
        free: Array | slice = slice(None)
        if not self.objective.penalty.smooth:
            held = self.objective.penalty.at_kink(self.point.theta) & (subgradient == 0)
            free = np.flatnonzero(~held)
        scaled = -subgradient.ravel()[free]
        seen = [(step[free], change[free]) for step, change in self._pairs]
        pairs = [(s, y, c) for s, y in seen if (c := s @ y) > 1e-12 * (s @ s * (y @ y)) ** 0.5]
        amounts = []
        for step, change, curvature in reversed(pairs):
            amounts.append(step @ scaled / curvature)
            scaled -= amounts[-1] * change
        if pairs:
            scaled *= pairs[-1][2] / (pairs[-1][1] @ pairs[-1][1])
        else:
            scaled /= self.objective.curvature + 2 * self.objective.penalty.l2.max()
        for (step, change, curvature), amount in zip(pairs, reversed(amounts), strict=True):
            scaled += (amount - change @ scaled / curvature) * step
        direction = np.zeros(subgradient.size)
        direction[free] = scaled
        return direction.reshape(subgradient.shape)
