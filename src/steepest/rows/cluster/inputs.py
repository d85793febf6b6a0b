"""Dask arrays and data frames, passed as X and the values that go with its rows, as rows."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed, delayed

from steepest.rows.alignment import refuse_misaligned
from steepest.rows.arrays import as_matrix, as_offset, as_targets, as_vector, as_weights
from steepest.rows.block import Block
from steepest.rows.cluster import is_dask
from steepest.rows.cluster.partitions import Partitions, in_partition, keep
from steepest.rows.cluster.rows import ClusterRows, Extent
from steepest.rows.labels import distinct, encode_clusters, encode_labels
from steepest.types import Array

_BESIDE = ("y", "sample_weight", "offset", "clusters")


class _Targets(NamedTuple):
    """What goes with a partition of X. Classes and clusters are positions in its own labels."""

    y: Array
    weight: Array | None
    offset: Array | None
    cluster: Array | None
    labels: Array
    cluster_ids: list[Array]


def partitions_of(values: Any) -> list[Delayed]:
    """A collection's partitions, each with whole rows. Anything else is one partition."""
    if not is_dask(values):
        return [delayed(np.asanyarray(values))]
    if hasattr(values, "rechunk"):
        if np.isnan(values.shape[1:]).any():
            values = values.copy().compute_chunk_sizes()
        values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
    # Optimized apart, X and y of one frame would each run its shuffles, and might get their rows
    # in different orders. Small partitions would also be merged, and lose their numbers.
    tasks = values.to_delayed(optimize_graph=False)
    return tasks.ravel().tolist() if isinstance(tasks, np.ndarray) else tasks


def rows_of(
    X: Any, y: Any, weight: Any, classifies: bool, offset: Any = None, clusters: Any = None
) -> tuple[ClusterRows, Array | None]:
    """The rows, in the partitions of X, and the sorted labels if y holds classes.

    The other values go with X by position. Each may also be one number for all rows.
    """
    beside = dict(zip(_BESIDE, (y, weight, offset, clusters), strict=True))
    given = [partitions_of(X), *(partitions_of(v) if np.ndim(v) else [] for v in beside.values())]
    # Kept in one call, they share whatever work they have in common.
    kept = iter(keep([task for tasks in given for task in tasks]))
    x_parts, *others = (list(islice(kept, len(tasks))) for tasks in given)
    numbers = range(len(x_parts))

    # One round of tasks, since Dask's own figures for the chunks may be unknown or stale.
    measures = Partitions(x_parts).map(_extent, numbers).tasks()
    measures += Partitions([task for tasks in others for task in tasks], len).tasks()
    measured: Iterator[Any] = iter(Partitions(measures).gathered())
    extents = list(islice(measured, len(x_parts)))
    edges = list(accumulate((extent.n_rows for extent in extents), initial=0))
    aligned = [
        _aligned(name, tasks, list(accumulate(islice(measured, len(tasks)), initial=0)), edges)
        if tasks
        else [value] * len(x_parts)
        for (name, value), tasks in zip(beside.items(), others, strict=True)
    ]

    # X itself is not kept a second time in a block, or Dask would count its memory twice.
    targets = Partitions(x_parts).map(partial(_targets, classifies), numbers, *aligned).kept()
    found = targets.map(_labels).total() if classifies else None
    classes = encode_labels(np.concatenate(found))[0] if found else None
    ways = [] if clusters is None else zip(*targets.map(_cluster_ids).total(), strict=True)
    # As a task of its own, a long list of ids goes to each worker once.
    ids = delayed([distinct(np.concatenate(way), "clusters")[0] for way in ways], traverse=False)
    blocks = targets.map(partial(_blocks, classes), x_parts, [ids if ways else []] * len(x_parts))
    return ClusterRows.of(blocks, extents), classes


