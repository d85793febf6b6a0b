"""Counts and amounts beside glum and scikit-learn, to a gap of 1e-6."""

from functools import partial

import numpy as np
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

import steepest
from benchmarks.cases.tables import claims
from benchmarks.harness import Race, case
from benchmarks.problems import TOLERANCES, Objective, columns, numbers

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


class Deviance(Objective):
    """The mean deviance of a log link, whose variance is the mean to some power."""

    def __init__(self, X, y, power, offset=0.0, **penalties):
        super().__init__(X, y, "squared", **penalties)
        self.power, self.offset = power, offset

    def _smooth(self, theta):
        y, slopes = self.y[:, 0], theta[0, 1:]
        mean = np.exp(self.X @ slopes + theta[0, 0] + self.offset)
        pull = 2 * (mean - y) * mean ** (1 - self.power) / len(y)
        gradient = np.append(pull.sum(), self.X.T @ pull + 2 * self.l2 * slopes)
        value = mean_tweedie_deviance(y, mean, power=self.power) + self.l2 * slopes @ slopes
        return value, gradient[None]


def amounts(X, loss):
    rng, mean = np.random.default_rng(3), np.exp(0.5 * numbers(X))
    if loss == "gamma":
        return rng.gamma(2, mean / 2)
    counts = rng.poisson(mean).astype(float)
    return counts if loss == "poisson" else rng.gamma(2 * counts, 0.5)


def dense(loss, correlation, theirs):
    from glum import GeneralizedLinearRegressor, TweedieDistribution

    X = columns(500_000, 100, correlation)
    y, power = amounts(X, loss), POWERS[loss]
    truth = Deviance(X, y, power)
    ours = partial(steepest.LinearRegressor(loss=loss, tol=1e-6).fit, X, y)
    truth.gap(ours())

    def scikit_learn(solver, tol):
        model = TweedieRegressor(power=power, link="log", alpha=0, solver=solver, tol=tol)
        return model.set_params(max_iter=5000).fit(X, y)

    def glum(solver, tol):
        family = TweedieDistribution(power)
        return GeneralizedLinearRegressor(
            family=family, link="log", alpha=0, solver=solver, gradient_tol=tol, max_iter=5000
        ).fit(X, y)

    peers = {f"scikit-learn {solver}": partial(scikit_learn, solver) for solver in theirs[0]}
    peers |= {f"glum {solver}": partial(glum, solver) for solver in theirs[1]}
    sides = {name: truth.loosest(fit, TOLERANCES[3:]) for name, fit in peers.items()}
    yield Race(ours, sides, truth.verdict)


# Independent columns suit the peers' L-BFGS best, and their Newton solvers are then far behind.
for loss in POWERS:
    case(f"34-{loss}", f"{loss}, 500k × 100, independent columns", 2)(
        partial(dense, loss, 0, (["lbfgs"], ["lbfgs"]))
    )
case("34-correlated", "poisson, 500k × 100, neighbours correlated 0.9", 2)(
    partial(dense, "poisson", 0.9, (["newton-cholesky"], ["irls-ls"]))
)


def claims_with_exposure(l1=0.0, l2=0.0):
    """glum gives no standard errors, so ours are switched off."""
    from glum import GeneralizedLinearRegressor

    X, counts, exposure = claims()
    table, levels = X.assign(claims=counts, exposure=exposure), list(X.columns[:-1])
    for name in levels:  # The same reference, so that the penalty is the same.
        X[name] = X[name].cat.reorder_categories(X[name].value_counts().index.tolist())
    offset, alpha = np.log(exposure.to_numpy()), l1 / 2 + l2  # glum halves the deviance.
    options = {"loss": "poisson", "exposure": "exposure", "categorical": levels, "holdout": 0}
    options |= {"l1": l1, "l2": l2, "standardize": False, "tol": 1e-6, "errors": None}

    def glum(tol):
        settings = {"alpha": alpha, "l1_ratio": l1 / (l1 + 2 * l2), "gradient_tol": tol}
        peer = GeneralizedLinearRegressor(family="poisson", drop_first=True, **settings)
        return peer.fit(X, counts, offset=offset)

    def value(model):
        mean = model.predict(table) if hasattr(model, "table") else model.predict(X, offset=offset)
        penalty = l1 * np.abs(model.coef_).sum() + l2 * np.square(model.coef_).sum()
        return mean_tweedie_deviance(counts, mean, power=1) + penalty

    least = value(glum(1e-9))
    tol = next(tol for tol in TOLERANCES[3:] if value(glum(tol)) / least - 1 <= 1e-6)
    yield Race(
        lambda: steepest.fit(table, "claims", **options),
        {"glum": partial(glum, tol)},
        lambda model: f"objective {value(model):.9g}, gap {max(value(model) / least - 1, 0):.1e}",
    )


for name, must, penalty in (("ridge", 3, {"l2": 1e-4}), ("lasso", 2, {"l1": 1e-4})):
    title = f"Poisson {name} on 678k claims with 8 categoricals and exposure, from a frame"
    case(f"33-{name}", title, must)(partial(claims_with_exposure, **penalty))
