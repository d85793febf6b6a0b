"""The perceptron moves its line at each mistake, until it makes none."""

import numpy as np
import polars as pl
from matplotlib import pyplot

from steepest import Perceptron, plots

points = np.random.default_rng(1).uniform(0, 10, (60, 2))
side = points @ [1, -1.6] + 3
points, side = points[abs(side) > 0.3], side[abs(side) > 0.3]
X, y = pl.DataFrame(points, ["length", "width"]), np.where(side > 0, "slender", "stout")

model = Perceptron(keep_path="update").fit(X, y)
print(f"{len(model.history_.coef)} updates in {model.n_iter_} epochs; accuracy {model.score(X, y)}")

figure, ax = pyplot.subplots(figsize=(7, 4.2), layout="constrained")
plots.boundary(model, X, y, epochs=[1, 2], ax=ax)
figure.savefig("perceptron.png", dpi=110)
plots.animate_boundary(model, X, y).save("perceptron.gif")
