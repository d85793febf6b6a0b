"""Formulas give R's numbers and formulaic's fitted values, wherever the model is applied."""

import os
from datetime import datetime, timedelta

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import steepest
from steepest import cli
from steepest.tables.terms import design, spread

CASES = int(os.environ.get("STEEPEST_FUZZ", 40))


def fit(source, formula, **options):
    return steepest.fit(source, formula=formula, **{"holdout": 0} | options)


def projected(y, *columns):
    X = np.column_stack([np.ones(len(y)), *columns]).astype(float)
    return X @ np.linalg.lstsq(X, np.asarray(y, float))[0]


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 400
    x, z, w = rng.uniform(1, 9, n), rng.normal(size=n), rng.uniform(0, 2, n)
    a, b, k = rng.choice(list("pqr"), n), rng.choice(list("uv"), n), rng.integers(1, 5, n)
    y = np.exp(0.3 * np.log(x) * (a == "q") + 0.2 * z + 0.1 * k + 0.3 * rng.normal(size=n))
    return pl.DataFrame({"x": x, "z": z, "w": w, "a": a, "b": b, "k": k, "y": y})


def test_a_log_model_with_an_interaction_is_rs(public_data):
    path = public_data / "statistics/mtcars.csv"
    model = steepest.fit(path, "log(mpg) ~ log(wt)*C(am) + I(hp^2)", holdout=0)
    assert model.features == ["log(wt)", "am=1", "I(hp^2)", "log(wt):am=1"]
    expected = [3.89609416, -0.747267238, -0.139830311, -3.57852224e-06, 0.144259043]
    assert_allclose(np.r_[model.intercept_, model.coef_], expected, rtol=1e-7)
    assert_allclose(model.predict(path)[:2], [23.065029, 21.808748], rtol=1e-7)


def test_a_spline_is_rs(public_data):
    model = fit(public_data / "statistics/mtcars.csv", "mpg ~ spline(hp, 3)")
    assert model.as_dict()["train"]["r2"] == pytest.approx(0.76107, abs=1e-5)
    predicted = model.predict(pl.DataFrame({"hp": [50, 150, 400]}))
    assert_allclose(predicted, [31.547061, 17.50612, 15.789576], rtol=1e-7)


def test_a_spline_keeps_its_knots_and_goes_on_straight(table):
    knots, heights = np.quantile(table["x"], [0, 0.25, 0.5, 0.75, 1]), [0, 3, -1, 2, 5]
    curve = CubicSpline(knots, heights, bc_type="natural")
    model = fit(table.with_columns(y=curve(table["x"])), "y ~ spline(x, df=4)")
    assert_allclose(model.coef_, heights[1:])
    x = np.array([-20, 2, 2.5, 1000])
    edge = x.clip(knots[0], knots[-1])
    assert_allclose(
        model.predict(pl.DataFrame({"x": x})), curve(edge) + curve(edge, 1) * (x - edge)
    )


def test_knots_among_very_many_values_do_not_depend_on_the_batches(monkeypatch):
    monkeypatch.setattr(spread, "MOST_VALUES", 500)
    x, shares = np.random.default_rng(0).normal(size=9000), np.array([0.1, 0.5, 0.9])
    first, *rest = map(spread.Spread.of, np.split(x, 9))
    assert (sum(rest, first).quantiles(shares) == spread.Spread.of(x).quantiles(shares)).all()
    assert_allclose(sum(rest, first).quantiles(shares), np.quantile(x, shares), atol=0.1)


def test_polynomials_are_orthonormal_as_rs_are(table):
    model = fit(table.with_columns(pl.col("x") + 2000), "y ~ poly(x, 3)")
    basis = formulaic.model_matrix("0 + poly(x, 3)", pd.DataFrame({"x": table["x"].to_numpy()}))
    assert_allclose(model.coef_, table["y"].to_numpy() @ basis.to_numpy(), rtol=1e-8)


def random_formula(rng):
    names = ["x", "z", "a", "b", "C(k)", "log(x)", "I(z**2)", "poly(w, 2)", "exp(z)"]

    def piece():
        first, second, third = rng.choice(names, 3, replace=False)
        forms = ["{0}", "{0}:{1}", "{0}*{1}", "{0}:{1}:{2}", "({0} + {1}):{2}", "{0}/{1}"]
        forms += ["({0} + {1} + {2})**2", "{0}*{1}*{2} - {1}:{2}"]
        return rng.choice(forms).format(first, second, third)

    return (
        "y ~ "
        + rng.choice(["", "", "0 + "])
        + " + ".join(piece() for _ in range(rng.integers(1, 4)))
    )


