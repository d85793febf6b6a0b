"""Real tables and NIST's certified problems."""

import json
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from oracle import assert_optimal
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from steepest import GDClassifier, GDRegressor, LinearClassifier, LinearRegressor, Perceptron

# File, target, and the most epochs allowed in full batches and in small ones.
REGRESSIONS = {
    "longley": ("nist/Longley.csv", "y", 44, 12),
    "california": ("tables/california_housing.csv", "median_house_value", 44, 14),
    "wine": ("tables/winequality-red.csv", "quality", 44, 14),
    "diamonds": ("tables/diamonds.csv", "price", 44, 22),
    "ames": ("tables/AmesHousing.tsv", "SalePrice", 404, 410),
}
DIGITS = dict.fromkeys(
    ["Norris", "NoInt1", "NoInt2", "Longley", "Wampler1", "Wampler3", "Wampler4", "Wampler5"], 13
) | {"Pontius": 12.5, "Wampler2": 12.5, "Filip": 7}


@cache
def regression(folder, name):
    path, target, *_ = REGRESSIONS[name]
    frame = pd.read_csv(folder / path, sep={"wine": ";", "ames": "\t"}.get(name, ","))
    y = frame.pop(target).to_numpy(float)
    frame = pd.get_dummies(frame, dtype=float)
    return frame.fillna(frame.mean()).to_numpy(float), y


@cache
def classification(folder, name):
    """X, X_test, y, y_test."""
    if name in ("a9a", "text"):
        files = {"a9a": ("a9a", "a9a.t"), "text": ("text_small_train.dat", "text_small_test.dat")}
        width = 123 if name == "a9a" else 9947
        train, test = (
            load_svmlight_file(folder / "libsvm" / f, n_features=width) for f in files[name]
        )
        return train[0], test[0], train[1], test[1]
    file = {"spambase": "spambase", "letter": "letterdata", "adult": "adult-train"}[name]
    frame = pd.read_csv(folder / "tables" / f"{file}.csv", header=0 if name == "letter" else None)
    y = frame.pop(frame.columns[0 if name == "letter" else -1]).to_numpy()
    return train_test_split(pd.get_dummies(frame).to_numpy(float), y, random_state=0)


def nist(folder, name):
    facts = json.loads((folder / "nist" / "certified.json").read_text())[name]
    values = np.loadtxt(folder / "nist" / f"{name}.csv", delimiter=",", skiprows=1)
    X = values[:, 1:]
    if X.shape[1] == 1:
        X = X ** np.arange(1, facts["polynomial_degree"] + 1)
    return X, values[:, 0], facts


def digits(found, certified):
    """NIST's log relative error; absolute where the certified value is zero."""
    certified = np.array(certified, float)
    error = np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(error.max(), 1e-16))


@pytest.mark.parametrize("name", DIGITS)
def test_nist_certified_values(public_data, name):
    X, y, facts = nist(public_data, name)
    summary = (
        LinearRegressor(fit_intercept=facts["intercept"], errors="classical").fit(X, y).summary()
    )
    assert digits(summary.coef, facts["estimates"]) >= DIGITS[name]
    assert digits(summary.se, facts["standard_errors"]) >= 6


@pytest.mark.parametrize("name", ["Wampler5", "Norris"])
def test_whole_weights_keep_the_digits(public_data, name):
    X, y, facts = nist(public_data, name)
    summary = LinearRegressor().fit(X, y, np.full(len(y), 3)).summary()
    assert digits(summary.coef, facts["estimates"]) >= DIGITS[name]


@pytest.mark.parametrize("name", REGRESSIONS)
@pytest.mark.parametrize("batch_size", [None, 32, 1])
def test_descent_needs_no_tuning(public_data, name, batch_size):
    X, y = regression(public_data, name)
    model = GDRegressor(batch_size=batch_size).fit(X, y)
    assert_optimal(model, X, y)
    assert model.n_iter_ <= REGRESSIONS[name][3 if batch_size else 2]


@pytest.mark.parametrize("name", REGRESSIONS)
def test_least_squares(public_data, name):
    X, y = regression(public_data, name)
    assert_optimal(LinearRegressor().fit(X, y), X, y)


@pytest.mark.parametrize("name", ["spambase", "letter", "adult", "a9a", "text"])
def test_classifiers_converge_and_match_scikit_learn(public_data, name):
    X, X_test, y, y_test = classification(public_data, name)
    # Centring moves only the intercept, so this is the same objective and keeps rows sparse.
    scaler = StandardScaler(with_mean=not sparse.issparse(X)).fit(X)
    solver = "newton-cg" if name == "text" else "newton-cholesky"
    with warnings.catch_warnings(action="ignore"):
        peer = LogisticRegression(solver=solver, tol=1e-10).fit(scaler.transform(X), y)
    theirs = peer.predict(scaler.transform(X_test))
    for estimator in (LinearClassifier, GDClassifier):
        report = estimator().fit(X, y).report_
        assert report.converged
        assert report.certified
        # Between two tolerances a row that lies on the boundary can fall on either side.
        ours = estimator(l2=1 / (2 * len(y)), tol=peer.tol).fit(X, y).predict(X_test)
        assert np.sum(ours == y_test) >= np.sum(theirs == y_test)


def test_the_perceptron_run_by_hand(public_data):
    values = np.loadtxt(public_data / "tables" / "perceptron.csv", delimiter=",")
    model = Perceptron(
        standardize=False, shuffle=False, learning_rate=10, halve_every=10, keep_path="update"
    ).fit(values[:, :2], values[:, 2], coef_init=[1, 1], intercept_init=1)
    path = np.column_stack([model.history_.intercept, model.history_.coef[:, 0]])
    assert (model.n_iter_, len(path), model.history_.updates.sum()) == (12, 35, 35)
    assert path[0].tolist() == [-9, -99, -89]
    assert path[-1].tolist() == [131, -204, 186] == [*model.intercept_, *model.coef_[0]]


@pytest.mark.parametrize("name", REGRESSIONS)
def test_quantiles_converge_with_their_share_of_the_rows_below(public_data, name):
    X, y = regression(public_data, name)
    model = LinearRegressor(loss="quantile", quantile=0.75).fit(X, y)
    residual = (y - model.predict(X)) / y.std()
    assert model.report_.converged
    assert model.report_.certified
    assert np.mean(residual < -1e-7) <= 0.75 <= np.mean(residual < 1e-7)


@pytest.mark.parametrize("name", REGRESSIONS)
@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("estimator", [LinearRegressor, GDRegressor])
def test_positive_targets_converge_under_a_log_link(public_data, name, loss, estimator):
    X, y = regression(public_data, name)
    model = estimator(loss=loss).fit(np.ascontiguousarray(X), y)
    assert (model.report_.converged, model.report_.certified) == (True, True)
    # At the optimum, no column is correlated with the derivatives of the loss.
    mean, columns = model.predict(X), X[:, X.std(axis=0) > 0]
    derivatives = (mean - y) * mean ** {"poisson": 0, "gamma": -1, "tweedie": -0.5}[loss]
    standard = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    assert np.abs(derivatives @ standard).max() < 0.01 * len(y) * derivatives.std()
