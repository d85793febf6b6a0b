"""Figures for the whole fit, as R's lm and glm define them."""

import math
from functools import partial

import numpy as np

from steepest.inference.observations import Observer
from steepest.inference.optimum import Optimum
from steepest.rows.block import Block


def statistics(fit: Optimum, size: int | None, dispersion: float | None) -> dict[str, float]:
    """Those that apply. `size` counts the weights if they maximize the likelihood, and `dispersion`
    is in the frame."""
    family, frame, census = fit.observer.family, fit.observer.frame, fit.census
    count, unit = census.count, np.float64(frame.y_scale) ** family.degree
    found = {}
    if family.quadratic:
        found["r2"] = 1 - fit.loss / fit.null_loss
    if family.quadratic and size is not None:
        unexplained, slopes = np.float64(fit.loss / fit.null_loss), size - fit.intercept
        found["adjusted_r2"] = 1 - unexplained * (count - fit.intercept) / (count - size)
        if not fit.exact:
            found["f"] = (1 - unexplained) / unexplained * (count - size) / slopes
    if family.deviance:
        scale = family.deviance * census.weight * unit
        found |= {"deviance": scale * fit.loss, "null_deviance": scale * fit.null_loss}
        if dispersion is not None:
            found["dispersion"] = dispersion * unit
        if size is not None and not fit.exact:
            misfit, size = -2 * _log_likelihood(fit, found["deviance"]), size + family.dispersed
            found |= {"aic": misfit + 2 * size, "bic": misfit + math.log(count) * size}
    return {"rows": round(count)} | {
        name: float(x) for name, x in found.items() if math.isfinite(x)
    }


def _log_likelihood(fit: Optimum, deviance: float) -> float:
    family, census = fit.observer.family, fit.census
    if family.quadratic:  # The moments say it all, so the rows need not be read again.
        per_row = np.log(2 * math.pi * deviance / census.count) + 1
        known = not (fit.earlier and census.uneven)
        return (census.log_importance - census.count * per_row) / 2 if known else math.nan
    dispersion = deviance / census.weight if family.dispersed else 1.0
    best = 0.0  # A label can be predicted with certainty.
    if not family.classifies:
        best = fit.rows.total(partial(_saturated, fit.observer, dispersion))
    return best - deviance / dispersion / 2


def _saturated(observer: Observer, dispersion: float, block: Block) -> float:
    weight = np.multiply(*observer.weights(block))
    present = weight > 0
    y = block.y[present].astype(np.float64, copy=False)
    return float(np.sum(observer.family.saturated(y, weight[present], dispersion)))
