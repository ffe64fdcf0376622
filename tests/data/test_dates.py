"""Spellings of dates, and calendars, against pandas' date ranges."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lagwise import InputError
from lagwise.data.calendar import Calendar

MONTHS = pd.date_range("2022-01", periods=26, freq="MS")
QUARTERS = pd.date_range("2019-01", periods=14, freq="QS")
YEARS = pd.date_range("1990", periods=14, freq="YS")
WEEKS = pd.date_range("2020-11-02", periods=20, freq="W-MON")  # 2020 has 53
DAYS = pd.date_range("2024-02-20", periods=40)
HOURS = pd.date_range("2024-02-28", periods=60, freq="h")


def table(texts, name="when"):
    return f"{name};sales\n" + "".join(f"{text};{7 * row % 11}.5\n" for row, text in enumerate(texts))


def times_of(panel):
    return pd.DatetimeIndex(panel.calendar.times(np.arange(panel.batch.starts[0], panel.batch.ends[0])).to_list())


def written(times, shape):
    return [shape(t) if callable(shape) else t.strftime(shape).format(t=t) for t in times]


def serial(time):
    return f"{(time - pd.Timestamp('1899-12-30')) / pd.Timedelta('1D'):.11g}"


def shapes(times, *lists):
    return [(times, shape) for shapes in lists for shape in shapes.split("|")]


GERMAN = ("Jan", "Feb", "Mär", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez")
SPELLINGS = [
    *shapes(MONTHS, "%Y-%m|%Y%m|%Y.%m|%m.%Y|%m/%Y|%m/%y|%b-%y|%B %Y|%Y %b|%b%Y|%b '%y|%YM%m|%Y. {t.month}."),
    *shapes(MONTHS, "%Y年{t.month}月|%Y년 {t.month}월|%y년 %m월|%d/%m/%y|%m/%d/%Y|%y-%m-%d"),
    (MONTHS, serial),
    (MONTHS, lambda t: f"{t.year - 1911}年{t.month}月"),
    (MONTHS, lambda t: f"{t.year}.{t.month:02}".rstrip("0")),
    (MONTHS, lambda t: f"{GERMAN[t.month - 1]}. {t.year}"),
    (pd.date_range("1949-01", "1975-12", freq="MS"), "%b-%y"),
    *shapes(QUARTERS, "%YQ{t.quarter}|Q{t.quarter} %Y|%Y-q{t.quarter}|{t.quarter}Q%y|Q{t.quarter}-%y"),
    *shapes(QUARTERS, "%Y年第{t.quarter}季度|%Y년 {t.quarter}분기|%Y {t.quarter}/4|FY%y Q{t.quarter}"),
    (QUARTERS, lambda t: f"{t.year}年{'一二三四'[t.quarter - 1]}季度"),
    (QUARTERS[::2], lambda t: f"{t.year}H{t.month // 6 + 1}"),
    *shapes(YEARS, "%Y|%Y年|%Y년|FY%Y|%Y.0"),
    (YEARS, lambda t: f"{t.year}-{(t.year + 1) % 100:02}"),
    *shapes(WEEKS, "%G-W%V|%GW%V|%G-W%V-1|W%V %G|%G%V|%G年第%V周|Week %V, %G|%G-%V|%V/%G"),
    *shapes(DAYS, "%Y%m%d|%Y/{t.month}/{t.day}|%d.%m.%Y|%m-%d-%y|%d-%b-%y|%d%b%Y|%A, %B %d, %Y|%a %d %b %Y"),
    *shapes(DAYS, "{t.day}th %B %Y|%Y年{t.month}月{t.day}日|%Y년 {t.month}월 {t.day}일 (월)|%Y. %m. %d."),
    *shapes(DAYS, "%Y-%m-%dT00:00:00Z|%Y-%m-%d 00:00:00.000|２０２４-%m-%d"),
    *shapes(HOURS, "%Y-%m-%dT%H:%M|%Y-%m-%d %H:%M:%S|%d-%m-%Y %H:%M|%m/%d/%Y %I:%M:%S %p"),
    *shapes(HOURS, "%Y%m%d%H|%Y%m%d%H%M|%Y%m%dT%H%M%S|%Y年%m月%d日 %H时"),
    (HOURS, lambda t: f"{t:%Y-%m-%d} {'오전' if t.hour < 12 else '오후'} {t:%I:%M}"),
]


@pytest.mark.parametrize(("times", "shape"), SPELLINGS, ids=[written(times, shape)[1] for times, shape in SPELLINGS])
def test_spellings(times, shape, load):
    assert times_of(load(table(written(times, shape)))).tolist() == times.tolist()


@pytest.mark.parametrize("shape", [serial, lambda t: str(int(t.timestamp())), lambda t: str(int(t.timestamp() * 1000))])
def test_numbers_under_a_date_header(shape, load):
    assert times_of(load(table(written(HOURS, shape), "timestamp"))).tolist() == HOURS.tolist()


def test_integers_in_ds_count_steps(load):
    panel = load(table(range(1900, 1950, 5), "ds"))
    assert panel.calendar.times(panel.batch.ends).to_list() == [1950]
    assert panel.batch.seasons.tolist() == [0]


def test_offsets_keep_real_time_but_not_across_days(load):
    hours = pd.date_range("2024-10-26", periods=73, freq="h", tz="Europe/Berlin")
    text = table([time.isoformat() for time in hours])
    assert times_of(load(text)).tolist() == hours.tolist()
    assert load(text, every="1d", agg="count").batch.values.tolist() == [24, 25, 24]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([*written(DAYS[:10], "%Y-%m-%d"), "2024-02-30"], "Line 12, column when: '2024-02-30' is not a date"),
        ([*written(MONTHS, "%Y%m"), "202413"], "'202413' is not a date"),
        ([*written(MONTHS, "%d/%m/%Y"), "01/13/2024"], "'01/13/2024' is not a date"),
        ([*written(WEEKS, "%G-W%V"), "2021-W53"], "'2021-W53' is not a date"),
        ([*written(QUARTERS, "%YQ{t.quarter}"), "2022Q5"], "'2022Q5' is not a date"),
        ([t.strftime("%d/%m/%Y" if t.day > 12 else "%Y-%d-%m") for t in DAYS], "not written like the other dates"),
        (written(pd.date_range("2024", periods=20), "%b %d"), "may lack its year"),
        ([*written(MONTHS, "%Y-%m-%d"), "2022-03-15"], "'2022-03-15' is off the monthly calendar"),
        ([*written(DAYS, "%Y-%m-%d"), "2024-04-01 09:30"], "is off the daily calendar"),
        ([*written(MONTHS, "%Y-%m"), "2042-03"], "Line 28, column when: '2042-03' lies 217 monthly periods"),
        ([*written(pd.date_range("2024", periods=300, freq="min"), "%F %R"), "2204-01-01 05:00"], "Line 302.*2204"),
        (
            ["2024-01-03 09:12:07", "2024-01-03 11:40:55", "2024-01-05 16:01:19"],
            "no regular calendar.*--every 1d --agg sum",
        ),
        (["2024-01-01"], "only date.*--every"),
    ],
)
def test_refusals(texts, message, load):
    with pytest.raises(InputError, match=message):
        load(table(texts))


@pytest.mark.parametrize(
    ("frequency", "name", "season"),
    [
        ("s", "1-second", 60),
        ("15min", "15-minute", 96),
        ("h", "hourly", 24),
        ("D", "daily", 7),
        ("3D", "3-daily", 1),
        ("B", "business-daily", 5),
        (pd.offsets.CDay(weekmask="Sun Mon Tue Wed Thu Fri"), "6-days-a-week", 6),
        ("W-WED", "weekly", 52),
        ("2W-SUN", "2-weekly", 26),
        ("4W", "4-weekly", 13),
        ("MS", "monthly", 12),
        ("ME", "monthly", 12),
        ("BME", "monthly", 12),
        ("BMS", "monthly", 12),
        ("2MS", "2-monthly", 6),
        ("QE-NOV", "quarterly", 4),
        ("6MS", "half-yearly", 2),
        ("YE-JUN", "yearly", 1),
        ("YS", "yearly", 1),
    ],
)
@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_calendars_are_found_despite_gaps_and_run_on(frequency, name, season, zone, load):
    times = pd.date_range("1968-04-26" if "Y" in str(frequency) else "2023-11-03", periods=140, freq=frequency, tz=zone)
    times = times[times.year < 2038]
    panel = load(pd.DataFrame({"ds": times[:40].delete([3, 4, 17]), "y": 0.5}))
    calendar = Calendar(**json.loads(json.dumps(asdict(panel.calendar))))
    assert (calendar, calendar.name, calendar.season) == (panel.calendar, name, season)
    assert np.flatnonzero(np.isnan(panel.batch.values)).tolist() == [3, 4, 17]
    steps = panel.batch.starts[0] + np.arange(len(times))
    assert [t.isoformat() for t in calendar.times(steps)] == [t.isoformat() for t in times]
    assert calendar.steps(calendar.times(steps)).tolist() == steps.tolist()


def test_a_late_day_of_the_month_returns_after_february(load):
    panel = load(table(["2023-11-30", "2023-12-30", "2024-01-30"]))
    assert [panel.calendar.label(panel.batch.ends[0] + ahead) for ahead in (0, 1)] == ["2024-02-29", "2024-03-30"]


def test_steps_are_absolute_and_off_grid_times_are_refused(load):
    early, late = (load(table(written(part, "%F"))) for part in (WEEKS[:9], WEEKS[9:]))
    assert early.calendar == late.calendar and early.batch.ends == late.batch.starts
    assert early.calendar.cycles == (52.18,)
    with pytest.raises(InputError, match="2024-02-20 is not on the weekly calendar"):
        early.calendar.steps(pl.Series([DAYS[0].date()]))


@settings(deadline=None, derandomize=True, max_examples=100)
@given(
    st.dates(pd.Timestamp("1975").date(), pd.Timestamp("2015").date()),
    st.sampled_from(["D", "B", "W-FRI", "MS", "ME", "QS"]),
    st.integers(3, 40),
    st.sampled_from(
        [("%d/%m/%Y", "dmy"), ("%m/%d/%Y", "mdy"), ("%d.%m.%y", "dmy"), ("%m-%d-%y", "mdy"), ("%y/%m/%d", "ymd")]
    ),
)
def test_the_day_order_is_right_or_asked_for(load, start, frequency, count, shape):
    times = pd.date_range(start, periods=count, freq=frequency)
    try:
        panel = load(table(written(times, shape[0])))
    except InputError as error:
        assert f"--date-order {shape[1]}" in str(error)
        panel = load(table(written(times, shape[0])), date_order=shape[1])
    assert times_of(panel)[~np.isnan(panel.batch.values)].tolist() == times.tolist()
