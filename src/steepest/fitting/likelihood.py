"""A table's classifier: maximum likelihood where that can be trusted, and else the prior."""

from dataclasses import replace
from functools import partial

import numpy as np

from steepest.errors import name_columns
from steepest.fitting import Problem, fit_problem
from steepest.linalg.factor import MATRIX_LIMIT
from steepest.model.fitted import Model
from steepest.rows.block import Block
from steepest.rows.threads import serial_blas
from steepest.types import Array

# Rows of the rarest class for each slope. From 5 on, bias and coverage are seldom a problem
# (Vittinghoff and McCulloch, 2007).
_ROWS_PER_SLOPE = 5


def fit_by_likelihood(problem: Problem) -> Model:
    """Fit a problem whose `l2="auto"` is only a default, without it if nothing speaks against."""
    with serial_blas, np.errstate(all="ignore"):
        obstacle = _obstacle(problem)
    if obstacle is None:
        model = fit_problem(replace(problem, settings=replace(problem.settings, l2=0.0)))
        if model.report.reason != "separation":
            return model
        obstacle = (model.report.warning or "").split(", so there is no finite optimum")[0]
    model = fit_problem(problem)
    model.report.notes.append(
        f"{obstacle}, so the fit has a weak prior (l2='auto') instead of maximum likelihood."
    )
    return model


def _obstacle(problem: Problem) -> str | None:
    """What can be seen to stand in the way without a fit."""
    assert problem.classes is not None
    rows, labels = problem.rows, problem.classes.tolist()
    counted = getattr(problem.settings, "weight_kind", None) == "counts"
    slopes = rows.n_columns - problem.n_absorbed
    counts = rows.total(partial(_class_counts, len(labels), counted))
    if counts.min() < _ROWS_PER_SLOPE * slopes:
        return (
            f"The class {labels[counts.argmin()]!r} has only {counts.min():,.0f} rows for "
            f"{slopes:,} slope{'s' * (slopes != 1)}"
        )
    if ((rows.n_columns + 1) * len(labels) if len(labels) > 2 else slopes + 1) > MATRIX_LIMIT:
        return "There are too many coefficients to prove that the classes overlap"
    sums, squares = rows.total(partial(_sums_by_class, len(labels)))
    flags = (sums == squares).all(axis=0) & sums.any(axis=0)
    if len(pure := np.flatnonzero((flags & ~sums.all(axis=0))[:slopes])):
        return f"The classes are separated by {name_columns(pure, problem.names)}"
    return None


def _class_counts(n_classes: int, counted: bool, block: Block) -> Array:
    weight = block.weight if counted or block.weight is None else np.sign(block.weight)
    return np.bincount(block.y.astype(np.intp), weight, n_classes).astype(np.float64)


def _sums_by_class(n_classes: int, block: Block) -> Array:
    """2 × classes × columns: the sums of the values, and of their squares."""
    present, zero = True if block.weight is None else block.weight > 0, np.zeros(block.n_columns)
    members = (((block.y == k) & present).astype(np.float64) for k in range(n_classes))
    return np.stack([block.X.column_sums(zero, None, weight) for weight in members], axis=1)
