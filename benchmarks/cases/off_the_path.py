"""Other shapes, storages, losses and penalties. None should be slower than its peer."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn import linear_model, svm

from benchmarks.cases.classes import logistic_race
from benchmarks.cases.epochs import sgd_epoch
from benchmarks.cases.least_squares import lasso_race, least_squares, predict
from benchmarks.harness import Race, case
from benchmarks.problems import Objective, columns, labels, numbers, words
from steepest import GDClassifier, LinearClassifier, LinearRegressor

STORAGES = {
    "float32": partial(np.asarray, dtype=np.float32),
    "fortran": np.asfortranarray,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
}
NEWTON = ["lbfgs", "newton-cholesky", "newton-cg"]


def row(name, title, prepare, *arguments, **options):
    case(name, title, 1)(partial(prepare, *arguments, **options))


def ridge(X, calls=1):
    y, l2 = numbers(X), 1 / X.shape[0]
    truth = Objective(X, y, "squared", l2=l2)
    ours = partial(LinearRegressor(l2=l2, standardize=False, tol=1e-6).fit, X, y)
    truth.gap(ours())
    peer = truth.loosest(lambda tol: linear_model.Ridge(tol=tol).fit(X, y))
    return Race(ours, {"Ridge": peer}, truth.verdict, calls=calls)


def dense_ridge(n, d):
    yield ridge(columns(n, d, 0.5))


def lasso(n, d, l1, calls=1):
    X = columns(n, d, 0.5)
    yield lasso_race(X, numbers(X, share=min(20 / d, 0.5)), l1, calls)


def logistic(n, d, classes=2, weighted=False, store=np.asarray, **options):
    X = columns(n, d, 0.5)
    weight = np.random.default_rng(0).exponential(size=len(X)) if weighted else None
    yield logistic_race(store(X), labels(X, classes), NEWTON, weight, **options)


def against_liblinear(X, y, loss, l1, l2, peer):
    """Its intercept is penalized, which a large `intercept_scaling` all but undoes."""
    truth = Objective(X, y, loss, l1=l1, l2=l2)
    model = LinearClassifier(loss=loss, l1=l1, l2=l2, standardize=False, tol=1e-6)
    truth.gap(model.fit(X, y))
    fit = truth.loosest(
        lambda tol: peer(tol=tol, intercept_scaling=10).fit(X, y), 0.1 ** np.arange(1, 8)
    )
    return Race(partial(model.fit, X, y), {"LIBLINEAR": fit}, truth.verdict)


def hinge(X):
    return against_liblinear(X, labels(X), "squared_hinge", 0, 0.5 / X.shape[0], svm.LinearSVC)


for name, store in STORAGES.items():
    row(f"ols-{name}", f"least squares, 500k × 60, {name}", least_squares, 500_000, 60, 1, store)
    row(f"sgd-{name}", f"an SGD epoch, 500k × 60, {name}", sgd_epoch, 500_000, 60, store)
    row(f"predict-{name}", f"predict, 1M × 100, {name}", predict, store)
row("ols-small", "least squares, 100 × 2", least_squares, 100, 2, 500)
row("ols-long", "least squares, 10M × 2", least_squares, 10_000_000, 2)
row("ridge-square", "ridge, 3,000 × 2,000", dense_ridge, 3000, 2000)
row("ridge-broad", "ridge, 20k × 5,000", dense_ridge, 20_000, 5000)
row("ridge-wide", "ridge, 500 × 5,000", dense_ridge, 500, 5000)
row("lasso-small", "lasso, 100 × 10", lasso, 100, 10, 0.05, 200)
row("lasso-wide", "lasso, 500 × 5,000", lasso, 500, 5000, 0.1, 5)
row("logistic-small", "logistic, 100 × 5", logistic, 100, 5, calls=50)
row("logistic-long", "logistic, 10M × 2", logistic, 10_000_000, 2)
row("logistic-wide", "logistic, 500 × 5,000", logistic, 500, 5000)
row("logistic-weights", "logistic, 200k × 50, weighted", logistic, 200_000, 50, weighted=True)
row(
    "logistic-fortran",
    "logistic, 200k × 50, fortran",
    logistic,
    200_000,
    50,
    store=np.asfortranarray,
)
row("logistic-descent", "GDClassifier, 200k × 50", logistic, 200_000, 50, estimator=GDClassifier)
row("softmax", "20 classes, 50k × 50", logistic, 50_000, 50, 20)


@case("ridge-sparse", "ridge, 100k × 20k, 3M values", 1)
def sparse_ridge():
    yield ridge(words(100_000, 20_000, 3_000_000))


@case("lasso-sparse", "lasso, 100k × 20k, 3M values", 1)
def sparse_lasso():
    X = words(100_000, 20_000, 3_000_000)
    yield lasso_race(X, numbers(X, share=0.05), 2e-4)


@case("hinge", "squared hinge, 200k × 50", 1)
def dense_hinge():
    yield hinge(columns(200_000, 50, 0.5))


@case("hinge-sparse", "squared hinge, 100k × 20k, 3M values", 1)
def sparse_hinge():
    yield hinge(words(100_000, 20_000, 3_000_000))


@case("logistic-l1", "logistic under l1, 2,000 × 10k, 100k values", 1)
def sparse_logistic_under_l1():
    X = words(2000, 10_000, 100_000)
    peer = partial(linear_model.LogisticRegression, solver="liblinear", l1_ratio=1, C=5)
    yield against_liblinear(X, labels(X), "logistic", 1e-4, 0, peer)


@case("huber", "Huber regression, 200k × 50", 1)
def huber():
    X = columns(200_000, 50, 0.5)
    y = numbers(X) + np.random.default_rng(3).standard_cauchy(len(X)) / 10
    yield Race(
        partial(LinearRegressor(loss="huber").fit, X, y),
        {"HuberRegressor": partial(linear_model.HuberRegressor().fit, X, y)},
        lambda model: f"median error {np.median(np.abs(model.predict(X) - y)):.4f}",
    )


def real_classes(file, target, header):
    table = pd.read_csv(Path(os.environ["STEEPEST_DATA"], "tables", file), header=header)
    y = table.pop(table.columns[target]).to_numpy()
    yield logistic_race(pd.get_dummies(table).to_numpy(float), y, ["newton-cholesky"])


if "STEEPEST_DATA" in os.environ:
    row("real-spambase", "logistic, raw spambase", real_classes, "spambase.csv", -1, None)
    row("real-adult", "logistic, raw Adult", real_classes, "adult-train.csv", -1, None)
    row("real-letter", "26 classes, raw letter", real_classes, "letterdata.csv", 0, 0)
