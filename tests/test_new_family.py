"""The loss that docs/architecture.md defines works everywhere, with nothing else written for it."""

import re
import sys
from importlib import import_module
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from scipy import optimize, sparse, stats

from steepest import GDRegressor, LinearRegressor
from steepest.objective.families import FAMILIES
from steepest.rows.storage import Codes, side_by_side

PAGE = Path(__file__).parent.parent / "docs" / "architecture.md"
L2 = 0.01

rng = np.random.default_rng(0)
NUMBERS, CODES = rng.normal(size=(600, 2)), rng.integers(3, size=600)
X = np.column_stack([NUMBERS, CODES == 1, CODES == 2]).astype(float)
Y = rng.geometric(1 / (1 + np.exp(X @ [0.7, -0.3, 0.5, 0]))) - 1.0
STORAGES = {
    "dense": X,
    "sparse": sparse.csr_array(X),
    "coded": side_by_side([*NUMBERS.T, Codes(CODES, 2)]),
    "dask": da.from_array(X, chunks=(250, -1)),
}


@pytest.fixture(scope="module", autouse=True)
def geometric(tmp_path_factory):
    folder = tmp_path_factory.mktemp("family")
    source = re.search(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1]
    (folder / "geometric.py").write_text(source, "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield import_module("geometric")
    del FAMILIES["geometric"], sys.modules["geometric"]


def objective(weights, l1, l2):
    def likelihood(mean):
        return stats.nbinom.logpmf(Y, 1, 1 / (1 + mean))

    deviance = 2 * np.mean(likelihood(Y) - likelihood(np.exp(weights[0] + X @ weights[1:])))
    return deviance + l1 * np.abs(weights[1:]).sum() + l2 * weights[1:] @ weights[1:]


def true_gap(model):
    def split(parts):  # A positive part less a negative one makes l1 smooth.
        sizes = parts[1:5] + parts[6:]
        return objective(parts[:5] - parts[5:], 0, model.l2_) + model.l1_ * sizes.sum()

    options = {"ftol": 0, "gtol": 1e-9}
    least = optimize.minimize(
        split, np.zeros(10), jac="3-point", bounds=[(0, None)] * 10, options=options
    ).fun
    return objective(np.append(model.intercept_, model.coef_), model.l1_, model.l2_) / least - 1


def assert_proven(model):
    assert (model.report_.converged, model.report_.certified) == (True, True)
    assert -1e-9 < true_gap(model) <= model.report_.gap + 1e-12 <= model.tol


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("estimator", [LinearRegressor, GDRegressor])
def test_every_storage(estimator, storage):
    assert_proven(estimator(loss="geometric").fit(STORAGES[storage], Y))


@pytest.mark.parametrize(
    "model",
    [
        LinearRegressor(l1=0.03),
        LinearRegressor(l2="cv"),
        GDRegressor(l1=0.03, l2=L2),
        GDRegressor(l2=L2, batch_size=8),
        GDRegressor(l2=L2, learning_rate=0.5, tol=1e-3),
        GDRegressor(l2=L2, learning_rate=0.05, batch_size=50, decay=0.1, tol=1e-3),
    ],
    ids=repr,
)
def test_every_solver(model):
    assert_proven(model.set_params(loss="geometric", standardize=False).fit(X, Y))


def test_a_stream():
    model = GDRegressor(loss="geometric")
    for _ in range(5):
        model.partial_fit(X, Y)
    assert true_gap(model) < 0.01
    assert model.predict_one(X[0]) == pytest.approx(np.exp(model.intercept_ + X[0] @ model.coef_))
