"""lagwise.forecast: which way a table goes through the pipeline."""

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Any

from lagwise.data.formats.sources import frame_pieces
from lagwise.models.contract import Model
from lagwise.models.forecast import DEFAULT_LEVELS
from lagwise.workflow.cluster.reading import client_of
from lagwise.workflow.job import Job, Season
from lagwise.workflow.pipeline import run
from lagwise.workflow.scale.bucketed import lazy_forecast
from lagwise.workflow.scale.streaming import forecast_to_file


def forecast(
    data: Any,
    horizon: int,
    model: Model | str | None = None,
    levels: float | Iterable[float] | None = DEFAULT_LEVELS,
    *,
    season: Season = None,
    holidays: str | None = None,
    future: Any = None,
    quantiles: float | Iterable[float] = (),
    per: str | int | None = None,
    wide: bool = False,
    whole: bool = False,
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Any:
    """Forecast every series of a table: a path, a pandas, polars, Dask or Spark frame, or an Arrow table.

    Returns the id and time columns, forecast, a lo_ and hi_ column for each level, model and note; as pandas, Dask or
    Spark if that came in, and otherwise as polars. A series that cannot be forecast has empty rows, and the reason in
    its note. `future` is a table of the regressors' future values, or a dict of them for scenarios side by side.

    `quantiles` adds columns such as q_95, and `per` gives totals by "1w", "1mo", "1q", "1y" or "horizon". `options` are
    those of `lagwise.read`, and what the planner knows: `hierarchy`, `reconcile`, `bounds`, `exclude`, `like`, `ends`
    and `overrides`.

    `wide` gives a column of points for each period, and `whole` gives whole units that keep each series' total.

    With `out`, the table goes to that file and a summary is returned. A Parquet file or folder then goes through in
    batches, so it need not fit in memory, and an interrupted call resumes. `executor` may be a Dask client.
    """
    options |= {"quantiles": quantiles, "per": per, "wide": wide, "whole": whole}
    job = Job.of(model, season, holidays, horizon=horizon, levels=levels, **options)
    if out is not None:
        return forecast_to_file(job, data, future, out, threads, executor)
    pieces = frame_pieces(data, client_of(executor))
    if pieces and (lazy := lazy_forecast(job, pieces, future)) is not None:
        return lazy
    return run(job, data, future, threads=threads, executor=executor).deliver()
