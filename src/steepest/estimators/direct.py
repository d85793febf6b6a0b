"""The estimators that take the quickest route. docs/estimators.md describes every parameter."""

from collections.abc import Callable
from typing import Any, Self

from steepest.estimators.base import Classifier, Estimator, Regressor, fitted
from steepest.fitting import fit_problem
from steepest.parameters import Classification, Iterations, Regression
from steepest.parameters.declaration import configurable
from steepest.settings import Direct
from steepest.streams.least_squares import extend


class Solving(Estimator):
    _settings_type = Direct

    path_ = fitted(
        lambda model: model.path, "The penalties tried.", "with l1='cv' or l2='cv'", list
    )

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, clusters: Any = None
    ) -> Self:
        """Find the optimum, to within `tol`. An offset is added to each row's score, and `clusters`
        has one or two ids for each row."""
        return self._adopt(
            fit_problem(self._problem(X, y, sample_weight, offset, clusters)), offset
        )


class _NotLeastSquares(ValueError, AttributeError):
    pass


class _OfLeastSquares:
    """A method that other losses lack, as `hasattr` tells scikit-learn's wrappers."""

    def __init__(self, method: Callable) -> None:
        self._method = method

    def __get__(self, estimator: Any, owner: type | None = None) -> Callable:
        if estimator is not None and estimator.loss != "squared":
            raise _NotLeastSquares(
                f"An exact {self._method.__name__} needs the squared loss, since the rows are not "
                "kept. Use fit, or GDRegressor's partial_fit."
            )
        return self._method.__get__(estimator, owner)


@configurable
class LinearRegressor(Solving, Regressor, Regression, Iterations):
    """Least squares, ridge, lasso, robust regression or a generalized linear model, directly.

    >>> model = LinearRegressor().fit([[1], [2], [3], [4]], [3, 5, 7, 9])
    >>> model.intercept_, model.coef_
    (1.0, array([2.]))
    """

    rank_ = fitted(lambda model: model.spectrum[0], "Of the centred and scaled columns.")
    singular_values_ = fitted(lambda model: model.spectrum[1], "Of the same, largest first.")

    @_OfLeastSquares
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Become the exact fit of these rows and all before them, those of `fit` included."""
        before = self.model_ if self.__sklearn_is_fitted__() else None
        if before:
            before.require_offset(offset)
            X = before.checked(self._same_columns(X))
        return self._adopt(extend(before, self._problem(X, y, sample_weight, offset)), offset)


@configurable
class LinearClassifier(Solving, Classifier, Classification, Iterations):
    """Logistic regression, or a linear support vector machine, by Newton's method.

    >>> LinearClassifier().fit([[1], [2], [3], [4]], [0, 0, 1, 1]).predict_proba([[2.5]]).round(3)
    array([[0.5, 0.5]])
    """
