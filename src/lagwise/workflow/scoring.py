"""Saved forecasts against what happened."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Floats, Ints
from lagwise.data.cells.table import Table
from lagwise.data.days import DAY
from lagwise.data.formats.pandas_frames import is_pandas
from lagwise.data.formats.sources import open_table
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.read import load_panel
from lagwise.data.regressors.events import period_days
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError, one_of
from lagwise.workflow.knowledge.rules import Rules, id_texts, times_in
from lagwise.workflow.outcome import PERIODS, SCENARIO
from lagwise.workflow.planner import BEFORE_OVERRIDES
from lagwise.workflow.totals.histories import filled, have_ended, side_by_side
from lagwise.workflow.totals.tree import ALL, LEVEL

GROUPINGS = ("all", "level", "series", "step")


class Scorecard(NamedTuple):
    table: pl.DataFrame
    actuals: Panel
    remark: str  # on what was scored
    rows: pl.DataFrame  # every forecast beside what happened; its ids are in columns such as "id store"
    labels: list[str]  # the forecasts' id columns, with any level and scenario


def score(forecasts: Any, actuals: Any, by: str | None = None, **options: Any) -> Any:
    """The error, bias and coverage of one saved forecast or a list of them, beside what happened.

    `by` is "all", "level", "series" or "step"; by default "level" for a hierarchy, and otherwise "all". `error` is the
    absolute errors in percent of the actual values. `value_added` is the points of that by which the model beats
    naive, and `override_value` those by which overrides beat the model. `options` say how to read `actuals`.
    """
    card = scorecard(forecasts, actuals, by, ReadOptions.of(options))
    return replace(card.actuals, pandas=card.actuals.pandas or is_pandas(forecasts), in_kind=None).deliver(card.table)


def scorecard(forecasts: Any, actuals: Any, by: str | None, options: ReadOptions) -> Scorecard:
    tables = [
        open_table(each, ReadOptions()) for each in (forecasts if isinstance(forecasts, list | tuple) else [forecasts])
    ]
    if not tables:
        raise InputError("There is no forecast to score. Give a file that lagwise forecast wrote.")
    labels = _labels(tables[0])
    keys = (
        [name for name in labels if name not in (LEVEL, SCENARIO)] if labels[-1:] in ([LEVEL], [SCENARIO]) else labels
    )
    panel = load_panel(actuals, replace(options, id=tuple(keys)) if options.id is None and len(keys) > 1 else options)
    if panel.ids.width != len(keys):
        raise InputError(
            f"The forecasts are by {listed(keys) or 'nothing'}, but the actual values by "
            f"{listed(panel.ids.columns) or 'nothing'}. Say which columns match with --id."
        )
    panel = replace(
        panel,
        ids=panel.ids.select(keys)
        if set(keys) == set(panel.ids.columns)
        else panel.ids.rename(dict(zip(panel.ids.columns, keys))),
    )
    paired = (_paired(table, labels, panel, options).with_columns(file=file) for file, table in enumerate(tables))
    rows = pl.concat(paired, how="diagonal")
    scored = rows.filter(pl.col("actual").is_not_null() & pl.col("forecast").is_not_null())
    if not scored.height:
        last = panel.calendar.label(panel.batch.ends.max() - 1)
        raise InputError(
            f"No forecast has an actual value: those end at {last}. Give later ones, with the forecasts' own ids."
        )
    has_levels = LEVEL in labels and LEVEL not in keys
    by = by or ("level" if has_levels else "all")
    one_of("by", by, *GROUPINGS)
    if by == "level" and not has_levels:
        raise InputError("These forecasts have no levels. Make them with --hierarchy, or score by series or step.")
    if by in ("all", "step") and keys:  # totals would count the same sales again
        scored = scored.filter(pl.all_horizontal(pl.col(f"id {name}") != ALL for name in keys))
    scenario = [SCENARIO] if SCENARIO in labels and SCENARIO not in keys else []
    groups = [f"id {name}" for name in {"series": labels, "level": [LEVEL, *scenario]}.get(by, scenario)]
    remark = f"Scored {counted(scored.height, 'forecast')} of {rows.height:,}."
    return Scorecard(metrics_of(scored, groups + ["step"] * (by == "step")), panel, remark, rows, labels)


def _labels(table: Table) -> list[str]:
    """The columns before the time, which comes just before the forecast."""
    names = table.frame.columns
    if "forecast" not in names[1:]:
        raise InputError(
            f"The forecasts need a column of times and then one called forecast, but they have {listed(names)}. "
            "Give what lagwise forecast wrote, without --wide."
        )
    return names[: names.index("forecast") - 1]


def _paired(table: Table, labels: list[str], panel: Panel, options: ReadOptions) -> pl.DataFrame:
    """A row for each forecast, with what happened and with naive's forecast from the same origin."""
    if _labels(table) != labels:
        raise InputError(f"The forecasts differ in their ids: {listed(labels)}, and {listed(_labels(table))}.")
    names, calendar = table.frame.columns, panel.calendar
    instants = calendar.instants_of(times_in(table, names[len(labels)], set(labels), panel, ReadOptions())[0])
    firsts, counts = calendar.floor(instants), np.ones(table.height, np.int64)
    if PERIODS in names:  # totals, of which the first period is the first that lies mostly inside
        counts = table.numbers(PERIODS, None).astype(np.int64)
        if calendar.unit in ("day", "month") and (calendar.instants(firsts) != instants).any():
            firsts += (np.add(*period_days(calendar, firsts)) - 1) // 2 < instants // DAY
    named = Panel(table.frame.select(labels), panel.batch, panel.notes, "", "", "")
    rows = pl.DataFrame({f"id {name}": texts for name, texts in id_texts(table, named).items()} | {"first": firsts})
    within = [f"id {name}" for name in labels] or pl.lit(0)
    rows = rows.with_columns(origin=pl.col("first").min().over(within), step=pl.col("first").rank("dense").over(within))
    start = int(firsts.min()) - 1
    actual, level, nodes = histories_of(rows, panel, start, int((firsts + counts).max()) - start)
    sums, gaps = (
        np.pad(np.cumsum(part, axis=1), ((0, 0), (1, 0))) for part in (np.nan_to_num(actual), np.isnan(actual))
    )
    left, right = (nodes, firsts - start), (nodes, firsts + counts - start)
    happened = np.where(
        counts == 1, actual[left], np.where(gaps[right] == gaps[left], sums[right] - sums[left], np.nan)
    )
    numbers = [name for name in names if name in ("forecast", BEFORE_OVERRIDES) or name.startswith(("lo_", "hi_"))]
    columns = {name: table.numbers(name, None) for name in numbers}
    columns |= {"actual": happened, "naive": level[nodes, rows["origin"].to_numpy() - 1 - start] * counts}
    rows = rows.with_columns(pl.Series(PERIODS, counts))
    return rows.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in columns.items())


