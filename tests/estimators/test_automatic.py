"""With no rate given, descent reaches the optimum, and never claims so falsely."""

import os
import warnings

import numpy as np
import pytest
from oracle import Truth, assert_optimal, least_squares

from steepest import ConvergenceWarning, GDRegressor, LinearRegressor

CASES = int(os.environ.get("STEEPEST_CASES", 300))


def awkward_table(seed, most_decades=6):
    """Any shape, scales, offsets, conditioning, rank, outliers and weights."""
    rng = np.random.default_rng(seed)
    n, d = int(10 ** rng.uniform(0.7, 3.2)), int(10 ** rng.uniform(0, 1.8))
    spectrum = np.geomspace(1, 10 ** -rng.uniform(0, most_decades), d)
    Z = rng.standard_normal((n, d)) * spectrum @ np.linalg.qr(rng.standard_normal((d, d)))[0]
    Z /= Z.std(axis=0)
    if rng.random() < 0.3:
        Z[rng.integers(n, size=2)] *= 10 ** rng.uniform(1, 3)
    y = Z @ rng.standard_normal(d) + rng.choice([0, 1e-3, 0.1, 3]) * rng.standard_t(3, n)
    X = (Z + rng.choice([0, 1, 100]) * rng.standard_normal(d)) * 10 ** rng.uniform(-6, 6, d)
    if rng.random() < 0.3:
        X = np.column_stack([X, X[:, 0], -4 * X[:, -1], np.full(n, 0.3)])
    weight = None
    if rng.random() < 0.4:
        weight = rng.lognormal(0, rng.uniform(0, 2), n) * (rng.random(n) < 0.8)
        weight[:3] = 1
    return X, (y + 10 * rng.standard_normal()) * 10 ** rng.uniform(-6, 6), weight


def outcome(model, X, y, weight):
    """Whether the fit converged, once its claims are seen to be true."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = model.fit(X, y, weight).report_
    assert [w.category for w in caught] == [ConvergenceWarning] * (not report.converged)
    gap = Truth.of(model, X, y, weight).gap(model)
    assert not report.converged or gap <= model.tol, (gap, report)
    # Rounding the coefficients to float64 moves an exact fit by this much.
    assert not report.certified or gap <= report.gap + 1e-9, (gap, report)
    return report.converged


@pytest.mark.parametrize("batch_size", [None, 32, 1])
def test_awkward_tables_converge_and_every_claim_is_true(batch_size):
    model = GDRegressor(batch_size=batch_size)
    converged = [outcome(model, *awkward_table(seed)) for seed in range(CASES)]
    assert np.mean(converged) >= 0.99


def test_the_direct_solver_converges_on_all_of_them():
    assert all(outcome(LinearRegressor(), *awkward_table(seed)) for seed in range(CASES))


@pytest.mark.parametrize("batch_size", [None, 1])
def test_no_false_claim_when_conditioning_is_worse_or_the_budget_is_short(batch_size):
    for seed in range(CASES // 3):
        model = GDRegressor(batch_size=batch_size, max_epochs=[3, 20, 100][seed % 3])
        outcome(model, *awkward_table(seed, most_decades=8))


@pytest.mark.parametrize("batch_size", [None, 32, 1])
def test_from_zero_it_finds_the_optimum_of_least_norm(batch_size):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((50, 80)) * rng.uniform(1, 100, 80), rng.standard_normal(50)
    model = GDRegressor(batch_size=batch_size).fit(X, y)
    np.testing.assert_allclose(model.coef_, least_squares(X, y)[0], atol=1e-6)


def test_a_start_at_the_optimum_takes_one_epoch(flats):
    X, y, *_ = flats
    coef, intercept = least_squares(X, y)
    model = GDRegressor().fit(X, y, coef_init=coef, intercept_init=intercept)
    assert model.n_iter_ == 1
    assert_optimal(model, X, y)


@pytest.mark.parametrize("batch_size", [None, 8])
def test_the_history_is_the_true_loss_of_each_epoch(batch_size):
    X, y, _ = awkward_table(4, most_decades=2)
    history = GDRegressor(batch_size=batch_size, keep_path="epoch").fit(X, y).history_
    losses = np.mean((history.coef @ X.T + history.intercept[:, None] - y) ** 2, axis=1)
    np.testing.assert_allclose(history.loss, losses, rtol=1e-7)


def test_when_it_cannot_finish_it_names_the_collinear_columns():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 6))
    X[:, 4] = X[:, 1] + 1e-5 * X[:, 4]
    y = X @ np.arange(6.0) + 1e5 * (X[:, 4] - X[:, 1])
    with pytest.warns(ConvergenceWarning, match="columns [14] and [14] are .*LinearRegressor"):
        GDRegressor(max_epochs=2).fit(X, y)
