"""Scores of a model and of its baseline, added up a batch at a time."""

import math
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from steepest.data.threads import add
from steepest.model import probabilities, winners
from steepest.types import EPSILON, Array


class Errors(msgspec.Struct, frozen=True, tag="regression", tag_field="task"):
    """The scores of a regression. The baseline predicts the training mean."""

    rows: int
    mse: float | None
    """None if it overflows."""
    rmse: float
    r2: float | None
    """None if the target does not vary."""
    baseline: "Errors | None" = None


class Hits(msgspec.Struct, frozen=True, tag="classification", tag_field="task"):
    """The scores of a classifier. The baseline predicts the most common class in training."""

    rows: int
    accuracy: float
    log_loss: float | None
    """None for a loss that gives no probabilities."""
    confusion: list[list[int]]
    """Rows of each true class, by predicted class."""
    baseline: "Hits | None" = None


Scores: TypeAlias = Errors | Hits


class Case(NamedTuple):
    """Some rows to judge a model on: its scores for them, the true y, and perhaps weights."""

    z: Array
    y: Array
    weight: Array | None


def errors(cases: Iterable[Case], prior: list[float] | None) -> Errors:
    """Score a regression. `prior` holds the training mean; without it, these rows' mean serves."""
    rows, weight, centre, spread, miss = 0, 0.0, 0.0, 0.0, 0.0
    for z, y, weights in cases:
        # `spread` and `miss` are roots of sums of squares, which neither overflow nor vanish.
        more, root = (len(y), 1) if weights is None else (float(weights.sum()), np.sqrt(weights))
        middle = float(y[0] + np.average(y - y[0], weights=weights))
        between = (middle - centre) * math.sqrt(weight * more / (weight + more))
        spread = math.hypot(spread, _norm(root * (y - middle)), between)
        miss = math.hypot(miss, _norm(root * (z[:, 0] - y)))
        centre += (middle - centre) * (more / (weight + more))
        rows, weight = rows + len(y), weight + more

    def scores(norm: float, baseline: Errors | None = None) -> Errors:
        rmse = norm / math.sqrt(weight)
        r2 = 1 - (norm / spread) * (norm / spread) if spread else None
        return Errors(rows, rmse * rmse if rmse * rmse < math.inf else None, rmse, r2, baseline)

    bias = centre - prior[0] if prior else 0.0
    return scores(miss, scores(math.hypot(spread, bias * math.sqrt(weight))))


def hits(cases: Iterable[Case], prior: list[float] | None, likelihood: bool) -> Hits:
    """Score a classifier. `prior` has the classes' shares in training, or these rows' serve."""
    counts, weights, surprise = reduce(add, map(_hit_sums, cases))
    rows, weight, truth = int(counts.sum()), weights.sum(), weights.sum(axis=1)
    shares = np.array(prior) if prior else truth / weight
    majority = int(np.argmax(shares))
    guesses = np.outer(counts.sum(axis=1), np.arange(len(shares)) == majority)
    entropy = float(-np.log(np.maximum(shares, EPSILON)) @ truth / weight)
    baseline = Hits(rows, float(truth[majority] / weight), entropy, guesses.tolist())
    log_loss = float(surprise / weight) if likelihood else None
    return Hits(rows, float(weights.trace() / weight), log_loss, counts.tolist(), baseline)


def _hit_sums(case: Case) -> tuple[Array, Array, float]:
    """The confusion matrix in rows and in weight, and the summed log loss."""
    truth, k = case.y.astype(int), max(case.z.shape[1], 2)
    weight = np.ones(len(truth)) if case.weight is None else case.weight
    cells = truth * k + winners(case.z)
    counts, weights = (np.bincount(cells, w, k * k).reshape(k, k) for w in (None, weight))
    given = probabilities(case.z)[np.arange(len(truth)), truth]
    return counts, weights, float(-np.log(np.maximum(given, EPSILON)) @ weight)


def _norm(values: Array) -> float:
    largest = float(np.abs(values).max())
    return largest and largest * math.sqrt(np.square(values / largest).sum())
