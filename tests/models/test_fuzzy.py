"""The fuzzy models against their formulas written out plainly, and on awkward input."""

from dataclasses import replace
from functools import reduce

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import seasonal_series

import lagwise as lw
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged

FAMILIES = [lw.Chen, lw.Yu, lw.SongChissom, lw.NormalDiffusion, lw.FuzzyMarkov]
WORDS = ["low", "normal", "high", "high", "low", "normal", "high", "high", "low", "normal", "high", "low"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def shares(value, grid):
    return np.maximum(0, 1 - np.abs(np.clip(value, grid[0], grid[-1]) - grid) / (grid[1] - grid[0]))


def outer(vectors, operation=np.multiply):
    return reduce(operation.outer, vectors).ravel()


def test_diffusion_with_several_lags_and_gaps_matches_dense_formulas():
    y, x = noise(25), noise(25, seed=1)
    y[7] = np.nan
    fit = lw.NormalDiffusion(lags=(1, 3), own_lags=True, nodes=3, h="mise", difference=False).fit(y, x)
    pairs = np.array([[x[t - 1], x[t - 3], y[t - 1], y[t - 3], y[t]] for t in range(3, 25)])
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    grids = np.linspace(pairs.min(axis=0), pairs.max(axis=0), 3).T
    h = 1.06 * pairs.std(axis=0, ddof=1) * len(pairs) ** -0.2
    q = sum(outer(np.exp(-0.5 * ((pair[:, None] - grids) / h[:, None]) ** 2)) for pair in pairs).reshape(-1, 3)
    p = outer([shares(*both) for both in zip([x[-1], x[-3], y[-1], y[-3]], grids)])
    b = (p[:, None] * q / q.max(axis=0)).max(axis=0)
    assert_allclose(fit.information, q)
    assert_allclose(fit.forecast(1).memberships[0], b / b.max())
    assert_allclose(fit.forecast(1).point, b @ grids[-1] / b.sum())


def test_markov_matches_dense_formulas():
    table = noise(20, 3)
    grids = np.linspace(table.min(axis=0), table.max(axis=0), 5).T
    f = np.array([np.concatenate([shares(*both) for both in zip(row, grids)]) for row in table])
    relation = np.minimum(f[:-1, :, None], f[1:, None, :]).max(axis=0)
    g = np.minimum(f[-1][:, None], relation).max(axis=0)[-5:]
    fit = lw.FuzzyMarkov(difference=False).fit(table[:, 2], table[:, :2])
    assert_allclose(fit.relation, relation, atol=1e-12)
    assert_allclose(fit.forecast(1).point, g @ grids[-1] / g.sum())


@pytest.mark.parametrize("family", [lw.Chen, lw.Yu, lw.SongChissom])
@pytest.mark.parametrize("order", [1, 2])
def test_rules_on_two_series_match_plain_python(family, order):
    k, table = 5, noise(150, 2, seed=order)
    states = np.minimum((table - table.min(axis=0)) / np.ptp(table, axis=0) * k, k - 1).astype(int)
    centres = table[:, 1].min() + np.ptp(table[:, 1]) * (np.arange(k) + 0.5) / k
    keys = [states[t - order : t].ravel() for t in range(order, 150)]
    followers, expected = states[order:, 1], []
    sets = np.eye(k) + 0.5 * (np.eye(k, k=1) + np.eye(k, k=-1))
    conditions = np.array([outer(sets[key], np.minimum) for key in keys])
    relation = np.minimum(conditions[:, :, None], sets[followers][:, None]).max(axis=0)
    for key, condition in zip(keys, conditions):
        seen = followers[(np.array(keys) == key).all(axis=1)]
        b = np.minimum(condition[:, None], relation).max(axis=0)
        peaks = np.flatnonzero(b == b.max())
        values = {
            lw.Chen: centres[np.unique(seen)].mean(),
            lw.Yu: np.average(centres[seen], weights=np.arange(1, len(seen) + 1)),
            lw.SongChissom: centres[peaks].mean() if np.ptp(peaks) < len(peaks) else b @ centres / b.sum(),
        }
        expected.append(values[family])
    fit = family(intervals=k, order=order, difference=False).fit(table[:, 1], table[:, 0])
    assert_allclose(fit.fitted[order:], expected)


def test_rules_print_readably_and_skip_gaps():
    y = [0.5, 1.5, 0.5, 2.5, None, 1.5, 0.5, 1.5]
    settings = {"intervals": 3, "universe": (0, 3), "order": 1}
    assert lw.Chen(**settings).fit(y).rules == "A1 -> A2, A3\nA2 -> A1"
    assert lw.Yu(**settings).fit(y).rules == "A1 -> A2 (67%), A3 (33%)\nA2 -> A1 (100%)"
    assert lw.Chen(**settings).fit(y).update([2.9]).forecast(1).point == 2.5  # no rule, so the set stays


def test_order_and_sets_are_chosen_by_rolling_error():
    y = np.tile([1.0, 5, 1, 9], 12) + 0.05 * noise(48)
    fit = lw.Chen().fit(y)
    assert fit.params["order"] >= 2
    assert_allclose(fit.forecast(4).point, [1, 5, 1, 9], atol=0.5)


def test_a_rough_trend_stays_in_levels_if_they_backtest_better():
    series = [0.04 * np.arange(80) + noise(80, seed=seed) for seed in range(20)]
    fits = [lw.Chen().fit(y) for y in series]
    assert sum(fit.differenced for fit in fits) < 5
    for y, fit in zip(series, fits):
        assert_array_equal(fit.row, lw.Chen(difference=fit.differenced).fit(y).row)


@pytest.mark.parametrize("family", FAMILIES)
class TestEveryFamily:
    def test_a_trend_is_differenced_unless_told(self, family):
        y = 10 * np.arange(12.0) + noise(12)
        assert_allclose(family().fit(y).forecast(3).point, [120, 130, 140], atol=6)
        assert family(difference=False).fit(y).forecast(3).point.max() <= y.max()
        assert not family().fit(noise(30)).differenced

    @pytest.mark.parametrize("unit", [1e-12, 1e160])
    def test_units_do_not_matter(self, family, unit):
        y = seasonal_series(30).round()
        plain, scaled = family().fit(y).forecast(8), family().fit(y * unit).forecast(8)
        assert_allclose(np.divide(scaled.interval(90), unit), plain.interval(90), rtol=1e-7)

    def test_constants_and_lines_continue(self, family):
        assert_array_equal(family().fit([4.2] * 9).forecast(2).interval(95), 4.2)
        assert_allclose(family().fit(np.arange(9) * 3).forecast(2).point, [27, 30])
        y = noise(20)
        with_constant = family(difference=False).fit(y, np.ones(20)).forecast(1).point
        assert y.min() < with_constant[0] < y.max()

    def test_steps_ahead_feed_forecasts_back(self, family):
        y, x = seasonal_series(40), noise(43)
        fit = family(log=True).fit(y, np.exp(x[:40]))
        point = fit.forecast(3, np.exp(x[40:42])).point
        assert_allclose(fit.update(point, np.exp(x[40:])).fitted[-3:], point)
        assert_allclose(fit.forecast(3, np.exp(x[40:])).point, point)
        assert fit.forecast(1).point[0] == point[0]

    def test_limits_come_from_true_refits(self, family):
        y, model = seasonal_series(40), family(difference=True)
        if hasattr(model, "order"):
            model = replace(model, intervals=7, order=1)
        refitted = lw.Conformal(model, windows=20, horizon=6).fit(y)
        assert_allclose(model.fit(y).forecast(8).interval(80), refitted.forecast(8).interval(80))

    def test_a_trailing_gap_is_a_step_ahead(self, family):
        fit = family().fit(seasonal_series(40))
        assert_allclose(fit.update([None]).forecast(2).interval(80), np.array(fit.forecast(3).interval(80))[:, 1:])

    @pytest.mark.parametrize("length", [3, 4, 6])
    def test_tiny_series_get_limits(self, family, length):
        fit = family().fit([3.0, 5, 4, 7, 6, 9][:length])
        lower, upper = fit.forecast(9).interval(95)
        assert np.all(np.isfinite(upper - lower) & (upper - lower > 4))
        assert np.isfinite(fit.simulate(9, paths=50)).all()
        assert "Student-t" in fit.note

    def test_a_gappy_panel_gives_what_its_series_give_alone(self, family):
        rng = np.random.default_rng(0)
        series = [np.cumsum(rng.normal(0.3, 1, n)) for n in rng.integers(1, 40, 40)]
        for y in series:
            y[rng.random(len(y)) < 0.25] = np.nan
        batch, model = Batch.of(Ragged.of_rows(series)), family()
        estimates = model.estimate(batch)
        upper = model.predict(estimates, batch, Future.blank(40, 8)).quantiles([0.9])[0]
        assert 0 < estimates.failed.sum() < 15
        assert np.isfinite(upper[~estimates.failed]).all()
        for i in np.flatnonzero(~estimates.failed):
            assert_array_equal(upper[i], model.fit(series[i]).forecast(8).quantile(0.9))

    def test_limits_cover_on_ten_points(self, family):
        walks = np.cumsum(0.5 + noise(600, 11), axis=1)
        batch, model = Batch.of(Ragged.of_matrix(walks[:, :10])), family()
        limits = model.predict(model.estimate(batch), batch, Future.blank(600, 1)).quantiles([0.025, 0.975])[:, :, 0]
        assert 0.92 < np.mean((limits[0] <= walks[:, 10]) & (walks[:, 10] <= limits[1])) < 0.995

    def test_plots_show_the_matrices_and_memberships(self, family):
        fit = family().fit(seasonal_series(30))
        forecast = fit.forecast(4)
        assert_array_equal(forecast.plot_memberships().images[0].get_array(), forecast.memberships.T)
        assert_array_equal(forecast.memberships.max(axis=1), 1)
        assert fit.plot().axes[0].images[0].get_array().shape[1] == len(fit.centres)
        plt.close("all")

    def test_bad_data_is_refused(self, family):
        with pytest.raises(lw.InputError, match=r"at least 2 pairs.*has 0"):
            family().fit([1, None, 2, None, 3, None, 4])
        with pytest.raises(lw.InputError, match="goes down to -1"):
            family(log=True).fit([3, 2, -1, 4])
        with pytest.raises(lw.InputError, match="logarithm of x1"):
            family(log=True).fit([3, 2, 1, 4], [1, 0, 1, 1])
        fit = family(log=True).fit([3, 2, 1, 4, 5], [1, 2, 3, 4, 5])
        for future, cause in [(None, "next 2 .* x1"), ([1], "X has 1"), ([1, -2], "down to -2")]:
            with pytest.raises(lw.InputError, match=cause):
                fit.forecast(3, future)


def test_a_tiny_h_does_not_underflow():
    y = np.tile([0.0, 1.1, 4.0], 5)
    assert_allclose(lw.NormalDiffusion(h=1e-4, normalize="row").fit(y).forecast(2).point, [0, 1], atol=1e-9)


def test_bounds_set_the_grids():
    fit = lw.NormalDiffusion(bounds=(None, (1, 10000)), log=True).fit(seasonal_series(20), np.arange(1, 21))
    assert_allclose(np.exp(fit.centres), [1, 10, 100, 1000, 10000])
    assert_allclose(np.exp(fit.grids["x1[t-1]"][[0, -1]]), [1, 19])


@pytest.mark.parametrize(
    "series",
    [
        WORDS,
        pl.Series(WORDS),
        pl.Series(WORDS, dtype=pl.Enum(["low", "normal", "high"])),
        pd.Series(pd.Categorical([None, *WORDS], ["low", "normal", "high"], ordered=True)),
        pd.Series([None, *WORDS], dtype="string"),
    ],
)
def test_words_in_and_words_out(series):
    forecast = lw.Yu(order=1).fit(series).forecast(3)
    assert forecast.words == ["normal", "high", "low"]
    assert_allclose(forecast.memberships, [[0, 1, 0], [0, 0, 1], [1, 0, 4 / 11]])
    assert forecast.to_frame()["word"].to_list() == forecast.words
    assert np.isin(forecast.interval(95), [0, 1, 2]).all()


def test_words_need_an_order_and_must_be_known():
    grades = ["poor", "good", "fair"] * 4
    with pytest.raises(lw.InputError, match="order of the words 'poor', 'good', 'fair'"):
        lw.Chen().fit(grades)
    fit = lw.Chen(words=["poor", "fair", "good"]).fit(grades)
    assert fit.update(["poor"]).forecast(2).words == ["good", "fair"]
    assert "good -> fair" in fit.rules
    for value in ("great", 3):
        with pytest.raises(lw.InputError, match=f"unknown word '?{value}"):
            fit.update([value])


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: lw.NormalDiffusion(lags=8).fit(noise(30)), r"5\^9 entries, but the limit is 1,000,000"),
        (lambda: lw.FuzzyMarkov(nodes=600).fit(noise(30), noise(30)), "1,440,000 entries"),
        (lambda: lw.NormalDiffusion(h="cv").fit(noise(2000)), "at most 1,069 values"),
        (lambda: lw.NormalDiffusion(h=(1, 2, 3)).fit(noise(30), noise(30)), "h has 3 entries, but needs 2"),
        (lambda: lw.NormalDiffusion(h=0), "h must be above zero"),
        (lambda: lw.NormalDiffusion(nodes=1), "nodes must be"),
        (lambda: lw.NormalDiffusion(lags=()), "lags must be"),
        (lambda: lw.Chen(order=5).fit(noise(6)), "but the series has 1"),
        (lambda: lw.Chen().fit(noise(30), noise(30, 14)), "15 series with 15 sets"),
        (lambda: lw.Chen().fit(noise(100_001)), "at most 100,000 values"),
        (lambda: lw.Chen(universe=(5, 1)), "universe takes"),
        (lambda: lw.Chen(universe=(0, 1), log=True), "above zero"),
        (lambda: lw.Chen(universe=(0, 1), partition="cmeans"), "places the sets"),
        (lambda: lw.Chen(words=("a", "a")), "different words"),
        (lambda: lw.Chen(difference=True).fit(WORDS), "Each word is a set"),
    ],
)
def test_bad_settings_and_sizes_are_refused(attempt, cause):
    with pytest.raises(lw.InputError, match=cause):
        attempt()
