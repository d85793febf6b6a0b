"""Several targets at once: a model for each, and one that stands for them all."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from steepest.errors import DivergenceError
from steepest.fitting.problem import Problem
from steepest.inference.noise import sample_size
from steepest.inference.uncertainty import Uncertainty
from steepest.model.fitted import Model
from steepest.solvers.results import Report

# Errors that nobody asked for are worked out if, for all targets together, their samples and their
# matrices have no more values than this. That takes some hundredths of a second.
_TRIFLING = 2**22

Fitter = Callable[[Problem], Callable[[int], Model]]
"""Prepares for a problem, and gives a way to fit the target with some number."""


def each_target(problem: Problem, fitter: Fitter) -> Model:
    settings: Any = problem.settings
    rows, count = problem.rows, problem.n_targets
    if count == 1:
        return fitter(problem)(0)
    width, spared = rows.n_columns + 1, dict[str, Any]()
    cost = count * width * (min(sample_size(width), rows.n_rows) + width)
    if getattr(settings, "errors", None) == "auto" and not problem.clustered and cost > _TRIFLING:
        problem = replace(problem, settings=replace(settings, errors=None))
        why = (
            f"those of its {count:,} targets would cost more than the fit did. To have them, name "
            "the kind, as in errors='classical' or errors='hc3'"
        )
        spared = {"uncertainty": Uncertainty(why=why)}

    fit, models = fitter(problem), []
    for target in range(count):
        try:
            model = fit(target)
        except (ValueError, DivergenceError) as error:
            error.args = (f"For column {target} of y: {error}",)
            raise
        models.append(replace(model, settings=settings, moments=None, **spared))
    return replace(
        models[-1],
        coef=np.vstack([each.coef for each in models]),
        intercept=np.concatenate([each.intercept for each in models]),
        report=_worst([each.report for each in models]),
        n_iter=max(each.n_iter for each in models),
        history=None,
        path=None,
        uncertainty=None,
        moments=model.moments,
        targets=tuple(models),
    )


def _worst(reports: list[Report]) -> Report:
    """The report of the target that fared worst, with the notes on all."""

    def named(note: str) -> str:
        having = [str(j) for j, report in enumerate(reports) if note in report.notes]
        if len(having) == len(reports):
            return note
        return f"For column{'s' * (len(having) > 1)} {', '.join(having)} of y: {note}"

    worst = max(reports, key=lambda each: (bool(each.warning), not each.converged, each.gap or 0))
    return replace(
        worst,
        gap=max((report.gap for report in reports if report.gap is not None), default=None),
        certified=all(report.certified for report in reports),
        notes=list(map(named, dict.fromkeys(note for each in reports for note in each.notes))),
        warning=worst.warning and named(worst.warning),
    )
