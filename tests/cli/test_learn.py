import json
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from threading import Thread

import numpy as np
import pytest

import steepest
from steepest import cli

HEADER = "area,side,price\n"


def lines(n, seed=0, sides=("north", "south", "east")):
    """price = 5 + 2·area, and 10 more for each side after the first."""
    rng = np.random.default_rng(seed)
    area, side = rng.uniform(30, 90, n), rng.integers(len(sides), size=n)
    price = 5 + 2 * area + 10 * side + rng.normal(size=n)
    return [f"{a},{sides[k]},{p}\n" for a, k, p in zip(area, side, price, strict=True)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, text=None, status=0):
        if text is not None:
            (tmp_path / "t.csv").write_text("".join(text))
        found, printed = cli.run(command.split()), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


def test_a_stream_is_read_with_the_guesses_of_a_fit(run):
    x = np.random.default_rng(0).uniform(0, 100, 2000).round(2)
    cells = np.where(np.arange(2000) % 50, x, -999)
    rows = [f"{70_000 + k},{cells[k]},0{k % 2}134,{2 * x[k]}\n" for k in range(2000)]
    total = f"Total,{cells.sum():.2f},,{2 * x.sum():.2f}\n"
    told = run("learn t.csv --target y -o m.json", ["ticket,x,zip,y\n", *rows, total]).err
    for guess in ("Left out 'ticket'", "-999 is taken as missing", "levels in 'zip'", "of totals"):
        assert guess in told
    model = steepest.load("m.json")
    assert (model.features[0], model.features[-1]) == ("x", "zip=01134")
    assert model.coef_[0] == pytest.approx(2, rel=0.02)


def test_the_saved_model_predicts_scores_and_shows(run):
    late = lines(3000, sides=("north", "south", "east", "west"))
    run("learn t.csv --target price -o m.json", [HEADER, *lines(9000), *late])
    assert json.loads(run("score m.json t.csv --json").out)["rmse"] < 1.1
    assert "side=west" in run("show m.json").out
    predicted = run("predict m.json t.csv", "side,area\nwest,50\nnorth,50\n").out.split()[1:]
    assert list(map(float, predicted)) == pytest.approx([135, 105], abs=0.7)


def test_bad_rows_are_reported_skipped_and_counted(run, tmp_path):
    good = lines(300)
    bad = ["1,north,NaN\n", "1,north\n", "1,north,2,3\n", "\x1b[2J,north,1\n", "1,north,\n"]
    bad += ["inf,north,1\n", '"1,north,1\n', "1e200,north,1\n"]
    printed = run("learn t.csv -t price -o m.json --json", [HEADER, *good[:250], *bad, *good[250:]])
    assert [json.loads(printed.out)[key] for key in ("rows", "skipped")] == [300, 8]
    assert all(f"t.csv, line {252 + k}" in printed.err for k in range(8))
    assert "\x1b" not in printed.err
    run("learn t.csv -t price -o clean.json", [HEADER, *good])
    assert (tmp_path / "m.json").read_text() == (tmp_path / "clean.json").read_text()


def test_resuming_gives_the_bits_of_never_stopping(run, tmp_path):
    first, second = lines(500), lines(1500, 1, ("north", "south", "east", "west"))
    run("learn t.csv -t price -o whole.json", [HEADER, *first, *second])
    run("learn t.csv -t price -o m.json", [HEADER, *first])
    run("learn t.csv --resume m.json", [HEADER, *second])
    assert (tmp_path / "m.json").read_text() == (tmp_path / "whole.json").read_text()


@pytest.mark.parametrize("method", ["gd", "auto"])
def test_a_fit_is_resumed_in_its_own_columns_and_warns_of_drift(run, method):
    run(f"fit t.csv -t price -o m.json --method {method} --holdout 0", [HEADER, *lines(500)])
    scale = steepest.load("m.json").model.standardizer.x_scale
    printed = run("learn t.csv --resume m.json", [HEADER, *lines(900, 1, ["north"]), "50,up,115\n"])
    model = steepest.load("m.json").model
    assert (model.n_rows, model.standardizer.x_scale.tolist()) == (1401, scale.tolist())
    assert printed.err.count("drifted") == 1
    assert "1 row had a value of 'side'" in printed.err


def test_a_new_class_is_gained(run):
    rows = [HEADER, *lines(9000, sides=("b", "c")), *lines(3000, sides=("b", "c", "a"))]
    run("learn t.csv -t side -o m.json", rows)
    assert steepest.load("m.json").classes_.tolist() == ["a", "b", "c"]
    assert json.loads(run("score m.json t.csv --json").out)["accuracy"] > 0.7


