"""Any model that takes regressors, given those of the calendar: holidays, working days, events and Fourier terms.

A row of parameters is the series' first and last step, then a checksum of the name of each column that it uses.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged, equal_rows, offsets_of, positions
from lagwise.data.regressors import events as columns_of
from lagwise.data.regressors.days_off import country_code, covered_years, package_version
from lagwise.data.regressors.events import Column, as_events, days_in_period, period_days, tabulate, years_of
from lagwise.data.regressors.fourier import MAX_HARMONICS, fourier_columns
from lagwise.data.wording import listed
from lagwise.errors import MAX_SEASON, InputError, number_between, whole_number
from lagwise.kernels.series.column_choice import ASKED, choose_columns
from lagwise.models.compose.composite import Fitter, Input, Wrapper, WrapperFit, wrapped
from lagwise.models.contract import Refusals
from lagwise.models.estimates import Estimates, texts
from lagwise.models.layout import Rows

FIRST_STEP, LAST_STEP, CHECKSUMS = range(3)


@dataclass(frozen=True, repr=False)
class WithCalendar(Wrapper):
    """Another model, with regressors from the calendar: holidays, working days, events and Fourier terms.

    `holidays` is a country's code such as "CN", a region's such as "US-CA", "Easter", or several. `working_days` is
    True or a code. `events` maps names to dates, or to {"dates": ..., "before": days, "after": days}. `fourier` maps
    periods to numbers of harmonics; a bare number is for the calendar's longest cycle.
    """

    holidays: str | tuple[str, ...] | None = None
    working_days: bool | str = False
    events: Any = None
    fourier: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "events", as_events(self.events))
        super().__post_init__()

    def _check(self) -> None:
        super()._check()
        if not self.model.takes_regressors:
            raise InputError(
                f"Holidays, events and Fourier terms are regressors, which {self.model!r} cannot use. "
                "Choose a model that can, such as AutoARIMA(), AutoETS() or Decomposable()."
            )
        if not (self._countries or self._dated or self.fourier):
            raise InputError("WithCalendar needs at least one of holidays=, working_days=, events= and fourier=.")
        for pair in self.fourier if isinstance(self.fourier, tuple) else [(2, self.fourier)] * bool(self.fourier):
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise InputError(f"fourier maps periods to harmonics, as in {{365.25: 3}}, but it is {self.fourier!r}.")
            number_between("a Fourier period", pair[0], 2, 10 * MAX_SEASON)
            whole_number("the number of harmonics", pair[1], 1, MAX_HARMONICS)

    @property
    def learnt_version(self) -> str:
        """The holidays package renames, adds and drops days between its versions."""
        own = " ".join(["holidays", package_version(), *self._countries]) if self._countries else ""
        return "+".join(filter(None, [own, super().learnt_version]))

    @property
    def _dated(self) -> bool:
        return bool(self.holidays or self.working_days or self.events)

    @cached_property
    def _holidays(self) -> tuple[str, ...]:
        given = self.holidays if isinstance(self.holidays, tuple) else () if self.holidays is None else (self.holidays,)
        return tuple(country_code(str(name)) for name in given)

    @cached_property
    def _workplace(self) -> str | None:
        return (
            next(iter(self._holidays), None)
            if self.working_days in (True, False)
            else country_code(str(self.working_days))
        )

    @property
    def _countries(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self._holidays, self._workplace])))

    def _calendar(self, batch: Batch) -> Any:
        if not (batch.calendar and batch.calendar.dated):
            raise InputError(
                "Holidays, working days and events need dates, but this series has none. "
                "Give a table with a date column, or a pandas Series with dates as its index."
            )
        return batch.calendar

    def _fourier(self, batch: Batch) -> Sequence[tuple[float, int]]:
        if isinstance(self.fourier, tuple) or not self.fourier:
            return self.fourier or ()
        if not (batch.calendar and batch.calendar.cycles):
            raise InputError(f"This series' dates give no cycle, so name the period: fourier={{12: {self.fourier}}}.")
        return [(batch.calendar.cycles[-1], self.fourier)]

    def _uncovered(self, batch: Batch, horizon: int = 0) -> Refusals:
        refusals = Refusals()
        for code in self._countries:
            first = years_of(period_days(self._calendar(batch), batch.starts)[1] - 1)
            last = years_of(period_days(self._calendar(batch), batch.ends + horizon - 1)[0])
            least, most = covered_years(code)
            for i in np.flatnonzero((first < least) | (last > most)).tolist():
                refusals[i] = (
                    f"The holiday calendar of {code} covers {least} to {most}, but the series"
                    f"{' with its forecast' * bool(horizon)} runs from {first[i]} to {last[i]}. "
                    "Keep to those years, or give the dates yourself with events=."
                )
        return refusals

    def _refuse(self, batch: Batch) -> Refusals:
        return self.model.screen(batch)[2] | self._uncovered(batch)

    def _columns(self, batch: Batch, first: int, last: int) -> list[Column]:
        """Every column on offer between two steps. An event takes the place of a holiday with its name."""
        if not self._dated:
            return []
        length = days_in_period(self._calendar(batch))
        starts, afters = period_days(self._calendar(batch), np.array([first, last]))
        years = range(years_of(starts[0]), years_of(afters[1] - 1) + 1)
        columns = list(columns_of.holiday_columns(self._holidays, years, length)) if self._holidays else []
        if self.working_days:
            columns.append(columns_of.working_day_column(self._workplace, years, length))
        columns.extend(columns_of.event_columns(self.events or (), length))
        last_named = {column.name: column for column in columns}
        return [column for column in columns if last_named[column.name] is column]

    def _table(self, batch: Batch, columns: Sequence[Column], steps: Ints) -> tuple[Floats, Ints]:
        """The columns over the distinct periods, or days, that the steps touch; and each step's place among those."""
        if not columns:
            return np.empty((0, 1)), np.zeros(len(steps), np.int64)
        calendar = self._calendar(batch)
        if calendar.unit == "microsecond" and days_in_period(calendar) == 1:
            keys = period_days(calendar, steps)[0]
            days = np.arange(keys.min(), keys.max() + 1)
            return tabulate(columns, days, days + 1), keys - keys.min()
        return tabulate(columns, *period_days(calendar, np.arange(steps.min(), steps.max() + 1))), steps - steps.min()

    def _regressors(self, batch: Batch, columns: Sequence[Column], steps: Ints) -> tuple[Floats, tuple[str, ...]]:
        table, keys = self._table(batch, columns, steps)
        waves, wave_names = fourier_columns(steps, self._fourier(batch))
        names = [f"{c.name} (calendar)" if c.name in batch.regressor_names else c.name for c in columns]
        return np.concatenate([table.T[keys], waves], axis=1), (*names, *wave_names)

    def _with_columns(self, batch: Batch, columns: Sequence[Column]) -> Batch:
        added, names = self._regressors(batch, columns, positions(batch.starts, batch.lengths))
        seasons = batch.seasons
        for period, _ in self._fourier(batch):  # its Fourier terms replace the model's own season
            seasons = np.where((np.abs(seasons - period) < 1) | (seasons == 0), 1, seasons)
        return replace(batch.with_regressors(added, names), seasons=seasons)

    def _choose(self, batch: Batch, columns: Sequence[Column]) -> Bools:
        chosen = np.zeros((len(batch), len(columns)), np.bool_)
        if columns:
            calendar = self._calendar(batch)
            table, keys = self._table(batch, columns, positions(batch.starts, batch.lengths))
            whole = [cycle for cycle in calendar.cycles if cycle % 1 == 0]
            season = 1 if not whole else whole[-1] if calendar.unit == "microsecond" else whole[0]
            uses = np.array([column.use for column in columns])
            choose_columns(batch.values, batch.offsets, batch.regressors, table, keys, uses, int(season), chosen)
        return chosen | chosen.any(axis=0) if self.joint else chosen

    def _check_rows(self, rows: Rows) -> None:
        margin = rows.batch.lengths  # the history may have been revised since
        earliest = (rows.batch.starts - margin)[rows.series]
        latest = (rows.batch.ends + margin)[rows.series]
        first = rows.whole(FIRST_STEP, "first period", earliest, latest)
        rows.whole(LAST_STEP, "last period", first, latest)
        rows.after(CHECKSUMS).numbers(rows.lengths - CHECKSUMS, "calendar column", 0, np.full(len(first), 2**32 - 1))

    def _regressors_of(self, part: str, rows: Rows) -> Ints:
        waves = fourier_columns(np.empty(0, np.int64), self._fourier(rows.batch))[1]
        return rows.regressors + rows.lengths - CHECKSUMS + len(waves)

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        if fitter.trained is None:
            columns = self._columns(batch, batch.starts.min(), batch.ends.max() - 1)
            chosen = self._choose(batch, columns)
        else:
            columns = self.columns(fitter.trained, batch)
            chosen = np.ones((len(batch), len(columns)), np.bool_)
        if fitter.kept is not None:
            chosen, changed = self._kept_columns(fitter.kept, batch, columns, chosen)
            inner = fitter.kept.parts[0]
            fitter = replace(fitter, kept=replace(fitter.kept, parts=(replace(inner, failed=inner.failed | changed),)))
        groups = []
        notes = texts(len(batch))
        for series in equal_rows(chosen):
            used = [column for column, flag in zip(columns, chosen[series[0]]) if flag]
            groups.append(Input(series, self._with_columns(batch.take(series), used), None))
            notes[series] = self._note(columns, used)
        inner = fitter.fit_groups("model", groups)
        checksums = np.tile([_checksum(column) for column in columns], (len(batch), 1))
        entries = np.column_stack([batch.starts, batch.ends - 1, checksums]).astype(np.float64)
        kept = np.column_stack([np.ones((len(batch), CHECKSUMS), np.bool_), chosen])
        notes[inner.failed] = ""
        rows = Ragged(entries[kept], offsets_of(kept.sum(axis=1)))
        return wrapped(inner, rows, " + calendar").noting(notes)

    def _kept_columns(
        self, kept: Estimates, batch: Batch, columns: Sequence[Column], chosen: Bools
    ) -> tuple[Bools, Bools]:
        """A refit keeps a series' columns, and adds any event that has now happened. Also returns who changed."""
        chosen = chosen & np.array([column.use == ASKED for column in columns], np.bool_)
        changed = np.zeros(len(batch), np.bool_)
        for series, used in self._groups(kept, batch):
            names = [column.name for column in used]
            chosen[series] |= np.array([column.name in names for column in columns], np.bool_)
            for i in series.tolist():
                changed[i] = names != [column.name for column, flag in zip(columns, chosen[i]) if flag]
        return chosen, changed

    def _note(self, columns: Sequence[Column], used: Sequence[Column]) -> str:
        names, notes = {column.name for column in used}, []
        if unseen := [column.name for column in columns if column.use == ASKED and column.name not in names]:
            notes.append(f"The history has no periods with and without {listed(unseen)}, so no effect is forecast.")
        if self.working_days and "Working days" not in names:
            notes.append("Working days are left out: the season already explains them.")
        if self.holidays and all(column.use == ASKED or column.name == "Working days" for column in used):
            notes.append("No holiday is used: in this history, none can be told from the season.")
        return " ".join(notes)

    def _groups(self, estimates: Estimates, batch: Batch, horizon: int = 0) -> Iterator[tuple[Ints, list[Column]]]:
        """The series that use the same columns, and those columns."""
        for reason in self._uncovered(batch, horizon).values():
            raise InputError(reason)
        rows = estimates.parameters
        first = int(min(rows.column(FIRST_STEP).min(), batch.starts.min()))
        last = int(max(rows.column(LAST_STEP).max(), batch.ends.max() + horizon - 1))
        offered = {_checksum(column): column for column in self._columns(batch, first, last)}
        padded = np.full((len(rows), rows.lengths.max()), -1.0)
        padded[np.arange(padded.shape[1]) < rows.lengths[:, None]] = rows.values
        for series in equal_rows(padded[:, CHECKSUMS:]):
            checksums = rows[series[0]][CHECKSUMS:].astype(np.int64).tolist()
            if not set(checksums) <= set(offered):
                raise InputError("This fit uses a holiday that the holidays package has since renamed. Fit it again.")
            yield series, [offered[checksum] for checksum in checksums]

    def columns(self, estimates: Estimates, batch: Batch) -> list[Column]:
        """The columns of one series, or of the series of a joint model, which share them."""
        first = estimates.take(np.flatnonzero(~estimates.failed)[:1])
        return next(self._groups(first, self.prepared(batch.take(np.array([batch.observed.argmax()])), first)))[1]

    def inner_batch(self, name: str, estimates: Estimates, batch: Batch) -> Batch:
        return self._with_columns(batch, self.columns(estimates, batch))

    def inputs(self, name: str, estimates: Estimates, batch: Batch, future: Future | None = None) -> Iterator[Input]:
        for series, columns in self._groups(estimates, batch, future.horizon if future else 0):
            part, ahead = batch.take(series), None
            if future is not None:
                steps = positions(part.ends, np.full(len(part), future.horizon))
                ahead = future.take(series).with_regressors(self._regressors(part, columns, steps)[0])
            yield Input(series, self._with_columns(part, columns), ahead)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "CalendarFit":
        return CalendarFit(self, estimates, batch, index)


