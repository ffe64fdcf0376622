import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import airline, r_cases, shared_data

import lagwise as lw

nan = np.nan
MODELS = [lw.Naive(), lw.SeasonalNaive(season=12), lw.Mean(), lw.Drift(), lw.MovingAverage(window=6)]


@pytest.mark.parametrize("case", r_cases("others", "naive", "snaive", "mean", "drift"))
def test_forecasts_and_limits_match_r(case):
    models = {
        "naive": lw.Naive(),
        "snaive": lw.SeasonalNaive(case["frequency"]),
        "mean": lw.Mean(),
        "drift": lw.Drift(),
    }
    there, back = (np.log, np.exp) if case["id"].endswith("log") else (np.asarray, np.asarray)
    expected = case["forecast"]
    forecast = models[case["kind"]].fit(there(case["y"])).forecast(expected["h"])
    assert_allclose(back(forecast.point), expected["mean"], rtol=1e-12)
    for level in (80, 95):
        assert_allclose(
            back(forecast.interval(level)), [expected[f"lower{level}"], expected[f"upper{level}"]], rtol=1e-11
        )


@pytest.mark.parametrize(
    ("model", "rmse"),
    [
        (lw.Naive(), 1053.993747),
        (lw.Mean(), 2637.246366),
        (lw.MovingAverage(60), 1121.481774),
        (lw.SeasonalNaive(7), 785.408195),
    ],
    ids=repr,
)
def test_jetrail(model, rmse):
    daily = pd.read_csv(shared_data("jetrail.csv"))["Count"].to_numpy()[:11856].reshape(-1, 24).sum(axis=1)
    assert np.sqrt(np.mean((model.fit(daily[:433]).forecast(61).point - daily[433:]) ** 2)) == pytest.approx(rmse)


@pytest.mark.parametrize("window", [1, 5, 144])
def test_moving_average_matches_pandas_over_the_values_present(window):
    y = np.insert(airline(), [7, 7, 60], nan)
    means = pd.Series(y).dropna().rolling(window).mean().reindex(range(len(y))).ffill()
    fit = lw.MovingAverage(window).fit(y)
    assert_allclose(fit.fitted, means.shift())
    assert_allclose(fit.forecast(2).point, means.iloc[-1])


def test_a_huge_old_value_leaves_no_trace_in_a_moving_average():
    assert lw.MovingAverage(3).fit([1, 1e160, 5, 4, 1, 2, 3]).forecast(1).point[0] == 2


@pytest.mark.parametrize("wander", [0, 0.3, 3])
def test_moving_average_limits_cover_whether_or_not_the_level_wanders(wander):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 312)) + wander * rng.normal(size=(300, 312)).cumsum(axis=1)
    limits = np.array([lw.MovingAverage(6).fit(y[:300]).forecast(12).interval(80) for y in rows])
    inside = (limits[:, 0] <= rows[:, 300:]) & (rows[:, 300:] <= limits[:, 1])
    assert [inside[:, :3].mean(), inside[:, -3:].mean()] == pytest.approx([0.8, 0.8], abs=0.05)


@pytest.mark.parametrize("model", [lw.Naive(), lw.SeasonalNaive(12), lw.Drift(), lw.MovingAverage(4)], ids=repr)
def test_missing_last_values_count_as_steps_ahead(model):
    late, whole = model.fit([*airline(), nan, nan]).forecast(20), model.fit(airline()).forecast(22)
    assert_allclose(late.interval(95), np.array(whole.interval(95))[:, 2:])


def test_an_error_across_a_gap_counts_for_its_steps():
    fit = lw.Naive().fit([0, 1, nan, nan, nan, 3])
    assert fit.params == {"sigma": 1}
    assert_array_equal(fit.innovations, [nan, 1, nan, nan, nan, 1])


def test_seasonal_naive_looks_further_back_past_a_gap():
    fit = lw.SeasonalNaive(3).fit([1, 2, nan, 4, nan, nan, 7])
    assert fit.forecast(4).point.tolist() == [2, 7, 7, 2]
    assert lw.SeasonalNaive().fit(airline()).name == "SeasonalNaive[12]"


def test_one_season_still_gives_limits():
    lower, upper = lw.SeasonalNaive(4).fit([1, 5, 2, 8]).forecast(4).interval(80)
    assert (lower < upper).all()


def test_seasonal_paths_repeat_each_season_and_mean_paths_are_independent():
    seasonal = np.corrcoef(lw.SeasonalNaive(12).fit(airline()).simulate(13, paths=4000).T)[0]
    assert [seasonal[1], seasonal[12]] == pytest.approx([0, 0.5**0.5], abs=0.05)
    assert np.corrcoef(lw.Mean().fit(airline()).simulate(2, paths=4000).T)[0, 1] == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("unit", [1e-12, 1e160])
def test_units_rescale_the_limits(model, unit):
    limits = model.fit(airline() * unit).forecast(15).interval(95)
    assert_allclose(np.array(limits) / unit, model.fit(airline()).forecast(15).interval(95), rtol=1e-9)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("value", [0, 0.1])
def test_a_constant_is_forecast_as_itself(model, value):
    forecast = model.fit([value] * 30).forecast(3)
    assert_allclose([forecast.point, *forecast.interval(95), *forecast.sample(2)], value, rtol=1e-14)


@pytest.mark.parametrize("model", [lw.Naive(), lw.Mean(), lw.MovingAverage(1), lw.SeasonalNaive()], ids=repr)
def test_one_value_is_forecast_with_a_note(model):
    fit = model.fit([7])
    assert_array_equal(fit.forecast(2).interval(95), 7)
    assert "One value" in fit.note


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lw.MovingAverage(0), "window must be"),
        (lambda: lw.MovingAverage(5).fit([1, 2, nan]), "at least 5 values, but the series has 2"),
        (lambda: lw.SeasonalNaive(12).fit([1, 2]), "season of 12 periods, but the series has 2"),
        (lambda: lw.Drift().fit([1]), "at least 2"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(lw.InputError, match=message):
        call()