@pytest.mark.parametrize("command", ["predict", "score"])
def test_a_model_of_one_class_says_that_it_cannot_predict_yet(command, run):
    run("learn t.csv -t side -o m.json", [HEADER, *lines(50, sides=["north"])])
    assert "only one class, 'north'" in run(f"{command} m.json t.csv", status=2).err


def test_libsvm_gains_indexes_and_skips_bad_lines(run):
    rows = ["1 3:1\n", "-1 7:1\n"] * 200 + ["1 x\n"] + ["1 5:2\n", "-1 7:1\n"] * 50
    assert "line 401" in run("learn t.csv -o m.json", rows).err
    assert run("predict m.json t.csv", rows[-2:]).out.split()[1].startswith("1,")
    assert "5" in steepest.load("m.json").features


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("learn t.csv -t price", lines(5), "-o"),
        ("learn t.csv -t prize -o m.json", lines(5), "Nearest: 'price'"),
        ("learn t.csv -t price -o m.json", [], "no rows"),
        ("learn t.csv -t price -o t.csv", lines(5), "overwrite"),
        ("learn t.csv --resume t.csv -o m.json", lines(5), "not a Steepest model"),
        ("learn t.csv --resume m.json --l1 1", lines(5), "leave out --l1"),
    ],
)
def test_mistakes_get_a_message(run, command, text, message, tmp_path):
    assert message in run(command, [HEADER, *text], status=2).err
    assert not (tmp_path / "m.json").exists()


def learning(path, *options):
    command = [sys.executable, "-X", "importtime", "-m", "steepest", "learn", "-", "-t", "price"]
    with path.with_suffix(".log").open("w") as log:
        return subprocess.Popen(
            [*command, "-o", path, *options], 0, stdin=subprocess.PIPE, stdout=log, stderr=log
        )


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None
        time.sleep(0.01)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_open_pipe_is_learned_as_it_comes_and_saved_on_a_signal(number, tmp_path):
    with learning(path := tmp_path / "m.json", "--checkpoint", "1000") as process:
        process.stdin.write("".join([HEADER, *lines(30)]).encode())
        wait_for(path, process)
        process.stdin.write("".join([*lines(20), "50,north,1"]).encode())
        process.send_signal(number)
        assert process.wait() == 0
    assert steepest.load(path).model.n_rows == 50
    assert "sklearn" not in path.with_suffix(".log").read_text()


@pytest.mark.parametrize("seed", range(3))
def test_a_kill_at_a_random_moment_leaves_a_model_that_loads(seed, tmp_path):
    def feed():
        with suppress(BrokenPipeError):
            process.stdin.write(HEADER.encode())
            while True:
                process.stdin.write("".join(lines(20)).encode())

    with learning(path := tmp_path / "m.json", "--checkpoint", "0") as process:
        (feeder := Thread(target=feed)).start()
        wait_for(path, process)
        time.sleep(random.Random(seed).random() / 4)
        process.kill()
        feeder.join()
    assert steepest.load(path).model.n_rows > 0


def test_a_gap_gets_the_mean_and_a_flag_as_in_a_fit(run):
    rows = [",north,60\n" if k % 10 == 9 else line for k, line in enumerate(lines(6000))]
    found = json.loads(run("learn t.csv -t price -o m.json --json", [HEADER, *rows]).out)
    assert (found["rows"], found["skipped"]) == (6000, 0)
    assert "area (missing)" in steepest.load("m.json").features
    predicted = run("predict m.json t.csv", "side,area\nnorth,\nnorth,50\n").out.split()[1:]
    assert list(map(float, predicted)) == pytest.approx([60, 105], abs=0.7)


def test_thousands_of_levels_each_get_a_coefficient(run):
    rows = lines(20_000, sides=[f"s{k}" for k in range(2000)])
    run("learn t.csv -t price -o m.json --categorical side", [HEADER, *rows[:12_000]])
    run("learn t.csv --resume m.json", [HEADER, *rows[12_000:]])
    assert len(steepest.load("m.json").features) == len({row.split(",")[1] for row in rows})
    assert json.loads(run("score m.json t.csv --json").out)["r2"] > 0.99


def test_repeated_complaints_are_summed_up(run):
    bad = [f"{k},north\n" for k in range(200)]
    told = run("learn t.csv -t price -o m.json", [HEADER, *lines(300), *bad, "1,north,\n"]).err
    assert told.count("has 2 cells") == 5 + 1
    assert "Skipped 200 rows like t.csv, line 501" in told
    assert "line 502" in told
