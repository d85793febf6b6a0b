"""An offset is added to every row's score, in the fit and wherever the model predicts."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import steepest
from steepest import GDRegressor, LinearClassifier, LinearRegressor

X, COUNTS, EXPOSURE = [[1], [1.5], [2], [3]], np.array([0, 1, 2, 2]), np.array([1, 1, 2, 2])
OFFSET = np.log(EXPOSURE)


@pytest.fixture(scope="module")
def counts():
    return LinearRegressor(loss="poisson").fit(X, COUNTS, offset=OFFSET)


def test_exposures_give_the_same_fit_as_an_offset_and_as_rates_with_weights(counts):
    rates = LinearRegressor(loss="poisson").fit(X, COUNTS / EXPOSURE, EXPOSURE)
    descent = GDRegressor(loss="poisson", tol=1e-12).fit(X, COUNTS, offset=OFFSET)
    for model in (counts, rates, descent):
        assert_allclose([model.intercept_, *model.coef_], [-1.08455, 0.41149], atol=1e-5)
    assert_allclose(counts.predict(X, OFFSET), EXPOSURE * rates.predict(X), rtol=1e-5)
    assert_allclose(counts.predict(X, 0), rates.predict(X), rtol=1e-5)


def test_a_model_with_an_offset_refuses_to_predict_without_even_once_saved(counts, tmp_path):
    counts.save(tmp_path / "model.json")
    for model in (counts, steepest.load(tmp_path / "model.json")):
        with pytest.raises(ValueError, match="fitted with an offset"):
            model.predict(X)
        with pytest.raises(ValueError, match="fitted with an offset"):
            model.score(X, COUNTS)


@pytest.mark.parametrize(
    ("offset", "message"),
    [
        ([0, 0, np.nan, 0], "offset has NaN at row 2"),
        ([0, 0, 0], "4 rows but offset has 3"),
        ([0, 0, 0, 900], "prediction for row 3 overflows"),
    ],
)
def test_a_bad_offset_is_refused_with_its_row(counts, offset, message):
    with pytest.raises(ValueError, match=message):
        counts.predict(X, offset)


def test_an_offset_with_another_index_is_refused(counts):
    frame, offset = pd.DataFrame(X, index=[4, 5, 6, 7]), pd.Series(OFFSET, [7, 6, 5, 4])
    with pytest.raises(ValueError, match="indexes of X and offset disagree"):
        counts.predict(frame, offset)
    with pytest.raises(ValueError, match="indexes of X and offset disagree"):
        LinearRegressor().fit(frame, COUNTS, offset=offset)


def test_least_squares_with_an_offset_is_that_of_the_target_less_the_offset(plane):
    X, y, *_ = plane
    offset = np.random.default_rng(0).normal(size=len(y))
    plain, whole = LinearRegressor().fit(X, y - offset), LinearRegressor().fit(X, y, offset=offset)
    parts = LinearRegressor().partial_fit(X[:50], y[:50], offset=offset[:50])
    with pytest.raises(ValueError, match="fitted with an offset"):
        parts.partial_fit(X[50:], y[50:])
    for model in (whole, parts.partial_fit(X[50:], y[50:], offset=offset[50:])):
        assert_allclose(model.predict(X, offset), plain.predict(X) + offset)
    assert_allclose(whole.predict_interval(X, offset=offset), plain.predict_interval(X) + offset)


def test_a_classifier_adds_the_offset_to_the_log_odds():
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(200, 2)), rng.normal(size=200)
    y = rng.random(200) < special.expit(X[:, 0] + offset)
    model = LinearClassifier(l2=0, tol=1e-12).fit(X, y, offset=offset)
    chance = special.expit(X @ model.coef_[0] + model.intercept_ + offset)
    assert_allclose((y - chance) @ np.c_[X, np.ones(200)], 0, atol=1e-4)
    assert_allclose(model.predict_proba(X, offset)[:, 1], chance)
    assert model.score(X, y, offset=offset) == pytest.approx(np.mean((chance > 0.5) == y))


def test_dask_pairs_the_offset_with_the_rows_however_it_is_partitioned(counts):
    expected, array = counts.predict(X, OFFSET), da.from_array(np.array(X), chunks=3)
    frame = dd.from_pandas(pd.DataFrame({"x": np.ravel(X), "offset": OFFSET}), npartitions=2)
    for rows in (array, frame[["x"]]):
        for offset in (OFFSET, da.from_array(OFFSET, chunks=1), frame["offset"]):
            assert_allclose(counts.predict(rows, offset).compute(), expected)
    assert_allclose(counts.predict(array, 0.0).compute(), expected / EXPOSURE)
    with pytest.raises(ValueError, match="fitted with an offset"):
        counts.predict(array)
    model = LinearRegressor(loss="poisson").fit(array, COUNTS, offset=OFFSET)
    assert_allclose(model.coef_, counts.coef_, rtol=1e-5)
    assert model.score(array, COUNTS, offset=OFFSET) == pytest.approx(
        1 - np.mean((expected - COUNTS) ** 2) / COUNTS.var(), rel=1e-4
    )
