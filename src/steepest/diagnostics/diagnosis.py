"""One problem put to every method: its curvature, a sweep of rates, and a race to the optimum."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Self

import numpy as np

from steepest.diagnostics.landscape import Landscape, objective_of
from steepest.diagnostics.sweep import Run, Sweep, sweep_problem
from steepest.fitting import Problem, fit_problem
from steepest.fitting.setup import set_up
from steepest.model.fitted import Model
from steepest.passes.objective import Objective
from steepest.rows.threads import serial_blas
from steepest.settings import Descent
from steepest.solvers.curvature import Curvature, curvature_of
from steepest.types import Array

GOAL = 1e-3
"""The gap at which a run has arrived. Test error rarely improves beyond it."""
SEEDS = 3

# Some sixty runs must end in seconds: each may read this many values, within these many epochs.
_WORK, _FEWEST_EPOCHS, _MOST_EPOCHS = 2e7, 20, 300
_AUTOMATIC_PATIENCE = 10
_STEPS_DOWN = 6


@dataclass(frozen=True)
class Trial:
    """What may be asked of the runs. None leaves the choice to `Diagnosis`."""

    batch_size: int = 32
    decay: float = 0.0
    max_epochs: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        # Descent's own checks, before a large file is read.
        epochs = 1 if self.max_epochs is None else self.max_epochs
        Descent(learning_rate=1, batch_size=self.batch_size, decay=self.decay, max_epochs=epochs)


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
        start, model = perf_counter(), fit_problem(problem)
        return cls("direct", model, perf_counter() - start, np.array([model.report.gap]))

    @classmethod
    def descending(cls, method: str, problem: Problem, landscape: Landscape) -> Self:
        # A proof comes epochs after the fact, so a first run finds where the goal is passed. It
        # also loads the kernels, which should not be timed.
        first = fit_problem(problem)
        assert isinstance(first.settings, Descent)
        settings = replace(first.settings, max_epochs=_arrival(landscape, first) or first.n_iter)
        clock = [perf_counter()]
        timed = replace(
            problem, settings=settings, progress=lambda *_: clock.append(perf_counter())
        )
        model = fit_problem(timed)
        assert model.history is not None
        return cls(method, model, clock[-1] - clock[0], landscape.gaps(model.history))

    @property
    def rate(self) -> float | str | None:
        return getattr(self.model.settings, "learning_rate", None)

    @property
    def reached(self) -> bool:
        return bool(self.gaps[-1] <= GOAL) if self.rate else self.model.report.converged


@dataclass(frozen=True)
class Diagnosis:
    raw: Curvature
    standardized: Curvature
    sweeps: dict[str, Sweep]
    max_epochs: int
    """Of each run of a sweep."""
    direct: Entrant
    automatic: list[Entrant]
    by_hand: list[Entrant]
    """The middle seed at each sweep's best rate, unless all rates diverged."""

    @classmethod
    def of(cls, problem: Problem, trial: Trial, status: Callable[[str, float], None]) -> Self:
        """Diagnose a problem with direct settings, whose rows are few enough for many fits."""
        rows, direct = problem.rows, Entrant.direct(problem)
        if not direct.reached:
            raise ValueError(f"There is no optimum to compare with. {direct.model.report.warning}")
        stated = Descent(**objective_of(direct.model), tol=GOAL, random_state=trial.seed)
        with serial_blas, np.errstate(all="ignore"):
            objective = set_up(replace(problem, settings=stated)).objective
            raw, standardized = (
                curvature_of(objective.rows, replace(stated, standardize=flag), steps=200)
                for flag in (False, True)
            )
        landscape = Landscape(objective, direct.model)
        affordable = _WORK // ((rows.n_values + rows.n_rows) * len(direct.model.coef))
        epochs = trial.max_epochs or int(np.clip(affordable, _FEWEST_EPOCHS, _MOST_EPOCHS))
        mini = {f"mini-batch {trial.batch_size}": trial.batch_size}
        sizes = {"batch": None, **(mini if 1 < trial.batch_size < rows.n_rows else {}), "SGD": 1}
        seeds, arrival = range(trial.seed, trial.seed + SEEDS), partial(_arrival, landscape)

        def enter(method: str, settings: Descent) -> Entrant:
            return Entrant.descending(method, replace(problem, settings=settings), landscape)

        found = cls(raw, standardized, {}, epochs, direct, [], [])
        for number, (method, size) in enumerate(sizes.items()):
            status(f"Trying {method}", number / len(sizes))
            auto = replace(stated, batch_size=size, max_epochs=_AUTOMATIC_PATIENCE * epochs)
            found.automatic.append(enter(method, auto))
            rates = _rates(objective, standardized if stated.standardize else raw, auto)
            hand = replace(auto, learning_rate=rates[0], decay=trial.decay, max_epochs=epochs)
            sweep = sweep_problem(replace(problem, settings=hand), rates, seeds, arrival=arrival)
            found.sweeps[method] = sweep
            if best := _best(sweep):
                hand = replace(hand, learning_rate=best.learning_rate, random_state=best.seed)
                found.by_hand.append(enter(method, hand))
        return found

    @property
    def entrants(self) -> list[Entrant]:
        return [self.direct, *self.automatic, *self.by_hand]


def _arrival(landscape: Landscape, model: Model) -> int | None:
    assert model.history is not None
    within = landscape.gaps(model.history) <= GOAL
    return int(within.argmax()) + 1 if within.any() else None


def _rates(objective: Objective, spectrum: Curvature, settings: Descent) -> list[float]:
    """Rates of the series 1, 3, 10, ... down from about where batches of this size diverge."""
    loss, batch, ridge = objective.family, settings.batch_size, 2 * float(settings.l2)
    curvature = loss.max_curvature / 2 * spectrum.largest + ridge
    if batch:
        one_row = loss.max_curvature * objective.coordinates.stated_row_square()
        curvature += max(one_row - curvature, 0) / batch
    # Other losses flatten near their optimum, and take rates above their worst case's limit.
    # Single rows are so noisy that their best rate lies far below it.
    top = math.ceil(2 * math.log10(2.1 / curvature)) + 2 * (not loss.quadratic) - (batch == 1)
    rates = [
        float(f"{1 + 2 * (step % 2)}e{step // 2}") for step in range(top - _STEPS_DOWN, top + 1)
    ]
    if not batch and loss.quadratic:
        # The best rate is known, but must stay clear of the limit when it is rounded.
        rates[0] = float(f"{min(2 / (curvature + spectrum.smallest + ridge), 1.9 / curvature):.2g}")
    return sorted(set(rates))


def _best(sweep: Sweep) -> Run | None:
    """The middle run at the rate that arrives soonest or, if none does, ends lowest."""

    def rank(run: Run) -> tuple[float, float]:
        return (run.epochs if run.outcome == "reached" else math.inf), run.loss

    middles = []
    for row in sweep.spread:
        if not row.diverged:
            runs = sorted(
                (run for run in sweep if run.learning_rate == row.learning_rate), key=rank
            )
            middles.append(runs[len(runs) // 2])
    return min(middles, key=rank, default=None)
