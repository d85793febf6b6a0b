"""How kernels are compiled and cached, and the two instructions that Numba does not offer."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic, overload, register_jitable

# Kernels allocate nothing, so they can do without reference counts, which cost more than a short
# row. Only fused multiply-adds are allowed everywhere: NaN stays visible, and centring exact.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}

helper = register_jitable(forceinline=True, **_OPTIONS)
"""Marks a function that kernels call. It stays an ordinary function for Python callers."""

by_type = partial(overload, jit_options={"forceinline": True, **_OPTIONS}, strict=False)
"""Registers a function that picks, from the argument types, what a stub compiles to."""


@cache
def _source_digest() -> str:
    package = Path(__file__).parent.parent
    files = [*(package / "objective").rglob("*.py"), *(package / "kernels").glob("*.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()


def kernel(function: Callable) -> Any:
    """Compile `function` on first use for each set of argument types, and keep it on disk.

    Numba's cache does not notice edits to callees in other files, and two processes that add to
    one function's index at once can mix up their entries. Naming each entry after all kernel
    source and its own signature cures both.
    """
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    compile_signature = dispatcher.compile

    @global_compiler_lock
    def compile_and_keep(signature: Any) -> Any:
        digest = hashlib.sha256(f"{_source_digest()}{signature}".encode()).hexdigest()
        function.__qualname__ = f"{function.__name__}_{digest[:16]}"
        with suppress(RuntimeError):  # No folder is writable: compile in every process.
            dispatcher.enable_caching()
        with suppress(OSError):  # The disk is full: the kernel is compiled, only not kept.
            compile_signature(signature)
        return compile_signature(signature)

    dispatcher.compile = compile_and_keep
    return dispatcher


@intrinsic
def gather(context: Any, total: Any, term: Any) -> Any:
    """total + term, in a sum that may be taken in any order and so runs in vector registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=("reassoc", "contract", "nsz"))

    return types.float64(types.float64, types.float64), emit


@intrinsic
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """Start loading array[index] into the cache. An index past the end does no harm."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        int32 = cgutils.int32_t
        shape = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_reading, keep_close, data_cache = int32(0), int32(3), int32(1)
        builder.call(hint, [address, for_reading, keep_close, data_cache])

    return types.void(array, types.intp), emit
