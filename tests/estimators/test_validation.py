"""Validation curves, early stopping, and the history of a run that diverged."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import log_loss

import steepest
from steepest import ConvergenceWarning, DivergenceError, GDClassifier, GDRegressor


def overfitting(n, seed):
    """Three of thirty columns matter, and there are few rows to tell which."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 30)) * 5 + 2
    return X, 100 + X[:, :3] @ [3, -2, 1] + 15 * rng.normal(size=n)


TRAIN, OTHER = overfitting(40, 0), overfitting(300, 1)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    "settings",
    [{}, {"learning_rate": 0.001}, {"learning_rate": 0.01, "optimizer": "adam", "batch_size": 8}],
)
def test_the_run_stops_after_its_patience_and_keeps_the_best_weights(settings, standardize):
    model = GDRegressor(stop="validation", patience=4, keep_path="epoch", max_epochs=50_000)
    model.set_params(standardize=standardize, **settings)
    history = model.fit(*TRAIN, validation=(sparse.csr_array(OTHER[0]), OTHER[1])).history_
    errors = history.coef @ OTHER[0].T + history.intercept[:, None] - OTHER[1]
    losses = np.mean(errors**2, axis=1)
    assert_allclose(history.validation_loss, losses)
    assert (model.n_iter_, model.report_.reason) == (losses.argmin() + 1 + 4, "validation")
    assert_allclose(np.mean((model.predict(OTHER[0]) - OTHER[1]) ** 2), losses.min())
    assert f"weights of epoch {losses.argmin() + 1:,}" in " ".join(model.report_.notes)
    assert not hasattr(model, "coef_se_")


def test_a_curve_changes_nothing_and_is_saved(tmp_path):
    labels, other = (np.where(y > 100, "high", "low") for y in (TRAIN[1], OTHER[1]))
    model = GDClassifier().fit(TRAIN[0], labels, validation=(OTHER[0], other))
    assert model.coef_.tolist() == GDClassifier().fit(TRAIN[0], labels).coef_.tolist()
    model.save(tmp_path / "m.json")
    last = steepest.load(tmp_path / "m.json").history_.validation_loss[-1]
    assert last == pytest.approx(log_loss(other, model.predict_proba(OTHER[0])))


def test_a_budget_that_ends_first_is_said():
    model = GDRegressor(stop="validation", learning_rate=1e-4, max_epochs=20)
    with pytest.warns(ConvergenceWarning, match="least validation loss"):
        assert not model.fit(*TRAIN, validation=OTHER).report_.converged


def test_a_table_sets_rows_aside_by_itself():
    X, y = overfitting(100, 2)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    model = steepest.fit(frame, "y", stop="validation", learning_rate=0.02, holdout=0).model
    assert (model.report.reason, model.weight) == ("validation", 90)


FRAME = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [1.0, 0, 1, 1]})


@pytest.mark.parametrize(
    ("validation", "message"),
    [
        (None, "stop='validation' needs rows"),
        (FRAME, r"must be \(X, y\)"),
        ((FRAME[["b", "a"]], [0, 1, 0, 1]), r"In validation: X has the columns \['b', 'a'\]"),
        ((np.ones((2, 3)), [0, 1]), "3 columns, but the training rows have 2"),
        ((FRAME, [0, 1, 7, 1]), "the class 7"),
        ((FRAME, [0, 1]), "4 rows but y has 2"),
        (([[1, np.nan]], [0]), "In validation: X has NaN at row 0"),
    ],
)
def test_bad_rows_for_validation_are_named(validation, message):
    with pytest.raises(ValueError, match=message):
        GDClassifier(stop="validation").fit(FRAME, [0, 1, 0, 1], validation=validation)


def test_a_run_with_an_offset_needs_one_for_validation():
    with pytest.raises(ValueError, match="offset"):
        GDRegressor().fit(*TRAIN, offset=np.ones(40), validation=OTHER)
    model = GDRegressor().fit(*TRAIN, offset=np.ones(40), validation=(*OTHER, None, 5))
    loss = np.mean((model.predict(OTHER[0], offset=5) - OTHER[1]) ** 2)
    assert model.history_.validation_loss[-1] == pytest.approx(loss)


def test_a_run_that_diverged_keeps_its_history(flats):
    X, y, *_ = flats
    with pytest.raises(DivergenceError) as caught:
        GDRegressor(learning_rate=1.1).fit(X, y)
    error = pickle.loads(pickle.dumps(caught.value))
    A, weights, losses = (X - X.mean(axis=0)) / X.std(axis=0), np.zeros(3), []
    for _ in range(error.epoch):
        weights -= 1.1 * 2 * A.T @ (A @ weights - y + y.mean()) / len(y)
        losses.append(np.mean((A @ weights - y + y.mean()) ** 2))
    assert_allclose(error.history.loss, losses)
