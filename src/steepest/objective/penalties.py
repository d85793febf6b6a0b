"""The elastic net with bounds: P(w) = Σ l1·|w| + l2·w², for low ≤ w ≤ high."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from steepest.errors import name_columns
from steepest.types import EPSILON, Array


def proximal(w: Any, l1: Any, l2: Any) -> Any:
    """The v that minimizes (v − w)²/2 + l1·|v| + l2·v², for numbers or arrays.

    Under bounds, clipping this gives the minimum between them.
    """
    return (w - np.minimum(np.maximum(w, -l1), l1)) / (1 + 2 * l2)


@dataclass(frozen=True)
class Penalty:
    """Strengths and bounds for each coordinate, because rescaling a column rescales them.

    The arrays broadcast against the weights θ. The intercept has no strength and no bound.
    """

    l1: Array
    l2: Array
    bounds: Array | None = None
    """The lows and the highs, as two rows; None if all are infinite."""

    @cached_property
    def has_l1(self) -> bool:
        return bool(self.l1.any())

    @cached_property
    def has_l2(self) -> bool:
        return bool(self.l2.any())

    @property
    def smooth(self) -> bool:
        """Whether there is no kink at which a weight could rest."""
        return not self.has_l1 and self.bounds is None

    @cached_property
    def absent(self) -> Array:
        """Whether each coordinate is free of all three."""
        free = self.l1 + self.l2 == 0
        return free if self.bounds is None else free & np.isinf(self.bounds).all(axis=0)

    @cached_property
    def unheld(self) -> Array:
        """Whether each coordinate may run off to infinity at no cost, on one side at least."""
        return (self.conjugate_domain == 0).any(axis=0)

    @cached_property
    def coercive(self) -> bool:
        """Whether it keeps every slope from running off to infinity."""
        return not self.unheld[1:].any()

    def __bool__(self) -> bool:
        return self.has_l2 or not self.smooth

    def __getitem__(self, coordinates: Array | slice) -> "Penalty":
        bounds = None if self.bounds is None else self.bounds[:, coordinates]
        return Penalty(self.l1[coordinates], self.l2[coordinates], bounds)

    def times(self, factor: float) -> "Penalty":
        return replace(self, l1=factor * self.l1, l2=factor * self.l2)

    def value(self, theta: Array) -> float:
        size = np.abs(theta)
        return float(np.vdot(self.l1 + self.l2 * size, size))

    def smooth_gradient(self, theta: Array) -> Array:
        return 2 * self.l2 * theta

    def project(self, theta: Array) -> Array:
        """The nearest weights within the bounds."""
        return theta if self.bounds is None else np.clip(theta, *self.bounds)

    def moved(self, theta: Array, step: Array) -> Array:
        """θ + step within the bounds. A step of bound − θ ends exactly there."""
        if self.bounds is None:
            return theta + step
        low, high = self.bounds
        inside = self.project(theta + step)
        return np.where(step <= low - theta, low, np.where(step >= high - theta, high, inside))

    def proximal(self, theta: Array, rate: float) -> Array:
        """The v that minimizes ‖v − θ‖²/2 + rate·P(v)."""
        return self.project(proximal(theta, rate * self.l1, rate * self.l2))

    def at_kink(self, theta: Array) -> Array:
        """Whether each weight rests at zero under l1, or on a bound."""
        resting = (theta == 0) & (self.l1 > 0)
        if self.bounds is not None:
            resting |= (theta <= self.bounds[0]) | (theta >= self.bounds[1])
        return resting

    def loose(self, theta: Array) -> Array:
        """Whether nothing acts on each weight, so that at the optimum the loss is flat along it."""
        return self.unheld & ~self.at_kink(theta)

    def subgradient(self, theta: Array, gradient: Array) -> Array:
        """The shortest subgradient of F, from the gradient of its smooth part."""
        if self.has_l1:
            at_zero = proximal(gradient, self.l1, 0)
            gradient = np.where(theta == 0, at_zero, gradient + self.l1 * np.sign(theta))
        if self.bounds is not None:
            held = np.where(gradient > 0, theta <= self.bounds[0], theta >= self.bounds[1])
            gradient = np.where(held, 0, gradient)
        return gradient

    def orthant_step(self, theta: Array, subgradient: Array, step: Array) -> Array:
        """θ + step, with weights held at a kink where they would cross it or leave it uphill."""
        moved = self.moved(theta, step)
        if self.has_l1:
            side = np.where(theta == 0, -subgradient, theta)
            moved[(moved * np.sign(side) <= 0) & (self.l1 > 0)] = 0
        return self.project(moved)

    @cached_property
    def conjugate_domain(self) -> Array:
        """The least and the greatest u at which P*(u) = sup u·w − P(w) is finite, as two rows."""
        reach = np.where(self.l2 > 0, math.inf, self.l1)
        ends = np.array([-reach, reach])
        if self.bounds is None:
            return ends
        return np.where(np.isinf(self.bounds), ends, [[-math.inf], [math.inf]])

    def fenchel_young(self, theta: Array, u: Array) -> float:
        """P(θ) + P*(u) − u·θ, for u in the conjugate's domain."""
        excess = proximal(u, self.l1, 0)
        with np.errstate(all="ignore"):
            best = self.project(np.where(excess == 0, 0, excess / (2 * self.l2)))
        kinks = self.l1 * (np.abs(theta) - np.abs(best))
        return max(float((kinks + (theta - best) * (self.l2 * (theta + best) - u)).sum()), 0.0)

    def duality_gap(self, theta: Array, u: Array, loss: float, loss_gap: float) -> float:
        """A bound on F(θ) − F*, from a dual point α in the domain of the loss's conjugate.

        u is −Aᵀα, `loss` the mean loss at θ, and `loss_gap` its mean Fenchel–Young gap at α.
        If u is outside the domain of P*, α is scaled by the largest t ≤ 1 that brings it in. No
        loss is negative, so by convexity that costs at most (1 − t)·loss.
        """
        inside = np.clip(u, *self.conjugate_domain)
        t = float(np.divide(inside, u, out=np.ones(u.shape), where=inside != u).min(initial=1))
        scaled = np.clip(t * u, *self.conjugate_domain)
        return (1 - t) * loss + (t * loss_gap if t else 0) + self.fenchel_young(theta, scaled)


