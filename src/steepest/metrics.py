"""Scores for predictions. Each refuses empty, unequal or non-finite input."""

import math
from typing import Any

import numpy as np

from steepest.rows.arrays import as_numbers, as_vector, as_weights, refuse_non_finite
from steepest.types import EPSILON, Array

__all__ = ["accuracy", "confusion", "log_loss", "mse", "r2", "rmse"]


def mse(y_true: Any, y_pred: Any) -> float:
    """Mean squared error."""
    truth, predicted = _numbers(y_true, y_pred)
    unit, mean = _mean_square(predicted - truth)
    if math.isinf(mean * unit * unit):
        root = unit * math.sqrt(mean)
        raise ValueError(f"The mean squared error overflows; its root, rmse, is {root:.6g}.")
    return mean * unit * unit


def rmse(y_true: Any, y_pred: Any) -> float:
    """Root of the mean squared error, in the target's units."""
    truth, predicted = _numbers(y_true, y_pred)
    return _root_mean_square(predicted - truth)


def r2(y_true: Any, y_pred: Any) -> float:
    """The share of the target's variance that the predictions explain."""
    truth, predicted = _numbers(y_true, y_pred)
    if (truth == truth[0]).all():
        raise ValueError(f"r2 needs a target that varies; every value of y_true is {truth[0]}.")
    ratio = _root_mean_square(predicted - truth) / _root_mean_square(truth - truth.mean())
    return 1 - ratio * ratio


def accuracy(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """The share of rows whose label is predicted."""
    truth, predicted = _labels(y_true, y_pred)
    right = truth == predicted
    if not right.any():
        given, found = (list(dict.fromkeys(labels.tolist())) for labels in (truth, predicted))
        if min(len(given), len(found)) > 1 and set(given).isdisjoint(found):
            raise ValueError(
                f"No true label is ever predicted: {given[:10]} against {found[:10]}. "
                "Are they spelled differently?"
            )
    return float(np.average(right, weights=as_weights(sample_weight, len(right))))


def log_loss(y_true: Any, probabilities: Any, classes: Any = None) -> float:
    """Mean of −log(probability given to the true label).

    `probabilities` has a column for each of `classes` (by default the sorted labels of `y_true`),
    or is the second class's column alone. A probability counts as at least 2⁻⁵².
    """
    truth = as_vector(y_true, "y_true")
    table = as_numbers(probabilities, "probabilities")
    if table.ndim == 1:
        table = np.column_stack([1 - table, table])
    classes = np.unique(truth) if classes is None else np.asarray(classes)
    if not len(truth) or table.shape != (len(truth), len(classes)):
        raise ValueError(
            f"probabilities has shape {table.shape} for {len(truth)} labels of "
            f"{len(classes)} classes; it needs a row for each label and a column for each class."
        )
    outside = np.argwhere(~((table >= 0) & (table <= 1)))
    if len(outside):
        i, k = outside[0]
        raise ValueError(f"probabilities must be from 0 to 1; row {i} has {table[i, k]}.")
    given = table[np.arange(len(truth)), _positions(truth, classes)]
    return float(-np.log(np.maximum(given, EPSILON), dtype=np.float64).mean())


def confusion(y_true: Any, y_pred: Any, classes: Any = None) -> Array:
    """Counts with a row for each true class and a column for each predicted one."""
    truth, predicted = _labels(y_true, y_pred)
    classes = np.union1d(truth, predicted) if classes is None else np.asarray(classes)
    cells = _positions(truth, classes) * len(classes) + _positions(predicted, classes)
    return np.bincount(cells, minlength=len(classes) ** 2).reshape(len(classes), -1)


def _positions(labels: Array, classes: Array) -> Array:
    position = {label: k for k, label in enumerate(classes.tolist())}
    try:
        return np.array([position[label] for label in labels.tolist()])
    except KeyError as unknown:
        raise ValueError(f"The label {unknown} is not among the classes {[*position]}.") from None


def _labels(y_true: Any, y_pred: Any) -> tuple[Array, Array]:
    truth, predicted = as_vector(y_true, "y_true"), as_vector(y_pred, "y_pred")
    if len(truth) != len(predicted) or not len(truth):
        raise ValueError(
            f"y_true has {len(truth)} values and y_pred has {len(predicted)}; "
            "they need the same length, and may not be empty."
        )
    for name, values in (("y_true", truth), ("y_pred", predicted)):
        if values.dtype.kind == "f":
            refuse_non_finite(values, name)
    return truth, predicted


def _numbers(y_true: Any, y_pred: Any) -> tuple[Array, Array]:
    return _labels(
        as_numbers(y_true, "y_true").astype(np.float64, copy=False),
        as_numbers(y_pred, "y_pred").astype(np.float64, copy=False),
    )


def _root_mean_square(values: Array) -> float:
    unit, mean = _mean_square(values)
    return unit * math.sqrt(mean)


def _mean_square(values: Array) -> tuple[float, float]:
    """A unit, and the mean square in that unit."""
    # Dividing by a power of two is exact, and keeps the squares from overflowing or vanishing.
    unit = math.ldexp(1, math.frexp(np.abs(values).max())[1] - 1)
    return unit, float(np.mean(np.square(values / unit)))
