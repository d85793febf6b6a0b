"""Noticing that a stream has moved, by betting against the claim that it has not.

Each bet multiplies its evidence by a factor whose expectation is at most 1 for *any* distribution
with the usual mean and variance, and starts again when the evidence falls below 1. By Lorden's
inequality, chance takes `PROOF` rows on average to bring it to `PROOF`, however skewed, rare or
heavy-tailed the column is.
"""

import math
from typing import Any

import numpy as np
from numpy import uint64

from steepest.kernels import stream_state as at
from steepest.kernels.jit import helper
from steepest.kernels.running import absorb
from steepest.kernels.stream_state import PROOF, RECENT_ROWS, State
from steepest.types import Array

# No row multiplies the evidence by more, so it takes seven wild ones close together.
_LARGEST_FACTOR = 20.0
# Small stakes are slower on a plain shift, but also win when a rare flag turns less rare.
_MEAN_STAKE, _WIDTH_STAKE, _BULK_STAKE = 0.2, 0.1, 0.5
# After so many zeros, what is left of a bet on the width, and of what was recent. Each ends where
# nothing is left that could matter.
_LOST, _FADED = (1 - _WIDTH_STAKE) ** np.arange(256), np.exp(-np.arange(4096) / RECENT_ROWS)
# A mean within this many standard deviations has not moved, nor a variance within this factor.
_SAME_MEAN, _SAME_VARIANCE = 0.1, 2.0
# Over √rows, these allow for the error in what is taken as usual.
_MEAN_DOUBT, _VARIANCE_DOUBT = 3.0, 10.0
# The error's past is measured five times as finely as its present.
_PAST_ROWS = 25 * RECENT_ROWS
# Standardized values are cut off here, so that their squares stay finite.
_FAR = 1e100


@helper
def _bet(evidence: float, factor: float, gain: float) -> float:
    return min(max(evidence * min(1 + gain * (factor - 1), _LARGEST_FACTOR), 1.0), PROOF)


@helper
def _most_variance(rows: float) -> float:
    return _SAME_VARIANCE * (1 + _VARIANCE_DOUBT / math.sqrt(rows))


@helper
def watch_columns(state: State, x: Array, gain: float) -> None:
    """Compare a row, which counts `gain` times, with what is usual."""
    counters, watch = state.counters[0], state.watch
    for j in range(len(x)):
        watch[at.HELD, j] += x[j] != 0
    if counters.warm_up > 0:
        counters.warm_up -= 1
        counters.usual_rows += gain
        for j in range(len(x)):
            watch[at.USUAL_MEAN, j], watch[at.USUAL_SCALE, j] = absorb(
                watch[at.USUAL_MEAN, j],
                watch[at.USUAL_SCALE, j],
                x[j],
                gain / counters.usual_rows,
                True,
            )
        return

    counters.watched += gain
    recent, past = min(gain / RECENT_ROWS, 1.0), gain / (counters.watched + RECENT_ROWS)
    variance = _most_variance(counters.usual_rows)
    margin = _SAME_MEAN + _MEAN_DOUBT / math.sqrt(counters.usual_rows)
    fair = 1 / (1 + _MEAN_STAKE * margin + _MEAN_STAKE**2 / 2 * variance)
    width_stake, proven = _WIDTH_STAKE / variance, False
    for j in range(len(x)):
        scale = watch[at.USUAL_SCALE, j]
        z = min(max((x[j] - watch[at.USUAL_MEAN, j]) / (scale if scale > 0 else 1.0), -_FAR), _FAR)
        apart, bulk, stake = z - watch[at.RECENT_MEAN, j], min(z * z, 1.0), _MEAN_STAKE * z
        watch[at.RECENT_MEAN, j] += recent * apart
        watch[at.RECENT_VARIANCE, j] = (1 - recent) * (
            watch[at.RECENT_VARIANCE, j] + recent * apart * apart
        )
        even = 1 + stake * stake / 2
        rose = _bet(watch[at.ROSE, j], (even + stake) * fair, gain)
        fell = _bet(watch[at.FELL, j], (even - stake) * fair, gain)
        widened = _bet(watch[at.WIDENED, j], 1 - _WIDTH_STAKE + width_stake * z * z, gain)
        # A variance may rest on rare rows, so only the bulk's own past can show that it shrank.
        usual_bulk = watch[at.BULK, j]
        narrowed = _bet(
            watch[at.NARROWED, j], 1 + _BULK_STAKE * (usual_bulk / _SAME_VARIANCE - bulk), gain
        )
        watch[at.ROSE, j], watch[at.FELL, j] = rose, fell
        watch[at.WIDENED, j], watch[at.NARROWED, j] = widened, narrowed
        watch[at.BULK, j] = usual_bulk + past * (bulk - usual_bulk)
        moved = max(rose, fell, widened, narrowed) >= PROOF
        watch[at.MOVED, j] = max(watch[at.MOVED, j], 1.0 * moved)
        proven |= moved
    counters.alarm = max(counters.alarm, 1.0 * proven)


@helper
def watch_rare(counters: Any, record: Array, x: float) -> None:
    """Compare a rare column's value, and the zeros since its last, with the column's own past.

    The bet is on its mean square, which grows if it has become frequent or its values large.
    """
    missed = uint64(min(max(counters.rows - record[at.SEEN], 0.0), len(_FADED) - 2))
    z, kept = 1.0, _FADED[missed + uint64(1)]
    if record[at.SIZE] not in (0.0, abs(x)):
        z = min(abs(x) / record[at.SIZE], _FAR)
    record[at.RECENT_SUM] = kept * record[at.RECENT_SUM] + x * (1 / RECENT_ROWS)
    record[at.RECENT_SQUARES] = kept * record[at.RECENT_SQUARES] + z * z * (1 / RECENT_ROWS)
    if counters.warm_up <= 0 and record[at.EVIDENCE] < PROOF:
        evidence = max(record[at.EVIDENCE] * _LOST[min(missed, uint64(len(_LOST) - 1))], 1.0)
        square = z * z * counters.weight / record[at.WEIGHT] if record[at.WEIGHT] else _FAR
        factor = 1 + _WIDTH_STAKE * (square / _SAME_VARIANCE - 1)
        record[at.EVIDENCE] = _bet(evidence, factor, 1.0)
        counters.alarm = max(counters.alarm, 1.0 * (record[at.EVIDENCE] >= PROOF))


@helper
def watch_error(counters: Any, error: float, negligible: float, gain: float) -> None:
    """Compare the size of a row's predict-then-learn error with its past."""
    if counters.past_rows > 0 and counters.warm_up <= 0:
        ratio = min(error / max(counters.past_error, negligible), _FAR)
        factor = 1 + _WIDTH_STAKE * (ratio * ratio / _most_variance(counters.past_rows) - 1)
        counters.error_evidence = _bet(counters.error_evidence, factor, gain)
        if counters.error_evidence >= PROOF:
            counters.error_moved = counters.alarm = 1.0
    counters.judged += gain
    counters.past_rows = min(counters.past_rows, _PAST_ROWS) + gain
    recent = min(gain / min(counters.judged, RECENT_ROWS), 1.0)
    counters.error = absorb(0.0, counters.error, error, gain / counters.judged, False)[1]
    counters.recent_error = absorb(0.0, counters.recent_error, error, recent, False)[1]
    counters.past_error = absorb(0.0, counters.past_error, error, gain / counters.past_rows, False)[
        1
    ]
