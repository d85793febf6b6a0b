"""`fit`, `predict`, `score` and `show`, as a user runs them."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import steepest
from steepest.cli import run

DATA = Path(__file__).parents[2] / "examples" / "data"
TRAIN, TEST = str(DATA / "flats_train.csv"), str(DATA / "flats_test.csv")
FIT = ["fit", TRAIN, "--target", "price"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: Outcome(run(arguments), *capsys.readouterr())


@pytest.fixture
def model(cli):
    assert cli(*FIT, "-o", "model.json").status == 0
    return "model.json"


@pytest.fixture
def exact(flats):
    """A, y, the same for the test rows, and the least squares weights."""
    X, y, X_test, y_test = flats
    A, A_test = (np.column_stack([np.ones(len(each)), each]) for each in (X, X_test))
    return A, y, A_test, y_test, np.linalg.lstsq(A, y)[0]


def process(*arguments, before="", **streams):
    script = f"{before}\nfrom steepest.cli import main\nmain()"
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | streams
    return subprocess.run([sys.executable, "-c", script, *arguments], text=True, **streams)


@pytest.mark.parametrize("options", [[], ["--method", "gd"], ["--batch-size", "32"]])
def test_fit_prints_the_least_squares_model_as_json(options, cli, exact):
    A, y, A_test, y_test, theta = exact
    arguments = [*FIT, "--test", TEST, "--json", "--tol", "1e-13", *options]
    status, out, err = cli(*arguments)
    found = json.loads(out)
    assert (status, found["rows"], found["converged"]) == (0, 480, True)
    assert list(found["coefficients"]) == ["area", "age", "km"]
    assert_allclose([found["intercept"], *found["coefficients"].values()], theta, rtol=1e-6)
    assert_allclose(found["train"]["mse"], np.mean((A @ theta - y) ** 2))
    assert_allclose(found["test"]["rmse"], np.mean((A_test @ theta - y_test) ** 2) ** 0.5, 1e-6)
    assert "Not saved" in err
    assert not os.listdir()
    assert cli(*arguments).out == out


def test_the_result_fits_a_screen_and_show_repeats_it(cli):
    out = cli(*FIT, "-o", "model.json").out
    for part in ("480 rows", "Regression of 'price'", "held out", "baseline", "std. error", "Conv"):
        assert part in out
    assert len(out.splitlines()) < 25
    assert cli("show", "model.json").out == out


def test_fit_reads_standard_input(cli, exact, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(TRAIN).read_bytes())))
    found = json.loads(cli("fit", "-", "-t", "last", "--json").out)
    assert_allclose(found["intercept"], exact[-1][0])


def test_predict_writes_a_row_for_each_row_with_its_interval(cli, model, exact):
    A, y, A_test, _, theta = exact
    rows = cli("predict", model, TEST, "--keep", "km,price", "--interval", "0.9").rows()
    assert list(rows[0]) == ["km", "price", "prediction", "low", "high"]
    assert [row["price"] for row in rows] == [
        line.split(",")[-1] for line in Path(TEST).read_text().splitlines()[1:]
    ]
    noise = np.sum((A @ theta - y) ** 2) / 476
    leverage = np.einsum("ij,ji->i", A_test, np.linalg.solve(A.T @ A, A_test.T))
    reach = stats.t.ppf(0.95, 476) * np.sqrt(noise * (1 + leverage))
    found = [[float(row[name]) for name in ("low", "prediction", "high")] for row in rows]
    assert_allclose(found, (A_test @ theta)[:, None] + reach[:, None] * [-1, 0, 1])


def test_score_agrees_with_numpy_for_an_estimators_model_too(cli, model, exact, flats):
    *_, A_test, y_test, theta = exact
    steepest.LinearRegressor().fit(*flats[:2]).save("estimator.json")
    for path in (model, "estimator.json"):
        found = json.loads(cli("score", path, TEST, "--json").out)
        assert_allclose(found["r2"], 1 - np.mean((A_test @ theta - y_test) ** 2) / y_test.var())


@pytest.mark.parametrize("kind", ["S1", "datetime64[D]", "timedelta64[h]"])
def test_labels_that_no_table_can_hold_are_refused(kind, cli):
    steepest.LinearClassifier().fit([[0], [1]], np.array([1, 2]).astype(kind)).save("model.json")
    status, _, err = cli("show", "model.json")
    assert status == 2
    assert "labels are of the type" in err


@pytest.fixture
def hostile():
    labels = ["=1+1", "\x1b[2Jno"]
    rows = [[i % 7 + 3 * (i % 2), f"-{i}", "@SUM(A1)", labels[i % 2]] for i in range(40)]
    with open("hostile.csv", "w", newline="") as file:
        csv.writer(file).writerows([["x\x1b[31m", "n", "+note", "y"], *rows])
    return "hostile.csv"


def test_classes_get_counts_and_probabilities_and_text_stays_text(cli, hostile):
    status, out, err = cli("fit", hostile, "-t", "y", "-o", "model.json")
    assert status == 0
    assert all(part in out for part in ("accuracy", "log loss", "majority", "true \\ predicted"))
    assert "\x1b" not in out + err
    rows = cli("predict", "model.json", hostile, "--keep", "n,+note").rows()
    assert (rows[1]["n"], rows[1]["'+note"]) == ("-1", "'@SUM(A1)")
    for row in rows:
        chance = float(row["probability_=1+1"])
        assert chance + float(row["probability_\x1b[2Jno"]) == pytest.approx(1)
        assert (row["prediction"] == "'=1+1") == (chance > 0.5)


def test_a_perceptron_that_ends_on_its_best_weights_is_done(cli, hostile):
    status, _, err = cli("fit", hostile, "-t", "y", "--method", "perceptron")
    assert status == 0
    assert "best weights" in err


def test_a_fit_that_diverges_saves_nothing_and_one_that_falls_short_is_marked(cli):
    status, _, err = cli(*FIT, "--learning-rate", "5", "-o", "model.json")
    assert (status, os.listdir()) == (1, [])
    assert "diverge" in err.lower()
    assert (
        cli(*FIT, "--learning-rate", "0.001", "--max-epochs", "3", "-o", "model.json").status == 1
    )
    assert json.loads(cli("show", "model.json", "--json").out)["converged"] is False


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "nowhere.csv", "-t", "y"], "There is no file nowhere.csv"),
        (["fit", ".", "-t", "y"], "is a folder"),
        (["fit", TRAIN, "-t", "prise"], "Nearest: 'price'"),
        ([*FIT, "--l2", "much"], "l2 must be"),
        ([*FIT, "--batch-size", "few"], "--batch-size"),
        ([*FIT, "-o", "nowhere/model.json"], "a folder that exists"),
        ([*FIT, "--report", "nowhere/page.html"], "--report takes a file"),
        (["predict", "model.json", TEST, "-o", "model.json"], "-o model.json would overwrite"),
        (["predict", "model.json", str(DATA / "plane_test.csv")], "no column 'area', 'age', 'km'"),
        (["predict", "model.json", TEST, "--interval", "95"], "between 0 and 1"),
        (["predict", TEST, "model.json"], "is not a Steepest model"),
        (["show", "nowhere.json"], "nowhere.json: No such file"),
    ],
)
def test_a_mistake_gets_a_message_and_status_2(arguments, message, cli, model):
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_a_failed_prediction_leaves_the_earlier_output(cli, model):
    Path("out.csv").write_text("earlier")
    Path("bad.csv").write_text("area,age,km\n1,2,3\n1,two,3\n")
    assert "line 3, column 'age'" in cli("predict", model, "bad.csv", "-o", "out.csv").err
    assert Path("out.csv").read_text() == "earlier"


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        yield pipe


@pytest.mark.parametrize("command", ["predict", "score"])
def test_a_closed_pipe_ends_quietly(command, model, closed_pipe):
    done = process(command, model, TEST, stdout=closed_pipe)
    assert (done.returncode, done.stderr) == (141, "")


def test_a_closed_pipe_costs_neither_the_model_nor_the_report(closed_pipe, tmp_path):
    files = ["-o", tmp_path / "model.json", "--report", tmp_path / "page.html"]
    assert process(*FIT, *files, stdout=closed_pipe).returncode == 141
    assert sorted(os.listdir(tmp_path)) == ["model.json", "page.html"]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_write_leaves_no_file(number, model):
    at_the_write = (
        "import os, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"os.fsync = lambda _: signal.raise_signal({int(number)})"
    )
    done = process("predict", model, TEST, "-o", "out.csv", before=at_the_write)
    assert (done.returncode, done.stderr, os.listdir()) == (128 + number, "", [model])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["predict", "score"])
def test_a_full_disk_under_standard_output_is_one_line(command, model):
    with open("/dev/full", "w") as full:
        done = process(command, model, TEST, stdout=full)
    assert (done.returncode, done.stderr) == (2, "Error: No space left on device.\n")


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_write_that_fails_halfway_leaves_the_earlier_model(model):
    earlier = Path(model).read_bytes()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    done = process(*FIT, "--l2", "1", "-o", model, before=limit)
    assert (done.returncode, done.stderr) == (2, f"Error: {model}: File too large.\n")
    assert (os.listdir(), Path(model).read_bytes()) == ([model], earlier)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "polars", "rich"}),
        (FIT, {"sklearn", "numba", "pandas", "matplotlib", "dask"}),
        ([*FIT, "--method", "gd", "--max-epochs", "1"], {"sklearn"}),
    ],
)
def test_a_command_loads_only_what_it_needs(arguments, unwanted):
    spy = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    loaded = set(process(*arguments, before=spy).stderr.split())
    assert "steepest.cli" in loaded
    assert not unwanted & loaded
