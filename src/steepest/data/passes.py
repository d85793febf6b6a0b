"""What one block adds to a pass, computed by the kernels in standardized coordinates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steepest.data.block import Block
from steepest.data.layouts import frozen, in_place, layouts, scratch, tile_rows
from steepest.data.standardizer import Standardizer
from steepest.data.threads import add
from steepest.kernels import products, sums
from steepest.kernels.storage import ColumnMajor
from steepest.losses import Loss
from steepest.types import Array


@dataclass(frozen=True)
class Folding:
    """Standardization folded into the weights, so that kernels only subtract `shift`."""

    frame: Standardizer
    sparse: bool

    @cached_property
    def shift(self) -> Array:
        return frozen(self.frame.sparse_centring[0] if self.sparse else self.frame.x_mean)

    @cached_property
    def inverse(self) -> Array:
        return np.concatenate([[1], self.frame.inverse])

    def fold(self, theta: Array) -> Array:
        folded = theta * self.inverse
        if self.sparse:
            folded[:, 0] -= folded[:, 1:] @ self.frame.sparse_centring[1]
        return folded

    def unfold(self, total: Array) -> Array:
        """The transpose of `fold`, for sums over rows."""
        if self.sparse:
            total[:, 1:] -= total[:, :1] * self.frame.sparse_centring[1]
        total *= self.inverse
        return total


@dataclass(frozen=True)
class Scoring:
    """A loss at given weights: what a block needs for its gradient and its curvature."""

    folding: Folding
    loss: Loss
    folded: Array
    token: object
    """Equal only for equal weights, so that a block can tell whose curvatures it holds."""

    def gradient(self, block: Block) -> tuple[tuple, Array]:
        """The sums that `kernels.products.gradient` returns, and the folded gradient."""
        frame, shift = self.folding.frame, self.folding.shift
        total = scratch(*self.folded.shape)
        figures: Any = None
        kept = []
        for part, X in layouts(block, shift):
            z, y, weight = _workspace(part, X, len(total))
            curvature = scratch(*z.shape) if self.loss.quadratic else np.empty((len(z), len(part)))
            target = products.Target(y, frame.y_mean, 1 / frame.y_scale)
            found = products.gradient(
                X, shift, target, weight, self.loss, self.folded, z, curvature, total
            )
            figures = add(figures, found)
            kept.append(curvature)
        block.memo["curvature"] = self.token, kept
        return figures, total

    def _curvatures(self, block: Block) -> list[Array]:
        """Outputs × rows, for each part of the block."""
        if block.memo.get("curvature", [None])[0] != self.token:
            self.gradient(block)
        return block.memo["curvature"][1]

    def curvature(self, block: Block) -> Array:
        """Outputs × rows for the whole block."""
        if self.loss.quadratic:
            return np.full((1, len(block)), self.loss.most_curvature)
        kept = self._curvatures(block)
        return kept[0] if len(kept) == 1 else np.hstack(kept)

    def hessian_product(self, direction: Array, block: Block) -> Array:
        """The block's weighted Hessian times a folded direction."""
        shift, loss = self.folding.shift, self.loss
        total = scratch(*direction.shape)
        kept = None if loss.quadratic else self._curvatures(block)
        for n, (part, X) in enumerate(layouts(block, shift)):
            z, _, weight = _workspace(part, X, len(total))
            curvature = kept and kept[n]
            products.hessian_product(
                X, shift, len(part), weight, curvature, loss.joint, direction, z, total
            )
        return total * loss.most_curvature if loss.quadratic else total

    def hessian_diagonal(self, block: Block) -> Array:
        frame = self.folding.frame
        shift, unit = np.append(self.folding.shift, 0), np.append(frame.x_scale, 1)
        rest = frame.sparse_centring[1] / frame.x_scale if block.sparse else 0
        diagonal = np.empty(self.folded.shape)
        for k, curvature in enumerate(self.curvature(block)):
            own = curvature * (1 - curvature) if self.loss.joint else curvature
            weight, first, second = column_sums(block.reweighted(own), shift, unit)
            diagonal[k, 0] = weight
            diagonal[k, 1:] = second[:-1] - rest * (2 * first[:-1] - rest * weight)
        return diagonal


def scores(folding: Folding, folded: Array, block: Block) -> Array:
    """Outputs × rows."""
    found = []
    for part, X in layouts(block, folding.shift):
        found.append(np.empty((len(folded), len(part))))
        products.scores(X, folding.shift, tile_rows(X), folded, found[-1])
    return found[0] if len(found) == 1 else np.hstack(found)


def residuals(folding: Folding, folded: Array, block: Block) -> list[Array]:
    return [folding.frame.target(block.y) - scores(folding, folded, block)[0]]


def column_sums(block: Block, shift: Array, unit: Array | None) -> tuple[float, Array, Array]:
    """Total weight, and the weighted sums of ([X y] − shift)/unit and of its squares."""
    total = scratch(2, len(shift))
    x_shift, inverse = frozen(shift[:-1]), None if unit is None else 1 / unit
    for part, X in layouts(block, x_shift):
        add_up = sums.sums_by_column if isinstance(X, ColumnMajor) else sums.sums_by_row
        add_up(X, x_shift, inverse, len(part), frozen(part.weight), total)
    y = block.y - shift[-1] if unit is None else (block.y - shift[-1]) / unit[-1]
    weighted = y if block.weight is None else y * block.weight
    total[:, -1] = weighted.sum(), weighted @ y
    return block.total_weight(), total[0], total[1]


def sparse_gram(block: Block, shift: Array, unit: Array | None) -> Array:
    """`tiles.gram` for sparse rows."""
    d, size = block.n_columns, len(shift) + 1
    inverse = np.ones(len(shift)) if unit is None else 1 / unit
    y = (block.y - shift[d]) * inverse[d] if len(shift) > d else np.zeros(len(block))
    weight = np.ones(len(block)) if block.weight is None else block.weight
    half = np.zeros((d + 2, d + 2))
    sums.half_gram(in_place(block, shift[:d]), inverse, frozen(weight), y, half)
    return half[:size, :size] + half[:size, :size].T


def _workspace(part: Block, X: Any, outputs: int) -> tuple[Array, Array, Array | None]:
    """Scratch for a tile's scores, the targets and the weights; made once for each block."""
    key = f"workspace {outputs}"
    if key not in part.memo:
        z = scratch(outputs, min(tile_rows(X), len(part)))
        part.memo[key] = z, frozen(part.y), frozen(part.weight)
    return part.memo[key]
