"""A stochastic epoch with no noise floor and no rate to choose: SVRG (Johnson and Zhang, 2013).

A batch's gradient is taken as its change since the start of the epoch, plus the full gradient
there, so the noise fades as the run converges. Rows are drawn in proportion to their weight and
squared norm and counted inversely, so that one far row does not dictate the rate.
"""

import numpy as np

from steepest.kernels.steps import Anchored, Periodic, Schedule, Variant
from steepest.passes.objective import Objective, Point
from steepest.passes.stepping import Stepper, amortized_period, as_rows, shuffle
from steepest.settings import Descent
from steepest.types import Array

# The rate is this share of the inverse of a batch's expected curvature.
_SAFETY = 0.7
# It falls to this share of itself over the epoch, which averages away the last steps' noise.
_FINAL_SHARE = 0.05
# The largest eigenvalue is needed only roughly: so many Lanczos steps, on this share of the rows
# or on so many of them.
_LANCZOS_STEPS, _SAMPLE_SHARE, _FEWEST_SAMPLED = 8, 1 / 16, 10_000


class Svrg:
    def __init__(self, objective: Objective, settings: Descent, batch: int) -> None:
        self.name = "SVRG" if batch == 1 else "mini-batch SVRG"
        self._batch = batch
        self._rng = np.random.default_rng(settings.random_state) if settings.shuffle else None
        rows = objective.rows

        # The mean row's squared norm, and the largest eigenvalue of AᵀA/n, which it bounds.
        largest = typical = float(1 + np.square(objective.coordinates.spread).sum())
        if batch > 1:
            size = max(int(rows.n_rows * _SAMPLE_SHARE), _FEWEST_SAMPLED)
            sample = objective.on(rows.sample(size)).least_squares()
            largest = min(sample.extreme_curvatures(_LANCZOS_STEPS)[1] / 2, typical) or typical
        self.rate = _SAFETY / (objective.curvature * (largest + (typical - largest) / batch))

    def run(self, objective: Objective, point: Point) -> Array:
        """The weights after one epoch from the point."""
        batch, rate = self._batch, self.rate
        rows, penalty, outputs = objective.rows, objective.penalty, len(point.theta)
        stepper = Stepper(objective.coordinates.frame, objective.family, outputs, rows.sparse)
        objective.cost.passes += 1
        gradient = point.gradient - penalty.smooth_gradient(point.theta)
        periodic = Periodic(amortized_period(rows, batch), gradient, as_rows(penalty))
        variant = Variant(periodic, anchored=Anchored(np.empty((2, outputs, batch))))
        theta = np.vstack([point.theta, point.theta])
        fall = (1 - _FINAL_SHARE) * rate * batch / rows.n_rows
        for piece in rows.pieces(self._rng):
            jitter = self._rng.random() if self._rng else 0.5
            evened, order, importance = stepper.by_importance(piece, jitter)
            if importance > 0:
                gain = importance / piece.total_weight()
                schedule = Schedule(batch, rate, objective.intercept, gain, fall=fall)
                stepper.walk(evened, shuffle(order, self._rng), theta, schedule, variant)
            rate -= fall * len(piece) / batch
        return theta[:outputs]
