"""Scores for predictions. Each takes weights, and refuses empty, unequal or non-finite input."""

import math
from typing import Any

import numpy as np

from steepest.rows.arrays import as_numbers, as_vector, as_weights, refuse_non_finite
from steepest.scoring import classes as by_class
from steepest.scoring.amounts import AmountSums
from steepest.scoring.ranking import Cuts, RankedScores
from steepest.types import Array

__all__ = [
    "accuracy",
    "auc",
    "average_precision",
    "brier",
    "confusion",
    "log_loss",
    "mae",
    "mse",
    "precision",
    "r2",
    "recall",
    "rmse",
]


def mse(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Mean squared error."""
    error = _amounts(y_true, y_pred, sample_weight).error
    if math.isinf(error.value):
        raise ValueError(f"The mean squared error overflows; its root, rmse, is {error.root:.6g}.")
    return error.value


def rmse(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Root of the mean squared error, in the target's units."""
    return _amounts(y_true, y_pred, sample_weight).error.root


def mae(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Mean absolute error."""
    return _amounts(y_true, y_pred, sample_weight).means["mae"].value


def r2(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """The share of the target's variance that the predictions explain."""
    sums = _amounts(y_true, y_pred, sample_weight)
    if math.isnan(sums.r2):
        value = sums.target.mean.value
        raise ValueError(f"r2 needs a target that varies; every value of y_true is {value}.")
    return sums.r2


def accuracy(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """The share of rows whose label is predicted."""
    truth, predicted = _pair(y_true, y_pred)
    share = by_class.accuracy(truth, predicted, as_weights(sample_weight, len(truth))).value
    if not share:
        given, found = (list(dict.fromkeys(labels.tolist())) for labels in (truth, predicted))
        if min(len(given), len(found)) > 1 and set(given).isdisjoint(found):
            raise ValueError(
                f"No true label is ever predicted: {given[:10]} against {found[:10]}. "
                "Are they spelled differently?"
            )
    return share


def confusion(y_true: Any, y_pred: Any, classes: Any = None, sample_weight: Any = None) -> Array:
    """Counts with a row for each true class and a column for each predicted one."""
    return _confusion(y_true, y_pred, classes, sample_weight).weights


def precision(y_true: Any, y_pred: Any, classes: Any = None, sample_weight: Any = None) -> Array:
    """For each class, the share of the rows given it that have it; NaN if none is given it."""
    return _confusion(y_true, y_pred, classes, sample_weight).precision


def recall(y_true: Any, y_pred: Any, classes: Any = None, sample_weight: Any = None) -> Array:
    """For each class, the share of its rows that are given it; NaN if it has none."""
    return _confusion(y_true, y_pred, classes, sample_weight).recall


def log_loss(
    y_true: Any, probabilities: Any, classes: Any = None, sample_weight: Any = None
) -> float:
    """Mean of −log(probability given to the true label).

    `probabilities` has a column for each of `classes` (by default the sorted labels of `y_true`),
    or is the second class's column alone. A probability counts as at least 2⁻⁵².
    """
    return by_class.log_loss(*_chances(y_true, probabilities, classes, sample_weight)).value


def brier(y_true: Any, probabilities: Any, classes: Any = None, sample_weight: Any = None) -> float:
    """Mean squared error of the probabilities, which are given as to `log_loss`.

    Of two classes only one counts; with more, the errors of all are added.
    """
    return by_class.brier(*_chances(y_true, probabilities, classes, sample_weight)).value


def auc(y_true: Any, scores: Any, positive: Any = None, sample_weight: Any = None) -> float:
    """The area under the ROC curve: the chance that a positive row scores above another row.

    `scores` rise with the class `positive`, which by default is the second of two sorted labels.
    """
    return _cuts(y_true, scores, positive, sample_weight).auc


def average_precision(
    y_true: Any, scores: Any, positive: Any = None, sample_weight: Any = None
) -> float:
    """The precision at each positive row's score, averaged. The arguments are those of `auc`."""
    return _cuts(y_true, scores, positive, sample_weight).average_precision


def _amounts(y_true: Any, y_pred: Any, weights: Any) -> AmountSums:
    truth, predicted = _pair(
        as_numbers(y_true, "y_true").astype(np.float64, copy=False),
        as_numbers(y_pred, "y_pred").astype(np.float64, copy=False),
    )
    return AmountSums.of(truth, predicted, as_weights(weights, len(truth)))


def _confusion(y_true: Any, y_pred: Any, classes: Any, weights: Any) -> by_class.Confusion:
    truth, predicted = _pair(y_true, y_pred)
    classes = np.union1d(truth, predicted) if classes is None else np.asarray(classes)
    numbers = _positions(truth, classes), _positions(predicted, classes)
    return by_class.Confusion.of(*numbers, as_weights(weights, len(truth)), len(classes))


def _chances(
    y_true: Any, probabilities: Any, classes: Any, weights: Any
) -> tuple[Array, Array, Array | None]:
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
    return _positions(truth, classes), table, as_weights(weights, len(truth))


def _cuts(y_true: Any, scores: Any, positive: Any, weights: Any) -> Cuts:
    truth, values = _pair(y_true, as_numbers(scores, "scores"), "scores")
    labels = np.unique(truth).tolist()
    if positive is None and len(labels) > 2:
        raise ValueError(f"y_true has {len(labels)} labels; name the one of interest as positive.")
    positive = labels[-1] if positive is None else positive
    ranking = RankedScores.of(truth == positive, values, as_weights(weights, len(truth)))
    if ranking.cuts is None:
        raise ValueError(f"y_true needs rows of {positive!r} and of another; it has {labels[:10]}.")
    return ranking.cuts


def _positions(labels: Array, classes: Array) -> Array:
    position = {label: k for k, label in enumerate(classes.tolist())}
    try:
        return np.array([position[label] for label in labels.tolist()])
    except KeyError as unknown:
        raise ValueError(f"The label {unknown} is not among the classes {[*position]}.") from None


def _pair(y_true: Any, y_pred: Any, second: str = "y_pred") -> tuple[Array, Array]:
    truth, predicted = as_vector(y_true, "y_true"), as_vector(y_pred, second)
    if len(truth) != len(predicted) or not len(truth):
        raise ValueError(
            f"y_true has {len(truth)} values and {second} has {len(predicted)}; "
            "they need the same length, and may not be empty."
        )
    for name, values in (("y_true", truth), (second, predicted)):
        if values.dtype.kind == "f":
            refuse_non_finite(values, name)
    return truth, predicted
