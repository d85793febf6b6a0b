"""Rows of totals are dropped wherever they stand, and no ordinary row is taken for one."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import steepest
from steepest.tables.columns.reader import Log, Reader
from steepest.tables.options import Reading


def shops(n=60):
    rng = np.random.default_rng(0)
    price, staff = rng.uniform(5, 20, n).round(2), rng.integers(2, 12, n)
    sales = (50 - price + 2 * staff + rng.normal(size=n)).round(1)
    region = np.array(["East", "North", "West"])[np.arange(n) * 3 // n]
    return pl.DataFrame({"region": region, "price": price, "staff": staff, "sales": sales})


def total(rows, label=None):
    return rows.sum().with_columns(region=pl.lit(label, pl.String))


def by_region(rows, arrange):
    return [part for group in rows.partition_by("region") for part in arrange(group)]


LAYOUTS = {
    "last": lambda t: [t, total(t)],
    "on top": lambda t: [total(t, "All"), t],
    "in the middle": lambda t: [t[:25], total(t, "Total"), t[25:]],
    "of the rows so far": lambda t: [t[:25], total(t[:25]), t[25:]],
    "rounded": lambda t: [t, total(t).with_columns(pl.col("price", "sales").round(0))],
    "with an average": lambda t: [t, total(t).with_columns(price=t["price"].mean())],
    "subtotals": lambda t: by_region(t, lambda g: [g, total(g, g["region"][0])]),
    "subtotals and total": lambda t: [*by_region(t, lambda g: [g, total(g)]), total(t)],
    "total and subtotals": lambda t: [total(t), *by_region(t, lambda g: [g, total(g)])],
    "headings": lambda t: [total(t), *by_region(t, lambda g: [total(g), g])],
}


def check(source, clean, least_squares, **options):
    model = steepest.fit(source, "sales", holdout=0, **options)
    region, price, staff, sales = clean
    expected = least_squares(sales, region == "North", region == "West", price, staff)
    assert_allclose(np.r_[model.intercept_, model.coef_], expected, rtol=1e-8)
    assert "of totals" in " ".join(model.as_dict()["notes"])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_totals_are_dropped_and_reported(layout, least_squares):
    check(pl.concat(LAYOUTS[layout](shops())), shops(), least_squares)


@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx", "pandas", "dask"])
@pytest.mark.parametrize("layout", ["last", "on top"])
def test_totals_are_found_in_every_source(kind, layout, stored_as, least_squares):
    check(stored_as(kind, pl.concat(LAYOUTS[layout](shops()))), shops(), least_squares)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("layout", ["last", "on top", "in the middle", "subtotals and total"])
def test_totals_are_found_across_batches(layout, stored_as, least_squares):
    check(stored_as("csv", pl.concat(LAYOUTS[layout](shops(900)))), shops(900), least_squares)


@pytest.mark.parametrize("layout", ["on top", "subtotals", "headings"])
@pytest.mark.parametrize("rows", [5000, 9000])
def test_totals_are_found_in_a_long_batch(layout, rows, least_squares):
    check(pl.concat(LAYOUTS[layout](shops(rows))), shops(rows), least_squares)


def test_the_label_of_a_subtotal_is_no_stray_word(write):
    rows = ["2001,3,10", "2002,5,13", "2003,4,17", "Together,12,40", "2004,9,21", "2005,6,20"]
    path = write("\n".join(["year,rain,crop", *rows, "Together,15,41", "2006,2,22"]))
    assert steepest.fit(path, "crop", holdout=0).as_dict()["rows"] == 6


def test_scoring_skips_totals_but_each_row_gets_a_prediction():
    model, table = steepest.fit(shops(), "sales"), pl.concat([total(shops(), "East"), shops()])
    with pytest.warns(UserWarning, match=r"1 row of totals.*row 0"):
        assert model.score(table) == pytest.approx(model.score(shops()))
    assert len(model.predict(table)) == 61


def test_totals_are_kept_when_asked():
    table = pl.concat(LAYOUTS["last"](shops()))
    assert steepest.fit(table, "sales", keep_totals=True).as_dict()["rows"] == 61


@pytest.mark.parametrize(
    "columns",
    [
        {"x": np.linspace(0, 1, 50), "y": np.linspace(0, 7, 50), "z": np.linspace(0, 3, 50)},
        {"x": 2.0 ** np.arange(30), "y": 3 * 2.0 ** np.arange(30) + 1},
        {"x": [1000, 2000, 3000, 4000], "y": [150, 250, 400, 450]},
        {"x": [1.25, 1.25, 7.5, 7.5, 3.125, 3.125], "y": [9.75, 9.75, 2.5, 2.5, 4.25, 4.25]},
        {"x": [1.5, 1e9, 2.5, 3.5, 0.5], "y": [4.5, 7e9, 3.5, 1.5, 2.5]},
    ],
    ids=["steps", "doubling", "round numbers", "rows twice", "a wild row"],
)
def test_an_ordinary_row_is_no_total(columns):
    with Reader(table := pl.DataFrame(columns), Reading(), Log()) as reader:
        rows = pl.concat(reader.batches({name: name for name in columns}, {}))
    assert sorted(rows["x"]) == sorted(table["x"])
