import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import steepest
from steepest.cli import run
from steepest.tables.options import Reading
from steepest.tables.sample import Sample

DATA = Path(__file__).parents[2] / "examples" / "data"
FLATS = [str(DATA / "flats_train.csv"), "--target", "price", "--max-epochs", "40"]


def diagnose(capsys, *arguments):
    assert run(["diagnose", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_flats_get_their_known_figures(capsys, flats):
    found = diagnose(capsys, *FLATS, "--test", DATA / "flats_test.csv")
    assert found["curvature"]["raw"]["condition"] == pytest.approx(111_625.8, abs=0.05)
    assert found["curvature"]["standardized"]["max_stable_rate"] == pytest.approx(0.9403, abs=5e-5)
    direct, *others = found["methods"]
    assert direct["test"]["mse"] == pytest.approx(14.6532, abs=5e-5)
    assert [each["method"] for each in others] == ["batch", "mini-batch 32", "SGD"] * 2
    assert all(each["reached"] and each["gap"] <= 1e-3 for each in others)

    Z, y = (flats[0] - flats[0].mean(axis=0)) / flats[0].std(axis=0), flats[1] - flats[1].mean()
    for row in found["sweep"]["batch"]:
        weights, epochs = np.zeros(3), 0
        while np.mean((Z @ weights - y) ** 2) > 16.6925669092015 and epochs <= 40:
            weights -= row["learning_rate"] * 2 * Z.T @ (Z @ weights - y) / len(y)
            epochs += 1
        if row["learning_rate"] > 0.9403:
            assert (row["outcome"], row["loss"]) == ("diverged", None)
        else:
            expected = ("reached", epochs) if epochs <= 40 else ("not reached", 40)
            assert (row["outcome"], row["epochs"]) == expected
    raced = {each["optimizer"]: each for each in found["optimizers"]}
    assert list(raced) == ["plain", "momentum", "nesterov", "adagrad", "rmsprop", "adam"]
    assert raced["momentum"]["reached"]
    assert raced["momentum"]["momentum"] < 0.01  # A condition number of 1.13 needs next to none.
    advice = " ".join(found["recommendation"])
    assert all(words in advice for words in ("--learning-rate 0.5 ", "above 0.94.", "111,626"))


def test_classes_count_the_epoch_that_arrives_and_not_the_one_that_proves_it(capsys, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(240) % 2
    X = rng.normal(size=(240, 2)) + y[:, None]
    pl.DataFrame(X).with_columns(y=y).write_csv(path := tmp_path / "classes.csv")
    found = diagnose(capsys, path, "-t", "y", "--l2", "auto", "--holdout", 0, "--max-epochs", 60)

    A = np.column_stack([np.ones(240), (X - X.mean(axis=0)) / X.std(axis=0)])
    best = LogisticRegression(tol=1e-10).fit(A[:, 1:], y)
    least_loss = log_loss(y, best.predict_proba(A[:, 1:]))
    assert found["methods"][0]["training"]["log_loss"] == pytest.approx(least_loss)
    least = least_loss + np.sum(best.coef_**2) / 480
    chosen, weights, epochs = found["methods"][4], np.zeros(3), 0
    chance = np.full(240, 0.5)
    while log_loss(y, chance) + weights[1:] @ weights[1:] / 480 > 1.001 * least:
        weights -= chosen["learning_rate"] * (A.T @ (chance - y) + weights * [0, 1, 1]) / 240
        chance, epochs = 1 / (1 + np.exp(-A @ weights)), epochs + 1
    assert (chosen["method"], chosen["epochs"]) == ("batch", epochs)


def test_a_long_sorted_file_is_sampled_from_end_to_end(capsys, tmp_path):
    x = np.linspace(0, 100, 40_000)
    table = pl.DataFrame({"x": x, "y": x + np.random.default_rng(0).normal(size=len(x))})
    table.write_parquet(path := tmp_path / "long.parquet")
    found = diagnose(capsys, path, "-t", "y", "--max-epochs", 2)
    assert "25,000 of the 40,000 rows" in " ".join(found["notes"])
    assert (found["rows"], found["methods"][0]["test"]["rows"]) == (20_000, 5000)
    assert found["curvature"]["raw"]["largest"] == pytest.approx(2 * np.mean(x**2), rel=0.02)


def test_a_sample_has_every_class():
    y = np.where(np.arange(3000) == 2222, "rare", np.tile(["a", "b"], 1500))
    table = pl.DataFrame({"x": np.random.default_rng(0).normal(size=3000), "y": y})
    sample = Sample.read(steepest.fit(table, "y", holdout=0), table, Reading(), 3000, 20)
    assert set(sample.block().y) == {0, 1, 2}
    assert 20 < len(sample) <= 23


def test_it_prints_tables_without_scikit_learn_or_matplotlib():
    code = (
        f"import sys; from steepest.cli import run; assert not run({['diagnose', *FLATS]!r});"
        "assert not {'sklearn', 'matplotlib'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    for words in ("Curvature", "diverged", " ms ", "test RMSE", "Recommendation"):
        assert words in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*FLATS, "--batch-size", "0"], "batch_size must be"),
        ([*FLATS, "--decay", "-1"], "decay must be"),
        ([FLATS[0], "--target", "prize"], "Nearest: 'price'"),
        (["-", "--target", "price"], "not a pipe"),
    ],
)
def test_mistakes_are_named(capsys, arguments, cause):
    assert run(["diagnose", *arguments]) == 2
    assert cause in capsys.readouterr().err
