"""What the report of a backtest says."""

from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.models.estimates import join_notes
from lagwise.report.html import sections, words
from lagwise.report.html.attention import Attention, Concern
from lagwise.report.html.charts import levels_of, recent, rival_style
from lagwise.report.html.comparison import summed
from lagwise.report.html.concerns import history_concerns, record_concerns
from lagwise.report.html.listing import Column, Listing, Track, tracks_of
from lagwise.report.html.record import Record, shown_name
from lagwise.report.html.sections import Tile
from lagwise.report.html.verdict import verdict_of, with_tests
from lagwise.workflow.backtest.leaderboard import BASELINE, Backtest

MOST_WINDOWS_DRAWN = 12


def backtest_page(tested: Backtest) -> dict[str, Any]:
    """The verdict is on all the models. The details are of the best one that the user chose."""
    ranking = Record(tested, BASELINE).series
    rivals = [name for name in ranking.ranked if name != BASELINE]
    record, verdict = Record(tested, next(iter(rivals), BASELINE)), verdict_of(ranking)
    listing, section = _listing(record, rivals[1:2]), sections.record_section(record)
    section["tables"][0] = with_tests(section["tables"][0], ranking, verdict)
    series = record.series.backtest.panel
    if tested.tree:
        series = replace(series, ids=series.ids[:, :-1])
    notes = []
    if verdict.tests:
        scope = " of the series, not their totals" if tested.tree else ""
        notes.append(
            f"Models are ranked by {ranking.metric.upper()}{scope}. "
            "Chance is judged by the Diebold-Mariano test at 5%, which takes the series to be independent."
        )
    if len(rivals) > 1:
        notes.append("Being picked on this same test flatters the leader a little.")
    tiles = [
        sections.record_miss_tile(record),
        _bias_tile(record.series),
        sections.record_coverage_tile(record),
        sections.attention_tile(listing.attention),
    ]
    caption = f"The figures for {record.name}" if record.name != BASELINE else ""
    if caption and ranking.ranked[0] == BASELINE:
        caption += f", which seasonal naive beats on {ranking.metric.upper()}"
    return {
        "kind": "Backtest",
        "title": sections.title("Backtest", series, f"{words.periods(series.calendar, tested.plan.horizon)} ahead"),
        "about": sections.about(series, "", listing.totals),
        "verdict": verdict,
        "caption": caption,
        "tiles": tiles,
        "chart": section.pop("chart"),
        "notes": notes,
        "record": section | {"heading": "Every model", "first": True},
        "listing": listing,
        "found": series.found,
    }


def _bias_tile(record: Record) -> Tile:
    bias = float(record.share(record.errors(record.name)))
    if not np.isfinite(bias):
        return Tile("Bias", "Undefined", "The actual values are all zero.")
    return Tile("Bias", words.change(bias), f"Against the actual values in total, forecasts ran {words.lean(bias)}.")


def _listing(record: Record, runners_up: list[str]) -> Listing:
    tested, run, levels = record.backtest, record.backtest.runs[record.name], levels_of(record.columns)
    totals, panel, plan = tested.tree.totals if tested.tree else 0, tested.panel, tested.plan
    notes, scores = join_notes(run.notes[-1], panel.notes), record.by_row
    actual = summed(tested.scored, (0, 2))
    sizes, untested = np.abs(actual[totals:]), scores.points[totals:] == 0
    reason = "It has too few values for the test, or a model could not forecast it."
    concerns = [
        Concern("Not tested", untested, sizes, lambda i: f"{reason} {notes[totals + i]}".rstrip(), settles=True)
    ]
    concerns += record_concerns(scores.after(totals), levels, sizes)
    concerns += history_concerns(record.series.backtest.panel, sizes * np.minimum(scores.miss[totals:], 1))
    columns = [
        Column("Actual total", actual),
        Column("Total miss", summed(np.abs(record.errors(record.name)), (0, 2))),
        Column("Bias", record.share(record.errors(record.name), (0, 2)), "change"),
        *sections.score_columns(scores, levels, listed=True),
    ]

    stride = -(-plan.horizon // plan.step)  # windows that do not overlap, laid end to end
    windows, apart = np.arange(len(tested.cuts))[::-stride][:MOST_WINDOWS_DRAWN][::-1], stride * plan.step
    span = apart * (len(windows) - 1) + plan.horizon

    def laid(values: Floats) -> Floats:
        row = np.full((len(panel), len(windows), apart), np.nan)
        row[..., : plan.horizon] = np.where(tested.cuts[windows, :, None] > 0, values[windows], np.nan).swapaxes(0, 1)
        return row.reshape(len(panel), -1)[:, :span]

    tracks = [Track("Actual total", "actual", laid(tested.actual))] if plan.per else []
    tracks += tracks_of({name: laid(values) for name, values in record.columns.items()}, shown_name(record.name))
    others = dict.fromkeys(runners_up, rival_style(1)) | ({} if record.name == BASELINE else {BASELINE: "earlier"})
    tracks += [Track(shown_name(name), others[name], laid(tested.runs[name].columns["forecast"])) for name in others]
    origins = panel.batch.starts + tested.cuts[-1] + plan.horizon - span
    return Listing(
        replace(panel, notes=notes),
        totals,
        Attention(concerns, np.where(untested, -1.0, sizes)),
        columns,
        tracks,
        origins,
        span + recent(plan.horizon, int(panel.batch.seasons.max())) // 2,
        run.labels[-1],
        drawing={"past": True, "totalsOnly": bool(plan.per), "window": apart, "table": "The tests, period by period"},
    )
