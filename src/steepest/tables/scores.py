"""Scores of a model and of its baseline, from sums that add up across batches or machines."""

import math
from dataclasses import dataclass
from typing import Self, TypeAlias

import msgspec
import numpy as np

from steepest.model.fitted import Model
from steepest.objective.families import Logistic
from steepest.rows.block import Block
from steepest.rows.threads import add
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


@dataclass(frozen=True)
class ErrorSums:
    """`spread` and `miss` are roots of sums of squares, which neither overflow nor vanish."""

    rows: int
    weight: float
    centre: float
    spread: float
    miss: float

    @classmethod
    def of(cls, z: Array, y: Array, weights: Array | None) -> Self:
        weight, root = (len(y), 1) if weights is None else (float(weights.sum()), np.sqrt(weights))
        centre = float(y[0] + np.average(y - y[0], weights=weights))
        return cls(len(y), weight, centre, _norm(root * (y - centre)), _norm(root * (z[:, 0] - y)))

    def __add__(self, other: Self) -> Self:
        weight, apart = self.weight + other.weight, other.centre - self.centre
        share = other.weight / weight
        spread = math.hypot(self.spread, other.spread, apart * math.sqrt(self.weight * share))
        miss = math.hypot(self.miss, other.miss)
        return type(self)(self.rows + other.rows, weight, self.centre + apart * share, spread, miss)

    def scores(self, prior: list[float] | None) -> Errors:
        """`prior` holds the training mean; without it, the mean of these rows serves."""
        bias = (self.centre - prior[0]) * math.sqrt(self.weight) if prior else 0.0
        return self._errors(self.miss, self._errors(math.hypot(self.spread, bias)))

    def _errors(self, miss: float, baseline: Errors | None = None) -> Errors:
        rmse = miss / math.sqrt(self.weight)
        r2 = 1 - (miss / self.spread) * (miss / self.spread) if self.spread else math.nan
        return Errors(self.rows, _finite(rmse * rmse), rmse, _finite(r2), baseline)


@dataclass(frozen=True)
class HitSums:
    """The confusion matrix in rows and in weight, and the summed log loss if there is one."""

    counts: Array
    weights: Array
    surprise: float | None

    @classmethod
    def of(cls, z: Array, y: Array, weights: Array | None, likelihood: bool) -> Self:
        truth, k = y.astype(int), max(z.shape[1], 2)
        weights = np.ones(len(truth)) if weights is None else weights
        cells = truth * k + Logistic().predict(z)
        counts, weighed = (np.bincount(cells, w, k * k).reshape(k, k) for w in (None, weights))
        if not likelihood:
            return cls(counts, weighed, None)
        given = Logistic().probabilities(z)[np.arange(len(truth)), truth]
        return cls(counts, weighed, float(-np.log(np.maximum(given, EPSILON)) @ weights))

    def __add__(self, other: Self) -> Self:
        surprise = add(self.surprise, other.surprise)
        return type(self)(self.counts + other.counts, self.weights + other.weights, surprise)

    def scores(self, prior: list[float] | None) -> Hits:
        """`prior` has the classes' shares in training; without it, those in these rows serve."""
        rows, weight = int(self.counts.sum()), float(self.weights.sum())
        truth = self.weights.sum(axis=1) / weight
        shares = np.array(prior) if prior else truth
        majority = int(np.argmax(shares))
        guesses = np.outer(self.counts.sum(axis=1), np.arange(len(shares)) == majority)
        entropy = float(-np.log(np.maximum(shares, EPSILON)) @ truth)
        baseline = Hits(rows, float(truth[majority]), entropy, guesses.tolist())
        accuracy = float(self.weights.trace() / weight)
        log_loss = None if self.surprise is None else self.surprise / weight
        return Hits(rows, accuracy, log_loss, self.counts.tolist(), baseline)


Sums: TypeAlias = ErrorSums | HitSums


def sums(model: Model, z: Array, y: Array, weights: Array | None) -> Sums:
    """Return the sums of some rows, given the model's scores z for them and the true y."""
    if model.classes is None:
        return ErrorSums.of(z, y, weights)
    return HitSums.of(z, y, weights, model.settings.family.has_probabilities)


def training_sums(model: Model, block: Block) -> Sums:
    """Return the sums of rows that the model was fitted on, which hold nothing unseen."""
    z = block.X.times(model.coef.T) + model.intercept
    return sums(model, z, block.y, block.weight)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _norm(values: Array) -> float:
    largest = float(np.abs(values).max())
    return largest and largest * math.sqrt(np.square(values / largest).sum())
