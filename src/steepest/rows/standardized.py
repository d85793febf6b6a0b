"""Products of A = [1, standardized X], which is never formed: the weights take the scales."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steepest.kernels.layouts import frozen
from steepest.objective.standardizer import Standardizer
from steepest.rows.block import Block
from steepest.rows.storage import MILD
from steepest.types import Array


@dataclass(frozen=True)
class Folding:
    """Standardization folded into the weights, so that a storage only subtracts `shift`."""

    frame: Standardizer
    sparse: bool

    @cached_property
    def shift(self) -> Array:
        return frozen(self.frame.sparse_centring[0] if self.sparse else self.frame.x_mean)

    @cached_property
    def rest(self) -> Array | None:
        """What `shift` leaves of the means, if anything, to be allowed for in the sums."""
        return self.frame.sparse_centring[1] if self.sparse else None

    @cached_property
    def inverse(self) -> Array:
        return np.concatenate([[1], self.frame.inverse])

    def fold(self, theta: Array) -> Array:
        """The weights for [1, X − shift] that give the scores of θ."""
        folded = theta * self.inverse
        if self.rest is not None:
            folded[:, 0] -= folded[:, 1:] @ self.rest
        # Each stored value needs its column's weights for all outputs, so they lie together.
        return np.asfortranarray(folded)

    def unfold(self, total: Array) -> Array:
        """The transpose of `fold`, for sums over rows."""
        total = np.ascontiguousarray(total)
        if self.rest is not None:
            total[:, 1:] -= total[:, :1] * self.rest
        total *= self.inverse
        return total


def standardized_gram(frame: Standardizer, block: Block) -> Array:
    """Aᵀ·diag(weight)·A."""
    folding, scale = Folding(frame, block.X.sparse), frame.x_scale
    mild = scale.min(initial=1) > 1 / MILD and scale.max(initial=1) < MILD
    matrix = block.X.gram(folding.shift, None if mild else scale, block.weight)
    if mild:
        matrix[1:] /= scale[:, None]
        matrix[:, 1:] /= scale
    if folding.rest is not None:
        matrix[1:] -= np.outer(folding.rest / scale, matrix[0])
        matrix[:, 1:] -= np.outer(matrix[:, 0], folding.rest / scale)
    return matrix


def standardized_diagonal(frame: Standardizer, block: Block) -> Array:
    """The diagonal of `standardized_gram`."""
    folding, weight = Folding(frame, block.X.sparse), block.total_weight()
    sums, squares = block.X.column_sums(folding.shift, frame.x_scale, block.weight)
    rest = 0 if folding.rest is None else folding.rest / frame.x_scale
    return np.append(weight, squares - rest * (2 * sums - rest * weight))


def standardized_times(frame: Standardizer, part: Block, basis: Array) -> Array:
    """A·basis, for one of a block's `parts`."""
    folding = Folding(frame, part.X.sparse)
    folded = folding.fold(basis.T).T
    image = part.X.shifted(folding.shift).times(folded[1:])
    image += folded[0]
    return image


def standardized_images(frame: Standardizer, part: Block, basis: Array) -> Array:
    """The transpose of `standardized_times`, in which each of the basis' images is one run."""
    if part.X.sparse:
        return standardized_times(frame, part, basis).T
    folded = Folding(frame, False).fold(basis.T)
    images = [np.dot(folded, tile.T) for _, tile in part.X.tiles(frame.x_mean, None, None)]
    return np.hstack(images) if images[1:] else images[0]


def standardized_lengths(frame: Standardizer, block: Block, basis: Array) -> Array:
    """The squared length of each row of A·basis, for sparse rows."""
    folding = Folding(frame, block.X.sparse)
    folded = folding.fold(basis.T).T
    return block.X.shifted(folding.shift).squared_lengths(folded[1:], folded[0])


def projected_gram(frame: Standardizer, basis: Array, block: Block) -> Array:
    """The weighted Gram matrix of A·basis.

    Multiplying first keeps the digits of directions in which A is nearly singular.
    """
    total = np.zeros((basis.shape[1],) * 2)
    count = block.X.tile_count(max(block.n_values // len(block), len(total)))
    # Each part folds the whole basis, so it needs more values than there are columns.
    for part in block.split(min(count, block.n_values // block.n_columns)):
        image = standardized_times(frame, part, basis)
        if part.weight is not None:
            image *= np.sqrt(part.weight)[:, None]
        total += np.dot(image.T, image)
    return total
