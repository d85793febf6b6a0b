"""Input that could be read in two ways is read in the right one, or refused."""

import copy
import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import steepest
from steepest import GDClassifier, GDRegressor, LinearClassifier, LinearRegressor, Perceptron

X = np.array([[1.0, 5], [2, 3], [3, 8], [4, 1], [5, 9], [6, 2]])
Y = X @ [2, -1]
FRAME = pd.DataFrame(X, range(1, 7), ["a", "b"])
SERIES = pd.Series(Y, FRAME.index)
BOTH_CURES = r"disagree.*by position.*by label"


@pytest.mark.parametrize(
    "call",
    [
        lambda: LinearRegressor().fit(FRAME, SERIES[::-1]),
        lambda: LinearRegressor().fit(FRAME, SERIES, SERIES.abs().sort_values()),
        lambda: LinearRegressor().fit(X, SERIES, SERIES.abs().sort_values()),
        lambda: LinearRegressor().fit(FRAME, SERIES.set_axis(range(2, 8))),
        lambda: LinearRegressor().fit(pd.DataFrame(X), pd.Series(Y).sort_values()),
        lambda: LinearRegressor().fit(xr.DataArray(FRAME), xr.DataArray(SERIES[::-1])),
        lambda: LinearRegressor().fit(FRAME, SERIES).score(FRAME, SERIES[::-1]),
        lambda: GDClassifier().partial_fit(FRAME, SERIES[::-1] > 0),
    ],
)
def test_indexes_that_disagree_are_refused(call):
    with pytest.raises(ValueError, match=BOTH_CURES):
        call()


@pytest.mark.parametrize(
    "y",
    [SERIES, SERIES[::-1].loc[FRAME.index], pd.Series(Y), pd.Series(Y, list("uvwxyz"))],
    ids=["equal", "by label", "only numbered", "unrelated"],
)
def test_indexes_that_allow_one_pairing_only_are_taken(y):
    assert LinearRegressor().fit(FRAME, y).coef_ == pytest.approx([2, -1])


DAYS = [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]
TABLES = {
    "years": lambda order: pd.DataFrame(X, columns=[2019, 2020]).iloc[:, order],
    "dates": lambda order: pd.DataFrame(X, columns=DAYS).iloc[:, order],
    "numbered": lambda order: pd.DataFrame(X).iloc[:, order],
    "two levels": lambda order: pd.concat({"x": FRAME}, axis=1).iloc[:, order],
    "arrow": lambda order: pa.table({"a": X[:, 0], "b": X[:, 1]}).select(order),
    "xarray": lambda order: xr.DataArray(FRAME)[:, order],
}


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize("kind", TABLES)
def test_swapped_columns_are_refused_whatever_names_them(kind, order, tmp_path):
    LinearRegressor().fit(TABLES[kind](order), Y).save(tmp_path / "model.json")
    model = steepest.load(tmp_path / "model.json")
    assert model.predict(TABLES[kind](order)) == pytest.approx(Y)
    assert model.predict(X[:, order]) == pytest.approx(Y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(TABLES[kind](order[::-1]))


@pytest.mark.parametrize("kind", [GDClassifier, Perceptron])
def test_partial_fit_takes_classes_and_then_weights(kind):
    model = kind().partial_fit(X[:2], [0, 0], [0, 1])
    assert (model.classes_.tolist(), model.model_.weight) == ([0, 1], 2)
    assert kind().partial_fit(X[:2], ["a", "b"], None, [3, 4]).model_.weight == 7


@pytest.mark.parametrize(
    "again", [lambda m: m, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_fitted_arrays_are_read_only(again):
    direct, descent = again(LinearClassifier().fit(X, Y > 0)), again(GDRegressor().fit(X, Y))
    table = again(steepest.fit(FRAME.assign(y=Y), "y", holdout=0))
    arrays = [direct.coef_, direct.intercept_, direct.classes_, descent.coef_, table.coef_]
    for array in [*arrays, descent.history_.loss, descent.standardizer_.x_scale]:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


@pytest.mark.parametrize("model", [LinearRegressor(), LinearClassifier()], ids=repr)
@pytest.mark.parametrize("dtype", [object, "Int64", "boolean", "double[pyarrow]"])
def test_a_missing_target_is_named_by_its_row(model, dtype):
    with pytest.raises(ValueError, match=r"y .* row 3"):
        model.fit(X, pd.Series([0, 1, 0, pd.NA, 1, 1], dtype=dtype))


def test_integers_of_128_bits_are_read():
    wide = pl.DataFrame(X, ["a", "b"]).cast(pl.Int128)
    assert LinearRegressor().fit(wide, pl.Series(Y).cast(pl.Int128)).coef_ == pytest.approx([2, -1])
    labels = pl.Series([2**70 + int(y > 0) for y in Y], dtype=pl.Int128)
    assert LinearClassifier().fit(wide, labels).classes_.tolist() == [2**70, 2**70 + 1]


@pytest.mark.parametrize("frame", [pa.table, pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize(
    "odd",
    [[*DAYS, None] * 2, [datetime.timedelta(k) for k in range(6)], [[1, 2]] * 6, [b"x"] * 6],
    ids=["dates", "durations", "lists", "bytes"],
)
def test_a_column_that_holds_no_numbers_is_named(frame, odd):
    with pytest.raises(ValueError, match="Column 'odd'"):
        LinearRegressor().fit(frame({"a": X[:, 0], "odd": odd}), Y)


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (LinearRegressor(), X, pd.Series(pd.to_timedelta(Y, "s")), "y holds timedelta"),
        (LinearRegressor(), X, pa.array([*DAYS, None] * 2), "y holds datetime"),
        (LinearClassifier(), X, pa.array([*DAYS, None] * 2), "no label at row 2"),
        (LinearClassifier(), X, pd.Series([[0], [1]] * 3), "must hold labels"),
        (LinearRegressor(), [[1, DAYS[0]]] * 6, Y, "row 0, column 1"),
        (LinearRegressor(), FRAME.to_xarray(), Y, "Dataset"),
    ],
)
def test_other_values_that_are_no_numbers_get_a_clear_error(model, X, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
