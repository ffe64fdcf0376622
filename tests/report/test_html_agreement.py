"""A page's figures and words agree with each other, and with the table that is written."""

import re
from functools import partial

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from report_support import GARDEN, TREE, Page, life_cycle
from support import panel_frame, seasonal_series

import lagwise as lw


@pytest.fixture
def report(tmp_path):
    return partial(Page.written, tmp_path)


def test_the_tile_counts_the_flags_as_the_chips_do(report):
    page = report(life_cycle(), 12, lw.Naive())
    chips = re.search(r"in the table\. (.*?) Not counted: Ended long ago 2 ", page.text)[1]
    counts = [(label.strip(), int(count)) for label, count in re.findall(r"(\D+) (\d+)", chips)]
    assert [count for _, count in counts] == sorted((count for _, count in counts), reverse=True)
    assert "Commonest reasons: {} ({}) and {} ({}).".format(*counts[0], *counts[1]) in page.text


def test_the_notes_account_for_every_ended_series_and_for_the_tables_sum(report):
    page, table = report(life_cycle(), 10, lw.Mean()), lw.forecast(life_cycle(), 10, lw.Mean())
    sums = dict(table.group_by("unique_id").agg(pl.sum("forecast")).rows())
    assert "Left out of the total: 1 series that ended" in page.text
    assert f"the series' forecasts come to {sum(sums.values()):,.0f}." in page.text
    assert f"Still in the total: {sums['dead'] + sums['stopped']:,.0f} for 2 series flagged as ended" in page.text
    assert f"still has a forecast of {sums['stopped']:,.0f}; if it is gone" in page.flags("stopped")["Ended"]

    settled = report(life_cycle(), 12, lw.Naive())
    assert "Still in the total" not in settled.text
    assert settled.flags("stopped")["Ended"].endswith("Its forecast comes to 0.")


def test_a_small_total_with_an_override_is_reported_and_explains_its_large_change(report):
    frame = panel_frame({"a": np.full(36, 2.5), "b": np.full(36, 1.0)})
    overrides = pl.DataFrame({"unique_id": ["a"], "ds": ["2023-01"], "y": [20.0]})
    page = report(frame, 3, lw.Naive(), overrides=overrides)
    assert "without them it is 10.5." in page.text
    said = "The forecast for the next 3 months comes to 25 with your overrides, against 7.50 a year earlier."
    assert page.flags("a")["Large change"] == said


def test_the_range_over_one_period_is_that_periods(report):
    frame = panel_frame({name: seasonal_series(48, seed=seed) for seed, name in enumerate("ab")})
    page = report(frame, 1, lw.Naive())
    for name in ("a", "Total"):
        sides = [page.track(name, "80% range", side)[0] for side in ("values", "upper")]
        assert_allclose(page.row(name)["80% range"], sides, rtol=1e-5)


def test_a_range_over_the_horizon_goes_below_zero_where_the_tables_does(report):
    frame = panel_frame({"a": np.tile([1.0, 90.0, 40.0, 2.0], 12), "b": seasonal_series(48)})
    summed = lw.forecast(frame, 6, lw.Naive(), per="horizon").filter(unique_id="a")
    assert summed["lo_80"].item() < 0
    assert_allclose(report(frame, 6, lw.Naive()).row("a")["80% range"], summed.select("lo_80", "hi_80").row(0), 1e-3)


def test_a_hierarchy_says_how_often_the_totals_range_held(report):
    page = report(GARDEN, 12, lw.Naive(), hierarchy=TREE)
    held = page.row("Total")["95% range held"]
    assert f"The total's 95% range held {held:.0%}." in page.text


def test_a_lone_rate_is_averaged_and_a_lone_count_is_summed(report):
    rate = report(panel_frame({"rate": np.append(np.full(35, 1.25), 1.5)}), 4, lw.Naive())
    assert "Average, next 4 months 1.50 " in rate.text
    assert "Up 20.0% on a year earlier (1.25). The sum is 6." in rate.text
    low, high = rate.row("rate")["80% range"]
    assert f"80% range: {low / 4:.2f} to {high / 4:.2f}" in rate.text
    assert "Total, next 4 months 12 " in report(panel_frame({"sold": np.full(36, 3.0)}), 4, lw.Naive()).text


def test_a_lone_series_is_not_set_against_others(report):
    page = report(panel_frame({"a": np.append(seasonal_series(47), np.nan)}), 3, lw.Naive(), origin="2023-12")
    assert page.flags("a")["Ends early"] == "Its last value is for Nov 2023, while the table runs to Dec 2023."
    assert "One monthly series" in page.text
    assert "at stake" not in page.text


def test_a_backtest_says_when_its_two_measures_disagree(report):
    """Drift wins on the one large series, and loses on the small seasonal ones."""
    series = {f"s{seed}": seasonal_series(60, seed=seed) for seed in range(3)}
    series["large"] = 1e4 * np.arange(1.0, 61)
    page = report(lw.backtest(panel_frame(series), lw.Drift(), 6))
    assert "The figures for Drift, which seasonal naive beats on MASE" in page.text
    assert re.search(r"Better than seasonal naive \(\S+\)\. By MASE, .*? it is behind\.", page.text)
    assert "It is ahead in 3 series, and behind in 1." in page.text
    assert "and seasonal naive by only" in page.flags("s0")["Beaten by naive"]


def test_a_name_that_is_cut_short_shows_it(report):
    page = report(panel_frame({"x" * 400: np.full(24, 2.0), "y": np.full(24, 1.0)}), 2, lw.Naive())
    assert page.data["names"][1] == "x" * 300 + "…"


@pytest.mark.parametrize("options", [{"horizon": 3}, {"lead_time": 3}])
@pytest.mark.parametrize("hierarchy", [None, "unique_id"])
def test_a_table_in_which_every_series_ended_or_failed(report, options, hierarchy):
    old, young = np.where(np.arange(48) < 24, seasonal_series(48), np.nan), np.where(np.arange(48) > 44, 5.0, np.nan)
    with pytest.raises(lw.InputError, match=r"ended or failed\. For young: .*needs a whole season"):
        report(panel_frame({"old": old, "young": young}), model=lw.SeasonalNaive(), hierarchy=hierarchy, **options)