def histories_of(rows: pl.DataFrame, panel: Panel, start: int, count: int) -> tuple[Floats, Floats, Ints]:
    """The values from `start` of each series or total in the rows; the same with gaps filled; and each row's place."""
    from scipy.sparse import csr_array

    keys, batch = panel.ids.columns, panel.batch
    ids = rows.select(pl.col(f"id {name}").alias(name) for name in keys)
    distinct = ids.unique(maintain_order=True).with_row_index("\0") if keys else pl.DataFrame({"\0": [0]})
    nodes = (
        ids.join(distinct, on=keys, maintain_order="left")["\0"].to_numpy() if keys else np.zeros(rows.height, np.int64)
    )
    pairs = []
    for part in distinct.with_columns(
        pl.struct(pl.col(keys) == ALL).alias("\1") if keys else pl.lit(0).alias("\1")
    ).partition_by("\1"):
        given = {name: part[name].to_list() for name in keys if part[name][0] != ALL}
        which, series = Rules(given, [0] * part.height, [], [], []).matches(panel.ids)
        pairs.append((part["\0"].to_numpy()[which], series))
    places = tuple(np.concatenate(part) for part in zip(*pairs))
    sums = csr_array((np.ones(len(places[0])), places), shape=(distinct.height, len(panel)))
    values = side_by_side(batch, batch.values, start, count, np.nan)
    present = sums @ (1.0 - np.isnan(values))
    missing, ended = 1.0 * np.isnan(batch.values), have_ended(batch, np.zeros(len(batch), np.int64))
    missing[batch.last_rows(batch.trailing_gaps() * ended)] = 0  # blanks after a product's end leave a total whole
    complete = (present > 0) & (sums @ side_by_side(batch, missing, start, count) == 0)
    actual = np.where(complete, sums @ np.nan_to_num(values), np.nan)
    started = sums @ side_by_side(batch, np.ones(len(batch.values)), start, count) > 0
    return actual, np.where(started, sums @ side_by_side(batch, filled(batch), start, count), np.nan), nodes


def metrics_of(rows: pl.DataFrame, groups: list[str]) -> pl.DataFrame:
    actual, miss = pl.col("actual"), pl.col("forecast") - pl.col("actual")
    model = pl.coalesce(BEFORE_OVERRIDES, "forecast") if BEFORE_OVERRIDES in rows else pl.col("forecast")

    def percent(errors: pl.Expr) -> pl.Expr:
        size = actual.filter(errors.is_not_null()).abs().sum()
        return pl.when(size > 0).then(100 * errors.sum() / size)

    metrics = {
        "points": pl.len(),
        "actual": actual.sum(),
        "forecast": pl.col("forecast").sum(),
        "mae": miss.abs().mean(),
        "rmse": (miss**2).mean().sqrt(),
        "error": percent(miss.abs()),
        "bias": percent(miss),
    }
    for low in (name for name in rows.columns if name.startswith("lo_") and f"hi_{name[3:]}" in rows):
        metrics[f"coverage_{low[3:]}"] = 100 * actual.is_between(pl.col(low), pl.col(f"hi_{low[3:]}")).mean()
    metrics["naive_error"] = percent((pl.col("naive") - actual).abs())
    metrics["value_added"] = percent((pl.col("naive") - actual).abs() - (model - actual).abs())
    if BEFORE_OVERRIDES in rows:
        metrics["override_value"] = percent((model - actual).abs() - miss.abs())
    table = rows.group_by(groups, maintain_order=True).agg(**metrics) if groups else rows.select(**metrics)
    table = table.sort("step", maintain_order=True) if "step" in groups else table
    return table.rename({name: name[3:] + "_" * (name[3:] in metrics) for name in groups if name.startswith("id ")})
