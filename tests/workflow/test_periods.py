from datetime import date

import numpy as np
import polars as pl
import pytest
from planning_support import TREE, assert_adds_up, months, shops, until
from polars.testing import assert_frame_equal
from scipy.stats import norm

import lagwise as lw


def days(count, first="2024-01-01", every=1, seed=0):
    times = np.datetime64(first) + every * np.arange(count)
    return pl.DataFrame({"day": times, "units": np.random.default_rng(seed).normal(100, 10, count)})


def test_quarters_sum_the_months():
    by_month, by_quarter = (lw.forecast(shops(), 12, per=per) for per in (None, "1q"))
    assert by_quarter["month"][:4].to_list() == [date(2025, month, 1) for month in (1, 4, 7, 10)]
    np.testing.assert_allclose(by_quarter["forecast"], by_month["forecast"].to_numpy().reshape(-1, 3).sum(axis=1))
    assert by_quarter["periods"].unique().to_list() == [3]


def test_a_random_walks_total_has_the_textbook_limits():
    rows = days(300).with_columns(pl.col("units").sub(100).cum_sum())
    step = lw.forecast(rows, 1, "naive")
    total = lw.forecast(rows, 10, "naive", per="horizon")
    ratio = (total["hi_80"] - total["lo_80"]) / (step["hi_80"] - step["lo_80"])
    assert ratio.item() == pytest.approx(np.sqrt(np.sum(np.arange(1, 11) ** 2)), rel=0.08)


def test_a_period_under_way_includes_its_actual_values():
    rows = days(70)  # to 10 March
    daily, monthly = (lw.forecast(rows, 30, "mean", per=per) for per in (None, "1mo"))
    assert monthly["day"].to_list() == [date(2024, 3, 1), date(2024, 4, 1)]
    assert monthly["forecast"][0] == pytest.approx(rows["units"][60:].sum() + daily["forecast"][:21].sum())
    assert "includes 10 actual values" in monthly["note"][0]
    assert "9 of its 30" in monthly["note"][1]
    assert monthly["periods"].to_list() == [31, 9]


def test_a_week_belongs_to_the_month_that_holds_most_of_it():
    plan = lw.forecast(days(52, "2023-01-02", 7), 13, "mean", per="1mo")  # from Monday 1 January 2024
    assert plan["periods"].to_list() == [4, 5, 4]


def test_totals_across_time_and_series_add_up():
    rows = until(shops(), 2024, 7).filter((pl.col("store") != "Rome") | (pl.col("month") != date(2024, 5, 1)))
    plan = lw.forecast(rows, 17, gaps="missing", hierarchy=TREE, per="1y")
    assert plan["month"].unique().to_list() == [date(2024, 1, 1), date(2025, 1, 1)]
    assert_adds_up(plan)
    assert "includes 6 actual values, and estimates 1" in plan.filter(store="Rome", product="hose")["note"][0]
    assert (plan["lo_80"] < plan["forecast"]).all()


def test_quantiles_add_columns():
    plan = lw.forecast(days(200), 2, "naive", levels=80, quantiles=(0.5, 0.975))
    assert plan.columns[1:6] == ["forecast", "lo_80", "hi_80", "q_50", "q_97.5"]
    spread = (plan["hi_80"] - plan["forecast"]) / norm.ppf(0.9)
    np.testing.assert_allclose(plan["q_97.5"], plan["forecast"] + norm.ppf(0.975) * spread)


def test_a_series_totals_do_not_depend_on_its_neighbours():
    rows = shops()
    alone = lw.forecast(rows.filter(store="Rome"), 6, per="1q", id=["region", "store", "product"])
    assert_frame_equal(alone, lw.forecast(rows, 6, per="1q").filter(store="Rome"), check_exact=True)


def test_a_backtest_scores_the_totals():
    rows = shops().filter(store="Rome", product="hose").select("month", "units")
    test = lw.backtest(rows, "mean", 6, 2, per="1q")
    made = test.forecasts.filter(model="Mean")
    np.testing.assert_allclose(made["actual"], rows["units"][-12:].to_numpy().reshape(4, 3).sum(axis=1))
    np.testing.assert_allclose(made["forecast"][:2], 3 * rows["units"][:48].mean())
    assert test.leaderboard("horizon")["step"].to_list() == [3, 3, 6, 6]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"per": "1w"}, "shorter than"), ({"per": "soon"}, "not a period"), ({"quantiles": 95}, "between 0 and 1")],
)
def test_bad_input_names_the_cause(options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.forecast(pl.DataFrame({"month": months(30), "units": np.arange(30)}), 3, **options)
