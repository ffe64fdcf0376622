"""The options that carry the planner's knowledge: as given, and as they apply to one panel."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Ints
from lagwise.data.days import DAY
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.ragged import positions
from lagwise.data.reading.read import step_of
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError, one_of
from lagwise.models.estimates import join_notes, texts_by_code
from lagwise.workflow.knowledge.rules import Rules, dated_rules, id_parts, id_texts, is_table, pairs_of, table_of
from lagwise.workflow.totals.reconcile import METHODS
from lagwise.workflow.totals.tree import chains_of

_PERIOD = re.compile(r"\s*(?=.*\d)[\w\s/.:-]+?(\.\.[\w\s/.:-]+)?\s*")


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """A field here is an option of every call and command that forecasts, fits or backtests."""

    hierarchy: str | None = None
    reconcile: str | None = None
    bounds: tuple[float | None, float | None] | None = None
    exclude: Any = None
    like: Any = None
    ends: Any = None
    overrides: Any = None

    def __post_init__(self) -> None:
        if self.hierarchy is not None:
            chains_of(self.hierarchy)
        if self.reconcile is not None:
            object.__setattr__(self, "reconcile", str(self.reconcile).lower().replace("_", "-"))
            one_of("--reconcile", self.reconcile, *METHODS)
        if self.bounds is not None:
            object.__setattr__(self, "bounds", _checked_bounds(self.bounds))

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> "Knowledge":
        """Removes its own keywords from a call's."""
        return cls(**{field.name: options.pop(field.name) for field in fields(cls) if field.name in options})

    def __bool__(self) -> bool:
        return any(getattr(self, field.name) is not None for field in fields(self))

    @property
    def flag_column(self) -> str | None:
        """The column of the table that `exclude` names, if it does."""
        given = self.exclude
        if not isinstance(given, str) or is_table(given):
            return None
        return None if all(map(_is_period, given.split(","))) else given

    @property
    def by_series(self) -> bool:
        """Whether any part of a table can be forecast without the rest."""
        others = self.hierarchy, self.like, self.ends, self.overrides
        return all(given is None for given in others) and not (self.flag_column or is_table(self.exclude))

    @property
    def files(self) -> list[Any]:
        return [self.exclude, self.like, self.ends, self.overrides]

    def reading(self, options: ReadOptions, extra: tuple[str, ...] = ()) -> ReadOptions:
        """The hierarchy's columns are the ids, and columns that say something of a row are read as regressors."""
        if self.hierarchy and options.id is None:
            options = replace(options, id=tuple(name for chain in chains_of(self.hierarchy) for name in chain))
        extra += (self.flag_column,) if self.flag_column else ()
        return replace(options, regressors=(*(options.regressors or ()), *extra)) if extra else options


