"""The perceptron: a step for each row that is wrong, until none is."""

import math

import numpy as np

from steepest.kernels.steps import Averaged, Variant
from steepest.objective.standardizer import Standardizer
from steepest.passes.objective import Objective
from steepest.settings import PerceptronSettings
from steepest.solvers.driver import Recorder
from steepest.solvers.textbook import Diverged, RowByRow
from steepest.types import Array

# Mistakes can stay flat for hundreds of epochs on data that does separate, so patience is
# measured in work: values read since the best epoch, about a tenth of a second's worth ...
_PATIENT_WORK = 1e8
# ... and never fewer epochs than this, nor than it took to reach the best one.
_PATIENT_EPOCHS = 5


class Perceptron(RowByRow):
    """Ends on the weights whose mistakes weigh least or, with `average`, the mean of all."""

    name = "perceptron"

    def __init__(
        self, objective: Objective, settings: PerceptronSettings, start: Array, recorder: Recorder
    ) -> None:
        self._average = settings.average
        with_sum = np.vstack([start, np.zeros_like(start)]) if settings.average else start
        super().__init__(objective, settings, with_sum, 1, recorder)
        self._variant = Variant(averaged=Averaged() if settings.average else None)
        self.mistakes: list[int] = []
        self.updates: list[int] = []
        self.best_epoch, self._best, self._least = 0, start, math.inf

    def advance(self, epoch: int) -> str | None:
        self.rate = self._settings.rate(epoch)
        self.updates.append(self._walk())
        self.point = self._evaluate(self.weights()[0])
        if not math.isfinite(self.point.value):
            raise Diverged
        weight, count = self.point.mistakes
        if weight < self._least:
            self.best_epoch, self._best, self._least = epoch, self.point.theta, weight
        self.mistakes.append(count)
        if not count:
            return "no_mistakes"
        rows, waited = self.objective.rows, epoch - self.best_epoch
        work = waited * (rows.n_values + 20 * rows.n_rows) * len(self._best)
        tired = work > _PATIENT_WORK and waited >= max(_PATIENT_EPOCHS, self.best_epoch)
        return "not_separable" if tired else None

    def result(self) -> tuple[Array, Standardizer]:
        if not self._average:
            return self._best, self._frame
        last, timed_updates = np.split(self._theta, 2)
        return last - timed_updates / self._steps, self._frame
