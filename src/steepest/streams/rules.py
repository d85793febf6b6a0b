"""What the settings mean for a stream's kernels."""

import math
from collections.abc import Sequence

import numpy as np

from steepest.kernels.stream_state import LOW, Rules, Step
from steepest.model.fitted import Model
from steepest.objective.optimizers import Optimizer
from steepest.objective.penalties import PenaltyProfile
from steepest.settings import Descent, Epochs, PerceptronSettings
from steepest.types import Array

# The loss at an error of a thousand standard deviations.
_RUNAWAY = 1e6
# Most rows are classed with some confidence, at a curvature of about this share of the most.
_CONFIDENT = 0.25


def own_step(settings: Epochs, model: Model | None) -> Step:
    """How rows are learned unless a call says otherwise."""
    fitted = model and (model.stream is None or model.stream.state.counters[0].fitted)
    # A rate that was chosen for whole batches would be far too high for single rows.
    if settings.automatic or (fitted and getattr(settings, "batch_size", 1) != 1):
        return Step()
    averaged = False
    if isinstance(settings, PerceptronSettings):
        # Where classes overlap, the next few steps would undo a fit's choice of best weights.
        mistakes = model.history.mistakes if model and model.history else None
        averaged = bool(settings.average or (mistakes is not None and mistakes.all()))
    return Step(False, max(settings.rate(model.n_iter if model else 0), math.ulp(0)), averaged)


def rules_for(settings: Epochs, step: Step, n_classes: int, delta: float | None) -> Rules:
    """`delta` is the one that a fit chose, if there was one."""
    family = settings.family.for_classes(n_classes)
    l1, l2 = float(settings.l1), 0.0 if settings.l2 == "auto" else float(settings.l2)
    l2_total = family.prior * (settings.l2 == "auto")
    return Rules(
        step=step,
        optimizer=settings.update_rule
        if isinstance(settings, Descent) and not step.automatic
        else Optimizer(),
        max_curvature=float(family.max_curvature),
        # Each of many classes is improbable, which flattens the loss further.
        least_share=min(_CONFIDENT, 2 / max(n_classes, 1)) if family.has_probabilities else 1.0,
        degree=family.degree,
        robust=family.robust,
        delta=(delta or 0.0) if settings.delta == "auto" else float(settings.delta),
        runaway=math.inf if family.lipschitz else _RUNAWAY,
        l1=l1,
        l2=l2,
        l2_total=l2_total,
        penalized=bool(l1 or l2 or l2_total or settings.bounds),
        labelled=family.classifies,
        intercept=bool(settings.fit_intercept),
        standardize=bool(settings.standardize),
        # Whether a perceptron's score is exactly zero matters, so its raw values stay raw.
        scaled=bool(settings.standardize) or not isinstance(settings, PerceptronSettings),
    )


def profile_for(settings: Epochs, width: int, names: Sequence[str] | None) -> Array:
    """The penalty's factors and bounds by column, and last those of any further columns."""
    given = [settings.penalty_factors, *(settings.bounds or (None, None))]
    factors, *bounds = (None if isinstance(each, tuple | dict) else each for each in given)
    further = _as_rows(PenaltyProfile.of(factors, tuple(bounds), 1, None), 1)
    if not width or [factors, *bounds] == given:
        return further
    return np.hstack([_as_rows(settings.profile(width, names), width), further])


def listed_width(settings: Epochs, width: int) -> int:
    """Of a stream's columns, how many its settings speak of. The others came later."""
    given = [settings.penalty_factors, *(settings.bounds or ())]
    return min([width, *(len(each) for each in given if isinstance(each, tuple))])


def _as_rows(profile: PenaltyProfile, width: int) -> Array:
    rows = np.tile([[1.0], [1.0], [-math.inf], [math.inf]], width)
    if profile.l1_factors is not None:
        rows[:LOW] = profile.l1_factors, profile.l2_factors
    if profile.bounds is not None:
        rows[LOW:] = profile.bounds
    return rows
