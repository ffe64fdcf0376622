"""A model's track record: its backtest beside seasonal naive, overall and for each series."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.errors import InputError
from lagwise.models.rolling import origins
from lagwise.report.html import words
from lagwise.report.html.charts import Chart, levels_of, misses_chart, rival_style
from lagwise.report.html.comparison import summed
from lagwise.workflow.backtest.leaderboard import BASELINE, Backtest, Plan
from lagwise.workflow.backtest.run import backtest_from, named_models
from lagwise.workflow.knowledge.known import Known
from lagwise.workflow.outcome import Outcome
from lagwise.workflow.shaping import Shaped

ALL_TESTED = 4000  # series
SAMPLE, SEED = 1000, 0
WINDOWS = 3
FEWEST_POINTS = 36  # a small panel gets more windows, up to MOST_WINDOWS, to score this many forecasts
MOST_WINDOWS = 12
LONGEST_NAME = 24


class Scores(NamedTuple):
    """Of each row, NaN where it was not tested."""

    points: Floats
    miss: Floats  # the absolute errors as a share of the actual values
    naive_miss: Floats
    held: Floats  # the share of actual values inside the widest limits
    zeros: Floats  # the share of actual values that are zero

    @classmethod
    def none(cls, count: int) -> "Scores":
        return cls(*np.full((len(cls._fields), count), np.nan))

    def fill(self, rows: Ints, record: "Record | str") -> None:
        if isinstance(record, Record):
            for mine, found in zip(self, record.by_row):
                mine[rows] = found

    def after(self, totals: int) -> "Scores":
        return Scores(*(values[totals:] for values in self))


def table_of(columns: list[str], rows: list[list[str]], title: str = "") -> dict[str, Any]:
    """With labels in the first column, and figures in the rest."""
    return {"title": title, "columns": columns, "rows": rows, "numeric": [False] + [True] * (len(columns) - 1)}


def shown_name(name: str) -> str:
    return "Seasonal naive" if name == BASELINE else name


@dataclass(frozen=True)
class Record:
    backtest: Backtest
    name: str  # of the model in the backtest

    @cached_property
    def series(self) -> "Record":
        """Without any totals, which would count each sale again."""
        tested = self.backtest
        if tested.tree is None:
            return self
        return Record(tested.take(np.arange(tested.tree.totals, len(tested.panel))), self.name)

    @property
    def columns(self) -> dict[str, Floats]:
        return self.backtest.runs[self.name].columns

    @cached_property
    def board(self) -> pl.DataFrame:
        return self.backtest.score_table()

    @property
    def ranked(self) -> list[str]:
        """The models that were scored, the best first."""
        return self.board.filter(pl.col("points") > 0)["model"].to_list()

    @property
    def metric(self) -> str:
        """What ranks the models: MASE, as in the leaderboard, or MAE where there is none."""
        return "mae" if self.board["mase"].is_null().all() else "mase"

    def error(self, name: str) -> Any:
        return np.float64(self.board.filter(model=name)[self.metric].item())

    def errors(self, name: str) -> Floats:
        return self.backtest.runs[name].columns["forecast"] - self.backtest.scored

    def share(self, errors: Floats, axis: Any = None) -> Any:
        """Of the actual values."""
        actual = summed(np.abs(self.backtest.scored), axis)
        return summed(errors, axis) / np.where(actual > 0, actual, np.nan)

    def miss(self, name: str, axis: Any = None) -> Any:
        return self.share(np.abs(self.errors(name)), axis)

    def held(self, level: str, axis: Any = None) -> Any:
        actual = self.backtest.scored
        inside = (self.columns[f"lo_{level}"] <= actual) & (actual <= self.columns[f"hi_{level}"])
        return summed(np.where(np.isnan(actual), np.nan, inside), axis) / np.isfinite(actual).sum(axis)

    @property
    def total_miss(self) -> float:
        """Of the grand total, or else of the sum of those series whose tests start on the same dates."""
        tested = self.backtest
        if tested.tree:
            return float(self.by_row.miss[0])
        firsts = tested.cuts[-1] + tested.panel.batch.starts
        steps, counts = np.unique(firsts, return_counts=True)
        together = firsts == steps[counts.argmax()]
        errors, actual = (summed(part[:, together], 1) for part in (self.errors(self.name), tested.scored))
        return float(summed(np.abs(errors)) / summed(np.abs(actual))) if 2 * counts.max() > len(firsts) else np.nan

    @cached_property
    def by_row(self) -> Scores:
        axis, levels = (0, 2), levels_of(self.columns)
        points = np.isfinite(self.backtest.scored).sum(axis).astype(np.float64)
        held = self.held(levels[0], axis) if levels else np.full(len(points), np.nan)
        zeros = (self.backtest.scored == 0).sum(axis) / points
        return Scores(points, self.miss(self.name, axis), self.miss(BASELINE, axis), held, zeros)

    def table(self) -> dict[str, Any]:
        levels = levels_of(self.columns)[::-1]
        rows = [
            [
                shown_name(row["model"]),
                words.percent(float(self.miss(row["model"]))),
                words.change(float(self.share(self.errors(row["model"])))),
                "" if row["mase"] is None else f"{row['mase']:,.3f}",
                *("" if (held := row[f"coverage_{level}"]) is None else f"{held:.0f}%" for level in levels),
            ]
            for row in self.board.iter_rows(named=True)
        ]
        columns = ["Model", "Typical miss", "Bias", "MASE", *(f"{level}% range held" for level in levels)]
        return table_of(columns, rows)

    def level_table(self) -> dict[str, Any] | None:
        if self.backtest.tree is None:
            return None
        levels, widest, rows = self.backtest.tree.ids.to_series(-1), levels_of(self.columns)[:1], []
        rivals = len(self.backtest.runs) > 2
        for level in levels.unique(maintain_order=True):
            part = Record(self.backtest.take((levels == level).arg_true().to_numpy()), self.name)
            misses = (words.percent(float(part.miss(name))) for name in (self.name, BASELINE))
            held = (words.percent(float(part.held(each)), 0) for each in widest)
            best = [shown_name(next(iter(part.ranked), ""))] if rivals else []
            rows.append([words.level(level), f"{len(part.backtest.panel):,}", *misses, *held, *best])
        columns = [
            "Level",
            "Rows",
            "Typical miss",
            "Seasonal naive's miss",
            *(f"{each}% range held" for each in widest),
        ]
        columns += ["Lowest MASE"] if rivals else []
        return table_of(columns, rows, f"{shown_name(self.name)}, level by level")

    def chart(self) -> Chart:
        rivals = [name for name in self.ranked if name != BASELINE]
        styles = {name: rival_style(rank) for rank, name in enumerate(rivals)} | {BASELINE: "earlier"}
        misses = {shown_name(name): (style, self.miss(name, (0, 1))) for name, style in styles.items()}
        return misses_chart(words.noun(self.backtest.panel.calendar), misses)


def sample_of(usable: Bools) -> Ints:
    series = np.flatnonzero(usable)
    return series if len(series) <= ALL_TESTED else np.sort(np.random.default_rng(SEED).choice(series, SAMPLE, False))


def plan_windows(lengths: Ints, horizon: int, season: int) -> tuple[int, int]:
    """A horizon and a count of windows that leave the typical series enough history to be fitted on."""
    typical = int(np.median(lengths))
    spare = max(typical - max(2 * season, typical // 2), typical // 4, 1)
    horizon = min(horizon, spare)
    wanted = min(max(WINDOWS, -(-FEWEST_POINTS // (horizon * len(lengths)))), MOST_WINDOWS)
    return horizon, min(wanted, spare // horizon)


def track_record(outcome: Outcome, series: Ints | None, horizon: int, windows: int, **workers: Any) -> Record | str:
    """The backtest of the whole plan or of these series alone, or why there is none.

    Overrides and end dates speak of the future, so they take no part.
    """
    model, (panel, known, shaped, *_) = outcome.job.model, outcome.inputs
    known = replace(known, overrides=None, ends=None)
    if series is not None:
        panel, known = shaped.series.take(series), Known(bounds=known.bounds)
        shaped = Shaped.of(panel, known)
    if panel.batch.observed.max() < 2:
        return "The history is too short to test on."
    if model.seasonal_cycles:  # so that the baseline has the model's season
        seasons = np.full(len(panel), round(min(model.seasonal_cycles)))
        panel = replace(panel, batch=replace(panel.batch, seasons=seasons))
    name = repr(model).removesuffix("()")
    named = named_models({name if len(name) <= LONGEST_NAME else "This model": model}, None, None)
    cuts = origins(shaped.whole.batch, horizon, windows, horizon)
    plan = Plan(horizon, horizon, None, True, outcome.job.question.levels)
    try:
        tested = backtest_from(named, panel, known, shaped, cuts, plan, **workers)
    except InputError as error:
        return f"There is no backtest. {error}"
    record = Record(tested, next(iter(tested.runs)))
    if np.isnan(record.errors(record.name)).all():
        return f"The model could not be fitted on the shorter history of a test. {tested.failure(record.name)}"
    return record
