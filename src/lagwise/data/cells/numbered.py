"""Periods that are numbered within years, such as FY24 P01. Nothing says on which dates they fall.

Such a time is the number 100 * year + period.
"""

import re
from collections.abc import Sequence

from lagwise.data.cells.spelling import numbered_period

_BARE = re.compile(r"(?P<year>[0-9]{1,2})[-/.](?P<part>[0-9]{1,2})")
_SAP = re.compile(r"(?P<part>0[0-9]{2})[./](?P<year>[0-9]{4})")
_SAP_KEY = re.compile(r"(?P<year>[0-9]{4})[-./]?(?P<part>0[0-9]{2})")


def parts_of(text: str) -> re.Match[str] | None:
    """The groups year and part of any label that could be a numbered period."""
    return numbered_period(text) or _SAP.fullmatch(text) or _SAP_KEY.fullmatch(text) or _BARE.fullmatch(text)


def period_number(text: str) -> int | None:
    found = parts_of(text)
    return 100 * int(found["year"]) + int(found["part"]) if found and int(found["part"]) else None


def periods_in_year(numbers: Sequence[int], label: str) -> int:
    most = max(number % 100 for number in numbers)
    if re.search("(?i)q", label):
        return max(most, 4)
    return most if most > 1 and min(numbers) // 100 < max(numbers) // 100 else max(most, 12)


def pattern_of(labels: Sequence[str]) -> str:
    """A format that writes any year and period as these labels do."""
    label = min(labels, key=len)  # which shows whether numbers are padded
    found = parts_of(label)
    assert found
    label = found.string
    pattern, end = "", 0
    for name in sorted((name for name, text in found.groupdict().items() if text), key=found.start):
        width = len(found[name])
        field = "short_next" if name == "next" and width == 2 else name
        pattern += f"{label[end : found.start(name)]}{{{field}:0{width}}}"
        end = found.end(name)
    return pattern + label[end:]
