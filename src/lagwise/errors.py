"""The errors that lagwise raises, and the checks of arguments that every layer shares."""

import importlib
from numbers import Integral, Real
from types import ModuleType

MAX_HORIZON = 100_000
MAX_SEASON = 100_000


class LagwiseError(Exception):
    """The base of every error that lagwise raises on purpose."""


class InputError(LagwiseError, ValueError):
    """Data or an argument that cannot be used. The message gives the cause and the cure."""


class MissingExtraError(LagwiseError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'This needs {module}, which is not installed. In the lagwise folder, run: pip install ".[{extra}]"'
        ) from error


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """Return `value` as an int, or say what range it must lie in."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    allowed = f"of {least} or more" if most is None else f"from {least} to {most:,}"
    raise InputError(f"{name} must be a whole number {allowed}, but it is {value!r}.")


def number_between(name: str, value: object, least: float, most: float) -> float:
    if isinstance(value, Real) and least <= float(value) <= most:
        return float(value)
    raise InputError(f"{name} must be a number from {least:g} to {most:g}, but it is {value!r}.")


def one_of(name: str, value: object, *allowed: object) -> None:
    if value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}, but it is {value!r}.")