@dataclass(frozen=True, kw_only=True)
class Known:
    """Knowledge with its tables read and its dates as steps. It is what a store keeps."""

    hierarchy: str | None = None
    reconcile: str | None = None
    bounds: tuple[float | None, float | None] | None = None
    flag_column: str | None = None
    excluded: tuple[Rules, ...] = ()
    like: tuple[tuple[list[str], list[str]], ...] = ()  # the ids of a new series, and those of its model
    ends: Rules | None = None
    overrides: Rules | None = None

    def __bool__(self) -> bool:
        return any(getattr(self, field.name) for field in fields(self))

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, kept: dict[str, Any]) -> "Known":
        rules: dict[str, Any] = {name: Rules(**kept[name]) for name in ("ends", "overrides") if kept.get(name)}
        rules["excluded"] = tuple(Rules(**each) for each in kept.get("excluded", ()))
        rules["like"] = tuple(map(tuple, kept.get("like", ())))
        rules["bounds"] = tuple(kept["bounds"]) if kept.get("bounds") else None
        return cls(**kept | rules)

    def adding(self, given: Knowledge, panel: Panel, reading: ReadOptions) -> "Known":
        """What is given takes the place of what was known, except that exclusions add up."""
        found: dict[str, Any] = {
            name: getattr(given, name) for name in ("hierarchy", "reconcile", "bounds", "flag_column")
        }
        if given.exclude is not None and not given.flag_column:
            found["excluded"] = (*self.excluded, _exclusions(given.exclude, panel, reading))
        if given.like is not None:
            found["like"] = _likenesses(given.like, panel, reading)
        if given.ends is not None:
            found["ends"] = _end_dates(given.ends, panel, reading)
        if given.overrides is not None:
            found["overrides"] = dated_rules(given.overrides, panel, reading, "--overrides", valued=True)
        known = replace(self, **{name: value for name, value in found.items() if value is not None})
        if known.reconcile and not known.hierarchy:
            raise InputError("--reconcile says how totals are made to agree. Name them with --hierarchy too.")
        return known

    @property
    def limits(self) -> tuple[float, float]:
        low, high = self.bounds or (None, None)
        return -math.inf if low is None else low, math.inf if high is None else high

    def excluded_in(self, panel: Panel) -> Bools:
        """Aligned with the panel's values."""
        batch = panel.batch
        excluded = np.zeros(len(batch.values), np.bool_)
        for rules in self.excluded:
            which, series = rules.matches(panel.ids)
            starts, lengths = batch.starts[series], batch.lengths[series]
            firsts = np.clip(np.array(rules.firsts, np.int64)[which] - starts, 0, lengths)
            stops = np.clip(np.array(rules.lasts, np.int64)[which] + 1 - starts, firsts, lengths)
            excluded[positions(batch.offsets[series] + firsts, stops - firsts)] = True
        return excluded

    def excluded_at_end(self, panel: Panel) -> Ints:
        """How many of the periods after each series' last value are excluded."""
        gaps = panel.batch.trailing_gaps()
        excluded = self.excluded_in(panel)[panel.batch.last_rows(gaps)]
        return np.bincount(np.repeat(np.arange(len(panel)), gaps)[excluded], minlength=len(panel))

    def applied_to(self, panel: Panel) -> Panel:
        """With the excluded values blank, once the rest have been checked against the bounds."""
        batch = panel.batch
        if self.excluded:
            rest = batch.with_values(np.where(self.excluded_in(panel), np.nan, batch.values))
            notes = join_notes(panel.notes, texts_by_code(batch.observed - rest.observed, _excluded_note))
            panel = replace(panel, batch=rest, notes=notes)
        if self.bounds:
            _check_bounds(panel, *self.limits)
        return panel


def _excluded_note(count: int) -> str:
    return f"{counted(count, 'value')} {'is' if count == 1 else 'are'} excluded." if count else ""


def _checked_bounds(bounds: Any) -> tuple[float | None, float | None]:
    pair = tuple(bounds) if isinstance(bounds, tuple | list) else ()
    if len(pair) != 2 or not all(end is None or (isinstance(end, Real) and not math.isnan(end)) for end in pair):
        raise InputError(f"bounds takes the lowest and the highest value, as in (0, 100) or (0, None), not {bounds!r}.")
    low, high = (None if end is None or math.isinf(end) else float(end) for end in pair)
    if low is not None and high is not None and low >= high:
        raise InputError(f"The lower bound, {low:g}, must be below the upper one, {high:g}.")
    return low, high


def _check_bounds(panel: Panel, low: float, high: float) -> None:
    batch = panel.batch
    if len(slots := np.flatnonzero((batch.values < low) | (batch.values > high))):
        series = np.searchsorted(batch.offsets, slots[:3], "right") - 1
        steps = batch.starts[series] + slots[:3] - batch.offsets[series]
        rows = [
            f"{panel.name(i)} is {value:g} at {panel.calendar.label(step)}"
            for i, value, step in zip(series.tolist(), batch.values[slots[:3]], steps.tolist())
        ]
        raise InputError(
            f"The history breaks the bounds of {low:g} and {high:g}: {listed(rows, len(slots))}. "
            "Widen --bounds, correct those values, or leave them out with --exclude."
        )


def _is_period(text: str) -> bool:
    """Such as 2020-03 or Mar 2020..Jun 2020, as against a column's name such as covid19."""
    return ".." in text or (bool(_PERIOD.fullmatch(text)) and (text.strip()[0].isdecimal() or " " in text.strip()))


