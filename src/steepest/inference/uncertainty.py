"""What a model keeps of its own uncertainty, and the errors and intervals that follow from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steepest.inference.noise import PREDICTION, Curve
from steepest.linalg.factor import INVOLVED
from steepest.objective.standardizer import Standardizer
from steepest.rows.block import Block
from steepest.rows.standardized import standardized_times
from steepest.types import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Uncertainty:
    """The covariance of the flattened θ, in the model's frame, is root·rootᵀ."""

    root: Array | None = None
    """None if there are no errors at all."""
    null: Array | None = None
    """Directions of θ about which the data says nothing."""
    kind: str = "classical"
    """Or "hc1", "hc3", "hac" or "clustered"."""
    description: str = ""
    """The kind of errors in words, and why it was chosen."""
    freedom: float | None = None
    """Of Student's t; None where the statistic is a normal z."""
    thin: tuple[tuple[int, float], ...] = ()
    """The places in θ whose errors rest on few rows, each with its own degrees of freedom."""
    withheld: tuple[int, ...] = ()
    """The places in θ whose errors would mislead."""
    why: str = ""
    """Why those errors are withheld or, without a `root`, why there are none; and the cure."""
    notes: tuple[str, ...] = ()
    warning: str | None = None
    """The note that is also issued as a warning."""
    noise: float | None = None
    """For least squares: a new target's standard deviation, in the frame, before the `curves`."""
    curves: tuple[Curve, ...] = ()
    statistics: dict[str, int | float] = field(default_factory=dict)
    approximate: bool = False
    """In models of format 1, a penalty counted as a prior and nothing was withheld."""

    def standard_errors(self, frame: Standardizer) -> Array:
        """In raw units, outputs × (1 + columns). NaN where it is withheld, where the data does not
        determine a coefficient, or where the model fixes it at zero."""
        assert self.root is not None
        assert self.null is not None
        errors = np.linalg.norm(about_origin(frame, self.root), axis=2)
        null = self.null.reshape(*errors.shape, -1)
        origin, loose = _origin(frame), np.linalg.norm(null, axis=2) > INVOLVED
        rounding = INVOLVED * (np.abs(origin) @ np.abs(null))
        loose[:, 0] = (np.abs(origin @ null) > rounding).any(axis=1)
        loose |= (errors == 0) & (self.noise != 0)
        loose.flat[list(self.withheld)] = True
        return np.where(loose, np.nan, errors * raw_units(frame))

    def freedoms(self, shape: tuple[int, ...]) -> Array:
        """For each weight, t's degrees of freedom; infinite for a normal z."""
        found = np.full(shape, self.freedom or np.inf)
        for place, freedom in self.thin:
            found.flat[place] = freedom
        return found

    def prediction_reach(self, frame: Standardizer, level: float, block: Block) -> list[Array]:
        """How far to each side of its prediction, the block's y, a row's target may lie.

        Infinite for a row that breaks a relation between columns that held in every training row.
        """
        assert self.root is not None
        assert self.null is not None
        found, times = [], quantile(level, self.statistics.get("df", self.freedom))
        for part in block.parts():
            spread = np.linalg.norm(standardized_times(frame, part, self.root), axis=1)
            reach = np.hypot(spread, self._noise(frame, part)) * (frame.y_scale * times)
            if self.null.size:
                outside = np.linalg.norm(standardized_times(frame, part, self.null), axis=1)
                reach[outside > INVOLVED**0.5] = np.inf
            found.append(reach)
        return found

    def _noise(self, frame: Standardizer, part: Block) -> Any:
        log_factor: Any = 0.0
        for curve in self.curves:
            x = frame.target(part.less_offset().y)
            if (j := curve.column) != PREDICTION:
                cells = part.with_columns(np.array([j])).dense()[:, 0]
                x = (cells - frame.x_mean[j]) / frame.x_scale[j]
            log_factor = log_factor + curve.at(x)
        return self.noise * np.exp(log_factor)


class Deferred:
    """An `Uncertainty` that is worked out when it is first asked for."""

    def __init__(self, work: Callable[[], Uncertainty]) -> None:
        self._held: Uncertainty | Callable[[], Uncertainty] = work

    def result(self) -> Uncertainty:
        if callable(held := self._held):
            self._held = held = held()  # This lets go of the rows.
        return held


def about_origin(frame: Standardizer, moves: Array) -> Array:
    """Columns of moves of the flattened θ, as outputs × (1 + columns) × moves with the intercept
    taken where the raw columns are 0. Times `raw_units`, they are moves of the raw weights."""
    width = len(frame.x_mean) + 1
    moves = moves.reshape(len(moves) // width, width, moves.shape[1]).copy()
    moves[:, 0] = _origin(frame) @ moves
    return moves


def raw_units(frame: Standardizer) -> Array:
    return frame.y_scale / np.append(1, frame.x_scale)


def _origin(frame: Standardizer) -> Array:
    return np.append(1, -frame.x_mean / frame.x_scale)


def quantile(level: float, freedom: Any) -> Any:
    """How many standard errors to each side cover `level`."""
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95; got {level!r}.")
    distinct, places = np.unique(freedom, return_inverse=True)
    return stdtrit(distinct, (1 + level) / 2)[places]
