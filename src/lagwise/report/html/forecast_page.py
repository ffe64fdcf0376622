"""What the report of a forecast says."""

from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.wording import listed
from lagwise.models.estimates import texts
from lagwise.report.html import sections, words
from lagwise.report.html.attention import Attention
from lagwise.report.html.charts import levels_of, recent, rival_style
from lagwise.report.html.comparison import growth, summed
from lagwise.report.html.concerns import ENDED, ENDED_LONG_AGO, Signs, record_concerns
from lagwise.report.html.fit_details import describe_fit
from lagwise.report.html.listing import Column, Listing, Rounding, Track, tracks_of
from lagwise.report.html.outlook import Outlook
from lagwise.report.html.ranges import ALL_RANGED, Ranges, ranges_of, sums_by_period
from lagwise.report.html.record import SEED, Record, Scores, plan_windows, sample_of, track_record
from lagwise.report.html.sections import Tile
from lagwise.workflow.outcome import Outcome
from lagwise.workflow.planner import BEFORE_OVERRIDES
from lagwise.workflow.predicting import estimate_panel

LARGEST_TESTED = 100  # beside a sample
WORTH_SAYING = 0.005  # a difference between two changes
DISAGREEMENT = 0.05  # as a share of the total
_UNRANGED = "Every series has ranges by period; only the totals and a few series have one over the whole horizon."


def forecast_page(every: Outcome, **workers: Any) -> dict[str, Any]:
    """Of several scenarios, the first is shown in full and the others beside it."""
    outlook = Outlook(every.scenarios[0] if every.scenarios else every)
    outcome, totals, levels = outlook.outcome, outlook.totals, levels_of(outlook.columns)
    rounded = Rounding(outlook.panel.batch)
    sums = rounded(summed(outlook.point, 1))
    sizes = np.where(outlook.included, np.abs(sums[totals:]), -1.0)
    record, scores, remarks = _tested(outlook, sizes, workers)
    concerns = Signs(outlook, sums[totals:]).concerns() + record_concerns(scores.after(totals), levels, sums[totals:])
    attention = Attention(concerns, sizes)
    listing = listing_of(outlook, attention)

    ranges = ranges_of(outlook, listing.featured, **workers)
    scenarios = _scenarios(every, outlook)
    columns = _sum_columns(outlook, ranges, rounded) + _change_columns(outlook, rounded)
    columns += [Column(track.name, rounded(summed(track.values, 1))) for track in scenarios[1:]]
    tracks = tracks_of(ranges.by_step, scenarios[0].name if scenarios else "Forecast") + scenarios[1:]
    if outlook.comparison:
        earlier = np.where(outlook.newcomers[:, None], np.nan, outlook.earlier)
        earlier[totals:][outlook.ended] = np.nan
        tracks.append(Track(words.capital(outlook.comparison.name), "earlier", earlier))
    listing = replace(
        listing,
        columns=columns + sections.score_columns(scores, levels),
        tracks=tracks,
        sums=sums_by_period(outlook, **workers),
        drivers=(f"What drives the change on {outlook.comparison.name}", "Difference") if outlook.comparison else None,
    )
    whole = not isinstance(record, str) and len(record.series.backtest.panel) >= outlook.included.sum()
    notes = outlook.notes + _ending_notes(outlook, attention) + outlook.comparison_notes
    notes += _range_notes(outlook, ranges.gap)
    tiles = [
        _total_tile(outlook, ranges, rounded, attention),
        sections.record_miss_tile(record, whole),
        sections.record_coverage_tile(record),
        sections.attention_tile(attention),
    ]
    return {
        "kind": "Forecast",
        "title": sections.title("Forecast", outlook.series, outlook.when),
        "about": sections.about(outlook.series, repr(outcome.job.model).removesuffix("()"), totals),
        "tiles": tiles,
        "notes": notes + _plan_notes(outlook, scenarios) + remarks,
        "record": sections.record_section(record),
        "listing": listing,
        "table_note": _UNRANGED if levels and len(outlook.series) > ALL_RANGED and outlook.horizon > 1 else "",
        "fits": _fits(outlook, listing, workers),
        "found": outlook.series.found,
    }


def listing_of(outlook: Outlook, attention: Attention) -> Listing:
    """With the point forecasts, and no columns yet."""
    panel, models = outlook.panel, np.append(texts(int(outlook.added_total)), outlook.outcome.forecasts.labels)
    tracks, shown = [Track("Forecast", "forecast", outlook.point)], recent(outlook.horizon, outlook.season)
    return Listing(panel, outlook.totals, attention, [], tracks, panel.batch.ends, shown, models)


