"""What is withheld, how the table reads, and the same as data."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import steepest
from steepest import GDRegressor, LinearClassifier, LinearRegressor, cli

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
Y = X @ [5, 0.1, 0] + RNG.normal(size=300)
LABELS = RNG.random(300) < expit(X @ [5, 0, 0])
TOWN = RNG.choice(["Rye", "Ely", "Wem"], 300, p=[0.5, 0.3, 0.2])
TABLE = pl.DataFrame({"area": X[:, 0], "town": TOWN, "price": 1e5 * (Y - 4 + (TOWN == "Ely"))})


def text(value):
    return " ".join(repr(value).split())


def test_only_what_a_penalty_moves_is_withheld():
    ridge, plain = LinearRegressor(l2=0.01).fit(X, Y), LinearRegressor().fit(X, Y)
    moved = np.abs(ridge.coef_ - plain.coef_) > plain.coef_se_ / 4
    assert np.isnan(ridge.coef_se_).tolist() == moved.tolist() == [True, False, False]
    assert_allclose(ridge.coef_se_[1:], plain.coef_se_[1:], rtol=0.01)
    assert "the penalty moves" in text(ridge.summary())
    assert "l2=0" in text(ridge.summary())
    assert ridge.summary().to_frame()["low"].is_null().to_list() == [False, True, False, False]
    with pytest.raises(ValueError, match=r"x0.*penalty"):
        ridge.test([0, 1])


def test_a_steep_logistic_slope_is_withheld_under_the_prior():
    assert np.isnan(LinearClassifier().fit(X, LABELS).coef_se_[0, 0])
    summary = LinearClassifier(l2=0).fit(X, LABELS).summary()
    assert summary.low[1] < 5 < summary.high[1]


@pytest.mark.parametrize("width", [3, 1100])
def test_a_lasso_lists_what_it_kept_and_tests_nothing(width):
    wide = np.hstack([X, RNG.normal(size=(300, width - 3))])
    summary = LinearRegressor(l1=0.2).fit(wide, Y).summary()
    assert [row[0] for row in summary.cells] == ["intercept", "x0"]
    assert summary.to_frame()["p"].null_count() == width + 1
    assert "l1 chose the columns" in text(summary)


@pytest.mark.parametrize("parts", [X, np.round(1000 + 100 * X, 2)], ids=["centred", "cents"])
def test_an_exact_fit_has_zeros_and_no_tests(parts):
    total = np.round(parts[:, 0] + parts[:, 1], 15 if parts is X else 2)
    model = LinearRegressor().fit(parts, total)
    assert (model.intercept_, model.coef_[2]) == (0, 0)
    assert np.isnan(model.summary().p).all()
    assert "the fit is exact" in text(model.summary())


def test_descent_that_stops_far_from_the_optimum_prints_no_interval_that_misses_it():
    model = GDRegressor(learning_rate=0.05, tol=9e-4).fit(np.tile(X, (9, 1)), np.tile(Y, 9))
    assert np.isnan(model.coef_se_[0])
    assert "Lower tol" in text(model.summary())


def test_ratios_are_the_exponentials():
    model = LinearClassifier(l2=0).fit(X, LABELS)
    plain, ratios = model.summary().to_frame(), model.summary(ratios=True)
    columns = ["coefficient", "low", "high"]
    assert_allclose(ratios.to_frame()[columns], np.exp(plain[columns].to_numpy()))
    assert (ratios.headings[1], ratios.p.tolist()) == ("odds ratio", plain["p"].to_list())
    with pytest.raises(ValueError, match="no ratios"):
        LinearRegressor().fit(X, Y).summary(ratios=True)


def test_the_frame_of_several_classes_names_them():
    frame = LinearClassifier().fit(X[:, 1:], TOWN).summary().to_frame()
    figures = ["coefficient", "std_error", "statistic", "p", "low", "high"]
    assert frame.columns == ["term", "class", *figures]
    assert frame["term", "class"].rows()[2:4] == [("x1", "Ely"), ("intercept", "Rye")]


def test_a_table_of_dollars_reads_well():
    printed = text(steepest.fit(TABLE, "price", holdout=0).summary())
    assert "e+" not in printed
    assert "<2e-16" in printed
    assert "compared with town=Rye" in printed
    assert "Standard errors: classical, since" in printed


def test_all_levels_of_a_column_are_tested_at_once():
    def misfit(columns):
        return np.linalg.lstsq(np.column_stack([np.ones(300), *columns]), TABLE["price"])[1][0]

    whole, without = misfit([X[:, 0], TOWN == "Ely", TOWN == "Wem"]), misfit([X[:, 0]])
    test = steepest.fit(TABLE, "price", holdout=0).test("town")
    assert (test.statistic, test.df) == (pytest.approx((without / whole - 1) * 296 / 2), 2)


def test_json_has_the_summary_of_a_saved_model(tmp_path, capsys):
    model = steepest.fit(TABLE, "price", errors="hc1", holdout=0)
    model.save(tmp_path / "model.json")
    assert cli.run(["show", str(tmp_path / "model.json"), "--json"]) == 0
    printed, summary = json.loads(capsys.readouterr().out), model.summary()
    assert printed["summary"] == summary.to_frame().to_dicts()
    assert (printed["errors"], printed["statistics"]) == ("hc1", summary.statistics)


def test_a_table_can_do_without_errors(tmp_path, capsys):
    TABLE.write_csv(path := tmp_path / "table.csv")
    assert cli.run(["fit", str(path), "-t", "price", "--errors", "none", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["errors"], printed["summary"][1]["std_error"]) == (None, None)
