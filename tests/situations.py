"""Situations in which any seasoned planner knows roughly what the forecast must be.

Each is drawn 20 times, with other lengths, levels and noise, and forecast alone with default settings. It passes if
18 draws do. `Case.mean` is the truth without noise, over history and horizon.
"""

import datetime as dt
from dataclasses import dataclass, field

import numpy as np
import polars as pl

DRAWS, NEEDED = 20, 18
WEEKDAYS = np.array([0.8, 0.8, 0.85, 0.95, 1.2, 1.5, 0.9])
SITUATIONS = {}


def situation(make):
    SITUATIONS[make.__name__] = make
    return make


@dataclass
class Case:
    dates: pl.Series
    mean: np.ndarray
    y: np.ndarray
    horizon: int
    tolerance: float | None = 0.15  # of sum |forecast - mean| over the sum of `unit`, on the steps in `focus`
    focus: np.ndarray | slice = field(default_factory=lambda: slice(None))
    unit: float | None = None  # by default the mean itself
    upper: float = np.inf  # no 95% limit in focus lies above this
    covered: bool = False  # the 95% limits hold the mean on every step in focus
    regressors: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)

    def holds(self, point, low, high):
        truth, point, low, high = (a[self.focus] for a in (self.mean[-self.horizon :], point, low, high))
        error = abs(point - truth).mean() / (self.unit or truth.mean() or 1)
        return bool(
            (self.tolerance is None or error <= self.tolerance)
            and high.max() <= self.upper
            and (not self.covered or ((low <= truth) & (truth <= high)).all())
        )


def calendar(every, history, horizon, last):
    """`last` is the final date of the history."""
    first = pl.select(pl.lit(last).dt.offset_by(f"-{history - 1}{every}")).item()
    end = pl.select(pl.lit(last).dt.offset_by(f"{horizon}{every}")).item()
    return pl.date_range(first, end, f"1{every}", eager=True)


def months(rng, history, horizon=12):
    return calendar("mo", history, horizon, dt.date(2026, int(rng.integers(1, 13)), 1))


def days(rng, history, horizon, around=None):
    last = (
        around - dt.timedelta(int(rng.integers(14)))
        if around
        else dt.date(2026, 1, 1) + dt.timedelta(int(rng.integers(365)))
    )
    return calendar("d", history, horizon, last)


def weeks(rng, history, horizon, year=2026):
    last = dt.date.fromisocalendar(year, int(rng.integers(36, 42)), 1)
    return calendar("w", history, horizon, last)


def level(rng):
    return float(np.exp(rng.uniform(np.log(200), np.log(20_000))))


def noisy(rng, mean):
    return np.round(mean * np.exp(rng.normal(0, rng.uniform(0.03, 0.08), len(mean))))


def wave(rng, dates, size=0.45):
    return 1 + size * np.sin(2 * np.pi * (dates.dt.ordinal_day().to_numpy() / 365.25 + rng.random()))


def weekly_shape(dates):
    return WEEKDAYS[dates.dt.weekday().to_numpy() - 1]


def on(dates, month=None, day=None):
    return ((dates.dt.month() == month if month else True) & (dates.dt.day() == day if day else True)).to_numpy()


def run_up(dates, width):
    """From 0 to 1 as Christmas nears, and 0 after it."""
    to_go = 357 - dates.dt.ordinal_day().to_numpy()
    return np.exp(-abs(to_go) / width) * (to_go >= 0)


@situation
def two_years_of_months(rng):
    dates = months(rng, int(rng.integers(23, 27)))
    mean = level(rng) * wave(rng, dates)
    return Case(dates, mean, noisy(rng, mean), 12, 0.1)


@situation
def a_year_and_a_half_of_months(rng):
    dates = months(rng, int(rng.integers(17, 22)))
    mean = level(rng) * wave(rng, dates)
    return Case(dates, mean, noisy(rng, mean), 12, 0.2)


@situation
def december_peak(rng):
    dates = months(rng, int(rng.integers(24, 40)))
    mean = level(rng) * (1 + on(dates, 11) + 2.5 * on(dates, 12))
    return Case(dates, mean, noisy(rng, mean), 12, 0.12)


