"""Each kind of errors against its formula, and the choice between them."""

import pickle
from functools import partial

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import steepest
from benchmarks.coverage import SCENARIOS, simulate
from steepest import GDRegressor, LinearClassifier, LinearRegressor
from steepest.fitting import fit_rows
from steepest.rows.base import MemoryRows
from steepest.rows.block import Block
from steepest.rows.storage import Codes, side_by_side
from steepest.settings import Direct

RNG = np.random.default_rng(0)
N = 240
LEVELS = RNG.integers(0, 3, (2, N))
X = np.column_stack([50 + RNG.normal(size=N), *(row == k for row in LEVELS for k in (1, 2))])
Y = X @ [2, 1, 0, -1, 0] + (1 + 2 * X[:, 1]) * RNG.normal(size=N)
WEIGHT, IDS = RNG.lognormal(size=N) * (RNG.random(N) > 0.1), RNG.integers(0, [45, 60], (N, 2))
STORED = {
    "dense": X,
    "sparse": sparse.csr_array(X),
    "coded": side_by_side([X[:, 0], Codes(LEVELS[0], 2), Codes(LEVELS[1], 2)]),
}


def design(X):
    return np.column_stack([np.ones(len(X)), X])


def covariance(kind, X, y, weight, ids=None, lags=7):
    """Of weighted least squares, written out with n × n matrices."""
    kept = weight > 0
    A, y = design(X[kept]) * np.sqrt(weight[kept, None]), (y * np.sqrt(weight))[kept]
    solver, (n, k) = np.linalg.pinv(A), A.shape
    r = y - A @ solver @ y
    if kind == "classical":
        return solver @ solver.T * (r @ r) / (n - k)
    pairs = np.eye(n) * n / (n - k)
    if kind == "hc3":
        pairs = np.diag((1 - (A @ solver).diagonal()) ** -2.0)
    elif kind == "hac":
        apart = np.abs(np.subtract.outer(range(n), range(n)))
        pairs = np.maximum(1 - apart / (lags + 1), 0) * n / (n - k)
    elif ids is not None:
        fewest = min(len(set(way)) for way in ids[kept].T)
        shared = (ids[kept, None] == ids[None, kept]).any(axis=2)
        pairs = shared * (n - 1) / (n - k) * fewest / (fewest - 1)
    return solver @ (pairs * np.outer(r, r)) @ solver.T


def errors_of(*arguments, **more):
    return np.sqrt(covariance(*arguments, **more).diagonal())


@pytest.mark.parametrize("storage", STORED)
@pytest.mark.parametrize("kind", ["classical", "hc1", "hc3", "hac", 1, 2])
def test_every_kind_on_every_storage_in_uneven_blocks(kind, storage):
    ids, kind = (IDS[:, :kind], "auto") if kind in (1, 2) else (None, kind)
    whole = Block(STORED[storage], Y, WEIGHT, cluster=ids)
    rows = MemoryRows([whole[slice(*ends)] for ends in ((0, 3), (3, 8), (8, 100), (100, N))])
    model = fit_rows(rows, Direct(errors=kind, lags=7))
    assert_allclose(model.standard_errors()[0], errors_of(kind, X, Y, WEIGHT, ids), rtol=1e-8)


@pytest.mark.parametrize(
    "options", [{"cluster": "firm"}, {"cluster": "firm,day"}, {"errors": "hac"}]
)
def test_a_table_in_several_files_beyond_the_budget(options, tmp_path):
    table = pl.DataFrame(X).with_columns(y=Y, w=WEIGHT, firm=IDS[:, 0], day=IDS[:, 1].astype(str))
    for k, part in enumerate(table.with_columns(day="d" + pl.col("day")).iter_slices(70)):
        part.write_csv(tmp_path / f"{k}.csv")
    use, ids = table.columns[:5], IDS[:, : len(options.get("cluster", "").split(","))]
    fit = partial(steepest.fit, str(tmp_path / "*.csv"), "y", weight="w", use=use, memory="5KB")
    expected = errors_of(options.get("errors"), X, Y, WEIGHT, ids, lags=4)
    assert_allclose(fit(holdout=0, **options).summary().se, expected, rtol=1e-8)


def test_a_row_of_a_table_needs_its_cluster():
    table = pl.DataFrame({"x": X[:, 0], "y": Y, "firm": [None, *IDS[1:, 0].tolist()]})
    with pytest.raises(ValueError, match="'firm' is missing in 1 row"):
        steepest.fit(table, "y", cluster="firm")


@pytest.mark.parametrize("estimator", [LinearRegressor, GDRegressor])
@pytest.mark.parametrize("scale", [1e-9, 1, 5000])
def test_relative_weights_get_robust_errors_at_any_scale(estimator, scale):
    model = estimator(tol=1e-13).fit(X, Y, scale * WEIGHT)
    summary = model.summary()
    assert (model.errors_, summary.statistics["rows"]) == ("hc3", np.count_nonzero(WEIGHT))
    assert_allclose(summary.se, errors_of("hc3", X, Y, WEIGHT), rtol=1e-5)
    assert "robust (HC3), since the rows are weighted" in repr(summary)


