"""How often 95% intervals cover by default: python -m benchmarks.coverage [RUNS [ROWS...]]."""

import sys
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtri, softmax

import steepest
from steepest import LinearClassifier, LinearRegressor

TRUTH = np.array([1.0, 0.5, -0.3, 0.0])
"""The intercept and the slopes."""


class Draw(NamedTuple):
    """A fitted model, and the values that its summary's rows estimate."""

    model: Any
    truth: np.ndarray = TRUTH


class Coverage(NamedTuple):
    covered: np.ndarray
    """For each coefficient, the share of the printed intervals that hold its true value."""
    withheld: float
    kinds: dict[str, float]


Scenario = Callable[[np.random.Generator, int], Draw]
SCENARIOS: dict[str, Scenario] = {}


def scenario(draw: Scenario) -> Scenario:
    SCENARIOS[draw.__name__.replace("_", " ")] = draw
    return draw


def scores(X):
    return TRUTH[0] + X @ TRUTH[1:]


def columns(rng, n):
    return rng.normal(size=(n, 3))


def least_squares(rng, X, noise, **more):
    return Draw(LinearRegressor().fit(X, scores(X) + noise * rng.normal(size=len(X)), **more))


@scenario
def equal_noise(rng, n):
    return least_squares(rng, columns(rng, n), 1)


@scenario
def equal_skewed_noise(rng, n):
    X = np.column_stack([rng.lognormal(size=n), rng.random(n) < 0.1, rng.normal(size=n)])
    return Draw(LinearRegressor().fit(X, scores(X) + rng.exponential(size=n) - 1))


@scenario
def noise_grows_with_a_column(rng, n):
    X = rng.uniform(0, 3, (n, 3))
    return least_squares(rng, X, 0.2 + X[:, 0])


@scenario
def noise_grows_to_both_sides(rng, n):
    X = columns(rng, n)
    return least_squares(rng, X, 0.2 + np.abs(X[:, 1]))


def experiment(rng, n, noise):
    X = np.column_stack([columns(rng, n)[:, :2], np.arange(n) < n // 10])
    return least_squares(rng, X, np.where(X[:, 2], noise, 1))


@scenario
def small_noisy_arm(rng, n):
    return experiment(rng, n, 2)


@scenario
def small_quiet_arm(rng, n):
    return experiment(rng, n, 0.5)


@scenario
def survey_weights(rng, n):
    return least_squares(rng, columns(rng, n), 1, sample_weight=rng.uniform(500, 5000, n))


@scenario
def level_of_four_rows(rng, n):
    X = np.column_stack([columns(rng, n)[:, :2], np.arange(n) < 4])
    return least_squares(rng, X, 1, sample_weight=rng.uniform(1, 2, n))


@scenario
def precision_weights(rng, n):
    weight = rng.lognormal(size=n)
    return least_squares(rng, columns(rng, n), weight**-0.5, sample_weight=weight)


@scenario
def clusters_of_four(rng, n):
    ids = np.arange(n) // 4
    X = columns(rng, n) + columns(rng, n)[ids]
    y = scores(X) + rng.normal(size=n) + rng.normal(size=n)[ids]
    return Draw(LinearRegressor().fit(X, y, clusters=ids))


@scenario
def huber(rng, n):
    X = columns(rng, n)
    return Draw(LinearRegressor(loss="huber").fit(X, scores(X) + rng.standard_t(2, n)))


@scenario
def logistic(rng, n):
    X = columns(rng, n)
    return Draw(LinearClassifier().fit(X, rng.random(n) < expit(scores(X))))


@scenario
def steep_logistic_table(rng, n):
    X = columns(rng, n)
    table = pl.DataFrame(X).with_columns(y=rng.random(n) < expit(3 * scores(X)))
    return Draw(steepest.fit(table, "y", holdout=0), 3 * TRUTH)


@scenario
def class_weights(rng, n):
    """A factor on a class moves the intercept by its log, and no slope."""
    X = columns(rng, n)
    model = LinearClassifier(class_weight={False: 4}).fit(X, rng.random(n) < expit(scores(X)))
    return Draw(model, TRUTH - [np.log(4), 0, 0, 0])


@scenario
def balanced_rare_class(rng, n):
    """One row in a hundred is positive, so there are 25 times the rows."""
    X = columns(rng, 25 * n)
    y = rng.random(len(X)) < expit(scores(X) - 5.75)
    model = LinearClassifier(class_weight="balanced", l2=0).fit(X, y)
    return Draw(model, TRUTH + np.array([-5.75 - logit(y.mean()), 0, 0, 0]))


@scenario
def multinomial(rng, n):
    X, truth = columns(rng, n), np.outer([0.5, 0, -0.5], TRUTH)
    chances = softmax(truth[:, 0] + X @ truth[:, 1:].T, axis=1)
    y = (rng.random((n, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    return Draw(LinearClassifier().fit(X, y), truth.ravel())


def with_log_link(rng, n, loss, draw):
    X, offset = columns(rng, n), np.log(rng.uniform(0.2, 1, n))
    return Draw(LinearRegressor(loss=loss).fit(X, draw(np.exp(scores(X) + offset)), offset=offset))


@scenario
def poisson(rng, n):
    return with_log_link(rng, n, "poisson", rng.poisson)


@scenario
def overdispersed_counts(rng, n):
    return with_log_link(rng, n, "poisson", lambda mean: rng.poisson(rng.gamma(2, mean / 2)))


@scenario
def gamma(rng, n):
    return with_log_link(rng, n, "gamma", lambda mean: rng.gamma(2, mean / 2))


@scenario
def tweedie(rng, n):
    """A Poisson number of exponential amounts has the power 1.5."""

    def amounts(mean):
        return rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean))

    return with_log_link(rng, n, "tweedie", amounts)


@scenario
def binomial(rng, n):
    X, trials = columns(rng, n), rng.integers(1, 20, n)
    shares = rng.binomial(trials, expit(scores(X))) / trials
    return Draw(LinearRegressor(loss="binomial").fit(X, shares, trials))


@scenario
def upper_quartile(rng, n):
    X = rng.uniform(0, 3, (n, 3))
    y = scores(X) + (1 + X[:, 0]) * (rng.normal(size=n) - ndtri(0.75))
    return Draw(LinearRegressor(loss="quantile", quantile=0.75).fit(X, y))


def simulate(draw: Scenario, runs: int, n_rows: int) -> Coverage:
    hits, kinds = [], Counter()
    for seed in range(runs):
        model, truth = draw(np.random.default_rng([n_rows, seed]), n_rows)
        table = model.summary()
        inside = (table.low <= truth) & (truth <= table.high)
        hits.append(np.where(np.isnan(table.se), np.nan, inside))
        kinds[table.errors] += 1
    printed = np.isfinite(hits)
    covered = np.nansum(hits, axis=0) / printed.sum(axis=0)
    return Coverage(covered, 1 - printed.mean(), {kind: n / runs for kind, n in kinds.items()})


def main(runs: int = 4000, *sizes: int) -> None:
    print("| Scenario | Rows | Coverage of the coefficients | Withheld | Classical |")
    print("|---|---|---|---|---|")
    for name, draw in SCENARIOS.items():
        for n_rows in sizes or (200, 2000):
            covered, withheld, kinds = simulate(draw, runs, n_rows)
            span = f"{np.nanmin(covered):.1%} to {np.nanmax(covered):.1%}"
            shares = f"{withheld:.0%} | {kinds.get('classical', 0):.0%}"
            print(f"| {name} | {n_rows:,} | {span} | {shares} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
