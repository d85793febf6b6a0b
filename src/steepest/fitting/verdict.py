"""Judging where an iterative method ended: whether it converged, and if not, why."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steepest.diagnostics import notes
from steepest.diagnostics.findings import Examiner
from steepest.diagnostics.inference import Uncertainty
from steepest.fitting.setup import Setup
from steepest.model import INFERENCE_LIMIT, Model
from steepest.results import Report
from steepest.settings import Direct
from steepest.solvers.driver import Method, Rule
from steepest.solvers.factor import embed
from steepest.solvers.gauge import Gap, Gauge
from steepest.types import Array

# A run that stops on a flat loss with more gap than this has been fooled.
NEAR_ENOUGH = 1e-3
# A column whose variance the others inflate this much is what holds descent up.
_NEARLY_COLLINEAR = 1e4


@dataclass
class Verdict:
    """A run that has ended, and the verdict on it."""

    setup: Setup
    method: Method
    gauge: Gauge
    rule: Rule
    reason: str
    epochs: int

    def model(self, examiner: Examiner | None = None, **fields: Any) -> Model:
        self.method.confirm()
        gap, rule, objective = self._gap, self.rule, self.setup.objective
        if self.gauge.separation is not None:
            self.reason = "separation"
        elif (
            self.reason not in ("target_loss", "loss_change")
            and gap.reliable
            and gap.value <= rule.tol
        ):
            self.reason = "gap" if rule.stop == "gap" or self.reason == "stalled" else self.reason
        converged = self.reason in ("gap", "loss_change", "target_loss")

        warning, found = None, []
        if self.gauge.separation is not None:
            warning = notes.separating_columns(self.gauge.separation, self.setup.problem.names)
        elif not converged or (self.reason == "loss_change" and gap.value > NEAR_ENOUGH):
            warning = f"{self._shortfall()} {examiner.shortfall() if examiner else self._cause()}"
        elif examiner:
            found.append(examiner.remark())

        uncertainty = self._uncertainty() if gap.certified and not warning else None
        if uncertainty is not None and not objective.penalty:
            null = self._by_column(uncertainty.null)
            found.append(
                notes.collinear_columns(
                    null, objective.coordinates.spread, self.setup.problem.names
                )
            )
        passes = round(objective.tally.passes)
        report = Report(
            converged,
            self.reason,
            gap.value,
            gap.certified,
            self.method.name,
            passes,
            warning=warning,
        )
        theta, frame = self.method.weights()
        if isinstance(self.setup.problem.settings, Direct):
            theta = objective.centred(theta)
        fields |= {"n_iter": self.epochs, "uncertainty": uncertainty}
        return self.setup.model(theta, frame, report, found, **fields)

    @cached_property
    def _gap(self) -> Gap:
        # A flat loss must be told from an optimum, and separation from a target that was met.
        thorough = self.reason in ("loss_change", "stalled", "max_iter") or (
            self.reason == "target_loss" and self.setup.objective.may_lack_minimum
        )
        return self.gauge.final(self.method.point, thorough=thorough)

    def _shortfall(self) -> str:
        gap = f"{'at most' if self._gap.certified else 'about'} {self._gap.value:.2g}"
        unit = "step" if isinstance(self.setup.problem.settings, Direct) else "epoch"
        count = f"{self.epochs:,} {unit}{'s' * (self.epochs != 1)}"
        if self.reason == "loss_change":
            return f"The loss stopped changing after {count}, but the gap to the optimum is {gap}."
        goal = f"tol={self.rule.tol:g}" if self.rule.stop == "gap" else "a flat loss"
        return f"Stopped after {count}, short of {goal}: the gap to the optimum is {gap}."

    def _cause(self) -> str:
        """Why a method that chooses its own steps fell short."""
        settings, objective = self.setup.problem.settings, self.setup.objective
        direct = "LinearClassifier" if settings.classifies else "LinearRegressor"
        if self.reason == "stalled":
            text = "No step lowers the loss in float64 any more. Raise tol, or add l2."
        elif self.reason == "loss_change":
            text = "Use stop='gap'."
        elif isinstance(settings, Direct):
            text = "The budget ran out. Raise max_iter."
        else:
            text = f"The epoch budget ran out. Raise max_epochs, or use {direct}."
        if self.gauge.has_matrix:
            model = self.gauge.matrix(self.method.point)
            root = self._by_column(embed(model.factor.root, model.free))
            inflation = float(np.square(root).sum(axis=1).max()) * float(
                model.hessian.diagonal().mean()
            )
            if inflation > _NEARLY_COLLINEAR and objective.loss.quadratic:
                columns = notes.nearly_collinear_columns(root, self.setup.problem.names)
                text = (
                    f"Bad conditioning (condition number above {inflation:.2g}) holds it up: "
                    f"{columns} are nearly collinear. {text}"
                )
        return text

    def _uncertainty(self) -> Uncertainty | None:
        objective, point = self.setup.objective, self.method.point
        loss, (outputs, width) = objective.loss, objective.shape
        if not (loss.quadratic or loss.likelihood) or outputs * width > INFERENCE_LIMIT:
            return None
        if self._gap.value > NEAR_ENOUGH:
            return None
        factor, where = self.gauge.matrix(point).support_factor(point.theta)
        assert factor.null is not None
        root, null = (
            objective.centred(embed(part, where).reshape(outputs, width, -1)).reshape(
                len(where), -1
            )
            for part in (factor.root, factor.null)
        )
        return Uncertainty.of(
            root * 2**0.5 if loss.quadratic else root,
            null,
            objective.coordinates,
            objective.weight,
            approximate=bool(objective.penalty),
            loss=point.loss if loss.quadratic else None,
        )

    def _by_column(self, matrix: Array) -> Array:
        """A matrix with a row for each weight, as one with a row for each column of X."""
        outputs, width = self.setup.objective.shape
        return np.hstack(list(matrix.reshape(outputs, width, matrix.shape[1])))[1:]
