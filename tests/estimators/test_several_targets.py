"""A y of several columns gives the fit of each."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix

import steepest
from steepest import GDRegressor, LinearRegressor

rng = np.random.default_rng(0)
X, WEIGHT, OFFSET = rng.normal(5, 2, (300, 4)), rng.random(300), rng.normal(size=300)
Y = (X @ rng.normal(size=(4, 3)) + rng.normal(size=(300, 3))) * [1, 1e6, 1e-6]
A = np.column_stack([np.ones(300), X])


@pytest.mark.parametrize("store", [np.asarray, csr_matrix, "dask"])
def test_least_squares_solves_every_column(store):
    if store == "dask":
        da = pytest.importorskip("dask.array")
        given = da.from_array(X, (110, 4)), da.from_array(Y, (70, 2))
    else:
        given = store(X), Y
    model = LinearRegressor().fit(*given, WEIGHT, offset=OFFSET)
    root = np.sqrt(WEIGHT)[:, None]
    expected = np.linalg.lstsq(A * root, (Y - OFFSET[:, None]) * root)[0]
    assert_allclose(np.vstack([model.intercept_, model.coef_.T]), expected, rtol=1e-9)
    predicted = np.asarray(model.predict(given[0], offset=OFFSET))
    assert_allclose(predicted, A @ expected + OFFSET[:, None], rtol=1e-8)
    assert model.report_.converged
    assert model.report_.certified


@pytest.mark.parametrize(
    "estimator",
    [
        LinearRegressor(l2=0.1, standardize=False),
        LinearRegressor(l1="cv"),
        LinearRegressor(loss="poisson"),
        GDRegressor(),
    ],
)
def test_each_target_gets_the_fit_that_it_would_alone(estimator):
    targets = np.abs(Y / Y.std(axis=0))
    alone = [estimator.fit(X, y).predict(X) for y in targets.T]
    assert_allclose(estimator.fit(X, targets).predict(X).T, alone, rtol=1e-9)


def test_nearly_collinear_columns_keep_their_digits():
    near = np.column_stack([X, X[:, 0] + 1e-7 * OFFSET])
    expected = np.linalg.lstsq(np.column_stack([A[:, 0], near]), Y)[0]
    assert_allclose(LinearRegressor().fit(near, Y).coef_, expected[1:].T, rtol=1e-5)


def test_errors_are_each_targets_own_and_survive_saving(tmp_path):
    LinearRegressor(errors="classical").fit(X, Y).save(tmp_path / "model.json")
    model = steepest.load(tmp_path / "model.json")
    variance = np.linalg.lstsq(A, Y)[1] / (300 - 5)
    expected = np.sqrt(np.outer(variance, np.linalg.inv(A.T @ A).diagonal()))
    assert_allclose(model.coef_se_, expected[:, 1:])
    table = model.summary().to_frame()
    assert_allclose(table["std_error"], expected.ravel())
    assert_array_equal(table["target"], np.repeat([0, 1, 2], 5))
    low, high = model.predict_interval(X)
    assert_allclose(((low < Y) & (high > Y)).mean(axis=0), 0.95, atol=0.03)


def test_errors_that_would_outweigh_the_fit_wait_to_be_asked_for():
    many = np.tile(Y, 4), np.tile(X, 150) + rng.normal(size=(300, 600))
    with pytest.raises(AttributeError, match="name the kind"):
        _ = LinearRegressor(l2=1).fit(many[1], many[0]).coef_se_


def test_a_bad_target_is_named():
    with pytest.raises(ValueError, match="column 1 of y: The target is constant"):
        LinearRegressor().fit(X, Y * [1, 0, 1])
    with pytest.raises(ValueError, match="y has NaN at row 0, column 2"):
        LinearRegressor().fit(X, Y * [1, 1, np.nan])


@pytest.mark.parametrize("kind", [LinearRegressor, GDRegressor])
def test_learning_in_parts_takes_one_target(kind):
    with pytest.raises(ValueError, match="one target"):
        kind().fit(X, Y).partial_fit(X, Y[:, 0])
