"""Forecasting a panel."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.data.formats.sources import frame_pieces
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.ragged import positions
from lagwise.data.reading.read import load_future
from lagwise.errors import MAX_HORIZON, InputError, whole_number
from lagwise.models.contract import Model
from lagwise.models.estimates import Estimates, join_notes
from lagwise.models.forecast import DEFAULT_LEVELS, as_levels, forecast_columns
from lagwise.workflow.job import Season, as_panel, chosen_model
from lagwise.workflow.memory import require_room
from lagwise.workflow.parallel import map_chunks
from lagwise.workflow.scale.cluster import client_of


class Forecasts(NamedTuple):
    """Of a batch: forecast, lo_80 and so on as (series, horizon) matrices, and one text or flag a series."""

    columns: dict[str, Floats]
    labels: Texts
    notes: Texts
    failed: Bools

    @classmethod
    def concat(cls, pieces: Sequence["Forecasts"]) -> "Forecasts":
        columns = {name: np.concatenate([piece.columns[name] for piece in pieces]) for name in pieces[0].columns}
        return cls(columns, *(np.concatenate([piece[i] for piece in pieces]) for i in (1, 2, 3)))  # type: ignore[misc]

    def without(self, reasons: dict[int, str]) -> "Forecasts":
        """Blank out these series, in place, unless they have failed already."""
        for i, reason in reasons.items():
            if not self.failed[i]:
                self.labels[i], self.notes[i], self.failed[i] = "", reason, True
                for column in self.columns.values():
                    column[i] = np.nan
        return self


def column_names(levels: Sequence[float]) -> list[str]:
    return ["forecast", *(f"{side}_{level:g}" for level in levels for side in ("lo", "hi"))]


def forecast_batch(
    model: Model, batch: Batch, future: Future, levels: Sequence[float], estimates: Estimates | None = None
) -> Forecasts:
    """The work on one chunk, which keeps no fits."""
    estimates = model.estimate(batch) if estimates is None else estimates
    columns = forecast_columns(model.predict(estimates, batch, future), levels)
    forecasts = Forecasts(
        columns, estimates.labels.copy(), model.notes(estimates, batch).copy(), estimates.failed.copy()
    )
    overflowed = np.flatnonzero(~np.isfinite(columns["forecast"]).all(axis=1) & ~estimates.failed).tolist()
    return forecasts.without(
        dict.fromkeys(overflowed, "The forecast is not finite. Shorten the horizon, or use another model.")
    )


def forecast_panel(
    model: Model,
    panel: Panel,
    horizon: int,
    future: Any,
    levels: float | Iterable[float] | None,
    options: ReadOptions,
    estimates: Estimates | None = None,
    **workers: Any,
) -> Forecasts:
    """Forecast from the estimates, or else fit on the way. `workers` goes to `map_chunks`."""
    horizon, checked_levels = whole_number("horizon", horizon, 1, MAX_HORIZON), as_levels(levels)
    cure = "Shorten the horizon, or forecast the series in parts."
    require_room(len(panel) * horizon, ids=panel.ids.width, numbers=len(column_names(checked_levels)), cure=cure)
    model.check_regressors(panel.batch)
    known, lacking = load_future(panel, future, horizon, options)
    batch = panel.named(model.joint)

    def arguments(series: Ints) -> tuple[Any, ...]:
        fitted = None if estimates is None else estimates.take(series)
        return model, batch.take(series), known.take(series), checked_levels, fitted

    pieces = map_chunks(forecast_batch, arguments, panel.batch.lengths + horizon, whole=model.joint, **workers)
    return Forecasts.concat(pieces).without(lacking)


def require_some(panel: Panel, failed: Bools, notes: Texts) -> None:
    """One series never stops a panel, but if all of them fail there is nothing to return."""
    if failed.all():
        others = f"None of the {len(panel):,} series can be forecast. " if len(panel) > 1 else ""
        raise InputError(f"{others}{panel.name(0)}: {notes[0]}")


def text_column(texts: Texts, series: Ints) -> pl.Series:
    """Each series' text on its rows, null where it is empty."""
    return pl.Series([text or None for text in texts.tolist()], dtype=pl.String).gather(series)


def forecast_table(panel: Panel, forecasts: Forecasts) -> pl.DataFrame:
    horizon = forecasts.columns["forecast"].shape[1]
    series, steps = np.repeat(np.arange(len(panel)), horizon), positions(panel.batch.ends, np.full(len(panel), horizon))
    notes = join_notes(forecasts.notes, panel.notes)
    words = {"model": text_column(forecasts.labels, series), "note": text_column(notes, series)}
    return panel.table(series, steps, forecasts.columns | words)


def forecast(
    data: Any,
    horizon: int,
    model: Model | str | None = None,
    levels: float | Iterable[float] | None = DEFAULT_LEVELS,
    *,
    season: Season = None,
    holidays: str | None = None,
    future: Any = None,
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Any:
    """Forecast every series of a table: a path, a pandas, polars, Dask or Spark frame, or an Arrow table.

    Returns the id and time columns, forecast, a lo_ and hi_ column for each level, model and note; as pandas, Dask or
    Spark if that came in, and otherwise as polars. A series that cannot be forecast has empty rows, and the reason in
    its note. `future` is a table of the regressors' future values. `options` are those of `lagwise.read`.

    With `out`, the table goes to that file and a summary is returned. A Parquet file or folder then goes through in
    batches, so it need not fit in memory, and an interrupted call resumes. `executor` may be a Dask client.
    """
    from lagwise.workflow.scale.bucketed import Request, lazy_forecast

    spec, reading = chosen_model(model, season, holidays), ReadOptions.of(options)
    request = Request(spec, whole_number("horizon", horizon, 1, MAX_HORIZON), as_levels(levels), season, reading)
    if out is not None:
        from lagwise.workflow.scale.streaming import forecast_to_file

        return forecast_to_file(data, request, future, out, threads, executor)
    pieces = frame_pieces(data, client_of(executor))
    if pieces and (lazy := lazy_forecast(request, pieces, future)) is not None:
        return lazy
    panel, levels = as_panel(data, options, season, executor), request.levels
    forecasts = forecast_panel(spec, panel, horizon, future, levels, reading, threads=threads, executor=executor)
    require_some(panel, forecasts.failed, forecasts.notes)
    return panel.deliver(forecast_table(panel, forecasts))
