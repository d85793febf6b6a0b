"""Linear models by gradient descent: no tuning, no silent wrong answer.

Public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from steepest import metrics, plots
    from steepest.diagnostics.sweep import sweep
    from steepest.errors import DivergenceError
    from steepest.estimators import (
        ConvergenceWarning,
        GDClassifier,
        GDRegressor,
        LinearClassifier,
        LinearRegressor,
        Perceptron,
    )
    from steepest.loading import load
    from steepest.solvers.curvature import curvature
    from steepest.streams.drift import DriftWarning
    from steepest.tables.fitting import fit

__all__ = [
    "ConvergenceWarning",
    "DivergenceError",
    "DriftWarning",
    "GDClassifier",
    "GDRegressor",
    "LinearClassifier",
    "LinearRegressor",
    "Perceptron",
    "curvature",
    "fit",
    "load",
    "metrics",
    "plots",
    "sweep",
]

_HOMES = {
    "DivergenceError": "errors",
    "DriftWarning": "streams.drift",
    "curvature": "solvers.curvature",
    "fit": "tables.fitting",
    "load": "loading",
    "sweep": "diagnostics.sweep",
}


def __getattr__(name: str) -> Any:
    if name in ("metrics", "plots"):
        return import_module(f"steepest.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("steepest")
    if name in __all__:
        return getattr(import_module(f"steepest.{_HOMES.get(name, 'estimators')}"), name)
    raise AttributeError(f"module 'steepest' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