@situation
def sold_only_in_december(rng):
    dates = months(rng, int(rng.integers(36, 61)))
    mean = level(rng) * on(dates, 12)
    return Case(dates, mean, noisy(rng, mean), 12, 0.25)


@situation
def two_years_of_weeks(rng):
    dates = weeks(rng, int(rng.integers(100, 109)), 26)
    peak = run_up(dates, 20)
    mean = level(rng) * (1 + 2.5 * peak)
    return Case(dates, mean, noisy(rng, mean), 26, 0.2, peak[-26:] > 0.3)


@situation
def two_years_of_days(rng):
    dates = days(rng, int(rng.integers(600, 760)), 270)
    mean = level(rng) * wave(rng, dates) * weekly_shape(dates)
    return Case(dates, mean, noisy(rng, mean), 270, 0.1)


@situation
def daily_run_up_to_christmas(rng):
    dates = days(rng, int(rng.integers(800, 1500)), 100, dt.date(2026, 10, 10))
    peak = run_up(dates, 12)
    mean = level(rng) * weekly_shape(dates) * (1 + 2 * peak)
    return Case(dates, mean, noisy(rng, mean), 100, 0.15, peak[-100:] > 0.2)


@situation
def first_of_the_month(rng):
    dates = days(rng, int(rng.integers(400, 1000)), 62)
    mean = level(rng) * weekly_shape(dates) * (1 + 2 * on(dates, day=1))
    return Case(dates, mean, noisy(rng, mean), 62, 0.2, on(dates, day=1)[-62:])


@situation
def shut_every_christmas_day(rng):
    dates, size = days(rng, int(rng.integers(1150, 1500)), 42, dt.date(2026, 12, 1)), level(rng)
    mean = size * weekly_shape(dates) * ~on(dates, 12, 25)
    options = {"holidays": "US"} if rng.random() < 0.5 else {}
    return Case(dates, mean, noisy(rng, mean), 42, 0.15, on(dates, 12, 25)[-42:], size, options=options)


@situation
def shut_on_sundays(rng):
    dates, size = days(rng, int(rng.integers(100, 1000)), 28), level(rng)
    sunday = dates.dt.weekday().to_numpy() == 7
    mean = size * wave(rng, dates, 0.3) * weekly_shape(dates) * ~sunday
    return Case(dates, mean, noisy(rng, mean), 28, 0.005, sunday[-28:], size)


@situation
def launch_after_zeros(rng):
    since, dates = int(rng.integers(3, 7)), months(rng, 36)
    mean = level(rng) * np.r_[np.zeros(36 - since), 0.45, 0.92, np.ones(since + 10)]
    return Case(dates, mean, noisy(rng, mean), 12, 0.35)


@situation
def first_order_fills_the_pipeline(rng):
    since = int(rng.integers(3, 7))
    dates, mean = months(rng, since), level(rng) * np.r_[rng.uniform(3, 6), 1.15, np.ones(since + 10)]
    return Case(dates, mean, noisy(rng, mean), 12, 0.35, upper=8 * mean[-1])


@situation
def discontinued(rng):
    dates, size, quiet = months(rng, 60), level(rng), int(rng.integers(12, 30))
    mean = size * wave(rng, dates, 0.3) * (np.arange(72) < 60 - quiet)
    return Case(dates, mean, noisy(rng, mean), 12, 0.03, unit=size, upper=0.5 * size)


@situation
def out_of_stock_this_week(rng):
    dates = days(rng, int(rng.integers(700, 1100)), 90)
    mean = level(rng) * weekly_shape(dates)
    y = noisy(rng, mean)
    y[-90 - int(rng.integers(2, 7)) :] = 0
    return Case(dates, mean, y, 90, 0.2, slice(14, None), covered=True)


@situation
def lockdown_a_year_ago(rng):
    dates = weeks(rng, int(rng.integers(180, 260)), 26)
    mean = level(rng) * wave(rng, dates, 0.15)
    y = noisy(rng, mean)
    y[-26 - 48 : -26 - 37] *= 0.15
    return Case(dates, mean, y.round(), 26, 0.12, upper=2 * mean.max())


@situation
def new_level_for_two_weeks(rng):
    dates, since = days(rng, int(rng.integers(200, 900)), 28), int(rng.integers(14, 25))
    mean = level(rng) * weekly_shape(dates)
    mean[-28 - since :] *= rng.choice([0.5, 1.6])
    return Case(dates, mean, noisy(rng, mean), 28, 0.15, slice(14))


