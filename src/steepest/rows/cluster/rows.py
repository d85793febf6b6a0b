"""Rows that live on the workers of a Dask cluster, and never leave them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from dask.sizeof import sizeof

from steepest.rows.base import MemoryRows, Result, Rows, drawn
from steepest.rows.block import Block, join
from steepest.rows.cluster.partitions import Partitions, in_partition
from steepest.settings import PerceptronSettings, Settings

_SERIAL = (
    "Mini-batches and the perceptron take one step after another, which a cluster cannot share "
    "out. Use LinearRegressor or LinearClassifier (--method auto), or GDRegressor or GDClassifier "
    "with no batch_size (--method gd)."
)


def refuse_serial(settings: Settings) -> None:
    """Refuse a method that goes row by row, before any row is read for it."""
    if isinstance(settings, PerceptronSettings) or getattr(settings, "batch_size", None):
        raise ValueError(_SERIAL)


class Extent(NamedTuple):
    """What the client knows of a partition."""

    n_rows: int = 0
    n_columns: int = 0
    n_values: int = 0
    sparse: bool = False

    @classmethod
    def of(cls, blocks: Sequence[Block]) -> "Extent":
        if not blocks:
            return cls()
        n_values = sum(block.n_values for block in blocks)
        return cls(sum(map(len, blocks)), blocks[0].n_columns, n_values, blocks[0].X.sparse)


@dataclass(eq=False)
class ClusterRows(Rows):
    """A list of blocks in each partition, none if it is empty. A pass is a task for each."""

    partitions: Partitions[list[Block]]
    n_rows: int
    n_columns: int
    n_values: int
    sparse: bool

    @classmethod
    def of(cls, partitions: Partitions[list[Block]], extents: Sequence[Extent] = ()) -> Self:
        """The rows of partitions that count from 0. It takes a pass to do without `extents`."""
        extents = extents or partitions.map(Extent.of).gathered()
        kinds = {(each.n_columns, each.sparse): k for k, each in enumerate(extents) if each.n_rows}
        if len(kinds) != 1:
            found = " and ".join(
                f"partition {k} has {n_columns} {'sparse' if sparse else 'dense'} columns"
                for (n_columns, sparse), k in kinds.items()
            )
            raise ValueError(f"X needs rows, all of one kind, but {found or 'it is empty'}.")
        [(n_columns, sparse)] = kinds
        *starts, n_rows = accumulate((each.n_rows for each in extents), initial=0)
        n_values = sum(each.n_values for each in extents)
        return cls(partitions.map(_numbered, starts), n_rows, n_columns, n_values, sparse)

    def total(self, function: Callable[[Block], Result]) -> Result:
        return self._totals(function).total()

    def pieces(self, rng: np.random.Generator | None) -> Iterator[Block]:
        raise ValueError(_SERIAL)

    def map(self, change: Callable[[Block], Block]) -> Rows:
        return replace(self, partitions=self.partitions.map(partial(_changed, change)))

    def sample(self, size: int) -> Rows:
        """It stays on the workers too, in partitions no larger than those that it comes from."""
        if size >= self.n_rows:
            return self
        share = size / self.n_rows
        draws = self._totals(partial(drawn, share)).grouped(math.floor(1 / share))
        return self.of(draws.map(_joined).kept(small=True))

    def _totals(self, function: Callable[[Block], Result]) -> Partitions:
        return self.partitions.map(partial(_total, function), range(len(self.partitions)))


def _numbered(blocks: list[Block], first: int) -> list[Block]:
    """The rows in new blocks, counted from `first`.

    Every task starts here, so no two of them ever share what a block has `kept`.
    """
    starts = accumulate(map(len, blocks), initial=first)
    return [replace(block, start=start) for block, start in zip(blocks, starts, strict=False)]


def _total(function: Callable[[Block], Result], blocks: list[Block], number: int) -> Result | None:
    if not blocks:
        return None
    try:
        return MemoryRows(blocks).total(function)
    except ValueError:
        # Folds and samples need a row's place in the table; a user needs that in its partition.
        with in_partition(number):
            MemoryRows(_numbered(blocks, 0)).total(function)
        raise


def _changed(change: Callable[[Block], Block], blocks: list[Block]) -> list[Block]:
    return [change(block) for block in blocks]


def _joined(blocks: list[Block] | None) -> list[Block]:
    return [join(blocks)] if blocks else []


@sizeof.register(Block)
def _sizeof(block: Block) -> int:
    """Unless it knows better, Dask takes an object for tiny: free to move, useless to spill."""
    return block.nbytes
