"""The decorators that compile kernels."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from lagwise.errors import LagwiseError

Function = TypeVar("Function", bound=Callable[..., Any])

TESTED_NUMBA = "0.68."
USES_INTERNALS = numba.__version__.startswith(TESTED_NUMBA) and os.environ.get("LAGWISE_PLAIN_NUMBA") != "1"
CHECK_BOUNDS = os.environ.get("LAGWISE_CHECK_BOUNDS") == "1"
OPTIONS = {"error_model": "numpy", "boundscheck": CHECK_BOUNDS}
DECLARED: dict[str, Any] = {}  # the kernels imported so far, by their full names

if USES_INTERNALS:
    from lagwise.kernels.runtime.internals import entry_point, make_callable, own_target, saved_at
else:
    from lagwise.kernels.runtime.public import entry_point, make_callable, own_target, saved_at  # noqa: F401


def kernel(function: Function) -> Function:
    """Compile an entry point that only Python calls. It releases the GIL and is cached on disk."""
    if numba.config.DISABLE_JIT:
        return cast(Function, require_compiling)
    dispatcher = entry_point(function, OPTIONS | {"nogil": True})
    DECLARED[f"{function.__module__}.{function.__name__}"] = dispatcher
    return cast(Function, dispatcher)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call: once for all literal arguments, and with no Python wrapper."""
    make_callable(function, lambda *_: function, OPTIONS, counted=True)
    return function


def inner_loop(function: Function) -> Function:
    """A subroutine that allocates and returns no array, and so needs no reference counting."""
    make_callable(function, lambda *_: function, OPTIONS, counted=False)
    return function


def by_first_argument(name: Callable[..., Any], functions: dict[type, Callable[..., Any]], allocates: bool) -> None:
    """Let kernels call `name` for the function that `functions` has for the class of a named tuple.

    Unlike passing the function as an argument, this keeps kernels cacheable.
    """
    make_callable(name, lambda first, *_: functions[first.instance_class], OPTIONS, counted=allocates)


def require_compiling(*_: Any) -> None:
    if numba.config.DISABLE_JIT:
        raise LagwiseError(
            "NUMBA_DISABLE_JIT is set, but lagwise's kernels use vector instructions and only run compiled. "
            "Unset it, or set it to 0."
        )
