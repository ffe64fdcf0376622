"""Workbooks as planners keep them and downloads as publishers write them, and the hints that their refusals give."""

import io
import json
import re
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import HERE

import lagwise as lw
from lagwise.data.regressors.events import period_days

EXPORTS = HERE / "cases" / "exports"
CASES = [json.loads(line) for line in (EXPORTS / "expected.jsonl").read_text().splitlines()]
MONTHS = pd.date_range("2023-01", periods=24, freq="MS")
SALES = np.random.default_rng(0).integers(100, 900, 400)


def text(*rows):
    return "\n".join(";".join(map(str, row)) for row in rows) + "\n"


def series(labels, values=SALES, names=("when", "sold")):
    return text(names, *zip(labels, values))


def ahead(panel, count=2):
    return [panel.calendar.label(panel.batch.ends[0] + step) for step in range(count)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_export(case):
    try:
        table = lw.forecast(EXPORTS / case["file"], 2, lw.Naive(), **case["options"])
    except lw.InputError as error:
        assert case["refusal"] and re.search(case["refusal"], str(error))
        return
    times = table[:, table.columns.index("forecast") - 1]
    assert table.height // 2 in case["series"]
    assert all(str(time).startswith(start) for time, start in zip(times, case["next"]))
    assert case["last"] is None or table["forecast"][::2].sum() == pytest.approx(case["last"])


def hinted(error):
    """Each set of options that a message offers."""
    for hint in re.findall(r'(?:--[a-z-]+ (?:"[^"]*"|(?!or\b|and\b|such\b)[0-9a-z]+) ?)+', str(error)):
        words = shlex.split(hint)
        options = {flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2])}
        yield options | ({"id": options["id"].split(",")} if "id" in options else {})


FISCAL = text(
    ["FY", *pd.date_range("2023-04", periods=12, freq="MS").strftime("%b")],
    ["FY24", *SALES[:12]],
    ["FY25", *SALES[12:24]],
)
LUMPY = series(MONTHS.strftime("%F"), [500 if n % 4 == 3 or not n else "" for n in range(24)])


@pytest.mark.parametrize(
    ("data", "outcomes"),
    [
        (EXPORTS / "blanks-mean-no-sale.xlsx", [(3, "2027-01-01", 0), (3, "2027-01-01", 42)]),
        (EXPORTS / "one-stray-saturday.csv", [(1, "2024-12-27", 0), (1, "2024-12-27", 0)]),
        (EXPORTS / "two-measures-unnamed.xlsx", [(4, "2027-01-01", 0)]),
        (FISCAL, [(1, "2025-04-01", 0), (1, "2026-04-01", 0)]),
        (LUMPY, [(1, "2025-01-01", 0), (1, "2025-01-01", 17)]),
    ],
    ids=["wide blanks", "stray Saturday", "measures", "fiscal year", "long blanks"],
)
def test_each_hint_leads_to_a_right_result(load, data, outcomes):
    """An outcome is the number of series, the first period ahead, and the number of missing values."""
    with pytest.raises(lw.InputError) as refusal:
        load(data)
    panels = [load(data, **options) for options in hinted(refusal.value)]
    assert [(len(p), ahead(p)[0], np.isnan(p.batch.values).sum()) for p in panels] == outcomes


@pytest.mark.parametrize(
    ("shape", "count", "following"),
    [
        ("FY{y} P{p:02}", 12, "FY26 P01"),
        ("20{y}-P{p}", 13, "2026-P1"),
        ("P{p:02}/20{y}", 13, "P01/2026"),
        ("FY20{y}/{n} Period {p}", 12, "FY2026/27 Period 1"),
        ("20{y}-{n} Q{p}", 4, "2026-27 Q1"),
        ("{p:03}.20{y}", 13, "001.2026"),
        ("{p:03}.20{y}", 12, "2026-01-01"),
        ("20{y}{p:03}", 12, "2026-01-01"),
        ("20{y}-T{p}", 4, "2026-01-01"),
        ("{p}. Quartal 20{y}", 4, "2026-01-01"),
        ("20{y}-S{p}", 2, "2026-01-01"),
    ],
)
def test_numbered_periods_run_on_in_their_own_words(load, shape, count, following):
    labels = [shape.format(y=y, n=y + 1, p=p) for y in (23, 24, 25) for p in range(1, count + 1)]
    for data in (series(labels, names=("period", "sold")), text(["item", *labels], ["a", *SALES[: len(labels)]])):
        panel = load(data)
        assert (ahead(panel)[0], panel.batch.seasons[0]) == (following, count)
        assert_array_equal(panel.batch.values, SALES[: len(labels)])


def test_a_store_of_numbered_periods_takes_new_rows(tmp_path):
    lw.fit(EXPORTS / "13-fiscal-periods.xlsx", lw.SeasonalNaive()).save(tmp_path / "s.lagwise")
    new = io.StringIO("SKU,Period,Qty\nA,FY26 P11,1\nA,FY26 P12,2\nA,FY26 P13,3\n")
    table = lw.load(tmp_path / "s.lagwise").update(new).forecast(13)
    assert table.select("Period", "forecast").row(-1) == ("FY27 P13", 3)


