"""From a file or frame to a panel."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.calendar import Calendar
from lagwise.data.cells.dates import DateReader
from lagwise.data.cells.numbered import pattern_of, periods_in_year
from lagwise.data.cells.table import Table
from lagwise.data.cells.vocabulary import adds_up
from lagwise.data.formats.pandas_frames import is_pandas
from lagwise.data.formats.sources import frame_pieces, open_table
from lagwise.data.frequency import calendar_every, finest_calendar, infer_calendar, period_of
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel, series_name
from lagwise.data.ragged import positions
from lagwise.data.reading.grid import Grid
from lagwise.data.reading.layout import History, read_rows
from lagwise.data.reading.regressors import read_levels
from lagwise.data.reading.resample import combine
from lagwise.data.reading.rows import SERIES, VALUE, Rows, read_ids
from lagwise.data.reading.time_column import TimeColumns, Times, find_time, read_times
from lagwise.data.regressors.factors import source_columns
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError

SUMMED = "summed in each period"


def read(data: Any, **options: Any) -> Any:
    """The tidy table that the other calls would see: a row for each period of each series, null where it is missing.

    `data` is a path, or a pandas, polars or Arrow table. The options are those of `ReadOptions`.
    """
    panel = load_panel(data, ReadOptions.of(options))
    batch = panel.batch
    columns = {panel.value_name: batch.values} | dict(zip(batch.regressor_names, batch.regressors.T))
    series: Any = np.repeat(np.arange(len(batch), dtype=np.uint32), batch.lengths)  # polars' own index type
    return panel.deliver(panel.table(series, positions(batch.starts, batch.lengths), columns))


def load_panel(data: Any, options: ReadOptions, like: Panel | None = None) -> Panel:
    """Read a table of series. With `like`, these are new rows for that panel, on its calendar and with its columns."""
    placed = place_rows(open_table(data, options), options, like)
    return panel_of(data, placed, with_sums(options, placed), like is not None)


def with_sums(options: ReadOptions, placed: "Placed") -> ReadOptions:
    """Several rows of sales or quantities in a period of --every can only be meant to add up."""
    rows, _, steps = placed
    if not options.every or options.agg or not adds_up(rows.value_name):
        return options
    slots = pl.DataFrame({"series": rows.series, "step": steps[rows.times.codes]})
    return replace(options, agg="sum") if slots.n_unique() < slots.height else options


class Placed(NamedTuple):
    """A table's rows, and where they lie on its calendar."""

    rows: Rows
    calendar: Calendar
    steps: Ints  # of each distinct time


def place_rows(table: Table, options: ReadOptions, like: Panel | None = None) -> Placed:
    if like is None:
        rows = read_rows(table, options, date_reader(options))
        calendar = calendar_of(rows.times, options)
    else:
        rows, calendar = _new_rows(table, options, like), like.calendar
    steps = _steps(rows.times, calendar, options, checked=like is not None)
    if like is not None and not options.gaps and not options.every:
        refuse_coarser(rows.times.entries, steps, calendar, "add --gaps missing")
    return Placed(rows, calendar, steps)


def panel_of(data: Any, placed: Placed, options: ReadOptions, is_update: bool = False) -> Panel:
    """`data` is what the rows came from, and tells in what kind of frame to give results."""
    rows, calendar, steps = placed
    batch, notes = Grid(rows, calendar, steps, options, origin_of(options, calendar), is_update).fill()
    panel = Panel(
        rows.ids, batch, notes, rows.times.name, rows.value_name, "", is_pandas(data) or is_pandas(data, "Series")
    )
    remarks = (*rows.remarks, SUMMED) if options.every and options.agg == "sum" else rows.remarks
    found, pieces = found_line(panel, Extent.of(batch), remarks, rows.timeless), frame_pieces(data)
    written = (
        (rows.times.entries, rows.times.texts) if rows.times.texts.dtype == pl.String and not options.every else None
    )
    return replace(panel, found=found, in_kind=pieces.in_kind if pieces else None, ahead=rows.ahead, written=written)


