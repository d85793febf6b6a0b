"""Gradient descent with a rate chosen by hand, exactly as the textbook has it.

    θ ← prox(θ − rate·mean gradient of the batch)

The weights live in the coordinates in which F is stated, so a run can be checked by hand.
"""

import math
from functools import cached_property

import numpy as np

from steepest.objective.penalties import Penalty, proximal
from steepest.objective.standardizer import Standardizer
from steepest.passes.objective import Objective, Point
from steepest.passes.stepping import Periodic, Schedule, Stepper, row_numbers, shuffle
from steepest.settings import Epochs
from steepest.solvers.driver import Recorder
from steepest.solvers.method import Method
from steepest.types import Array

# Growth of F over its start that chance does not bring about, though a decaying rate may undo it.
_RUNAWAY = 1e3
# Growth that nothing undoes, because the digits of the answer are gone or overflow is next.
_HOPELESS = 1e100
_FURTHEST_LOOK = 100_000


class Diverged(Exception):
    """The epoch just taken cannot be recovered from. The caller adds the diagnosis."""


class RowByRow(Method):
    """What the textbook algorithm and the perceptron share: an epoch of steps through the rows."""

    def __init__(
        self, objective: Objective, settings: Epochs, start: Array, batch: int, recorder: Recorder
    ) -> None:
        self.objective, self._settings, self._recorder = objective, settings, recorder
        self._theta, self._batch, self._steps = start.copy(), batch, 0
        self._frame = objective.coordinates.stated
        self._rng = np.random.default_rng(settings.random_state) if settings.shuffle else None
        l1 = np.full(start.shape[1], float(settings.l1))
        l1[0] = 0
        self._penalty = Penalty(l1, np.zeros_like(l1))

    def weights(self) -> tuple[Array, Standardizer]:
        return self._theta[: self.objective.shape[0]], self._frame

    def _walk(self) -> int:
        """One epoch at `self.rate`. Returns the number of rows that moved the weights."""
        objective, penalty, updates = self.objective, self._penalty, 0
        objective.cost.passes += 1
        gain, ridge = objective.rows.n_rows / objective.weight, float(self._settings.l2)
        period = 1 if penalty.has_l1 else 2**62
        periodic = Periodic(period, np.zeros(objective.shape), penalty.l1, penalty.l2)
        summing, watching = (
            len(self._theta) > objective.shape[0],
            self._recorder.keep_path == "update",
        )
        for piece in objective.rows.pieces(self._rng):
            order = shuffle(row_numbers(piece), self._rng)
            stride = self._batch if watching else len(order)
            for first in range(0, len(order), stride):
                lot, clock = order[first : first + stride], self._steps if summing else -1
                schedule = Schedule(
                    self._batch, self.rate, 0.0, gain, ridge, objective.intercept, clock
                )
                moved = self._stepper.walk(piece, lot, self._theta, schedule, periodic)
                self._steps, updates = self._steps + len(lot), updates + moved
                if watching and (moved or objective.penalty):
                    self._recorder.keep(*RowByRow.weights(self))
        return updates

    def _evaluate(self, theta: Array) -> Point:
        return self.objective.evaluate(self.objective.coordinates.to_frame(theta.copy()))

    @cached_property
    def _stepper(self) -> Stepper:
        objective = self.objective
        loss = objective.family._replace(delta=objective.family.delta * objective.coordinates.unit)
        return Stepper(self._frame, loss, objective.shape[0], objective.rows.sparse)


class Textbook(RowByRow):
    def __init__(
        self, objective: Objective, settings: Epochs, start: Array, batch: int, recorder: Recorder
    ) -> None:
        super().__init__(objective, settings, start, batch, recorder)
        self._start, self._whole = start, batch >= objective.rows.n_rows
        self._last_value = math.inf
        kind = "batch" if self._whole else "stochastic" if batch == 1 else "mini-batch"
        self.name = f"{kind} gradient descent"
        if self._whole:
            self._arrive()

    def advance(self, epoch: int) -> None:
        self.rate = self._settings.rate(epoch)
        before = self.point if self._whole else None
        if self._whole:
            # The pass that measured the loss has left the one batch's gradient.
            self._theta = self._theta - self.rate * self._gradient
            if self._penalty.has_l1:
                self._theta = proximal(self._theta, self.rate * self._penalty.l1, 0)
            if self._recorder.keep_path == "update":
                self._recorder.keep(*self.weights())
        else:
            self._walk()
        step = self._gradient if self._whole else None
        self._arrive()
        if not math.isfinite(self.point.value) or self._cannot_recover(epoch, before, step):
            raise Diverged
        self._last_value = self.point.value

    def stated_gradient(self) -> Array:
        return self._penalty.subgradient(self._theta, self._gradient)

    def _arrive(self) -> None:
        self.point = self._evaluate(self._theta)
        self._gradient = self.objective.coordinates.stated_gradient(self.point.gradient)

    def _cannot_recover(self, epoch: int, before: Point | None, step: Array | None) -> bool:
        objective, value, settings = self.objective, self.point.value, self._settings
        if before is not None and step is not None and objective.quadratic:
            if value <= before.value + 1e-9 * objective.denominator(before):
                return False
            # The curvature along the step is at most the largest, so this errs towards hope.
            curvature = np.vdot(step, step - self._gradient) / np.vdot(step, step) / self.rate
            coming = np.arange(epoch, min(settings.max_epochs, epoch + _FURTHEST_LOOK))
            growth = 2 * np.log(np.abs(1 - settings.rate(coming) * curvature)).cumsum()
            return bool(growth.max() > math.log(_HOPELESS) or growth[-1] > 0)

        if value <= _RUNAWAY * objective.baseline or value <= _RUNAWAY * self._start_value:
            return False
        if objective.family.lipschitz and self.rate * float(settings.l2) <= 1:
            return False
        if value > _HOPELESS * self._start_value or epoch + 1 == settings.max_epochs:
            return True
        # One far row can throw the loss up for an epoch; two in a row are no accident.
        return not settings.decays and _RUNAWAY * self._start_value < self._last_value < math.inf

    @cached_property
    def _start_value(self) -> float:
        return max(self._evaluate(self._start).value, self.objective.baseline)
