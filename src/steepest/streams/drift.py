"""What a stream says about how far its rows have moved."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steepest.errors import name_columns
from steepest.kernels import stream_state as at
from steepest.types import Array


class DriftWarning(UserWarning):
    """A stream has moved away from the rows that its model started from."""


@dataclass(frozen=True, eq=False)
class Drift:
    """The last few hundred rows against the training rows, or against a stream's first 1,000."""

    mean: Array
    """Of each standardized column; 0 if nothing has moved."""
    variance: Array
    """Of the same; 1 if nothing has moved."""
    alarm: bool
    """A column or the error has moved. It stays on until the next `fit`."""
    columns: list[str] | list[int]
    """Those that have moved: their names, or their numbers if they have none."""
    error_moved: bool
    error: float
    """The recent predict-then-learn error: the root of the mean loss, or the share of mistakes."""
    past_error: float
    """The same over the last few thousand rows."""
    overall_error: float
    """The same over the whole stream."""

    @classmethod
    def of(cls, state: at.State, names: tuple[str, ...] | None, classifies: bool) -> Self:
        tally, watch = state.tally[0], state.watch
        moved = np.flatnonzero(watch[at.MOVED]).tolist()
        errors = (float(tally[name]) for name in ("recent_error", "past_error", "error"))
        return cls(
            watch[at.RECENT_MEAN].copy(),
            watch[at.RECENT_VARIANCE].copy(),
            bool(tally["alarm"]),
            [names[j] for j in moved] if names else moved,
            bool(tally["error_moved"]),
            *(error * error if classifies else error for error in errors),
        )


def alarm_text(state: at.State, names: tuple[str, ...] | None) -> str:
    """What has moved, and what to do about it."""
    tally, moved = state.tally[0], np.flatnonzero(state.watch[at.MOVED]).tolist()
    before = "the training rows" if tally["fitted"] else f"the first {at.WARM_UP:,} rows"
    found = (
        [f"the mean or variance of {name_columns(moved, names)} is not that of {before}"]
        if moved
        else []
    )
    found += ["the prediction error has grown well beyond its past"] * bool(tally["error_moved"])
    return (
        f"The stream has drifted: {', and '.join(found)}. The model goes on learning, but a new "
        "fit on recent rows is advised."
    )
