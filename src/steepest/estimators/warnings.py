"""Warnings are scikit-learn's own, so that the filters that users already have apply."""

import sys
import warnings

from sklearn.exceptions import ConvergenceWarning

__all__ = ["ConvergenceWarning", "warn"]


def warn(message: str, category: type[Warning] = ConvergenceWarning) -> None:
    """Warn at the nearest line that is not Steepest's own."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("steepest."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
