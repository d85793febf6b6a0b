"""Predictions for the rows of a Dask collection, worked out where the rows are."""

import math
from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.delayed import delayed
from dask.highlevelgraph import HighLevelGraph

from steepest.rows.cluster.inputs import partitions_of
from steepest.rows.cluster.partitions import in_partition
from steepest.types import Array


def lazily(predict: Callable[[Any], Any], X: Any) -> Any:
    """`predict(X)` as a Dask array, or a tuple of them, with a chunk for each partition of X."""
    # One row shows the result's type and shape, and brings out at once what the model refuses.
    example = predict(np.zeros((1, *X.shape[1:])))
    if isinstance(example, tuple):
        return tuple(lazily(partial(_side_by_side, predict), X).T)

    name, rest = f"predict-{uuid4().hex}", example.shape[1:]
    # As a task of its own, the model goes to each worker once.
    model = delayed(partial(_predicted, predict, example[:0]))
    parts: list[Any] = partitions_of(X)
    tasks: dict[Any, tuple] = {
        (name, k, *[0] * len(rest)): (call, model.key, part.key, k) for k, part in enumerate(parts)
    }
    graph = HighLevelGraph.from_collections(name, tasks, [model, *parts])
    lengths = X.chunks[0] if hasattr(X, "rechunk") else (math.nan,) * len(parts)
    return da.Array(graph, name, (lengths, *zip(rest)), meta=example[:0])


def _predicted(predict: Callable[[Any], Array], nothing: Array, X: Any, number: int) -> Array:
    with in_partition(number):
        return predict(X) if X.shape[0] else nothing


def _side_by_side(predict: Callable[[Any], tuple[Array, ...]], X: Any) -> Array:
    return np.column_stack(predict(X))
