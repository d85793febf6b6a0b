"""One table, saved in the ways that people and programs save it, gives one model."""

import bz2
import gzip
import io
import lzma
import re
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

import steepest
from steepest.tables.formats import text
from steepest.tables.limits import MAX_COLUMNS, MAX_INDEX


def weights(source, target="price", **options):
    model = steepest.fit(source, target, holdout=0, **options)
    return np.r_[model.intercept_, model.coef_]


def lines(table, separator=",", number=str, word=str):
    rows = [
        [word(cell) if isinstance(cell, str) else number(cell) for cell in row]
        for row in [table.columns, *table.rows()]
    ]
    return "".join(separator.join(row) + "\n" for row in rows)


def quoted(cell):
    return f'"{cell}"'


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def zipped(data, *names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, data)
    return buffer.getvalue()


FORMS = {
    "plain": lines,
    "semicolons": lambda t: lines(t, ";"),
    "tabs": lambda t: lines(t, "\t"),
    "bars": lambda t: lines(t, "|"),
    "aligned": lambda t: lines(t, " ", "{:>12}".format, lambda s: f"{quoted(s):>12}"),
    "padded": lambda t: lines(t, " , "),
    "all quoted": lambda t: lines(t, ",", quoted, quoted),
    "decimal commas": lambda t: lines(t, ";", german),
    "decimal commas and tabs": lambda t: lines(t, "\t", german),
    "thousands": lambda t: lines(t, ",", '"{:,}"'.format),
    "brackets": lambda t: lines(t, ",", lambda x: f"({-x})" if x < 0 else str(x)),
    "trailing minus": lambda t: lines(t, ",", lambda x: f"{-x}-" if x < 0 else str(x)),
    "currency": lambda t: lines(t, ";", lambda x: f"{german(x)} €"),
    "exponents": lambda t: lines(t, ",", "{:.10E}".format),
    "titles": lambda t: "Sales of flats,,,\nMade in 2024,,,\n,,,\n" + lines(t),
    "comments": lambda t: "# source: the land registry, 2024\n" + lines(t),
    "header as a comment": lambda t: "# " + lines(t, " ", word=quoted),
    "empty rows": lambda t: lines(t).replace("\n", "\n\n,,,\n", 5) + "\n\n",
    "empty columns": lambda t: "".join(f",{line},,\n" for line in lines(t).splitlines()),
    "totals": lambda t: lines(t) + "Total,180,,1234567\nSource: the land registry\n",
    "no last newline": lambda t: lines(t).rstrip(),
    "crlf": lambda t: lines(t).replace("\n", "\r\n"),
    "cr": lambda t: lines(t).replace("\n", "\r"),
    "hard spaces": lambda t: lines(t).replace("Old Town", "Old\xa0Town", 3),
    "split accents": lambda t: lines(t).replace("Süd", unicodedata.normalize("NFD", "Süd"), 3),
    "byte order mark": lambda t: lines(t).encode("utf-8-sig"),
    "windows": lambda t: lines(t).encode("cp1252"),
    "utf-16": lambda t: lines(t, "\t").encode("utf-16"),
    "gzip": lambda t: gzip.compress(lines(t).encode()),
    "bzip2": lambda t: bz2.compress(lines(t).encode()),
    "xz": lambda t: lzma.compress(lines(t).encode()),
    "zip": lambda t: zipped(lines(t), "flats.csv"),
    "index of pandas": lambda t: pd.DataFrame(t.to_dict(as_series=False)).to_csv(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_model_of_the_clean_table(form, flats_table, flats_weights, write):
    model = steepest.fit(write(FORMS[form](flats_table)), "price", holdout=0)
    assert model.features == ["area", "rooms", "district=Süd", "district=North"]
    assert_allclose(np.r_[model.intercept_, model.coef_], flats_weights, rtol=1e-9)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("form", ["plain", "aligned", "all quoted", "decimal commas", "crlf", "cr"])
def test_a_form_holds_across_batches(form, flats_table, flats_weights, write):
    path = write(FORMS[form](pl.concat([flats_table] * 8)))
    assert_allclose(weights(path), flats_weights, rtol=1e-9)


def test_a_file_without_a_header_keeps_its_first_row(flats_table, flats_weights, write):
    path = write(flats_table.write_csv(include_header=False))
    assert_allclose(weights(path, "last"), flats_weights, rtol=1e-9)


def test_years_in_the_first_row_are_names(write):
    path = write("2019,2020,2021\n1,0,3\n0,1,4\n1,1,6\n0,0,1\n")
    assert_allclose(weights(path, "2021"), [1, 2, 3])


def test_complex_numbers_are_not_taken_for_levels():
    with pytest.raises(ValueError, match="column 'z' has the type"):
        weights(pd.DataFrame({"z": [1j, 2j, 1j], "price": [1, 2, 4]}))


def test_frames_parquet_and_several_files_agree(flats_table, flats_weights, tmp_path):
    flats_table.write_parquet(tmp_path / "flats.parquet")
    flats_table.head(25).write_csv(tmp_path / "part1.csv")
    flats_table.tail(35).select(flats_table.columns[::-1]).write_csv(tmp_path / "part2.csv")
    pandas = pd.DataFrame(flats_table.to_dict(as_series=False))
    for source in (
        flats_table,
        flats_table.lazy(),
        pandas,
        pandas.astype({"district": "category", "rooms": "Int64"}),
        pandas.astype(object),
        tmp_path / "flats.parquet",
        str(tmp_path / "part*.csv"),
        [tmp_path / "part1.csv", tmp_path / "part2.csv"],
    ):
        assert_allclose(weights(source), flats_weights, rtol=1e-9)


def test_a_workbook_is_read_from_its_first_table_with_every_digit(
    flats_table, least_squares, tmp_path
):
    table = flats_table.select(pl.col("area") / 7e9, "price")
    with xlsxwriter.Workbook(tmp_path / "flats.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Sales")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 1, "Sales of flats")
        for number, row in enumerate([table.columns, *table.rows()], 2):
            sheet.write_row(number, 1, row)
    expected = least_squares(table["price"], table["area"])
    assert_allclose(weights(tmp_path / "flats.xlsx"), expected, rtol=1e-9)
    with pytest.raises(ValueError, match="no sheet 'Datum', only 'Cover', 'Data'"):
        weights(tmp_path / "flats.xlsx", sheet="Datum")


def test_each_guess_is_told_and_can_be_overridden(flats_table, flats_weights, write):
    path = write("Flats\n\n" + lines(flats_table, ";", german), encoding="cp1252")
    [told] = steepest.fit(path, "price").as_dict()["read"]
    for guess in ("60 rows", "semicolon", "cp1252", "a header", "skipped 2 rows", "decimal commas"):
        assert guess in told
    path = write("a:b:c:d\n" + lines(flats_table, ":", german), encoding="cp850")
    given = {"separator": ":", "skip": 1, "header": True, "decimal": ",", "encoding": "cp850"}
    assert_allclose(weights(path, **given), flats_weights, rtol=1e-9)


def test_another_code_page_is_named_as_a_possible_cause(write):
    path = write("Площадь,Цена\n1,2\n2,5\n3,6\n", encoding="cp1251")
    with pytest.raises(ValueError, match="--encoding"):
        weights(path, "Цена")
    assert_allclose(weights(path, "Цена", encoding="cp1251"), [1 / 3, 2])


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("district,area,rooms\nSüd,1,2\n,,\n\nNorth,3,4\n,,\n", 3),
        ("district,area,rooms\nSüd,1,2\nNorth,,\n", 2),
        ("area,rooms,district\n1,2,Süd\nNA,,\n", 2),
        ("area,rooms,district\n1,2,Süd\n3,4,Süd\nTotal,6,\n", 2),
    ],
)
def test_each_row_gets_a_prediction_or_a_word(content, rows, flats_table, write):
    with pytest.warns(UserWarning, match="Missing numbers|Unseen levels|Skipped 'Total'"):
        assert len(steepest.fit(flats_table, "price").predict(write(content))) == rows


