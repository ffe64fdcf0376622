"""Small pieces of the reader's messages."""

from collections.abc import Callable, Sequence
from typing import Any

Place = Callable[[int], str]  # a row -> where the user finds it, such as "Line 11, column sales"

_SHOWN = 12
_LONGEST_QUOTE = 60


def listed(items: Sequence[Any], total: int | None = None) -> str:
    """'a, b and c', cut short if it is long."""
    shown = [str(item) for item in items[:_SHOWN]]
    if (more := (total or len(items)) - len(shown)) > 0:
        shown.append(f"{more:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def quoted(text: Any) -> str:
    text = str(text)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")
