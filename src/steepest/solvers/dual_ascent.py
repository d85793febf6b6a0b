"""Dual coordinate ascent with shrinking (Hsieh and others, 2008), for margins under a ridge.

Each row has a dual variable α, and the weights follow from all of them. One row after another gets
its best α. Newton's method would need a step for every few rows that cross a kink of the loss;
this does not notice the kinks at all. The intercept has no ridge, so it is the multiplier of the
constraint Σ weight·α = 0, in an augmented Lagrangian.
"""

import math
from functools import partial

import numpy as np

from steepest.kernels import dual_ascent as ascent
from steepest.kernels.dual_ascent import ALPHA, CURVATURE, FIELDS, HIGH, LOW, TARGET, WEIGHT
from steepest.objective import GAP_FLOOR
from steepest.passes.duals import ListedDual
from steepest.passes.objective import Objective
from steepest.rows.base import MemoryRows, Rows
from steepest.rows.block import Block, join
from steepest.rows.standardized import Folding
from steepest.rows.storage import MILD
from steepest.rows.storage.dense import row_major
from steepest.rows.threads import ordered_map
from steepest.solvers.hinges import kinked_rows
from steepest.solvers.lasso import kinks_of
from steepest.solvers.method import Method
from steepest.types import EPSILON, Array

# The intercept counts as a column with this share of a row's mean square. More would shorten every
# row's step, and less would slow the constraint, as would less than the loss's own scale of 1.
_INTERCEPT = 0.01
# A row is set aside once it presses on its bound by this share of the last epoch's worst violation.
# All come back whenever the gap has fallen by the second factor, and before a proof.
_MARGIN, _RESTORE = 0.7, 30
# An advance takes this many epochs' worth of rows at most. Python's part in one is worth so many.
_EPOCHS, _EPOCH_OVERHEAD = 50, 300
# Rows on disk or on a cluster send no more values than this (512 MB) into memory.
_MOST_VALUES = 2**26


