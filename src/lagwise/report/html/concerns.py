"""The warning signs in a series' history, its forecast and its backtest, each with its stake and its sentence."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.panel import Panel
from lagwise.report.html import words
from lagwise.report.html.attention import Concern
from lagwise.report.html.charts import levels_of
from lagwise.report.html.comparison import growth, mean, summed, window
from lagwise.report.html.listing import NEGLIGIBLE
from lagwise.report.html.outlook import Outlook, launched
from lagwise.report.html.record import Scores
from lagwise.workflow.knowledge.borrowing import ages, long_cycle

ENDED, ENDED_LONG_AGO = "Ended", "Ended long ago"
LARGE_CHANGE = 1.5  # a factor, up or down
BEYOND_NOISE = 3.0  # standard deviations, which the change of a sporadic series must exceed
SPORADIC = 0.3  # the share of zeros
UNLIKELY_ZEROS = 0.001  # the chance of a run of zeros, from their share before it
BEFORE_ZEROS = 56  # the most periods that such a run is set against
LONGER_RUN = 1.5  # times the longest earlier run
NOT_RETURNING = 0.2  # the forecast, as a share of the level before the zeros
STILL_FORECAST = 0.05  # likewise; above it, the forecast of an ended series needs explaining
WIDE_RANGE = 3.0  # times the usual value
WIDE_FOR_COUNTS = 8.0  # Poisson standard deviations, since small counts always have a wide range
ODD_JUMP, JUMPS_SEEN = 6.0, 24  # times the mean of that many earlier changes
MANY_GAPS = 0.2
FEWEST_VALUES = 8
WORSE_THAN_NAIVE = 1.25
FEWEST_TESTED = 6
HELD_TOO_RARELY = 0.25  # below the level


def history_concerns(panel: Panel, stakes: Floats) -> list[Concern]:
    batch, calendar, observed = panel.batch, panel.calendar, panel.batch.observed
    spanned = np.maximum(batch.lengths - batch.leading_gaps() - batch.trailing_gaps(), 1)
    return [
        Concern(
            "Short history",
            observed < np.maximum(2 * batch.seasons, FEWEST_VALUES),
            stakes / 2,
            lambda i: f"It has only {words.periods(calendar, int(observed[i]))} of history.",
        ),
        Concern(
            "Many gaps",
            observed < (1 - MANY_GAPS) * spanned,
            stakes * (1 - observed / spanned),
            lambda i: f"{spanned[i] - observed[i]:,} of its {spanned[i]:,} values are missing or excluded.",
        ),
    ]


def record_concerns(
    scores: Scores,
    levels: Sequence[str],
    stakes: Floats,
    test: str = "In the backtest",
    yardstick: str = "seasonal naive",
) -> list[Concern]:
    """Sporadic demand is not set against naive, since a forecast of nothing misses it by least."""
    tested, level = scores.points >= FEWEST_TESTED, float(levels[0]) if levels else np.nan
    return [
        Concern(
            "Beaten by naive",
            tested & (scores.zeros < SPORADIC) & (scores.miss > WORSE_THAN_NAIVE * scores.naive_miss + 1e-9),
            stakes * np.minimum(scores.miss - scores.naive_miss, 1),
            lambda i: (
                f"{test} it missed by {words.percent(scores.miss[i])}, "
                f"and {yardstick} by only {words.percent(scores.naive_miss[i])}."
            ),
        ),
        Concern(
            "Range often missed",
            tested & (scores.held < level / 100 - HELD_TOO_RARELY),
            stakes * np.minimum(scores.miss, 1),
            lambda i: f"{test} only {words.percent(scores.held[i], 0)} of values fell in the {level:g}% range.",
        ),
    ]


def _longest_runs(flags: Bools) -> tuple[Ints, Ints]:
    """The length of each row's longest run, and the column that follows it."""
    places = np.arange(1, flags.shape[1] + 1, dtype=np.int32)
    runs = places - np.maximum.accumulate(np.where(flags, 0, places), axis=1)
    return runs.max(axis=1), runs.argmax(axis=1) + 1


