"""Choosing an iterative method from the settings, and running it."""

from dataclasses import replace

from steepest.fitting.descent import descend
from steepest.fitting.problem import Problem, Start
from steepest.fitting.setup import Setup, set_up
from steepest.fitting.verdict import Verdict
from steepest.model.fitted import Model
from steepest.settings import Direct
from steepest.solvers.driver import Recorder, Rule, run
from steepest.solvers.models import QuadraticModels
from steepest.solvers.newton import Newton
from steepest.solvers.starts import specialist, start_newton


def fit(problem: Problem, start: Start) -> Model:
    settings, setup = problem.settings, set_up(problem)
    return _fit_directly(setup, settings) if isinstance(settings, Direct) else descend(setup, start)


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
