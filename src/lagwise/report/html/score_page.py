"""What the report of a score says: saved forecasts against what happened."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.data.panel import Panel
from lagwise.data.ragged import Ragged
from lagwise.models.estimates import texts
from lagwise.report.html import sections, words
from lagwise.report.html.attention import Attention, Concern
from lagwise.report.html.charts import Chart, levels_of, misses_chart, recent
from lagwise.report.html.comparison import summed
from lagwise.report.html.concerns import record_concerns
from lagwise.report.html.listing import Column, Listing, Track, figures_table, tracks_of
from lagwise.report.html.record import Scores
from lagwise.report.html.sections import Tile
from lagwise.workflow.outcome import PERIODS, SCENARIO
from lagwise.workflow.planner import BEFORE_OVERRIDES
from lagwise.workflow.scoring import Scorecard, histories_of, metrics_of
from lagwise.workflow.totals.tree import ALL, LEVEL, Tree

FAR_OFF = 0.25  # of the actual values
ONE_SIDED = 0.8  # the share of the errors that lie on one side
_SCORED = pl.col("actual").is_not_null() & pl.col("forecast").is_not_null()


def score_page(card: Scorecard) -> dict[str, Any]:
    """Of several scenarios, the first is shown in full."""
    actuals, rows, keys = card.actuals, card.rows, [f"id {name}" for name in card.actuals.ids.columns]
    notes, tables = [card.remark], []
    is_series = pl.all_horizontal(pl.lit(True), *(pl.col(key) != ALL for key in keys))
    if SCENARIO in card.labels and SCENARIO not in actuals.ids.columns:
        tables.append(_table(rows.filter(_SCORED, is_series), f"id {SCENARIO}", "Scenario"))
        first = rows[f"id {SCENARIO}"][0]
        rows = rows.filter(pl.col(f"id {SCENARIO}") == first)
        notes.append(f"The figures are for scenario {first}, unless they name another.")
    series = rows.filter(_SCORED, is_series)
    if not series.height:
        is_series, series = pl.lit(True), rows.filter(_SCORED)  # the forecasts are all of totals
    nested = rows.filter(~is_series).height > 0 and f"id {LEVEL}" in rows.columns
    if nested:
        tables.append(_table(rows.filter(_SCORED), f"id {LEVEL}", "Level"))
    if (files := int(series["file"].n_unique())) > 1:
        notes.append(
            f"All {files} forecasts are scored. Where they overlap, sums count each, and a chart shows the latest."
        )
    tables.append(_table(series, "step", "Periods ahead"))

    first, end = _extent(series)
    rows = rows.filter(pl.col("first") < end)  # later forecasts have yet to be scored
    listing = _listing(rows if nested else rows.filter(is_series), actuals, is_series, nested)
    if not nested and (others := len(actuals) - listing.count) > 0:
        notes.append(f"Left out: {others:,} series with actual values and no forecast.")
    overall = _overall(series)
    noun = "period" if (series[PERIODS] > 1).any() else words.noun(actuals.calendar)
    grand = rows.filter(_SCORED, pl.col(f"id {LEVEL}") == ALL) if nested else series.clear()
    whole = _overall(grand if grand.height else series)
    total = None
    if listing.count > 1:
        misses = next(column.values for column in listing.columns if column.title == "Typical miss")
        total = float(misses[0]) if listing.totals else np.nan
    when, detail = words.span(actuals.calendar, first, end - first), f"{words.capital(noun)} by {noun}."
    held = {level: overall[f"coverage_{level}"] for level in levels_of(rows.columns)}
    tiles = [
        _total_tile(whole, overall["actual"]),
        sections.miss_tile(overall["error"], overall["naive_error"], "repeating the last value", detail, total),
        sections.coverage_tile(held, series.height),
        sections.attention_tile(listing.attention),
    ]
    if np.isfinite(gain := overall.get("override_value", np.nan)):
        effect = f"{'cut' if gain > 0 else 'raised'} the typical miss by {abs(100 * gain):.1f} points"
        notes.insert(0, f"Overrides {effect if abs(gain) >= 0.0005 else 'made no difference to the typical miss'}.")
    lead = "Each saved forecast is set against what happened, and against repeating the last value before it was made."
    return {
        "kind": "Score",
        "title": f"{sections.title('Forecast', actuals, when)}, against what happened",
        "about": sections.about(actuals, "", listing.totals if nested else 0),
        "tiles": tiles,
        "notes": notes,
        "record": {"heading": "How accurate was it?", "lead": lead, "tables": tables, "chart": _chart(series, noun)},
        "listing": listing,
        "found": actuals.found,
    }


def _extent(rows: pl.DataFrame) -> tuple[int, int]:
    """The first step that is forecast, and the one after the last."""
    return rows.select(pl.min("first"), end=(pl.col("first") + pl.col(PERIODS)).max()).row(0)


def _figures(metrics: pl.DataFrame) -> dict[str, Floats]:
    """With percentages as shares."""
    amounts = "points", "actual", "forecast", "mae", "rmse"
    names = metrics.columns[metrics.columns.index("points") :]
    return {name: metrics[name].cast(pl.Float64).to_numpy() / (1 if name in amounts else 100) for name in names}


def _overall(scored: pl.DataFrame) -> dict[str, float]:
    return {name: float(values[0]) for name, values in _figures(metrics_of(scored, [])).items()}


def _total_tile(overall: dict[str, float], of_series: float) -> Tile:
    """A hierarchy's total is set against all that was sold, which may be more than its series sold."""
    forecast = f"Forecast: {words.headline_number(overall['forecast'])}"
    detail = f"Against the actual values, it ran {words.lean(overall['bias'])}." if np.isfinite(overall["bias"]) else ""
    if (unforeseen := overall["actual"] - of_series) > 1e-9 * abs(of_series):
        detail += f" Series with no forecast account for {words.headline_number(unforeseen)}."
    return Tile("Actual total", words.headline_number(overall["actual"]), detail, second=forecast)


