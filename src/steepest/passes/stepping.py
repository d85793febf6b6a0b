"""Taking the row-by-row kernel through rows in any storage and in any order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from steepest.kernels import draws, steps
from steepest.kernels.layouts import frozen
from steepest.kernels.products import Target
from steepest.kernels.steps import Periodic, Schedule
from steepest.objective.families import Family
from steepest.objective.standardizer import Standardizer
from steepest.rows.base import MemoryRows
from steepest.rows.block import Block
from steepest.rows.standardized import Folding
from steepest.rows.storage.dense import row_major
from steepest.rows.threads import ordered_map
from steepest.types import Array

__all__ = ["Periodic", "Schedule", "Stepper", "row_numbers", "shuffle"]

# Kernels ignore Ctrl-C, so each call gets a small fraction of a second's work.
_VALUES_A_CALL = 2**24
# Rows that cannot be read in place are gathered, a few such lots at a time.
_VALUES_GATHERED = 2**18


def row_numbers(piece: Block) -> Array:
    return np.arange(len(piece), dtype=np.uint32 if len(piece) < 2**32 else np.int64)


def shuffle(order: Array, rng: np.random.Generator | None) -> Array:
    if rng is not None:
        draws.shuffle(order, int(rng.integers(2**63)))
    return order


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
        self._scaling = steps.Scaling(Folding(frame, sparse).shift, frame.inverse, m_square)

    def walk(
        self, piece: Block, order: Array, theta: Array, schedule: Schedule, periodic: Periodic
    ) -> int:
        """Change θ by the steps for the rows in `order`; return how many of them moved it.

        A second half of θ is the running sum if the schedule has a clock, or else the anchor.
        """
        work, updates = self._work(theta, min(schedule.batch, len(order))), 0
        anchored = len(theta) > self._outputs and schedule.clock < 0
        anchor = np.empty_like(work.z) if anchored else None
        for block, X, lot in self._lots(piece, order, schedule.batch, periodic):
            updates += steps.take_steps(
                X,
                self._target(block),
                frozen(block.weight),
                lot,
                self._scaling,
                self._m,
                self._loss,
                schedule,
                periodic,
                work,
                anchor,
            )
            schedule = schedule._replace(
                rate=schedule.rate - schedule.fall * (len(lot) // schedule.batch),
                clock=schedule.clock + len(lot) if schedule.clock >= 0 else -1,
            )
        return updates

    def ascend(
        self, piece: Block, order: Array, theta: Array, slopes: Array, gain: float, intercept: bool
    ) -> float:
        """An epoch of `kernels.steps.ascend`, on a piece that can be read in place."""
        work, norms = self._work(theta, 1), self._evened(piece).weight
        mismatch = steps.ascend(
            self._by_row(piece),
            self._target(piece),
            frozen(piece.weight),
            order,
            self._scaling,
            self._m,
            self._loss,
            norms,
            gain,
            intercept,
            work,
            slopes,
        )
        if self._m is not None:
            theta[:, 1:] += work.along[:, None] * self._m
        return mismatch

    def reads_in_place(self, piece: Block) -> bool:
        return self._by_row(piece) is not None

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

    def _work(self, theta: Array, batch: int) -> steps.Work:
        overlap = np.zeros(len(theta)) if self._m is None else theta[:, 1:] @ self._m
        return steps.Work(
            theta, np.zeros(len(theta)), overlap, *np.empty((2, self._outputs, batch))
        )

    def _target(self, block: Block) -> Target:
        frame = self._frame
        return Target(frozen(block.y), frame.y_mean, 1 / frame.y_scale, frozen(block.offset))

    def _fill_norms(self, block: Block) -> None:
        for part in [block] if block.X.sparse else block.parts():
            X = self._by_row(part) or row_major(part.dense())
            steps.inverse_norms(X, self._scaling, self._m, part.weight)

    def _by_row(self, block: Block) -> Any:
        return block.X.by_row(self._scaling.shift)

    def _lots(
        self, piece: Block, order: Array, batch: int, periodic: Periodic
    ) -> Iterator[tuple[Block, Any, Array]]:
        """Whole batches of the order, each lot with a block and layout that it indexes."""
        X = self._by_row(piece)
        cost = piece.n_values / len(piece) + 1
        if X is not None:
            cost = self._outputs * (cost + piece.n_columns / (periodic.period * batch))
        size = batch * max(int((_VALUES_A_CALL if X else _VALUES_GATHERED) / cost / batch), 1)
        lots = (order[first : first + size] for first in range(0, len(order), size))
        if X is not None:
            return ((piece, X, lot) for lot in lots)
        return ordered_map(partial(_gathered, piece), lots)


def _gathered(piece: Block, lot: Array) -> tuple[Block, Any, Array]:
    beside = {name: values[lot] for name, values in piece.row_values().items()}
    block = Block(piece.X.gathered(lot), **beside)
    return block, row_major(block.dense()), row_numbers(block)
