"""The Hessian on some sparse columns, held as those columns."""

from functools import partial
from typing import Any

import numpy as np

from steepest.kernels.coordinates import descend_by_columns
from steepest.objective.families import Family
from steepest.passes.gradients import Scoring
from steepest.rows.block import Block
from steepest.rows.storage.sparse import compressed
from steepest.types import Array

# Conjugate gradients stop at this share of the residual, or after this many products.
_SOLVED, _MOST_PRODUCTS = 1e-2, 60


def gathered(scoring: Scoring, columns: Array, block: Block) -> tuple[list[Any], list[Array]]:
    """√weight·[1, X/scale] on the columns, left uncentred to stay sparse; and the curvatures."""
    from scipy import sparse

    X = block.X.shifted(scoring.folding.shift).tocsr()[:, columns].astype(np.float64, copy=False)
    X.data *= scoring.folding.frame.inverse[columns][X.indices]
    A = sparse.hstack([sparse.csr_array(np.ones((len(block), 1))), X], format="csr")
    if block.weight is not None:
        A.data *= np.repeat(np.sqrt(block.weight), np.diff(A.indptr))
    return [A], [scoring.curvature(block)]


class ColumnHessian:
    """Aᵀ·D·A + diag(ridge) in the flattened θ, at a cost that follows the non-zeros of A."""

    def __init__(
        self, blocks: list[Any], curvatures: list[Array], weight: float, loss: Family, ridge: Array
    ) -> None:
        from scipy import sparse

        self._rows = sparse.vstack(blocks, format="csr") / weight**0.5
        self._columns = self._rows.T.tocsr()
        self._curvature, self._loss, self._ridge = np.vstack(curvatures), loss, ridge
        own = loss.hessian_diagonal(self._curvature)
        self.diagonal = (self._columns.power(2) @ own).T.ravel() + ridge
        self._rng = np.random.default_rng(0)

    def times(self, vector: Array) -> Array:
        z = self._rows @ vector.reshape(self._curvature.shape[1], -1).T
        bent = self._loss.hessian_product(self._curvature, z)
        return (self._columns @ bent).T.ravel() + self._ridge * vector

    def descend(self, l1: Array, moving: Array, theta: Array, gradient: Array) -> None:
        z = np.zeros(self._curvature.shape)
        # In a fixed order, correlated columns pass the same error round and round.
        order = self._rng.permuted(np.tile(np.flatnonzero(moving), (10, 1)), axis=1).ravel()
        descend_by_columns(
            compressed(self._columns),
            self._curvature,
            self.diagonal,
            self._ridge,
            l1,
            order,
            theta,
            gradient,
            z,
            np.zeros(len(z)) if self._loss.joint else None,
        )

    def solve(self, support: Array, vector: Array) -> Array:
        from scipy.sparse import linalg

        scale = np.where(support, self.diagonal, np.inf) ** -0.5
        product = partial(linalg.LinearOperator, (len(vector),) * 2, dtype=np.float64)
        scaled = product(lambda v: scale * self.times(scale * v))
        found = linalg.cg(scaled, scale * vector, rtol=_SOLVED, maxiter=_MOST_PRODUCTS)[0]
        return scale * np.nan_to_num(found, posinf=0, neginf=0)
