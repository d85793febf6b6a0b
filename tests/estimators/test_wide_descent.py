"""Automatic descent on tables that are fitted almost exactly, under objectives with kinks."""

import numpy as np
import pytest
from sklearn.linear_model import LassoLars

from steepest import GDClassifier, GDRegressor


def wide(n=40, d=200):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 1))
    y = X[:, :10].sum(axis=1) + rng.normal(size=n)
    return (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()


def test_a_weak_lasso_is_reached():
    X, y = wide()
    model, exact = GDRegressor(l1=1e-4).fit(X, y), LassoLars(5e-5).fit(X, y)
    ours, least = (
        np.mean((m.predict(X) - y) ** 2) + 1e-4 * np.abs(m.coef_).sum() for m in (model, exact)
    )
    assert model.report_.certified
    assert "L-BFGS" in model.report_.method
    assert ours <= least * (1 + 1e-6)


@pytest.mark.parametrize("batch_size", [None, 8])
def test_the_squared_hinge_under_a_weak_ridge_is_reached(batch_size):
    X, y = wide()
    model = GDClassifier(loss="squared_hinge", l2=1e-6, batch_size=batch_size).fit(X, y > 0)
    # With the rows inside the margin known, the optimum is a ridge fit of their signs.
    signs = np.sign(y)
    inside = signs * model.decision_function(X) < 1
    A, target = X[inside] - X[inside].mean(axis=0), signs[inside] - signs[inside].mean()
    exact = A.T @ np.linalg.solve(A @ A.T + 40e-6 * np.eye(len(A)), target)
    margins = signs * ((X - X[inside].mean(axis=0)) @ exact + signs[inside].mean())
    assert ((margins < 1) == inside).all()
    assert np.linalg.norm(model.coef_[0] - exact) < 1e-3 * np.linalg.norm(exact)


def test_huber_with_a_small_delta_is_reached():
    X, y = wide(60, 50)
    model = GDRegressor(loss="huber", delta=1e-3, tol=1e-9).fit(X, y)
    balance = np.clip(model.predict(X) - y, -1e-3, 1e-3) @ np.column_stack([np.ones(60), X]) / 60
    assert np.abs(balance).max() < 1e-7
