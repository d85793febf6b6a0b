"""Least squares beside Intel's extension of scikit-learn, and categories beside glum."""

from functools import partial

import numpy as np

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
