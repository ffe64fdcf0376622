"""What the report of a backtest says."""

from typing import Any

import numpy as np

from lagwise.models.estimates import join_notes
from lagwise.report.html import sections, words
from lagwise.report.html.attention import Attention, Concern, history_concerns, record_concerns
from lagwise.report.html.charts import Chart, fan_chart, levels_of, recent
from lagwise.report.html.record import Record, best_record
from lagwise.report.html.sections import Column, Tile
from lagwise.report.html.totals import summed
from lagwise.workflow.backtest.leaderboard import BASELINE, Backtest


def backtest_page(tested: Backtest) -> dict[str, Any]:
    record, panel = best_record(tested), tested.panel
    run, scores, levels = tested.runs[record.name], record.by_series, levels_of(record.columns)
    untested, notes = scores.points == 0, join_notes(run.notes[-1], panel.notes)
    reason = "It has too few values for the test, or a model could not forecast it."
    concerns = [Concern("Not tested", 100, untested, lambda i: f"{reason} {notes[i]}".rstrip())]
    concerns += record_concerns(scores, levels) + history_concerns(panel, ~untested)
    actual = summed(tested.scored, (0, 2))
    attention = Attention(concerns, np.where(untested, -1.0, np.abs(actual)), untested)
    columns = [
        Column("Actual total", actual, words.number),
        Column("Bias", record.share(record.errors(record.name), (0, 2)), words.change),
        *sections.score_columns(scores, levels),
    ]
    charted = attention.charted
    cards = [
        sections.card(panel, attention, columns, i, run.labels[-1, i], notes[i]) | {"chart": _last_window(record, i)}
        for i in charted.tolist()
    ]
    rivals, section = len(tested.runs) - 1, sections.record_section(record)
    chosen = f"The figures are for {record.name}, the best of {rivals} models set against seasonal naive. "
    tiles = [_miss_tile(record), sections.accuracy_tile(record), sections.coverage_tile(record)]
    return {
        "kind": "Backtest",
        "title": sections.title("Backtest", panel, f"{words.periods(panel.calendar, tested.plan.horizon)} ahead"),
        "about": sections.about(panel, record.name),
        "tiles": [*tiles, sections.attention_tile(attention)],
        "chart": section.pop("chart"),
        "notes": [f"{chosen}Being picked on this same test flatters it a little."]
        * (rivals > 1 and record.name != BASELINE),
        "record": section,
        "cards": cards,
        "found": panel.found,
    } | sections.series_sections(panel, attention, charted, columns, run.labels[-1], notes)


def _miss_tile(record: Record) -> Tile:
    bias = float(record.share(record.errors(record.name)))
    if not np.isfinite(bias):
        return Tile("Average miss", "Undefined", "The actual values are all zero.")
    detail = (
        f"of the actual values. In total, forecasts ran {words.percent(abs(bias))} {'high' if bias > 0 else 'low'}."
    )
    return Tile("Average miss", words.percent(float(record.miss(record.name))), detail)


def _last_window(record: Record, index: int) -> Chart | None:
    tested, batch = record.backtest, record.backtest.panel.batch
    cut, horizon = int(tested.cuts[-1, index]), tested.plan.horizon
    if not cut:
        return None
    skip, start = max(cut - recent(horizon, int(batch.seasons[index])), 0), int(batch.starts[index])
    columns = {name: column[-1, index] for name, column in record.columns.items()}
    columns["earlier"] = tested.runs[BASELINE].columns["forecast"][-1, index]
    actual = batch.series(index)[skip : cut + horizon]
    chart = fan_chart("The latest test", tested.panel.calendar, start + skip, actual, start + cut, columns)
    chart.legend["Seasonal naive"] = "earlier"
    return chart
