import numpy as np
import pandas as pd
import polars as pl
import pytest

import steepest
from steepest.tables.formats import sheet, text


@pytest.fixture
def flats_table():
    """Sixty sales, with every digit that a test may write known exactly."""
    rng = np.random.default_rng(0)
    area, rooms = rng.uniform(30, 1800, 60).round(2), rng.integers(1, 6, 60)
    district = np.array(["Old Town"] * 30 + ["Süd"] * 18 + ["North"] * 12)[rng.permutation(60)]
    price = -9000 + 30 * area + 500 * rooms + 2000 * (district == "North") + rng.normal(0, 900, 60)
    return pl.DataFrame(
        {"area": area, "rooms": rooms, "district": district, "price": price.round(2)}
    )


@pytest.fixture
def least_squares():
    """The intercept and the slopes of y on some columns, by NumPy on centred and scaled data."""

    def solve(y, *columns):
        X, y = np.column_stack(columns).astype(float), np.asarray(y, float)
        mean, scale = X.mean(axis=0), X.std(axis=0)
        slopes = np.linalg.lstsq((X - mean) / scale, y - y.mean())[0] / scale
        return np.r_[y.mean() - slopes @ mean, slopes]

    return solve


@pytest.fixture
def flats_weights(flats_table, least_squares):
    area, rooms, district, price = flats_table
    return least_squares(price, area, rooms, district == "Süd", district == "North")


@pytest.fixture
def write(tmp_path):
    def to_file(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return to_file


@pytest.fixture
def small_batches(monkeypatch):
    """Makes a file of some kilobytes cross the borders that only a large one would."""
    monkeypatch.setattr(text, "HEAD_BYTES", 1024)
    monkeypatch.setattr(text, "BATCH_BYTES", 4096)
    monkeypatch.setattr(sheet, "BATCH_BYTES", 4096)


@pytest.fixture
def weights():
    """The intercept and the slopes that a source gives."""

    def fit(source, target="price", **options):
        model = steepest.fit(source, target, holdout=0, **options)
        return np.r_[model.intercept_, model.coef_]

    return fit


@pytest.fixture
def stored_as(tmp_path):
    """Gives a Polars table as the source of the named kind."""

    def source(kind, table):
        if kind == "frame":
            return table
        if kind in ("pandas", "dask"):
            frame = pd.DataFrame(table.to_dict(as_series=False))
            return (
                pytest.importorskip("dask.dataframe").from_pandas(frame, 3)
                if kind == "dask"
                else frame
            )
        path = tmp_path / f"table.{kind}"
        {"csv": table.write_csv, "parquet": table.write_parquet, "xlsx": table.write_excel}[kind](
            path
        )
        return path

    return source
