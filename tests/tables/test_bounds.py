"""A table's bounds and penalty factors go by the names of its columns."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import steepest
from steepest.cli import run


def bounded(table, low, high):
    area, rooms, district, price = table
    A = np.c_[np.ones(len(table)), area, rooms, district == "Süd", district == "North"]
    return optimize.lsq_linear(A, price, ([-np.inf, *low], [np.inf, *high]), "bvls").x


@pytest.mark.parametrize(
    "bounds",
    [
        {"rooms": (None, 100), "district": (500, 1000), "district=North": (0, 1500)},
        ([None, None, 500], {"rooms": 100, "district=Süd": 1000, "district=North": 1500}),
    ],
)
def test_a_column_names_all_its_levels_and_a_level_itself(flats_table, weights, bounds):
    expected = bounded(flats_table, [-np.inf, -np.inf, 500, 0], [np.inf, 100, 1000, 1500])
    assert_allclose(weights(flats_table, bounds=bounds), expected)


def test_an_unpenalized_column_survives_any_penalty(flats_table, weights, least_squares):
    found = weights(flats_table, l1=100, penalty_factors={"rooms": 0})
    intercept, slope = least_squares(flats_table["price"], flats_table["rooms"])
    assert_allclose(found, [intercept, 0, slope, 0, 0])


def test_a_name_that_is_not_in_the_model_is_refused(flats_table):
    with pytest.raises(ValueError, match="bounds names 'room', which is not in the model"):
        steepest.fit(flats_table, "price", bounds={"room": (0, None)})


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("0:40", [0] * 4, [40] * 4),
        ("-1e3,", [-1000] * 4, [np.inf] * 4),
        ("district=North=:-5, area=31:inf", [31, *[-np.inf] * 3], [*[np.inf] * 3, -5]),
    ],
)
def test_the_command_reads_bounds(flats_table, stored_as, capsys, text, low, high):
    path = str(stored_as("csv", flats_table))
    assert run(["fit", path, "-t", "price", f"--bounds={text}", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert_allclose([*found["coefficients"].values()], bounded(flats_table, low, high)[1:])
    assert found["test"]["rows"] == len(flats_table)


@pytest.mark.parametrize("option", ["--bounds=area=1", "--bounds=a:b", "--penalty-factors=area=x"])
def test_the_command_refuses_what_it_cannot_read(flats_table, stored_as, capsys, option):
    assert run(["fit", str(stored_as("csv", flats_table)), "-t", "price", option]) != 0
    assert option.split("=")[0] in capsys.readouterr().err
