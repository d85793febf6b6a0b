"""Wide tables under l1, checked by the optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Truth, assert_optimal, table
from scipy import optimize, sparse
from threadpoolctl import threadpool_limits

from steepest import GDClassifier, LinearClassifier, LinearRegressor
from steepest.objective.penalties import Penalty
from steepest.passes import columns
from steepest.solvers.lasso import minimize_with_kinks


def wide(task="regression", density=1.0, correlation=0.5):
    return table(60, 1100, task=task, density=density, correlation=correlation)


def assert_balanced(gradient, slopes, l1):
    """The optimality conditions of l1, for the gradient of the rest of F."""
    assert slopes.any()
    pull = np.where(slopes == 0, gradient.clip(-l1, l1), -l1 * np.sign(slopes))
    assert_allclose(gradient, pull, atol=1e-5)


def assert_by_working_set(model, X, y, weight=None):
    assert "working set" in model.report_.method
    assert model.report_.converged
    assert model.report_.certified
    truth = Truth.of(model, X, y, weight)
    W, b = truth.weights(model)
    derivatives = truth.terms(truth.A @ W.T + b)[1].T * truth.share
    assert_balanced(derivatives @ truth.A + 2 * truth.l2 * W, W, truth.l1)
    assert_allclose(derivatives.sum(axis=1) * model.fit_intercept, 0, atol=1e-10)


@pytest.mark.parametrize(
    ("estimator", "task", "settings", "store"),
    [
        (LinearRegressor, "regression", {"l1": 0.2}, np.asarray),
        (LinearRegressor, "regression", {"l1": 0.2, "l2": 0.1, "fit_intercept": False}, np.asarray),
        (LinearRegressor, "regression", {"l1": 0.1, "loss": "huber", "delta": 2}, np.asarray),
        (LinearClassifier, "binary", {"l1": 0.01, "l2": 0, "standardize": False}, sparse.csr_array),
        (LinearClassifier, "classes", {"l1": 0.05, "l2": 0}, sparse.csr_array),
    ],
)
def test_a_working_set_reaches_the_optimum_of_all_columns(estimator, task, settings, store):
    X, y = wide(task, density=0.3)
    weight = np.arange(60) % 4
    assert_by_working_set(estimator(**settings).fit(store(X), y, weight), X, y, weight)


def test_counts_with_an_offset_need_nothing_of_their_own():
    X, z = wide()
    rng = np.random.default_rng(0)
    offset = rng.normal(size=60)
    y = rng.poisson(np.exp(offset + (z - z.mean()) / z.std() / 2))
    model = LinearRegressor(loss="poisson", l1=0.2).fit(X, y, offset=offset)
    assert "working set" in model.report_.method
    residual = model.predict(X, offset=offset) - y
    assert_balanced(2 * residual @ (X / X.std(axis=0)) / 60, model.coef_, 0.2)


def test_frequent_words_under_a_raw_penalty_do_not_hold_up_the_rare_ones():
    rng = np.random.default_rng(0)
    X = sparse.csr_array(1.0 * (rng.random((400, 2000)) < 8 / (10 + np.arange(2000))))
    y, weight = X @ rng.normal(size=2000) > 0, np.ones(400)
    model = LinearClassifier(l1=5e-4, l2=0, standardize=False).fit(X, y, weight)
    assert_by_working_set(model, X, y)
    assert model.n_iter_ < 15


def test_nearly_collinear_columns_are_fitted_almost_exactly():
    X, y = wide(correlation=0.999)
    assert_by_working_set(LinearRegressor(l1=0.02).fit(X, y), X, y)


@pytest.mark.parametrize("order", ["C", "F"])
def test_very_wide_rows_give_the_scores_of_the_columns_in_use(order):
    X, y = table(30, 4200)
    X = np.asarray(X, order=order)
    assert_by_working_set(LinearRegressor(l1=0.3).fit(X, y), X, y)


def test_sweeps_on_two_threads_give_the_optimum_and_the_same_bits_as_on_one(monkeypatch):
    monkeypatch.setattr(columns, "_SHARED", 100)
    X, y = wide("binary", density=0.3)
    model = LinearClassifier(l1=0.02, l2=0).fit(sparse.csr_array(X), y)
    assert_by_working_set(model, X, y)
    with threadpool_limits(1):
        alone = LinearClassifier(l1=0.02, l2=0).fit(sparse.csr_array(X), y)
    assert_array_equal(alone.coef_, model.coef_)


@pytest.mark.parametrize("gathers", [True, False])
def test_descent_gets_its_proof_from_a_working_set(gathers, monkeypatch):
    monkeypatch.setattr(columns.Gathered, "fits", lambda rows: gathers)
    X, y = table(30, 400, task="binary")
    assert_optimal(GDClassifier(l1=0.05, l2=0).fit(X, y), X, y)


def test_a_quadratic_is_minimized_within_its_bounds():
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(40, 12)) + 3 * rng.normal(size=(40, 1)), rng.normal(size=40)
    bounds = np.array([np.tile([0, -np.inf, 0.05], 4), np.tile([np.inf, 0.02, 0.1], 4)])
    start = np.clip(0, *bounds)
    penalty = Penalty(np.zeros(12), np.zeros(12), bounds)
    found = minimize_with_kinks(A.T @ A, A.T @ (A @ start - b), start, penalty)[0]
    assert_allclose(found, optimize.lsq_linear(A, b, bounds, method="bvls").x, atol=1e-10)
