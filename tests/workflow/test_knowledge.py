from datetime import date

import numpy as np
import polars as pl
import pytest
from planning_support import IDS, TREE, assert_adds_up, months, shops, until
from polars.testing import assert_frame_equal

import lagwise as lw

LOCKDOWN = pl.col("month").is_between(date(2024, 3, 1), date(2024, 6, 1))
ROME = pl.col("store") == "Rome"


def assert_same_numbers(left, right):
    assert_frame_equal(left.drop("note"), right.drop("note"))


def with_units(condition, value):
    return shops().with_columns(units=pl.when(condition).then(value).otherwise("units"))


@pytest.mark.parametrize("dates", ["2024-03..2024-06", "2024-03,2024-04..2024-06", "Mar 2024..Jun 2024"])
def test_excluded_dates_count_as_missing(dates):
    plan = lw.forecast(with_units(LOCKDOWN, 1), 6, exclude=dates)
    assert_same_numbers(plan, lw.forecast(with_units(LOCKDOWN, None), 6))
    assert plan["note"].unique().to_list() == ["4 values are excluded."]


@pytest.mark.parametrize("form", ["numbers", "words", "dates", "ranges"])
def test_a_column_or_a_table_excludes_some_series_periods(form):
    rows, exclude = with_units(LOCKDOWN & ROME, 0), "closed"
    if form == "numbers":
        rows = rows.with_columns(closed=(LOCKDOWN & ROME).cast(pl.Int64))
    elif form == "words":
        rows = rows.with_columns(closed=pl.when(LOCKDOWN & ROME).then(pl.lit("yes")).otherwise(pl.lit("no")))
    elif form == "dates":
        exclude = rows.filter(LOCKDOWN & ROME).select(*IDS, "month")
    else:
        exclude = pl.DataFrame({"store": ["Rome"], "from": [date(2024, 3, 1)], "to": [date(2024, 6, 30)]})
    assert_same_numbers(lw.forecast(rows, 6, exclude=exclude), lw.forecast(with_units(LOCKDOWN & ROME, None), 6))


def test_a_store_goes_on_excluding(tmp_path):
    rows, path = with_units(LOCKDOWN & ROME, 0).with_columns(closed=(LOCKDOWN & ROME) * 1), tmp_path / "fits.lagwise"
    lw.fit(until(rows, 2024, 4), exclude="closed").save(path)
    lw.update(path, rows.filter(pl.col("month") > date(2024, 4, 1)))
    assert_same_numbers(lw.load(path).forecast(6), lw.forecast(rows, 6, exclude="closed"))


def test_a_backtest_does_not_score_excluded_periods():
    test = lw.backtest(with_units(LOCKDOWN, 1), "auto", 6, 2, exclude="2024-03..2024-06")
    assert test.leaderboard()["points"].to_list() == [80, 80]


def test_bounds_hold_points_limits_and_totals():
    rows = pl.DataFrame({"month": months(40), "share": np.linspace(40, 98, 40) + np.sin(np.arange(40))})
    assert lw.forecast(rows, 12, "drift")["forecast"].max() > 100
    plan = lw.forecast(rows, 12, "drift", bounds=(0, 100))
    assert plan["forecast"].max() == plan["hi_95"].max() == 100
    assert lw.forecast(rows, 12, "drift", bounds=(None, 100), per="horizon")["hi_95"].item() <= 1200


@pytest.mark.parametrize("ends", ["rake=2025-02", pl.DataFrame({"product": ["rake"], "last": [date(2025, 2, 1)]})])
def test_a_product_is_zero_after_its_end_and_totals_follow(ends):
    plan = lw.forecast(shops(), 4, hierarchy=TREE, ends=ends)
    assert_adds_up(plan)
    rake = plan.filter(product="rake")
    assert ((rake["hi_95"] == 0) == (rake["month"] > date(2025, 2, 1))).all()


def overrides(*rows):
    return pl.DataFrame(rows, [*IDS, "month", "units"], orient="row")


def test_totals_follow_an_override():
    plan = lw.forecast(shops(), 3, hierarchy=TREE, overrides=overrides(("south", "Rome", "hose", "2025-02", 900)))
    assert_adds_up(plan)
    changed = plan.filter((pl.col("forecast") - pl.col("before_overrides")).abs() > 1e-9)
    assert changed.height == 6
    assert changed.filter(store="Rome", product="hose")["forecast"].item() == 900
    assert_frame_equal(
        plan.select(forecast="before_overrides"), lw.forecast(shops(), 3, hierarchy=TREE).select("forecast")
    )


def test_an_override_of_a_total_is_shared_in_proportion():
    given = overrides(("south", "(all)", "(all)", "2025-01", 2000), ("south", "Rome", "hose", "2025-01", 100))
    plan = lw.forecast(shops(), 1, hierarchy=TREE, overrides=given)
    assert_adds_up(plan)
    assert plan.filter(level="region", region="south")["forecast"].item() == pytest.approx(2000)
    others = plan.filter(pl.col("forecast") != 100, level="region/store/product", region="south")
    ratios = others["forecast"] / others["before_overrides"]
    assert len(ratios) == 5
    np.testing.assert_allclose(ratios, ratios[0])


