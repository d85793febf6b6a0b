"""Streams under a log link, with offsets and with bounds."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance

from steepest import GDRegressor

pytestmark = pytest.mark.filterwarnings("ignore:The stream has drifted")


@pytest.mark.parametrize("levels", [3, 100])
@pytest.mark.parametrize("usual", [0.05, 5, 1e6])
def test_counts_of_any_size_near_the_maximum_likelihood(usual, levels):
    rng, n = np.random.default_rng(0), 30_000
    Z = np.column_stack([rng.normal(size=(n, 2)), np.eye(levels)[rng.integers(levels, size=n)]])
    exposure, slopes = rng.uniform(0.1, 2, n), np.append([0.8, -0.3], rng.normal(0, 0.3, levels))
    mean = usual * np.exp(Z @ slopes + 0.3 * rng.normal(size=n))
    y, X = rng.poisson(mean * exposure), sparse.csr_array(Z * np.append(1e3, np.ones(levels + 1)))
    model = GDRegressor(loss="poisson").partial_fit(X, y, offset=np.log(exposure))
    best = PoissonRegressor(alpha=1e-8, solver="newton-cholesky").fit(
        Z, y / exposure / usual, exposure
    )
    predicted = model.predict(X, offset=np.log(exposure))
    least = mean_poisson_deviance(y, best.predict(Z) * exposure * usual)
    assert mean_poisson_deviance(y, predicted) < 1.03 * least
    assert model.predict_one(X[[0]], offset=np.log(exposure[0])) == pytest.approx(predicted[0])


def test_what_a_stream_of_counts_cannot_take_is_refused():
    model = GDRegressor(loss="poisson").learn_one([1], 2, offset=0.5)
    with pytest.raises(ValueError, match="0 or more"):
        model.learn_one([2], -1, offset=0)
    for call in (
        lambda: model.learn_one([2], 1),
        lambda: model.predict_one([2]),
        lambda: model.predict([[2]]),
    ):
        with pytest.raises(ValueError, match="offset"):
            call()


@pytest.mark.parametrize("settings", [{}, {"learning_rate": 0.002, "optimizer": "momentum"}])
def test_bounds_and_factors_hold_in_a_stream(settings):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3))
    model = GDRegressor(bounds=(0, [9, 9, 0.5]), l2=1, penalty_factors=[0, 1, 0], **settings)
    assert model.partial_fit(X, X @ [-1, 2, 1]).coef_ == pytest.approx([0, 1, 0.5], abs=0.25)
    assert 0 <= model.coef_.min() <= model.coef_[2] <= 0.5
