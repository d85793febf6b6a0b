"""Noticing that a stream has moved, by betting against the claim that it has not.

Each bet multiplies its evidence by a factor whose expectation is at most 1 for *any* distribution
with the usual mean and variance, and starts again when the evidence falls below 1. By Lorden's
inequality, chance takes `_PROOF` rows on average to bring it to `_PROOF`, however skewed, rare or
heavy-tailed the column is.
"""

import math
from typing import Any

from steepest.kernels import stream_state as at
from steepest.kernels.jit import helper
from steepest.kernels.running import absorb
from steepest.kernels.stream_state import State
from steepest.types import Array

_PROOF = 1e9
# No row multiplies the evidence by more, so it takes seven wild ones close together.
_LARGEST_FACTOR = 20.0
# Small stakes are slower on a plain shift, but also win when a rare flag turns less rare.
_MEAN_STAKE, _WIDTH_STAKE, _BULK_STAKE = 0.2, 0.1, 0.5
# A mean within this many standard deviations has not moved, nor a variance within this factor.
_SAME_MEAN, _SAME_VARIANCE = 0.1, 2.0
# Over √rows, these allow for the error in what is taken as usual.
_MEAN_DOUBT, _VARIANCE_DOUBT = 3.0, 10.0
_RECENT_ROWS, _PAST_ROWS = 200.0, 5000.0
_FAR = 1e100


@helper
def _bet(evidence: float, factor: float, gain: float) -> float:
    return min(max(evidence * min(1 + gain * (factor - 1), _LARGEST_FACTOR), 1.0), _PROOF)


@helper
def _most_variance(rows: float) -> float:
    return _SAME_VARIANCE * (1 + _VARIANCE_DOUBT / math.sqrt(rows))


@helper
def watch_columns(state: State, x: Array, gain: float) -> None:
    """Compare a row, which counts `gain` times, with what is usual."""
    tally, watch = state.tally[0], state.watch
    if tally.warm_up > 0:
        tally.warm_up -= 1
        tally.usual_rows += gain
        for j in range(len(x)):
            watch[at.USUAL_MEAN, j], watch[at.USUAL_SCALE, j] = absorb(
                watch[at.USUAL_MEAN, j],
                watch[at.USUAL_SCALE, j],
                x[j],
                gain / tally.usual_rows,
                True,
            )
        return

    tally.watched += gain
    recent, past = min(gain / _RECENT_ROWS, 1.0), gain / (tally.watched + _RECENT_ROWS)
    variance = _most_variance(tally.usual_rows)
    slack = _SAME_MEAN + _MEAN_DOUBT / math.sqrt(tally.usual_rows)
    fair = 1 / (1 + _MEAN_STAKE * slack + _MEAN_STAKE**2 / 2 * variance)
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
        moved = max(rose, fell, widened, narrowed) >= _PROOF
        watch[at.MOVED, j] = max(watch[at.MOVED, j], 1.0 * moved)
        proven |= moved
    tally.alarm = max(tally.alarm, 1.0 * proven)


@helper
def watch_error(tally: Any, error: float, negligible: float, gain: float) -> None:
    """Compare the size of a row's predict-then-learn error with its past."""
    if tally.past_rows > 0 and tally.warm_up <= 0:
        ratio = min(error / max(tally.past_error, negligible), _FAR)
        factor = 1 + _WIDTH_STAKE * (ratio * ratio / _most_variance(tally.past_rows) - 1)
        tally.error_evidence = _bet(tally.error_evidence, factor, gain)
        if tally.error_evidence >= _PROOF:
            tally.error_moved = tally.alarm = 1.0
    tally.judged += gain
    tally.past_rows = min(tally.past_rows, _PAST_ROWS) + gain
    recent = min(gain / min(tally.judged, _RECENT_ROWS), 1.0)
    tally.error = absorb(0.0, tally.error, error, gain / tally.judged, False)[1]
    tally.recent_error = absorb(0.0, tally.recent_error, error, recent, False)[1]
    tally.past_error = absorb(0.0, tally.past_error, error, gain / tally.past_rows, False)[1]
