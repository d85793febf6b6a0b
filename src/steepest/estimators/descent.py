"""The estimators that descend. docs/estimators.md describes every parameter."""

from typing import Any, Self

from steepest.estimators.base import Estimator, fitted
from steepest.estimators.online import OnlineClassifier, OnlineRegressor
from steepest.fitting import Start, fit_problem
from steepest.fitting.validation import with_validation
from steepest.parameters import Classification, ClassWeights, Mistakes, Regression, Scaling, Steps
from steepest.parameters.declaration import configurable
from steepest.settings import Descent, PerceptronSettings


class Descending(Estimator):
    history_ = fitted(lambda model: model.history, "An entry for each epoch.", "after fit", list)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        coef_init: Any = None,
        intercept_init: Any = None,
        *,
        offset: Any = None,
        clusters: Any = None,
        validation: Any = None,
    ) -> Self:
        """Fit from the given raw weights, or from zero in the coordinates of the objective.

        `validation` is (X, y), which `sample_weight` and `offset` may follow: other rows, whose
        loss the history also keeps.
        """
        problem = self._problem(X, y, sample_weight, offset, clusters)
        problem = with_validation(problem, validation, offset)
        return self._adopt(fit_problem(problem, Start(coef_init, intercept_init)), offset)


@configurable
class GDRegressor(Descending, OnlineRegressor, Regression, Steps):
    """Linear regression by batch, mini-batch or stochastic gradient descent.

    By default it chooses its own steps, and stops when it has proven that it is within `tol` of
    the optimum. A number for `learning_rate` gives the textbook algorithm, exactly.

    >>> model = GDRegressor().fit([[1], [2], [3], [4]], [3, 5, 7, 9])
    >>> model.coef_.round(3), model.report_.converged
    (array([2.]), True)
    """

    _settings_type = Descent


@configurable
class GDClassifier(Descending, OnlineClassifier, Classification, Steps):
    """Logistic regression, or a linear support vector machine, by gradient descent.

    The steps, the stopping rules and the report are those of `GDRegressor`.

    >>> GDClassifier().fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"]).predict([[5]])
    array(['yes'], dtype='<U3')
    """

    _settings_type = Descent


@configurable
class Perceptron(Descending, OnlineClassifier, Mistakes, Scaling, ClassWeights):
    """Rosenblatt's perceptron: a step for each row that is wrong, until none is.

    Where the classes do not separate, it warns and keeps the best weights that it saw.

    >>> Perceptron().fit([[1], [2], [3], [4]], [0, 0, 1, 1]).report_.reason
    'no_mistakes'
    """

    _settings_type = PerceptronSettings
