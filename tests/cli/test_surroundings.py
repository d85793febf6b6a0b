"""The command amid redirections, closed streams, links and forks."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import steepest
from steepest.cli import run

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a shell, links and fork")
TRAIN = str(Path(__file__).parents[2] / "examples" / "data" / "flats_train.csv")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steepest.fit(TRAIN, "price", holdout=0).save("model.json")


def shell(line):
    command = ["sh", "-c", f'"$0" -m steepest {line}', sys.executable, TRAIN]
    return subprocess.run(command, capture_output=True, text=True, timeout=100)


def test_standard_output_by_name_is_appended_to():
    Path("log").write_text("earlier\n")
    assert shell('predict model.json "$1" -o /dev/stdout >> log').returncode == 0
    assert Path("log").read_text().startswith("earlier\nprediction\n")


def test_closed_streams_cost_no_model_and_hide_no_lost_result():
    done = shell('fit "$1" --target price -o new.json >&- <&-')
    assert (done.returncode, done.stderr) == (2, "Error: standard output is closed.\n")
    assert steepest.load("new.json").features == ["area", "age", "km"]
    done = shell('predict model.json "$1" 2>&-')
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 481)


@pytest.mark.parametrize("flag", ["-o", "--report"])
def test_an_output_on_a_loop_of_links_is_refused_before_the_fit(flag, capsys):
    os.symlink("loop", "loop")
    assert run(["fit", TRAIN, "--target", "price", flag, "loop"]) == 2
    assert capsys.readouterr() == ("", "Error: loop: Too many levels of symbolic links.\n")


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_a_vanishing_penalty_gives_the_unpenalized_model(penalty):
    assert run(["fit", TRAIN, "--target", "price", f"--{penalty}", "1e-320", "-o", "new.json"]) == 0
    assert steepest.load("new.json").coef_ == pytest.approx(steepest.load("model.json").coef_)


@pytest.mark.parametrize("command", ["predict", "score"])
def test_a_model_that_did_not_converge_says_so_when_it_is_used(command, capsys):
    slow = ["--learning-rate", "1e-4", "--max-epochs", "2"]
    assert run(["fit", TRAIN, "--target", "price", *slow, "-o", "short.json"]) == 1
    for name, noted in (("short.json", True), ("model.json", False)):
        capsys.readouterr()
        assert run([command, name, TRAIN]) == 0
        assert ("did not converge" in capsys.readouterr().err) == noted


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["=1+1"])])
def test_kept_levels_are_guarded_like_other_text(dtype, capsys):
    pl.read_csv(TRAIN).with_columns(note=pl.lit("=1+1", dtype)).write_parquet("flats.parq")
    assert run(["predict", "model.json", "flats.parq", "--keep", "note"]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith("'=1+1,")


@pytest.mark.parametrize("name", ["flats.parq", "flats.snappy"])
def test_learn_takes_parquet_under_any_name(name):
    pl.read_csv(TRAIN).write_parquet(name)
    assert run(["learn", name, "--target", "price", "-o", "new.json"]) == 0
    assert steepest.load("new.json").as_dict()["rows"] == 480


FORKED = """
import multiprocessing, sys, steepest
model = steepest.fit(sys.argv[1], "price")
with multiprocessing.get_context("fork").Pool(1) as pool:
    for job in (steepest.fit, [sys.argv[1], "price"]), (model.predict, [sys.argv[1]]):
        try:
            pool.apply_async(*job).get(60)
        except RuntimeError as error:
            print(error)
"""


def test_a_forked_child_fails_at_once_and_names_the_cure():
    printed = subprocess.check_output([sys.executable, "-c", FORKED, TRAIN], text=True)
    assert printed.count("get_context('spawn')") == 2
