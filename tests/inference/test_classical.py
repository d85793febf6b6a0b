"""Rank, classical standard errors and intervals, against their formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import least_squares, table
from scipy import sparse, stats

from steepest import GDClassifier, GDRegressor, LinearClassifier, LinearRegressor


def design(X):
    return np.column_stack([np.ones(len(X)), X])


@pytest.mark.parametrize("estimator", [LinearRegressor, GDRegressor])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_least_squares_on_weighted_rows_is_that_on_repeated_ones(estimator, store):
    X, y = table(40, 3)
    counts = np.random.default_rng(0).integers(1, 4, 40)
    model = estimator(tol=1e-12, errors="classical", weight_kind="counts").fit(store(X), y, counts)
    A = design(X.repeat(counts, axis=0))
    coef, (squares,), *_ = np.linalg.lstsq(A, y.repeat(counts))
    student, inverse = stats.t(len(A) - 4), np.linalg.inv(A.T @ A)
    variance = squares / (len(A) - 4)
    se, summary = np.sqrt(variance * inverse.diagonal()), model.summary(level=0.9)
    assert_allclose([model.intercept_se_, *model.coef_se_], se)
    assert_allclose(summary.p, 2 * student.sf(np.abs(coef / se)), rtol=1e-5)
    assert_allclose([summary.low, summary.high], coef + np.outer(student.interval(0.9), se))

    new = design(2 * X[:5])
    spread = np.sqrt(variance * (1 + np.sum(new @ inverse * new, axis=1)))
    expected = new @ coef + np.outer(student.interval(0.95), spread)
    assert_allclose(model.predict_interval(store(2 * X[:5])), expected)


@pytest.mark.parametrize("estimator", [LinearClassifier, GDClassifier])
def test_logistic_errors_come_from_the_information_matrix(estimator):
    X, y = table(300, 3, task="binary")
    model = estimator(l2=0).fit(X, y)
    p, A = model.predict_proba(X)[:, 1], design(X)
    se = np.sqrt(np.linalg.inv(A.T * p * (1 - p) @ A).diagonal())
    assert_allclose(model.summary().se, se)
    assert "withheld" not in repr(model.summary())
    assert "withheld" in repr(estimator().fit(X, y).summary())


@pytest.fixture
def collinear():
    X, y = table(50, 3)
    return np.column_stack([X, X[:, 0] - 2 * X[:, 1], np.full(50, 7)]), y


def test_collinear_columns_are_named_and_get_no_standard_error(collinear):
    X, y = collinear
    model = LinearRegressor().fit(X, y)
    assert_allclose(model.coef_, least_squares(X, y)[0])
    assert "columns 0, 1 and 3" in model.report_.notes[0]
    assert np.isnan(model.coef_se_).tolist() == [True, True, False, True, True]
    assert_allclose(model.coef_se_[2], LinearRegressor().fit(X[:, :3], y).coef_se_[2])
    assert "not determined" in repr(model.summary())


@pytest.mark.parametrize("n_rows", [50, 3])
def test_rank_and_singular_values(collinear, n_rows):
    X, y = (values[:n_rows] for values in collinear)
    model, scaled = LinearRegressor().fit(X, y), np.column_stack([stats.zscore(X[:, :4]), 0 * y])
    assert model.rank_ == min(3, n_rows - 1)
    assert_allclose(model.singular_values_, np.linalg.svd(scaled)[1], atol=1e-10)


@pytest.mark.parametrize("shape", [(20, 30), (20, 300), (20, 3000)])
def test_without_standardizing_the_raw_coefficients_have_least_norm(shape):
    X, y = table(*shape)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
    assert_allclose(LinearRegressor(standardize=False).fit(X, y).coef_, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("model", "shape", "cause"),
    [
        (LinearRegressor(errors=None), (30, 2), "errors=None"),
        (LinearRegressor(), (3, 2), "leave none over"),
        (LinearRegressor(l2=1), (30, 2100), "limit is 2,049"),
    ],
)
def test_a_model_without_standard_errors_says_why(model, shape, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(*table(*shape)).summary()


@pytest.mark.parametrize("settings", [{"l2": 0}, {"l2": 1e-6}])
def test_softmax_errors_are_those_of_weights_that_add_up_to_zero(settings):
    X, y = table(2000, 2, task="classes")
    model = LinearClassifier(**settings).fit(X, y)
    p, A = model.predict_proba(X), design(X)
    by_row = p[:, :, None] * (np.eye(3) - p[:, None, :])
    information = np.einsum("nkl,ni,nj->kilj", by_row, A, A).reshape(9, 9)
    se = np.sqrt(np.linalg.pinv(information, 1e-12).diagonal())
    assert_allclose(model.summary().se, se, rtol=0.05)
