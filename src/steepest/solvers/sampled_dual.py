"""A dual point from the Hessian of a few rows, where that of all would take as long as the fit.

Without a penalty, a proof needs derivatives whose sum over the rows vanishes. Any rows can be moved
to make it so. If one row in k takes Newton's step, k times as far and by the Hessian of just those
rows, the sum vanishes exactly, and the bound is about k times the true excess.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from steepest.objective.families import Terms
from steepest.passes.duals import Dual, NewtonDual
from steepest.passes.gradients import Scoring
from steepest.passes.objective import Objective, Point
from steepest.rows.block import Block
from steepest.rows.standardized import standardized_gram
from steepest.solvers.quadratic import MatrixModel, matrix_price
from steepest.types import Array

THINNING = 16
"""One row in so many is moved. One more step, which gains a hundredfold, pays for that."""
# Rows are taken in runs, which are views. These are long enough for BLAS.
_RUN = 512
# The rows that are moved must be at least so many for each weight, or their Hessian misleads.
_ROWS_PER_WEIGHT = 100
# A Hessian of fewer passes than this costs no more than that step and the thinned one.
_DEAR = 4


def worth_sampling(objective: Objective) -> bool:
    """Sparse columns are left out, since the runs would miss the rare ones."""
    rows, (outputs, width) = objective.rows, objective.shape
    tall = rows.n_rows >= THINNING * _ROWS_PER_WEIGHT * width and not rows.sparse
    plain = objective.family.likelihood and outputs == 1 and not objective.penalty
    ordinary = not (objective.eliminated or len(objective.coordinates.wild))
    return tall and plain and ordinary and _DEAR <= matrix_price(objective) < np.inf


def sampled_dual(objective: Objective, point: Point) -> Dual | None:
    """None if those rows leave some direction without curvature."""
    scoring, first = point.scoring, int(not objective.intercept)
    assert scoring is not None
    thinned = replace(objective, share=objective.share / THINNING)
    hessian = thinned.total(partial(_hessian, scoring))[first:, first:] / objective.weight
    model = MatrixModel(objective, point, hessian)
    if model.factor.rank < len(hessian):
        return None
    move = scoring.folding.fold(model.step(point).move)
    return _InRuns(NewtonDual(scoring, (move,), release=True))


@dataclass(frozen=True)
class _InRuns:
    dual: NewtonDual

    def __call__(self, part: Block, at: Terms) -> Array:
        alpha = at.derivative.copy()
        for run in _runs(part):
            moved = self.dual(part[run], Terms(*(values[run] for values in at)))
            # A row that would be released stays, so no proof holds where there is no minimum.
            alpha[run] = np.where(moved == 0, alpha[run], moved)
        return alpha


def _runs(block: Block) -> Iterator[slice]:
    """They depend on the rows' places in the table alone."""
    period = _RUN * THINNING
    for first in range(-(block.start % period), len(block), period):
        if first + _RUN > 0:
            yield slice(max(first, 0), min(first + _RUN, len(block)))


def _hessian(scoring: Scoring, block: Block) -> Array:
    curvature, frame = scoring.curvature(block)[:, 0], scoring.folding.frame
    grams = (
        standardized_gram(frame, block[run].reweighted(curvature[run])) for run in _runs(block)
    )
    return reduce(np.add, grams, np.zeros((block.n_columns + 1,) * 2))