def calendar_of(times: Times, options: ReadOptions) -> Calendar:
    if options.every and times.numbered:
        raise InputError(f"Periods such as {times.texts[0]} have no dates to resample by. Leave out --every.")
    if options.every:
        return calendar_every(options.every, times.entries)
    if times.numbered:
        labels = times.texts.to_list()
        return Calendar(per_year=periods_in_year(times.entries.to_list(), labels[0]), pattern=pattern_of(labels))
    return replace(infer_calendar(times.entries, times.first, bool(options.gaps)), marks=times.marks)


def load_future(
    panel: Panel, future: Any, horizon: int, options: ReadOptions, needed: Bools | None = None
) -> tuple[Future, dict[int, str]]:
    """The regressors of the periods to forecast, and why some series lack them. The slots of those series hold 0.

    A period that is not `needed` may be absent, and then takes the regressors of the first that is.
    """
    names = regressor_columns(panel)
    if future is None and panel.ahead is not None:  # its levels are 0/1 columns already
        future = Table(panel.ahead, range(panel.ahead.height), "Future row", "point")
        panel = replace(panel, batch=replace(panel.batch, factors=()))
    if future is None and names:
        raise InputError(
            f"Forecasting needs the future values of {listed(names)}. Give a table of them with --future, or add "
            f"them as last rows with no {panel.value_name}."
        )
    if future is None:
        return Future.blank(len(panel), horizon), {}
    if not names:
        raise InputError("--future gives future regressors, but none were named. Add --regressors, or leave it out.")
    with blaming_future():
        table = future if isinstance(future, Table) else open_table(future, replace(options, sheet=None))
        values, lacking = _future_values(panel, table, horizon, options)
    if needed is not None:
        nearby = values[np.arange(len(values)), needed.argmax(axis=1)][:, None]
        values = np.where(needed[:, :, None] | np.isfinite(values), values, nearby)
    unknown = ~np.isfinite(values)
    names = tuple(source_columns([name], panel.batch.factors)[0] for name in panel.batch.regressor_names)
    if len(series := np.flatnonzero(unknown.any(axis=(1, 2)))):
        periods, columns = np.divmod(unknown[series].reshape(len(series), -1).argmax(axis=1), len(names))
        steps = (panel.batch.ends[series] + periods).tolist()
        labels = {step: panel.calendar.label(step) for step in set(steps)}
        for index, step, column in zip(series.tolist(), steps, columns.tolist()):
            lacking.setdefault(
                index,
                f"The future regressors have no finite {names[column]} for {labels[step]}. Add it to --future, or "
                "shorten the horizon.",
            )
        values[series] = 0
    return Future(values), lacking


def regressor_columns(panel: Panel) -> tuple[str, ...]:
    """The regressors as the user's tables name them."""
    return source_columns(panel.batch.regressor_names, panel.batch.factors)


@contextmanager
def blaming_future() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the future regressors (--future): {error}") from None


def date_reader(options: ReadOptions, like: Panel | None = None) -> DateReader:
    history = None if like is None else like.calendar.times(like.batch.ends.max() - np.array([2, 1]))
    to_days = options.every is not None and period_of(options.every).unit in ("day", "month")
    return DateReader(order=options.date_order, history=history, local=to_days)


def _steps(times: Times, calendar: Calendar, options: ReadOptions, checked: bool) -> Ints:
    instants = calendar.instants_of(times.entries)
    steps = calendar.floor(instants)
    if checked and not options.every and (off := calendar.instants(steps) != instants).any():
        raise InputError(
            f"{times.first(off)} is not on the {calendar.name} calendar of the history, which has "
            f"{calendar.label(steps[off][0])} there. Give rows of the same frequency, or resample them with --every "
            "and --agg."
        )
    if checked and options.every and (asked := calendar_every(options.every, times.entries).name) != calendar.name:
        raise InputError(
            f"--every {options.every} makes {asked} periods, but the history is {calendar.name}. Make them agree."
        )
    return steps


def refuse_coarser(times: pl.Series, steps: Ints, calendar: Calendar, cure: str) -> None:
    """Monthly dates lie on a daily calendar, but monthly values are no daily ones."""
    if (
        len(steps) > 2
        and np.diff(steps).min() > 1
        and (own := finest_calendar(times)).name != calendar.name
        and not own.weekdays
    ):
        raise InputError(
            f"The new rows are {own.name}, but the history is {calendar.name}. "
            f"Give rows of the same frequency, or {cure} if the others are unknown."
        )


