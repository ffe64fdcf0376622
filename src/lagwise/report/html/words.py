"""Numbers, dates and periods as a reader expects them. What is not finite becomes no text."""

import math
from typing import Any

from lagwise.data.calendar import Calendar
from lagwise.data.days import HOUR, MINUTE
from lagwise.data.wording import counted

MINUS = "\N{MINUS SIGN}"
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_NOUNS = {
    ("month", 12): "year",
    ("month", 3): "quarter",
    ("month", 1): "month",
    ("day", 7): "week",
    ("day", 1): "day",
    ("microsecond", HOUR): "hour",
    ("microsecond", MINUTE): "minute",
}


def number(value: float, digits: int = 3) -> str:
    """Every whole digit, and at least `digits` significant ones."""
    size = abs(value)
    if not math.isfinite(size):
        return ""
    if 1e-4 <= size < 1e15:
        decimals = 0 if value == round(value) else max(digits - 1 - math.floor(math.log10(size)), 0)
        return f"{value:,.{decimals}f}".replace("-", MINUS)
    return f"{value:z.{digits}g}".replace("-", MINUS)


def headline_number(value: float) -> str:
    for unit, word in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if max(unit, 1e7) <= abs(value) < 1e15:
            return f"{number(value / unit)} {word}"
    return number(value)


def percent(share: float, decimals: int = 1, sign: str = "") -> str:
    if not math.isfinite(share):
        return ""
    return f"{100 * share:{sign}z{f',.{decimals}f' if abs(share) < 1e6 else '.2g'}}%".replace("-", MINUS)


def change(share: float) -> str:
    return percent(share, sign="+")


def noun(calendar: Calendar) -> str:
    """What one period is called."""
    word = _NOUNS.get((calendar.unit, calendar.size), "period")
    return "working day" if word == "day" and calendar.weekdays else word


def periods(calendar: Calendar, count: int) -> str:
    return counted(count, noun(calendar))


def moment(iso: str, unit: str) -> str:
    """An ISO date or time as its year (Y), quarter (Q), month (M) or day (D), or else with its time of day."""
    date, _, clock = iso.replace("T", " ").partition(" ")
    year, month, day = date.rsplit("-", 2)
    in_month = f"{MONTHS[int(month) - 1]} {year}"
    coarse = {"Y": year, "Q": f"Q{(int(month) + 2) // 3} {year}", "M": in_month, "D": f"{int(day)} {in_month}"}
    return coarse.get(unit) or f"{coarse['D']} {clock.removesuffix(':00')}"


def period(calendar: Calendar, step: Any) -> str:
    if not calendar.dated:
        return f"period {calendar.label(step)}"
    units = {"month": {12: "Y", 3: "Q"}.get(calendar.size, "M"), "day": "D"}
    return moment(calendar.label(step), units.get(calendar.unit, "s"))


def span(calendar: Calendar, first: Any, count: int) -> str:
    if count == 1:
        return period(calendar, first)
    if not calendar.dated:
        return f"periods {calendar.label(first)} to {calendar.label(first + count - 1)}"
    return f"{period(calendar, first)} to {period(calendar, first + count - 1)}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
