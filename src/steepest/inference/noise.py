"""Whether the noise is the same in all rows, and if not, how it varies.

The test is Glejser's (1969), with Im's (2000) correction for skewed noise: it asks whether the size
of the residuals goes with a column, its square or the prediction. Those are the ways in which
unequal noise misleads classical errors.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from steepest.inference.observations import Observed, Observer
from steepest.objective.standardizer import Standardizer
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.rows.storage.dense import Dense
from steepest.types import EPSILON, Array

PREDICTION = -1
"""Stands for the prediction, less any offset, where a column's number is expected."""

# How often equal noise may be taken for unequal. With more rows than `_AMPLE`, whatever could harm
# an interval stands out, so the share falls with their square and large fits seldom pay a pass.
_FALSE_ALARMS, _AMPLE = 0.065, 600
# Of sparse rows, only so many of the fullest columns are written out in the sample.
_MOST_DENSE = 256
# In a column whose fourth moment is above this, as in a level of 3% of the rows, a few rows decide
# the coefficient, and a sample may lack them.
_HEAVY_TAIL = 30.0
# The least and the most stakes that a test is credited with; 2 is a normal square's.
_STAKES = 0.5, 10.0
_MOST_CURVES = 4
# Below this correlation with the residuals' size, a curve would change widths by about 7%.
_SLIGHT = 0.1
_KNOTS, _KNOTS_OF_MANY = (0, 0.15, 0.5, 0.85, 1), (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)
# Between two knots the log of the noise is taken to change by about 1/√this, unless rows say more.
_STIFFNESS = 2.0
_SCORING_STEPS = 12
# A residual counts for at most this many standard deviations, or one would widen all intervals.
_OUTLYING = 3.5


