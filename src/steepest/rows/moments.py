"""Weighted means and second moments of the columns of [X y], in forms that merge.

Each block is summed about a point of its own and merged by the parallel-variance formula, so one
pass suffices wherever the rows live, at any offset and in any units.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from steepest.objective.standardizer import NEARLY_FULL
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.rows.storage import MILD, at
from steepest.types import Array


@dataclass(frozen=True, eq=False)
class Moments:
    """The part that all forms share. `second` is about the mean, with columns divided by `unit`."""

    weight: float
    mean: Array
    mean_rest: Array
    """What rounding took from `mean`. Differences of nearly equal means need it."""
    unit: Array
    """Powers of two that keep the squares of extreme columns in range; 1 for all others."""
    second: Array

    @classmethod
    def of(cls, rows: Rows, names: Sequence[str] | None = None) -> Self:
        """One pass, which also finds any value that is not finite."""
        moments = rows.total(partial(cls.of_block, names=names))
        if moments is None:
            raise ValueError("sample_weight is zero for every row; some weight must be above zero.")
        return moments

    @classmethod
    def of_block(cls, block: Block, names: Sequence[str] | None = None) -> Self | None:
        """The moments of one block, or None if none of its rows has any weight."""
        if block.weight is not None and not block.weight.all():
            block.refuse_non_finite(names)
            if not block.weight.any():
                return None
        typical = _typical_row(block)
        shift = typical.copy()
        if block.X.sparse:
            shift[: block.n_columns] = 0
        unit = None
        # Nearly always the first try is good. Each further one mends the units or the shift.
        for _ in range(4):
            weight, offset, second = cls._sums(block, shift, unit)
            squares = cls._squares(second)
            variance = squares / weight
            if unit is None and not MILD**-2 < variance.min() <= variance.max() < MILD**2:
                unit = _units(block, shift, variance + offset**2, names)
                if unit is not None:
                    continue
            far = offset * offset > NEARLY_FULL**2 * variance
            moved = offset if unit is None else offset * unit
            mean = shift + moved
            if not far.any() or np.array_equal(mean[far], shift[far]):
                break
            # A value from the column itself makes a constant column's sums exactly zero.
            shift = np.where(far, np.where(shift == typical, mean, typical), shift)
        unit = np.ones(len(mean)) if unit is None else unit
        return cls(weight, mean, (shift - mean) + moved, unit, second)

    def __add__(self, other: Self) -> Self:
        weight = self.weight + other.weight
        heavy, light = (self, other) if self.weight >= other.weight else (other, self)
        apart = (light.mean - heavy.mean) + (light.mean_rest - heavy.mean_rest)
        moved = heavy.mean_rest + apart * (light.weight / weight)
        mean = heavy.mean + moved
        share = np.sqrt(light.weight * (heavy.weight / weight))
        unit = _unit_for(np.maximum(np.maximum(self.scale, other.scale), np.abs(apart)))
        second = self._merge(self._in(unit), other._in(unit), share * (apart / unit))
        return type(self)(weight, mean, (heavy.mean - mean) + moved, unit, second)

    @cached_property
    def scale(self) -> Array:
        """Population standard deviations."""
        return np.sqrt(np.maximum(self._squares(self.second), 0) / self.weight) * self.unit

    def as_fitted(self, intercept: bool) -> Self:
        """For a model with no intercept, the moments about zero: `scale` is then the RMS."""
        if intercept:
            return self
        unit = _unit_for(np.maximum(self.scale, np.abs(self.mean)))
        second = self._in(unit)
        second = self._merge(second, second * 0, np.sqrt(self.weight) * (self.mean / unit))
        zero = np.zeros(len(unit))
        return replace(self, mean=zero, mean_rest=zero, unit=unit, second=second)

    def with_columns(self, columns: Array) -> Self:
        """Those of some of the columns of [X y]."""
        mean, rest, unit = (values[columns] for values in (self.mean, self.mean_rest, self.unit))
        return type(self)(self.weight, mean, rest, unit, self._take(self.second, columns))

    def standardized(self, scale: Array) -> Array:
        """`second` for columns divided by `scale`, and for weights that sum to 1."""
        return self._rescale(self.second, self.unit / scale / np.sqrt(self.weight))

    def _in(self, unit: Array) -> Array:
        if np.array_equal(unit, self.unit):
            return self.second
        return self._rescale(self.second, np.where(self.scale > 0, self.unit / unit, 0))

    @staticmethod
    def _sums(block: Block, shift: Array, unit: Array | None) -> tuple[float, Array, Array]:
        """Total weight, and the mean and the centred second moments of ([X y] − shift)/unit."""
        raise NotImplementedError

    @staticmethod
    def _squares(second: Array) -> Array:
        raise NotImplementedError

    @staticmethod
    def _rescale(second: Array, factor: Array) -> Array:
        raise NotImplementedError

    @staticmethod
    def _take(second: Array, columns: Array) -> Array:
        return second[..., columns]

    @staticmethod
    def _merge(a: Array, b: Array, row: Array) -> Array:
        """The second moments of the rows of a and of b, and of one row more."""
        raise NotImplementedError


class Variances(Moments):
    """Each column's sum of squares: O(d) a row."""

    @staticmethod
    def _sums(block: Block, shift: Array, unit: Array | None) -> tuple[float, Array, Array]:
        weight, y = block.total_weight(), block.y - shift[-1:]
        if unit is not None:
            y /= unit[-1]
        weighted = y if block.weight is None else y * block.weight
        sums, squares = np.empty((2, len(shift)))
        sums[:-1], squares[:-1] = block.X.column_sums(
            shift[:-1], at(unit, np.s_[:-1]), block.weight
        )
        sums[-1], squares[-1] = weighted.sum(), np.dot(weighted, y)
        offset = sums / weight
        return weight, offset, squares - offset * sums

    @staticmethod
    def _squares(second: Array) -> Array:
        return second

    @staticmethod
    def _rescale(second: Array, factor: Array) -> Array:
        return second * factor * factor

    @staticmethod
    def _merge(a: Array, b: Array, row: Array) -> Array:
        return a + b + row * row


