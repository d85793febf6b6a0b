"""The estimators on Dask collections give what they give on arrays."""

import os
import signal
import tracemalloc
from dataclasses import replace

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score

from steepest import GDClassifier, GDRegressor, LinearClassifier, LinearRegressor, Perceptron
from steepest.fitting import fit_problem

pytestmark = pytest.mark.usefixtures("on_cluster")

rng = np.random.default_rng(0)
Z = rng.normal(size=(4000, 3))
Z = Z[np.argsort(Z[:, 0] - Z[:, 1] + rng.logistic(size=4000))]
X = Z * [1, 1e3, 1e-3] + [0, 1.7e9, 0]
AMOUNTS, WEIGHTS = Z @ [1, 2, 3] + rng.normal(size=4000), rng.integers(0, 4, 4000)
# Sorted, so most partitions hold one class.
TWO, THREE = np.repeat(["no", "yes"], 2000), np.repeat([7, 8, 9], [1000, 1500, 1500])


def spread(values, chunks=(900, 0, 1100, 1, 1999)):
    return da.from_array(values, (chunks, *[2] * (values.ndim - 1)))


def test_least_squares_is_exact_however_the_rows_are_split():
    model = LinearRegressor(weight_kind="counts", errors="classical")
    model.fit(spread(X), spread(AMOUNTS, (1500, 2500)), WEIGHTS)
    root, centred = np.sqrt(WEIGHTS), X - np.average(X, axis=0, weights=WEIGHTS)
    A = np.column_stack([np.ones(4000), centred / X.std(axis=0)]) * root[:, None]
    theta, [squares], *_ = np.linalg.lstsq(A, AMOUNTS * root)
    errors = np.sqrt(np.linalg.inv(A.T @ A).diagonal() * squares / (WEIGHTS.sum() - 4))
    assert_allclose(model.coef_, theta[1:] / X.std(axis=0), rtol=1e-9)
    assert_allclose(model.coef_se_, errors[1:] / X.std(axis=0), rtol=1e-9)


@pytest.mark.parametrize("errors", ["auto", "hac", "clustered"])
def test_robust_errors_are_those_of_the_rows_in_memory(errors):
    ids = np.arange(4000)[:, None] // [40, 1] % [100, 70] if errors == "clustered" else None
    model = LinearRegressor(errors=errors.replace("clustered", "auto"))
    expected = model.fit(X, AMOUNTS, WEIGHTS, clusters=ids).summary()
    model.fit(spread(X), AMOUNTS, WEIGHTS, clusters=None if ids is None else spread(ids, 700))
    assert model.errors_ == expected.errors == errors.replace("auto", "hc3")
    assert_allclose(model.summary().se, expected.se, rtol=1e-8)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (LinearRegressor(l1=0.3, l2=0.1), AMOUNTS),
        (LinearRegressor(l1="cv"), AMOUNTS),
        (LinearRegressor(loss="huber"), AMOUNTS),
        (LinearClassifier(class_weight="balanced"), THREE),
        (LinearClassifier(), TWO),
        (LinearClassifier(loss="squared_hinge", l1=0.01), TWO),
        (LinearRegressor(loss="quantile", quantile=0.7137), AMOUNTS),
        (LinearClassifier(loss="hinge", l2=1e-3), TWO),
        (GDRegressor(), AMOUNTS),
        (GDRegressor(learning_rate=0.4), AMOUNTS),
        (GDClassifier(), TWO),
    ],
    ids=lambda value: "" if isinstance(value, np.ndarray) else repr(value),
)
def test_every_loss_and_penalty_agrees_with_the_fit_in_memory(estimator, y):
    estimator.set_params(tol=1e-12)
    here = clone(estimator).fit(X, y, WEIGHTS)
    there = estimator.fit(spread(X, (1000, 3000)), spread(y), spread(WEIGHTS, (4000,)))
    assert there.report_.converged
    assert there.report_.certified
    assert_allclose(there.coef_ * X.std(axis=0), here.coef_ * X.std(axis=0), atol=1e-5)


