"""Whether the parts of a model from a file fit together. Kernels index them without checks."""

import numpy as np

from steepest.inference.noise import PREDICTION
from steepest.kernels.stream_state import SCALE, SECOND_MOMENT, SETS, WATCHED
from steepest.linalg.factor import MATRIX_LIMIT
from steepest.model.fitted import Model
from steepest.rows.moments import Gram
from steepest.settings import Direct, Epochs
from steepest.types import Array

_LARGEST_COUNT = 2**53


def check_consistent(model: Model) -> None:
    """Raise a `ValueError` that names the first part which does not fit."""
    if model.coef.ndim != 2 or not model.coef.size:
        raise ValueError(f"'coef' has shape {model.coef.shape}, not outputs × columns")
    outputs, d = model.coef.shape
    _numbers("coef", model.coef, (outputs, d))
    _numbers("intercept", model.intercept, (outputs,))
    _require("names", model.names is None or len(model.names) == d, f"{d} names")
    for name, least in (("n_rows", 1), ("n_iter", 0)):
        _require(name, least <= getattr(model, name) <= _LARGEST_COUNT, f"a count from {least}")
    _require("absorbed", 0 <= model.absorbed <= d, f"a count of at most {d}")
    _require("weight", model.weight > 0, "a number above 0")
    for name in ("l1", "l2", "delta"):
        _require(name, (getattr(model, name) or 0) >= 0, "a number of 0 or more")
    for name, frame in (("standardizer", model.standardizer), ("frame", model.frame)):
        _numbers(name, frame.x_mean, (d,))
        _numbers(name, frame.x_scale, (d,))
        _require(name, min(frame.x_scale.min(), frame.y_scale) > 0, "scales above 0")
    for check in (
        _targets if model.targets is not None else _classes,
        _records,
        _uncertainty,
        _moments,
        _stream,
    ):
        check(model, outputs, d)


def _targets(model: Model, outputs: int, d: int) -> None:
    parts = model.targets or ()
    for part in parts:
        _require("targets", part.targets is None and part.classes is None, "single regressions")
        check_consistent(part)
    weights = [[part.intercept.tolist(), part.coef.tolist()] for part in parts]
    own = [[model.intercept[[j]].tolist(), model.coef[[j]].tolist()] for j in range(outputs)]
    _require("targets", outputs > 1 and weights == own, "a model for each row of 'coef'")
    _require("classes", model.classes is None and not model.settings.classifies, "null")


def _classes(model: Model, outputs: int, d: int) -> None:
    labels = [] if model.classes is None else model.classes.tolist()
    count, fewest = len(labels), 2 if model.stream is None else 1
    suits = count >= fewest if model.settings.classifies else model.classes is None
    if not suits or outputs != (count if count > 2 else 1):
        raise ValueError(f"{count} classes and {outputs} outputs do not suit its loss")
    _require("classes", labels == sorted(set(labels)), "distinct labels in order")
    if model.class_weights is not None:
        _numbers("class_weights", model.class_weights, (count,))
        _require("class_weights", count and model.class_weights.min() > 0, "numbers above 0")


def _records(model: Model, outputs: int, d: int) -> None:
    """A history or a path may hold infinite losses, so only their shapes are required."""
    if (history := model.history) is not None:
        each = (outputs,) if model.settings.classifies else ()
        epochs, steps = history.loss.size, 0 if history.epoch is None else history.epoch.size
        shapes = {"coef": (steps, *each, d), "intercept": (steps, *each), "epoch": (steps,)}
        shapes |= {"start_coef": (*each, d), "start_intercept": each}
        for name in history.keys():  # noqa: SIM118
            shape = shapes.get(name, (epochs,))
            if np.size(history[name]) or 0 not in shape:
                _shape(f"history.{name}", history[name], shape)
    if (path := model.path) is not None:
        count = max(path.strengths.size, 1)
        _numbers("path", path.strengths, (count,))
        _shape("path", path.loss, (count,))
        _shape("path", path.loss_se, (count,))
        _shape("path", path.coef, (count, outputs, d))


