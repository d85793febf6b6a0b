"""Rows that two worker processes already hold, fitted from a third."""

import logging
from contextlib import contextmanager

import numpy as np

import steepest
from benchmarks.harness import Race, case, scaled

ROWS, COLUMNS, PARTITIONS = 2_000_000, 50, 8
SOLVERS = ("lbfgs", "newton")  # ADMM, dask-ml's default, is several times slower than either


@case("20a", "Least squares on two Dask workers, 2M × 50", must=3)
def least_squares():
    from dask_ml.linear_model import LinearRegression

    with _on_workers(lambda z, noise: z + noise) as (X, y):

        def loss(model):
            return float(((X @ model.coef_ + model.intercept_ - y) ** 2).mean())

        peers = {f"dask-ml {name}": LinearRegression(solver=name, C=1e9) for name in SOLVERS}
        yield _race(steepest.LinearRegressor(), peers, X, y, loss)


@case("20b", "Logistic regression on two Dask workers, 2M × 50", must=3)
def logistic():
    from dask_ml.linear_model import LogisticRegression

    with _on_workers(lambda z, noise: z + noise > 0) as (X, y):

        def loss(model):
            z = X @ np.ravel(model.coef_) + model.intercept_
            return float((np.logaddexp(0, z) - y * z).mean())

        peers = {f"dask-ml {name}": LogisticRegression(solver=name, C=1e9) for name in SOLVERS}
        yield _race(steepest.LinearClassifier(l2=0), peers, X, y, loss)


def _race(ours, peers, X, y, loss):
    return Race(
        lambda: ours.fit(X, y),
        {name: lambda peer=peer: peer.fit(X, y) for name, peer in peers.items()},
        accuracy=lambda model: f"mean loss {loss(model):.10f}",
        rounds=3,
    )


@contextmanager
def _on_workers(target):
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    workers = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": logging.ERROR}
    with LocalCluster(**loopback, **workers) as cluster, Client(cluster) as client:
        n, d = scaled(ROWS, COLUMNS)
        rng, height = da.random.default_rng(0), -(-n // PARTITIONS)
        X = rng.normal(size=(n, d), chunks=(height, d))
        z = X @ np.random.default_rng(0).normal(size=d) / d**0.5
        held = client.persist([X, target(z, rng.logistic(size=n, chunks=height))])
        wait(held)
        yield held
