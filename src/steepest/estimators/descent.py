"""The estimators that descend. docs/estimators.md describes every parameter."""

from typing import Any, Self

from steepest.estimators.base import Estimator, fitted
from steepest.estimators.online import OnlineClassifier, OnlineRegressor
from steepest.fitting import Start
from steepest.settings import CLASSIFIER_L2, CLASSIFIER_LOSS, Descent, PerceptronSettings


class Descending(Estimator):
    history_ = fitted(lambda model: model.history, "An entry for each epoch.", "after fit")

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        coef_init: Any = None,
        intercept_init: Any = None,
    ) -> Self:
        """Fit from the given raw weights, or from zero in the coordinates of the objective."""
        return self._fit(X, y, sample_weight, Start(coef_init, intercept_init))


class GDRegressor(Descending, OnlineRegressor):
    """Linear regression by batch, mini-batch or stochastic gradient descent.

    By default it chooses its own steps, and stops when it has proven that it is within `tol` of
    the optimum. A number for `learning_rate` gives the textbook algorithm, exactly.

    >>> model = GDRegressor().fit([[1], [2], [3], [4]], [3, 5, 7, 9])
    >>> model.coef_.round(3), model.report_.converged
    (array([2.]), True)
    """

    _settings_type = Descent

    def __init__(
        self,
        *,
        loss: str = Descent.loss,
        l1: float | str = Descent.l1,
        l2: float | str = Descent.l2,
        delta: float | str = Descent.delta,
        batch_size: int | None = Descent.batch_size,
        learning_rate: float | str = Descent.learning_rate,
        decay: float = Descent.decay,
        halve_every: int | None = Descent.halve_every,
        max_epochs: int = Descent.max_epochs,
        stop: str = Descent.stop,
        tol: float = Descent.tol,
        target_loss: float | None = Descent.target_loss,
        shuffle: bool = Descent.shuffle,
        random_state: Any = Descent.random_state,
        keep_path: str | None = Descent.keep_path,
        standardize: bool = Descent.standardize,
        fit_intercept: bool = Descent.fit_intercept,
    ) -> None:
        self.loss = loss
        self.l1 = l1
        self.l2 = l2
        self.delta = delta
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.decay = decay
        self.halve_every = halve_every
        self.max_epochs = max_epochs
        self.stop = stop
        self.tol = tol
        self.target_loss = target_loss
        self.shuffle = shuffle
        self.random_state = random_state
        self.keep_path = keep_path
        self.standardize = standardize
        self.fit_intercept = fit_intercept


class GDClassifier(Descending, OnlineClassifier):
    """Logistic regression, or a linear support vector machine, by gradient descent.

    The steps, the stopping rules and the report are those of `GDRegressor`.

    >>> GDClassifier().fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"]).predict([[5]])
    array(['yes'], dtype='<U3')
    """

    _settings_type = Descent

    def __init__(
        self,
        *,
        loss: str = CLASSIFIER_LOSS,
        l1: float | str = Descent.l1,
        l2: float | str = CLASSIFIER_L2,
        class_weight: Any = Descent.class_weight,
        batch_size: int | None = Descent.batch_size,
        learning_rate: float | str = Descent.learning_rate,
        decay: float = Descent.decay,
        halve_every: int | None = Descent.halve_every,
        max_epochs: int = Descent.max_epochs,
        stop: str = Descent.stop,
        tol: float = Descent.tol,
        target_loss: float | None = Descent.target_loss,
        shuffle: bool = Descent.shuffle,
        random_state: Any = Descent.random_state,
        keep_path: str | None = Descent.keep_path,
        standardize: bool = Descent.standardize,
        fit_intercept: bool = Descent.fit_intercept,
    ) -> None:
        self.loss = loss
        self.l1 = l1
        self.l2 = l2
        self.class_weight = class_weight
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.decay = decay
        self.halve_every = halve_every
        self.max_epochs = max_epochs
        self.stop = stop
        self.tol = tol
        self.target_loss = target_loss
        self.shuffle = shuffle
        self.random_state = random_state
        self.keep_path = keep_path
        self.standardize = standardize
        self.fit_intercept = fit_intercept


class Perceptron(Descending, OnlineClassifier):
    """Rosenblatt's perceptron: a step for each row that is wrong, until none is.

    Where the classes do not separate, it warns and keeps the best weights that it saw.

    >>> Perceptron().fit([[1], [2], [3], [4]], [0, 0, 1, 1]).report_.reason
    'no_mistakes'
    """

    _settings_type = PerceptronSettings

    def __init__(
        self,
        *,
        learning_rate: float | str = PerceptronSettings.learning_rate,
        decay: float = PerceptronSettings.decay,
        halve_every: int | None = PerceptronSettings.halve_every,
        max_epochs: int = PerceptronSettings.max_epochs,
        shuffle: bool = PerceptronSettings.shuffle,
        random_state: Any = PerceptronSettings.random_state,
        keep_path: str | None = PerceptronSettings.keep_path,
        average: bool = PerceptronSettings.average,
        class_weight: Any = PerceptronSettings.class_weight,
        standardize: bool = PerceptronSettings.standardize,
        fit_intercept: bool = PerceptronSettings.fit_intercept,
    ) -> None:
        self.learning_rate = learning_rate
        self.decay = decay
        self.halve_every = halve_every
        self.max_epochs = max_epochs
        self.shuffle = shuffle
        self.random_state = random_state
        self.keep_path = keep_path
        self.average = average
        self.class_weight = class_weight
        self.standardize = standardize
        self.fit_intercept = fit_intercept