def _tested(outlook: Outlook, sizes: Floats, workers: dict[str, Any]) -> tuple[Record | str, Scores, list[str]]:
    """The backtest, each row's scores, and where it covers less than the forecast does."""
    outcome, series, usable = outlook.outcome, outlook.series, ~outlook.failed & ~outlook.ended
    sample, scores, remarks = sample_of(usable), Scores.none(len(outlook.point)), []
    horizon, windows = plan_windows(series.batch.lengths[sample], outlook.horizon, outlook.season)
    sampled = len(sample) < usable.sum() and not outcome.job.model.joint
    if not sampled and (outcome.tree or outcome.inputs.known.like or outcome.job.model.joint):
        record = track_record(outcome, None, horizon, windows, **workers)
        scores.fill(np.arange(int(outlook.added_total), len(outlook.point)), record)
    else:
        record = track_record(outcome, sample, horizon, windows, **workers)
        scores.fill(outlook.totals + sample, record)
    if isinstance(record, str):
        return record, scores, []
    if sampled:  # chosen for their size, the largest would bias the overall scores, so they are tested apart
        if len(largest := np.setdiff1d(np.argsort(-sizes, kind="stable")[:LARGEST_TESTED], sample)):
            scores.fill(outlook.totals + largest, track_record(outcome, largest, horizon, windows, **workers))
        remarks.append(
            f"The backtest covers a random sample of {len(sample):,} of the {usable.sum():,} series (seed {SEED}), and "
            f"no totals. The {LARGEST_TESTED} largest are tested too, but stay out of the overall figures."
        )
    elif outlook.added_total:
        scores.miss[0] = record.total_miss
    if horizon < outlook.horizon:
        remarks.append(f"The history allows a backtest of only {words.periods(outlook.calendar, horizon)} ahead.")
    if names := series.batch.regressor_names:
        remarks.append(f"The backtest knew the true {listed(names)}; the forecast rests on the values given.")
    return record, scores, remarks


def _scenarios(every: Outcome, outlook: Outlook) -> list[Track]:
    names = every.panel.ids.to_series(-1)[: len(every.scenarios)].to_list() if every.scenarios else []
    return [
        Track(f"Scenario {name}", rival_style(rank + 1), outlook.columns_of(outcome)["forecast"])
        for rank, (name, outcome) in enumerate(zip(names, every.scenarios))
    ]


def _plan_notes(outlook: Outlook, scenarios: list[Track]) -> list[str]:
    notes = []
    if scenarios:
        notes.append(f"The figures are for {scenarios[0].name.replace('S', 's', 1)}, unless they name another.")
    if scenarios and outlook.has_total:
        totals = [f"{track.name.partition(' ')[2]} {words.number(summed(track.values[0]))}" for track in scenarios]
        notes.append(f"Totals by scenario: {'; '.join(totals)}.")
    if BEFORE_OVERRIDES in outlook.columns and outlook.has_total:
        before = words.number(summed(outlook.columns[BEFORE_OVERRIDES][0]))
        notes.append(f"The total includes your overrides; without them it is {before}.")
    return notes


def _ending_notes(outlook: Outlook, attention: Attention) -> list[str]:
    """What squares the total with the table that is written, and its count of ended series with the flags'."""
    if outlook.tree is None:
        return []
    sums, total, notes = summed(outlook.point[outlook.totals :], 1), float(summed(outlook.point[0])), []
    if outlook.added_total and (every := words.headline_number(summed(sums))) != words.headline_number(total):
        notes.append(f"With those that are left out, the series' forecasts come to {every}.")
    idle = attention.flagged(ENDED, ENDED_LONG_AGO) & outlook.included
    if (amount := float(sums[idle].sum())) > WORTH_SAYING * abs(total):
        notes.append(
            f"Still in the total: {words.headline_number(amount)} for {idle.sum():,} series flagged as ended, "
            "whose recent values are zeros."
        )
    return notes


def _range_notes(outlook: Outlook, gap: float) -> list[str]:
    if not (outlook.added_total and levels_of(outlook.columns)):
        return []
    total = float(summed(outlook.point[0]))
    if not abs(gap) > DISAGREEMENT * abs(total):
        return ["The total's ranges come from a forecast of its own history, since ranges do not add up."]
    return [
        f"Forecast from its own history, the total would be {words.headline_number(abs(gap))} "
        f"{'higher' if gap > 0 else 'lower'} than the sum of its series, so its ranges are widened to cover both. "
        "Forecasting with a hierarchy makes the two agree."
    ]


