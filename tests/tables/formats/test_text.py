"""Text files that look like something else, or come wrapped."""

import gzip
import io
import json
import tarfile

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import steepest
from steepest.tables.formats.text import zstd


def tarred(data, mode, *names):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def json_lines(table):
    return "".join(json.dumps(row) + "\n" for row in table.to_dicts()).encode()


WRAPPINGS = {
    "zst": zstd.compress,
    "tar": lambda data: tarred(data, "w", "flats.csv"),
    "tar.gz": lambda data: tarred(data, "w:gz", "data/._flats.csv", "data/flats.csv"),
    "tar.zst": lambda data: zstd.compress(tarred(data, "w", "flats.csv")),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_wrapped_file_is_read(wrapping, flats_table, flats_weights, write, weights):
    path = write(WRAPPINGS[wrapping](flats_table.write_csv().encode()), f"flats.{wrapping}")
    assert_allclose(weights(path), flats_weights, rtol=1e-9)


@pytest.mark.parametrize(
    ("content", "message"),
    [(tarred(b"x,y\n", "w:gz", "a", "b"), "holds 2 files"), (zstd.compress(b"x" * 99)[:9], "")],
    ids=["two files", "cut short"],
)
def test_a_bad_wrapping_is_refused(content, message, write, weights):
    with pytest.raises(ValueError, match=f"cannot be read.*{message}"):
        weights(write(content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_byte_order_mark_is_no_part_of_a_name(encoding, flats_table, write):
    path = write("\ufeff" + flats_table.write_csv(quote_style="always"), encoding=encoding)
    assert steepest.fit(path, "price", holdout=0, encoding=encoding).features[0] == "area"


@pytest.mark.parametrize(
    "names",
    [
        ["1990", "1991", "1992"],
        ["2020", "2015", "2005"],
        ["2024-01", "2024-02", "2024-03"],
        ["400", "410", "420"],
    ],
)
@pytest.mark.parametrize("title", ["", "Output,by,country,\n"])
def test_figures_that_name_their_columns_are_a_header(names, title, write, weights, least_squares):
    X = np.random.default_rng(0).normal(50, 9, (30, 3)).round(2)
    rows = [["country", *names], *([f"c{i}x", *map(str, row)] for i, row in enumerate(X))]
    path = write(title + "".join(",".join(row) + "\n" for row in rows))
    assert_allclose(weights(path, names[2]), least_squares(X[:, 2], X[:, 0], X[:, 1]))


@pytest.mark.parametrize("first", ["1990,1995,2001", "10,20,30"])
def test_figures_like_those_below_them_are_a_row(first, write):
    rows = [first, "1950,1990,1987", "1971,1980,2005", "2001,2004,2010", "1966,1999,1999"]
    assert steepest.fit(write("\n".join(rows)), "last", holdout=0).as_dict()["rows"] == 5


@pytest.mark.parametrize(("separator", "opens", "closes"), [("\t", 10, 40), (",", 3, 4)])
def test_stray_quotes_swallow_no_rows(separator, opens, closes, write, weights, least_squares):
    x, y = np.random.default_rng(0).normal(size=(2, 50)).round(3)
    words = [{opens: '"a', closes: 'b"'}.get(i, "c") for i in range(50)]
    rows = [("x", "word", "y"), *zip(x, words, y, strict=True)]
    path = write("".join(separator.join(map(str, row)) + "\n" for row in rows))
    assert_allclose(weights(path, "y", ignore="word"), least_squares(y, x))


def test_a_quoted_cell_may_still_hold_lines_with_separators(write, weights):
    rows = [f'{x},{2 * x + 1},"{x} Main St\nFloor two, left, Rye"' for x in (3, 1, 4, 9)]
    path = write("\n".join(["x,y,address", *rows]))
    assert_allclose(weights(path, "y", ignore="address"), [1, 2])


@pytest.mark.parametrize("start", ["x^2", "xڀ", "BZh9"])
@pytest.mark.parametrize("header", ["", "{},y\n"])
def test_text_that_starts_like_an_archive_is_text(start, header, write, weights):
    path = write((header + "{},1\nb,4\nb,4\n").replace("{}", start))
    assert_allclose(weights(path, "last", header=bool(header), task="regression"), [4, -3])


@pytest.mark.parametrize(
    ("header", "early", "late"),
    [("y\tstart\n", "8:30", "9:15"), ("", "8:30", "21:00"), ("y\tscore\n", "2:1", "3:0")],
)
def test_times_and_ratios_are_not_libsvm_pairs(header, early, late, write, weights):
    path = write(f"{header}0.13\t{early}\n0.15\t{early}\n0.5\t{late}\n")
    assert_allclose(weights(path, "first"), [0.14, 0.36])


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("plain_rows", [0, 900])
def test_an_estimators_model_finds_where_libsvm_indexes_start(first, plain_rows, write, tmp_path):
    X = np.random.default_rng(0).normal(size=(9, 3))
    steepest.LinearRegressor().fit(X, X @ [1, 10, 100]).save(tmp_path / "model.json")
    model = steepest.tables.model.TableModel.read(tmp_path / "model.json")
    path = write(
        f"20 {first + 1}:2\n" * plain_rows + f"12 {first}:2 {first + 1}:1\n100 {first + 2}:1\n"
    )
    assert_allclose(model.predict(path), [20] * plain_rows + [12, 100])
    assert model.score(path) == pytest.approx(1)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_json_lines_give_the_model_of_the_table(wrap, flats_table, flats_weights, write, weights):
    path = write(wrap(json_lines(pl.concat([flats_table] * 3))), "flats.jsonl")
    assert_allclose(weights(path), flats_weights, rtol=1e-9)


def test_in_json_lines_a_lacking_key_is_a_gap_and_a_list_may_be_ignored(write):
    rows = [{"x": 1, "y": 3}, {"y": 5, "x": 2.0, "tags": [1]}, {"y": 9}, {"x": None, "y": 9}]
    path = write("\n\n".join(map(json.dumps, rows)))
    model = steepest.fit(path, "y", ignore="tags", holdout=0)
    assert model.features == ["x", "x (missing)"]
    assert_allclose(model.coef_, [2, 5])
    with pytest.raises(ValueError, match="column 'tags'"):
        steepest.fit(path, "y")


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"area": 1', "is not one JSON object"),
        (b"[1]", "is not one"),
    ],
)
def test_a_bad_json_line_is_named(line, message, flats_table, write, weights):
    with pytest.raises(ValueError, match=f"line 61 {message}"):
        weights(write(json_lines(flats_table) + line))


@pytest.mark.usefixtures("small_batches")
def test_a_key_that_first_comes_late_is_named(flats_table, write):
    path = write(json_lines(flats_table) + json_lines(flats_table.with_columns(new=1)))
    assert "without 'new', first seen in line 61" in str(steepest.fit(path, "price", holdout=0))
