"""What a family must say about itself."""

import math
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from steepest.types import Array


class Terms(NamedTuple):
    """A loss ℓ(y, z) on some rows. Each array is rows × outputs, or broadcasts to that."""

    y: Array
    z: Array
    derivative: Array
    curvature: Array


class _Parameters(NamedTuple):
    delta: float = math.inf
    """Where a robust loss turns linear. A row counts at most delta² in the gap's denominator."""
    power: float = 1.5
    """Tweedie's variance is the mean to this power."""
    quantile: float = 0.5


class Family(_Parameters):
    """All that differs between kinds of target: link, target, null model, loss and conjugate.

    A loss is convex in the score z and never negative. `response`, `terms` and `joint_terms` are
    plain arithmetic on numbers, which the kernels compile in place; the other methods take arrays.
    A family is a named tuple so that its class is part of a kernel's signature, and each gets its
    own machine code.
    """

    name: ClassVar[str]
    """The value of the setting `loss`."""
    classifies: ClassVar[bool] = False
    """The target holds labels, which reach the loss as their positions among the classes."""
    estimator: ClassVar[str] = "Regressor"
    """How the names of its estimators end."""
    degree: ClassVar[int] = 0
    """If the loss depends on z − y alone, the power of their unit in it. The target is then
    standardized. Otherwise 0."""
    robust: ClassVar[bool] = False
    """Outliers must not set the target's centre and scale, so those come from medians."""
    max_curvature: ClassVar[float] = math.inf
    quadratic: ClassVar[bool] = False
    """The curvature is the same everywhere."""
    conjugate_curvature: ClassVar[float | None] = None
    """The c for which ℓ*(α) = αy + c·α²/2, if the dual problem is to be solved as it stands."""
    smoother: ClassVar[str] = "huber"
    """For a loss with a kink, the nearest that has none."""
    lipschitz: ClassVar[bool] = False
    """The derivative is bounded, so no rate can make the loss grow geometrically."""
    likelihood: ClassVar[bool] = False
    """A smooth log-likelihood or deviance. Its infimum may lie at infinity, as under separation."""
    separation: ClassVar[str] = "The loss falls for ever along {columns}"
    """What it means that the infimum does."""
    cure: ClassVar[str] = "Merge such levels with others, or use a penalty, such as l2=1e-4"
    has_probabilities: ClassVar[bool] = False
    deviance: ClassVar[float] = 0.0
    """The deviance of a unit of loss; 0 if the loss is no model of the noise."""
    dispersed: ClassVar[bool] = True
    """The noise has a size of its own, which the mean does not settle."""
    canonical: ClassVar[bool] = False
    """For a likelihood: the curvature does not depend on the target."""
    trials: ClassVar[bool] = False
    """A row's weight is its number of trials."""
    ratio: ClassVar[str] = ""
    """What e^coefficient is called, if it has a meaning."""
    joint: ClassVar[bool] = False
    """All of a row's scores enter one formula, `joint_terms`, instead of each entering `terms`."""
    prior: ClassVar[float] = 0.0
    """`l2="auto"` is this over the sum of the weights."""
    target_range: ClassVar[str] = "any number"
    """What `admits` accepts, in words."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and tuple.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((type(self), *self))

    @property
    def kinked(self) -> bool:
        """Whether the loss is made of straight pieces, which Newton's method cannot see."""
        return self.conjugate_curvature == 0

    @property
    def why_no_errors(self) -> str | None:
        """Why no fit of this loss has standard errors."""
        return None

    def for_classes(self, count: int) -> "Family":
        """The form that the family takes for so many classes."""
        return self

    def scaled(self, factor: float) -> Self:
        """The same loss for a target that is multiplied by `factor`."""
        return self._replace(delta=self.delta * factor)

    # The target and the link.

    def admits(self, y: Array) -> Array:
        """Whether each finite target is one that the family can have."""
        return np.ones(len(y), bool)

    def check_target(self, y: Array, first_row: int = 0) -> None:
        """Raise at the first finite target that the family cannot have."""
        if (admitted := self.admits(y)).all() or not (outside := ~admitted & np.isfinite(y)).any():
            return
        row = int(outside.argmax())
        raise ValueError(
            f"y is {y[row]:.10g} at row {first_row + row}, but the loss {self.name!r} needs a "
            f"target that is {self.target_range}."
        )

    def response(self, y: Any, output: Any) -> Any:
        """A target as `terms` takes it for that output. A lone output has the number 1."""
        return y

    def link(self, mean: Array) -> Array:
        """The null model: the best score for all rows alike, from the target's mean."""
        return mean

    def predict(self, scores: Array) -> Array:
        """The inverse link, or for classes the winner's position, from rows × outputs scores."""
        return scores[:, 0]

    def misses(self, y: Array, scores: Array) -> Array:
        """How far each row's prediction is off."""
        return self.predict(scores) - y

    def shown(self, weights: Array) -> Array:
        """Of weights that are steps × outputs × ..., the shape in which users see them."""
        return weights[:, 0]

    def finite_predictions(self, scores: Array, first_row: int = 0) -> Array:
        """`predict`, or an error that names the first row whose prediction overflows."""
        with np.errstate(over="ignore"):
            found = self.predict(scores)
        if not (finite := np.isfinite(found)).all():
            row = int(finite.reshape(len(found), -1).all(axis=1).argmin())
            raise ValueError(
                f"The prediction for row {first_row + row} overflows: its score is "
                f"{scores[row].max():.4g}. Look for a value far beyond those of training, or an "
                "offset that is not a logarithm."
            )
        return found

    def probabilities(self, scores: Array) -> Array:
        """Rows × classes."""
        raise ValueError(f"The loss {self.name!r} gives no probabilities; 'logistic' does.")

    # The loss.

    def terms(self, y: float, z: float) -> tuple[float, float, float]:
        """Value, derivative and curvature in z."""
        raise NotImplementedError

    def joint_terms(self, label: int, z: Array, curvature: Array, i: int) -> float:
        """The value for the scores z[:, i], which give way to the derivatives."""
        raise NotImplementedError

    def hessian_product(self, curvature: Array, move: Array) -> Array:
        """Each row's Hessian in its scores, times their move."""
        return curvature * move

    def hessian_diagonal(self, curvature: Array) -> Array:
        return curvature

    def usual_curvature(self, mean: float) -> float:
        """The most curvature there is or, if there is no most, that of the null model."""
        if math.isfinite(self.max_curvature):
            return self.max_curvature
        return self.terms(mean, float(self.link(np.array(mean))))[2]

    def saturated(self, y: Array, weight: Array, dispersion: float) -> Any:
        """Terms that sum to the log-likelihood where each mean is its y; NaN if none is known."""
        return math.nan

    # The conjugate ℓ*(α) = sup αz − ℓ(z).

    def conjugate_domain(self, y: Array) -> tuple[Any, Any]:
        """The least and the greatest α at which ℓ* is finite: the derivatives that ℓ can have."""
        return -math.inf, math.inf

    def nearest_dual(self, y: Array, alpha: Array) -> Array:
        """α, moved into the conjugate's domain."""
        return np.clip(alpha, *self.conjugate_domain(y))

    def fenchel_young(self, at: Terms, alpha: Array) -> Array:
        """ℓ(z) + ℓ*(α) − αz, or a bound on it, for α in the domain.

        It is 0 where α is the derivative. The conjugate enters the proof through this alone, since
        it can be written without the cancellation of its three terms.
        """
        raise NotImplementedError


def chi_squared(at: Terms, alpha: Array) -> Array:
    """(α − ℓ′)²/ℓ″. It bounds the Fenchel–Young gap wherever that is a Kullback–Leibler divergence,
    as it is for the logistic loss and for any exponential plus a line."""
    change = alpha - at.derivative
    return np.where(change == 0, 0, change * (change / at.curvature))
