"""The rows of a finished fit, as inference sees them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from steepest.objective.families import Family
from steepest.objective.standardizer import Standardizer
from steepest.rows.block import Block
from steepest.rows.standardized import Folding, standardized_images
from steepest.types import Array

# About so many arrays with a value for each row are in use at once.
_ARRAYS = 8


class Observed(NamedTuple):
    """Some rows at the fitted weights. A row stands for `repeats` observations that each have the
    weight `importance`. The other arrays are rows × outputs, in the frame."""

    part: Block
    repeats: Array
    importance: Array
    scores: Array
    derivative: Array
    information: Array
    """The curvature that is expected at those scores, whatever target was drawn."""
    moves: Array
    """Outputs × directions × rows: how the scores change along some directions of θ."""

    @property
    def weight(self) -> Array:
        return self.repeats * self.importance


@dataclass(frozen=True)
class Observer:
    """Evaluates rows at the weights θ, which are in `frame`."""

    frame: Standardizer
    family: Family
    theta: Array
    counted: bool
    """The rows' weights are repeats, not importances."""
    class_weights: Array | None = None
    bandwidth: float = 0.0
    """For a loss with a kink: that of the kernel which spreads its curvature over the residuals."""

    def parts(self, block: Block, directions: Array | None = None) -> Iterator[Observed]:
        """The block's rows that have weight, a few at a time."""
        moves = len(self.theta) * (1 if directions is None else 1 + directions.shape[1])
        fused = directions is None and not self.family.quadratic  # It copies no columns.
        for part in block.parts(max(_ARRAYS if fused else block.n_values // len(block) + 1, moves)):
            if part.weight is not None and not part.weight.all():
                part = part[np.flatnonzero(part.weight)]
            if len(part):
                yield self.observe(part, directions)

    def observe(self, part: Block, directions: Array | None = None) -> Observed:
        images = self._images(part, directions)
        z = np.ascontiguousarray(images[:, 0].T)
        if part.offset is not None:
            z += part.offset[:, None] / self.frame.y_scale
        terms = self._terms(self.frame.target(part.y), z)
        return Observed(part, *self.weights(part), z, *terms, images[:, 1:])

    def weights(self, block: Block) -> tuple[Array, Array]:
        """Each row's repeats and importance."""
        repeats = importance = np.ones(len(block))
        if block.weight is not None and self.counted:
            repeats = block.weight
        elif block.weight is not None:
            repeats, importance = np.sign(block.weight), block.weight
        if self.class_weights is not None:
            importance = importance * self.class_weights[block.y.astype(np.intp)]
        return repeats, importance

    @property
    def slopes(self) -> tuple[float, float]:
        """Of a loss with a kink: its derivative below the target, and above."""
        return self.family.terms(0.0, -1.0)[1], self.family.terms(0.0, 1.0)[1]

    def smoothed(self, sample: Block, n_rows: float) -> Self:
        """With Powell's kernel, at the bandwidth of Hall and Sheather (1988)."""
        from scipy.special import ndtri

        seen = self.observe(sample)
        residuals = self.frame.target(sample.y) - seen.scores[:, 0]
        below, above = self.slopes
        share = below / (below - above)
        point = ndtri(share)
        density = math.exp(-point * point / 2) / math.sqrt(2 * math.pi)
        reach = (1.5 * (ndtri(0.975) * density) ** 2 / (2 * point * point + 1) / n_rows) ** (1 / 3)
        while not reach < share < 1 - reach:
            reach /= 2
        quartiles = np.quantile(residuals, [0.25, 0.75], weights=seen.weight, method="inverted_cdf")
        spread = min(residuals.std(), np.ptp(quartiles) / 1.349 or math.inf)
        return replace(self, bandwidth=(ndtri(share + reach) - ndtri(share - reach)) * spread)

    def _images(self, part: Block, directions: Array | None) -> Array:
        """Outputs × (1 + directions) × rows: the scores without the offset, then their moves."""
        if directions is None and not self.family.quadratic:
            from steepest.passes.gradients import score_changes

            folding = Folding(self.frame, part.X.sparse)
            return score_changes(folding, folding.fold(self.theta), part).T[:, None]
        basis = self.theta[:, :, None]
        if directions is not None:
            basis = np.dstack([basis, directions.reshape(*self.theta.shape, -1)])
        images = standardized_images(self.frame, part, np.hstack(list(basis)))
        return images.reshape(len(basis), -1, len(part))

    def _terms(self, y: Array, z: Array) -> tuple[Array, Array]:
        family = self.family
        if family.quadratic:  # NumPy will do, so least squares loads no Numba.
            return family.max_curvature * (z - y[:, None]), np.full(z.shape, family.max_curvature)
        from steepest.passes.duals import terms_at

        at = terms_at(family, y, z)[1]
        if self.bandwidth:
            jump = np.ptp(self.slopes)
            kernel = np.exp(-np.square((z - at.y) / self.bandwidth) / 2)
            return at.derivative, kernel * (jump / self.bandwidth / math.sqrt(2 * math.pi))
        if family.likelihood and not family.canonical:
            # The curvature is linear in the target, so its expectation is its value at the mean.
            return at.derivative, terms_at(family, family.predict(z), z)[1].curvature
        return at.derivative, at.curvature


@dataclass(frozen=True)
class Census:
    """What the weights say of the observations. The censuses of blocks add up."""

    count: float
    weight: float
    log_importance: float = 0.0
    lightest: float = 1.0
    heaviest: float = 1.0

    @classmethod
    def of(cls, observer: Observer, block: Block) -> Self | None:
        repeats, importance = observer.weights(block)
        if not (present := repeats > 0).any():
            return None
        repeats, importance = repeats[present], importance[present]
        sums = (np.dot(repeats, values) for values in (importance, np.log(importance)))
        return cls(float(repeats.sum()), *map(float, (*sums, importance.min(), importance.max())))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.count + other.count,
            self.weight + other.weight,
            self.log_importance + other.log_importance,
            min(self.lightest, other.lightest),
            max(self.heaviest, other.heaviest),
        )

    @property
    def uneven(self) -> bool:
        return not math.isclose(self.lightest, self.heaviest)
