"""The direct fit of least squares: Gram matrix, then QR and SVD if the data calls for them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from steepest.fitting import notes
from steepest.fitting.errors import determined, not_worth_it, too_many, with_errors
from steepest.fitting.problem import Problem, finished_model
from steepest.fitting.wild_cells import falsely_collinear, wildest_cell
from steepest.inference.observations import Census
from steepest.inference.optimum import Optimum
from steepest.linalg.factor import MATRIX_LIMIT, Factor
from steepest.model.fitted import INFERENCE_LIMIT, Model
from steepest.objective import GAP_FLOOR
from steepest.objective.coordinates import Coordinates
from steepest.parameters import CROSS_VALIDATED
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.rows.moments import Gram, Moments, Triangle
from steepest.rows.threads import add
from steepest.settings import Direct
from steepest.solvers.least_squares import NormalEquations, Solution, with_least_raw_norm
from steepest.solvers.refinement import needs_refining, refine
from steepest.solvers.results import Report
from steepest.types import EPSILON

Form = TypeVar("Form", bound=Moments)

# A wide table of up to this many values is decomposed whole; a larger one is iterated on.
_WIDE_VALUES = 2**22
# With fewer rows for each column, factoring the Gram matrix takes longer than forming it. Conjugate
# gradients then reach a gap this loose sooner.
_SQUARE, _LOOSE = 2, 1e-6
# With more rows than this for each column, a path of l1 ends with all columns in use.
_TALL = 5


def applies(problem: Problem) -> bool:
    settings, rows = problem.settings, problem.rows
    if not isinstance(settings, Direct) or settings.loss != "squared" or problem.absorbed:
        return False
    whole = settings.l1 in CROSS_VALIDATED and rows.n_rows > _TALL * rows.n_columns
    if settings.l1 and not whole and rows.n_columns >= INFERENCE_LIMIT:
        return False  # Most of the Gram matrix would belong to columns that l1 removes.
    if rows.n_columns < MATRIX_LIMIT:
        return not (_is_square_ridge(problem) and settings.tol >= _LOOSE and problem.n_targets == 1)
    # A penalty lets an iterative method prove its gap.
    plain = not settings.l1 and not settings.bounds and settings.l2 in (0, "auto")
    return plain and _is_wide(rows) and rows.n_values <= _WIDE_VALUES


class LeastSquares:
    """Fits the targets of a problem. They share the pass for the moments, and the factor."""

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.settings, Direct)
        self._settings, self._rows = problem.settings, problem.rows.map(Block.less_offset)
        self._problem, names = replace(problem, rows=self._rows), problem.names
        self._factors: dict[float, Factor] = {}
        self._folds: Sequence[Gram | None] = ()
        self._moments: Moments
        if {self._settings.l1, self._settings.l2} & {*CROSS_VALIDATED}:
            from steepest.solvers.folds import fold_moments

            self._folds = fold_moments(self._rows, names)
            self._moments = reduce(add, self._folds) or Gram.of(self._rows)
        else:
            self._moments = (Triangle if _is_wide(self._rows) else Gram).of(self._rows, names)

    def fit(self, target: int = 0) -> Model:
        problem, settings = self._problem.with_target(target), self._settings
        moments = self._of_target(self._moments, target)
        problem.check(moments)
        l1, l2, path = settings.l1, 0.0 if settings.l2 == "auto" else settings.l2, None
        if self._folds:
            from steepest.solvers.cross_validation import choose
            from steepest.solvers.folds import MomentFolds

            folds = [fold and self._of_target(fold, target) for fold in self._folds]
            fitted = moments.as_fitted(settings.fit_intercept)
            coordinates = Coordinates.of(fitted, settings, names=problem.names)
            l1, l2, path, _ = choose(
                MomentFolds(folds, coordinates, settings.fit_intercept), l1, l2
            )

        fields: dict[str, Any] = {
            "n_rows": self._rows.n_rows,
            "l1": float(l1),
            "l2": float(l2),
            "path": path,
        }
        solve = partial(from_moments, problem=problem)
        model = solve(moments, factors=self._factors, **fields)
        if model is None:
            self._moments, self._factors = Triangle.of(self._rows), {}
            model = solve(self._of_target(self._moments, target), factors=self._factors, **fields)
        assert model is not None
        return model

    def _of_target(self, moments: Form, target: int) -> Form:
        if self._problem.n_targets == 1:
            return moments
        d = self._rows.n_columns
        return moments.with_columns(np.append(np.arange(d), d + target))


def from_moments(
    moments: Moments,
    problem: Problem,
    factors: dict[float, Factor] | None = None,
    earlier: Census | None = None,
    **fields: Any,
) -> Model | None:
    """The fit that the moments give, checked and refined on the rows if they are still at hand.

    `fields` holds `n_rows`, `l1` and `l2`. None means that the rows call for a `Triangle`.
    In `factors`, fits of the same columns leave each other theirs, by `l2`. `earlier` counts the
    rows that are in the moments, but no longer in the problem.
    """
    settings, names, rows = problem.settings, problem.names, None if earlier else problem.rows
    assert isinstance(settings, Direct)
    fitted = moments.as_fitted(settings.fit_intercept)
    coordinates = Coordinates.of(fitted, settings, fields["l2"], names)
    equations, penalty = (
        NormalEquations(fitted, coordinates),
        coordinates.penalty(fields["l1"], fields["l2"]),
    )
    factors = {} if factors is None else factors
    solution = equations.solve(penalty, rows, factors.get(fields["l2"]))
    if solution is None:
        return None
    if penalty.smooth:
        factors[fields["l2"]] = solution.factor
    short = _gap(solution) > settings.tol
    if rows and penalty.smooth and (short or needs_refining(solution, equations, rows)):
        solution = refine(solution, equations, penalty, rows, settings.fit_intercept)
    found = []
    if solution.factor.rank < len(solution.coef) and not (penalty.l1 + penalty.l2)[1:].all():
        found.append(notes.collinear_columns(solution.factor.null, coordinates.spread, names))
        if not (settings.standardize or penalty):
            solution = with_least_raw_norm(solution, coordinates)

    report, null = _report(solution, moments, settings, not penalty.smooth), solution.factor.null
    if rows and null is not None and (null.size or not report.converged):
        wild = falsely_collinear(rows, moments, coordinates, null, not report.converged)
        if wild:
            warning = f"The optimum is hidden by rounding. {wildest_cell(rows, wild, names)}"
            report = Report(
                False, "stalled", None, False, report.method, report.passes, [], warning
            )
            found = []

    narrow = len(solution.coef) < MATRIX_LIMIT
    model = finished_model(
        settings,
        names,
        coordinates,
        report,
        found,
        coef=solution.coef[None],
        intercept=np.array([solution.intercept]),
        weight=moments.weight,
        n_iter=1 + solution.refinements,
        moments=moments if narrow else None,
        **fields,
    )
    gradient = None
    if penalty and not penalty.has_l1:
        slopes = solution.coef * coordinates.frame.x_scale / coordinates.frame.y_scale
        gradient = np.append(0, 2 * equations.at(slopes)[1])
    spared = _is_square_ridge(problem) and not earlier
    information = partial(_information, solution, equations, gradient is not None, spared)
    facts = {"loss": solution.loss, "null_loss": 1.0, "gradient": gradient, "earlier": earlier}
    return with_errors(model, problem, information, may_wait=True, **facts)


def _is_wide(rows: Rows) -> bool:
    return rows.n_rows <= rows.n_columns and not rows.sparse


def _is_square_ridge(problem: Problem) -> bool:
    """Whether factors are most of the work, and nobody has asked for the errors that take one."""
    settings: Any = problem.settings
    rows, asked = problem.rows, settings.errors not in ("auto", None) or problem.clustered
    square = rows.n_columns >= INFERENCE_LIMIT and rows.n_rows < _SQUARE * rows.n_columns
    return square and not asked and not isinstance(settings.l2, str) and settings.l2 > 0


def _gap(solution: Solution) -> float:
    return solution.excess / max(solution.value - solution.excess, GAP_FLOOR) + 4 * EPSILON


def _report(solution: Solution, moments: Moments, settings: Direct, kinked: bool) -> Report:
    gap, rooted = _gap(solution), isinstance(moments, Triangle)
    singular = solution.factor.rank < len(solution.coef)
    method = (
        "QR and SVD" if rooted else "Gram matrix and " + ("eigenvalues" if singular else "Cholesky")
    )
    if kinked:
        method = "Gram matrix and coordinate descent"
    method += ", refined" * bool(solution.refinements)
    passes = 1 + solution.refinements + (not kinked and (rooted or singular))
    if gap <= settings.tol:
        return Report(True, "gap", gap, True, method, passes)
    warning = (
        f"Rounding leaves the gap at {gap:.2g}, above tol={settings.tol:g}: the columns are too "
        "nearly collinear for more. Remove some, add l2, or raise tol."
    )
    return Report(False, "stalled", gap, True, method, passes, warning=warning)


def _information(
    solution: Solution, equations: NormalEquations, penalized: bool, spared: bool, fit: Optimum
) -> Factor | str:
    if len(solution.coef) >= MATRIX_LIMIT:
        return too_many(len(solution.coef) + 1)
    if spared:
        return not_worth_it(len(solution.coef) + 1)
    factor, first = equations.factor() if penalized else solution.factor, int(fit.intercept)
    if factor is None or factor.null is None:
        return "there are more columns than rows"
    # On centred columns the intercept is independent of the slopes.
    root = np.zeros((len(factor.root) + 1, factor.rank + first))
    root[0, :first], root[1:, first:] = 1, factor.root
    null = np.vstack([np.zeros(factor.null.shape[1]), factor.null])
    curvature = fit.observer.family.max_curvature
    return determined(Factor(root / np.sqrt(curvature), null), equations.coordinates.spread)
