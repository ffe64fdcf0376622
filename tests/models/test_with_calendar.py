"""Calendar regressors, against dates that are written out here and effects that are planted in simulated sales."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import seasonal_series

import lagwise as lw
from lagwise.data.regressors.fourier import fourier_columns
from lagwise.models.registry import model_text, parse_model

NEW_YEARS = np.array(
    "2010-02-14 2011-02-03 2012-01-23 2013-02-10 2014-01-31 2015-02-19 2016-02-08 2017-01-28 2018-02-16 2019-02-05 "  # noqa: SIM905
    "2020-01-25 2021-02-12 2022-02-01 2023-01-22 2024-02-10 2025-01-29".split(),
    "M8[D]",
)
EASTERS = np.array(
    "2010-04-04 2011-04-24 2012-04-08 2013-03-31 2014-04-20 2015-04-05 2016-03-27 2017-04-16 2018-04-01 2019-04-21 "  # noqa: SIM905
    "2020-04-12 2021-04-04 2022-04-17 2023-04-09 2024-03-31 2025-04-20".split(),
    "M8[D]",
)
MONTHS = np.arange("2010-01", "2026-01", dtype="M8[M]")
PLAIN = lw.Decomposable()


def shares(dates, first, last, months=MONTHS):
    touched = (dates[:, None] + np.arange(first, last + 1)).astype("M8[M]").ravel()
    return (months[:, None] == touched).sum(axis=1) / (last - first + 1)


def sales(effect=0.0, seed=0):
    t, rng = np.arange(len(MONTHS)), np.random.default_rng(seed)
    y = 200 + 0.5 * t + 15 * np.sin(2 * np.pi * t / 12 + seed) + rng.normal(0, 2, len(t)) + effect
    return pl.DataFrame({"ds": MONTHS.astype("M8[D]"), "y": y})


def noise(times):
    return pl.DataFrame({"ds": times, "y": 100 + np.random.default_rng(0).normal(size=len(times))})


def fitted(table, model=PLAIN, **settings):
    return lw.fit(table, lw.WithCalendar(model, **settings)).at(0)


def column(fit, name):
    batch = fit.inner.batch
    return batch.regressors[:, batch.regressor_names.index(name)]


@pytest.mark.parametrize("name", ["AutoARIMA", "AutoETS", "Auto"])
def test_chinese_new_year_is_recovered_and_halves_the_error(name):
    plain, table = getattr(lw, name)(), sales(-30 * shares(NEW_YEARS, -1, 5))
    history = pl.concat(table[: 12 * years].with_columns(unique_id=pl.lit(years)) for years in range(10, 16))
    actual = table["y"].to_numpy().reshape(-1, 12)[10:, :2].ravel()
    models = plain, lw.WithCalendar(plain, holidays="CN")
    without, within = (
        np.abs(lw.forecast(history, 2, model)["forecast"].to_numpy() - actual).mean() for model in models
    )
    assert within < 0.5 * without
    effects = fitted(table, plain, holidays="CN").effects
    assert sum(effect for name, effect in effects.items() if "New Year" in name) == pytest.approx(-30, rel=0.15)


@pytest.mark.parametrize(
    ("country", "dates", "window", "name"),
    [
        ("CN", NEW_YEARS, (0, 6), "Chinese New Year"),
        ("HK", NEW_YEARS, (0, 6), "Chinese New Year"),
        ("TW", NEW_YEARS, (-14, -1), "Chinese New Year (days -14 to -1)"),
        ("KR", NEW_YEARS, (-1, 1), "Korean New Year"),
        ("DE", EASTERS, (-2, 1), "Easter"),
        (("US", "Easter"), EASTERS, (-9, -3), "Easter (days -9 to -3)"),
    ],
)
def test_a_moving_feast_is_spread_over_its_months_and_nothing_else_is_used(country, dates, window, name):
    fit = fitted(sales(60 * shares(dates, *window)), holidays=country)
    assert fit.effects == {name: pytest.approx(60, rel=0.06)}
    assert_allclose(column(fit, name), shares(dates, *window))
    assert name in fit.summary()


def test_a_run_up_and_a_slump_get_their_own_columns():
    fit = fitted(sales(50 * shares(NEW_YEARS, -21, -1) - 70 * shares(NEW_YEARS, 0, 6)), holidays="CN")
    assert fit.effects == pytest.approx({"Chinese New Year": -70, "Chinese New Year (days -21 to -1)": 50}, rel=0.1)


def test_fixed_holidays_are_left_to_the_season_with_a_note():
    fit = fitted(sales(), holidays="US")
    assert fit.effects == {}
    assert "No holiday is used" in fit.note
    assert_array_equal(fit.forecast(5).point, lw.fit(sales(), PLAIN).at(0).forecast(5).point)


def test_working_days_follow_the_country():
    assert_array_equal(
        column(fitted(sales(), working_days=True), "Working days") + 21,
        np.busday_count(MONTHS.astype("M8[D]"), (MONTHS + 1).astype("M8[D]")),
    )
    # China's 2024, with its weekend days worked in lieu, had 251.
    china = column(fitted(sales(), working_days="CN"), "Working days")[MONTHS.astype("M8[Y]") == np.datetime64("2024")]
    assert (china + 21).tolist() == [22, 18, 21, 22, 21, 19, 23, 22, 21, 19, 21, 22]


@pytest.mark.parametrize(
    ("first", "last", "every", "expected"),
    [
        (date(2023, 1, 2), date(2024, 6, 1), "1w", {"2024-03-25": 0.75, "2024-04-01": 0.25}),
        (date(2023, 1, 1), date(2024, 6, 1), "1w", {"2024-03-31": 0.75, "2024-04-07": 0.25}),
        (date(2020, 1, 1), date(2025, 1, 1), "1q", {"2024-01-01": 0.75, "2024-04-01": 0.25}),
        (date(2020, 3, 31), date(2025, 1, 1), "1q", {"2024-03-31": 0.75, "2024-06-30": 0.25}),
    ],
    ids=["weeks from Monday", "weeks to Sunday", "quarters", "quarter ends"],
)
def test_an_event_is_shared_between_the_periods_that_it_touches(first, last, every, expected):
    times = pl.date_range(first, last, every, eager=True)
    times = times.dt.month_end() if first.day == 31 else times
    fit = fitted(noise(times), events={"sale": {"dates": [date(2024, 3, 31)], "before": 2, "after": 1}})
    assert {str(time): share for time, share in zip(times, column(fit, "sale")) if share} == expected


def test_daily_events_have_an_effect_for_each_day_and_reach_the_forecast():
    days = np.arange("2023-01-01", "2024-01-01", dtype="M8[D]")
    sale = np.array(["2023-02-10", "2023-06-18", "2023-11-11", "2024-01-03"], "M8[D]")
    table = noise(days).with_columns(pl.col("y") + 40 * np.isin(days, sale) - 10 * np.isin(days, sale - 1))
    fit = fitted(table, lw.ARIMA(order=(0, 0, 0)), events=[("sale", sale, 1, 0), ("fair", ["2024-01-04"])])
    assert fit.effects == pytest.approx({"sale": 40, "sale (day -1)": -10}, abs=1.5)
    assert_allclose(fit.forecast(4).point, [100, 90, 140, 100], atol=1.5)
    assert "fair" in fit.note
    assert_allclose(fit.update([100, 90]).forecast(1).point, 140, atol=1.5)


def test_hours_take_their_local_day():
    times = pl.datetime_range(
        datetime(2024, 6, 10), datetime(2024, 7, 20), "1h", time_zone="America/New_York", eager=True
    )
    holiday = column(fitted(noise(times), holidays="US"), "Holiday")
    assert_array_equal(holiday, times.dt.date().is_in([date(2024, 6, 19), date(2024, 7, 4)]))


def test_columns_and_forecasts_do_not_depend_on_neighbours():
    tables = [sales(-30 * shares(NEW_YEARS, 0, 6))[60:150], sales(seed=1), sales(40 * shares(NEW_YEARS, -14, -1))[:100]]
    model = lw.WithCalendar(lw.AutoETS(), holidays="CN", working_days=True)
    together = lw.forecast(pl.concat(t.with_columns(unique_id=pl.lit(i)) for i, t in enumerate(tables)), 14, model)
    assert together.drop("unique_id", "note").equals(pl.concat(lw.forecast(t, 14, model).drop("note") for t in tables))


def test_a_var_shares_the_columns():
    effect = shares(NEW_YEARS, 0, 6)
    table = pl.concat(sales(size * effect, i).with_columns(unique_id=pl.lit(i)) for i, size in enumerate((-40, 0)))
    fits = lw.fit(table, lw.WithCalendar(lw.VAR(p=0, trend="linear", season=12), holidays="CN"))
    assert [fits[i].effects["Chinese New Year"] for i in (0, 1)] == pytest.approx([-40, 0], abs=3)


def test_fourier_terms_are_the_textbook_ones_without_repeats():
    steps = np.arange(-5, 40) + 10**6
    columns, names = fourier_columns(steps, [(4, 5), (8, 2), (52.18, 1)])
    assert names == ("cos1_4", "sin1_4", "cos2_4", "cos1_8", "sin1_8", "cos1_52.18", "sin1_52.18")
    waves = [(np.cos, 4), (np.sin, 4), (np.cos, 2), (np.cos, 8), (np.sin, 8), (np.cos, 52.18), (np.sin, 52.18)]
    assert_allclose(columns.T, [wave(2 * np.pi * steps / period) for wave, period in waves], atol=1e-8)


def test_fourier_terms_need_no_dates_and_replace_the_season():
    y, x = seasonal_series(), fourier_columns(np.arange(78), [(12, 2)])[0]
    by_hand = lw.AutoARIMA(season=1).fit(y, x[:72]).forecast(6, x[72:])
    assert_allclose(lw.WithCalendar(lw.AutoARIMA(), fourier={12: 2}).fit(y).forecast(6).point, by_hand.point)


def test_every_form_of_events_is_one_spec_that_can_be_stored():
    table = pl.DataFrame({"holiday": ["sale"], "ds": [datetime(2024, 11, 11)], "lower_window": [-2]})
    forms = table, {"sale": {"dates": ["2024-11-11"], "before": 2}}, [("sale", date(2024, 11, 11), 2)]
    (spec,) = {lw.WithCalendar(PLAIN, events=form) for form in forms}
    assert parse_model(model_text(spec)) == spec


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lw.WithCalendar(PLAIN, holidays="Chian"), r"Did you mean CN \(China\)"),
        (lambda: lw.WithCalendar(PLAIN, holidays="US-ZZ"), "no region 'ZZ'"),
        (lambda: lw.WithCalendar(lw.Naive(), holidays="CN"), "cannot use"),
        (lambda: lw.WithCalendar(PLAIN), "at least one of"),
        (lambda: lw.WithCalendar(PLAIN, events={"sale": ["11/11/2024"]}), "Write it like 2024-11-11"),
        (lambda: lw.WithCalendar(PLAIN, fourier={1.5: 2}), "a Fourier period"),
        (lambda: lw.WithCalendar(PLAIN, holidays="CN").fit(seasonal_series()), "need dates"),
        (lambda: fitted(noise((MONTHS - 840).astype("M8[D]")), holidays="CN"), "covers 1950 to 2100.*from 1940"),
        (lambda: fitted(sales(), holidays="IN").forecast(240), "covers 2001 to 2035.*with its forecast.*to 2045"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(lw.InputError, match=message):
        make()
