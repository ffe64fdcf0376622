"""The reader's decisions for a table in pieces, made once, so that any of its series read as they do in the whole."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Ints
from lagwise.data.batch import Batch
from lagwise.data.calendar import Calendar
from lagwise.data.cells.dates import DateReader
from lagwise.data.cells.distinct import distinct, is_text
from lagwise.data.cells.numbers import parse_numbers
from lagwise.data.cells.table import Table, distinct_names
from lagwise.data.formats.pieces import LINE, Pieces, compact, numbered, some_rows, stacked
from lagwise.data.frequency import finest_calendar
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.blanks import until, without_codes
from lagwise.data.reading.grid import Grid, Whole, suspected_typo
from lagwise.data.reading.layout import Roles, find_roles, long_rows
from lagwise.data.reading.measures import with_one_measure
from lagwise.data.reading.read import SUMMED, Placed, calendar_of, date_reader, origin_of, with_sums
from lagwise.data.reading.regressors import factors_in, tally
from lagwise.data.reading.resample import Cadence, cadence_of, extents
from lagwise.data.reading.rows import Rows
from lagwise.data.reading.time_column import TimeColumns, Times, read_times
from lagwise.data.regressors.factors import encoded_names
from lagwise.errors import InputError

IDS_SAMPLED = 50_000


def table_of(frame: pl.DataFrame, row_word: str) -> Table:
    return Table(frame.drop(LINE), frame[LINE].to_numpy(), row_word, "point")


@dataclass(frozen=True)
class Clock:
    """What the times of a table mean. Only all of them together tell 01/02/03 from 2001-02-03."""

    columns: list[str]
    name: str
    written: pl.DataFrame | None  # each distinct time as it is written; None if they are dates already
    meant: pl.Series

    @classmethod
    def of(cls, table: Table, columns: TimeColumns, reader: DateReader) -> tuple["Clock", Times]:
        """From a table of the distinct times."""
        times, names = read_times(table, columns, reader), list(columns.values())
        if len(names) == 1 and times.texts.dtype.is_temporal() and times.texts.equals(times.entries):
            return cls(names, times.name, None, times.entries.clear()), times
        return cls(names, times.name, table.frame.select(names), times.entries.gather(times.codes)), times

    def read(self, frame: pl.DataFrame) -> pl.Series:
        if self.written is None:
            return frame[self.columns[0]].cast(self.meant.dtype)
        known = self.written.with_columns(self.meant.alias(LINE))
        return frame.select(self.columns).join(known, self.columns, how="left", maintain_order="left")[LINE]


@dataclass(frozen=True)
class Survey:
    options: ReadOptions
    roles: Roles
    schema: pl.Schema  # of the columns that are read
    clock: Clock
    calendar: Calendar
    whole: Whole
    row_word: str
    remarks: tuple[str, ...]
    last_valued: pl.Series | None  # the last time with a value, if the table has later ones

    def rows(self, frame: pl.DataFrame) -> Rows:
        if self.roles.values[0] not in self.schema:  # rows are counted
            frame = frame.with_columns(pl.lit(1.0).alias(self.roles.values[0]))
        table, (entries, codes) = table_of(frame, self.row_word), distinct(self.clock.read(frame))
        times = Times(self.time_name, entries, codes, table.place, entries)
        return without_codes(until(long_rows(table, self.roles, times, self.options), self.last_valued))

    def panel(self, frame: pl.DataFrame) -> Panel:
        """Of all the rows of some series."""
        rows, calendar = self.rows(frame), self.calendar
        steps = calendar.floor(calendar.instants_of(rows.times.entries))
        grid = Grid(rows, calendar, steps, self.options, origin_of(self.options, calendar), whole=self.whole)
        return Panel(rows.ids, *grid.fill(), self.time_name, rows.value_name, "", ahead=self._ahead(rows.ahead))

    def _ahead(self, own: pl.DataFrame | None) -> pl.DataFrame | None:
        """If the table has rows ahead, series without any lack their regressors, and the run goes on."""
        return pl.DataFrame() if own is None and self.last_valued is not None and self.roles.regressors else own

    @property
    def time_name(self) -> str:
        return self.roles.time_name(self.clock.name)

    def outline(self, ids: pl.DataFrame | None = None) -> Panel:
        """A panel with the table's names and calendar but no values: of these series, or of none."""
        ids = pl.DataFrame(schema=self.schema).select(self.roles.ids) if ids is None else ids
        origin, count = origin_of(self.options, self.calendar), ids.height
        names = encoded_names(self.roles.regressors, self.roles.factors)
        ends = np.full(count, (self.whole.last if origin is None else origin) + 1)
        empty = np.empty(0), np.zeros(count + 1, np.int64), np.empty((0, len(names)))
        batch = Batch(
            *empty, names, ends, np.full(count, self.calendar.season), self.calendar, factors=self.roles.factors
        )
        return Panel(
            ids, batch, np.full(count, "", object), self.time_name, self.roles.values[0], "", ahead=self._ahead(None)
        )


