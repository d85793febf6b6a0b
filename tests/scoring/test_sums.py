"""Scores equal scikit-learn's, however the rows are cut into parts."""

from functools import reduce
from operator import add

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as peer
from sklearn.calibration import calibration_curve

import steepest
from steepest import metrics
from steepest.scoring import ranking
from steepest.scoring.amounts import AmountSums
from steepest.scoring.classes import ClassSums, Verdicts
from steepest.scoring.curves import Curves

RNG = np.random.default_rng(0)
Y, PREDICTED = RNG.normal(1e6, 1, (2, 500)) + np.linspace(0, 9, 500)
CHANCE = RNG.random(500).round(2)  # with ties
TRUTH = (RNG.random(500) < CHANCE).astype(int)
PARTS = np.split(np.arange(500), [1, 7, 300])
weighted = pytest.mark.parametrize("w", [None, RNG.integers(0, 4, 500) * (np.arange(500) > 6) / 3])


def part(weights, rows):
    return None if weights is None else weights[rows]


@weighted
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_amounts(w, unit):
    y, predicted = Y * unit, PREDICTED * unit
    found = reduce(add, (AmountSums.of(y[k], predicted[k], part(w, k)) for k in PARTS)).scores()
    for name, score, scale in (
        ("rmse", peer.root_mean_squared_error, unit),
        ("mae", peer.mean_absolute_error, unit),
        ("r2", peer.r2_score, 1),
    ):
        expected = score(Y, PREDICTED, sample_weight=w) * scale
        assert_allclose([getattr(found, name), getattr(metrics, name)(y, predicted, w)], expected)


@weighted
def test_two_classes(w):
    chances, chosen = np.c_[1 - CHANCE, CHANCE], (CHANCE > 0.6).astype(int)
    each = (
        ClassSums.of(TRUTH[k], Verdicts(chosen[k], chances[k], 1, CHANCE[k]), part(w, k), 2)
        for k in PARTS
    )
    found = reduce(add, each).scores()
    for name, score, given, more in (
        ("auc", peer.roc_auc_score, CHANCE, {}),
        ("average_precision", peer.average_precision_score, CHANCE, {}),
        ("brier", peer.brier_score_loss, CHANCE, {}),
        ("log_loss", peer.log_loss, CHANCE, {}),
        ("accuracy", peer.accuracy_score, chosen, {}),
        ("precision", peer.precision_score, chosen, {"average": None}),
        ("recall", peer.recall_score, chosen, {"average": None}),
    ):
        expected = score(TRUTH, given, sample_weight=w, **more)
        assert_allclose(getattr(found, name), expected, rtol=1e-12)
        assert_allclose(getattr(metrics, name)(TRUTH, given, sample_weight=w), expected, rtol=1e-12)


def test_three_classes_and_a_named_positive():
    chances, truth = RNG.dirichlet([1, 1, 1], 500), np.array(list("abc"))[RNG.integers(0, 3, 500)]
    expected = np.square(chances - (truth[:, None] == list("abc"))).sum(axis=1).mean()
    assert metrics.brier(truth, chances) == pytest.approx(expected)
    expected = peer.roc_auc_score(truth == "a", chances[:, 0])
    assert metrics.auc(truth, chances[:, 0], "a") == pytest.approx(expected)
    with pytest.raises(ValueError, match="name the one of interest"):
        metrics.auc(truth, chances[:, 0])
    with pytest.raises(ValueError, match="needs rows of 'd' and of another"):
        metrics.auc(truth, chances[:, 0], "d")


@pytest.mark.parametrize("spread", [1, 1e-4])
def test_a_ranking_of_any_length_takes_bounded_memory(spread, monkeypatch):
    monkeypatch.setattr(ranking, "MOST_VALUES", 2000)
    truth = RNG.random(60_000) < 0.2
    scores = -3 + spread * (truth + RNG.normal(size=60_000))
    parts = np.split(np.arange(60_000), 20)
    found = reduce(add, (ranking.RankedScores.of(truth[k], scores[k], None) for k in parts))
    assert sum(len(values) for values, _ in found.negatives.parts) <= 4000
    assert found.cuts.auc == pytest.approx(peer.roc_auc_score(truth, scores), abs=1e-4)


def test_the_curves():
    chance = RNG.random(150)
    truth = RNG.random(150) < chance
    curves = Curves.of(ranking.RankedScores.of(truth, chance, None), probabilities=True)
    assert peer.auc(*curves.roc) == pytest.approx(peer.roc_auc_score(truth, chance), abs=1e-5)
    expected = calibration_curve(truth, chance, n_bins=10, strategy="quantile")
    assert_allclose(curves.calibration, expected[::-1], atol=1e-6)


@weighted
def test_an_estimators_score(w):
    model = steepest.LinearRegressor().fit(X := PREDICTED[:, None], Y)
    assert model.score(X, Y, w) == pytest.approx(
        peer.r2_score(Y, model.predict(X), sample_weight=w)
    )
    assert model.score(X, np.ones(500)) == 0
