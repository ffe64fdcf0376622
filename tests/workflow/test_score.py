from datetime import date

import numpy as np
import polars as pl
import pytest
from planning_support import IDS, TREE, shops, until
from polars.testing import assert_frame_equal

import lagwise as lw

ROWS, PAST = shops(), until(shops(), 2024, 6)


def test_metrics_agree_with_a_join():
    plan = lw.forecast(PAST, 9)
    last = PAST.group_by(IDS).agg(naive=pl.col("units").last())
    paired = plan.join(ROWS, on=[*IDS, "month"]).join(last, on=IDS)
    actual, miss = paired["units"], paired["forecast"] - paired["units"]
    card = lw.score(plan, ROWS).row(0, named=True)
    error, naive_error = (100 * part.abs().sum() / actual.sum() for part in (miss, paired["naive"] - actual))
    assert card["points"] == 60
    assert [card[name] for name in ("mae", "error", "bias", "coverage_80", "value_added")] == pytest.approx(
        [
            miss.abs().mean(),
            error,
            100 * miss.sum() / actual.sum(),
            100 * actual.is_between(paired["lo_80"], paired["hi_80"]).mean(),
            naive_error - error,
        ]
    )


def test_several_files_are_scored_by_step_and_series(tmp_path):
    paths = [tmp_path / name for name in ("june.csv", "july.xlsx")]
    for month, path in enumerate(paths, 6):
        lw.forecast(until(ROWS, 2024, month), 6, "naive", out=path)
    by_step = lw.score(paths, ROWS, "step")
    assert by_step["points"].to_list() == [20] * 5 + [10]
    np.testing.assert_allclose(by_step["value_added"], 0, atol=1e-9)
    assert lw.score(paths, ROWS, "series").select(IDS).n_unique() == 10


def test_levels_and_the_value_of_overrides():
    truth = ROWS.filter(store="Rome", month=date(2024, 7, 1))
    good, bad = (
        lw.score(lw.forecast(PAST, 1, hierarchy=TREE, overrides=truth.with_columns(pl.col("units") * factor)), ROWS)
        for factor in (1, 2)
    )
    assert good["level"].n_unique() == 6
    np.testing.assert_allclose(good["actual"], ROWS.filter(month=date(2024, 7, 1))["units"].sum())
    assert good["override_value"][-1] > 0 > bad["override_value"][-1]
    assert_frame_equal(good.select("value_added"), bad.select("value_added"))


def test_totals_by_period_are_scored_against_sums():
    card = lw.score(lw.forecast(PAST, 6, per="1q"), ROWS)
    assert card["points"].item() == 20
    assert card["actual"].item() == pytest.approx(ROWS["units"].sum() - PAST["units"].sum())


def test_bad_input_names_the_cause():
    with pytest.raises(lw.InputError, match="No forecast has an actual value"):
        lw.score(lw.forecast(ROWS, 3), ROWS)
    with pytest.raises(lw.InputError, match="called forecast"):
        lw.score(ROWS, lw.forecast(PAST, 3))
    with pytest.raises(lw.InputError, match="no levels"):
        lw.score(lw.forecast(PAST, 3), ROWS, "level")


def test_a_total_is_scored_though_one_of_its_products_has_ended_in_blanks():
    months = pl.date_range(date(2023, 1, 1), date(2024, 12, 1), "1mo", eager=True)
    series = {"on": [10.0] * 24, "off": [5.0] * 6 + [None] * 18}
    rows = pl.concat(pl.DataFrame({"product": name, "month": months, "units": y}) for name, y in series.items())
    plan = lw.forecast(rows.filter(pl.col("month") < date(2024, 10, 1)), 3, lw.Naive(), hierarchy="product")
    assert lw.score(plan, rows).select("level", "points", "actual").rows() == [("(all)", 3, 30), ("product", 3, 30)]