def test_a_decimal_after_many_integers_is_not_rounded(write, least_squares):
    x = np.r_[np.arange(300_000) % 2, 1.75]
    y = 2 * x + np.arange(len(x)) % 3
    path = write("x,y\n" + "".join(f"{a:g},{b:g}\n" for a, b in zip(x, y, strict=True)))
    assert_allclose(weights(path, "y"), least_squares(y, x), rtol=1e-11)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize(
    ("early", "late", "value"),
    [
        ("0", "1,75", 1.75),
        ("0", "1.75", 1.75),
        ("0", "1.750,5", 1750.5),
        ("0", "1,750", "--decimal"),
        ("01/01/2024", "01/13/2024", 12),
        ("01/01/2024", "13/01/2024", 12),
        ("01/01/2024", "01/02/2024", "--dates"),
    ],
)
def test_a_notation_that_shows_late_is_not_guessed_early(separator, early, late, value, write):
    rows = [["x", "price"], *[[early, "4"], [early, "6"]] * 2000, [late, "8"]]
    path = write("".join(separator.join(row) + "\n" for row in rows))
    if isinstance(value, str):
        with pytest.raises(ValueError, match=f"'{late}' can be read in two ways.*{value}"):
            weights(path)
    else:
        assert_allclose(weights(path), [5, 3 / value])


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("line", [3, 400])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("about 50,2,North,100", ", column 'area': 'about 50' is not a number"),
        ("50,2,North,inf", ", column 'price': .?inf.? is not a finite number"),
        ("50,North,100", " has 3 cells, but the table has 4 columns"),
        ("50,2,North, East,100", " has 5 cells, but the table has 4 columns"),
        ('50,2,"North,100', " has a quote that is not closed"),
    ],
)
def test_a_bad_row_is_named_by_its_line(row, message, line, flats_table, write):
    rows = lines(pl.concat([flats_table] * 8)).splitlines()
    rows.insert(line - 1, row)
    with pytest.raises(ValueError, match=f"table.csv, line {line}{message}"):
        weights(write("\n".join(rows)))


