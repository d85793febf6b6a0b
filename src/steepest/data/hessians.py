"""What one block adds to the Hessian matrix, and whether it lets that matrix prove a bound."""

from functools import partial, reduce
from itertools import combinations

import numpy as np

from steepest.data import tiles
from steepest.data.block import Block
from steepest.data.passes import Scoring, scores
from steepest.types import Array


def hessian(scoring: Scoring, basis: Array | None, block: Block) -> Array:
    """The weighted Hessian in the flattened θ, or its projection on the columns of `basis`."""
    frame, curvature = scoring.folding.frame, scoring.curvature(block)
    outputs, width = scoring.folded.shape
    if scoring.loss.quadratic:
        own = [block]
    else:
        own = [block.reweighted(c * (1 - c) if scoring.loss.joint else c) for c in curvature]
    factor = scoring.loss.most_curvature if scoring.loss.quadratic else 1

    if basis is not None:
        bases = basis.reshape(outputs, width, -1)
        if not scoring.loss.joint:
            return factor * reduce(np.add, map(partial(tiles.projected_gram, frame), bases, own))
        return _joint_projection(scoring, bases, block, curvature)

    matrix = np.zeros((outputs, width, outputs, width))
    if scoring.loss.joint and not block.sparse:
        matrix -= _coupling(scoring, block, curvature).reshape(matrix.shape)
    elif scoring.loss.joint:
        for a, b in combinations(range(outputs), 2):
            pair = block.reweighted(curvature[a] * curvature[b])
            matrix[a, :, b] = matrix[b, :, a] = -tiles.standardized_gram(frame, pair)
    for k, rows in enumerate(own):
        matrix[k, :, k] = factor * tiles.standardized_gram(frame, rows)
    return matrix.reshape(outputs * width, -1)


def untrusted(scoring: Scoring, folded_move: Array, block: Block) -> int:
    """How many scores the step takes beyond where the quadratic model can be trusted."""
    outputs = len(folded_move)
    both = scores(scoring.folding, np.vstack([scoring.folded, folded_move]), block)
    if scoring.loss.classifies:
        y = np.where(block.y == np.arange(outputs)[:, None] + (outputs == 1), 1, -1)
    else:
        y = scoring.folding.frame.target(block.y)
    beyond = ~scoring.loss.trusts(y, both[:outputs], both[outputs:])
    return int(np.count_nonzero(beyond if block.weight is None else beyond & (block.weight > 0)))


def _coupling(scoring: Scoring, block: Block, curvature: Array) -> Array:
    """Σ (c ⊗ a)(c ⊗ a)ᵀ over the rows a: all pairs of outputs in one product."""
    frame = scoring.folding.frame
    total = np.zeros((scoring.folded.size,) * 2)
    for part in tiles.parts(block, len(total)):
        first = part.start - block.start
        for tile in tiles.tiles(part, frame.x_mean, frame.x_scale):
            shares = curvature[:, None, first : first + len(tile)]
            spread = (shares * tile.T).reshape(len(total), -1)
            total += spread @ spread.T
            first += len(tile)
    return total


def _joint_projection(scoring: Scoring, bases: Array, block: Block, curvature: Array) -> Array:
    """Σ over rows of the covariance of the moved scores under the shares c."""
    total = np.zeros((bases.shape[2],) * 2)
    for part in tiles.parts(block, max(block.n_columns, bases[:, 0].size)):
        shares = curvature[:, part.start - block.start :][:, : len(part), None]
        moves = np.stack([tiles.standardized_times(scoring.folding.frame, part, b) for b in bases])
        moves -= (shares * moves).sum(axis=0)
        moves *= np.sqrt(shares if part.weight is None else shares * part.weight[:, None])
        moves = moves.reshape(-1, len(total))
        total += moves.T @ moves
    return total
