"""Forecasts in whole units, with a column for each period, as a workbook, and without closed days."""

import io
import zipfile

import fastexcel
import holidays
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import HERE

import lagwise as lw
from lagwise.cli.main import run

EXPORTS = HERE / "cases" / "exports"
GERMAN = ("Jan.", "Feb.", "März", "Apr.", "Mai", "Juni", "Juli", "Aug.", "Sept.", "Okt.", "Nov.", "Dez.")


@pytest.mark.parametrize(
    ("frequency", "shape"),
    [
        *(("MS", shape) for shape in ("%b-%y", "%B %Y", "%Y%m", "%m/%Y", "%Y年{t.month}月", "0%m.%Y", "{german} %Y")),
        ("ME", "%d.%m.%Y"),
        ("QS", "Q{t.quarter} FY%y"),
        ("YS", "%Y"),
        ("W-MON", "%G-W%V"),
        ("W-SAT", "%d %b %y"),
        ("D", "{t.month}/{t.day}/%Y"),
        ("D", "%a %d %b %Y"),
    ],
)
def test_wide_runs_on_in_the_labels_of_the_input(frequency, shape):
    times = pd.date_range("1995" if frequency == "YS" else "2024-03-20", periods=60, freq=frequency)
    labels = [t.strftime(shape).format(t=t, german=GERMAN[t.month - 1]) for t in times]
    rows = [["Item", *labels[:30]], ["a", *range(31, 61)], ["b", *range(130, 100, -1)]]
    table = lw.forecast(io.StringIO("\n".join(";".join(map(str, row)) for row in rows)), 30, lw.Naive(), wide=True)
    assert table.columns == ["Item", *labels[30:], "model", "note"]
    assert table[labels[30]].to_list() == [60, 101]


def test_wide_is_the_pivot_of_the_long_table():
    frame = pd.DataFrame({"unique_id": list("aaaabbb"), "ds": [1, 2, 3, 4, 1, 2, 3], "y": [1, 2, 4, 8, 3, 5, 6.5]})
    expected = lw.forecast(frame, 2, lw.Drift()).pivot(index="unique_id", columns="ds", values="forecast")
    assert_array_equal(lw.forecast(frame, 2, lw.Drift(), wide=True)[["4", "5", "6"]], expected)


@settings(deadline=None, derandomize=True, max_examples=30)
@given(st.integers(0, 1000), st.sampled_from([0.2, 3, 400]), st.integers(1, 30))
def test_whole_units_keep_every_running_total(seed, mean, horizon):
    values = np.random.default_rng(seed).poisson(mean, 60)
    frame = pl.DataFrame({"unique_id": np.repeat(list("abc"), 20), "ds": np.tile(np.arange(20), 3), "y": values})
    exact, whole = (lw.forecast(frame, horizon, lw.Mean(), whole=flag) for flag in (False, True))
    assert whole["forecast"].dtype == whole["hi_95"].dtype == pl.Int64
    totals = (table["forecast"].to_numpy().reshape(3, -1).cumsum(axis=1) for table in (whole, exact))
    assert_allclose(*totals, rtol=0, atol=0.5 + 1e-9)
    assert ((whole["lo_80"] <= whole["forecast"]) & (whole["forecast"] <= whole["hi_80"])).all()


def test_the_workbook_has_the_result_and_its_views(tmp_path):
    source, out = EXPORTS / "compact-pivot.xlsx", tmp_path / "plan.xlsx"
    assert run(["forecast", str(source), "--horizon", "3", "--model", "naive", "--whole", "--out", str(out)]) == 0
    book = fastexcel.read_excel(out)
    result, history, limits, totals, notes = (book.load_sheet(name).to_polars() for name in book.sheet_names)
    table = lw.forecast(source, 3, lw.Naive(), whole=True)
    assert result["hi_95"].to_list() == table["hi_95"].to_list()
    assert history.columns[2:] == [*pd.date_range("2026", periods=15, freq="MS").strftime("%b-%y"), "Forecast total"]
    assert history.select("Nov-26", "Dec-26", "Jan-27", "Forecast total").row(0) == (105, 106, 106, 318)
    assert limits["Jan-27"][:5].to_list() == list(table.select("hi_95", "hi_80", "forecast", "lo_80", "lo_95").row(0))
    assert totals.select("of", "Nov-26", "Mar-27").rows() == [
        (None, 752, 712),
        ("North", 325, 301),
        ("South", 427, 411),
    ]
    assert "left out 3 totals" in notes["note"][0]
    assert b'state="frozen"' in zipfile.ZipFile(out).read("xl/worksheets/sheet2.xml")
    assert lw.read(out, value="forecast", id=["group", "Row Labels"]).height == 12


