"""What one block adds to the check of a dual point α, which has a number for each score."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from steepest.kernels import duals, products
from steepest.kernels.layouts import frozen
from steepest.objective.families import Family, Terms
from steepest.passes.gradients import Scoring, score_changes, scores
from steepest.rows.block import Block
from steepest.rows.standardized import Folding
from steepest.rows.threads import add
from steepest.types import Array

Dual = Callable[[Block, Terms], Array]
"""Gives α, rows × outputs, for some consecutive rows. It must survive pickling."""

# The rows are read up to three times, so they go in parts that stay in the shared cache (4 MB).
_PART_VALUES = 2**19
# About so many arrays with a value for each score are in use at once.
_ARRAYS = 8


class DualSums(NamedTuple):
    """Weighted sums over rows."""

    fenchel_young: float
    transposed: Array
    """Aᵀα, folded."""
    square: float
    """Of α."""
    wild_gram: Array
    """Of the wild columns, with each row multiplied by ‖α‖."""
    released: float
    """Of |derivative|, over scores whose α is 0 and at the end of its domain."""


@dataclass(frozen=True)
class NewtonDual:
    """The derivatives that the quadratic model predicts after some moves of the weights.

    Later moves correct what the earlier ones left. They stay apart because a row with a wild cell
    needs an α far below the rounding of its first guess.
    """

    scoring: Scoring
    moves: tuple[Array, ...]
    release: bool = False
    """An α that goes more than half way to a 0 at the end of its domain is put there."""

    def __call__(self, part: Block, at: Terms) -> Array:
        family, folding, alpha = self.scoring.family, self.scoring.folding, at.derivative
        for move in self.moves:
            if alpha is not at.derivative:
                alpha = family.nearest_dual(at.y, alpha)
            change = _score_changes(folding, move, part)
            alpha = alpha + family.hessian_product(at.curvature, change)
        if self.release:
            falling = alpha * np.sign(at.derivative) < np.abs(at.derivative) / 2
            alpha = np.where(falling & _is_open(family, at.y), 0, alpha)
        return alpha


@dataclass(frozen=True)
class ListedDual:
    """For each output, the rising numbers of some rows and their α. The others keep their
    derivatives."""

    listed: tuple[tuple[Array, Array], ...]

    def __call__(self, part: Block, at: Terms) -> Array:
        alpha = at.derivative.copy()
        for output, (numbers, values) in zip(alpha.T, self.listed, strict=True):
            own = slice(*np.searchsorted(numbers, [part.start, part.start + len(part)]))
            output[numbers[own] - part.start] = values[own]
        return alpha


def terms_at(family: Family, y: Array, z: Array) -> tuple[Array | None, Terms]:
    """The loss at the scores z for the standardized targets y; for one output, its values too."""
    y, outputs = frozen(y.astype(np.float64, copy=False)), z.shape[1]
    responses = family.response(y[:, None], np.arange(outputs) + (outputs == 1))
    if outputs == 1:
        out = np.empty((3, len(z)))
        duals.terms(family, y, z[:, 0], out)
        return out[0], Terms(responses, z, out[1, :, None], out[2, :, None])
    derivative, curvature = z.copy(), np.empty(z.shape)
    products.slopes(y, None, family, derivative, curvature)
    return None, Terms(responses, z, derivative, curvature)


def dual_sums(scoring: Scoring, dual: Dual, wild: Array, block: Block) -> DualSums:
    """Whatever `dual` gives is first moved into the domain of the loss's conjugate."""
    total = np.zeros_like(scoring.folded)
    count = (block.n_values + _ARRAYS * len(block) * len(total)) // _PART_VALUES
    sums = (_part_sums(scoring, dual, wild, part, total) for part in block.split(count))
    return DualSums(*reduce(add, sums))._replace(transposed=total)


def intercept_hessian(scoring: Scoring, block: Block) -> Array:
    """The block's weighted Hessian in the intercepts alone. It does not read X."""
    curvature = scoring.curvature(block)
    weighted = curvature if block.weight is None else curvature * block.weight[:, None]
    own = np.diag(weighted.sum(axis=0))
    return own - weighted.T @ curvature if scoring.family.joint else own


def _part_sums(scoring: Scoring, dual: Dual, wild: Array, part: Block, total: Array) -> tuple:
    family, folding, frame = scoring.family, scoring.folding, scoring.folding.frame
    at = terms_at(family, frame.target(part.y), scores(folding, scoring.folded, part))[1]
    alpha = family.nearest_dual(at.y, dual(part, at))

    def weighted(values: Array) -> Array:
        """A row with no weight counts for nothing, even if its values have overflowed."""
        if part.weight is None:
            return values
        return np.where(part.weight[:, None] > 0, part.weight[:, None] * values, 0)

    counted = np.ascontiguousarray(weighted(alpha))
    _add_transposed(folding, part, counted, total)
    squares, wild_gram = weighted(alpha * alpha), np.zeros((len(wild),) * 2)
    if len(wild):
        cells = (part.with_columns(wild).dense() - frame.x_mean[wild]) / frame.x_scale[wild]
        wild_gram = cells.T @ (squares.sum(axis=1, keepdims=True) * cells)
    released = 0.0
    if family.likelihood and not alpha.all():
        ends = _is_open(family, at.y) & (alpha == 0)
        released = weighted(np.where(ends, np.abs(at.derivative), 0)).sum()
    gap = weighted(family.fenchel_young(at, alpha)).sum()
    return float(gap), None, float(squares.sum()), wild_gram, float(released)


def _is_open(family: Family, y: Array) -> Array:
    """Whether each score's loss never rises as it goes off in one direction."""
    low, high = family.conjugate_domain(y)
    return np.broadcast_to(np.equal(low, 0) | np.equal(high, 0), y.shape)


def _score_changes(folding: Folding, folded: Array, part: Block) -> Array:
    if folded[:, 1:].any():
        return score_changes(folding, folded, part)
    return np.broadcast_to(folded[:, 0], (len(part), len(folded)))


def _add_transposed(folding: Folding, part: Block, alpha: Array, total: Array) -> None:
    total[:, 0] += alpha.sum(axis=0)
    if len(total) == 1:
        for rows, X in part.X.layouts(folding.shift):
            duals.add_transposed(X, folding.shift, X.tile_rows(), alpha[rows, 0], total[0])
    else:
        for rows, A in part.X.tiled(folding.shift, len(total)):
            total.T[1:] += A.transposed_times(alpha[rows])
