"""Iterative refinement of a least squares solution, for the digits that conditioning took."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from steepest.objective.penalties import Penalty
from steepest.rows import precise
from steepest.rows.base import Rows
from steepest.rows.moments import Triangle
from steepest.solvers.least_squares import NormalEquations, Solution
from steepest.types import EPSILON

# A precise pass costs several plain ones. Small tables pay that for the last digits, and large
# ones when fewer than ten would be right.
_SMALL = 2**20
_ERROR_IF_SMALL, _ERROR_IF_LARGE = 5e-14, 1e-10
# A residual sum of squares that the moments give below this has lost too many digits to cancelling.
_TINY_LOSS = 1e7 * EPSILON
_MOST_PASSES = 6


def needs_refining(solution: Solution, equations: NormalEquations, rows: Rows) -> bool:
    frame, root = equations.coordinates.frame, solution.factor.root
    inflation = float(np.einsum("ij,ij->i", root, root).max())
    # The intercept is a difference, and loses digits to it, unless it is too small to matter.
    terms = abs(frame.y_mean) + float(np.abs(solution.coef) @ np.abs(frame.x_mean))
    cancelling = terms / max(abs(solution.intercept), 1e-3 * frame.y_scale)
    allowed = _ERROR_IF_SMALL if rows.n_rows * rows.n_columns < _SMALL else _ERROR_IF_LARGE
    has_residuals = rows.n_rows > solution.factor.rank + 1
    return EPSILON * inflation * max(cancelling, 1) > allowed or (
        has_residuals and solution.loss < _TINY_LOSS * inflation
    )


def refine(
    solution: Solution, equations: NormalEquations, penalty: Penalty, rows: Rows, intercept: bool
) -> Solution:
    """Correct the solution by gradients from the rows, with weights kept as coarse + fine."""
    frame, moments, factor = equations.coordinates.frame, equations.moments, solution.factor
    scale = np.append(frame.x_scale, frame.y_scale)
    grid = precise.grid_below(scale, precise.COLUMN_BITS)
    origin = np.rint(moments.mean / grid)
    # On the grid: the columns' scales, and their means as seen from the origin.
    spread, centre = scale / grid, (moments.mean / grid - origin) + moments.mean_rest / grid
    one = 2.0**precise.COLUMN_BITS

    weights = np.append(
        solution.coef * frame.x_scale / frame.y_scale * spread[-1] / spread[:-1], -1
    )
    weights = np.append(-(weights @ centre) / one, weights)
    coarse = precise.on_grid(
        weights, precise.grid_below(np.abs(weights).sum(), precise.WEIGHT_BITS)
    )
    weight_unit = precise.grid_below(moments.weight / rows.n_rows, 0)
    model = precise.SplitModel(grid, origin, coarse, weights - coarse, grid, weight_unit)

    reach = float(np.vdot(factor.root, factor.root))
    contraction = 10 * EPSILON * (reach**0.5 if isinstance(moments, Triangle) else reach)
    loss, passes = solution.loss, 0
    while passes < _MOST_PASSES:
        residual = spread[-1] * max(loss, 1e-16) ** 0.5
        model = replace(
            model, residual_grid=precise.grid_below(residual, precise.residual_bits(rows.n_rows))
        )
        exact, rest, squares = rows.total(model.sums)
        passes += 1
        means = (exact + rest) / moments.weight
        level = means[0] / one * intercept
        standardized = (coarse + model.fine)[1:-1] * spread[:-1] / spread[-1]
        gradient = (means[1:-1] - centre[:-1] * level) / spread[:-1] / spread[-1]
        step = -factor.solve(gradient + penalty.l2[1:] * standardized)
        excess = (level / spread[-1]) ** 2 - float(
            step @ (gradient + penalty.l2[1:] * standardized)
        )
        loss = max(squares / moments.weight / spread[-1] ** 2 - excess, 0)
        change = step * spread[-1] / spread[:-1]
        correction = np.concatenate([[-(level + change @ centre[:-1]) / one], change, [0]])
        model = replace(model, fine=model.fine + correction)
        if contraction * np.linalg.norm(step) <= 1e-3 * EPSILON * np.linalg.norm(standardized):
            break

    # The intercept may be the small difference of huge terms, so it is added up exactly.
    places = map(Fraction, np.append(one, -origin).tolist())
    pairs = zip(places, coarse.tolist(), model.fine.tolist(), strict=True)
    constant = float(sum(place * (Fraction(high) + Fraction(low)) for place, high, low in pairs))
    return replace(
        solution,
        coef=(coarse + model.fine)[1:-1] * grid[-1] / grid[:-1],
        intercept=constant * float(grid[-1]),
        loss=loss,
        value=loss + (solution.value - solution.loss),
        excess=excess,
        refinements=passes,
    )
