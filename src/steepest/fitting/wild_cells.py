"""Naming the wild cell that keeps a fit from its optimum."""

from collections.abc import Sequence

import numpy as np

from steepest.errors import name_columns
from steepest.linalg.factor import INVOLVED
from steepest.objective.coordinates import Coordinates
from steepest.rows.base import Rows
from steepest.rows.cell_sizes import cell_sizes, farthest_cell
from steepest.rows.moments import Moments
from steepest.types import Array

# Ordinary cells below this share of a column's spread may fall under the cutoff for collinearity.
_HIDDEN = 1e-9


def wildest_cell(rows: Rows, coordinates: Coordinates, names: Sequence[str] | None) -> str:
    """For coordinates that know of some wild columns."""
    wild = coordinates.wild
    column = int(wild[coordinates.typical_row[wild + 1].argmin()])
    cell = farthest_cell(rows, column, coordinates.frame.x_mean[column])
    return (
        f"Row {cell.row} has {cell.value:.6g} in {name_columns([column], names)}, which dwarfs the "
        "other values there. Correct the cell, or leave the row out."
    )


def falsely_collinear(
    rows: Rows, moments: Moments, coordinates: Coordinates, null: Array, short: bool
) -> Coordinates | None:
    """Columns whose wild cells share a row look collinear, whatever their other cells are.

    Returns coordinates that know of those, if they are behind the directions in `null` or leave
    the fit `short` of its optimum.
    """
    involved = np.linalg.norm(null, axis=1) > INVOLVED
    columns = np.flatnonzero((involved | short) & (coordinates.spread > 0))
    if len(columns) < 2:
        return None
    known = coordinates.with_cell_sizes(columns, *cell_sizes(rows, moments, columns))
    hidden = known.typical_row[known.wild + 1] < _HIDDEN * known.spread[known.wild]
    return known if np.count_nonzero(hidden | short) >= 2 else None
