"""The squared loss, solved directly."""

from functools import partial

import numpy as np
from sklearn.linear_model import Lasso, LassoCV, LinearRegression, Ridge

from benchmarks.harness import Race, case
from benchmarks.problems import Objective, columns, in_raw_units, least_squares_gap, numbers
from steepest import LinearRegressor


def least_squares(n, d, calls=1, store=np.asarray):
    X = columns(n, d, 0.5)
    y, X = numbers(X), store(in_raw_units(X))
    peers = {"Ridge by Cholesky": partial(Ridge(1e-10, solver="cholesky").fit, X, y)}
    if calls > 1:
        peers["LinearRegression"] = partial(LinearRegression().fit, X, y)
    yield Race(partial(LinearRegressor().fit, X, y), peers, least_squares_gap(X, y), calls=calls)


case(6, "least squares, 1M × 100", 3)(partial(least_squares, 1_000_000, 100))
case(7, "least squares, 2M × 10", 3)(partial(least_squares, 2_000_000, 10))
case("7-wider", "least squares, 1.8M × 12", 3)(partial(least_squares, 1_800_000, 12))
case(8, "least squares, 100k × 1,000", 1.2)(partial(least_squares, 100_000, 1000))
case(9, "least squares, 480 × 3", 2)(partial(least_squares, 480, 3, calls=500))


def lasso_race(X, y, l1, calls=1):
    truth = Objective(X, y, "squared", l1=l1)
    ours = partial(LinearRegressor(l1=l1, standardize=False, tol=1e-6).fit, X, y)
    truth.gap(ours())
    peers = {"Lasso": truth.loosest(lambda tol: Lasso(l1 / 2, tol=tol).fit(X, y))}
    if isinstance(X, np.ndarray) and len(X) > X.shape[1]:
        peers["Lasso on the Gram matrix"] = truth.loosest(
            lambda tol: Lasso(l1 / 2, tol=tol, precompute=True).fit(X, y)
        )
    return Race(ours, peers, truth.verdict, calls=calls)


@case(14, "lasso to gap 1e-6, 1M × 100", 3)
def lasso():
    X = columns(1_000_000, 100, 0.5)
    yield lasso_race(X, numbers(X, share=0.2), 0.02)


@case(15, "lasso with 5-fold choice of the penalty, 200k × 200", 4)
def lasso_by_cross_validation():
    X = columns(250_000, 200, 0.5)
    (X, X_test), (y, y_test) = (np.split(a, [len(a) * 4 // 5]) for a in (X, numbers(X, share=0.2)))
    yield Race(
        partial(LinearRegressor(l1="cv").fit, X, y),
        {"LassoCV": partial(LassoCV(cv=5).fit, X, y)},
        lambda model: f"test MSE {np.mean((model.predict(X_test) - y_test) ** 2):.5f}",
    )


def predict(store=np.asarray):
    X = columns(1_000_000, 100)
    y, X = numbers(X), store(X)
    ours, peer = LinearRegressor().fit(X, y), Ridge(1e-10).fit(X, y)
    yield Race(
        partial(ours.predict, X),
        {"Ridge": partial(peer.predict, X)},
        lambda predicted: f"MSE {np.mean((predicted - y) ** 2):.12f}",
        rounds=9,
    )


case(17, "predict, 1M × 100", 2)(predict)
