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

    def sums(self, z: Array, y: Array, weights: Array | None) -> Sums:
        prior = self.target.prior
        if self.family.classifies:
            said = self.decision.verdicts(self.family, z)
            own = ClassSums.of(y.astype(np.intp), said, weights, max(z.shape[1], 2))
            return Sums(own, own.guessing(np.array(prior)) if prior else None)
        y = self.target.in_own_units(y)
        baseline = AmountSums.of(y, np.full(len(y), prior[0]), weights) if prior else None
        return Sums(AmountSums.of(y, self.amounts(z), weights), baseline)

    def amounts(self, z: Array) -> Array:
        """Return a regression's predictions, in the target's own units."""
        with np.errstate(over="ignore"):
            return self.target.in_own_units(self.family.predict(z), mean=True)

    def training_sums(self, model: Model, block: Block) -> Sums:
        """Return the sums of rows that the model was fitted on, which hold nothing unseen."""
        return self.sums(training_scores(model, block), block.y, block.weight)


def training_scores(model: Model, block: Block) -> Array:
    """Return z for rows that the model was fitted on."""
    z = block.X.times(model.coef.T) + model.intercept
    return z if block.offset is None else z + block.offset[:, None]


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
