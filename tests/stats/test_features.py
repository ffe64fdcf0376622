import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import airline, seasonal_series

import lagwise as lw

GAPPY = seasonal_series(90, 7)
GAPPY[[4, 30, 31]] = np.nan
WALK = 100 + np.random.default_rng(0).normal(size=60).cumsum()


def table(**series):
    parts = ({"unique_id": name, "ds": np.arange(len(y)), "y": np.array(y, float)} for name, y in series.items())
    return pl.concat(map(pl.DataFrame, parts))


def test_each_row_is_what_the_single_series_functions_give():
    series = {"air": airline(), "gappy": GAPPY, "walk": WALK}
    result = lw.features(table(**series))
    assert result["season"].to_list() == [12, 7, 1]
    assert result["note"][0] is None
    assert result["missing"].to_list() == [0, 3, 0]
    for row, y in zip(result.iter_rows(named=True), series.values()):
        adf, kpss, season = lw.adf(y), lw.kpss(y), row["season"]
        expected = {"adf": adf.statistic, "adf_p": adf.p_value, "adf_lags": adf.lags, "box_cox_lambda": lw.guerrero(y)}
        expected |= {"kpss": kpss.statistic, "kpss_p": kpss.p_value, "seasonal_strength": None}
        expected["seasonal_differences"] = lw.seasonal_differences_needed(y)
        expected["differences"] = lw.differences_needed(lw.difference(y, season, expected["seasonal_differences"]))
        if season > 1:
            expected |= {name: getattr(lw.stl(y), name) for name in ("trend_strength", "seasonal_strength")}
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_an_awkward_series_gets_nulls_and_a_reason_and_disturbs_no_other():
    data = table(a=airline(), b=[1, 2], c=[3] * 40, d=WALK - 100, e=WALK[:20], f=[*WALK, np.inf, 1])
    result = lw.features(data, season=12, threads=2)
    assert result[0].equals(lw.features(table(a=airline()), season=12))
    nulls = ["kpss", "adf", "box_cox_lambda", "seasonal_strength", "trend_strength"]
    causes = ["fewer than 5", "constant", "below zero", "two seasons", "infinite"]
    for row, null, cause in zip(result[1:].iter_rows(named=True), nulls, causes, strict=True):
        assert row[null] is None
        assert cause in row["note"]


def test_pandas_gives_pandas_and_dates_give_the_season():
    result = lw.features(pd.DataFrame({"month": pd.date_range("2020-01-01", periods=60, freq="MS"), "sales": WALK}))
    assert isinstance(result, pd.DataFrame)
    assert result["season"].tolist() == [12]


@pytest.mark.parametrize("robust", [False, True])
def test_components_are_each_series_stl(robust):
    air, gappy, walk = lw.components(table(a=airline(), b=GAPPY, c=WALK), robust=robust).partition_by("unique_id")
    for rows, y in ((air, airline()), (gappy, GAPPY)):
        for name in ("trend", "seasonal", "remainder"):
            assert_allclose(rows[name].to_numpy(), getattr(lw.stl(y, robust=robust), name), atol=1e-9)
    assert walk["seasonal"].is_null().all()
    assert_allclose(walk["trend"] + walk["remainder"], WALK)


def test_components_take_several_seasons_and_keep_the_inputs_names():
    result = lw.components(table(a=airline()).rename({"y": "trend"}), season=(12, 4))
    assert result.columns == ["unique_id", "ds", "trend", "trend_", "seasonal_4", "seasonal_12", "remainder"]
    assert_allclose(result["seasonal_12"], lw.mstl(airline(), (4, 12)).seasonals[12])
