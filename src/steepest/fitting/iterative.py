"""Running an iterative method, and judging where it ended."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from steepest.data.standardizer import Standardizer
from steepest.diagnostics import notes
from steepest.diagnostics.findings import Examiner
from steepest.diagnostics.inference import Uncertainty
from steepest.errors import DivergenceError
from steepest.fitting.problem import Problem, Start, finished_model
from steepest.fitting.setup import Setup, set_up
from steepest.model import INFERENCE_LIMIT, Model
from steepest.objective import Objective
from steepest.results import Report
from steepest.settings import Descent, Direct, PerceptronSettings
from steepest.solvers.conjugate import Conjugate
from steepest.solvers.driver import Method, Recorder, Rule, run
from steepest.solvers.factor import embed
from steepest.solvers.gauge import Gap, Gauge
from steepest.solvers.newton import find_separation, start_newton
from steepest.solvers.perceptron import Perceptron
from steepest.solvers.quasi_newton import QuasiNewton
from steepest.solvers.textbook import Diverged, Textbook
from steepest.solvers.variance_reduction import VarianceReduced
from steepest.types import Array

# A run that stops on a flat loss with more gap than this has been fooled.
_NEAR_ENOUGH = 1e-3
# A column whose variance the others inflate this much is what holds descent up.
_NEARLY_COLLINEAR = 1e4


def fit(problem: Problem, start: Start) -> Model:
    settings, setup = problem.settings, set_up(problem)
    if isinstance(settings, Direct):
        return _fit_newton(problem, setup, settings)
    assert isinstance(settings, Descent | PerceptronSettings)
    objective, recorder = setup.objective, Recorder(settings.keep_path, problem.progress)
    stated = objective.coordinates.stated
    theta = start.weights(stated, objective.shape, objective.intercept)
    if settings.standardize:
        theta[:, 1:] *= objective.coordinates.spread > 0
    if settings.keep_path:
        recorder.keep(theta, stated)
    if isinstance(settings, PerceptronSettings):
        return _fit_perceptron(
            problem, setup, Perceptron(objective, settings, theta, recorder), recorder
        )

    settings = replace(settings, l2=setup.l2)
    gauge = Gauge(
        objective, settings.tol if settings.stop == "gap" else _NEAR_ENOUGH, find_separation
    )
    rule = Rule(settings.max_epochs, settings.stop, settings.tol, settings.target_loss)
    method = _descent(objective, settings, theta, recorder, cold=not start)
    try:
        reason = run(method, rule, recorder, gauge)
    except Diverged:
        losses = np.array([entry[0] for entry in recorder.entries])
        epoch = len(losses) + 1
        message = Examiner(objective, settings, losses, sampled=False).divergence(epoch)
        raise DivergenceError(message, epoch) from None
    history = recorder.history(classifies=settings.classifies)
    examiner = (
        None if settings.automatic else Examiner(objective, settings, history.standardized_loss)
    )
    return _Ending(problem, setup, method, gauge, rule, reason, len(history)).model(
        examiner, history=history
    )


def _descent(
    objective: Objective, settings: Descent, theta: Array, recorder: Recorder, cold: bool
) -> Method:
    batch = min(settings.batch_size or objective.rows.n_rows, objective.rows.n_rows)
    if not settings.automatic:
        return Textbook(objective, settings, theta, batch, recorder)
    if recorder.keep_path:
        recorder.keep_path = "epoch"  # Steps within an automatic epoch only propose a direction.
    epochs = VarianceReduced(objective, settings, batch) if batch < objective.rows.n_rows else None
    theta = objective.flat_model() if cold else objective.coordinates.to_frame(theta)
    theta[:, 1:] *= objective.coordinates.spread > 0
    return (Conjugate if objective.quadratic else QuasiNewton)(objective, theta, epochs)


def _fit_newton(problem: Problem, setup: Setup, settings: Direct) -> Model:
    gauge, recorder = Gauge(setup.objective, settings.tol), Recorder(None, problem.progress)
    method, rule = start_newton(gauge), Rule(settings.max_iter, "gap", settings.tol)
    reason = run(method, rule, recorder, gauge).replace("max_epochs", "max_iter")
    return _Ending(problem, setup, method, gauge, rule, reason, len(recorder.entries)).model()


def _fit_perceptron(
    problem: Problem, setup: Setup, method: Perceptron, recorder: Recorder
) -> Model:
    settings, objective = problem.settings, setup.objective
    assert isinstance(settings, PerceptronSettings)
    try:
        reason = run(method, Rule(settings.max_epochs), recorder)
    except Diverged:
        raise DivergenceError(
            f"The perceptron's scores overflowed in epoch {len(recorder.entries) + 1}. "
            "Use standardize=True or a lower learning_rate.",
            len(recorder.entries) + 1,
        ) from None
    theta, frame = method.result()
    wrong = method.mistakes[method.best_epoch]
    if settings.average:
        wrong = objective.evaluate(theta).mistakes[1]
    kept = (
        "mean weights of all steps"
        if settings.average
        else f"best weights, of epoch {method.best_epoch + 1}"
    )
    outcome = (
        f"The model has the {kept}, which get {wrong:,} of {objective.rows.n_rows:,} rows wrong."
    )
    warning = None
    if reason != "no_mistakes":
        warning = (
            f"The perceptron found no boundary in {len(method.mistakes):,} epochs, so the classes "
            f"may not be separable. {outcome} GDClassifier fits classes that overlap."
        )
    passes = round(objective.tally.passes)
    report = Report(not warning, reason, None, False, method.name, passes, warning=warning)
    counts = {"mistakes": np.array(method.mistakes), "updates": np.array(method.updates)}
    history = recorder.history(classifies=True, **counts)
    found = [outcome if wrong and not warning else None]
    return _model(problem, setup, theta, frame, report, found, n_iter=len(history), history=history)


@dataclass
class _Ending:
    """A run that has ended, and the verdict on it."""

    problem: Problem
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
            warning = notes.separating_columns(self.gauge.separation, self.problem.names)
        elif not converged or (self.reason == "loss_change" and gap.value > _NEAR_ENOUGH):
            warning = f"{self._shortfall()} {examiner.shortfall() if examiner else self._cause()}"
        elif examiner:
            found.append(examiner.remark())

        uncertainty = self._uncertainty() if gap.certified and not warning else None
        if uncertainty is not None and not objective.penalty:
            null = self._by_column(uncertainty.null)
            found.append(
                notes.collinear_columns(null, objective.coordinates.spread, self.problem.names)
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
        fields |= {"n_iter": self.epochs, "uncertainty": uncertainty}
        return _model(self.problem, self.setup, theta, frame, report, found, **fields)

    @cached_property
    def _gap(self) -> Gap:
        # A flat loss must be told from an optimum, and separation from a target that was met.
        thorough = self.reason in ("loss_change", "stalled", "max_iter") or (
            self.reason == "target_loss" and self.setup.objective.may_lack_minimum
        )
        return self.gauge.final(self.method.point, thorough=thorough)

    def _shortfall(self) -> str:
        gap = f"{'at most' if self._gap.certified else 'about'} {self._gap.value:.2g}"
        unit = "step" if isinstance(self.problem.settings, Direct) else "epoch"
        count = f"{self.epochs:,} {unit}{'s' * (self.epochs != 1)}"
        if self.reason == "loss_change":
            return f"The loss stopped changing after {count}, but the gap to the optimum is {gap}."
        goal = f"tol={self.rule.tol:g}" if self.rule.stop == "gap" else "a flat loss"
        return f"Stopped after {count}, short of {goal}: the gap to the optimum is {gap}."

    def _cause(self) -> str:
        """Why a method that chooses its own steps fell short."""
        settings, objective = self.problem.settings, self.setup.objective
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
                columns = notes.nearly_collinear_columns(root, self.problem.names)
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
        if self._gap.value > _NEAR_ENOUGH:
            return None
        factor, where = self.gauge.matrix(point).support_factor(point.theta)
        assert factor.null is not None
        root, null = embed(factor.root, where), embed(factor.null, where)
        if loss.joint:
            shared = objective.penalty.l1 + objective.penalty.l2 == 0
            root, null = (
                _centred(m.reshape(outputs, width, -1), shared).reshape(m.shape)
                for m in (root, null)
            )
        return Uncertainty.of(
            root * 2**0.5 if loss.quadratic else root,
            *(null, objective.coordinates, objective.weight),
            approximate=bool(objective.penalty),
            loss=point.loss if loss.quadratic else None,
        )

    def _by_column(self, matrix: Array) -> Array:
        """A matrix with a row for each weight, as one with a row for each column of X."""
        outputs, width = self.setup.objective.shape
        return np.hstack(list(matrix.reshape(outputs, width, matrix.shape[1])))[1:]


def _centred(values: Array, where: Array) -> Array:
    """Softmax fixes only differences between outputs: choose the weights that add up to zero."""
    values = values.copy()
    values[:, where] -= values[:, where].mean(axis=0)
    return values


def _model(
    problem: Problem,
    setup: Setup,
    theta: Array,
    frame: Standardizer,
    report: Report,
    found: list[str | None],
    **fields: Any,
) -> Model:
    objective = setup.objective
    if objective.loss.joint and isinstance(problem.settings, Direct):
        theta = _centred(theta, objective.penalty.l1 + objective.penalty.l2 == 0)
    coef, intercept = frame.to_raw(theta)
    return finished_model(
        *(problem.settings, problem.names, objective.coordinates, report, found),
        coef=coef,
        intercept=intercept,
        classes=problem.classes,
        n_rows=objective.rows.n_rows,
        weight=objective.weight,
        l1=setup.l1,
        l2=setup.l2,
        delta=setup.delta,
        class_weights=setup.class_weights,
        path=setup.path,
        **fields,
    )
