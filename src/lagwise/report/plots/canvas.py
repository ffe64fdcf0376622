"""What all plots share: axes, colours, fonts and the time axis. Nothing here changes matplotlib's settings."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib import dates, font_manager, rcParams, ticker
from matplotlib.axes import Axes

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch
from lagwise.errors import InputError

INK, BLUE, ORANGE, GREY, RULE = "#26303b", "#1f6fb5", "#d95f0e", "#66707a", "#e4e8ec"
MOST_POINTS = 4000  # in a line or a scatter; more cannot be seen, and only make the file heavy

# Each has Chinese, Korean or both; matplotlib takes a character from the first listed font that has it.
_EAST_ASIAN_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK KR", "Noto Sans CJK JP", "Noto Sans SC", "Noto Sans TC", "Noto Sans KR"),
    *("Source Han Sans SC", "Microsoft YaHei", "Microsoft JhengHei", "SimHei", "Malgun Gothic", "PingFang SC"),
    *("Hiragino Sans GB", "Apple SD Gothic Neo", "AppleGothic", "Arial Unicode MS", "WenQuanYi Zen Hei"),
    *("WenQuanYi Micro Hei", "NanumGothic"),
)


@cache
def _installed_east_asian_fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [name for name in _EAST_ASIAN_FONTS if name in installed]


def fonts() -> list[str]:
    return [*rcParams["font.family"], *_installed_east_asian_fonts()]


def new_figure(width: float, height: float) -> Any:
    from matplotlib import pyplot  # only for a caller who brings no axes

    return pyplot.figure(figsize=(width, height), layout="constrained")


def one_axes(ax: Axes | None, title: str, width: float = 8, height: float = 3.6) -> Axes:
    """The given axes or new ones, styled. Labels set on them later keep the fonts."""
    if ax is None:
        ax = new_figure(width, height).subplots()
    elif not isinstance(ax, Axes):
        raise InputError(
            f"ax must be one matplotlib axes, but it is a {type(ax).__name__}. Leave it out to get new ones."
        )
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.set_axisbelow(True)
    ax.grid(axis="y", color=RULE, linewidth=0.8)
    ax.tick_params(colors=GREY, labelsize=9, labelfontfamily=fonts())
    for label in (ax.xaxis.label, ax.yaxis.label):
        label.set(fontfamily=fonts(), color=GREY, fontsize=9)
    ax.set_title(title, fontfamily=fonts(), color=INK, fontsize=11, parse_math=False)
    return ax


def several_axes(axes: Any, count: int, purpose: str) -> Any:
    flat = np.ravel(np.asarray(axes, object))
    if len(flat) != count:
        raise InputError(f"{purpose} needs {count} axes, but got {len(flat)}. Leave them out to get new ones.")
    return flat


def legend(ax: Axes, columns: int = 6) -> None:
    """In a row under the plot, where it hides nothing."""
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=3.8 if ax.get_xlabel() else 2.2,
        ncols=columns,
        frameon=False,
        labelcolor=INK,
        columnspacing=1.4,
        handlelength=1.6,
        prop={"family": fonts(), "size": 9},
    )


def times(batch: Batch, steps: Ints) -> Any:
    """Where steps lie on the time axis: wall-clock dates if the series has them, and otherwise numbers."""
    if batch.calendar is None:
        return steps
    if batch.calendar.per_year:  # as years and their fractions
        return steps / batch.calendar.per_year
    stamps = batch.calendar.times(steps)
    return (stamps.dt.replace_time_zone(None) if batch.calendar.zone else stamps).to_numpy()


def time_axis(ax: Axes, batch: Batch) -> None:
    if batch.calendar and batch.calendar.dated:
        locator = dates.AutoDateLocator(minticks=3, maxticks=9)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.margins(x=0.01)


def value_axis(ax: Axes) -> None:
    """Plain numbers with thousands separators, never an offset."""
    ax.yaxis.set_major_formatter(ticker.FuncFormatter(lambda value, _: _tick_text(value, *ax.get_ylim())))


def line(ax: Axes, batch: Batch, start: int, values: Floats, **style: Any) -> None:
    """A series from step `start`. A value between two gaps gets a dot, and a long series keeps its highs and lows."""
    kept = _outline(values)
    present = np.pad(~np.isnan(values[kept]), 1)
    alone = present[1:-1] & ~present[:-2] & ~present[2:]
    dots: dict[str, Any] = {"marker": "o", "markersize": 3, "markevery": alone} if alone.any() else {}
    style.setdefault("linewidth", 1.2 if len(kept) < 500 else 0.7)
    ax.plot(times(batch, start + kept), values[kept], **dots | style)


def _outline(values: Floats) -> Ints:
    if len(values) <= MOST_POINTS:
        return np.arange(len(values))
    width = -(-2 * len(values) // MOST_POINTS)
    blocks = np.pad(values, (0, -len(values) % width), constant_values=np.nan).reshape(-1, width)
    lows, highs = np.nan_to_num(blocks, nan=np.inf).argmin(axis=1), np.nan_to_num(blocks, nan=-np.inf).argmax(axis=1)
    starts = np.arange(len(blocks)) * width
    return np.unique(np.concatenate([starts + lows, starts + highs, [0, len(values) - 1]]))


def _tick_text(value: float, low: float, high: float) -> str:
    value = 0.0 if abs(value) < 1e-9 * abs(high - low) else value
    return f"{value:,.12g}".replace("-", "\N{MINUS SIGN}")


def say(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=GREY, backgroundcolor="white")
    ax.set(xticks=[], yticks=[])
