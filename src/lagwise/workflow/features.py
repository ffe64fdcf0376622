"""Statistics and decompositions for every series of a table."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.ragged import offsets_of, positions
from lagwise.errors import MAX_SEASON, InputError, whole_number
from lagwise.models.estimates import join_notes, texts
from lagwise.stats import unit_root_tables as tables
from lagwise.stats.decomposition import MAX_SEASONS, mstl_parts
from lagwise.stats.samples import without_gaps
from lagwise.stats.stationarity import STRONG_SEASON, short_bandwidth
from lagwise.stats.transforms import guerrero_lambdas
from lagwise.workflow.job import as_panel
from lagwise.workflow.outcome import text_column
from lagwise.workflow.parallel import map_chunks

Columns = dict[str, Any]

_WHOLE_NUMBERS = ("values", "missing", "season", "adf_lags", "seasonal_differences", "differences")
_LEAST_VALUES = 5


def features(
    data: Any,
    *,
    season: int | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Any:
    """A row for each series: its season, STL strengths, ADF and KPSS tests, differences and Box-Cox lambda.

    The figures are those of the single-series functions with their defaults. `differences` is counted after the
    seasonal difference, if one is needed. What a series cannot support is null, with the reason in `note`.
    `options` are those of `lagwise.read`.
    """
    panel = as_panel(
        data, ReadOptions.of(options), season if season is None else whole_number("season", season, 1, MAX_SEASON)
    )
    columns, series = _over_panel(_describe, panel, (), threads, executor), np.arange(len(panel))
    for name in _WHOLE_NUMBERS:
        columns[name] = pl.Series(columns[name], nan_to_null=True).cast(pl.Int64)
    columns["note"] = text_column(join_notes(columns["note"], panel.notes), series)
    return panel.deliver(panel.table(series, None, columns))


def components(
    data: Any,
    *,
    season: int | tuple[int, ...] | None = None,
    robust: bool = False,
    threads: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Any:
    """The table with each series' trend, seasonal part and remainder, by STL, or by MSTL for several seasons.

    A series without two whole seasons gets a trend, and a null seasonal part. `options` are those of `lagwise.read`.
    """
    given = () if season is None else season if isinstance(season, tuple | list) else (season,)
    seasons = tuple(sorted({whole_number("season", one, 1, MAX_SEASON) for one in given}))
    if len(seasons) > MAX_SEASONS:
        raise InputError(f"MSTL takes at most {MAX_SEASONS} seasons, but got {len(seasons)}. Keep the main ones.")
    panel = as_panel(data, ReadOptions.of(options), seasons or None)
    batch, columns = panel.batch, _over_panel(_split, panel, (seasons, robust), threads, executor)
    series, steps = np.repeat(np.arange(len(panel)), batch.lengths), positions(batch.starts, batch.lengths)
    name = panel.value_name
    columns = {key + "_" * (key == name): column for key, column in columns.items()}  # the input keeps its name
    return panel.deliver(panel.table(series, steps, {name: batch.values} | columns))


def _over_panel(
    work: Callable[..., Columns], panel: Panel, settings: tuple[Any, ...], threads: int | None, executor: Any
) -> Columns:
    batch = panel.batch
    pieces = map_chunks(
        work, lambda series: (batch.take(series), *settings), batch.lengths, threads=threads, executor=executor
    )
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _ready(batch: Batch) -> tuple[Batch, Bools]:
    """With seasons settled, and with series that hold an infinite value blanked; and which those are."""
    from lagwise.kernels.series.season import find_seasons

    infinite = batch.count(np.isinf(batch.values)) > 0
    if infinite.any():
        batch = batch.with_values(np.where(np.repeat(infinite, batch.lengths), np.nan, batch.values))
    if not batch.seasons.all():
        batch = replace(batch, seasons=find_seasons(batch.values, batch.offsets))
    return batch, infinite


def _split(batch: Batch, seasons: tuple[int, ...], robust: bool) -> Columns:
    batch, _ = _ready(batch)
    wanted = np.tile(seasons, (len(batch), 1)) if seasons else batch.seasons[:, None]
    usable = (wanted > 1) & (2 * wanted <= batch.observed[:, None])
    trend, parts = mstl_parts(batch, np.where(usable, wanted, 1), robust)
    remainder = batch.values - trend - parts.sum(axis=0)
    parts[np.repeat(~usable.T, batch.lengths, axis=1)] = np.nan
    names = [f"seasonal_{season}" for season in seasons] if len(seasons) > 1 else ["seasonal"]
    return {"trend": trend, **dict(zip(names, parts)), "remainder": remainder}


def _describe(batch: Batch) -> Columns:
    counts = {"values": batch.observed, "missing": batch.lengths - batch.observed}
    batch, infinite = _ready(batch)
    short = batch.observed < _LEAST_VALUES
    seasonal = (batch.seasons > 1) & (batch.observed > 2 * batch.seasons)
    positive = batch.count(batch.values <= 0) == 0
    trend_strength, seasonal_strength = _strengths(batch)
    strong = seasonal & (seasonal_strength > STRONG_SEASON)
    tests = _unit_root_tests(without_gaps(batch))
    found = {
        "trend_strength": trend_strength,
        "seasonal_strength": np.where(seasonal, seasonal_strength, np.nan),
        **tests,
        "seasonal_differences": strong,
        "differences": _differences(batch, batch.seasons * strong),
        "box_cox_lambda": np.where(positive & (batch.observed > 2 * batch.seasons), guerrero_lambdas(batch), np.nan),
    }
    notes = texts(len(batch))
    for applies, reason in (
        ((batch.seasons > 1) & ~seasonal, "It has no more than two seasons of values."),
        (np.isnan(tests["adf"]), "It is constant or follows an exact pattern, so it has no unit-root test."),
        (~positive, "It has values at or below zero, so it has no Box-Cox lambda."),
    ):
        notes = join_notes(notes, np.where(applies, reason, "").astype(object)) if applies.any() else notes
    notes[short] = f"It has fewer than {_LEAST_VALUES} values. Supply more history."
    notes[infinite] = "It has infinite values. Put finite numbers there, or leave the places blank."
    figures = {name: np.where(short, np.nan, column) for name, column in found.items()}
    return counts | {"season": batch.seasons} | figures | {"note": notes}


def _strengths(batch: Batch) -> tuple[Floats, Floats]:
    from lagwise.kernels.series.stl import strengths

    parts = _split(batch, (), False)
    trend, seasonal = (
        strengths(batch.values, batch.offsets, parts[name], parts["remainder"]) for name in list(parts)[:2]
    )
    return trend, seasonal


def _unit_root_tests(complete: Batch) -> Columns:
    from lagwise.kernels.series.dickey_fuller import adf_batch
    from lagwise.kernels.series.unit_roots import kpss_batch

    tau, lags, rows = adf_batch(complete.values, complete.offsets, 1, -1).T
    eta = kpss_batch(complete.values, complete.offsets, 1, short_bandwidth(complete.lengths))
    return {
        "adf": tau,
        "adf_p": tables.tau_p_values(tau, 1, np.maximum(rows, _LEAST_VALUES - 1)),
        "adf_lags": np.where(np.isnan(tau), np.nan, lags),
        "kpss": eta,
        "kpss_p": tables.kpss_p_values(eta, 1),
    }


def _differences(batch: Batch, lags: Ints) -> Ints:
    """After a seasonal difference for the series whose lag is above zero."""
    from lagwise.kernels.series.unit_roots import differences_batch

    lengths = batch.lengths - lags
    later, earlier = (batch.values[positions(batch.offsets[:-1] + skip, lengths)] for skip in (lags, 0))
    changes = np.where(np.repeat(lags > 0, lengths), later - earlier, later)
    complete = without_gaps(replace(batch, values=changes, offsets=offsets_of(lengths)))
    return differences_batch(complete.values, complete.offsets, 2)
