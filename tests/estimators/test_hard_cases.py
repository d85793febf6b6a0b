"""Problems on which a quadratic model of the objective misleads."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import Truth, assert_optimal, table
from scipy import sparse

from steepest import ConvergenceWarning, GDClassifier, GDRegressor, LinearRegressor


@pytest.mark.parametrize("l1", [1e-3, "cv"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_huber_under_l1_when_every_row_starts_as_an_outlier(l1, store):
    rng = np.random.default_rng(0)
    X = rng.normal(10, 1, (200, 2))
    y = X @ [3, 5] + rng.normal(size=200)
    model = LinearRegressor(loss="huber", l1=l1, fit_intercept=False).fit(store(X), y)
    assert_optimal(model, X, y)
    assert_allclose(model.coef_, [3, 5], atol=0.3)


@pytest.mark.parametrize("seed", [4, 5, 11])
def test_huber_when_a_few_rows_have_most_of_the_weight(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 12))
    y, weight = X.sum(axis=1) + rng.normal(size=150), np.exp(2 * rng.normal(size=150))
    assert_optimal(LinearRegressor(loss="huber").fit(X, y, weight), X, y, weight)


@pytest.mark.parametrize("parameter", ["l1", "l2"])
def test_a_fill_value_does_not_blind_huber_s_cross_validation(parameter):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = X @ [1, 2, 3] + rng.normal(size=200)
    y[3] = 9.96921e36
    model = LinearRegressor(loss="huber", **{parameter: "cv"}).fit(X, y)
    assert_allclose(model.coef_, [1, 2, 3], atol=0.3)


def test_a_huber_run_that_ends_where_the_loss_is_straight_reports_about_its_real_gap():
    X, y = table(300, 3)
    with pytest.warns(ConvergenceWarning):
        model = GDRegressor(loss="huber", learning_rate=500, max_epochs=20).fit(X, y)
    assert model.report_.gap == pytest.approx(Truth.of(model, X, y).gap(model), rel=0.5)


@pytest.mark.parametrize("seed", range(10))
def test_the_lasso_on_powers_of_one_column(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(10, 30, 500)
    X, y = np.vander(x, 5)[:, :-1], 5 * np.sin(x / 4) + x + rng.normal(size=500)
    assert_optimal(LinearRegressor(l1=1e-3).fit(X, y), X, y)


@pytest.mark.parametrize("l2", [0, "auto"])
@pytest.mark.parametrize("start", [{"coef_init": 1e6}, {"intercept_init": 1e20}])
def test_a_start_that_saturates_every_row_brings_no_false_claim(l2, start):
    X, y = table(300, 3, task="binary")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = GDClassifier(l2=l2).fit(X, y, **start)
    assert model.report_.reason != "separation"
    assert model.report_.converged == (Truth.of(model, X, y).gap(model) <= model.tol)
