"""What a user asks of a fit, checked and frozen. `steepest.parameters` declares each setting."""

from collections.abc import Sequence
from typing import Any

from steepest.objective.families import FAMILIES, Family, loss_names
from steepest.objective.optimizers import Optimizer
from steepest.objective.penalties import PenaltyProfile
from steepest.parameters import (
    CROSS_VALIDATED,
    ClassWeights,
    Iterations,
    Mistakes,
    Regression,
    Schedule,
    Steps,
)
from steepest.parameters.declaration import DECLARED, frozen
from steepest.parameters.ranges import Number, Range, among


def check_number(name: str, value: Any, *, zero: bool = False, words: tuple = ()) -> None:
    """Require a finite number above 0 (or at 0, with `zero`), or one of `words`."""
    Number(*words, closed=zero).check(name, value)


@frozen
class Settings(Regression, ClassWeights):
    """The objective F: the same for every solver."""

    def __post_init__(self) -> None:
        Range(*self._losses()).check("loss", self.loss)
        for name, value in vars(self).items():
            if value is not DECLARED[name].default:
                object.__setattr__(self, name, DECLARED[name].allowed.frozen(name, value))

    def _losses(self) -> tuple[str, ...]:
        return loss_names(classes=False) + loss_names(classes=True)

    @property
    def classifies(self) -> bool:
        return self.family.classifies

    @property
    def family(self) -> Family:
        return FAMILIES[self.loss](power=float(self.power), quantile=float(self.quantile))

    def profile(self, n_columns: int, names: Sequence[str] | None = None) -> PenaltyProfile:
        """The factors and the bounds of a table with these columns."""
        return PenaltyProfile.of(self.penalty_factors, self.bounds, n_columns, names)


@frozen
class Direct(Settings, Iterations):
    """The optimum by the quickest route."""


@frozen
class Epochs(Settings, Schedule):
    """What all methods that walk through the rows have in common."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(among(value, CROSS_VALIDATED) for value in (self.l1, self.l2)):
            raise ValueError(
                "Descent cannot choose a penalty by 'cv'. Give a number, or use LinearRegressor "
                "or LinearClassifier (--method auto)."
            )
        if self.automatic and self.decays:
            raise ValueError(
                "learning_rate='auto' chooses its own steps and takes no decay or halve_every. "
                "Leave them out, or give learning_rate a number."
            )

    @property
    def automatic(self) -> bool:
        return self.learning_rate == "auto"

    @property
    def decays(self) -> bool:
        return bool(self.decay or self.halve_every)

    def rate(self, epoch: Any) -> Any:
        """The rate chosen by hand in an epoch (or an array of epochs), counted from 0."""
        halvings = epoch // self.halve_every if self.halve_every else 0
        return float(self.learning_rate) / (1 + self.decay * epoch) * 0.5**halvings


@frozen
class Descent(Steps, Epochs):
    """Full-batch, mini-batch or stochastic gradient descent."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.automatic and self.optimizer != "plain":
            raise ValueError(
                f"optimizer={self.optimizer!r} needs a number for learning_rate, such as 0.01. "
                "learning_rate='auto' chooses its own steps and takes no optimizer."
            )

    @property
    def update_rule(self) -> Optimizer:
        return Optimizer.named(self.optimizer, float(self.momentum))


@frozen
class PerceptronSettings(Mistakes, Epochs):
    """Mistake-driven descent."""

    loss: str = "perceptron"

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate)
        super().__post_init__()
        if self.l1 or self.l2 or self.bounds or self.penalty_factors is not None:
            raise ValueError(
                "The perceptron takes no penalty and no bounds. For those, use the loss "
                "'squared_hinge' with GDClassifier or LinearClassifier."
            )

    def _losses(self) -> tuple[str, ...]:
        return ("perceptron",)
