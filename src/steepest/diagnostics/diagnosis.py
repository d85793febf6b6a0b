"""One problem put to every method: its curvature, a sweep of rates, and a race to the optimum."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steepest.diagnostics.landscape import objective_of
from steepest.diagnostics.sweep import Grid, Sweep
from steepest.diagnostics.trials import GOAL, Entrant, Track
from steepest.fitting import Problem
from steepest.objective.optimizers import TITLES
from steepest.passes.objective import Objective
from steepest.rows.threads import serial_blas
from steepest.settings import Descent
from steepest.solvers.curvature import Curvature, curvature_of

SEEDS = 3

# Some seventy runs must end in seconds: each may read this many values, within these many epochs.
_WORK, _FEWEST_EPOCHS, _MOST_EPOCHS = 2e7, 20, 300
# Automatic steps are the ones to recommend, and get this many times as long.
_AUTOMATIC_PATIENCE = 10
# Three decades of rates reach from divergence to a crawl.
_STEPS_DOWN = 6
# An adaptive step moves a standardized weight by about the rate, whatever the curvature is.
_ADAPTIVE_RATES = {
    "adagrad": (0.1, 0.3, 1.0),
    "rmsprop": (0.001, 0.003, 0.01),
    "adam": (0.01, 0.03, 0.1),
}
# The best setting for momentum lies on the brink, so it is taken for this much more curvature.
_ROOM = 1.05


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
    optimizers: list[Entrant]
    """Each on full batches, at the best of a few settings."""

    @classmethod
    def of(cls, problem: Problem, trial: Trial, status: Callable[[str, float], None]) -> Self:
        """Diagnose a problem with direct settings, whose rows are few enough for many fits."""
        rows, direct = problem.rows, Entrant.direct(problem)
        if not direct.reached:
            raise ValueError(f"There is no optimum to compare with. {direct.model.report.warning}")
        stated = Descent(**objective_of(direct.model), tol=GOAL, random_state=trial.seed)
        affordable = _WORK // ((rows.n_values + rows.n_rows) * len(direct.model.coef))
        epochs = trial.max_epochs or int(np.clip(affordable, _FEWEST_EPOCHS, _MOST_EPOCHS))
        mini = {f"mini-batch {trial.batch_size}": trial.batch_size}
        sizes = {"batch": None, **(mini if 1 < trial.batch_size < rows.n_rows else {}), "SGD": 1}
        seeds = range(trial.seed, trial.seed + SEEDS)
        hand = replace(stated, learning_rate=1.0, decay=trial.decay, max_epochs=epochs)
        with serial_blas, np.errstate(all="ignore"):
            track = Track.of(replace(problem, settings=stated), direct.model)
            objective = track.setup.objective
            raw, standardized = (
                curvature_of(objective.rows, replace(stated, standardize=flag), steps=200)
                for flag in (False, True)
            )
            found = cls(raw, standardized, {}, epochs, direct, [], [], [])
            spectrum = _of_objective(track, standardized if stated.standardize else raw)
            largest = spectrum.largest if objective.family.quadratic else None
            for number, (method, size) in enumerate(sizes.items()):
                status(f"Trying {method}", number / (len(sizes) + 1))
                auto = replace(stated, batch_size=size, max_epochs=_AUTOMATIC_PATIENCE * epochs)
                found.automatic.append(track.entrant(method, auto))
                grid = Grid(_rates(objective, spectrum, size), seeds, rows.n_rows)
                settings = replace(hand, batch_size=size)
                found.sweeps[method] = sweep = grid.sweep(settings, track.outcome, largest)
                found.by_hand.extend(_best_of(track, method, settings, sweep))
            status("Racing the optimizers", len(sizes) / (len(sizes) + 1))
            found.optimizers.extend(
                replace(each, method="plain")
                for each in found.by_hand[:1]
                if each.method == "batch"
            )
            for name in list(TITLES)[1:]:
                settings, rates = _entry(replace(hand, optimizer=name), objective, spectrum)
                sweep = Grid(rates, seeds[:1], rows.n_rows).sweep(settings, track.outcome, None)
                found.optimizers.extend(_best_of(track, name, settings, sweep))
        return found

    @property
    def entrants(self) -> list[Entrant]:
        return [self.direct, *self.automatic, *self.by_hand]


def _of_objective(track: Track, of_squares: Curvature) -> Curvature:
    """The curvature of F or, for a loss that is not quadratic, about the most that it has."""
    factor, ridge = track.setup.objective.curvature / 2, 2 * track.setup.l2
    return Curvature(factor * of_squares.largest + ridge, factor * of_squares.smallest + ridge)


def _rates(objective: Objective, spectrum: Curvature, batch: int | None) -> list[float]:
    """Rates of the series 1, 3, 10, ... down from about where batches of this size diverge."""
    quadratic, curvature = objective.family.quadratic, spectrum.largest
    if batch:
        one_row = objective.curvature * objective.coordinates.stated_row_square()
        curvature += max(one_row - curvature, 0) / batch
    # Other losses flatten near their optimum, and take rates above their worst case's limit.
    # Single rows are so noisy that their best rate lies far below it.
    top = math.ceil(2 * math.log10(2.1 / curvature)) + 2 * (not quadratic) - (batch == 1)
    rates = [
        float(f"{1 + 2 * (step % 2)}e{step // 2}") for step in range(top - _STEPS_DOWN, top + 1)
    ]
    if not batch and quadratic:
        # The best rate is known, but must stay clear of the limit when it is rounded.
        rates[0] = float(f"{min(spectrum.best_rate, 1.9 / curvature):.2g}")
    return sorted(set(rates))


def _entry(
    settings: Descent, objective: Objective, spectrum: Curvature
) -> tuple[Descent, Sequence[float]]:
    """The momentum and the rates with which an optimizer enters the race."""
    if settings.optimizer in _ADAPTIVE_RATES:
        return settings, _ADAPTIVE_RATES[settings.optimizer]
    best = Curvature(_ROOM * spectrum.largest, spectrum.smallest).best_setting(settings.optimizer)
    momentum, rate = 1 - float(f"{1 - best['momentum']:.2g}"), best["learning_rate"]
    if objective.family.quadratic:
        return replace(settings, momentum=round(momentum, 12)), [float(f"{rate:.3g}")]
    # Near their optimum other losses are flatter, and worse conditioned than the columns.
    settings = replace(settings, momentum=round(max(momentum, 0.5), 12))
    return settings, [float(f"{factor * rate:.2g}") for factor in (0.3, 1, 3)]


def _best_of(track: Track, name: str, settings: Descent, sweep: Sweep) -> list[Entrant]:
    if (best := sweep.best) is None:
        return []
    chosen = replace(settings, learning_rate=best.learning_rate, random_state=best.seed)
    return [track.entrant(name, chosen)]
