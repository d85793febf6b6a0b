"""What an estimator's `score` gives, for predictions in memory or on a cluster."""

import math
from functools import partial
from typing import Any

import numpy as np

from steepest import metrics
from steepest.rows.arrays import as_target, as_weights
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.rows.cluster import is_dask
from steepest.scoring import classes
from steepest.scoring.amounts import AmountSums
from steepest.scoring.means import Mean
from steepest.types import Array


def r2(y: Any, predicted: Any, weights: Any) -> float:
    """As in scikit-learn: 1 or 0 for a constant target, and the mean over several targets."""
    if predicted.ndim == 2:
        y = getattr(y, "values", y) if is_dask(y) else np.asarray(y)
        if y.shape[1:] != predicted.shape[1:]:
            raise ValueError(f"y needs a column for each of the {predicted.shape[1]} targets.")
        return float(np.mean([r2(y[:, k], predicted[:, k], weights) for k in range(y.shape[1])]))
    if is_dask(predicted):
        sums = _on_cluster(y, predicted, weights, labels=False)[0].total(_amount_sums)
    else:
        n = len(predicted)
        sums = _amount_sums(Block(predicted[:, None], as_target(y, n), as_weights(weights, n)))
    return float(sums.error.root == 0) if math.isnan(sums.r2) else sums.r2


def accuracy(y: Any, chosen: Any, known: Array, weights: Any) -> float:
    """The share of rows whose label is the one at the position `chosen` among those `known`."""
    if not is_dask(chosen):
        return metrics.accuracy(y, known[chosen], weights)
    rows, labels = _on_cluster(y, chosen, weights, labels=True)
    position = {label: k for k, label in enumerate(known.tolist())}
    positions = np.array([position.get(label, -1) for label in labels.tolist()])
    return rows.total(partial(_hits, positions)).value


def _on_cluster(y: Any, predicted: Any, weights: Any, labels: bool) -> tuple[Rows, Any]:
    """Return rows whose one column is the prediction, and the sorted labels of y if it has any."""
    from steepest.rows.cluster.inputs import rows_of  # It loads Dask.

    return rows_of(predicted[:, None], y, weights, labels)


def _amount_sums(block: Block) -> AmountSums:
    block.refuse_non_finite(None)
    return AmountSums.of(block.y, block.dense()[:, 0], block.weight)


def _hits(positions: Array, block: Block) -> Mean:
    return classes.accuracy(positions[block.y.astype(int)], block.dense()[:, 0], block.weight)
