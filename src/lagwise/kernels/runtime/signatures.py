"""A kernel's argument types, from its annotations, so that it can be compiled before it is called."""

from collections.abc import Callable
from itertools import product
from types import UnionType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Singles

_NUMBERS = {Floats: np.float64, Ints: np.int64, Bools: np.bool_, Singles: np.float32}


def signatures_of(function: Callable[..., Any]) -> list[tuple[Any, ...]]:
    """One for each member of a union."""
    choices = [get_args(hint) if isinstance(hint, UnionType) else (hint,) for hint in _hints(function)]
    return [tuple(numba.typeof(_example(hint)) for hint in hints) for hints in product(*choices)]


def _hints(annotated: Any) -> list[Any]:
    return [hint for name, hint in get_type_hints(annotated, include_extras=True).items() if name != "return"]


def _example(hint: Any) -> Any:
    array, dimensions = get_args(hint) if get_origin(hint) is Annotated else (hint, 1)
    if array in _NUMBERS:
        return np.empty((0,) * dimensions, _NUMBERS[array])
    if issubclass(hint, tuple):
        return hint(*map(_example, _hints(hint)))
    return hint()
