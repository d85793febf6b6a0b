"""From a CSV file to a saved model, each side as a whole process."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Race, case, scaled

POLARS_AND_RIDGE = """
import json, polars
from sklearn.linear_model import Ridge
table = polars.read_csv("table.csv")
model = Ridge().fit(table.drop("y").to_numpy(), table["y"].to_numpy())
json.dump({"coef": [model.coef_.tolist()]}, open("model.json", "w"))
"""
PANDAS_AND_LEAST_SQUARES = """
import json, pandas
from sklearn.linear_model import LinearRegression
table = pandas.read_csv("table.csv")
model = LinearRegression().fit(table.drop(columns="y"), table["y"])
json.dump({"coef": [model.coef_.tolist()]}, open("model.json", "w"))
"""
# A child's peak memory starts from its parent's, so a small process in between must ask for it.
PEAK_KILOBYTES = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@case(18, "CSV of 2M × 21 to a saved model, whole process", must=2)
def large_file():
    yield from _race(2_000_000, 20, ["--holdout", "0"], {"Polars + Ridge": POLARS_AND_RIDGE})


@case(19, "CSV of 500 rows to a saved model, whole process", must=2)
def small_file():
    yield from _race(500, 3, [], {"pandas + scikit-learn": PANDAS_AND_LEAST_SQUARES})


def _race(n, d, options, scripts):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        exact = _write_table(folder / "table.csv", *scaled(n, d))
        # An installed package has its bytecode; give a checkout the same, for both sides alike.
        bytecode = {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}

        def python(*arguments):
            command, environment = [sys.executable, *arguments], os.environ | bytecode
            return subprocess.check_output(
                command, cwd=folder, env=environment, stderr=subprocess.DEVNULL
            )

        def side(*arguments):
            def coefficients():
                python(*arguments)
                return json.loads((folder / "model.json").read_text())["coef"][0]

            return coefficients

        fit = ["-m", "steepest", "fit", "table.csv", "--target", "y", "-o", "model.json", *options]
        yield Race(
            side(*fit),
            {name: side("-c", script) for name, script in scripts.items()},
            accuracy=lambda coef: f"coefficients within {np.abs(coef - exact).max():.0e} of lstsq",
            peak_memory=lambda: 1024 * int(python("-c", PEAK_KILOBYTES, sys.executable, *fit)),
        )


def _write_table(path, n, d):
    """Write a table with five decimals, and return its least squares coefficients."""
    import polars

    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)).round(5)
    y = (X @ rng.normal(size=d) + rng.normal(size=n)).round(5)
    polars.DataFrame({f"x{j}": X[:, j] for j in range(d)} | {"y": y}).write_csv(path)
    X -= X.mean(axis=0)
    return np.linalg.lstsq(X, y - y.mean())[0]
