"""Each kind of target once. To add one, subclass `Family` and list it in `FAMILIES`."""

from steepest.objective.families.base import Family, Terms
from steepest.objective.families.classes import Logistic, Margin, Mistake, Softmax, SquaredHinge
from steepest.objective.families.deviance import Binomial, Gamma, Poisson, Tweedie
from steepest.objective.families.kinked import Hinge, Quantile
from steepest.objective.families.location import Huber, Squared

__all__ = [
    "FAMILIES",
    "Binomial",
    "Family",
    "Gamma",
    "Hinge",
    "Huber",
    "Logistic",
    "Margin",
    "Mistake",
    "Poisson",
    "Quantile",
    "Softmax",
    "Squared",
    "SquaredHinge",
    "Terms",
    "Tweedie",
    "loss_names",
]

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        *(Squared, Huber, Quantile),
        *(Poisson, Gamma, Tweedie, Binomial),
        *(Logistic, SquaredHinge, Hinge, Mistake),
    )
}


def loss_names(*, classes: bool) -> tuple[str, ...]:
    """The values that `loss` may take, for classes or for regression."""
    return tuple(
        name
        for name, family in FAMILIES.items()
        if family.classifies == classes and family is not Mistake
    )
