"""Runs of descent towards an optimum that is known.

They share one setup and need no proof, each of which would cost more than a short run on a wide
table.
"""

import math
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Self

import numpy as np

from steepest.diagnostics.landscape import Landscape
from steepest.diagnostics.sweep import Outcome
from steepest.fitting import Problem, fit_problem
from steepest.fitting.descent import method_for
from steepest.fitting.setup import Setup, set_up
from steepest.model.fitted import Model
from steepest.settings import Descent, Direct
from steepest.solvers.driver import Recorder
from steepest.solvers.method import Method
from steepest.solvers.models import QuadraticModels
from steepest.solvers.results import Report
from steepest.solvers.textbook import Diverged
from steepest.types import Array

GOAL = 1e-3
"""The gap at which a run has arrived. Test error rarely improves beyond it."""


@dataclass(frozen=True)
class Entrant:
    """One method's run, as far as the goal."""

    method: str
    model: Model
    seconds: float
    gaps: Array
    """After each epoch; of the direct solver, only the last."""

    @classmethod
    def direct(cls, problem: Problem) -> Self:
        assert isinstance(problem.settings, Direct)
        problem = replace(problem, settings=replace(problem.settings, errors=None))
        start, model = perf_counter(), fit_problem(problem)
        return cls("direct", model, perf_counter() - start, np.array([model.report.gap]))

    @property
    def rate(self) -> float | str | None:
        return getattr(self.model.settings, "learning_rate", None)

    @property
    def momentum(self) -> float | None:
        settings = self.model.settings
        carries = isinstance(settings, Descent) and settings.optimizer in ("momentum", "nesterov")
        return getattr(settings, "momentum", None) if carries else None

    @property
    def reached(self) -> bool:
        return bool(self.gaps[-1] <= GOAL) if self.rate else self.model.report.converged


@dataclass(frozen=True)
class Track:
    """A problem on which any settings for its F can be tried. Use it under `serial_blas`."""

    setup: Setup
    landscape: Landscape
    setup_seconds: float

    @classmethod
    def of(cls, problem: Problem, optimum: Model) -> Self:
        set_up(problem)  # Loading the kernels should not be timed.
        start, setup = perf_counter(), set_up(problem)
        return cls(setup, Landscape(setup.objective, optimum), perf_counter() - start)

    def outcome(self, settings: Descent) -> Outcome:
        recorder, gaps = Recorder(), list[float]()
        try:
            self._run(settings, recorder, gaps)
        except Diverged:
            return "diverged", len(gaps) + 1, math.inf
        return "reached" if gaps[-1] <= GOAL else "not reached", len(gaps), recorder.entries[-1][0]

    def entrant(self, name: str, settings: Descent) -> Entrant:
        self.outcome(replace(settings, max_epochs=1))  # The same here.
        recorder, gaps, start = Recorder(), list[float](), perf_counter()
        method = self._run(settings, recorder, gaps)
        seconds, reached = self.setup_seconds + perf_counter() - start, gaps[-1] <= GOAL
        report = Report(
            reached, "gap" if reached else "max_epochs", gaps[-1], False, method.name, 0
        )
        history = recorder.history(settings.family)
        model = self.setup.model(*method.weights(), report, [], n_iter=len(gaps), history=history)
        return Entrant(name, replace(model, settings=settings), seconds, np.array(gaps))

    def _run(self, settings: Descent, recorder: Recorder, gaps: list[float]) -> Method:
        objective, settings = self.setup.objective, replace(settings, l2=self.setup.l2)
        models, start = QuadraticModels(objective, GOAL), np.zeros(objective.shape)
        method = method_for(models, settings, start, recorder, cold=True)
        for epoch in range(settings.max_epochs):
            ended = method.advance(epoch)
            recorder.record(method)
            gaps.append(self.landscape.gap(method.point))
            if ended or gaps[-1] <= GOAL:
                break
        return method