class Surveyed(NamedTuple):
    survey: Survey
    height: int
    ids: pl.DataFrame  # of rows drawn evenly from the table, sorted


def survey_of(pieces: Pieces, options: ReadOptions) -> Surveyed | None:
    """None if the table has no rows of id, time and value to split by: it is wide, a lone series, or needs tidying."""
    height, sample = sample_of(pieces)
    if with_one_measure(sample, options)[0] is not sample:
        return None
    table, roles = find_roles(sample, options)
    if not isinstance(roles, Roles) or not (roles.ids and roles.time and len(roles.values) == 1):
        return None
    if not all(table.frame[name].equals(sample.frame[name]) for name in roles.time.values()):
        return None
    used = (*roles.ids, *roles.time.values(), *roles.values, *roles.regressors)
    schema = pl.Schema({name: sample.frame.schema[name] for name in used if name in sample.frame})
    if nested := [name for name in roles.ids if schema[name].is_nested()]:
        raise InputError(f"The column {nested[0]} holds {schema[nested[0]]}, not ids. Choose another with --id.")
    if texts := [name for name in roles.regressors if is_text(table.frame[name])]:
        roles = replace(roles, factors=factors_in(pieces.gather(partial(tally, texts), texts)))
    worded = {factor.column for factor in roles.factors}
    options = with_decimal(table, [name for name in (*roles.values, *roles.regressors) if name not in worded], options)
    look = partial(_look, roles, schema, options, IDS_SAMPLED / height, pieces.row_word)
    written, valued, ids, zeros = zip(*pieces.gather(look, [name for name in schema if name not in roles.regressors]))
    dates = replace(all_times(written, pieces.row_word), of_periods=pieces.of_periods)
    clock, times = Clock.of(dates, roles.time, date_reader(options))
    last_valued = None
    if (known := all_times(valued, pieces.row_word).frame).height and known.height < dates.height:
        last_valued = clock.read(known).sort()[-1:]
        count = int(times.entries.search_sorted(last_valued, "right")[0])
        codes = np.minimum(times.codes, count - 1)
        last_valued = last_valued if count < len(times.entries) else None
        times = replace(times, entries=times.entries[:count], texts=times.texts[:count], codes=codes)
    calendar = calendar_of(times, options)
    steps = calendar.floor(calendar.instants_of(times.entries))
    whole = Whole(int(steps[0]), int(steps[-1]), any(zeros), suspected_typo(times, steps, calendar, options), None)
    survey = Survey(options, roles, schema, clock, calendar, whole, pieces.row_word, table.remarks, last_valued)
    if options.every and not options.agg:
        rows = survey.rows(conformed(numbered(sample.frame), schema))
        options = with_sums(options, Placed(rows, calendar, calendar.floor(calendar.instants_of(rows.times.entries))))
        survey = replace(survey, options=options)
    if options.every and options.agg:
        if options.agg == "sum":
            survey = replace(survey, remarks=(*survey.remarks, SUMMED))
        survey = replace(survey, whole=_trimmed(whole, _cadence(pieces, survey, times), calendar))
    return Surveyed(survey, height, stacked(ids).sort(roles.ids))


def sample_of(pieces: Pieces) -> tuple[int, Table]:
    height, frame = pieces.sample()
    if not height:
        raise InputError("The table has no rows of data. Check that the export finished.")
    if distinct_names(frame.columns) != frame.columns:
        raise InputError("A column has no name. Give it one, or leave it out.")
    frame = frame.with_columns(column.cast(pl.String) for column in frame if is_text(column))
    census = _Census(pieces, height) if frame.height < height else None
    return height, Table(frame, range(1, frame.height + 1), "Sampled row", pieces.decimal, sample_of=census)


