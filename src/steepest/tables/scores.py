"""The scores of a table's model, beside those of a baseline that ignores the columns."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from steepest.model.fitted import Model
from steepest.objective.families import Family
from steepest.rows.block import Block
from steepest.rows.threads import add
from steepest.scoring.amounts import AmountScores, AmountSums
from steepest.scoring.classes import ClassScores, ClassSums
from steepest.scoring.curves import Curves
from steepest.tables.columns.target import Target
from steepest.tables.decision import Decision
from steepest.types import Array

Scores: TypeAlias = AmountScores | ClassScores


@dataclass(frozen=True)
class Sums:
    """Of the model and of its baseline, on the same rows."""

    own: AmountSums | ClassSums
    baseline: AmountSums | ClassSums | None
    """None if training's is not known; the best constant for these very rows then stands in."""

    def __add__(self, other: Self) -> Self:
        return type(self)(add(self.own, other.own), add(self.baseline, other.baseline))

    def scores(self) -> Scores:
        return self.own.scores(self.baseline or self.own.of_best_constant())  # type: ignore[arg-type]

    def curves(self) -> Curves | None:
        if not isinstance(self.own, ClassSums):
            return None
        return Curves.of(self.own.ranking, probabilities="log_loss" in self.own.means)


@dataclass(frozen=True)
class Judge:
    """Turns a model's scores z and the true targets into sums."""

    family: Family
    target: Target
    decision: Decision
    baseline: float | None = None
    """The intercept of the model without columns, where training's mean does not give it."""

    def sums(self, z: Array, y: Array, weights: Array | None, offset: Array | None) -> Sums:
        """z includes the offset."""
        own, prior = self._of(z, y, weights), self.target.prior
        if self.baseline is not None:
            null = np.full(len(y), self.baseline) if offset is None else offset + self.baseline
            return Sums(own, self._of(null[:, None], y, weights))
        if not prior:
            return Sums(own, None)
        if isinstance(own, ClassSums):
            return Sums(own, own.guessing(np.array(prior)))
        mean = np.full(len(y), prior[0])
        return Sums(own, self._of_amounts(self.family.link(mean)[:, None], mean, y, weights))

    def _of(self, z: Array, y: Array, weights: Array | None) -> AmountSums | ClassSums:
        if not self.family.classifies:
            return self._of_amounts(z, self.amounts(z), y, weights)
        said = self.decision.verdicts(self.family, z)
        return ClassSums.of(y.astype(np.intp), said, weights, max(z.shape[1], 2))

    def _of_amounts(
        self, z: Array, predicted: Array, y: Array, weights: Array | None
    ) -> AmountSums:
        y, losses = self.target.in_own_units(y), {}
        if name := own_score(self.family):
            # A loss of the residual has no link, but the target may be modelled by its logarithm.
            losses[name] = row_losses(
                self.family, y, predicted[:, None] if self.family.degree else z
            )
        return AmountSums.of(y, predicted, weights, **losses)

    def amounts(self, z: Array) -> Array:
        """Return a regression's predictions, in the target's own units."""
        with np.errstate(over="ignore"):
            return self.target.in_own_units(self.family.predict(z), mean=True)

    def training_sums(self, model: Model, block: Block) -> Sums:
        """Return the sums of rows that the model was fitted on, which hold nothing unseen."""
        return self.sums(training_scores(model, block), block.y, block.weight, block.offset)


def training_scores(model: Model, block: Block) -> Array:
    """Return z for rows that the model was fitted on."""
    z = block.X.times(model.coef.T) + model.intercept
    return z if block.offset is None else z + block.offset[:, None]


def own_score(family: Family) -> str | None:
    """Return the name under which a regression's mean loss is reported, unless others say it."""
    if family.classifies:
        return None
    return "deviance" if family.likelihood else "pinball" if family.kinked else None


def row_losses(family: Family, y: Array, z: Array) -> Array:
    """Return each row's loss, for one score a row."""
    from steepest.passes.duals import terms_at  # It loads Numba, which least squares does without.

    values, _ = terms_at(family, y, z)
    assert values is not None
    return values


def criterion(scores: Scores, family: Family) -> str:
    """Return the name of the score that is nearest to what the family minimizes."""
    if isinstance(scores, ClassScores):
        return "log_loss" if family.has_probabilities else "accuracy"
    names = "deviance", "pinball", "mae" if family.robust else "rmse"
    return next((name for name in names if getattr(scores, name) is not None), "rmse")


def loss(scores: Scores, family: Family) -> float:
    """Return that score as a mean loss, for which 0 is perfect."""
    value = getattr(scores, name := criterion(scores, family))
    return {"accuracy": 1 - value, "rmse": value * value}.get(name, value)


def skill(scores: Scores, family: Family) -> float:
    """Return the share of the baseline's loss that the model removes; NaN if there is none."""
    assert scores.baseline
    return 1 - loss(scores, family) / (loss(scores.baseline, family) or np.nan)
