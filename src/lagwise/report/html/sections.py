"""The pieces that the forecast page and the backtest page share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Floats, Ints, Texts
from lagwise.data.panel import Panel
from lagwise.data.wording import counted, listed
from lagwise.report.html import words
from lagwise.report.html.attention import Attention
from lagwise.report.html.charts import levels_of
from lagwise.report.html.record import Record, Scores
from lagwise.workflow.backtest.leaderboard import BASELINE

MOST_ROWS = 20_000
PAGE_ROWS = 15
LONGEST_TEXT = 300
COVERAGE_SLACK = 0.05


class Tile(NamedTuple):
    label: str
    value: str
    detail: str
    tone: str = ""  # good, warn or neither
    unit: str = ""


class Column(NamedTuple):
    title: str
    values: Floats
    show: Callable[[float], str]


def accuracy_tile(record: Record | str) -> Tile:
    label = "Against seasonal naive"
    if isinstance(record, str):
        return Tile(label, "Not tested", "There is no backtest.")
    if record.name == BASELINE:
        return Tile(label, "The same", "The model is seasonal naive, which repeats the last season.")
    ratio, each = record.ratio(record.name), record.by_series.ratio
    tested = int((~np.isnan(each)).sum())
    repeating = f"repeating the last {'value' if (record.backtest.panel.batch.seasons == 1).all() else 'season'}"
    if not np.isfinite(ratio):
        return Tile(label, "No gain", f"{words.capital(repeating)} made no error in the backtest.")
    if abs(ratio - 1) < 0.005:
        return Tile(label, "The same", f"As accurate as {repeating}.")
    detail = f"than {repeating}." + f" Better in {(each < 1).sum():,} of {tested:,} series tested." * (tested > 1)
    if ratio < 1:
        return Tile(label, words.percent(1 - ratio, 0), detail, "good", "less error")
    return Tile(label, words.percent(ratio - 1, 0), detail, "warn", "more error")


def coverage_tile(record: Record | str) -> Tile:
    label = "How often ranges held"
    if isinstance(record, str) or not (levels := levels_of(record.columns)):
        return Tile(label, "Not tested", "There is no backtest." if isinstance(record, str) else "None were made.")
    held = [float(record.held(level)) for level in levels]
    points = int(np.isfinite(record.backtest.scored).sum())
    others = "".join(f", and {words.percent(share, 0)} in the {level}%" for level, share in zip(levels[1:2], held[1:]))
    narrow = held[0] < float(levels[0]) / 100 - COVERAGE_SLACK
    detail = f"of {counted(points, 'past value')} fell in the {levels[0]}% range{others}."
    return Tile(label, words.percent(held[0], 0), detail + " Allow a wider margin." * narrow, "warn" * narrow)


def attention_tile(attention: Attention) -> Tile:
    count, total = len(attention.doubtful), len(attention.sizes)
    if not count:
        return Tile("Needs attention", "None", "No series shows a warning sign.")
    gravest = attention.found[0]
    detail = f"Most serious: {gravest.label.lower()} ({gravest.applies.sum():,} series)."
    return Tile("Needs attention", f"{count:,}", detail, "warn", f"of {total:,} series" if total > 1 else "series")


def record_section(record: Record | str) -> dict[str, Any]:
    if isinstance(record, str):
        return {"lead": record}
    tested = record.backtest
    ahead, windows = words.periods(tested.panel.calendar, tested.plan.horizon), len(tested.cuts)
    lead = (
        f"A backtest hides the latest values, forecasts them and compares. This one looked {ahead} ahead, from "
        f"{counted(windows, 'past date')}."
    )
    return {"lead": lead, "notes": tested.notes, "table": record.table(), "chart": record.chart()}


def score_columns(scores: Scores, levels: Sequence[str]) -> list[Column]:
    held = [Column(f"{level}% range held", scores.held, lambda share: words.percent(share, 0)) for level in levels[:1]]
    misses = {"Average miss": scores.miss, "Naive's miss": scores.naive_miss}
    return [Column(name, values, words.percent) for name, values in misses.items()] + held


def card(
    panel: Panel, attention: Attention, columns: Sequence[Column], index: int, label: str, note: str
) -> dict[str, Any]:
    """One series' row of the table, without its blanks, and what is wrong with it."""
    facts = [(column.title, text) for column in columns if (text := column.show(float(column.values[index])))]
    reasons = attention.of(index)
    note = "" if any(why in note or note in why for _, why in reasons) else note
    return {"index": index, "name": panel.name(index), "facts": facts, "reasons": reasons, "model": label, "note": note}


