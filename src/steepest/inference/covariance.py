"""The covariance of the weights: each kind of errors, and the choice between them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from steepest.errors import name_columns
from steepest.inference.dispersion import Dispersion
from steepest.inference.noise import PREDICTION, NoiseSample
from steepest.inference.optimum import Optimum
from steepest.inference.sandwich import Leverage, Sandwich
from steepest.inference.uncertainty import about_origin
from steepest.rows.block import Block
from steepest.types import Array

# With fewer clusters, intervals are known to be somewhat short, and with very few, far too short.
_FEW_CLUSTERS, _VERY_FEW_CLUSTERS = 40, 10
# A negative eigenvalue below this share of the largest is more than rounding.
_NEGATIVE = 1e-10
# With fewer degrees of freedom than this, ignoring them costs a point of coverage.
_THIN = 18
_NAMES = {"classical": "classical", "hc1": "robust (HC1)", "hc3": "robust (HC3)"}


class Covariance(NamedTuple):
    root: Array
    name: str
    freedom: float
    notes: tuple[str, ...] = ()
    warning: str | None = None
    thin: tuple[tuple[int, float], ...] = ()


@dataclass(frozen=True)
class Covariances:
    """All kinds for one fit. The inverse of the mean information is root·rootᵀ."""

    fit: Optimum
    root: Array

    @property
    def size(self) -> int:
        return self.root.shape[1] + self.fit.absorbed

    @property
    def freedom(self) -> float:
        return self.fit.census.count - self.size

    def choose(self) -> tuple[str, str]:
        """The kind of errors that the data calls for, and the reason."""
        fit, family = self.fit, self.fit.observer.family
        # The leverage of absorbed effects is unknown, and that under a kernel too rough.
        robust = "hc1" if fit.absorbed or fit.observer.bandwidth else "hc3"
        if not family.deviance:
            return robust, f"the {family.name} loss is no model of the noise"
        if fit.census.uneven and not family.trials:
            classes = fit.observer.class_weights is not None
            return robust, f"the {'classes' if classes else 'rows'} are weighted"
        if family.classifies or fit.exact:
            return "classical", ""
        if not family.dispersed:
            ratio = self._sums.departure(self._unit, fit.census.count, self.freedom)
            if ratio is None:
                return "classical", "the counts vary as much as the model expects"
            way = "over" if ratio > 1 else "under"
            return robust, f"the counts are {way}dispersed, with {ratio:.3g} times the variance"
        if (column := self.noise.check(fit.observer, fit.rows)) is None:
            return "classical", "the noise is not seen to be unequal"
        what = "the prediction" if column == PREDICTION else name_columns([column], fit.names)
        return robust, f"the noise varies with {what}"

    def covariance(self, kind: str, lags: int | None) -> Covariance:
        if kind == "classical":
            root = self.root * math.sqrt(self.variance / self._observations)
            return Covariance(root, _NAMES[kind], self.freedom)
        if kind == "clustered":
            return self._clustered()
        return self._serial(lags) if kind == "hac" else self._independent(kind)

    @cached_property
    def noise(self) -> NoiseSample:
        observer = self.fit.observer
        return NoiseSample.of(observer.frame, observer.observe(self.fit.sample))

    @cached_property
    def dispersion(self) -> float | None:
        """Pearson's, for an observation of weight 1. Labels have none."""
        fit, family = self.fit, self.fit.observer.family
        if family.classifies or not family.deviance:
            return None
        pearson = (
            fit.loss * fit.census.weight if family.quadratic else self._sums.pearson / self._unit
        )
        return pearson / self.freedom

    @cached_property
    def variance(self) -> float:
        """That of the derivative for each unit of information, at a row of mean weight."""
        census, family = self.fit.census, self.fit.observer.family
        if not family.deviance:
            sums, correction = self._sums, census.count / self.freedom
            return sums.squares / sums.information * correction * census.count / census.weight
        if self.dispersion is None or not family.dispersed:
            return self._unit
        return self._unit * self.dispersion * census.count / census.weight

    @property
    def _unit(self) -> float:
        """The same at a dispersion of 1. It is 1 for a negative log-likelihood."""
        return 2 / self.fit.observer.family.deviance

    @property
    def _observations(self) -> float:
        census = self.fit.census
        return census.weight if self.fit.observer.family.trials else census.count

    @cached_property
    def _sums(self) -> Dispersion:
        return Dispersion(*self._total(partial(Dispersion.sums, self.fit.observer)))

    @cached_property
    def _sandwich(self) -> Sandwich:
        return Sandwich(self.fit.observer, self.root, self.fit.census.weight)

    def _independent(self, kind: str) -> Covariance:
        sandwich, census = self._sandwich, self.fit.census
        matrix, *sums = self._total(partial(sandwich.independent, kind == "hc3"))
        saturated, lacking, concentration = Leverage(*sums)
        if lacking is not None:
            matrix = matrix + lacking * (self.variance * census.weight**2 / self._observations)
        factor = 1 if kind == "hc3" else census.count / self.freedom
        note = (
            f"The fit passes exactly through {saturated:,} row{'s' * (saturated > 1)} of leverage "
            "1, whose noise is taken to be the average."
        )
        root = self._root_of(matrix * factor)[0]
        notes = (note,) if saturated else ()
        return Covariance(root, _NAMES[kind], self.freedom, notes, thin=self._thin(concentration))

    def _thin(self, concentration: Array | None) -> tuple[tuple[int, float], ...]:
        """Satterthwaite's (1946) degrees of freedom, for weights whose error rests on few rows."""
        if concentration is None:
            return ()
        variances = np.square(about_origin(self.fit.observer.frame, self.root)[0]).sum(axis=1)
        freedom = np.maximum(variances**2 / concentration - 1, 1)
        places = np.flatnonzero(freedom < min(_THIN, self.freedom))
        return tuple(zip(places.tolist(), freedom[places].tolist(), strict=True))

    def _serial(self, lags: int | None) -> Covariance:
        count = self.fit.census.count
        if lags is None:
            lags = min(int(4 * (count / 100) ** (2 / 9)), int(count) - 1)  # Newey and West (1994)
        if lags >= count:
            raise ValueError(f"lags must be below the number of rows, {count:,.0f}; got {lags}.")
        windows = self._total(partial(self._sandwich.serial, lags))
        root = self._root_of(windows.filling() * (count / self.freedom))[0]
        return Covariance(root, f"Newey-West with {lags:,} lag{'s' * (lags != 1)}", self.freedom)

    def _clustered(self) -> Covariance:
        """Two ways are V₁ + V₂ − V₁₂ (Cameron, Gelbach and Miller, 2011), with fixest's factors."""
        sums = [way.sums() for way in self._total(self._sandwich.clustered)]
        counts = [len(each) for each in sums[:2]]
        if (fewest := min(counts)) < 2:
            raise ValueError("All rows are in one cluster; clustered errors need at least two.")
        matrix: Any = sum(
            sign * each.T @ each for sign, each in zip((1, 1, -1), sums, strict=False)
        )
        rows = self.fit.census.count
        factor = (rows - 1) / (self.freedom + self.fit.nested) * fewest / (fewest - 1)
        root, clipped = self._root_of(matrix * factor)
        few = f"With only {fewest} clusters, the intervals may be too short and p too small."
        notes = [few] * (fewest < _FEW_CLUSTERS) + clipped * [
            "The two-way covariance was not positive; its negative eigenvalues were clipped to 0."
        ]
        name = f"clustered, in {' and '.join(f'{count:,}' for count in counts)} clusters"
        warning = few if fewest < _VERY_FEW_CLUSTERS else None
        return Covariance(root, name, fewest - 1, tuple(notes), warning)

    def _total(self, function: Callable[[Block], Any]) -> Any:
        """Only blocks without weight give None, and some block has weight."""
        return self.fit.rows.total(function)

    def _root_of(self, filling: Array) -> tuple[Array, bool]:
        """A root of the sandwich, and whether negative eigenvalues had to be left out of it."""
        values, vectors = np.linalg.eigh(filling)
        kept = values > 0
        root = self.root @ (vectors[:, kept] * (np.sqrt(values[kept]) / self.fit.census.weight))
        return root, bool(len(values) and values[0] < -_NEGATIVE * values[-1])
