"""What the descent estimators do a row at a time. docs/streams.md describes it."""

import math
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from steepest.errors import warn
from steepest.estimators.base import Classifier, Estimator, Regressor, has_probabilities
from steepest.model.fitted import Model
from steepest.objective.families import Logistic
from steepest.rows.alignment import refuse_misaligned
from steepest.rows.arrays import as_matrix, as_offset, as_target, as_vector, as_weights
from steepest.rows.block import Block
from steepest.rows.frames import column_labels, column_names
from steepest.streams.drift import Drift, DriftWarning
from steepest.types import Array


class Online(Estimator):
    # Rows change a `Stream` in place; the model is read from it when it is asked for.
    _stream: Any = None
    _learning = False
    """The stream has this estimator's present parameters."""

    @property
    def model_(self) -> Model:
        """Everything that was learned, as one immutable object."""
        return super().model_ if self._stream is None else self._stream.model

    @property
    def drift_(self) -> Drift:
        """Recent rows against those that the model started from: see `Drift`."""
        return (self._stream or self._opened()).drift

    def learn_one(
        self,
        x: Any,
        y: Any,
        *,
        sample_weight: float = 1.0,
        learning_rate: Any = None,
        offset: float | None = None,
    ) -> Self:
        """Learn from one row: a sequence, an array or a dict. A bad row raises and changes nothing.

        A number for `learning_rate` makes this one step the textbook's.
        """
        if self._learning:
            alarm = self._stream.learn_one(x, y, sample_weight, offset, learning_rate)
            if alarm is not None:
                warn(alarm, DriftWarning)
            return self
        stream = self._configured()
        return self._keep(stream, stream.learn_one(x, y, sample_weight, offset, learning_rate))

    def __sklearn_is_fitted__(self) -> bool:
        return self._stream is not None or super().__sklearn_is_fitted__()

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_model":
            self.__dict__.pop("_stream", None)
        if name == "_model" or name in self._parameters:
            self.__dict__.pop("_learning", None)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop("_learning", None)
        if stream := state.pop("_stream", None):
            state["_model"] = stream.model
        return state

    @property
    def _fitted_settings(self) -> Any:
        return (self._stream or self._model).settings

    def _partial_fit(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, classes: Any = None
    ) -> Self:
        refuse_misaligned(X=X, y=y, sample_weight=sample_weight, offset=offset)
        stream = self._stream if self._learning else self._configured()
        matrix = as_matrix(X)
        # Reading the model costs as much as a dense row, which sparse ones must not pay.
        if stream.n_rows and (column_labels(X) or matrix.shape[1] != stream.keys.width):
            self.model_.checked(self._same_columns(X))
        n_rows = matrix.shape[0]
        y = as_vector(y, "y", n_rows) if self._classifies else as_target(y, n_rows)
        block = Block(
            matrix, y, as_weights(sample_weight, n_rows), offset=as_offset(offset, n_rows)
        )
        classes = None if classes is None else as_vector(classes, "classes")
        return self._keep(stream, stream.learn(block, column_names(X), classes))

    def _configured(self) -> Any:
        from steepest.streams.stream import Stream  # It loads Numba, which predict does without.

        settings: Any = self._settings()
        fitted = self.__sklearn_is_fitted__()
        return Stream(settings, self.model_.of_one_target("A stream") if fitted else None)

    def _opened(self) -> Any:
        """A stream to read from, which stands for the fitted model until it learns."""
        from steepest.streams.stream import Stream

        model: Any = self.model_.of_one_target("A stream")
        self._stream = Stream(model.settings, model)
        return self._stream

    def _keep(self, stream: Any, alarm: str | None) -> Self:
        if stream.n_rows:
            self._stream, self._learning = stream, True
        if alarm is not None:
            warn(alarm, DriftWarning)
        return self


class OnlineRegressor(Online, Regressor):
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """`learn_one` over the rows. If any is bad, it raises and none is learned."""
        return self._partial_fit(X, y, sample_weight, offset)

    def predict_one(self, x: Any, offset: float | None = None) -> float:
        """The predicted target of one row: a sequence, an array or a dict."""
        return (self._stream or self._opened()).prediction(x, offset)


class OnlineClassifier(Online, Classifier):
    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return self._stream.classes.labels if self._stream else super().classes_

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, offset: Any = None
    ) -> Self:
        """`learn_one` over the rows. If any is bad, it raises and none is learned.

        `classes` makes labels known before their first row. Others may still turn up.
        """
        return self._partial_fit(X, y, sample_weight, offset, classes)

    def predict_one(self, x: Any, offset: float | None = None) -> Any:
        """The predicted label of one row: a sequence, an array or a dict."""
        stream = self._stream or self._opened()
        scores, classes = stream.scores(x, offset), stream.classes.labels
        return classes[scores.argmax() if len(scores) > 1 else -1 if scores.item() > 0 else 0]

    @available_if(has_probabilities)
    def predict_proba_one(self, x: Any, offset: float | None = None) -> Array:
        """One row's probability for each of `classes_`."""
        stream = self._stream or self._opened()
        scores, count = stream.scores(x, offset), len(stream.classes)
        if count != 2:
            return Logistic().probabilities(scores[None])[0] if count > 2 else np.ones(1)
        z = scores.item()  # Two numbers are far quicker without NumPy.
        odds = math.exp(-abs(z))
        pair = odds / (1 + odds), 1 / (1 + odds)
        return np.array(pair if z > 0 else pair[::-1])
