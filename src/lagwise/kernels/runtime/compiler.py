"""The decorators that compile kernels, and their cache."""

import gc
import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

from lagwise.kernels.runtime.linking import make_callable

Function = TypeVar("Function", bound=Callable[..., Any])

CHECK_BOUNDS = os.environ.get("LAGWISE_CHECK_BOUNDS") == "1"
OPTIONS = {"error_model": "numpy", "boundscheck": CHECK_BOUNDS, "no_cfunc_wrapper": True}
NO_COUNTING = OPTIONS | {"_nrt": False}


def kernel(function: Function) -> Function:
    """Compile an entry point that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = njit(nogil=True, **OPTIONS)(function)
    dispatcher.compile = _collecting_rarely()(dispatcher.compile)
    try:
        dispatcher._cache = _SourceKeyedCache(function)
    except RuntimeError:  # no writable cache folder: compile in every process
        _announce("lagwise: no writable cache folder, so kernels compile on every run. Set NUMBA_CACHE_DIR to fix it.")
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


@cache
def _announce(message: str) -> None:
    print(message, file=sys.stderr)


@cache
def _digest(module: str) -> str:
    """A hash of a kernel module and of every kernel module that it imports, however indirectly."""
    source = Path(__file__).parents[3].joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    imported = re.findall(r"^from (lagwise\.kernels\.[\w.]+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_digest, imported)]).encode()).hexdigest()


class _SourceKeyedCache(FunctionCache):
    """Numba's own key misses edits to a callee in another file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _digest(function.__module__)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return (*super()._index_key(signature, codegen), CHECK_BOUNDS)

    def load_overload(self, signature: Any, context: Any) -> Any:
        loaded = super().load_overload(signature, context)
        if loaded is None:
            _announce("lagwise: compiling for this machine. It happens once for each family of models.")
        return loaded
