"""Newton's step under l1 on many columns: only those in use, or about to be, move."""

import numpy as np

from steepest.linalg.factor import MATRIX_LIMIT
from steepest.passes.objective import Objective, Point
from steepest.rows.base import MemoryRows
from steepest.solvers.lasso import minimize_with_l1
from steepest.solvers.quadratic import MatrixModel
from steepest.types import Array

# A working set starts with this many columns, and may double at every step.
_FIRST_COLUMNS = 100


def working_set_move(
    objective: Objective, point: Point, damping: float, leave: float
) -> tuple[Array, Array] | None:
    """The move, and the loss's Hessian times it on the working set; None if that is too large.

    The move may `leave` a share of the steepest slope.
    """
    by_columns = objective.rows.sparse and isinstance(objective.rows, MemoryRows)
    room = objective.rows.n_columns if by_columns else MATRIX_LIMIT // len(point.theta) - 1
    columns = _working_set(objective, point, room)
    if columns is None:
        return None
    places = np.append(0, columns + 1)
    small = Point(
        point.theta[:, places], point.loss, point.value, point.size, point.gradient[:, places]
    )
    move, product = np.zeros((2, *objective.shape))
    if by_columns:
        found = _by_columns(objective, point, small, columns, damping, leave)
    else:
        found = _by_matrix(objective.with_columns(columns), small, damping)
    move[:, places], product[:, places] = found
    return move, product


def _working_set(objective: Objective, point: Point, room: int) -> Array | None:
    used = point.theta[:, 1:].any(axis=0)
    urge = np.where(
        used, np.inf, np.abs(point.gradient[:, 1:]).max(axis=0) - objective.penalty.l1[1:]
    )
    wanted = min(np.count_nonzero(urge > 0), max(2 * used.sum(), _FIRST_COLUMNS))
    if wanted > room and used.sum() > 0.9 * room:
        return None
    # Columns that nearly pull hard enough come along, since the step may bring them in.
    size = min(int(1.2 * wanted) + 1, room, len(urge))
    return np.sort(np.argpartition(-urge, size - 1)[:size])


def _by_matrix(objective: Objective, point: Point, damping: float) -> tuple[Array, Array]:
    model = MatrixModel(objective, point)
    move = model.step(point, 0, damping).move
    return move, model.times(move)


def _by_columns(
    objective: Objective, point: Point, small: Point, columns: Array, damping: float, leave: float
) -> tuple[Array, Array]:
    shape, penalty = small.theta.shape, objective.penalty[np.append(0, columns + 1)]
    ridge, l1 = (np.tile(values, shape[0]) for values in (2 * penalty.l2 + damping, penalty.l1))
    if not objective.intercept:
        l1[:: shape[1]] = np.finfo(float).max
    hessian, frame = objective.column_hessian(point, columns, ridge), objective.coordinates.frame
    # The columns are not centred, so the intercept there is ours less mean·slopes.
    mean = np.append(0, (frame.sparse_centring[1] * frame.inverse)[columns])
    gradient, start = (small.gradient + small.gradient[:, :1] * mean).ravel(), small.theta.ravel()
    move = minimize_with_l1(hessian, gradient, start, l1, leave)[0] - start
    move, product = move.reshape(shape), (hessian.times(move) - ridge * move).reshape(shape)
    move[:, 0] += move @ mean
    return move, product - product[:, :1] * mean
