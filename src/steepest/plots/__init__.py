"""Figures and animations of fits. docs/plots.md shows each one.

A plot takes an estimator or the model that `steepest.fit` returns. It draws on `ax`, or on a new
figure, returns the axes and never calls `show`. Matplotlib loads with the first one, so a
notebook's tables do without it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from steepest.plots.animations import Animation as Animation
    from steepest.plots.animations import animate_boundary as animate_boundary
    from steepest.plots.animations import animate_loss as animate_loss
    from steepest.plots.animations import animate_paths as animate_paths
    from steepest.plots.boundaries import boundary as boundary
    from steepest.plots.contours import paths as paths
    from steepest.plots.curves import calibration as calibration
    from steepest.plots.curves import precision_recall as precision_recall
    from steepest.plots.curves import roc as roc
    from steepest.plots.descent import gradient_norm as gradient_norm
    from steepest.plots.descent import loss as loss
    from steepest.plots.descent import mistakes as mistakes
    from steepest.plots.descent import parameters as parameters
    from steepest.plots.effects import effect as effect
    from steepest.plots.fitted import coefficients as coefficients
    from steepest.plots.fitted import penalty_path as penalty_path
    from steepest.plots.rates import sweep as sweep
    from steepest.plots.regression import predicted as predicted
    from steepest.plots.regression import residuals as residuals
    from steepest.plots.streams import drift as drift

_NAMES = {
    "animations": ("Animation", "animate_boundary", "animate_loss", "animate_paths"),
    "boundaries": ("boundary",),
    "contours": ("paths",),
    "curves": ("calibration", "precision_recall", "roc"),
    "descent": ("gradient_norm", "loss", "mistakes", "parameters"),
    "effects": ("effect",),
    "fitted": ("coefficients", "penalty_path"),
    "rates": ("sweep",),
    "regression": ("predicted", "residuals"),
    "streams": ("drift",),
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
