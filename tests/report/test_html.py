"""What the report of a forecast says, checked against figures worked out apart from it."""

import re
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from report_support import GARDEN, SALES, TREE, Page, life_cycle, unpacked
from support import airline, awkward_cases, panel_frame, seasonal_series, shared_data

import lagwise as lw
from lagwise.data.calendar import Calendar
from lagwise.data.days import HOUR
from lagwise.data.ragged import Ragged
from lagwise.report.html import listing, packing, record, words
from lagwise.report.html.comparison import choose_comparison


@pytest.fixture
def report(tmp_path):
    return partial(Page.written, tmp_path)


def test_the_headlines_agree_with_forecast_and_backtest(report):
    page = report(SALES, 12, lw.AutoETS())
    total = lw.forecast(SALES, 12, lw.AutoETS())["forecast"].sum()
    before = pl.read_csv(SALES).filter(pl.col("month") >= "2026")["units"].sum()
    assert f"next 12 months {total:,.0f} 80% range" in page.text
    assert f"Up {total / before - 1:.1%} on a year earlier ({before:,})" in page.text
    tested = lw.backtest(SALES, lw.AutoETS(), 12, 3)
    assert f"{tested.leaderboard()['coverage_95'][0]:.0f}% of 108 past values fell in the 95% range" in page.text

    def miss(rows):
        return (rows["forecast"] - rows["actual"]).abs().sum() / rows["actual"].sum()

    rows = tested.forecasts.filter(model="AutoETS")
    summed = rows.group_by("month").agg(pl.sum("forecast", "actual"))
    assert f"Typical miss {miss(rows):.1%} for one series {miss(summed):.1%} for the total" in page.text
    assert page.row("lights")["Typical miss"] == pytest.approx(miss(rows.filter(product="lights")), 1e-5)
    assert lw.fit(SALES, lw.AutoETS())["lights"].explain() in page.text


def test_fits_give_the_same_report_as_their_table(report):
    assert report(lw.fit(SALES, lw.AutoETS()), 6).source == report(SALES, 6, lw.AutoETS(), threads=1).source


@pytest.mark.parametrize("together", [True, False])
def test_the_range_of_the_total_allows_for_series_that_move_together(report, together):
    """Of 16 random walks with steps of 1, the total's are 16 if they are all alike, and 4 if independent."""
    steps = np.random.default_rng(0).normal(size=(1 if together else 16, 600)) * np.ones((16, 1))
    page = report(panel_frame({f"s{i}": 500 + row.cumsum() for i, row in enumerate(steps)}), 3, lw.Naive())
    step, (low, high) = 16 if together else 4, page.row("Total")["80% range"]
    assert (high - low) / 2 == pytest.approx(1.2816 * step * np.sqrt(1 + 4 + 9), rel=0.12)
    width = page.track("Total", "95% range", "upper") - page.track("Total", "95% range")
    assert_allclose(width / 2, 1.96 * step * np.sqrt([1, 2, 3]), rtol=0.08)
    assert f"80% range: {low:,.0f} to {high:,.0f}" in page.text


def test_the_range_reaches_the_totals_own_forecast_where_the_series_disagree_with_it(report):
    """Croston's method goes on forecasting a series that has stopped, which the total's history knows better."""
    noise = np.random.default_rng(0).normal(100, 1, 96)
    page = report(panel_frame({"on": noise, "off": np.where(np.arange(96) < 20, noise, 0)}), 2, lw.Croston())
    low, high = page.row("Total")["80% range"]
    assert low < 200 < 380 < page.row("Total")["Forecast total"] < high
    assert "lower than the sum of its series" in page.text


def test_a_product_that_has_long_been_blank_is_not_in_the_total(report):
    page, table = report(life_cycle(), 12, lw.Naive()), lw.forecast(life_cycle(), 12, lw.Naive())
    total = table.filter(pl.col("unique_id") != "blank")["forecast"].sum()
    before = life_cycle().filter(pl.col("ds").dt.year() == 2025)["y"].fill_nan(0).sum()
    assert f"next 12 months {total:,.0f} " in page.text
    assert f"Down {1 - total / before:.1%} on a year earlier ({before:,.0f})" in page.text
    assert "is left out of the total" in page.flags("blank")["Ended long ago"]
    for title in ("Forecast total", "A year earlier", "Difference"):
        whole, *parts = (page.row(name)[title] or 0 for name in page.data["names"])
        assert sum(parts) == pytest.approx(whole)


def test_most_of_a_table_may_have_ended(report):
    series = {f"old{i}": np.full(20, 100.0) for i in range(3)} | {name: np.full(40, 5.0) for name in "ab"}
    assert "May 2023 to Jun 2023" in (page := report(panel_frame(series), 2, lw.Naive())).text
    assert "next 2 months 20 " in page.text


