"""The estimators that take the quickest route. docs/estimators.md describes every parameter."""

from typing import Any, Self

from steepest.errors import warn_if_short
from steepest.estimators.base import Classifier, Estimator, Regressor, fitted
from steepest.settings import CLASSIFIER_L2, CLASSIFIER_LOSS, Direct
from steepest.streams.least_squares import extend


class Solving(Estimator):
    _settings_type = Direct

    path_ = fitted(lambda model: model.path, "The penalties tried.", "with l1='cv' or l2='cv'")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the optimum, to within `tol`."""
        return self._fit(X, y, sample_weight)


class LinearRegressor(Solving, Regressor):
    """Least squares, ridge, lasso, elastic net or Huber regression, solved directly.

    >>> model = LinearRegressor().fit([[1], [2], [3], [4]], [3, 5, 7, 9])
    >>> model.intercept_, model.coef_
    (1.0, array([2.]))
    """

    rank_ = fitted(lambda model: model.spectrum[0], "Of the centred and scaled columns.")
    singular_values_ = fitted(lambda model: model.spectrum[1], "Of the same, largest first.")

    def __init__(
        self,
        *,
        loss: str = Direct.loss,
        l1: float | str = Direct.l1,
        l2: float | str = Direct.l2,
        delta: float | str = Direct.delta,
        tol: float = Direct.tol,
        max_iter: int = Direct.max_iter,
        standardize: bool = Direct.standardize,
        fit_intercept: bool = Direct.fit_intercept,
    ) -> None:
        self.loss = loss
        self.l1 = l1
        self.l2 = l2
        self.delta = delta
        self.tol = tol
        self.max_iter = max_iter
        self.standardize = standardize
        self.fit_intercept = fit_intercept

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Become the exact fit of these rows and all before them, those of `fit` included."""
        before = self.model_ if self.__sklearn_is_fitted__() else None
        if before:
            X = before.checked(self._same_columns(X))
        model = extend(before, self._problem(X, y, sample_weight))
        warn_if_short(model.report)
        self._model = model
        return self


class LinearClassifier(Solving, Classifier):
    """Logistic regression, or a linear support vector machine, by Newton's method.

    >>> LinearClassifier().fit([[1], [2], [3], [4]], [0, 0, 1, 1]).predict_proba([[2.5]]).round(3)
    array([[0.5, 0.5]])
    """

    def __init__(
        self,
        *,
        loss: str = CLASSIFIER_LOSS,
        l1: float | str = Direct.l1,
        l2: float | str = CLASSIFIER_L2,
        class_weight: Any = Direct.class_weight,
        tol: float = Direct.tol,
        max_iter: int = Direct.max_iter,
        standardize: bool = Direct.standardize,
        fit_intercept: bool = Direct.fit_intercept,
    ) -> None:
        self.loss = loss
        self.l1 = l1
        self.l2 = l2
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.standardize = standardize
        self.fit_intercept = fit_intercept