class CalendarFit(WrapperFit):
    """The inner fit has the calendar's columns after any other regressors."""

    model: WithCalendar

    @cached_property
    def _columns(self) -> list[Column]:
        return self.model.columns(self.estimates, self.batch)

    @cached_property
    def effects(self) -> dict[str, float]:
        """What one unit of each column would add to the next period, in the series' units."""
        inner, given = self.inner, len(self.batch.regressor_names)
        usual = np.zeros((len(inner.batch), 1, len(inner.batch.regressor_names)))
        usual[:, 0, :given] = np.nan_to_num(self.batch.regressors[self.batch.offsets[1:] - 1])
        probes = np.eye(usual.shape[2] + 1, usual.shape[2], -1)[[0, *range(given + 1, given + 1 + len(self._columns))]]
        futures = (Future(usual + probe) for probe in probes)
        base, *moved = (inner.model.predict(inner.estimates, inner.batch, f).point[self.index, 0] for f in futures)
        return {column.name: float(point - base) for column, point in zip(self._columns, moved)}

    def _details(self) -> list[str]:
        width = max(map(len, self.effects), default=0)
        effects = [f"{name:<{width}}  {effect:+12.6g}" for name, effect in self.effects.items()]
        if not effects:
            return self.inner._details()
        return [*self.inner._details(), "", "Calendar effects, in the series' units:", *effects]


def _checksum(column: Column) -> int:
    return zlib.crc32(column.name.encode())
