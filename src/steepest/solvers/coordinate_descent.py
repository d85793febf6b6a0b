"""Coordinate descent on a `ColumnModel`, with Anderson's extrapolation.

A round sweeps all weights once, and then only those that are not at a kink, in the same random
order. Extrapolating those iterates removes the few directions in which sweeps crawl. Where even
that fails, a linear solve for the moving weights takes over, once the sweeps have cost as much.
"""

import numpy as np

from steepest.linalg.factor import MATRIX_LIMIT
from steepest.objective.penalties import Penalty
from steepest.passes.columns import halves
from steepest.solvers.column_model import ColumnModel
from steepest.solvers.lasso import minimize_with_kinks, points_along
from steepest.types import Array

_MOST_ROUNDS = 300
# A round ends after this many iterates; or after the fewest that can be extrapolated, once the gain
# has fallen by this factor, since so quick a fall leaves a single slow direction.
_MOST_ITERATES, _FEWEST_ITERATES, _FALL = 8, 3, 10
# Python's part in a sweep, and in a solve, takes as long as reading this many values.
_SWEEP_OVERHEAD, _SOLVE_OVERHEAD = 20_000, 2_000_000
# Conjugate gradients stop at this share of the residual, or after this many products.
_SOLVED, _MOST_PRODUCTS = 1e-2, 60
# In values read: a product in a dense and in a sparse Gram matrix, and the cube's share in solving.
_DENSE_PRODUCT, _SPARSE_PRODUCT, _SOLVE = 0.1, 2.0, 0.1


class CoordinateDescent:
    def __init__(self, model: ColumnModel) -> None:
        self.model, self.iterate = model, model.at(model.start.ravel().copy())
        self.gained = self.work = 0.0
        """What the model has lost so far, and how many values that took."""
        self._rng, self._solved_at = np.random.default_rng(0), 0.0

    def run(self, rough: float, trifle: float, budget: float = 0.0) -> bool:
        """Go on until a sweep meets no derivative that is more than negligible, and say whether
        that sweep left out the weights at kinks.

        It stops sooner if a sweep adds only the share `rough` to a gain that is more than a
        `trifle`, and `budget` values have been read.
        """
        model = self.model
        for _ in range(_MOST_ROUNDS):
            order, gains = self._rng.permutation(model.start.size), []
            iterates: list[Array] = []
            while len(iterates) < _MOST_ITERATES:
                if len(iterates) < 2:
                    lengths = model.lengths(order)
                    parts, values = halves(lengths), lengths.sum() + _SWEEP_OVERHEAD
                gain, settled = model.sweep(self.iterate, order, parts)
                self.gained, self.work = self.gained + gain, self.work + values
                flat = gain < rough * self.gained and self.gained > trifle and self.work > budget
                if flat or settled:
                    return bool(settled and iterates)
                if not iterates:
                    order = order[self._moving()[order]]
                iterates.append(self.iterate.theta[order])
                gains.append(gain)
                quick = len(iterates) > _FEWEST_ITERATES and _FALL * gain < gains[1]
                if quick or not len(order):
                    break
            if len(iterates) > _FEWEST_ITERATES:
                self._leap(order, np.array(iterates))
        return False

    def _moving(self) -> Array:
        model = self.model
        return ~model.penalty.at_kink(self.iterate.theta.reshape(model.start.shape)).ravel()

    def _leap(self, order: Array, iterates: Array) -> None:
        """Move the weights of `order` at once, if that lowers the model."""
        model, theta = self.model, self.iterate.theta
        moving = self._moving()[order]
        places, penalty = order[moving], model.penalty[order[moving] % model.start.shape[1]]
        if self.work - self._solved_at < self._solve_price(places):
            move = _extrapolation(iterates, model.terms.diagonal[order])[moving]
            points = [penalty.orthant_step(theta[places], -move, move)]
        elif len(places):
            self._solved_at, points = self.work, self._solved(places, penalty)
        else:
            return
        least = before = model.value(self.iterate)
        for point in points:
            moved = theta.copy()
            moved[places] = point
            trial = model.at(moved)
            if (value := model.value(trial)) < least:
                self.iterate, least = trial, value
        self.gained += before - least

    def _solved(self, places: Array, penalty: Penalty) -> list[Array]:
        """Points to try, from the matrix of these weights or else by conjugate gradients."""
        model, theta = self.model, self.iterate.theta[places]
        gradient = model.gradient_at(self.iterate)[places]
        if len(places) <= MATRIX_LIMIT:
            return [minimize_with_kinks(model.matrix(places), gradient, theta, penalty)[0]]
        from scipy.sparse import linalg

        scale, whole = model.terms.diagonal[places] ** -0.5, np.zeros(model.start.size)

        def times(vector: Array) -> Array:
            whole[places] = scale * vector
            return scale * model.times(whole)[places]

        hessian = linalg.LinearOperator((len(places),) * 2, times, dtype=np.float64)
        wanted = -scale * penalty.subgradient(theta, gradient)
        move = scale * linalg.cg(hessian, wanted, rtol=_SOLVED, maxiter=_MOST_PRODUCTS)[0]
        return list(points_along(penalty, theta, move))

    def _solve_price(self, places: Array) -> float:
        columns, values = self.model.columns, float(self.model.lengths(places).sum())
        if len(places) > MATRIX_LIMIT:
            return _MOST_PRODUCTS * values
        gram = (_SPARSE_PRODUCT if columns.sparse else _DENSE_PRODUCT) * values**2 / columns.n_rows
        return gram + _SOLVE * len(places) ** 3 + _SOLVE_OVERHEAD


def _extrapolation(iterates: Array, diagonal: Array) -> Array:
    """The move from the last iterate to that mean of all whose steps most nearly cancel."""
    steps = np.diff(iterates, axis=0) * np.sqrt(diagonal)
    gram = steps @ steps.T
    # The steps become parallel as they converge. A trace of ridge keeps their mix from rounding.
    gram = gram / (gram.trace() or 1) + 1e-12 * np.eye(len(gram))
    mix = np.linalg.solve(gram, np.ones(len(gram)))
    return mix / mix.sum() @ (iterates[1:] - iterates[-1])
