"""What one block adds to a Hessian in which the levels of some categories are kept apart."""

from typing import NamedTuple

import numpy as np

from steepest.kernels.layouts import frozen
from steepest.kernels.sums import add_level_cross
from steepest.passes.gradients import Scoring
from steepest.rows.block import Block
from steepest.rows.standardized import Folding, standardized_gram
from steepest.rows.storage import Arrangement
from steepest.rows.storage.dense import row_major
from steepest.types import Array


class LevelHessian(NamedTuple):
    """For A = [1, the other columns standardized], indicators D and weighted curvatures W."""

    gram: Array
    """Aᵀ·W·A."""
    cross: Array
    """Dᵀ·W·A, with a row for every level."""
    codes: list[Array]
    """Block by block, each row's codes. One category needs none: its Dᵀ·W·D is diagonal."""
    weights: list[Array]
    """W, in the same way."""


def level_hessian(scoring: Scoring, apart: Arrangement, block: Block) -> LevelHessian:
    X, codes = block.X.split(apart)
    rest = Block(X, block.y, block.weight).reweighted(scoring.curvature(block)[:, 0])
    folding = Folding(scoring.folding.frame.with_columns(apart.places), X.sparse)
    assert rest.weight is not None
    weight = frozen(rest.weight if block.weight is None else np.where(block.weight, rest.weight, 0))
    cross = np.zeros((apart.n_levels, X.shape[1] + 1))
    layout = X.by_row(folding.shift) or row_major(X.dense())
    add_level_cross(layout, folding.shift, codes, apart.starts, weight, cross)
    gram = standardized_gram(folding.frame, Block(X, block.y, weight))
    several = codes.shape[1] > 1
    return LevelHessian(gram, folding.unfold(cross), [codes] * several, [weight] * several)