def origin_of(options: ReadOptions, calendar: Calendar) -> int | None:
    return None if options.origin in (None, "last") else step_of(options.origin, "--origin", calendar, options)


def step_of(time: Any, flag: str, calendar: Calendar, options: ReadOptions) -> int:
    """The period that holds a date, or a counted step, which the user gave in `flag`."""
    history = calendar.times(np.zeros(1, np.int64)).clear()
    reader = DateReader(lambda _: f"{flag} {time}", order=options.date_order, history=history)
    return int(calendar.floor(calendar.instants_of(reader.read(pl.Series([time]))))[0])


class Extent(NamedTuple):
    """How much a panel holds."""

    series: int
    first: int
    last: int
    missing: int

    @classmethod
    def of(cls, batch: Batch) -> "Extent":
        missing = int(np.count_nonzero(np.isnan(batch.values)))
        return cls(len(batch), int(batch.starts.min()), int(batch.ends.max()) - 1, missing)

    @classmethod
    def total(cls, parts: Iterable["Extent"]) -> "Extent":
        series, firsts, lasts, missing = zip(*parts)
        return cls(sum(series), min(firsts), max(lasts), sum(missing))


def found_line(panel: Panel, extent: Extent, remarks: Iterable[str], timeless: bool = False) -> str:
    calendar, names = panel.calendar, panel.batch.regressor_names
    frequency = f"{calendar.name} " if calendar.dated or calendar.per_year else ""
    by = f" by {listed(panel.ids.columns)}" * bool(panel.ids.width)
    time = "rows counted" if timeless else panel.time_name
    facts = [
        f"Found {extent.series:,} {frequency}series of {panel.value_name}{by}",
        f"{time} from {calendar.label(extent.first)} to {calendar.label(extent.last)}",
        *[f"regressors {listed(names)}"] * bool(names),
        *[counted(extent.missing, "missing value")] * bool(extent.missing),
    ]
    return "; ".join([*facts, *remarks]) + "."


def _new_rows(table: Table, options: ReadOptions, like: Panel) -> Rows:
    """Columns keep their roles where they keep their names; a wide table has no such names."""
    keys = like.ids.columns
    if options.id is None and all(map(table.find, keys)):
        options = replace(options, id=tuple(keys))
    options = replace(
        options,
        time=options.time or table.find(like.time_name),
        value=options.value or table.find(like.value_name),
        regressors=regressor_columns(like),
    )
    wide = keys == [SERIES] and like.value_name == VALUE
    rows = read_rows(table, options, date_reader(options, like), History(like.ids, like.batch.factors, wide))
    has_value = options.value or options.agg == "count"  # counting needs no column
    if rows.ids.width != len(keys) or (
        not has_value and rows.unfilled is None and like.value_name != VALUE and table.frame.width > 1
    ):
        expected = listed([*keys, like.time_name, like.value_name])
        raise InputError(
            f"The new rows need the columns of the history, {expected}, but they have {listed(table.frame.columns)}."
        )
    times = replace(rows.times, name=like.time_name)
    if rows.timeless:
        if like.calendar.dated or like.calendar.per_year or np.ptp(like.batch.ends):
            raise InputError(f"The new rows do not say when they are. Add the column {like.time_name}.")
        times = replace(times, entries=like.calendar.times(like.batch.ends[0] + np.arange(len(times.entries))))
    ids, series = as_ids_of(like, rows.ids), rows.series
    if keys:  # as numbers they may sort differently
        ids, places = read_ids(Table(ids, range(ids.height)), keys)
        series = places[series]
    regressors = dict(zip(like.batch.regressor_names, rows.regressors.values()))
    return replace(rows, ids=ids, series=series, times=times, value_name=like.value_name, regressors=regressors)


