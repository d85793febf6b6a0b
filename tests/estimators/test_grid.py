"""Loss × penalty × solver × storage × shape, against an independent optimum."""

from functools import cache

import numpy as np
import pytest
from oracle import DEVIANCES, Truth, assert_optimal, table
from scipy import sparse

from steepest import GDClassifier, GDRegressor, LinearClassifier, LinearRegressor

LOSSES = [
    ("squared", "regression"),
    ("huber", "regression"),
    ("logistic", "binary"),
    ("logistic", "classes"),
    ("squared_hinge", "binary"),
    ("squared_hinge", "classes"),
]
PENALTIES = {
    "default": {},
    "ridge": {"l2": 0.02},
    "lasso": {"l1": 0.02, "l2": 0},
    "elastic": {"l1": 0.01, "l2": 0.01},
}
SOLVERS = {"direct": None, "batch": {}, "mini": {"batch_size": 16}, "sgd": {"batch_size": 1}}
SHAPES = {"tall": (300, 12), "wide": (40, 70)}

every_loss = pytest.mark.parametrize(("loss", "task"), LOSSES)
every_solver = pytest.mark.parametrize("solver", SOLVERS)


def estimator(task, solver, **settings):
    if solver == "direct":
        return (LinearRegressor if task == "regression" else LinearClassifier)(**settings)
    return (GDRegressor if task == "regression" else GDClassifier)(**SOLVERS[solver], **settings)


@cache
def data(shape, task):
    return table(*SHAPES[shape], task=task, density=0.4)


@every_loss
@every_solver
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("shape", SHAPES)
def test_default_settings_reach_the_optimum(loss, task, solver, penalty, shape):
    X, y = data(shape, task)
    for stored in (X, sparse.csr_array(X)):
        model = estimator(task, solver, loss=loss, **PENALTIES[penalty]).fit(stored, y)
        assert_optimal(model, X, y)


@every_loss
@every_solver
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_weights_and_coordinates(loss, task, solver, standardize, fit_intercept):
    X, y = data("tall", task)
    weight = np.random.default_rng(1).integers(0, 4, len(y))
    settings = {"standardize": standardize, "fit_intercept": fit_intercept, "l1": 0.01, "l2": 0.01}
    for stored in (X, sparse.csr_array(X)):
        model = estimator(task, solver, loss=loss, **settings).fit(stored, y, weight)
        assert_optimal(model, X, y, weight)
        assert fit_intercept or not np.any(model.intercept_)


@every_loss
@pytest.mark.parametrize("solver", ["direct", "batch", "sgd"])
@pytest.mark.parametrize("penalty", PENALTIES)
def test_too_many_columns_for_a_matrix(loss, task, solver, penalty):
    X, y = table(60, 2100, task=task, density=0.05)
    model = estimator(task, solver, loss=loss, **PENALTIES[penalty]).fit(sparse.csr_array(X), y)
    assert_optimal(model, X, y, certified=bool(model.l1_ or model.l2_))


@every_loss
def test_tall_tables_start_from_a_sample(loss, task):
    X, y = table(40_000, 7, task=task)
    X[:, -1] = np.arange(len(y)) % 9973 == 5  # A level too rare for any sample.
    y = np.where(X[:, -1] == 1, np.arange(len(y)) % 2, y)
    assert_optimal(estimator(task, "direct", loss=loss).fit(X, y), X, y)


@every_loss
@every_solver
def test_l1_gives_exact_zeros_where_the_optimum_has_them(loss, task, solver):
    X, y = data("tall", task)
    model = estimator(task, solver, loss=loss, l1=0.05, tol=1e-10).fit(X, y)
    zero = np.abs(Truth.of(model, X, y).optimum()[0]) < 1e-9
    assert zero.any()
    np.testing.assert_array_equal(np.atleast_2d(model.coef_) == 0, zero)


@every_loss
@pytest.mark.parametrize("batch_size", [None, 50])
def test_a_rate_chosen_by_hand_heads_for_the_same_optimum(loss, task, batch_size):
    X, y = data("tall", task)
    rate = 1.0 if loss == "logistic" else 0.2
    model = estimator(task, "batch", loss=loss, l1=0.01, l2=0.02, learning_rate=rate)
    if batch_size:
        model.set_params(batch_size=batch_size, decay=0.1, tol=1e-3)
    assert_optimal(model.fit(X, y), X, y)


def amounts(loss, shape):
    """Each has its own machine code, so these keep to one storage and to no weights."""
    X, y = data(shape, "regression")
    rng, mean = np.random.default_rng(0), np.exp((y.clip(max=15) - 5) / 6)
    counts = rng.poisson(mean).astype(float)
    targets = counts, rng.gamma(2, mean), rng.gamma(counts), rng.binomial(5, mean / (1 + mean)) / 5
    return X, targets[DEVIANCES.index(loss)]


@pytest.mark.parametrize("loss", DEVIANCES)
@every_solver
@pytest.mark.parametrize(
    ("shape", "penalty"), [*(("tall", each) for each in PENALTIES), ("wide", "elastic")]
)
def test_counts_amounts_and_shares_reach_the_optimum(loss, solver, penalty, shape):
    X, y = amounts(loss, shape)
    model = estimator("regression", solver, loss=loss, power=1.3, **PENALTIES[penalty])
    assert_optimal(model.fit(X, y), X, y)


@pytest.mark.parametrize("loss", DEVIANCES)
@pytest.mark.parametrize("choice", [{"l1": "cv"}, {"l2": "cv"}, {"l1": 0.01, "learning_rate": 0.1}])
def test_they_do_so_under_cross_validation_and_at_a_rate_chosen_by_hand(loss, choice):
    X, y = amounts(loss, "tall")
    solver = "batch" if "learning_rate" in choice else "direct"
    assert_optimal(estimator("regression", solver, loss=loss, **choice).fit(X, y), X, y)
