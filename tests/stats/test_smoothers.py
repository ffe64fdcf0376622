import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d
from support import airline

import lagwise as lw

nan = np.nan


@pytest.mark.parametrize("align", ["centre", "trailing"])
def test_plain_averages_match_pandas(align):
    y = airline()
    assert_allclose(lw.moving_average(y, 5, align=align), pd.Series(y).rolling(5, center=align == "centre").mean())
    y[[0, 9, *range(40, 47)]] = nan
    expected = pd.Series(y).rolling(5, center=align == "centre", min_periods=1).mean()
    assert_allclose(lw.moving_average(y, 5, align=align, edges="partial"), expected)


def test_a_very_long_window_matches_pandas():
    y = np.random.default_rng(0).normal(10, 1, 50_000)
    assert_allclose(lw.moving_average(y, 9001), pd.Series(y).rolling(9001, center=True).mean())


def test_an_even_centred_window_cancels_its_season():
    t = np.arange(12)
    assert_allclose(lw.moving_average(t + np.tile([3, -1, 0, -2], 3), 4), [nan, nan, *t[2:-2], nan, nan])


def test_weights_run_from_oldest_to_newest():
    assert_allclose(lw.weighted_moving_average([6, 0, 12, nan], [1, 2, 3], align="trailing"), [nan, nan, 7, 8])


def test_negative_weights_need_a_full_window():
    y = np.arange(12.0) ** 2
    y[9] = nan
    smoothed = lw.weighted_moving_average(y, [-3, 12, 17, 12, -3], edges="partial")
    assert_allclose(smoothed, [nan, nan, 4, 9, 16, 25, 36, nan, nan, nan, nan, nan])


def test_gaussian_matches_scipy():
    inside = gaussian_filter1d(np.ones(144), 2.5, mode="constant")
    assert_allclose(
        lw.gaussian_moving_average(airline(), 2.5), gaussian_filter1d(airline(), 2.5, mode="constant") / inside
    )


def test_a_trailing_gaussian_does_not_look_ahead():
    smoothed = lw.gaussian_moving_average(airline(), 3, align="trailing")
    assert_allclose(smoothed[:50], lw.gaussian_moving_average(airline()[:50], 3, align="trailing"))
