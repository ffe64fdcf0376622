"""The fits of a whole panel."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Ints, Texts
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError
from lagwise.models.contract import Model
from lagwise.models.estimates import Estimates, join_notes
from lagwise.models.fit import Fit
from lagwise.models.forecast import DEFAULT_LEVELS
from lagwise.workflow.job import Job, Season, as_panel, chosen_model
from lagwise.workflow.pipeline import estimate_panel, require_some, run, text_column

LASTING_OPTIONS = ("gaps", "every", "agg")  # they say what the rows mean, so they hold for every update
ANOMALY_LEVEL = 99


class Changes(NamedTuple):
    """What the latest update and refit did."""

    added: int = 0  # values
    revised: int = 0
    repeated: int = 0
    new_series: int = 0
    fitted: int = 0  # series that had no fit, or none that could take their values
    refitted: int | None = None
    remarks: tuple[str, ...] = ()  # on rows that were left out

    def __str__(self) -> str:
        values = {"added": self.added, "revised": self.revised, "already there": self.repeated}
        series = {"new": self.new_series, "fitted": self.fitted}
        facts = [f"{counted(count, 'value')} {what}" for what, count in values.items() if count]
        facts += [f"{count:,} series {what}" for what, count in series.items() if count]
        if self.refitted is not None:
            facts.append(f"{self.refitted:,} series refitted")
        return " ".join([f"{listed(facts) or 'no new values'}.", *self.remarks[:3]])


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
    scores: pl.DataFrame | None = None
    changes: Changes = Changes()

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
        if self.model.joint:
            return self.model.view(self.estimates, self.panel.named(True), index)
        return self.model.view(self.estimates.take(np.array([index])), self.panel.lone(index))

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
        job = Job.of(self.model, horizon=horizon, levels=levels, **options)
        return run(job, self.panel, future, self.estimates, threads=threads, executor=executor).deliver()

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
            "note": text_column(self.notes, series),
        }
        return self.panel.deliver(self.panel.table(series, None, columns))

    @property
    def notes(self) -> Texts:
        return join_notes(self.model.notes(self.estimates, self.panel.batch), self.panel.notes)

    def update(
        self,
        new_rows: Any,
        *,
        level: float | None = ANOMALY_LEVEL,
        threads: int | None = None,
        executor: Executor | None = None,
        **options: Any,
    ) -> "Fits":
        """New fits that have also seen these rows, at the same parameters. `options` are those of `lagwise.read`.

        Rows may skip periods, repeat or revise earlier ones, or start new series, which are fitted. The result's
        `anomalies` scores each new value against its interval of this `level`; None skips that.
        """
        from lagwise.workflow.store.update import updated

        return updated(self, new_rows, options, level, threads=threads, executor=executor)

    @property
    def anomalies(self) -> Any:
        """A row for each new value of the latest update: id, time, value, expected, limits, and the flag `anomaly`."""
        if self.scores is None:
            raise InputError("Anomalies belong to the fits that update() returns, given a level. They are not saved.")
        return self.panel.deliver(self.scores)

    def refit(
        self,
        *,
        drifted: bool = False,
        search: bool = False,
        threads: int | None = None,
        executor: Executor | None = None,
    ) -> "Fits":
        """New fits, estimated on the whole history: for every series, or for those whose errors have `drifted`.

        Each keeps its orders, forms or members, unless `search` has them chosen afresh.
        """
        from lagwise.workflow.store.refit import refitted

        return refitted(self, bool(drifted), bool(search), threads=threads, executor=executor)

    def derived(self, **fields: Any) -> "Fits":
        """Saving the new fits must not make these ones look up to date."""
        return replace(self, checksums=self.checksums.copy(), **fields)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a store for `lagwise.load`, whole or not at all.

        If these fits came from that store and it has changed since, saving is refused unless `overwrite`.
        """
        from lagwise.workflow.store.columns import save_fits

        save_fits(self, path, overwrite)

    def __repr__(self) -> str:
        return f"<fits of {self.model!r} to {len(self):,} series>"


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
    spec, panel = chosen_model(model, season, holidays), as_panel(data, ReadOptions.of(options), season, executor)
    estimates = estimate_panel(spec, panel, threads=threads, executor=executor)
    require_some(panel, estimates.failed, estimates.notes)
    reading = ReadOptions.of({name: options.get(name) for name in LASTING_OPTIONS})
    return Fits(spec, panel, estimates, panel.batch.lengths, reading)
