"""The held-out score is made in the way that suits the table, and says how."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import (
    LeaveOneGroupOut,
    PredefinedSplit,
    TimeSeriesSplit,
    cross_val_predict,
)

import steepest
from steepest.tables.columns.notation import NUMBER
from steepest.tables.columns.target import Target
from steepest.tables.holdout import Fold
from steepest.tables.judging import examination

RNG = np.random.default_rng(0)
DAY = np.arange(120)
X = RNG.normal(size=120)
Y = X + (DAY / 40) ** 2 + RNG.normal(size=120)
DATED = pl.DataFrame(
    {"day": [dt.date(2024, 1, 1) + dt.timedelta(d) for d in range(120)], "x": X, "y": Y}
)
SHOPS = pl.DataFrame({"shop": [f"s{k}" for k in DAY // 30], "x": X, "y": Y})


def folds_of(table, target, folds, size=1000):
    numbers = np.full(table.height, -1)
    for k in range(folds):
        held = Fold(0, target, k, folds).side(True, table.with_row_index().iter_slices(size))
        rows = pl.concat(held)["index"].to_numpy()
        assert (numbers[rows] == -1).all()
        numbers[rows] = k
    return numbers


def test_folds_hold_each_row_once_by_class_whatever_the_batches():
    y = RNG.permutation(np.repeat([0.0, 1], [90, 10]))
    table, target = pl.DataFrame({"y": y}), Target("y", NUMBER, [0, 1], None)
    numbers = folds_of(table, target, 5)
    assert [np.bincount(numbers[y == k]).tolist() for k in (0, 1)] == [[18] * 5, [2] * 5]
    assert_array_equal(numbers, folds_of(table, target, 5, size=7))


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(("options", "folds"), [({}, 5), ({"folds": 3}, 3)])
def test_a_quick_table_is_cross_validated_with_its_spread(options, folds):
    table = DATED.drop("day")
    numbers = folds_of(table, Target("y", NUMBER, [], None), folds)
    predicted = cross_val_predict(LinearRegression(), X[:, None], Y, cv=PredefinedSplit(numbers))
    model = steepest.fit(table, "y", **options)
    found, each = (
        model.as_dict(),
        [r2_score(Y[numbers == k], predicted[numbers == k]) for k in range(folds)],
    )
    assert found["test"]["r2"] == pytest.approx(r2_score(Y, predicted))
    assert found["validation"]["spread"]["r2"] == pytest.approx(np.std(each, ddof=1))
    assert f"one of {folds} random folds" in str(model)


def test_a_large_table_is_fitted_once_more(monkeypatch):
    monkeypatch.setattr(examination, "QUICK_ROWS", 100)
    assert steepest.fit(DATED.drop("day"), "y").as_dict()["test"]["rows"] == 24


def predicted_from(train, test):
    A = np.c_[DAY, X]
    return LinearRegression().fit(A[train], Y[train]).predict(A[test])


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (DATED, {}),
        (DATED.reverse(), {}),
        (DATED[np.r_[:50, 51:120, 50]], {}),
        (DATED.with_columns(pl.col("day").cast(pl.String)), {}),
        (DATED.sample(fraction=1, shuffle=True, seed=0), {"split_by": "day"}),
    ],
)
def test_dated_rows_are_scored_on_the_latest(table, options):
    found = steepest.fit(table, "y", **options).as_dict()
    assert found["test"]["r2"] == pytest.approx(
        r2_score(Y[96:], predicted_from(DAY[:96], DAY[96:]))
    )
    assert "from 2024-04-06 on in 'day'" in found["validation"]["description"]


@pytest.mark.parametrize(
    ("table", "options"), [(DATED, {"split": "random"}), (DATED.sort("x"), {}), (DATED.head(6), {})]
)
def test_other_rows_are_split_at_random(table, options):
    assert steepest.fit(table, "y", **options).as_dict()["validation"]["split"] == "random"


def test_folds_of_dated_rows_each_learn_from_the_past():
    predicted = np.concatenate([predicted_from(*each) for each in TimeSeriesSplit(3).split(DAY)])
    found = steepest.fit(DATED, "y", folds=3).as_dict()["test"]
    assert_allclose([found["rows"], found["r2"]], [90, r2_score(Y[30:], predicted)])


def test_rows_of_one_date_stay_together():
    months = DATED.with_columns(pl.col("day").dt.month_start())
    assert steepest.fit(months, "y", split_by="day").as_dict()["test"]["rows"] == 29


@pytest.mark.parametrize("table", [SHOPS, SHOPS.with_columns(shop=DAY // 30)])
def test_groups_are_held_out_whole(table):
    peer, groups = LinearRegression(), DAY // 30
    predicted = cross_val_predict(peer, X[:, None], Y, groups=groups, cv=LeaveOneGroupOut())
    model = steepest.fit(table, "y", split_by="shop", ignore="shop")
    assert model.features == ["x"]
    assert model.as_dict()["test"]["r2"] == pytest.approx(r2_score(Y, predicted))
    assert steepest.fit(table, "y", split_by="shop", holdout=0.5).as_dict()["test"]["rows"] == 60


def test_a_class_of_one_row_always_trains():
    table = pl.DataFrame({"x": X, "y": ["odd", *np.where(Y[1:] > 2, "high", "low")]})
    assert steepest.fit(table, "y").as_dict()["test"]["rows"] == 119


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (SHOPS, {"split_by": "shop", "folds": 5}, "'shop' has 4 groups, and it takes 5"),
        (SHOPS.head(30), {"split_by": "shop"}, "'shop' has 1 group, and it takes 2"),
        (DATED.with_columns(day=dt.date.min), {"split_by": "day"}, "'day' has 1 date"),
        (SHOPS.head(4), {"folds": 5}, "has 4 rows"),
        (SHOPS, {"split_by": "shops"}, "no column 'shops'"),
        (SHOPS, {"split_by": "y"}, "cannot be both"),
        (SHOPS, {"folds": 1}, "2 or more"),
        (SHOPS, {"folds": 3, "holdout": 0.3}, "holdout or folds, not both"),
        (SHOPS, {"split_by": "shop", "split": "random"}, "split or split_by, not both"),
        (SHOPS, {"split_by": "shop", "test": SHOPS}, "test or split_by, not both"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        steepest.fit(table, "y", **options)


def test_unemployment_is_scored_on_the_future(public_data):
    found = steepest.fit(public_data / "statistics" / "economics.csv", "unemploy").as_dict()
    assert found["test"]["r2"] == pytest.approx(0.08, abs=0.02)
    assert any("correlated in time" in note for note in found["notes"])


@pytest.mark.parametrize("options", [{"target": "y", "ignore": "day"}, {"formula": "y ~ x"}])
@pytest.mark.parametrize("pattern", [None, "%d/%m/%Y"])
def test_dates_that_the_model_does_not_use_still_show_the_order(options, pattern):
    days = DATED["day"].dt.strftime(pattern).scatter(5, "unknown") if pattern else DATED["day"]
    model = steepest.fit(DATED.with_columns(day=days), **options)
    predicted = np.polyval(np.polyfit(X[:96], Y[:96], 1), X[96:])
    assert model.features == ["x"]
    assert model.as_dict()["test"]["r2"] == pytest.approx(r2_score(Y[96:], predicted))