@situation
def two_odd_days(rng):
    dates = days(rng, int(rng.integers(200, 900)), 7)
    mean = level(rng) * weekly_shape(dates)
    y = noisy(rng, mean)
    y[-9:] *= rng.choice([0, 4])
    return Case(dates, mean, y, 7, None, covered=True)


@situation
def other_units_long_ago(rng):
    dates, history = days(rng, 2500, 3), 2500
    mean = 4 * np.exp(rng.normal(0, 0.004, history + 3).cumsum())
    mean[history:] = mean[history - 1]
    y = mean * np.where(np.arange(history + 3) < rng.integers(200, 900), 10_000, 1)
    return Case(dates, mean, y, 3, 0.02, upper=1.05 * mean[-1])


@situation
def flagged_as_closed(rng):
    dates, size = days(rng, int(rng.integers(500, 900)), 14), level(rng)
    is_open, promotion = rng.random(len(dates)) > 0.03, rng.random(len(dates)) < 0.1
    is_open[-int(rng.integers(1, 15))] = False
    mean = size * weekly_shape(dates) * is_open * (1 + promotion)
    columns = {"open": is_open * 1.0, "promotion": promotion * 1.0}
    return Case(dates, mean, noisy(rng, mean), 14, 0.01, ~is_open[-14:], size, regressors=columns)


@situation
def promotion_doubles_sales(rng):
    dates = weeks(rng, int(rng.integers(60, 160)), 13)
    promotion = rng.random(len(dates)) < 0.15
    promotion[-int(rng.integers(1, 14))] = True
    mean = level(rng) * wave(rng, dates, 0.1) * (1 + promotion)
    return Case(dates, mean, noisy(rng, mean), 13, 0.12, promotion[-13:], regressors={"promotion": promotion * 1.0})


@situation
def price_that_barely_moved(rng):
    dates, mean = months(rng, 48, 6), np.full(54, level(rng))
    price = np.r_[np.full(24, 4.99), np.full(24, 5.0), np.full(6, 5.49)]
    return Case(dates, mean, noisy(rng, mean), 6, 0.2, regressors={"price": price})


@situation
def regressor_far_outside_a_short_history(rng):
    history = int(rng.integers(8, 13))
    dates, mean = months(rng, history, 6), np.full(history + 6, level(rng))
    price, discount = rng.normal(1800, 15, history + 6), rng.normal(8, 0.5, history + 6)
    discount[history], price[history + 2] = 70, 0
    y = np.round(mean * np.exp(rng.normal(0, 0.4, history + 6)))
    return Case(dates, mean, y, 6, 0.8, upper=10 * y[:history].max(), regressors={"price": price, "discount": discount})


@situation
def one_wild_value_with_holidays(rng):
    dates = days(rng, int(rng.integers(500, 900)), 14, dt.date(2026, 3, 20))
    mean = level(rng) * weekly_shape(dates)
    y = noisy(rng, mean)
    y[-14 - int(rng.integers(10, 40))] *= 100
    return Case(dates, mean, y, 14, 0.06, upper=1.4 * mean.max(), options={"holidays": "US"})


@situation
def sold_in_packs(rng):
    dates, pack = months(rng, 48, 6), rng.choice([5, 12, 500])
    y = pack * rng.permutation(np.resize([0, 0, 1, 1, 2, 0, 1, 0], 54)).astype(float)
    return Case(dates, np.zeros(54), y, 6, None, covered=True)  # zero is a usual month, so the limits must hold it


def by_lagwise(case):
    import lagwise as lw

    table = pl.DataFrame({"ds": case.dates, "y": case.y, **case.regressors})
    known = (
        {"regressors": list(case.regressors), "future": table.tail(case.horizon).drop("y")} if case.regressors else {}
    )
    result = lw.forecast(table.head(-case.horizon), horizon=case.horizon, **known, **case.options)
    return (result[column].to_numpy() for column in ("forecast", "lo_95", "hi_95"))


def passes(name, seed, predict=by_lagwise):
    cases = (SITUATIONS[name](np.random.default_rng([seed, draw])) for draw in range(DRAWS))
    return sum(case.holds(*predict(case)) for case in cases)
