"""The held-out score, the memory budget and the saved model."""

import json
import os
import tempfile
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

import steepest
from steepest.rows import disk
from steepest.tables import intake
from steepest.tables.columns.notation import NUMBER
from steepest.tables.columns.reader import Log
from steepest.tables.columns.target import Target
from steepest.tables.holdout import Share
from steepest.tables.options import Options


def held_rows(table, target, size, seed=0):
    batches = table.with_row_index().iter_slices(size)
    return pl.concat(Share(seed, target, 0.2).side(True, batches))["index"].to_numpy()


def test_the_split_is_seeded_stratified_and_blind_to_batches():
    y = np.repeat([0.0, 1, 2], [900, 90, 10])
    table, target = pl.DataFrame({"y": y}), Target("y", NUMBER, [0, 1, 2], None)
    held = held_rows(table, target, 1000)
    assert np.bincount(y[held].astype(int)).tolist() == [180, 18, 2]
    assert_array_equal(held, held_rows(table, target, 7))
    assert not np.array_equal(held, held_rows(table, target, 1000, seed=1))


@pytest.mark.usefixtures("small_batches")
def test_the_held_out_score_learns_nothing_from_the_held_out_rows(least_squares):
    rng = np.random.default_rng(0)
    x = rng.exponential(size=1000)
    y = 2 * x + rng.normal(size=1000)
    held = np.isin(
        range(1000), held_rows(pl.DataFrame({"y": y}), Target("y", NUMBER, [], None), 99)
    )
    gaps = held & (x > 1)
    table = pl.DataFrame({"x": np.where(gaps, np.nan, x), "y": y})
    found = steepest.fit(table, "y", holdout=0.2).as_dict()

    intercept, slope = least_squares(y[~held], x[~held])
    errors = (intercept + slope * np.where(gaps, x[~held].mean(), x) - y)[held]
    assert (found["rows"], found["test"]["rows"]) == (1000, 200)
    assert_allclose(found["test"]["mse"], np.mean(errors**2))
    assert_allclose(found["test"]["r2"], 1 - np.mean(errors**2) / y[held].var())
    assert_allclose(found["test"]["baseline"]["mse"], np.mean((y[held] - y[~held].mean()) ** 2))


@pytest.fixture
def sorted_by_label(tmp_path, small_batches):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y = X @ [1, -1, 1] + rng.logistic(size=2000) > 0
    X, y = X[np.argsort(y)], np.sort(y)
    pl.DataFrame(X).with_columns(y=y.astype(int)).write_csv(tmp_path / "sorted.csv")
    return tmp_path / "sorted.csv", X, y


@pytest.mark.parametrize("options", [{}, {"method": "gd"}, {"batch_size": 1}])
def test_a_file_beyond_the_budget_gives_the_optimum(options, sorted_by_label, least_squares):
    path, X, y = sorted_by_label
    options = options | {"memory": "200KB", "tol": 1e-12, "holdout": 0}
    model = steepest.fit(path, "y", task="regression", **options)
    assert_allclose(np.r_[model.intercept_, model.coef_], least_squares(y, *X.T), atol=1e-6)
    peer = LogisticRegression(tol=1e-12).fit(X / X.std(axis=0), y)
    model = steepest.fit(path, "y", l2="auto", **options)
    assert_allclose(model.coef_, peer.coef_ / X.std(axis=0), atol=1e-5)
    train = model.as_dict()["train"]
    chances = peer.predict_proba(X / X.std(axis=0))[np.arange(2000), y.astype(int)]
    assert_allclose(
        [train["accuracy"], train["log_loss"]], [np.mean(chances > 0.5), -np.log(chances).mean()]
    )


@pytest.fixture
def opened(monkeypatch):
    """The temporary files that have been made."""
    files, make = [], tempfile.TemporaryFile
    spy = SimpleNamespace(TemporaryFile=lambda: files.append(make()) or files[-1])
    monkeypatch.setattr(disk, "tempfile", spy)
    return files


