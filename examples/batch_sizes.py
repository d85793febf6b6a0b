"""Batch, mini-batch and stochastic descent on their way to the same optimum."""

from pathlib import Path

import polars as pl
from matplotlib import pyplot

from steepest import GDRegressor, LinearRegressor, metrics, plots

table = pl.read_csv(Path(__file__).parent / "data" / "plane_train.csv")
X, y = table.drop("y"), table["y"]
optimum = metrics.mse(y, LinearRegressor().fit(X, y).predict(X))

runs = {}
for name, batch_size, rate in [("batch", None, 0.1), ("mini-batch", 8, 0.08), ("SGD", 1, 0.06)]:
    run = GDRegressor(batch_size=batch_size, learning_rate=rate, target_loss=1.001 * optimum)
    run.set_params(decay=0 if batch_size is None else 1, keep_path="update")
    runs[name] = run.fit(X, y, coef_init=[-1, 1.5], intercept_init=3)
    print(f"{name}: within 0.1% after {run.n_iter_} epochs, {len(run.history_.coef):,} updates")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
plots.paths(runs, X, y, ax=left)
plots.loss(runs, optimum, excess=True, ax=right)
figure.savefig("batch_sizes.png", dpi=110)
plots.animate_paths(runs, X, y, frames=20).save("batch_sizes.gif")