@pytest.mark.parametrize("errors", ["auto", "classical", "hc1"])
def test_counts_are_repeated_rows(errors):
    counts = np.random.default_rng(1).integers(0, 4, N)
    counted = LinearRegressor(errors=errors, weight_kind="counts").fit(X, Y, counts)
    repeated = LinearRegressor(errors=errors).fit(X.repeat(counts, axis=0), Y.repeat(counts))
    assert_allclose(counted.summary().p, repeated.summary().p, rtol=1e-7)
    assert_allclose(counted.predict_interval(X[:9]), repeated.predict_interval(X[:9]))
    assert counted.summary().statistics == pytest.approx(repeated.summary().statistics)


def test_robust_errors_of_several_classes_are_those_of_leaving_each_row_out():
    labels, A = np.digitize(Y + 3 * RNG.normal(size=N), [98, 102]), design(X[:, :2] - [50, 0])
    model = LinearClassifier(l2=0, tol=1e-14).fit(A[:, 1:], labels, WEIGHT)
    p = model.predict_proba(A[:, 1:])
    gradients = np.einsum("n,nk,ni->nki", WEIGHT, p - np.eye(3)[labels], A).reshape(N, 9)
    each = np.einsum("n,nk,nkl,ni,nj->nkilj", WEIGHT, p, np.eye(3) - p[:, None], A, A)
    without = (each.sum(axis=0) - each).reshape(N, 9, 9)
    moves = np.einsum("nij,nj->ni", np.linalg.pinv(without, 1e-10), gradients)
    assert_allclose(model.summary().se, np.linalg.norm(moves, axis=0), rtol=1e-6)


def test_hubers_errors_are_a_sandwich_of_clipped_residuals():
    model, A = LinearRegressor(loss="huber", delta=1.5, errors="hc1").fit(X, Y), design(X)
    r = Y - model.predict(X)
    moves = np.linalg.solve(A.T * (np.abs(r) <= 1.5) @ A, A.T * r.clip(-1.5, 1.5))
    assert_allclose(model.summary().se, np.linalg.norm(moves, axis=1) * np.sqrt(N / (N - 6)))


def test_a_joint_test_is_under_the_same_errors():
    model = LinearRegressor().fit(X, Y, WEIGHT)
    block, slopes = covariance("hc3", X, Y, WEIGHT)[np.ix_([3, 5], [3, 5])], model.coef_[[2, 4]]
    f, test = slopes @ np.linalg.solve(block, slopes) / 2, model.test(["x2", 4])
    assert (test.statistic, test.p) == pytest.approx((f, stats.f.sf(f, 2, (WEIGHT > 0).sum() - 6)))
    assert model.test("intercept").p == pytest.approx(model.summary().p[0])
    with pytest.raises(ValueError, match="no term 'x9'"):
        model.test("x9")


def test_a_joint_test_of_several_classes_is_against_any_one_of_them():
    labels = np.digitize(Y + 3 * RNG.normal(size=N), [98, 102])
    model, A = LinearClassifier(l2=0).fit(X[:, :2], labels), design(X[:, :2])
    p = model.predict_proba(X[:, :2])[:, 1:]
    information = np.einsum("nk,nkl,ni,nj->kilj", p, np.eye(2) - p[:, None], A, A).reshape(6, 6)
    apart = model.coef_[1:, 1] - model.coef_[0, 1]
    square = apart @ np.linalg.solve(np.linalg.inv(information)[2::3, 2::3], apart)
    assert (model.test(1).statistic, model.test(1).df) == (pytest.approx(square, rel=1e-5), 2)


def test_a_row_of_leverage_one_gets_the_average_noise():
    lone = np.column_stack([X[:, 0], np.arange(N) == 5])
    robust, classical = (LinearRegressor(errors=k).fit(lone, Y) for k in ("hc3", "classical"))
    assert robust.coef_se_[1] == pytest.approx(classical.coef_se_[1], rel=0.01)
    assert "1 row of leverage 1" in repr(robust.summary())


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_level_of_five_rows_has_four_degrees_of_freedom(store):
    level = np.arange(2000)[:, None] < 5
    y = np.random.default_rng(0).normal(size=2000) * (1 + 9 * level[:, 0])
    model = LinearRegressor().fit(store(level * 1.0), y)
    summary = model.summary()
    assert summary.p[1] == pytest.approx(2 * stats.t.sf(abs(summary.t[1]), 4), rel=0.01)
    assert summary.high[1] - summary.coef[1] == pytest.approx(2.776 * summary.se[1], rel=0.01)
    assert model.test(0).p == pytest.approx(summary.p[1])


