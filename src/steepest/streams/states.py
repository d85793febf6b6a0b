"""A stream's state: how it starts, how it grows, and the model that it stands for."""

import math

import numpy as np

from steepest.kernels import stream_state as at
from steepest.kernels.online import mix_rows
from steepest.kernels.stream_state import Rules, State
from steepest.model.fitted import Model
from steepest.objective.families import Huber
from steepest.objective.standardizer import Standardizer
from steepest.settings import Epochs, PerceptronSettings
from steepest.types import Array

# An error of a thousand standard deviations.
_RUNAWAY = 1e6


def rules_for(settings: Epochs, n_classes: int, delta: float | None) -> Rules:
    """`delta` is the one that a fit chose, if there was one."""
    perceptron, loss = (
        isinstance(settings, PerceptronSettings),
        settings.family.for_classes(n_classes),
    )
    if settings.delta != "auto":
        delta = float(settings.delta)
    return Rules(
        curvature=loss.max_curvature,
        # Most rows are classed with some confidence, and each of many classes is improbable.
        haste=max(4.0, n_classes / 2) if loss.likelihood else 1.0,
        delta=(delta or 0.0) if isinstance(loss, Huber) else math.inf,
        runaway=math.inf if loss.lipschitz else _RUNAWAY,
        l1=float(settings.l1),
        l2=0.0 if settings.l2 == "auto" else float(settings.l2),
        l2_total=0.5 * (settings.l2 == "auto" and settings.classifies),
        classifies=settings.classifies,
        intercept=bool(settings.fit_intercept),
        standardize=bool(settings.standardize),
        # Whether a perceptron's score is exactly zero matters, so its raw values stay raw.
        scaled=bool(settings.standardize) or not perceptron,
        averaged=bool(getattr(settings, "average", False)),
    )


def empty(settings: Epochs) -> State:
    """No rows and no columns yet."""
    tally = np.zeros(1, at.TALLY)
    tally["warm_up"], tally["error_evidence"], tally["mix"] = at.WARM_UP, 1, 1
    frame = np.array([[0.0], [settings.classifies]])
    return State(tally, frame, np.zeros((2, 1, 1)), np.zeros((at.WATCHED, 0)))


def resumed(model: Model, settings: Epochs) -> State:
    """The state to go on from, unless it would mean something else under these settings."""
    for name in ("loss", "standardize", "fit_intercept"):
        if (before := getattr(model.settings, name)) != (now := getattr(settings, name)):
            raise ValueError(
                f"The model so far has {name}={before!r}, and cannot go on with {name}={now!r}. "
                "Set it back, or start again with fit or a new estimator."
            )
    return _after_fit(model) if model.stream is None else model.stream.copy()


def _after_fit(model: Model) -> State:
    """The fit stands for its rows: in the frame, in the average, and in what is usual."""
    settings, frame, n, d = model.settings, model.frame, model.n_rows, model.n_columns
    assert isinstance(settings, Epochs)
    target = model.standardizer if settings.standardize else frame
    weights = np.column_stack([model.intercept + model.coef @ frame.x_mean, model.coef])
    state = with_columns(empty(settings), d)._replace(
        frame=np.array([[target.y_mean, *frame.x_mean], [target.y_scale, *frame.x_scale]]),
        weights=np.array([weights, weights]),
    )
    tally, rules = state.tally, rules_for(settings, 0, model.delta)
    tally["fitted"], tally["rows"], tally["clock"], tally["mix"] = d, n, n, 0
    tally["weight"], tally["mean_weight"] = model.weight, model.weight / n
    tally["spread"] = model.delta or 0
    # Otherwise the frame does not hold the columns' means, and the first rows have to show them.
    if settings.fit_intercept and rules.scaled:
        tally["usual_rows"], tally["warm_up"] = n, 0
        state.watch[at.USUAL_MEAN], state.watch[at.USUAL_SCALE] = frame.x_mean, frame.x_scale
    loss = float(model.history.standardized_loss[-1]) if model.history else math.nan
    if 0 <= loss < math.inf and not isinstance(settings, PerceptronSettings):
        size = weights.size
        error = math.sqrt(loss) * model.standardizer.y_scale
        # The last iterate's noise adds about √(d/n) to the loss. Counting that in from the start
        # keeps the first few rows from swinging the mixture.
        relative = error / (model.delta or target.y_scale)
        noise = relative * relative * math.sqrt(size / n)
        tally["mix_curvature"] = mix_rows(n) * rules.curvature * noise
        if n > 2 * size:  # On new rows the error is larger than on those that were fitted.
            tally["past_error"], tally["past_rows"] = error * math.sqrt((n + size) / (n - size)), n
    return state


def with_columns(state: State, d: int, places: list[int] | None = None) -> State:
    """With d columns: its own first, or at `places`, and others that were 0 in all rows so far."""
    kept = np.arange(state.watch.shape[1]) if places is None else np.array(places, np.intp)
    frame, watch = np.zeros((2, 1 + d)), np.zeros((at.WATCHED, d))
    weights = np.zeros((*state.weights.shape[:2], 1 + d))
    watch[[at.RECENT_VARIANCE, at.ROSE, at.FELL, at.WIDENED, at.NARROWED]] = 1
    watch[:, kept], kept = state.watch, np.append(0, kept + 1)
    frame[:, kept], weights[..., kept] = state.frame, state.weights
    return State(state.tally.copy(), frame, weights, watch)


def with_class(state: State, settings: Epochs, known: int, position: int) -> State:
    """With a class put at `position` among those `known`, whose odds against each other stay."""
    weights, loss = state.weights, settings.family.for_classes(known + 1)
    if known < 2:  # A single output speaks for the second class, and a lone class is the first.
        return state._replace(weights=-weights if known and position == 0 else weights)
    if known == 2:
        weights = np.concatenate([-weights, weights], axis=1) / (2 if loss.likelihood else 1)
    new = weights.mean(axis=1) * loss.joint
    if not loss.joint and settings.fit_intercept:
        new[:, 0] = loss.link(np.zeros(1))
    return state._replace(weights=np.ascontiguousarray(np.insert(weights, position, new, axis=1)))


def frame_of(state: State) -> Standardizer:
    mean, scale = state.frame[at.MEAN], state.frame[at.SCALE]
    scale = np.where(scale > 0, scale, 1)
    return Standardizer(mean[1:].copy(), scale[1:], float(mean[0]), float(scale[0]))


def raw_weights(state: State) -> tuple[Array, Array]:
    """The coefficients and the intercepts."""
    mix = state.tally["mix"][0]
    mixed = mix * state.weights[at.LAST] + (1 - mix) * state.weights[at.AVERAGE]
    return mixed[:, 1:].copy(), mixed[:, 0] - (mixed[:, 1:] * state.frame[at.MEAN, 1:]).sum(axis=1)
