"""What a user asks of a fit. Every default and every allowed range is written here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from steepest.objective.losses import LOSSES, loss_names

CLASSIFIER_LOSS = "logistic"
CLASSIFIER_L2 = "auto"
"""Where classifiers' defaults differ from those below. With it, separable data has an optimum."""


def check_number(name: str, value: Any, *, zero: bool = False, words: tuple = ()) -> None:
    """Require a finite number above 0 (or at 0, with `zero`), or one of `words`."""
    if isinstance(value, float | int | Real) and not isinstance(value, bool):
        if math.isfinite(value) and (float(value) > 0 or (zero and value == 0)):
            return
    elif _among(value, words):
        return
    _refuse(name, value, f"a finite number {'of 0 or more' if zero else 'above 0'}", words)


def _check_count(name: str, value: Any, *, least: int = 1, words: tuple = ()) -> None:
    whole = isinstance(value, int | Integral) and not isinstance(value, bool)
    if not (int(value) >= least if whole else _among(value, words)):
        _refuse(name, value, f"a whole number of {least} or more", words)


def _check_choice(name: str, value: Any, words: tuple) -> None:
    if not _among(value, words):
        _refuse(name, value, repr(words[0]), words[1:])


def _check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        _refuse(name, value, "True", (False,))


def _among(value: Any, words: tuple) -> bool:
    return (value is None or isinstance(value, str)) and value in words


def _refuse(name: str, value: Any, allowed: str, words: tuple) -> None:
    raise ValueError(f"{name} must be {' or '.join([allowed, *map(repr, words)])}; got {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The objective F: the same for every solver.

    `l2="auto"` is 1/(2·Σweights) for classes and 0 for regression.
    """

    loss: str = "squared"
    l1: float | str = 0.0
    l2: float | str = 0.0
    delta: float | str = "auto"
    standardize: bool = True
    fit_intercept: bool = True
    class_weight: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self, PerceptronSettings):
            _check_choice("loss", self.loss, loss_names(classes=False) + loss_names(classes=True))
        chosen = ("cv",) if isinstance(self, Direct) else ()
        if not chosen and any(_among(value, ("cv",)) for value in (self.l1, self.l2)):
            raise ValueError(
                "Descent cannot choose a penalty by 'cv'. Give a number, or use LinearRegressor "
                "or LinearClassifier (--method auto)."
            )
        check_number("l1", self.l1, zero=True, words=chosen)
        check_number("l2", self.l2, zero=True, words=("auto", *chosen))
        check_number("delta", self.delta, words=("auto",))
        _check_flag("standardize", self.standardize)
        _check_flag("fit_intercept", self.fit_intercept)
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                check_number(f"class_weight[{label!r}]", weight)
        elif not _among(self.class_weight, (None, "balanced")):
            _refuse("class_weight", self.class_weight, "a dict by label", (None, "balanced"))

    @property
    def classifies(self) -> bool:
        return LOSSES[self.loss].classifies


@dataclass(frozen=True, kw_only=True)
class Direct(Settings):
    """The optimum by the quickest route."""

    tol: float = 1e-8
    max_iter: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("tol", self.tol)
        _check_count("max_iter", self.max_iter)


@dataclass(frozen=True, kw_only=True)
class Epochs(Settings):
    """What all methods that walk through the rows have in common."""

    learning_rate: float | str = "auto"
    decay: float = 0.0
    halve_every: int | None = None
    max_epochs: int = 1000
    shuffle: bool = True
    random_state: int | None = 0
    keep_path: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        automatic = ("auto",) if isinstance(self, Descent) else ()
        check_number("learning_rate", self.learning_rate, words=automatic)
        check_number("decay", self.decay, zero=True)
        _check_count("halve_every", self.halve_every, words=(None,))
        _check_count("max_epochs", self.max_epochs)
        _check_flag("shuffle", self.shuffle)
        _check_count("random_state", self.random_state, least=0, words=(None,))
        _check_choice("keep_path", self.keep_path, (None, "epoch", "update"))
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


@dataclass(frozen=True, kw_only=True)
class Descent(Epochs):
    """Full-batch, mini-batch or stochastic gradient descent."""

    batch_size: int | None = None
    stop: str = "gap"
    tol: float = 1e-6
    target_loss: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_count("batch_size", self.batch_size, words=(None,))
        _check_choice("stop", self.stop, ("gap", "loss_change"))
        check_number("tol", self.tol)
        check_number("target_loss", self.target_loss, zero=True, words=(None,))


@dataclass(frozen=True, kw_only=True)
class PerceptronSettings(Epochs):
    """Mistake-driven descent."""

    loss: str = "perceptron"
    learning_rate: float | str = 1.0
    average: bool = False

    def __post_init__(self) -> None:
        _check_choice("loss", self.loss, ("perceptron",))
        super().__post_init__()
        _check_flag("average", self.average)
        if self.l1 or self.l2:
            raise ValueError(
                "The perceptron takes no penalty. For l1 or l2, use the loss 'squared_hinge' "
                "with GDClassifier or LinearClassifier."
            )
