"""Class labels of any type, as the numbers that the solvers use."""

import numpy as np

from steepest.rows.arrays import refuse_non_finite
from steepest.types import Array


def encode_labels(y: Array, weight: Array | None = None) -> tuple[Array, Array]:
    """The sorted labels of the rows that have weight, and each row's position among them."""
    if y.dtype.kind == "f":
        refuse_non_finite(y, "y")
    classes, codes = _two_numbers(y) or _sorted(y)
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


def _two_numbers(y: Array) -> tuple[Array, Array] | None:
    """The common case without a sort, which takes as long as a pass over a hundred columns."""
    if y.dtype.kind not in "fiub":
        return None
    ends = np.array([y.min(), y.max()])
    high = y == ends[1]
    return (ends, high) if ends[0] != ends[1] and (high | (y == ends[0])).all() else None


def _sorted(y: Array) -> tuple[Array, Array]:
    if y.dtype != object:
        return np.unique(y, return_inverse=True)
    # Hashing Python objects is many times quicker than sorting them.
    values = y.tolist()
    labels = dict.fromkeys(values)
    for label in labels:
        if label is None or (str(label) in ("nan", "<NA>", "NaT") and not isinstance(label, str)):
            row = next(i for i, value in enumerate(values) if value is label)
            raise ValueError(f"y has no label at row {row}: it holds {label}.")
    try:
        position = {label: k for k, label in enumerate(sorted(labels))}
    except TypeError:
        kinds = sorted({type(label).__name__ for label in labels})
        raise ValueError(f"y mixes labels of the types {kinds}; use one type.") from None
    classes = np.fromiter(position, object, len(position))
    return classes, np.fromiter(map(position.__getitem__, values), np.intp, len(values))
