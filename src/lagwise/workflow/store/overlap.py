"""Telling late rows from resent and corrected ones, where a period combines several rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.calendar import show_time
from lagwise.data.cells.distinct import distinct
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel, series_name
from lagwise.data.reading.read import Placed
from lagwise.data.reading.resample import Coverage, combine, coverage
from lagwise.errors import InputError
from lagwise.workflow.store.recent import KEY, RecentRows, period_table, share_times

Late = Literal["add", "replace"] | None
FEWEST_RESENT = 3  # stored times that an update must send again to count as a fresh export
_ADDING = {"sum": np.add, "count": np.add, "min": np.fmin, "max": np.fmax}


class Totals(NamedTuple):
    """Rows combined by series and period, in that order."""

    series: Ints
    steps: Ints
    values: Floats
    regressors: Floats

    @classmethod
    def of(cls, rows: pl.DataFrame, agg: str) -> "Totals":
        keys = rows.select("series", "step").unique().sort(pl.all())
        slots = rows.join(keys.with_row_index("slot"), on=keys.columns, maintain_order="left")["slot"]
        places = slots.to_numpy().astype(np.int64)
        values = combine(places, keys.height, rows["value"].to_numpy(), agg, distinct(rows["time"])[1])
        columns = rows.select(pl.col(r"^x\d+$")).get_columns()
        regressors = np.empty((keys.height, len(columns)))
        for place, column in enumerate(columns):
            regressors[:, place] = combine(places, keys.height, column.to_numpy(), "mean")
        return cls(keys["series"].to_numpy(), keys["step"].to_numpy(), values, regressors)

    def take(self, chosen: Bools) -> "Totals":
        return Totals(self.series[chosen], self.steps[chosen], self.values[chosen], self.regressors[chosen])


class Settled(NamedTuple):
    rows: pl.DataFrame  # the kept rows, with those sent
    touched: pl.DataFrame  # the series and steps whose kept rows are new or replaced
    closed: Totals  # the new values of periods whose rows are no longer kept
    repeated: int  # rows that the store had
    remarks: tuple[str, ...]


@dataclass(frozen=True)
class Overlap:
    """The rows `sent` beside those that the store keeps. Series are numbered as in `history`, new ones included."""

    history: Panel
    recent: RecentRows
    sent: pl.DataFrame
    placed: Placed
    options: ReadOptions
    late: Late

    def settle(self) -> Settled:
        """Raises InputError where the rows could mean two things and `late` does not say which."""
        self._refuse_twins()
        closed, repeated, remarks = self._closed_periods()
        stored, sent = self.recent.rows, self._sent_recent
        dropped = stored.clear()
        if self.late != "add":
            shared = self._shared_times
            if self.late is None:
                self._refuse_doubtful(shared.filter(~pl.col("same") & ~pl.col("blank") & ~pl.col("was_blank")))
                self._refuse_look_alikes()
            repeated += self._resent_rows
            ignored = pl.col("blank") | (pl.col("same") & ~pl.col("other_regressors"))
            sent = sent.join(shared.filter(ignored), on=KEY, how="anti")
            dropped = self._withdrawn()
            stored = stored.join(sent, on=KEY, how="anti").join(dropped, on=KEY, how="anti")
        sent = sent.drop("row")
        touched = pl.concat([sent, dropped]).select("series", "step").unique()
        return Settled(pl.concat([stored, sent]), touched, closed, repeated, remarks)

    @cached_property
    def _is_closed(self) -> Bools:
        return self.sent["step"].to_numpy() < self.recent.since[self.sent["series"].to_numpy()]

    @cached_property
    def _sent_recent(self) -> pl.DataFrame:
        return self.sent.filter(~self._is_closed)

    @cached_property
    def _shared_times(self) -> pl.DataFrame:
        """A row for each series and time that has both kept rows and sent ones, saying how they compare."""
        regressors = [name for name in self.recent.rows.columns if name.startswith("x")]

        def by_time(rows: pl.DataFrame, *extra: pl.Expr) -> pl.DataFrame:
            blank = pl.col("value").is_nan().all().alias("blank")
            return rows.group_by(KEY).agg(pl.col("value", *regressors).sort(), pl.len(), blank, *extra)

        sent = by_time(self._sent_recent, pl.min("row", "step"))
        stored = by_time(self.recent.rows.join(sent, on=KEY, how="semi"))
        differing = (
            (pl.col(name) != pl.col(f"{name}_stored")) & ~pl.col(name).list.first().is_nan() for name in regressors
        )
        return sent.join(stored, on=KEY, suffix="_stored").select(
            *KEY,
            "row",
            "step",
            "blank",
            was_blank="blank_stored",
            sent="len",
            stored="len_stored",
            same=pl.col("value") == pl.col("value_stored"),
            other_regressors=pl.any_horizontal(False, *differing),
        )

    @cached_property
    def _resent_rows(self) -> int:
        return int(self._shared_times.filter("same")["sent"].sum())

    @cached_property
    def _spanned(self) -> pl.DataFrame:
        """The kept rows from the update's first time to its last."""
        rows, times = self.recent.rows, self.sent["time"].sort()
        return rows.filter((rows["time"] >= times.head(1)) & (rows["time"] <= times.tail(1)))

    @cached_property
    def _skipped(self) -> pl.DataFrame:
        """Those of them whose series the update has, but not at their time."""
        return self._spanned.join(self.sent, on="series", how="semi").join(self.sent, on=KEY, how="anti")

    @cached_property
    def _skips_no_row(self) -> bool:
        shared = self._shared_times
        return not self._skipped.height and bool((shared["sent"] >= shared["stored"]).all())

    @cached_property
    def _is_export(self) -> bool:
        """Whether it sends a stretch of time afresh, so that its rows take the place of the stored ones."""
        resent = self._shared_times["time"].n_unique()
        if self.recent.transactions is False:
            return self._skips_no_row and resent > 0 and self.sent["time"].n_unique() > 1
        return self._skips_no_row and resent >= FEWEST_RESENT

    @cached_property
    def _coverage(self) -> Coverage:
        return coverage(self.placed.rows, self.placed.calendar, False)

    @cached_property
    def _are_readings(self) -> bool:
        """Whether a series has one row for each time, so that a second row is a correction."""
        if self.recent.transactions is not None:
            return not self.recent.transactions and not share_times(self.sent)
        return bool(self.options.every) and not self._coverage.transactions and not self._coverage.absent.any()

    def _refuse_twins(self) -> None:
        """First and last need an order among the rows of a period."""
        if self.options.agg in ("first", "last"):
            valued = self.sent.filter(pl.col("value").is_not_nan())
            twins = valued.filter(pl.col("value").n_unique().over(KEY) > 1)
            if twins.height:
                raise InputError(
                    f"{self._place(twins)}: there is more than one row for {self._name(twins)} at that time. "
                    "Remove one, or choose another --agg."
                )

    def _refuse_doubtful(self, differing: pl.DataFrame) -> None:
        """Rows for a stored time are taken for corrections only on evidence, since a sum would lose the old ones."""
        if not differing.height or self._is_export or self.options.agg in ("first", "last"):
            return
        if self._are_readings and self.options.agg not in ("sum", "count"):
            return
        if self._are_readings:
            ends = self.history.batch.ends[differing["series"].to_numpy()]
            differing = differing.filter(differing["step"].to_numpy() < ends)
        if differing.height:
            self._refuse_at_stored_time(differing, "other rows", "a correction")

    def _refuse_look_alikes(self) -> None:
        """Two sales of one day may well be equal, so a few equal rows that make no whole night prove no resend."""
        alike = self._shared_times.filter("same")
        if self.recent.transactions and 0 < self._resent_rows < min(FEWEST_RESENT, self._spanned.height):
            clocked = self.history.calendar.dated and alike["time"].dt.time().to_physical().sum()
            if not clocked:
                self._refuse_at_stored_time(alike, "an equal row", "a resent one")

    def _refuse_at_stored_time(self, rows: pl.DataFrame, stored: str, rival: str) -> None:
        raise InputError(
            f"{self._place(rows)}: the store has {stored} for {self._name(rows)} at that time, and cannot tell a late "
            f"row from {rival}, so nothing was changed. Add --late add if the rows sent come on top of the stored "
            "ones, or --late replace if they take the place of those of the same time."
        )

    def _withdrawn(self) -> pl.DataFrame:
        """The kept transactions that an export lacks. They were cancelled, unless the export is an old one."""
        skipped = self._skipped
        if not (self.recent.transactions and self._resent_rows >= max(FEWEST_RESENT, skipped.height + 1)):
            return skipped.clear()
        if skipped.height and self.late is None:
            name = series_name(self.history.ids, skipped["series"][0]) or self.history.value_name
            raise InputError(
                f"The update repeats {self._resent_rows:,} stored rows but lacks {skipped.height:,} among them, the "
                f"first for {name} at {show_time(skipped['time'][0])}, so nothing was changed. If those were "
                "cancelled, add --late replace; otherwise send them too, or only the new rows."
            )
        return skipped

    def _closed_periods(self) -> tuple[Totals, int, tuple[str, ...]]:
        """The new values of the periods of which only the totals are left, the rows repeated, and any remark."""
        rows, agg = self.sent.filter(self._is_closed), str(self.options.agg)
        totals = Totals.of(rows, agg)
        if not rows.height:
            return totals, 0, ()
        stored = self._stored_values(totals)
        groups = rows.group_by("series", "step").agg(pl.len(), pl.min("row"), times=pl.n_unique("time"))
        groups = groups.sort("series", "step")
        valued, vacant = ~np.isnan(totals.values), np.isnan(stored)
        if agg in ("sum", "count"):
            vacant |= stored == 0
        if self.late == "add":
            if agg not in _ADDING or totals.regressors.size:
                self._refuse_closed(groups.filter(valued & ~vacant), can_add=False)
            else:
                totals = totals._replace(values=np.where(vacant, totals.values, _ADDING[agg](stored, totals.values)))
            self._refuse_early(totals, groups, valued)
            return totals.take(valued), 0, ()

        whole = self._sent_whole(groups)
        same = (totals.values == stored) & (whole | self._are_readings | (rows.height >= FEWEST_RESENT))
        trusted = self.late == "replace" or self._are_readings
        # An export may start or stop within a period. Its part of that one says nothing new.
        is_export = self._is_export or (self._skips_no_row and (self._are_readings or 2 * same.sum() >= len(same)))
        first, last = self.sent["step"].sort().gather([0, -1])
        early = totals.steps < self.history.batch.starts[totals.series]
        partial = (~whole & np.isin(totals.steps, [first, last]) | early) & (is_export and first != last)
        partial &= ~same & (totals.steps >= self.history.batch.starts[totals.series] - 1)
        taken = valued & ~partial & (vacant | (whole & (trusted | same)))
        self._refuse_early(totals, groups, taken)
        self._refuse_closed(groups.filter(valued & ~(taken | same | partial)), agg in _ADDING)
        labels = map(self.history.calendar.label, np.unique(totals.steps[partial]))
        remarks = tuple(f"The rows cover only part of the period {label}, and are left out." for label in labels)
        return totals.take(taken), int(groups["len"].filter(same).sum()), remarks

    def _stored_values(self, totals: Totals) -> Floats:
        batch = self.history.batch
        within = totals.steps - batch.starts[totals.series]
        slots = batch.offsets[totals.series] + np.maximum(within, 0)
        return np.where(within >= 0, batch.values[slots], np.nan)

    def _sent_whole(self, groups: pl.DataFrame) -> Bools:
        """Whether the rows sent for each series and period reach as far as those that made its stored value."""
        if not self.options.every:
            return np.ones(groups.height, np.bool_)
        sent = period_table(self.sent, self.history.calendar).select("step", sent_first="first", sent_last="last")
        known = groups.join(sent, on="step", maintain_order="left").join(
            self.recent.periods, on="step", how="left", maintain_order="left", suffix="_stored"
        )
        if self.recent.transactions is False:
            whole = known["times"] >= known["times_stored"]
        else:
            whole = (known["sent_first"] <= known["first"]) & (known["sent_last"] >= known["last"])
        series, steps = self.placed.rows.series[groups["row"].to_numpy()], groups["step"].to_numpy()
        covered = (self._coverage.firsts[series] <= steps) & (steps <= self._coverage.lasts[series])
        return whole.fill_null(pl.Series(covered)).to_numpy()

    def _refuse_early(self, totals: Totals, groups: pl.DataFrame, taken: Bools) -> None:
        starts = self.history.batch.starts
        early = groups.filter(taken & (totals.steps < starts[totals.series]))
        if early.height:
            start = self.history.calendar.label(starts[early.sort("row")["series"][0]])
            raise InputError(
                f"{self._place(early)} is for {self._name(early)}, whose stored history starts at {start}, so nothing "
                "was changed. Leave out the earlier rows, or fit the whole history again."
            )

    def _refuse_closed(self, groups: pl.DataFrame, can_add: bool) -> None:
        if not groups.height:
            return
        period = self.history.calendar.label(groups.sort("row")["step"][0])
        cure = "Send all of that period's rows, with --late replace."
        if can_add and not self.history.batch.regressor_names:
            cure += " Or add --late add, if the rows sent come on top of those that the store has counted."
        raise InputError(
            f"{self._place(groups)} belongs to the period {period} of {self._name(groups)}, of which the store keeps "
            f"only the {self.options.agg}. It cannot tell which rows are new, so nothing was changed. {cure}"
        )

    def _place(self, rows: pl.DataFrame) -> str:
        return self.placed.rows.times.place(rows.sort("row")["row"][0]).partition(",")[0]

    def _name(self, rows: pl.DataFrame) -> str:
        name = series_name(self.history.ids, rows.sort("row")["series"][0])
        return f"the series {name}" if name else "the series"
