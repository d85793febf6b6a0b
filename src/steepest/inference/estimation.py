"""From a fit and its information matrix to errors that cover, or to the reason for none."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from steepest.errors import name_columns
from steepest.inference.covariance import Covariances
from steepest.inference.optimum import Optimum
from steepest.inference.statistics import statistics
from steepest.inference.uncertainty import Uncertainty, about_origin
from steepest.linalg.factor import Factor
from steepest.types import Array

# A bias of this many standard errors takes a 95% interval's coverage to 94.3%.
_MOST_BIAS = 0.25
# An error below this share of the classical one is rounding: the gradients cancel by construction.
_VANISHING = 1e-6
# Clustered errors are seldom below this share of the classical ones for a good reason.
_SUSPECT = 0.4

_EXACT = "the fit is exact, so there is no noise to test against"
_SELECTED = (
    "l1 chose the columns, and intervals that ignore this do not cover. Fit the kept columns "
    "without a penalty, on other rows"
)
_CANCELLED = (
    "the residuals cannot show them, as for a column that marks one cluster or one row. Absorb "
    "such a column, or leave it out"
)


class Request(NamedTuple):
    kind: str
    """The setting `errors`."""
    lags: int | None
    selected: bool
    """l1 chose the columns."""
    holder: str
    """What may hold the weights away from the best fit to the rows ..."""
    cure: str
    """... and how to release them."""


def absent(fit: Optimum, why: str) -> Uncertainty:
    return Uncertainty(why=why, statistics=statistics(fit, None, None))


def estimate(fit: Optimum, factor: Factor | str, request: Request) -> Uncertainty:
    """`factor` is that of the mean information without the penalty, or says why there is none."""
    if isinstance(factor, str):
        return absent(fit, _SELECTED if request.selected else factor)
    kinds, count = Covariances(fit, factor.root), fit.census.count
    if kinds.freedom <= 1e-9 * count:
        few = f"{count:,.0f} rows leave none over for {len(factor.root) + fit.absorbed:,} weights"
        return absent(fit, _SELECTED if request.selected else few)
    kind, reason = _kind(kinds, request)
    if kind is None:
        return absent(fit, reason)
    found = kinds.covariance(kind, request.lags)
    withheld, why = _withheld(kinds, found.root, request)
    biased = request.selected or (withheld.any() and why not in (_EXACT, _CANCELLED))
    figures = statistics(fit, None if biased else kinds.size, kinds.dispersion)
    family = fit.observer.family
    uncertainty = Uncertainty(
        root=found.root * (not fit.exact),
        null=factor.null,
        kind=kind,
        description=found.name + f", since {reason}" * bool(reason),
        freedom=found.freedom if family.dispersed else None,
        thin=found.thin if request.kind == "auto" else (),
        withheld=tuple(np.flatnonzero(withheld).tolist()),
        why=why if withheld.any() or fit.exact else "",
        notes=found.notes + _doubts(kinds, found.root, withheld),
        warning=found.warning,
        statistics=figures | {"df": round(kinds.freedom)},
    )
    return _with_noise(uncertainty, kinds) if family.quadratic else uncertainty


def _kind(kinds: Covariances, request: Request) -> tuple[str | None, str]:
    """The kind of errors and the reason for it; or None, and why there can be none."""
    fit, asked = kinds.fit, request.kind
    if fit.clustered:
        if asked not in ("auto", "hc1"):
            raise ValueError(f"errors={asked!r} takes no clusters; leave out one of the two.")
        return "clustered", ""
    if asked == "hc3" and fit.absorbed:
        raise ValueError("errors='hc3' cannot go with absorbed effects; use 'hc1', or clusters.")
    if asked == "hac" and fit.observer.counted and fit.specimen.weight is not None:
        raise ValueError("errors='hac' needs a row for each time, so it takes no counts of rows.")
    if asked == "classical" or not fit.earlier:
        return kinds.choose() if asked == "auto" else (asked, "")
    if asked == "auto" and not fit.census.uneven and (fit.exact or not kinds.noise.glaring):
        return "classical", "partial_fit keeps no rows to check the noise on"
    return None, (
        "they would have to be robust ones, and partial_fit keeps no rows for those. Give all rows "
        "to fit, or accept errors='classical'"
    )


def _doubts(kinds: Covariances, root: Array, withheld: Array) -> tuple[str, ...]:
    """A slope that one or two clusters decide leaves no trace in their sums of residuals."""
    fit = kinds.fit
    if not fit.clustered or len(fit.observer.theta) > 1:
        return ()
    small = _errors(fit, root) < _SUSPECT * _errors(fit, kinds.covariance("classical", None).root)
    if not len(columns := np.flatnonzero((small & ~withheld)[1:])):
        return ()
    return (
        f"Clustering makes the error of {name_columns(columns, fit.names)} far smaller. If few "
        "clusters decide it, as when only one is treated, it is too small.",
    )


def _errors(fit: Optimum, root: Array) -> Array:
    return np.linalg.norm(about_origin(fit.observer.frame, root), axis=2).ravel()


def _withheld(kinds: Covariances, root: Array, request: Request) -> tuple[Array, str]:
    """For each weight whether its error would mislead, and why."""
    fit = kinds.fit
    if request.selected:
        return np.ones(len(root), bool), _SELECTED
    if fit.exact:  # Classical errors are then 0, and by that name they are given.
        return np.full(len(root), request.kind != "classical"), _EXACT
    errors = partial(_errors, fit)
    found, vanished = errors(root), np.zeros(len(root), bool)
    if fit.census.uneven or fit.clustered or request.kind in ("hc1", "hac"):
        vanished = found < _VANISHING * errors(kinds.covariance("classical", None).root)
    if fit.gradient is not None:
        # One Newton step on the loss alone shows where the rows would put each weight.
        step = kinds.root @ (fit.gradient.ravel() @ kinds.root)
        bias = np.where(found > 0, errors(step[:, None]) / found, 0) * ~vanished
        if bias.max() > _MOST_BIAS:
            size = f"{bias.max():.2g}" if bias.max() < 100 else "over 100"
            why = f"{request.holder} moves coefficients by up to {size} standard errors"
            return vanished | (bias > _MOST_BIAS), f"{why}. {request.cure}"
    return vanished, _CANCELLED


def _with_noise(uncertainty: Uncertainty, kinds: Covariances) -> Uncertainty:
    """With what prediction intervals need: the noise of a row like those that were fitted."""
    fit, family = kinds.fit, kinds.fit.observer.family
    noise = math.sqrt(kinds.variance / family.max_curvature)
    if uncertainty.kind == "classical" or fit.exact:
        return replace(uncertainty, noise=noise * (not fit.exact))
    level, curves = kinds.noise.curves()
    if curves or fit.census.uneven:
        noise = level * math.sqrt(fit.census.count / kinds.freedom / family.max_curvature)
    return replace(uncertainty, noise=noise, curves=curves)
