"""What one block adds to a pass, in standardized coordinates.

One output goes through kernels that read each row once. Several make it a product of matrices,
at which BLAS and SciPy are quicker.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from steepest.kernels import products
from steepest.kernels.layouts import WIDE, Layout, RowMajor, frozen, scratch
from steepest.objective.families import Family
from steepest.rows.block import Block
from steepest.rows.standardized import Folding, standardized_diagonal
from steepest.rows.storage import Storage, at
from steepest.rows.threads import add
from steepest.types import Array

# Picking a value out of a row costs as much as streaming the eight of its cache line.
_FEW = 1 / 8


class _Workspace:
    """What a block keeps from one pass to the next."""

    def __init__(self, block: Block) -> None:
        self.y, self.weight, self.offset = map(frozen, (block.y, block.weight, block.offset))
        self.curvature: Array | None = None
        self.token: object = None
        """That of the `Scoring` whose curvatures those are."""
        self._z = np.empty(0)

    def z(self, X: Layout) -> Array:
        """Scratch for the scores of a tile."""
        if len(self._z) != (size := min(X.tile_rows(), len(self.y))):
            self._z = scratch(1, size)[0]
        return self._z


@dataclass(frozen=True)
class Scoring:
    """A loss at given weights: what a block needs for its gradient and its curvature."""

    folding: Folding
    family: Family
    folded: Array
    token: object
    """Equal only for equal weights, so that a block can tell whose curvatures it holds."""
    rough: bool = False
    """For several outputs: dense products in single precision, and no curvatures are kept."""

    def gradient(self, block: Block) -> tuple[products.Figures, Array]:
        """The sums over the losses, and the folded gradient."""
        frame, shift, theta = self.folding.frame, self.folding.shift, self.folded
        keeps = not (self.family.quadratic or self.rough)
        curvature = np.empty((len(block), len(theta))) if keeps else None
        work, found = block.kept(_Workspace), []
        if len(theta) == 1:
            total = scratch(*theta.shape)
            for rows, X in block.X.layouts(shift):
                offset = at(work.offset, rows)
                target = products.Target(work.y[rows], frame.y_mean, 1 / frame.y_scale, offset)
                weight, kept = at(work.weight, rows), at(curvature, (rows, 0))
                weights = (isinstance(X, RowMajor) and self._few) or theta[0]
                found.append(
                    products.gradient(
                        X, shift, target, weight, self.family, weights, work.z(X), kept, total[0]
                    )
                )
        else:
            total = np.zeros_like(theta)
            single = self.rough and not block.X.sparse
            for rows, A, z in _scored(block, shift, theta.astype(np.float32) if single else theta):
                if work.offset is not None:
                    z += work.offset[rows, None] / frame.y_scale
                weight = at(work.weight, rows)
                kept = np.empty_like(z) if curvature is None else curvature[rows]
                found.append(products.slopes(work.y[rows], weight, self.family, z, kept))
                _multiply_back(A, z, total)
        work.token, work.curvature = self.token, curvature
        return reduce(add, found), total

    @cached_property
    def _few(self) -> products.FewWeights | None:
        """A lone output's weights, if a wide table uses few of its columns."""
        theta = self.folded[0]
        if len(theta) <= WIDE or np.count_nonzero(theta) > len(theta) * _FEW:
            return None
        return products.FewWeights(theta, np.flatnonzero(theta[1:]).astype(np.uint64))

    def curvature(self, block: Block) -> Array:
        """Rows × outputs."""
        if self.family.quadratic:
            return np.full((len(block), 1), self.family.max_curvature)
        work = block.kept(_Workspace)
        if work.token != self.token:
            self.gradient(block)
        assert work.curvature is not None
        return work.curvature

    def hessian_product(self, direction: Array, block: Block) -> Array:
        """The block's weighted Hessian times a folded direction."""
        shift, loss = self.folding.shift, self.family
        if len(direction) == 1:
            work, total = block.kept(_Workspace), scratch(*direction.shape)
            for rows, X in block.X.layouts(shift):
                count, weight = rows.stop - rows.start, at(work.weight, rows)
                kept = None if loss.quadratic else self.curvature(block)[rows, 0]
                products.hessian_product(
                    X, shift, count, weight, kept, direction[0], work.z(X), total[0]
                )
            return total * loss.max_curvature if loss.quadratic else total
        total, curvature = np.zeros_like(direction), self.curvature(block)
        for rows, A, z in _scored(block, shift, direction):
            z = loss.hessian_product(curvature[rows], z)
            _multiply_back(A, z if block.weight is None else z * block.weight[rows, None], total)
        return total

    def hessian_diagonal(self, block: Block) -> Array:
        """Its mean over the outputs."""
        own = self.family.hessian_diagonal(self.curvature(block)).mean(axis=1)
        return standardized_diagonal(self.folding.frame, block.reweighted(own))


def scores(folding: Folding, folded: Array, block: Block) -> Array:
    """Rows × outputs, with the offset."""
    z = score_changes(folding, folded, block)
    if block.offset is not None:
        z += block.offset[:, None] / folding.frame.y_scale
    return z


def score_changes(folding: Folding, folded: Array, block: Block) -> Array:
    """Rows × outputs: how far a move of the weights moves the scores."""
    if len(folded) > 1:
        return np.vstack([z for _, _, z in _scored(block, folding.shift, folded)])
    z = np.empty(len(block))
    for rows, X in block.X.layouts(folding.shift):
        products.scores(X, folding.shift, X.tile_rows(), folded[0], z[rows])
    return z[:, None]


def residuals(folding: Folding, folded: Array, block: Block) -> list[Array]:
    return [folding.frame.target(block.y) - scores(folding, folded, block)[:, 0]]


def _scored(block: Block, shift: Array, folded: Array) -> Iterator[tuple[slice, Storage, Array]]:
    """Ranges of the block's rows, each with those rows less `shift`, and their scores."""
    for rows, A in block.X.tiled(shift, len(folded), folded.dtype):
        z = A.times(folded.T[1:])
        z += folded[:, 0]
        yield rows, A, z


def _multiply_back(A: Storage, z: Array, total: Array) -> None:
    total[:, 0] += np.dot(np.ones(len(z), z.dtype), z)
    total.T[1:] += A.transposed_times(z)
