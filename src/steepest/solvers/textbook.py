"""Gradient descent with a rate chosen by hand, exactly as the textbook has it.

    θ ← prox(θ − rate·update(mean gradient of the batch))

The ridge is part of the gradient; l1 and bounds are the proximal step. The weights live in the
coordinates in which F is stated, so a run can be checked by hand.
"""

import math
from functools import cached_property

import numpy as np

from steepest.kernels.steps import Periodic, Schedule, Updated, Variant
from steepest.objective import optimizers
from steepest.objective.penalties import proximal
from steepest.objective.standardizer import Standardizer
from steepest.passes.objective import Objective, Point
from steepest.passes.stepping import Stepper, amortized_period, as_rows, row_numbers, shuffle
from steepest.settings import Descent, Epochs
from steepest.solvers.driver import Recorder
from steepest.solvers.method import Method
from steepest.types import Array

# Growth of F over its start that chance does not bring about, though a decaying rate may undo it.
_RUNAWAY = 1e3
# Growth that nothing undoes, because the digits of the answer are gone or overflow is next.
_HOPELESS = 1e100
# Whether a decaying rate will undo growth is worked out for at most this many epochs.
_FURTHEST_LOOK = 100_000
# A run that is sure to diverge goes on until that shows in its history, or for this many epochs.
_EPOCHS_TO_SHOW = 10
# On sparse rows with more columns than this, a ridge that differs by column waits between steps.
_WIDE = 1000


class Diverged(Exception):
    """The epoch just taken cannot be recovered from. The caller adds the diagnosis."""


