"""Bad input gets an error that names the place and the cause, and the model stays as it was."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import is_classifier

from steepest import (
    DivergenceError,
    GDClassifier,
    GDRegressor,
    LinearClassifier,
    LinearRegressor,
    Perceptron,
)

X = np.array([[0.0, 1], [1, 3], [2, 2], [5, 0], [6, 1], [7, 4]])
Y = np.array([0.0, 0, 0, 1, 1, 1])
ESTIMATORS = [GDRegressor, GDClassifier, Perceptron, LinearRegressor, LinearClassifier]


def spoiled(values, place, value):
    values = np.array(values)
    values[place] = value
    return values


BAD_FITS = {
    "6 rows but y has 5": (X, Y[:5]),
    "ragged: row 1 has 1": ([[1, 2], [3]], [0, 1]),
    "no rows": (X[:0], Y[:0]),
    "no columns": (X[:, :0], Y),
    "2-D table": (X[:, 0], Y),
    "NaN at row 4, column 1": (spoiled(X, (4, 1), np.nan), Y),
    "infinity at row 2, column 0": (sparse.csr_array(spoiled(X, (2, 0), -np.inf)), Y),
    "NaN at row 3, column 'b'": (pd.DataFrame(spoiled(X, (3, 1), np.nan), columns=["a", "b"]), Y),
    "y has NaN at row 5": (X, spoiled(Y, 5, np.nan)),
    "'n/a' at row 1, column 0": (spoiled(X.astype(object), (1, 0), "n/a"), Y),
    "target is constant|only one class": (X, 0 * Y),
    "negative at row 2": (X, Y, spoiled(np.ones(6), 2, -1)),
    "1e.308 at row 0": (X, Y, np.full(6, 1e308)),
    "zero for every row": (X, Y, np.zeros(6)),
}


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("message", BAD_FITS)
def test_a_refused_fit_keeps_the_model(estimator, message):
    model = estimator().fit(X, Y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.fit(*BAD_FITS[message])
    assert pickle.dumps(model) == before


def test_a_diverging_fit_keeps_the_model():
    model = GDRegressor().fit(X, Y)
    before = model.coef_.tolist()
    with pytest.raises(DivergenceError):
        model.set_params(learning_rate=50).fit(2 * X, Y)
    assert model.coef_.tolist() == before


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("learning_rate", 0),
        ("learning_rate", np.inf),
        ("learning_rate", "fast"),
        ("tol", -1),
        ("tol", np.nan),
        ("decay", -0.1),
        ("max_epochs", 0),
        ("batch_size", 0),
        ("batch_size", 2.5),
        ("l1", -1),
        ("stop", "never"),
    ],
)
def test_a_setting_out_of_range(name, value):
    with pytest.raises(ValueError, match=f"{name} must be .*; got {value!r}"):
        GDRegressor(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "cure"),
    [
        (GDRegressor(decay=0.1), "give learning_rate a number"),
        (GDRegressor(loss="logistic"), "takes the loss 'squared' or 'huber'"),
        (GDRegressor(loss="huber", delta=1e-300), "too small for a target"),
        (GDClassifier(l1="cv"), "LinearClassifier"),
        (LinearClassifier(class_weight={"cat": 2}), "the classes are"),
    ],
)
def test_a_combination_that_is_not_supported_says_what_would_work(model, cure):
    with pytest.raises(ValueError, match=cure):
        model.fit(X, Y)


@pytest.mark.parametrize("estimator", [e for e in ESTIMATORS if is_classifier(e())])
def test_a_continuous_target_is_sent_to_a_regressor(estimator):
    with pytest.raises(ValueError, match=r"continuous.*Regressor"):
        estimator().fit(X, Y + np.arange(6) / 7)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 2, 3]], "3 features, but .* 2"),
        ([[1, 2], [np.nan, 2]], "NaN at row 1, column 0"),
        ([[1, 2], [1e308, 0]], "row 1 overflows"),
    ],
)
def test_a_refused_prediction(estimator, rows, message):
    with pytest.raises(ValueError, match=message):
        estimator().fit(X / 1000, Y).predict(rows)


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_nan_is_found_in_a_column_whose_coefficient_is_zero(store):
    model = LinearRegressor(l1=2).fit(X, Y)
    with pytest.raises(ValueError, match="NaN at row 4, column 1"):
        model.predict(store(spoiled(X, (4, 1), np.nan)))
