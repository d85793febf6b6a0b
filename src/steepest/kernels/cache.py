"""Compiled kernels on disk. This is the one place that reaches past Numba's public interface.

Numba's own cache does not notice edits to callees in other files, lets two processes that add to
one function's index mix up their entries, and fails on a damaged file. Here each compiled version
has files of its own, named after its signature and all the source that it can reach.

That takes `FunctionCache` and a dispatcher's `_cache`, which is why pyproject.toml bounds Numba's
version. Where either is gone, kernels are compiled in every process.
"""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from types import FunctionType
from typing import Any

import numba


@cache
def _source(module: str) -> tuple[str, list[str]]:
    """A module's source, and the loaded modules of its own package or ours that it imports."""
    source = inspect.getsource(sys.modules[module])
    names = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = "." * node.level + (node.module or "")
            origin = resolve_name(origin, sys.modules[module].__package__)
            for alias in node.names:
                inner = f"{origin}.{alias.name}"
                names.append(inner if inner in sys.modules else origin)
    packages = {name.partition(".")[0] for name in (module, __name__)}
    return source, [name for name in names if name.partition(".")[0] in packages]


def reachable_source(*modules: str) -> str:
    """The source of these modules and of all that they import, directly or not."""
    reached, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) not in reached:
            reached.add(module)
            waiting += _source(module)[1]
    return "".join(_source(module)[0] for module in sorted(reached))


def _defining_modules(numba_types: Any) -> Iterator[str]:
    """Where the classes of named tuples among these types come from. A loss brings its code so."""
    for numba_type in numba_types:
        if isinstance(numba_type, numba.types.BaseNamedTuple):
            ancestors = numba_type.instance_class.__mro__
            yield from (each.__module__ for each in ancestors if each.__module__ != "builtins")
        if isinstance(numba_type, numba.types.BaseTuple):
            yield from _defining_modules(numba_type)


class _Store:
    """What a dispatcher asks of its cache. A failure here only costs a compilation."""

    cache_path = None

    def __init__(self, function: FunctionType) -> None:
        self._function = function
        # Read at import: by the time of the first call, an upgrade may have replaced the files.
        reachable_source(function.__module__)

    def _entry(self, signature: Any) -> Any:
        from numba.core.caching import FunctionCache

        function = self._function
        source = reachable_source(function.__module__, *_defining_modules(signature))
        key = hashlib.sha256(f"{source}{signature}{numba.config.BOUNDSCHECK}".encode())
        namesake = FunctionType(function.__code__, function.__globals__)
        namesake.__qualname__ = f"{function.__name__}_{key.hexdigest()[:16]}"
        return FunctionCache(namesake)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # Unpickling a damaged file can raise anything.
            return self._entry(signature).load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # No folder is writable, the disk is full, or there is no source.
            entry = self._entry(signature)
            entry.flush()
            entry.save_overload(signature, compiled)


def keep_on_disk(dispatcher: Any) -> Any:
    """Let a dispatcher load what earlier processes compiled, and keep what it compiles."""
    with suppress(OSError):  # Installed without source.
        dispatcher._cache = _Store(dispatcher.py_func)
    return dispatcher
