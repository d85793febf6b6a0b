"""Type names that the whole package shares."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray

Matrix: TypeAlias = Any
"""Rows by columns: a 2-D array, a SciPy CSR matrix or a `Storage`."""

Progress: TypeAlias = Callable[[int, float], None]
"""Told the number and the loss of each epoch as it ends."""

EPSILON = float(np.finfo(np.float64).eps)
