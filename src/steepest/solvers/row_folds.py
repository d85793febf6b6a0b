"""Folds for any loss, in which held-out rows have no weight."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import tee

import numpy as np

from steepest.objective.penalties import Penalty
from steepest.objective.standardizer import Standardizer
from steepest.passes.columns import Gathered
from steepest.passes.objective import Objective
from steepest.rows.block import Block
from steepest.rows.threads import ordered_map
from steepest.solvers.folds import FOLDS, Folds
from steepest.solvers.kinked import approach
from steepest.solvers.models import FAIR_PRICE
from steepest.solvers.newton import Newton
from steepest.solvers.quadratic import matrix_price
from steepest.solvers.restricted import Restricted
from steepest.solvers.working_set import WorkingSet, pulls, working_set
from steepest.types import Array

# Held-out losses differ by far more than this between neighbouring strengths.
_PATH_TOL = 1e-5
# Dual ascent pays as much for each digit, and a kinked loss is sharp around its optimum.
_KINKED_TOL = 1e-3
# Coordinate descent stops at its tolerance, where a Newton step goes far beyond. Near an exact fit
# F is flat, so a derivative must also be within this share of l1.
_DESCENT_TOL, _SHARE_OF_L1 = 1e-7, 0.005
_MOST_PASSES = 20
# In robust scales of the target: beyond any prediction, yet near enough to leave the sums digits.
_WILD = 1e8


def row_folds(objective: Objective, with_l1: bool) -> Folds:
    """The folds that are quickest for this table."""
    if objective.family.kinked:
        return KinkedFolds(objective)
    if with_l1 and matrix_price(objective) > FAIR_PRICE and WorkingSet.applies(objective):
        return WorkingSetFolds(objective)
    return NewtonFolds(objective)


class _SeparateFolds(Folds):
    """Each fit makes its own passes."""

    n_strengths = 28

    def __init__(self, objective: Objective) -> None:
        self.coordinates = objective.coordinates
        sides = [
            [objective.on(objective.rows.map(partial(_side, k, held))) for k in range(FOLDS)]
            for held in (True, False)
        ]
        self._held, self._kept = sides[0], [*sides[1], objective]
        if objective.family.robust:
            tamed = partial(_tamed, objective.coordinates.frame)
            self._held = [replace(held, rows=held.rows.map(tamed)) for held in self._held]
        self.weights = np.array([held.weight for held in self._held])
        self._start = objective.flat_model()
        self.gradient = objective.evaluate(self._start).gradient

    def along(self, penalties: Iterable[Penalty]) -> Iterator[tuple[Array, list[float]]]:
        fits = [
            self._path(kept, each)
            for kept, each in zip(self._kept, tee(penalties, FOLDS + 1), strict=True)
        ]
        for *thetas, whole in zip(*fits, strict=True):
            yield (
                whole,
                [held.evaluate(at).loss for held, at in zip(self._held, thetas, strict=True)],
            )

    @abstractmethod
    def _path(self, objective: Objective, penalties: Iterable[Penalty]) -> Iterator[Array]: ...


class NewtonFolds(_SeparateFolds):
    def _path(self, objective: Objective, penalties: Iterable[Penalty]) -> Iterator[Array]:
        """Each fit goes on from the last strength, with what it knows of the Hessian."""
        method = None
        for penalty in penalties:
            objective = replace(objective, penalty=penalty)
            method = (
                method.under(objective) if method else Newton.at(objective, self._start, _PATH_TOL)
            )
            yield method.approach().theta


class KinkedFolds(_SeparateFolds):
    def _path(self, objective: Objective, penalties: Iterable[Penalty]) -> Iterator[Array]:
        theta = self._start
        for penalty in penalties:
            theta = approach(replace(objective, penalty=penalty), _KINKED_TOL, theta)[0]
            yield theta


class WorkingSetFolds(Folds):
    """For l1 on many columns. The fits share their gathered columns and run side by side, and a
    single pass tells all of them which other columns pull too hard."""

    def __init__(self, objective: Objective) -> None:
        self.coordinates, self._objective = objective.coordinates, objective
        self._gathered = gathered = Gathered(objective)
        folds = np.concatenate(objective.rows.total(_fold_numbers))
        held = gathered.share * (folds == np.arange(FOLDS)[:, None])
        self.weights = held.sum(axis=1)
        self._held = held / self.weights[:, None]
        self._kept = [*(gathered.share - held) / (1 - self.weights[:, None]), gathered.share]
        self._y = gathered.y.clip(-_WILD, _WILD) if objective.family.robust else gathered.y
        self._start = objective.flat_model()
        self.gradient = objective.evaluate(self._start).gradient

    def along(self, penalties: Iterable[Penalty]) -> Iterator[tuple[Array, list[float]]]:
        thetas = before = [self._start] * (FOLDS + 1)
        gradients, stronger = [self.gradient] * (FOLDS + 1), None
        for penalty in penalties:
            # The weights are nearly linear in l1, whose steps shrink by a constant factor.
            factor = penalty.l1.max() / (stronger or penalty).l1.max() if penalty.has_l1 else 0
            guesses = [
                penalty.orthant_step(theta, np.zeros(theta.shape), factor * (theta - old))
                for theta, old in zip(thetas, before, strict=True)
            ]
            fits = self._fit(replace(self._objective, penalty=penalty), guesses, gradients)
            before, thetas, stronger = thetas, [fit.theta for fit in fits], penalty
            yield (
                thetas[-1],
                [fit.loss(self._y, held) for fit, held in zip(fits, self._held, strict=False)],
            )

    def _fit(
        self, objective: Objective, thetas: list[Array], gradients: list[Array]
    ) -> list[Restricted]:
        """Every fit under one penalty. The two lists are brought up to date."""
        penalty, gathered, fits = objective.penalty, self._gathered, {}

        def solve(fold: int) -> tuple[Restricted, Array]:
            fit = Restricted(objective, gathered, sets[fold], thetas[fold], self._kept[fold])
            square = objective.curvature * _DESCENT_TOL * fit.value / len(sets[fold])
            negligible = np.minimum(
                math.sqrt(2 * square), np.where(penalty.l1 > 0, _SHARE_OF_L1 * penalty.l1, math.inf)
            )
            fit.minimize(negligible, 0.0)
            return fit, negligible

        pulled = {fold: pulls(penalty, thetas[fold], gradients[fold]) for fold in range(FOLDS + 1)}
        for _ in range(_MOST_PASSES):
            sets = {fold: working_set(objective, pull) for fold, pull in pulled.items()}
            gathered.fetch(np.unique(np.concatenate(list(sets.values()))))
            solved, pulled = list(ordered_map(solve, sets)), {}
            found = gathered.gradients([fit.rows.derivative for fit, _ in solved])
            for fold, (fit, negligible), gradient in zip(sets, solved, found, strict=True):
                fits[fold], thetas[fold], gradients[fold] = fit, fit.theta, gradient
                pull = pulls(penalty, thetas[fold], gradient)
                if np.delete(pull > negligible, sets[fold]).any():
                    pulled[fold] = pull
            if not pulled:
                break
        return list(fits.values())


def _fold_numbers(block: Block) -> list[Array]:
    return [block.folds(FOLDS)]


def _side(fold: int, held: bool, block: Block) -> Block:
    return block.reweighted((block.folds(FOLDS) == fold) == held)


def _tamed(frame: Standardizer, block: Block) -> Block:
    """Where a loss is linear, bringing a target nearer lowers it alike for every strength."""
    reach = _WILD * frame.y_scale
    return replace(block, y=block.y.clip(frame.y_mean - reach, frame.y_mean + reach))
