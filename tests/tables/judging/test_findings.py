"""A poor model says so, with the cause and a cure that was tried. A sound one says nothing."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, precision_score, recall_score, roc_auc_score

import steepest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(X, y, **options):
    return steepest.fit(pl.DataFrame(X).with_columns(y=y), "y", **options)


def finding(model, words):
    [found] = [each for each in model.as_dict()["findings"] if words in each]
    assert found in str(model)
    assert found in model.as_dict()["notes"]
    return found


@pytest.mark.parametrize("seed", range(5))
def test_a_sound_model_has_no_findings(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40 + 100 * seed, 3))
    z = X @ [1, 2, 0]
    for y in (z + rng.normal(size=len(z)), z + rng.logistic(size=len(z)) > 0):
        assert fit(X, y).as_dict()["findings"] == []


def test_a_far_cell_is_named_as_the_cause_and_its_cure_is_scored(rng):
    x, z, noise = rng.normal(size=(3, 100))
    y, z[17] = 2 * x + 0.3 * z + noise, 5000
    found = finding(fit({"x": x, "z": z}, y), "worse than a constant")
    cured = fit({"x": x}, y).as_dict()["test"]["r2"]
    assert "'z' = 5,000" in found
    assert f"With --ignore 'z' it has R² {cured:.2f}" in found


@pytest.mark.parametrize(("columns", "words"), [(45, "worse than a constant"), (30, "overfits")])
def test_too_many_columns_are_cured_by_a_penalty(columns, words, rng):
    X = rng.normal(size=(60, 1)) + rng.normal(size=(60, columns))
    y = 2 * X.mean(axis=1) + rng.normal(size=60)
    found, cured = finding(fit(X, y), words), fit(X, y, l2="cv").as_dict()["test"]["r2"]
    assert f"60 rows are few for {columns} coefficients" in found
    assert f"With --l2 cv it has R² {cured:.2f}" in found


def test_noise_is_called_noise(rng):
    found = finding(fit(rng.normal(size=(200, 3)), rng.normal(size=200)), "than a constant")
    assert "say little about 'y'" in found
    assert "Nothing tried beats a constant" in found


@pytest.mark.parametrize("case", ["far targets", "a wild cell", "a lone point makes the line"])
def test_the_few_rows_that_decide_are_named(case, rng):
    x, y = rng.normal(size=(2, 200))
    rows = [10, 50] if case == "far targets" else [10]
    if case == "a lone point makes the line":
        x[rows] = y[rows] = 60
    else:
        y += 3 * x
        (y if case == "far targets" else x)[rows] = 777
    found = finding(fit({"x": x}, y, missing="none"), "A few rows decide")
    assert f"{len(rows)} of 200" in found
    assert all(f"'x' = {x[row]:.10g} and 'y' = {y[row]:.10g}" in found for row in rows)
    others = np.delete(np.c_[x, y], rows, axis=0)
    assert f"R² {np.corrcoef(others.T)[0, 1] ** 2:.2f}" in found


@pytest.mark.parametrize("memory", [0, 0.8])
def test_errors_that_follow_each_other_are_found(memory, rng):
    x, noise = rng.normal(size=(2, 400))
    for t in range(1, 400):
        noise[t] += memory * noise[t - 1]
    days = [dt.date(2020, 1, 1) + dt.timedelta(t) for t in range(400)]
    y, A = 5 * x + noise, np.c_[np.ones(400), x, np.arange(400)]
    model, errors = fit({"day": days, "x": x}, y), y - A @ np.linalg.lstsq(A, y)[0]
    if memory:
        expected = errors[1:] @ errors[:-1] / (errors @ errors)
        assert f"correlation of {expected:.2f}" in finding(model, "correlated in time")
    else:
        assert model.as_dict()["findings"] == []


@pytest.fixture
def loans(rng):
    x = rng.normal(size=2000)
    bad = 0.7 * x - 3.2 + rng.logistic(size=2000) > 0
    return pl.DataFrame({"x": x, "y": np.where(bad, "bad", "good")})


def test_a_class_that_is_never_predicted_gets_a_threshold_that_works(loans):
    found = finding(steepest.fit(loans, "y", positive="bad"), "never predicts 'bad'")
    threshold = float(re.search(r"--threshold (\S+)", found)[1])
    cured = steepest.fit(loans, "y", positive="bad", threshold=threshold).as_dict()
    assert f"it catches {cured['test']['recall'][0]:.0%}" in found
    assert cured["findings"] == []


def test_class_weights_are_tried_for_a_class_that_is_not_the_positive_one(loans):
    cured = steepest.fit(loans, "y", class_weight="balanced").as_dict()["test"]["recall"][0]
    assert f"balanced it catches {cured:.0%}" in finding(steepest.fit(loans, "y"), "never predicts")


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("third", [0, 300])
def test_positive_and_threshold_are_stored_and_scored(third, loans, tmp_path):
    loans = loans.with_columns(y=pl.Series(["odd"] * third + loans["y"].to_list()[third:]))
    steepest.fit(loans, "y", positive="bad", threshold=0.06, test=loans).save(tmp_path / "m.json")
    model = steepest.load(tmp_path / "m.json")
    truth, chance = loans["y"] == "bad", model.predict_proba(loans)[:, 0]
    assert ((model.predict(loans) == "bad") == (chance >= 0.06)).all()
    found = model.as_dict()
    assert (found["positive"], found["threshold"]) == ("bad", 0.06)
    test = found["test"]
    assert test["auc"] == pytest.approx(roc_auc_score(truth, chance))
    assert test["average_precision"] == pytest.approx(average_precision_score(truth, chance))
    assert test["recall"][0] == pytest.approx(recall_score(truth, chance >= 0.06))
    assert test["precision"][0] == pytest.approx(precision_score(truth, chance >= 0.06))
    assert (test["baseline"]["auc"], test["baseline"]["average_precision"]) == pytest.approx(
        (0.5, truth.mean())
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "worse"}, "one of 'bad', 'good'"),
        ({"threshold": 1}, "between 0 and 1"),
        ({"threshold": 0.3, "loss": "squared_hinge"}, "gives none"),
        ({"target": "x", "positive": "bad"}, "are for classes"),
    ],
)
def test_a_wrong_positive_or_threshold_is_refused(options, message, loans):
    with pytest.raises(ValueError, match=message):
        steepest.fit(loans, **{"target": "y"} | options)
