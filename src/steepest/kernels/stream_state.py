"""All that a stream remembers, laid out for the kernels. Importing this does not load Numba."""

import math
from typing import NamedTuple

import numpy as np

from steepest.types import Array

TALLY = np.dtype(
    [
        (name, np.float64)
        for name in (
            "fitted",  # columns that come from a fit; their frame is frozen
            "rows",  # a fit's included, as in the next two
            "weight",
            "clock",  # rows, each counted by its weight over the mean weight
            "mean_weight",
            "mix",  # the model is mix·LAST + (1 − mix)·AVERAGE
            "mix_curvature",
            "spread",  # twice the median size of a residual, for the Huber loss
            "usual_rows",  # behind USUAL_MEAN and USUAL_SCALE
            "warm_up",  # rows that are still to be added to those
            "watched",  # rows since then
            "judged",  # rows whose error was measured
            "error",  # the root mean square of those errors ...
            "recent_error",  # ... of the last few hundred ...
            "past_error",  # ... and of the last few thousand, a fit's included
            "past_rows",
            "error_evidence",
            "error_moved",
            "alarm",
        )
    ]
)
TALLY = np.dtype((np.record, TALLY))

MEAN, SCALE = range(2)
LAST, AVERAGE = range(2)
USUAL_MEAN, USUAL_SCALE, RECENT_MEAN, RECENT_VARIANCE, BULK, MOVED = range(6)
ROSE, FELL, WIDENED, NARROWED = range(6, 10)
WATCHED = 10

WARM_UP = 1000
"""With no fit to go by, this many rows show what is usual."""


class State(NamedTuple):
    """For d columns. A score is level + Σ slope·(x − mean), all in raw units."""

    tally: Array
    """One record of `TALLY`."""
    frame: Array
    """[MEAN, SCALE] × (1 + d): the target, then the columns. A constant has the scale 0."""
    weights: Array
    """[LAST, AVERAGE] × outputs × (1 + d): the level, then the slopes."""
    watch: Array
    """WATCHED × d: what drift is told from."""

    def copy(self) -> "State":
        return State(*(array.copy() for array in self))


class Rules(NamedTuple):
    """What the settings mean for a step."""

    curvature: float = 0.0
    """The most that the loss has."""
    haste: float = 1.0
    """How many times less it usually has, and so how much higher the rate can be."""
    delta: float = math.inf
    """Where the loss turns linear, in the target's units; 0 to follow the residuals."""
    runaway: float = math.inf
    """A row's loss, in the target's variances, that only a diverging run overshoots from."""
    l1: float = 0.0
    l2: float = 0.0
    l2_total: float = 0.0
    """Over the weight so far, this is added to l2."""
    classifies: bool = False
    intercept: bool = True
    standardize: bool = True
    scaled: bool = True
    """Whether columns that no fit has seen get a running mean and scale."""
    averaged: bool = False
    """Whether steps at a given rate are averaged."""
