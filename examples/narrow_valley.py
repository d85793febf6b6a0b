"""Six optimizers in the narrow valley that two similar columns make."""

import warnings

import numpy as np
from matplotlib import pyplot

import steepest
from steepest import GDRegressor, plots

rng = np.random.default_rng(0)
area = rng.normal(size=200)
X = np.column_stack([area, area + 0.25 * rng.normal(size=200)])
y = X @ [1.0, 1.0] + 0.5 * rng.normal(size=200)
found = steepest.curvature(X)
print(f"Condition number {found.condition:.0f}")

entries = {
    "plain": {"learning_rate": 0.9 * found.max_stable_rate},
    "momentum": found.best_setting("momentum"),
    "nesterov": found.best_setting("nesterov"),
    "adagrad": {"learning_rate": 0.6},
    "rmsprop": {"learning_rate": 0.03},
    "adam": {"learning_rate": 0.15},
}
runs = {}
with warnings.catch_warnings(action="ignore"):
    for name, settings in entries.items():
        model = GDRegressor(optimizer=name, **settings, tol=1e-4, max_epochs=400, keep_path="epoch")
        runs[name] = model.fit(X, y, coef_init=[-2.0, 2.6])
        print(f"{name}: {model.n_iter_} epochs, {model.report_.reason}")

least = GDRegressor().fit(X, y).history_.loss[-1]
figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4.6), layout="constrained")
plots.paths(runs, X, y, ax=left)
plots.loss(runs, least, excess=True, ax=right)
figure.savefig("narrow_valley.png", dpi=100)
