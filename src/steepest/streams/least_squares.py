"""Least squares on all rows so far, from a QR factor that each batch is merged into."""

from dataclasses import replace
from functools import partial

import numpy as np

from steepest.fitting.errors import refuse_fractional_counts
from steepest.fitting.least_squares import from_moments
from steepest.fitting.problem import Problem
from steepest.inference.observations import Census
from steepest.linalg.factor import MATRIX_LIMIT
from steepest.model.fitted import INFERENCE_LIMIT, Model
from steepest.objective.coordinates import Coordinates
from steepest.parameters import CROSS_VALIDATED
from steepest.rows.block import Block
from steepest.rows.moments import Moments, Triangle
from steepest.rows.threads import add, serial_blas
from steepest.settings import Direct, Settings
from steepest.solvers.least_squares import NormalEquations


def extend(model: Model | None, problem: Problem) -> Model:
    """The fit of the problem's rows together with those behind `model`."""
    rows, settings = problem.rows.map(Block.less_offset), problem.settings
    names = model.names if model else problem.names
    assert isinstance(settings, Direct)
    if problem.n_targets > 1 or (model and model.targets):
        raise ValueError("partial_fit takes one target; give several to fit.")
    if settings.loss != "squared" or {settings.l1, settings.l2} & {*CROSS_VALIDATED}:
        raise ValueError(
            "An exact partial_fit needs the squared loss and numbers for l1 and l2, since the rows "
            "are not kept. Use fit, or GDRegressor's partial_fit."
        )
    if rows.n_columns >= MATRIX_LIMIT:
        raise ValueError(
            f"An exact partial_fit takes at most {MATRIX_LIMIT - 1:,} columns; X has "
            f"{rows.n_columns:,}. GDRegressor's partial_fit takes any number."
        )
    if model and model.moments is None:
        raise ValueError(
            "That fit kept no sums to go on from. It takes the squared loss and, under l1, at most "
            f"{INFERENCE_LIMIT - 1:,} columns. Give all the rows to partial_fit, or to fit."
        )
    with serial_blas, np.errstate(all="ignore"):
        refuse_fractional_counts(problem)
        if model and model.moments:
            more = rows.total(partial(Triangle.of_block, names=names))
            moments = add(_as_triangle(model.moments), more)
        else:
            moments = Triangle.of(rows, names)
        if moments.scale[-1]:  # A target that is constant so far may yet vary.
            problem.check(moments)
        extended = from_moments(
            moments,
            replace(problem, names=names),
            earlier=_census(model) if model else None,
            n_rows=rows.n_rows + (model.n_rows if model else 0),
            l1=float(settings.l1),
            l2=0.0 if settings.l2 == "auto" else float(settings.l2),
        )
    assert extended is not None
    return extended


def _census(model: Model) -> Census:
    """As if its rows all had their mean weight."""
    counted = getattr(model.settings, "weight_kind", None) == "counts"
    count = model.weight if counted else model.inference.statistics.get("rows", model.n_rows)
    mean = model.weight / count
    return Census(count, model.weight, count * np.log(mean), mean, mean)


def _as_triangle(moments: Moments) -> Moments:
    """A Gram matrix did for the rows so far, but those to come may need every digit."""
    if isinstance(moments, Triangle):
        return moments
    equations = NormalEquations(moments, Coordinates.of(moments, Settings()))
    factor = equations.factor()
    assert factor is not None
    root = equations.root(factor) * (moments.scale / moments.unit * np.sqrt(moments.weight))
    return Triangle(moments.weight, moments.mean, moments.mean_rest, moments.unit, root)
