"""Which series need a person's eye, and why."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.panel import Panel
from lagwise.report.html import words
from lagwise.report.html.charts import levels_of
from lagwise.report.html.record import Scores
from lagwise.report.html.totals import Totals, before_end

LARGE_CHANGE = 1.5  # a factor, up or down
WIDE_RANGE = 3.0  # times the usual value
ODD_JUMP, JUMPS_SEEN = 6.0, 24  # times the mean of that many earlier changes
MANY_GAPS = 0.2
FEWEST_VALUES = 8
WORSE_THAN_NAIVE = 1.25
FEWEST_TESTED = 6
HELD_TOO_RARELY = 0.25  # below the level

ALL_CHARTED = 40
CHARTED_OF_EACH = 12  # the largest, and the most doubtful
LISTED, LISTED_FAILURES = 6, 2


class Concern(NamedTuple):
    label: str
    weight: int
    applies: Bools
    why: Callable[[int], str]


@dataclass(frozen=True)
class Attention:
    concerns: Sequence[Concern]
    sizes: Floats
    failed: Bools

    @cached_property
    def doubt(self) -> Ints:
        return sum((each.weight * each.applies for each in self.concerns), np.zeros(len(self.sizes), np.int64))

    @cached_property
    def doubtful(self) -> Ints:
        """The gravest first, and then the largest."""
        return np.lexsort((-self.sizes, -self.doubt))[: np.count_nonzero(self.doubt)]

    @cached_property
    def largest(self) -> Ints:
        return np.argsort(-self.sizes, kind="stable")

    @property
    def found(self) -> list[Concern]:
        return sorted((each for each in self.concerns if each.applies.any()), key=lambda each: -each.weight)

    def of(self, index: int) -> list[tuple[str, str]]:
        return [(each.label, each.why(index)) for each in self.found if each.applies[index]]

    @property
    def listed(self) -> Ints:
        """Failures come first, but do not crowd out the rest."""
        failures = self.failed[self.doubtful]
        room = max(LISTED_FAILURES, LISTED - int((~failures).sum()))
        return np.concatenate([self.doubtful[failures][:room], self.doubtful[~failures]])[:LISTED]

    @property
    def charted(self) -> Ints:
        if len(self.sizes) <= ALL_CHARTED:
            return self.largest
        largest, doubtful = (order[~self.failed[order]][:CHARTED_OF_EACH] for order in (self.largest, self.doubtful))
        return np.concatenate([largest, doubtful[~np.isin(doubtful, largest)]])


def history_concerns(panel: Panel, usable: Bools) -> list[Concern]:
    batch, calendar = panel.batch, panel.calendar
    observed, lasts = batch.observed, batch.ends - 1 - batch.trailing_gaps()
    spanned = np.maximum(batch.lengths - batch.leading_gaps() - batch.trailing_gaps(), 1)
    steps, counts = np.unique(lasts, return_counts=True)
    usual = steps[counts == counts.max()][-1]
    return [
        Concern(
            "Ends early",
            3,
            usable & (lasts < usual) & (2 * counts.max() >= len(batch)),
            lambda i: (
                f"Its last value is for {words.period(calendar, lasts[i])}, "
                f"while others run to {words.period(calendar, usual)}."
            ),
        ),
        Concern(
            "Short history",
            1,
            usable & (observed < np.maximum(2 * batch.seasons, FEWEST_VALUES)),
            lambda i: f"It has only {words.periods(calendar, int(observed[i]))} of history.",
        ),
        Concern(
            "Many gaps",
            1,
            usable & (observed < (1 - MANY_GAPS) * spanned),
            lambda i: f"{spanned[i] - observed[i]:,} of its {spanned[i]:,} values are missing.",
        ),
    ]


def forecast_concerns(totals: Totals) -> list[Concern]:
    batch, forecasts, changes = totals.batch, totals.forecasts, totals.changes
    (now, before), earlier = totals.pairs, totals.comparison.name if totals.comparison else ""
    seen = before_end(batch, np.arange(len(batch)), np.arange(JUMPS_SEEN + 2, 0, -1))
    steady = (seen == 0).sum(axis=1) < 0.3 * np.isfinite(seen).sum(axis=1)  # sporadic demand always swings widely
    concerns = [
        Concern("No forecast", 100, forecasts.failed, lambda i: forecasts.notes[i]),
        Concern(
            "Below zero",
            4,
            (totals.point.min(axis=1) < 0) & (batch.reduce(np.fmin, np.append(batch.values, np.nan)) >= 0),
            lambda i: f"The forecast falls to {words.number(totals.point[i].min())}, though no value was negative.",
        ),
        Concern(
            "Large change",
            3,
            steady & ((1 + changes > LARGE_CHANGE) | (1 + changes < 1 / LARGE_CHANGE)),
            lambda i: (
                f"The forecast comes to {words.number(np.nansum(now[i]))}, "
                f"against {words.number(np.nansum(before[i]))} {earlier}."
            ),
        ),
        Concern(
            "Odd last value",
            3,
            ~forecasts.failed & steady & _jumped(totals, seen),
            lambda i: (
                f"The last value, {words.number(seen[i, -1])}, is far from the {words.number(seen[i, -2])} "
                "before it. Check that it is right and complete."
            ),
        ),
    ]
    return concerns + [_wide_range(totals, level, seen, steady) for level in levels_of(forecasts.columns)[:1]]


def _wide_range(totals: Totals, level: str, seen: Floats, steady: Bools) -> Concern:
    width = (totals.forecasts.columns[f"hi_{level}"] - totals.forecasts.columns[f"lo_{level}"]).mean(axis=1)
    times = width / np.fmax(_mean(np.abs(seen)), np.abs(totals.point).mean(axis=1))
    return Concern(
        "Wide range",
        2,
        steady & (times > WIDE_RANGE) & ~(seen < 0).any(axis=1),  # a series around zero has no usual value
        lambda i: f"Its {level}% range is {words.number(times[i], 2)} times as wide as its usual value.",
    )


def record_concerns(scores: Scores, levels: Sequence[str]) -> list[Concern]:
    tested, level = scores.points >= FEWEST_TESTED, float(levels[0]) if levels else np.nan
    return [
        Concern(
            "Beaten by naive",
            2,
            tested & (scores.ratio > WORSE_THAN_NAIVE) & np.isfinite(scores.miss),
            lambda i: (
                f"In the backtest it missed by {words.percent(scores.miss[i])}, "
                f"and seasonal naive by only {words.percent(scores.naive_miss[i])}."
            ),
        ),
        Concern(
            "Range often missed",
            2,
            tested & (scores.held < level / 100 - HELD_TOO_RARELY),
            lambda i: (
                f"In the backtest only {words.percent(scores.held[i], 0)} of values fell in the {level:g}% range."
            ),
        ),
    ]


def _mean(values: Floats) -> Floats:
    return np.nansum(values, axis=1) / np.isfinite(values).sum(axis=1)


def _jumped(totals: Totals, seen: Floats) -> Bools:
    """Whether the last change dwarfs those before it, and did not happen a season earlier too."""
    changes = np.diff(seen, axis=1)
    usual = np.fmax(_mean(np.abs(changes[:, :-1])), 1e-3 * np.abs(seen[:, -2]))
    jumped = (np.abs(changes[:, -1]) > ODD_JUMP * usual) & (np.isfinite(changes).sum(axis=1) >= FEWEST_VALUES)
    for lag in {totals.season, totals.comparison.lag if totals.comparison else 1} - {1}:
        then = np.diff(before_end(totals.batch, np.arange(len(seen)), lag + np.array([2, 1])), axis=1)[:, 0]
        jumped &= ~(then / changes[:, -1] > 0.5)
    return jumped
