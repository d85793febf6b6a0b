"""Labels of any type, of classes or of clusters, as the numbers that blocks hold."""

from typing import Any

import numpy as np

from steepest.rows.arrays import as_vector, refuse_non_finite
from steepest.types import Array


def encode_labels(y: Array, weight: Array | None = None) -> tuple[Array, Array]:
    """The sorted labels of the rows that have weight, and each row's position among them."""
    classes, codes = distinct(y, "y")
    if y.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any():
        raise ValueError(
            f"Unknown label type: y is continuous, as in {classes[classes % 1 != 0][0]}. "
            "Use GDRegressor or LinearRegressor, or turn it into labels."
        )
    if weight is not None and weight.any() and not weight.all():
        codes = codes.astype(np.intp, copy=False)
        present = np.bincount(codes, weight, len(classes)) > 0
        classes, codes = classes[present], (present.cumsum() - 1).clip(0)[codes]
    return classes, codes.astype(np.float64)


def encode_clusters(ids: Any, length: int) -> tuple[list[Array], Array]:
    """For each way of clustering (a column of `ids`), the sorted ids; and `Block.cluster`."""
    ways = [ids] if np.ndim(ids) < 2 else np.asarray(ids).T
    if len(ways) not in (1, 2):
        raise ValueError(f"clusters needs one or two ids for each row; got shape {np.shape(ids)}.")
    found = [distinct(as_vector(way, "clusters", length), "clusters") for way in ways]
    return [labels for labels, _ in found], np.stack(
        [codes for _, codes in found], 1, dtype=np.intp
    )


def distinct(labels: Array, name: str) -> tuple[Array, Array]:
    """The distinct labels in order, and each row's position among them. None may be missing."""
    if labels.dtype.kind == "f":
        refuse_non_finite(labels, name)
    elif labels.dtype.kind in "mM" and (missing := np.isnat(labels)).any():
        raise ValueError(f"{name} has no label at row {missing.argmax()}: it holds NaT.")
    return _two_numbers(labels) or _counted(labels) or _sorted(labels, name)


def _two_numbers(y: Array) -> tuple[Array, Array] | None:
    """The common case without a sort, which takes as long as a pass over a hundred columns."""
    if y.dtype.kind not in "fiub":
        return None
    ends = np.array([y.min(), y.max()])
    high = y == ends[1]
    return (ends, high) if ends[0] != ends[1] and (high | (y == ends[0])).all() else None


def _counted(y: Array) -> tuple[Array, Array] | None:
    """Whole numbers that are not much larger than their count need no sort either."""
    if y.dtype.kind not in "iu" or y.min() < 0 or y.max() > 8 * len(y):
        return None
    present = np.zeros(int(y.max()) + 1, bool)
    present[y] = True
    return np.flatnonzero(present).astype(y.dtype), (np.cumsum(present) - 1).take(y)


def _sorted(y: Array, name: str) -> tuple[Array, Array]:
    if y.dtype != object:
        return np.unique(y, return_inverse=True)
    # Hashing Python objects is many times quicker than sorting them.
    values = y.tolist()
    try:
        labels = dict.fromkeys(values)
    except TypeError as error:
        raise ValueError(f"{name} must hold labels, such as text or numbers: {error}.") from None
    for label in labels:
        if label is None or (str(label) in ("nan", "<NA>", "NaT") and not isinstance(label, str)):
            row = next(i for i, value in enumerate(values) if value is label)
            raise ValueError(f"{name} has no label at row {row}: it holds {label}.")
    try:
        position = {label: k for k, label in enumerate(sorted(labels))}
    except TypeError:
        kinds = sorted({type(label).__name__ for label in labels})
        raise ValueError(f"{name} mixes labels of the types {kinds}; use one type.") from None
    classes = np.fromiter(position, object, len(position))
    return classes, np.fromiter(map(position.__getitem__, values), np.intp, len(values))
