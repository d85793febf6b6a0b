"""The scikit-learn estimators: the only code that imports scikit-learn."""

from steepest.estimators.descent import GDClassifier, GDRegressor, Perceptron
from steepest.estimators.direct import LinearClassifier, LinearRegressor

__all__ = ["GDClassifier", "GDRegressor", "LinearClassifier", "LinearRegressor", "Perceptron"]
