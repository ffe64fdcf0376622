"""Charts as SVG paths in a square that the page stretches. Their labels are page text, which keeps its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.calendar import Calendar, instants_of
from lagwise.report.html import words
from lagwise.stats.correlation import Correlogram

SIDE = 1000  # of the square
MOST_POINTS = 600  # across a chart; a longer line keeps its highs and lows
MOST_TIME_TICKS = 7
Ticks = Sequence[tuple[float, str]]  # a place in percent, and its label

# Finest first: a NumPy unit, what to add so that multiples fall on Mondays or round years, and the multiples.
_TIME_TICKS = (
    ("s", 0, (1, 5, 15, 30)),
    ("m", 0, (1, 5, 15, 30)),
    ("h", 0, (1, 3, 6, 12)),
    ("D", 3, (1, 2, 7, 14)),
    ("M", 0, (1, 2, 3, 6)),
    ("Y", 1970, (1, 2, 5, 10, 20, 50, 100, 500, 5000, 50_000)),
)


@dataclass
class Chart:
    """Steps `first` to `last` across, and `low` to `high` up. Shapes are named by their CSS classes."""

    title: str
    first: float
    last: float
    low: float
    high: float
    across: Ticks
    up: Ticks
    shapes: list[tuple[str, str]] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)

    @classmethod
    def over(
        cls, title: str, calendar: Calendar, first: Any, count: int, values: Sequence[Any], ticks: int = 5
    ) -> "Chart":
        """With room for `count` steps and all these arrays."""
        first, last = int(first), int(first) + max(count - 1, 1)
        low, high, up = _value_axis(np.concatenate([np.ravel(each) for each in values]), ticks)
        return cls(title, first, last, low, high, _time_ticks(calendar, first, last), up)

    @property
    def gutter(self) -> int:
        """The longest value label, in characters."""
        return max(len(text) for _, text in self.up)

    def line(self, style: str, start: Any, values: Floats, name: str = "") -> None:
        """Broken at gaps. A value alone between two of them shows as a dot."""
        steps, lows, highs = _thinned(start, values, values)
        if len(steps) < len(values):
            steps, values = np.repeat(steps, 2), np.column_stack([lows, highs]).ravel()
        present = np.pad(np.isfinite(values), 1)
        kept, opens = present[1:-1], ~present[:-2]
        points = self._points(steps[kept], values[kept])
        self._add(style, "".join(f"{'M' if new else 'L'}{at}" for new, at in zip(opens[kept].tolist(), points)), name)
        alone = (opens & ~present[2:])[kept]
        self._add(f"{style} dot", "".join(f"M{points[i]}h0" for i in np.flatnonzero(alone)))

    def band(self, style: str, start: Any, lower: Floats, upper: Floats, name: str = "") -> None:
        steps, lower, upper = _thinned(start, lower, upper)
        if len(steps) == 1:
            steps, lower, upper = steps + np.array([-0.3, 0.3]), np.repeat(lower, 2), np.repeat(upper, 2)
        kept = ~np.isnan(lower) & ~np.isnan(upper)
        outline = self._points(steps[kept], upper[kept]) + self._points(steps[kept], lower[kept])[::-1]
        self._add(f"band {style}", f"M{'L'.join(outline)}Z" * bool(outline), name)

    def stems(self, style: str, steps: Any, values: Floats) -> None:
        feet, heads = self._points(steps, np.zeros(len(steps))), self._points(steps, values)
        self._add(style, "".join(f"M{foot}L{head}" for foot, head in zip(feet, heads)))

    def shade_after(self, step: Any) -> None:
        self._add("ahead", f"M{self._points(np.array([step]), np.array([self.high]))[0]}V{SIDE}H{SIDE}V0Z")

    def _points(self, steps: Any, values: Floats) -> list[str]:
        across = SIDE * (steps - self.first) / (self.last - self.first)
        down = SIDE * np.clip((self.high - values) / (self.high - self.low), 0, 1)
        return [f"{x:.0f} {y:.0f}" for x, y in zip(across.tolist(), down.tolist())]

    def _add(self, style: str, path: str, name: str = "") -> None:
        if path:
            self.shapes.append((style, path))
            if name:
                self.legend[name] = style


def levels_of(columns: dict[str, Any]) -> list[str]:
    """The levels of columns such as lo_80, the widest first."""
    return sorted((name[3:] for name in columns if name.startswith("lo_")), key=float, reverse=True)


def recent(horizon: int, season: int) -> int:
    """How much history to draw beside a forecast."""
    return max(4 * horizon, min(4 * season, 400), 36)


def fan_chart(
    title: str, calendar: Calendar, start: Any, actual: Floats, origin: Any, columns: dict[str, Floats]
) -> Chart:
    """Values from step `start`, and a forecast from step `origin`. An `earlier` column is drawn for comparison."""
    count = max(len(actual), int(origin - start) + len(columns["forecast"]))
    chart = Chart.over(title, calendar, start, count, [actual, *columns.values()])
    chart.legend["Actual"] = "actual"
    last = actual[origin - start - 1 : origin - start]  # the fan opens from it
    last = last[np.isfinite(last) & np.isfinite(columns["forecast"][0])]
    opening = origin - len(last)
    chart.shade_after(origin - 1)
    for rank, level in enumerate(levels_of(columns)):
        lower, upper = (np.append(last, columns[f"{side}_{level}"]) for side in ("lo", "hi"))
        chart.band("inner" if rank else "outer", opening, lower, upper, f"{level}% range")
    if "earlier" in columns:
        chart.line("earlier", origin, columns["earlier"])
    chart.line("actual", start, actual)
    chart.line("forecast", opening, np.append(last, columns["forecast"]), "Forecast")
    return chart


def line_chart(title: str, calendar: Calendar, end: Any, values: Floats, style: str = "actual") -> Chart:
    """A small chart of values that stop before step `end`."""
    room = np.fmax.reduce(values) * np.array([0.98, 1])  # so that a flat line looks flat
    chart = Chart.over(title, calendar, end - len(values), len(values), [values, room], 2)
    chart.line(style, end - len(values), values)
    return chart


def correlogram_chart(title: str, correlogram: Correlogram) -> Chart:
    lags, values, band = correlogram.lags[1:], correlogram.values[1:], correlogram.band[1:]
    chart = Chart.over(title, Calendar(), 0, len(lags) + 2, [values, band, -band], 2)
    chart.band("outer", 0, -np.pad(band, 1, "edge"), np.pad(band, 1, "edge"))
    outside = np.abs(values) > band
    chart.stems("stem", lags[~outside], values[~outside])
    chart.stems("stem alert", lags[outside], values[outside])
    return chart


def _thinned(start: Any, lower: Floats, upper: Floats) -> tuple[Floats, Floats, Floats]:
    edges = np.arange(0, len(lower), max(-(-len(lower) // MOST_POINTS), 1))
    return start + edges.astype(np.float64), np.fmin.reduceat(lower, edges), np.fmax.reduceat(upper, edges)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))


def _value_axis(values: Floats, ticks: int) -> tuple[float, float, Ticks]:
    finite = values[np.abs(values) < 1e300]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    if high - low <= max(1e-11 * max(high, -low), 1e-290):
        low, high = min(2 * low, 0.0), max(2 * high, 0.0) if high > 1e-290 or low < -1e-290 else 1.0
    elif 0 < low < high / 3:
        low = 0.0
    step = _round_step((high - low) / (ticks + 1))
    marks = [step * k for k in range(math.floor(low / step), math.ceil(high / step) + 1)]
    low, high = marks[0], marks[-1]
    units = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
    size = max(high, -low)
    unit, suffix = next(((u, s) for u, s in units if 1e5 <= size < 1e15 and size >= u and step >= u / 10), (1, ""))
    labels = [f"{mark / unit:z,.12g}{suffix * bool(mark)}".replace("-", words.MINUS) for mark in marks]
    return low, high, [(round(100 * (high - mark) / (high - low), 1), text) for mark, text in zip(marks, labels)]


@lru_cache(64)
def _time_ticks(calendar: Calendar, first: int, last: int) -> Ticks:
    """At the first step of each round stretch of time."""
    steps = np.arange(first - 1, last + 1)

    def placed(stretches: Any) -> list[tuple[float, int]]:
        opening = np.flatnonzero(np.diff(stretches))[: MOST_TIME_TICKS + 1].tolist()
        return [(round(100 * i / (last - first), 1), i + 1) for i in opening]

    if calendar.per_year:
        years = steps // calendar.per_year
        return [(place, calendar.label(steps[i])) for place, i in placed(years // (np.ptp(years) // 4 + 1))]
    if not calendar.dated:
        counts = calendar.instants(steps)
        size = max(round(_round_step((counts[-1] - counts[1]) / (MOST_TIME_TICKS - 1))), 1)
        return [(place, str(counts[i])) for place, i in placed(counts // size)]
    times = instants_of(calendar.times(steps)).view("M8[us]")
    for unit, shift, multiples in _TIME_TICKS:
        counts = times.astype(f"M8[{unit}]").view(np.int64) + shift
        for multiple in multiples:
            if len(ticks := placed(counts // multiple)) <= MOST_TIME_TICKS:
                return [(place, _tick_text(calendar, str(times[i].astype("M8[s]")), unit)) for place, i in ticks]
    return []


def _tick_text(calendar: Calendar, iso: str, unit: str) -> str:
    if calendar.unit == "month" and unit != "Y":
        unit = "Y" if calendar.size % 12 == 0 else "M"
    if unit in "YM":
        return words.moment(iso, unit)
    if unit == "D" or calendar.unit == "day" or iso.endswith("T00:00:00"):
        return words.moment(iso, "D").rpartition(" ")[0]
    return iso[-8:] if unit == "s" else iso[-8:-3]
