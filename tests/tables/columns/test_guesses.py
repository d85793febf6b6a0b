"""What is guessed about a column is right, is told, and can be overridden."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import steepest
from steepest.tables.columns import survey

N = 300
RNG = np.random.default_rng(0)
X, NOISE = RNG.uniform(0, 100, N).round(2), RNG.normal(size=N)
Y = 2 * X + NOISE


def fit(source, **options):
    source = pl.DataFrame(source) if isinstance(source, dict) else source
    return steepest.fit(source, **{"target": "y", "holdout": 0} | options)


def told(model):
    found = model.as_dict()
    return " ".join(found["read"] + found["notes"])


@pytest.mark.parametrize("name", ["key", "id"])
def test_use_means_exactly_those_columns(name):
    model = fit({name: list("abcde") * 60, "x": X, "y": Y}, use=[name])
    assert model.features == [f"{name}={level}" for level in "bcde"]


def test_named_levels_are_the_fixed_effects_of_the_wage_panel(public_data):
    columns = {"use": "union,married,expersq,nr,year", "categorical": "nr,year"}
    model = fit(public_data / "statistics/wagepan.csv", target="lwage", **columns)
    assert model.coef_[model.features.index("union")] == pytest.approx(0.080001855)


@pytest.mark.parametrize("option", [{"use": "shop,x"}, {"categorical": "shop"}])
def test_what_the_user_names_is_not_pooled(option):
    shop = np.arange(N) // 2
    model = fit({"shop": [f"s{k}" for k in shop], "x": X, "y": Y + shop**2}, **option)
    dx, dy = np.diff(X)[::2], np.diff(Y)[::2]
    assert model.coef_[-1] == pytest.approx(dx @ dy / (dx @ dx))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("IDpol", np.cumsum(np.arange(N) % 70 + 1)),
        ("policy_no", np.arange(N) + 1),
        ("account_number", RNG.choice(10**9, N, replace=False)),
        ("seqn", np.arange(N) + 83_732),
        ("ticket", RNG.permutation(N) + 500_001),
        ("Kunde", 40_000 + np.cumsum(np.arange(N) % 5 + 1)),
    ],
)
def test_an_id_is_left_out_and_named(name, values):
    model = fit({name: values, "x": X, "y": Y})
    assert model.features == ["x"]
    assert f"Left out {name!r}: an id" in told(model)
    assert fit({name: values, "x": X, "y": Y}, numeric=name).features == [name, "x"]


@pytest.mark.parametrize("y", [np.sort(NOISE), ["a"] * 100 + ["b"] * 200])
def test_rows_that_were_sorted_and_then_numbered_give_nothing_away(y):
    ids = {"case": np.arange(N) + 1, "card": np.sort(RNG.integers(10**7, 10**8, N))}
    assert fit(ids | {"x": X, "y": y}).features == ["x"]


def test_times_trends_and_amounts_are_no_ids():
    count = np.arange(N)
    columns = {
        "t": count,
        "week_no": count + 1,
        "season": count + 1700,
        "second": count + 1_700_000_000,
        "wavelength": count + 400,
        "income": RNG.integers(20_000, 90_000, N),
        "odometer": 50_000 + np.cumsum(RNG.integers(1, 90, N)),
    }
    model = fit(columns | {"y": 9 * count + NOISE})
    assert model.features == list(columns)
    assert "'t' counts the rows" in told(model)


@pytest.mark.parametrize(
    ("codes", "scale", "kind"),
    [
        ([-999], 1, "csv"),
        ([9999], 1, "parquet"),
        ([-200], 20, "pandas"),
        ([-99.9], 1, "xlsx"),
        ([-999, 998, 999], 1, "dask"),
        ([365_243], 1, "frame"),
    ],
)
def test_a_code_far_outside_the_values_is_missing(
    codes, scale, kind, stored_as, least_squares, tmp_path
):
    x, gaps = scale * X, np.arange(N) % 31 == 0
    table = pl.DataFrame({"x": np.where(gaps, np.resize(codes, N), x), "y": Y})
    model = fit(stored_as(kind, table))
    design = np.column_stack([np.ones(N), np.where(gaps, x[~gaps].mean(), x), gaps])
    expected = least_squares(Y, *design.T[1:])
    assert_allclose(np.r_[model.intercept_, model.coef_], expected, rtol=1e-8)
    assert f"{codes[-1]} is taken as missing (10 rows)" in told(model)
    model.save(tmp_path / "model.json")
    assert_allclose(steepest.load(tmp_path / "model.json").predict(table), design @ expected)
    assert fit(table, missing="none").features == ["x"]


def test_rows_whose_target_is_a_code_are_skipped(least_squares):
    model = fit({"x": X, "y": np.where(np.arange(N) < 9, -9999, Y)})
    assert_allclose(model.coef_, least_squares(Y[9:], X[9:])[1:])
    assert "9 rows, which are skipped" in told(model)


@pytest.mark.parametrize("missing", ["0,n.a.", [0, "n.a."]])
def test_the_user_can_name_what_is_missing(missing):
    cells = ["0.0", "n.a.", *map(str, X[2:])]
    model = fit({"x": cells, "y": Y}, missing=missing)
    assert model.features == ["x", "x (missing)"]
    assert_allclose(model.predict(pl.DataFrame({"x": ["n.a.", "0"]})), Y[:2].mean())


@pytest.mark.parametrize(
    "x",
    [
        np.where(np.arange(N) % 9, 2000 + X, 0),
        np.where(np.arange(N) % 9, 400 * X, 99_999),
        np.resize([-1, 0, 1, 2, 3, 4, 5], N),
        np.resize([1, 2, 5, 10, 20, 50, 1000], N),
    ],
    ids=["zeros", "a cap", "a scale", "doses"],
)
def test_a_real_value_is_no_code(x):
    assert fit({"x": x, "y": Y}).features == ["x"]


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("codes", [["02134", "10001", "94110"], ["94110", "10001", "00501"]])
def test_leading_zeros_mean_levels_however_late_they_come(codes, write):
    rows = "".join(f"{code},{y}\n" * 1500 for code, y in zip(codes, [5, 1, 3], strict=True))
    model = fit(path := write("zip,y\n" + rows))
    assert_allclose(model.predict(path)[::1500], [5, 1, 3])
    assert f"levels in 'zip', since it holds {min(codes)!r}" in told(model)
    assert fit(path, numeric="zip").features == ["zip"]


@pytest.mark.parametrize("cells", [[f"{m:02}" for m in range(1, 13)], ["007.5", "012.0", "100"]])
def test_padded_months_and_decimals_are_numbers(cells):
    assert fit({"x": np.resize(cells, N), "y": Y}).features == ["x"]


@pytest.mark.parametrize(("first", "form"), [(1950, "%d/%m/%y"), (1935, "%d-%b-%y")])
def test_two_digit_years_stay_together(first, form, tmp_path):
    days = [date(year, 3, 25) for year in range(first, first + 50)]
    table = {"day": [f"{day:{form}}" for day in days], "y": [day.toordinal() for day in days]}
    model = fit(table)
    assert_allclose(model.coef_, [1])
    assert f"read as {first - 25} to {first + 74}" in told(model)
    model.save(tmp_path / "model.json")
    others = [date(first - 5, 3, 25), date(first + 60, 3, 25)]
    cells = pl.DataFrame({"day": [f"{day:{form}}" for day in others]})
    predicted = steepest.load(tmp_path / "model.json").predict(cells)
    assert_allclose(predicted, [day.toordinal() for day in others])
    assert fit(table, century=1970).coef_ < 0


@pytest.mark.parametrize("bare", ["50", "0.5"])
def test_a_bare_number_among_percentages_is_refused(bare):
    cells = ["12%", "0", "7.5%", "30%"] * 20
    model = fit({"x": cells, "y": Y[:80]})
    with pytest.raises(ValueError, match=f"row 80, column 'x': '{bare}' .* ambiguous"):
        fit({"x": [*cells, bare], "y": Y[:81]})
    with pytest.raises(ValueError, match="ambiguous"):
        model.predict(pl.DataFrame({"x": ["12%", bare]}))


@pytest.mark.parametrize("rare", ["LYON", "lyon."])
def test_a_rare_spelling_joins_the_usual_one(rare):
    towns, y = ["Metz"] * 40 + ["Lyon"] * 19 + [rare], [0.0] * 40 + [1] * 19 + [21]
    model = fit({"town": towns, "y": y})
    assert_allclose(model.predict(pl.DataFrame({"town": ["Lyon", rare, "LYon"]})), 2)
    assert f"the rare spelling {rare!r} counts as 'Lyon'" in told(model)
    assert len(fit({"town": towns, "y": y}, keep_spellings=True).features) == 2


def test_a_rare_spelling_is_no_class_of_its_own():
    model = fit({"x": X, "y": ["Yes"] + ["yes", "no"] * 149 + ["no"]})
    assert model.classes_.tolist() == ["no", "yes"]


def test_case_matters_where_both_spellings_are_common():
    model = fit({"gene": ["AA"] * 230 + ["Aa"] * 65 + ["aa"] * 5, "y": Y})
    assert model.features == ["gene=Aa", "gene=aa"]
    assert "the spellings 'AA', 'Aa', 'aa'" in told(model)


def test_a_rotary_engine_makes_the_cylinders_levels(public_data):
    model = fit(public_data / "statistics/cars93.csv", target="Price", use="Cylinders")
    assert "Cylinders=rotary" in model.features


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    "cells",
    [["1", "2", "3"] * 600 + ["4+"], [f"{100 + k % 40}{'A' * (k % 8 == 0)}" for k in range(400)]],
    ids=["few values", "many words"],
)
def test_words_among_codes_mean_levels(cells, stored_as):
    table = pl.DataFrame({"x": cells, "y": np.arange(len(cells)) % 7})
    predicted = fit(stored_as("csv", table)).predict(table)
    assert_allclose(predicted, table.select(pl.col("y").mean().over("x"))["y"], atol=1e-9)


def test_a_word_among_measurements_or_in_the_target_is_refused():
    with pytest.raises(ValueError, match="row 0, column 'x': 'high' is not a number"):
        fit({"x": ["high", *map(str, X[1:])], "y": Y})
    with pytest.raises(ValueError, match="row 0, column 'y': 'maybe' is not a number"):
        fit({"x": X, "y": ["maybe", *"012" * 99, "1", "1"]})


@pytest.mark.parametrize(
    ("form", "ahead"),
    [("%FT%RZ", 0), ("%FT%R+01:00", 1), ("%F %T UTC", 0), ("%F %T -0500", -5), ("%F %R GMT+02", 2)],
)
def test_times_with_a_zone_are_dates(form, ahead):
    times = [datetime(2024, 1, 1, 10) + timedelta(hours=7 * k) for k in range(30)]
    cells = [f"{time + timedelta(hours=ahead):{form}}" for time in times]
    model = fit({"at": cells, "y": np.arange(30)})
    assert_allclose(model.predict(pl.DataFrame({"at": times})), np.arange(30), atol=1e-7)


@pytest.mark.usefixtures("small_batches")
def test_levels_beyond_the_first_look_are_told_from_ids_and_counted_in_full(monkeypatch):
    monkeypatch.setattr(survey, "BRIEF_BYTES", 200)
    shop = np.arange(3000) % 30
    model = fit(
        {
            "shop": [f"s{k}" for k in shop],
            "receipt": [f"r{k}" for k in range(3000)],
            "remark": [f"{k // 2} says that the service was as slow as ever" for k in range(3000)],
            "y": shop % 7,
        }
    )
    assert list(model.as_dict()["left_out"]) == ["receipt", "remark"]
    assert "'remark': free text (a formula with words(remark)" in told(model)
    assert len(model.features) == 29


def test_a_count_of_too_many_levels_is_near():
    words = pl.DataFrame({"word": (np.arange(200_000) % 150_000).astype(str)})
    found = survey.Survey.of_all(words.iter_slices(50_000), "y", None, brief=True)
    assert found.tallies["word"].levels is None
    assert found.tallies["word"].distinct == pytest.approx(150_000, rel=0.03)
