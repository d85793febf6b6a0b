"""A record, a list of dicts and the SQL all give what `predict` gives."""

import pickle
from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import steepest
from steepest import cli

pytestmark = pytest.mark.filterwarnings("ignore:(Unseen|Missing|Gaps) ")


def made(n, seed):
    rng = np.random.default_rng(seed)
    x, z, years = rng.uniform(1, 9, n), rng.normal(size=n), rng.uniform(0.1, 2, n)
    town = rng.choice(["Ely", "Rye", "Süd", "O'Hay; --"], n)
    y = np.exp(0.2 * np.log(x) + 0.3 * z * (town == "Rye") + 0.3 * rng.normal(size=n))
    times = [
        datetime(1969, 1, 1) + timedelta(minutes=30 * int(k)) for k in rng.integers(10**5, size=n)
    ]
    return pl.DataFrame(
        {
            "x": pl.Series(x).scatter([3, 9], None),
            "z": z,
            "age": np.where(np.arange(n) % 20, rng.integers(18, 80, n), -999),
            "town": pl.Series(town).scatter([5, 6], None),
            "k": rng.integers(1, 4, n),
            "lift": rng.random(n) < 0.5,
            "at": times,
            "review": rng.choice(["Broken lid.", "a good lid", "très GOOD", "unbroken"], n),
            "years": years,
            "y": y,
            "claims": rng.poisson(y * years),
            "grade": np.array(["a", "b'", "c"])[np.digitize(y, [1.1, 1.6])],
        }
    )


TRAIN = made(400, 0)
NEW = made(60, 1).with_columns(
    x=pl.col("x") * 2 - 1.5,
    z=pl.when(pl.int_range(60) != 7).then("z"),
    k=pl.col("k") + (pl.int_range(60) % 13 == 0),
    at=pl.when(pl.int_range(60) != 8).then("at"),
    town=pl.Series(["Ely", "RYE", " Süd ", "SÜD", "O'Hay; --", "Hay", None, "NA", "rye.", ""] * 6),
)
FITS = {
    "columns": {"target": "y", "use": "x,z,age,town,k,lift,at", "categorical": "k"},
    "curves": {"formula": "log(y) ~ spline(x, 4)*town + poly(z, 3) + spline(at, 2) + log(x):z"},
    "arithmetic": {
        "formula": "y ~ I((x - 2)^2/age) + sqrt(abs(z)) + exp(-z) + log1p(x) + I(z > 0)"
    },
    "levels": {"formula": "y ~ cut(x, [2, 5]):lift + C(k)*town + k:z + poly(x, 2):spline(z, 2)"},
    "dates": {"formula": "y ~ year(at) + month(at) + weekday(at) + hour(at)"},
    "absorbed": {"formula": "y ~ x + z | town + k"},
    "counts": {"formula": "claims ~ log(x) + town", "loss": "poisson", "exposure": "years"},
    "two classes": {"formula": "lift ~ z + town", "positive": False, "offset": "years"},
    "classes": {"formula": "grade ~ x + z*town"},
    "threshold": {"formula": "grade ~ x + z*town", "positive": "c", "threshold": 0.2},
    "words": {"formula": "y ~ words(review)*lift"},
}


@cache
def fitted(name):
    return steepest.fit(TRAIN, holdout=0, **FITS[name])


def assert_same(found, expected):
    if expected.dtype.kind == "f":
        assert_allclose(np.array(found, float), expected, rtol=1e-9, atol=1e-9)
    else:
        assert list(found) == expected.tolist()


def answers(model, table):
    """What the SQL is to give."""
    if model.classes_ is None or len(model.classes_) > 2:
        return model.predict(table)
    positive = model.classes_.tolist().index(model.as_dict()["positive"])
    return model.predict_proba(table)[:, positive]


@pytest.mark.parametrize("name", FITS)
def test_records_get_the_predictions_of_their_table(name):
    model = fitted(name)
    expected = model.predict(NEW)
    frame = pd.DataFrame(NEW.to_dict(as_series=False))
    for records in (NEW.to_dicts(), NEW.cast(pl.String).to_dicts(), frame.to_dict("records")):
        assert_same([model.predict_one(record) for record in records], expected)
        assert_same(model.predict(records), expected)
    assert_same([model.predict_one(row) for _, row in frame.iterrows()], expected)
    if model.classes_ is not None:
        assert_same(list(map(model.predict_proba_one, NEW.to_dicts())), model.predict_proba(NEW))


@pytest.mark.parametrize("name", FITS)
def test_the_sql_gives_the_predictions(name, in_database, dialect):
    if (name, dialect) == ("words", "sqlite"):
        with pytest.raises(ValueError, match=r"sqlite cannot express words\(review\)"):
            fitted(name).to_sql(dialect)
        return
    for table in (NEW, NEW.cast(pl.String)):
        assert_same(in_database(fitted(name), table), answers(fitted(name), NEW))