@dataclass(frozen=True)
class PenaltyProfile:
    """How a penalty differs from column to column. None stands for no difference."""

    l1_factors: Array | None = None
    l2_factors: Array | None = None
    bounds: Array | None = None
    """The lows and the highs of the slopes in raw units, as two rows."""

    @classmethod
    def of(
        cls, factors: Any, bounds: Any, n_columns: int, names: Sequence[str] | None
    ) -> "PenaltyProfile":
        """From the settings `penalty_factors` and `bounds`."""
        if factors is not None:
            factors = _for_each_column("penalty_factors", factors, 1.0, n_columns, names)
        if bounds is None:
            return cls(factors, factors)
        low = _for_each_column("bounds", bounds[0], -math.inf, n_columns, names)
        high = _for_each_column("bounds", bounds[1], math.inf, n_columns, names)
        if len(crossed := np.flatnonzero(low > high)[:1]):
            raise ValueError(
                f"bounds is crossed for {name_columns(crossed, names)}: the low end, "
                f"{low[crossed[0]]:g}, is above the high, {high[crossed[0]]:g}."
            )
        ends = np.array([low, high])
        return cls(factors, factors, None if np.isinf(ends).all() else ends)

    def exact(self, coef: Array) -> Array:
        """Raw slopes, of which those that rest on a bound have lost the rounding of their units."""
        if self.bounds is None:
            return coef
        for end in self.bounds:
            coef = np.where(np.isclose(coef, end, rtol=4 * EPSILON, atol=0), end, coef)
        return np.clip(coef, *self.bounds)

    def with_columns(self, columns: Array) -> "PenaltyProfile":
        parts = self.l1_factors, self.l2_factors, self.bounds
        return PenaltyProfile(*(None if part is None else part[..., columns] for part in parts))


def _for_each_column(
    setting: str, given: Any, default: float, n_columns: int, names: Sequence[str] | None
) -> Array:
    """From one value for all, a tuple, or a dict by name. None stands for the default."""
    if isinstance(given, dict):
        names = names or list(map(str, range(n_columns)))
        if unknown := given.keys() - set(names):
            raise ValueError(
                f"{setting} names {min(unknown)!r}, but X has only the "
                f"{name_columns(range(n_columns), names)}."
            )
        given = tuple(map(given.get, names))
    if isinstance(given, tuple) and len(given) != n_columns:
        raise ValueError(f"{setting} has {len(given)} values, but X has {n_columns} columns.")
    values = np.full(n_columns, np.array(given, float))
    return np.where(np.isnan(values), default, values)
