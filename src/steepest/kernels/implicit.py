"""Implicit steps (Toulis and Airoldi, 2017), which no curvature or kink can make overshoot."""

import math

from steepest.kernels.formulas import score_loss
from steepest.kernels.jit import helper
from steepest.objective.families import Family

# A step is noisy anyway, so its length is found to this share of itself ...
_TOLERANCE = 1e-4
# ... or left short after this many tries, which only a score far up an exponential needs.
_TRIES = 50


@helper
def implicit_move(loss: Family, y: float, z: float, label: int, reach: float) -> float:
    """The u with u = −reach·ℓ′(z + u), by Newton's method within a bracket."""
    move, near, far = 0.0, 0.0, math.inf
    for attempt in range(_TRIES):
        _, derivative, curvature = score_loss(loss, y, z + move, label)
        excess = move + reach * derivative
        if attempt == 0:
            far = -excess
        elif excess * far < 0:
            near = move
        else:
            far = move
        better = move - excess / (1 + reach * curvature)
        if not abs(near) <= better * math.copysign(1, far) <= abs(far):
            better = (near + far) / 2
        # Doubling at most keeps an exponential from overflowing on the way.
        better = math.copysign(min(abs(better), 2 * abs(move) + 1), better)
        if abs(better - move) <= _TOLERANCE * abs(better):
            return better
        move = better
    return near
