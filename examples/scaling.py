"""The same rows and the same algorithm: 2 epochs on standardized columns, 140,538 on raw ones."""

from pathlib import Path

import polars as pl
from matplotlib import pyplot

import steepest
from steepest import GDRegressor, LinearRegressor, metrics, plots

table = pl.read_csv(Path(__file__).parent / "data" / "flats_train.csv")
X, y = table.drop("price"), table["price"]
optimum = metrics.mse(y, LinearRegressor().fit(X, y).predict(X))

runs = {}
for name, standardize, rate in [("standardized", True, 0.5), ("raw", False, 1.1e-4)]:
    run = GDRegressor(standardize=standardize, learning_rate=rate, keep_path="epoch")
    run.set_params(target_loss=1.001 * optimum, max_epochs=200_000)
    runs[name] = run.fit(X, y, intercept_init=0)
    condition = steepest.curvature(X, standardize).condition
    print(f"{name}: condition number {condition:,.1f}, {run.n_iter_:,} epochs")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
plots.loss(runs, optimum, ax=left).set_title("The loss looks settled by epoch 20,000")
plots.parameters(runs["raw"], ax=right).set_title("The raw run's parameters are still moving")
figure.savefig("scaling.png", dpi=110)
