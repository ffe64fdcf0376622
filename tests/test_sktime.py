"""The sktime forecaster passes sktime's own checks, and gives the numbers that lagwise.forecast does."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lagwise as lw

if find_spec("sktime"):
    from sktime.forecasting.base import ForecastingHorizon
    from sktime.forecasting.model_evaluation import evaluate
    from sktime.forecasting.naive import NaiveForecaster
    from sktime.split import ExpandingWindowSplitter
    from sktime.utils.estimator_checks import check_estimator

    from lagwise.sktime import LagwiseForecaster

needs_sktime = pytest.mark.skipif(not find_spec("sktime"), reason="sktime is not installed")
MONTHS = pd.period_range("2020-01", periods=60, freq="M", name="month")


def wavy(index, seed=0):
    steps = np.arange(len(index))
    noise = np.random.default_rng(seed).normal(size=len(index))
    return pd.Series(50 + 0.2 * steps + 10 * np.sin(steps * np.pi / 6) + noise, index, name="units")


def shops():
    """A hierarchy with a regressor, in which one series starts late."""
    keys = [("north", 7), ("north", 12), ("south", 3)]
    table = pd.concat({key: wavy(MONTHS, key[1]) for key in keys}, names=["region", "shop"]).to_frame()[5:]
    table["price"] = np.random.default_rng(1).uniform(1, 2, len(table))
    table["units"] -= 8 * table["price"]
    return table


def test_the_missing_extra_is_named_and_lagwise_does_not_need_it():
    code = "import sys; sys.modules['sktime'] = None; import lagwise; lagwise.Naive; import lagwise.sktime"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "MissingExtraError" in error and '".[sktime]"' in error


@needs_sktime
@pytest.mark.parametrize("model", [None, "naive", "arima((1,1,0))"])
def test_sktimes_own_checks_pass(model):
    results = check_estimator(LagwiseForecaster(model), verbose=False)
    assert len(results) > 400
    assert {name: result for name, result in results.items() if result != "PASSED"} == {}


@needs_sktime
@pytest.mark.parametrize(
    "index",
    [
        MONTHS,
        pd.period_range("2015Q1", periods=40, freq="Q-MAR"),
        pd.period_range("2020-01-06", periods=60, freq="W"),
        pd.date_range("2020-01-31", periods=60, freq="ME"),
        pd.date_range("2024-01-01", periods=60, freq="B"),
        pd.date_range("2024-03-28 12:00", periods=60, freq="h", tz="Europe/London"),
        pd.RangeIndex(60),
    ],
    ids=lambda index: getattr(index, "freqstr", "steps"),
)
def test_one_series_has_the_numbers_of_lagwise_and_the_times_of_sktime(index):
    y = wavy(index)
    expected = lw.forecast(y, 5, levels=80, quantiles=0.3).iloc[[0, 1, 4]]
    forecaster = LagwiseForecaster().fit(y, fh=[1, 2, 5])
    points = forecaster.predict()
    theirs = NaiveForecaster().fit(y).predict([1, 2, 5])
    pd.testing.assert_index_equal(points.index, theirs.index.rename(index.name))
    assert_array_equal(points, expected["forecast"])
    assert_array_equal(forecaster.predict_interval(coverage=0.8), expected[["lo_80", "hi_80"]])
    assert_array_equal(forecaster.predict_quantiles(alpha=0.3), expected[["q_30"]])
    assert_array_equal(forecaster.predict(ForecastingHorizon(points.index, is_relative=False)), points)


@needs_sktime
@pytest.mark.parametrize("first", [0, 1950, 202001])
def test_an_integer_index_counts_on(first):
    y = wavy(pd.RangeIndex(first, first + 48))
    points = LagwiseForecaster(lw.SeasonalNaive(), season=12).fit(y).predict([-1, 1, 2])
    pd.testing.assert_series_equal(points, NaiveForecaster(sp=12).fit(y).predict([-1, 1, 2]))


@needs_sktime
def test_absent_dates_are_gaps_and_blank_last_values_keep_their_place():
    y = wavy(MONTHS.to_timestamp()).drop(pd.Timestamp("2021-03-01"))
    y.iloc[-2:] = np.nan
    points = LagwiseForecaster(lw.SeasonalNaive()).fit(y).predict([1, 2])
    assert points.to_dict() == {pd.Timestamp(f"2025-0{month}"): y[f"2024-0{month}-01"] for month in (1, 2)}


@needs_sktime
@pytest.mark.parametrize("model", [lw.Auto(), lw.ARIMA((1, 1, 0))], ids=repr)
def test_a_hierarchy_with_regressors_is_one_batch_with_the_numbers_of_lagwise(model):
    table = shops()
    known = table.index.get_level_values("month") < MONTHS[-3]
    history, future = table[known], table[~known][["price"]]
    expected = lw.forecast(history, 3, model, id=["region", "shop"], regressors="price", future=future)
    forecaster = LagwiseForecaster(model).fit(history[["units"]], history[["price"]], fh=[1, 2, 3])
    assert len(forecaster.fits_) == 3
    points = forecaster.predict(X=future)
    pd.testing.assert_index_equal(points.index, future.index)
    assert_array_equal(points["units"], expected["forecast"])
    limits = forecaster.predict_interval(X=future, coverage=[0.8, 0.95])
    assert_array_equal(limits, expected[["lo_80", "hi_80", "lo_95", "hi_95"]])
    with pytest.raises(lw.InputError, match="X lacks a usable value for south / 3 / units"):
        forecaster.predict(X=future[:-1])


@needs_sktime
def test_instances_that_end_apart_are_forecast_as_sktimes_loop_does():
    y = shops()[:-4]
    ours, theirs = LagwiseForecaster(lw.SeasonalNaive()).fit(y), NaiveForecaster(sp=12).fit(y)
    for fh in ([-2, 1, 3], ForecastingHorizon(MONTHS[-2:] + 2, is_relative=False)):
        pd.testing.assert_frame_equal(ours.predict(fh), theirs.predict(fh))


@needs_sktime
def test_the_columns_of_a_frame_are_one_system_for_a_var():
    y = pd.DataFrame({"a": wavy(MONTHS, 1), "b": wavy(MONTHS, 2)})
    points = LagwiseForecaster(lw.VAR(1)).fit(y).predict([1, 2])
    assert_allclose(points.to_numpy().ravel(order="F"), lw.forecast(y, 2, lw.VAR(1))["forecast"])


@needs_sktime
def test_in_sample_predictions_are_the_fitted_values():
    y, model = wavy(MONTHS), lw.ARIMA((1, 1, 0))
    assert_array_equal(LagwiseForecaster(model).fit(y).predict(y.index), model.fit(y).fitted)


@needs_sktime
def test_an_update_keeps_the_parameters_or_fits_afresh():
    y, model = wavy(MONTHS), lw.ARIMA((1, 1, 0))
    kept = LagwiseForecaster(model).fit(y[:40]).update(y[40:], update_params=False)
    assert_array_equal(kept.predict([1, 2]), model.fit(y[:40]).update(y[40:]).forecast(2).point)
    fresh = LagwiseForecaster(model).fit(y[:40]).update(y[40:])
    assert_array_equal(fresh.predict([1, 2]), model.fit(y).forecast(2).point)


@needs_sktime
def test_an_update_that_moves_the_cutoff_back_does_not_see_later_values():
    y = wavy(MONTHS)
    points = LagwiseForecaster(lw.Naive()).fit(y).update(y[30:40], update_params=False).predict([1, 2])
    assert points.to_dict() == dict.fromkeys(MONTHS[40:42], y.iloc[39])


@needs_sktime
def test_an_update_may_bring_a_new_instance():
    y = shops()[["units"]]
    points = LagwiseForecaster(lw.Naive()).fit(y.loc[["south"]]).update(y.loc[["north"]]).predict(1)
    assert_array_equal(points.sort_index(), y.groupby(["region", "shop"]).last())


@needs_sktime
def test_a_series_that_fails_is_named_and_spares_the_others():
    y = pd.DataFrame({"sales": wavy(MONTHS), "balance": -wavy(MONTHS)})
    with pytest.warns(UserWarning, match="balance: .* above zero"):
        points = LagwiseForecaster(lw.Log(lw.Naive())).fit(y).predict(1)
    assert points.isna().all().to_dict() == {"sales": False, "balance": True}


@needs_sktime
def test_sktimes_backtest_scores_it_as_it_does_its_own_model():
    y, windows = shops()[["units"]], ExpandingWindowSplitter([1, 2], initial_window=40, step_length=6)
    ours, theirs = (evaluate(model, windows, y) for model in (LagwiseForecaster("naive"), NaiveForecaster()))
    assert_allclose(ours.iloc[:, 0], theirs.iloc[:, 0])