class RowByRow(Method):
    """What the textbook algorithm and the perceptron share: an epoch of steps through the rows."""

    _variant, _ridge = Variant(), 0.0

    def __init__(
        self, objective: Objective, settings: Epochs, start: Array, batch: int, recorder: Recorder
    ) -> None:
        self.objective, self._settings, self._recorder = objective, settings, recorder
        self._theta, self._batch, self._steps = start.copy(), batch, 0
        self._frame = objective.coordinates.stated
        self._rng = np.random.default_rng(settings.random_state) if settings.shuffle else None

    def weights(self) -> tuple[Array, Standardizer]:
        return self._theta[: self.objective.shape[0]], self._frame

    def _walk(self) -> int:
        """One epoch at `self.rate`. Returns the number of rows that had a gradient."""
        objective, updates = self.objective, 0
        objective.cost.passes += 1
        gain, watching = (
            objective.rows.n_rows / objective.weight,
            self._recorder.keep_path == "update",
        )
        schedule = Schedule(self._batch, self.rate, objective.intercept, gain, self._ridge)
        for piece in objective.rows.pieces(self._rng):
            order = shuffle(row_numbers(piece), self._rng)
            stride = self._batch if watching else len(order)
            for first in range(0, len(order), stride):
                lot, schedule = order[first : first + stride], schedule._replace(taken=self._steps)
                moved = self._stepper.walk(piece, lot, self._theta, schedule, self._variant)
                self._steps, updates = self._steps - (-len(lot) // self._batch), updates + moved
                if watching and (moved or objective.penalty or self._variant.updated):
                    self._recorder.keep(*self.weights())
        return updates

    def _evaluate(self, theta: Array) -> Point:
        return self.objective.evaluate(self.objective.coordinates.to_frame(theta.copy()))

    @cached_property
    def _stepper(self) -> Stepper:
        objective = self.objective
        loss = objective.family.scaled(objective.coordinates.unit)
        return Stepper(self._frame, loss, objective.shape[0], objective.rows.sparse)


class Textbook(RowByRow):
    """`settings` have numbers for both penalties."""

    def __init__(
        self, objective: Objective, settings: Descent, start: Array, batch: int, recorder: Recorder
    ) -> None:
        self._penalty = objective.coordinates.stated_penalty(float(settings.l1), float(settings.l2))
        self._start = self._penalty.project(start)
        super().__init__(objective, settings, self._start, batch, recorder)
        self._optimizer, self._sums = settings.update_rule, np.zeros((2, *start.shape))
        self._whole, self._last_value = batch >= objective.rows.n_rows, math.inf
        kind = "batch" if self._whole else "stochastic" if batch == 1 else "mini-batch"
        self.name = f"{kind} gradient descent"
        if settings.optimizer != "plain":
            self.name += f" with {optimizers.TITLES[settings.optimizer]}"
        if self._whole:
            self._arrive()
        else:
            self._choose_variant()

    def advance(self, epoch: int) -> None:
        self.rate = self._settings.rate(epoch)
        if self._whole:
            before = self._theta, self._gradient, self.point
            self._full_step()
        else:
            self._walk()
        self._arrive()
        if not math.isfinite(self.point.value):
            raise Diverged
        # An adaptive step is never much longer than the rate, so it cannot run away.
        if not optimizers.is_adaptive(self._optimizer):
            exact = self._whole and self.objective.quadratic
            if self._will_diverge(epoch, *before) if exact else self._has_run_away(epoch):
                raise Diverged
        self._last_value = self.point.value

    def return_to(self, theta: Array) -> None:
        frame = self.objective.coordinates.frame
        stated = theta if frame is self._frame else self._frame.from_raw(*frame.to_raw(theta))
        self._theta = self._penalty.project(stated)
        self._arrive()

    def stated_gradient(self) -> Array:
        return self._penalty.subgradient(self.weights()[0], self._gradient)

    def _choose_variant(self) -> None:
        """The cheapest way to take these steps."""
        penalty, rows = self._penalty, self.objective.rows
        lazy = penalty.smooth and optimizers.is_plain(self._optimizer)
        if lazy and np.ptp(penalty.l2[1:]) == 0:
            self._ridge = float(penalty.l2[1])
        elif lazy and rows.sparse and rows.n_columns > _WIDE:
            period = amortized_period(rows, self._batch)
            self._variant = Variant(Periodic(period, np.zeros_like(self._theta), as_rows(penalty)))
        else:
            self._variant = Variant(updated=Updated(self._optimizer, self._sums, as_rows(penalty)))
            self._theta = np.vstack([self._theta, np.zeros_like(self._theta)])

    def _full_step(self) -> None:
        """The pass that measured the loss has left the one batch's gradient."""
        direction, factor, penalty = self._gradient, 1.0, self._penalty
        self._steps += 1
        if not optimizers.is_plain(self._optimizer):
            corrected = optimizers.corrections(self._optimizer, self._steps)
            direction, factor, self._sums[0], self._sums[1] = optimizers.update(
                self._optimizer, corrected, direction, self._sums[0], self._sums[1]
            )
        self._theta = self._theta - self.rate * direction
        if not penalty.smooth:
            self._theta = penalty.project(proximal(self._theta, self.rate * factor * penalty.l1, 0))
        if self._recorder.keep_path == "update":
            self._recorder.keep(*self.weights())

    def _arrive(self) -> None:
        self.point = self._evaluate(self.weights()[0])
        self._gradient = self.objective.coordinates.stated_gradient(self.point.gradient)

    def _will_diverge(self, epoch: int, theta: Array, gradient: Array, before: Point) -> bool:
        """On a quadratic, the curvature along the last step tells what all further ones do."""
        objective, value, settings = self.objective, self.point.value, self._settings
        if value <= before.value + 1e-9 * objective.denominator(before):
            return False
        shown = value > _RUNAWAY * self._start_value
        if not shown and epoch + 1 < min(_EPOCHS_TO_SHOW, settings.max_epochs):
            return False
        # That curvature is at most the largest, so this errs towards hope.
        step = self._theta - theta
        curvature = np.vdot(step, self._gradient - gradient) / np.vdot(step, step)
        if self.rate * curvature <= optimizers.stable_limit(self._optimizer):
            return False
        coming = np.arange(epoch, min(settings.max_epochs, epoch + _FURTHEST_LOOK))
        factors = optimizers.contraction(self._optimizer, settings.rate(coming) * curvature)
        growth = 2 * np.log(factors).cumsum()
        return bool(growth.max() > math.log(_HOPELESS) or growth[-1] > 0)

    def _has_run_away(self, epoch: int) -> bool:
        objective, value, settings = self.objective, self.point.value, self._settings
        # Momentum overshoots by as much as it amplifies a gradient, and comes back.
        runaway = _RUNAWAY * optimizers.amplification(self._optimizer) ** 2
        if value <= runaway * objective.baseline or value <= runaway * self._start_value:
            return False
        ridge_reach = 2 * self.rate * self._penalty.l2.max()
        if objective.family.lipschitz and ridge_reach <= optimizers.stable_limit(self._optimizer):
            return False
        if value > _HOPELESS * self._start_value or epoch + 1 == settings.max_epochs:
            return True
        # One far row can throw the loss up for an epoch; two in a row are no accident.
        return not settings.decays and runaway * self._start_value < self._last_value < math.inf

    @cached_property
    def _start_value(self) -> float:
        return max(self._evaluate(self._start).value, self.objective.baseline)
