import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import airline, panel_frame, seasonal_series

import lagwise as lw


def test_a_wild_last_value_is_discounted_whether_fitted_or_added():
    y = airline()
    spiked = np.r_[y[:-1], 3 * y[-1]]
    calm, refitted = (lw.Auto(12).fit(values) for values in (y, spiked))
    assert "discounted" in refitted.note
    for fit in (
        refitted,
        lw.Auto(12).fit(y[:-1]).update(spiked[-1:]),
        lw.Auto(12).fit(y[:-2]).update([3 * y[-2], y[-1]]),
    ):
        assert_allclose(fit.forecast(6).point, calm.forecast(6).point, rtol=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_a_lasting_shift_is_followed(seed):
    y = np.random.default_rng(seed).normal(100, 3, 64)
    y[-4:] += 100
    for fit in (lw.Auto(1).fit(y), lw.Auto(1).fit(y[:-4]).update(y[-4:])):
        assert_allclose(fit.forecast(3).point, 200, rtol=0.12)


def test_a_peak_that_recurs_each_season_is_no_spike():
    y = np.random.default_rng(0).normal(100, 3, 48) * np.where(np.arange(48) % 12 == 11, 4, 1)
    fit = lw.Auto(12).fit(y)
    assert fit.note == ""
    assert fit.forecast(12).point[-1] == pytest.approx(400, rel=0.1)


def test_a_series_that_was_never_negative_stays_so():
    y = np.linspace(60, 2, 30) + np.random.default_rng(0).normal(0, 0.5, 30)
    forecast = lw.Auto(1).fit(y).forecast(20)
    assert min(forecast.point.min(), forecast.quantile(0.001).min(), forecast.sample().min()) == 0
    assert lw.Auto(1, allow_negative=True).fit(y).forecast(20).quantile(0.1).min() < 0


def test_a_zero_after_fitting_drops_only_the_members_on_logs():
    before = lw.Auto(12).fit(seasonal_series())
    after = lw.Auto(12, tame_spikes=False).fit(seasonal_series()).update([0.0, 120.0])
    assert np.isfinite(after.forecast(3).interval()).all()
    assert set(after.members) == {name for name in before.members if "logs" not in name}


def test_each_kind_of_series_gets_its_own_members_and_reason():
    rng, t = np.random.default_rng(0), np.arange(600)
    sporadic = (rng.random(60) < 0.3) * rng.integers(1, 5, 60)
    hourly = 50 + 10 * np.sin(2 * np.pi * t / 24) + 8 * (t // 24 % 7 > 4) + rng.normal(size=600)
    off_season = np.maximum(seasonal_series() - np.linspace(100, 128, 72), 0) * (np.arange(72) % 12 < 6)
    assert "intermittent" in lw.Auto(12).fit(sporadic).explain()
    assert "intermittent" not in lw.Auto(12).fit(off_season).explain()
    assert "24 and 168" in lw.Auto((24, 168)).fit(hourly).explain().replace(", ", " and ")
    assert "only 4 values" in lw.Auto().fit([3, 4, 3, 5]).explain()
    assert "can use price" in lw.Auto(12).fit(seasonal_series(), {"price": rng.normal(size=72)}).explain()


def test_limits_and_totals_hold_about_as_often_as_they_claim():
    series = {f"s{seed}": seasonal_series(66, seed=seed) for seed in range(200)}
    fits, held = lw.fit(panel_frame({name: y[:-6] for name, y in series.items()})), []
    for name, y in series.items():
        forecast = fits[name].forecast(6)
        assert np.all(np.diff([forecast.quantile(p) for p in (0.001, 0.1, 0.3, 0.5, 0.7, 0.9, 0.999)], axis=0) >= 0)
        (lower, upper), (_, low, high) = forecast.interval(80), forecast.total(80, paths=500)
        held.append([np.mean((lower <= y[-6:]) & (y[-6:] <= upper)), low <= y[-6:].sum() <= high])
    assert_allclose(np.mean(held, axis=0), 0.8, atol=0.1)


LEVEL = np.random.default_rng(0).normal(100, 3, 60)
WEEKS = np.tile([100, 100, 100, 120, 200, 150, 0], 26) * np.random.default_rng(1).normal(1, 0.03, 182)
DECEMBERS = np.tile([100] * 11 + [500], 3) * LEVEL[:36] / 100


@pytest.mark.parametrize(
    ("season", "y", "expected", "tolerance"),
    [
        pytest.param(12, np.r_[LEVEL[:57], 0, 0, 100], [100], 25, id="back from a stock-out"),
        pytest.param(12, np.r_[LEVEL[:57], 400, 400, 100], [100], 60, id="back from a promotion"),
        pytest.param(7, np.r_[WEEKS[:175], 0, 100], [100, 120, 200], 25, id="back from a holiday"),
        pytest.param(12, np.r_[LEVEL[:58], np.nan, 1e4], [100], 10, id="a spike after a gap"),
        pytest.param(12, np.r_[LEVEL[:6], 1e4], [100], 10, id="a spike in a short series"),
        pytest.param(
            12, np.r_[DECEMBERS[:23], np.nan, DECEMBERS[24:]], [100] * 11 + [500], 90, id="a peak missed once"
        ),
        pytest.param(12, np.r_[np.zeros(30), LEVEL[:6]], [100], 10, id="a launch"),
        pytest.param(12, np.r_[np.zeros(10), 20 * np.arange(1, 9)], [180, 200], 20, id="a rising launch"),
        pytest.param(1, [10, 20, 30, 40, 50, 60], [70, 80], 6, id="a short ramp"),
        pytest.param(7, np.tile([100, 100, 100, 120, 200, 0, 0], 5), [100, 100, 100, 120, 200, 0, 0], 5, id="weekends"),
        pytest.param(12, np.tile([0] * 11 + [500], 6), [0] * 11 + [500], 5, id="one sale a year"),
    ],
)
def test_business_patterns_get_sensible_forecasts(season, y, expected, tolerance):
    assert_allclose(lw.Auto(season).fit(y).forecast(len(expected)).point, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("closed", [[168], [166, 168], [150, 151]])
def test_a_holiday_after_fitting_is_no_shift(closed):
    y = WEEKS.copy()
    y[closed] = 0
    assert_allclose(lw.Auto(7).fit(y[:140]).update(y[140:]).forecast(7).point, WEEKS[:7], atol=20)


def test_a_few_values_cannot_support_regressors_or_certainty():
    fit = lw.Auto().fit([9000, 300, 20_000], {"price": [1.0, 1.01, 0.99], "deal": [0, 1, 1]})
    assert "none are used" in fit.note
    assert fit.forecast(1, {"price": [0.5], "deal": [0]}).point[0] < 25_000
    lower, upper = lw.Auto().fit([100]).forecast(1).interval()
    assert lower[0] < 70 < 130 < upper[0]


def test_an_update_that_the_chosen_model_cannot_take_is_refused():
    with pytest.raises(lw.InputError, match="go down to 0"):
        lw.Select([lw.Log(lw.Naive())]).fit(LEVEL).update([0.0])
