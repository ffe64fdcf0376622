"""What the report of stock levels says."""

from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.report.html import sections, words
from lagwise.report.html.attention import Attention
from lagwise.report.html.concerns import Signs
from lagwise.report.html.forecast_page import listing_of
from lagwise.report.html.listing import Column, Rounding
from lagwise.report.html.outlook import Outlook
from lagwise.report.html.sections import Tile
from lagwise.workflow.stock import StockLevels


def stock_page(levels: StockLevels) -> dict[str, Any]:
    """A total is the sum of its series' levels, since each holds its own stock."""
    outlook = Outlook(levels.outcome)
    count, totals, rounded = len(outlook.series), outlook.totals, Rounding(outlook.panel.batch)
    cover, noun = levels.cover.take(np.arange(len(levels.cover.share))[-count:]), words.noun(outlook.calendar)
    demand, point = (levels.outcome.forecasts.sums[name][-count:, 0] for name in ("forecast", "reorder_point"))
    counted = outlook.counted[totals:]

    def with_totals(values: Floats) -> Floats:
        values = np.where(counted, values, np.nan)
        return rounded(outlook.tree.with_totals(values) if outlook.tree else values)

    def of_series(values: Floats) -> Floats:
        return np.append(np.full(totals, np.nan), values)

    forecast = rounded(of_series(demand))[totals:]
    concerns = [each._replace(stake=np.where(counted, point, 0)) for each in Signs(outlook, forecast).concerns()]
    attention = Attention(concerns, np.where(counted, np.abs(point), -1.0))
    target = "Service level" if np.isnan(cover.cycle).all() else "Fill rate"
    columns = [
        Column("Reorder point", with_totals(point)),
        Column("Demand", with_totals(demand)),
        Column("Safety stock", with_totals(point - demand)),
        Column(f"{words.capital(noun)}s covered", of_series(cover.periods), listed=bool(np.ptp(cover.periods))),
        Column(target, of_series(cover.share), "percent", listed=bool(np.ptp(cover.share))),
    ]
    drawing = {"stock": {"level": 0, "periods": 3}, "table": "Forecast by period"}
    drivers = "Where the safety stock is", "Safety stock"
    listing = replace(listing_of(outlook, attention), columns=columns, drivers=drivers, drawing=drawing)

    periods = f"{_spread(cover.periods)} {noun}{'' if (cover.periods == 1).all() else 's'}"
    total, needed = float(np.nansum(point[counted])), float(np.nansum(demand[counted]))
    spare = f"{words.rough_percent(total / needed - 1)} on top of demand, " if total > needed > 0 else ""
    meaning = "chance of no stock-out in a cycle" if target == "Service level" else "share of demand met from stock"
    several = count > 1
    tiles = [
        Tile(
            "Reorder points, in total" if several else "Reorder point",
            words.headline_number(total),
            "At each review, order enough to bring the stock on hand and on order up to a series' reorder point."
            if levels.reviewed
            else "Order when the stock on hand and on order falls to a series' reorder point.",
        ),
        Tile(f"Demand over {periods}", words.headline_number(needed), "The lead time, and any review period."),
        Tile(
            "Safety stock",
            words.headline_number(total - needed),
            words.capital(f"{spare}for a {_spread(100 * cover.share)}% {meaning}."),
        ),
        sections.attention_tile(attention),
    ]
    notes = outlook.notes if outlook.has_total else []
    if outlook.origin is not None:
        start = words.period(outlook.calendar, outlook.origin)
        notes = [*notes, f"The levels follow the forecast from {start}, so work them out again as the season moves."]
    if several:
        notes = [*notes, "Each series holds its own stock, so a total is their sum. Pooled stock would need less."]
    return {
        "kind": "Stock",
        "title": sections.title("Stock levels", outlook.series, f"to cover {periods}"),
        "about": sections.about(outlook.series, repr(levels.outcome.job.model).removesuffix("()"), totals),
        "tiles": tiles,
        "notes": notes,
        "listing": listing,
        "found": outlook.series.found,
    }


def _spread(values: Floats) -> str:
    return f"{values.min():g} to {values.max():g}" if np.ptp(values) else f"{values[0]:g}"
