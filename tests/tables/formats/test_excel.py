"""In a workbook, a cell's own type and value count."""

import numpy as np
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

import steepest

X = np.random.default_rng(0).normal(size=30)


@pytest.fixture
def workbook(tmp_path):
    def save(x, y, change=lambda book, sheet: None, before=()):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            others = [book.add_worksheet(title) for title in before]
            sheet = book.add_worksheet("Data")
            sheet.activate()
            for other in others:
                other.write_column(0, 0, ["x", 1, 2, 3])
                other.write_column(0, 1, ["y", 7, 5, 1])
                other.hide() if other.name == "Old" else other.very_hidden()
            sheet.write_column(0, 0, ["x", *x])
            sheet.write_column(0, 1, ["y", *y])
            change(book, sheet)
        return tmp_path / "book.xlsx"

    return save


@pytest.mark.parametrize(
    ("x", "error"), [(X, "#DIV/0!"), ([1, 2, 3] * 10, "#REF!"), (["a", "b"] * 15, "#VALUE!")]
)
def test_an_error_is_refused_by_its_cell(x, error, workbook, weights):
    path = workbook(x, X, lambda _, sheet: sheet.write_formula(4, 0, "=1/0", None, error))
    with pytest.raises(ValueError, match=f"row 5, column 'x': '{error}'"):
        weights(path, "y")


def test_hidden_sheets_are_read_only_by_name(workbook, weights):
    path = workbook(X, 2 * X + 1, before=["Old", "Lookup"])
    assert_allclose(weights(path, "y"), [1, 2])
    assert_allclose(weights(path, "y", sheet="Old"), [31 / 3, -3])


@pytest.mark.parametrize(("labels", "expected"), [(("a", "b"), [1, 4]), ((2.5, 4.5), [-4, 2])])
def test_a_merged_cell_speaks_for_each_of_its_rows(labels, expected, workbook, weights):
    def merge(book, sheet):
        for rows, label in zip([(1, 20), (21, 30)], labels, strict=True):
            sheet.merge_range(rows[0], 0, rows[1], 0, label)

    path = workbook([], [0, 2] * 10 + [4, 6] * 5, merge)
    assert_allclose(weights(path, "y"), expected)


@pytest.mark.parametrize("texts", [("1.1", "1.10"), ("2e3", "2000")])
def test_texts_that_would_be_one_number_are_levels(texts, workbook):
    model = steepest.fit(workbook([texts[0]] * 20 + [texts[1]] * 10, X), "y", holdout=0)
    assert model.features == [f"x={texts[1]}"]


@pytest.mark.parametrize("typed", [[], ["1,5"]])
def test_numeric_cells_need_no_decimal_mark(typed, workbook, weights):
    x = np.r_[X.round(3), [1.5] * len(typed)]
    assert_allclose(weights(workbook([*x[:30], *typed], 2 * x + 1), "y", decimal=","), [1, 2])


@pytest.mark.parametrize(("base", "gap"), [(5, []), (-1, ["NA"])])
def test_the_last_digits_of_a_number_are_kept(base, gap, workbook):
    x = [base + 1e-10 * k for k in range(30)]
    model = steepest.fit(workbook(x + gap, range(30 + len(gap))), "y", holdout=0)
    assert model.coef_[0] == pytest.approx(1e10, rel=1e-4)
