"""A country's public holidays, from the holidays package, and the feasts among them that move from year to year.

A day is a count from 1970-01-01.
"""

import difflib
import re
import threading
import warnings
from collections import Counter
from collections.abc import Iterable
from datetime import date
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from lagwise.arrays import Ints
from lagwise.errors import InputError

EASTER = "Easter"  # stands in for a country where Easter is no public holiday
# Feasts are recognised on these years, so that they do not depend on the span of any table.
_REFERENCE_YEARS = range(2001, 2031)
_TYPICAL_YEAR = 2024  # tells which regions keep which holidays
_LEAST_SHARE = 0.05  # of the regions, for their holiday to be offered to the whole country
_WEEKLY = 45  # days in a year
_EPOCH = date(1970, 1, 1).toordinal()
_WARNINGS_LOCK = threading.Lock()


class Feast(NamedTuple):
    name: str
    members: tuple[tuple[str, int], ...]  # the holidays that mark it, and how many days after it each begins
    first: int  # its days off, counted from its date
    last: int

    @property
    def lunar_new_year(self) -> bool:
        return bool(re.search("(Chinese|Korean|Lunar) New Year", self.name))


@cache
def country_code(name: str) -> str:
    """The code of a country, such as CN, or of a region, such as US-CA."""
    from holidays.registry import COUNTRIES

    codes = {alias.upper(): entry[1] for entry in COUNTRIES.values() for alias in entry} | {"EASTER": EASTER}
    country, _, region = name.replace(" ", "").partition("-")
    if country.upper() not in codes:
        names = {entry[1]: entry[0] for entry in COUNTRIES.values()}
        ranked = difflib.get_close_matches(country.upper(), codes, 20, 0.4)
        ranked.sort(key=lambda alias: not alias.startswith(country.upper()[:2]))
        nearest = list(dict.fromkeys(codes[alias] for alias in ranked))[:2]
        near = [f"{code} ({names.get(code, 'the feast')})" for code in nearest]
        advice = f"Did you mean {' or '.join(near)}? " if near else ""
        raise InputError(f"There is no holiday calendar for {name!r}. {advice}Give a country's ISO code, such as CN.")
    code = codes[country.upper()]
    if region:
        known = {name: name for name in _regions(code)}
        aliases = _package_calendar(code).subdivisions_aliases if known else {}
        regions = {name.replace(" ", "").upper(): region for name, region in (aliases | known).items()}
        if region.upper() not in regions:
            raise InputError(f"{code} has no region {region!r}. Its regions are: {', '.join(known) or 'none'}.")
        return f"{code}-{regions[region.upper()]}"
    return code


def _regions(code: str) -> tuple[str, ...]:
    return () if code == EASTER or "-" in code else tuple(_package_calendar(code).subdivisions)


def _package_calendar(code: str, **options: Any) -> Any:
    import holidays

    country, _, region = code.partition("-")
    return holidays.country_holidays(country, subdiv=region or None, language="en_US", **options)


def package_version() -> str:
    import holidays

    return holidays.__version__


def _easter(year: int) -> int:
    from dateutil.easter import easter

    return easter(year).toordinal() - _EPOCH


@cache
def _year(code: str, year: int, observed: bool) -> tuple[tuple[str, int], ...] | None:
    """The holidays of one year as (name, day), or None if the calendar does not cover it."""
    if code == EASTER:
        return tuple((EASTER, _easter(year) + day) for day in range(-2, 2)) if 1583 <= year <= 4099 else None
    if not 1 < year < 9999:
        return None
    with _WARNINGS_LOCK, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = _package_calendar(code, years=year, observed=observed)
    if not found.start_year <= year <= found.end_year or any("available only" in str(w.message) for w in caught):
        return None
    plain = re.compile(r"\s*\(.*\)")  # observed, estimated, substituted
    days = [(plain.sub("", name), day.toordinal() - _EPOCH) for day in found for name in found.get_list(day)]
    counts = Counter(name for name, _ in days)  # some versions list every Sunday, which is the season's to explain
    return tuple((name, day) for name, day in days if counts[name] < _WEEKLY)


@cache
def covered_years(code: str) -> tuple[int, int]:
    if code == EASTER:
        return 1583, 4099
    calendar = _package_calendar(code)
    years = range(calendar.start_year, calendar.end_year + 1)
    first, last = (next(y for y in way if _year(code, y, True) is not None) for way in (years, reversed(years)))
    return first, last


class _Regional(NamedTuple):
    name: str
    region: str  # the code of one that keeps it
    share: float  # of the country's regions that have the day off


