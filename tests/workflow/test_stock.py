import numpy as np
import polars as pl
import pytest
from planning_support import TREE, shops
from polars.testing import assert_frame_equal
from scipy.optimize import brentq
from scipy.stats import norm, poisson
from support import panel_frame

import lagwise as lw


def table(values):
    count, length = values.shape
    days = np.tile(np.datetime64("2024-01-01") + np.arange(length), count)
    return pl.DataFrame(
        {"sku": np.repeat([f"s{i:03}" for i in range(count)], length), "day": days, "units": values.ravel()}
    )


STEADY = table(np.random.default_rng(0).normal(100, 20, (1, 3000)))


def test_steady_demand_gives_the_textbook_safety_stock():
    levels = lw.stock(STEADY, lead_time=4, service=95, review=5, model="mean")
    assert levels.columns == ["sku", "demand", "safety_stock", "reorder_point", "note"]
    assert levels["demand"].item() == pytest.approx(9 * STEADY["units"].mean())
    assert levels["safety_stock"].item() == pytest.approx(norm.ppf(0.95) * 20 * 3, rel=0.06)


def test_a_fill_rate_follows_the_normal_loss_function():
    def shortage(stock, periods):
        z = (stock - 100 * periods) / (spread := 20 * np.sqrt(periods))
        return spread * (norm.pdf(z) - z * norm.sf(z))

    expected = brentq(lambda stock: shortage(stock, 9) - shortage(stock, 4) - 0.01 * 500, 800, 1200)
    levels = lw.stock(STEADY, 4, fill_rate=99, review=5, model="mean")
    assert levels["reorder_point"].item() == pytest.approx(expected, abs=10)


@pytest.mark.parametrize("rate", [0.1, 0.5, 3])
def test_sporadic_demand_gets_whole_units_that_meet_the_service(rate):
    points = lw.stock(table(np.random.default_rng(1).poisson(rate, (60, 400))), 14, 90)["reorder_point"].to_numpy()
    assert (points % 1 == 0).all()
    assert poisson.cdf(points, 14 * rate).mean() > 0.87
    assert poisson.cdf(points - 1, 14 * rate).mean() < 0.95


def test_settings_may_be_columns():
    rows = table(np.random.default_rng(2).poisson(20, (2, 200)))
    first = pl.col("sku") == "s000"
    listed = rows.with_columns(lead=pl.when(first).then(2.5).otherwise(7), aim=pl.when(first).then(90).otherwise(99))
    levels = lw.stock(listed, "lead", "aim")
    for place, settings in enumerate([(2.5, 90), (7, 99)]):
        alone = lw.stock(rows, *settings).row(place)
        assert levels.row(place)[1:4] == pytest.approx(alone[1:4], abs=2)
    assert levels["demand"].to_list() == pytest.approx([50, 140], rel=0.1)


def test_saved_fits_give_the_same_levels():
    assert_frame_equal(lw.stock(lw.fit(shops()), 2), lw.stock(shops(), 2))


def test_demand_follows_the_plan():
    plan = lw.forecast(shops(), 2, hierarchy=TREE, per="horizon").filter(level="region/store/product")
    np.testing.assert_allclose(lw.stock(shops(), 2, hierarchy=TREE)["demand"], plan["forecast"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lead_time": 0}, "--lead-time must be a number of periods above zero"),
        ({"lead_time": "lead"}, "0 for .*Rome"),
        ({"lead_time": "wait"}, "wait"),
        ({"lead_time": 2, "service": 0.95}, "such as 95"),
        ({"lead_time": 2, "service": 95, "fill_rate": 98}, "not both"),
    ],
)
def test_bad_input_names_the_cause(settings, message):
    with pytest.raises(lw.InputError, match=message):
        lw.stock(shops().with_columns(lead=(pl.col("store") != "Rome") * 2), value="units", **settings)


def test_a_fill_rate_stocks_no_boom_for_a_first_sale_and_nothing_for_a_dead_product():
    rows = panel_frame({"first": np.r_[np.zeros(53), 6], "dead": np.r_[[100.0, 90, 110] * 14, np.zeros(12)]})
    dead, first = lw.stock(rows, 2, fill_rate=98).sort("unique_id")["reorder_point"]
    assert 6 <= first <= 42
    assert str(dead) == "0.0"
