"""What one block adds to the Hessian matrix."""

from functools import partial, reduce
from typing import Any

import numpy as np

from steepest.objective.families import Family
from steepest.objective.standardizer import Standardizer
from steepest.passes.gradients import Scoring
from steepest.rows.block import Block
from steepest.rows.standardized import projected_gram, standardized_gram, standardized_times
from steepest.types import Array

# From this many pairs of classes on, it pays to form the products of columns once for all.
_MANY_PAIRS = 10


def hessian(scoring: Scoring, basis: Array | None, block: Block) -> Array:
    """The weighted Hessian in the flattened θ, or its projection on the columns of `basis`."""
    curvature = None if scoring.family.quadratic else scoring.curvature(block)
    return _hessian(scoring.family, scoring.folding.frame, basis, block, curvature)


def hessian_of_columns(scoring: Scoring, columns: Array, block: Block) -> Array:
    """The part of that which belongs to the intercepts and to some columns."""
    frame, part = scoring.folding.frame.with_columns(columns), block.with_columns(columns)
    return _hessian(scoring.family, frame, None, part, scoring.curvature(block))


def _hessian(
    loss: Family, frame: Standardizer, basis: Array | None, block: Block, curvature: Any
) -> Array:
    outputs, width = 1 if loss.quadratic else curvature.shape[1], block.n_columns + 1
    if loss.joint:
        if basis is None:
            return _joint_hessian(frame, block, curvature)
        return _joint_projection(frame, basis.reshape(outputs, width, -1), block, curvature)

    own = [block] if loss.quadratic else list(map(block.reweighted, curvature.T))
    factor = loss.max_curvature if loss.quadratic else 1
    if basis is not None:
        bases = basis.reshape(outputs, width, -1)
        return factor * reduce(np.add, map(partial(projected_gram, frame), bases, own))
    matrix = np.zeros((outputs, width, outputs, width))
    for k, rows in enumerate(own):
        matrix[k, :, k] = factor * standardized_gram(frame, rows)
    return matrix.reshape(outputs * width, -1)


def _joint_hessian(frame: Standardizer, block: Block, shares: Array) -> Array:
    """The shares c add up to 1, so diag(c) − c·cᵀ = Σ cₐ·c_b·(eₐ − e_b)(eₐ − e_b)ᵀ over a < b."""
    outputs, width = shares.shape[1], block.n_columns + 1
    a, b = np.triu_indices(outputs, 1)
    if block.X.sparse or len(a) < _MANY_PAIRS:
        pairs = (block.reweighted(shares[:, i] * shares[:, j]) for i, j in zip(a, b, strict=True))
        grams = np.array([standardized_gram(frame, pair) for pair in pairs])
    else:
        grams = _pair_grams(frame, block, shares)
    matrix = np.zeros((outputs, width, outputs, width))
    matrix[a, :, b] = matrix[b, :, a] = -grams
    matrix[range(outputs), :, range(outputs)] = -matrix.sum(axis=2)
    return matrix.reshape(outputs * width, -1)


def _pair_grams(frame: Standardizer, block: Block, shares: Array) -> Array:
    """For each pair of classes, the Gram matrix with weights cₐ·c_b: all in one product."""
    outputs, width = shares.shape[1], block.n_columns + 1
    i, j = np.triu_indices(width)
    total = np.zeros((outputs * (outputs - 1) // 2, len(i)))
    for part in block.split(-(-len(block) // 256)):
        tile = np.vstack(
            [t.copy() for _, t in part.X.tiles(frame.x_mean, frame.x_scale, part.weight)]
        )
        total += _products(block.rows_of(part, shares), 1) @ _products(tile, 0).T
    grams = np.empty((len(total), width, width))
    grams[:, i, j] = grams[:, j, i] = total
    return grams


def _products(matrix: Array, apart: int) -> Array:
    """A row for each product of two columns i and j ≥ i + apart, in `triu_indices`' order."""
    columns, count = np.ascontiguousarray(matrix.T), matrix.shape[1] - apart
    found, done = np.empty((count * (count + 1) // 2, len(matrix))), 0
    for i in range(count):
        np.multiply(columns[i], columns[i + apart :], out=found[done : done + count - i])
        done += count - i
    return found


def _joint_projection(frame: Standardizer, bases: Array, block: Block, curvature: Array) -> Array:
    """Σ over rows of the covariance of the moved scores under the shares c."""
    total = np.zeros((bases.shape[2],) * 2)
    for part in block.parts(max(block.n_columns, bases[:, 0].size)):
        shares = block.rows_of(part, curvature).T[:, :, None]
        moves = np.stack([standardized_times(frame, part, basis) for basis in bases])
        moves -= (shares * moves).sum(axis=0)
        moves *= np.sqrt(shares if part.weight is None else shares * part.weight[:, None])
        moves = moves.reshape(-1, len(total))
        total += moves.T @ moves
    return total
