"""A forecast as the page shows it: every series under its totals, beside the last comparable period."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch
from lagwise.data.calendar import Calendar
from lagwise.data.panel import Panel
from lagwise.data.wording import counted
from lagwise.errors import InputError
from lagwise.models.estimates import texts
from lagwise.report.html import words
from lagwise.report.html.comparison import Comparison, choose_comparison, summed, window
from lagwise.workflow.knowledge.borrowing import ages, long_cycle
from lagwise.workflow.outcome import Outcome, steps_shown
from lagwise.workflow.planner import BEFORE_OVERRIDES
from lagwise.workflow.totals.histories import filled, have_ended, to_common_end, totals_of
from lagwise.workflow.totals.tree import Tree

STRAY_END = 0.25  # a date on which under this share of the commonest date's series end is not the table's end
REGULAR = 0.7  # the share of periods with a sale
SEASONS_SAMPLED = 500


def table_end(batch: Batch) -> int | None:
    """The step at which forecasts start. Series of unequal lengths and no dates have none in common."""
    ends, counts = np.unique(batch.ends, return_counts=True)
    if not (batch.calendar and (batch.calendar.dated or batch.calendar.per_year)) and 2 * counts.max() < len(batch):
        return None
    latest = ends[counts >= STRAY_END * counts.max()][-1]
    early, on_time = (int((batch.ends == end).sum()) for end in (latest - 1, latest))
    return int(latest - 1 if early > on_time else latest)  # a few series may have next period's value already


def ended_by(batch: Batch, origin: int | None, excluded: Ints) -> Bools:
    """As in a hierarchy; but a few missing days or hours are no reason to leave a forecast out of the total."""
    ended = np.zeros(len(batch), np.bool_)
    if origin is not None:
        series = np.flatnonzero(batch.ends <= origin)
        ended[series] = have_ended(batch.take(series), excluded[series])
        ended &= origin - batch.ends + batch.trailing_gaps() >= long_cycle(batch) / 12
    return ended


def launched(batch: Batch) -> Bools:
    """Whether a series has sold regularly since its first sale. That of a slow mover is no launch."""
    return batch.count(np.abs(batch.values) > 0) > REGULAR * ages(batch)


@dataclass(frozen=True)
class Outlook:
    """Its rows are the totals and then the series. Series without a hierarchy get one total."""

    outcome: Outcome

    def __post_init__(self) -> None:
        if not self.included.any():
            notes = self.outcome.forecasts.notes[-len(self.series) :]
            first = [f"For {self.series.name(int(i))}: {notes[i]}" for i in np.flatnonzero(self.failed)[:1]]
            raise InputError(" ".join(["There is nothing to report: every series has ended or failed.", *first]))

    @property
    def series(self) -> Panel:
        return self.outcome.inputs.shaped.series

    @property
    def calendar(self) -> Calendar:
        return self.series.calendar

    @property
    def horizon(self) -> int:
        return self.outcome.job.question.horizon

    @cached_property
    def failed(self) -> Bools:
        return self.outcome.forecasts.failed[-len(self.series) :]

    @cached_property
    def origin(self) -> int | None:
        return table_end(self.series.batch.take(np.flatnonzero(~self.failed)))

    @cached_property
    def excluded(self) -> Ints:
        return self.outcome.inputs.known.excluded_at_end(self.series)

    @cached_property
    def ended(self) -> Bools:
        if self.outcome.tree:
            return self.outcome.inputs.shaped.ended
        return ended_by(self.series.batch, self.origin, self.excluded) & ~self.failed

    @cached_property
    def included(self) -> Bools:
        """The series whose forecasts are in the total."""
        return ~self.failed & ~self.ended & (self.origin is None or self.series.batch.ends == self.origin)

    @cached_property
    def tree(self) -> Tree | None:
        if self.outcome.tree or len(self.series) == 1 or self.origin is None:
            return self.outcome.tree
        return Tree.of_one_total(self.series.ids, np.flatnonzero(self.included | self.ended))

    @property
    def totals(self) -> int:
        return self.tree.totals if self.tree else 0

    @property
    def added_total(self) -> bool:
        """Whether the first row is a total that the outcome lacks."""
        return self.tree is not self.outcome.tree

    @property
    def has_total(self) -> bool:
        """Whether the first row stands for everything."""
        return self.tree is not None or len(self.series) == 1

    @cached_property
    def panel(self) -> Panel:
        """With what was sold by series that have ended, so that a total's past is the true one."""
        panel = replace(self.outcome.panel, notes=self.outcome.notes)
        if not (self.added_total and self.tree):
            return panel
        members = self.tree.members(0)
        batch = to_common_end(panel.batch.take(members), self.ended[members])
        total = totals_of(Tree.of_one_total(panel.ids[members], np.arange(len(members))), batch)
        whole = Batch.concat([total, panel.batch])
        return replace(panel, ids=self.tree.ids, batch=whole, notes=np.append(texts(1), panel.notes))

    def with_total(self, values: Floats, adds_up: bool = True) -> Floats:
        """From the outcome's rows to the page's."""
        if not self.added_total:
            return values
        total = summed(values[self.included], 0) if adds_up else np.full(values.shape[1:], np.nan)
        return np.concatenate([total[None], values])

    def columns_of(self, outcome: Outcome) -> dict[str, Floats]:
        """Step by step, as in the table that is written. Skipped holidays are blank, and so are the total's limits."""
        job = replace(outcome.job, question=replace(outcome.job.question, per=None))
        steps, columns = steps_shown(outcome.panel.batch, self.horizon, outcome.opened), {}
        for name, values in replace(outcome, job=job).plan.columns.items():
            grid = values
            if outcome.opened is not None:
                grid = np.full(outcome.opened.shape, np.nan)
                np.put_along_axis(grid, steps, values, axis=1)
            columns[name] = self.with_total(grid, not name.startswith(("lo_", "hi_", "q_")))
        return columns

    @cached_property
    def columns(self) -> dict[str, Floats]:
        return self.columns_of(self.outcome)

    @property
    def point(self) -> Floats:
        return self.columns["forecast"]

    @cached_property
    def overridden(self) -> Bools:
        """The rows whose forecast in total was changed by overrides."""
        before = summed(self.columns.get(BEFORE_OVERRIDES, self.point), 1)
        return np.abs(before - summed(self.point, 1)) > 1e-9 * np.abs(before)

    @cached_property
    def counted(self) -> Bools:
        """The rows that add up."""
        return np.append(np.ones(self.totals, np.bool_), self.included | (self.ended & (not self.added_total)))

    @cached_property
    def season(self) -> int:
        """The one that most series have, or 1."""
        if cycles := self.outcome.job.model.seasonal_cycles:
            return round(min(cycles))
        batch = self.series.batch.take(np.flatnonzero(~self.failed)[:SEASONS_SAMPLED])
        seasons = batch.seasons
        if not seasons.all():
            from lagwise.kernels.series.season import find_seasons

            seasons = find_seasons(batch.values, batch.offsets)
        found, counts = np.unique(seasons, return_counts=True)
        return max(int(found[counts.argmax()]), 1) if 2 * counts.max() > len(batch) else 1

    @cached_property
    def comparison(self) -> Comparison | None:
        history = float(np.quantile(self.series.batch.lengths[self.included], 0.5, method="higher"))
        return choose_comparison(self.calendar, self.season, self.point.shape[1], history)

    @property
    def compared_whole(self) -> bool:
        return self.comparison is not None and self.comparison.periods == self.point.shape[1]

    @cached_property
    def _earlier(self) -> tuple[Floats, int]:
        """The series' values in the comparable period, and how many of those in the total are estimates."""
        periods, lag, _ = self.comparison or (0, 0, "")
        batch = self.series.batch
        firsts = np.where(self.ended, self.origin or 0, batch.ends) - lag
        values, steps = window(batch, firsts, periods), firsts[:, None] + np.arange(periods)
        lasts = batch.ends - np.where(self.ended, batch.trailing_gaps(), 0)
        values[(steps < (batch.starts + batch.leading_gaps())[:, None]) | (steps >= lasts[:, None])] = 0.0
        values[self.failed] = np.nan
        gaps = np.isnan(values) & ~self.failed[:, None]
        if len(gappy := np.flatnonzero(gaps.any(axis=1))):
            some = batch.take(gappy)
            estimates = window(some.with_values(filled(some)), firsts[gappy], periods)
            values[gappy] = np.where(gaps[gappy], estimates, values[gappy])
        skipped = np.isnan(self.point[self.totals :, :periods])
        values[skipped] = np.nan
        return values, int((gaps & ~skipped)[self.included].sum())

    @cached_property
    def earlier(self) -> Floats:
        """(rows, periods compared): zero before a series began and after it ended, with gaps estimated."""
        if self.tree is None:
            return self._earlier[0]
        values = self.tree.with_totals(self._earlier[0])
        return np.where(np.isnan(self.point[:, : values.shape[1]]), np.nan, values)

    @cached_property
    def now(self) -> Floats:
        """The forecasts that are set against `earlier`."""
        now = self.point[:, : self.earlier.shape[1]].copy()
        now[self.totals :][self.ended] = 0.0
        return now

    @cached_property
    def newcomers(self) -> Bools:
        """The rows that began after the start of the comparable period."""
        batch, lag = self.panel.batch, self.comparison.lag if self.comparison else 0
        return (batch.lengths - batch.leading_gaps() < lag) | (launched(batch) & (ages(batch) < lag))

    @property
    def when(self) -> str:
        if self.origin is None:
            return f"each series' next {words.periods(self.calendar, self.horizon)}"
        shown = np.flatnonzero(np.isfinite(self.point[self.totals + self.included.argmax()]))
        return words.span(self.calendar, self.origin + int(shown[0]), int(shown[-1] - shown[0]) + 1)

    @property
    def notes(self) -> list[str]:
        """What the total leaves out."""
        if self.origin is None:
            return ["There is no total: the series differ in length, and have no dates by which to line them up."]
        apart, last = ~self.included & ~self.failed & ~self.ended, words.period(self.calendar, self.origin - 1)
        reasons = {"with no forecast": self.failed, f"whose history does not end in {last}": apart}
        if self.added_total:
            reasons["that ended, with no recent values. The total's history includes what was sold"] = self.ended
        return [f"Left out of the total: {some.sum():,} series {why}." for why, some in reasons.items() if some.any()]

    @property
    def comparison_notes(self) -> list[str]:
        if not (self.comparison and self.has_total and (estimated := self._earlier[1])):
            return []
        return [f"The figure for {self.comparison.name} has estimates for {counted(estimated, 'missing value')}."]