class DualAscent(Method):
    name = "dual coordinate ascent"
    second_order = True

    def __init__(self, objective: Objective, tol: float, patience: float = math.inf) -> None:
        """It gives up once it foresees that it needs more than `patience` further epochs."""
        self.objective, self._tol, self._patience = objective, tol, patience
        problem = _Problem(objective)
        outputs = objective.shape[0]
        self._outputs = [_Output(problem, k + (outputs == 1)) for k in range(outputs)]
        self._numbers = np.arange(objective.rows.n_rows)
        self._gaps: list[float] = []

    @staticmethod
    def applies(objective: Objective) -> bool:
        scale = objective.coordinates.frame.x_scale
        return (
            objective.family.conjugate_curvature is not None
            and bool(objective.penalty.l2[1:].all())
            and 1 / MILD < scale.min() <= scale.max() < MILD
            and fits_in_memory(objective.rows)
        )

    def advance(self, epoch: int) -> str | None:
        outputs = self._outputs
        gap = max(ordered_map(partial(_Output.run, tol=self._tol), outputs))
        self.point = self.objective.evaluate(np.array([output.theta() for output in outputs]))
        self.dual = ListedDual(tuple((self._numbers, output.alpha()) for output in outputs))
        if gap <= self._tol:
            self.expected, self._tol = 0.0, self._tol / 2  # The estimate may have misled.
            return "stalled" if self._tol < EPSILON else None
        self.expected = math.inf
        # The gap is rough, so its pace is taken since the first half of the run.
        self._gaps.append(gap)
        earlier = self._gaps[len(self._gaps) // 2 - 1] if len(self._gaps) > 1 else 1.0
        pace = math.log(earlier / gap) / (_EPOCHS * (len(self._gaps) + 1) // 2)
        needed = math.log(gap / self._tol) / pace if pace > 0 else math.inf
        return "stalled" if needed > self._patience else None


class _Problem:
    """What all outputs share, for weights on X less the folding's shift."""

    def __init__(self, objective: Objective) -> None:
        frame, penalty, rows = objective.coordinates.frame, objective.penalty, objective.rows
        self.objective, self.folding = objective, Folding(frame, rows.sparse)
        self.block = (
            next(rows.pieces(None)) if isinstance(rows, MemoryRows) else join(rows.total(_listed))
        )
        shift, weight = self.folding.shift, self.block.weight
        self.X = self.block.X.by_row(shift) or row_major(self.block.dense())
        self.weight = (np.ones(len(self.block)) if weight is None else weight) / objective.weight
        gains = frame.inverse**2 / (2 * penalty.l2[1:])
        self.gain = float(gains.max())
        self.gains = None if np.ptp(gains) <= 1e-14 * self.gain else gains / self.gain
        squares = self.gain * np.concatenate(rows.total(partial(_row_squares, shift, self.gains)))
        self.intercept_gain = objective.intercept * max(
            _INTERCEPT * float(self.weight @ squares), 1.0
        )
        self.curvature = self.weight * (squares + self.intercept_gain)
        self.kinks = None
        if not penalty.smooth:
            l1, low, high = kinks_of(penalty[np.s_[1:]])
            kinks = [np.zeros(len(l1)), l1 / (2 * penalty.l2[1:]), low, high]
            self.kinks = np.column_stack(kinks) * frame.inverse[:, None]


class _Output:
    """One output's α and weights."""

    def __init__(self, problem: _Problem, label: int) -> None:
        self._problem, objective, block = problem, problem.objective, problem.block
        family, frame = objective.family, objective.coordinates.frame
        self._rows = rows = np.zeros((len(block), FIELDS))
        rows[:, TARGET], rows[:, LOW], rows[:, HIGH] = kinked_rows(family, frame, label, block)
        rows[:, WEIGHT], rows[:, CURVATURE] = problem.weight, problem.curvature
        slopes = objective.flat_model()[0, 1:] * frame.inverse
        self._primal = ascent.Primal(slopes, problem.gain, np.zeros(1), problem.intercept_gain)
        self._kinks = None if problem.kinks is None else problem.kinks.copy()
        self._rng, self._margin, self._total = np.random.default_rng(0), math.inf, 0.0

    def run(self, tol: float) -> float:
        """Ascend until the gap seems to be within tol, or for `_EPOCHS`. Returns that estimate."""
        objective, live = self._problem.objective, np.flatnonzero(self._problem.weight)
        order, left, gap = live.copy(), _EPOCHS * (len(live) + _EPOCH_OVERHEAD), 1.0
        while True:
            whole, before = len(order) == len(live), gap
            left -= len(order) + _EPOCH_OVERHEAD
            sums = self._epoch(order)
            if whole:
                value = sums.loss + objective.penalty.value(self.theta())
            imbalance = self._primal.intercept_gain * self._total**2
            gap = (sums.gap + imbalance) / max(
                value, GAP_FLOOR * objective.baseline / objective.shape[0]
            )
            if whole:
                checked = gap
            # The sums are those of the middle of the epoch.
            ahead = gap * math.sqrt(gap / before if gap < before else 1)
            if ahead <= tol and checked <= _RESTORE * tol:
                return ahead
            if whole and left <= 0:
                return gap
            restore = gap < checked / _RESTORE or ahead <= tol or left <= 0
            restore |= imbalance > sums.gap  # The intercept is moving every row's score.
            order = live.copy() if restore else order[: sums.kept]

    def _epoch(self, order: Array) -> ascent.Sums:
        problem, primal, rows = self._problem, self._primal, self._rows
        self._rng.shuffle(order)
        table = problem.X, problem.folding.shift, rows, order
        softness = problem.objective.family.conjugate_curvature
        sums = ascent.ascend(*table, softness, self._margin, primal, problem.gains, self._kinks)
        self._margin = _MARGIN * sums.violation
        self._total += sums.change  # Σ weight·α, on which the multiplier now moves.
        primal.intercept[0] -= primal.intercept_gain * self._total
        return sums

    def theta(self) -> Array:
        folding, slopes = self._problem.folding, self._primal.slopes
        level = self._primal.intercept[0] + (0 if folding.rest is None else slopes @ folding.rest)
        return self._problem.objective.penalty.project(np.append(level, slopes) / folding.inverse)

    def alpha(self) -> Array:
        """α with Σ weight·α = 0, which the rows inside their intervals provide almost for free."""
        alpha, low, high, weight = (self._rows[:, field] for field in (ALPHA, LOW, HIGH, WEIGHT))
        excess = weight @ alpha * self._problem.objective.intercept
        room = np.minimum(alpha - low, high - alpha)
        if weight @ room <= abs(excess):
            room = np.where(alpha * excess > 0, np.abs(alpha), 0)
        return alpha - room * (excess / (weight @ room) if excess else 0)


def fits_in_memory(rows: Rows, share: float = 1.0) -> bool:
    """Whether that share of the rows may be held in this process."""
    return isinstance(rows, MemoryRows) or share * rows.n_values <= _MOST_VALUES


def _listed(block: Block) -> list[Block]:
    return [block]


def _row_squares(shift: Array, gains: Array | None, block: Block) -> list[Array]:
    squares = np.empty(len(block))
    ascent.row_squares(block.X.by_row(shift) or row_major(block.dense()), shift, gains, squares)
    return [squares]