def test_attention_goes_by_what_is_at_stake_and_its_words_agree_with_the_figures(report):
    page = report(life_cycle(), 12)
    expected = {"stopped": "Ended", "empty shelf": "Out of stock", "refilled": "Was out of stock", "new": "New"}
    assert re.findall(r'<li><div><a href="#series=[^"]*">(.*?)<', page.source) == list(expected)
    for name, label in (expected | {"blank": "Ended long ago", "dead": "Ended long ago"}).items():
        assert next(iter(page.flags(name))) == label
    for name in ("new", "empty shelf"):
        assert f" {words.number(page.row(name)['Forecast total'])}" in next(iter(page.flags(name).values()))
    assert page.row("new")["Change"] is None
    assert page.flags("steady") == {}
    assert "4 of 7 series" in page.text


def test_a_daily_stock_out_is_told_from_an_off_season(report):
    days = pl.date_range(pl.date(2023, 1, 1), pl.date(2025, 11, 10), eager=True)
    summer, sales = days.dt.month().is_between(4, 10).to_numpy(), np.full(len(days), 20.0)
    sales[500:560] = sales[-5:] = 0
    frame = pl.concat(
        pl.DataFrame({"item": k, "day": days, "y": y}) for k, y in {"ices": 9.0 * summer, "milk": sales}.items()
    )
    page = report(frame, 7, lw.Mean())
    assert "nothing in the last 5 days" in page.flags("milk")["Out of stock"]
    assert not {"Out of stock", "Ended"} & set(page.flags("ices"))


@pytest.mark.parametrize("hierarchy", [None, "unique_id"])
def test_an_excluded_stock_out_is_no_end(report, hierarchy):
    frame = panel_frame({"a": np.full(36, 10.0), "b": np.full(36, 5.0)})
    out = pl.DataFrame({"unique_id": ["a"] * 3, "ds": ["2022-10", "2022-11", "2022-12"]})
    page = report(frame, 2, lw.Naive(), exclude=out, hierarchy=hierarchy)
    assert "next 2 months 30 " in page.text
    assert page.flags("a") == {"Out of stock": "You excluded the last 3 months, so the forecast rests on earlier ones."}


def test_the_total_says_what_it_leaves_out_and_what_it_estimates(report):
    gappy = np.full(36, 100.0)
    gappy[25] = np.nan
    series = {"whole": np.full(36, 10.0), "gappy": gappy, "late": np.full(35, 7.0), "empty": np.full(36, np.nan)}
    new = panel_frame({"new": np.full(36, 1000.0)}).tail(2)
    page = report(pl.concat([panel_frame(series), new]), 3, lw.Naive())
    assert "next 3 months 3,330 " in page.text
    assert "on a year earlier (330); level without new and ended series. Covers 3 of 5 series" in page.text
    assert "1 series whose history does not end in Dec 2022" in page.text
    assert "1 series with no forecast" in page.text
    assert "estimates for 1 missing value." in page.text
    assert "Ends early" in page.flags("late")


def test_a_horizon_beyond_the_history_compares_its_first_year(report):
    page = report(panel_frame({"a": np.arange(1.0, 21)}), 18, lw.Naive())
    assert f"First 12 months: up {12 * 20 / sum(range(9, 21)) - 1:.1%} on a year earlier" in page.text


def test_series_without_dates_or_a_common_length_have_no_total(report):
    frame = pl.concat(pl.DataFrame({"unique_id": f"s{n}", "ds": range(n), "y": 5.0}) for n in (20, 24, 30))
    page = report(frame, 2, lw.Naive())
    assert "There is no total" in page.text
    assert [page.row(name)["Forecast total"] for name in page.data["names"]] == [10, 10, 10]


def test_a_hierarchy_has_every_total_with_its_own_limits(report):
    options = {"model": lw.SeasonalNaive(), "hierarchy": TREE}
    page, plan = report(GARDEN, 12, **options), lw.forecast(GARDEN, 12, **options)
    year = lw.forecast(GARDEN, 12, per="horizon", **options)
    assert len(page.data["names"]) == year.height == 42
    for name, where in {"Total": {"level": "(all)"}, "north": {"level": "region", "region": "north"}}.items():
        rows, sums = plan.filter(**where), year.filter(**where)
        assert_allclose(page.track(name), rows["forecast"], atol=0.01)
        assert_allclose(page.track(name, "80% range", "upper"), rows["hi_80"], atol=0.01)
        assert_allclose(page.row(name)["80% range"], sums.select("lo_80", "hi_80").row(0), atol=0.01, rtol=1e-5)
    assert all(page.row(name)["95% range"][0] is not None for name in page.data["names"])
    assert "New" in page.flags("north / York / watering / sprinklers")
    assert "level by level" in page.text


