"""Taking the row-by-row kernel through rows in any storage and in any order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from steepest.kernels import draws
from steepest.kernels.iterate import Examples, Iterate, Scaling, inverse_norms
from steepest.kernels.layouts import frozen
from steepest.kernels.products import Target
from steepest.kernels.steps import Schedule, Variant, take_steps
from steepest.objective.families import Family
from steepest.objective.penalties import Penalty
from steepest.objective.standardizer import Standardizer
from steepest.rows.base import MemoryRows, Rows
from steepest.rows.block import Block
from steepest.rows.standardized import Folding
from steepest.rows.storage.dense import row_major
from steepest.rows.threads import ordered_map
from steepest.types import Array

# Kernels ignore Ctrl-C, so each call gets a small fraction of a second's work.
_VALUES_A_CALL = 2**24
# Rows that cannot be read in place are gathered, a few such lots at a time.
_VALUES_GATHERED = 2**18
# Terms that touch every weight wait until the rows have cost this many times as much.
_AMORTIZE = 8


def row_numbers(piece: Block) -> Array:
    return np.arange(len(piece), dtype=np.uint32 if len(piece) < 2**32 else np.int64)


def shuffle(order: Array, rng: np.random.Generator | None) -> Array:
    if rng is not None:
        draws.shuffle(order, int(rng.integers(2**63)))
    return order


def as_rows(penalty: Penalty) -> Array:
    """The penalty as the loop takes it."""
    unbounded = np.tile([[-math.inf], [math.inf]], len(penalty.l1))
    return np.vstack(
        [penalty.l1, penalty.l2, unbounded if penalty.bounds is None else penalty.bounds]
    )


def amortized_period(rows: Rows, batch: int) -> int:
    """After how many steps it costs little to touch every weight."""
    return math.ceil(_AMORTIZE * (rows.n_columns + 1) / (batch * (rows.n_values / rows.n_rows + 1)))


@dataclass
class _Evened:
    """A piece with the weights 1/(1 + ‖row‖²), for rows standardized by `frame`."""

    block: Block
    frame: Standardizer | None = None

    @classmethod
    def of(cls, piece: Block) -> "_Evened":
        return cls(replace(piece, weight=np.empty(len(piece), np.float32)))


class Stepper:
    """Steps for one loss, on rows standardized by `frame`."""

    def __init__(self, frame: Standardizer, loss: Family, outputs: int, sparse: bool) -> None:
        self._frame, self._loss, self._outputs = frame, loss, outputs
        self._m = frame.sparse_centring[1] * frame.inverse if sparse else None
        m_square = 0.0 if self._m is None else float(self._m @ self._m)
        self._scaling = Scaling(Folding(frame, sparse).shift, frame.inverse, self._m, m_square)

    def walk(
        self, piece: Block, order: Array, theta: Array, schedule: Schedule, variant: Variant
    ) -> int:
        """Change θ by the steps for the rows in `order`; return how many of them had a gradient."""
        iterate, updates = self._iterate(theta, min(schedule.batch, len(order))), 0
        for examples in self._lots(piece, order, schedule.batch, variant):
            updates += take_steps(examples, self._loss, schedule, iterate, *variant)
            steps = len(examples.order) // schedule.batch
            rate = schedule.rate - schedule.fall * steps
            schedule = schedule._replace(rate=rate, taken=schedule.taken + steps)
        return updates

    def by_importance(self, piece: Block, jitter: float) -> tuple[Block, Array, float]:
        """As many rows as the piece has, drawn in proportion to weight × (1 + ‖row‖²).

        Returns the piece with the weights 1/(1 + ‖row‖²), the rows drawn, and the sum of those
        proportions.
        """
        evened, order = self._evened(piece), row_numbers(piece)
        total = draws.draw_by_importance(frozen(piece.weight), evened.weight, jitter, order)
        return evened, order, total

    def _evened(self, piece: Block) -> Block:
        evened = piece.kept(_Evened.of)
        if evened.frame is not self._frame:
            MemoryRows([evened.block]).total(self._fill_norms)
            evened.frame = self._frame
        return evened.block

    def _iterate(self, theta: Array, batch: int) -> Iterate:
        overlap = np.zeros(len(theta)) if self._m is None else theta[:, 1:] @ self._m
        return Iterate(theta, np.zeros(len(theta)), overlap, *np.empty((2, self._outputs, batch)))

    def _examples(self, block: Block, X: Any, order: Array) -> Examples:
        frame = self._frame
        target = Target(frozen(block.y), frame.y_mean, 1 / frame.y_scale, frozen(block.offset))
        return Examples(X, target, frozen(block.weight), order, self._scaling)

    def _fill_norms(self, block: Block) -> None:
        for part in [block] if block.X.sparse else block.parts():
            X = self._by_row(part) or row_major(part.dense())
            inverse_norms(X, self._scaling, self._m, part.weight)

    def _by_row(self, block: Block) -> Any:
        return block.X.by_row(self._scaling.shift)

    def _lots(self, piece: Block, order: Array, batch: int, variant: Variant) -> Iterator[Examples]:
        """The order in lots of whole batches."""
        X, cost = self._by_row(piece), piece.n_values / len(piece) + 1
        if X is not None:
            period = (
                1 if variant.updated else variant.periodic.period if variant.periodic else math.inf
            )
            cost = self._outputs * (cost + piece.n_columns / (period * batch))
        size = batch * max(int((_VALUES_A_CALL if X else _VALUES_GATHERED) / cost / batch), 1)
        lots = (order[first : first + size] for first in range(0, len(order), size))
        if X is not None:
            return (self._examples(piece, X, lot) for lot in lots)
        return ordered_map(partial(self._gathered, piece), lots)

    def _gathered(self, piece: Block, lot: Array) -> Examples:
        beside = {name: values[lot] for name, values in piece.row_values().items()}
        block = Block(piece.X.gathered(lot), **beside)
        return self._examples(block, row_major(block.dense()), row_numbers(block))
