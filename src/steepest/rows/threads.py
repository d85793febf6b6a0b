"""The thread pool that passes run on.

Blocks are fixed by the shape of the data, their results are added in order, and BLAS is held to
one thread, so no result depends on the number of threads. That number is BLAS's own, which is
how `OMP_NUM_THREADS`, threadpoolctl and joblib's limits reach us.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, reduce
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _let_go() -> None:
    """Leave BLAS's limit as it is, and let any thread change it.

    threadpoolctl reserves the limit for the thread that set it, until that thread's outermost
    `with` ends. Fits overlap, so the one that sets it need not be the one that restores it.
    """
    with _blas().limit():
        pass


class _SerialBlas:
    """Holds BLAS to one thread while any caller is inside; `width` is what it had before."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self.width = 1

    def __enter__(self) -> None:
        with self._lock:
            if self._callers == 0:
                counts = [library["num_threads"] for library in _blas().info()]
                self.width = min(counts, default=os.cpu_count() or 1)
                self._limit = _blas().limit(limits=1)
                _let_go()
            self._callers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers -= 1
            if self._callers == 0:
                self._restore()

    def _restore(self) -> None:
        self._limit.restore_original_limits()
        _let_go()

    def start_worker(self) -> None:
        """Prepare a thread of the pool. Some libraries keep a limit for each thread."""
        _this_thread.works = True
        np.seterr(all="ignore")  # Passes find overflow in their sums and name its cause.
        with self._lock:
            if self._callers:
                _blas().limit(limits=1)
                _let_go()

    def forget_other_threads(self) -> None:
        """A forked child has none of its parent's threads: no pool and no other callers."""
        _pool.cache_clear()
        if self._callers:
            self._restore()
        self._lock, self._callers = threading.Lock(), 0


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.forget_other_threads)


@cache
def _pool(width: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(width, "steepest", initializer=serial_blas.start_worker)


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on the pool, with only a few items in flight. Use it under `serial_blas`.

    A thread of the pool does the work itself, since waiting for the others could never end.
    """
    items = iter(items)
    first = list(islice(items, 2))
    width = serial_blas.width
    if len(first) < 2 or width == 1 or hasattr(_this_thread, "works"):
        yield from map(function, chain(first, items))
        return
    pending: deque[Future[Result]] = deque()
    try:
        for item in chain(first, items):
            pending.append(_pool(width).submit(function, item))
            if len(pending) > 2 * width:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def add(a: Any, b: Any) -> Any:
    """a + b, where tuples add by position, lists join, and None is nothing."""
    if a is None or b is None:
        return b if a is None else a
    return tuple(map(add, a, b)) if isinstance(a, tuple) else a + b


def ordered_total(function: Callable[[Item], Result], items: Iterable[Item]) -> Result:
    """The sum of `function` over the items, added from first to last."""
    with serial_blas, np.errstate(all="ignore"):
        return reduce(add, ordered_map(function, items))
