"""What the report says, checked against figures worked out apart from it."""

import html
import json
import re

import numpy as np
import polars as pl
import pytest
from support import ROOT, airline, awkward_cases, panel_frame, seasonal_series

import lagwise as lw
from lagwise.data.calendar import Calendar
from lagwise.data.days import HOUR
from lagwise.report.html import charts, record, sections, words
from lagwise.report.html.totals import choose_comparison

SALES = ROOT / "examples" / "sales.csv"


class Page:
    def __init__(self, source):
        self.source = source
        body = re.sub(r"<(script|style)\b.*?</\1>", "", source, flags=re.S)
        self.text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
        assert not re.search(r"\b(nan|inf)\b", body), "an undefined figure reached the page"

    @property
    def table(self):
        return json.loads(re.search(r'type="application/json">(.*?)</script>', self.source, re.S)[1])

    def row(self, name):
        table = self.table
        row = table["names"].index(name)
        concerns = {label for bit, label in enumerate(table["concerns"]) if table["flags"][row] >> bit & 1}
        return {title: cells[row] for title, cells in zip(table["titles"], table["cells"])} | {"concerns": concerns}


@pytest.fixture
def report(tmp_path):
    def write(subject, *arguments, **keywords):
        lw.write_report(subject, tmp_path / "report.html", *arguments, **keywords)
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return write


def test_the_headlines_agree_with_forecast_and_backtest(report):
    page = report(SALES, 12, lw.AutoETS())
    total = lw.forecast(SALES, 12, lw.AutoETS())["forecast"].sum()
    before = pl.read_csv(SALES).filter(pl.col("month") >= "2026")["units"].sum()
    assert f"next 12 months {total:,.0f} Up {total / before - 1:.1%} on a year earlier ({before:,})" in page.text
    tested = lw.backtest(SALES, lw.AutoETS(), 12, 3)
    own, naive = tested.leaderboard().iter_rows(named=True)
    assert f"{1 - own['mase'] / naive['mase']:.0%} less error" in page.text
    assert f"{own['coverage_95']:.0f}% of 108 past values fell in the 95% range" in page.text
    rows = tested.forecasts.filter(model="AutoETS", product="lights")
    miss = (rows["forecast"] - rows["actual"]).abs().sum() / rows["actual"].sum()
    assert page.row("lights")["Average miss"] == f"{miss:.1%}"
    assert lw.fit(SALES, lw.AutoETS())["lights"].explain() in page.text


def test_fits_give_the_same_report_as_their_table(report):
    assert report(lw.fit(SALES, lw.AutoETS()), 6).source == report(SALES, 6, lw.AutoETS(), threads=1).source


def test_the_total_compares_like_with_like(report):
    gappy = np.full(36, 100.0)
    gappy[25] = np.nan
    series = {"whole": np.full(36, 10.0), "gappy": gappy, "old": np.full(30, 7.0), "empty": np.full(36, np.nan)}
    new = panel_frame({"new": np.full(36, 1000.0)}).tail(2)
    page = report(pl.concat([panel_frame(series), new]), 3, lw.Naive())
    assert "next 3 months 3,330 Level with a year earlier, like for like. Covers 3 of 5 series" in page.text
    assert "230 against 230, for the 5 of 9 forecasts" in page.text
    assert "1 series whose history does not end in Dec 2022" in page.text
    assert "1 series with no forecast" in page.text
    assert [page.row("gappy")[title] for title in ("Forecast total", "A year earlier")] == ["300", ""]
    overview = page.source[page.source.index('id="overview"') : page.source.index('id="attention"')]
    assert "band" not in overview  # limits are never summed


def test_a_horizon_beyond_the_history_compares_its_first_year(report):
    page = report(panel_frame({"a": np.arange(1.0, 21)}), 18, lw.Naive())
    assert f"360 First 12 months: up {12 * 20 / sum(range(9, 21)) - 1:.1%} on a year earlier" in page.text


def test_series_that_all_end_apart_are_totalled_with_a_warning(report):
    page = report(panel_frame({f"s{n}": np.full(n, 5.0) for n in (20, 24, 30)}), 2, lw.Naive())
    assert "next 2 months 30 " in page.text
    assert "end on different dates" in page.text


