"""Writing rows for BLAS to multiply, at the speed that NumPy has along long runs of memory only."""

import numpy as np

from steepest.types import Array

# Up to this many columns a tile is written column by column. With weights, which take a run for
# each row, that pays for longer.
_FEW_COLUMNS, _FEW_IF_WEIGHTED = 6, 32
# The shift is repeated for rows that together have this many values, and subtracted from all.
_RUN = 8192


class TileWriter:
    """Makes √weight·[1, ([X y] − shift)/unit] for one run of rows after another, in one buffer."""

    def __init__(self, shift: Array, unit: Array | None) -> None:
        self._shift, self._unit, self._width = shift, unit, len(shift) + 1
        self._buffer = self._repeated = np.empty(0)
        self._rowwise = False

    def write(self, X: Array, y: Array | None, weight: Array | None) -> Array:
        (n, d), few = X.shape, _FEW_COLUMNS if weight is None else _FEW_IF_WEIGHTED
        y = np.empty((n, 0)) if y is None else y.reshape(n, -1)
        if len(self._buffer) < n * self._width:
            self._buffer = np.ones((n + 1) * self._width)  # The next may have a row more.
            self._rowwise = d > few and X.strides[1] <= X.strides[0]
        tile = self._buffer[: n * self._width].reshape((n, -1), order="C" if self._rowwise else "F")
        if weight is not None or not self._rowwise:
            tile[:, 0] = 1
        (self._by_row if self._rowwise else self._by_column)(X, y, tile)
        if self._unit is not None:
            tile[:, 1:] /= self._unit
        if weight is not None:
            tile *= np.sqrt(weight)[:, None]
        return tile

    def _by_column(self, X: Array, y: Array, tile: Array) -> None:
        d = X.shape[1]
        np.subtract(X, self._shift[:d], out=tile[:, 1 : d + 1], order="F")
        np.subtract(y, self._shift[d:], out=tile[:, d + 1 :], order="F")

    def _by_row(self, X: Array, y: Array, tile: Array) -> None:
        d = X.shape[1]
        if X.dtype == tile.dtype and X.strides[1] == X.itemsize:
            whole_row = f"V{d * X.itemsize}"
            tile[:, 1 : d + 1].view(whole_row)[:] = X.view(whole_row)
        else:
            tile[:, 1 : d + 1] = X
        tile[:, d + 1 :] = y
        if not len(self._repeated):
            self._repeated = np.tile(
                np.append(0, self._shift), min(_RUN // self._width + 1, len(X))
            )
        values, run = tile.reshape(-1), len(self._repeated)
        rest = len(values) % run
        values[rest:].reshape(-1, run)[:] -= self._repeated
        values[:rest] -= self._repeated[:rest]
