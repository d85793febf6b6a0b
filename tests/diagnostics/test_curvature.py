import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from steepest import curvature


def spectrum(X, standardize=True, intercept=True):
    """The largest eigenvalue of (2/n)·AᵀA, and the smallest that is not zero."""
    X = np.asarray(X, np.float64)
    if standardize:
        X = X - X.mean(axis=0) * intercept
        scale = np.sqrt(np.mean(X**2, axis=0))
        X = X / np.where(scale > 0, scale, 1)
    values = np.linalg.svd(np.hstack([np.ones((len(X), int(intercept))), X]), compute_uv=False)
    return 2 * values[values > 1e-11 * values[0]][[0, -1]] ** 2 / len(X)


def ends(found):
    return [found.largest, found.smallest]


def test_the_flats_have_their_known_curvature(flats):
    raw, scaled = curvature(flats[0], standardize=False), curvature(flats[0])
    assert ends(raw) == pytest.approx([17445.893, 0.15628913], rel=1e-7)
    assert ends(scaled) == pytest.approx([2.1270544, 1.8778358], rel=1e-7)
    assert (round(raw.condition, 1), round(scaled.condition, 2)) == (111_625.8, 1.13)
    assert (round(raw.max_stable_rate, 7), round(scaled.max_stable_rate, 4)) == (1.146e-4, 0.9403)
    assert round(scaled.best_rate, 3) == 0.499


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    "store",
    [
        *(np.asfortranarray, np.float32, np.int16, np.ndarray.tolist),
        *(lambda X: np.repeat(X, 2, axis=1)[:, ::2], pd.DataFrame, pl.DataFrame),
        *(sparse.csr_array, sparse.csc_matrix),
    ],
)
def test_storage_makes_no_difference(store, standardize):
    X = np.random.default_rng(0).poisson([0.2, 3, 50, 900], (80, 4)).astype(float)
    found = curvature(store(X), standardize)
    assert ends(found) == pytest.approx(spectrum(X, standardize), rel=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("rows", [60, 4])
def test_flat_directions_are_passed_over(rows, standardize, intercept):
    X = np.random.default_rng(1).normal(2, 1, (rows, 4))
    X = np.column_stack([X, X[:, 0] - X[:, 1], np.full(rows, 3.0)])
    found = curvature(X, standardize, fit_intercept=intercept)
    assert ends(found) == pytest.approx(spectrum(X, standardize, intercept), rel=1e-8)


def test_weights_count_as_repeated_rows(flats):
    counts = np.random.default_rng(2).integers(0, 4, 480)
    found = curvature(flats[0], False, sample_weight=counts)
    assert ends(found) == pytest.approx(spectrum(np.repeat(flats[0], counts, axis=0), False))


@pytest.mark.parametrize(
    ("rows", "store", "standardize"),
    [(1500, np.asarray, True), (1500, sparse.csr_array, False), (300, sparse.csr_array, True)],
)
def test_many_columns_are_iterated_on(rows, store, standardize):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(rows, 700)) * (rng.random((rows, 700)) < 0.05)
    found = curvature(store(X), standardize)
    assert ends(found) == pytest.approx(spectrum(X, standardize), rel=1e-5)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        curvature([[1.0], [np.nan]])
    with pytest.raises(ValueError, match="zero everywhere"):
        curvature(np.zeros((3, 2)), fit_intercept=False)