def as_ids_of(panel: Panel, ids: pl.DataFrame) -> pl.DataFrame:
    """With the panel's names and types, since 7 in a frame is "7" in a file."""
    columns = []
    for column, (name, dtype) in zip(ids, panel.ids.schema.items()):
        cast = (
            column.str.to_date(strict=False)
            if (column.dtype, dtype) == (pl.String, pl.Date)
            else column.cast(dtype, strict=False)
        )
        if cast.null_count():
            raise InputError(
                f"The ids in {name} are of type {dtype}, but {column.filter(cast.is_null())[0]!r} is not. Write them "
                "alike."
            )
        columns.append(cast.alias(name))
    return pl.DataFrame(columns)


def future_roles(panel: Panel, table: Table) -> tuple[list[str], dict[str, str], TimeColumns]:
    """The columns of the regressors, of those of the panel's ids that the table has, and of the time."""
    names = [table.require(name, "--regressors") for name in regressor_columns(panel)]
    keys = {name: found for name in panel.ids.columns if (found := table.find(name))}
    time = find_time(table, table.find(panel.time_name), {*names, *keys.values()})
    if not time:
        raise InputError(f"There is no column {panel.time_name} to say which period each row is for. Add it.")
    return names, keys, time


def _future_values(panel: Panel, table: Table, horizon: int, options: ReadOptions) -> tuple[Floats, dict[int, str]]:
    """(series, horizon, regressors), NaN where the table says nothing; and the series that meet a level never seen.

    Without id columns the table serves every series.
    """
    if not table.height:  # the share of some series in a larger table
        return np.full((len(panel), horizon, len(panel.batch.regressor_names)), np.nan), {}
    names, keys, time = future_roles(panel, table)
    times = read_times(table, time, date_reader(options, panel))
    steps = _steps(times, panel.calendar, options, checked=True)[times.codes]
    ids, groups = read_ids(table, list(keys.values()))
    owners = np.zeros(len(panel), np.int64)
    if keys:
        ids = as_ids_of(replace(panel, ids=panel.ids.select(list(keys))), ids)
        matched = panel.ids.join(ids.with_row_index("\0"), on=list(keys), how="left", maintain_order="left")
        owners = matched["\0"].fill_null(ids.height).to_numpy().astype(np.int64)
    # Each series' periods are looked up among the table's distinct pairs of group and step.
    least, span = int(steps.min()), int(np.ptp(steps)) + 2
    pairs, slots = np.unique(groups * span + steps - least, return_inverse=True)
    if len(pairs) < len(slots) and not options.agg:
        row = int((np.bincount(slots)[slots] > 1).argmax())
        series = f" for the series {series_name(ids, groups[row])}" * bool(keys)
        cure = "Remove one" if len(keys) == panel.ids.width else f"Add the id columns, {listed(panel.ids.columns)}"
        raise InputError(
            f"{table.place(row)} is one of several rows{series} at {panel.calendar.label(steps[row])}. {cure}."
        )
    ahead = panel.batch.ends[:, None] + np.arange(horizon) - least
    wanted = owners[:, None] * span + np.where((ahead >= 0) & (ahead < span), ahead, span - 1)
    places = np.minimum(np.searchsorted(pairs, wanted), len(pairs) - 1)
    found = pairs[places] == wanted
    factors = {table.find(factor.column): factor for factor in panel.batch.factors}
    columns: list[Floats] = []
    reasons: dict[int, str] = {}
    for name in names:
        if name not in factors:
            columns.append(table.numbers(name, options.decimal))
            continue
        levels, unseen = read_levels(table.frame[name], factors[name])
        columns.extend(levels.T)
        culprits = np.full(len(pairs), -1)
        culprits[slots[unseen]] = np.flatnonzero(unseen)
        rows = np.where(found, culprits[places], -1).max(axis=1)
        for index in np.flatnonzero(rows >= 0).tolist():
            reasons[index] = factors[name].never_seen(table.frame[int(rows[index]), name])
    known = np.empty((len(pairs), len(columns)))
    for place, column in enumerate(columns):
        known[slots, place] = column if len(pairs) == len(slots) else combine(slots, len(pairs), column, "mean")[slots]
    values = np.where(found[:, :, None], known[places], np.nan)
    values[list(reasons)] = np.nan
    return values, reasons