@pytest.mark.parametrize(
    ("cells", "option", "values"),
    [
        (["1.234", "2.500", "4.125"], {"decimal": ","}, [1234, 2500, 4125]),
        (["01/02/2024", "01/03/2024", "02/03/2024"], {"dates": "day-first"}, [0, 29, 30]),
    ],
)
def test_what_reads_in_two_ways_needs_an_option(cells, option, values, write, least_squares):
    path = write("x;y\n" + "".join(f"{x};{y}\n" for x, y in zip(cells, [1, 2, 4], strict=True)))
    with pytest.raises(ValueError, match=f"{re.escape(cells[0])}' can be .* --{min(option)}"):
        weights(path, "y")
    assert_allclose(weights(path, "y", **option), least_squares([1, 2, 4], values))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("x,price\n", "a.csv", "has no rows"),
        (gzip.compress(b"x,price\n1,2\n" * 100)[:30], "a.gz", "cannot be read"),
        (zipped("x,price\n", "a.csv", "b.csv"), "a.zip", "holds 2 files"),
        ("x,price\n1,2\n", "a.xlsx", "is not a workbook"),
        ("x,price\n1,2\n", "a.parquet", "cannot be read"),
        ("x," * MAX_COLUMNS + "price\n", "a.csv", "the limit is 50,000"),
        (f"1 1:1\n0 {MAX_INDEX + 1}:1\n", "a.svm", "line 2: .* up to index 50,000,000"),
        ("1 1:1\n0 2:1 2:3\n", "a.svm", "line 2: an index comes once"),
        ("1 1:1\n\n0 2:nan\n", "a.svm", "line 3: pairs are index:number"),
        ("1 1:1\n1,2 2:1\n", "a.svm", "line 2: a row starts with one number"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(content, name, message, write):
    with pytest.raises(ValueError, match=message):
        weights(write(content, name))


@pytest.mark.usefixtures("small_batches")
def test_an_endless_line_is_refused(write, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(ValueError, match="a line beyond the limit of 1 MB"):
        weights(write("x,price\n" + "1" * (2 << 20)))


@pytest.mark.usefixtures("small_batches")
def test_libsvm_gives_the_model_of_its_dense_table(write, least_squares):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)).round(3) * (rng.random((300, 4)) < 0.5)
    y = (X @ [1, 2, 3, 4] + rng.normal(size=300)).round(3)
    pairs = [[f"{3 * j + 1}:{x}" for j, x in enumerate(row) if x] for row in X]
    rows = [f"{b:+} qid:7 {' '.join(a[::-1])} # remark \r\n" for a, b in zip(pairs, y, strict=True)]
    model = steepest.fit(write("# made up\n\n" + "".join(rows), "rows.svm"), holdout=0)
    expected = least_squares(y, *X.T)
    assert model.features == ["1", "4", "7", "10"]
    assert_allclose(np.r_[model.intercept_, model.coef_], expected, rtol=1e-9)
    with pytest.warns(UserWarning, match="never occur in training.* in 1 row"):
        predicted = model.predict(write("0 4:2\n0\n0 2:5 4:1 99:1\n", "new.svm"))
    assert_allclose(predicted, expected[0] + expected[2] * np.array([2, 0, 1]))
