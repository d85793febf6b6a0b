"""The curvature of least squares, which decides what learning rates can do."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steepest.objective.coordinates import Coordinates
from steepest.objective.families import Squared
from steepest.objective.optimizers import Optimizer, stable_limit
from steepest.parameters.ranges import Range
from steepest.passes.objective import Objective
from steepest.rows.arrays import as_matrix, as_weights
from steepest.rows.base import MemoryRows, Rows
from steepest.rows.frames import column_names
from steepest.rows.moments import Gram, Triangle, Variances
from steepest.rows.threads import serial_blas
from steepest.settings import Settings
from steepest.solvers.least_squares import NormalEquations

# Up to this many columns the Gram matrix is quicker than Lanczos' method, and exact.
EXACT_COLUMNS = 600


@dataclass(frozen=True)
class Curvature:
    """The ends of the spectrum of the Hessian (2/n)·AᵀA, with A = [1 X]."""

    largest: float
    smallest: float
    """The smallest eigenvalue that is not zero."""

    @property
    def condition(self) -> float:
        return self.largest / self.smallest

    @property
    def max_stable_rate(self) -> float:
        """Full-batch descent diverges above this rate."""
        return 2 / self.largest

    @property
    def best_rate(self) -> float:
        """The constant rate at which full-batch descent is quickest."""
        return 2 / (self.largest + self.smallest)

    def stable_rate(self, optimizer: str = "plain", momentum: float = 0.9) -> float:
        """Full batches diverge above this rate, plain or with "momentum" or "nesterov"."""
        return stable_limit(_linear_rule(optimizer, momentum)) / self.largest

    def best_setting(self, optimizer: str = "momentum") -> dict[str, float]:
        """The `learning_rate` and the `momentum` at which full batches are quickest.

        The epochs then grow with the root of the condition number (Lessard et al., 2016).
        """
        _linear_rule(optimizer, 0.0)
        if optimizer == "plain":
            return {"learning_rate": self.best_rate}
        if optimizer == "nesterov":
            root, rate = math.sqrt(3 * self.condition + 1), 4 / (3 * self.largest + self.smallest)
            return {"learning_rate": rate, "momentum": (root - 2) / (root + 2)}
        high, low = math.sqrt(self.largest), math.sqrt(self.smallest)
        return {
            "learning_rate": 4 / (high + low) ** 2,
            "momentum": ((high - low) / (high + low)) ** 2,
        }

    @property
    def figures(self) -> dict[str, float]:
        """All five, by name."""
        names = ("largest", "smallest", "condition", "max_stable_rate", "best_rate")
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return f"Curvature({', '.join(f'{name}={x:.6g}' for name, x in self.figures.items())})"


def _linear_rule(optimizer: str, momentum: float) -> Optimizer:
    Range("plain", "momentum", "nesterov").check("optimizer", optimizer)
    return Optimizer.named(optimizer, momentum)


def curvature(
    X: Any, standardize: bool = True, *, fit_intercept: bool = True, sample_weight: Any = None
) -> Curvature:
    """The curvature of the mean squared error on these columns, standardized or raw.

    Beyond 600 columns the figures come from Lanczos' method, and `smallest` can be too high when
    the condition number is above about 10,000.
    """
    matrix = as_matrix(X)
    n_rows = matrix.shape[0]
    rows = MemoryRows.of(matrix, np.zeros(n_rows), as_weights(sample_weight, n_rows))
    settings = Settings(standardize=standardize, fit_intercept=fit_intercept)
    with serial_blas, np.errstate(all="ignore"):
        found = curvature_of(rows, settings, column_names(X))
    if not found.largest:
        raise ValueError("X is zero everywhere, so without an intercept it has no curvature.")
    return found


def curvature_of(rows: Rows, settings: Settings, names: Any = None, steps: int = 400) -> Curvature:
    """The curvature in the coordinates in which `settings` state F."""
    intercept = settings.fit_intercept
    if rows.n_columns > EXACT_COLUMNS:
        return _by_lanczos(rows, settings, names, steps)
    for form in (Gram, Triangle):
        moments = form.of(rows, names).as_fitted(intercept)
        coordinates = Coordinates.of(moments, settings)
        equations = NormalEquations(moments, coordinates)
        if factor := equations.factor(rows=rows):
            break
    assert factor is not None

    # A has the singular values of [[1, offset], [0, R·stretch]], where RᵀR is the centred Gram.
    frame, stated = coordinates.frame, coordinates.stated
    stretch, offset = (
        frame.x_scale / stated.x_scale,
        (frame.x_mean - stated.x_mean) / stated.x_scale,
    )
    root, inverse = equations.root(factor)[:, :-1] * stretch, factor.root / stretch[:, None]
    if intercept:
        root = np.block([[1, offset], [np.zeros((len(root), 1)), root]])
        inverse = np.block([[1, -offset @ inverse], [np.zeros((len(inverse), 1)), inverse]])
    values = np.linalg.svd(root, compute_uv=False)
    # The inverse keeps the digits of the smallest value, however far the columns are from zero.
    whole = factor.rank == rows.n_columns
    smallest = 1 / np.linalg.norm(inverse, 2) if whole else values[factor.rank + intercept - 1]
    return Curvature(float(2 * values[0] ** 2), float(2 * smallest**2))


def _by_lanczos(rows: Rows, settings: Settings, names: Any, steps: int) -> Curvature:
    moments = Variances.of(rows, names).as_fitted(settings.fit_intercept)
    coordinates = Coordinates.of(moments, settings)
    objective = Objective(
        rows=rows,
        family=Squared(),
        penalty=coordinates.penalty(0, 0),
        coordinates=replace(coordinates, frame=coordinates.stated),
        weight=moments.weight,
        intercept=settings.fit_intercept,
    )
    smallest, largest = objective.extreme_curvatures(steps)
    return Curvature(largest, smallest)
