"""All the rows of a problem, wherever they live."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

import numpy as np

from steepest.rows.block import Block, join
from steepest.rows.threads import add, ordered_total
from steepest.types import Array, Matrix

Result = TypeVar("Result")

# Below this many values, handing a block to a thread costs as much as reading it.
_SMALLEST_BLOCK = 2**18
# Above this many, a block keeps Ctrl-C waiting and leaves threads idle at the end of a pass.
_LARGEST_BLOCK = 2**23
_BLOCKS_WANTED = 8


class Rows(ABC):
    """Rows as blocks. A new place for rows to live is a subclass of this, and nothing else."""

    n_rows: int
    n_columns: int
    n_values: int
    sparse: bool

    @abstractmethod
    def total(self, function: Callable[[Block], Result]) -> Result:
        """Apply `function` to each block and add the results in a fixed order.

        See `threads.add` for what adding means. The function must survive pickling.
        """

    @abstractmethod
    def pieces(self, rng: np.random.Generator | None) -> Iterator[Block]:
        """Every row once, in blocks as large as memory allows, for methods that go row by row.

        With `rng`, each piece is drawn from all over the table; without, they come in order.
        """

    def glance(self, function: Callable[[Block], Result]) -> Result:
        """`total` for a function that reads few of a block's rows, and is not worth any thread."""
        return self.total(function)

    def map(self, change: Callable[[Block], Block]) -> "Rows":
        """The same rows with each block changed, in its weights for example."""
        return _Changed(self, change)

    def map_to_dense(self, change: Callable[[Block], Block], n_columns: int) -> "Rows":
        """`map`, for a change that gives every block so many dense columns."""
        rows = self.map(change)
        rows.n_columns, rows.n_values, rows.sparse = n_columns, rows.n_rows * n_columns, False
        return rows

    def with_columns(self, columns: Array) -> "Rows":
        rows = self.map(partial(Block.with_columns, columns=columns))
        rows.n_columns = len(columns)
        return rows

    def for_outputs(self, outputs: int) -> "Rows":
        """The same rows, in blocks that suit a model with so many scores for each."""
        return self

    def sample(self, size: int) -> "Rows":
        """About `size` rows, the same ones every time, brought into memory."""
        if size >= self.n_rows:
            return self
        return MemoryRows([join(self.total(partial(drawn, size / self.n_rows)))])


class MemoryRows(Rows):
    """Rows in this process's memory, cut into views for the threads."""

    def __init__(self, blocks: Sequence[Block], outputs: int = 1) -> None:
        self._given = blocks
        self.blocks = [
            part
            for block in blocks
            for part in block.split(_block_count(block, outputs, len(blocks)))
        ]
        self.n_rows = sum(map(len, blocks))
        self.n_columns = blocks[0].n_columns
        self.n_values = sum(block.n_values for block in blocks)
        self.sparse = blocks[0].X.sparse

    @classmethod
    def of(cls, X: Matrix, y: Array, weight: Array | None = None, **more: Any) -> "MemoryRows":
        """The rows of one `Block`, which `more` may give an offset and clusters."""
        return cls([Block(X, y, weight, **more)])

    def total(self, function: Callable[[Block], Result]) -> Result:
        if len(self.blocks) == 1:
            return function(self.blocks[0])
        return ordered_total(function, self.blocks)

    def glance(self, function: Callable[[Block], Result]) -> Result:
        return reduce(add, map(function, self._given))

    def pieces(self, rng: np.random.Generator | None) -> Iterator[Block]:
        yield self._whole

    def map(self, change: Callable[[Block], Block]) -> Rows:
        changed = [change(block) for block in self._given]
        return self if changed == list(self._given) else MemoryRows(changed)

    def for_outputs(self, outputs: int) -> Rows:
        return MemoryRows(self._given, outputs) if outputs > 2 else self

    @cached_property
    def _whole(self) -> Block:
        return join(self._given)


class _Changed(Rows):
    def __init__(self, rows: Rows, change: Callable[[Block], Block]) -> None:
        self._rows, self._change = rows, change
        self.n_rows, self.n_columns = rows.n_rows, rows.n_columns
        self.n_values, self.sparse = rows.n_values, rows.sparse

    def total(self, function: Callable[[Block], Result]) -> Result:
        return self._rows.total(partial(_after, self._change, function))

    def pieces(self, rng: np.random.Generator | None) -> Iterator[Block]:
        return map(self._change, self._rows.pieces(rng))


def _block_count(block: Block, outputs: int, among: int) -> int:
    """One, or an even number, for one `among` so many blocks. It never depends on the machine, so
    neither do the sums."""
    work = block.n_values + len(block)
    most = work // block.X.least_part
    wanted = min(work * outputs // _SMALLEST_BLOCK, _BLOCKS_WANTED // among)
    count = min(max(wanted, work // _LARGEST_BLOCK), max(most, 2 // among))
    return max(count - count % 2, 1)


def _after(change: Callable[[Block], Block], function: Callable, block: Block) -> Any:
    return function(change(block))


def drawn(share: float, block: Block) -> list[Block]:
    """One row from each stretch of 1/share rows, which costs nothing for the rows passed over."""
    count = max(round(share * len(block)), 1)
    jitter = np.random.default_rng(block.start).random(count)
    return [block[((np.arange(count) + jitter) * (len(block) / count)).astype(np.intp)]]
