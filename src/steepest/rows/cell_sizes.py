"""How large a column's ordinary cells are, which its standard deviation does not tell.

One wild cell sets the mean and the standard deviation. Measured from that mean, all other cells
look alike to within rounding, so such a column needs a centre of its own.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.rows.moments import Moments
from steepest.types import Array

# A sample of this size shows a column's ordinary cells, unless few rows differ from its commonest.
_SAMPLE_ROWS, _ENOUGH_OTHERS = 128, 4
# Values that agree to this many digits are one value, reached by different arithmetic.
_SAME = 1e-12


class CellSizes(NamedTuple):
    """For some columns, in raw units."""

    centre: Array
    """The value of an ordinary cell."""
    typical: Array
    """About how far ordinary cells lie from each other."""


class Cell(NamedTuple):
    distance: float
    row: int
    value: float


def cell_sizes(rows: Rows, moments: Moments, columns: Array) -> CellSizes:
    """From a sample, and one more pass if some of the columns hardly vary in that."""
    sample = np.sort(np.vstack(rows.sample(_SAMPLE_ROWS).total(partial(_cells, columns))), axis=0)
    gaps, each = np.diff(sample, axis=0, append=sample[-1:]), np.arange(len(columns))
    gaps[gaps <= _SAME * np.abs(sample)] = np.inf
    # The lower quartile of the gaps between m values is about their standard deviation over m.
    count = np.isfinite(gaps).sum(axis=0)
    near = gaps.argsort(axis=0)[count // 4, each]
    centre, typical = sample[near, each], gaps[near, each] * np.maximum(count, 1)
    middle = sample[len(sample) // 2]
    mean, scale = moments.mean[columns], moments.scale[columns]
    is_flag = np.abs(mean * (1 - mean) - scale * scale) <= _SAME * mean
    rare = ((sample != middle).sum(axis=0) < _ENOUGH_OTHERS) & ~is_flag
    if rare.any() and len(sample) < rows.n_rows:
        found = rows.total(partial(_least_distances, columns[rare], middle[rare]))
        centre[rare], typical[rare] = middle[rare], np.min(found, axis=0)
    return CellSizes(centre, np.minimum(typical, scale))


def farthest_cell(rows: Rows, column: int, centre: float) -> Cell:
    return max(rows.total(partial(_farthest, column, centre)))


def _cells(columns: Array, block: Block) -> list[Array]:
    return [block.with_columns(columns).dense().astype(np.float64)]


def _least_distances(columns: Array, centre: Array, block: Block) -> list[Array]:
    least = np.full(len(columns), np.inf)
    for part in block.with_columns(columns).parts():
        distances = np.abs(part.dense() - centre)
        differs = distances > _SAME * np.abs(centre)
        least = np.minimum(least, distances.min(axis=0, initial=np.inf, where=differs))
    return [least]


def _farthest(column: int, centre: float, block: Block) -> list[Cell]:
    values = _cells(np.array([column]), block)[0][:, 0]
    distances = np.abs(values - centre) * (1 if block.weight is None else block.weight > 0)
    i = int(distances.argmax())
    return [Cell(float(distances[i]), block.start + i, float(values[i]))]
