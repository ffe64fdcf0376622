import numpy as np
import pytest
from support import airline, reference

import lagwise as lw

SERIES = reference("diagnostics")["series"]


@pytest.mark.parametrize(
    ("name", "season"),
    {
        **dict.fromkeys(["AirPassengers", "USAccDeaths", "nottem", "ldeaths", "wineind"], 12),
        **dict.fromkeys(["UKgas", "JohnsonJohnson", "woolyrnq"], 4),
        **dict.fromkeys(["Nile", "lynx", "sunspot_year", "WWWusage", "BJsales", "uspop"], 1),
        "taylor_4weeks": 48,
    }.items(),
)
def test_real_series(name, season):
    assert lw.find_season(SERIES[name]["values"]) == season


@pytest.mark.parametrize("season", [4, 5, 7, 12, 24, 30, 52, 100, 365])
def test_a_pattern_is_found_under_a_wandering_trend(season):
    rng = np.random.default_rng(season)
    length = max(6 * season, 100)
    y = np.resize(rng.normal(0, 3, season), length) + rng.normal(0.3, 0.5, length).cumsum() + rng.normal(size=length)
    assert lw.find_season(y) == season


@pytest.mark.parametrize("length", [15, 40, 120, 1000])
@pytest.mark.parametrize("sums", [0, 1, 2])
def test_noise_and_random_walks_rarely_get_a_season(length, sums):
    rows = np.random.default_rng(0).normal(size=(300, length))
    for _ in range(sums):
        rows = rows.cumsum(axis=1)
    assert np.mean([lw.find_season(y) > 1 for y in rows]) <= 0.03


def test_exact_series():
    t = np.arange(60.0)
    found = [lw.find_season(y) for y in (t * 0, t, t * t, 1.05**t, t % 4, t + np.sin(t * np.pi / 6))]
    assert found == [1, 1, 1, 1, 4, 12]


def test_of_a_day_and_a_week_the_day_is_the_main_season():
    t = np.arange(2000)
    y = 3 * np.sin(t * np.pi / 12) + 3 * (t % 168 < 48) + np.random.default_rng(0).normal(size=2000)
    assert lw.find_season(y) == 24


def test_gaps_do_not_hide_the_season():
    y = np.r_[np.full(30, np.nan), airline(), np.nan]
    y[np.random.default_rng(0).choice(len(y), 25)] = np.nan
    assert lw.find_season(y) == 12
