"""Rows on a Dask cluster. Dask is an extra, so this much works without it."""

from typing import Any


def is_dask(values: Any) -> bool:
    """Whether this is a Dask array, frame or series."""
    return hasattr(type(values), "to_delayed")  # xarray has the rest of their interface too.
