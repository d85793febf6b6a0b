"""The product of terms: a column for each way to take one column of each."""

import math
from functools import reduce
from itertools import product
from typing import Any, ClassVar, TypeAlias

import numpy as np

from steepest.rows.storage import Codes, side_by_side
from steepest.tables import names
from steepest.tables.formats.sheet import rows_per_batch
from steepest.tables.terms.bags import Words
from steepest.tables.terms.base import Base, Part, Typed, dense
from steepest.tables.terms.levels import Levels
from steepest.tables.terms.numbers import Curve, Numbers, Polynomial, Spline
from steepest.types import Array

Factor: TypeAlias = Numbers | Polynomial | Spline | Levels | Words

# Slopes by level are mostly zeros. Up to this many, they cost less than a sparse table would.
MOST_DENSE = 32


class Interaction(Base, frozen=True):
    """As in R, the first factor's columns change fastest. Flags of gaps take no part."""

    UNSEEN: ClassVar = "Gaps and unseen levels got the average in an interaction"

    factors: list[Factor]
    has_reference: bool = False
    """The first combination of levels has no column, since the intercept stands for it."""

    def __post_init__(self) -> None:
        if len(self.factors) < 2 or (self.has_reference and not self.of_levels):
            raise ValueError("an interaction needs two factors, and a reference needs levels")

    @property
    def shape(self) -> list[int]:
        """The number of columns that each factor brings."""
        return [
            len(each.labels) if isinstance(each, Curve) else each.width for each in self.factors
        ]

    @property
    def width(self) -> int:
        return max(math.prod(self.shape) - self.has_reference, 0)

    @property
    def stored(self) -> int:
        if self._is_dense:
            return self.width
        return math.prod(min(f.stored, n) for f, n in zip(self.factors, self.shape, strict=True))

    @property
    def _is_dense(self) -> bool:
        narrow = self.width <= MOST_DENSE and not self.of_levels
        return narrow or all(isinstance(each, Curve) for each in self.factors)

    @property
    def of_levels(self) -> bool:
        return all(isinstance(each, Levels) for each in self.factors)

    @property
    def features(self) -> list[str]:
        each = [f.labels if isinstance(f, Curve) else f.features for f in reversed(self.factors)]
        return [":".join(reversed(labels)) for labels in product(*each)][self.has_reference :]

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.factors for name in each.sources))

    @property
    def references(self) -> list[str]:
        first = [":".join(each.features[0] for each in self.factors)] if self.has_reference else []
        return first + [level for each in self.factors for level in each.references]

    def by_factor(self, coef: Array) -> Array:
        """Return the coefficients with an axis for each factor."""
        return np.append([0.0] * self.has_reference, coef).reshape(self.shape, order="F")

    def encode(self, batch: Typed) -> list[Part]:
        parts: list[Any] = [
            f.basis(batch) if isinstance(f, Curve) else f.encode(batch) for f in self.factors
        ]
        if self.of_levels:
            codes, width = reduce(_crossed, (part for [part] in parts))
            return [Codes(np.maximum(codes - self.has_reference, 0), width - self.has_reference)]
        if self._is_dense:
            return list(reduce(row_products, (np.hstack([*map(dense, p)]) for p in parts)).T)
        return [reduce(_sparse_product, (side_by_side(each).tocsr() for each in parts))]

    def averaged(self, batch: Typed) -> Array:
        each = (
            f.averaged(batch)[:, :width] for f, width in zip(self.factors, self.shape, strict=True)
        )
        return reduce(row_products, each)[:, self.has_reference :]

    def unseen(self, batch: Typed) -> Array:
        return reduce(np.logical_or, (each.unseen(batch) for each in self.factors))

    def unseen_effect(self, batch: Typed, coef: Array) -> Array:
        # A gap is filled in `encode` too, so only rows with an unseen level lack anything.
        coded = [each.unseen(batch) for each in self.factors if isinstance(each, Levels)]
        parts = batch.iter_slices(rows_per_batch(self.width))
        effects = np.vstack([self.averaged(rows) @ coef for rows in parts])
        return effects * np.any(coded, axis=0)[..., None]

    def describe(self, brief: bool = False) -> str:
        return (
            "an interaction"
            if brief
            else f"an interaction, in {names.counted(self.width, 'column')}"
        )


def _crossed(fast: Codes, slow: Codes) -> Codes:
    codes = fast.codes + fast.width * (slow.codes.astype(np.int64) - 1)
    return Codes(np.where((fast.codes > 0) & (slow.codes > 0), codes, 0), fast.width * slow.width)


def row_products(fast: Array, slow: Array) -> Array:
    """Return the Kronecker product of each row of one array with that row of the other."""
    with np.errstate(all="ignore"):  # what overflows is refused with its row
        return np.multiply(slow.T[:, None], fast.T[None], order="C").reshape(-1, len(fast)).T


def _sparse_product(fast: Any, slow: Any) -> Any:
    """`row_products` of two CSR matrices."""
    sizes = np.diff(fast.indptr)
    counts = sizes * np.diff(slow.indptr)
    starts = np.append(0, np.cumsum(counts))
    rows = np.repeat(np.arange(len(counts)), counts)
    outer, inner = np.divmod(np.arange(starts[-1]) - starts[rows], sizes[rows])
    first, second = fast.indptr[rows] + inner, slow.indptr[rows] + outer
    columns = fast.indices[first] + fast.shape[1] * slow.indices[second]
    shape = len(counts), fast.shape[1] * slow.shape[1]
    return type(fast)((fast.data[first] * slow.data[second], columns, starts), shape)
