"""What pages and plots ask of a model: its weights by name, and by the size of their effect."""

from typing import Any

import numpy as np

from steepest.model.fitted import Model
from steepest.types import Array


def model_of(fitted: Any) -> Model:
    """The model inside an estimator or a table model."""
    # An unfitted estimator's own error says more than that it has no such attribute.
    model = fitted.model_ if hasattr(type(fitted), "model_") else getattr(fitted, "model", fitted)
    if not isinstance(model, Model):
        raise ValueError(
            f"A plot takes a fitted estimator or the model that steepest.fit returns; got "
            f"{type(fitted).__name__}."
        )
    return model.of_one_target("A plot")


def weight_names(model: Model) -> list[str]:
    """A name for each of [intercept, *coef]."""
    return ["intercept", *(model.names or (f"x{j}" for j in range(model.n_columns)))]


def largest_effects(model: Model, most: int) -> Array:
    """The columns whose usual spread moves a score most, from the largest down."""
    return np.argsort(-_effects(model).max(axis=0), kind="stable")[:most]


def largest_weights(model: Model, most: int) -> tuple[Array, ...]:
    """The same for single slopes, as their outputs and their columns."""
    order = np.argsort(-_effects(model), axis=None, kind="stable")
    return np.unravel_index(order[:most], model.coef.shape)


def _effects(model: Model) -> Array:
    return np.abs(model.coef * model.frame.x_scale)
