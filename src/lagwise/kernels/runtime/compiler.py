"""The decorators that compile kernels."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from numba import config, njit
from numba.core.compiler_lock import global_compiler_lock

from lagwise.errors import LagwiseError
from lagwise.kernels.runtime.cache import KernelCache
from lagwise.kernels.runtime.linking import make_callable

Function = TypeVar("Function", bound=Callable[..., Any])

CHECK_BOUNDS = os.environ.get("LAGWISE_CHECK_BOUNDS") == "1"
OPTIONS = {"error_model": "numpy", "boundscheck": CHECK_BOUNDS, "no_cfunc_wrapper": True}
NO_COUNTING = OPTIONS | {"_nrt": False}


def kernel(function: Function) -> Function:
    """Compile an entry point that Python calls. It releases the GIL and is cached on disk."""
    if config.DISABLE_JIT:
        return cast(Function, _refuse_to_interpret)
    dispatcher = njit(nogil=True, **OPTIONS)(function)
    dispatcher.compile = _collecting_rarely()(dispatcher.compile)
    dispatcher._cache = KernelCache(function, OPTIONS)
    return cast(Function, dispatcher)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call: once for all literal arguments, and with no Python wrapper."""
    make_callable(function, lambda *_: function, OPTIONS | {"_nrt": True})
    return function


def inner_loop(function: Function) -> Function:
    """A subroutine that allocates and returns no array, and so needs no reference counting."""
    make_callable(function, lambda *_: function, NO_COUNTING)
    return function


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Compiling makes millions of objects, and sweeping them at the usual rate takes a tenth of its time."""
    with global_compiler_lock:
        usual = gc.get_threshold()
        gc.set_threshold(100_000, *usual[1:])
        try:
            yield
        finally:
            gc.set_threshold(*usual)


def _refuse_to_interpret(*_: Any) -> None:
    raise LagwiseError(
        "NUMBA_DISABLE_JIT is set, but lagwise's kernels use vector instructions and only run compiled. "
        "Unset it, or set it to 0."
    )