@pytest.mark.parametrize(
    ("file", "target"),
    [
        ("tables/AmesHousing.tsv", "SalePrice"),
        ("tables/penguins.csv", "species"),
        ("statistics/default.csv", "default"),
        ("statistics/economics.csv", "unemploy"),
        ("statistics/cars93.csv", "Price"),
    ],
)
def test_public_tables_are_served_alike(file, target, public_data, in_database):
    path = public_data / file
    model = steepest.fit(path, target, holdout=0)
    mark = "\t" if file.endswith("tsv") else ","
    rows = pl.read_csv(path, separator=mark, infer_schema_length=None).head(300)
    assert_same(in_database(model, rows), answers(model, path)[:300])
    assert_same(list(map(model.predict_one, rows.to_dicts())), model.predict(path)[:300])


def test_names_and_levels_stay_text(in_database):
    names = ['a"; DROP TABLE t; --', "b`'{0}%s"]
    levels = ["'); DROP TABLE t; --", "\\' OR 1", "\x1b[2J", "{0}", '"']
    table = pl.DataFrame({names[0]: levels * 4, names[1]: np.arange(20.0) % 3, "y": range(20)})
    model = steepest.fit(table, "y", holdout=0)
    assert_same(in_database(model, table), model.predict(table))
    assert "\x1b" not in model.to_sql()


def test_thousands_of_levels_and_terms_are_within_a_databases_limits(in_database):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(2500, 120))).with_columns(shop=np.arange(2500) % 2100)
    model = steepest.fit(table, "column_0", absorb="shop", holdout=0)
    assert_same(in_database(model, table.head(9)), model.predict(table.head(9)))


def test_times_with_a_zone_are_the_same_instant_everywhere(in_database):
    table = NEW.with_columns(at=pl.col("at").dt.to_string("%FT%T+02:00"))
    expected = fitted("dates").predict(NEW.with_columns(pl.col("at") - timedelta(hours=2)))
    assert_same(in_database(fitted("dates"), table), expected)
    assert_same(list(map(fitted("dates").predict_one, table.to_dicts())), expected)


def test_a_row_without_its_offset_gets_null(in_database):
    table = NEW.head(1).with_columns(years=pl.lit(None, pl.Float64))
    assert (
        in_database(fitted("counts"), table) == in_database(fitted("two classes"), table) == [None]
    )


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("columns", {"x": "wide"}, "The record, column 'x': 'wide' is not a number"),
        ("columns", {"x": True}, "column 'x': 'true' is not a number"),
        ("columns", {"x": date(2020, 1, 1)}, "column 'x': '2020-01-01' is not a number"),
        ("columns", {"x": float("inf")}, "column 'x': inf is not a finite number"),
        ("columns", {"town": ["Ely"]}, "column 'town' has the type"),
        ("columns", {"at": 5}, "column 'at' holds Int64, not a date"),
        ("curves", {"x": 0}, r"log\(x\) has no finite value where x is 0"),
        ("curves", {"z": 1e200}, "overflows"),
        ("counts", {"years": None}, r"log\(years\) needs a value"),
    ],
)
def test_a_wrong_value_in_a_record_is_named(name, change, message):
    with pytest.raises(ValueError, match=message):
        fitted(name).predict_one(TRAIN.row(1, named=True) | change)


def test_a_record_that_lacks_a_column_is_named():
    model, record = fitted("absorbed"), {"x": 2, "z": 0.5, "town": "Ely", "k": 1}
    assert model.predict_one({key.upper(): record[key] for key in record}) == model.predict_one(
        record
    )
    lacking = {"x": 2, "z": 0.5, "twon": "Ely", "k": 1}
    with pytest.raises(ValueError, match=r"The record has no column 'town'\. Nearest: 'twon'"):
        model.predict_one(lacking)
    with pytest.raises(ValueError, match="item 1 has no 'town'"):
        model.predict([record, lacking])
    with pytest.raises(ValueError, match="For several rows, use predict"):
        model.predict_one([record])


def test_a_record_with_something_unseen_gets_the_warning_of_a_table():
    record = {"x": 2, "z": None, "town": "Hay", "k": 1}
    with pytest.warns(UserWarning, match="in 1 row") as one:
        fitted("absorbed").predict_one(record)
    with pytest.warns(UserWarning, match="in 1 row") as table:
        fitted("absorbed").predict([record])
    assert [str(each.message) for each in one] == [str(each.message) for each in table]


def test_a_model_that_has_served_can_still_be_pickled():
    record = TRAIN.row(1, named=True)
    expected = fitted("curves").predict_one(record)
    assert pickle.loads(pickle.dumps(fitted("curves"))).predict_one(record) == expected


def test_a_model_of_pairs_takes_a_record_but_has_no_sql(write):
    model = steepest.fit(write("1 1:1\n2 3:1\n3 1:1 3:1\n0\n0.5 1:0.5\n", "a.svm"), holdout=0)
    assert model.predict_one({1: 2, "3": 1.5, 9: 1}) == pytest.approx(5)
    with pytest.raises(ValueError, match="cannot express 'features'"):
        model.to_sql()


def test_export_writes_the_sql_of_a_saved_model(tmp_path, capfd):
    fitted("curves").save(path := tmp_path / "m.json")
    assert cli.run(["export", str(path), "--sql", "--dialect", "sqlite"]) == 0
    assert capfd.readouterr().out == fitted("curves").to_sql("sqlite") + "\n"
    assert cli.run(["export", str(path), "--sql", "--dialect", "oracle"]) == 2
    assert "duckdb, postgres, sqlite" in capfd.readouterr().err
