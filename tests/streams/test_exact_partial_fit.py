import numpy as np
import pytest
from scipy import sparse

import steepest
from steepest import LinearRegressor


def rows(n=300):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3)) * [1, 1e4, 1e-3] + [0, 1.7e9, 0]
    X[: n // 2, 2] = 0
    return X, (X - [0, 1.7e9, 0]) @ [2, 1e-4, 900] + rng.normal(size=n), rng.integers(1, 4, n)


def exact(X, y, l2=0.0):
    """Coefficients and their standard errors, from the normal equations on scaled columns."""
    Z, n = (X - X.mean(axis=0)) / X.std(axis=0), len(X)
    inverse = np.linalg.inv(Z.T @ Z + n * l2 * np.eye(3))
    w = inverse @ Z.T @ (y - y.mean())
    variance = np.sum((Z @ w + y.mean() - y) ** 2) / (n - 4)
    return w / X.std(axis=0), np.sqrt(variance * inverse.diagonal()) / X.std(axis=0)


@pytest.mark.parametrize("l2", [0, 0.3])
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
@pytest.mark.parametrize("order", [1, -1])
def test_batches_give_the_fit_of_all_rows(order, first, l2, tmp_path):
    X, y, weight = (array[::order] for array in rows())
    model = getattr(LinearRegressor(l2=l2, weight_kind="counts", errors="classical"), first)(
        X[:50], y[:50], weight[:50]
    )
    for part in np.split(np.arange(50, 300), [1, 3, 100]):
        model.save(tmp_path / "model.json")
        model = steepest.load(tmp_path / "model.json").partial_fit(X[part], y[part], weight[part])
    coef, errors = exact(X.repeat(weight, axis=0), y.repeat(weight), l2)
    assert model.coef_ == pytest.approx(coef, rel=1e-9)
    assert model.report_.converged
    assert l2 or model.coef_se_ == pytest.approx(errors, rel=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_single_rows_do_from_the_first(form):
    X, y, _ = rows(20)
    model = LinearRegressor().partial_fit(form(X[:1]), y[:1])
    assert model.predict(X[5:6]) == y[:1]
    for i in range(1, 20):
        model.partial_fit(form(X[i : i + 1]), y[i : i + 1])
    assert model.coef_ == pytest.approx(exact(X, y)[0], rel=1e-9)


def test_a_lasso_meets_its_optimality_conditions():
    X, y, _ = rows()
    model = LinearRegressor(l1=0.6).partial_fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    pull = 2 * (y - model.predict(X)) @ (X - X.mean(axis=0)) / (300 * X.std(axis=0) * y.std())
    assert pull[:2] == pytest.approx(0.6)
    assert abs(pull[2]) < 0.6
    assert model.coef_[2] == 0


def test_nearly_collinear_columns_keep_their_digits():
    x = np.linspace(1, 2, 200)
    X, model = np.vander(x, 8, increasing=True)[:, 1:], LinearRegressor()
    for part in np.split(np.arange(200), 10):
        model.partial_fit(X[part], 1 + X[part].sum(axis=1))
    assert model.coef_ == pytest.approx(np.ones(7), abs=1e-5)


def test_a_bad_batch_leaves_the_model():
    X, y, _ = rows()
    model = LinearRegressor().fit(X, y)
    before, X[7, 1] = model.model_, np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 1"):
        model.partial_fit(X, y)
    assert model.model_ is before


@pytest.mark.parametrize(
    ("settings", "width", "message"),
    [({"loss": "huber"}, 1, "squared"), ({"l2": "cv"}, 1, "numbers"), ({}, 2049, "2,048")],
)
def test_what_cannot_be_exact_is_refused(settings, width, message):
    with pytest.raises(ValueError, match=message):
        LinearRegressor(**settings).partial_fit(np.ones((2, width)), [1, 2])
