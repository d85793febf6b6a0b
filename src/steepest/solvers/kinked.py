"""The exact fit of a kinked loss. Each method supplies its own dual point for the proof."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from steepest.linalg.factor import MATRIX_LIMIT
from steepest.passes.duals import ListedDual
from steepest.passes.objective import Objective
from steepest.solvers.band import share_in_memory, solve_kinked
from steepest.solvers.certificate import certify
from steepest.solvers.dual_ascent import DualAscent, fits_in_memory
from steepest.solvers.method import Method
from steepest.solvers.quadratic import matrix_price
from steepest.solvers.working_set import hardest, pulls
from steepest.types import Array

# Under l1, more columns than this are taken a working set at a time.
_FEW_COLUMNS = 400
# The interior point method forms about so many matrices. If that takes fewer passes than the second
# number, dual ascent is not worth a try.
_MATRICES, _FEW_PASSES = 20, 200
_MOST_ADVANCES = 50


def kinked_methods(objective: Objective, tol: float, theta: Array) -> Iterator[Method]:
    """The methods to try in turn, of which each is made only once it is needed."""
    interior, dual = InteriorPoint.applies(objective), DualAscent.applies(objective)
    if not (interior or dual):
        raise ValueError(_refusal(objective))
    price = _MATRICES * matrix_price(replace(objective, constant=np.zeros(1)))
    if dual and (price > _FEW_PASSES or not interior):
        yield DualAscent(objective, tol, price if interior else math.inf)
    if interior:
        yield InteriorPoint(objective, tol, theta)


def approach(objective: Objective, tol: float, theta: Array) -> tuple[Array, float]:
    """Weights within `tol` if the methods get there, and a proven bound below F*."""
    least = 0.0
    for method in kinked_methods(objective, tol, theta):
        for epoch in range(_MOST_ADVANCES):
            ended, point = method.advance(epoch), method.point
            bound = certify(objective, point, method.dual).bound
            least = max(least, point.value - bound)
            if bound <= tol * objective.denominator(point):
                return point.theta, least
            if ended:
                break
    return point.theta, least


def least_value(objective: Objective, tol: float) -> float:
    """A proven bound below F*, from the dual point of an exact fit; 0 if there can be none."""
    if InteriorPoint.applies(objective) or DualAscent.applies(objective):
        return approach(objective, tol, objective.flat_model())[1]
    return 0.0


def _refusal(objective: Objective) -> str:
    family, rows = objective.family, objective.rows
    smooth = family.smoother
    if objective.shape[1] > MATRIX_LIMIT and fits_in_memory(rows):
        return (
            f"With more than {MATRIX_LIMIT - 1:,} columns, the {family.name} loss needs l1, or l2 "
            f"on every column. Give a penalty, or use loss='{smooth}'."
        )
    return (
        f"The {family.name} loss has to hold the rows near its kink in memory, and with "
        f"{rows.n_columns:,} columns they are too many to bring from a file or a cluster. "
        f"Use loss='{smooth}', fewer columns, or a table in memory."
    )


class InteriorPoint(Method):
    """One advance solves the problem; or, for many columns under l1, that of a growing set."""

    name = "an interior point method"
    second_order = True

    def __init__(self, objective: Objective, tol: float, theta: Array) -> None:
        self.objective, self._tol, self._theta = objective, tol, theta
        self._columns, self._value = np.arange(objective.shape[1]), math.inf
        if objective.penalty.has_l1 and objective.rows.n_columns > _FEW_COLUMNS:
            pull = pulls(objective.penalty, theta, objective.evaluate(theta).gradient)
            self._columns = self._next(np.zeros(1, np.intp), pull, progress=True)

    @staticmethod
    def applies(objective: Objective) -> bool:
        narrow = objective.shape[1] <= MATRIX_LIMIT or objective.penalty.has_l1
        return narrow and fits_in_memory(objective.rows, share_in_memory(objective))

    def advance(self, epoch: int) -> str | None:
        objective, columns, outputs = self.objective, self._columns, len(self._theta)
        whole = len(columns) == objective.shape[1]
        restricted = objective if whole else objective.with_columns(columns[1:] - 1)
        found = [
            solve_kinked(restricted, k + (outputs == 1), start[columns], self._tol)
            for k, start in enumerate(self._theta)
        ]
        self._theta = np.zeros(objective.shape)
        self._theta[:, columns] = [each.theta for each in found]
        self.point, self.expected = objective.evaluate(self._theta), math.inf
        self.dual = ListedDual(tuple((each.numbers, each.alpha) for each in found))
        if not whole:
            gradient = certify(objective, self.point, self.dual).gradient
            pull = pulls(objective.penalty, self._theta, gradient)
            before, self._value = self._value, self.point.value
            self._columns = self._next(columns, pull, self._value < (1 - self._tol) * before)
        return None if len(np.setdiff1d(self._columns, columns)) else "stalled"

    def _next(self, columns: Array, pull: Array, progress: bool) -> Array:
        """The set with the columns that pull hardest. Idle ones leave only after `progress`, since
        a linear program has ties that could bring them back for ever."""
        if len(columns) > 1 and not np.delete(pull > 0, columns).any():
            return columns
        count = int(np.count_nonzero(pull == math.inf))
        count = min(count + max(count // 2, _FEW_COLUMNS // 2), MATRIX_LIMIT)
        wanted = np.union1d(hardest(pull, np.arange(len(pull)), count), [] if progress else columns)
        return wanted.astype(np.intp) if len(wanted) <= MATRIX_LIMIT else columns