def series_sections(
    panel: Panel, attention: Attention, charted: Ints, columns: Sequence[Column], labels: Texts, notes: Texts
) -> dict[str, Any]:
    """The list of series that need attention, the table, and what the charts leave out."""
    shown, doubtful = set(charted.tolist()), len(attention.doubtful)
    entries = [
        {"name": panel.name(i), "index": i, "charted": i in shown, "reasons": attention.of(i)}
        for i in attention.listed.tolist()
    ]
    choice = ""
    if len(charted) < len(panel):
        choice = f"Charts are drawn for {len(charted)} of the {len(panel):,} series: the largest"
        choice += ", then the most doubtful." if doubtful else "."
    return {
        "attention": {
            "entries": entries,
            "count": doubtful,
            "concerns": [(each.label, int(each.applies.sum())) for each in attention.found],
        },
        "table": _table(panel, attention, charted, columns, labels, notes) if len(panel) > 1 else None,
        "choice": choice,
    }


def title(kind: str, panel: Panel, when: str) -> str:
    """A column named y or value says nothing to the reader."""
    return f"{kind}{f' of {panel.value_name}' * (panel.value_name not in ('y', 'value'))}, {when}"


def about(panel: Panel, model: str) -> str:
    batch, calendar = panel.batch, panel.calendar
    first = int(batch.starts.min())
    by = f" by {listed(panel.ids.columns)}" * (panel.ids.columns not in ([], ["unique_id"]))
    history = words.span(calendar, first, int(batch.ends.max()) - first)
    frequency = f"{calendar.name} " * calendar.dated
    return f"{len(panel):,} {frequency}series{by} · History: {history} · Model: {model}"


def _table(
    panel: Panel, attention: Attention, charted: Ints, columns: Sequence[Column], labels: Texts, notes: Texts
) -> dict[str, Any]:
    """Columns of finished text, which the page sorts and draws a few rows at a time."""
    first = np.concatenate([charted, attention.doubtful[: MOST_ROWS // 2], attention.largest[:MOST_ROWS]])
    kept = first[np.sort(np.unique(first, return_index=True)[1])][:MOST_ROWS]
    rows = attention.largest[np.isin(attention.largest, kept)]
    ids = pl.concat_str(pl.all().cast(pl.String).fill_null("None"), separator=" / ").str.head(LONGEST_TEXT)
    concerns = attention.found
    flags = sum((each.applies[rows] << bit for bit, each in enumerate(concerns)), np.zeros(len(rows), np.int64))
    texts = {text: code for code, text in enumerate(dict.fromkeys([*labels[rows], *notes[rows]]))}
    columns = [column for column in columns if np.isfinite(column.values).any()]
    return {
        "titles": [column.title for column in columns],
        "names": panel.ids[rows].select(ids).to_series().to_list(),
        "cells": [list(map(column.show, column.values[rows].tolist())) for column in columns],
        "flags": flags.tolist(),
        "concerns": [each.label for each in concerns],
        "weights": [each.weight for each in concerns],
        "texts": [text[:LONGEST_TEXT] for text in texts],
        "models": [texts[text] for text in labels[rows]],
        "notes": [texts[text] for text in notes[rows]],
        "charts": {str(row): int(rows[row]) for row in np.flatnonzero(np.isin(rows, charted))},
        "page": PAGE_ROWS,
        "omitted": len(panel) - len(rows),
    }
