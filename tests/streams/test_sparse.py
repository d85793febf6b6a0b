"""Streams with many columns, most of which a row does not hold."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import ElasticNet

import steepest
from steepest import GDClassifier, GDRegressor, Perceptron

pytestmark = pytest.mark.filterwarnings("ignore:The stream has drifted")


def rows(n, d, k=5, seed=0):
    """Column 0 is in every row, column 1 in most of the later ones, and the others are rare."""
    rng = np.random.default_rng(seed)
    X = sparse.random_array(
        (n, d), density=k / d, rng=rng, data_sampler=lambda size: rng.uniform(1, 2, size)
    ).tolil()
    X[:, [0]] = rng.normal(50, 10, (n, 1))
    X[:, [1]] = rng.normal(3, 1, (n, 1)) * (rng.random((n, 1)) < 0.8) * (np.arange(n)[:, None] > 20)
    X, slopes = X.tocsr(), np.append([0.1, 1], rng.normal(size=d - 2) * (rng.random(d - 2) < 0.3))
    return X, X @ slopes + 0.3 * rng.normal(size=n)


def dicts(X, key=str):
    return [
        dict(zip(map(key, row.indices.tolist()), row.data.tolist(), strict=True))
        for row in sparse.csr_matrix(X)
    ]


@pytest.mark.parametrize("classes", [0, 3])
def test_neither_storage_nor_splitting_nor_pausing_changes_a_bit(classes, tmp_path):
    X, y = rows(400, 100)
    start = GDClassifier(l1=1e-3) if classes else GDRegressor(l2=1e-3)
    y = np.digitize(y, [7, 9]) if classes else y
    whole, paused = copy.deepcopy(start).partial_fit(X, y), start
    for k, part in enumerate(np.split(np.arange(400), [1, 2, 16, 17, 100, 101])):
        if len(part) == 1:
            paused.learn_one(X[part], y[part[0]])
        else:
            paused.partial_fit(X[part].toarray() if k % 2 else X[part], y[part])
        paused.save(tmp_path / "paused.json")
        paused = pickle.loads(pickle.dumps(steepest.load(tmp_path / "paused.json")))
    whole.save(tmp_path / "whole.json")
    assert (tmp_path / "paused.json").read_text() == (tmp_path / "whole.json").read_text()


@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0.01, 0.05)])
def test_a_long_stream_nears_the_optimum_of_its_objective(l1, l2):
    X, y = rows(30_000, 100)
    model, dense = GDRegressor(l1=l1, l2=l2).partial_fit(X, y), X.toarray()
    Z, target = (dense - dense.mean(axis=0)) / dense.std(axis=0), (y - y.mean()) / y.std()
    alpha = l1 / 2 + l2 or 1e-9
    best = ElasticNet(alpha, l1_ratio=l1 / 2 / alpha or 1).fit(Z, target)
    slopes = model.coef_ * dense.std(axis=0) / y.std()
    ours = (
        np.mean((model.predict(X) - y) ** 2) / y.var()
        + l1 * np.abs(slopes).sum()
        + l2 * slopes @ slopes
    )
    least = (
        np.mean((best.predict(Z) - target) ** 2)
        + l1 * np.abs(best.coef_).sum()
        + l2 * best.coef_ @ best.coef_
    )
    assert ours < 1.02 * least
    assert np.sum(slopes == 0) >= 0.8 * np.sum(best.coef_ == 0)
    assert_allclose(model.standardizer_.x_scale, dense.std(axis=0), rtol=0.01)
    assert not model.drift_.alarm


def test_steps_at_a_given_rate_are_the_textbooks_though_rare_columns_wait():
    X, y = rows(300, 1200)
    X, w, b = X * np.append(0.01, np.ones(1199)), np.zeros(1200), 0.0
    for x, target in zip(X.toarray(), y, strict=True):
        slope = 2 * (x @ w + b - target)
        w, b = w - 0.01 * (slope * x + 2 * 0.1 * w), b - 0.01 * slope
        w = np.sign(w) * np.maximum(np.abs(w) - 0.01 * 0.02, 0)
    model = GDRegressor(learning_rate=0.01, l1=0.02, l2=0.1, standardize=False).partial_fit(X, y)
    assert_allclose([model.intercept_, *model.coef_], [b, *w], atol=1e-10)


def test_the_averaged_perceptron_is_exact_too():
    X, y = rows(300, 1200)
    signs, path = np.where(y > 8, 1, -1), [np.zeros(1201)]
    for a, sign in zip(np.column_stack([np.ones(300), X.toarray()]), signs, strict=True):
        path.append(path[-1] + sign * a * (sign * (a @ path[-1]) <= 0))
    model = Perceptron(standardize=False, average=True).partial_fit(X, signs)
    assert_allclose(np.append(model.intercept_, model.coef_), np.mean(path[1:], axis=0), atol=1e-9)


@pytest.mark.parametrize("key", [int, str, lambda j: (j,) if j % 2 else j])
@pytest.mark.parametrize(
    "settings", [{}, {"learning_rate": 0.001, "optimizer": "adam", "l2": 1e-3}]
)
def test_dicts_with_any_keys_are_learned_and_predicted_as_a_matrix_is(key, settings):
    X, y = rows(1500, 1500, 10)
    model, given = GDRegressor(**settings), dicts(X, key)
    for x, target in zip(given, y, strict=True):
        model.learn_one(x, target)
    place = {str(key(j)): j for j in range(1500)}
    predicted = model.predict(X[:, [place[name] for name in model.feature_names_in_]])
    assert_allclose([model.predict_one(x | {key(9999): 5}) for x in given[:50]], predicted[:50])
    assert np.mean((predicted - y) ** 2) < (1 if settings else 0.3) * y.var()


def test_a_row_allocates_nothing_for_the_columns_that_it_lacks():
    d = 200_000
    X = sparse.random_array((300, d), density=10 / d, rng=np.random.default_rng(0)).tocsr()
    y = np.arange(300) % 2
    model = GDClassifier().partial_fit(X[:250], y[:250])
    model.partial_fit(X[250:260], y[250:260]).predict_proba_one(X[[0]])
    tracemalloc.start()
    model.partial_fit(X[260:], y[260:]).learn_one(X[[0]], 1).predict_proba_one(X[[1]])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < d


def test_a_bad_row_leaves_no_trace_among_rare_columns(tmp_path):
    X, y = rows(300, 200)
    model, saved = GDRegressor(), tmp_path / "m.json"
    for x, target in zip(dicts(X), y, strict=True):
        model.learn_one(x, target)
    model.save(saved)
    before, bad = saved.read_text(), X[:, : model.n_features_in_].toarray()
    bad[-1, -1] = np.inf
    with pytest.raises(ValueError, match="infinity at row 299"):
        model.partial_fit(sparse.csr_array(bad), y)
    with pytest.raises(ValueError, match="NaN in column 'newer'"):
        model.learn_one({"0": 50, "7": 1, "new": 1, "newer": np.nan}, 1)
    model.save(saved)
    assert saved.read_text() == before


def test_after_a_fit_more_rows_make_it_better_and_new_settings_keep_its_weights():
    X, y = rows(6000, 300)
    model = GDRegressor(l2=1e-4).fit(X[:1000], y[:1000])
    before, scale = np.mean((model.predict(X[5000:]) - y[5000:]) ** 2), model.standardizer_.x_scale
    model.partial_fit(X[1000:5000], y[1000:5000])
    assert np.mean((model.predict(X[5000:]) - y[5000:]) ** 2) < 0.85 * before
    assert model.standardizer_.x_scale.tolist() == scale.tolist()
    assert not model.drift_.alarm
    coef = model.coef_
    assert_allclose(model.set_params(l1=1e-3).learn_one(X[[0]], y[0]).coef_, coef, atol=0.05)


def test_a_rare_key_that_becomes_frequent_is_named():
    X, y = rows(3100, 200)
    model = GDRegressor().partial_fit(X[:3000], y[:3000])
    burst = X[3000:].toarray()
    burst[::2, 77] = 1.5
    with pytest.warns(steepest.DriftWarning, match="column 77"):
        model.partial_fit(burst, y[3000:])
    assert model.drift_.columns == [77]
    assert model.drift_.mean[77] > 0.7