def test_text_stays_text_on_every_sheet(tmp_path):
    frame = pl.DataFrame({"=1+1": ["{=2+2}", "=3+3"] * 3, "ds": [1, 1, 2, 2, 4, 4], "y": 1.5})
    lw.forecast(frame, 2, lw.Naive(), wide=True, out=tmp_path / "out.xlsx")
    package = zipfile.ZipFile(tmp_path / "out.xlsx")
    assert not any(b"<f>" in package.read(name) or b"<f " in package.read(name) for name in package.namelist())


def test_regressors_may_be_listed_with_spaces(tmp_path, capsys):
    rng = np.random.default_rng(0)
    y = np.append(rng.normal(size=28), [np.nan] * 2)
    pl.DataFrame({"ds": range(30), "y": y, "a": rng.random(30), "b": rng.random(30)}).write_csv(tmp_path / "in.csv")
    assert (
        run(
            [
                "forecast",
                "--horizon",
                "2",
                "--model",
                "Decomposable()",
                "--regressors",
                "a",
                "b",
                str(tmp_path / "in.csv"),
            ]
        )
        == 0
    )
    assert "regressors a and b" in capsys.readouterr().err


def test_holidays_that_never_had_a_row_are_not_forecast():
    table = lw.forecast(EXPORTS / "trading-days.csv", 14, lw.Decomposable(), holidays="US")
    expected = pd.bdate_range("2024-12-19", periods=14, freq="C", holidays=["2024-12-25", "2025-01-01"])
    assert table["date"].to_list() == list(expected.date)


def test_a_market_shows_its_own_holidays_and_chance_gaps_show_none():
    closed = list(holidays.financial_holidays("NYSE", years=range(2014, 2020)))
    days = pd.bdate_range("2014", "2019-12-31", freq="C", holidays=closed)
    known, weekdays = days[days < "2019"], pd.bdate_range("2014", "2018-12-31")
    gappy = weekdays.delete(np.random.default_rng(0).choice(len(weekdays) - 1, 60, replace=False))
    frame = pd.concat(
        pd.DataFrame({"unique_id": name, "ds": times, "y": 1.5}) for name, times in (("market", known), ("shop", gappy))
    )
    table = lw.forecast(frame, len(days) - len(known), lw.Naive()).set_index("unique_id")
    assert table["ds"]["market"].tolist() == days[len(known) :].tolist()
    assert table["ds"]["shop"].tolist() == pd.bdate_range("2019", periods=len(days) - len(known)).tolist()


def test_a_closed_day_needs_no_future_regressors():
    history = pd.read_csv(EXPORTS / "trading-days.csv").assign(rate=np.random.default_rng(0).random(494))
    ahead = pd.DataFrame(
        {"date": pd.bdate_range("2024-12-19", periods=6, freq="C", holidays=["2024-12-25"]), "rate": 0.5}
    )
    table = lw.forecast(history, 6, lw.Decomposable(), regressors="rate", future=ahead)
    assert table["date"].tolist() == ahead["date"].tolist() and table["forecast"].notna().all()


def test_whole_points_differ_from_those_before_overrides_only_where_overridden():
    table = pl.DataFrame({"month": ["2026-11", "2026-12"], "units": [10.4, 10.4]})
    override = pl.DataFrame({"month": ["2027-01"], "units": [20]})
    plan = lw.forecast(table, 8, lw.Naive(), overrides=override, whole=True)
    assert (plan["forecast"] - plan["before_overrides"]).to_list() == [10] + [0] * 7
