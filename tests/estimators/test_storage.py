"""The optimum does not depend on how the rows are stored, and no storage is copied whole."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import assert_optimal, table
from scipy import sparse
from sklearn.base import clone, is_classifier
from threadpoolctl import threadpool_limits

from steepest import GDClassifier, GDRegressor, LinearClassifier, LinearRegressor


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def with_long_indices(X, folder):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


DENSE = {
    "float64": lambda X, _: X,
    "float32": lambda X, _: X.astype(np.float32),
    "integer": lambda X, _: X.astype(np.int64),
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X, _: X[::-1].copy()[::-1],
    "read-only map": mapped,
    "pandas": lambda X, _: pd.DataFrame(X),
    "mixed pandas": lambda X, _: pd.DataFrame(X).astype({0: int, 2: np.float32}),
    "polars": lambda X, _: pl.DataFrame(X),
}
OTHERS = {
    "lists": lambda X, _: X.tolist(),
    "big-endian": lambda X, _: X.astype(">f8"),
    "csr of integers": lambda X, _: sparse.csr_matrix(X.astype(int)),
    "csr with 64-bit indices": with_long_indices,
    "csc": lambda X, _: sparse.csc_array(X),
    "coo": lambda X, _: sparse.coo_array(X),
}
MODELS = [LinearRegressor(), GDRegressor(), GDRegressor(batch_size=1), LinearClassifier()]


def whole_numbers(n, d, model):
    X, y = table(n, d, task="binary" if is_classifier(model) else "regression", density=0.6)
    return (100 * X).round(), y


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("storage", DENSE | OTHERS)
def test_every_storage_gives_the_optimum_and_its_predictions(model, storage, tmp_path):
    X, y = whole_numbers(300, 5, model)
    stored = (DENSE | OTHERS)[storage](X, tmp_path)
    model = clone(model).fit(stored, y)
    assert_optimal(model, X, y)
    scores = model.decision_function(stored) if is_classifier(model) else model.predict(stored)
    np.testing.assert_allclose(scores, X @ np.ravel(model.coef_) + model.intercept_)


@pytest.mark.parametrize("model", [*MODELS, GDClassifier(loss="squared_hinge")], ids=repr)
def test_weights_count_repeated_rows(model):
    X, y = whole_numbers(100, 3, model)
    counts = np.random.default_rng(0).integers(0, 4, 100)
    model = clone(model).fit(X, y, counts)
    assert model.l2_ == is_classifier(model) / (2 * counts.sum())
    assert_optimal(model, X.repeat(counts, axis=0), y.repeat(counts))


def peak_bytes(function):
    function()  # Compiling takes memory too.
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    X = rng.integers(100, size=(500_000, 60)).astype(float)
    return X, X[:, 0] + 50 * rng.standard_normal(len(X)) > 50


@pytest.mark.parametrize("storage", DENSE)
def test_a_fit_takes_at_most_15_percent_of_the_table_on_top(large, storage, tmp_path):
    X, y = large
    stored, size = DENSE[storage](X, tmp_path), X.nbytes / (2 if storage == "float32" else 1)
    for model in map(clone, MODELS):
        with threadpool_limits(2):  # Each thread has tiles of its own.
            assert peak_bytes(lambda model=model: model.fit(stored, y)) < 0.15 * size, model


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_sparse_rows_are_never_made_dense(model):
    rng = np.random.default_rng(0)
    X = sparse.random_array((5000, 20_000), density=1e-3, format="csr", random_state=rng)
    model, y = clone(model).set_params(l2=1.0), rng.integers(2, size=5000)
    assert peak_bytes(lambda: model.fit(X, y)) < 5000 * 20_000 * 8 / 20
