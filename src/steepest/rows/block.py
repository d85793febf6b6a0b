"""A block: some consecutive rows that are in memory together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from steepest.rows.arrays import refuse_non_finite
from steepest.rows.storage import Storage, storage_of
from steepest.types import Array, Matrix

Kept = TypeVar("Kept")

# The fields of a block that hold a value for each row. They go wherever the rows go.
ROW_VALUES = ("y", "weight", "offset", "cluster")


@dataclass(eq=False)
class Block:
    """Rows X with their targets y (for classes, the class's number), and other values for each.

    `start` is the number of the first row in the whole table.
    """

    X: Storage | Matrix
    """A `Storage`; an array or a CSR matrix is put into one."""
    y: Array
    """Rows × targets if there are several, which only moments and `with_target` take."""
    weight: Array | None = None
    start: int = 0
    _: KW_ONLY
    offset: Array | None = None
    """What is added to each row's score."""
    cluster: Array | None = None
    """Rows × ways of clustering: in each way, the cluster's number in the whole table, from 0."""
    _kept: dict[Callable, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.X = storage_of(self.X)

    def __len__(self) -> int:
        return self.X.shape[0]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}}

    @property
    def n_columns(self) -> int:
        return self.X.shape[1]

    @property
    def n_values(self) -> int:
        return self.X.n_values

    @property
    def nbytes(self) -> int:
        return self.X.nbytes + sum(values.nbytes for values in self.row_values().values())

    def kept(self, make: Callable[["Block"], Kept]) -> Kept:
        """`make(block)`, made once for as long as the block stays in this process's memory.

        There a pass leaves what a later one would otherwise work out again.
        """
        if make not in self._kept:
            self._kept[make] = make(self)
        return self._kept[make]

    def row_values(self) -> dict[str, Array]:
        """Those of `ROW_VALUES` that the block has."""
        return {name: values for name in ROW_VALUES if (values := getattr(self, name)) is not None}

    def total_weight(self) -> float:
        return float(len(self) if self.weight is None else self.weight.sum())

    def __getitem__(self, rows: slice | Array) -> "Block":
        """A view of a range of rows, or a copy of the rows with the given numbers."""
        beside = {name: values[rows] for name, values in self.row_values().items()}
        skipped = rows.start if isinstance(rows, slice) else 0
        return Block(self.X[rows], start=self.start + skipped, **beside)

    def rows_of(self, part: "Block", values: Array) -> Array:
        """Of values for each of this block's rows, those for the rows of one of its parts."""
        return values[part.start - self.start :][: len(part)]

    def split(self, count: int) -> Iterator["Block"]:
        """Up to `count` views that take about equally long to read."""
        return iter([self]) if count <= 1 else map(self.__getitem__, self.X.cuts(count))

    def parts(self, width: int | None = None) -> Iterator["Block"]:
        """The block in parts whose dense form, or `width` values a row, fits the cache.

        They are half tiles, since array code holds several such arrays at once.
        """
        return self.split(self.X.tile_count(2 * (width or self.n_columns)))

    def reweighted(self, factor: Array) -> "Block":
        weight = factor if self.weight is None else factor * self.weight
        return replace(self, weight=weight.astype(np.float64, copy=False))

    def less_offset(self) -> "Block":
        """With the offset taken from the targets: to a loss of the residual, that is the same."""
        if self.offset is None:
            return self
        return replace(self, y=(self.y.T - self.offset).T, offset=None)

    def with_target(self, target: int) -> "Block":
        """With one of several targets."""
        return replace(self, y=self.y[:, target])

    def with_columns(self, columns: Array) -> "Block":
        return replace(self, X=self.X.with_columns(columns))

    def dense(self) -> Array:
        """X as an array; for sparse rows, only ever asked of a small part."""
        return self.X.dense()

    def folds(self, count: int) -> Array:
        """Each row's fold, which depends on its place in the table alone.

        Every `count` consecutive rows go to different folds, so sorted rows are spread evenly.
        The first one's fold is a hash, so periodic rows are too.
        """
        place = np.arange(self.start, self.start + len(self), dtype=np.uint64)
        mixed = place // count
        for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
            mixed *= np.uint64(multiplier)
            mixed ^= mixed >> np.uint64(30)
        return (place + mixed % count) % count

    def refuse_non_finite(self, names: Sequence[str] | None) -> None:
        refuse_non_finite(self.X, "X", self.start, names)
        refuse_non_finite(self.y, "y", self.start)


def join(blocks: Sequence[Block]) -> Block:
    """One block with the rows of all."""
    first, *rest = blocks
    if not rest:
        return first
    beside = {
        name: np.concatenate([getattr(block, name) for block in blocks])
        for name in first.row_values()
    }
    return Block(first.X.joined([block.X for block in rest]), start=first.start, **beside)
