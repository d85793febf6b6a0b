"""Scales for the Huber and quantile losses that outliers cannot inflate."""

from dataclasses import replace

import numpy as np

from steepest.passes.objective import Objective
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.solvers.newton import Newton
from steepest.types import Array

# Huber's 1.345 standard deviations (95% efficiency on normal errors), in median absolute values.
_MEDIANS = 1.345 / 0.6745
# When most rows fit exactly, delta stops at this share of the target's spread.
_LEAST_DELTA = 1e-4
# In typical distances from the median.
_ORDINARY = 100
_SETTLED = 0.95
_MOST_ROUNDS = 30


class TargetSample:
    """Enough rows for a median, with the target's median and its typical distance from that."""

    def __init__(self, rows: Rows, intercept: bool) -> None:
        self.rows = rows.sample(max(20_000, 20 * rows.n_columns))
        self._y, self._weight = map(np.concatenate, self.rows.total(_targets))
        if not self._weight.any():
            self.rows = rows
            self._y, self._weight = map(np.concatenate, rows.total(_targets))
        self.centre = self._quantile(self._y) if intercept else 0.0
        self._intercept, distance = intercept, np.abs(self._y - self.centre)
        # Where most rows sit on the median, the others give the scale.
        others = np.where(distance > 0, self._weight, 0)
        self.scale = self._quantile(distance) or self._quantile(distance, 0.5, others)

    def baseline(self, delta: float, halvings: int = 20) -> float:
        """F₀ as the gap counts it, for `delta` in units of `scale`."""
        y, level = (self._y - self.centre) / (self.scale or 1), 0.0
        # The best constant lies within delta of the median.
        for k in range(1, 1 + halvings * self._intercept):
            level += delta / 2**k * np.sign(self._weight @ (y - level).clip(-delta, delta))
        return float(np.average((y - level).clip(-delta, delta) ** 2, weights=self._weight))

    def best_constant(self, share: float) -> tuple[Array, float]:
        """That quantile of the target in units of `scale`, and its pinball loss, to which no row
        adds more than an ordinary one could."""
        y = (self._y - self.centre) / (self.scale or 1)
        level = self._quantile(y, share) * self._intercept
        above = (y - level).clip(-_ORDINARY, _ORDINARY)
        loss = np.average(np.maximum(share * above, (share - 1) * above), weights=self._weight)
        return np.array([level]), float(loss) or 1 / self.rows.n_rows

    def automatic_delta(self, objective: Objective) -> tuple[float, Array]:
        """Fit, measure the residuals' median, and fit again until it stops shrinking.

        Also returns the last fit's weights.
        """
        objective, delta = objective.on(self.rows), _MEDIANS
        theta = objective.flat_model()
        count = max(objective.weight, int(np.count_nonzero(self._weight)))
        for _ in range(_MOST_ROUNDS):
            loss = objective.family._replace(delta=delta)
            objective = replace(objective, family=loss, baseline=self.baseline(delta, 0))
            theta = Newton.at(objective, theta, 1e-8).approach().theta
            # Each weight can make one residual vanish, so that many of the smallest are skipped.
            skipped = np.count_nonzero(theta) / count
            if skipped > 0.9:
                break
            sizes = np.abs(objective.residuals(theta))
            before, share = delta, min(0.5 + skipped / 2, 0.75)
            delta = max(_MEDIANS * self._quantile(sizes, share), _LEAST_DELTA)
            if delta > _SETTLED * before:
                break
        return delta, theta

    def _quantile(self, values: Array, share: float = 0.5, weight: Array | None = None) -> float:
        weight = self._weight if weight is None else weight
        if not weight.any():
            return 0.0
        return float(np.quantile(values, share, weights=weight, method="inverted_cdf"))


def _targets(block: Block) -> tuple[list[Array], list[Array]]:
    weight = np.ones(len(block)) if block.weight is None else block.weight
    return [block.y.astype(np.float64)], [weight]