@pytest.mark.parametrize(
    ("names", "rows", "following"),
    [
        (("Fiscal year", "Period"), [(y, p) for y in (2023, 2024) for p in range(1, 14)], "2025 P01"),
        (("Jahr", "Tag im Jahr"), [(2023 + d // 365, d % 365 + 1) for d in range(400)], "2024-02-05"),
        (
            ("FY", "Month"),
            [(f"{m.year}-{m.year - 1999}", f"{m + pd.DateOffset(months=6):%b}") for m in MONTHS],
            "2025-07-01",
        ),
        (("Year", "Month"), [(m.year if m.month == 1 else "", f"{m:%B}") for m in MONTHS], "2025-01-01"),
        (
            ("Calendar Year/Week",),
            [(f"{w:%V.%G}",) for w in pd.date_range("2020-11-02", periods=30, freq="7D")],
            "2021-05-31",
        ),
    ],
)
def test_times_in_parts(load, names, rows, following):
    panel = load(text([*names, "sold"], *([*row, value] for row, value in zip(rows, SALES))))
    assert ahead(panel)[0] == following
    assert_array_equal(panel.batch.values, SALES[: len(rows)])


def test_a_pivot_that_lists_years_quarters_and_months_down_one_column(load):
    rows = []
    for place, month in enumerate(MONTHS):
        if month.month == 1:
            rows.append([month.year, SALES[place : place + 12].sum()])
        if month.month % 3 == 1:
            rows.append([f"Qtr{month.quarter}", SALES[place : place + 3].sum()])
        rows.append([f"{month:%b}", SALES[place]])
    panel = load(text(["Row Labels", "Sum of Qty"], *rows, ["Grand Total", SALES[:24].sum()]))
    assert_array_equal(panel.batch.values, SALES[:24])


def retail(variation, weeks):
    """The ends of fiscal periods, from pandas' years of 52 or 53 weeks."""
    years = pd.date_range("2014", periods=14, freq=pd.offsets.FY5253(weekday=5, startingMonth=1, variation=variation))
    inner = [start + pd.Timedelta(weeks=int(week)) for start in years[:-1] for week in np.cumsum(weeks)[:-1]]
    return pd.DatetimeIndex(sorted([*inner, *years[1:]]))


SHOP = pd.offsets.CustomBusinessHour(start="08:00", end="19:00", weekmask="Mon Tue Wed Thu Fri Sat")
HALF_HOURS = pd.date_range("2024-03-04", periods=48 * 40, freq="30min", tz="Europe/London")


@pytest.mark.parametrize(
    ("times", "known", "season"),
    [
        (pd.date_range("2022", periods=80, freq="SMS"), 50, 24),
        (pd.date_range("2022", periods=80, freq="SME"), 50, 24),
        (pd.date_range("2020", periods=80, freq="WOM-3FRI"), 50, 12),
        (pd.date_range("2020", periods=80, freq="LWOM-FRI"), 50, 12),
        (retail("nearest", [4, 5, 4] * 4), 70, 12),
        (retail("last", [4, 4, 5] * 4), 70, 12),
        (retail("nearest", [4] * 13), 70, 13),
        (pd.date_range("2024-03-04 09:00", periods=300, freq="bh"), 100, 8),
        (pd.date_range("2024-03-04 08:00", periods=300, freq=SHOP), 200, 11),
        (HALF_HOURS[(HALF_HOURS.hour >= 9) & (HALF_HOURS.hour < 14)], 100, 10),
    ],
    ids=lambda value: str(value.freqstr) if isinstance(value, pd.DatetimeIndex) else "",
)
def test_uneven_calendars_run_on_as_pandas_does(times, known, season, tmp_path):
    lw.fit(pd.DataFrame({"ds": times[:known], "y": SALES[:known]}), lw.Naive()).save(tmp_path / "s.lagwise")
    fits = lw.load(tmp_path / "s.lagwise")
    assert fits.panel.calendar.season == season
    assert fits.forecast(len(times) - known)["ds"].tolist() == times[known:].tolist()


def test_fiscal_periods_know_their_days(load):
    panel = load(pd.DataFrame({"ds": retail("nearest", [4, 5, 4] * 4)[:60], "y": 1.5}))
    first, after = period_days(panel.calendar, panel.batch.starts[0] + np.arange(60))
    assert (after - first)[:3].tolist() == [28, 35, 28] and (first[1:] == after[:-1]).all()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["12.5 p", ": c", "13 be", "14*", "15 (r)", "[c]", "(D)", "16[x]"], [12.5, None, 13, 14, 15, None, None, 16]),
        (["<1", "(Z)", "x", "3.5", "4p", "k.A.", "…", "7"], [0.5, 0, None, 3.5, 4, None, None, 7]),
        (["1 pc", "1,200.5 pcs", "0", "8 PCS", "9", "10 pcs"], [1, 1200.5, 0, 8, 9, 10]),
        (["12,5 m³", "13 m³", "14 m³"], [12.5, 13, 14]),
        (["103件", "107件", "99件"], [103, 107, 99]),
        ([120, 2400, -9999, 800, 950], [120, 2400, None, 800, 950]),
        ([316.2, -99.99, 317.5, 330.1], [316.2, None, 317.5, 330.1]),
        ([40, -99, 160, 75, -20], [40, -99, 160, 75, -20]),
    ],
)
def test_flags_marks_units_and_codes(cells, numbers):
    assert lw.read(io.StringIO(series(MONTHS.strftime("%F"), cells)), gaps="missing")["sold"].to_list() == numbers


