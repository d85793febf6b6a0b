"""The one loop around every iterative method: stopping, history and progress."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steepest.objective.families import Family
from steepest.objective.standardizer import Standardizer
from steepest.solvers.gap import Gap, ProofSchedule, final_gap, measured_gap
from steepest.solvers.method import Method
from steepest.solvers.models import QuadraticModels
from steepest.solvers.polish import polished
from steepest.solvers.results import History
from steepest.solvers.separation import search_for_separation, spent_separation
from steepest.types import Array, Progress


@dataclass(frozen=True)
class Rule:
    """When a run ends. With no `stop`, only the method itself or the budget ends it."""

    max_epochs: int
    stop: str | None = None
    tol: float = 0.0
    target_loss: float | None = None
    patience: int = 0
    one_proof: bool = False
    """The run ends at its first proof even if that fails, since another method is to go on."""


@dataclass(frozen=True)
class Outcome:
    """Why a run ended, and its gap, if it had a model to measure that with."""

    reason: str
    gap: Gap | None = None


class Validation:
    """The loss on other rows after each epoch, and the weights at which it was least."""

    def __init__(self, loss_at: Callable[[Array], float]) -> None:
        self._loss_at, self.losses, self.best_epoch = loss_at, list[float](), 0

    def record(self, theta: Array) -> None:
        self.losses.append(loss := self._loss_at(theta))
        if not self.best_epoch or loss < self.losses[self.best_epoch - 1]:
            self.best_epoch, self.best = len(self.losses), theta.copy()


class Recorder:
    """Collects a run's history, in the user's units."""

    def __init__(
        self,
        keep_path: str | None = None,
        progress: Progress | None = None,
        validation: Validation | None = None,
    ) -> None:
        self.keep_path, self._progress, self.validation = keep_path, progress, validation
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
        if self.validation:
            self.validation.record(point.theta)
        if self._progress:
            self._progress(len(self.entries), loss)
        return loss, value

    def history(self, family: Family, **counts: Array) -> History:
        if self._path:
            epoch, coef, intercept = map(np.array, zip(*self._path, strict=True))
            coef, intercept = family.shown(coef), family.shown(intercept)
            counts |= {"epoch": epoch[1:], "coef": coef[1:], "intercept": intercept[1:]}
            counts |= {"start_coef": coef[0], "start_intercept": np.asarray(intercept[0])}
        if self.validation:
            counts["validation_loss"] = np.array(self.validation.losses)
        return History(*np.array(self.entries).reshape(-1, 4).T, **counts)


def run(
    method: Method, rule: Rule, recorder: Recorder, models: QuadraticModels | None = None
) -> Outcome:
    """Advance the method until the rule, the method or the budget ends the run."""
    reason, gap = _advance(method, rule, recorder, models)
    if models is None:
        return Outcome(reason)
    if rule.stop == "validation" and recorder.validation and reason != "target_loss":
        method.return_to(recorder.validation.best)
        # Stopping early needs no optimum, so it does not matter whether there is one.
        gap = final_gap(models, method.point, None, thorough=False)._replace(separation=None)
        return Outcome(reason if reason == "max_epochs" else "validation", gap)
    method.confirm()
    # A flat loss must be told from an optimum, and separation from a target that was met.
    thorough = reason in ("loss_change", "stalled") or method.second_order
    thorough |= reason == "target_loss" and method.objective.may_lack_minimum
    if gap is None and method.dual is not None:
        gap = measured_gap(models, method.point, method.dual)
    gap = final_gap(models, method.point, gap, thorough)
    if gap.reliable and method.objective.may_lack_minimum:
        gap = gap._replace(separation=spent_separation(models, method.point))
    if gap.separation is not None:
        reason = "separation"
    elif gap.within(rule.tol) and (
        reason == "stalled" or (rule.stop == "gap" and reason != "target_loss")
    ):
        reason = "gap"
    if reason == "gap" and method.second_order:
        method.point = polished(models, method.point)
    return Outcome(reason, gap)


def _advance(
    method: Method, rule: Rule, recorder: Recorder, models: QuadraticModels | None
) -> tuple[str, Gap | None]:
    """The reason, and the gap if it was measured at the last point."""
    objective, gap, previous, before = method.objective, None, None, -math.inf
    schedule = ProofSchedule(models) if models and rule.stop == "gap" else None
    searching = objective.may_lack_minimum and not method.second_order
    for epoch in range(rule.max_epochs):
        ended, gap = method.advance(epoch), None
        gain, before = before - method.point.value, method.point.value
        due = schedule and schedule.due(method.point, gain, method.expected)
        if due:
            method.confirm()
        loss, value = recorder.record(method)

        if rule.target_loss is not None and loss <= rule.target_loss:
            return "target_loss", None
        if due and models and schedule:
            gap = measured_gap(models, method.point, method.dual)
            if searching and not gap.reliable and gap.separation is None:
                direction, searching = search_for_separation(objective, method.point), False
                gap = gap._replace(separation=direction)
            if gap.within(rule.tol):
                return "gap", gap
            if gap.separation is not None or rule.one_proof:
                return "stalled", gap
            schedule.postpone(method.point, gap)
        validation = recorder.validation if rule.stop == "validation" else None
        if validation and len(validation.losses) - validation.best_epoch >= rule.patience:
            return "validation", None
        if rule.stop == "loss_change" and previous is not None:
            if abs(previous - value) / (abs(previous) + 1e-8) < rule.tol:
                return "loss_change", None
        elif ended:
            return ended, gap
        previous = value
    return "max_epochs", gap
