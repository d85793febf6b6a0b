"""Rows that do not fit in memory, kept in a temporary file."""

import mmap
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, Generic, Self, TypeVar

import numpy as np

from steepest.rows.base import MemoryRows, Result, Rows
from steepest.rows.block import Block, join
from steepest.rows.threads import ordered_total

Item = TypeVar("Item")

# While a piece is joined, its blocks and the piece before it are in memory too.
_PIECES_IN_MEMORY = 3
# With this many stretches of the file in a piece, a file sorted by label trains as if shuffled.
_BLOCKS_IN_A_PIECE = 64
# An array of this many bytes is mapped from the file, since filling fresh memory takes several
# times as long as a pass. Each mapping holds a file descriptor, so small arrays are read.
_MAPPED = 2**23


class Spool(Generic[Item]):
    """A list that moves to a temporary file once it outgrows `room` bytes. A context manager.

    The file has no name, so the system removes it however the process ends.
    """

    def __init__(self, room: int) -> None:
        self._room = room
        self.held = 0
        """The bytes that the items take in memory."""
        self._items: list[Item] = []
        self._offsets: list[int] = []
        self._arrays: list[list[tuple[int, int]]] = []
        """For each item in the file, the offset and the length of each array that is mapped."""
        self._file: IO[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._items.clear()
        if self._file:
            with suppress(OSError):  # on a full disk it fails again, at writing what nobody needs
                self._file.close()

    def append(self, item: Item, size: float) -> None:
        """Add an item that takes `size` bytes in memory."""
        self._items.append(item)
        self.held += int(size)
        if self._file or self.held > self._room:
            try:
                self._spill()
            except OSError as error:
                place = f"A temporary file in {tempfile.gettempdir()} (TMPDIR names another folder)"
                raise OSError(error.errno, error.strerror, place) from None

    def _spill(self) -> None:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        for item in self._items:
            self._write(self._file, item)
        self._file.flush()
        self._items.clear()
        self.held = 0

    def _write(self, file: IO[bytes], item: Item) -> None:
        large: list[memoryview] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if (values := buffer.raw()).nbytes >= _MAPPED:
                large.append(values)
            return values.nbytes < _MAPPED

        self._offsets.append(file.seek(0, os.SEEK_END))
        pickle.dump(item, file, pickle.HIGHEST_PROTOCOL, buffer_callback=stays_inside)
        self._arrays.append([])
        for values in large:
            file.write(bytes(-file.tell() % mmap.ALLOCATIONGRANULARITY))
            self._arrays[-1].append((file.tell(), values.nbytes))
            file.write(values)

    def __len__(self) -> int:
        return len(self._offsets) + len(self._items)

    def __getitem__(self, index: int) -> Item:
        if self._file is None:
            return self._items[index]
        self._file.seek(self._offsets[index])
        mapped = partial(mmap.mmap, self._file.fileno(), access=mmap.ACCESS_COPY)
        buffers = [mapped(length, offset=offset) for offset, length in self._arrays[index]]
        return pickle.load(self._file, buffers=buffers)

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))


class DiskRows(Rows):
    """Blocks in a spool, read again for each pass, with at most about `room` bytes in memory."""

    def __init__(self, blocks: Iterable[Block], spool: Spool[Block], room: int) -> None:
        self._spool = spool
        self.n_rows = self.n_values = size = 0
        piece_size = max(room // _PIECES_IN_MEMORY, 1)
        for block in blocks:
            self.n_rows += len(block)
            self.n_values += block.n_values
            self.n_columns, self.sparse = block.n_columns, block.X.sparse
            size += block.nbytes
            most = 2 * block.n_values // block.X.least_part
            for part in block.split(min(block.nbytes * _BLOCKS_IN_A_PIECE // piece_size, most)):
                spool.append(part, part.nbytes)
        self._n_pieces = min(-(-size // piece_size), len(spool))

    def total(self, function: Callable[[Block], Result]) -> Result:
        return ordered_total(function, self._spool)

    def pieces(self, rng: np.random.Generator | None) -> Iterator[Block]:
        count, numbers = self._n_pieces, np.arange(len(self._spool))
        if rng is None:
            groups = np.array_split(numbers, count)
        else:
            # Deal like cards: from each stretch of `count` blocks, every piece gets one.
            dealt = np.lexsort((rng.random(len(numbers)), numbers // count))
            groups = [dealt[first::count] for first in range(count)]
        for group in groups:
            yield join([self._spool[number] for number in group])


@dataclass(eq=False)
class RemadeRows(Rows):
    """Dense blocks that are made again for each pass, where that costs less than storing them."""

    make: Callable[[], Iterable[Block]]
    n_rows: int
    n_columns: int
    sparse = False

    def __post_init__(self) -> None:
        self.n_values = self.n_rows * self.n_columns

    def total(self, function: Callable[[Block], Result]) -> Result:
        return ordered_total(function, self.make())

    def pieces(self, rng: np.random.Generator | None) -> Iterator[Block]:
        raise NotImplementedError("Methods that go row by row need `stored` rows.")


@contextmanager
def stored(blocks: Iterable[Block], room: int) -> Iterator[Rows]:
    """The blocks as rows: in memory if they take at most `room` bytes, else on disk."""
    blocks, held, size = _coalesced(blocks), [], 0
    for block in blocks:
        held.append(block)
        size += block.nbytes
        if size > room:
            with Spool[Block](0) as spool:
                yield DiskRows(_draining(held, blocks), spool, room)
            return
    yield MemoryRows(held)


def _coalesced(blocks: Iterable[Block]) -> Iterator[Block]:
    """With sparse neighbours joined, where each alone is lighter than the sums of a pass."""
    waiting, n_values = [], 0
    for block in blocks:
        waiting.append(block)
        n_values += block.n_values + len(block)
        if not block.X.sparse or n_values >= block.X.least_part:
            whole, waiting, n_values = join(waiting), [], 0
            yield whole
    if waiting:
        yield join(waiting)


def _draining(held: list[Block], rest: Iterator[Block]) -> Iterator[Block]:
    """Both in order, letting go of each held block as it is passed on."""
    while held:
        yield held.pop(0)
    yield from rest
