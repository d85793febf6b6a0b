"""Every storage gives the products of the matrix that it stands for."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix

from steepest.fitting import fit_rows
from steepest.rows.base import MemoryRows
from steepest.rows.block import Block
from steepest.rows.moments import Gram, Variances
from steepest.rows.storage import Codes, side_by_side, storage_of
from steepest.settings import Descent, Direct

rng = np.random.default_rng(0)
N = 600
AREA, YEAR = rng.normal(size=N), rng.normal(2000, 5, N)
TOWN, KIND = rng.integers(5, size=N), np.sort(rng.integers(3, size=N))
USUAL = (np.arange(N) % 150 > 0).astype(int)  # A level that nearly every row has.
MATRIX = np.column_stack([np.eye(5)[TOWN, 1:], AREA, np.eye(3)[KIND, 1:], USUAL, YEAR])
Y, WEIGHT = MATRIX[:, :-1] @ rng.normal(size=8) + rng.normal(size=N), rng.random(N)
CODED = side_by_side([Codes(TOWN, 4), AREA, Codes(KIND, 2), Codes(USUAL, 1), YEAR])
STORAGES = {
    "rows": storage_of(MATRIX),
    "fortran": storage_of(np.asfortranarray(MATRIX)),
    "strided": storage_of(np.repeat(MATRIX, 2, axis=1)[:, ::2]),
    "frame": side_by_side([column.copy() for column in MATRIX.T]),
    "sparse": storage_of(csr_matrix(MATRIX)),
    "coded": CODED,
    "mixed": side_by_side([Codes(TOWN, 4), AREA, csr_matrix(MATRIX[:, 5:8]), YEAR]),
}
each_storage = pytest.mark.parametrize("X", STORAGES.values(), ids=STORAGES)


@each_storage
def test_rows_and_columns_can_be_chosen_joined_and_sent(X):
    assert_array_equal(X.tocsr().toarray(), MATRIX)
    X = pickle.loads(pickle.dumps(X))
    assert_array_equal(X[0:7].joined([X[np.arange(7, 90)], X[90:N]]).dense(), MATRIX)
    assert_array_equal(X.with_columns(np.array([1, 4, 6])).dense(), MATRIX[:, [1, 4, 6]])


@each_storage
@pytest.mark.parametrize("usual", [0, 0.99])
def test_products_are_those_of_the_matrix(X, usual):
    shift, unit = np.array([0, 0, 0, 0, 0, 0, 0, usual, 2000, 1]), np.arange(1.0, 11)
    W, R, shifted = MATRIX[:3].T, MATRIX[:, 3:5], MATRIX - shift[:-1]
    assert_allclose(X.shifted(shift[:-1]).times(W), shifted @ W)
    assert_allclose(X.shifted(shift[:-1]).transposed_times(R), shifted.T @ R, atol=1e-11)
    A = np.column_stack([np.ones(N), (np.column_stack([MATRIX, Y]) - shift) / unit])
    gram = A.T * WEIGHT @ A
    assert_allclose(X.gram(shift, unit, WEIGHT, Y), gram, atol=1e-11)
    sums = X.column_sums(shift[:-1], unit[:-1], WEIGHT)
    assert_allclose(sums, [gram[0, 1:-1], gram.diagonal()[1:-1]], atol=1e-11)


@pytest.mark.parametrize("form", [Gram, Variances])
def test_a_level_that_fills_a_block_has_no_spread_there(form):
    block = Block(CODED, Y, WEIGHT)[N - 100 : N]
    assert form.of(MemoryRows([block])).scale[6] == 0


@pytest.mark.parametrize(
    ("settings", "n_classes"),
    [
        (Direct(), 0),
        (Direct(l1=0.01), 0),
        (Direct(loss="logistic", l2=0.01, tol=1e-12), 3),
        (Descent(tol=1e-12, batch_size=8), 0),
    ],
)
@pytest.mark.parametrize("width", [9, 7])
def test_codes_fit_as_their_indicators_do(settings, n_classes, width):
    X = CODED if width == 9 else side_by_side([Codes(TOWN, 4), AREA, Codes(KIND, 2)])
    y = (
        np.argsort(np.argsort(Y + 9 * np.sin(np.arange(N)))) * n_classes // N * 1.0
        if n_classes
        else Y
    )
    classes = np.arange(n_classes) if n_classes else None
    coded, plain = (
        fit_rows(MemoryRows.of(each, y, WEIGHT), settings, classes=classes)
        for each in (X, MATRIX[:, :width].copy())
    )
    assert coded.report.converged
    assert_allclose(coded.scores(X), plain.scores(MATRIX[:, :width]), atol=1e-4)


def test_a_code_beyond_its_columns_is_refused():
    with pytest.raises(ValueError, match="between 0 and 3"):
        side_by_side([Codes(TOWN, 3)])


def test_kernels_read_nothing_outside_a_frames_columns(tmp_path):
    script = """
import numpy as np, polars as pl
from steepest.kernels import products
from steepest.rows.arrays import as_matrix

values = np.random.default_rng(0).random((500, 3))
X = as_matrix(pl.DataFrame({name: values[:, j].tolist() for j, name in enumerate("abc")}))
shift, z, order = np.zeros(3), np.empty(500), np.arange(499, 0, -7)
[(_, layout)] = X.layouts(shift)
products.scores(layout, shift, 128, np.ones(4), z)
assert np.allclose(z, 1 + values.sum(axis=1))
assert np.allclose(X.column_sums(shift, None, None)[0], values.sum(axis=0))
assert (X.gathered(order) == values[order]).all()
try:
    X.gathered(order + 1)
except IndexError:
    print("checked")
"""
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert run.stdout == "checked\n", run.stderr
