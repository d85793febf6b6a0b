"""What one block adds to a pass, in standardized coordinates.

One output goes through kernels that read each row once. Several make it a product of matrices,
at which BLAS and SciPy are quicker.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from steepest.kernels import products
from steepest.objective.families import Family
from steepest.objective.standardizer import Standardizer
from steepest.rows import tiles
from steepest.rows.block import Block
from steepest.rows.layouts import frozen, layouts, scratch, tile_rows
from steepest.rows.sums import column_sums
from steepest.rows.threads import add
from steepest.types import Array, Matrix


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
        # Each stored value needs its column's weights for all outputs, so they lie together.
        return np.asfortranarray(folded)

    def unfold(self, total: Array) -> Array:
        """The transpose of `fold`, for sums over rows."""
        total = np.ascontiguousarray(total)
        if self.sparse:
            total[:, 1:] -= total[:, :1] * self.frame.sparse_centring[1]
        total *= self.inverse
        return total


@dataclass(frozen=True)
class Scoring:
    """A loss at given weights: what a block needs for its gradient and its curvature."""

    folding: Folding
    family: Family
    folded: Array
    token: object
    """Equal only for equal weights, so that a block can tell whose curvatures it holds."""

    def gradient(self, block: Block) -> tuple[products.Figures, Array]:
        """The sums over the losses, and the folded gradient."""
        frame, shift, theta = self.folding.frame, self.folding.shift, self.folded
        curvature = None if self.family.quadratic else np.empty((len(block), len(theta)))
        found = []
        if len(theta) == 1:
            total = scratch(*theta.shape)
            for part, X in layouts(block, shift):
                z, y, weight = _workspace(part, X)
                target = products.Target(y, frame.y_mean, 1 / frame.y_scale)
                kept = None if curvature is None else block.rows_of(part, curvature)[:, 0]
                found.append(
                    products.gradient(
                        X, shift, target, weight, self.family, theta[0], z, kept, total[0]
                    )
                )
        else:
            assert curvature is not None
            total = np.zeros_like(theta)
            for part, A, z in _scored(block, shift, theta):
                y, weight, kept = (
                    frozen(part.y),
                    frozen(part.weight),
                    block.rows_of(part, curvature),
                )
                found.append(products.slopes(y, weight, self.family, z, kept))
                _multiply_back(A, z, total)
        block.memo["curvature"] = self.token, curvature
        return reduce(add, found), total

    def curvature(self, block: Block) -> Array:
        """Rows × outputs."""
        if self.family.quadratic:
            return np.full((len(block), 1), self.family.max_curvature)
        token, curvature = block.memo.get("curvature", (None, None))
        if token != self.token:
            self.gradient(block)
            curvature = block.memo["curvature"][1]
        return curvature

    def hessian_product(self, direction: Array, block: Block) -> Array:
        """The block's weighted Hessian times a folded direction."""
        shift, loss = self.folding.shift, self.family
        if len(direction) == 1:
            total = scratch(*direction.shape)
            for part, X in layouts(block, shift):
                z, _, weight = _workspace(part, X)
                kept = None if loss.quadratic else block.rows_of(part, self.curvature(block))[:, 0]
                products.hessian_product(
                    X, shift, len(part), weight, kept, direction[0], z, total[0]
                )
            return total * loss.max_curvature if loss.quadratic else total
        total, curvature = np.zeros_like(direction), self.curvature(block)
        for part, A, z in _scored(block, shift, direction):
            z = loss.hessian_product(block.rows_of(part, curvature), z)
            _multiply_back(A, z if part.weight is None else z * part.weight[:, None], total)
        return total

    def hessian_diagonal(self, block: Block) -> Array:
        """Its mean over the outputs."""
        frame = self.folding.frame
        shift, unit = np.append(self.folding.shift, 0), np.append(frame.x_scale, 1)
        rest = frame.sparse_centring[1] / frame.x_scale if block.sparse else 0
        own = self.family.hessian_diagonal(self.curvature(block)).mean(axis=1)
        weight, first, second = column_sums(block.reweighted(own), shift, unit)
        return np.append(weight, second[:-1] - rest * (2 * first[:-1] - rest * weight))


def scores(folding: Folding, folded: Array, block: Block) -> Array:
    """Rows × outputs."""
    if len(folded) > 1:
        return np.vstack([z for _, _, z in _scored(block, folding.shift, folded)])
    z = np.empty(len(block))
    for part, X in layouts(block, folding.shift):
        products.scores(X, folding.shift, tile_rows(X), folded[0], block.rows_of(part, z))
    return z[:, None]


def residuals(folding: Folding, folded: Array, block: Block) -> list[Array]:
    return [folding.frame.target(block.y) - scores(folding, folded, block)[:, 0]]


def _scored(block: Block, shift: Array, folded: Array) -> Iterator[tuple[Block, Matrix, Array]]:
    """Parts of the block, each with its rows less `shift`, and their scores."""
    for part in [block] if block.sparse else tiles.parts(block, block.n_columns + 2 * len(folded)):
        A = part.shifted(shift) if block.sparse else part.dense() - shift
        z = np.ascontiguousarray(A @ folded.T[1:])
        z += folded[:, 0]
        yield part, A, z


def _multiply_back(A: Matrix, z: Array, total: Array) -> None:
    total[:, 0] += np.ones(len(z)) @ z
    total.T[1:] += A.T @ z


def _workspace(part: Block, X: Any) -> tuple[Array, Array, Array | None]:
    """Scratch for a tile's scores, the targets and the weights; made once for each block."""
    if "workspace" not in part.memo:
        z = scratch(1, min(tile_rows(X), len(part)))[0]
        part.memo["workspace"] = z, frozen(part.y), frozen(part.weight)
    return part.memo["workspace"]
