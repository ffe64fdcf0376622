"""What pandas, Arrow, Excel and the holidays package hand over."""

import io
import os
import subprocess
import sys
import uuid
from decimal import Decimal

import fastexcel
import holidays
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from numpy.testing import assert_allclose, assert_array_equal

import lagwise as lw
from lagwise.data.regressors import days_off
from lagwise.data.regressors.days_off import country_code, working_days
from lagwise.data.regressors.events import holiday_columns, period_days
from lagwise.data.series import as_batch
from lagwise.data.write import write_table

SUNDAYS = pd.period_range("2024-01-07", periods=8, freq="W-SAT")


def first_day(batch):
    return str(period_days(batch.calendar, batch.starts)[0].view("M8[D]")[0])


def test_a_week_knows_whether_its_date_starts_or_ends_it(load):
    days = pd.DataFrame({"ds": pd.date_range("2024-01-07", periods=56), "y": 1.5})
    weeks = pd.DataFrame({"when": SUNDAYS, "y": 1.5})
    dated = weeks.assign(when=SUNDAYS.start_time)
    starting = [
        load(days, every="1w-sun", agg="sum").batch,
        load(weeks).batch,
        load(weeks.to_parquet()).batch,
        load(weeks.set_index("when").T).batch,
        load(dated.rename(columns={"when": "WeekStart"})).batch,
        as_batch(weeks.set_index("when")["y"]),
    ]
    assert {first_day(batch) for batch in starting} == {"2024-01-07"}
    assert first_day(load(dated).batch) == "2024-01-01"
    tuesdays = pd.DataFrame({"Week ending": pd.date_range("2024-01-09", periods=8, freq="7D"), "y": 1.5})
    assert first_day(load(tuesdays).batch) == "2024-01-03"


def test_a_holiday_falls_in_its_own_week_that_starts_on_sunday():
    days = pd.date_range("2018-01-07", "2024-12-28")
    y = np.random.default_rng(0).normal(100, 1, len(days)) - 80 * days.isin(
        pd.to_datetime(["2019-03-05", "2021-08-11"])
    )
    model = lw.WithCalendar(lw.Decomposable(season=1), events={"strike": ["2019-03-05", "2021-08-11"]})
    fit = lw.fit(pd.DataFrame({"ds": days, "y": y}), model, every="1w-sun", agg="sum").at(0)
    assert fit.effects["strike"] == pytest.approx(-80, abs=6)


@pytest.mark.parametrize(
    ("country", "region", "days"),
    [
        ("GB", "ENG", ["2024-04-01", "2024-08-26"]),
        ("GB", "SCT", ["2024-08-05"]),
        ("CA", "ON", ["2024-10-14"]),
        ("DE", "BY", ["2024-05-30"]),
    ],
)
def test_a_country_has_the_days_of_its_regions(country, region, days):
    dates = pd.date_range("2020-01-01", "2023-12-31")
    off = holidays.country_holidays(country, subdiv=region, years=range(2020, 2024))
    y = np.random.default_rng(0).normal(100, 2, len(dates)) - 80 * np.array([day in off for day in dates])
    table = lw.forecast(pd.DataFrame({"ds": dates, "y": y}), 300, lw.Decomposable(), holidays=country).set_index("ds")
    assert_allclose(table["forecast"][days], 20, atol=10)


def test_easter_monday_is_no_british_working_day():
    assert np.datetime64("2024-04-01") not in working_days("GB", 2024).view("M8[D]")


def test_every_listed_region_is_accepted():
    for country in ("AU", "CH", "DE", "ES", "FR", "IT", "NZ", "PT"):
        for region in holidays.country_holidays(country).subdivisions:
            assert country_code(f"{country}-{region}".lower()) == f"{country}-{region}"
    assert country_code("UK-Northern Ireland") == "GB-NIR"


def read_both_ways(table, tmp_path, **options):
    """A Parquet file is read whole, and a folder of them in pieces."""
    pq.write_table(table if isinstance(table, pa.Table) else pa.table(table), tmp_path / "part.parquet")
    whole = lw.read(tmp_path / "part.parquet", **options)
    assert lw.read(tmp_path, **options).equals(whole)
    return whole


