"""Ordinary inputs on which other libraries return a finite, wrong answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import assert_optimal, least_squares, table
from scipy import sparse
from sklearn.base import clone

from steepest import (
    ConvergenceWarning,
    GDClassifier,
    GDRegressor,
    LinearClassifier,
    LinearRegressor,
    Perceptron,
)


@pytest.fixture(
    params=[LinearRegressor(), *(GDRegressor(batch_size=size) for size in (None, 32, 1))], ids=repr
)
def regressor(request):
    return clone(request.param)


@pytest.fixture(
    params=[LinearClassifier(), *(GDClassifier(batch_size=size) for size in (None, 1))], ids=repr
)
def classifier(request):
    return clone(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_raw_units_and_a_small_target(regressor, rng, unit):
    X = rng.uniform([40, 1], [250, 6], (200, 2))
    y = (20 + X @ [3, 10] + rng.standard_normal(200)) * unit
    assert_allclose(regressor.fit(X, y).coef_ / unit, [3, 10], rtol=0.02)
    assert_optimal(regressor, X, y)


def test_a_flag_beside_a_timestamp(regressor, rng):
    X = np.column_stack([1.7e9 + rng.uniform(0, 3.15e7, 500), rng.integers(2, size=500)])
    y = 1e-7 * (X[:, 0] - 1.7e9) + 5 * X[:, 1] + 0.1 * rng.standard_normal(500)
    assert_allclose(regressor.fit(X, y).coef_, [1e-7, 5], rtol=0.02)


def test_a_large_offset(regressor):
    i = np.arange(100)
    assert_allclose(regressor.fit((1.7e12 + 10 * i)[:, None], 10 + 0.5 * i).coef_, 0.05, rtol=1e-6)


def test_float32_integers_far_from_zero(regressor, rng):
    X = rng.integers([1990, 4990], [2010, 5010], (400_000, 2)).astype(np.float32)
    regressor.fit(X, 7 + 2 * X[:, 0] - X[:, 1])
    assert_allclose([regressor.intercept_, *regressor.coef_], [7, 2, -1], rtol=1e-3)


def test_sparse_flags_beside_a_large_column(regressor, rng):
    X = np.column_stack([rng.random((300, 3)) < 0.3, rng.uniform(0, 1e5, 300)])
    y = X @ [1, 2, 3, 1e-4] + 0.1 * rng.standard_normal(300)
    regressor.set_params(l2=1e-3).fit(sparse.csr_array(X), y)
    assert_allclose(regressor.coef_, least_squares(X, y, l2=1e-3)[0], rtol=1e-3)


def test_heavy_weights_change_nothing(regressor):
    X, y = table(200, 3)
    assert_allclose(regressor.fit(X, y, np.full(200, 5000)).coef_, least_squares(X, y)[0], 5e-3)


def test_rows_without_weight_are_as_if_absent(regressor):
    X, y = table(3000, 3)
    y[30:] = 1e6
    regressor.fit(X, y, np.arange(3000) < 30)
    assert_optimal(regressor, X[:30], y[:30])


def test_a_constant_column_gets_exactly_zero(regressor, rng):
    X, y = table(200, 3)
    X[:, 1] = 0.3
    regressor.fit(X, y, rng.random(200))
    assert (regressor.coef_[1], regressor.standardizer_.x_scale[1]) == (0, 1)
    assert regressor.report_.notes == ["Constant, so the coefficient is 0: column 1."]


def test_a_column_of_ones_serves_as_the_intercept(regressor, flats):
    X, y, *_ = flats
    regressor.set_params(fit_intercept=False, tol=1e-12).fit(np.column_stack([np.ones(480), X]), y)
    assert_allclose(regressor.coef_, [4.062702820, 0.909468093, -0.394174875, -6.004784051], 1e-5)


def test_one_wild_target_under_the_huber_loss(regressor, rng):
    x = rng.uniform(0, 10, 200)
    y = 2 * x + 0.1 * rng.standard_normal(200)
    y[17] = 9999999999
    regressor.set_params(loss="huber").fit(x[:, None], y)
    assert_allclose(regressor.coef_, 2, rtol=5e-3)
    assert 0.1 < regressor.delta_ < 0.2


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_extreme_scales(regressor, store):
    X, y = table(200, 3)
    scale = np.array([1e-200, 1e200, 1])
    assert_allclose(regressor.fit(store(X * scale), y).coef_ * scale, least_squares(X, y)[0], 5e-3)


def test_swapped_columns_are_refused(regressor):
    X, y = table(50, 2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="same order"):
        regressor.fit(frame, y).predict(frame[["b", "a"]])


def test_a_useless_large_column(classifier, rng):
    X, y = table(2000, 1, task="binary")
    both = np.column_stack([X, 1.7e9 + rng.uniform(0, 3e7, 2000)])
    assert classifier.fit(both, y).score(both, y) == pytest.approx(
        clone(classifier).fit(X, y).score(X, y), abs=0.01
    )
    assert_optimal(classifier, both, y)


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
@pytest.mark.parametrize("standardize", [True, False])
def test_the_intercept_is_not_penalized(classifier, rng, loss, standardize):
    year = rng.uniform(2000, 2020, (500, 1))
    y = year[:, 0] + rng.standard_normal(500) > 2010
    classifier.set_params(loss=loss, standardize=standardize).fit(year, y)
    assert -classifier.intercept_ / classifier.coef_[0] == pytest.approx(2010, abs=0.3)


@pytest.mark.parametrize("store", [pd.DataFrame, lambda X, columns: sparse.csr_array(X)])
def test_separation_names_the_column(classifier, rng, store):
    X, y = table(400, 3, task="binary")
    X[:, 1] = (y == 1) & (rng.random(400) < 0.2)
    with pytest.warns(ConvergenceWarning, match="separated by column (1|'flag'),"):
        classifier.set_params(l2=0).fit(store(X, columns=["a", "flag", "c"]), y)
    assert (classifier.report_.converged, classifier.report_.reason) == (False, "separation")


def test_scores_far_from_zero_give_exact_probabilities():
    X, y = table(90, 3, task="classes")
    model = GDClassifier(learning_rate=1e-12, target_loss=1e9, max_epochs=1)
    model.fit(X, y, coef_init=0, intercept_init=[-800, -900, -1000])
    assert_allclose(model.predict_proba(X[:1]), [np.exp([0, -100, -200])], rtol=1e-6)


def test_the_perceptron_separates_under_every_shuffle(rng):
    X = rng.random((200, 2))
    X = X[np.abs(X @ [0.6, 0.8] - 0.7) > 0.035][:60]
    y = X @ [0.6, 0.8] > 0.7
    assert [Perceptron(random_state=s).fit(X, y).score(X, y) for s in range(30)] == [1] * 30


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_separating_level_among_too_many_for_a_matrix(classifier, rng, store):
    level, y = np.arange(4200) % 2100, np.arange(4200) // 2100
    X = np.vstack([np.eye(2100)[level], np.eye(2100)[rng.integers(2100, size=300)]])
    y = np.where(X[:, 7], 1, np.append(y, rng.integers(2, size=300)))
    with pytest.warns(ConvergenceWarning, match="separated by column 7,"):
        assert not classifier.set_params(l2=0).fit(store(X), y).report_.converged
