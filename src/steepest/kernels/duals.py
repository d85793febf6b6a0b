"""The halves of the fused pass, for when the derivatives change between them. One output."""

from typing import Any

from numpy import uint64

from steepest.kernels.formulas import score_loss
from steepest.kernels.jit import kernel
from steepest.kernels.products import multiply_back
from steepest.objective.families import Family
from steepest.types import Array


@kernel
def terms(loss: Family, y: Array, z: Array, out: Array) -> None:
    """The three rows of `out` get each score's loss, derivative and curvature."""
    value, derivative, curvature = out[0], out[1], out[2]
    for i in range(uint64(len(z))):
        value[i], derivative[i], curvature[i] = score_loss(loss, y[i], z[i], 1)


@kernel
def add_transposed(X: Any, shift: Array, tile: int, alpha: Array, total: Array) -> None:
    """total[1:] += α·(X − shift)."""
    for first in range(0, len(alpha), tile):
        multiply_back(X, shift, first, min(tile, len(alpha) - first), alpha[first:], total)