@pytest.mark.parametrize("sparse", [False, True])
def test_random_formulas_give_the_fitted_values_of_formulaic(sparse, table, monkeypatch):
    if sparse:
        monkeypatch.setattr(design.Design, "_is_sparse", lambda *_: True)
        monkeypatch.setattr("steepest.tables.terms.interactions.MOST_DENSE", 0)
    frame = pd.DataFrame(table.to_dict(as_series=False))
    for seed in range(sparse, CASES, 2):
        formula = random_formula(np.random.default_rng(seed))
        y, X = (each.to_numpy() for each in formulaic.model_matrix(formula, frame))
        expected = X @ np.linalg.lstsq(X, y[:, 0])[0]
        assert_allclose(fit(table, formula).predict(table), expected, atol=1e-7, err_msg=formula)


@pytest.mark.parametrize(
    ("terms", "features"),
    [
        ("x*b", ["x", "b=v", "x:b=v"]),
        ("x:b", ["x:b=u", "x:b=v"]),
        ("0 + b + a", ["b=u", "b=v", "a=q", "a=r"]),
        ("b + a:b", ["b=v", "b=u:a=q", "b=v:a=q", "b=u:a=r", "b=v:a=r"]),
        ("a:b", ["a=q:b=u", "a=r:b=u", "a=p:b=v", "a=q:b=v", "a=r:b=v"]),
        (". - a - b - w + I(-(x - 1)/2)", ["x", "z", "k", "I(-(x - 1)/2)"]),
    ],
)
def test_levels_are_left_out_by_rs_rules(terms, features, table):
    ordered = table.cast({"a": pl.Enum(list("pqr")), "b": pl.Enum(list("uv"))})
    assert fit(ordered, f"y ~ {terms}").features == features


def test_the_reference_is_the_named_level_or_the_first_in_order(table):
    means = dict(table.group_by("a").agg(pl.col("y").mean()).iter_rows())
    frame = pd.DataFrame(table.select("a", "y").to_dict(as_series=False))
    for source, options, first in [
        (table, {"reference": "A=r"}, "r"),
        (table.cast({"a": pl.Enum(["q", "r", "p"])}), {}, "q"),
        (frame.astype({"a": pd.CategoricalDtype(list("rqp"), ordered=True)}), {}, "r"),
        (frame.astype({"a": pd.CategoricalDtype(list("rqp"))}), {}, frame["a"].mode()[0]),
    ]:
        model = steepest.fit(source, "y", use="a", holdout=0, **options)
        assert model.intercept_ == pytest.approx(means[first])


@pytest.mark.parametrize("count", [3, 200])
def test_a_gap_in_a_pandas_categorical_is_a_level(count):
    codes = np.arange(4 * (count + 1)) % (count + 1) - 1
    frame = pd.DataFrame({"c": pd.Categorical.from_codes(codes, range(count)), "y": codes})
    model = fit(frame, "y ~ c", reference="c=0")
    assert model.coef_[model.features.index("c=(missing)")] == pytest.approx(-1)


def test_a_log_target_is_predicted_and_scored_in_its_own_units(table):
    model, y = fit(table, "log(y) ~ z"), table["y"].to_numpy()
    z = projected(np.log(y), table["z"])
    expected = np.exp(z) * np.mean(y / np.exp(z))
    assert_allclose(model.predict(table), expected)
    r2 = 1 - np.mean((y - expected) ** 2) / y.var()
    assert_allclose([model.score(table), model.as_dict()["train"]["r2"]], r2)
    low, high = model.predict_interval(table)
    assert_allclose(np.sqrt(low * high), np.exp(z), rtol=1e-2)
    assert 0.92 < np.mean((low < y) & (y < high)) < 0.98


def test_the_target_may_be_computed(table):
    model, y = fit(table, "I(100*y/x) ~ z"), (100 * table["y"] / table["x"]).to_numpy()
    expected = projected(y, table["z"])
    assert_allclose(model.predict(table.select("z")), expected)
    assert model.score(table) == pytest.approx(expected.var() / y.var())
    assert fit(table, "I(y > 1) ~ z").classes_.tolist() == [0, 1]


def test_intervals_include_their_upper_edge(table):
    model = fit(table, "y ~ cut(k, [1, 3])")
    assert model.features == ["cut(k)=(1,3]", "cut(k)=(3,inf]"]
    assert_allclose(model.predict(table), projected(table["y"], table["k"] > 1, table["k"] > 3))


@pytest.mark.parametrize("part", ["year", "month", "weekday", "hour"])
def test_parts_of_dates_are_the_calendars(part, table):
    times = pl.Series([datetime(1968, 1, 1) + timedelta(hours=89 * k) for k in range(400)])
    values = getattr(times.dt, part)().to_numpy()
    columns = [values] if part == "year" else [values == each for each in set(values)]
    rows = table.with_columns(t=times.dt.to_string("%F %R"))
    assert_allclose(fit(rows, f"y ~ {part}(t)").predict(rows), projected(table["y"], *columns))


