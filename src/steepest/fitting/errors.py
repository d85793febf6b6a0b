"""A fitted model's standard errors, where they are wanted and worth their cost."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steepest.fitting.problem import Problem
from steepest.inference.estimation import Request, estimate
from steepest.inference.observations import Observer
from steepest.inference.optimum import NEARLY_EXACT, Optimum, is_exact, rounding
from steepest.inference.uncertainty import Deferred, Uncertainty
from steepest.linalg.factor import INVOLVED, MATRIX_LIMIT, Factor
from steepest.model.fitted import Model
from steepest.rows.base import MemoryRows, Rows
from steepest.rows.block import Block
from steepest.rows.threads import serial_blas
from steepest.types import Array

# A table of up to this many values is fitted in less time than its errors take, so they wait
# until they are asked for, on a copy of the rows.
_SMALL = 2**17

Information = Callable[[Optimum], Factor | str]
"""Factors the mean information, or says why it does not."""


def with_errors(
    model: Model,
    problem: Problem,
    information: Information,
    *,
    may_wait: bool = False,
    **facts: Any,
) -> Model:
    """The model with its `uncertainty`. `facts` are those of an `Optimum`.

    With `may_wait`, `information` must read no rows but those that it is given.
    """
    if facts["loss"] < NEARLY_EXACT and is_exact(observer := _observer(model), facts["loss"]):
        model = _without_rounding(model, rounding(observer) * model.frame.y_scale)
    if (kind := getattr(model.settings, "errors", None)) is None:
        return model
    # A kind that is named, or clusters, may earn a warning or an error, which cannot wait.
    copy = may_wait and kind == "auto" and not problem.clustered and _small_copy(problem.rows)
    work = partial(_uncertainty, model, copy or problem.rows, information, facts)
    if copy:
        return replace(model, uncertainty=Deferred(work))
    uncertainty = work()
    model.report.notes.extend(uncertainty.notes if problem.clustered else ())
    return replace(model, uncertainty=uncertainty)


def not_worth_it(size: int) -> str:
    return (
        f"the matrix of its {size:,} weights would cost more than the fit did. To have it formed, "
        "name the kind, as in errors='classical' or errors='hc3'"
    )


def too_many(size: int) -> str:
    return f"it has {size:,} weights, and the limit is {MATRIX_LIMIT:,}"


def refuse_fractional_counts(problem: Problem) -> None:
    if getattr(problem.settings, "weight_kind", None) == "counts":
        problem.rows.total(_refuse_fractions)


def determined(factor: Factor, spread: Array) -> Factor:
    """A factor for all weights, without rounding in its null space or any constant column.

    Such a column's coefficient is zero by definition, and takes nothing else along.
    """
    assert factor.null is not None
    varies = np.tile(np.append(True, spread > 0), len(factor.root) // (len(spread) + 1))[:, None]
    null = np.where(varies & (np.abs(factor.null) > INVOLVED**1.5), factor.null, 0)
    return Factor(factor.root * varies, null[:, null.any(axis=0)])


def _observer(model: Model) -> Observer:
    settings: Any = model.settings
    family = settings.family.for_classes(0 if model.classes is None else len(model.classes))
    if model.delta is not None:
        family = family._replace(delta=model.delta / model.frame.y_scale)
    theta = model.frame.from_raw(model.coef, model.intercept)
    counted = settings.weight_kind == "counts" and not family.trials
    return Observer(model.frame, family, theta, counted, model.class_weights)


def _uncertainty(model: Model, rows: Rows, information: Information, facts: dict) -> Uncertainty:
    with serial_blas, np.errstate(all="ignore"):
        intercept, observer = model.settings.fit_intercept, _observer(model)
        fit = Optimum(rows=rows, observer=observer, intercept=intercept, names=model.names, **facts)
        kinked = observer.family.kinked and model.classes is None
        if kinked and not model.l1 and model.n_columns < MATRIX_LIMIT:
            fit = replace(fit, observer=fit.observer.smoothed(fit.sample, fit.census.count))
        return estimate(fit, information(fit), _request(model))


def _request(model: Model) -> Request:
    settings: Any = model.settings
    holder, cure = "stopping short of the optimum", "Lower tol"
    if model.l2:
        holder, cure = "the penalty", "Fit with l2=0 for intervals that cover"
    elif getattr(settings, "bounds", None) is not None:
        holder, cure = "a bound", "Fit without bounds for intervals that cover"
    return Request(settings.errors, settings.lags, bool(model.l1), holder, cure)


def _small_copy(rows: Rows) -> Rows | None:
    if not isinstance(rows, MemoryRows) or rows.n_values > _SMALL or len(rows.blocks) > 1:
        return None
    (block,) = rows.blocks
    return MemoryRows([block[np.arange(len(block))]])


def _without_rounding(model: Model, least: float) -> Model:
    """An exact fit, with 0 for the weights that add nothing but rounding to any score."""
    reach = np.abs(model.frame.x_mean) + model.frame.x_scale
    coef = np.where(np.abs(model.coef) * reach > least, model.coef, 0)
    intercept = np.where(np.abs(model.intercept) > least, model.intercept, 0)
    return replace(model, coef=coef, intercept=intercept)


def _refuse_fractions(block: Block) -> None:
    if block.weight is not None and len(broken := np.flatnonzero(block.weight % 1)):
        raise ValueError(
            f"Counts must be whole numbers, but row {block.start + broken[0]} has "
            f"{block.weight[broken[0]]:g}. Other weights are weight_kind='relative' (--weight)."
        )