def test_totals_over_time_whole_units_and_overrides_are_those_of_the_table(report):
    overrides = pl.DataFrame({"product": ["lights"], "month": ["2027-05"], "units": [4000]})
    options = {"model": lw.SeasonalNaive(), "per": "1q", "whole": True, "quantiles": 0.9, "overrides": overrides}
    page, table = report(SALES, 7, **options), lw.forecast(SALES, 7, **options)
    sums, lights = page.data["sums"], table.filter(product="lights")
    assert sums["labels"] == [["Q1 2027", "Q2 2027", "Q3 2027, only its first month"]]
    for title, column in {"Forecast": "forecast", "80% range": "lo_80", "90% quantile": "q_90"}.items():
        assert_allclose(page.track("lights", title, of=sums), lights[column])
    total = table.group_by("month", maintain_order=True).agg(pl.sum("forecast"))
    assert_allclose(page.track("Total", of=sums), total["forecast"])
    assert (page.track("Total", "80% range", of=sums) < total["forecast"].to_numpy()).all()
    assert f"without them it is {table['before_overrides'].sum():,}" in page.text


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
        "stale": sound[:59],
        "holes": np.where(np.arange(60) % 5 % 2, np.nan, sound),
        "empty": np.full(60, np.nan),
    }
    page = report(panel_frame(series), 12, lw.AutoETS())
    expected = {"cut": "Odd last value", "falling": "Below zero", "stale": "Ends early", "holes": "Many gaps"}
    for name, concern in (expected | {"empty": "No forecast"}).items():
        assert concern in page.flags(name)
    assert "Large change" in page.flags("falling")
    assert page.flags("sound") == {}
    assert "Odd last value" not in page.flags("christmas")


def test_a_poor_model_is_called_poor(report):
    page = report(SALES, 12, lw.Mean())
    assert "Worse than seasonal naive" in page.text
    assert "Beaten by naive" in page.flags("bicycles")
    assert "Errors follow a pattern" in page.text


def test_the_car_parts_all_open_in_a_small_file_and_their_miss_shows(report):
    path = shared_data("carparts.csv.gz")
    page, parts = report(path, 12, lw.Croston()), pl.read_csv(path, null_values="NA")
    assert len(page.source.encode()) < 2e6
    assert len(page.data["histories"]) == 1 + 2674
    assert_allclose(page.history("21026316"), parts.filter(unique_id=21026316)["y"].cast(pl.Float64).to_numpy())
    assert re.search(r'tile warn">\s*<h2>Typical miss</h2>\s*<p class="value"><b>1\d\d%', page.source)


def test_ten_thousand_series_stay_small_and_few_are_fitted_again(report, monkeypatch):
    count, fitted, estimate = 10_000, [], lw.Naive.estimate
    values = np.rint([seasonal_series(48, seed=i % 50) * (1 + i / 100) for i in range(count)])
    ids, months = np.indices(values.shape).reshape(2, -1)
    frame = pl.DataFrame(
        {"unique_id": ids, "ds": (np.datetime64("2020-01") + months).astype("M8[D]"), "y": values.flat[:]}
    )
    monkeypatch.setattr(lw.Naive, "estimate", lambda self, batch: fitted.append(len(batch)) or estimate(self, batch))
    page = report(frame, 12, lw.Naive())
    assert len(page.source.encode()) < 6e6
    assert count < sum(fitted) < 1.4 * count
    assert_allclose(page.history("4321"), values[4321])
    assert "random sample of 1,000 of the 10,000 series" in page.text


def test_past_its_limits_the_file_keeps_the_largest_and_the_doubtful(report, monkeypatch):
    monkeypatch.setattr(listing, "MOST_VALUES", 60 * (36 + 18))
    monkeypatch.setattr(record, "ALL_TESTED", 5)
    monkeypatch.setattr(record, "SAMPLE", 5)
    frame = panel_frame({f"s{i}": np.full(40, 1.0 + i) for i in range(80)} | {"stale": np.full(39, 0.1)})
    page = report(frame, 3, lw.Naive(), season=1)
    assert page.data["names"] == ["Total", *(f"s{i}" for i in range(79, 21, -1)), "stale"]
    assert "leaves out 22 others" in page.text
    assert "the last 36 months of each history" in page.text
    assert page.row("Total")["Forecast total"] == 3 * sum(range(81))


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


