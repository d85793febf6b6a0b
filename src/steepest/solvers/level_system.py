"""Solving E·X = B, where E is the weighted Gram matrix of the levels of some categories.

A category's own block of E is diagonal, so the largest is eliminated exactly. On the Schur
complement S that it leaves, conjugate gradients end in a few steps if the levels are well mixed.
If they are not, the graph that rows make between them is thin, and S has a cheap sparse factor.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from steepest.rows.storage.sparse import Sparse
from steepest.rows.threads import ordered_total
from steepest.types import EPSILON, Array

# After every so many steps, the diagonal is given up if it would need more than so many in all.
_REVIEW, _PATIENCE = 4, 30
# Forming S and factoring it may each take this many operations for each value that a step reads.
_BUDGET = 300
# E is singular where one category's levels add up to another's. Preconditioners get this share of
# the diagonal, which magnifies rounding in those directions to no more than its square root.
_SHIFT = 1e-8
# A product is shared among threads in this many parts, if each gets enough rows.
_PARTS, _PART_ROWS = 4, 2**17
_MOST_STEPS = 5000
# Rounding makes a singular system slightly inconsistent, and steps beyond that only do harm. So
# within this factor of the goal, a squared residual that has grown so many times ends them.
_NEARLY, _GROWN = 1e8, 4

Operator = Callable[[Array], Array]


class _Category(NamedTuple):
    codes: Array
    size: int


class _Links(NamedTuple):
    """N, the block of E between some `rows` of the first category's levels and all other levels."""

    rows: slice
    thin: Any
    """Sparse, and perhaps with several entries in one place."""
    full: Array
    """For the last columns, those of categories with few levels."""

    def times(self, V: Array) -> Array:
        image = self.thin @ V[: self.thin.shape[1]]
        if self.full.size:
            image += np.dot(self.full, V[self.thin.shape[1] :])
        return image

    def transposed_times(self, T: Array) -> Array:
        return np.vstack([self.thin.T @ T, np.dot(self.full.T, T)])

    def merged(self) -> "_Links":
        """All sparse, with one entry in each place."""
        whole = sparse.hstack([self.thin, sparse.csr_array(self.full)], format="csr")
        whole.sum_duplicates()
        return _Links(self.rows, whole, self.full[:, :0])


class LevelSystem:
    """`diagonal` is E's, for all levels of one category after another, which begin at `starts`. A
    level with 0 there stays at 0. Several categories need each row's `codes` and `weight` too."""

    def __init__(self, diagonal: Array, starts: Array, codes: Array, weight: Array) -> None:
        sizes = np.diff(starts.astype(np.intp))
        first, *others = np.argsort(-sizes, kind="stable")
        self._first = slice(starts[first], starts[first + 1])
        self._others = np.r_[(slice(0), *(slice(starts[j], starts[j + 1]) for j in others))].astype(
            np.intp
        )
        self._metric = _reciprocal(diagonal[:, None])
        self._inverse = self._metric[self._first]
        self._diagonal = diagonal[self._others, None]
        self._precondition: Operator = partial(np.multiply, _reciprocal(self._diagonal))
        self._patient = False
        if others:
            own, *rest = (
                _Category(codes[:, j].astype(np.int32), int(sizes[j])) for j in (first, *others)
            )
            self._links, self._among = (
                _links(own, rest, weight),
                _among(rest, weight, self._diagonal[:, 0]),
            )

    def solve(self, B: Array, tolerance: Array) -> Array:
        """Each column's residual r ends with Σ r²/diagonal below its `tolerance` squared."""
        X = np.zeros(B.shape)
        if B.shape[1] == 1 and _dots(B, self._metric * B) <= tolerance**2:
            return X
        own = np.multiply(B[self._first], self._inverse, out=X[self._first])
        if len(self._others):
            reduced = B[self._others] - self._total(lambda N: N.transposed_times(own[N.rows]))
            X[self._others] = found = self._conjugate_gradients(reduced, tolerance**2)

            def substitute(N: _Links) -> None:
                own[N.rows] -= self._averaged(N, found)

            if found.any():
                self._total(substitute)
        return X

    def _conjugate_gradients(self, residual: Array, enough: Array) -> Array:
        """For all columns at once, each with steps of its own."""
        X, metric = np.zeros(residual.shape), _reciprocal(self._diagonal)
        residual *= metric > 0
        direction, before = np.zeros(X.shape), np.zeros(len(enough))
        start = least = _dots(residual, metric * residual)
        going = start > enough
        for step in range(_MOST_STEPS):
            left = _dots(residual, metric * residual)
            least = np.minimum(least, left)
            going &= (left > enough) & ((least > _NEARLY * enough) | (left < _GROWN * least))
            if not going.any():
                break
            if step and not step % _REVIEW and not self._patient:
                done = np.log(start[going] / left[going]) / np.log(start[going] / enough[going])
                if done.min() < step / _PATIENCE:
                    self._precondition, self._patient = self._stronger_preconditioner(), True
                    before[:] = 0
            steepest = self._precondition(residual)
            now = _dots(residual, steepest)
            direction = steepest + direction * (now * _reciprocal(before))
            image = self._times(direction) * (metric > 0)
            curvature = _dots(direction, image)
            going &= curvature > EPSILON * _dots(direction, self._diagonal * direction)
            rate, before = going * now * _reciprocal(curvature), going * now
            X += rate * direction
            residual -= rate * image
        return X

    def _times(self, V: Array) -> Array:
        """S·V."""
        return self._among @ V - self._total(lambda N: N.transposed_times(self._averaged(N, V)))

    def _averaged(self, N: _Links, V: Array) -> Array:
        """For each level of the first category, the mean over its rows of the others' values."""
        sums = N.times(V)
        return np.multiply(sums, self._inverse[N.rows], out=sums)

    def _total(self, function: Callable[[_Links], Any]) -> Any:
        return ordered_total(function, self._links)

    def _stronger_preconditioner(self) -> Operator:
        """The inverse of S if that is cheap, or else of its own diagonal."""
        budget = _BUDGET * sum(N.thin.nnz + N.full.size for N in self._links)
        merged = self._total(lambda N: [N.merged()])
        free = self._diagonal[:, 0] > 0
        shift = np.where(free, _SHIFT * self._diagonal[:, 0], 1)
        if sum(np.square(np.diff(N.thin.indptr), dtype=float).sum() for N in merged) <= budget:
            taken = ordered_total(
                lambda N: N.thin.T.tocsr() @ _scaled(self._inverse[N.rows, 0], N.thin), merged
            )
            S = _scaled(free, _scaled(free, self._among - taken).T) + sparse.diags_array(shift)
            if solve := _sparse_solver(S.tocsr(), budget):
                return solve
        self._links = merged
        own = self._diagonal - self._total(lambda N: N.thin.power(2).T @ self._inverse[N.rows])
        return partial(np.multiply, free[:, None] / (np.maximum(own, 0) + shift[:, None]))


