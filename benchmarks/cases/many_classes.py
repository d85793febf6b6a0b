"""Softmax regression with many classes, beside scikit-learn."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import Race, case, scaled
from benchmarks.problems import Objective
from steepest import GDClassifier, LinearClassifier


def embeddings(n, d, classes, dtype):
    """Each class has a centre, around which its rows spread with a falling spectrum."""
    rng, (n, d) = np.random.default_rng(0), scaled(n, d)
    y = rng.integers(classes, size=n)
    centres = rng.standard_normal((classes, d), dtype) * 3 / d**0.5
    mixing = np.linalg.qr(rng.standard_normal((d, d)))[0] * np.arange(1, d + 1)[:, None] ** -0.4
    mixing *= d**0.5 / np.linalg.norm(mixing)
    return (centres[y] + rng.standard_normal((n, d), dtype)) @ mixing.astype(dtype) + 0.2, y


def softmax_race(n, d, classes, dtype, l2=None, estimator=LinearClassifier):
    X, y = embeddings(n, d, classes, dtype)
    l2 = l2 or 1 / (2 * len(y))
    truth = Objective(X, y, "logistic", l2=l2, gap=1e-4)
    ours = partial(estimator(l2=l2, standardize=False, tol=1e-4).fit, X, y)
    truth.gap(ours())

    def lbfgs(tol):
        return LogisticRegression(C=1 / (2 * l2 * len(y)), tol=tol, max_iter=5000).fit(X, y)

    yield Race(ours, {"lbfgs": truth.loosest(lbfgs)}, truth.verdict, rounds=3)


case(26, "100 classes, 50k × 512 float32, to gap 1e-4", 1.5)(
    partial(softmax_race, 50_000, 512, 100, np.float32, 1e-3)
)
case("26-descent", "the same by GDClassifier", 1)(
    partial(softmax_race, 50_000, 512, 100, np.float32, 1e-3, GDClassifier)
)
case(27, "1,000 classes, 20k × 10, to gap 1e-4", 2)(
    partial(softmax_race, 20_000, 10, 1000, np.float64)
)
