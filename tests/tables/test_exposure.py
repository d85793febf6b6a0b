"""Exposures and offsets as columns of a table."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import PoissonRegressor

import steepest
from steepest.cli import run

POISSON = {"loss": "poisson", "exposure": "years", "holdout": 0}


@pytest.fixture(scope="module")
def policies():
    rng = np.random.default_rng(0)
    age, years = rng.uniform(18, 80, 400).round(1), rng.uniform(0.1, 3, 400).round(3)
    town = np.where(rng.random(400) < 0.3, "Rye", "Ely")
    claims = rng.poisson(years * np.exp(1 - 0.02 * age + 0.5 * (town == "Rye")))
    return pl.DataFrame({"age": age, "years": years, "town": town, "claims": claims})


@pytest.fixture(scope="module")
def expected(policies):
    """Predictions by scikit-learn, from rates with weights."""
    age, years, town, claims = (column.to_numpy() for column in policies)
    X, rates = np.c_[age, town == "Rye"], PoissonRegressor(alpha=0, solver="newton-cholesky")
    return years * rates.set_params(tol=1e-12).fit(X, claims / years, years).predict(X)


@pytest.mark.parametrize("kind", ["frame", "csv", "dask"])
def test_the_exposure_is_no_feature_and_multiplies_the_prediction(
    policies, expected, stored_as, kind, tmp_path
):
    source = stored_as(kind, policies)
    steepest.fit(source, "claims", **POISSON).save(tmp_path / "model.json")
    model = steepest.load(tmp_path / "model.json")
    assert model.features == ["age", "town=Rye"]
    assert_allclose(model.predict(source), expected, rtol=1e-4)
    misses = policies["claims"].to_numpy() - expected
    r2 = 1 - np.mean(misses**2) / policies["claims"].var(ddof=0)
    assert model.score(source) == pytest.approx(r2, rel=1e-4)


@pytest.mark.parametrize("options", [{}, {"method": "gd", "tol": 1e-11}, {"memory": "10KB"}])
def test_an_offset_adds_to_the_log_of_the_exposure(policies, expected, options):
    table = policies.with_columns(pl.col("years").sqrt(), rest=pl.col("years").log() / 2)
    model = steepest.fit(table, "claims", offset="rest", **POISSON, **options)
    assert_allclose(model.predict(table), expected, rtol=1e-4)


def test_least_squares_takes_an_offset_also_in_its_intervals(policies):
    model = steepest.fit(policies, "age", offset="years", holdout=0)
    less = policies.with_columns(pl.col("age") - pl.col("years")).drop("years")
    plain, years = steepest.fit(less, "age", holdout=0), policies["years"].to_numpy()
    assert_allclose(model.predict_interval(policies), plain.predict_interval(less) + years)


def test_the_exposure_may_also_be_named_as_a_feature(policies):
    model = steepest.fit(policies, "claims ~ age + log(years)", **POISSON)
    free = steepest.fit(policies, "claims ~ age + log(years)", loss="poisson", holdout=0)
    assert_allclose(model.coef_, free.coef_ - [0, 1], atol=1e-4)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("years", 0, "line 9: an exposure must be above 0, but 'years' is 0"),
        ("years", -1, "line 9: an exposure must be above 0, but 'years' is -1"),
        ("years", None, "line 9: an exposure must be above 0, but 'years' is missing"),
        ("claims", -2, "line 9: the loss 'poisson' needs a target .* but 'claims' is -2"),
    ],
)
def test_a_bad_cell_is_refused_with_its_line(policies, stored_as, column, value, message):
    bad = stored_as("csv", policies.with_columns(policies[column].clone().scatter(7, value)))
    with pytest.raises(ValueError, match=message):
        steepest.fit(bad, "claims", **POISSON)
    with pytest.raises(ValueError, match=message):
        steepest.fit(policies, "claims", **POISSON).score(bad)


def test_rows_without_the_exposure_or_beyond_all_range_get_no_prediction(policies):
    model = steepest.fit(policies, "claims", **POISSON)
    with pytest.raises(ValueError, match="'years'"):
        model.predict(policies.drop("years"))
    with pytest.raises(ValueError, match=r"row 1: the prediction overflows"):
        model.predict(policies[:2].with_columns(age=np.array([30, -1e6])))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exposure": "years"}, "needs the loss poisson, gamma or tweedie"),
        ({"loss": "poisson", "exposure": "claims"}, "both the target and the exposure"),
        ({"loss": "poisson", "offset": np.zeros(400)}, "offset takes a column's name"),
        ({"loss": "poisson", "power": 1.3}, "power has an effect only if loss is 'tweedie'"),
    ],
)
def test_what_cannot_go_together_is_refused_by_name(policies, options, message):
    with pytest.raises(ValueError, match=message):
        steepest.fit(policies, "claims", **options)


def test_the_commands_fit_and_predict_with_an_exposure(policies, expected, stored_as, capsys):
    path = stored_as("csv", policies)
    saved = str(path.with_name("model.json"))
    options = ["-t", "claims", "--loss", "poisson", "--exposure", "years", "--json", "-o", saved]
    assert run(["fit", str(path), *options]) == 0
    assert json.loads(capsys.readouterr().out)["test"]["rows"] == len(policies)
    assert run(["predict", saved, str(path)]) == 0
    assert_allclose(np.array(capsys.readouterr().out.split()[1:], float), expected, rtol=1e-4)
