"""All that a stream remembers, laid out for the kernels. Importing this does not load Numba.

A *frequent* column is centred, and every row visits it. A *rare* one is mostly zero; only rows
that hold it visit it. A score is level + Σ slope·(x − mean) + Σ rare slope·x, in raw units.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steepest.objective.optimizers import Optimizer
from steepest.types import Array

_COUNTERS = (
    "fitted",  # the first so many columns come from a fit
    "frozen",  # so many of the frequent ones do; they stand first, and their frame stays
    "rows",  # a fit's included, as in the next two
    "weight",
    "clock",  # rows, each counted by its weight over the mean weight
    "mean_weight",
    "steps",  # that the optimizer has taken
    "mix",  # the model is mix·LAST + (1 − mix)·AVERAGE
    "mix_curvature",
    "spread",  # twice the median size of a residual, for a robust loss
    "curvature",  # what automatic steps take the loss to have
    "prior",  # the precision that rare columns start with, in rows
    "prior_curvature",
    "typical",  # about the upper third of the sizes of the rare columns' values
    "penalty_weight",  # what the penalty counts for beside the sum of the rows' losses
    "reviewed",  # rows when the columns were last sorted into frequent and rare
    "next_review",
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
COUNTERS = np.dtype((np.record, [(name, np.float64) for name in _COUNTERS]))

MEAN, SCALE = range(2)
"""The rows of `State.frame`."""
LAST, AVERAGE, FIRST_MOMENT, SECOND_MOMENT = range(4)
"""The sets of `State.weights`. The last two exist only where the steps need them."""
USUAL_MEAN, USUAL_SCALE, RECENT_MEAN, RECENT_VARIANCE, BULK, MOVED = range(6)
ROSE, FELL, WIDENED, NARROWED, HELD = range(6, 11)
WATCHED = 11
"""The rows of `State.watch`. HELD counts the rows since the last review that were not 0."""

WEIGHT, VALUE_MEAN, SIZE, SEEN, EVIDENCE, RECENT_SUM, RECENT_SQUARES, UNIT, SETS = range(9)
"""A rare column's record: the weight, mean and root mean square of its values other than 0, the
last row that held it, three figures for drift, and its unit. From SETS on, each output has as many
numbers as `State.weights` has sets, of which the first two are:"""
EFFECT, PRECISION = range(2)

L1_FACTOR, L2_FACTOR, LOW, HIGH = range(4)
"""The rows of a penalty's profile."""

WARM_UP = 1000
"""With no fit to go by, this many rows show what is usual."""
RECENT_ROWS = 200.0
"""What counts as recent: enough rows to measure a mean to 0.05 standard deviations."""
PROOF = 1e9
"""The evidence for drift at which 1,000 columns give one false alarm in a million rows, at most."""


class State(NamedTuple):
    """What every row visits, for d frequent columns."""

    counters: Array
    """One record of `COUNTERS`."""
    frame: Array
    """2 × (1 + d): the target, then the columns. A constant has the scale 0."""
    weights: Array
    """Sets × outputs × (1 + d): the level, then the slopes."""
    watch: Array
    """WATCHED × d: what drift is told from."""

    def copy(self) -> "State":
        """In the order that kernels read."""
        return State(*(array.copy("C") for array in self))


class Directory(NamedTuple):
    """Where each column is kept. The arrays have room to spare, and a new column is all zeros."""

    slots: Array
    """A frequent column's place in `State.frame`; the target's, 0, for a rare one."""
    records: Array
    profile: Array
    """Of the penalty, by column. Its last entry holds for all columns from there on."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A stream at rest, as a model keeps it."""

    state: State
    frequent: Array
    """The numbers of the frequent columns, in the order of `state`."""
    records: Array
    """Of the other columns, in their order."""
    gaps: dict[int, int]
    """The columns whose keys dicts are expected to have, and how many rows have lacked each."""


class Step(NamedTuple):
    """How a row is learned."""

    automatic: bool = True
    rate: float = 0.0
    averaged: bool = False
    """Whether the model is the mean of the weights after all steps at a given rate."""


class Rules(NamedTuple):
    """What the settings and the family mean for the kernels."""

    step: Step
    """The stream's own. A single call may ask for another."""
    optimizer: Optimizer
    max_curvature: float
    least_share: float
    """Steps count on no less than this share of that, however flat the loss has become."""
    degree: int
    robust: bool
    delta: float
    """Where a robust loss turns linear, in the target's units; 0 to follow the residuals."""
    runaway: float
    """A row's standardized loss that only a diverging run overshoots from."""
    l1: float
    l2: float
    l2_total: float
    """Over the weight so far, this is added to l2."""
    penalized: bool
    """By a strength or by bounds."""
    labelled: bool
    """The error to watch is a wrong label."""
    intercept: bool
    standardize: bool
    scaled: bool
    """Whether columns that no fit has seen get a running mean and scale."""


def is_bounded(rules: Rules) -> bool:
    """Whether the loss is smooth, with a curvature that has an upper bound."""
    return 0 < rules.max_curvature < np.inf


class Scratch(NamedTuple):
    """Room for the kernels to work on one row."""

    undo: State
    frequent: Array
    """Six rows: the profile of the penalty, x, and x standardized."""
    scores: Array
    """Outputs × 2: the scores of the model and of LAST, which give way to derivatives."""
    curvature: Array
    sums: Array
    """Outputs × `rare.SUMS`."""
    records: Array
    """Copies of the records of the row's rare columns, each with `rare.NOTES` + outputs more."""


VALUES, STANDARDIZED = 4, 5
"""The last two rows of `Scratch.frequent`."""
