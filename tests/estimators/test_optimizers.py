"""The update rules are PyTorch's, in fits and in streams."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import steepest
from steepest import ConvergenceWarning, DivergenceError, GDClassifier, GDRegressor

NAMES = ["plain", "momentum", "nesterov", "adagrad", "rmsprop", "adam"]
REACHED = 16.6925669092015  # 0.1% above the least MSE of the flats

short_run = pytest.mark.filterwarnings("ignore::steepest.ConvergenceWarning")


def descend(name, gradients, theta, rate, momentum=0.8):
    """A step for each of the functions, by the algorithms in the documentation of torch.optim."""
    m = v = 0.0
    for t, gradient in enumerate(gradients, 1):
        g = gradient(theta)
        if name in ("momentum", "nesterov"):
            m = g if t == 1 else momentum * m + g
            g = g + momentum * m if name == "nesterov" else m
        elif name == "adagrad":
            v = v + g**2
            g = g / (np.sqrt(v) + 1e-10)
        elif name == "rmsprop":
            v = 0.99 * v + (1 - 0.99) * g**2
            g = g / (np.sqrt(v) + 1e-8)
        elif name == "adam":
            m, v = 0.9 * m + (1 - 0.9) * g, 0.999 * v + (1 - 0.999) * g**2
            g = m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        theta = theta - rate * g
    return theta


def gradients_of(A, derivative, batch, epochs, l2):
    ridge = 2 * l2 * (np.arange(A.shape[1]) > 0)

    def of(rows):
        return lambda w: derivative(A[rows] @ w, rows) @ A[rows] / len(A[rows]) + ridge * w

    return [of(slice(first, first + batch)) for first in range(0, len(A), batch)] * epochs


def rows(n=45):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(n, 4)) + 1) * [1, 3, 0.5, 1] * (rng.random((n, 4)) < 0.6)
    return X, X @ [1, -0.5, 2, 0] + rng.normal(size=n)


@short_run
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("batch", [1, 7, 45])
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_fit_takes_the_documented_steps(loss, name, batch, store):
    X, y = rows()
    A = np.column_stack([np.ones(len(X)), (X - X.mean(axis=0)) / X.std(axis=0)])
    settings = {"learning_rate": 0.01, "optimizer": name, "momentum": 0.8, "l2": 0.03}
    settings |= {"batch_size": batch, "shuffle": False, "max_epochs": 6}
    if loss == "squared":
        model, (centre, unit) = GDRegressor(**settings).fit(store(X), y), (y.mean(), y.std())
        steps = gradients_of(A, lambda z, at: 2 * (z - (y[at] - centre) / unit), batch, 6, 0.03)
    else:
        model, (centre, unit) = GDClassifier(**settings).fit(store(X), y > 1), (0, 1)
        steps = gradients_of(A, lambda z, at: special.expit(z) - (y[at] > 1), batch, 6, 0.03)
    theta = descend(name, steps, np.zeros(5), 0.01)
    # At the start the intercept's gradient is 0, and an adaptive rule amplifies its rounding.
    first = loss == "squared" and batch == 45 and name in NAMES[3:]
    assert_allclose(model.coef_.ravel() * X.std(axis=0) / unit, theta[1:], rtol=0, atol=1e-10)
    if not first:
        level = (model.intercept_ + model.coef_ @ X.mean(axis=0) - centre) / unit
        assert_allclose(level, theta[0], rtol=0, atol=1e-10)


@pytest.mark.parametrize("name", NAMES)
def test_a_stream_takes_them_too_and_its_saved_state_carries_them_on(name, tmp_path):
    X, y = rows()
    model = GDRegressor(
        learning_rate=0.005, optimizer=name, momentum=0.8, l2=0.03, standardize=False
    )
    model.partial_fit(sparse.csr_array(X[:20]), y[:20]).save(tmp_path / "m.json")
    model = pickle.loads(pickle.dumps(steepest.load(tmp_path / "m.json").learn_one(X[20], y[20])))
    model.partial_fit(X[21:], y[21:])
    A = np.column_stack([np.ones(len(X)), X])
    steps = gradients_of(A, lambda z, at: 2 * (z - y[at]), 1, 1, 0.03)
    expected = descend(name, steps, np.zeros(5), 0.005)
    assert_allclose([model.intercept_, *model.coef_], expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize(("name", "rate"), [("momentum", 0.05), ("nesterov", 0.05), ("adam", 0.02)])
def test_under_l1_an_optimizer_rests_at_the_optimum(name, rate):
    from sklearn.linear_model import Lasso

    X, y = rows()
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), y / y.std()
    model = GDRegressor(l1=0.4, learning_rate=rate, optimizer=name, tol=1e-10).fit(X, y)
    assert_allclose(model.coef_, Lasso(0.2, tol=1e-12).fit(X, y).coef_, atol=1e-4)
    assert model.coef_[3] == 0


@pytest.mark.parametrize("name", ["momentum", "nesterov"])
def test_at_its_best_setting_momentum_needs_the_root_of_the_condition_number(flats, name):
    X, y, *_ = flats
    for unit in (1, 0.1, 10):
        scaled = X * [unit, 1, 1]
        found = steepest.curvature(scaled, standardize=False)
        model = GDRegressor(optimizer=name, **found.best_setting(name), standardize=False)
        model.set_params(target_loss=REACHED, max_epochs=50_000).fit(scaled, y)
        assert model.report_.reason == "target_loss"
        assert 1 < model.n_iter_ / found.condition**0.5 < 10
    assert model.history_.loss.max() > 500 * model.history_.loss[-1]  # and it was no divergence


@pytest.mark.parametrize(("name", "factor"), [("momentum", 1.9), ("nesterov", 1.9 / 2.8)])
def test_the_stable_limit_of_momentum_is_sharp(flats, name, factor):
    X, y, *_ = flats
    A = np.column_stack([np.ones(len(X)), (X - X.mean(axis=0)) / X.std(axis=0)])
    limit = factor * 2 / np.linalg.eigvalsh(2 * A.T @ A / len(A))[-1]
    assert steepest.curvature(X).stable_rate(name, 0.9) == pytest.approx(limit)
    assert GDRegressor(optimizer=name, learning_rate=0.98 * limit).fit(X, y).report_.converged
    with pytest.raises(DivergenceError, match=f"limit of {limit:.4g} at momentum=0.9"):
        GDRegressor(optimizer=name, learning_rate=1.02 * limit).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"optimizer": "adam", "batch_size": 32}, "Adam's floor"),
        ({"optimizer": "rmsprop", "tol": 1e-30, "max_epochs": 1000}, "RMSProp's floor"),
        ({"optimizer": "adam", "learning_rate": 1e-4}, "still falling"),
        ({"optimizer": "adagrad", "learning_rate": 1e-3}, "AdaGrad's steps shrink"),
        ({"optimizer": "momentum", "momentum": 0.999}, "overshoots.*no divergence.*best setting"),
        ({"optimizer": "momentum", "learning_rate": 1e-5}, "too weak.*best setting"),
        ({"optimizer": "nesterov", "learning_rate": 0.005, "batch_size": 4}, "noise floor"),
    ],
)
def test_a_run_that_falls_short_is_explained_in_its_optimizers_terms(flats, settings, cause):
    with pytest.warns(ConvergenceWarning, match=cause):
        GDRegressor(**{"learning_rate": 0.05, "max_epochs": 300} | settings).fit(*flats[:2])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimizer": "adam"}, "needs a number for learning_rate"),
        ({"optimizer": "adamw", "learning_rate": 0.1}, "'adam'; got 'adamw'"),
        (
            {"optimizer": "momentum", "learning_rate": 0.1, "momentum": 1},
            "momentum must be.*below 1",
        ),
        ({"optimizer": "nesterov", "learning_rate": 0.1, "momentum": -0.1}, "momentum must be"),
    ],
)
def test_a_setting_that_makes_no_sense_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        GDRegressor(**settings).fit(*rows())
    with pytest.raises(ValueError, match=message):
        GDRegressor(**settings).learn_one([1], 2)
