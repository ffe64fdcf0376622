import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import airline

import lagwise as lw


def test_wild_values_in_a_growing_season_are_found_and_replaced():
    y, wild = airline(), [30, 77, 143]
    y[wild] *= [1.6, 0.6, 2]
    y[10] = np.nan
    found = lw.find_outliers(y, 12)
    assert found.positions.tolist() == wild
    assert_allclose(found.replacements, airline()[wild], rtol=0.06)
    assert np.isnan(found.cleaned[10])
    assert "3 outliers" in repr(found)
    assert repr(lw.find_outliers(airline())) == "No value stands out."


def test_a_level_shift_is_no_outlier_but_a_spike_is():
    y = np.random.default_rng(0).normal(size=100) + 30 * (np.arange(100) >= 60)
    y[20] += 10
    assert lw.find_outliers(y).positions.tolist() == [20]


@pytest.mark.parametrize("season", [1, 12])
def test_a_spike_in_an_exact_pattern_is_the_only_outlier(season):
    y = 5.0 + np.arange(120) % season
    y[40] = 90
    assert lw.find_outliers(y, season).positions.tolist() == [40]


@pytest.mark.parametrize("season", [1, 12])
@pytest.mark.parametrize("shape", [np.asarray, np.cumsum, lambda noise: np.floor(np.abs(noise))])
def test_ordinary_values_are_rarely_flagged(shape, season):
    rows = np.random.default_rng(0).normal(size=(60, 96))
    flagged = sum(len(lw.find_outliers(shape(noise), season).positions) for noise in rows)
    assert flagged / rows.size < 0.004
