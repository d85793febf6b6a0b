"""The least squares gradient with about six more digits than float64 gives, by plain BLAS.

Each factor is split into a coarse part on a grid and a small rest. Products of coarse parts are
whole numbers below 2⁵³, so BLAS adds them without any rounding; only the small terms round.
"""

from dataclasses import dataclass

import numpy as np

from steepest.rows.block import Block
from steepest.types import Array

COLUMN_BITS = 20
WEIGHT_BITS = 26


def residual_bits(n_rows: int) -> int:
    """What is left of 53 bits for the residuals. Long sums cancel, and need no bit a doubling."""
    return min(max(31 - n_rows.bit_length(), 18), WEIGHT_BITS)


def grid_below(size: Array | float, bits: int) -> Array:
    """The power of two that leaves numbers of this size `bits` binary digits."""
    return np.ldexp(1.0, np.frexp(size)[1] - bits)


def on_grid(values: Array, grid: Array) -> Array:
    return np.rint(values / grid) * grid


@dataclass(frozen=True)
class SplitModel:
    """The residual A·(coarse + fine), where A = [2²⁰, [X y]/grid − origin] and y's weight is −1."""

    grid: Array
    origin: Array
    coarse: Array
    fine: Array
    residual_grid: Array
    weight_unit: Array
    """A power of two near the mean row weight."""

    def sums(self, block: Block) -> tuple[Array, Array, float]:
        """Aᵀ·(weight·residual) as an exact part and a rest, and the sum of squares."""
        exact, rest, squares = np.zeros(len(self.coarse)), np.zeros(len(self.coarse)), 0.0
        for part in block.parts():
            whole, fraction = self._split(part)
            high = whole @ self.coarse
            low = whole @ self.fine + fraction @ (self.coarse + self.fine)
            residual = high + low
            top = on_grid(residual, self.residual_grid)
            bottom = (high - top) + low
            if part.weight is not None:
                top, bottom = self._weighted(top, bottom, part.weight)
            exact += np.dot(top, whole)
            rest += np.dot(bottom, whole) + np.dot(top + bottom, fraction)
            squares += (top + bottom) @ residual
        return exact, rest, squares

    def _split(self, part: Block) -> tuple[Array, Array]:
        fraction = np.empty((len(part), len(self.coarse)))
        fraction[:, 0] = 2.0**COLUMN_BITS
        np.multiply(part.dense(), 1 / self.grid[:-1], out=fraction[:, 1:-1])
        np.multiply(part.y, 1 / self.grid[-1:], out=fraction[:, -1])
        whole = np.rint(fraction)
        fraction -= whole
        whole -= np.append(0, self.origin)
        return whole, fraction

    def _weighted(self, top: Array, bottom: Array, weight: Array) -> tuple[Array, Array]:
        short = on_grid(weight, grid_below(weight, WEIGHT_BITS))
        product = short * top
        rounded = on_grid(product, self.residual_grid * self.weight_unit)
        return rounded, (product - rounded) + ((weight - short) * top + weight * bottom)
