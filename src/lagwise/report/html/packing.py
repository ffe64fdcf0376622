"""Rows of numbers as short text, which the page unpacks only when it draws them.

A row is its count of decimals, a colon, and then each value's change from the one before, as a whole number of those
decimals. A change is written five bits to a letter, with a sixth for "more follows"; zero stands for a gap.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.calendar import Calendar, instants_of
from lagwise.data.days import SECOND
from lagwise.data.ragged import Ragged, offsets_of, positions
from lagwise.report.html import words

DIGITS = 6  # significant ones, of a row's typical value; whole digits are kept up to 15
_LETTERS = np.frombuffer(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", np.uint8)


def packed_rows(rows: Ragged) -> list[str]:
    """No row is empty."""
    firsts, present = rows.offsets[:-1], np.isfinite(rows.values)
    values = np.where(present, rows.values, 0.0)
    decimals = _decimals(values, firsts)
    wholes = np.rint(values * np.repeat(10.0**decimals, rows.lengths)).astype(np.int64)
    changes = np.diff(wholes, prepend=0)
    changes[firsts] = wholes[firsts]
    codes = np.where(present, (changes << 1 ^ changes >> 63) + 1, 0)
    sizes = np.maximum(np.frexp(codes)[1] + 4, 5) // 5
    offsets = offsets_of(sizes)
    places = np.arange(offsets[-1]) - np.repeat(offsets[:-1], sizes)
    letters = np.repeat(codes, sizes) >> 5 * places & 31 | 32
    letters[offsets[1:] - 1] &= 31
    text, edges = _LETTERS[letters].tobytes().decode(), pairwise(offsets[rows.offsets].tolist())
    return [f"{count}:{text[left:right]}" for count, (left, right) in zip(decimals.tolist(), edges)]


def packed(values: Any) -> str:
    return packed_rows(Ragged.of_rows([np.asarray(values, np.float64)]))[0]


def _decimals(values: Floats, firsts: Ints) -> Ints:
    sizes = np.abs(values)
    powers = np.log10(np.where(sizes > 0, sizes, 1.0))
    typical = np.add.reduceat(powers, firsts) / np.maximum(np.add.reduceat(sizes > 0, firsts), 1)
    decimals = np.maximum(DIGITS - 1 - np.floor(typical), 0)
    for fewer in (2, 0):  # money and counts need no more
        exact = np.logical_and.reduceat(np.round(values, fewer) == values, firsts)
        decimals = np.where(exact, np.minimum(decimals, fewer), decimals)
    largest = np.log10(np.maximum(np.maximum.reduceat(sizes, firsts), 1e-280))
    return np.minimum(decimals, 14 - np.floor(largest)).astype(np.int64)


def listed_numbers(values: Floats) -> list[float | None]:
    """For JSON, without needless digits."""
    return [
        None if not finite else round(value) if value % 1 == 0 and abs(value) < 1e15 else _rounded(value)
        for value, finite in zip(values.tolist(), np.isfinite(values).tolist())
    ]


def _rounded(value: float) -> float:
    return round(value, 1) if 1e5 <= abs(value) < 1e15 else float(f"{value:.{DIGITS}g}")


def covered(starts: Ints, ends: Ints) -> Ints:
    """The steps that lie in any of these stretches, in order."""
    starts, ends = np.unique(np.column_stack([starts, ends]), axis=0).T
    reached = np.maximum.accumulate(ends)
    firsts = np.maximum(starts, np.append(starts[0], reached[:-1]))
    return positions(firsts, np.maximum(ends - firsts, 0))


def time_axis(calendar: Calendar, steps: Ints) -> dict[str, Any]:
    """What the page needs to name these steps: their seconds on the wall clock, their numbers, or their labels."""
    axis = {"noun": words.noun(calendar)}
    if calendar.per_year or (calendar.unit == "microsecond" and calendar.size % SECOND):
        return axis | {"labels": [calendar.label(step) for step in steps.tolist()]}
    if not calendar.dated:
        return axis | {"times": packed(calendar.instants(steps))}
    return axis | {"unit": words.unit_of(calendar), "times": packed(instants_of(calendar.times(steps)) // SECOND)}
