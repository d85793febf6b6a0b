"""The same fit at several learning rates and seeds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any, NamedTuple

from steepest.diagnostics.curvature import curvature_of
from steepest.errors import DivergenceError
from steepest.fitting import Problem, Start, fit_problem
from steepest.settings import Descent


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
    problem, start = estimator._problem(X, y, sample_weight), Start(coef_init, intercept_init)
    seeds = range(seeds) if isinstance(seeds, int) else seeds
    return sweep_problem(problem, list(learning_rates), list(seeds), start)


def sweep_problem(
    problem: Problem, rates: Sequence[float], seeds: Sequence[int], start: Start | None = None
) -> Sweep:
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
            runs.append(Run(rate, seed, *_outcome(replace(problem, settings=chosen), start)))
    if settings.loss != "squared":
        return Sweep(runs, None)
    ridge = 0 if settings.l2 == "auto" else 2 * float(settings.l2)
    return Sweep(runs, 2 / (curvature_of(rows, settings).largest + ridge))


def _outcome(problem: Problem, start: Start | None) -> tuple[str, int, float]:
    try:
        model = fit_problem(problem, start)
    except DivergenceError as error:
        return "diverged", error.epoch or 0, float("inf")
    assert model.history is not None
    outcome = "reached" if model.report.converged else "not reached"
    return outcome, model.n_iter, float(model.history.loss[-1])
