"""What becomes of each kind of column, in training and afterwards."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import steepest
from steepest.tables.columns import survey


def fit(table, target="price", **options):
    return steepest.fit(table, target, **{"holdout": 0} | options)


def weights(model):
    return np.r_[model.intercept_, model.coef_]


def notes(model):
    return " ".join(model.as_dict()["notes"])


@pytest.mark.parametrize("blank", ["", "NA", "N/A", "NaN", "null", "?", " NA "])
def test_a_missing_number_gets_the_mean_and_a_flag(blank, flats_table, write, least_squares):
    area, price, gaps = flats_table["area"].to_numpy(), flats_table["price"], np.arange(60) % 9 == 0
    cells = np.where(gaps, blank, area.astype(str))
    model = fit(write(pl.DataFrame({"area": cells, "price": price}).write_csv()))
    assert model.features == ["area", "area (missing)"]
    filled = np.where(gaps, area[~gaps].mean(), area)
    assert_allclose(weights(model), least_squares(price, filled, gaps), rtol=1e-9)


def test_rows_without_a_target_are_skipped_and_counted(flats_table, flats_weights):
    extra = flats_table.head(7).with_columns(area=1e6, price=None)
    model = fit(pl.concat([extra, flats_table], how="vertical_relaxed"))
    assert_allclose(weights(model), flats_weights, rtol=1e-9)
    assert "Skipped 7 rows with no value of 'price'" in notes(model)


def test_none_is_a_level_and_na_is_missing():
    kinds = ["brick"] * 3 + ["None"] * 2 + ["NA"]
    model = fit(pl.DataFrame({"wall": kinds * 5, "price": [1.0, 1, 1, 3, 3, 7] * 5}))
    assert model.features == ["wall=None", "wall=(missing)"]
    assert_allclose(weights(model), [1, 2, 6])


def test_levels_under_ten_rows_and_one_percent_are_pooled():
    counts = {"a": 1500, "b": 480, "c": 10, "d": 6, "e": 4}
    level = np.repeat(list(counts), list(counts.values()))
    price = np.repeat([0.0, 1, 2, 10, 20], list(counts.values()))
    model = fit(pl.DataFrame({"level": level, "price": price}))
    assert model.features == ["level=b", "level=c", "level=(other)"]
    assert_allclose(model.coef_, [1, 2, 14])


def test_an_unseen_level_gets_the_average_effect_and_is_counted(flats_table, flats_weights):
    new = pl.DataFrame({"district": ["Harbour"] * 2, "rooms": [2, 3], "area": [50.0, 70]})
    with pytest.warns(UserWarning, match="average effect: 'district' in 2 rows"):
        predicted = fit(flats_table).predict(new)
    rows = [[1, 50, 2, 18 / 60, 12 / 60], [1, 70, 3, 18 / 60, 12 / 60]]
    assert_allclose(predicted, rows @ flats_weights)


def test_many_levels_stay_sparse_and_exact():
    rng = np.random.default_rng(0)
    shop, x = np.arange(12_000) % 400, rng.normal(size=12_000)
    y = rng.normal(size=400)[shop] + 3 * x + rng.normal(size=12_000)
    model = fit(pl.DataFrame({"shop": shop, "x": x, "price": y}), categorical="shop")
    assert model.table.encoding.sparse
    x, y = (v - v.reshape(-1, 400).mean(axis=0)[shop] for v in (x, y))
    assert_allclose(model.coef_[-1], x @ y / (x @ x), rtol=1e-9)
    assert_allclose(model.table.account.train.mse, np.mean((y - x * (x @ y) / (x @ x)) ** 2))


def test_too_many_levels_are_refused(monkeypatch):
    monkeypatch.setattr(survey, "MAX_LEVELS", 10)
    table = pl.DataFrame({"word": [f"w{i % 20}" for i in range(60)], "price": range(60)})
    with pytest.raises(ValueError, match=r"'word' has more than .* levels"):
        fit(table)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%FT%TZ", None])
def test_dates_become_elapsed_days(form, flats_table, least_squares):
    days = np.random.default_rng(0).permutation(60) * 11
    sold = [date(2023, 1, 5) + timedelta(int(day)) for day in days]
    cells = [day.strftime(form) for day in sold] if form else pd.to_datetime(sold, utc=True)
    model = fit(pd.DataFrame({"sold": cells, "price": flats_table["price"].to_numpy()}))
    assert_allclose(weights(model), least_squares(flats_table["price"], days), rtol=1e-9)


def test_ids_and_constants_are_left_out_but_years_and_trends_are_not(flats_table):
    count = np.arange(60)
    table = flats_table.with_columns(
        id=count + 1,
        CustomerID=np.random.default_rng(0).permutation(60) + 7000,
        code=pl.Series([f"K{i}" for i in count]),
        country=pl.lit("NL"),
        year=count + 1960,
        week=count**2,
    )
    model = fit(table)
    assert list(model.as_dict()["left_out"]) == ["id", "CustomerID", "code", "country"]
    assert {"year", "week"} <= set(model.features)
    assert {"CustomerID", "area"} <= set(fit(table, numeric="CustomerID").features)
    assert fit(table, use="id,area").features == ["area", "id"]
    assert "rooms" not in fit(table, ignore=["rooms"]).features


def test_a_target_that_columns_give_exactly_gets_a_note(flats_table):
    leaky = flats_table.with_columns(net=pl.col("price") - pl.col("area"))
    assert "follows exactly from 'area', 'net'" in notes(fit(leaky))
    assert "leakage" not in notes(fit(flats_table))


def test_weights_count_as_repeated_rows(flats_table, least_squares):
    times = np.arange(60) % 3
    area, rooms, _, price = flats_table[np.repeat(np.arange(60), times)]
    model = fit(flats_table.drop("district").with_columns(n=times), weight="n")
    assert_allclose(weights(model), least_squares(price, area, rooms), rtol=1e-9)
    with pytest.raises(ValueError, match="row 0, column 'n': a weight must be 0 or more"):
        fit(flats_table.with_columns(n=times - 1), weight="n")


def test_columns_match_by_name_and_missing_ones_are_named(flats_table, flats_weights):
    model, (area, rooms, district, _) = fit(flats_table), flats_table
    X = np.column_stack([np.ones(60), area, rooms, district == "Süd", district == "North"])
    assert_allclose(model.predict(flats_table["district", "rooms", "area"]), X @ flats_weights)
    with pytest.raises(ValueError, match="has no column 'area', 'rooms'"):
        model.predict(flats_table.select("district", "price"))


def test_labels_that_differ_are_matched_or_shown(flats_table):
    dear = pl.when(pl.col("price") > 20_000).then(pl.lit(">20K")).otherwise(pl.lit("<=20K"))
    table = flats_table.with_columns(price=dear)
    model = fit(table)
    right = np.mean(model.predict(table) == table["price"].to_numpy())
    assert model.score(table.with_columns(pl.col("price") + ".")) == right > 0.9
    with pytest.raises(ValueError, match=r"labels '<=20K', '>20K' .* these rows have 'low'"):
        model.score(table.with_columns(price=pl.lit("low")))


@pytest.mark.parametrize(
    ("values", "task", "classes"),
    [
        (["T", "F", "G"], None, ["F", "G", "T"]),
        ([-1, 1], None, [-1, 1]),
        (["TRUE", "False"], None, [False, True]),
        ([1, 2, 3], None, None),
        ([1, 2, 3], "classification", [1, 2, 3]),
        ([0, 1], "regression", None),
    ],
)
def test_text_or_two_values_are_classes(values, task, classes, flats_table):
    model = fit(flats_table.with_columns(price=pl.Series((values * 30)[:60])), task=task)
    assert model.as_dict()["classes"] == classes
    assert ("--task" in notes(model)) == (classes is None and task is None)
