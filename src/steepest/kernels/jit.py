"""How kernels are compiled, and the few operations on memory and sums that they need.

Under `NUMBA_DISABLE_JIT=1` the same code runs as plain Python, slowly.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, overload, register_jitable

from steepest.kernels.cache import keep_on_disk

# Kernels allocate nothing, so they can do without reference counts, which cost more than a short
# row. Only fused multiply-adds are allowed everywhere: NaN stays visible, and centring exact.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}
_INLINED = {**_OPTIONS, "forceinline": True}

helper = register_jitable(**_INLINED)
"""Marks a function that kernels call. It stays an ordinary function for Python callers."""


def kernel(function: Callable) -> Any:
    """Compile `function` on first use for each set of argument types, and keep it on disk."""
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)
    return keep_on_disk(numba.njit(nogil=True, **_OPTIONS)(function))


def specialized(dispatcher: Any, *examples: Any) -> Any:
    """A kernel for arguments of exactly the examples' types, which it does not check.

    Choosing among compiled versions takes longer than learning from one row.
    """
    if numba.config.DISABLE_JIT:
        return dispatcher
    return dispatcher.compile(tuple(map(numba.typeof, examples)))


def by_type(stub: Any) -> Callable[[Callable], Callable]:
    """Registers a function that picks, from the argument types, what `stub` compiles to."""

    def register(choose: Callable) -> Callable:
        def interpreted(*arguments: Any) -> Any:
            return choose(*map(numba.typeof, arguments))(*arguments)

        if numba.config.DISABLE_JIT:
            stub.__globals__[stub.__name__] = interpreted
        return overload(stub, jit_options=_INLINED, strict=False)(choose)

    return register


@register_jitable(**{**_INLINED, "fastmath": {"reassoc", "contract", "nsz"}})
def accumulate(total: float, term: float) -> float:
    """total + term, in a sum that may be taken in any order and so runs in vector registers."""
    return np.float64(total) + np.float64(term)


@register_jitable(**{**_INLINED, "_nrt": True})  # Numba returns arrays only where it counts them.
def array_at(address: int, like: Any) -> Any:
    """The array at an address, with the type and the bounds of `like`."""
    return numba.carray(_pointer(address), len(like), like.dtype)


def _pointer(address: int) -> Any:
    return ctypes.c_void_p(int(address))


@intrinsic
def _as_pointer(context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(numba.types.int64), emit


overload(_pointer, strict=False)(lambda address: lambda address: _as_pointer(address))


def prefetch(array: Any, index: Any) -> None:
    """Start loading array[index] into the cache. An index past the end does no harm."""


@overload(prefetch, jit_options=_INLINED, strict=False)
def _prefetch(array: Any, index: Any) -> Any:
    size = array.dtype.bitwidth // 8
    return lambda array, index: _prefetch_at(np.intp(array.ctypes.data) + np.intp(index) * size)


@intrinsic
def _prefetch_at(context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, int32 = ir.IntType(8).as_pointer(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        hint = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape)
        for_reading, keep_close, data_cache = int32(0), int32(3), int32(1)
        address = builder.inttoptr(arguments[0], pointer)
        builder.call(hint, [address, for_reading, keep_close, data_cache])

    return numba.types.void(numba.types.intp), emit
