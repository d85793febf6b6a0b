"""Dual coordinate ascent, as a start for the squared hinge loss on a wide table.

Under a ridge the optimum is θ = −Σ weight·slope·row/(2·l2), with each row's slope as the loss has
it there. One row after another is given the slope that makes this true. Newton's method would
need a step for every few rows that cross the hinge; this does not notice the hinge at all.
"""

from dataclasses import replace

import numpy as np

from steepest.passes.objective import Objective
from steepest.passes.stepping import Stepper, row_numbers, shuffle
from steepest.rows.base import MemoryRows
from steepest.types import Array

_MOST_EPOCHS = 4096
# From this epoch on, the mismatch must fall by `_PROGRESS` whenever the epochs double.
_FIRST_REVIEW, _PROGRESS = 32, 0.4
# A run that ends with more mismatch than this share of F has not found the rows that matter.
_USEFUL = 1e-2


def dual_start(objective: Objective, tol: float) -> Array | None:
    """Weights near the optimum, or None where the method does not apply or crawls."""
    rows, frame, l2 = objective.rows, objective.coordinates.frame, objective.penalty.l2[1:]
    if not isinstance(rows, MemoryRows) or objective.penalty.has_l1 or not l2.all():
        return None
    # In these units the ridge is Σθ² for all columns alike. The intercept has none, so it takes
    # the part of a column of this size, and moves on by its constraint's residual every epoch.
    size = float(np.sqrt(np.sum(objective.coordinates.spread**2 / l2) / rows.n_rows)) or 1.0
    stretch = np.append(1, size * np.sqrt(l2))
    gain, outputs = size**2 / (2 * objective.weight), objective.shape[0]
    even = replace(frame, x_scale=frame.x_scale * stretch[1:])
    stepper = Stepper(even, objective.family, outputs, rows.sparse)
    piece, rng = next(rows.pieces(None)), np.random.default_rng(0)
    if not stepper.reads_in_place(piece):
        return None

    theta, slopes = np.zeros(objective.shape), np.zeros((outputs, len(piece)))
    weight = np.ones(len(piece)) if piece.weight is None else piece.weight
    order, reviewed = row_numbers(piece), np.inf
    for epoch in range(1, _MOST_EPOCHS + 1):
        objective.cost.passes += 1
        mismatch = stepper.ascend(
            piece, shuffle(order, rng), theta, slopes, gain, objective.intercept
        )
        theta[:, 0] -= objective.intercept * gain * (slopes @ weight)
        # At the optimum, F is half the weighted mean of |slope|.
        mismatch /= float((np.abs(slopes) @ weight).sum()) / 2 or 1
        if mismatch < tol / 10:
            break
        if epoch.bit_count() == 1:
            if epoch > _FIRST_REVIEW and mismatch > _PROGRESS * reviewed:
                break
            reviewed = mismatch
    return theta / stretch if mismatch < _USEFUL else None