@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-SAT", "D", "h", "15min"])
def test_periods_in_parquet_are_read_newest_first(frequency, tmp_path):
    periods = pd.period_range("2019-11-03", periods=9, freq=frequency)
    frame = pd.DataFrame({"when": periods, "sold": np.arange(9) * 1.5})[::-1]
    for form in (frame, frame.set_index("when").rename_axis(None)):
        table = read_both_ways(form, tmp_path)
        assert table[:, 0].cast(pl.Datetime).to_list() == periods.start_time.tolist()
        assert_array_equal(table["sold"], np.arange(9) * 1.5)


def test_the_row_numbers_of_pandas_are_no_series_but_its_years_are_the_time(tmp_path):
    months = pd.DataFrame({"month": [f"2024-0{n}" for n in range(1, 6)], "sold": 2.5}, index=[7, 3, 12, 90, 41])
    assert read_both_ways(months, tmp_path).columns == ["month", "sold"]
    years = pd.DataFrame({"sold": 2.5}, index=[2019, 2020, 2021, 2023])
    assert read_both_ways(years, tmp_path)["year"].dt.year().to_list() == list(range(2019, 2024))


@pytest.mark.parametrize(("zone", "clock"), [("+05:30", "05:30"), ("GMT+08:00", "08:00"), ("-03:30", "20:30")])
def test_zones_that_are_bare_offsets_keep_their_clock(zone, clock, tmp_path, monkeypatch):
    monkeypatch.setenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "")
    monkeypatch.delenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR")  # and again after the test
    table = pa.table({"ds": pa.array(np.arange(4) * 3600_000_000, pa.timestamp("us", zone)), "y": [1.0, 2, 3, 4]})
    read = read_both_ways(table, tmp_path)
    assert read["ds"].dt.strftime("%H:%M")[0] == clock and lw.read(table).equals(read)


@pytest.mark.parametrize("keys", [[uuid.UUID(int=n * 7**40) for n in (1, 2)], [Decimal(2**60), Decimal(2**60 + 1)]])
def test_uuid_and_decimal_ids_stay_apart(keys, tmp_path):
    frame = pd.DataFrame({"item_id": keys * 3, "ds": [1, 1, 2, 2, 3, 3], "y": np.arange(6.0)})
    expected = list(map(str, keys))
    assert list(map(str, read_both_ways(frame, tmp_path)["item_id"][::3])) == expected
    assert list(map(str, lw.forecast(frame, 1, lw.Naive())["item_id"])) == expected
    lw.forecast(tmp_path / "part.parquet", 1, lw.Naive(), out=tmp_path / "out.xlsx")
    assert fastexcel.read_excel(tmp_path / "out.xlsx").load_sheet(0).to_polars()["item_id"].to_list() == expected


def workbook(rows, left=0):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        sheet, stamp = book.add_worksheet(), book.add_format({"num_format": "yyyy-mm-dd hh:mm"})
        for place, row in enumerate(rows):
            sheet.write_row(place, left, row)
            if isinstance(row[0], float):
                sheet.write_number(place, left, row[0], stamp)
    return file.getvalue()


@pytest.mark.parametrize("left", [0, 2])
def test_formulas_that_were_never_calculated_are_no_zeros(load, left):
    rows = [["month", "a", "b"], *([f"2024-0{n}", 3 * n, 2 * n + 5] for n in range(1, 7))]
    totals = [[*row, "=B2+C2" if place else "Total"] for place, row in enumerate(rows)]
    assert len(load(workbook(totals, left))) == 2
    rows[3][2] = "=B4*2"
    with pytest.raises(lw.InputError, match=r"cell [CE]4 .* never calculated"):
        load(workbook(rows, left))


