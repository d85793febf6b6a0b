"""From rows and settings to a model. The estimators and the command line both come through here.

Nothing here warns: the verdict is in the model's report.
"""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from steepest.fitting import least_squares
from steepest.fitting.errors import refuse_fractional_counts
from steepest.fitting.problem import Problem, Start
from steepest.fitting.targets import each_target
from steepest.model.fitted import Model
from steepest.rows.base import Rows
from steepest.rows.threads import serial_blas
from steepest.settings import Settings
from steepest.types import Array, Progress

__all__ = ["Problem", "Start", "fit_problem", "fit_rows"]

# BLAS uses one thread for least squares on a table this small anyway, and telling it so would take
# a fifth of the fit's time.
_TINY_COLUMNS, _TINY_VALUES = 16, 2**12


def fit_rows(
    rows: Rows,
    settings: Settings,
    *,
    names: Sequence[str] | None = None,
    classes: Array | None = None,
    progress: Progress | None = None,
) -> Model:
    """Fit the rows. For classes, a row's y is its label's position in `classes`."""
    return fit_problem(Problem(rows, settings, tuple(names) if names else None, classes, progress))


def fit_problem(problem: Problem, start: Start | None = None) -> Model:
    with nullcontext() if _is_tiny(problem) else serial_blas, np.errstate(all="ignore"):
        refuse_fractional_counts(problem)
        if least_squares.applies(problem):
            return each_target(problem, lambda whole: least_squares.LeastSquares(whole).fit)
        from steepest.fitting import iterative  # It loads Numba, which least squares does without.

        starts = (start or Start()).for_each(problem.n_targets)
        return each_target(
            problem, lambda whole: lambda j: iterative.fit(whole.with_target(j), starts[j])
        )


def _is_tiny(problem: Problem) -> bool:
    width = problem.rows.n_columns + problem.n_targets + 1
    small = width <= _TINY_COLUMNS and problem.rows.n_rows * width <= _TINY_VALUES
    return small and least_squares.applies(problem)