def _span(text: Any, flag: str, panel: Panel, reading: ReadOptions) -> tuple[int, int]:
    """The first and last step of a date. A year, a month or a day covers all its periods."""
    calendar = panel.calendar
    if calendar.dated and re.fullmatch(r"\d{4}(-\d\d){0,2}", str(text).strip()):
        try:
            period = np.datetime64(str(text).strip())
        except ValueError:
            raise InputError(f"{flag} {text} is no date. Write one like 2020-03 or 2020-03-15.") from None
        first, after = (period.view(np.int64) + np.arange(2)).view(period.dtype).astype("M8[D]").view(np.int64) * DAY
        if calendar.elapsed:
            edges = calendar.instants_of(
                replace(calendar, unit="day", size=1, anchor=0, elapsed=False).times(np.array([first, after]) // DAY)
            )
            first, after = edges
        steps = calendar.floor(np.array([first, after - 1]))
        return int(steps[0]), int(steps[1])
    step = step_of(text.strip() if isinstance(text, str) else text, flag, calendar, reading)
    return step, step


def _exclusions(given: Any, panel: Panel, reading: ReadOptions) -> Rules:
    if is_table(given):
        rules = dated_rules(given, panel, reading, "--exclude")
        rules.require_matches(panel.ids, "--exclude")
        return rules
    texts = [part for text in (given if isinstance(given, list | tuple) else [given]) for part in str(text).split(",")]
    firsts, lasts = [], []
    for text in texts:
        first, dots, last = text.partition("..")
        firsts.append(_span(first, "--exclude", panel, reading)[0])
        lasts.append(_span(last if dots else first, "--exclude", panel, reading)[1])
        if lasts[-1] < firsts[-1]:
            raise InputError(f"--exclude {text} ends before it starts. Put the earlier date first.")
    return Rules({}, firsts, lasts, [0.0] * len(texts), texts)


def _end_dates(given: Any, panel: Panel, reading: ReadOptions) -> Rules:
    if is_table(given):
        return dated_rules(given, panel, reading, "--ends")
    if not panel.ids.width and not isinstance(given, Mapping) and "=" not in str(given):
        last = _span(given, "--ends", panel, reading)[1]
        return Rules({}, [last], [last], [0.0], [str(given)])
    pairs = pairs_of(given, "--ends", "lights=2027-06")
    rules: list[tuple[Any, ...]] = [
        (ids, _span(date, "--ends", panel, reading)[1], f"entry {place + 1}")
        for place, (key, date) in enumerate(pairs)
        for ids in _series_called(key, panel)
    ]
    keys, lasts, places = ([rule[part] for rule in rules] for part in range(3))
    columns: Any = dict(zip(panel.ids.columns, map(list, zip(*keys))))
    return Rules(columns, lasts, lasts, [0.0] * len(rules), places)


def _series_called(key: Any, panel: Panel) -> list[list[str]]:
    """By all its ids; or one name alone stands for every series that has it."""
    if panel.ids.width > 1 and not isinstance(key, tuple | list):
        rows = panel.ids.cast(pl.String).filter(pl.any_horizontal(pl.all() == str(key))).rows()
        if rows:
            return list(map(list, rows))
    return [id_parts(key, panel.ids.columns, "--ends")]


def _likenesses(given: Any, panel: Panel, reading: ReadOptions) -> tuple[tuple[list[str], list[str]], ...]:
    """A table has the new series' id columns and a column `like`. One name alone stands for the last id column."""
    columns = panel.ids.columns
    pairs: list[tuple[Any, Any]]
    if is_table(given):
        table = table_of(given, reading)
        models = table.frame[table.require("like", "--like")].to_list()
        pairs = list(zip(zip(*id_texts(table, panel).values()), models))
    else:
        pairs = pairs_of(given, "--like", "new=old")
    likenesses = []
    for new, old in pairs:
        new_parts, old_parts = (list(key) if isinstance(key, tuple) else [key] for key in (new, old))
        if len(columns) > 1 and len(new_parts) == 1 and "/" not in str(new_parts[0]):
            likenesses += _everywhere(str(new_parts[0]), str(old_parts[0]), panel)
            continue
        new_ids = id_parts(new, columns, "--like")
        alone = len(old_parts) == 1 and "/" not in str(old)
        likenesses.append((new_ids, [*new_ids[:-1], str(old)] if alone else id_parts(old, columns, "--like")))
    return tuple(likenesses)


def _everywhere(new: str, old: str, panel: Panel) -> list[tuple[list[str], list[str]]]:
    """One product for another, wherever the old one is sold, or else wherever the new one is."""
    rows = panel.ids.cast(pl.String).rows()
    column = next((place for place in range(panel.ids.width)[::-1] if any(row[place] == old for row in rows)), None)
    if column is None:
        raise InputError(f"In --like, there is no series called {old!r}. Write its id as the history does.")
    olds, news = ([row for row in rows if row[column] == name] for name in (old, new))
    if len(olds) == 1 and news:
        return [(list(row), list(olds[0])) for row in news]
    return [([*row[:column], new, *row[column + 1 :]], list(row)) for row in olds]