def sample_size(n_columns: int) -> int:
    """Rows enough to see a variance that is off by a tenth; of a wide table, fewer for speed."""
    return min(max(2**19 // n_columns, 1024), 4096)


@dataclass(frozen=True, eq=False)
class Curve:
    """The log of a factor on the noise, as a broken line in a standardized column."""

    column: int
    knots: Array
    values: Array

    def at(self, x: Array) -> Array:
        """Noise that grows toward an end of the training rows goes on growing in proportion."""
        slopes = np.diff(self.values) / np.diff(self.knots)
        below = max(-slopes[0], 0) * np.maximum(self.knots[0] - x, 0)
        above = max(slopes[-1], 0) * np.maximum(x - self.knots[-1], 0)
        return np.interp(x, self.knots, self.values) + np.log1p(below + above)


@dataclass(frozen=True)
class NoiseSample:
    """Residuals that have one variance if the family is right, beside what they may go with."""

    residuals: Array
    repeats: Array
    columns: Array
    """The numbers of the columns that were written out, and `PREDICTION`."""
    values: Array
    """Those columns × rows, standardized."""

    @classmethod
    def of(cls, frame: Standardizer, seen: Observed) -> Self:
        X, columns = seen.part.X, np.arange(seen.part.n_columns)
        if X.sparse and len(columns) > _MOST_DENSE:
            stored = np.bincount(X.tocsr().indices, minlength=len(columns))
            columns = np.sort(np.argsort(-stored, kind="stable")[:_MOST_DENSE])
            X, frame = X.with_columns(columns), frame.with_columns(columns)
        # Single precision is ample for a test, and several times quicker.
        values = np.empty((len(X), len(columns) + 1), np.float32)
        for rows, tile in Dense(X.dense()).tiles(frame.x_mean, None, None):
            np.multiply(tile[:, 1:], frame.inverse, out=values[rows, :-1], casting="unsafe")
        offset = seen.part.offset
        values[:, -1] = seen.scores[:, 0] - (0 if offset is None else offset / frame.y_scale)
        return cls(_pearson(seen), seen.repeats, np.append(columns, PREDICTION), values.T)

    def check(self, observer: Observer, rows: Rows) -> int | None:
        """The column that the noise is seen to go with, if there is one.

        If the sample is too small for some columns, a pass over all rows looks at those.
        """
        if (column := self._suspect(self._evidence(self.residuals))) is not None:
            return column
        seen, tails = len(self.columns) > rows.n_columns, self._tests.tails
        if seen and (len(self.repeats) >= rows.n_rows or tails[:-1].max() < _HEAVY_TAIL):
            return None
        sizes = _Sizes.of(self.residuals, self.repeats)
        sums = _ColumnSums(*rows.total(partial(_column_sums, observer, sizes)))
        evidence = sums.evidence(observer.frame)
        strict = _threshold(max(sums.powers[0], 10 * _AMPLE), len(evidence))
        return int(evidence.argmax()) if evidence.max() > strict else None

    @property
    def glaring(self) -> bool:
        """Whether the noise is unequal beyond any doubt."""
        evidence = self._evidence(self.residuals)
        return bool(evidence.max() > _threshold(math.inf, evidence.size))

    def curves(self) -> tuple[float, tuple[Curve, ...]]:
        """A level and curves whose product is the noise, added one by one while any is evident."""
        variance = np.dot(self.repeats, np.square(self.residuals)) / self.repeats.sum()
        level, squares = math.sqrt(variance), np.square(self.residuals) / variance
        knots: dict[int, Array] = {}
        log_scale, weights = np.zeros(len(squares)), np.zeros(1)
        while len(knots) < _MOST_CURVES:
            evidence = self._evidence(self.residuals * np.exp(-log_scale))
            evidence[:, list(knots)] = 0
            slight = evidence.max() < _SLIGHT * math.sqrt(self.repeats.sum())
            if slight or self._suspect(evidence) is None:
                break
            place = int(evidence.max(axis=0).argmax())
            knots[place] = self._knots(self.values[place])
            ramps = [_ramps(self.values[j], each) for j, each in knots.items()]
            design = np.vstack([np.ones(len(squares)), *ramps])
            weights = _fit_log_scale(design, squares, self.repeats)
            log_scale = weights @ design
        rises = np.split(weights[1:], np.cumsum([len(each) - 1 for each in knots.values()]))
        return level * math.exp(weights[0]), tuple(
            Curve(int(self.columns[j]), each, np.append(0, np.cumsum(rise)))
            for (j, each), rise in zip(knots.items(), rises, strict=False)
        )

    def _knots(self, x: Array) -> Array:
        shares = _KNOTS if self.repeats.sum() < 2 * _AMPLE else _KNOTS_OF_MANY
        found = np.quantile(x, shares, weights=self.repeats, method="inverted_cdf").astype(float)
        # Rounded, they give no row away.
        return np.unique(np.round(found, 3 - math.floor(math.log10(found[-1] - found[0]))))

    def _suspect(self, evidence: Array) -> int | None:
        if not evidence.max() > _threshold(self.repeats.sum(), int(np.count_nonzero(evidence))):
            return None
        return int(self.columns[evidence.max(axis=0).argmax()])

    @cached_property
    def _tests(self) -> "_Tests":
        return _Tests.of(self.values, self.repeats / self.repeats.sum())

    def _evidence(self, residuals: Array) -> Array:
        """|z| for each column and, in a second row, for its square; 0 where there is no test."""
        tests, count = self._tests, self.repeats.sum()
        sizes = _Sizes.of(residuals, self.repeats)(residuals)
        signal = sizes * self.repeats / count
        sums = [np.dot(each, signal.astype(np.float32)) for each in (tests.x, tests.squares)]
        skew = np.dot(signal, sizes * sizes) * tests.skew / math.sqrt(count)
        z = _unskewed(sums * np.sqrt(count / tests.variance), skew)
        evidence = np.sqrt(np.maximum(z * z + 2 * np.log(tests.stakes), EPSILON))
        evidence[:, -1] *= 1 - 1e-4  # Where a column says as much as the prediction, it is named.
        return np.where(tests.made & np.isfinite(evidence), evidence, 0)


class _Tests(NamedTuple):
    """What does not depend on the residuals. The figures have a row for x and one for x²."""

    x: Array
    squares: Array
    variance: Array
    skew: Array
    made: Array
    """A constant says nothing, and the square of a column of two values nothing new."""
    stakes: Array
    """Each test's share of the false alarms, with mean 1. A slope's variance changes with the noise
    by its column's skewness in the first test, and by its kurtosis in the second."""
    tails: Array
    """Each column's standardized fourth moment."""

    @classmethod
    def of(cls, values: Array, shares: Array) -> Self:
        shares = shares.astype(np.float32)

        def mean(each: Array) -> Array:
            return np.dot(each, shares).astype(np.float64)

        x = values - np.dot(values, shares)[:, None]
        squares = x * x
        second, third = mean(squares), mean(power := squares * x)
        fourth = mean(np.multiply(power, x, out=power))
        sixth = mean(np.multiply(power, squares, out=power))
        variance = np.array([second, fourth - second**2])
        skew = np.array([third, sixth - 3 * fourth * second + 2 * second**3]) / variance**1.5
        made = np.array([second > 1e-9, second * variance[1] - third**2 > 1e-3 * second * fourth])
        made[1] &= made[0]
        stakes = np.clip([skew[0] ** 2, variance[1] / second**2], *_STAKES)
        stakes /= stakes.sum(where=made) / max(np.count_nonzero(made), 1)
        tails = np.where(made[0], fourth / second**2, np.inf)
        return cls(x, squares, variance, skew, made, stakes, tails)


class _Sizes(NamedTuple):
    """Turns residuals into their sizes, with mean 0 and variance 1."""

    lean: float
    """The mean sign. With that much of a residual taken off, the fit's own error drops out."""
    mean: float
    spread: float

    @classmethod
    def of(cls, residuals: Array, repeats: Array) -> Self:
        shares = repeats / repeats.sum()
        lean = np.dot(shares, np.sign(residuals))
        sizes = np.abs(residuals) - lean * residuals
        mean = np.dot(shares, sizes)
        return cls(lean, mean, math.sqrt(np.dot(shares, np.square(sizes - mean))) or math.inf)

    def __call__(self, residuals: Array) -> Array:
        return (np.abs(residuals) - self.lean * residuals - self.mean) / self.spread


class _ColumnSums(NamedTuple):
    powers: Array
    """The sums of the sizes to the powers 0 to 3."""
    products: Array
    """Xᵀ·sizes."""

    def evidence(self, frame: Standardizer) -> Array:
        count, (mean, second, third) = self.powers[0], self.powers[1:] / self.powers[0]
        along = (self.products / count - mean * frame.x_mean) / frame.x_scale
        # No column without negative values is less skewed than an indicator of its mean and spread.
        ratio = np.clip(np.abs(frame.x_mean) / frame.x_scale, count**-0.5, 1)
        skew = (1 / ratio - ratio) * np.sign(frame.x_mean) * third / second**1.5
        z = along * math.sqrt(count / (second - mean * mean))
        return np.nan_to_num(np.abs(_unskewed(z, skew / math.sqrt(count))))


def _column_sums(observer: Observer, sizes: _Sizes, block: Block) -> tuple[Array, Array]:
    powers, products = np.zeros(4), np.zeros(block.n_columns)
    for seen in observer.parts(block):
        each = sizes(_pearson(seen))
        weighted = seen.repeats * each
        powers += seen.repeats.sum(), weighted.sum(), weighted.dot(each), weighted.dot(each * each)
        products += seen.part.X.transposed_times(weighted[:, None])[:, 0]
    return powers, products


def _pearson(seen: Observed) -> Array:
    return seen.derivative[:, 0] / np.sqrt(seen.information[:, 0])


def _unskewed(z: Array, skew: Array) -> Array:
    """Wilson and Hilferty's (1931) normal deviate for a standardized sum of that skewness."""
    # A gamma variable has a lower end and such a sum need not, so the short tail is not stretched.
    root = np.cbrt(np.maximum(1 + skew * z / 2, 1))
    return 3 * z / (root * root + root + 1) + np.where(root > 1, skew / 6, 0)


def _threshold(count: float, tests: int) -> float:
    """The |z| that equal noise seldom reaches in any of so many tests."""
    from statistics import NormalDist

    share = _FALSE_ALARMS * min(max(_AMPLE / count, 0.05), 1) ** 2
    return -NormalDist().inv_cdf(share / 2 / max(tests, 1))


def _ramps(x: Array, knots: Array) -> Array:
    """For each two neighbouring knots, the share of the way between them that x has gone."""
    return np.clip((x - knots[:-1, None]) / np.diff(knots)[:, None], 0, 1)


def _fit_log_scale(design: Array, squares: Array, repeats: Array) -> Array:
    """Harvey's (1976) model, log σ = weights·design, by Fisher's scoring."""
    ridge = np.append(0, np.full(len(design) - 1, _STIFFNESS))
    weighted, weights = design * repeats, np.zeros(len(design))
    inverse = np.linalg.inv(2 * weighted @ design.T + np.diag(ridge))
    for _ in range(_SCORING_STEPS):
        ratios = np.minimum(squares * np.exp(-2 * weights @ design), _OUTLYING**2)
        step = inverse @ (weighted @ (ratios - 1) - ridge * weights)
        weights += step / max(np.abs(step @ design).max(), 1)  # The model holds for short steps.
    return weights
