"""Numbers, dates and periods as a reader expects them. What is not finite becomes no text."""

import math
from functools import lru_cache
from typing import Any

from lagwise.data.calendar import Calendar
from lagwise.data.days import HOUR, MINUTE
from lagwise.data.frequency import period_of
from lagwise.data.wording import counted, listed
from lagwise.workflow.totals.periods import WHOLE_HORIZON
from lagwise.workflow.totals.tree import ALL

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
    """Every whole digit, and `digits` significant ones. `number` in format.js gives the same text."""
    size = abs(value)
    if not math.isfinite(size):
        return ""
    if not 1e-4 <= size < 1e15:
        return f"{value:z.{digits}g}".replace("-", MINUS).replace("e−0", "e−")
    decimals = max(digits - 1 - math.floor(math.log10(size)), 0)
    text = f"{value:,.{decimals}f}"
    needless = decimals and (size < 1 or value == round(value))
    return (text.rstrip("0").rstrip(".") if needless else text).replace("-", MINUS)


def between(low: float, high: float) -> str:
    return f"{number(low)} to {number(high)}" if math.isfinite(low + high) else ""


def signed(value: float) -> str:
    return f"+{number(value)}" if value > 0 else number(value)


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
    return "0.0%" if abs(share) < 0.0005 else percent(share, sign="+")


def rough_percent(share: float) -> str:
    """For a headline, where only a small share needs its decimal."""
    return percent(share, 1 if abs(share) < 0.1 else 0)


def moved(share: float, difference: float) -> str:
    """Such as "up 3.1%", or by the amount where the share is undefined."""
    amount = percent(abs(share)) or number(abs(difference))
    return "level" if amount in ("0", "0.0%") else f"{'up' if difference > 0 else 'down'} {amount}"


def lean(bias: float) -> str:
    """How forecasts ran, as in "ran 3.1% high"."""
    return "level with them" if abs(bias) < 0.0005 else f"{percent(abs(bias))} {'high' if bias > 0 else 'low'}"


def noun(calendar: Calendar) -> str:
    """What one period is called."""
    word = _NOUNS.get((calendar.unit, calendar.size), "period")
    return "working day" if word == "day" and calendar.weekdays else word


def periods(calendar: Calendar, count: int) -> str:
    return counted(count, noun(calendar))


def stretch(calendar: Calendar, count: int) -> str:
    """To follow a word such as "next", where one period needs no number."""
    return periods(calendar, count).removeprefix("1 ")


def per(given: str) -> str:
    """The period of a total over time, from 1q, 3 or horizon."""
    if given in WHOLE_HORIZON:
        return "horizon"
    return counted(int(given), "period") if given.isdecimal() else noun(period_of(given))


def last(calendar: Calendar, count: int) -> str:
    return f"the last {stretch(calendar, count)}"


def moment(iso: str, unit: str) -> str:
    """An ISO date or time as its year (Y), quarter (Q), month (M) or day (D), or else with its time of day."""
    date, _, clock = iso.replace("T", " ").partition(" ")
    year, month, day = date.rsplit("-", 2)
    in_month = f"{MONTHS[int(month) - 1]} {year}"
    coarse = {"Y": year, "Q": f"Q{(int(month) + 2) // 3} {year}", "M": in_month, "D": f"{int(day)} {in_month}"}
    return coarse.get(unit) or f"{coarse['D']} {clock.removesuffix(':00')}"


def unit_of(calendar: Calendar) -> str:
    """The `unit` for `moment`."""
    return {"month": {12: "Y", 3: "Q"}.get(calendar.size, "M"), "day": "D"}.get(calendar.unit, "s")


@lru_cache(4096)
def period(calendar: Calendar, step: Any) -> str:
    if not calendar.dated:
        return calendar.label(step) if calendar.per_year else f"period {calendar.label(step)}"
    return moment(calendar.label(step), unit_of(calendar))


def span(calendar: Calendar, first: Any, count: int) -> str:
    if count == 1:
        return period(calendar, first)
    if not (calendar.dated or calendar.per_year):
        return f"periods {calendar.label(first)} to {calendar.label(first + count - 1)}"
    return f"{period(calendar, first)} to {period(calendar, first + count - 1)}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def level(name: str) -> str:
    """A hierarchy's level, such as region/store."""
    return "Total" if name == ALL else capital(listed(name.split("/")))
