"""Choosing an iterative method from the settings, and running it."""

from dataclasses import replace

import numpy as np

from steepest.errors import DivergenceError
from steepest.fitting.findings import Examiner
from steepest.fitting.problem import Problem, Start
from steepest.fitting.setup import Setup, set_up
from steepest.fitting.verdict import NEAR_ENOUGH, Verdict
from steepest.model.fitted import Model
from steepest.passes.objective import Objective
from steepest.settings import Descent, Direct, PerceptronSettings
from steepest.solvers.conjugate import Conjugate
from steepest.solvers.driver import Method, Recorder, Rule, run
from steepest.solvers.gauge import Gauge
from steepest.solvers.newton import find_separation, start_newton
from steepest.solvers.perceptron import Perceptron
from steepest.solvers.quasi_newton import QuasiNewton
from steepest.solvers.results import Report
from steepest.solvers.textbook import Diverged, Textbook
from steepest.solvers.variance_reduction import VarianceReduced
from steepest.types import Array


def fit(problem: Problem, start: Start) -> Model:
    settings, setup = problem.settings, set_up(problem)
    if isinstance(settings, Direct):
        return _fit_newton(setup, settings)
    assert isinstance(settings, Descent | PerceptronSettings)
    objective, recorder = setup.objective, Recorder(settings.keep_path, problem.progress)
    stated = objective.coordinates.stated
    theta = start.weights(stated, objective.shape, objective.intercept)
    if settings.standardize:
        theta[:, 1:] *= objective.coordinates.spread > 0
    if settings.keep_path:
        recorder.keep(theta, stated)
    if isinstance(settings, PerceptronSettings):
        return _fit_perceptron(setup, Perceptron(objective, settings, theta, recorder), recorder)

    settings = replace(settings, l2=setup.l2)
    gauge = Gauge(
        objective, settings.tol if settings.stop == "gap" else NEAR_ENOUGH, find_separation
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
    return Verdict(setup, method, gauge, rule, reason, len(history)).model(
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


def _fit_newton(setup: Setup, settings: Direct) -> Model:
    gauge, recorder = Gauge(setup.objective, settings.tol), Recorder(None, setup.problem.progress)
    method, rule = start_newton(gauge, setup.guess), Rule(settings.max_iter, "gap", settings.tol)
    reason = run(method, rule, recorder, gauge).replace("max_epochs", "max_iter")
    return Verdict(setup, method, gauge, rule, reason, len(recorder.entries)).model()


def _fit_perceptron(setup: Setup, method: Perceptron, recorder: Recorder) -> Model:
    settings, objective = setup.problem.settings, setup.objective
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
    return setup.model(theta, frame, report, found, n_iter=len(history), history=history)
