import numpy as np
import pandas as pd
import pytest

from steepest import GDClassifier, GDRegressor
from steepest.streams.drift import DriftWarning

NAMES = ["normal", "skewed", "rare", "heavy", "constant", "timestamp"]


def source(n, seed):
    rng = np.random.default_rng(seed)
    columns = [rng.normal(size=n), rng.lognormal(0, 1.5, n), rng.random(n) < 0.003]
    columns += [rng.standard_t(2.5, n), np.full(n, 0.3), 1.7e9 + 3e7 * rng.random(n)]
    X = pd.DataFrame(dict(zip(NAMES, columns, strict=True)), dtype=float)
    return X, (X["normal"] + 0.1 * X["skewed"] + rng.standard_t(3, n)).to_numpy()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n", [0, 300, 5000])
def test_no_alarm_in_100000_rows_from_the_training_distribution(n, seed):
    model = GDRegressor().fit(*source(n, seed)) if n else GDRegressor()
    drift = model.partial_fit(*source(100_000, seed + 10)).drift_
    assert (drift.alarm, drift.columns) == (False, [])
    assert (drift.mean[0], drift.variance[0]) == pytest.approx((0, 1), abs=0.4)


@pytest.mark.parametrize(
    "model",
    [GDClassifier(class_weight="balanced"), GDClassifier(fit_intercept=False, standardize=False)],
    ids=repr,
)
def test_no_alarm_where_the_fit_saw_other_moments_than_the_rows_have(model):
    X = np.random.default_rng(0).normal([0, 5], size=(50_000, 2))
    y = X[:, 0] + np.random.default_rng(1).normal(size=len(X)) > 2.3
    assert not model.fit(X[:3000], y[:3000]).partial_fit(X[3000:], y[3000:]).drift_.alarm


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("name", [name for name in NAMES if name != "constant"])
def test_a_shift_of_one_deviation_is_named_within_500_rows_and_once(name, sign):
    training, (X, y) = source(1000, 0), source(3000, 1)
    model = GDRegressor().fit(*training).partial_fit(X[:2000], y[:2000])
    X[name] += sign * training[0][name].std()
    with pytest.warns(DriftWarning, match=f"column '{name}'.*new fit") as caught:
        model.partial_fit(X[2000:2500], y[2000:2500])
    assert (len(caught), model.drift_.columns) == (1, [name])
    model.partial_fit(X[2500:], y[2500:])
    assert model.drift_.mean[NAMES.index(name)] == pytest.approx(sign, abs=0.3)


@pytest.mark.parametrize("factor", [0, 3])
def test_a_changed_variance_is_noticed(factor):
    X, y = source(5000, 0)
    model = GDRegressor().fit(X[:2000].to_numpy(), y[:2000]).partial_fit(X[2000:4500], y[2000:4500])
    X["timestamp"] = 1.715e9 + factor * (X["timestamp"] - 1.715e9)
    with pytest.warns(DriftWarning, match="column 5"):
        [
            model.learn_one(x, target)
            for x, target in zip(X[4500:].to_numpy(), y[4500:], strict=True)
        ]
    assert model.drift_.columns == [5]


@pytest.mark.parametrize("model", [GDRegressor(), GDClassifier()], ids=repr)
def test_a_grown_error_is_noticed_though_no_column_has_moved(model):
    X = np.random.default_rng(0).normal(size=(6000, 3))
    y = X @ [3, 2, 1] + np.random.default_rng(1).normal(size=6000) / 2
    y = np.sign(y) if isinstance(model, GDClassifier) else y
    model.fit(X[:3000], y[:3000]).partial_fit(X[3000:5500], y[3000:5500])
    with pytest.warns(DriftWarning, match="prediction error"):
        model.partial_fit(X[5500:], -y[5500:])
    assert (model.drift_.error_moved, model.drift_.columns) == (True, [])


def test_a_few_wild_rows_are_not_drift():
    X, y = source(3000, 0)
    X.loc[[1500, 1501, 2000], "normal"] = 1e6
    assert not GDRegressor().fit(X[:1000], y[:1000]).partial_fit(X[1000:], y[1000:]).drift_.columns
