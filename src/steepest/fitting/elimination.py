"""Which categories a fit eliminates: those that are absorbed, and those too large for a matrix."""

from dataclasses import replace
from itertools import compress

import numpy as np

from steepest.errors import name_columns
from steepest.fitting.levels import Dropped, separated
from steepest.fitting.problem import Problem
from steepest.linalg.factor import MATRIX_LIMIT
from steepest.model.fitted import INFERENCE_LIMIT
from steepest.objective.penalties import PenaltyProfile
from steepest.objective.standardizer import Standardizer
from steepest.passes.objective import Objective
from steepest.rows.block import Block
from steepest.rows.storage import Arrangement
from steepest.types import Array

# Levels × other columns make a dense matrix, which may have as many values as the rows, or these.
_MOST_CROSSED = 2**25


def eliminated(problem: Problem) -> Arrangement | None:
    """The categories to keep out of the Hessian matrix, if that lets the rest be one."""
    rows, settings, chosen = problem.rows, problem.settings, problem.absorbed
    family = settings.family.for_classes(0 if problem.classes is None else len(problem.classes))
    several_outputs = problem.classes is not None and len(problem.classes) > 2
    if not problem.categories or several_outputs or not family.max_curvature:
        return None

    def width() -> int:
        return rows.n_columns - sum(span.stop - span.start for span in chosen)

    if not settings.l1 and getattr(settings, "bounds", None) is None:
        others = (category.span for category in problem.categories if not category.absorbed)
        for span in sorted(others, key=lambda span: span.start - span.stop):
            if width() >= INFERENCE_LIMIT:
                chosen = [*chosen, span]
    crossed = (rows.n_columns - width()) * width()
    if not chosen or width() >= MATRIX_LIMIT or crossed > max(rows.n_values, _MOST_CROSSED):
        return None
    return Arrangement.of(chosen, rows.n_columns)


def separated_levels(objective: Objective, problem: Problem) -> Dropped | None:
    """The eliminated levels whose effects have no finite optimum.

    A classifier's count only if they are absorbed. Otherwise a prior is the better cure.
    """
    apart, family = objective.eliminated, objective.family
    if apart is None or not (family.likelihood or family.classifies):
        return None
    free = _absorbed_columns(problem) if family.classifies else objective.penalty.absent[1:]
    if not (among := apart.for_levels(free)).any():
        return None
    dropped = separated(objective.rows, family, apart, among)
    if dropped and not objective.rows.map(dropped).total(Block.total_weight):
        raise ValueError(
            f"The levels of {_named(problem, dropped)} decide the target of every row, so there "
            "is nothing left to fit."
        )
    return dropped or None


def with_effects_settled(
    coef: Array, intercept: Array, frame: Standardizer, problem: Problem, dropped: Dropped | None
) -> tuple[Array, Array]:
    """The same model with each absorbed effect's mean in the intercept, and with the effects of
    separated levels far out."""
    limits = np.zeros(coef.shape[1])
    if dropped:
        limits[dropped.apart.indicators] = dropped.limits[dropped.apart.levels]
    for span in problem.absorbed if problem.settings.fit_intercept else ():
        shares = frame.x_mean[span] * (limits[span] == 0)
        mean = coef[:, span] @ shares / shares.sum()
        coef[:, span] -= mean[:, None]
        intercept = intercept + mean
    return np.where(limits == 0, coef, limits), intercept


def separation_note(problem: Problem, dropped: Dropped | None) -> str | None:
    if not dropped:
        return None
    columns = dropped.apart.indicators[dropped.levels[dropped.apart.levels] != 0]
    alike = "the same class" if problem.settings.classifies else "a target at the end of its range"
    return (
        f"There is no finite optimum for {len(columns):,} level{'s' * (len(columns) > 1)} of "
        f"{_named(problem, dropped)} ({name_columns(columns, problem.names, 3)}), whose rows all "
        f"have {alike}. Such effects are set far out, and their rows say nothing of the others."
    )


def _named(problem: Problem, dropped: Dropped) -> str:
    apart = dropped.apart
    found = np.add.reduceat(dropped.levels != 0, apart.starts[:-1].astype(np.intp))
    spans = list(compress(apart.spans, found))
    return " and ".join(repr(each.name) for each in problem.categories if each.span in spans)


def _absorbed_columns(problem: Problem) -> Array:
    return np.arange(problem.rows.n_columns)[::-1] < problem.n_absorbed


def exempting_absorbed(profile: PenaltyProfile, problem: Problem) -> PenaltyProfile:
    """The profile with no penalty and no bounds on absorbed effects."""
    if not problem.absorbed:
        return profile
    listed = ~_absorbed_columns(problem)
    l1, l2 = (listed * (1.0 if f is None else f) for f in (profile.l1_factors, profile.l2_factors))
    bounds = profile.bounds
    if bounds is not None:
        bounds = np.where(listed, bounds, [[-np.inf], [np.inf]])
    return replace(profile, l1_factors=l1, l2_factors=l2, bounds=bounds)
