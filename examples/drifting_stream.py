"""A model learns row by row. Then a sensor slides, the world changes, and the alarm goes off."""

import warnings

import numpy as np
from matplotlib import pyplot

from steepest import GDRegressor, plots

rng, names = np.random.default_rng(0), ["temperature", "pressure", "flow"]
X = rng.normal([60, 1000, 5], [4, 30, 1], (8000, 3))
X[5000:, 0] += np.linspace(0, 12, 3000)  # it gets warmer from row 5,000 on
y = X @ [0.5, 0.02, -3] + rng.normal(size=8000)
y[6500:] += 4 * (X[6500:, 2] - 5)  # and from row 6,500 on, flow has another effect

model, readings = GDRegressor(), {}
with warnings.catch_warnings(record=True) as alarms:
    warnings.simplefilter("always")
    for seen, (row, target) in enumerate(zip(X, y, strict=True), 1):
        model.learn_one(dict(zip(names, row, strict=True)), target)
        if seen % 50 == 0 and seen > 1000:  # the first 1,000 rows show what is usual
            readings[seen] = model.drift_
print(alarms[0].message)

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
plots.drift(readings, names=names, ax=left)
plots.drift(readings, "error", ax=right)
figure.savefig("drifting_stream.png", dpi=110)
