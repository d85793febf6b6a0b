"""The scikit-learn estimators."""

from sklearn.exceptions import ConvergenceWarning

from steepest.estimators.descent import GDClassifier, GDRegressor, Perceptron
from steepest.estimators.direct import LinearClassifier, LinearRegressor

__all__ = [
    "ConvergenceWarning",
    "GDClassifier",
    "GDRegressor",
    "LinearClassifier",
    "LinearRegressor",
    "Perceptron",
]
