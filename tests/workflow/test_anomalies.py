"""Scoring many new values of a fine calendar at once."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import lagwise as lw
from lagwise.kernels.pretrained.network import PROBABILITIES
from lagwise.models.pretrained.distribution import Learnt


def readings(first, count, minutes, zone=None):
    last = first + timedelta(minutes=minutes * (count - 1))
    times = pl.datetime_range(first, last, f"{minutes}m", time_zone=zone and "UTC", eager=True)
    rng, hours = np.random.default_rng(5), np.arange(count) * minutes / 60
    load = 100 + 20 * np.sin(hours * 2 * np.pi / 24) + rng.normal(0, 0.3, count).cumsum() + rng.normal(0, 1, count)
    return pl.DataFrame({"time": times.dt.convert_time_zone(zone) if zone else times, "load": load})


@pytest.mark.parametrize("first", [datetime(2024, 3, 21), datetime(2024, 10, 17)], ids=["spring", "autumn"])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_each_score_is_the_forecast_from_the_rows_before_it_even_as_the_clocks_change(first, zone):
    table = readings(first, 10 * 48 + 10, 30, zone)
    table[-3, "load"] = -5.0  # which must not lower the earlier limits
    scores = lw.fit(table.head(-16)).update(table.tail(16)).anomalies
    expected = pl.concat(lw.forecast(table.head(-left), 1, levels=99) for left in range(16, 0, -1))
    assert_allclose(scores["expected", "lo_99", "hi_99"], expected["forecast", "lo_99", "hi_99"], rtol=1e-9)


def test_scores_of_minutes_use_no_later_value_and_find_a_spike():
    table = readings(datetime(2024, 1, 1), 3 * 1440 + 100, 1)
    fits, new = lw.fit(table.head(-93)), table.tail(93)
    calm = fits.update(new).anomalies
    new[40, "load"] += 40
    spiked = fits.update(new).anomalies
    assert spiked["expected", "lo_99", "hi_99"].head(41).equals(calm["expected", "lo_99", "hi_99"].head(41))
    assert spiked["anomaly"][40]
    assert spiked["anomaly"].sum() <= 3
    assert (calm["value"] - calm["expected"]).abs().mean() < 2


def test_step_by_step_is_the_conditional_normal():
    steps, (a, b, c, d) = np.arange(1, 7), (0.4, 0.5, -0.5, 1.0)
    mean, scale = 50.0 + steps, 2.0 + steps
    knots = mean[:, None] + scale[:, None] * norm.ppf(PROBABILITIES)
    no = np.zeros(1, bool)
    forecast = Learnt(mean[None].copy(), knots[None], np.array([[a, b, c, d]]), np.array([-np.inf]), no, no)
    share = 1 / (1 + np.exp(-a - b * np.log(steps)))
    clock = np.log1p(np.exp(c)) * np.log(steps) + np.log1p(np.exp(d - 3)) * steps
    correlation = np.sqrt(np.outer(share, share)) * np.exp(-np.abs(clock[:, None] - clock)) + np.diag(1 - share)
    covariance = correlation * np.outer(scale, scale)
    values = mean + scale * [1.0, 2.0, np.nan, -0.5, 1.5, 0.0]

    given = forecast.step_by_step(values[None], 0 * steps, steps - 1)
    for k in range(6):
        seen = np.flatnonzero(~np.isnan(values[:k]))
        weights = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen, k])
        centre = mean[k] + weights @ (values - mean)[seen]
        deviation = np.sqrt(covariance[k, k] - weights @ covariance[seen, k])
        assert_allclose([given.point[k, 0], given.quantiles([0.9])[0, k, 0]], norm.ppf([0.5, 0.9], centre, deviation))
