"""The fits of a whole panel."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lagwise.arrays import Ints
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.errors import InputError
from lagwise.models.contract import Model
from lagwise.models.estimates import Estimates, join_notes
from lagwise.models.fit import Fit
from lagwise.models.forecast import DEFAULT_LEVELS
from lagwise.workflow.forecasting import forecast_panel, forecast_table, require_some, text_column
from lagwise.workflow.job import Season, as_panel, chosen_model
from lagwise.workflow.parallel import map_chunks

LASTING_OPTIONS = ("gaps", "every", "agg")  # they say what the rows mean, so they hold for every update


@dataclass(frozen=True, repr=False, eq=False)
class Fits:
    """`fits[id]` is one series' fit; with several id columns, the id is a tuple."""

    model: Model
    panel: Panel
    estimates: Estimates
    estimated_on: Ints  # how many periods of each series its estimates have seen; 0 while they are provisional
    reading: ReadOptions = ReadOptions()
    single: dict[str, Any] | None = None  # how to view these as the one fit that they were saved from
    checksums: dict[Path, str] = field(default_factory=dict)  # of the stores that these fits came from or went to

    def __len__(self) -> int:
        return len(self.panel)

    def __iter__(self) -> Iterator[Any]:
        ids = self.panel.ids
        return iter(ids.rows() if ids.width > 1 else ids.to_series() if ids.width else [self.panel.value_name])

    def __getitem__(self, key: Any) -> Fit:
        return self.at(self.panel.index(key))

    def at(self, index: int) -> Fit:
        """The fit of the series at this place."""
        if self.estimates.failed[index]:
            raise InputError(f"{self.panel.name(index)} has no fit. {self.estimates.notes[index]}")
        return self.model.view(self.estimates, self.panel.batch, index)

    def forecast(
        self,
        horizon: int,
        future: Any = None,
        levels: float | Iterable[float] | None = DEFAULT_LEVELS,
        *,
        threads: int | None = None,
        executor: Executor | None = None,
        **options: Any,
    ) -> Any:
        """The table that `lagwise.forecast` gives. `options` say how to read `future`."""
        settings = horizon, future, levels, ReadOptions.of(options), self.estimates
        forecasts = forecast_panel(self.model, self.panel, *settings, threads=threads, executor=executor)
        require_some(self.panel, forecasts.failed, forecasts.notes)
        return self.panel.deliver(forecast_table(self.panel, forecasts))

    def summary(self) -> Any:
        """A row for each series: its model, its values and gaps, the size of its one-step errors, and any note."""
        batch, series = self.panel.batch, np.arange(len(self))
        errors = batch.values - self.model.replay(self.estimates, batch).fitted
        counts = batch.with_values(errors).observed
        spread = batch.reduce(np.hypot, np.append(np.nan_to_num(errors), 0.0))
        columns = {
            "model": text_column(self.estimates.labels, series),
            "values": batch.observed,
            "missing": batch.lengths - batch.observed,
            "rmse": np.abs(spread) / np.sqrt(np.where(counts > 0, counts, np.nan)),
            "note": text_column(join_notes(self.estimates.notes, self.panel.notes), series),
        }
        return self.panel.deliver(self.panel.table(series, None, columns))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a store for `lagwise.load`, whole or not at all.

        If these fits came from that store and it has changed since, saving is refused unless `overwrite`.
        """
        from lagwise.workflow.store import save_fits

        save_fits(self, path, overwrite)

    def __repr__(self) -> str:
        return f"<fits of {self.model!r} to {len(self):,} series>"


def estimate_panel(model: Model, panel: Panel, **workers: Any) -> Estimates:
    """`workers` goes to `map_chunks`."""
    batch = panel.batch
    pieces = map_chunks(
        model.estimate, lambda series: (batch.take(series),), batch.lengths, whole=model.joint, **workers
    )
    return Estimates.concat(pieces)


def fit(
    data: Any,
    model: Model | str | None = None,
    *,
    season: Season = None,
    holidays: str | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Fits:
    """Fit every series of a table, and keep the fits. The arguments are those of `lagwise.forecast`."""
    spec, panel = chosen_model(model, season, holidays), as_panel(data, options, season)
    estimates = estimate_panel(spec, panel, threads=threads, executor=executor)
    require_some(panel, estimates.failed, estimates.notes)
    reading = ReadOptions.of({name: options.get(name) for name in LASTING_OPTIONS})
    return Fits(spec, panel, estimates, panel.batch.lengths, reading)
