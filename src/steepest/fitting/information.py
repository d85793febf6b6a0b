"""The information matrix at the end of an iterative fit, if it is worth forming."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steepest.fitting.errors import determined, not_worth_it, too_many
from steepest.fitting.problem import Problem
from steepest.inference.observations import Observer
from steepest.inference.optimum import Optimum
from steepest.linalg.factor import MATRIX_LIMIT, Factor, embed
from steepest.model.fitted import INFERENCE_LIMIT
from steepest.passes.objective import Point
from steepest.rows.block import Block
from steepest.rows.standardized import standardized_gram
from steepest.solvers.models import QuadraticModels
from steepest.solvers.quadratic import MatrixModel
from steepest.types import Array

# A matrix of so few multiplications takes a few milliseconds, whatever the fit took.
_TRIFLING = 2**27
# A matrix that nobody asked for may take this share of the fit's passes.
_AFFORDABLE = 0.5


def obstacle(problem: Problem, models: QuadraticModels) -> str | None:
    """Why a fit that is at its optimum gets no errors."""
    settings: Any = problem.settings
    objective, size = models.objective, int(np.prod(models.objective.shape))
    if why := objective.family.why_no_errors:
        return why
    if objective.eliminated:
        return "l1 chose the columns" if objective.penalty.has_l1 else None
    if problem.absorbed:
        return (
            "effects are partialled out only under a smooth loss with one output, beside fewer "
            f"than {MATRIX_LIMIT:,} other weights"
        )
    if size > MATRIX_LIMIT:
        return too_many(size)
    if objective.penalty.has_l1 and not objective.family.quadratic:
        return "l1 chose the columns"  # Only prediction intervals could use the matrix.
    asked = settings.errors != "auto" or problem.clustered
    asked |= problem.shows_errors and size <= INFERENCE_LIMIT
    cheap = size * size * max(objective.rows.n_rows, size) <= _TRIFLING
    if asked or cheap or models.has_matrix or models.price <= _AFFORDABLE * objective.cost.passes:
        return None
    return not_worth_it(size)


def information(models: QuadraticModels, point: Point, fit: Optimum) -> Factor:
    """Of the loss alone, and under l1 of the weights that are not zero."""
    objective, family = models.objective, models.objective.family
    bare = replace(objective, penalty=objective.coordinates.penalty(0, 0))
    if fit.observer.bandwidth or (family.likelihood and not family.canonical):
        expected = fit.rows.total(partial(_expected, fit.observer)) / objective.weight
        first = int(not objective.intercept)
        model = MatrixModel(bare, point, expected[first:, first:])
    elif objective.penalty and not objective.penalty.has_l1:
        solver, model = models.matrix(point), MatrixModel(bare, point, np.empty(0))
        shared = model.free[solver.free]
        model.hessian = solver.hessian[np.ix_(shared, shared)]
    else:
        model = models.matrix(point)
    factor, where = (
        model.support_factor(point.theta)
        if objective.penalty.has_l1
        else (model.factor, model.free)
    )
    assert factor.null is not None
    parts = [embed(part, where) for part in (factor.root, factor.null)]
    if family.joint:
        # What all outputs share is set by the penalty or by convention, never by the rows.
        by_output = (part.reshape(*objective.shape, part.shape[1]) for part in parts)
        parts = [(part - part.mean(axis=0)).reshape(len(where), -1) for part in by_output]
    return determined(Factor(*parts), objective.coordinates.spread)


def _expected(observer: Observer, block: Block) -> Array:
    total = np.zeros((block.n_columns + 1,) * 2)
    for seen in observer.parts(block):
        weighted = replace(seen.part, weight=seen.weight * seen.information[:, 0])
        total += standardized_gram(observer.frame, weighted)
    return total
