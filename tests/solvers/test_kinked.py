"""The quantile and hinge losses, against linear programming."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from kinked_oracle import KinkedTruth, assert_exact
from numpy.testing import assert_allclose, assert_array_equal
from oracle import table
from scipy import sparse
from sklearn.linear_model import QuantileRegressor
from sklearn.svm import SVC

from steepest import GDClassifier, GDRegressor, LinearClassifier, LinearRegressor
from steepest.fitting import Problem
from steepest.fitting.setup import set_up
from steepest.passes.duals import ListedDual
from steepest.rows.base import MemoryRows
from steepest.rows.block import Block
from steepest.settings import Direct
from steepest.solvers import band, kinked
from steepest.solvers.certificate import certify

LOSSES = [("quantile", "regression"), ("hinge", "binary"), ("hinge", "classes")]
PENALTIES = [{"l2": 0}, {"l2": 0.02}, {"l1": 0.02, "l2": 0}, {"l1": 0.01, "l2": 0.01}]

every_loss = pytest.mark.parametrize(("loss", "task"), LOSSES)


def estimator(loss, descent=False, **settings):
    if loss == "hinge":
        return (GDClassifier if descent else LinearClassifier)(loss=loss, **settings)
    return (GDRegressor if descent else LinearRegressor)(loss=loss, quantile=0.8, **settings)


@every_loss
@pytest.mark.parametrize("penalty", PENALTIES, ids=str)
def test_every_penalty_is_solved_exactly(loss, task, penalty):
    X, y = table(80, 4, task=task, density=0.6)
    assert_exact(estimator(loss, **penalty).fit(X, y), X, y)


@pytest.mark.parametrize(("loss", "task"), LOSSES[:2])
@pytest.mark.parametrize("settings", [{"standardize": False}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("method", ["interior point", "dual coordinate ascent"])
def test_weights_offsets_and_coordinates(loss, task, settings, method, monkeypatch):
    monkeypatch.setattr(kinked.InteriorPoint, "applies", lambda objective: "dual" not in method)
    X, y = table(80, 4, task=task, density=0.6)
    weight, offset = np.arange(80) % 4, np.cos(np.arange(80))
    model = estimator(loss, l1=0.01, l2=0.5, **settings).fit(X, y, weight, offset=offset)
    assert method in model.report_.method
    assert_exact(model, X, y, weight, offset)


def test_scikit_learn_agrees_under_the_stated_conversions():
    X, y = table(100, 8)
    ours = estimator("quantile", l1=0.3, standardize=False).fit(X, y)
    peer = QuantileRegressor(quantile=0.8, alpha=0.3).fit(X, y)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-7)
    assert_array_equal(ours.coef_ == 0, peer.coef_ == 0)
    assert 0 < np.count_nonzero(ours.coef_) < 8

    labels = y > np.median(y)
    ours = estimator("hinge", l2=1 / (2 * 0.1 * 100), standardize=False).fit(X, labels)
    assert_allclose(
        ours.coef_, SVC(kernel="linear", C=0.1, tol=1e-9).fit(X, labels).coef_, atol=1e-4
    )


@pytest.mark.parametrize(("loss", "task"), LOSSES[:2])
@pytest.mark.parametrize("reach", [4.5, 1.0, 0.05])
def test_merging_far_rows_changes_nothing_even_if_the_band_is_too_narrow(
    loss, task, reach, monkeypatch
):
    X, y = table(20_000, 2, task=task, density=0.7)
    X = sparse.csr_array(np.column_stack([X, np.arange(20_000) % 5000 == 7]))
    weight = np.arange(20_000) % 3
    monkeypatch.setattr(band, "_REACH", reach)
    merged = estimator(loss, l2=1e-4).fit(X, y, weight)
    monkeypatch.setattr(band, "_REACH", np.inf)
    whole = estimator(loss, l2=1e-4).fit(X, y, weight)
    assert merged.report_.converged
    assert merged.report_.passes > whole.report_.passes
    assert_allclose(merged.coef_, whole.coef_, atol=1e-5)


def test_a_target_of_few_values_has_many_rows_on_the_fit():
    rng = np.random.default_rng(0)
    group, y = rng.integers(3, size=30_000), rng.integers(4, size=30_000)
    model = estimator("quantile").fit(np.eye(3)[group], y + 2 * group)
    assert model.report_.converged
    assert_allclose(model.predict(np.eye(3)), [3, 5, 7], atol=1e-7)


def test_a_wild_target_moves_no_quantile():
    X, y = table(200, 3)
    y[0] = 1e3
    usual = estimator("quantile").fit(X, y)
    y[0] = 1e18
    assert_allclose(estimator("quantile").fit(X, y).coef_, usual.coef_, rtol=1e-7)


@every_loss
def test_many_columns_under_l1_come_in_a_few_at_a_time(loss, task):
    X, y = table(25, 450, task=task)
    assert_exact(estimator(loss, l1=0.05, l2=0).fit(X, y), X, y)


@every_loss
@pytest.mark.parametrize("penalty", PENALTIES, ids=str)
def test_the_bound_is_never_below_the_true_excess(loss, task, penalty):
    """At any weights, for the optimal dual point, a spoiled one, and the derivatives."""
    X, y = table(80, 4, task=task, density=0.6)
    truth, rng = KinkedTruth(X, y, loss=loss, quantile=0.8, **penalty), np.random.default_rng(0)
    classes, best = np.unique(y) if loss == "hinge" else None, truth.value(*truth.optimum())
    settings = Direct(loss=loss, quantile=0.8, **penalty)
    objective = set_up(Problem(MemoryRows.of(X, 1.0 * y), settings, classes=classes)).objective
    method = kinked.InteriorPoint(objective, 1e-8, objective.flat_model())
    method.advance(0)
    for noise, spoil in product([0, 1e-4, 0.3], [0, 1e-6, 0.1]):
        point = objective.evaluate(method.point.theta + noise * rng.normal(size=objective.shape))
        coef, intercept = objective.coordinates.frame.to_raw(point.theta)
        value = truth.value(*truth.weights(SimpleNamespace(coef_=coef, intercept_=intercept)))
        listed = [(rows, rng.normal(alpha, spoil)) for rows, alpha in method.dual.listed]
        for dual in (ListedDual(tuple(listed)), None):
            assert certify(objective, point, dual).bound / point.value >= 1 - best / value - 1e-10


def test_too_many_columns_without_a_penalty_are_refused_by_name():
    X, y = table(20, 2100)
    with pytest.raises(ValueError, match="more than 2,048 columns, the quantile loss needs l1"):
        estimator("quantile").fit(X, y)


@pytest.mark.parametrize("quantile", [0, 1, -0.1, np.nan])
def test_a_quantile_must_lie_between_the_ends(quantile):
    with pytest.raises(ValueError, match="quantile"):
        LinearRegressor(loss="quantile", quantile=quantile).fit(*table(20, 2))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("loss", "task"), LOSSES[:2])
@pytest.mark.parametrize("settings", [{}, {"max_epochs": 2}, {"learning_rate": 0.1}], ids=str)
def test_descent_reports_its_real_gap_wherever_it_stops(loss, task, settings):
    X, y = table(150, 4, task=task)
    model = estimator(loss, descent=True, l2=0.01, **settings).fit(X, y)
    real = KinkedTruth.of(model, X, y).gap(model)
    assert model.report_.certified
    assert real <= model.report_.gap <= 1.05 * real + 1e-6
    assert model.report_.converged == (model.report_.gap <= model.tol)
    assert real < 1e-2 or "max_epochs" in settings


@pytest.mark.parametrize(("loss", "task"), LOSSES[:2])
def test_cross_validation_scores_each_strength_on_held_out_rows(loss, task):
    X, y = table(60, 4, task=task)
    model = estimator(loss, l1="cv", l2=0, standardize=False).fit(X, y)
    assert_exact(model, X, y)
    total, whole = 0, KinkedTruth.of(model, X, y)
    for held in Block(X, y).folds(5) == np.arange(5)[:, None]:
        truth = KinkedTruth.of(model, X[~held], y[~held])
        W, b = truth.optimum()
        scores = ((X - truth.mean) / truth.scale @ W.T + b) * truth.y_scale + truth.y_mean
        total += whole.terms((scores - whole.y_mean) / whole.y_scale)[0][held].sum() * whole.y_scale
    assert model.path_.loss.min() == pytest.approx(total / 60, rel=2e-2)


@pytest.mark.parametrize(("loss", "task"), LOSSES[:2])
@pytest.mark.parametrize("penalty", [{"l2": 0}, {"l1": 0.05, "l2": 0.01}], ids=str)
def test_bounds_and_unpenalized_columns(loss, task, penalty):
    X, y = table(80, 4, task=task)
    bounds = ([0, -np.inf, 0.01, -0.001], [np.inf, 0, 0.01, 0.001])
    model = estimator(loss, bounds=bounds, penalty_factors=[0, 1, 2, 1], **penalty).fit(X, y)
    assert_exact(model, X, y)
    assert_allclose(model.coef_, np.clip(model.coef_, *bounds), atol=1e-15)
