"""The filling of sandwich covariances: sums of outer products of the observations' gradients.

With the mean information's inverse as root·rootᵀ, an observation's gradient is taken as
rootᵀ·(importance·ℓ′·[1, x]). That keeps the digits of nearly collinear columns, and a root from
which absorbed effects were eliminated gives the gradient with those effects partialled out.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, Self

import numpy as np

from steepest.inference.observations import Observed, Observer
from steepest.inference.uncertainty import about_origin
from steepest.rows.block import Block
from steepest.rows.labels import distinct
from steepest.rows.standardized import (
    standardized_gram,
    standardized_lengths,
    standardized_times,
)
from steepest.rows.threads import add
from steepest.types import Array

# A row whose leverage is this near 1 is fitted exactly, and its residual is rounding.
_SATURATED = 1e-7
# No row has a larger share in any variance than its leverage, so lower ones cannot decide one.
_HIGH = 0.02
_GRADIENTS_HELD = 2**20


class Leverage(NamedTuple):
    """Sums over the rows of high leverage."""

    saturated: int = 0
    """How many have leverage 1, and so show nothing of their noise."""
    lacking: Array | None = None
    """Their part of the mean information."""
    concentration: Array | None = None
    """For each weight, the squares of the others' parts in its variance."""


@dataclass(frozen=True)
class Sandwich:
    observer: Observer
    root: Array
    weight: float
    """Of all rows."""

    def independent(self, jackknife: bool, block: Block) -> tuple | None:
        """White's (1980) sum or, with `jackknife`, MacKinnon and White's (1985) HC3; then the
        fields of a `Leverage`."""
        if block.X.sparse and len(self.observer.theta) == 1:
            return self._by_gram(jackknife, block)
        total = None
        for seen in self.observer.parts(block, self.root):
            derivative, leverage = self._deviation(seen), Leverage()
            if jackknife:
                derivative, leverage = self._left_out(seen, _products(seen.moves))
            gradients = _gradients(derivative, seen.moves, seen.importance * np.sqrt(seen.repeats))
            total = add(total, (np.dot(gradients.T, gradients), *leverage))
        return total

    def clustered(self, block: Block) -> "tuple[ClusterSums, ...] | None":
        """For each way of clustering and, if there are two, for their intersections."""
        total = None
        # Parts as small as the cache would each hold few rows of many clusters.
        for piece in block.split(len(block) * self.root.shape[1] // _GRADIENTS_HELD):
            ids, gradients, done = [], np.empty((len(piece), self.root.shape[1])), 0
            for seen in self.observer.parts(piece, self.root):
                ids.append(np.asarray(seen.part.cluster))
                start, done = done, done + len(seen.part)
                gradients[start:done] = _gradients(seen.derivative, seen.moves, seen.weight)
            if ids:
                ways = list(np.concatenate(ids).T.astype(np.int64))
                ways += [ways[0] << 32 | ways[1]] if len(ways) == 2 else []
                total = add(total, tuple(ClusterSums.of(way, gradients[:done]) for way in ways))
        return total

    def serial(self, lags: int, block: Block) -> "Windows | None":
        gradients = (
            Windows.of(_gradients(seen.derivative, seen.moves, seen.weight), lags)
            for seen in self.observer.parts(block, self.root)
        )
        return reduce(add, gradients, None)

    def _by_gram(self, jackknife: bool, block: Block) -> tuple | None:
        """Sparse rows stay sparse if the root is applied to their sum instead."""
        if block.weight is not None and not block.weight.all():
            block = block[np.flatnonzero(block.weight)]
        if not len(block):
            return None
        seen, frame = self.observer.observe(block), self.observer.frame
        derivative, leverage = self._deviation(seen), Leverage()
        if jackknife:
            lengths = standardized_lengths(frame, block, self.root)
            derivative, leverage = self._left_out(seen, lengths[:, None, None])
        squares = seen.repeats * np.square(seen.importance * derivative[:, 0])
        gram = standardized_gram(frame, replace(block, weight=squares))
        return self.root.T @ gram @ self.root, *leverage

    def _deviation(self, seen: Observed) -> Array:
        """What stands for the derivative's standard deviation. A quantile's is √(τ(1 − τ))."""
        if not self.observer.bandwidth:
            return seen.derivative
        return np.full_like(seen.derivative, np.sqrt(-np.prod(self.observer.slopes)))

    def _left_out(self, seen: Observed, products: Array) -> tuple[Array, Leverage]:
        """Each observation's derivative in a fit without it, by a Newton step: ℓ′/(1 − h)."""
        share, outputs = seen.importance / self.weight, seen.derivative.shape[1]
        if outputs > 1:
            times = partial(self.observer.family.hessian_product, seen.information)
            leverage = np.stack([times(products[:, k]) for k in range(outputs)], axis=2)
            rest = (1 + _SATURATED) * np.eye(outputs) - leverage * share[:, None, None]
            return np.linalg.solve(rest, seen.derivative[:, :, None])[:, :, 0], Leverage()
        leverage = share * seen.information[:, 0] * products[:, 0, 0]
        derivative = self._deviation(seen) / (1 - leverage)[:, None]
        if not len(high := np.flatnonzero(seen.repeats * leverage > _HIGH)):
            return derivative, Leverage()
        frame, repeats = self.observer.frame, seen.repeats[high]
        moves = standardized_times(frame, seen.part[high], self.root)
        moves *= np.sqrt(share * seen.information[:, 0])[high, None]
        exact = repeats * leverage[high] > 1 - _SATURATED
        derivative[high[exact]] = 0
        lacking = (moves[exact].T * repeats[exact]) @ moves[exact] if exact.any() else None
        variances = np.square(moves[~exact] @ about_origin(frame, self.root)[0].T)
        return derivative, Leverage(int(exact.sum()), lacking, repeats[~exact] @ variances**2)


def _products(moves: Array) -> Array:
    """Rows × outputs × outputs: each row's inner products of its moves."""
    return np.einsum("kri,lri->ikl", moves, moves)


def _gradients(derivative: Array, moves: Array, weight: Array) -> Array:
    """Rows × the root's columns. It overwrites `moves`."""
    moves *= (derivative.T * weight)[:, None]
    return (moves[0] if len(moves) == 1 else moves.sum(axis=0)).T


@dataclass(frozen=True)
class ClusterSums:
    """The sum of the gradients in each cluster (Liang and Zeger, 1986), in pieces that may share
    clusters. Pieces are merged once they outgrow the first, so memory follows the clusters."""

    pieces: list[tuple[Array, Array]]

    @classmethod
    def of(cls, ids: Array, gradients: Array) -> Self:
        from scipy.sparse import csc_array

        clusters, place = distinct(ids, "clusters")
        members = csc_array((np.ones(len(ids)), place.astype(np.intp), np.arange(len(ids) + 1)))
        return cls([(clusters, members @ gradients)])

    def __add__(self, other: Self) -> Self:
        both = type(self)(self.pieces + other.pieces)
        first, *rest = (len(ids) for ids, _ in both.pieces)
        return both._merged() if sum(rest) > 2 * first else both

    def sums(self) -> Array:
        """Clusters × the root's columns."""
        return (self._merged() if self.pieces[1:] else self).pieces[0][1]

    def _merged(self) -> Self:
        return self.of(*map(np.concatenate, zip(*self.pieces, strict=True)))


@dataclass(frozen=True)
class Windows:
    """Newey and West's (1987) sum for consecutive rows, which adds to that of the rows after them.

    Bartlett's weights arise from the outer products of the sums over every `lags` + 1 neighbours,
    so the cost does not grow with the lags.
    """

    lags: int
    inner: Array
    """Over the windows that lie wholly within these rows."""
    head: Array
    tail: Array
    """The gradients of the first and of the last `lags` rows."""

    @classmethod
    def of(cls, gradients: Array, lags: int) -> Self:
        running = np.zeros((len(gradients) + 1, gradients.shape[1]))
        np.cumsum(gradients, axis=0, out=running[1:])
        sums = running[lags + 1 :] - running[: -lags - 1]
        ends = gradients[:lags].copy(), gradients[max(len(gradients) - lags, 0) :].copy()
        return cls(lags, np.dot(sums.T, sums), *ends)

    def __add__(self, other: Self) -> Self:
        seam = self.of(np.vstack([self.tail, other.head]), self.lags)
        head = self.head if len(self.head) == self.lags else seam.head
        tail = other.tail if len(other.tail) == self.lags else seam.tail
        return type(self)(self.lags, self.inner + seam.inner + other.inner, head, tail)

    def filling(self) -> Array:
        nothing = self.of(np.zeros((self.lags, len(self.inner))), self.lags)
        return (nothing + self + nothing).inner / (self.lags + 1)