def test_hours_that_a_spreadsheet_adds_up_stay_on_the_hour(load):
    serials = np.cumsum([45292.0, *[1 / 24] * 6000]).tolist()
    data = workbook([["time", "load"], *([serial, n + 0.5] for n, serial in enumerate(serials))])
    for panel in (load(data), load(data, every="1h", agg="sum")):
        assert panel.calendar.name == "hourly"
        assert_array_equal(panel.batch.values, np.arange(6001) + 0.5)


@pytest.mark.parametrize(
    ("encoding", "header", "names"),
    [
        ("cp1250", "Sklep;Miesiąc;Sprzedaż", ["Gdańsk", "Wrocław", "Łódź"]),
        ("cp1250", "store;month;sales", ["Plzeň", "Třebíč", "České Budějovice"]),
        ("cp1251", "store;month;sales", ["Казань", "Москва", "Самара"]),
        ("cp1254", "Mağaza;Ay;Satış", ["Eskişehir", "Muğla", "İzmir"]),
        ("cp1252", "Filiale;Monat;Umsatz", ["Düsseldorf", "Gießen", "Köln"]),
        ("cp1252", "store;month;sales", ["Besançon", "Orléans", "Sète"]),
        ("cp1252", "store;month;sales", ["A Coruña", "Málaga", "São Paulo"]),
        ("cp1252", "store;month;sales", ["Tromsø", "Ålesund", "Århus"]),
    ],
)
def test_the_windows_code_pages(load, encoding, header, names):
    rows = [f"{name};2024-{month:02};{month * 7}" for name in names for month in range(1, 13)]
    assert load("\n".join([header, *rows]).encode(encoding)).ids.to_series().to_list() == names


def test_a_redirected_diagnosis_survives_a_western_code_page(tmp_path):
    values = np.random.default_rng(0).normal(50, 5, 30)
    pl.DataFrame({"ds": range(30), "销量": values}).write_csv(tmp_path / "in.csv")
    command = [sys.executable, "-m", "lagwise", "diagnose", tmp_path / "in.csv"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)
    assert "销量" in done.stdout.decode()


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".xlsx"])
def test_a_full_disk_is_named_and_spares_the_old_file(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    frame, path = pl.DataFrame({"y": np.random.default_rng(0).random(4000)}), tmp_path / f"out{suffix}"
    path.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(lw.InputError, match=r"Cannot write .*disk has room"):
            write_table(frame, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "old" and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("names_its_version", [True, False])
def test_a_store_outlives_a_holiday_that_is_renamed(tmp_path, monkeypatch, names_its_version):
    dates = pd.date_range("2020-01-01", "2023-12-20")
    y = np.random.default_rng(0).normal(100, 1, len(dates)) - 70 * ((dates.month == 12) & (dates.day == 25))
    listed = days_off._year

    def under_old_names(*arguments):
        return tuple((name.replace("Christmas Day", "Yule"), day) for name, day in listed(*arguments))

    with monkeypatch.context() as old:
        old.setattr(days_off, "_year", under_old_names)
        old.setattr(holidays, "__version__", "0.1")
        if not names_its_version:  # as format 1 does not
            old.setattr(lw.Decomposable, "learnt_version", "")
        holiday_columns.cache_clear()
        lw.fit(pd.DataFrame({"ds": dates, "y": y}), lw.Decomposable(holidays="DE")).save(tmp_path / "s.lagwise")
    holiday_columns.cache_clear()
    days_off._regional.cache_clear()
    with pytest.warns(UserWarning, match="fitted again"):
        assert_allclose(lw.load(tmp_path / "s.lagwise").forecast(6)["forecast"][3:], [100, 30, 100], atol=4)


def test_sundays_are_no_holidays_in_any_version(monkeypatch):
    monkeypatch.setattr(days_off, "_package_calendar", lambda code, **options: with_sundays(options["years"]))

    def with_sundays(year):
        calendar = holidays.country_holidays("SE", years=year, language="en_US")
        calendar.update(dict.fromkeys(pd.date_range(str(year), periods=52, freq="W-SUN").date, "Sunday"))
        return calendar

    assert 10 < len(days_off._year.__wrapped__("SE", 2024, True)) < 20
