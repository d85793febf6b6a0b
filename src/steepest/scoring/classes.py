"""The scores of a classifier. Classes are given by their numbers."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import msgspec
import numpy as np

from steepest.rows.threads import add
from steepest.scoring.means import Mean
from steepest.scoring.ranking import RankedScores
from steepest.types import EPSILON, Array


class ClassScores(msgspec.Struct, frozen=True, tag="classification", tag_field="task"):
    """A score is None where it does not apply."""

    rows: int
    accuracy: float
    log_loss: float | None
    confusion: list[list[int]]
    """Rows of each true class, by predicted class."""
    brier: float | None = None
    auc: float | None = None
    average_precision: float | None = None
    precision: list[float | None] | None = None
    recall: list[float | None] | None = None
    baseline: "ClassScores | None" = None


class Verdicts(NamedTuple):
    """What a classifier says of some rows."""

    chosen: Array
    probabilities: Array | None = None
    """Rows × classes."""
    positive: int | None = None
    """The class of interest."""
    evidence: Array | None = None
    """For that class: any score that rises with it."""


@dataclass(frozen=True)
class Confusion:
    """Rows and their weight in each cell of true class by predicted class."""

    counts: Array
    weights: Array

    @classmethod
    def of(cls, truth: Array, chosen: Array, weights: Array | None, classes: int) -> Self:
        cells, shape = truth * classes + chosen, (classes, classes)
        counts = np.bincount(cells, None, classes**2)
        weighed = counts if weights is None else np.bincount(cells, weights, classes**2)
        return cls(counts.reshape(shape), weighed.reshape(shape))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.counts + other.counts, self.weights + other.weights)

    @property
    def precision(self) -> Array:
        """Of the rows given each class, the share that have it; NaN if there are none."""
        return self._right_among(self.weights.sum(axis=0))

    @property
    def recall(self) -> Array:
        """Of the rows that have each class, the share given it; NaN if there are none."""
        return self._right_among(self.weights.sum(axis=1))

    def _right_among(self, totals: Array) -> Array:
        return self.weights.diagonal() / np.where(totals > 0, totals, np.nan)


def accuracy(truth: Array, chosen: Array, weights: Array | None) -> Mean:
    return Mean.of(truth == chosen, weights)


def log_loss(truth: Array, probabilities: Array, weights: Array | None) -> Mean:
    """A probability counts as at least 2⁻⁵², so that one row cannot make the mean infinite."""
    if probabilities.shape[1] == 2:
        given = np.where(truth, probabilities[:, 1], probabilities[:, 0])
    else:
        given = probabilities[np.arange(len(truth)), truth]
    return Mean.of(-np.log(np.maximum(given, EPSILON), dtype=np.float64), weights)


def brier(truth: Array, probabilities: Array, weights: Array | None) -> Mean:
    """The squared distance from certainty in the true class; of two classes, only one counts."""
    if probabilities.shape[1] == 2:
        return Mean.of(np.square(probabilities[:, 1] - truth, dtype=np.float64), weights)
    misses = probabilities.astype(np.float64)
    misses[np.arange(len(truth)), truth] -= 1
    return Mean.of(np.einsum("ik,ik->i", misses, misses), weights)


@dataclass(frozen=True)
class ClassSums:
    confusion: Confusion
    means: dict[str, Mean]
    """By their names among the scores."""
    ranking: RankedScores | None
    positive: int | None

    @classmethod
    def of(cls, truth: Array, said: Verdicts, weights: Array | None, classes: int) -> Self:
        means = {"accuracy": accuracy(truth, said.chosen, weights)}
        if said.probabilities is not None:
            means |= {f.__name__: f(truth, said.probabilities, weights) for f in (log_loss, brier)}
        ranking = None
        if said.evidence is not None:
            ranking = RankedScores.of(truth == said.positive, said.evidence, weights)
        return cls(
            Confusion.of(truth, said.chosen, weights, classes), means, ranking, said.positive
        )

    @property
    def rows(self) -> int:
        return int(self.confusion.counts.sum())

    def guessing(self, shares: Array) -> Self:
        """The sums of the same rows if each got the commonest class, and `shares` as chances."""
        k, counts = len(shares), self.confusion.counts.sum(axis=1)
        chosen, evidence = np.full(k, shares.argmax()), np.zeros(k) if self.ranking else None
        said = Verdicts(chosen, np.tile(shares, (k, 1)), self.positive, evidence)
        # All rows of a class fare alike, so one row with their weight stands for them.
        sums = self.of(np.arange(k), said, self.confusion.weights.sum(axis=1), k)
        confusion = replace(sums.confusion, counts=sums.confusion.counts * counts[:, None])
        return replace(sums, confusion=confusion)

    def of_best_constant(self) -> Self:
        weights = self.confusion.weights.sum(axis=1)
        return self.guessing(weights / weights.sum())

    def __add__(self, other: Self) -> Self:
        means = {name: mean + other.means[name] for name, mean in self.means.items()}
        ranking = add(self.ranking, other.ranking)
        return type(self)(self.confusion + other.confusion, means, ranking, self.positive)

    def scores(self, baseline: Self | None = None) -> ClassScores:
        confusion, cuts = self.confusion, self.ranking and self.ranking.cuts
        means = {name: mean.value for name, mean in self.means.items()}
        return ClassScores(
            rows=self.rows,
            accuracy=means["accuracy"],
            log_loss=means.get("log_loss"),
            confusion=confusion.counts.tolist(),
            brier=means.get("brier"),
            auc=cuts.auc if cuts else None,
            average_precision=cuts.average_precision if cuts else None,
            precision=_listed(confusion.precision),
            recall=_listed(confusion.recall),
            baseline=baseline.scores() if baseline else None,
        )


def _listed(shares: Array) -> list[float | None]:
    return [None if np.isnan(share) else share for share in shares.tolist()]
