"""A Prophet-style model: a trend with changepoints, plus smooth seasons, holidays and regressors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged, offsets_of, positions
from lagwise.data.regressors.events import as_day, as_events
from lagwise.data.regressors.fourier import MAX_HARMONICS, wave_count
from lagwise.errors import MAX_SEASON, InputError, number_between, one_of, whole_number
from lagwise.kernels.decomposable import (
    COVARIANCE,
    DRIFT,
    ENTRY,
    FIRST_CHANGE,
    HEAD,
    KNOTS,
    LEVEL_VARIANCE,
    MULTIPLIED,
    NOISE,
    ORIGIN,
    PERIOD,
    SCALE,
    SEASONS,
    SLOPE_VARIANCE,
    SPAN,
    WAVES,
    Settings,
    estimate_curves,
    trace_curves,
)
from lagwise.models.compose.calendar import WithCalendar
from lagwise.models.compose.composite import Composite, Fitter, Input
from lagwise.models.contract import Model, Refusals, Replay, too_short
from lagwise.models.decomposable.fit import DecomposableFit
from lagwise.models.distributions import Distribution, normal_quantiles, series_shocks
from lagwise.models.estimates import Estimates
from lagwise.models.fit import Fit
from lagwise.models.layout import Rows

MAX_CHANGEPOINTS = 500
MAX_SEASONS = 8
_USUAL_HARMONICS = 10


@dataclass(frozen=True, repr=False)
class Decomposable(Composite):
    """A trend that bends at a few points, plus smooth seasons, holidays and regressors.

    `season` is one length or several, and may be fractional; `harmonics` sets how detailed each is. `multiplicative`
    is True, or lists the seasons and regressors that scale with the trend. `growth` is "linear", "flat" or "logistic",
    which a `capacity` (a number, or a regressor's name) implies. `changepoints` is how many may be used, spread over
    the first `changepoint_range` of the history, or lists them. A larger prior lets the trend, or the seasons and
    regressors, move more. `holidays` and `events` are those of WithCalendar.
    """

    season: float | tuple[float, ...] | None = None
    harmonics: int | tuple[int, ...] | None = None
    multiplicative: bool | tuple[float | str, ...] = False
    growth: str = "linear"
    capacity: float | str | None = None
    floor: float = 0.0
    changepoints: int | tuple[int | str, ...] = 25
    changepoint_range: float = 0.8
    changepoint_prior: float = 0.05
    season_prior: float = 10.0
    holidays: str | tuple[str, ...] | None = None
    events: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "events", as_events(self.events))
        if np.ndim(self.changepoints):
            points = [at if isinstance(at, int | np.integer) else str(as_day(at)) for at in self.changepoints]  # type: ignore[union-attr]
            object.__setattr__(self, "changepoints", points)
        super().__post_init__()

    def _check_season(self) -> None:
        whole_number("the number of seasons", len(self.seasonal_cycles), 0, MAX_SEASONS)
        for period in self.seasonal_cycles:
            number_between("season", period, 1 if period == 1 else 2, MAX_SEASON)

    def _check(self) -> None:
        one_of("growth", self.growth, "linear", "flat", "logistic")
        for count in _as_tuple(self.harmonics):
            whole_number("harmonics", count, 1, MAX_HARMONICS)
        if isinstance(self.harmonics, tuple) and len(self.harmonics) != len(self.seasonal_cycles):
            raise InputError(f"harmonics={self.harmonics} needs a season for each number, such as season=(7, 365.25).")
        count = len(self.changepoints) if isinstance(self.changepoints, tuple) else self.changepoints
        whole_number("changepoints", count, 0, MAX_CHANGEPOINTS)
        number_between("changepoint_range", self.changepoint_range, 0.01, 1)
        number_between("changepoint_prior", self.changepoint_prior, 1e-6, 1e3)
        number_between("season_prior", self.season_prior, 1e-6, 1e3)
        number_between("floor", self.floor, -1e300, 1e300)
        if self.capacity is None and (self.growth == "logistic" or self.floor):
            raise InputError("A saturating trend needs a capacity. Give capacity= a number, or a regressor's name.")
        if isinstance(self.capacity, str | None):
            pass
        elif number_between("capacity", self.capacity, -1e300, 1e300) <= self.floor:
            raise InputError(f"The capacity, {self.capacity:g}, must be above the floor, {self.floor:g}.")
        self._wrapped  # noqa: B018  it checks the holidays

    @property
    def takes_regressors(self) -> bool:
        return True

    @cached_property
    def _wrapped(self) -> WithCalendar | None:
        """With holidays or events, the model is the plain one inside WithCalendar."""
        if self.holidays is None and self.events is None:
            return None
        return WithCalendar(replace(self, holidays=None, events=None), self.holidays, events=self.events)

    @property
    def learnt_version(self) -> str:
        return self._wrapped.learnt_version if self._wrapped else ""

    @property
    def parts(self) -> dict[str, Model]:
        return self._wrapped.parts if self._wrapped else {}

    def inputs(self, name: str, estimates: Estimates, batch: Batch, future: Future | None = None) -> Iterator[Input]:
        assert self._wrapped
        return self._wrapped.inputs(name, estimates, batch, future)

    def _seasons(self, batch: Batch) -> Floats:
        """(series, seasons, ENTRY): the period, the number of waves (0 if unused) and whether it multiplies.

        By default a series has each cycle of its calendar that it covers twice.
        """
        cycles, lengths = self.seasonal_cycles, batch.lengths[:, None]
        periods = np.tile(np.array(cycles, np.float64), (len(batch), 1))
        if not cycles:
            periods = batch.seasons[:, None].astype(np.float64)
            if batch.calendar and _cycles(batch) and (batch.seasons == batch.calendar.season).all():
                periods = np.tile(np.array(_cycles(batch), np.float64), (len(batch), 1))
            periods = np.where(lengths >= 2 * np.floor(periods), periods, 1.0)
        harmonics = np.full(periods.shape, self.harmonics or _USUAL_HARMONICS)
        for shorter in periods.T[:, :, None]:  # stop short of the waves that a shorter season has
            if self.harmonics is None:
                limit = np.where((shorter < periods) & (shorter > 1), np.ceil(periods / shorter) - 1, np.inf)
                harmonics = np.minimum(harmonics, limit)
        multiplied = np.isin(periods, [at for at in _as_tuple(self.multiplicative) if not isinstance(at, str | bool)])
        return np.stack([periods, wave_count(periods, harmonics), multiplied | (self.multiplicative is True)], axis=2)

    def split(self, names: Sequence[str], regressors: Floats) -> tuple[list[str], Floats, Floats]:
        """The true regressors' names and columns, and each row's capacity (empty if the trend does not saturate)."""
        if not isinstance(self.capacity, str):
            return list(names), regressors, np.full(len(regressors) * (self.capacity is not None), self.capacity, float)
        if self.capacity not in names:
            raise InputError(f"capacity={self.capacity!r} must be one of the regressors. Add that column to them.")
        at = list(names).index(self.capacity)
        return [*names[:at], *names[at + 1 :]], np.delete(regressors, at, axis=1), regressors[:, at].copy()

    def _refuse(self, batch: Batch) -> Refusals:
        if self._wrapped:
            return self._wrapped.screen(batch)[2]
        names, regressors, capacity = self.split(batch.regressor_names, batch.regressors)
        seasons, refusals = self._seasons(batch), Refusals()
        for name, column in zip(names, regressors.T):
            known = np.where(np.isnan(batch.values), np.nan, column)
            for i in np.flatnonzero(batch.reduce(np.fmax, known) == batch.reduce(np.fmin, known)).tolist():
                refusals[i] = f"The regressor {name} never changes, so its effect cannot be learnt. Leave it out."
        for i in np.flatnonzero(batch.lengths < seasons[:, :, PERIOD].max(axis=1)).tolist():
            refusals[i] = (
                f"A season of {seasons[i, :, PERIOD].max():g} periods cannot be learnt from {batch.lengths[i]}. "
                "Supply more history, or leave that season out."
            )
        size = FIRST_CHANGE + _wave_counts(seasons) + len(names)
        refusals |= too_short(self, batch, size + 1, "use fewer parameters: fewer seasons, harmonics or regressors")
        return refusals | (self._out_of_bounds(batch, capacity) if len(capacity) else {})

    def _out_of_bounds(self, batch: Batch, capacity: Floats) -> Refusals:
        outside = np.flatnonzero((batch.values > capacity) | (batch.values < self.floor) | (capacity <= self.floor))
        worst_last = outside[np.argsort(np.nan_to_num(batch.values[outside] - capacity[outside]))]
        slots = dict(zip((np.searchsorted(batch.offsets, worst_last, "right") - 1).tolist(), worst_last))
        return {
            series: f"The series reaches {batch.values[slot]:g}, but it must lie between the floor of {self.floor:g} "
            f"and the capacity of {capacity[slot]:g}. "
            + ("Lower the floor." if batch.values[slot] < self.floor else "Raise the capacity above the data.")
            for series, slot in slots.items()
        }

    def _given_knots(self, batch: Batch) -> Floats:
        """The listed changepoints as calendar steps."""
        if not isinstance(self.changepoints, tuple) or not self.changepoints or self.growth == "flat":
            return np.empty(0)
        calendar = batch.calendar
        if any(isinstance(at, str) != bool(calendar and calendar.dated) for at in self.changepoints):
            raise InputError("List changepoints as dates for a series with dates, and as whole numbers otherwise.")
        if calendar is None:
            return np.array(self.changepoints, np.float64)
        times = np.array(self.changepoints, "M8[us]" if calendar.dated else np.int64)
        return calendar.floor(times.view(np.int64)).astype(np.float64)

    def _check_rows(self, rows: Rows) -> None:
        if self._wrapped:
            self._wrapped._check_rows(rows)
            return
        seasons = rows.whole(SEASONS, "number of seasons", 0, MAX_SEASONS)
        knots = rows.whole(KNOTS, "number of changepoints", 0, MAX_CHANGEPOINTS)
        waves = np.zeros_like(seasons)
        for season in range(seasons.max()):
            entries = rows.where(seasons > season).after(HEAD + ENTRY * season)
            waves[seasons > season] += entries.whole(WAVES, "number of waves", 0, 2 * MAX_HARMONICS)
        rows.require_length(_row_lengths(seasons, waves, rows.regressors - isinstance(self.capacity, str), knots))

    def _regressors_of(self, part: str, rows: Rows) -> Ints | int:
        assert self._wrapped
        return self._wrapped._regressors_of(part, rows)

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        if self._wrapped:
            return self._wrapped._compose(batch, fitter)
        names, regressors, capacity = self.split(batch.regressor_names, batch.regressors)
        seasons, given = self._seasons(batch), self._given_knots(batch)
        known = [*names, *(self.seasonal_cycles or _cycles(batch)), *seasons[0, :, PERIOD]]
        for item in _as_tuple(self.multiplicative):
            if not isinstance(item, bool) and item not in known:
                raise InputError(f"multiplicative names {item!r}, which is neither one of the seasons nor a regressor.")
        knots = np.full(len(batch), len(given))
        if isinstance(self.changepoints, int) and self.growth != "flat":
            knots = np.clip((batch.observed * self.changepoint_range).astype(np.int64) - 1, 0, self.changepoints)
        rows = self._blank_rows(batch, seasons, names, knots)
        settings = Settings(
            flat=self.growth == "flat",
            floor=float(self.floor),
            knot_range=float(self.changepoint_range),
            knot_prior=float(self.changepoint_prior),
            term_prior=float(self.season_prior),
        )
        estimate_curves(batch.values, batch.offsets, regressors, capacity, given, settings, rows.values, rows.offsets)
        return Estimates.of(rows, "Decomposable")

    def _blank_rows(self, batch: Batch, seasons: Floats, names: Sequence[str], knots: Ints) -> Ragged:
        scaled = [self.multiplicative is True or name in _as_tuple(self.multiplicative) for name in names]
        front = np.zeros((len(batch), HEAD + seasons[0].size + ENTRY * len(names)))
        front[:, ORIGIN], front[:, SEASONS], front[:, KNOTS] = batch.starts, seasons.shape[1], knots
        front[:, HEAD : HEAD + seasons[0].size] = seasons.reshape(len(batch), -1)
        front[:, HEAD + seasons[0].size + MULTIPLIED :: ENTRY] = scaled
        offsets = offsets_of(_row_lengths(seasons.shape[1], _wave_counts(seasons), len(names), knots))
        values = np.zeros(offsets[-1])
        values[offsets[:-1, None] + np.arange(front.shape[1])] = front
        return Ragged(values, offsets)

    def trace(self, rows: Ragged, names: Sequence[str], starts: Ints, offsets: Ints, regressors: Floats) -> "Trace":
        _, regressors, capacity = self.split(names, regressors)
        parts = np.empty((3, offsets[-1]))
        trace_curves(rows.values, rows.offsets, starts, offsets, regressors, parts)
        scale = np.repeat(rows.column(SCALE), np.diff(offsets))
        room = capacity - self.floor if len(capacity) else None
        return Trace(parts[0], parts[1], scale * parts[2], scale, self.floor, room)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        if self.parts:
            return super()._replay(estimates, batch)
        trace = self.trace(estimates.parameters, batch.regressor_names, batch.starts, batch.offsets, batch.regressors)
        fitted = trace.value(trace.line)
        return Replay(fitted, batch.values - fitted)

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        if self.parts:
            return super()._predict(estimates, batch, future)
        rows, (count, horizon, width) = estimates.parameters, future.regressors.shape
        regressors = future.regressors.reshape(count * horizon, width)
        trace = self.trace(rows, batch.regressor_names, batch.ends, np.arange(count + 1) * horizon, regressors)
        head = rows.values[positions(rows.offsets[:-1], np.full(count, HEAD))].reshape(count, HEAD).T[:, :, None]
        ahead = (batch.ends[:, None] + np.arange(horizon) - head[ORIGIN]) / head[SPAN] - 1
        return Bending(trace, head, np.maximum(ahead, 0))

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> Fit:
        if self._wrapped:
            return self._wrapped.view(estimates, batch, index)
        return DecomposableFit(self, estimates, batch, index)


@dataclass
class Trace:
    """The fitted curve at some periods."""

    line: Floats
    factor: Floats
    added: Floats
    scale: Floats
    floor: float
    room: Floats | None  # from the floor to the capacity

    def trend(self, line: Floats) -> Floats:
        return self.scale * line if self.room is None else self.floor + self.room * 0.5 * (1 + np.tanh(line / 2))

    def value(self, line: Floats) -> Floats:
        return self.trend(line) * self.factor + self.added


class Bending(Distribution):
    """Noise round a trend whose level and slope are uncertain, and whose slope goes on changing as it has.

    The paper simulates those changes. Their variance has a closed form, so limits need no simulation.
    """

    def __init__(self, trace: Trace, head: Floats, ahead: Floats) -> None:
        self.trace, self.head, self.ahead = trace, head, ahead
        self.point = trace.value(trace.line).reshape(ahead.shape)
        self.noise = head[NOISE] * head[SCALE]

    def _moved(self, shift: Floats) -> Floats:
        """The values when the broken line is moved by shift[:, series, step]."""
        return self.trace.value(self.trace.line + shift.reshape(len(shift), -1)).reshape(shift.shape)

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        head, u, z = self.head, self.ahead, normal_quantiles(probabilities)[:, None, None]
        variance = head[LEVEL_VARIANCE] + u * (2 * head[COVARIANCE] + u * (head[SLOPE_VARIANCE] + u * head[DRIFT] / 3))
        bent = self._moved(z * np.sqrt(np.maximum(variance, 0))) - self.point
        return self.point + np.sign(z) * np.hypot(z * self.noise, bent)

    def sample(self, paths: int, seeds: Ints) -> Floats:
        head, u = self.head, self.ahead
        draws = series_shocks(paths, 2 + 3 * u.shape[1], seeds).transpose(1, 0, 2)
        noise, turn, wobble = (draws[:, :, 2 + j :: 3] for j in range(3))
        level = np.sqrt(np.maximum(head[LEVEL_VARIANCE], 1e-300))
        along = head[COVARIANCE] / level
        across = np.sqrt(np.maximum(head[SLOPE_VARIANCE] - along**2, 0))
        shift = draws[:, :, :1] * (level + along * u) + draws[:, :, 1:2] * across * u
        # An integrated random walk, sampled exactly at the forecast's periods.
        step = np.diff(u, prepend=0.0)
        kick = np.sqrt(head[DRIFT] * step)
        shift += np.cumsum(step * (np.cumsum(kick * turn, axis=2) + kick * (wobble / 12**0.5 - turn / 2)), axis=2)
        return (self._moved(shift) + self.noise * noise).transpose(1, 0, 2)


def _wave_counts(seasons: Floats) -> Ints:
    return seasons[:, :, WAVES].sum(axis=1).astype(np.int64)


def _row_lengths(seasons: Ints | int, waves: Ints, regressors: int, knots: Ints) -> Ints:
    coefficients = FIRST_CHANGE + knots + waves + regressors
    return HEAD + ENTRY * (seasons + regressors) + knots + coefficients


def _cycles(batch: Batch) -> tuple[float, ...]:
    """The calendar's seasons. Those of hours and minutes stop at the week, but waves can carry their year too."""
    if batch.calendar is None:
        return ()
    within_days = batch.calendar.unit == "microsecond"
    return batch.calendar.cycles + (365.25 * 86_400e6 / batch.calendar.size,) * within_days


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return () if value is None else value if isinstance(value, tuple) else (value,)
