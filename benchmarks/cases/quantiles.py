"""Quantile regression, beside R's quantreg."""

from functools import partial

import numpy as np

from benchmarks import r
from benchmarks.harness import Race, case
from benchmarks.problems import Fit, columns, numbers
from steepest import LinearRegressor

QUANTILE = 0.9


@case(35, f"quantile {QUANTILE}, 500k × 20, heavy tails, to gap 1e-8", 1.5)
def quantile():
    """Our time includes the standard errors, which the peer leaves to its `summary`."""
    X = columns(500_000, 20, 0.5)
    y = numbers(X) + np.random.default_rng(3).standard_t(2, len(X))

    def pinball(model):
        residual = y - X @ model.coef_ - model.intercept_
        return f"objective {np.mean(residual * (QUANTILE - (residual < 0))):.12g}"

    with r.session("quantreg") as R:
        R.put(A=np.column_stack([np.ones(len(X)), X]), y=y)
        R.run("set.seed(0)")
        call = f"suppressWarnings(rq.fit.pfn(A, y, tau = {QUANTILE}))"
        yield Race(
            partial(LinearRegressor(loss="quantile", quantile=QUANTILE).fit, X, y),
            {"quantreg's pfn": R.peer(call, "fit$coefficients", Fit.of)},
            pinball,
        )