def _links(first: _Category, others: list[_Category], weight: Array) -> list[_Links]:
    """In parts for the threads. The others come in order of falling size."""
    large = [each for each in others if not _fills(first, each)]
    full = [_table(first, each, weight) for each in others[len(large) :]]
    thin = sparse.csr_array((first.size, 0))
    if large:
        rows = np.arange(len(weight) + 1, dtype=np.int32)
        grouped = sparse.csr_array((weight, first.codes, rows), (len(weight), first.size)).tocsc()
        blocks = [
            sparse.csr_array(
                (grouped.data, each.codes[grouped.indices], grouped.indptr), (first.size, each.size)
            )
            for each in large
        ]
        thin = sparse.hstack(blocks, format="csr") if blocks[1:] else blocks[0]
    whole, beside = Sparse(thin), np.hstack([np.empty((first.size, 0)), *full])
    cuts = whole.cuts(min(len(weight) // _PART_ROWS, _PARTS))
    return [_Links(rows, whole[rows].matrix, beside[rows]) for rows in cuts]


def _among(others: list[_Category], weight: Array, diagonal: Array) -> Any:
    """The block of E among the other categories."""
    blocks: list[list[Any]] = [[None] * len(others) for _ in others]
    for j, each in enumerate(others):
        blocks[j][j] = sparse.csr_array((each.size, each.size))
    for (j, a), (k, b) in combinations(enumerate(others), 2):
        pairs = _table(a, b, weight) if _fills(a, b) else (weight, (a.codes, b.codes))
        blocks[j][k] = sparse.csr_array(pairs, (a.size, b.size))
        blocks[k][j] = blocks[j][k].T
    return sparse.block_array(blocks, format="csr") + sparse.diags_array(diagonal)


def _fills(a: _Category, b: _Category) -> bool:
    """Whether a table of all pairs of their levels is no dearer than an entry for each row."""
    return a.size * b.size <= min(2 * len(a.codes), 2**31)


def _table(a: _Category, b: _Category, weight: Array) -> Array:
    return np.bincount(a.codes * b.size + b.codes, weight, a.size * b.size).reshape(a.size, b.size)


def _sparse_solver(S: Any, budget: float) -> Operator | None:
    """By a factor within the envelope of the reverse Cuthill–McKee order, if that is narrow."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import splu

    # Levels that meet nearly all others, as years do, would widen it everywhere, so they go last.
    crowded = np.diff(S.indptr) > 10 * math.sqrt(S.shape[0])
    thin = np.flatnonzero(~crowded)
    order = np.append(thin[reverse_cuthill_mckee(S[thin][:, thin], True)], np.flatnonzero(crowded))
    S = S[order][:, order].tocsc()
    places = np.arange(len(order))
    begins = np.minimum.reduceat(S.indices, S.indptr[:-1])
    heights = np.cumsum(np.bincount(begins, minlength=len(order))) - places
    if np.square(heights, dtype=np.float64).sum() > budget:
        return None
    factor = splu(S, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    back = np.argsort(order)
    return lambda B: factor.solve(B[order])[back]


def _scaled(factors: Array, matrix: Any) -> Any:
    return sparse.diags_array(factors, dtype=np.float64) @ matrix


def _dots(A: Array, B: Array) -> Array:
    return np.einsum("ij,ij->j", A, B)


def _reciprocal(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)
