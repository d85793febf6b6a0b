"""What a user should know about the columns and the weights of any fit."""

from collections.abc import Sequence

import numpy as np

from steepest.errors import name_columns
from steepest.linalg.factor import INVOLVED
from steepest.objective.families import Family
from steepest.types import Array

_LIGHT_WEIGHTS = 0.2


def constant_columns(spread: Array, coef: Array, names: Sequence[str] | None) -> str | None:
    if spread.all():
        return None
    constant = np.flatnonzero((spread == 0) & ~coef.any(axis=0))
    if not len(constant):
        return None
    return f"Constant, so the coefficient is 0: {name_columns(constant, names)}."


def collinear_columns(null: Array | None, spread: Array, names: Sequence[str] | None) -> str | None:
    """From directions that the data does not determine, with a row for each column."""
    if null is None:
        return (
            "There are more columns than independent rows, so many models fit equally well and "
            "no coefficient is determined by the data. A penalty (l1 or l2) would choose one."
        )
    involved = np.flatnonzero((np.linalg.norm(null, axis=1) > INVOLVED) & (spread > 0))
    if not len(involved):
        return None
    return (
        f"Collinear, so the data does not determine their coefficients one by one: "
        f"{name_columns(involved, names)}. Predictions are not affected."
    )


def undetermined_beside_levels(null: Array, names: Sequence[str] | None) -> str | None:
    """From directions that the data does not determine, with a row for each column."""
    if not len(involved := np.flatnonzero(np.linalg.norm(null, axis=1) > INVOLVED)):
        return None
    return (
        f"Constant within the levels of an effect, or collinear beside them, and so not "
        f"determined: {name_columns(involved, names)}. Predictions are not affected."
    )


def nearly_collinear_columns(root: Array, names: Sequence[str] | None) -> str:
    """The columns that the others explain best, from a root of the inverse Hessian."""
    inflation = np.square(root).sum(axis=1)
    worst = np.flatnonzero(inflation > inflation.max() / 100)
    return name_columns(worst[np.argsort(-inflation[worst])], names)


def separating_columns(direction: Array, family: Family, names: Sequence[str] | None) -> str:
    size = np.abs(direction[:, 1:]).max(axis=0)
    columns = name_columns(np.argsort(-size, kind="stable")[: np.count_nonzero(size)], names)
    return (
        f"{family.separation.format(columns=columns)}, so there is no finite optimum: the longer "
        f"the fit runs, the larger these coefficients. {family.cure}."
    )


def all_slopes_zero(coef: Array, l1: float) -> str | None:
    if not l1 or coef.any():
        return None
    return f"l1={l1:g} is so strong that every slope is zero; the model predicts a constant."


def light_weights(weight: float, n_rows: int) -> str | None:
    if weight >= _LIGHT_WEIGHTS * n_rows:
        return None
    return (
        f"The weights add up to {weight:.4g} for {n_rows:,} rows. For l2='auto' that is "
        "the size of the table, so the prior is strong. Multiply them, or give l2 a number."
    )
