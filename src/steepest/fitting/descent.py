"""A run of descent or of the perceptron, from its settings to its model."""

from dataclasses import replace
from functools import partial

import numpy as np

from steepest.errors import DivergenceError
from steepest.fitting.findings import Examiner
from steepest.fitting.problem import Start
from steepest.fitting.setup import Setup, by_class
from steepest.fitting.verdict import Verdict
from steepest.model.fitted import Model
from steepest.passes.objective import Cost
from steepest.settings import Descent, PerceptronSettings
from steepest.solvers import many_classes
from steepest.solvers.conjugate import Conjugate
from steepest.solvers.continuation import Continuation, first_factor
from steepest.solvers.driver import Recorder, Rule, Validation, run
from steepest.solvers.gap import NEAR_ENOUGH
from steepest.solvers.method import Method
from steepest.solvers.models import QuadraticModels
from steepest.solvers.newton import Newton
from steepest.solvers.perceptron import Perceptron
from steepest.solvers.quasi_newton import QuasiNewton
from steepest.solvers.results import Report
from steepest.solvers.svrg import Svrg
from steepest.solvers.textbook import Diverged, Textbook
from steepest.types import Array


def descend(setup: Setup, start: Start) -> Model:
    problem, objective, settings = setup.problem, setup.objective, setup.problem.settings
    assert isinstance(settings, Descent | PerceptronSettings)
    recorder = Recorder(settings.keep_path, problem.progress, _validation(setup))
    stated = objective.coordinates.stated
    theta = start.weights(stated, objective.shape, objective.intercept)
    if settings.standardize:
        theta[:, 1:] *= objective.coordinates.spread > 0
    theta = objective.coordinates.stated_penalty(0, 0).project(theta)
    if settings.keep_path:
        recorder.keep(theta, stated)
    if isinstance(settings, PerceptronSettings):
        return _fit_perceptron(setup, Perceptron(objective, settings, theta, recorder), recorder)

    settings = replace(settings, l2=setup.l2)
    models = QuadraticModels(objective, settings.tol if settings.stop == "gap" else NEAR_ENOUGH)
    rule = Rule(
        settings.max_epochs, settings.stop, settings.tol, settings.target_loss, settings.patience
    )
    method = method_for(models, settings, theta, recorder, cold=not start)
    proving = settings.automatic and settings.stop == "gap"
    wild = proving and len(objective.coordinates.wild) > 0
    try:
        trial = replace(rule, max_epochs=-(-rule.max_epochs // 2), one_proof=True)
        outcome = run(method, trial if wild else rule, recorder, models)
    except Diverged:
        losses = np.array([entry[0] for entry in recorder.entries])
        message = Examiner(objective, settings, losses, sampled=False).divergence(len(losses) + 1)
        raise _divergence(setup, method, recorder, theta, message) from None
    handover = None
    if wild and outcome.reason in ("stalled", "max_epochs") and rule.max_epochs > 1:
        # No one scale suits both a wild cell and the ordinary ones, so gradients see only one kind.
        handover = objective.evaluate(objective.flat_model()), "for a wild cell"
    elif proving and outcome.reason == "separation" and models.by_matrix:
        # Gradients fade along the separation long before the other weights have settled.
        handover = method.point, "for the other weights"
    if handover:
        name, left = method.name, max(rule.max_epochs - len(recorder.entries), 1)
        method = Newton(models, handover[0])
        method.name = f"{name}, then {method.name} {handover[1]}"
        outcome = run(method, replace(rule, max_epochs=left), recorder, models)
    history = recorder.history(settings.family)
    examiner = (
        None if settings.automatic else Examiner(objective, settings, history.standardized_loss)
    )
    verdict = Verdict(setup, method, models, rule, outcome, len(history))
    model = verdict.model(examiner, history=history)
    if recorder.validation and rule.stop == "validation" and outcome.reason != "target_loss":
        best = recorder.validation.best_epoch
        model.report.notes.append(
            f"The model has the weights of epoch {best:,}, whose validation loss was the least: "
            f"{recorder.validation.losses[best - 1]:.6g}."
        )
    return model


def _validation(setup: Setup) -> Validation | None:
    rows, coordinates = setup.problem.validation, setup.objective.coordinates
    if rows is None:
        if getattr(setup.problem.settings, "stop", None) == "validation":
            raise ValueError(
                "stop='validation' needs rows to go by. Pass validation=(X, y) to fit."
            )
        return None
    if setup.class_weights is not None:
        rows = rows.map(partial(by_class, setup.class_weights))
    objective, unit = replace(setup.objective.on(rows), cost=Cost()), coordinates.frame.y_scale
    if not objective.weight:
        raise ValueError("No row for validation has any weight.")
    return Validation(lambda theta: coordinates.in_units(objective.evaluate(theta).loss, unit))


def method_for(
    models: QuadraticModels, settings: Descent, theta: Array, recorder: Recorder, cold: bool
) -> Method:
    """Ready to run from θ, in stated coordinates. If `cold`, the user gave no start."""
    objective = models.objective
    batch = min(settings.batch_size or objective.rows.n_rows, objective.rows.n_rows)
    if not settings.automatic:
        return Textbook(objective, settings, theta, batch, recorder)
    if recorder.keep_path:
        recorder.keep_path = "epoch"  # Steps within an automatic epoch only propose a direction.
    epochs = Svrg(objective, settings, batch) if batch < objective.rows.n_rows else None
    theta = objective.flat_model() if cold else objective.coordinates.to_frame(theta)
    theta[:, 1:] *= objective.coordinates.spread > 0
    theta = objective.penalty.project(theta)
    if cold and first_factor(objective) > 1:
        return Continuation(objective, theta, epochs, settings.max_epochs)
    if not epochs and many_classes.suits(models):
        return many_classes.ManyClasses(models, theta, direct=False)
    return (Conjugate if objective.quadratic else QuasiNewton)(objective, theta, epochs)


def _divergence(
    setup: Setup, method: Method, recorder: Recorder, start: Array, message: str
) -> DivergenceError:
    """The error, with the run. Its last epoch is in the history unless the loss overflowed."""
    objective, epoch = setup.objective, len(recorder.entries) + 1
    if np.isfinite(method.point.value):
        recorder.record(method)
    history = recorder.history(setup.objective.family)
    passes = round(objective.cost.passes)
    report = Report(False, "diverged", None, False, method.name, passes, warning=message)
    stated = objective.coordinates.stated
    model = setup.model(start, stated, report, [], n_iter=len(history), history=history)
    model.report.notes[1:] = []  # They would be about the start.
    return DivergenceError(message, epoch, model)


def _fit_perceptron(setup: Setup, method: Perceptron, recorder: Recorder) -> Model:
    settings, objective = setup.problem.settings, setup.objective
    assert isinstance(settings, PerceptronSettings)
    try:
        reason = run(method, Rule(settings.max_epochs), recorder).reason
    except Diverged:
        message = (
            f"The perceptron's scores overflowed in epoch {len(recorder.entries) + 1}. "
            "Use standardize=True or a lower learning_rate."
        )
        raise _divergence(setup, method, recorder, np.zeros(objective.shape), message) from None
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
    passes = round(objective.cost.passes)
    report = Report(not warning, reason, None, False, method.name, passes, warning=warning)
    counts = {"mistakes": np.array(method.mistakes), "updates": np.array(method.updates)}
    history = recorder.history(settings.family, **counts)
    found = [outcome if wrong and not warning else None]
    return setup.model(theta, frame, report, found, n_iter=len(history), history=history)