def _uncertainty(model: Model, outputs: int, d: int) -> None:
    found, size = model.inference, outputs * (model.n_listed + 1)
    if model.l2_factors is not None:
        _numbers("l2_factors", model.l2_factors, (d,))
    counted = "df" not in found.statistics or found.statistics["df"] > 0
    _require("uncertainty", counted and found.statistics.get("rows", 1) > 0, "counts above 0")
    if found.root is None:
        return
    for matrix in (found.root, np.asarray(found.null, float)):
        _numbers("uncertainty", matrix, (size, *matrix.shape[-1:]))
    places = [*found.withheld, *(place for place, _ in found.thin)]
    _require("uncertainty", all(0 <= place < size for place in places), "places of weights")
    family = model.settings.family
    _require("uncertainty", not family.dispersed or (found.freedom or 0) > 0, "degrees of freedom")
    needless = not family.quadratic or model.absorbed or found.withheld  # as beside many levels
    _require("uncertainty", needless if found.noise is None else found.noise >= 0, "a noise")
    for curve in found.curves:
        for values in (curve.knots, curve.values):
            _numbers("uncertainty", values, (max(curve.knots.size, 2),))
        sound = PREDICTION <= curve.column < d and (np.diff(curve.knots) > 0).all()
        _require("uncertainty", sound, "curves of its columns, with rising knots")


def _moments(model: Model, outputs: int, d: int) -> None:
    if (moments := model.moments) is not None:
        direct = isinstance(model.settings, Direct) and model.settings.loss == "squared"
        _require("moments", direct and d < MATRIX_LIMIT, "null in a model of this kind")
        for vector in (moments.mean, moments.mean_rest, moments.unit):
            _numbers("moments", vector, (d + 1,))
        height = d + 1 if isinstance(moments, Gram) else moments.second.size // (d + 1)
        _numbers("moments", moments.second, (height, d + 1))
        _require("moments", min(moments.weight, moments.unit.min()) > 0, "weight and units above 0")
        _numbers("moments", moments.scale, (d + 1,))


def _stream(model: Model, outputs: int, d: int) -> None:
    if (saved := model.stream) is None:
        return
    _require("stream", isinstance(model.settings, Epochs), "null in a model of this kind")
    state, frequent, counters = saved.state, saved.frequent.tolist(), saved.state.counters[0]
    known = all(0 <= column < d for column in [*frequent, *saved.gaps])
    _require("stream", known and len(set(frequent)) == len(frequent), f"columns below {d}")
    _require("stream", model.names or not saved.gaps, "gaps only in columns that have names")
    sets = 2 if np.shape(state.weights)[:1] == (2,) else SECOND_MOMENT + 1
    _numbers("stream", state.frame, (2, len(frequent) + 1))
    _numbers("stream", state.weights, (sets, outputs, len(frequent) + 1))
    _numbers("stream", state.watch, (WATCHED, len(frequent)))
    if len(frequent) < d or saved.records.size:
        _numbers("stream", saved.records, (d - len(frequent), SETS + sets * outputs))
    _require(
        "stream", min(*counters.item(), *state.frame[SCALE]) >= 0, "no negative count or scale"
    )
    _require("stream", counters.fitted in range(d + 1), f"at most {d} fitted columns")
    _require("stream", counters.frozen in range(len(frequent) + 1), "a count of frozen columns")
    _require("stream", counters.rows == model.n_rows, "the model's count of rows")
    due = counters.reviewed <= counters.rows <= counters.next_review - 1 < _LARGEST_COUNT
    _require("stream", due and counters.next_review % 1 == 0, "a review that is yet to come")
    _require("stream", min(counters.weight, counters.mean_weight) > 0, "weights above 0")
    _require("stream", counters.mix <= 1, "a mix of at most 1")


def _numbers(name: str, array: Array, shape: tuple[int, ...]) -> None:
    _shape(name, array, shape)
    _require(name, np.isfinite(array).all(), "finite numbers")


def _shape(name: str, array: Array, shape: tuple[int, ...]) -> None:
    _require(name, np.shape(array) == shape, f"an array of shape {shape}, not {np.shape(array)}")


def _require(name: str, holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"{name!r} must hold {what}")
