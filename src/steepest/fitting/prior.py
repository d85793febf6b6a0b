"""The prior of l2="auto": each column is shrunk by the size of its typical value.

The standard deviation is that size for most columns. That of a rare word or level is far too small,
which would leave its coefficient free, and that of a column with a wild cell far too large.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from steepest.objective.coordinates import Coordinates
from steepest.rows.base import Rows
from steepest.rows.block import Block, join
from steepest.rows.moments import Moments
from steepest.types import Array

# The sample has about so many values, but neither fewer rows nor more than these.
_SAMPLE_VALUES, _SAMPLE_ROWS = 2**19, (128, 1024)
# A column that is this full in the sample cannot be mostly zero in all rows.
_SURELY_FULL = 0.65
# A column is wild if its bulk spreads by less than this share of its standard deviation. A
# log-normal column of unit variance has 0.4.
_WILD = 0.25
# A value counts for at most this many times the ordinary ones.
_REACH = 10
_SPREAD_PER_MEDIAN_DEVIATION = 1.4826


def with_prior(
    coordinates: Coordinates, rows: Rows, moments: Moments, intercept: bool
) -> Coordinates:
    """With the prior's factors on l2, beside any of the user's. `moments` are about the mean."""
    factors, profile = _factors(rows, moments, intercept), coordinates.profile
    if (factors == 1).all():
        return coordinates
    factors *= 1 if profile.l2_factors is None else profile.l2_factors
    return replace(coordinates, profile=replace(profile, l2_factors=factors))


def _factors(rows: Rows, moments: Moments, intercept: bool) -> Array:
    mean, spread = moments.mean[:-1], moments.scale[:-1]
    scale = moments.as_fitted(intercept).scale[:-1]
    typical = scale.copy()
    flags = np.isclose(mean * (1 - mean), spread * spread, rtol=1e-9, atol=0)
    typical[flags & (mean < 0.5)] = 1
    if len(others := np.flatnonzero(~flags & (spread > 0))):
        sample = _some_columns(join(rows.glance(partial(_every, rows.n_rows))), others)
        weight = np.ones(len(sample)) if sample.weight is None else sample.weight
        present = sample.X.tocsr().sign().power(2) if sample.X.sparse else sample.dense() != 0
        fullness = weight @ present / weight.sum()
        sizes = np.full(len(others), np.nan)
        if len(thin := np.flatnonzero(~(fullness > _SURELY_FULL))):
            sizes[thin] = _size_if_mostly_zero(rows, moments, others[thin])
        if len(full := np.flatnonzero(np.isnan(sizes))):
            cells = _some_columns(sample, full).dense()[weight > 0].astype(np.float64)
            sizes[full] = _size_of_bulk(cells, weight[weight > 0], scale[others[full]], intercept)
        typical[others] = sizes
    return np.where(scale > 0, np.square(typical / scale), 1)


def _every(n_rows: int, block: Block) -> list[Block]:
    """A row from each stretch of the table, wherever its blocks end."""
    step = -(-n_rows // int(np.clip(_SAMPLE_VALUES // block.n_columns, *_SAMPLE_ROWS)))
    stretches = np.arange(block.start // step, (block.start + len(block)) // step + 1)
    places = stretches * step + stretches * stretches * 2_654_435_761 % 1_000_003 % step
    places = places[(places >= block.start) & (places < block.start + len(block))]
    return [block[places - block.start]] if len(places) else []


def _some_columns(block: Block, columns: Array) -> Block:
    return block if len(columns) == block.n_columns else block.with_columns(columns)


def _size_if_mostly_zero(rows: Rows, moments: Moments, columns: Array) -> Array:
    """The root mean square of the values that are not zero; NaN if most are not."""
    count, logs = rows.total(partial(_counts_and_logs, columns))
    share = count / moments.weight
    sizes = np.hypot(moments.mean[columns], moments.scale[columns]) / np.sqrt(share)
    return np.where(share < 0.5, np.minimum(sizes, _REACH * np.exp(logs / count)), np.nan)


def _counts_and_logs(columns: Array, block: Block) -> Array:
    total = np.zeros((2, len(columns)))
    for part in [block] if block.X.sparse else block.parts():
        X = _some_columns(part, columns).X.tocsr()
        weight = np.ones(len(part)) if part.weight is None else part.weight
        present = X.data != 0
        logs = np.log(np.abs(X.data), out=np.zeros(X.nnz), where=present, dtype=np.float64)
        for sums, values in zip(total, (present.astype(np.float64), logs), strict=True):
            sums += weight @ type(X)((values, X.indices, X.indptr), X.shape)
    return total


def _size_of_bulk(cells: Array, weight: Array, scale: Array, intercept: bool) -> Array:
    """`scale`, except for wild columns: their spread once the far cells are drawn in."""
    sizes = scale.copy()
    # Only a column in which many neighbours are close is worth sorting.
    close = np.abs(np.diff(cells, axis=0) if intercept else cells) < _WILD * scale
    for j in np.flatnonzero(close.sum(axis=0) > len(close) / 4):
        deviations = np.abs(cells[:, j] - (_median(cells[:, j], weight) if intercept else 0))
        if (differs := deviations > 0).any():
            bulk = _SPREAD_PER_MEDIAN_DEVIATION * _median(deviations[differs], weight[differs])
            if bulk < _WILD * scale[j]:
                drawn_in = np.minimum(deviations / bulk, _REACH)
                sizes[j] = bulk * np.sqrt(np.average(drawn_in * drawn_in, weights=weight))
    return sizes


def _median(values: Array, weight: Array) -> float:
    return float(np.quantile(values, 0.5, weights=weight, method="inverted_cdf"))