def test_scenarios_stand_side_by_side(report):
    price = np.random.default_rng(0).normal(10, 2, 63)
    frame = panel_frame({"a": seasonal_series(63) - 3 * price, "b": seasonal_series(63, seed=1)})
    frame, cut = frame.with_columns(price=np.tile(price, 2)), pl.col("ds").dt.year() < 2025
    ahead = frame.filter(~cut).drop("y")
    options = {"regressors": ["price"], "future": {"cheap": ahead.with_columns(price=8.0), "dear": ahead}}
    page, table = report(frame.filter(cut), 3, **options), lw.forecast(frame.filter(cut), 3, **options)
    cheap, dear = (table.filter(scenario=name)["forecast"].sum() for name in ("cheap", "dear"))
    assert f"Totals by scenario: cheap {cheap:,.0f}; dear {dear:,.0f}." in page.text
    assert_allclose(page.track("a", "Scenario dear"), table.filter(unique_id="a", scenario="dear")["forecast"], 1e-5)


def test_skipped_holidays_are_blank(report):
    days = pl.date_range(pl.date(2022, 1, 1), pl.date(2025, 12, 22), eager=True)
    days = days.filter(days.dt.to_string("%m-%d") != "12-25")
    frame = pl.concat(pl.DataFrame({"shop": name, "day": days, "y": 10.0}) for name in "ab")
    page = report(frame, 4, lw.Naive(), gaps="missing")
    assert "23 Dec 2025 to 27 Dec 2025" in page.text
    assert_allclose(page.track("Total"), [20, 20, np.nan, 20, 20])
    assert "next 4 days 80 " in page.text


def test_one_hourly_series(report):
    hours = np.datetime64("2026-03-01T00", "us") + np.arange(24 * 15) * np.timedelta64(1, "h")
    page = report(pl.DataFrame({"time": hours, "load": seasonal_series(len(hours), 24)}), 24, lw.SeasonalNaive())
    assert "Forecast of load, 16 Mar 2026 00:00 to 16 Mar 2026 23:00" in page.text
    assert "on a week earlier" in page.text
    assert "The model is seasonal naive" in page.text
    assert len(page.track("load", "95% range")) == 24


@pytest.mark.parametrize("length", [1, 2, 3, 5, 13])
def test_very_short_histories(report, length):
    frame = panel_frame({"a": seasonal_series(length), "b": seasonal_series(length, seed=1)})
    page = report(frame, 6, lw.AutoETS(), every="1mo")
    assert ("no comparable period" in page.text) == (length < 12)
    assert ("too short to test" if length == 1 else "backtest of only") in page.text
    assert "Short history" in page.flags("a")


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
        shown = report(frame, 4, lw.AutoETS()).row("y")["Forecast total"]
        assert shown == pytest.approx(total, rel=1e-5, abs=max(0.005, 1e-4 * np.nanmax(np.abs(y))))


@pytest.mark.parametrize("unit", [1e-12, 1e160])
def test_shares_do_not_depend_on_units(report, unit):
    first, second = (
        report(panel_frame({"a": seasonal_series() * scale, "b": airline()[:72] * scale}), 6, lw.AutoETS())
        for scale in (1, unit)
    )
    for title in ("Change", "Typical miss", "Seasonal naive's miss"):
        assert first.row("b")[title] == pytest.approx(second.row("b")[title], 1e-4)
    assert_allclose(first.track("Total") * unit, second.track("Total"), 1e-4)


def test_a_joint_model_without_limits(report):
    page = report(SALES, 4, lw.VAR(), levels=None, title="Plan <2027>")
    assert "Plan <2027>" in page.text
    assert "None were made" in page.text
    assert page.row("lights")["Forecast total"] == pytest.approx(
        lw.forecast(SALES, 4, lw.VAR())["forecast"][-4:].sum(), 1e-5
    )


def test_words_that_once_misled(report):
    fading = np.where(np.arange(60) < 10, 3.0, 0.0)
    page = report(
        panel_frame({"a": fading, "b": fading, "c": fading}).rename({"unique_id": "series"}), 3, lw.TSB(0.3, 0.2)
    )
    assert "3 monthly series ·" in page.text
    assert "next 3 months 0 " in page.text
    returns = report(panel_frame({"a": np.random.default_rng(0).normal(0, 0.01, 200)}), 3, lw.Mean())
    assert "their total says little" in returns.text
    assert (words.lean(-0.0003), words.change(-0.0003)) == ("level with them", "0.0%")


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


@settings(deadline=None, derandomize=True)
@given(
    rows=st.lists(st.lists(st.integers(-(10**6), 10**6) | st.none(), min_size=1, max_size=9), min_size=1, max_size=4),
    unit=st.sampled_from([1, 0.01, 1 / 3, 1e8, 1e-20, 1e200]),
)
def test_packing_keeps_gaps_whole_numbers_and_the_leading_digits(rows, unit):
    rows = [unit * np.array(row, float) for row in rows]
    for row, text in zip(rows, packing.packed_rows(Ragged.of_rows(rows))):
        assert_allclose(
            unpacked(text), row, rtol=0, atol=0 if unit in (1, 1e8) else 1e-5 * np.nanmax(abs(row), initial=0)
        )
