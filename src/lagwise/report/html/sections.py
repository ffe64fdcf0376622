"""The pieces that several pages share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lagwise.data.panel import Panel
from lagwise.data.wording import counted, listed
from lagwise.report.html import words
from lagwise.report.html.attention import Attention
from lagwise.report.html.charts import levels_of
from lagwise.report.html.listing import Column
from lagwise.report.html.record import Record, Scores
from lagwise.workflow.backtest.leaderboard import BASELINE

COVERAGE_SLACK = 0.05
LARGE_MISS = 0.5
SAME_MISS = 0.05  # as a share of naive's
FLAGS_NAMED = 2
_PLAIN_NAMES = ("y", "value", "unique_id", "series", "id")  # which say nothing to the reader


class Tile(NamedTuple):
    label: str
    value: str
    detail: str
    tone: str = ""  # good, warn or neither
    unit: str = ""
    second: str = ""  # a line under the value


def miss_tile(miss: float, naive: float, yardstick: str, detail: str, total: float | None = None) -> Tile:
    """It is never green: a miss can be large and still beat the yardstick. One series has no `total`."""
    if not np.isfinite(miss):
        return Tile("Typical miss", "Undefined", "The actual values are all zero.")
    worse = miss > (1 + SAME_MISS) * naive + 1e-9
    if np.isfinite(naive):
        verdict = "Worse than" if worse else "Better than" if miss < (1 - SAME_MISS) * naive else "About the same as"
        detail += f" {verdict} {yardstick} ({words.rough_percent(naive)})."
    tone = "warn" if worse or miss > LARGE_MISS else ""
    if total is None:
        return Tile("Typical miss", words.rough_percent(miss), detail, tone)
    second = f"{words.rough_percent(total)} for the total" if np.isfinite(total) else ""
    return Tile("Typical miss", words.rough_percent(miss), detail, tone, "for one series", second)


def record_miss_tile(record: Record | str, whole: bool = True) -> Tile:
    """The miss of the total is given only if the backtest covers the `whole` of it."""
    if isinstance(record, str):
        return Tile("Typical miss", "Not tested", "There is no backtest.")
    series, tested = record.series, record.series.backtest
    noun = words.noun(tested.panel.calendar)
    detail = f"in totals by {words.per(tested.plan.per)}" if tested.plan.per else f"{noun} by {noun}"
    detail, naive = f"{words.capital(detail)}, in a backtest.", float(series.miss(BASELINE))
    if record.name == BASELINE:
        detail, naive = f"{detail} The model is seasonal naive.", np.nan
    total = None if len(tested.panel) == 1 else record.total_miss if whole else np.nan
    miss = float(series.miss(record.name))
    tile = miss_tile(miss, naive, "seasonal naive", detail, total)
    leads = series.error(record.name) < series.error(BASELINE)
    if abs(miss - naive) > SAME_MISS * naive and leads != (miss < naive):  # the ranking would seem to contradict it
        other = f"By MASE, which counts each series equally, it is {'ahead' if leads else 'behind'}."
        return tile._replace(detail=f"{tile.detail} {other}")
    return tile


def coverage_tile(held: dict[str, float], points: int) -> Tile:
    """`held` is by level, the widest first."""
    label = "How often ranges held"
    if not held:
        return Tile(label, "Not tested", "None were made.")
    (level, share), *others = held.items()
    detail = f"of {counted(points, 'past value')} fell in the {level}% range"
    detail += "".join(f", and {words.percent(other, 0)} in the {name}%" for name, other in others[:1]) + "."
    if share < float(level) / 100 - COVERAGE_SLACK:
        return Tile(label, words.percent(share, 0), f"{detail} Allow a wider margin.", "warn")
    return Tile(label, words.percent(share, 0), detail)


def record_coverage_tile(record: Record | str) -> Tile:
    if isinstance(record, str):
        return Tile("How often ranges held", "Not tested", "There is no backtest.")
    held = {level: float(record.series.held(level)) for level in levels_of(record.columns)}
    tile = coverage_tile(held, int(record.series.by_row.points.sum()))
    if held and record.backtest.tree and (of_total := words.percent(float(record.by_row.held[0]), 0)):
        return tile._replace(detail=f"{tile.detail} The total's {next(iter(held))}% range held {of_total}.")
    return tile


def attention_tile(attention: Attention) -> Tile:
    count, total = len(attention.doubtful), len(attention.sizes)
    quiet = " ".join(f"{each.label}: {times:,} series." for each, times in attention.counts if each.quiet)
    if not count:
        return Tile("Needs attention", "None", quiet or "No series shows a warning sign.")
    if total == 1:
        return Tile("Needs attention", "Yes", f"{attention.concerns[0].label}; see below.", "warn")
    flags = [f"{each.label} ({times:,})" for each, times in attention.counts if not each.quiet]
    lead = "Commonest reasons" if len(flags) > FLAGS_NAMED else "Reasons" if len(flags) > 1 else "Reason"
    detail = f"{lead}: {listed(flags[:FLAGS_NAMED])}."
    return Tile("Needs attention", f"{count:,}", detail, "warn", f"of {total:,} series")


def record_section(record: Record | str) -> dict[str, Any]:
    if isinstance(record, str):
        return {"lead": record}
    tested = record.series.backtest
    ahead, windows = words.periods(tested.panel.calendar, tested.plan.horizon), len(tested.cuts)
    lead = (
        f"A backtest hides the latest values, forecasts them and compares. This one looked {ahead} ahead, from "
        f"{counted(windows, 'past date')}."
    )
    tables = [record.series.table(), *filter(None, [record.level_table()])]
    return {"lead": lead, "notes": tested.notes, "tables": tables, "chart": record.series.chart()}


def score_columns(
    scores: Scores, levels: Sequence[str], listed: bool = False, yardstick: str = "Seasonal naive"
) -> list[Column]:
    columns = [
        Column("Typical miss", scores.miss, "percent"),
        Column(f"{yardstick}'s miss", scores.naive_miss, "percent", listed=listed),
    ]
    return columns + [Column(f"{level}% range held", scores.held, "share", listed=listed) for level in levels[:1]]


def title(kind: str, panel: Panel, when: str) -> str:
    subject = "" if panel.value_name.lower() in _PLAIN_NAMES else f" of {panel.value_name}"
    return f"{kind}{subject}, {when}"


def about(panel: Panel, model: str, totals: int = 0) -> str:
    """`panel` holds the series without their totals."""
    batch, calendar = panel.batch, panel.calendar
    first = int(batch.starts.min())
    names = [name for name in panel.ids.columns if name.lower() not in _PLAIN_NAMES]
    count = "One" if len(panel) == 1 else f"{len(panel):,}"
    what = f"{count} {calendar.name} series" if calendar.dated else f"{count} series"
    if len(panel) == 1 and panel.ids.width:
        what += f": {panel.name(0)}"
    elif names:
        what += f" by {listed(names)}"
    if totals > 1:
        what += f", with {totals:,} totals"
    what += f" · History: {words.span(calendar, first, int(batch.ends.max()) - first)}"
    return f"{what} · Model: {model}" if model else what