def beside(parts: list[Delayed], lengths: Sequence[float], values: Any, name: str) -> list[Any]:
    """A task for each partition of X that gives its rows' values. Unknown `lengths` are NaN."""
    if not np.ndim(values):
        return [delayed(values)] * len(parts)
    tasks = partitions_of(values)
    if np.isnan(lengths).any():
        if len(tasks) == len(parts):  # Columns of one frame, as a rule, so nothing need be read.
            return tasks
        lengths = Partitions(parts).map(_length).gathered()
    edges = list(accumulate(map(int, lengths), initial=0))
    own = list(accumulate(Partitions(tasks, len).gathered(), initial=0))
    pieces = _aligned(name, tasks, own, edges)
    return [delayed(_stitched)(each or None, n) for each, n in zip(pieces, lengths, strict=True)]


def _length(X: Any) -> int:
    return X.shape[0]


def _extent(X: Any, number: int) -> Extent:
    with in_partition(number):
        return Extent.of([Block(as_matrix(X), np.empty(0))] if X.shape[0] else [])


def _aligned(name: str, tasks: list[Delayed], own: list[int], edges: list[int]) -> list[list]:
    """For the rows between each two `edges`, the tasks that hold them and the range in each."""
    if own[-1] != edges[-1]:
        raise ValueError(f"X has {edges[-1]} rows but {name} has {own[-1]}; they must be equal.")
    return [
        [
            (tasks[k], max(first - own[k], 0), last - own[k])
            for k in range(bisect_right(own, first) - 1, bisect_left(own, last))
            if own[k] < own[k + 1]
        ]
        for first, last in pairwise(edges)
    ]


def _targets(classifies: bool, X: Any, number: int, *beside: Any) -> _Targets | None:
    """Depending on X places them on its worker."""
    n_rows, labels = X.shape[0], np.empty(0)
    if not n_rows:
        return None
    with in_partition(number):
        refuse_misaligned(X=X, **dict(zip(_BESIDE, map(_whole, beside), strict=True)))
        y, weight, offset, clusters = (_stitched(pieces, n_rows) for pieces in beside)
        weight, offset = as_weights(weight, n_rows), as_offset(offset, n_rows)
        ids, cluster = ([], None) if clusters is None else encode_clusters(clusters, n_rows)
        if classifies:
            labels, y = encode_labels(as_vector(y, "y", n_rows), weight)
        return _Targets(as_targets(y, n_rows), weight, offset, cluster, labels, ids)


def _whole(pieces: Any) -> Any:
    """The partition that goes with one of X, if just one does."""
    return pieces[0][0] if isinstance(pieces, list) and len(pieces) == 1 else None


def _stitched(pieces: Any, n_rows: int) -> Any:
    if not isinstance(pieces, list):
        return None if pieces is None else np.full(n_rows, pieces)
    return np.ma.concatenate([np.asanyarray(part)[first:last] for part, first, last in pieces])


def _labels(targets: _Targets | None) -> list[Array]:
    if targets is None or (targets.weight is not None and not targets.weight.any()):
        return []
    return [targets.labels]


def _cluster_ids(targets: _Targets | None) -> list[list[Array]]:
    return [] if targets is None else [targets.cluster_ids]


def _blocks(
    classes: Array | None, targets: _Targets | None, X: Any, ids: list[Array]
) -> list[Block]:
    if targets is None:
        return []
    y, weight, offset, cluster, labels, own_ids = targets
    if classes is not None and not np.array_equal(labels, classes):
        # A label that only rows without weight have is no class, and any will do for them.
        position = {label: k for k, label in enumerate(classes.tolist())}
        codes = np.array([position.get(label, 0) for label in labels.tolist()], np.float64)
        y = codes[y.astype(np.intp)]
    if cluster is not None:
        ways = zip(ids, own_ids, cluster.T, strict=True)
        cluster = np.column_stack([np.searchsorted(way, own)[codes] for way, own, codes in ways])
    return [Block(as_matrix(X), y, weight, offset=offset, cluster=cluster)]
