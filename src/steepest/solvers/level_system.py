"""Solving E·X = B, where E is the weighted Gram matrix of the levels of some categories.

A category's own block of E is diagonal, so the largest is eliminated exactly. On the Schur
complement S that it leaves, conjugate gradients end in a few steps if the levels are well mixed.
If they are not, the graph that rows make between them is thin, and S has a cheap sparse factor.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial
from itertools import combinations
from typing import Any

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
# A product is shared among threads in this many parts, if each gets enough values.
_PARTS, _PART_VALUES = 4, 2**17
_MOST_STEPS = 5000
# Rounding makes a singular system slightly inconsistent, and steps beyond that only do harm. So
# within this factor of the goal, a squared residual that has grown so many times ends them.
_NEARLY, _GROWN = 1e8, 4

Operator = Callable[[Array], Array]


class LevelSystem:
    """`diagonal` is E's, for all levels of one category after another, which begin at `starts`. A
    level with 0 there stays at 0. Several categories need each row's `codes` and `weight` too."""

    def __init__(self, diagonal: Array, starts: Array, codes: Array, weight: Array) -> None:
        starts = starts.astype(np.intp)
        first, *others = np.argsort(-np.diff(starts), kind="stable")
        self._first = slice(starts[first], starts[first + 1])
        self._others = np.delete(np.arange(len(diagonal)), self._first)
        self._inverse = _reciprocal(diagonal[self._first, None])
        self._diagonal = diagonal[self._others, None]
        self._precondition: Operator = partial(np.multiply, _reciprocal(self._diagonal))
        self._patient = False
        if others:
            begins = np.where(starts < starts[first], starts, starts - len(self._inverse))
            levels = [codes[:, j].astype(np.int32) + np.int32(begins[j]) for j in others]
            shape = len(self._inverse), len(self._others)
            self._links = _links(codes[:, first], levels, weight, shape)
            self._among = _among(levels, weight, self._diagonal[:, 0])

    def solve(self, B: Array, tolerance: Array) -> Array:
        """Each column's residual r ends with Σ r²/diagonal below its `tolerance` squared."""
        X = np.empty(B.shape)
        own = np.multiply(B[self._first], self._inverse, out=X[self._first])
        if len(self._others):
            reduced = B[self._others] - self._total(lambda rows, N: N.T @ own[rows])
            X[self._others] = found = self._conjugate_gradients(reduced, tolerance**2)

            def substitute(rows: slice, N: Any) -> None:
                own[rows] -= self._inverse[rows] * (N @ found)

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
        return self._among @ V - self._total(lambda rows, N: N.T @ (self._inverse[rows] * (N @ V)))

    def _total(self, function: Callable[[slice, Any], Any]) -> Any:
        return ordered_total(lambda part: function(*part), self._parts)

    @cached_property
    def _parts(self) -> list[tuple[slice, Any]]:
        whole = Sparse(self._links)
        cuts = whole.cuts(min(whole.n_values // _PART_VALUES, _PARTS))
        return [(rows, whole[rows].matrix) for rows in cuts]

    def _stronger_preconditioner(self) -> Operator:
        """The inverse of S if that is cheap, or else of its own diagonal."""
        N, budget = self._links, _BUDGET * self._links.nnz
        N.sum_duplicates()
        del self._parts
        free = self._diagonal[:, 0] > 0
        shift = np.where(free, _SHIFT * self._diagonal[:, 0], 1)
        if np.square(np.diff(N.indptr), dtype=np.float64).sum() <= budget:
            taken = self._total(lambda rows, N: N.T.tocsr() @ _scaled(self._inverse[rows, 0], N))
            S = _scaled(free, _scaled(free, self._among - taken).T) + sparse.diags_array(shift)
            if solve := _sparse_solver(S.tocsr(), budget):
                return solve
        own = self._diagonal[:, 0] - N.power(2).T @ self._inverse[:, 0]
        return partial(np.multiply, (free / (np.maximum(own, 0) + shift))[:, None])


def _links(first: Array, levels: list[Array], weight: Array, shape: tuple[int, int]) -> Any:
    """The block of E between the first category and the others, with an entry for each row."""
    rows = np.arange(len(first) + 1, dtype=np.int32)
    grouped = sparse.csr_array((weight, first, rows), (len(first), shape[0])).tocsc()
    columns = np.column_stack([each[grouped.indices] for each in levels]).ravel()
    starts = grouped.indptr * (np.int32 if len(columns) < 2**31 else np.int64)(len(levels))
    return sparse.csr_array((np.repeat(grouped.data, len(levels)), columns, starts), shape)


def _among(levels: list[Array], weight: Array, diagonal: Array) -> Any:
    """The block of E among the other categories, which come in order of falling size."""
    block = sparse.diags_array(diagonal, format="csr")
    for larger, smaller in combinations(levels, 2):
        pairs = sparse.csr_array((weight, (larger, smaller)), block.shape)
        block = block + pairs + pairs.T
    return block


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
