import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import Truth, assert_optimal, table
from scipy import sparse
from sklearn.linear_model import Lasso, Ridge

from steepest import LinearClassifier, LinearRegressor
from steepest.rows.block import Block


def peer(parameter, strength, X, y):
    lasso = Lasso(strength / 2, tol=1e-14, max_iter=10**5)
    return (lasso if parameter == "l1" else Ridge(strength * len(y))).fit(X, y)


@pytest.mark.parametrize("parameter", ["l1", "l2"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_the_path_holds_the_held_out_losses_and_fits_of_each_strength(parameter, store):
    X, y = table(80, 12)
    model = LinearRegressor(standardize=False, **{parameter: "cv"}).fit(store(X), y)
    path, folds = model.path_, Block(X, y).folds(5)
    assert getattr(model, f"{parameter}_") == path.strengths[path.loss.argmin()]
    for k in (1, path.loss.argmin(), -1):
        strength, errors = path.strengths[k], np.empty(80)
        for held in folds == np.arange(5)[:, None]:
            fitted = peer(parameter, strength, X[~held], y[~held])
            errors[held] = fitted.predict(X[held]) - y[held]
        assert_allclose(path.loss[k], np.mean(errors**2))
        assert_allclose(path.coef[k, 0], peer(parameter, strength, X, y).coef_, atol=1e-8)


@pytest.mark.parametrize("penalty", [{"l1": "cv"}, {"l2": "cv"}, {"l1": "cv", "l2": "cv"}])
@pytest.mark.parametrize(
    ("loss", "task"),
    [
        ("squared", "regression"),
        ("huber", "regression"),
        ("logistic", "binary"),
        ("squared_hinge", "classes"),
    ],
)
def test_every_loss_is_fitted_at_the_strength_with_the_least_held_out_loss(loss, task, penalty):
    X, y = table(100, 10, task=task)
    estimator = LinearRegressor if task == "regression" else LinearClassifier
    model = estimator(loss=loss, standardize=False, **penalty).fit(X, y)
    assert_optimal(model, X, y)
    assert getattr(model, f"{model.path_.parameter}_") == model.path_.best

    total = 0
    for held in Block(X, y).folds(5) == np.arange(5)[:, None]:
        truth = Truth.of(model, X[~held], y[~held])
        W, b = truth.optimum()
        scores = ((X - truth.mean) / truth.scale @ W.T + b) * truth.y_scale + truth.y_mean
        whole = Truth.of(model, X, y)
        losses = whole.terms((scores - whole.y_mean) / whole.y_scale)[0] * whole.y_scale**2
        total += losses[held].sum()
    assert model.path_.loss.min() == pytest.approx(total / 100, rel=5e-3)


def test_too_few_rows_for_the_folds():
    with pytest.raises(ValueError, match="give the penalty as a number"):
        LinearRegressor(l2="cv").fit([[0], [1], [3]], [0, 1, 2])


@pytest.mark.parametrize("parameter", ["l1", "l2"])
@pytest.mark.parametrize("task", ["regression", "binary"])
def test_the_rule_of_one_standard_error_takes_the_strongest_penalty_that_is_as_good(
    parameter, task
):
    X, y = table(100, 10, task=task)
    estimator = LinearRegressor if task == "regression" else LinearClassifier
    model = estimator(**{parameter: "cv-1se"}).fit(X, y)
    path, best = model.path_, model.path_.loss.argmin()
    as_good = path.strengths[path.loss <= path.loss[best] + path.loss_se[best]]
    assert getattr(model, f"{parameter}_") == as_good.max() > path.best
    assert_optimal(model, X, y)


def test_the_path_of_a_wide_table_is_that_of_separate_fits():
    X, y = table(60, 1100, density=0.7)
    X /= X.std(axis=0)
    path = LinearRegressor(l1="cv", standardize=False).fit(X, y).path_
    for k in (3, 12):
        errors = np.empty(60)
        for held in Block(X, y).folds(5) == np.arange(5)[:, None]:
            errors[held] = (
                peer("l1", path.strengths[k], X[~held], y[~held]).predict(X[held]) - y[held]
            )
        assert_allclose(path.loss[k], np.mean(errors**2), rtol=2e-3)
        assert_allclose(path.coef[k, 0], peer("l1", path.strengths[k], X, y).coef_, atol=0.02)
