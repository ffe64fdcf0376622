"""What the report of a forecast says."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lagwise.arrays import Ints
from lagwise.data.panel import Panel
from lagwise.data.wording import listed
from lagwise.models.contract import Model
from lagwise.models.fit import Fit
from lagwise.report.html import sections, words
from lagwise.report.html.attention import Attention, forecast_concerns, history_concerns, record_concerns
from lagwise.report.html.charts import fan_chart, levels_of, recent
from lagwise.report.html.fit_details import describe_fit
from lagwise.report.html.record import SEED, Record, Scores, plan_windows, sample_of, track_record
from lagwise.report.html.sections import Column, Tile
from lagwise.report.html.totals import Totals, summed
from lagwise.workflow.outcome import Outcome
from lagwise.workflow.predicting import estimate_panel

MOST_PERIODS_LISTED = 60


def forecast_page(outcome: Outcome, **workers: Any) -> dict[str, Any]:
    model, panel, forecasts = outcome.job.model, outcome.panel, outcome.forecasts
    usable, levels = ~forecasts.failed, levels_of(forecasts.columns)
    sample = np.arange(len(panel)) if model.joint else sample_of(usable)
    totals = Totals(panel.batch, forecasts, _season(model, panel, sample))
    horizon, windows = plan_windows(panel.batch.lengths[sample], totals.horizon, totals.season)
    settings = {"horizon": horizon, "windows": windows, "levels": [float(level) for level in levels]} | workers
    scores, record = Scores.none(len(panel)), track_record(model, panel, sample, **settings)
    scores.fill(sample, record)

    concerns = forecast_concerns(totals) + history_concerns(panel, usable)
    sizes = np.where(usable, np.abs(totals.by_series), -1.0)
    charted = Attention(concerns + record_concerns(scores, levels), sizes, ~usable).charted
    # Chosen for their size or their faults, these would bias the overall scores, so they are tested apart.
    if len(others := np.setdiff1d(charted[usable[charted]], sample)):
        scores.fill(others, track_record(model, panel, others, **settings))
    attention = Attention(concerns + record_concerns(scores, levels), sizes, ~usable)

    notes, columns = outcome.notes, _total_columns(totals)
    columns += sections.score_columns(scores, levels)
    cards = [
        sections.card(panel, attention, columns, i, forecasts.labels[i], notes[i]) | _outlook(totals, i, fit)
        for i, fit in zip(charted.tolist(), _fits(outcome, charted, workers))
    ]
    remarks = _test_remarks(record, int(usable.sum()), totals.horizon)
    tiles = [_total_tile(totals), sections.accuracy_tile(record), sections.coverage_tile(record)]
    return {
        "kind": "Forecast",
        "title": sections.title("Forecast", panel, totals.when),
        "about": sections.about(panel, repr(model).removesuffix("()")),
        "tiles": [*tiles, sections.attention_tile(attention)],
        "chart": totals.chart(),
        "notes": totals.notes + remarks,
        "record": sections.record_section(record),
        "sampled": len(sample) < usable.sum(),
        "cards": cards,
        "found": panel.found,
    } | sections.series_sections(panel, attention, charted, columns, forecasts.labels, notes)


def _season(model: Model, panel: Panel, sample: Ints) -> int:
    """The one that most series have, or 1."""
    if model.seasonal_cycles:
        return round(min(model.seasonal_cycles))
    seasons = panel.batch.seasons[sample]
    if not seasons.all():
        from lagwise.kernels.series.season import find_seasons

        batch = panel.batch.take(sample)
        seasons = find_seasons(batch.values, batch.offsets)
    found, counts = np.unique(seasons, return_counts=True)
    return max(int(found[counts.argmax()]), 1) if 2 * counts.max() > len(sample) else 1


def _test_remarks(record: Record | str, usable: int, horizon: int) -> list[str]:
    """Where the backtest covers less than the forecast does."""
    if isinstance(record, str):
        return []
    panel, ahead = record.backtest.panel, record.backtest.plan.horizon
    sampled = f"The backtest covers a random sample of {len(panel):,} of the {usable:,} series (seed {SEED})."
    shorter = f"The history allows a backtest of only {words.periods(panel.calendar, ahead)} ahead."
    known = f"The backtest knew the true {listed(panel.batch.regressor_names)}; the forecast rests on the values given."
    applies = len(panel) < usable, ahead < horizon, panel.batch.regressor_names
    return [remark for remark, true in zip((sampled, shorter, known), applies) if true]


def _total_tile(totals: Totals) -> Tile:
    now, before, change = totals.compared
    if totals.comparison is None or np.isnan(before):
        detail = "The history has no comparable period."
    else:
        amount = words.percent(abs(change)) or words.number(abs(now - before))
        against = f" ({words.headline_number(before)})." if totals.whole else ", like for like."
        moved = "Level with" if amount in ("0", "0.0%") else f"{'Up' if now > before else 'Down'} {amount} on"
        detail = f"{moved} {totals.comparison.name}{against}"
        if totals.comparison.periods < totals.horizon:
            detail = (
                f"First {words.periods(totals.calendar, totals.comparison.periods)}: {detail[0].lower()}{detail[1:]}"
            )
    if not totals.included.all():
        detail += f" Covers {totals.included.sum():,} of {len(totals.batch):,} series."
    label = f"Total, next {words.periods(totals.calendar, totals.horizon).removeprefix('1 ')}"
    return Tile(label, words.headline_number(totals.total), detail)


def _total_columns(totals: Totals) -> list[Column]:
    """An earlier total is shown only where it covers the same periods; the change is like for like."""
    columns = [Column("Forecast total", totals.by_series, words.number)]
    if comparison := totals.comparison:
        before = totals.pairs[1]
        whole = ~np.isnan(before).any(axis=1) & (comparison.periods == totals.horizon)
        columns.append(Column(words.capital(comparison.name), np.where(whole, summed(before, 1), np.nan), words.number))
        columns.append(Column("Change", totals.changes, words.change))
    return columns


def _fits(outcome: Outcome, series: Ints, workers: dict[str, Any]) -> Iterator[Fit | None]:
    """If the estimates were not kept, only these series are fitted again."""
    model, estimates = outcome.job.model, outcome.estimates
    batch, places = outcome.panel.named(model.joint), series
    if estimates is None:
        estimates = estimate_panel(model, outcome.panel, series, **workers)
        batch, places = batch.take(series), np.arange(len(series))
    return (None if estimates.failed[i] else model.view(estimates, batch, i) for i in places.tolist())


def _outlook(totals: Totals, index: int, fit: Fit | None) -> dict[str, Any]:
    calendar, origin = totals.calendar, int(totals.batch.ends[index])
    columns = {name: column[index] for name, column in totals.forecasts.columns.items()}
    history = totals.batch.series(index)[-recent(totals.horizon, totals.season) :]
    outlook: dict[str, Any] = {"when": words.span(calendar, origin, totals.horizon)}
    if np.isfinite(history).any() or not totals.forecasts.failed[index]:
        outlook["chart"] = fan_chart("", calendar, origin - len(history), history, origin, columns)
    if fit is None or totals.forecasts.failed[index]:
        return outlook
    levels, count = levels_of(columns)[::-1], min(totals.horizon, MOST_PERIODS_LISTED)
    cells = {name: [words.number(value) for value in column[:count].tolist()] for name, column in columns.items()}
    ranges = [map("{} to {}".format, cells[f"lo_{level}"], cells[f"hi_{level}"]) for level in levels]
    outlook["periods"] = {
        "title": f"The first {count} of {totals.horizon:,} periods" * (count < totals.horizon),
        "columns": [words.capital(words.noun(calendar)), "Forecast", *(f"{level}% range" for level in levels)],
        "rows": list(zip((words.period(calendar, origin + step) for step in range(count)), cells["forecast"], *ranges)),
        "numeric": [False] + [True] * (1 + len(levels)),
    }
    return outlook | describe_fit(fit)
