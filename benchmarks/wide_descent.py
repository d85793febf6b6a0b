"""How often automatic descent reaches the optimum of a wide table under a kinked objective.

python -m benchmarks.wide_descent [COUNT]
"""

import sys
import warnings
from collections import defaultdict

import numpy as np
from scipy import sparse

from steepest import GDClassifier, GDRegressor, LinearClassifier, LinearRegressor

OBJECTIVES = [
    {"loss": "squared_hinge"},
    {"loss": "squared_hinge", "l2": 1e-5},
    {"loss": "huber"},
    {"loss": "huber", "l2": 1e-4},
    {"loss": "squared", "l1": 1e-3},
    {"loss": "squared", "l1": 1e-4},
    {"loss": "huber", "l1": 1e-3},
    {"loss": "logistic", "l1": 1e-3, "l2": 0.0},
    {"loss": "squared_hinge", "l1": 1e-3, "l2": 0.0},
    {"loss": "squared_hinge", "l1": 1e-4},
]


def problem(seed):
    """30 to 300 rows, 1 to 10 times as many columns, in raw units: plain, correlated or sparse."""
    rng = np.random.default_rng(seed)
    n = int(30 * 10 ** rng.random())
    d, kind = int(n * 10 ** rng.random()), rng.integers(3)
    X = rng.normal(size=(n, d))
    if kind == 1:
        X += rng.normal(size=(n, 3)) @ rng.normal(size=(3, d))
    X *= rng.random((n, d)) < (0.1 if kind == 2 else 1)
    z = X @ (rng.normal(size=d) * (rng.random(d) < rng.choice([0.05, 0.3, 1])))
    y = z / (z.std() or 1) + rng.choice([0.05, 0.5]) * rng.standard_t(3, n)
    X *= 10 ** rng.uniform(-2, 2, d)
    settings = OBJECTIVES[seed % len(OBJECTIVES)]
    if settings["loss"] in ("logistic", "squared_hinge"):
        y = np.digitize(y, np.quantile(y, [0.5] if rng.random() < 0.8 else [0.3, 0.7]))
    return sparse.csr_array(X) if kind == 2 else X, y, settings


def objective(model, X, y):
    """F at the model's weights, from its predictions."""
    frame, loss = model.standardizer_, model.loss
    slopes = np.atleast_2d(model.coef_) * frame.x_scale / frame.y_scale
    if loss == "logistic":
        losses = -np.log(model.predict_proba(X)[np.arange(len(y)), y])
    elif loss == "squared_hinge":
        signs = 2 * (y[:, None] == model.classes_[-len(slopes) :]) - 1
        margins = signs * model.decision_function(X).reshape(signs.shape)
        losses = np.square(np.maximum(1 - margins, 0)).sum(axis=1)
    else:
        size = np.abs(model.predict(X) - y) / frame.y_scale
        held = np.minimum(size, model.delta_ / frame.y_scale) if loss == "huber" else size
        losses = held * (2 * size - held)
    ridge = model.l2_ * np.sum(getattr(model, "l2_factors_", 1) * np.square(slopes))
    return losses.mean() + model.l1_ * np.abs(slopes).sum() + ridge


def main(count):
    warnings.simplefilter("ignore")
    found = defaultdict(list)
    for seed in range(count):
        X, y, settings = problem(seed)
        classes = y.dtype.kind == "i"
        model = (GDClassifier if classes else GDRegressor)(**settings).fit(X, y)
        settled = {"delta": model.delta_} if settings["loss"] == "huber" else {}
        best = (LinearClassifier if classes else LinearRegressor)(**settings | settled).fit(X, y)
        ours, least = objective(model, X, y), objective(best, X, y)
        false = model.report_.converged and ours - least > model.tol * max(least, 1e-6)
        found[str(settings)].append(
            (model.report_.converged, false, model.n_iter_, model.report_.passes)
        )
    for name, runs in found.items():
        converged, false, epochs, passes = np.array(runs).T
        print(
            f"{name:52} converged {converged.sum()}/{len(runs)}, falsely {false.sum()}; epochs "
            f"{np.median(epochs):.0f}, at most {epochs.max()}; passes {np.median(passes):.0f}"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