@pytest.mark.parametrize("cells", [["12 kg", "13 kg", "2 t", "9 kg"], ["1.2k", "1.4k", "950", "1.1k"]])
def test_two_units_in_one_series_are_refused(load, cells):
    with pytest.raises(lw.InputError, match=r"Line 4.*one unit"):
        load(series(MONTHS.strftime("%F"), cells))


def test_each_series_may_have_its_own_unit(load):
    rows = ([name, *(f"{value} {unit}" for value in SALES[:24])] for name, unit in (("a", "EA"), ("b", "KG")))
    assert_array_equal(load(text(["item", *MONTHS.strftime("%b-%y")], *rows)).batch.values, np.tile(SALES[:24], 2))


@pytest.mark.parametrize("header", ["year month co2\n", "# year month co2\n"])
def test_long_comments_over_aligned_columns(load, header):
    rows = "".join(f"{month.year}  {month.month:2}  {value}.5\n" for month, value in zip(MONTHS, SALES))
    data = "# A note, with commas; and 3 numbers\n" * 150 + header + rows
    assert_array_equal(load(data).batch.values, SALES[:24] + 0.5)
    with pytest.raises(lw.InputError, match="Line 152"):
        load(data.replace(f"{SALES[0]}.5", "oops"))


def test_a_series_is_not_lost_with_the_longer_periods(load):
    rows = [["a", f"{month:%Y-%m}", 5.5] for month in MONTHS] + [["b", year, 66.5] for year in (2023, 2024)]
    with pytest.raises(lw.InputError, match="series b has only longer periods"):
        load(text(["item", "when", "sold"], *rows))


@pytest.mark.parametrize("streamed", [False, True])
def test_future_regressors_may_be_the_last_rows(streamed, tmp_path, monkeypatch):
    monkeypatch.setattr("lagwise.data.reading.buckets.LEAST_ROWS", 100 if streamed else 10**6)
    one = pl.read_csv(EXPORTS / "future-rows-in-file.csv").with_columns(
        promo=pl.col("promo").replace_strict({0: None, 1: "flyer"})
    )
    stores = [one.with_columns(store=pl.lit(name)) for name in "abc"]
    pl.concat([*stores, one[-8:].with_columns(store=pl.lit("new"))]).write_parquet(tmp_path / "in.parquet")
    lw.forecast(tmp_path / "in.parquet", 8, lw.ARIMA(order=(0, 0, 0)), regressors="promo", out=tmp_path / "out.parquet")
    table = pl.read_parquet(tmp_path / "out.parquet")
    assert str(table["date"][0]) == "2024-12-30" and table["forecast"].null_count() == 8
    assert_allclose(table["forecast"][:3], [200, 200, 350], atol=15)


def test_blank_days_to_come_do_not_spoil_the_last_month(load):
    days = pd.date_range("2024-01-01", "2024-12-31")
    panel = load(pd.DataFrame({"ds": days, "y": np.where(days < "2024-10-30", 1, np.nan)}), every="1mo", agg="sum")
    assert ahead(panel)[0] == "2024-10-01"


def test_order_lines_need_only_the_value_and_the_period(load, tmp_path):
    lines = pd.read_csv(EXPORTS / "order-lines.csv", parse_dates=["Order Date"])
    lines["Ship Date"] = lines["Order Date"] + pd.to_timedelta(lines["Row ID"] % 5, "D")
    expected = lines.pivot_table("Sales", lines["Order Date"].dt.to_period("M"), "Category", "sum", fill_value=0)
    for data in (lines, lines.rename(columns={"Order ID": "Numer"})):
        assert_allclose(load(data, value="Sales", every="1mo").batch.values, expected.to_numpy().T.ravel())
    assert lw.fit(lines, lw.Naive(), value="Sales", every="1mo").reading.agg == "sum"
    with pytest.raises(lw.InputError, match="--agg"):
        load(lines.rename(columns={"Sales": "Unit price"}), value="Unit price", every="1mo")
    rng = np.random.default_rng(0)
    crowded = lines.assign(
        City=[f"c{n}x" for n in rng.integers(0, 30, 500)], Mode=rng.choice(["air", "sea", "road"], 500)
    )
    with pytest.raises(lw.InputError, match="a few rows each") as refusal:
        load(crowded, value="Sales", every="1mo")
    assert [len(load(crowded, value="Sales", every="1mo", **hint)) for hint in hinted(refusal.value)] == [3, 1]
