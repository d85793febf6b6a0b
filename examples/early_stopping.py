"""A polynomial of degree 14 on 20 points overfits, unless validation stops it."""

import numpy as np
from matplotlib import pyplot
from numpy.polynomial.legendre import legvander

from steepest import GDRegressor, plots

rng = np.random.default_rng(3)


def powers(x):
    return legvander(x, 14)[:, 1:] / np.arange(1, 15) ** 2.5


def sample(x):
    return powers(x), np.sin(3 * x) + 0.3 * rng.normal(size=len(x))


points = np.linspace(-1, 1, 20)
train, validation = sample(points), sample(rng.uniform(-1, 1, 200))
rule = {"optimizer": "adam", "learning_rate": 0.2, "standardize": False, "max_epochs": 100_000}
to_the_end = GDRegressor(**rule, tol=1e-2).fit(*train, validation=validation)
stopped = GDRegressor(**rule, stop="validation", patience=100).fit(*train, validation=validation)
models = {"to the end": to_the_end, "stopped by validation": stopped}
for name, model in models.items():
    error = np.mean((model.predict(validation[0]) - validation[1]) ** 2)
    print(f"{name}: {model.n_iter_:,} epochs, validation loss {error:.2f}")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
plots.loss({"training": to_the_end}, ax=left)
grid = np.linspace(-1, 1, 400)
right.plot(points, train[1], "o", color="0.3", label="training rows")
right.plot(grid, np.sin(3 * grid), ":", color="0.3", label="truth")
for (name, model), colour in zip(models.items(), ("#D55E00", "#0072B2"), strict=True):
    right.plot(grid, model.predict(powers(grid)), color=colour, label=name)
right.set(xlabel="x", ylabel="y", ylim=(-2.5, 2.5))
right.spines[["top", "right"]].set_visible(False)
right.legend(fontsize="small")
figure.savefig("early_stopping.png", dpi=100)
