"""The same fit at several learning rates and seeds."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from steepest.errors import DivergenceError
from steepest.fitting import Problem, Start, fit_problem
from steepest.fitting.validation import with_validation
from steepest.objective.optimizers import is_adaptive, stable_limit
from steepest.rows.threads import serial_blas
from steepest.settings import Descent, check_number
from steepest.solvers.curvature import curvature_of

Outcome = tuple[str, int, float]
"""The last three fields of a `Run`."""

# Lanczos' method needs hundreds of steps only for the smallest eigenvalue.
_STEPS_FOR_LARGEST = 60


class Run(NamedTuple):
    learning_rate: float
    seed: int
    outcome: str
    """"reached", "diverged" or "not reached"."""
    epochs: int
    loss: float
    """In the target's own units; infinite if the run diverged."""


class Spread(NamedTuple):
    """One rate over all seeds. The epochs are those of the runs that reached the goal."""

    learning_rate: float
    reached: int
    diverged: int
    runs: int
    fewest_epochs: int | None
    median_epochs: float | None
    most_epochs: int | None


@dataclass(frozen=True, repr=False)
class Sweep:
    """A sequence of runs, one for each rate and seed."""

    runs: list[Run]
    max_stable_rate: float | None
    """The limit for full batches of least squares; None for other losses and adaptive rules."""

    def __iter__(self) -> Iterator[Run]:
        return iter(self.runs)

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, index: int) -> Run:
        return self.runs[index]

    @property
    def spread(self) -> list[Spread]:
        found = []
        for rate in dict.fromkeys(run.learning_rate for run in self.runs):
            runs = [run for run in self.runs if run.learning_rate == rate]
            epochs = [run.epochs for run in runs if run.outcome == "reached"]
            diverged = sum(run.outcome == "diverged" for run in runs)
            ends = (min(epochs), median(epochs), max(epochs)) if epochs else (None, None, None)
            found.append(Spread(rate, len(epochs), diverged, len(runs), *ends))
        return found

    @property
    def best(self) -> Run | None:
        """The middle run at the rate that arrives soonest or, if none does, ends lowest."""

        def rank(run: Run) -> tuple[float, float]:
            return (run.epochs if run.outcome == "reached" else math.inf), run.loss

        middles = []
        for row in self.spread:
            if not row.diverged:
                runs = sorted(
                    (run for run in self if run.learning_rate == row.learning_rate), key=rank
                )
                middles.append(runs[len(runs) // 2])
        return min(middles, key=rank, default=None)

    def __repr__(self) -> str:
        lines = [f"{'rate':>10}  reached  diverged  epochs (fewest, median, most)"]
        for row in self.spread:
            epochs = ", ".join(f"{count:g}" for count in row[-3:] if count) or "-"
            counts = f"{f'{row.reached}/{row.runs}':>7}  {f'{row.diverged}/{row.runs}':>8}"
            lines.append(f"{row.learning_rate:>10.4g}  {counts}  {epochs}")
        return "\n".join(lines)


class Race(dict[str, Sweep]):
    """A sweep for each optimizer, by name."""

    def __repr__(self) -> str:
        lines = [f"{'optimizer':<9}  best rate  epochs"]
        for name, each in self.items():
            best = each.best
            reached = best and best.outcome == "reached"
            rate = f"{best.learning_rate:.4g}" if best else "-"
            epochs = (
                f"{best.epochs:,}" if best and reached else "not reached" if best else "diverged"
            )
            lines.append(f"{name:<9}  {rate:>9}  {epochs}")
        return "\n".join(lines)


def sweep(
    estimator: Any,
    X: Any,
    y: Any,
    learning_rates: Iterable[float],
    seeds: int | Iterable[int] = 5,
    *,
    optimizers: Iterable[str] | None = None,
    sample_weight: Any = None,
    coef_init: Any = None,
    intercept_init: Any = None,
    offset: Any = None,
    validation: Any = None,
) -> Sweep | Race:
    """Fit with a descent estimator's settings at each rate and seed; it is not itself changed.

    A run has reached its goal when it meets the estimator's own `stop` or `target_loss`.
    `seeds` lists the seeds, or says how many. With `optimizers`, the result has a sweep for each.
    """
    if not hasattr(estimator, "batch_size"):
        raise ValueError(f"sweep takes a GDRegressor or a GDClassifier; got {estimator!r}.")
    rates = list(learning_rates) if np.iterable(learning_rates) else [learning_rates]
    for rate in rates:
        check_number("Each of learning_rates", rate)
    seeds = list(range(seeds) if isinstance(seeds, int | np.integer) else seeds)
    if not rates or not seeds:
        raise ValueError(f"sweep needs at least one rate and one seed; got {rates} and {seeds}.")
    # Each run has a rate of its own, so the estimator's "auto" must not rule out its decay.
    estimator = copy(estimator).set_params(learning_rate=1.0, errors=None)
    problem = with_validation(estimator._problem(X, y, sample_weight, offset), validation, offset)
    if problem.n_targets > 1:
        raise ValueError(f"sweep takes one target; y has {problem.n_targets}.")
    settings, outcome = (
        problem.settings,
        partial(_outcome, problem, Start(coef_init, intercept_init)),
    )
    assert isinstance(settings, Descent)
    largest = None
    if settings.loss == "squared":
        with serial_blas, np.errstate(all="ignore"):
            largest = curvature_of(problem.rows, settings, steps=_STEPS_FOR_LARGEST).largest
        largest += 0 if settings.l2 == "auto" else 2 * float(settings.l2)

    def swept(chosen: Descent) -> Sweep:
        grid = Grid(list(map(float, rates)), seeds, problem.rows.n_rows)
        return grid.sweep(chosen, outcome, largest)

    if optimizers is None:
        return swept(settings)
    names = [optimizers] if isinstance(optimizers, str) else optimizers
    entered = {name: replace(settings, optimizer=name) for name in names}
    return Race({name: swept(chosen) for name, chosen in entered.items()})


class Grid(NamedTuple):
    """The runs of a sweep on so many rows."""

    rates: Sequence[float]
    seeds: Sequence[int]
    n_rows: int

    def sweep(
        self, settings: Descent, outcome: Callable[[Descent], Outcome], largest: float | None
    ) -> Sweep:
        """`largest` is the Hessian's largest eigenvalue, if F is quadratic."""
        random = settings.shuffle and (settings.batch_size or self.n_rows) < self.n_rows
        runs: list[Run] = []
        for rate, seed in product(self.rates, self.seeds):
            if seed != self.seeds[0] and not random:
                runs.append(runs[-1]._replace(seed=seed))
            else:
                chosen = replace(settings, learning_rate=rate, random_state=seed, keep_path=None)
                runs.append(Run(rate, seed, *outcome(chosen)))
        rule = settings.update_rule
        return Sweep(
            runs, stable_limit(rule) / largest if largest and not is_adaptive(rule) else None
        )


def _outcome(problem: Problem, start: Start, settings: Descent) -> Outcome:
    try:
        model = fit_problem(replace(problem, settings=settings), start)
    except DivergenceError as error:
        return "diverged", error.epoch or 0, math.inf
    assert model.history is not None
    ending = "reached" if model.report.converged else "not reached"
    return ending, model.n_iter, float(model.history.loss[-1])