def _total_tile(outlook: Outlook, ranges: Ranges, rounded: Rounding, attention: Attention) -> Tile:
    calendar, levels = outlook.calendar, levels_of(outlook.columns)
    ahead = f"next {words.stretch(calendar, outlook.horizon)}"
    label = f"Total, {ahead}"
    if not outlook.has_total:
        return Tile(label, "None", "The series cannot be added up. Open each in the table.")
    figures = ranges.over_horizon | {"forecast": summed(outlook.point, 1)}
    history, detail = outlook.panel.batch.series(0), _change_of_total(outlook, attention)
    if 2 * abs(np.nansum(history)) < np.nansum(np.abs(history)):
        label, detail = "Forecast, first period", "The values lie on both sides of zero, so their total says little."
        figures = {name: column[:, 0] for name, column in ranges.by_step.items()}
    elif len(outlook.series) == 1 and outlook.horizon > 1 and not rounded.counts[0]:  # perhaps a price or a rate
        label, detail = f"Average, {ahead}", _change_of_total(outlook, attention, averaged=True)
        detail += f" The sum is {words.headline_number(figures['forecast'][0])}."
        figures = {name: values / outlook.horizon for name, values in figures.items()}
    figure = {name: words.headline_number(rounded(values)[0]) for name, values in figures.items()}
    second = ""
    if levels and figure[f"lo_{levels[-1]}"]:
        second = f"{levels[-1]}% range: {figure[f'lo_{levels[-1]}']} to {figure[f'hi_{levels[-1]}']}"
    elif levels:
        detail += " It has no range, since the model could not forecast the total itself."
    if outlook.added_total and not outlook.included.all():
        detail += f" Covers {outlook.included.sum():,} of {len(outlook.series):,} series."
    return Tile(label, figure["forecast"], detail, second=second)


def _change_of_total(outlook: Outlook, attention: Attention, averaged: bool = False) -> str:
    now, before, comparison = outlook.now, outlook.earlier, outlook.comparison
    if comparison is None or np.isnan(before[0]).all():
        return "The history has no comparable period."
    if averaged:
        now, before = (side / np.isfinite(before[0]).sum() for side in (now, before))
    change, difference = float(growth(now[0], before[0])), float(summed(now[0]) - summed(before[0]))
    moved, earlier = words.moved(change, difference), words.headline_number(summed(before[0]))
    text = f"{moved} {'with' if moved == 'level' else 'on'} {comparison.name} ({earlier})"
    if not outlook.compared_whole:
        text = f"first {words.stretch(outlook.calendar, comparison.periods)}: {text}"
    lasting = outlook.included & ~outlook.newcomers[outlook.totals :] & ~attention.flagged(ENDED, ENDED_LONG_AGO)
    like_for_like = float(growth(now[outlook.totals :][lasting], before[outlook.totals :][lasting]))
    if abs(like_for_like - change) >= WORTH_SAYING:
        text += f"; {words.moved(like_for_like, like_for_like)} without new and ended series"
    return f"{words.capital(text)}."


def _sum_columns(outlook: Outlook, ranges: Ranges, rounded: Rounding) -> list[Column]:
    """A forecast that the total leaves out is blank, so that the column adds up."""
    columns = [Column("Forecast total", rounded(np.where(outlook.counted, summed(outlook.point, 1), np.nan)))]
    for place, level in enumerate(levels_of(outlook.columns)[::-1]):
        low, high = (rounded(ranges.over_horizon[f"{side}_{level}"]) for side in ("lo", "hi"))
        usual = outlook.totals > 1 or np.isfinite(low).mean() > 0.5
        columns.append(Column(f"{level}% range", low, "range", high, listed=bool(place == 0 and usual)))
    if BEFORE_OVERRIDES in outlook.columns:
        before = np.where(outlook.overridden, summed(outlook.columns[BEFORE_OVERRIDES], 1), np.nan)
        columns.append(Column("Before overrides", rounded(before), listed=False))
    return columns


def _change_columns(outlook: Outlook, rounded: Rounding) -> list[Column]:
    """A series that was not yet on sale throughout the earlier period has no change in percent."""
    if outlook.comparison is None:
        return []
    counted = outlook.counted | np.append(np.zeros(outlook.totals, np.bool_), outlook.ended)
    now, before = (np.where(counted, summed(side, 1), np.nan) for side in (outlook.now, outlook.earlier))
    change = np.where(counted, growth(outlook.now, outlook.earlier, axis=1), np.nan)
    change[outlook.newcomers] = np.nan
    columns = [
        Column(words.capital(outlook.comparison.name), rounded(before)),
        Column("Difference", rounded(now - before), "signed"),
        Column("Change", change, "change"),
    ]
    if outlook.compared_whole:
        return columns
    return [Column(f"First {words.periods(outlook.calendar, outlook.comparison.periods)}", rounded(now)), *columns]


def _fits(outlook: Outlook, listing: Listing, workers: dict[str, Any]) -> dict[int, dict[str, Any]]:
    """By place in the file. Estimates that were not kept are made again; a borrowed past would mislead."""
    model, (_, _, shaped, _, estimates, _) = outlook.outcome.job.model, outlook.outcome.inputs
    series: Ints = listing.featured[~(outlook.failed | outlook.ended | shaped.changed)[listing.featured]]
    if not len(series):
        return {}
    seen, places = replace(shaped.series, batch=shaped.seen), series
    batch = seen.named(model.joint)
    if estimates is None:
        estimates = estimate_panel(model, seen, series, **workers)
        batch, places = batch.take(series), np.arange(len(series))
    return {
        int(listing.places[outlook.totals + each]): describe_fit(model.view(estimates, batch, place))
        for each, place in zip(series.tolist(), places.tolist())
        if not estimates.failed[place]
    }
