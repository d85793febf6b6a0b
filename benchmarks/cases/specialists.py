"""Least squares beside Intel's extension of scikit-learn, and with many targets."""

from functools import partial

import numpy as np
from sklearn.linear_model import Ridge

import steepest
from benchmarks.harness import Race, Unavailable, case
from benchmarks.problems import columns, in_raw_units, least_squares_gap, numbers


def beside_intel(n, d, kind):
    try:
        from sklearnex.linear_model import LinearRegression
    except ImportError as error:
        raise Unavailable(error) from None

    X = columns(n, d, 0.5)
    y, X = numbers(X).astype(kind), in_raw_units(X).astype(kind, copy=False)
    ours = partial(steepest.LinearRegressor().fit, X, y)
    peers = {"intelex": partial(LinearRegression().fit, X, y)}
    yield Race(ours, peers, least_squares_gap(X, y), rounds=9)


case(28, "least squares, 2M × 10", 1.3)(partial(beside_intel, 2_000_000, 10, np.float64))
case(29, "least squares, 1M × 100 float32", 1)(partial(beside_intel, 1_000_000, 100, np.float32))


@case(38, "least squares with 50 targets, 200k × 100", 2)
def many_targets():
    X = columns(200_000, 100, 0.5)
    Y, X = numbers(X, outputs=(50,)), in_raw_units(X)
    peers = {"Ridge by Cholesky": partial(Ridge(1e-10, solver="cholesky").fit, X, Y)}
    yield Race(
        partial(steepest.LinearRegressor().fit, X, Y),
        peers,
        lambda model: f"objective {np.mean((model.predict(X) - Y) ** 2):.9g}",
        rounds=9,
    )