@pytest.mark.parametrize("l1", [0.3, "cv"])
def test_a_wide_table_sends_only_its_working_set(l1):
    wide = np.random.default_rng(1).normal(size=(60, 1100))
    y = wide[:, :3].sum(axis=1) + AMOUNTS[::67] / 4
    here = LinearRegressor(l1=l1).fit(wide, y)
    there = LinearRegressor(l1=l1).fit(da.from_array(wide, (25, -1)), da.from_array(y, 25))
    assert "working set" in there.report_.method
    assert_allclose(there.coef_, here.coef_, atol=1e-6)


def test_sparse_partitions_and_unknown_sizes_work():
    keep, thin = spread(WEIGHTS) > 1, np.where(Z > 0.5, Z, 0)
    expected = LinearRegressor().fit(thin[WEIGHTS > 1], AMOUNTS[WEIGHTS > 1]).coef_
    dense = spread(thin)[keep].rechunk({1: -1})
    for rows in (dense, dense.map_blocks(csr_matrix, meta=csr_matrix((0, 0)))):
        assert_allclose(LinearRegressor().fit(rows, spread(AMOUNTS)[keep]).coef_, expected, 1e-9)


def test_frames_keep_their_names_and_predictions_are_lazy():
    table = pd.DataFrame(X, columns=list("abc")).assign(y=TWO, row=range(4000))
    frame = dd.from_pandas(table, npartitions=4)
    frame, table = (each[each["row"] // 1000 != 1] for each in (frame, table))
    rows, features = frame[["a", "b", "c"]], table[["a", "b", "c"]]
    model = LinearClassifier().fit(rows, frame["y"])
    assert (list(model.feature_names_in_), list(model.classes_)) == (list("abc"), ["no", "yes"])
    for method in (model.predict, model.predict_proba, model.decision_function):
        assert isinstance(method(rows), da.Array)
    assert_array_equal(model.predict(rows).compute(), model.predict(features))
    assert_allclose(model.predict_proba(rows).compute(), model.predict_proba(features), 1e-8)
    right = accuracy_score(table["y"], model.predict(features))
    assert model.score(rows, frame["y"]) == pytest.approx(right)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["c", "b", "a"]])


def test_intervals_and_scores_are_worked_out_on_the_workers():
    model = LinearRegressor().fit(Z, AMOUNTS)
    assert_allclose(da.compute(*model.predict_interval(spread(Z))), model.predict_interval(Z))
    expected = r2_score(AMOUNTS, model.predict(Z), sample_weight=WEIGHTS)
    assert model.score(spread(Z), spread(AMOUNTS), WEIGHTS) == pytest.approx(expected)


@pytest.mark.parametrize("estimator", [Perceptron(), GDClassifier(batch_size=32)], ids=repr)
def test_serial_methods_are_refused_with_what_to_use(estimator):
    with pytest.raises(ValueError, match="Use LinearRegressor or LinearClassifier"):
        estimator.fit(spread(X), spread(TWO))


def test_bad_input_is_named_by_partition_and_row():
    holed = X.copy()
    holed[[905, 3000], 1] = np.nan
    with pytest.raises(ValueError, match="partition 2: X has NaN at row 5, column 1"):
        LinearRegressor().fit(spread(holed), spread(AMOUNTS))
    with pytest.raises(ValueError, match="partition 2: y has NaN at row 5"):
        GDRegressor().fit(spread(X), holed[:, 1])
    with pytest.raises(ValueError, match="X has 4000 rows but y has 3999"):
        LinearRegressor().fit(spread(X), AMOUNTS[1:])


def test_the_clients_memory_does_not_grow_with_the_rows():
    def peak(n):
        rows = da.random.default_rng(0).normal(size=(n, 10), chunks=(n // 4, 10))
        tracemalloc.start()
        try:
            GDClassifier(tol=0.1).fit(rows, rows[:, 0] > rows[:, 1] * rows[:, 2])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # One byte for each further row would show.
    assert peak(2_020_000) < peak(20_000) + 2_000_000


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_worker_killed_during_a_fit_changes_nothing(client):
    problem = GDClassifier(tol=1e-12)._problem(spread(X), spread(TWO), None)
    victims = [min(client.run(os.getpid).values())]

    def kill(epoch, loss):
        if epoch == 2:
            os.kill(victims.pop(), signal.SIGKILL)

    undisturbed = fit_problem(problem)
    assert_array_equal(fit_problem(replace(problem, progress=kill)).coef, undisturbed.coef)
    assert not victims
    client.wait_for_workers(2)
