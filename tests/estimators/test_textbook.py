"""A number for learning_rate gives the textbook algorithm, exactly."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import Truth, table
from scipy import sparse

from steepest import GDClassifier, GDRegressor, metrics

REACHED = 16.6925669092015  # 0.1% above the least MSE of the flats

short_run = pytest.mark.filterwarnings("ignore::steepest.ConvergenceWarning")


@short_run
def test_one_update_by_hand():
    model = GDRegressor(standardize=False, learning_rate=0.1, max_epochs=1)
    model.fit([[0.5, -1], [-0.5, 1]], [0.4, -0.6])
    assert_allclose([model.intercept_, *model.coef_], [-0.02, 0.05, -0.10])
    assert_allclose(model.history_.loss, [0.147025])


def test_the_plane_takes_161_epochs(plane):
    X, y, X_test, y_test = plane
    settings = {"decay": 0.005, "max_epochs": 500, "stop": "loss_change", "tol": 1e-9}
    model = GDRegressor(learning_rate=0.05, **settings).fit(X, y)
    frame = model.standardizer_
    assert (model.n_iter_, model.report_.reason) == (161, "loss_change")
    assert_allclose([model.intercept_, *model.coef_], [2.9639023771, 1.9777165621, -1.5172866094])
    assert_allclose(model.history_.standardized_loss[[0, -1]], [0.829621630778, 0.022637504284])
    assert_allclose(model.history_.learning_rate, 0.05 / (1 + 0.005 * np.arange(161)))
    assert_allclose(
        [*frame.x_mean, *frame.x_scale, frame.y_mean, frame.y_scale],
        [0.007450, 0.114314, 1.628750, 1.778122, 2.805188, 4.061318],
        atol=1e-6,
    )
    pairs = [(y, model.predict(X)), (y_test, model.predict(X_test))]
    assert_allclose([metrics.rmse(*pair) for pair in pairs], [0.6110563584, 0.5638435079])
    assert_allclose([metrics.r2(*pair) for pair in pairs], [0.9773624957, 0.9812885015])
    assert_allclose(model.predict([[1.5, -2]]), [8.965050], atol=1e-6)


@pytest.mark.parametrize(("rate", "epochs"), [(0.01, 316), (0.1, 29), (0.5, 2), (0.9, 57)])
def test_epochs_to_reach_on_the_flats(flats, rate, epochs):
    model = GDRegressor(learning_rate=rate, target_loss=REACHED).fit(*flats[:2], intercept_init=0)
    assert (model.n_iter_, model.report_.reason) == (epochs, "target_loss")


def test_raw_columns_take_140_538_epochs(flats):
    settings = {"standardize": False, "target_loss": REACHED, "max_epochs": 200_000}
    assert GDRegressor(learning_rate=1.1e-4, **settings).fit(*flats[:2]).n_iter_ == 140_538


def by_hand(truth, weight, rates, batch):
    """The algorithm in plain NumPy, on rows in their given order."""
    W, b = np.zeros((truth.y.shape[1], truth.A.shape[1])), np.zeros(truth.y.shape[1])
    for rate in rates:
        for first in range(0, len(weight), batch):
            rows = slice(first, first + batch)
            slopes = (truth.terms(truth.A @ W.T + b)[1] * (weight / weight.mean())[:, None])[rows]
            W = W - rate * (slopes.T @ truth.A[rows] / len(slopes) + 2 * truth.l2 * W)
            W = np.sign(W) * np.maximum(np.abs(W) - rate * truth.l1, 0)
            b = b - rate * slopes.mean(axis=0)
    return W, b


@short_run
@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("batch", [1, 7, 1000])
@pytest.mark.parametrize(
    ("loss", "task"),
    [
        ("squared", "regression"),
        ("huber", "regression"),
        ("logistic", "binary"),
        ("logistic", "classes"),
        ("squared_hinge", "classes"),
    ],
)
def test_every_step_is_the_textbook_one(loss, task, batch, store):
    X, y = table(40, 4, task=task, density=0.5)
    weight = np.random.default_rng(0).uniform(0.5, 2, 40)
    model = (GDRegressor if task == "regression" else GDClassifier)(
        loss=loss, l1=0.01, l2=0.02, batch_size=batch, shuffle=False,
        learning_rate=0.03, decay=0.1, halve_every=2, max_epochs=5,
    ).fit(store(X), y, weight)  # fmt: skip
    truth = Truth.of(model, X, y, weight)
    rates = [0.03 / (1 + 0.1 * t) / 2 ** (t // 2) for t in range(5)]
    for found, expected in zip(
        truth.weights(model), by_hand(truth, weight, rates, batch), strict=True
    ):
        assert_allclose(found, expected, atol=1e-12)


@short_run
@pytest.mark.parametrize(("keep_path", "length"), [("epoch", 3), ("update", 3 * 8)])
def test_the_path_ends_each_epoch_on_its_loss(flats, keep_path, length):
    X, y, *_ = flats
    model = GDRegressor(learning_rate=0.1, batch_size=64, max_epochs=3, keep_path=keep_path)
    history = model.fit(X, y).history_
    ends = np.searchsorted(history.epoch, [1, 2, 3], "right") - 1
    losses = np.mean((history.coef @ X.T + history.intercept[:, None] - y) ** 2, axis=1)
    assert len(losses) == length
    assert_allclose(history.loss, losses[ends])


@short_run
def test_the_gradient_norm_is_that_of_the_objective(flats):
    X, y, *_ = flats
    model = GDRegressor(learning_rate=0.1, max_epochs=4).fit(X, y)
    truth = Truth(X, y)
    W, b = truth.weights(model)
    gradient = 2 * (truth.A @ W.T + b - truth.y).T @ np.column_stack([np.ones(480), truth.A]) / 480
    assert_allclose(model.history_.gradient_norm[-1], np.linalg.norm(gradient))


@short_run
def test_the_seed_chooses_the_shuffle(flats):
    model = GDRegressor(learning_rate=0.01, batch_size=1, max_epochs=2)
    runs = [model.set_params(random_state=s).fit(*flats[:2]).coef_.tolist() for s in (0, 1, 0)]
    assert runs[0] == runs[2] != runs[1]
