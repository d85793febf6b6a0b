"""A higher learning rate is quicker, then slower, and then fatal."""

from pathlib import Path

import polars as pl
from matplotlib import pyplot

import steepest
from steepest import GDRegressor, plots

table = pl.read_csv(Path(__file__).parent / "data" / "flats_train.csv")
X, y = table.drop("price"), table["price"]
print(steepest.curvature(X))

rates = {
    "batch": (None, [0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.93, 1.0, 1.5]),
    "mini-batch": (32, [0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.5, 1.5]),
    "SGD": (1, [0.0001, 0.0003, 0.001, 0.002, 0.005, 0.02, 0.05, 0.5]),
}
sweeps = {}
for name, (batch_size, tried) in rates.items():
    estimator = GDRegressor(batch_size=batch_size, tol=1e-3, max_epochs=400)
    sweeps[name] = steepest.sweep(estimator, X, y, tried, seeds=5)
    print(f"\n{name}\n{sweeps[name]}")

figure, ax = pyplot.subplots(figsize=(7.5, 4.2), layout="constrained")
plots.sweep(sweeps, ax=ax).set_ylabel("Epochs to within 0.1% of the optimum")
figure.savefig("rate_cliff.png", dpi=110)
