"""What a stream says about how far its rows have moved."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from steepest.errors import name_columns
from steepest.kernels import stream_state as at
from steepest.types import Array

if TYPE_CHECKING:  # They load Numba.
    from steepest.streams.keys import Keys
    from steepest.streams.memory import Memory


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
    def of(cls, memory: "Memory", keys: "Keys") -> Self:
        counters, moved, names = memory.state.counters[0], _moved(memory), keys.names
        recent = _recent_of_rare(memory, keys.width)
        recent[:, memory.frequent] = memory.state.watch[[at.RECENT_MEAN, at.RECENT_VARIANCE]]
        return cls(
            recent[0],
            recent[1],
            bool(counters.alarm),
            [names[j] for j in moved] if names else moved,
            bool(counters.error_moved),
            *errors(memory),
        )


def errors(memory: "Memory") -> list[float]:
    """The predict-then-learn error: recent, past and overall."""
    counters = memory.state.counters[0]
    sizes = map(float, (counters.recent_error, counters.past_error, counters.error))
    # They are roots of the mean loss, but the pinball loss is in the target's units as it is.
    squared = memory.rules.labelled or memory.rules.degree == 1
    return [size * size if squared else size for size in sizes]


def alarm_text(memory: "Memory", keys: "Keys") -> str:
    """What has moved, and what to do about it."""
    counters, moved, found = memory.state.counters[0], _moved(memory), []
    before = "the training rows" if counters.fitted else f"the first {at.WARM_UP:,} rows"
    if moved:
        columns = name_columns(moved, keys.names)
        found.append(f"the mean or variance of {columns} is not that of {before}")
    if counters.error_moved:
        found.append("the prediction error has grown well beyond its past")
    return (
        f"The stream has drifted: {', and '.join(found)}. The model goes on learning, but a new "
        "fit on recent rows is advised."
    )


def _moved(memory: "Memory") -> list[int]:
    moved = memory.directory.records[:, at.EVIDENCE] >= at.PROOF
    moved[memory.frequent] = memory.state.watch[at.MOVED] > 0
    return np.flatnonzero(moved).tolist()


def _recent_of_rare(memory: "Memory", width: int) -> Array:
    """The recent mean and variance of each column, were it rare, against those of all its rows."""
    record, (mean, scale) = memory.directory.records[:width].T, memory.means(np.arange(width))
    kept = np.exp((record[at.SEEN] - memory.state.counters[0].rows) / at.RECENT_ROWS)
    scale = np.where(scale > 0, scale, 1)
    recent = kept * record[at.RECENT_SUM] / scale
    square = kept * record[at.RECENT_SQUARES] * np.square(record[at.SIZE] / scale)
    variance = np.where(record[at.WEIGHT] > 0, np.maximum(square - recent * recent, 0), 1)
    return np.array([recent - mean / scale, variance])
