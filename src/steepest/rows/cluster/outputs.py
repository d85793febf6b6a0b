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

from steepest.rows.alignment import refuse_misaligned
from steepest.rows.cluster.inputs import beside, partitions_of
from steepest.rows.cluster.partitions import in_partition
from steepest.types import Array


def lazily(predict: Callable[..., Any], X: Any, offset: Any = None) -> Any:
    """`predict(X, offset=offset)` as a Dask array, or a tuple of them, in the partitions of X."""
    # One row shows the result's type and shape, and brings out at once what the model refuses.
    example = predict(np.zeros((1, *X.shape[1:])), offset=None if offset is None else 0.0)
    if isinstance(example, tuple):
        return tuple(lazily(partial(_side_by_side, predict), X, offset).T)

    name, rest = f"predict-{uuid4().hex}", example.shape[1:]
    # As a task of its own, the model goes to each worker once.
    model = delayed(partial(_predicted, predict, example[:0]))
    parts: list[Any] = partitions_of(X)
    lengths = X.chunks[0] if hasattr(X, "rechunk") else (math.nan,) * len(parts)
    offsets = beside(parts, lengths, offset, "offset")
    tasks: dict[Any, tuple] = {
        (name, k, *[0] * len(rest)): (call, model.key, part.key, its.key, k)
        for k, (part, its) in enumerate(zip(parts, offsets, strict=True))
    }
    graph = HighLevelGraph.from_collections(name, tasks, [model, *parts, *offsets])
    return da.Array(graph, name, (lengths, *zip(rest)), meta=example[:0])


def _predicted(
    predict: Callable[..., Array], nothing: Array, X: Any, offset: Any, number: int
) -> Array:
    with in_partition(number):
        refuse_misaligned(X=X, offset=offset)
        return predict(X, offset=offset) if X.shape[0] else nothing


def _side_by_side(predict: Callable[..., tuple[Array, ...]], X: Any, offset: Any) -> Array:
    return np.column_stack(predict(X, offset=offset))
