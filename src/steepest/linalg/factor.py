"""Factoring a positive semidefinite matrix H as far as the data behind it allows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steepest.types import Array

MATRIX_LIMIT = 2049
"""The most weights for which a square matrix is ever formed (32 MB)."""

# A Gram matrix keeps half its digits in eigenvalues down to this share of the largest.
_WEAK = 1e-8
# Singular values below this share of the largest count as zero. NIST's Filip has 2e-10.
_CUTOFF = 1e-11
# Entries of a null vector below this are rounding.
INVOLVED = 1e-6

Projector = Callable[[Array], Array]
"""Gives basisᵀ·H·basis from the rows, with all the digits that forming H lost."""


@dataclass(frozen=True)
class Factor:
    """H⁺ = root·rootᵀ."""

    root: Array
    null: Array | None
    """An orthonormal basis of H's null space; None where that would be larger than the data."""

    @property
    def rank(self) -> int:
        return self.root.shape[1]

    def solve(self, vector: Array) -> Array:
        return self.root @ (vector @ self.root)


def factor_gram(
    matrix: Array,
    resolution: Array,
    project: Projector | None = None,
    *,
    resolve: bool = True,
    diagonal: Array | None = None,
) -> Factor | None:
    """Factor H by Cholesky or, if it is nearly singular, by its eigenvalues.

    H itself cannot tell a weak direction from a null one. `project` settles that; without it,
    weak counts as null. Directions that are weak but real are resolved by projecting once more,
    or, with `resolve=False`, the result is None. If H is a difference, its rounding follows the
    `diagonal` that it had before, so weakness is measured against that.
    """
    diagonal = matrix.diagonal() if diagonal is None else diagonal
    if not len(diagonal) or diagonal.min() <= 0:
        return _without_empty(matrix, diagonal, resolution, project, resolve)
    scale = diagonal[:, None] ** -0.5
    scaled = matrix * scale * scale.T
    try:
        root = _inverse_triangle(np.linalg.cholesky(scaled)).T
        # ‖root‖² is the sum of the inverse eigenvalues, so it bounds the largest of them.
        if np.vdot(root, root) * _WEAK < 1:
            return Factor(root * scale, root[:, :0])
    except np.linalg.LinAlgError:
        pass

    values, vectors = np.linalg.eigh(scaled)
    top, basis = max(values[-1], 1), vectors * scale
    null = values < _WEAK * top
    if project and null.any():
        floor = null_floor(basis[:, null], scale, top, resolution * diagonal**0.5)
        if (project(basis[:, null]).diagonal() > floor).any():
            if not resolve:
                return None
            # In this basis H is close enough to the identity for a second Gram matrix to be good.
            basis /= np.sqrt(np.maximum(values, _WEAK**1.5 * top))
            values, vectors = np.linalg.eigh(project(basis))
            basis = basis @ vectors
            null = values <= null_floor(basis, scale, top, resolution * diagonal**0.5)
    return Factor(basis[:, ~null] / np.sqrt(values[~null]), np.linalg.qr(basis[:, null])[0])


def factor_root(root: Array, resolution: Array, ridge: Array | None = None) -> Factor:
    """Factor H = rootᵀ·root + diag(ridge) by singular values, without forming it."""
    wide = 2 * len(root) < root.shape[1] and (ridge is None or ridge.all())
    if ridge is not None and wide:
        # The optimum lies in the span of the rows, once the ridge is the same in all directions.
        values, vectors = _svd(root / np.sqrt(ridge))
        return Factor(vectors.T / np.sqrt(ridge)[:, None] / np.hypot(values, 1), None)
    if ridge is not None:
        root = np.vstack([root, np.diag(np.sqrt(ridge))])
    if not wide:
        root = np.vstack([root, np.zeros((max(root.shape[1] - len(root), 0), root.shape[1]))])
    values, vectors = _svd(root)
    basis = vectors.T
    real = values**2 > null_floor(basis, 1, values.max(initial=0) ** 2, resolution)
    inverse = basis[:, real] / values[real] * np.any(root, axis=0, keepdims=True).T
    return Factor(inverse, None if wide else basis[:, ~real])


def _svd(matrix: Array) -> tuple[Array, Array]:
    """The singular values, and the right singular vectors as rows."""
    if 0 < 2 * len(matrix) < matrix.shape[1]:
        # The rows' Gram matrix is several times quicker, and will do if it is well conditioned.
        squares, left = np.linalg.eigh(matrix @ matrix.T)
        if squares[0] > _WEAK**0.5 * squares[-1]:
            values = np.sqrt(squares)
            return values, (left / values).T @ matrix
    # LAPACK is several times quicker on a tall matrix than on its transpose.
    right, values, _ = np.linalg.svd(matrix.T, full_matrices=False)
    return values, right.T


def null_floor(basis: Array, scale: Array | int, top: float, resolution: Array) -> Array:
    """For each direction v, the vᵀHv below which it is null: by the cutoff, or because rounding
    the columns to float64 makes as much."""
    lengths = np.square(basis / scale).sum(axis=0)
    return np.maximum(_CUTOFF**2 * top * lengths, np.square(resolution) @ np.square(basis))


def _without_empty(
    matrix: Array, diagonal: Array, resolution: Array, project: Projector | None, resolve: bool
) -> Factor | None:
    """`factor_gram` where some rows and columns of H are all zero."""
    live = diagonal > 0
    empty = np.zeros((len(live), np.count_nonzero(~live)))
    empty[~live] = np.eye(empty.shape[1])
    if not live.any():
        return Factor(empty[:, :0], empty)
    widened = project and (lambda basis: project(embed(basis, live)))
    inner = factor_gram(
        matrix[np.ix_(live, live)],
        resolution[live],
        widened,
        resolve=resolve,
        diagonal=diagonal[live],
    )
    if inner is None or inner.null is None:
        return None
    return Factor(embed(inner.root, live), np.hstack([embed(inner.null, live), empty]))


def embed(rows: Array, where: Array) -> Array:
    """The rows put at the places where the mask is true, among rows of zeros."""
    whole = np.zeros((len(where), *rows.shape[1:]))
    whole[where] = rows
    return whole


def _inverse_triangle(lower: Array) -> Array:
    """By halves. NumPy has no triangular solver, and loading SciPy's takes longer than a fit."""
    half = len(lower) // 2
    if half <= 32:
        return np.linalg.inv(lower)
    inverse = np.zeros_like(lower)
    first = inverse[:half, :half] = _inverse_triangle(lower[:half, :half])
    second = inverse[half:, half:] = _inverse_triangle(lower[half:, half:])
    inverse[half:, :half] = -second @ (lower[half:, :half] @ first)
    return inverse
