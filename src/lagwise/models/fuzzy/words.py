"""A series of ordered words, such as low, normal and high, as their ranks."""

from numbers import Real
from typing import Any

import numpy as np

from lagwise.errors import InputError

_FAMILIAR = tuple(
    scale
    for middle in ("normal", "medium")
    for scale in (("low", middle, "high"), ("very low", "low", middle, "high", "very high"))
)


def find_words(y: Any) -> tuple[str, ...] | None:
    """The words of a series in rising order, if it is made of words: from its type, or else from a familiar scale."""
    dtype: Any = getattr(y, "dtype", None)
    if getattr(dtype, "kind", "O") in "fiub" or not np.iterable(y):
        return None
    if getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum":  # pandas, polars
        return tuple(map(str, dtype.categories))
    if getattr(dtype, "is_numeric", bool)():
        return None
    words = dict.fromkeys(str(value) for value in y if isinstance(value, str))
    if not words or any(not isinstance(value, str) and not _is_missing(value) for value in y) or _are_numbers(words):
        return None
    for scale in _FAMILIAR:
        if words.keys() <= set(scale):
            return scale
    raise InputError(
        f"The order of the words {', '.join(map(repr, list(words)[:10]))} is not known. "
        'Give it from lowest to highest, as in words=("poor", "fair", "good").'
    )


def ranks(y: Any, words: tuple[str, ...]) -> Any:
    """0 for the lowest word, and NaN where one is missing. Ranks may stand for their words; pandas keeps its dates."""
    rank_of = {word: rank for rank, word in enumerate(words)}
    result = []
    for value in np.atleast_1d(np.asarray(y, object)).tolist():
        rank = np.nan if _is_missing(value) else rank_of.get(str(value), value)
        if not isinstance(rank, Real):
            raise InputError(unknown_word(value, words))
        result.append(rank)
    return type(y)(result, index=y.index, dtype=float) if hasattr(y, "iloc") else np.array(result, np.float64)


def unknown_word(value: object, words: tuple[str, ...]) -> str:
    return (
        f"The series has the unknown word {value!r}; its words are {', '.join(words)}. Correct it or add it to words=."
    )


def _is_missing(value: Any) -> bool:
    """None, NaN, or pandas' NA, which is not even unequal to itself."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>"))


def _are_numbers(words: dict[str, None]) -> bool:
    try:
        np.array(list(words), np.float64)
    except ValueError:
        return False
    return True
