"""A list whose items live on Dask's workers, and the sum of a function over it.

Tasks change nothing that they are given, so Dask is free to repeat, move or spill any of them.
Bad input travels as a result, not as a failed task: the user hears of the first mistake in the
table, whichever worker is quickest, and no worker logs a traceback.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, TypeVar
from uuid import uuid4

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from steepest.rows.cluster.connection import on_cluster
from steepest.rows.threads import add, serial_blas

Item = TypeVar("Item")
Result = TypeVar("Result")

# Results that one task adds: few enough to hold as Gram matrices, and 4,096 take only four levels.
_FAN_IN = 8
_MISTAKES = (ValueError, OSError)


def _checked(result: Any) -> Any:
    if isinstance(result, _MISTAKES):
        raise result
    return result


@dataclass(frozen=True)
class Partitions(Generic[Item]):
    """Item k is `make(inputs[k])`, worked out on the worker that holds most of that input.

    An input is a plain value, a `Delayed`, or a list or tuple of inputs.
    """

    inputs: Sequence[Any]
    make: Callable[[Any], Item] = _checked

    def __len__(self) -> int:
        return len(self.inputs)

    def map(self, function: Callable[..., Result], *more: Iterable[Any]) -> "Partitions[Result]":
        """As the built-in `map`. It runs when the items are used, and adds no task."""
        inputs = list(zip(self.inputs, *more, strict=True))
        return Partitions(inputs, partial(_then, self.make, function))

    def first(self) -> "Partitions[Item]":
        return Partitions(self.inputs[:1], self.make)

    def grouped(self, size: int) -> "Partitions[Item]":
        """The sum of every `size` neighbours."""
        tasks = self.tasks()
        return Partitions([tasks[k : k + size] for k in range(0, len(tasks), size)], _sum)

    def kept(self, *, small: bool = False) -> "Partitions[Item]":
        """The same items, worked out once; see `keep`."""
        return Partitions(keep(self.tasks(), small=small))

    def total(self) -> Item:
        """The items, added on the workers by a tree that depends on their number alone."""
        tree = self
        while len(tree) > 1:
            tree = tree.grouped(_FAN_IN)
        return _checked(tree.tasks()[0].compute())

    def gathered(self) -> list[Item]:
        """The items themselves, which had better be small."""
        return self.map(_listed).total()

    def tasks(self) -> list[Delayed]:
        name, attempt = f"steepest-{uuid4().hex}", delayed(partial(_attempt, self.make))
        return [attempt(each, dask_key_name=(name, k)) for k, each in enumerate(self.inputs)]


def keep(tasks: Sequence[Delayed], *, small: bool = False) -> list[Delayed]:
    """Hold the tasks' results on the workers, which spill to disk what they have no room for.

    Dask's local schedulers cannot spill, so they work out again all that is not `small`.
    """
    return list(dask.persist(*tasks, optimize_graph=False) if small or on_cluster() else tasks)


@contextmanager
def in_partition(number: int) -> Iterator[None]:
    """Say which partition's rows an error speaks of."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None


def _attempt(make: Callable[[Any], Any], inputs: Any) -> Any:
    try:
        with serial_blas, np.errstate(all="ignore"):
            return make(inputs)
    except _MISTAKES as mistake:
        return mistake


def _then(make: Callable[[Any], Any], function: Callable[..., Any], inputs: tuple) -> Any:
    return function(make(inputs[0]), *inputs[1:])


def _sum(results: list[Any]) -> Any:
    return reduce(add, map(_checked, results))


def _listed(item: Item) -> list[Item]:
    return [item]
