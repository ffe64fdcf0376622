"""The result of a backtest: every forecast, and the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Floats, Ints, Texts
from lagwise.data.panel import Panel
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError, one_of, whole_number
from lagwise.models.fit import Text
from lagwise.stats.metrics import Grouping, scores
from lagwise.workflow.outcome import text_column
from lagwise.workflow.totals.tree import Tree

if TYPE_CHECKING:
    from lagwise.stats.hypothesis import HypothesisTest

BASELINE = "SeasonalNaive"


@dataclass(frozen=True)
class Plan:
    horizon: int
    step: int
    history: int | None
    refit: bool
    levels: tuple[float, ...]
    per: str | None = None  # totals by this period are scored, each at its last step


class Run(NamedTuple):
    """One model's columns (forecast, lo_80, ...) as (windows, series, horizon), and its texts as (windows, series)."""

    columns: dict[str, Floats]
    labels: Texts
    notes: Texts

    @classmethod
    def concat(cls, pieces: Sequence["Run"]) -> "Run":
        columns = {name: np.concatenate([piece.columns[name] for piece in pieces], 1) for name in pieces[0].columns}
        return cls(columns, np.concatenate([p.labels for p in pieces], 1), np.concatenate([p.notes for p in pieces], 1))


@dataclass(frozen=True, repr=False, eq=False)
class Backtest:
    panel: Panel
    plan: Plan
    cuts: Ints  # (windows, series): the slots before each origin, 0 if the series is too short for that window
    actual: Floats
    scales: Floats
    runs: dict[str, Run]
    tree: Tree | None = None  # if there is one, the panel holds its totals and then its series

    def take(self, series: Ints) -> "Backtest":
        panel = self.panel.take(series)
        runs = {
            name: Run({key: part[:, series] for key, part in columns.items()}, labels[:, series], notes[:, series])
            for name, (columns, labels, notes) in self.runs.items()
        }
        return Backtest(panel, self.plan, self.cuts[:, series], self.actual[:, series], self.scales[..., series], runs)

    @cached_property
    def _made(self) -> dict[str, np.ndarray]:
        return {name: np.isfinite(run.columns["forecast"]) & ~np.isnan(self.actual) for name, run in self.runs.items()}

    @cached_property
    def scored(self) -> Floats:
        """The actual values that every model forecast, NaN elsewhere. A model that forecast none is set aside."""
        return np.where(np.all([made for made in self._made.values() if made.any()], axis=0), self.actual, np.nan)

    @property
    def forecasts(self) -> Any:
        """A row for each model, series, origin and step ahead. `cutoff` is the last period of history."""
        return self.panel.deliver(self.forecast_table())

    def forecast_table(self) -> pl.DataFrame:
        horizon, (series, windows) = self.plan.horizon, np.nonzero(self.cuts.T)
        cells, ahead = np.repeat(np.arange(len(series)), horizon), np.tile(np.arange(1, horizon + 1), len(series))
        cutoffs = (self.panel.batch.starts[series] + self.cuts[windows, series] - 1)[cells]
        shared = {"cutoff": self.panel.calendar.shown(cutoffs), "step": ahead, "actual": self.actual[windows, series]}
        tables = []
        for name, run in self.runs.items():
            columns = {"model": pl.repeat(name, len(cells), eager=True)} | shared
            columns |= {column: values[windows, series] for column, values in run.columns.items()}
            columns |= {
                "fit": text_column(run.labels[windows, series], cells),
                "note": text_column(run.notes[windows, series], cells),
            }
            tables.append(self.panel.table(series[cells], cutoffs + ahead, columns))
        if self.plan.per:
            ends = np.any([np.isfinite(run.columns["forecast"]) for run in self.runs.values()], axis=0)
            tables = [table.filter(ends[windows, series].ravel()) for table in tables]
        return pl.concat(tables)

    def leaderboard(self, by: Grouping | Literal["level"] = "model") -> Any:
        """The metrics of each model, best MASE first: overall, or by "level", "series" or step of the "horizon"."""
        return self.panel.deliver(self.score_table(by))

    def score_table(self, by: Grouping | Literal["level"] = "model") -> pl.DataFrame:
        one_of("by", by, "model", "level", "series", "horizon")
        if by == "level":
            if self.tree is None:
                raise InputError("This backtest has no levels. Run it with --hierarchy, or score by model or series.")
            levels = self.tree.ids.to_series(-1)
            return pl.concat(
                self.take((levels == level).arg_true().to_numpy())
                .score_table()
                .select(pl.lit(level).alias("level"), pl.all())
                for level in levels.unique(maintain_order=True)
            )
        boards = [self._board(name, by) for name in self.runs]
        columns = {name: np.stack([board[name] for board in boards], axis=1) for name in boards[0]}
        order = np.lexsort((columns["mae"], columns["mase"]), axis=1)
        groups = np.repeat(np.arange(len(order)), len(boards))
        ranked: dict[str, Any] = {
            name: np.take_along_axis(column, order, 1).ravel() for name, column in columns.items()
        }
        ranked |= {name: text_column(ranked[name], np.arange(len(groups))) for name in ("model", "note")}
        if by == "series":
            return self.panel.table(groups, None, ranked)
        table = pl.DataFrame(({"step": groups + 1} if by == "horizon" else {}) | ranked, nan_to_null=True)
        return table.filter(pl.col("points").max().over("step") > 0) if by == "horizon" and self.plan.per else table

    def _board(self, name: str, by: Grouping) -> dict[str, Any]:
        run, took_part = self.runs[name], self._made[name].any()
        actual = self.scored if took_part else np.full_like(self.actual, np.nan)
        table, notes = scores(actual, run.columns, self.scales[..., None], by)
        if not took_part:
            notes[:] = self.failure(name)
        if self.panel.batch.regressor_names and name != BASELINE:
            notes = np.array([f"{note} Future regressors count as known.".lstrip() for note in notes], object)
        return {"model": np.full(len(notes), name, object)} | table | {"note": notes}

    def failure(self, name: str) -> str:
        """Why this model lacks forecasts that the baseline has, or "" if it lacks none."""
        lacking = (self._made[BASELINE] & ~self._made[name]).any(axis=2)
        if not lacking.any():
            return ""
        window, series = np.argwhere(lacking)[-1]
        reason = f"{self.panel.name(series)}: {self.runs[name].notes[window, series]}"
        return f"{name} has no forecast in {lacking.sum():,} of {np.count_nonzero(self.cuts):,} windows. {reason}"

    @property
    def notes(self) -> list[str]:
        """How the scores came about."""
        plan, scored, regressors = self.plan, ~np.isnan(self.scored), self.panel.batch.regressor_names
        fitted = "refitted at each origin" if plan.refit else "fitted at the first origin, then updated"
        notes = [
            f"{counted(len(self.cuts), 'window')} of {counted(plan.horizon, 'step')}, {fitted}"
            f"{f', on the last {plan.history} periods' * bool(plan.history)}. All models are scored on the same "
            f"{counted(int(scored.sum()), 'point')} of {scored.any(axis=(0, 2)).sum():,} series."
        ]
        if plan.per:
            notes.append(f"Each point is a total by {plan.per}, over the steps that the window forecasts.")
        if short := int((self.cuts == 0).any(axis=0).sum()):
            notes.append(f"Too short for some windows: {short:,} series, which take part in those that they can.")
        if regressors:
            notes.append(f"The future values of {listed(regressors)} count as known, which flatters any that are not.")
        return notes + list(filter(None, map(self.failure, self.runs)))

    def compare(self, first: str, second: str = BASELINE, *, step: int = 1, power: float = 1) -> "HypothesisTest":
        """Diebold and Mariano's test of two models; a negative statistic favours the first.

        For one series it compares the errors `step` periods ahead, window by window. For several it compares each
        series' MASE, taking the series to be independent.
        """
        from lagwise.stats.residuals import diebold_mariano

        for name in (first, second):
            one_of("The model", name, *self.runs)
        errors = np.abs([self.scored - self.runs[name].columns["forecast"] for name in (first, second)])
        if len(self.panel) > 1:
            errors, overlap = np.array([self._board(name, "series")["mase"] for name in (first, second)]), 1
        else:
            errors, overlap = (
                errors[:, :, 0, whole_number("step", step, 1, self.plan.horizon) - 1],
                -(-step // self.plan.step),
            )
        errors = errors[:, np.isfinite(errors).all(axis=0)]
        if errors.shape[1] < 3:
            raise InputError(
                f"The test needs 3 or more windows or series, but there are {errors.shape[1]}. Add windows."
            )
        return diebold_mariano(errors[0], errors[1], overlap, power=power)

    def plot(self, axes: Any = None, *, series: Any = None) -> Any:
        """One series' forecasts against what happened (by default the largest), and each model's error by step."""
        from lagwise.report.plots.backtest import plot_backtest

        if self.plan.per:
            raise InputError("A backtest's plot shows the periods one by one. Run it without per, or write its report.")
        return plot_backtest(self, axes, series)

    def summary(self) -> Text:
        board = self.score_table("level" if self.tree else "model")
        look: dict[str, Any] = {
            "tbl_cols": -1,
            "tbl_rows": -1,
            "tbl_width_chars": 200,
            "float_precision": 3,
            "fmt_str_lengths": 60,
        }
        with pl.Config(
            tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True, tbl_formatting="NOTHING", **look
        ):
            table = str(board.drop("note"))
        return Text("\n".join([table, "", *dict.fromkeys([*self.notes, *board["note"].drop_nulls()])]))

    def __repr__(self) -> str:
        return self.summary()
