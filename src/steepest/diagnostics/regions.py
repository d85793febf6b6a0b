"""Where each class wins in a plane of two columns, as exact polygons.

Neither coordinate is solved for in terms of the other, so a vertical boundary is no special case.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steepest.types import Array

_UNIT_SQUARE = np.array([[1.0, 0, 0], [1, 1, 0], [1, 1, 1], [1, 0, 1]])
"""Points are (1, u, v), so that a score is one product."""
# Two scores tie where they differ by less than this share of their change across the box.
_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class Regions:
    polygons: list[Array]
    """For each class, the corners of its region. There are none if it wins nowhere."""
    borders: list[Array]
    """The two ends of each line on which the winner changes."""

    @classmethod
    def of(cls, coef: Array, intercept: Array, low: Array, high: Array) -> Self:
        """The regions of a model's raw weights in the box from `low` to `high`."""
        scores = np.column_stack([intercept + coef @ low, coef * (high - low)])
        if len(scores) == 1:
            scores = np.vstack([np.zeros(3), scores])
        polygons, borders = [], []
        for k, own in enumerate(scores):
            corners = _UNIT_SQUARE
            for j, lead in enumerate(own - scores):
                # Of two classes with the very same scores, the first wins.
                corners = _clip(corners, lead) if j >= k or lead.any() else corners[:0]
            points = low + corners[:, 1:] * (high - low)
            polygons.append(points)
            for lead in own - scores[k + 1 :]:
                ends = points[np.abs(corners @ lead) < _TIE * np.abs(lead[1:]).sum()]
                if len(ends) > 1:
                    borders.append(ends[[0, np.abs(ends - ends[0]).sum(axis=1).argmax()]])
        return cls(polygons, borders)


def _clip(corners: Array, lead: Array) -> Array:
    """The part of a convex polygon in which point·lead ≥ 0 (Sutherland and Hodgman)."""
    kept = []
    for here, there in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        ahead, next_ahead = here @ lead, there @ lead
        if ahead >= 0:
            kept.append(here)
        if np.sign(ahead) * np.sign(next_ahead) < 0:
            kept.append(here + (there - here) * (ahead / (ahead - next_ahead)))
    return np.reshape(kept, (-1, 3))
