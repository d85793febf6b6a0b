"""Errors and statistics on public tables, against R 4.5 with sandwich 3.1 and fixest 0.14."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import steepest
from steepest import LinearClassifier, LinearRegressor


@pytest.fixture
def read(public_data):
    return lambda name: pl.read_csv(public_data / "statistics" / f"{name}.csv")


def assert_digits(found, expected):
    assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("errors", "clusters", "expected"),
    [
        ("classical", None, [0.028359316, 0.028583288]),
        ("hc1", None, [0.028360672, 0.028395161]),
        ("hc3", None, [0.02836628, 0.028412101]),
        ("auto", ["firm"], [0.067012704, 0.050595726]),
        ("auto", ["year"], [0.023386721, 0.033388913]),
        ("auto", ["firm", "year"], [0.068066953, 0.055297391]),
    ],
)
def test_petersen(read, errors, clusters, expected):
    table = read("petersen")
    ids = clusters and table[clusters]
    summary = LinearRegressor(errors=errors).fit(table[["x"]], table["y"], clusters=ids).summary()
    assert_digits(summary.coef, [0.029679721, 1.0348334])
    assert_digits(summary.se, expected)
    if clusters == ["firm", "year"]:
        assert_digits(summary.p, [0.67308165, 1.6303824e-08])


@pytest.mark.parametrize(
    ("clusters", "expected"),
    [(None, [0.030248427, 0.034610531]), ("firm", [0.059918734, 0.052518688])],
)
def test_petersen_by_logistic_regression(read, clusters, expected):
    table, model = read("petersen"), LinearClassifier(l2=0, tol=1e-14)
    model.fit(table[["x"]], table["y"] > 0, clusters=clusters and table[clusters])
    assert_digits(model.summary().coef, [0.035945979, 0.81188976])
    assert_digits(model.summary().se, expected)


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ("classical", [0.078473435, 0.045778487, 0.0095717576]),
        ("auto", [0.093208595, 0.058969951, 0.010555941]),
    ],
)
def test_deaths_weighted_by_population(read, errors, expected):
    table = read("fatalities").select(
        "beertax", "unemp", "pop", y=1e4 * pl.col("fatal") / pl.col("pop")
    )
    summary = steepest.fit(table, "y", weight="pop", errors=errors, holdout=0).summary()
    assert_digits(summary.coef, [1.6124226, 0.51304173, 0.0039810882])
    assert_digits(summary.se, expected)


def test_newey_west_on_unemployment(read):
    table = read("economics")["psavert", "uempmed", "unemploy"]
    summary = steepest.fit(table, "unemploy", errors="hac", lags=12, holdout=0).summary()
    assert_digits(summary.se, [559.81943, 55.9979, 41.743972])


def test_a_table_of_classes_gets_the_maximum_likelihood_fit(read):
    summary = steepest.fit(read("mtcars")["hp", "wt", "am"], "am", holdout=0).summary()
    assert_digits(summary.coef, [18.866299, 0.036255596, -8.0834752])
    assert_digits(summary.se, [7.4435581, 0.017734154, 3.0686751])
    assert_digits(summary.statistics["aic"], 16.05911)


def test_the_statistics_of_least_squares(read):
    table = read("mtcars")
    found = LinearRegressor().fit(table["wt", "hp"], table["mpg"]).summary().statistics
    figures = [found[name] for name in ("rows", "df", "adjusted_r2", "f", "aic", "bic")]
    assert_digits(figures, [32, 29, 0.81483962, 69.211213, 156.65234, 162.51528])


def test_prediction_intervals_widen_for_large_diamonds(public_data):
    table = pl.read_csv(public_data / "tables" / "diamonds.csv")
    low, high = steepest.fit(table[::2], "price", holdout=0).predict_interval(table[1::2])
    price, carat = table[1::2]["price", "carat"].to_numpy().T
    inside = (low <= price) & (price <= high)
    assert inside[carat >= 2].mean() > 0.85
    assert inside.mean() > 0.93
    assert np.median((high - low)[carat < 0.5]) < np.median((high - low)[carat >= 2]) / 2


@pytest.mark.parametrize(
    ("quantile", "coef", "loss", "errors"),
    [
        (0.1, [110.14157, 0.40176576], 16.467796, [29.3, 0.0399]),
        (0.5, [81.482247, 0.56018055], 37.361559, [30.2, 0.0373]),
        (0.9, [67.350872, 0.68629948], 14.433973, [22.6, 0.0280]),
    ],
)
def test_engel_quantiles_as_in_quantreg(read, quantile, coef, loss, errors):
    table = read("engel")
    X, y = table[["income"]], table["foodexp"].to_numpy()
    model = LinearRegressor(loss="quantile", quantile=quantile).fit(X, y)
    residual = y - model.predict(X)
    assert_digits(model.summary().coef, coef)
    assert_digits(np.mean(residual * (quantile - (residual < 0))), loss)
    assert_allclose(model.summary().se, errors, rtol=0.01)
