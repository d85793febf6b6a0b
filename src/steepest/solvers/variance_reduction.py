"""A stochastic epoch that has no noise floor and needs no rate (SVRG).

A batch's gradient is taken as its change since the start of the epoch, plus the full gradient
there, so the noise fades as the run converges. Rows are drawn in proportion to their weight and
squared norm and counted inversely, so that one far row does not dictate the rate.
"""

import math

import numpy as np

from steepest.passes.objective import Objective, Point
from steepest.passes.stepping import Periodic, Schedule, Stepper, shuffle
from steepest.settings import Descent
from steepest.types import Array

# The rate is this share of the inverse of a batch's expected curvature.
_SAFETY = 0.7
# It falls to this share of itself over the epoch, which averages away the last steps' noise.
_FINAL_SHARE = 0.05
# Terms that touch every weight wait until the rows have cost this many times as much.
_AMORTIZE = 8


class VarianceReduced:
    def __init__(self, objective: Objective, settings: Descent, batch: int) -> None:
        self.name = "variance-reduced " + ("SGD" if batch == 1 else "mini-batches")
        self._objective, self._batch = objective, batch
        self._rng = np.random.default_rng(settings.random_state) if settings.shuffle else None
        rows, (outputs, width) = objective.rows, objective.shape
        self._stepper = Stepper(objective.coordinates.frame, objective.family, outputs, rows.sparse)
        self._period = math.ceil(_AMORTIZE * width / (batch * (rows.n_values / rows.n_rows + 1)))

        # The mean row's squared norm, and the largest eigenvalue of AᵀA/n, which it bounds.
        largest = typical = float(1 + np.square(objective.coordinates.spread).sum())
        if batch > 1:
            sample = objective.on(rows.sample(max(rows.n_rows // 16, 10_000))).least_squares()
            largest = min(sample.extreme_curvatures(steps=8)[1] / 2, typical) or typical
        curvature = objective.family.max_curvature * (largest + (typical - largest) / batch)
        self.rate = _SAFETY / curvature

    def run(self, point: Point) -> Array:
        """The weights after one epoch from the point."""
        objective, penalty = self._objective, self._objective.penalty
        objective.cost.passes += 1
        slope = point.gradient - penalty.smooth_gradient(point.theta)
        periodic = Periodic(self._period, slope, penalty.l1, penalty.l2)
        theta = np.vstack([point.theta, point.theta])
        rate = self.rate
        fall = (1 - _FINAL_SHARE) * rate * self._batch / objective.rows.n_rows
        for piece in objective.rows.pieces(self._rng):
            jitter = self._rng.random() if self._rng else 0.5
            evened, order, importance = self._stepper.by_importance(piece, jitter)
            if importance > 0:
                gain = importance / piece.total_weight()
                schedule = Schedule(self._batch, rate, fall, gain, 0.0, objective.intercept, -1)
                self._stepper.walk(evened, shuffle(order, self._rng), theta, schedule, periodic)
            rate -= fall * len(piece) / self._batch
        return theta[: len(slope)]
