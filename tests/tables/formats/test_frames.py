"""Frames of every library, and the Parquet files that they write."""

import datetime as dt
import os
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import steepest

STEPS = [0, 1, 2, 4, 7, 3]
Y = [1.0 + 2 * step for step in STEPS]


@pytest.fixture
def frame(flats_table):
    return pd.DataFrame(flats_table.to_dict(as_series=False))


def shuffled(frame):
    return frame.sort_values("price", ignore_index=True).sample(frac=1, random_state=0)


SAVERS = {
    "pandas": lambda frame, path: frame.to_parquet(path),
    "named": lambda frame, path: frame.rename_axis("rank").to_parquet(path),
    "two levels": lambda frame, path: frame.set_index(frame.price * 2, append=True).to_parquet(
        path
    ),
    "dask": lambda frame, path: dd.from_pandas(frame, 3, sort=False).to_parquet(path),
    "copied": lambda frame, path: pl.read_parquet(frame.to_parquet()).write_parquet(path),
}


@pytest.mark.parametrize("saver", SAVERS)
def test_a_saved_index_is_no_column(saver, frame, flats_weights, tmp_path, weights):
    SAVERS[saver](shuffled(frame), tmp_path / "flats.snappy")
    assert_allclose(weights(tmp_path / "flats.snappy", "last"), flats_weights, rtol=1e-9)


def test_a_saved_index_is_there_for_a_model_that_asks_for_it(tmp_path):
    frame = pd.DataFrame({"step": STEPS, "other": 0, "y": Y})
    frame.set_index("step").to_parquet(tmp_path / "steps.parquet")
    assert_allclose(steepest.fit(frame, "y", holdout=0).predict(tmp_path / "steps.parquet"), Y)


@pytest.mark.parametrize("keys", [["district"], ["district", "rooms"]])
@pytest.mark.parametrize("pattern", ["", "*", "**/*.parquet"])
def test_folders_give_their_columns(keys, pattern, frame, flats_weights, tmp_path):
    frame.to_parquet(tmp_path / "flats", partition_cols=keys)
    (tmp_path / "flats" / "district=North" / "_SUCCESS").touch()
    model = steepest.fit(str(tmp_path / "flats" / pattern), "price", holdout=0)
    found = dict(zip(model.features, model.coef_, strict=True))
    names = ["area", "rooms", "district=Süd", "district=North"]
    assert_allclose([found[name] for name in names], flats_weights[1:], rtol=1e-9)


def test_the_parts_of_a_folder_are_read_in_their_order(frame, tmp_path):
    dd.from_pandas(frame, 12).to_parquet(tmp_path / "flats")
    model = steepest.fit(frame, "price", holdout=0)
    assert_allclose(model.predict(tmp_path / "flats"), model.predict(frame))


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="others refuse such names")
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_file_name_need_not_be_utf8(suffix, flats_table, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9." + suffix.encode())
    with path.open("wb") as file:
        getattr(flats_table, "write_" + suffix.replace("xlsx", "excel"))(file)
    steepest.fit(path, "price", holdout=0).save(tmp_path / "model.json")
    assert "caf\\xe9" in steepest.load(tmp_path / "model.json").as_dict()["read"][0]


@pytest.mark.parametrize(
    "make",
    [
        lambda codes, y: pd.DataFrame({"code": pd.array(codes, "Int64"), "y": y}),
        lambda codes, y: pd.DataFrame({"code": pd.array(codes, "uint64[pyarrow]"), "y": y}),
        lambda codes, y: pl.DataFrame({"code": pl.Series(codes, dtype=pl.Int128), "y": y}),
    ],
)
def test_codes_beyond_float64_are_levels(make, weights):
    codes = [2**60 + k for k in (0, 0, 0, 1, 1, 2)]
    assert_allclose(weights(make(codes, [1, 1, 1, 5, 5, 3]), "y"), [1, 4, 2])


DAYS = [dt.date(2024, 1, 1 + step) for step in STEPS]
TIMES = [dt.datetime(2024, 1, 1 + step) for step in STEPS]
SPANS = [dt.timedelta(step) for step in STEPS]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (DAYS, "date32[pyarrow]"),
        (DAYS, object),
        (TIMES, "timestamp[ms][pyarrow]"),
        (TIMES, "datetime64[ns, UTC]"),
        (SPANS, "duration[s][pyarrow]"),
        (SPANS, "timedelta64[ns]"),
        (SPANS, object),
        (STEPS, "Int8"),
        (STEPS, "Float32"),
        (STEPS, pd.SparseDtype(float)),
        (STEPS, object),
        (list(map(Decimal, STEPS)), pd.ArrowDtype(pa.decimal128(9, 2))),
    ],
)
def test_a_column_with_a_gap_is_read(values, dtype, weights):
    frame = pd.DataFrame({"x": pd.Series([*values, None], dtype=dtype), "y": [*Y, 9]})
    assert_allclose(weights(frame, "y")[:2], [1, 2])


@pytest.mark.parametrize("dtype", [object, "Float64"])
def test_a_row_whose_target_is_na_is_skipped(dtype, weights):
    frame = pd.DataFrame({"x": [*STEPS, 9], "y": pd.Series([*Y, pd.NA], dtype=dtype)})
    assert_allclose(weights(frame, "y"), [1, 2])


@pytest.mark.parametrize("value", [[1, 2], b"\xff", {"a": 1}])
@pytest.mark.parametrize("library", ["objects", "arrow in pandas", "arrow", "polars"])
def test_a_column_of_no_use_is_refused_unless_it_is_ignored(value, library, weights):
    columns = {"x": STEPS, "odd": [value] * 6, "y": Y}
    frame = {
        "objects": pd.DataFrame,
        "arrow in pandas": lambda each: pa.table(each).to_pandas(types_mapper=pd.ArrowDtype),
        "arrow": pa.table,
        "polars": pl.DataFrame,
    }[library](columns)
    assert_allclose(weights(frame, "y", ignore="odd"), [1, 2])
    with pytest.raises(ValueError, match="column 'odd' has the type"):
        weights(frame, "y")


def test_xarray_is_read_if_it_is_a_table(weights):
    array = xr.DataArray(np.c_[STEPS, Y], {"name": ["x", "y"]}, ["case", "name"])
    for source in (array, array.to_dataset("name"), array.chunk(2)):
        assert_allclose(weights(source, "y"), [1, 2])
    with pytest.raises(ValueError, match="not DataArray"):
        weights(array.expand_dims("time"), "y")
