"""The ends of a positive semidefinite matrix's spectrum, from products with it."""

from collections.abc import Callable

import numpy as np

from steepest.types import Array

# An eigenvalue's error is about the square of its vector's residual.
_ENOUGH = 1e-8


def extreme_eigenvalues(
    times: Callable[[Array], Array], shape: tuple[int, ...], steps: int
) -> tuple[float, float]:
    """The smallest eigenvalue that is not zero and the largest, by Lanczos's method.

    Both are approached from within. The largest settles in some tens of steps; the smallest
    needs about √condition.
    """
    start = np.random.default_rng(0).standard_normal(shape)
    # Starting in the matrix's range keeps the null space out, but for rounding.
    vector = times(start).ravel()
    steps = min(steps, vector.size, max(2**24 // vector.size, 30))
    basis, small = np.empty((steps, vector.size)), np.zeros((steps, steps))
    ends = 0.0, 0.0
    for k in range(steps):
        length = np.linalg.norm(vector)
        if not length > 1e-13 * ends[1]:
            break
        basis[k] = vector / length
        vector = times(basis[k].reshape(start.shape)).ravel()
        small[k, : k + 1] = basis[: k + 1] @ vector
        for _ in range(2):
            vector -= (basis[: k + 1] @ vector) @ basis[: k + 1]
        values, vectors = np.linalg.eigh(small[: k + 1, : k + 1])
        # A value that the start had no part in grew out of rounding in the null space.
        real = np.flatnonzero((np.abs(vectors[0]) > 1e-11) & (values > 1e-13 * values[-1]))
        if not len(real):
            break
        ends = float(values[real[0]]), float(values[-1])
        errors = np.linalg.norm(vector) * np.abs(vectors[-1, [real[0], -1]])
        if (errors**2 <= _ENOUGH * np.square(ends)).all():
            break
    return ends
