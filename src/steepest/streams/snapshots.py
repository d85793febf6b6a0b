"""Between a stream and a `Model`: what it goes on from, and what it stands for."""

from dataclasses import replace

import numpy as np

from steepest.kernels import stream_state as at
from steepest.kernels.stream_state import Checkpoint, Rules
from steepest.model.fitted import Model
from steepest.objective.standardizer import Standardizer
from steepest.settings import Epochs, PerceptronSettings
from steepest.solvers.results import Report
from steepest.streams import states
from steepest.streams.classes import Classes
from steepest.streams.drift import alarm_text
from steepest.streams.keys import Keys
from steepest.streams.memory import Memory
from steepest.streams.rules import listed_width, own_step, profile_for, rules_for
from steepest.types import Array


def resumed(settings: Epochs, model: Model | None) -> tuple[Memory, Keys]:
    """What to go on from, unless it would mean something else under these settings."""
    rules, profile = _rules(settings, model), _profile(settings, model)
    if model is None:
        nothing = Checkpoint(states.empty(rules), np.arange(0), np.empty(0), {})
        return Memory.of(nothing, rules, profile), Keys(None, 0, 0, {})
    for name in ("loss", "standardize", "fit_intercept"):
        if (before := getattr(model.settings, name)) != (now := getattr(settings, name)):
            raise ValueError(
                f"The model so far has {name}={before!r}, and cannot go on with {name}={now!r}. "
                "Set it back, or start again with fit or a new estimator."
            )
    assert isinstance(model.settings, Epochs)
    old_rules, old_profile = _rules(model.settings, model), _profile(model.settings, model)
    every = np.arange(model.n_columns)
    saved = model.stream or Checkpoint(states.after_fit(model, old_rules), every, np.empty(0), {})
    memory = Memory.of(saved, old_rules, old_profile)
    counters = memory.state.counters[0]
    counters.curvature = counters.curvature or states.first_curvature(rules)
    if rules != old_rules or not np.array_equal(profile, old_profile):
        memory = memory.under(rules, profile)
    if isinstance(settings, PerceptronSettings):
        memory.state.counters[0].mix = not rules.step.averaged
    return memory, Keys(model.names, model.n_columns, int(counters.fitted), dict(saved.gaps))


def model_of(
    settings: Epochs, memory: Memory, keys: Keys, classes: Classes, origin: Model | None
) -> Model:
    """The model as it stands. `origin` is the one that the stream went on from."""
    counters, rules = memory.state.counters[0], memory.rules
    coef, intercept = memory.raw_weights(keys.width)
    if len(classes) == 1:
        coef, intercept = np.zeros_like(coef), np.zeros(1)  # The only class always wins.
    frame = _frame(memory, keys.width, origin)
    method = "perceptron" if isinstance(settings, PerceptronSettings) else "descent"
    notes = [alarm_text(memory, keys)] if counters.alarm else []
    has_delta = rules.robust and rules.degree == 2
    return Model(
        settings=settings,
        names=keys.names,
        classes=classes.labels if len(classes) else None,
        intercept=intercept,
        coef=coef,
        report=Report(False, "stream", None, False, f"online {method}", 1, notes),
        n_rows=int(counters.rows),
        weight=float(counters.weight),
        n_iter=origin.n_iter if origin else 0,
        l1=rules.l1,
        l2=rules.l2 + rules.l2_total / float(counters.weight),
        delta=(rules.delta or float(counters.spread)) if has_delta else None,
        class_weights=classes.weights,
        standardizer=frame if settings.standardize else Standardizer.identity(keys.width),
        frame=frame,
        history=origin.history if origin else None,
        stream=memory.checkpoint(keys.width, keys.gaps),
    )


def reordered(model: Model, order: Array, names: list[str]) -> Model:
    """A stream's model with its columns in that order, and under these names."""
    assert model.stream is not None
    saved, place = model.stream, np.argsort(order)
    rare = np.delete(place, saved.frequent)
    return replace(
        model,
        names=tuple(names),
        coef=model.coef[:, order],
        standardizer=model.standardizer.with_columns(order),
        frame=model.frame.with_columns(order),
        stream=Checkpoint(saved.state, place[saved.frequent], saved.records[np.argsort(rare)], {}),
    )


def _rules(settings: Epochs, model: Model | None) -> Rules:
    fitted = model and (model.stream is None or model.stream.state.counters[0].fitted)
    count = 0 if model is None or model.classes is None else len(model.classes)
    return rules_for(
        settings, own_step(settings, model), count, model.delta if model and fitted else None
    )


def _profile(settings: Epochs, model: Model | None) -> Array:
    if model is None:
        return profile_for(settings, 0, None)
    width = listed_width(settings, model.n_columns) if model.stream else model.n_columns
    return profile_for(settings, width, model.names and model.names[:width])


def _frame(memory: Memory, width: int, origin: Model | None) -> Standardizer:
    (mean, scale), fitted = memory.frame(width), int(memory.state.counters[0].fitted)
    if origin:
        mean[:fitted], scale[:fitted] = origin.frame.x_mean[:fitted], origin.frame.x_scale[:fitted]
    target = (
        memory.state.frame[[at.MEAN, at.SCALE], 0].tolist() if memory.rules.degree else (0.0, 1.0)
    )
    return Standardizer(mean, np.where(scale > 0, scale, 1), target[0], target[1] or 1.0)
