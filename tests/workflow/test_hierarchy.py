from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planning_support import IDS, TREE, assert_adds_up, months, shops, until
from polars.testing import assert_frame_equal

import lagwise as lw
from lagwise.workflow.totals.reconcile import METHODS

BOTTOM = pl.col("level") == "region/store/product"
GRAND = pl.col("level") == "(all)"


def test_every_total_has_rows_that_name_their_level():
    plan = lw.forecast(shops(), 3, hierarchy=TREE)
    assert plan.columns[:6] == [*IDS, "level", "month", "forecast"]
    counts = dict(plan.group_by("level").agg(pl.len() // 3).rows())
    assert counts == {
        "(all)": 1,
        "region": 2,
        "product": 2,
        "region/product": 4,
        "region/store": 5,
        "region/store/product": 10,
    }
    assert plan.filter(GRAND).select(IDS).unique().rows() == [("(all)",) * 3]
    assert plan.select(((pl.col("lo_80") < pl.col("forecast")) & (pl.col("forecast") < pl.col("hi_80"))).all()).item()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["auto", "theta"])
def test_points_add_up(method, model):
    assert_adds_up(lw.forecast(shops(), 6, model, hierarchy=TREE, reconcile=method))


def dense(rows, plan, model):
    """The summing matrix, and every node's own history, forecasts and residuals."""
    nodes, series = (
        plan.select(IDS).unique(maintain_order=True).rows(),
        plan.filter(BOTTOM).select(IDS).unique(maintain_order=True),
    )
    sums = np.array([[all(a in (b, "(all)") for a, b in zip(node, one)) for one in series.rows()] for node in nodes])
    history = sums @ np.array([rows.filter(**ids)["units"].to_numpy() for ids in series.rows(named=True)])
    fits = [model.fit(y) for y in history]
    residuals = np.array([y - fit.fitted for y, fit in zip(history, fits)])
    return sums * 1.0, history, np.array([fit.forecast(4).point for fit in fits]), residuals


def shrunk_covariance(residuals):
    count = residuals.shape[1]
    covariance = residuals @ residuals.T / count
    units = residuals / np.sqrt(np.diag(covariance))[:, None]
    products = units[:, None] * units[None]
    off = ~np.eye(len(units), dtype=bool)
    share = (products.var(axis=2, ddof=1) / count)[off].sum() / (products.mean(axis=2)[off] ** 2).sum()
    assert 0 < share < 1
    return share * np.diag(np.diag(covariance)) + (1 - share) * covariance


@pytest.mark.parametrize("method", METHODS[1:])
def test_named_methods_agree_with_the_dense_formula(method):
    rows, model = shops(), lw.Theta(season=12)
    plan = lw.forecast(rows, 4, model, hierarchy=TREE, reconcile=method)
    sums, history, base, residuals = dense(rows, plan, model)
    residuals = residuals[:, np.isfinite(residuals).all(axis=0)]
    if method == "bottom-up":
        expected = sums @ base[-10:]
    elif method == "top-down":
        expected = sums @ np.outer(history[-10:].mean(axis=1) / history[0].mean(), base[0])
    else:
        weights = {
            "ols": np.eye(len(sums)),
            "structural": np.diag(sums.sum(axis=1)),
            "wls": np.diag(np.mean(residuals**2, axis=1)),
            "mint": shrunk_covariance(residuals),
        }[method]
        left = sums.T @ np.linalg.inv(weights)
        expected = sums @ np.linalg.solve(left @ sums, left @ base)
    assert np.abs(expected - base).max() > 0.01
    np.testing.assert_allclose(plan["forecast"].to_numpy().reshape(-1, 4), expected, rtol=1e-6)


@given(st.integers(0, 10_000), st.sampled_from(METHODS))
def test_sparse_ragged_tables_add_up_and_stay_positive(seed, method):
    rng, rows = np.random.default_rng(seed), shops(30)
    units = rng.poisson(np.repeat(rng.lognormal(-1, 2, 10), 30)) * 1.0
    step = np.tile(np.arange(30), 10)
    kept = (step >= np.repeat(rng.integers(0, 25, 10) * rng.integers(0, 2, 10), 30)) & (rng.random(300) > 0.05)
    plan = lw.forecast(rows.with_columns(units=units).filter(kept), 5, hierarchy=TREE, reconcile=method, gaps="missing")
    assert_adds_up(plan)
    assert plan.select("forecast", "lo_95").min_horizontal().min() >= 0
    assert plan["month"].n_unique() == 5


def test_an_ended_series_is_zero_and_its_totals_go_on():
    rows = shops().filter((pl.col("store") != "Faro") | (pl.col("month") < date(2023, 1, 1)))
    plan = lw.forecast(rows, 4, hierarchy=TREE)
    assert_adds_up(plan)
    faro = plan.filter(store="Faro")
    assert faro["month"].min() == date(2025, 1, 1)
    assert faro["hi_95"].max() == 0
    assert "ended" in faro.filter(BOTTOM)["note"][0]


def test_a_total_of_series_with_no_forecast_has_none():
    plan = lw.forecast(shops().with_columns(units=pl.when(pl.col("store") != "Faro").then("units")), 2, hierarchy=TREE)
    assert plan.filter(pl.col("forecast").is_null())["store"].to_list() == ["Faro"] * 6
    assert "leaves out 2 rows" in plan.filter(GRAND)["note"][0]


def test_a_gap_in_one_series_is_no_dip_in_its_total():
    rows = shops()
    last_june = (pl.col("region") == "south") & (pl.col("month") == date(2024, 6, 1))
    whole, gappy = (
        lw.forecast(table, 6, "seasonal-naive", hierarchy=TREE, reconcile="top-down").filter(GRAND)["forecast"]
        for table in (rows, rows.with_columns(units=pl.when(~last_june).then("units")))
    )
    np.testing.assert_allclose(gappy, whole, rtol=0.1)


def test_limits_of_a_total_allow_for_series_that_move_together():
    widths = []
    for together in (True, False):
        noise = np.random.default_rng(0).normal(0, 10, (10, 60))
        rows = shops().with_columns(units=200 + (noise[[0] * 10] if together else noise).ravel())
        total = lw.forecast(rows, 1, "mean", hierarchy=TREE).filter(GRAND)
        widths.append((total["hi_80"] - total["lo_80"]).item() / 2 / 1.2816)
    np.testing.assert_allclose(widths, [100, 10 * np.sqrt(10)], rtol=0.2)


def test_regressors_reach_the_totals():
    rows, rng = shops(), np.random.default_rng(1)
    rows = rows.with_columns(promo=np.tile(rng.random(60) < 0.25, 10) * 1)
    rows = rows.with_columns(pl.col("units") * (1 + pl.col("promo")))
    future = rows.select(IDS).unique().join(pl.DataFrame({"month": months(2, "2025-01")}), how="cross")
    off, on = (
        lw.forecast(
            rows, 2, hierarchy=TREE, reconcile="top-down", regressors=["promo"], future=future.with_columns(promo=flag)
        ).filter(GRAND)["forecast"]
        for flag in (0, 1)
    )
    np.testing.assert_allclose(on / off, 2, rtol=0.1)


def garden(seed):
    """With a new product whose only five months are a winter's, and what it went on to sell."""
    rng, season = np.random.default_rng(seed), np.array([2, 3, 6, 12, 18, 20, 18, 14, 8, 4, 3, 2]) / 10
    sales = {name: size * np.resize(season, 72) for name, size in {"hose": 300, "rake": 120, "new": 200}.items()}
    sales["boots"] = 500 * np.resize(np.roll(season, 6), 72)
    frames = [
        pl.DataFrame(
            {"group": "winter" if name == "boots" else "garden", "product": name, "month": months(72)}
        ).with_columns(units=level * rng.normal(1, 0.06, 72))[57 * (name == "new") : 62]
        for name, level in sales.items()
    ]
    return pl.concat(frames), sales["new"][65:68].sum()


def summer(plan):
    return plan.filter(pl.col("month").dt.month().is_between(6, 8), product="new")["forecast"].sum()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("model", ["auto", "auto-ets"])
def test_a_new_product_borrows_its_groups_season(seed, model):
    rows, truth = garden(seed)
    plan = lw.forecast(rows, 10, model, hierarchy="group/product")
    assert summer(plan) == pytest.approx(truth, rel=0.2)
    assert "borrowed" in plan.filter(product="new")["note"][0]
    assert summer(lw.forecast(rows, 10, model)) < 0.6 * truth


def test_like_names_a_model_product():
    rows, truth = garden(0)
    assert summer(lw.forecast(rows.drop("group"), 10, like={"new": "rake"})) == pytest.approx(truth, rel=0.2)


def test_a_successor_with_no_rows_takes_over():
    rows = garden(0)[0].drop("group").filter(pl.col("product") != "new")
    plan = lw.forecast(rows, 10, like="new=hose", ends="hose=2025-02")
    assert summer(plan) == pytest.approx(300 * 5.2, rel=0.1)
    assert plan.filter(product="hose")["forecast"].max() == 0


@pytest.mark.parametrize("first_month", [date(2024, 10, 1), date(2025, 3, 1)])
def test_a_successor_is_not_counted_twice_in_its_total(first_month):
    rows = garden(0)[0].filter(pl.col("product") != "new")
    renamed = (pl.col("product") == "hose") & (pl.col("month") >= first_month)
    later = rows.with_columns(product=pl.when(renamed).then(pl.lit("new")).otherwise("product"))
    plan = lw.forecast(later, 10, hierarchy="group/product", like="new=hose", ends="hose=2025-02")
    assert summer(plan) == pytest.approx(300 * 5.2, rel=0.12)


def test_row_order_and_threads_change_nothing():
    rows = shops()
    shuffled = lw.forecast(rows.sample(fraction=1, shuffle=True, seed=0), 4, hierarchy=TREE, threads=2)
    assert_frame_equal(shuffled, lw.forecast(rows, 4, hierarchy=TREE, threads=1), check_exact=True)


def test_whole_units_add_up():
    plan = lw.forecast(shops(), 5, hierarchy=TREE, whole=True)
    assert plan["forecast"].dtype.is_integer()
    assert_adds_up(plan)


def test_a_store_keeps_its_hierarchy(tmp_path):
    rows, path = shops(), tmp_path / "fits.lagwise"
    lw.fit(until(rows, 2024, 9), hierarchy=TREE).save(path)
    lw.update(path, rows.filter(pl.col("month") > date(2024, 9, 1)))
    assert_frame_equal(lw.load(path).forecast(4), lw.forecast(rows, 4, hierarchy=TREE))


def test_parquet_to_a_file_gives_the_same_plan(tmp_path):
    shops().write_parquet(tmp_path / "in.parquet")
    written = lw.forecast(tmp_path / "in.parquet", 4, hierarchy=TREE, out=tmp_path / "out.parquet")
    assert_frame_equal(pl.read_parquet(written.path), lw.forecast(shops(), 4, hierarchy=TREE))


@pytest.mark.parametrize("refit", [True, False])
def test_a_backtest_scores_each_level_as_the_plan_was_then(refit):
    rows = shops().filter((pl.col("store") != "Faro") | (pl.col("month") > date(2024, 8, 1)))
    test = lw.backtest(rows, "auto", 4, 2, hierarchy=TREE, refit=refit)
    for cutoff in (date(2024, 4, 1), date(2024, 8, 1)):
        then = lw.forecast(rows.filter(pl.col("month") <= cutoff), 4, hierarchy=TREE).filter(GRAND)
        made = test.forecasts.filter(GRAND, model="Auto", cutoff=cutoff)
        np.testing.assert_allclose(made["forecast"], then["forecast"], rtol=0.02)
    actual = rows.group_by("month").agg(pl.col("units").sum()).sort("month")["units"][-8:]
    points = test.forecasts.filter(GRAND, model="Auto")
    np.testing.assert_allclose(points["actual"], actual)
    board = test.leaderboard("level")
    assert board.height == 12
    assert board.filter(GRAND, model="Auto")["mae"].item() == pytest.approx((points["forecast"] - actual).abs().mean())


def test_reports_count_each_sale_once(tmp_path):
    lw.write_report(shops(), tmp_path / "plan.html", 4, hierarchy=TREE)
    lw.write_report(lw.backtest(shops(), "auto", 4, 1, hierarchy=TREE), tmp_path / "test.html")
    for name in ("plan.html", "test.html"):
        assert "10 series" in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (pl.col("region"), {"hierarchy": "region/shop"}, "shop"),
        (pl.col("region"), {"hierarchy": "region//store"}, "Cannot read the hierarchy"),
        (pl.col("region"), {"hierarchy": TREE, "reconcile": "best"}, "bottom-up"),
        (pl.col("region"), {"reconcile": "ols"}, "--hierarchy too"),
        (pl.col("region"), {"hierarchy": TREE, "like": "spade=fork"}, "no series called 'fork'"),
        (pl.col("region"), {"heirarchy": TREE}, "Did you mean hierarchy"),
        (
            pl.when(store="Bari", product="hose").then(pl.lit("north")).otherwise("region"),
            {"hierarchy": TREE},
            "Bari.*north.*south.*Give each store one region",
        ),
    ],
)
def test_bad_input_names_the_cause(change, options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.forecast(shops().with_columns(region=change), 3, **options)