def _table(scored: pl.DataFrame, group: str, heading: str) -> dict[str, Any]:
    metrics, levels = metrics_of(scored, [group]), levels_of(scored.columns)[::-1]
    figures, labels = _figures(metrics), metrics.to_series(0).cast(pl.String).to_list()
    columns = [
        Column("Actual", figures["actual"]),
        Column("Forecast", figures["forecast"]),
        Column("Bias", figures["bias"], "change"),
        Column("Typical miss", figures["error"], "percent"),
        Column("Naive's miss", figures["naive_error"], "percent"),
        *(Column(f"{level}% range held", figures[f"coverage_{level}"], "share") for level in levels),
    ]
    labels = list(map(words.level, labels)) if heading == "Level" else labels
    return figures_table(heading, labels, range(len(labels)), columns) | {"title": f"By {heading.lower()}"}


def _chart(scored: pl.DataFrame, noun: str) -> Chart | None:
    metrics = metrics_of(scored, ["step"])
    steps, figures = metrics["step"].to_numpy() - 1, _figures(metrics)
    misses = np.full((2, int(steps.max()) + 1), np.nan)
    misses[:, steps] = figures["error"], figures["naive_error"]
    lines = {"Forecast": ("forecast", misses[0]), "Naive": ("earlier", misses[1])}
    return misses_chart(noun, lines) if len(steps) > 1 else None


