"""Choosing an iterative method from the settings, and running it."""

from dataclasses import replace

from steepest.fitting.descent import descend
from steepest.fitting.problem import Problem, Start
from steepest.fitting.setup import Setup, set_up
from steepest.fitting.verdict import Verdict
from steepest.model.fitted import Model
from steepest.settings import Direct
from steepest.solvers.direct import solve
from steepest.solvers.driver import Recorder, Rule
from steepest.solvers.models import QuadraticModels


def fit(problem: Problem, start: Start) -> Model:
    settings, setup = problem.settings, set_up(problem)
    return _fit_directly(setup, settings) if isinstance(settings, Direct) else descend(setup, start)


def _fit_directly(setup: Setup, settings: Direct) -> Model:
    models = QuadraticModels(setup.objective, settings.tol)
    rule = Rule(settings.max_iter, "gap", settings.tol)
    recorder = Recorder(None, setup.problem.progress)
    method, outcome = solve(models, rule, recorder, setup.guess)
    outcome = replace(outcome, reason=outcome.reason.replace("max_epochs", "max_iter"))
    return Verdict(setup, method, models, rule, outcome, len(recorder.entries)).model()
