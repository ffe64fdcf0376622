"""What the reports of a backtest, stock levels, a score and a diagnosis say."""

import re
from functools import partial

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from report_support import GARDEN, SALES, TREE, Page, life_cycle, unpacked
from support import airline, panel_frame, seasonal_series

import lagwise as lw


@pytest.fixture
def report(tmp_path):
    return partial(Page.written, tmp_path)


def walks(count, length=60):
    steps = np.random.default_rng(0).normal(size=(count, length))
    return panel_frame({f"s{i}": 100 + row.cumsum() for i, row in enumerate(steps)})


def test_a_clear_winner_is_named_with_its_lead_and_its_test(report):
    tested = lw.backtest(walks(30), {"<b>flat": lw.Mean(), "last": lw.Naive()}, 3)
    page, (first, second, _) = report(tested), tested.leaderboard().iter_rows(named=True)
    assert "last wins, and its lead is unlikely to be chance" in page.text
    assert f"It has {1 - first['mase'] / second['mase']:.0%} less error than the runner-up" in page.text
    assert f"({tested.compare('last', second['model']).p_text})" in page.text
    for name, mase in tested.leaderboard().select("model", "mase").rows():
        assert re.search(rf"{name.replace('lN', 'l n')} \S+% \S+% {mase:.3f} ", page.text)


def test_a_lead_that_could_be_chance_is_no_win(report):
    tested = lw.backtest(walks(12), [lw.Naive(), lw.Drift()], 1, 6)
    assert (test := tested.compare("Naive", "Drift")).p_value > 0.05
    assert "leads, but that could be chance" in (page := report(tested)).text
    assert f"could well give such a lead ({test.p_text})" in page.text


def test_seasonal_naive_can_win_and_every_model_is_drawn(report):
    models = {f"m{i}": lw.Drift() if i % 2 else lw.Mean() for i in range(11)}
    page = report(lw.backtest(SALES, models, 12))
    assert re.search(r"Backtest of units.*? Seasonal naive (wins|leads)", page.text)
    assert "No model that was tried beats simply repeating the past" in page.text
    assert "best of" not in page.text
    layers = page.charts[0]["layers"]
    assert {layer["name"] for layer in layers} == {*models, "Seasonal naive"}
    assert len({layer["style"] for layer in layers}) == 12


@pytest.mark.parametrize(
    ("models", "windows", "said"),
    [
        (["naive", "mean"], 2, "too little evidence"),
        (["naive", "mean"], 8, "Over 8 test windows"),
        ({"a": "naive", "b": "naive"}, 8, "a and b tie"),
        (["seasonal-naive"], 3, "Only seasonal naive"),
    ],
)
def test_the_verdict_on_one_series(report, models, windows, said):
    assert said in report(lw.backtest(walks(1), models, 2, windows)).text