@pytest.mark.parametrize(
    ("calendar", "season", "horizon", "history", "expected"),
    [
        (Calendar("month"), 12, 3, 40, (3, 12, "a year earlier")),
        (Calendar("month"), 12, 18, 40, (18, 24, "2 years earlier")),
        (Calendar("month"), 12, 18, 20, (12, 12, "a year earlier")),
        (Calendar("month"), 12, 3, 11, None),
        (Calendar("month", 12), 1, 5, 20, (5, 5, "the 5 years before")),
        (Calendar("day"), 7, 10, 400, (10, 364, "a year earlier")),
        (Calendar("day"), 7, 10, 100, (10, 14, "2 weeks earlier")),
        (Calendar("day", weekdays=range(5)), 5, 10, 300, (10, 260, "a year earlier")),
        (Calendar("day", 7), 52, 8, 60, (8, 52, "a year earlier")),
        (Calendar("microsecond", HOUR), 24, 48, 500, (48, 168, "a week earlier")),
        (Calendar(), 5, 3, 50, (3, 5, "a season earlier")),
        (Calendar(), 1, 3, 50, (3, 3, "the 3 periods before")),
    ],
)
def test_the_comparable_period(calendar, season, horizon, history, expected):
    assert choose_comparison(calendar, season, horizon, history) == expected


def test_each_fault_is_named_and_sound_series_are_left_alone(report):
    sound = seasonal_series(60)
    series = {
        "sound": sound,
        "christmas": sound * np.where(np.arange(60) % 12 == 11, 5, 1),
        "cut": np.append(sound[:-1], 3),
        "falling": np.linspace(600, 5, 60),
        "stale": sound[:50],
        "holes": np.where(np.arange(60) % 5 % 2, np.nan, sound),
        "empty": np.full(60, np.nan),
    }
    page = report(panel_frame(series), 12, lw.AutoETS())
    expected = {"cut": "Odd last value", "falling": "Below zero", "stale": "Ends early", "holes": "Many gaps"}
    for name, concern in (expected | {"empty": "No forecast"}).items():
        assert concern in page.row(name)["concerns"]
    assert "Large change" in page.row("falling")["concerns"]
    assert page.row("sound")["concerns"] == set()
    assert "Odd last value" not in page.row("christmas")["concerns"]


def test_a_poor_model_is_called_poor(report):
    page = report(SALES, 12, lw.Mean())
    assert "more error" in page.text
    assert "Beaten by naive" in page.row("bicycles")["concerns"]
    assert "Errors follow a pattern" in page.text


def test_ten_thousand_series_stay_small_and_few_are_fitted_again(report, monkeypatch):
    count, fitted, estimate = 10_000, [], lw.AutoETS.estimate
    values = np.array([seasonal_series(48, seed=i) * (1 + i) for i in range(count)])
    ids, months = np.indices(values.shape).reshape(2, -1)
    frame = pl.DataFrame(
        {"unique_id": ids, "ds": (np.datetime64("2020-01") + months).astype("M8[D]"), "y": values.flat[:]}
    )
    monkeypatch.setattr(lw.AutoETS, "estimate", lambda self, batch: fitted.append(len(batch)) or estimate(self, batch))
    page = report(frame, 12, lw.AutoETS())
    assert len(page.source.encode()) < 5e6
    assert count < sum(fitted) < 1.2 * count
    assert len(page.table["names"]) == count
    assert "random sample of 500 of the 10,000 series" in page.text
    assert f"Charts are drawn for {page.source.count('<article')} of the 10,000" in page.text


def test_past_its_limit_the_table_keeps_the_largest_and_the_doubtful(report, monkeypatch):
    monkeypatch.setattr(sections, "MOST_ROWS", 30)
    monkeypatch.setattr(record, "SAMPLE", 5)
    frame = panel_frame({f"s{i}": np.full(30, 1.0 + i) for i in range(50)} | {"stale": np.full(20, 0.1)})
    page = report(frame, 3, lw.Naive())
    assert page.table["names"] == [*(f"s{i}" for i in range(49, 20, -1)), "stale"]
    assert "leaves out 21 others" in page.text


def test_regressors(report):
    price = np.random.default_rng(0).normal(10, 2, 66)
    frame = panel_frame({"a": seasonal_series(66) - 3 * price, "b": seasonal_series(66, seed=1)})
    frame, cut = frame.with_columns(price=np.tile(price, 2)), pl.col("ds").dt.year() < 2025
    settings = {"regressors": ["price"], "future": frame.filter(~cut).drop("y").head(9)}
    page = report(frame.filter(cut), 6, lw.AutoARIMA(), **settings)
    total = lw.forecast(frame.filter(cut), 6, lw.AutoARIMA(), **settings)["forecast"].sum()
    assert f"next 6 months {total:,.0f} " in page.text
    assert "knew the true price" in page.text
    assert "The future regressors have no finite price" in page.text


def test_one_hourly_series(report):
    hours = np.datetime64("2026-03-01T00", "us") + np.arange(24 * 15) * np.timedelta64(1, "h")
    page = report(pl.DataFrame({"time": hours, "load": seasonal_series(len(hours), 24)}), 24, lw.SeasonalNaive())
    assert "Forecast of load, 16 Mar 2026 00:00 to 16 Mar 2026 23:00" in page.text
    assert "on a week earlier" in page.text
    assert "The model is seasonal naive" in page.text
    assert "band outer" in page.source