def test_an_override_outside_the_horizon_is_noted_and_changes_nothing():
    rows = [("south", "Rome", "hose", month, 900) for month in ("2024-02", "2025-02", "2026-02")]
    given = overrides(*rows, ("north", "(all)", "(all)", "2025-04", 900))
    plan = lw.forecast(shops(), 3, lw.Naive(), hierarchy=TREE, overrides=given)
    inside = lw.forecast(shops(), 3, lw.Naive(), hierarchy=TREE, overrides=given[1])
    assert_frame_equal(plan.drop("note"), inside.drop("note"))
    assert plan["note"].drop_nulls().unique(maintain_order=True).to_list() == [
        "Overrides outside the periods forecast are not used: 2025-04-01.",
        "Overridden. Overrides outside the periods forecast are not used: 2024-02-01 and 2026-02-01.",
    ]


def test_whole_units_before_overrides_are_the_plan_without_them():
    given = overrides(("south", "Rome", "hose", "2025-02", 900))
    plan = lw.forecast(shops(), 6, lw.Drift(), hierarchy=TREE, overrides=given, whole=True)
    plain = lw.forecast(shops(), 6, lw.Drift(), hierarchy=TREE, whole=True)
    assert plan["before_overrides"].to_list() == plain["forecast"].to_list()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_overrides_may_have_their_months_across_the_top(suffix, tmp_path):
    cells = {"Jan-25": [None, 70.5], "Feb-25": [900, None], "Mar-25": [None, None], "Q1 2025": [900.0, 70.5]}
    across = pl.DataFrame({"Region": "south", "Store": "Rome", "Product": ["hose", "rake"], **cells, "Why": "fair"})
    path = tmp_path / f"overrides{suffix}"
    across.write_csv(path) if suffix == ".csv" else across.write_excel(path)
    down = overrides(("south", "Rome", "rake", "2025-01", 70.5), ("south", "Rome", "hose", "2025-02", 900.0))
    expected = lw.forecast(shops(), 3, lw.Naive(), overrides=down)
    for given in (across, path):
        assert_frame_equal(lw.forecast(shops(), 3, lw.Naive(), overrides=given), expected)


def test_knowledge_can_be_added_to_a_store_without_rows(tmp_path):
    lw.fit(shops(), hierarchy=TREE).save(path := tmp_path / "fits.lagwise")
    given = overrides(("south", "Rome", "hose", "2025-02", 900))
    lw.update(path, overrides=given, bounds=(0, None))
    assert_frame_equal(lw.load(path).forecast(3), lw.forecast(shops(), 3, hierarchy=TREE, overrides=given))


def test_scenarios_stand_side_by_side():
    rows = shops().with_columns(price=np.random.default_rng(0).uniform(8, 12, 600))
    rows = rows.with_columns(pl.col("units") * (pl.col("price") / 10) ** -2)
    future = rows.select(IDS).unique().join(pl.DataFrame({"month": months(2, "2025-01")}), how="cross")
    futures = {"cheap": future.with_columns(price=9.0), "dear": future.with_columns(price=11.0)}
    plan = lw.forecast(rows, 2, regressors=["price"], future=futures, hierarchy=TREE)
    for name, table in futures.items():
        alone = lw.forecast(rows, 2, regressors=["price"], future=table, hierarchy=TREE)
        assert_frame_equal(plan.filter(scenario=name).drop("scenario"), alone)
    assert (plan.filter(scenario="cheap")["forecast"] > plan.filter(scenario="dear")["forecast"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": (0, 100)}, "breaks the bounds.*north / Oslo / hose is .* Widen --bounds"),
        ({"bounds": (5, 1)}, "must be below"),
        ({"exclude": "2024-06..2024-03"}, "ends before it starts"),
        ({"exclude": "closed"}, "closed"),
        ({"ends": "south/Rome/fork=2025-01"}, "no such series"),
        ({"overrides": overrides(("south", "Roma", "hose", "2025-02", 9))}, "no such series as Row 0.*Roma"),
        (
            {"overrides": overrides(*[("south", "Rome", "hose", "2025-02", units) for units in (9, 10)])},
            "Row 0 and Row 1 cannot hold",
        ),
        (
            {
                "hierarchy": TREE,
                "overrides": overrides(
                    ("south", "Rome", "(all)", "2025-02", 50), ("south", "Rome", "hose", "2025-02", 80)
                ),
            },
            "Row 0 and Row 1 cannot hold.*leave one out",
        ),
    ],
)
def test_bad_input_names_the_cause(options, message):
    with pytest.raises(lw.InputError, match=f"(?i){message}"):
        lw.forecast(shops(), 3, **options)
