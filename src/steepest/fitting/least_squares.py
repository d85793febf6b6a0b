"""The direct fit of least squares: Gram matrix, then QR and SVD if the data calls for them."""

from functools import reduce
from typing import Any

import numpy as np

from steepest.fitting import notes
from steepest.fitting.problem import Problem, finished_model
from steepest.inference.uncertainty import Uncertainty
from steepest.linalg.factor import MATRIX_LIMIT
from steepest.model.fitted import INFERENCE_LIMIT, Model
from steepest.objective import GAP_FLOOR
from steepest.objective.coordinates import Coordinates
from steepest.rows.base import Rows
from steepest.rows.moments import Gram, Moments, Triangle
from steepest.rows.threads import add
from steepest.settings import Direct
from steepest.solvers.least_squares import NormalEquations, Solution, with_least_raw_norm
from steepest.solvers.refinement import needs_refining, refine
from steepest.solvers.results import Report
from steepest.types import EPSILON

# A wide table of up to this many values is decomposed whole; a larger one is iterated on.
_WIDE_VALUES = 2**22


def applies(problem: Problem) -> bool:
    settings, rows = problem.settings, problem.rows
    if not isinstance(settings, Direct) or settings.loss != "squared":
        return False
    if settings.l1 and settings.l1 != "cv" and rows.n_columns >= INFERENCE_LIMIT:
        return False  # Most of the Gram matrix would belong to columns that l1 removes.
    if rows.n_columns < MATRIX_LIMIT:
        return True
    # A penalty lets an iterative method prove its gap.
    plain = not settings.l1 and settings.l2 in (0, "auto")
    return plain and _is_wide(rows) and rows.n_values <= _WIDE_VALUES


def fit(problem: Problem) -> Model:
    rows, settings, names = problem.rows, problem.settings, problem.names
    assert isinstance(settings, Direct)
    l1, l2, path = settings.l1, 0.0 if settings.l2 == "auto" else settings.l2, None
    moments: Moments
    if "cv" in (l1, l2):
        from steepest.solvers.cross_validation import MomentFolds, fold_moments

        folds = fold_moments(rows, names)
        moments = reduce(add, folds) or Gram.of(rows)
        problem.check(moments)
        coordinates = Coordinates.of(moments.as_fitted(settings.fit_intercept), settings)
        l1, l2, path = MomentFolds(folds, coordinates, settings.fit_intercept).choose(l1, l2)
    else:
        moments = (Triangle if _is_wide(rows) else Gram).of(rows, names)
        problem.check(moments)

    fields = {"n_rows": rows.n_rows, "l1": float(l1), "l2": float(l2), "path": path}
    model = from_moments(moments, settings, names, rows, **fields)
    model = model or from_moments(Triangle.of(rows), settings, names, rows, **fields)
    assert model is not None
    return model


def from_moments(
    moments: Moments,
    settings: Direct,
    names: tuple[str, ...] | None,
    rows: Rows | None,
    **fields: Any,
) -> Model | None:
    """The fit that the moments give, checked and refined on the rows if they are still at hand.

    `fields` holds `n_rows`, `l1` and `l2`. None means that the rows call for a `Triangle`.
    """
    fitted = moments.as_fitted(settings.fit_intercept)
    coordinates = Coordinates.of(fitted, settings, fields["l2"])
    equations, penalty = (
        NormalEquations(fitted, coordinates),
        coordinates.penalty(fields["l1"], fields["l2"]),
    )
    solution = equations.solve(penalty, rows)
    if solution is None:
        return None
    short = _gap(solution) > settings.tol
    if rows and not penalty.has_l1 and (short or needs_refining(solution, equations, rows)):
        solution = refine(solution, equations, penalty, rows, settings.fit_intercept)
    found = []
    if not penalty and solution.factor.rank < len(solution.coef):
        found.append(notes.collinear_columns(solution.factor.null, coordinates.spread, names))
        if not settings.standardize:
            solution = with_least_raw_norm(solution, coordinates)

    narrow = len(solution.coef) < MATRIX_LIMIT
    return finished_model(
        settings,
        names,
        coordinates,
        _report(solution, moments, settings, fields["l1"]),
        found,
        coef=solution.coef[None],
        intercept=np.array([solution.intercept]),
        weight=moments.weight,
        n_iter=1 + solution.refinements,
        uncertainty=_uncertainty(solution, equations, settings, bool(penalty)) if narrow else None,
        moments=moments if narrow else None,
        **fields,
    )


def _is_wide(rows: Rows) -> bool:
    return rows.n_rows <= rows.n_columns and not rows.sparse


def _gap(solution: Solution) -> float:
    return solution.excess / max(solution.value - solution.excess, GAP_FLOOR) + 4 * EPSILON


def _report(solution: Solution, moments: Moments, settings: Direct, l1: float) -> Report:
    gap, rooted = _gap(solution), isinstance(moments, Triangle)
    singular = solution.factor.rank < len(solution.coef)
    method = (
        "QR and SVD" if rooted else "Gram matrix and " + ("eigenvalues" if singular else "Cholesky")
    )
    if l1:
        method = "Gram matrix and coordinate descent"
    method += ", refined" * bool(solution.refinements)
    passes = 1 + solution.refinements + (not l1 and (rooted or singular))
    if gap <= settings.tol:
        return Report(True, "gap", gap, True, method, passes)
    warning = (
        f"Rounding leaves the gap at {gap:.2g}, above tol={settings.tol:g}: the columns are too "
        "nearly collinear for more. Remove some, add l2, or raise tol."
    )
    return Report(False, "stalled", gap, True, method, passes, warning=warning)


def _uncertainty(
    solution: Solution, equations: NormalEquations, settings: Direct, approximate: bool
) -> Uncertainty | None:
    factor, first = solution.factor, int(settings.fit_intercept)
    if factor.null is None:
        return None
    # On centred columns the intercept is independent of the slopes.
    root = np.zeros((len(factor.root) + 1, factor.rank + first))
    root[0, :first], root[1:, first:] = 1, factor.root
    null = np.zeros((len(root), factor.null.shape[1]))
    null[1:] = factor.null
    weight = equations.moments.weight
    return Uncertainty.of(
        root, null, equations.coordinates, weight, approximate=approximate, loss=solution.loss
    )