def test_noise_in_a_level_too_rare_for_the_sample_is_found():
    rng, n = np.random.default_rng(0), 200_000
    X = np.column_stack([rng.normal(size=n), np.arange(n) % 2500 == 7])
    noise = rng.normal(size=n)
    assert LinearRegressor().fit(X, X[:, 0] + noise).errors_ == "classical"
    model = LinearRegressor().fit(X, X[:, 0] + noise * (1 + X[:, 1]))
    assert model.coef_se_[1] == pytest.approx(2 / np.sqrt(80), rel=0.2)


def test_noise_is_found_among_many_sparse_columns():
    rng = np.random.default_rng(0)
    X = sparse.csr_array(1.0 * (rng.random((3000, 300)) < np.linspace(0.1, 0.02, 300)))
    noise = rng.normal(size=3000)
    assert LinearRegressor().fit(X, noise).errors_ == "classical"
    model = LinearRegressor().fit(X, noise * (1 + 2 * X.toarray()[:, -1]))
    assert model.model_.inference.description.endswith("column 299")


def test_prediction_intervals_follow_the_noise_also_in_a_saved_model(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    y = X[:, 0] + (0.5 + np.abs(X[:, 2])) * rng.normal(size=3000)
    LinearRegressor().fit(X, y).save(tmp_path / "model.json")
    low, high = steepest.load(tmp_path / "model.json").predict_interval(
        np.outer([-2, 0.3, 2], [0, 0, 1, 0])
    )
    assert_allclose((high - low) / 2, 1.96 * np.array([2.5, 0.8, 2.5]), rtol=0.15)


def test_errors_are_those_of_the_rows_as_they_were_at_the_fit():
    mine, expected = X.copy(), errors_of("hc3", X, Y, np.ones(N))
    model = LinearRegressor().fit(mine, Y)
    mine[:] = 0
    pickled = pickle.dumps(model)
    assert_allclose(pickle.loads(pickled).summary().se, expected)
    assert Y[:4].tobytes() not in pickled


@pytest.mark.parametrize(
    ("settings", "given", "message"),
    [
        ({}, {"clusters": IDS[1:]}, "clusters has 239"),
        (
            {},
            {"clusters": np.where(IDS[:, 0] == IDS[0, 0], np.nan, 1)},
            "clusters has NaN at row 0",
        ),
        ({}, {"clusters": ["a"] * 7 + [None] * (N - 7)}, "no label at row 7"),
        ({}, {"clusters": np.zeros(N)}, "one cluster"),
        ({"errors": "hac"}, {"clusters": IDS}, "takes no clusters"),
        ({"errors": "hac", "lags": N}, {}, "lags must be below"),
        ({"weight_kind": "counts"}, {"sample_weight": [1, 2.5] * (N // 2)}, "row 1 has 2.5"),
        ({"weight_kind": "counts"}, {"sample_weight": [1, -2] * (N // 2)}, "negative at row 1"),
    ],
)
def test_bad_clusters_and_counts_are_refused(settings, given, message):
    with pytest.raises(ValueError, match=message):
        LinearRegressor(**settings).fit(X, Y, **given)


def test_a_single_treated_cluster_is_named():
    model = LinearRegressor().fit(IDS[:, :1] == 3, Y, clusters=IDS[:, 0])
    assert "column 0 far smaller" in model.report_.notes[-1]


def test_batches_have_classical_errors_or_none():
    even = X[:, 0] + np.random.default_rng(2).normal(size=N)
    model = LinearRegressor().partial_fit(X[:99], even[:99]).partial_fit(X[99:], even[99:])
    model.partial_fit(X[:2], even[:2], [0, 0])
    assert_allclose(model.summary().se, errors_of("classical", X, even, np.ones(N)))
    with pytest.raises(ValueError, match="keeps no rows"):
        model.partial_fit(X, even, WEIGHT).summary()


def test_few_clusters_get_a_warning_and_a_covariance_that_is_not_positive_a_note():
    with pytest.warns(UserWarning, match="only 2 clusters"):
        model = LinearRegressor().fit(X, Y, clusters=IDS % [2, 3])
    assert np.linalg.eigvalsh(covariance("auto", X, Y, np.ones(N), IDS % [2, 3]))[0] < 0
    assert "clipped" in model.report_.notes[-1]
    with pytest.raises(ValueError, match="more clusters than coefficients"):
        model.test(range(5))


@pytest.mark.parametrize("name", [name for name in SCENARIOS if "table" not in name])
def test_intervals_cover(name):
    """Few runs show only gross failures; `python -m benchmarks.coverage` makes thousands."""
    covered, withheld, kinds = simulate(SCENARIOS[name], 80, 300)
    assert covered.min() > 0.87
    assert 0.92 < covered.mean() < 0.98
    assert withheld < 0.02
    if name.startswith("equal"):
        assert kinds["classical"] >= 0.9
