"""The fits of a whole panel."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.arrays import Texts
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.read import panel_of
from lagwise.errors import InputError
from lagwise.models.contract import Model
from lagwise.models.estimates import join_notes
from lagwise.models.fit import Fit
from lagwise.models.forecast import DEFAULT_LEVELS
from lagwise.workflow.cluster.reading import cluster_pieces
from lagwise.workflow.job import Job, Saved, Season, Source, as_panel, chosen_model, informed
from lagwise.workflow.knowledge.known import Knowledge, Known
from lagwise.workflow.outcome import text_column
from lagwise.workflow.pipeline import require_some, run, scenarios_in
from lagwise.workflow.predicting import estimate_panel
from lagwise.workflow.store.anomalies import anomaly_table
from lagwise.workflow.store.columns import save_state
from lagwise.workflow.store.overlap import Late
from lagwise.workflow.store.reading import flagged_rows, lasting, open_future, read_history
from lagwise.workflow.store.recent import RecentRows, combines_rows
from lagwise.workflow.store.refit import refitted
from lagwise.workflow.store.state import State
from lagwise.workflow.store.update import updated
from lagwise.workflow.totals.tree import Tree

ANOMALY_LEVEL = 99


class Fits(State):
    """`fits[id]` is one series' fit; with several id columns, the id is a tuple."""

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
        """The table that `lagwise.forecast` gives.

        `options` say how to read `future`, ask for totals or quantiles, or add knowledge.
        """
        future, options = self.open_future(future, options)
        job = Job.of(self.model, horizon=horizon, levels=levels, **options)
        return run(job, self.source, future, threads=threads, executor=executor).deliver()

    @property
    def source(self) -> Saved:
        return Saved(self.panel, self.known, self.estimates)

    def open_future(self, future: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The table of future regressors, and a call's keywords with the options to read it as the history was."""
        given = ReadOptions.among(keywords)
        tables, options = {}, dict[str, Any]()
        for name, table in scenarios_in(future).items():
            tables[name], options = open_future(table, given, self.reading, self.panel)
        return tables if len(tables) > 1 else next(iter(tables.values())), keywords | options

    def summary(self) -> Any:
        """A row for each series: its model, its values and gaps, the size of its one-step errors, and any note."""
        batch = self.panel.batch
        series = np.arange(len(self))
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
        late: Late = None,
        threads: int | None = None,
        executor: Executor | None = None,
        **options: Any,
    ) -> "Fits":
        """New fits that have also seen these rows, at the same parameters. `options` are those of `lagwise.read`.

        Rows may skip periods, repeat or revise earlier ones, or start new series, which are fitted. The result's
        `anomalies` scores each new value against its interval of this `level`; None skips that. Where a period
        combines several rows, `late` says whether rows for a stored time "add" to the stored ones or "replace" them.
        """
        knowledge = Knowledge.taken_from(options)
        given, known = ReadOptions.of(options), self.known
        if column := knowledge.flag_column or known.flag_column:
            new_rows, rules = flagged_rows(new_rows, column, given, self.reading, self.panel)
            known = replace(known, flag_column=column, excluded=(*known.excluded, *rules))
        fits = updated(self, new_rows, given, level, late, threads=threads, executor=executor)
        return replace(fits, known=known).knowing(knowledge, given) if known or knowledge else fits

    def knowing(self, knowledge: Knowledge, reading: ReadOptions) -> "Fits":
        known = self.known.adding(knowledge, self.panel, reading)
        return replace(self, panel=checked(known, self.panel), known=known)

    @property
    def anomalies(self) -> Any:
        """A row for each new value of the latest update: id, time, value, expected, limits, and the flag `anomaly`."""
        if self.scores is None or self.scores.level is None:
            raise InputError("These fits have no anomalies: they come from an update() that is given a level.")
        return self.panel.deliver(anomaly_table(self.panel, self.scores))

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
        return refitted(self, bool(drifted), bool(search), threads=threads, executor=executor)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a store for `lagwise.load`, whole or not at all.

        If these fits came from that store and it has changed since, saving is refused unless `overwrite`.
        """
        save_state(self, path, overwrite)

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
    spec = chosen_model(model, season, holidays)
    knowledge = Knowledge.taken_from(options)
    given = knowledge.reading(ReadOptions.of(options))
    reading, recent = lasting(given), None
    if not isinstance(data, Panel) and cluster_pieces(data, executor) is None:
        placed, reading = read_history(data, given)
        given = replace(given, agg=reading.agg)
        data = panel_of(data, placed, given)
        if combines_rows(given):
            recent = RecentRows.of_history(placed, given, data.batch)
        del placed  # the rows may take far more memory than the series
    panel, known, _ = informed(Source(as_panel(data, given, season, executor)), knowledge, given)
    checked(known, panel)
    estimates = estimate_panel(spec, panel, threads=threads, executor=executor)
    require_some(panel, estimates.failed, estimates.notes)
    return Fits(spec, panel, estimates, panel.batch.lengths, reading, recent, known=known)


def checked(known: Known, panel: Panel) -> Panel:
    """Without the excluded values. What would stop every later forecast is refused now, before it is stored."""
    if known.hierarchy:
        Tree.of(panel.ids, known.hierarchy)
    return known.applied_to(panel)
