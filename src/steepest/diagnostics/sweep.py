"""The same fit at several learning rates and seeds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from steepest.errors import DivergenceError
from steepest.fitting import Problem, Start, fit_problem
from steepest.model.fitted import Model
from steepest.rows.threads import serial_blas
from steepest.settings import Descent, check_number
from steepest.solvers.curvature import curvature_of

Arrival = Callable[[Model], int | None]
"""Says after how many epochs a run had reached the goal, if it ever did."""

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
    """The limit for full batches of least squares; None for other losses."""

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

    def __repr__(self) -> str:
        lines = [f"{'rate':>10}  reached  diverged  epochs (fewest, median, most)"]
        for row in self.spread:
            epochs = ", ".join(f"{count:g}" for count in row[-3:] if count) or "-"
            counts = f"{f'{row.reached}/{row.runs}':>7}  {f'{row.diverged}/{row.runs}':>8}"
            lines.append(f"{row.learning_rate:>10.4g}  {counts}  {epochs}")
        return "\n".join(lines)


def sweep(
    estimator: Any,
    X: Any,
    y: Any,
    learning_rates: Iterable[float],
    seeds: int | Iterable[int] = 5,
    *,
    sample_weight: Any = None,
    coef_init: Any = None,
    intercept_init: Any = None,
) -> Sweep:
    """Fit with a descent estimator's settings at each rate and seed; it is not itself changed.

    A run has reached its goal when it meets the estimator's own `stop` or `target_loss`.
    `seeds` lists the seeds, or says how many.
    """
    if not hasattr(estimator, "batch_size"):
        raise ValueError(f"sweep takes a GDRegressor or a GDClassifier; got {estimator!r}.")
    rates = list(learning_rates) if np.iterable(learning_rates) else [learning_rates]
    for rate in rates:
        check_number("Each of learning_rates", rate)
    # Each run has a rate of its own, so the estimator's "auto" must not rule out its decay.
    problem = copy(estimator).set_params(learning_rate=1.0)._problem(X, y, sample_weight)
    seeds = range(seeds) if isinstance(seeds, int | np.integer) else seeds
    return sweep_problem(
        problem, list(map(float, rates)), list(seeds), Start(coef_init, intercept_init)
    )


def _converged(model: Model) -> int | None:
    return model.n_iter if model.report.converged else None


def sweep_problem(
    problem: Problem,
    rates: Sequence[float],
    seeds: Sequence[int],
    start: Start | None = None,
    arrival: Arrival = _converged,
) -> Sweep:
    """`sweep` for rows wherever they live."""
    settings, rows = problem.settings, problem.rows
    assert isinstance(settings, Descent)
    if not rates or not seeds:
        raise ValueError(f"sweep needs at least one rate and one seed; got {rates} and {seeds}.")
    random = settings.shuffle and (settings.batch_size or rows.n_rows) < rows.n_rows
    runs: list[Run] = []
    for rate in rates:
        for seed in seeds:
            if seed != seeds[0] and not random:
                runs.append(runs[-1]._replace(seed=seed))
                continue
            chosen = replace(settings, learning_rate=rate, random_state=seed, keep_path=None)
            runs.append(
                Run(rate, seed, *_outcome(replace(problem, settings=chosen), start, arrival))
            )
    if settings.loss != "squared":
        return Sweep(runs, None)
    ridge = 0 if settings.l2 == "auto" else 2 * float(settings.l2)
    with serial_blas, np.errstate(all="ignore"):
        largest = curvature_of(rows, settings, steps=_STEPS_FOR_LARGEST).largest
    return Sweep(runs, 2 / (largest + ridge))


def _outcome(problem: Problem, start: Start | None, arrival: Arrival) -> tuple[str, int, float]:
    try:
        model = fit_problem(problem, start)
    except DivergenceError as error:
        return "diverged", error.epoch or 0, float("inf")
    assert model.history is not None
    reached = arrival(model)
    epochs = reached or model.n_iter
    return "reached" if reached else "not reached", epochs, float(model.history.loss[epochs - 1])