@pytest.mark.parametrize(("step", "drawn"), [(None, [0, 1, 2]), (2, [0, 2]), (6, [0, 1, 2])])
def test_a_series_shows_its_tests_where_they_happened(report, step, drawn):
    frame = pl.concat([walks(2), panel_frame({"brief": seasonal_series(4)})])
    tested = lw.backtest(frame, lw.Drift(), 4, step=step)
    page, rows = report(tested), tested.forecasts.filter(model="Drift", unique_id="s1")
    rows, track = rows.filter((pl.int_range(12) // 4).is_in(drawn)), page.track("s1", "Drift")
    assert_allclose(track[~np.isnan(track)], rows["forecast"], 1e-5)
    row = page.data["names"].index("s1")
    happened = page.history("s1")[page.data["origins"][row] - page.data["starts"][row] :]
    assert_allclose(happened[~np.isnan(track)], rows["actual"], 1e-5)
    assert "Not tested" in page.flags("brief")


def test_a_backtest_of_a_hierarchy_by_quarter(report):
    tested = lw.backtest(GARDEN, lw.Naive(), 6, 2, hierarchy=TREE, per="1q")
    page, rows = report(tested), tested.forecasts.filter(model="Naive", level="(all)")
    track = page.track("Total", "Actual total")
    assert_allclose(track[~np.isnan(track)], rows["actual"])
    miss = (rows["forecast"] - rows["actual"]).abs().sum() / rows["actual"].sum()
    assert f"{miss:.0%} for the total In totals by quarter" in page.text
    assert f"Total 1 {miss:.1%}" in page.text


def test_stock_levels_are_those_of_the_table_and_add_up(report):
    options = {"lead_time": 1.5, "review": 1, "fill_rate": 98, "hierarchy": TREE, "model": lw.SeasonalNaive()}
    page, table = report(GARDEN, **options), lw.stock(GARDEN, **options)
    assert f"Reorder points, in total {table['reorder_point'].sum():,.0f} " in page.text
    assert f"Demand over 2.5 months {table['demand'].sum():,.0f} " in page.text
    assert "At each review, order enough" in page.text
    assert "98% share of demand met from stock" in page.text
    north = table.filter(region="north")
    assert page.row("north")["Safety stock"] == pytest.approx(north["safety_stock"].sum(), abs=0.01)
    assert page.row(" / ".join(north.row(0)[:4]))["Reorder point"] == pytest.approx(north["reorder_point"][0], abs=0.01)


def test_stock_for_an_ended_product_is_not_in_the_total(report):
    frame = life_cycle().with_columns(lead=pl.when(unique_id="new").then(3).otherwise(1))
    page, table = report(frame, model="naive", lead_time="lead"), lw.stock(frame, "lead", model="naive")
    assert f"in total {table.filter(pl.col('unique_id') != 'blank')['reorder_point'].sum():,.0f} " in page.text
    assert "to cover 1 to 3 months" in page.text
    assert page.row("new")["Months covered"] == 3


def plan_at(month, horizon, **options):
    sales = pl.read_csv(GARDEN, try_parse_dates=True).filter(pl.col("month") < pl.date(2026, month, 1))
    return lw.forecast(sales, horizon, lw.SeasonalNaive(), **options)


def test_a_score_is_that_of_the_table_and_owns_up_to_what_was_not_forecast(report):
    plan = plan_at(7, 6, hierarchy=TREE)
    page, levels = report(plan, actuals=GARDEN), lw.score(plan, GARDEN)
    total, series = levels.row(0, named=True), levels.row(-1, named=True)
    assert f"Actual total {total['actual']:,.0f} Forecast: {total['forecast']:,.0f}" in page.text
    assert f"no forecast account for {total['actual'] - series['actual']:,.0f}." in page.text
    assert f"{series['error']:.0f}% for one series {total['error']:.0f}% for the total" in page.text
    assert_allclose(page.track("Total", "80% range"), plan.filter(level="(all)")["lo_80"], atol=0.01)


def test_a_score_of_several_forecasts_charts_the_latest_and_flags_a_bad_override(report):
    ids = {"region": "north", "store": "York", "category": "tools", "product": "shears"}
    override = pl.DataFrame(ids | {"month": "2026-12", "units": 900})
    plans = [plan_at(7, 9), plan_at(11, 2, overrides=override)]
    page, name = report(plans, actuals=GARDEN), " / ".join(ids.values())
    assert page.track(name)[5] == 900
    assert {"Too high", "Override hurt"} <= set(page.flags(name))
    assert page.row("Total")["Actual"] == lw.score(plans, GARDEN)["actual"].item()
    assert "Overrides raised the typical miss" in page.text


def test_a_score_of_one_series_by_quarter(report):
    frame = panel_frame({"a": seasonal_series(48)}).drop("unique_id")
    page = report(lw.forecast(frame.head(42), 6, lw.Naive(), per="1q"), actuals=frame)
    assert_allclose(page.track("y", "Actual total")[2::3], frame["y"][42:].to_numpy().reshape(2, 3).sum(1), 1e-5)


def test_a_diagnosis(report):
    diagnosis = lw.diagnose(airline(), season=12)
    page = report(diagnosis)
    assert all(step.conclusion in page.text for step in diagnosis.steps)
    assert f"{diagnosis.forecast.point.sum():,.0f} 80% range" in page.text
    charts = {chart["title"]: chart for chart in page.charts}
    assert charts["Partial autocorrelation (PACF), by lag"]["season"] == 12
    assert_allclose(
        unpacked(charts["The winner against the series"]["layers"][1]["values"]), diagnosis.fit.fitted, 1e-5
    )
    assert "Standard error" in page.text
    assert not re.search(r"lo_80|std error|ADF p ", page.text)


def test_a_diagnosis_without_a_forecast(report):
    frame = panel_frame({"a": seasonal_series()}).with_columns(price=seasonal_series(season=5))
    assert "no forecast without the future values of price" in report(lw.diagnose(frame, regressors=["price"])).text


def test_arguments_of_another_kind_of_report_are_refused(report):
    with pytest.raises(lw.InputError, match="Stock levels have no horizon"):
        report(SALES, 12, lead_time=2)
    with pytest.raises(lw.InputError, match="horizon cannot change saved forecasts"):
        report(plan_at(7, 6), 12, actuals=GARDEN)


def test_a_backtest_in_which_no_model_made_a_forecast(report):
    frame = panel_frame({"a": np.append(np.inf, np.arange(20.0))})
    assert "No model could be scored" in report(lw.backtest(frame, lw.Naive(), 2)).text
