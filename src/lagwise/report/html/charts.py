"""Charts as data for the page to draw: an axis, and layers that are named by their CSS classes."""

from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.calendar import Calendar
from lagwise.report.html.packing import packed, time_axis
from lagwise.stats.correlation import Correlogram

Chart = dict[str, Any]
STYLES = 10  # colours for rival lines; further ones repeat them with dashes


def layer(name: str, style: str, values: Floats, upper: Floats | None = None, **more: Any) -> dict[str, Any]:
    """A line, or with `upper` a band."""
    band = {} if upper is None else {"upper": packed(upper)}
    return {"name": name, "style": style, "values": packed(values)} | band | more


def levels_of(columns: Any) -> list[str]:
    """The levels of columns such as lo_80, the widest first."""
    return sorted((name[3:] for name in columns if name.startswith("lo_")), key=float, reverse=True)


def rival_style(rank: int) -> str:
    return f"rival-{rank % STYLES}{' dashed' if rank >= STYLES else ''}"


def recent(horizon: int, season: int) -> int:
    """How much history to draw beside a forecast."""
    return max(4 * horizon, min(4 * season, 400), 36)


def line_chart(title: str, calendar: Calendar, end: Any, lines: dict[str, tuple[str, Floats]]) -> Chart:
    """Each line has a name, a style and values that stop before step `end`."""
    count = max(len(values) for _, values in lines.values())
    layers = [layer(name, style, values, start=count - len(values)) for name, (style, values) in lines.items()]
    return {"title": title, "axis": time_axis(calendar, np.arange(end - count, end)), "layers": layers}


def misses_chart(noun: str, misses: dict[str, tuple[str, Floats]]) -> Chart:
    """From shares of the actual values, one for each step ahead."""
    layers = [layer(name, style, 100 * shares, joined=True) for name, (style, shares) in misses.items()]
    steps = np.arange(1, len(next(iter(misses.values()))[1]) + 1)
    axis = {"noun": f"{noun}s ahead:", "times": packed(steps)}
    return {"title": f"Typical miss, by {noun}s ahead", "axis": axis, "layers": layers, "zero": True, "suffix": "%"}


def correlogram_chart(title: str, correlogram: Correlogram, season: int) -> Chart:
    values, band = np.append(np.nan, correlogram.values[1:]), np.append(correlogram.band[1], correlogram.band[1:])
    outside = np.abs(values) > band
    layers = [
        layer(f"Chance ({correlogram.level:g}%)", "outer", -band, band),
        layer("Within chance", "stem", np.where(outside, np.nan, values)),
        layer("Beyond chance", "stem alert", np.where(outside, values, np.nan)),
    ]
    chart = {"title": title, "axis": {"noun": "lag", "times": packed(correlogram.lags)}, "layers": layers}
    return chart | ({"season": season} if 1 < season < len(values) else {})
