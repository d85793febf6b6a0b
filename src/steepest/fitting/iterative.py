"""Choosing an iterative method from the settings, and running it."""

from dataclasses import replace

import numpy as np

from steepest.errors import DivergenceError
from steepest.fitting.findings import Examiner
from steepest.fitting.problem import Problem, Start
from steepest.fitting.setup import Setup, set_up
from steepest.fitting.verdict import Verdict
from steepest.model.fitted import Model
from steepest.settings import Descent, Direct, PerceptronSettings
from steepest.solvers import many_classes
from steepest.solvers.conjugate import Conjugate
from steepest.solvers.driver import Recorder, Rule, run
from steepest.solvers.gap import NEAR_ENOUGH
from steepest.solvers.method import Method
from steepest.solvers.models import QuadraticModels
from steepest.solvers.newton import Newton
from steepest.solvers.perceptron import Perceptron
from steepest.solvers.quasi_newton import QuasiNewton
from steepest.solvers.results import Report
from steepest.solvers.starts import specialist, start_newton
from steepest.solvers.svrg import Svrg
from steepest.solvers.textbook import Diverged, Textbook
from steepest.types import Array


def fit(problem: Problem, start: Start) -> Model:
    settings, setup = problem.settings, set_up(problem)
    if isinstance(settings, Direct):
        return _fit_directly(setup, settings)
    assert isinstance(settings, Descent | PerceptronSettings)
    objective, recorder = setup.objective, Recorder(settings.keep_path, problem.progress)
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
    rule = Rule(settings.max_epochs, settings.stop, settings.tol, settings.target_loss)
    method = _descent(models, settings, theta, recorder, cold=not start)
    wild = settings.automatic and settings.stop == "gap" and len(objective.coordinates.wild) > 0
    try:
        trial = replace(rule, max_epochs=-(-rule.max_epochs // 2), one_proof=True)
        outcome = run(method, trial if wild else rule, recorder, models)
    except Diverged:
        losses = np.array([entry[0] for entry in recorder.entries])
        epoch = len(losses) + 1
        message = Examiner(objective, settings, losses, sampled=False).divergence(epoch)
        raise DivergenceError(message, epoch) from None
    if wild and outcome.reason in ("stalled", "max_epochs") and rule.max_epochs > 1:
        # No one scale suits both a wild cell and the ordinary ones, so gradients see only one kind.
        name, left = method.name, max(rule.max_epochs - len(recorder.entries), 1)
        method = Newton(models, objective.evaluate(objective.flat_model()))
        method.name = f"{name}, then {method.name} for a wild cell"
        outcome = run(method, replace(rule, max_epochs=left), recorder, models)
    history = recorder.history(classifies=settings.classifies)
    examiner = (
        None if settings.automatic else Examiner(objective, settings, history.standardized_loss)
    )
    return Verdict(setup, method, models, rule, outcome, len(history)).model(
        examiner, history=history
    )


def _descent(
    models: QuadraticModels, settings: Descent, theta: Array, recorder: Recorder, cold: bool
) -> Method:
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
    if not epochs and many_classes.suits(models):
        return many_classes.ManyClasses(models, theta, direct=False)
    return (Conjugate if objective.quadratic else QuasiNewton)(objective, theta, epochs)


def _fit_directly(setup: Setup, settings: Direct) -> Model:
    models = QuadraticModels(setup.objective, settings.tol)
    method = specialist(models, setup.guess) or start_newton(models, setup.guess)
    rule, recorder = (
        Rule(settings.max_iter, "gap", settings.tol),
        Recorder(None, setup.problem.progress),
    )
    outcome = run(method, rule, recorder, models)
    if outcome.reason == "stalled" and not isinstance(method, Newton):
        method, left = Newton(models, method.point), max(rule.max_epochs - len(recorder.entries), 1)
        outcome = run(method, replace(rule, max_epochs=left), recorder, models)
    outcome = replace(outcome, reason=outcome.reason.replace("max_epochs", "max_iter"))
    return Verdict(setup, method, models, rule, outcome, len(recorder.entries)).model()


def _fit_perceptron(setup: Setup, method: Perceptron, recorder: Recorder) -> Model:
    settings, objective = setup.problem.settings, setup.objective
    assert isinstance(settings, PerceptronSettings)
    try:
        reason = run(method, Rule(settings.max_epochs), recorder).reason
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
    passes = round(objective.cost.passes)
    report = Report(not warning, reason, None, False, method.name, passes, warning=warning)
    counts = {"mistakes": np.array(method.mistakes), "updates": np.array(method.updates)}
    history = recorder.history(classifies=True, **counts)
    found = [outcome if wrong and not warning else None]
    return setup.model(theta, frame, report, found, n_iter=len(history), history=history)
