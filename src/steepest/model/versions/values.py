"""Between JSON's values, typed objects and NumPy's arrays."""

from typing import Any

import msgspec
import numpy as np

from steepest.types import Array


class Part(msgspec.Struct, forbid_unknown_fields=True):
    """An object in a model file. Nothing is saved or opened that its schema does not list."""


def convert(value: Any, kind: Any) -> Any:
    """The value as the given type. An error names the place that does not fit."""
    return msgspec.convert(value, kind, from_attributes=True, dec_hook=_array)


def plain(value: Any) -> Any:
    """The value as dicts, lists and Python's scalars. Arrays stay as they are."""
    return msgspec.to_builtins(value, builtin_types=(np.ndarray,), enc_hook=listed)


def listed(value: Any) -> Any:
    """NumPy's values as JSON can hold them. It has no infinity, so that is written as text."""
    if not isinstance(value, np.ndarray | np.generic):
        raise ValueError(f"{value!r} cannot be saved; use plain numbers and text.")
    if value.ndim and value.dtype.kind == "f" and not np.isfinite(value).all():
        return np.where(np.isfinite(value), value.astype(object), value.astype(str)).tolist()
    return value.tolist()


def _array(kind: type, value: Any) -> Array:
    if value is None:
        raise ValueError("expected an array of numbers")
    try:
        return np.asarray(value, np.float64)
    except OverflowError as error:
        raise ValueError(error) from None
