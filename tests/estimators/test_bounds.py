"""Bounds on the slopes, and a factor on each column's penalty."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_optimal, table
from scipy import optimize, sparse

import steepest
from steepest import (
    ConvergenceWarning,
    GDClassifier,
    GDRegressor,
    LinearClassifier,
    LinearRegressor,
)

SOLVERS = {
    "direct": None,
    "batch": {},
    "mini": {"batch_size": 16},
    "by hand": {"learning_rate": 0.1, "max_epochs": 5000},
}
LOSSES = [
    ("squared", "regression"),
    ("poisson", "regression"),
    ("logistic", "binary"),
    ("logistic", "classes"),
]
INF = np.inf
# Open, one-sided, away from zero, fixed, and narrow.
LOW, HIGH = (
    np.array([-INF, 0, -INF, 0.03, 0.07, -0.013, 0, -INF]),
    np.array([INF, INF, 0, INF, 0.07, 0.011, INF, -0.003]),
)
FACTORS = np.array([0, 1, 3, 0.1, 1, 0, 1, 10])
every_loss = pytest.mark.parametrize(("loss", "task"), LOSSES)


def problem(loss, task, *shape, solver="direct", density=1.0):
    X, y = table(*shape, task=task, density=density)
    kinds = (
        (LinearRegressor, GDRegressor) if task == "regression" else (LinearClassifier, GDClassifier)
    )
    model = kinds[solver != "direct"](loss=loss, **SOLVERS[solver] or {})
    return model, X, np.round(np.exp((y - 5).clip(max=9) / 6)) if loss == "poisson" else y


def assert_within(model, low, high):
    """Also, some slope rests on a bound, and none is merely next to one."""
    coef = np.atleast_2d(model.coef_)
    assert ((low <= coef) & (coef <= high)).all()
    resting = (coef == low) | (coef == high)
    assert resting.any()
    if len(coef) == 1:  # Softmax is flat along a shift of all classes, which may end anywhere.
        assert_array_equal(np.minimum(coef - low, high - coef) < 1e-13, resting)


@every_loss
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "settings",
    [
        {"bounds": (LOW, HIGH), "l2": 0},
        {"bounds": (LOW, HIGH), "l1": 0.01, "l2": 0.01, "penalty_factors": FACTORS},
        {"penalty_factors": FACTORS, "l1": 0.02, "l2": 0},
        {"penalty_factors": FACTORS, "l2": 0.05},
    ],
    ids=["bounds", "all", "lasso", "ridge"],
)
def test_every_solver_reaches_the_optimum(loss, task, solver, settings):
    model, X, y = problem(loss, task, 200, 8, solver=solver)
    assert_optimal(model.set_params(**settings).fit(X, y), X, y)
    if "bounds" in settings:
        assert_within(model, LOW, HIGH)


@every_loss
@pytest.mark.parametrize("solver", ["direct", "batch"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_raw_coordinates_sparse_rows_and_a_constant_column(loss, task, solver, fit_intercept):
    model, X, y = problem(loss, task, 200, 8, solver=solver, density=0.4)
    X[:, 3] = 0
    model.set_params(bounds=(LOW, HIGH), penalty_factors=FACTORS, l2=0.02, standardize=False)
    assert_optimal(model.set_params(fit_intercept=fit_intercept).fit(sparse.csr_array(X), y), X, y)
    assert_within(model, LOW, HIGH)


@every_loss
@pytest.mark.parametrize("width", [70, 2100])
@pytest.mark.parametrize(
    "settings",
    [{"l1": 0.05, "l2": 0}, {"l2": 0.05}, {"l1": 0.03, "l2": 0, "bounds": (0, None)}],
    ids=str,
)
def test_a_wide_table_with_some_unpenalized_columns_gets_a_proof(loss, task, width, settings):
    model, X, y = problem(loss, task, 60, width, density=0.05)
    X[:, :2] = np.random.default_rng(1).normal(size=(60, 2))
    model.set_params(penalty_factors=np.arange(width) > 1, **settings)
    assert_optimal(model.fit(sparse.csr_array(X) if width > 70 else X, y), X, y)


@pytest.mark.parametrize("shape", [(200, 8), (30, 60), (3000, 150)])
def test_non_negative_least_squares_is_scipys(shape):
    X, y = table(*shape)
    model = LinearRegressor(bounds=(0, None), fit_intercept=False).fit(X, y)
    coef, distance = optimize.nnls(X, y)
    assert (model.report_.converged, model.report_.certified) == (True, True)
    assert_allclose(np.linalg.norm(model.predict(X) - y), distance, rtol=1e-9)
    assert_allclose(model.coef_, coef, rtol=1e-7)


def test_collinear_columns_under_bounds_are_proven_and_named():
    X, y = table(200, 3)
    X = np.c_[X, X[:, 0] + X[:, 1]]
    model = LinearRegressor(bounds=(-50, 50)).fit(X, y)
    assert_optimal(model, X, y)
    assert "columns 0, 1 and 3" in model.report_.notes[0]


def test_columns_too_nearly_collinear_for_the_gram_matrix_get_no_false_proof():
    rng = np.random.default_rng(0)
    x, apart = rng.normal(size=(2, 200))
    X, y = np.c_[x, x + 1e-9 * apart], x + apart + 0.1 * rng.normal(size=200)
    with pytest.warns(ConvergenceWarning, match="nearly collinear"):
        assert not LinearRegressor(bounds=([None, 0], None)).fit(X, y).report_.converged


def test_batches_of_least_squares_keep_the_bounds():
    X, y = table(200, 8)
    model = LinearRegressor(bounds=(LOW, HIGH)).partial_fit(X[:50], y[:50])
    assert_optimal(model.partial_fit(X[50:], y[50:]), X, y)


@pytest.mark.parametrize(("loss", "task"), [LOSSES[0], LOSSES[1]])
@pytest.mark.parametrize("parameter", ["l1", "l2"])
def test_cross_validation_keeps_bounds_and_factors_along_its_path(loss, task, parameter):
    model, X, y = problem(loss, task, 200, 8)
    model.set_params(bounds=(LOW, HIGH), penalty_factors=FACTORS, **{parameter: "cv"})
    assert_optimal(model.fit(X, y), X, y)
    path = model.path_.coef[:, 0]
    assert ((path >= LOW - 1e-12) & (path <= HIGH + 1e-12)).all()
    assert path[0, 0] != 0  # It has no penalty.


def test_a_start_outside_the_bounds_is_brought_inside():
    X, y = table(200, 8)
    assert_optimal(GDRegressor(bounds=(LOW, HIGH)).fit(X, y, coef_init=-1), X, y)


def test_a_bound_gives_separated_classes_an_optimum_and_an_open_side_does_not():
    X, y = [[1], [2], [3], [4]], [0, 0, 1, 1]
    assert LinearClassifier(l2=0, bounds=(None, 2)).fit(X, y).coef_ == 2
    with pytest.warns(ConvergenceWarning, match="separated by column 0"):
        LinearClassifier(l2=0, bounds=(0, None)).fit(X, y)


def test_a_frames_columns_go_by_name_also_in_a_saved_model(tmp_path):
    X, y = table(200, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    ordered = LinearRegressor(l2=1, bounds=([None, 9, None], INF), penalty_factors=[1, 1, 0])
    named = LinearRegressor(
        l2=1, bounds={"b": (9, None)}, penalty_factors=pd.Series({"c": 0, "a": 1, "b": 1})
    )
    for model in (ordered.fit(X, y), named.fit(frame, y)):
        model.save(tmp_path / "model.json")
        again = steepest.load(tmp_path / "model.json").fit(frame, y)
        assert_allclose(again.coef_, ordered.coef_)
        assert again.coef_[1] == 9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bounds": (1, 0)}, "bounds is crossed"),
        ({"bounds": ([0, 2, 0], 1)}, "crossed for column 1: the low end, 2, is above the high, 1"),
        ({"bounds": 0}, r"must be a pair \(low, high\)"),
        ({"bounds": (INF, None)}, "low end of bounds must be a number"),
        ({"bounds": (0, [1, np.nan, 1])}, "got nan for column 1"),
        ({"bounds": ([0, 0], None)}, "bounds has 2 values, but X has 3 columns"),
        ({"bounds": {"age": (0, 1)}}, "bounds names 'age'"),
        ({"penalty_factors": [1, -1, 1]}, "0 or more for each column; got -1 for column 1"),
        ({"penalty_factors": [1, INF, 1]}, "got inf for column 1"),
        ({"penalty_factors": [1]}, "has 1 values, but X has 3 columns"),
    ],
)
@pytest.mark.parametrize("estimator", [LinearRegressor, GDRegressor])
def test_bad_bounds_and_factors_are_refused(estimator, settings, message):
    with pytest.raises(ValueError, match=message):
        estimator(**settings).fit(*table(20, 3))
