"""A model's track record: its backtest beside seasonal naive, overall and for each series."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.calendar import Calendar
from lagwise.data.panel import Panel
from lagwise.errors import InputError
from lagwise.models.contract import Model
from lagwise.report.html import words
from lagwise.report.html.charts import Chart, levels_of
from lagwise.report.html.totals import summed
from lagwise.workflow.backtest.leaderboard import BASELINE, Backtest
from lagwise.workflow.backtest.run import backtest

SAMPLE, SEED = 500, 0
WINDOWS = 3
FEWEST_POINTS = 36  # a small panel gets more windows, up to MOST_WINDOWS, to score this many forecasts
MOST_WINDOWS = 12
MOST_LINES = 5
LONGEST_NAME = 24


class Scores(NamedTuple):
    """Of each series, NaN where it was not tested."""

    points: Floats
    miss: Floats  # the absolute errors as a share of the actual values
    naive_miss: Floats
    ratio: Floats  # the absolute errors over those of seasonal naive
    held: Floats  # the share of actual values inside the widest limits

    @classmethod
    def none(cls, count: int) -> "Scores":
        return cls(*np.full((len(cls._fields), count), np.nan))

    def fill(self, series: Ints, record: "Record | str") -> None:
        for mine, found in zip(self, record.by_series if isinstance(record, Record) else ()):
            mine[series] = found


@dataclass(frozen=True)
class Record:
    backtest: Backtest
    name: str  # of the model in the backtest

    @property
    def columns(self) -> dict[str, Floats]:
        return self.backtest.runs[self.name].columns

    @cached_property
    def board(self) -> pl.DataFrame:
        return self.backtest.score_table()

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

    @cached_property
    def by_series(self) -> Scores:
        axis, levels = (0, 2), levels_of(self.columns)
        own, naive = (summed(np.abs(self.errors(name)), axis) for name in (self.name, BASELINE))
        rounding = 1e-9 * summed(np.abs(self.backtest.scored), axis)
        ratio = np.where(np.maximum(own, naive) <= rounding, 1.0, own / naive)
        held = self.held(levels[0], axis) if levels else np.full(len(own), np.nan)
        points = np.isfinite(self.backtest.scored).sum(axis).astype(np.float64)
        return Scores(points, self.miss(self.name, axis), self.miss(BASELINE, axis), ratio, held)

    def ratio(self, name: str) -> float:
        """The error over that of seasonal naive: by MASE, as in the leaderboard, or by MAE where there is none."""
        rows = {row["model"]: row for row in self.board.iter_rows(named=True)}
        metric = "mase" if rows[BASELINE]["mase"] is not None else "mae"
        return float(np.divide(*np.array([rows[name][metric], rows[BASELINE][metric]], np.float64)))

    def table(self) -> dict[str, Any]:
        levels = levels_of(self.columns)[::-1]
        rows = [
            [
                "Seasonal naive" if row["model"] == BASELINE else row["model"],
                words.percent(float(self.miss(row["model"]))),
                words.change(float(self.share(self.errors(row["model"])))),
                "" if row["mase"] is None else words.number(row["mase"]),
                *("" if (held := row[f"coverage_{level}"]) is None else f"{held:.0f}%" for level in levels),
            ]
            for row in self.board.iter_rows(named=True)
        ]
        columns = ["Model", "Average miss", "Bias", "MASE", *(f"{level}% range held" for level in levels)]
        return {"columns": columns, "rows": rows, "numeric": [False] + [True] * (len(columns) - 1)}

    def chart(self) -> Chart:
        rivals = [name for name in self.board["model"] if name != BASELINE][:MOST_LINES]
        misses = {name: 100 * self.miss(name, (0, 1)) for name in (*rivals, BASELINE)}
        title = f"Average miss in percent, by {words.noun(self.backtest.panel.calendar)}s ahead"
        chart = Chart.over(title, Calendar(), 1, self.backtest.plan.horizon, [0, *misses.values()], 4)
        chart.line("earlier", 1, misses[BASELINE], "Seasonal naive")
        for rank, name in enumerate(rivals):
            chart.line(f"rival-{rank}" if rank else "forecast", 1, misses[name], name)
        return chart


def best_record(tested: Backtest) -> Record:
    """Of the best model other than the baseline, if any made a forecast."""
    scored = tested.score_table().filter(pl.col("points") > 0)["model"]
    return Record(tested, next((name for name in scored if name != BASELINE), BASELINE))


def sample_of(usable: Bools) -> Ints:
    series = np.flatnonzero(usable)
    return series if len(series) <= SAMPLE else np.sort(np.random.default_rng(SEED).choice(series, SAMPLE, False))


def plan_windows(lengths: Ints, horizon: int, season: int) -> tuple[int, int]:
    """A horizon and a count of windows that leave the typical series enough history to be fitted on."""
    typical = int(np.median(lengths))
    spare = max(typical - max(2 * season, typical // 2), typical // 4, 1)
    horizon = min(horizon, spare)
    wanted = min(max(WINDOWS, -(-FEWEST_POINTS // (horizon * len(lengths)))), MOST_WINDOWS)
    return horizon, min(wanted, spare // horizon)


def track_record(model: Model, panel: Panel, series: Ints, **settings: Any) -> Record | str:
    """The backtest of these series, or why there is none. `settings` go to `backtest`."""
    batch = panel.batch.take(series)
    if model.seasonal_cycles:  # so that the baseline has the model's season
        batch = replace(batch, seasons=np.full(len(batch), round(min(model.seasonal_cycles))))
    ids = panel.ids[series] if panel.ids.width else panel.ids
    name = repr(model).removesuffix("()")
    named: dict[str, Model | str] = {name if len(name) <= LONGEST_NAME else "This model": model}
    try:
        tested = backtest(replace(panel, ids=ids, batch=batch, notes=panel.notes[series]), named, **settings)
    except InputError as error:
        return "The history is too short to test on." if batch.observed.max() < 2 else f"There is no backtest. {error}"
    record = Record(tested, next(iter(tested.runs)))
    if np.isnan(record.errors(record.name)).all():
        return f"The model could not be fitted on the shorter history of a test. {tested.failure(record.name)}"
    return record
