"""Errors and statistics of the generalized linear models, against R 4.5 and their formulas."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from steepest import LinearRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 2))
A, MEAN = np.column_stack([np.ones(400), X]), np.exp(1 + X @ [0.5, -0.2])


def test_claims_with_an_exposure(public_data):
    table = pl.read_csv(public_data / "statistics" / "insurance.csv")
    levels = table["District", "Group", "Age"].to_dummies(drop_first=True)
    model = LinearRegressor(loss="poisson", tol=1e-14)
    summary = model.fit(levels, table["Claims"], offset=table["Holders"].log()).summary()
    figures = [summary.statistics[name] for name in ("deviance", "null_deviance", "aic")]
    assert_allclose(figures, [51.420033, 236.25896, 388.74155], rtol=1e-6)
    assert (summary.errors, summary.se[3]) == ("classical", pytest.approx(0.061673277))


def test_gamma_errors_take_the_expected_information_and_pearsons_dispersion(public_data):
    table = pl.read_csv(public_data / "statistics" / "engel.csv")
    model = LinearRegressor(loss="gamma", errors="classical", tol=1e-14)
    summary = model.fit(table.select(pl.col("income").log()), table["foodexp"]).summary()
    assert_allclose(summary.se, [0.1345964, 0.019792558], rtol=1e-6)
    assert summary.statistics["deviance"] == pytest.approx(4.273952)
    shape = len(table) / 4.273952
    mean = np.exp(0.50678875) * table["income"].to_numpy() ** 0.86288871
    likelihood = stats.gamma.logpdf(table["foodexp"], shape, scale=mean / shape).sum()
    assert summary.statistics["aic"] == pytest.approx(6 - 2 * likelihood)


def test_overdispersion_widens_the_errors_by_itself():
    plain = LinearRegressor(loss="poisson").fit(X, RNG.poisson(MEAN))
    y = RNG.poisson(MEAN * RNG.exponential(size=400))
    model = LinearRegressor(loss="poisson", tol=1e-14).fit(X, y)
    mean = model.predict(X)
    solver = np.linalg.solve(A.T * mean @ A, A.T)
    moves = solver * (y - mean) / (1 - mean * (A @ solver).diagonal())
    assert (plain.errors_, model.errors_) == ("classical", "hc3")
    assert_allclose(model.summary().se, np.linalg.norm(moves, axis=1))
    assert "overdispersed" in repr(model.summary())


def test_binomial_weights_are_trials():
    trials = RNG.integers(0, 30, 400)
    hits = RNG.binomial(trials, MEAN / (1 + MEAN))
    model = LinearRegressor(loss="binomial", tol=1e-14).fit(X, hits / trials.clip(1), trials)
    p, summary = model.predict(X), model.summary()
    information = A.T * (trials * p * (1 - p)) @ A
    assert_allclose(summary.se, np.sqrt(np.linalg.inv(information).diagonal()))
    assert summary.statistics["aic"] == pytest.approx(
        6 - 2 * stats.binom.logpmf(hits, trials, p).sum()
    )
    assert summary.statistics["df"] == np.count_nonzero(trials) - 3