@pytest.mark.parametrize("options", [{}, {"l1": "cv"}])
def test_least_squares_beyond_the_budget_stores_its_rows_once(options, sorted_by_label, opened):
    options = options | {"target": "column_0", "task": "regression"}
    here = steepest.fit(sorted_by_label[0], **options).as_dict()
    there = steepest.fit(sorted_by_label[0], memory="200KB", **options).as_dict()
    assert len(opened) == 1
    assert there["coefficients"] == pytest.approx(here["coefficients"], rel=1e-9)
    assert there["test"]["mse"] == pytest.approx(here["test"]["mse"], rel=1e-9)


def test_short_words_count_against_the_budget_as_much_as_they_take(opened):
    # 36 kB for typed rows: the letters and the codes take 14 kB, and Arrow's 16 bytes a word 48 kB.
    table = pl.DataFrame({"x": list(map("w{:x}".format, range(3000))), "y": list("abb") * 1000})
    with intake.read(table, Options(target="y", memory="600KB"), Log(), lambda *_: None):
        assert len(opened) == 1


def test_one_epoch_through_a_file_sorted_by_label_does_as_well_as_shuffled(sorted_by_label):
    path, X, y = sorted_by_label
    steps = {"batch_size": 1, "learning_rate": 0.01, "max_epochs": 1}
    with pytest.warns(steepest.ConvergenceWarning):
        model = steepest.fit(path, "y", memory="200KB", holdout=0, **steps)
    assert np.mean(model.predict(path) == y) > np.mean((X @ [1, -1, 1] > 0) == y) - 0.02


def test_the_perceptron_separates_rows_that_are_on_disk(sorted_by_label):
    X = sorted_by_label[1][np.abs(sorted_by_label[1][:, 0]) > 0.2]
    table = pl.DataFrame(X).with_columns(y=X[:, 0] > 0).sort("y")
    assert (
        steepest.fit(table, "y", method="perceptron", memory="200KB", holdout=0).score(table) == 1
    )


def test_temporary_files_are_gone_after_success_and_failure(
    sorted_by_label, opened, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    steepest.fit(sorted_by_label[0], "y", memory="200KB", holdout=0.2)
    with pytest.raises(steepest.DivergenceError):
        steepest.fit(sorted_by_label[0], "y", memory="200KB", task="regression", learning_rate=9)
    assert len(opened) == 5
    assert all(file.closed for file in opened)
    assert os.listdir(tmp_path) == ["sorted.csv"]


def test_a_saved_model_predicts_the_same(flats_table, tmp_path):
    model = steepest.fit(flats_table, "price")
    model.save(tmp_path / "model.json")
    loaded = steepest.load(tmp_path / "model.json")
    assert loaded.as_dict() == model.as_dict()
    assert "district=North" in loaded._repr_html_()
    assert_array_equal(loaded.predict_interval(flats_table), model.predict_interval(flats_table))


@pytest.mark.parametrize(
    "damage",
    [{"levels": ["Old Town", "Süd"]}, {"pooled": ["Süd"], "shares": [0, 0, 0]}, {"kind": "pairs"}],
)
def test_a_damaged_description_of_a_column_is_refused(damage, flats_table, tmp_path):
    steepest.fit(flats_table, "price").save(path := tmp_path / "model.json")
    document = json.loads(path.read_bytes())
    document["table"]["encoding"]["columns"][2] |= damage
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged"):
        steepest.load(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "prize"}, "no column 'prize'. Nearest: 'price'"),
        ({"target": None}, "Name the column to predict"),
        ({"lambda": 1}, "no option 'lambda'"),
        ({"holdout": 1}, "below 1"),
        ({"memory": "lots"}, "a size such as"),
        ({"task": "regression", "loss": "logistic"}, "not for regression"),
        ({"task": "classification", "target": "area"}, "does not look like classes"),
        ({"task": "regression", "target": "district"}, "regression needs numbers"),
        ({"ignore": "area,rooms,district"}, "No column is left"),
    ],
)
def test_a_wrong_option_is_refused_with_the_cure(options, message, flats_table):
    with pytest.raises(ValueError, match=message):
        steepest.fit(flats_table, **{"target": "price"} | options)