def conformed(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The columns of the schema that the piece has, in its types."""
    return frame.select(*(pl.col(name).cast(dtype) for name, dtype in schema.items() if name in frame), LINE)


def with_decimal(sample: Table, names: list[str], options: ReadOptions) -> ReadOptions:
    """Numbers held as text have one decimal mark throughout. A later one that contradicts it is refused."""
    texts = [name for name in names if is_text(sample.frame[name])]
    if options.decimal or not texts:
        return options
    cells = pl.concat([sample.frame[name] for name in texts])

    def numbers(mark: Any) -> Any:
        return parse_numbers(cells, lambda row: f"Column {texts[row // sample.height]}", mark, sample.decimal)

    found = numbers(None)
    try:
        pointed = np.array_equal(found, numbers("point"), equal_nan=True)
    except InputError:
        pointed = False
    return replace(options, decimal="point" if pointed else "comma")


def first_of_each(columns: list[str], frame: pl.DataFrame) -> pl.DataFrame:
    return compact(frame.select(*columns, LINE).unique(columns, keep="first", maintain_order=True))


def all_times(written: Iterable[pl.DataFrame], row_word: str) -> Table:
    frame = stacked(written)
    return table_of(first_of_each(frame.drop(LINE).columns, frame), row_word)


def _look(
    roles: Roles, schema: pl.Schema, options: ReadOptions, share: float, row_word: str, frame: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, bool]:
    """A piece's distinct times, those with a value, the ids of a share of its rows, and whether it has a zero."""
    frame, value = conformed(frame, schema), roles.values[0]
    values = table_of(frame, row_word).numbers(value, options.decimal) if value in frame else np.ones(frame.height)
    written = first_of_each(list(roles.time.values()), frame)
    blank = np.isnan(values)
    valued = first_of_each(list(roles.time.values()), frame.filter(~blank)) if blank.any() else written
    ids = compact(some_rows(frame, int(share * frame.height) + 1).select(roles.ids))
    return written, valued, ids, bool((values == 0).any())


def _cadence(pieces: Pieces, survey: Survey, times: Times) -> Cadence:
    merged, function = pl.DataFrame(), partial(_extents, survey, finest_calendar(times.entries))
    held: list[pl.DataFrame] = []
    totals = pl.col("first").min(), pl.col("last").max(), pl.col("rows").sum()
    for found in pieces.gather(function, list(survey.schema)):
        held.append(found)
        if sum(map(len, held)) > 2 * merged.height:
            held = [merged := stacked(held).group_by("id").agg(totals)]
    merged = stacked(held).group_by("id").agg(totals)
    return cadence_of(times.entries, survey.calendar, *(merged[name].to_numpy() for name in ("first", "last", "rows")))


def _extents(survey: Survey, source: Calendar, frame: pl.DataFrame) -> pl.DataFrame:
    rows = survey.rows(conformed(frame, survey.schema))
    return pl.DataFrame({"id": rows.ids.hash_rows()} | dict(zip(("first", "last", "rows"), extents(rows, source))))


def _trimmed(whole: Whole, cadence: Cadence, calendar: Calendar) -> Whole:
    firsts, lasts = cadence.covered(calendar, np.array([cadence.first]), np.array([cadence.last]))
    return whole._replace(first=max(whole.first, int(firsts[0])), last=min(whole.last, int(lasts[0])), cadence=cadence)


@dataclass
class _Census:
    """Each count takes a pass over its columns, and eight bytes for each distinct row."""

    pieces: Pieces
    height: int
    counts: dict[frozenset[str], int] = field(default_factory=dict)

    def count(self, names: list[str]) -> int:
        if (key := frozenset(names)) not in self.counts:
            self.counts[key] = _count_distinct(self.pieces.gather(partial(_hashes, names), names))
        return self.counts[key]

    def blanks(self, name: str) -> int:
        return sum(self.pieces.gather(partial(_blanks, name), [name]))


def _hashes(names: list[str], frame: pl.DataFrame) -> Ints:
    columns = (frame[name].cast(pl.String) if is_text(frame[name]) else frame[name] for name in names)
    return pl.DataFrame(columns).hash_rows().unique().to_numpy().view(np.int64)


def _blanks(name: str, frame: pl.DataFrame) -> int:
    return frame[name].null_count()


def _count_distinct(pieces: Iterable[Ints]) -> int:
    """Hashes are kept in sixteen heaps, so that sorting one needs little more memory."""
    heaps: list[list[Ints]] = [[np.empty(0, np.int64)] for _ in range(16)]
    for hashes in pieces:
        for place, heap in enumerate(heaps):
            heap.append(hashes[hashes & 15 == place])
            if sum(map(len, heap)) > 2 * len(heap[0]):
                heap[:] = [_unique(heap)]
    return sum(len(_unique(heap)) for heap in heaps)


def _unique(heap: list[Ints]) -> Ints:
    ordered = np.sort(np.concatenate(heap))
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