@cache
def _regional(code: str) -> tuple[_Regional, ...]:
    """The package lists under a country only what all its regions keep: in Britain, not even Easter Monday."""
    regions = [f"{code}-{region}" for region in _regions(code)]
    nationwide = {day for _, day in _year(code, _TYPICAL_YEAR, False) or ()}
    keepers: dict[int, dict[str, str]] = {}
    for region in regions:
        for name, day in _year(region, _TYPICAL_YEAR, False) or ():
            if day not in nationwide:
                keepers.setdefault(day, {}).setdefault(region, name)
    found: dict[tuple[str, str], float] = {}
    for names in keepers.values():
        name = Counter(names.values()).most_common(1)[0][0]
        found[name, next(region for region in names if names[region] == name)] = len(names) / len(regions)
    return tuple(_Regional(*key, share) for key, share in found.items() if share >= _LEAST_SHARE)


def days_by_name(code: str, years: range) -> dict[str, Ints]:
    """The days of each holiday that the whole country or most of its regions keep, with days off in lieu."""
    days = _listed_days(code, years, observed=True)
    for name, region, share in _regional(code):
        if share > 0.5 and (more := _listed_days(region, years, observed=True).get(name)) is not None:
            days[name] = np.union1d(days.get(name, more), more)
    return dict(sorted(days.items()))


def regional_days(code: str, years: range) -> dict[str, Ints]:
    """The holidays that only some of a country's regions keep, each named with one of those."""
    return {
        f"{name} ({region})": _listed_days(region, years, observed=True).get(name, np.empty(0, np.int64))
        for name, region, share in _regional(code)
        if share <= 0.5
    }


def _listed_days(code: str, years: Iterable[int], observed: bool) -> dict[str, Ints]:
    """The days of each holiday in those of the years that are covered. `observed` adds days off in lieu."""
    days: dict[str, list[int]] = {}
    for year in years:
        for name, day in _year(code, year, observed) or ():
            days.setdefault(name, []).append(day)
    return {name: np.unique(days[name]) for name in sorted(days)}


@cache
def working_days(code: str | None, year: int) -> Ints:
    """They follow the country's own weekend, and include weekend days worked in lieu. By default, Monday to Friday."""
    days = np.arange(*np.array([year - 1970, year - 1969], "M8[Y]").astype("M8[D]"))
    if code in (None, EASTER):
        return days[np.is_busday(days)].view(np.int64)
    calendar = _package_calendar(str(code), years=year)
    working = days[[calendar.is_working_day(day) for day in days.tolist()]].view(np.int64)
    return np.setdiff1d(
        working, np.concatenate([working[:0], *days_by_name(str(code), range(year, year + 1)).values()])
    )


def _beginnings(days: Ints) -> Ints:
    return days[np.diff(days, prepend=days[:1] - 99) > 20]


def _offsets(days: Ints, dates: Ints) -> Ints:
    """How far each day lies after the nearest of the dates."""
    gaps = days[:, None] - dates
    return gaps[np.arange(len(days)), np.abs(gaps).argmin(axis=1)]


def _moves(dates: Ints) -> bool:
    """Whether a holiday recurs, and usually shifts more in a year than one on the nth weekday of a month can."""
    return len(dates) >= 8 and bool(np.median(np.abs((np.diff(dates) + 182) % 365 - 182)) > 7)


@cache
def moving_feasts(code: str) -> tuple[Feast, ...]:
    """Holidays that keep within days of each other, such as Good Friday and Easter Monday, make one feast."""
    days = _listed_days(code, _REFERENCE_YEARS, observed=False)
    dates = {name: _beginnings(found) for name, found in days.items() if "Election" not in name and name != "Day off"}
    left = sorted((name for name in dates if _moves(dates[name])), key=lambda name: (len(dates[name]) < 18, len(name)))
    feasts, easters = [], np.array([_easter(year) for year in _REFERENCE_YEARS])
    while left:
        name = left[0]
        if np.mean(np.abs(_offsets(dates[name], easters)) <= 3) >= 0.8:
            name, dates[EASTER] = EASTER, easters
        offsets = {other: _offsets(dates[other], dates[name]) for other in left}
        members = {other: int(np.median(gaps)) for other, gaps in offsets.items() if np.mean(np.abs(gaps) <= 5) >= 0.6}
        counts = Counter(_offsets(np.concatenate([days[other] for other in members]), dates[name]).tolist())
        usual = [0, *(offset for offset, count in counts.items() if 2 * count >= len(dates[name]))]
        feasts.append(Feast(name, tuple(members.items()), min(usual), max(usual)))
        left = [other for other in left if other not in members]
    # The lunar new year, or else Easter, is the one most likely to matter.
    return tuple(sorted(feasts, key=lambda feast: (not feast.lunar_new_year, feast.name != EASTER)))


def feast_dates(code: str, feast: Feast, years: range) -> Ints:
    if feast.name == EASTER:
        return np.array([_easter(year) for year in years if 1583 <= year <= 4099], np.int64)
    days, dates = _listed_days(code, years, observed=False), np.empty(0, np.int64)
    for name, offset in feast.members:  # a later member fills in the years that lack the earlier ones
        more = _beginnings(days[name]) - offset if name in days else dates[:0]
        dates = np.union1d(dates, more[np.abs(_offsets(more, dates)) > 20] if len(dates) else more)
    return dates