class Gram(Moments):
    """All products of two columns. Quick, but it squares the condition number."""

    @staticmethod
    def _sums(block: Block, shift: Array, unit: Array | None) -> tuple[float, Array, Array]:
        gram = block.X.gram(shift, unit, block.weight, block.y)
        weight, sums = float(gram[0, 0]), gram[0, 1:]
        offset = sums / weight
        return weight, offset, gram[1:, 1:] - offset[:, None] * sums

    @staticmethod
    def _squares(second: Array) -> Array:
        return second.diagonal()

    @staticmethod
    def _rescale(second: Array, factor: Array) -> Array:
        return second * factor * factor[:, None]

    @staticmethod
    def _take(second: Array, columns: Array) -> Array:
        return second.take(columns, axis=0).take(columns, axis=1)

    @staticmethod
    def _merge(a: Array, b: Array, row: Array) -> Array:
        merged = row[:, None] * row
        merged += a
        merged += b
        return merged


class Triangle(Moments):
    """An R with RᵀR the Gram matrix, by reflections, which lose no digits.

    It is the triangle of a QR decomposition once there are more rows than columns.
    """

    @staticmethod
    def _sums(block: Block, shift: Array, unit: Array | None) -> tuple[float, Array, Array]:
        root = np.zeros((0, len(shift) + 1))
        for _, tile in block.X.tiles(shift, unit, block.weight, block.y):
            root = _stacked_root(root, tile)
        # One reflection gathers the column of ones in the first row, and so centres the others.
        ones, rest = root[:, 0], root[:, 1:]
        offset, length = ones @ rest / (ones @ ones), np.copysign(np.linalg.norm(ones), ones[0])
        centred = rest[1:]
        centred -= np.outer(ones[1:] / (length + ones[0]), length * offset + rest[0])
        return block.total_weight(), offset, centred

    @staticmethod
    def _squares(second: Array) -> Array:
        return np.einsum("ij,ij->j", second, second)

    @staticmethod
    def _rescale(second: Array, factor: Array) -> Array:
        return second * factor

    @staticmethod
    def _merge(a: Array, b: Array, row: Array) -> Array:
        return _stacked_root(a, b, row)


def _stacked_root(*rows: Array) -> Any:
    stacked = np.vstack(rows)
    return np.linalg.qr(stacked, mode="r") if len(stacked) > stacked.shape[1] else stacked


def _typical_row(block: Block) -> Array:
    """In each column of [X y], the middle one of three values that have weight."""
    live = range(len(block)) if block.weight is None else np.flatnonzero(block.weight)
    three = block[np.array([live[0], live[len(live) // 2], live[-1]])]
    a, b, c = np.concatenate([three.dense(), three.y.reshape(3, -1)], axis=1, dtype=np.float64)
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def _units(block: Block, shift: Array, squares: Array, names: Sequence[str] | None) -> Array | None:
    """Units for the columns whose mean squares about `shift` overflowed or vanished, if any did."""
    if not np.isfinite(squares).all():
        block.refuse_non_finite(names)
    suspect = np.flatnonzero(~((squares > MILD**-2) & (squares < MILD**2)))
    columns = suspect[suspect < block.n_columns]
    if block.weight is not None and not block.weight.all():
        live = np.flatnonzero(block.weight)
    else:
        live = slice(None)  # type: ignore[assignment]
    reach = np.zeros(len(shift))
    reach[block.n_columns :] = np.abs(block.y[live] - shift[block.n_columns :]).max(axis=0)
    if len(columns):
        reach[columns] = block.X.reach(columns, shift, live)
    unit = _unit_for(reach)
    return None if (unit == 1).all() else unit


def _unit_for(size: Array) -> Array:
    mild = (size == 0) | ((size > 1 / MILD) & (size < MILD))
    return np.where(mild, 1, np.ldexp(0.5, np.frexp(size)[1]))
