"""What the five estimators share: checking input, holding a model and showing it."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from steepest.errors import warn
from steepest.estimators.display import Displayed
from steepest.estimators.scores import accuracy, r2
from steepest.fitting import Problem
from steepest.inference.summary import Summary
from steepest.inference.wald import WaldTest
from steepest.model import file as modelfile
from steepest.model.fitted import Model
from steepest.objective.families import FAMILIES, loss_names
from steepest.parameters.declaration import defaults
from steepest.rows.alignment import refuse_misaligned
from steepest.rows.arrays import as_matrix, as_offset, as_targets, as_vector, as_weights
from steepest.rows.base import MemoryRows
from steepest.rows.cluster import is_dask
from steepest.rows.frames import column_labels, column_names, is_frame
from steepest.rows.labels import encode_clusters, encode_labels
from steepest.settings import Settings
from steepest.types import Array


class Unavailable(AttributeError, ValueError):
    """A fitted attribute that this model does not have. The message says why."""


def fitted(
    read: Callable[[Model], Any], doc: str, needs: str = "", each: Callable | None = None
) -> Any:
    """A fitted attribute that is read from the model. It exists unless that gives None.

    With several targets, `each` makes it from a list of their own values.
    """

    def read_all(model: Model) -> Any:
        if not (each and model.targets):
            return read(model)
        values = list(map(read, model.targets))
        return None if values[0] is None else each(values)

    def get(self: "Estimator") -> Any:
        model = self.model_
        try:
            value = read_all(model)
        except ValueError as error:
            raise Unavailable(str(error)) from None
        if value is None:
            raise Unavailable(f"This attribute exists only {needs}.")
        return value

    return property(get, doc=doc)


class Estimator(Displayed, BaseEstimator):
    _settings_type: ClassVar[type[Settings]]
    _classifies: ClassVar[bool]
    _parameters: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._parameters = tuple(defaults(cls))

    report_ = fitted(lambda model: model.report, "How the fit ended, and how near the optimum.")
    standardizer_ = fitted(
        lambda model: model.standardizer, "The coordinates of the objective.", each=list
    )
    n_iter_ = fitted(lambda model: model.n_iter, "Epochs of descent, or steps of a direct solver.")
    l1_ = fitted(lambda model: model.l1, "The l1 strength that was used.", each=np.array)
    l2_ = fitted(lambda model: model.l2, "The l2 strength that was used.", each=np.array)
    l2_factors_ = fitted(
        lambda model: np.ones(model.n_columns) if model.l2_factors is None else model.l2_factors,
        "The factor on `l2_` for each column.",
    )
    errors_ = fitted(Model.kind_of_errors, "classical, hc1, hc3, hac or clustered.", each=list)
    n_features_in_ = fitted(lambda model: model.n_columns, "The number of columns.")
    feature_names_in_ = fitted(
        lambda model: model.names and np.array(model.names, object),
        "The names of the columns.",
        "after a fit on a frame with named columns",
    )

    @property
    def model_(self) -> Model:
        """Everything that was fitted, as one immutable object."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._model

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The predicted target, or label, of each row. A fit with an offset needs one here too."""
        return self._apply(Model.predict, X, offset)

    def summary(self, level: float = 0.95, ratios: bool = False) -> Summary:
        """The coefficients, or odds or rate `ratios`, with errors, tests and intervals."""
        return self.model_.summary(level, ratios)

    def test(self, terms: Any) -> WaldTest:
        """The joint test that the coefficients with these names or column numbers are all 0."""
        return self.model_.of_one_target("A test").coefficients.test(terms)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, replacing the file atomically. `steepest.load` opens it."""
        modelfile.write(path, self.model_)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @classmethod
    def _restore(cls, model: Model) -> Self:
        estimator = cls(**{name: getattr(model.settings, name) for name in cls._parameters})
        estimator._model = model
        return estimator

    def _adopt(self, model: Model, offset: Any) -> Self:
        model.warn()
        self._model = model if offset is None else replace(model, has_offset=True)
        return self

    def _problem(
        self, X: Any, y: Any, sample_weight: Any, offset: Any = None, clusters: Any = None
    ) -> Problem:
        settings = self._settings()
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if getattr(y, "shape", ())[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected; using its column."
            warn(message, DataConversionWarning)
        problem = partial(
            Problem, settings=settings, names=column_names(X), clustered=clusters is not None
        )
        if is_dask(X):
            from steepest.rows.cluster.inputs import rows_of
            from steepest.rows.cluster.rows import refuse_serial

            refuse_serial(settings)
            spread, classes = rows_of(X, y, sample_weight, self._classifies, offset, clusters)
            return problem(
                spread, classes=classes, n_targets=np.shape(y)[1] if np.ndim(y) == 2 else 1
            )
        refuse_misaligned(X=X, y=y, sample_weight=sample_weight, offset=offset, clusters=clusters)
        matrix = as_matrix(X)
        n_rows = matrix.shape[0]
        weight, classes = as_weights(sample_weight, n_rows), None
        if self._classifies:
            classes, y = encode_labels(as_vector(y, "y", n_rows), weight)
        cluster = None if clusters is None else encode_clusters(clusters, n_rows)[1]
        y = as_targets(y, n_rows)
        rows = MemoryRows.of(matrix, y, weight, offset=as_offset(offset, n_rows), cluster=cluster)
        return problem(rows, classes=classes, n_targets=y.size // n_rows)

    def _apply(self, method: Callable[..., Any], X: Any, offset: Any) -> Any:
        """A method of the model on X; lazily, if X is a Dask collection."""
        model = self.model_
        if not is_dask(X):
            refuse_misaligned(X=X, offset=offset)
            return method(model, self._same_columns(X), offset=offset)
        from steepest.rows.cluster.outputs import lazily

        self._same_columns(X._meta)
        return lazily(partial(method, model), X, offset)

    def _settings(self) -> Settings:
        values = {name: getattr(self, name) for name in self._parameters}
        if "loss" in values and values["loss"] not in (
            allowed := loss_names(classes=self._classifies)
        ):
            raise ValueError(
                f"{type(self).__name__} takes the loss {' or '.join(map(repr, allowed))}; "
                f"got {values['loss']!r}."
            )
        if isinstance(values.get("random_state"), np.random.RandomState | np.random.Generator):
            values["random_state"] = int(values["random_state"].random() * 2**53)
        if isinstance(values.get("class_weight"), dict):
            values["class_weight"] = dict(values["class_weight"])
        return self._settings_type(**values)

    @property
    def _several(self) -> bool:
        return bool(self.model_.targets)

    @property
    def _fitted_settings(self) -> Any:
        return self.model_.settings

    def _same_columns(self, X: Any) -> Any:
        """X, once its column names are seen to be those of the fit, in the same order."""
        model, labels = self.model_, column_labels(X)
        given, numbers = tuple(map(str, labels)), tuple(map(str, range(model.n_columns)))
        fitted = model.names or numbers
        # Numbers name the same columns only in a shuffle of them.
        comparable = (model.names and given != numbers) or set(given) == set(fitted)
        if not given or given == fitted or not comparable:
            return X
        if model.names and is_frame(X) and hasattr(X, "to_numpy") and tuple(labels) == given:
            validate_data(self, X, reset=False, skip_check_array=True)  # scikit-learn's own words
        raise ValueError(
            f"X has the columns {labels}, but the fit had {list(fitted)}. They must be the same, "
            "in the same order; to go by position, pass an array."
        )


class Regressor(RegressorMixin, Estimator):
    _classifies = False

    coef_ = fitted(
        lambda model: model.coef[0], "A slope for each column, in raw units.", each=np.array
    )
    intercept_ = fitted(lambda model: float(model.intercept[0]), "In raw units.", each=np.array)
    coef_se_ = fitted(
        lambda model: model.standard_errors()[0, 1:], "NaN where not determined.", each=np.array
    )
    intercept_se_ = fitted(
        lambda model: float(model.standard_errors()[0, 0]), "In raw units.", each=np.array
    )
    delta_ = fitted(
        lambda model: model.delta, "In the target's units.", "for the Huber loss", np.array
    )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        if (loss := getattr(self, "loss", None)) in list(FAMILIES):
            tags.target_tags.positive_only = not FAMILIES[loss]().admits(-np.ones(1))[0]
        return tags

    def predict_interval(
        self, X: Any, level: float = 0.95, offset: Any = None
    ) -> tuple[Array, Array]:
        """(low, high), between which each new row's target falls with probability `level`."""
        return self._apply(partial(Model.predict_interval, level=level), X, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R², as in scikit-learn."""
        if not is_dask(X):
            refuse_misaligned(X=X, y=y, sample_weight=sample_weight)
        return r2(y, self.predict(X, offset), sample_weight)


def has_probabilities(estimator: "Classifier") -> bool:
    source = estimator._fitted_settings if estimator.__sklearn_is_fitted__() else estimator
    name = getattr(source, "loss", "perceptron")
    if not (name in list(FAMILIES) and FAMILIES[name].has_probabilities):
        raise AttributeError(f"The loss {name!r} gives no probabilities; 'logistic' does.")
    return True


class Classifier(ClassifierMixin, Estimator):
    _classifies = True

    classes_ = fitted(lambda model: model.classes, "The labels, sorted.")
    coef_ = fitted(lambda model: model.coef, "Raw slopes: one row, or one for each of 3+ classes.")
    intercept_ = fitted(lambda model: model.intercept, "One for each row of `coef_`.")
    coef_se_ = fitted(lambda model: model.standard_errors()[:, 1:], "NaN where not determined.")
    intercept_se_ = fitted(lambda model: model.standard_errors()[:, 0], "In raw units.")

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """Each row's score for the second of two classes, or for each of three or more."""
        scores = self._apply(Model.scores, X, offset)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @available_if(has_probabilities)
    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """Each row's probability for each of `classes_`."""
        return self._apply(Model.predict_proba, X, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of the rows that get their own label, as in scikit-learn."""
        if not is_dask(X):
            refuse_misaligned(X=X, y=y, sample_weight=sample_weight)
        return accuracy(y, self._apply(_winners, X, offset), self.classes_, sample_weight)


def _winners(model: Model, X: Any, offset: Any) -> Array:
    return model.settings.family.predict(model.scores(X, offset))
