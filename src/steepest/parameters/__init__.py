"""Every setting, declared once with its default, its range and its help.

The estimators, `steepest.fit`, the command line and the model file all draw on these groups, so a
line here is all that a new setting needs. Rules between settings are in `steepest.settings`.
Importing this loads nothing heavy.
"""

from typing import Any

from steepest.parameters.by_column import Bounds, Factors
from steepest.parameters.declaration import Group, setting
from steepest.parameters.ranges import ByLabel, Count, Flag, Name, Number, Range

ONE_ERROR = "cv-1se"
CROSS_VALIDATED = ("cv", ONE_ERROR)
"""The values of `l1` and `l2` that ask for the strength to be chosen by cross-validation."""


class Loss(Group):
    loss: str = setting(
        "squared",
        Name(),
        "For numbers squared, huber or quantile; for counts poisson; for amounts gamma or tweedie; "
        "for shares binomial; for classes logistic, hinge or squared_hinge.",
    )


class Penalties(Group):
    l1: float | str = setting(
        0.0,
        Number(*CROSS_VALIDATED, closed=True),
        "The lasso penalty; cv or cv-1se chooses it in a direct fit.",
    )
    l2: float | str = setting(
        0.0,
        Number("auto", *CROSS_VALIDATED, closed=True),
        "The ridge penalty; auto is a weak prior for classes, and none for amounts.",
    )
    penalty_factors: Any = setting(
        None, Factors(), "Multiplies l1 and l2 for each column; 0 leaves a column unpenalized."
    )
    bounds: Any = setting(
        None, Bounds(), "The least and the greatest slopes, in raw units; either end may be open."
    )


class Scaling(Group):
    standardize: bool = setting(True, Flag(), "Off, penalties and rates act on raw values.")
    fit_intercept: bool = setting(True, Flag(), "Off, there is no intercept and no centring.")


class Regression(Loss, Penalties, Scaling):
    """What the regressors minimize."""

    delta: float | str = setting(
        "auto",
        Number("auto"),
        "Where the Huber loss turns linear, in the target's units.",
        loss=("huber",),
    )
    power: float = setting(
        1.5,
        Number(low=1, high=2),
        "Tweedie's variance is the mean to this power: 1 would be Poisson, and 2 gamma.",
        loss=("tweedie",),
    )
    quantile: float = setting(
        0.5,
        Number(low=0, high=1),
        "The share of targets to lie below the prediction.",
        loss=("quantile",),
    )


class ClassWeights(Group):
    class_weight: Any = setting(
        None, ByLabel(None, "balanced"), "A factor for each class's rows; balanced evens them out."
    )


class Classification(Loss, Penalties, Scaling, ClassWeights):
    """What the classifiers minimize. With their prior, separable data has an optimum."""

    loss: str = "logistic"
    l2: float | str = "auto"


class Inference(Group):
    errors: str | None = setting(
        "auto",
        Range("auto", "classical", "hc1", "hc3", "hac", None),
        "The standard errors; auto takes robust ones where classical ones would mislead.",
    )
    lags: int | None = setting(
        None, Count(None, least=0), "Of hac, for rows in time order.", errors=("hac",)
    )
    weight_kind: str = setting(
        "relative",
        Range("relative", "counts"),
        "For the errors: whether weights are survey or precision weights, or repeats of rows.",
    )


class Tolerance(Group):
    tol: float = setting(1e-8, Number(), "The relative gap to the optimum at which to stop.")


class Iterations(Tolerance, Inference):
    """Of a direct solver."""

    max_iter: int = setting(200, Count(), "The most steps of a direct solver.")


class Schedule(Group):
    """Of any method that walks through the rows."""

    learning_rate: float | str = setting(
        "auto", Number("auto"), "A number means the textbook algorithm."
    )
    decay: float = setting(0.0, Number(closed=True), "The rate in epoch t is divided by 1 + X*t.")
    halve_every: int | None = setting(None, Count(None), "Halve the rate after so many epochs.")
    max_epochs: int = setting(1000, Count(), "The most passes of descent.")
    shuffle: bool = setting(True, Flag(), "Whether each epoch takes the rows in a new order.")
    random_state: Any = setting(0, Count(None, least=0), "The seed of what is drawn at random.")
    keep_path: str | None = setting(
        None, Range(None, "epoch", "update"), "Keep the weights of each of these in the history."
    )


class Steps(Schedule, Tolerance, Inference):
    """Of gradient descent."""

    tol: float = 1e-6
    batch_size: int | None = setting(None, Count(None), "Rows in a step; 1 is SGD. By default all.")
    optimizer: str = setting(
        "plain",
        Range("plain", "momentum", "nesterov", "adagrad", "rmsprop", "adam"),
        "The update rule at a learning rate that is a number.",
    )
    momentum: float = setting(
        0.9,
        Number(closed=True, high=1),
        "The share of each step that carries on into the next.",
        optimizer=("momentum", "nesterov"),
    )
    stop: str = setting(
        "gap",
        Range("gap", "loss_change", "validation"),
        "What must fall below tol; or stop when the loss on other rows has ceased to fall.",
    )
    patience: int = setting(
        10, Count(), "Epochs to wait for a lower validation loss.", stop=("validation",)
    )
    target_loss: float | None = setting(
        None, Number(None, closed=True), "Also stop at this mean loss, in the target's units."
    )


class Mistakes(Schedule):
    """Of the perceptron."""

    learning_rate: float | str = 1.0
    average: bool = setting(False, Flag(), "The perceptron keeps the mean weights of all steps.")