@pytest.mark.parametrize("length", [1, 2, 3, 5, 13])
def test_very_short_histories(report, length):
    frame = panel_frame({"a": seasonal_series(length), "b": seasonal_series(length, seed=1)})
    page = report(frame, 6, lw.AutoETS(), every="1mo")
    assert ("no comparable period" in page.text) == (length < 12)
    assert ("too short to test" if length == 1 else "backtest of only") in page.text
    assert "Short history" in page.row("a")["concerns"]


@pytest.mark.parametrize("case", awkward_cases())
def test_awkward_series_in_counted_steps(report, case):
    y = np.array(case["y"], float)
    frame = pl.DataFrame({"ds": np.arange(len(y)), "y": y})
    try:
        total = lw.forecast(frame, 4, lw.AutoETS())["forecast"].sum()
    except lw.InputError as error:
        with pytest.raises(lw.InputError, match=re.escape(str(error))):
            report(frame, 4, lw.AutoETS())
    else:
        assert f"next 4 periods {words.headline_number(total)} " in report(frame, 4, lw.AutoETS()).text


@pytest.mark.parametrize("unit", [1e-12, 1e160])
def test_shares_do_not_depend_on_units(report, unit):
    first, second = (
        report(panel_frame({"a": seasonal_series() * scale, "b": airline()[:72] * scale}), 6, lw.AutoETS())
        for scale in (1, unit)
    )
    assert first.table["cells"][2:] == second.table["cells"][2:]


def test_a_joint_model_without_limits(report):
    page = report(SALES, 4, lw.VAR(), levels=None, title="Plan <2027>")
    assert "Plan <2027>" in page.text
    assert "None were made" in page.text
    assert page.row("lights")["Forecast total"] == words.number(lw.forecast(SALES, 4, lw.VAR())["forecast"][-4:].sum())


def test_a_backtest(report):
    frame = panel_frame({"long": seasonal_series(), "other": seasonal_series(seed=1), "brief": seasonal_series(4)})
    tested = lw.backtest(frame, {"<b>flat": lw.Mean(), "smooth": lw.AutoETS()}, 6)
    page, board = report(tested), tested.leaderboard()
    assert "for smooth, the best of 2 models" in page.text
    for name, mase in board.select("model", "mase").rows():
        assert re.search(rf"{name.replace('lN', 'l n')} \S+% \S+% {words.number(mase)} ", page.text)
    assert "Not tested" in page.row("brief")["concerns"]


def test_a_diagnosis(report):
    diagnosis = lw.diagnose(airline(), season=12)
    page = report(diagnosis)
    assert all(step.conclusion in page.text for step in diagnosis.steps)
    assert f"{diagnosis.forecast.point.sum():,.0f} Up" in page.text
    assert "Partial autocorrelation" in page.text


def test_a_diagnosis_without_a_forecast(report):
    frame = panel_frame({"a": seasonal_series()}).with_columns(price=seasonal_series(season=5))
    assert "no forecast without the future values of price" in report(lw.diagnose(frame, regressors=["price"])).text


def test_bad_arguments_write_nothing(tmp_path):
    target, tested = tmp_path / "report.html", lw.backtest(SALES, lw.Naive(), 3)
    for message, arguments in {
        "End its name with": (SALES, tmp_path / "report.csv", 3),
        "does not exist": (SALES, tmp_path / "no" / "report.html", 3),
        "must name a file": (SALES, 12),
        "horizon must be": (SALES, target),
        "horizon cannot change a Backtest": (tested, target, 3),
        "model cannot change a Fits": (lw.fit(SALES, lw.Naive()), target, 3, lw.Mean()),
        "needs at least": (panel_frame({"a": [1.0, 2.0]}), target, 3, lw.HoltWinters()),
    }.items():
        with pytest.raises(lw.InputError, match=message):
            lw.write_report(*arguments)
    assert not list(tmp_path.iterdir())


def test_a_line_meets_its_axis_breaks_at_gaps_and_keeps_its_peaks():
    chart = charts.line_chart("", Calendar(), 5, np.array([0, 10, np.nan, 5, np.nan]))
    assert chart.up == [(100, "0"), (50, "5"), (0, "10")]
    assert chart.shapes == [("actual", "M0 1000L250 0M750 500"), ("actual dot", "M750 500h0")]
    long = np.zeros(100_000)
    long[50_001] = 10
    path = charts.line_chart("", Calendar(), len(long), long).shapes[0][1]
    assert re.search(r"L(499|500) 0L", path)
    assert len(path) < 12_000
