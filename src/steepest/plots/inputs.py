"""What users hand to a plot, as models, runs and rows."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from steepest.model.fitted import Model
from steepest.model.weights import model_of
from steepest.rows.alignment import refuse_misaligned
from steepest.rows.arrays import as_matrix, as_target, as_vector, as_weights
from steepest.rows.block import Block
from steepest.rows.frames import column_names, with_columns
from steepest.rows.labels import encode_labels
from steepest.solvers.results import History
from steepest.types import Array


def block_of(model: Model, X: Any, y: Any, sample_weight: Any = None) -> Block:
    """Labelled rows in the model's terms: its columns in its order, and classes as numbers."""
    refuse_misaligned(X=X, y=y, sample_weight=sample_weight)
    if model.names and (given := column_names(X)):
        if missing := [name for name in model.names if name not in given]:
            raise ValueError(f"X lacks the model's column {missing[0]!r}.")
        X = with_columns(X, [given.index(name) for name in model.names])
    matrix = as_matrix(X)
    n_rows, n_columns = matrix.shape
    if n_columns != model.n_columns:
        raise ValueError(f"X has {n_columns} columns, and the model has {model.n_columns}.")
    if model.classes is not None:
        known, (seen, codes) = model.classes.tolist(), encode_labels(as_vector(y, "y", n_rows))
        if unknown := [label for label in seen.tolist() if label not in known]:
            raise ValueError(f"y has the label {unknown[0]!r}; the model's classes are {known}.")
        y = np.array([known.index(label) for label in seen.tolist()])[codes.astype(np.intp)]
    block = Block(matrix, as_target(y, n_rows), as_weights(sample_weight, n_rows))
    block.refuse_non_finite(model.names)
    return block


def history_of(model: Model) -> History:
    if model.history is None:
        raise ValueError(
            f"This plot needs the history of a descent, and this {model.estimator_name} has none. "
            "Call fit on a GDRegressor, a GDClassifier or a Perceptron."
        )
    return model.history


def with_one_output(model: Model) -> Model:
    if len(model.coef) > 1:
        raise ValueError(
            f"This plot shows one set of weights, and a model of {len(model.coef)} classes has one "
            "for each. plots.loss and plots.boundary take it."
        )
    return model


def named_runs(runs: Any) -> dict[str, Model]:
    """One run, a list of runs or a dict of them by name. A list is named by what differs."""
    if not isinstance(runs, Mapping | list | tuple):
        runs = [runs]
    if not runs:
        raise ValueError("There is no run to plot; give a fitted model, or a list or dict of them.")
    if isinstance(runs, Mapping):
        return {str(name): model_of(run) for name, run in runs.items()}
    models = list(map(model_of, runs))
    settings = [asdict(model.settings) for model in models]
    differing = [key for key in settings[0] if len({repr(each.get(key)) for each in settings}) > 1]
    names = [
        ", ".join(f"{key}={each.get(key)}" for key in differing) or model.report.method
        for model, each in zip(models, settings, strict=True)
    ]
    if len(set(names)) < len(names):
        names = [f"run {number}" for number in range(1, len(names) + 1)]
    return dict(zip(names, models, strict=True))


@dataclass(frozen=True, eq=False)
class Path:
    """The weights that a run went through, from its start."""

    weights: Array
    """Steps × outputs × (1 + columns), in raw units."""
    epochs: Array
    """When each was reached. The updates of an epoch are spread evenly over it."""

    @classmethod
    def of(cls, model: Model) -> Self:
        history = history_of(model)
        if "coef" not in history:
            raise ValueError(
                "This plot needs the weights along the way. Fit with keep_path='epoch', or with "
                "keep_path='update' for every step."
            )
        outputs, epoch = len(model.coef), history["epoch"].astype(np.intp)
        intercept = np.append(history["start_intercept"], history["intercept"])
        coef = np.append(history["start_coef"], history["coef"])
        weights = np.dstack([intercept.reshape(-1, outputs), coef.reshape(-1, *model.coef.shape)])
        later = np.searchsorted(epoch, epoch, "right") - np.arange(1, len(epoch) + 1)
        return cls(weights, np.append(0, epoch - later / np.bincount(epoch)[epoch]))

    def after(self, epoch: float) -> Array:
        """The weights when that many epochs had passed."""
        return self.weights[np.searchsorted(self.epochs, epoch, "right") - 1]
