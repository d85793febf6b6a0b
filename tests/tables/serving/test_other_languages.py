"""docs/model-format.md says enough: this scorer follows it, and uses nothing of the package."""

import json
import math
import operator
from functools import reduce

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import steepest

FUNCTIONS = {"log": math.log, "/": operator.truediv}


def value(expression, row):
    if not isinstance(expression, dict):
        return row[expression] if isinstance(expression, str) else expression
    values = [value(each, row) for each in expression["of"]]
    return None if None in values else FUNCTIONS[expression["function"]](*values)


def indicators(term, level):
    if edges := term.get("edges"):
        ends, k = ["-inf", *(f"{edge:g}" for edge in edges), "inf"], np.searchsorted(edges, level)
        level = f"({ends[k]},{ends[k + 1]}]"
    if (level or "") not in term["levels"] + term.get("pooled", []):
        return term["shares"]
    own = [(level or "") == each for each in term["levels"][not term.get("full") :]]
    return [*own, level in term["pooled"]] if term.get("pooled") else own


def columns(term, row, flags=True):
    if term["kind"] == "interaction":
        factors = [columns(each, row, False) for each in term["factors"]]
        return list(reduce(np.kron, factors[::-1])[term.get("has_reference", 0) :])
    x = value(term.get("of", term["name"]), row)
    if term["kind"] == "levels":
        return indicators(term, x)
    flag, x = [x is None] * (flags and term.get("flagged", 0)), term["fill"] if x is None else x
    if term["kind"] == "spline":
        knots = term["knots"]
        curves, edge = (
            CubicSpline(knots, np.eye(len(knots)), bc_type="natural"),
            np.clip(x, knots[0], knots[-1]),
        )
        return [*(curves(edge) + curves(edge, 1) * (x - edge))[1:], *flag]
    if term["kind"] == "polynomial":
        return [np.polyval(each[::-1], x - term["fill"]) for each in term["powers"]] + flag
    return [x - term.get("origin", 0), *flag]


@pytest.mark.filterwarnings("ignore:(Unseen|Gaps) ")
def test_the_documented_fields_give_the_predictions(tmp_path):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.uniform(1, 9, (300, 3)), ["x", "z", "y"]).with_columns(
        pl.when(pl.int_range(300) % 9 > 0).then("x"), town=rng.choice(["Ely", "Rye", "Hay"], 300)
    )
    formula = "log(y) ~ spline(x, 3)*town + poly(z, 2) + log(x/z) + cut(z, [4]):town"
    model = steepest.fit(table, formula, holdout=0)
    model.save(tmp_path / "model.json")
    saved = json.loads((tmp_path / "model.json").read_text())
    new = table.head(30).with_columns(pl.col("x") * 2, pl.col("town").replace("Hay", "Wye"))
    terms = saved["table"]["encoding"]["columns"]
    X = [[x for term in terms for x in columns(term, row)] for row in new.to_dicts()]
    z = np.array(X, float) @ saved["coef"][0] + saved["intercept"][0]
    assert_allclose(saved["table"]["target"]["smearing"] * np.exp(z), model.predict(new))
