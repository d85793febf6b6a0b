"""The one loop around every iterative method: stopping, history and progress."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from steepest.objective.standardizer import Standardizer
from steepest.passes.objective import Objective, Point
from steepest.solvers.gauge import Gauge
from steepest.solvers.results import History
from steepest.types import Array, Progress


class Method(ABC):
    """An algorithm only starts and advances."""

    name: str
    objective: Objective
    point: Point
    rate: float = 0.0
    """The length of the last step over that of the gradient, for the history."""
    expected: float | None = None
    """The method's own guess at F − F*, if it has one."""

    @abstractmethod
    def advance(self, epoch: int) -> str | None:
        """Take one epoch. Return a reason if no further one would help."""

    def confirm(self) -> None:
        """Replace a point that was inferred by one evaluated on the rows."""
        if self.point.scoring is None:
            self.point = self.objective.evaluate(self.point.theta)

    def weights(self) -> tuple[Array, Standardizer]:
        """The present weights, and the coordinates that they are in."""
        return self.point.theta, self.objective.coordinates.frame

    def stated_gradient(self) -> Array:
        """The shortest subgradient of F in the coordinates in which F is stated."""
        steepest = self.objective.penalty.subgradient(self.point.theta, self.point.gradient)
        return self.objective.coordinates.stated_gradient(steepest)


@dataclass(frozen=True)
class Rule:
    """When a run ends. With no `stop`, only the method itself or the budget ends it."""

    max_epochs: int
    stop: str | None = None
    tol: float = 0.0
    target_loss: float | None = None


class Recorder:
    """Collects a run's history, in the user's units."""

    def __init__(self, keep_path: str | None = None, progress: Progress | None = None) -> None:
        self.keep_path, self._progress = keep_path, progress
        self.entries: list[tuple[float, float, float, float]] = []
        self._path: list[tuple[int, Array, Array]] = []

    def keep(self, theta: Array, frame: Standardizer) -> None:
        """Add weights to the path. The first ones kept are the start."""
        self._path.append((len(self.entries) + 1, *frame.to_raw(theta)))

    def record(self, method: Method) -> tuple[float, float]:
        """Note the end of an epoch; return its loss and its F."""
        coordinates, point = method.objective.coordinates, method.point
        scale, unit, gradient = (
            coordinates.frame.y_scale,
            coordinates.unit,
            method.stated_gradient(),
        )
        loss, value = (
            coordinates.in_units(point.loss, scale),
            coordinates.in_units(point.value, unit),
        )
        if self.keep_path == "epoch":
            self.keep(*method.weights())
        self.entries.append((loss, value, float(np.vdot(gradient, gradient)) ** 0.5, method.rate))
        if self._progress:
            self._progress(len(self.entries), loss)
        return loss, value

    def history(self, *, classifies: bool, **counts: Array) -> History:
        if self._path:
            epoch, coef, intercept = map(np.array, zip(*self._path, strict=True))
            if not classifies:
                coef, intercept = coef[:, 0], intercept[:, 0]
            counts |= {"epoch": epoch[1:], "coef": coef[1:], "intercept": intercept[1:]}
            counts |= {"start_coef": coef[0], "start_intercept": np.asarray(intercept[0])}
        return History(*np.array(self.entries).T, **counts)


def run(method: Method, rule: Rule, recorder: Recorder, gauge: Gauge | None = None) -> str:
    """Advance the method until the rule, the method or the budget ends the run; say which."""
    previous = None
    for epoch in range(rule.max_epochs):
        ended = method.advance(epoch)
        checking = rule.stop == "gap" and gauge and gauge.close(method.point, method.expected)
        if checking:
            method.confirm()
        loss, value = recorder.record(method)

        if rule.target_loss is not None and loss <= rule.target_loss:
            return "target_loss"
        if checking and gauge:
            gap = gauge.measure(method.point)
            if gauge.separation is not None:
                return "separation"
            if gap.reliable and gap.value <= rule.tol:
                return "gap"
        if rule.stop == "loss_change" and previous is not None:
            if abs(previous - value) / (abs(previous) + 1e-8) < rule.tol:
                return "loss_change"
        elif ended:
            return ended
        previous = value
    return "max_epochs"
