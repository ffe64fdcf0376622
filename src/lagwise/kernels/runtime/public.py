"""What `internals.py` does, through Numba's documented interface alone. It compiles more slowly, and only for here."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event
from numba.extending import overload

from lagwise.kernels.runtime.cache import announce_compiling, source_digest
from lagwise.kernels.runtime.processors import Target


class _Announcer(event.Listener):
    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].__module__.startswith("lagwise."):
            announce_compiling()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def entry_point(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    # Numba names its cache files after the function, and would not notice an edit to a callee.
    function.__qualname__ = f"{function.__name__}_{source_digest(function.__module__)}_{options['boundscheck']}"
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # it has no folder to write to
        return njit(**options)(function)


def make_callable(name: Callable[..., Any], choose: Callable[..., Any], options: dict[str, Any], counted: bool) -> None:
    overload(name, jit_options=options, strict=False)(lambda *arguments: choose(*arguments))


def own_target() -> Target:
    return Target("unknown")


def saved_at(dispatcher: Any, signature: tuple[Any, ...], target: Target | None) -> Path | None:
    """Numba's cache does not say."""
    return None