def test_words_are_those_of_a_stored_vocabulary(table):
    texts = ["The lid is BROKEN.", "the lid, the lid!", "Très bon; the end", "the broken end"] * 99
    rows = table.with_columns(review=pl.Series([*texts, "the zither", "the", "the", "the"]))
    model = fit(rows, "y ~ words(review, 3)")
    assert model.features == ["review=broken", "review=end", "review=lid"]
    has = [rows["review"].str.contains(f"(?i){word}") for word in ("broken", "end", "lid")]
    assert_allclose(model.predict(rows), projected(table["y"], *has))
    assert "review=très" in fit(rows, "y ~ words(review)").features
    by_b = [word & (table["b"] == b) for word in has for b in "uv"]
    assert_allclose(fit(rows, "y ~ words(review, 3):b").predict(rows), projected(table["y"], *by_b))


def test_a_gap_gets_the_mean_of_its_term_and_a_flag(table):
    gaps = np.arange(400) % 10 == 0
    logs = np.where(gaps, np.log(table["x"].to_numpy()[~gaps]).mean(), np.log(table["x"]))
    rows = table.with_columns(x=pl.when(pl.Series(~gaps)).then("x"))
    model = fit(rows, "y ~ log(x) + log(x):z")
    assert model.features == ["log(x)", "log(x) (missing)", "log(x):z"]
    assert_allclose(
        model.predict(rows), projected(table["y"], logs, gaps, logs * table["z"].to_numpy())
    )


def test_an_unseen_level_gets_the_average_in_an_interaction(table):
    model, row = fit(table, "y ~ spline(x, 2)*a*b"), table.head(1)
    expected = model.predict(row.drop("a").join(table.select("a"), how="cross")).mean()
    with pytest.warns(UserWarning, match="average"):
        assert_allclose(model.predict(row.with_columns(a=pl.lit("new"))), expected)
    with pytest.warns(UserWarning, match="average"):
        assert_allclose(
            np.mean(model.predict_interval(row.with_columns(a=pl.lit("new")))), expected
        )


def test_a_named_column_of_one_level_has_no_coefficient(table):
    model = steepest.fit(table.with_columns(land=pl.lit("NL")), "y ~ land*z")
    assert (model.features, list(model.as_dict()["left_out"])) == (["z"], ["land"])


def test_terms_are_learned_from_the_training_rows_alone(table):
    rows = table.with_columns(day=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(400)))
    formula = "log(y) ~ spline(x, 4) + poly(z, 2)*b"
    found = fit(rows, formula, holdout=0.25, split_by="day").as_dict()["test"]
    assert found["r2"] == pytest.approx(fit(rows[:300], formula).score(rows[300:]))


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(("kind", "memory"), [("csv", "100KB"), ("dask", "1GB")])
def test_any_source_and_a_saved_model_give_the_same(kind, memory, table, stored_as, tmp_path):
    formula = "log(y) ~ spline(x, 4)*b + poly(z, 2) + cut(w, 0.5, 1):a + C(k)"
    fit(stored_as(kind, table), formula, memory=memory).save(tmp_path / "model.json")
    predicted = steepest.load(tmp_path / "model.json").predict(table)
    assert_allclose(predicted, fit(table, formula).predict(table), rtol=1e-9)


def test_absorbed_columns_give_the_slopes_of_the_full_model(table):
    full = fit(table, "y ~ z + x + a + C(k)").coef_[:2]
    assert_allclose(fit(table, "y ~ z + x | a + k").coef_[:2], full)
    assert_allclose(steepest.fit(table, "y", use="z,x", absorb="a,k").coef_[:2], full[::-1])


def test_the_command_line_fits_a_formula_and_learns_on(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table.write_csv("t.csv")
    pl.concat([table, table.head(1).with_columns(x=0.0)]).write_csv("more.csv")
    formula = ["--formula", "log(y) ~ log(x)*a + spline(z, 2)", "--reference", "a=q"]
    assert cli.run(["fit", "t.csv", *formula, "-o", "m.json"]) == 0
    assert "compared with a=q" in capsys.readouterr().out
    before = steepest.load("m.json").score("t.csv")
    assert cli.run(["learn", "more.csv", "--resume", "m.json"]) == 0
    assert "line 402: log(x) has no finite value where x is 0" in capsys.readouterr().err
    model = steepest.load("m.json")
    assert (model.model.n_rows, model.score("t.csv")) == (800, pytest.approx(before, abs=0.05))
