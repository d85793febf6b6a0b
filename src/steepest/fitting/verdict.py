"""Putting the end of a run into words: whether it converged, and if not, why."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.fitting import notes
from steepest.fitting.errors import with_errors
from steepest.fitting.findings import Examiner
from steepest.fitting.information import information, obstacle
from steepest.fitting.partialling import with_partialled_errors
from steepest.fitting.setup import Setup
from steepest.fitting.wild_cells import wildest_cell
from steepest.linalg.factor import embed
from steepest.model.fitted import NOT_AT_THE_OPTIMUM, Model
from steepest.settings import Direct
from steepest.solvers.driver import Outcome, Rule
from steepest.solvers.gap import NEAR_ENOUGH, Gap
from steepest.solvers.method import Method
from steepest.solvers.models import QuadraticModels
from steepest.solvers.results import Report
from steepest.types import Array

# A column whose variance the others inflate this much is what holds descent up.
_NEARLY_COLLINEAR = 1e4


@dataclass(frozen=True)
class Verdict:
    """A run that has ended, and the verdict on it."""

    setup: Setup
    method: Method
    models: QuadraticModels
    rule: Rule
    outcome: Outcome
    epochs: int

    def model(self, examiner: Examiner | None = None, **fields: Any) -> Model:
        gap, objective = self._gap, self.setup.objective
        converged = self.outcome.reason in ("gap", "loss_change", "target_loss", "validation")

        warning, found = None, []
        if gap.separation is not None:
            names = self.setup.problem.names
            warning = notes.separating_columns(gap.separation, objective.family, names)
        elif not converged or (self.outcome.reason == "loss_change" and gap.value > NEAR_ENOUGH):
            warning = f"{self._shortfall()} {examiner.shortfall() if examiner else self._cause()}"
        elif examiner:
            found.append(examiner.remark())

        passes = round(objective.cost.passes)
        report = Report(
            converged,
            self.outcome.reason,
            None if self._blind else gap.value,
            gap.certified,
            self.method.name,
            passes,
            warning=warning,
        )
        theta, frame = self.method.weights()
        if objective.family.joint and isinstance(self.setup.problem.settings, Direct):
            theta = _centred(theta, objective.penalty.absent)
        return self._with_errors(
            self.setup.model(theta, frame, report, found, n_iter=self.epochs, **fields)
        )

    @property
    def _gap(self) -> Gap:
        assert self.outcome.gap is not None
        return self.outcome.gap

    @property
    def _blind(self) -> bool:
        """The quadratic model sees nothing to gain, and yet its dual point is not feasible."""
        wild = len(self.setup.objective.coordinates.wild) > 0
        return wild and not self._gap.reliable and self._gap.value <= self.rule.tol

    def _shortfall(self) -> str:
        gap = f"{'at most' if self._gap.certified else 'about'} {self._gap.value:.2g}"
        gap = "unknown" if self._blind else gap
        unit = "step" if isinstance(self.setup.problem.settings, Direct) else "epoch"
        count = f"{self.epochs:,} {unit}{'s' * (self.epochs != 1)}"
        if self.outcome.reason == "loss_change":
            return f"The loss stopped changing after {count}, but the gap to the optimum is {gap}."
        goals = {"loss_change": "a flat loss", "validation": "the least validation loss"}
        goal = goals.get(self.rule.stop or "gap", f"tol={self.rule.tol:g}")
        return f"Stopped after {count}, short of {goal}: the gap to the optimum is {gap}."

    def _cause(self) -> str:
        """Why a method that chooses its own steps fell short."""
        settings, objective = self.setup.problem.settings, self.setup.objective
        direct = f"Linear{objective.family.estimator}"
        wild = len(objective.coordinates.wild)
        if self.outcome.reason == "stalled":
            text = "No step lowers the loss in float64 any more."
            text += "" if wild else " Raise tol, or add l2."
        elif self.outcome.reason == "loss_change":
            text = "Use stop='gap'."
        elif isinstance(settings, Direct):
            text = "The budget ran out. Raise max_iter."
        else:
            text = f"The epoch budget ran out. Raise max_epochs, or use {direct}."
        if wild:
            names = self.setup.problem.names
            text += f" {wildest_cell(objective.rows, objective.coordinates, names)}"
        elif objective.family.quadratic and self.models.has_matrix:
            model = self.models.matrix(self.method.point)
            root = self._by_column(embed(model.factor.root, model.free))
            inflation = float(np.square(root).sum(axis=1).max()) * float(
                model.hessian.diagonal().mean()
            )
            if inflation > _NEARLY_COLLINEAR:
                columns = notes.nearly_collinear_columns(root, self.setup.problem.names)
                text = (
                    f"Bad conditioning (condition number above {inflation:.2g}) holds it up: "
                    f"{columns} are nearly collinear. {text}"
                )
        return text

    def _with_errors(self, model: Model) -> Model:
        """Also with a note on collinear columns, which the same matrix shows."""
        objective, point, problem = self.setup.objective, self.method.point, self.setup.problem
        why = obstacle(problem, self.models)
        if model.report.warning or not self._gap.certified or self._gap.value > NEAR_ENOUGH:
            why = why or NOT_AT_THE_OPTIMUM
        if objective.eliminated and not why:
            return with_partialled_errors(model, self.setup, self.models, point)
        # At a kink the derivatives that the rows have need not be those that balance the penalty.
        gradient = point.gradient * (objective.family.max_curvature > 0)
        model = with_errors(
            model,
            problem,
            lambda fit: why or information(self.models, point, fit),
            may_wait=bool(objective.penalty) and self.models.knows_matrix(point),
            loss=point.loss,
            null_loss=objective.baseline,
            gradient=gradient - objective.penalty.smooth_gradient(point.theta),
        )
        if objective.penalty:
            return model
        null, wide = model.inference.null, objective.rows.n_rows <= objective.rows.n_columns
        if null is not None or wide:
            null = None if null is None else self._by_column(null)
            note = notes.collinear_columns(null, objective.coordinates.spread, problem.names)
            model.report.notes.extend(filter(None, [note]))
        return model

    def _by_column(self, matrix: Array) -> Array:
        """A matrix with a row for each weight, as one with a row for each column of X."""
        outputs, width = self.setup.objective.shape
        return np.hstack(list(matrix.reshape(outputs, width, matrix.shape[1])))[1:]


def _centred(values: Array, where: Array) -> Array:
    """Softmax fixes only differences between outputs: choose the weights that add up to zero."""
    values = values.copy()
    values[:, where] -= values[:, where].mean(axis=0)
    return values