def _listing(rows: pl.DataFrame, actuals: Panel, is_series: pl.Expr, nested: bool) -> Listing:
    keys = [f"id {name}" for name in actuals.ids.columns]
    labels = [*keys, f"id {LEVEL}"] if nested else keys or ["id"]
    rows = rows if keys else rows.with_columns(id=pl.lit(""))
    nodes = rows.select(labels).unique(maintain_order=True).sort(is_series if nested else labels, maintain_order=True)
    added = not nested and nodes.height > 1
    totals = nodes.filter(~is_series).height if nested else int(added)
    rows = rows.join(nodes.with_row_index("row", offset=int(added)), on=labels, maintain_order="left")
    ids = nodes.rename(lambda name: name.removeprefix("id ")) if keys else actuals.ids

    scored = rows.filter(_SCORED)
    first, end = _extent(rows)
    shown = recent(end - first, int(actuals.batch.seasons.max())) // 2 + end - first
    start = min(max(end - shown, int(actuals.batch.starts.min())), first)
    history, _, places = histories_of(nodes, actuals, start, end - start)
    history = history[places]
    if added:  # which has no limits
        amounts = [name for name in ("forecast", "actual", "naive", BEFORE_OVERRIDES) if name in rows.columns]
        periods = scored.group_by("file", "first", PERIODS, maintain_order=True)
        total = periods.agg(pl.col(amounts).sum(), pl.min("origin"))
        rows = pl.concat([total.with_columns(row=pl.lit(0, pl.UInt32)), rows], how="diagonal")
        ids, history = Tree.of_one_total(ids, np.arange(ids.height)).ids, np.vstack([summed(history, 0), history])
        history[0, first - start :] = np.nan
        history[0, total["first"].to_numpy() - start] = total["actual"].to_numpy()

    metrics = metrics_of(rows.filter(_SCORED), ["row"])
    figures = {name: np.full(len(history), np.nan) for name in _figures(metrics)}
    for name, values in _figures(metrics).items():
        figures[name][metrics["row"].to_numpy()] = values
    levels = levels_of(rows.columns)
    held = figures[f"coverage_{levels[0]}"] if levels else np.full(len(history), np.nan)
    zeros = np.bincount(scored["row"], (scored["actual"] == 0).to_numpy(), len(history)) / figures["points"]
    scores = Scores(figures["points"], figures["error"], figures["naive_error"], held, zeros)
    columns = [
        Column("Actual", figures["actual"]),
        Column("Forecast", figures["forecast"]),
        Column("Forecast less actual", figures["forecast"] - figures["actual"], "signed"),
        Column("Bias", figures["bias"], "change"),
        *sections.score_columns(scores, levels, listed=True, yardstick="Naive"),
    ]
    of_series = {name: values[totals:] for name, values in figures.items()}
    concerns = _concerns(of_series)
    concerns += record_concerns(scores.after(totals), levels, of_series["actual"], "Here", "repeating the last value")

    latest = rows.sort("origin", "file").unique(["row", "first"], keep="last")
    cells, grids = (latest["row"].to_numpy(), (latest["first"] + latest[PERIODS] - 1 - first).to_numpy()), {}
    for name in latest.columns:
        if name in ("actual", "forecast", BEFORE_OVERRIDES) or name.startswith(("lo_", "hi_")):
            grids[name] = np.full((len(history), end - first), np.nan)
            grids[name][cells] = latest[name].to_numpy()
    sums = bool((rows[PERIODS] > 1).any())
    batch = replace(Batch.of(Ragged.of_matrix(history)), starts=np.full(len(history), start), calendar=actuals.calendar)
    return Listing(
        replace(actuals, ids=ids, batch=batch, notes=texts(len(history))),
        totals,
        Attention(concerns, np.nan_to_num(np.abs(of_series["actual"]), nan=-1.0)),
        columns,
        ([Track("Actual total", "actual", grids["actual"])] if sums else []) + tracks_of(grids),
        np.full(len(history), first),
        shown,
        texts(len(history)),
        ("What drives the miss", "Forecast less actual"),
        drawing={"past": True, "totalsOnly": sums, "table": "Forecast and actual values by period"},
    )


def _concerns(figures: dict[str, Floats]) -> list[Concern]:
    actual, forecast, points = figures["actual"], figures["forecast"], figures["points"]
    difference, gain = forecast - actual, figures.get("override_value", np.full(len(actual), np.nan))
    far = (np.abs(difference) > FAR_OFF * np.abs(actual)) & (np.abs(difference) >= ONE_SIDED * figures["mae"] * points)
    if coverages := sorted(name for name in figures if name.startswith("coverage_")):
        far &= ~(figures[coverages[0]] == 1)  # a miss inside the range was foreseen

    def why(i: int) -> str:
        return f"The forecast came to {words.number(forecast[i])}, against an actual {words.number(actual[i])}."

    return [
        Concern("Not scored", np.isnan(points), actual, lambda _: "It has no actual values yet.", True, quiet=True),
        Concern("Too high", far & (difference > 0), difference, why),
        Concern("Too low", far & (difference < 0), difference, why),
        Concern(
            "Override hurt",
            gain < -0.01,
            gain * actual,
            lambda i: f"Without its overrides, the typical miss would have been {-100 * gain[i]:.1f} points lower.",
        ),
    ]
