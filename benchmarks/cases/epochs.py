"""Descent, a pass at a time. Our side always times the whole `fit`."""

from functools import partial

import numpy as np
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Race, case
from benchmarks.problems import columns, in_raw_units, labels, least_squares_gap, numbers
from steepest import GDRegressor, Perceptron


def sgd_epoch(n, d, store=np.asarray):
    X = columns(n, d)
    y, rate, X = numbers(X), 0.01 / d, store(X)
    ours = GDRegressor(batch_size=1, learning_rate=rate, max_epochs=1)
    # Its loss is half of ours, so twice the rate takes the same steps.
    peer = linear_model.SGDRegressor(
        penalty=None, learning_rate="constant", eta0=2 * rate, max_iter=1, tol=None
    )
    yield Race(
        partial(ours.fit, X, y), {"SGDRegressor": partial(peer.fit, X, y)}, least_squares_gap(X, y)
    )


case(1, "an SGD epoch, 1M × 100", 3)(partial(sgd_epoch, 1_000_000, 100))
case(2, "an SGD epoch, 2M × 10", 3)(partial(sgd_epoch, 2_000_000, 10))
case(3, "an SGD epoch, 100k × 1,000", 2)(partial(sgd_epoch, 100_000, 1000))


@case(4, "40 full-batch epochs, 1M × 100", 1 / 1.5)
def batch_epochs():
    X = columns(1_000_000, 100)
    ours = GDRegressor(learning_rate=0.01, max_epochs=40)
    peers = {"reading X 40 times by BLAS": lambda: [(X @ X[0])[0] for _ in range(40)]}
    yield Race(partial(ours.fit, X, numbers(X)), peers)


@case(5, "raw columns to gap 1e-3 by descent, 1M × 100", 10)
def to_a_rough_gap():
    X = columns(1_000_000, 100)
    y, X = numbers(X), in_raw_units(X)
    peer = make_pipeline(StandardScaler(), linear_model.SGDRegressor(random_state=0))
    peers = {"StandardScaler + SGDRegressor": partial(peer.fit, X, y)}
    yield Race(partial(GDRegressor(tol=1e-3).fit, X, y), peers, least_squares_gap(X, y), rounds=3)


@case(10, "a perceptron epoch, 1M × 100", 3)
def perceptron_epoch():
    X = columns(1_000_000, 100)
    y = labels(X)
    yield Race(
        partial(Perceptron(max_epochs=1).fit, X, y),
        {"Perceptron": partial(linear_model.Perceptron(max_iter=1, tol=None).fit, X, y)},
        lambda model: f"accuracy {np.mean(model.predict(X) == y):.3f}",
    )


@case(39, "an Adam epoch, batches of 32, 1M × 100", 1 / 2)
def adam_epoch():
    X = columns(1_000_000, 100)
    y, epoch = numbers(X), partial(GDRegressor, batch_size=32, learning_rate=1e-3, max_epochs=1)
    peers = {"our own plain epoch": partial(epoch().fit, X, y)}
    yield Race(partial(epoch(optimizer="adam").fit, X, y), peers, least_squares_gap(X, y))
