"""Clean random tables come through unchanged. STEEPEST_FUZZ sets the number of cases."""

import os

import numpy as np
import polars as pl

from steepest.tables import intake
from steepest.tables.columns.reader import Log
from steepest.tables.options import Options

CASES = int(os.environ.get("STEEPEST_FUZZ", 60))
MEASUREMENTS = [
    lambda rng, n: rng.normal(size=n) * 10 ** rng.uniform(-3, 6),
    lambda rng, n: rng.normal(size=n).round(rng.integers(0, 3)),
    lambda rng, n: rng.uniform(0, 100, n).round(rng.integers(0, 3)),
    lambda rng, n: rng.lognormal(rng.uniform(0, 10), rng.uniform(0.2, 2.5), n).round(),
    lambda rng, n: rng.standard_cauchy(n).round(1),
    lambda rng, n: rng.pareto(0.8, n).round(),
    lambda rng, n: rng.poisson(10 ** rng.uniform(-1, 3), n),
    lambda rng, n: rng.integers(0, rng.choice([2, 3, 6, 10]), n),
    lambda rng, n: rng.integers(-3, 4, n),
    lambda rng, n: rng.integers(10 ** (k := rng.integers(2, 8)), 10 ** (k + 1), n),
    lambda rng, n: rng.integers(1, 20, n) * 500,
    lambda rng, n: (rng.random(n) < 0.2) * rng.exponential(900, n).round(),
    lambda rng, n: np.minimum(rng.exponential(40, n).round(), 99),
    lambda rng, n: np.cumsum(rng.integers(1, 400, n)),
    lambda rng, n: np.arange(n) * rng.choice([0.1, 1, 5]),
]


def clean_table(rng):
    n = int(10 ** rng.uniform(0.7, 3.3))
    kinds = rng.choice(len(MEASUREMENTS), rng.integers(2, 12))
    table = pl.DataFrame({f"x{j}": MEASUREMENTS[k](rng, n) for j, k in enumerate(kinds)})
    table = table.with_columns(y=table["x0"] * rng.normal() + rng.normal(size=n).round(1))
    return table.sort(rng.choice(table.columns[:-1])) if rng.random() < 0.2 else table


def test_no_guess_changes_a_clean_table():
    changed = {}
    for seed in range(CASES):
        table, log = clean_table(np.random.default_rng(seed)), Log()
        source = table.cast(pl.String) if seed % 2 else table
        with intake.read(source, Options(target="y"), log, lambda *_: None) as found:
            kinds = {each.kind for each in found.notations.values()}
            codes = [each.missing for each in found.notations.values() if each.missing]
            ids = set(found.left_out.values()) - {"constant"}
            if (found.survey.rows, kinds, codes, ids) != (table.height, {"number"}, [], set()):
                changed[seed] = log.notes, found.left_out
    assert not changed