class Signs:
    """The concerns of a forecast. `shown` is each series' forecast in total, as the page gives it."""

    def __init__(self, outlook: Outlook, shown: Floats) -> None:
        self.outlook, self.shown, self.batch, self.calendar = outlook, shown, outlook.series.batch, outlook.calendar
        self.point = outlook.point[outlook.totals :]
        self.cycle = max(long_cycle(self.batch), outlook.season, 6)
        self.lasts = self.batch.ends - 1 - self.batch.trailing_gaps()
        self.last_sales = self.batch.ends - 1 - self.batch.without_zeros().trailing_gaps()
        self.ages = ages(self.batch)
        self.end = self.batch.ends if outlook.origin is None else np.full(len(self.batch), outlook.origin)

    def concerns(self) -> list[Concern]:
        outlook, notes = self.outlook, self.outlook.outcome.forecasts.notes[-len(self.batch) :]
        return [
            Concern("No forecast", outlook.failed, self.usual * outlook.horizon, lambda i: notes[i], settles=True),
            *self._stops(),
            self._below_zero(),
            self._new(),
            Concern(
                "Ends early",
                self.lasts + outlook.excluded < self.end - 1,
                self.shown,
                lambda i: (
                    f"Its last value is for {self._period(self.lasts[i])}, "
                    f"while the table runs to {self._period(self.end[i] - 1)}."
                ),
            ),
            self._large_change(),
            self._odd_last_value(),
            *(self._wide_range(level) for level in levels_of(outlook.columns)[:1]),
            *history_concerns(outlook.series, self.shown),
        ]

    def _period(self, step: int) -> str:
        return words.period(self.calendar, int(step))

    @cached_property
    def selling(self) -> Floats:
        """Two cycles of values up to the last sale, blank before the first."""
        count = min(max(2 * self.cycle, JUMPS_SEEN), int(self.batch.lengths.max()))
        values = window(self.batch, self.last_sales + 1 - count, count)
        values[np.cumsum(np.nan_to_num(values) != 0, axis=1) == 0] = np.nan
        return values

    @cached_property
    def usual(self) -> Floats:
        return mean(np.abs(self.selling[:, -self.cycle :]))

    @cached_property
    def latest(self) -> Floats:
        return window(self.batch, self.lasts - JUMPS_SEEN - 1, JUMPS_SEEN + 2)

    @cached_property
    def steady(self) -> Bools:
        """Sporadic demand always swings widely."""
        return (self.latest == 0).sum(axis=1) < SPORADIC * np.isfinite(self.latest).sum(axis=1)

    def _unlikely(self, run: Ints, lasting: Bools) -> Bools:
        """Whether a last run of zeros is unlike the series. Only one that lasts says anything of a sporadic series."""
        before = self.selling[:, -BEFORE_ZEROS:]
        seen = np.isfinite(before).sum(axis=1)
        share = (before == 0).sum(axis=1) / seen
        unlikely = (share**run < UNLIKELY_ZEROS) & (run > LONGER_RUN * _longest_runs(before == 0)[0])
        if self.cycle > BEFORE_ZEROS:  # so that `before` cannot show an off season
            unlikely &= lasting | (window(self.batch, self.lasts - self.cycle, 1)[:, 0] != 0)
        return unlikely & (seen >= FEWEST_VALUES) & (lasting | (share < SPORADIC)) & ~(before < 0).any(axis=1)

    def _stops(self) -> list[Concern]:
        """Series whose values or sales have stopped, for good or for a while."""
        outlook, usual, calendar = self.outlook, self.usual, self.calendar
        zeros, seen = (self.selling == 0).sum(axis=1), np.isfinite(self.selling).sum(axis=1)
        longest, after = _longest_runs(self.selling == 0)
        run, silence = self.lasts - self.last_sales, self.end - 1 - self.last_sales
        lasting = run > self.cycle / 2
        stopped = self._unlikely(run, lasting)
        fading = (run > max(2, self.cycle / 12)) & (mean(self.point) < NOT_RETURNING * usual)
        ended = outlook.ended | (stopped & (fading | lasting))
        expected = np.where(outlook.ended, 0.0, self.shown)
        long_ago = ended & (silence >= self.cycle) & (expected <= NOT_RETURNING * usual * outlook.horizon)
        gap_end = self.last_sales + 1 - self.selling.shape[1] + after
        was_out = (longest > 1) & (longest == zeros) & (gap_end >= self.end - self.cycle)
        was_out &= (seen >= LONGER_RUN * self.cycle + longest) & (run == 0)

        def against(i: int) -> str:
            return f"against about {words.number(usual[i], 2)} a {words.noun(calendar)} before"

        def why_stopped(i: int) -> str:
            forecast = words.number(self.shown[i])
            if outlook.ended[i] and outlook.added_total:
                last = self._period(self.lasts[i])
                return f"Its values stop after {last}, so its forecast of {forecast} is left out of the total."
            if not np.isfinite(usual[i]):
                return "It has never sold, and its values have stopped."
            since = self._period(self.last_sales[i])
            nothing = f"It has sold nothing since {since}, {against(i)}."
            if self.shown[i] <= STILL_FORECAST * usual[i] * outlook.horizon:
                return f"{nothing} Its forecast comes to {forecast}."
            return f"{nothing} It still has a forecast of {forecast}; if it is gone for good, give it an end date."

        def why_out(i: int) -> str:
            if stopped[i]:
                nothing = f"It sold nothing in {words.last(calendar, int(run[i]))}, {against(i)}."
                return f"{nothing} If that is a stock-out, exclude it; the forecast is {words.number(self.shown[i])}."
            if was_out[i]:
                when = words.span(calendar, int(gap_end[i] - longest[i]), int(longest[i]))
                return f"It sold nothing from {when}, and then sold again. If that was a stock-out, exclude it."
            when = words.last(calendar, int(outlook.excluded[i]))
            return f"You excluded {when}, so the forecast rests on earlier ones."

        excluded = outlook.excluded > outlook.excluded[~outlook.failed].min()
        lost = np.fmax(usual * outlook.horizon, expected)
        fresh = np.clip(2 - 2 * silence / self.cycle, 0, 1)  # an old end is no news
        return [
            Concern(ENDED_LONG_AGO, long_ago, lost, why_stopped, settles=True, quiet=True),
            Concern(ENDED, ended, np.fmax(expected, fresh * lost), why_stopped, settles=True),
            Concern("Out of stock", stopped | excluded, lost, why_out, settles=True),
            Concern("Was out of stock", was_out, usual * longest, why_out),
        ]

    def _new(self) -> Concern:
        age, selling = self.ages, self.outlook.included
        unsold = self.batch.observed == 0
        late = self.batch.starts + self.batch.leading_gaps() > self.end - self.cycle
        new = (age > 0) & (age < self.cycle) & (late | launched(self.batch))
        new &= age < self.batch.lengths[selling].max() / 2  # or the whole table is young

        def why(i: int) -> str:
            if unsold[i]:
                return f"It has no sales yet, so its forecast of {words.number(self.shown[i])} is borrowed."
            return (
                f"It has sold only since {self._period(self.batch.ends[i] - age[i])}, so its forecast of "
                f"{words.number(self.shown[i])} rests on {words.periods(self.calendar, int(age[i]))} of its own."
            )

        return Concern("New", new | unsold, self.shown, why, settles=True)

    def _below_zero(self) -> Concern:
        lowest = np.fmin.reduce(self.point, axis=1)
        return Concern(
            "Below zero",
            (lowest < 0) & (self.batch.reduce(np.fmin) >= 0),
            np.nansum(np.minimum(self.point, 0), axis=1),
            lambda i: f"The forecast falls to {words.number(lowest[i])}, though no value was negative.",
        )

    def _large_change(self) -> Concern:
        outlook = self.outlook
        now, before = outlook.now[outlook.totals :], outlook.earlier[outlook.totals :]
        factor, totals = 1 + growth(now, before, axis=1), (summed(now, 1), summed(before, 1))
        noise = np.sqrt(now.shape[1] * mean((self.latest - mean(self.latest)[:, None]) ** 2))
        clear = self.steady | (np.abs(totals[0] - totals[1]) > BEYOND_NOISE * noise)

        def why(i: int) -> str:
            when = f"{'next' if outlook.compared_whole else 'first'} {words.stretch(self.calendar, now.shape[1])}"
            figure = totals[0][i] if abs(factor[i]) > NEGLIGIBLE else 0.0
            forecast = words.number(figure) + (" with your overrides" if outlook.overridden[outlook.totals + i] else "")
            earlier = outlook.comparison.when if outlook.comparison else ""
            return f"The forecast for the {when} comes to {forecast}, against {words.number(totals[1][i])} {earlier}."

        large = (factor > LARGE_CHANGE) | (factor < 1 / LARGE_CHANGE)
        return Concern("Large change", large & clear & ~outlook.newcomers[outlook.totals :], totals[0] - totals[1], why)

    def _odd_last_value(self) -> Concern:
        """The last change dwarfs those before it, and did not happen a season earlier too."""
        latest, outlook = self.latest, self.outlook
        changes = np.diff(latest, axis=1)
        usual = np.fmax(mean(np.abs(changes[:, :-1])), 1e-3 * np.abs(latest[:, -2]))
        jumped = (np.abs(changes[:, -1]) > ODD_JUMP * usual) & (np.isfinite(changes).sum(axis=1) >= FEWEST_VALUES)
        for lag in {outlook.season, outlook.comparison.lag if outlook.comparison else 1} - {1}:
            then = np.diff(window(self.batch, self.lasts - lag - 1, 2), axis=1)[:, 0]
            jumped &= ~(then / changes[:, -1] > 0.5)
        return Concern(
            "Odd last value",
            self.steady & jumped,
            changes[:, -1],
            lambda i: (
                f"The last value, {words.number(latest[i, -1])}, is far from the {words.number(latest[i, -2])} "
                "before it. Check that it is right and complete."
            ),
        )

    def _wide_range(self, level: str) -> Concern:
        columns, first = self.outlook.columns, self.outlook.totals
        width = mean(columns[f"hi_{level}"][first:] - columns[f"lo_{level}"][first:])
        usual = np.fmax(mean(np.abs(self.latest)), mean(np.abs(self.point)))
        times = width / usual
        wide = (times > WIDE_RANGE) & ((self.latest % 1 > 0).any(axis=1) | (width > WIDE_FOR_COUNTS * np.sqrt(usual)))
        return Concern(
            "Wide range",
            self.steady & wide & ~(self.latest < 0).any(axis=1),  # around zero, nothing is usual
            self.shown,
            lambda i: f"Its {level}% range is {words.number(times[i], 2)} times as wide as its usual value.",
        )
