"""A mistake in a formula, or in a saved one, is named with its place."""

import json
import random
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

import steepest

N = 600
TABLE = pl.DataFrame(
    {
        "area": np.arange(N) % 37 + 1.5,
        "floor area": np.arange(N) % 11,
        "town": ["Ely", "Rye"] * (N // 2),
        "street": [f"s{k % 300}" for k in range(N)],
        "agent": [f"a{k % 299}" for k in range(N)],
        "price": np.arange(N) % 13 + 1.0,
    }
)


def fit(formula, table=TABLE, **options):
    return steepest.fit(table, formula=formula, holdout=0, **options)


@pytest.mark.parametrize(
    ("formula", "pointer", "message"),
    [
        ("price ~ area + + ", "                 ^", "the formula ends"),
        ("price ~ log(area", "           ^", "never closed"),
        ("price ~ floor area", "              ^", "in backticks"),
        ("price ~ aera", "        ^", "no column 'aera'. Nearest: 'area'"),
        ("price ~ town + splin(area, 3)", "               ^", "Nearest: 'spline'"),
        ("price ~ factor(town)", "        ^", "Nearest: 'C'"),
        ("price ~ area^2", "            ^", r"use I\(x\^2\)"),
        ("price ~ area*2", "            ^", "for arithmetic"),
        ("price ~ poly(area, 2.5)", "                   ^", "whole number from 1 to 20"),
        ("price ~ cut(area, [5, 3])", "                      ^", "must rise"),
        ("price ~ log(poly(area, 2))", "            ^", "no single number"),
        ("price ~ area | log(area)", "               ^", "only columns"),
        ("price + area", "^", "then ~"),
        ("price ~ __import__('os')", "                   ^", "has no meaning"),
    ],
)
def test_a_mistake_is_pointed_at(formula, pointer, message):
    with pytest.raises(ValueError, match=message) as caught:
        fit(formula)
    assert str(caught.value).splitlines()[1:] == [f"  {formula}", f"  {pointer}"]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("price ~ log(`floor area`)", {}, r"frame, row 0: log\(floor area\) .* floor area is 0"),
        ("log(`floor area`) ~ area", {}, r"frame, row 0: log\(floor area\)"),
        ("price ~ I(1/(area - 3.5))", {}, "frame, row 2: .* where area - 3.5 is 0"),
        ("price ~ sqrt(town)", {}, "needs numbers, but 'town' holds levels"),
        ("price ~ month(area)", {}, "needs a column of dates"),
        ("price ~ poly(`floor area`, 11)", {}, "needs 12 different values"),
        ("price ~ street*agent", {}, "89,102 columns.*the limit is 50,000"),
        ("price ~ price + area", {}, "on both sides"),
        ("log(price) ~ area", {"loss": "poisson"}, "takes the target itself"),
        ("price ~ area", {"target": "price"}, "takes the place of target"),
        ("price ~ town", {"reference": "town=Hay"}, "no level 'Hay' .* only 'Ely', 'Rye'"),
        ("price ~ area", {"reference": "area=2"}, "no reference"),
        ("price ~ town", {"reference": "Rye"}, "COLUMN=LEVEL"),
        ("price ~ " + "(" * 99 + "area" + ")" * 99, {}, "nested too deeply"),
        ("price ~ I(area" + " + 1" * 200 + ")", {}, "at most 100 deep"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_fitted_is_refused(formula, options, message):
    with pytest.raises(ValueError, match=message):
        fit(formula, **options)


def test_too_many_terms_are_refused_before_a_row_is_read():
    wide = pl.DataFrame(np.ones((2, 60))).with_columns(price=pl.Series(["1", "#REF!"]))
    with pytest.raises(ValueError, match="more than 10,000 terms"):
        fit("price ~ .^9", wide)


def test_a_new_row_outside_a_functions_domain_is_named(write):
    with pytest.raises(ValueError, match=r"table.csv, line 3: log\(area\) .* area is -2"):
        fit("price ~ log(area)").predict(write("area,town\n1,Ely\n-2,Rye\n"))


def test_random_text_gives_a_model_or_a_clear_error():
    words = "area town log( C( I( poly( cut( words( ( ) ) [ ] , + + - : * ^ / | ~ . 0 1 2 = > `"
    fitted = 0
    for seed in range(300):
        rng = random.Random(seed)
        formula = "price ~ " + " ".join(rng.choices(words.split(), k=rng.randint(1, 6)))
        with suppress(ValueError):
            fitted += bool(fit(formula, TABLE.drop("street", "agent")).features)
    assert fitted


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"function":"log"', '"function":"__import__"'),
        ('"of":["area"]', '"of":["area","area"]'),
        ('"of":["area"]', '"of":["town"]'),
        ('"of":["area"]', '"of":["print(1)"]'),
        (
            '"of":["area"]',
            '"of":[' + '{"function":"abs","of":[' * 400 + '"area"' + "]}" * 400 + "]",
        ),
        ('"knots":[', '"knots":[99,'),
    ],
    ids=lambda value: value[:25],
)
def test_a_tampered_model_is_refused(old, new, tmp_path):
    fit("price ~ log(area) + town + spline(area, 2)").save(path := tmp_path / "model.json")
    text = json.dumps(json.loads(path.read_text()), separators=(",", ":"))
    assert old in text
    path.write_text(text.replace(old, new))
    with pytest.raises(ValueError, match="damaged"):
        steepest.load(path)
