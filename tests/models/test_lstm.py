import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from support import seasonal_series

import lagwise as lw
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.models.neural.quantiles import PROBABILITIES, Knots

QUICK = lw.LSTM(size=16, steps=15)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def panel(rows, season=12):
    return Batch.of(Ragged.of_rows(list(rows)), season)


@pytest.fixture(scope="module")
def learnt(torch):
    """A model, its estimates, the training part of a panel whose series differ in size, and the next 12 values."""
    rows = np.array([10.0 ** (seed % 5) * seasonal_series(96, seed=seed) for seed in range(30)])
    model, batch = lw.LSTM(size=16, steps=150), panel(rows[:, :-12])
    return model, model.estimate(batch), batch, rows[:, -12:]


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "lagwise.models.neural.recurrent", raising=False)
    with pytest.raises(lw.MissingExtraError, match=r"pip install .*\[neural\]"):
        lw.LSTM().fit(seasonal_series())


def test_knots_of_a_normal_give_its_other_quantiles_and_paths():
    knots = Knots(np.tile(norm(3, 2).ppf(PROBABILITIES), (1, 2, 1)), 0.6)
    assert_allclose(knots.quantiles([0.001, 0.4, 0.99])[:, 0, 1], norm(3, 2).ppf([0.001, 0.4, 0.99]))
    assert_allclose(np.cov(knots.sample(50_000, np.array([0]))[0].T), [[4, 2.4], [2.4, 4]], rtol=0.03)


def test_a_panel_beats_seasonal_naive_with_fair_limits(learnt):
    model, estimates, batch, actual = learnt
    forecast = model.predict(estimates, batch, Future.blank(30, 12))
    naive = batch.values.reshape(30, -1)[:, -12:]
    assert np.abs(forecast.point / actual - 1).mean() < 0.7 * np.abs(naive / actual - 1).mean()
    lower, upper = forecast.quantiles([0.1, 0.9])
    assert 0.65 < np.mean((lower < actual) & (actual < upper)) < 0.95


def test_fitted_values_are_forecasts_from_shorter_histories(learnt):
    model, estimates, batch, _ = learnt
    fitted = model.replay(estimates, batch).fitted.reshape(30, -1)
    for length in (1, 5, 40, 83):
        shorter = batch.windows(np.arange(30), np.zeros(30, int), np.full(30, length))
        assert_allclose(model.predict(estimates, shorter, Future.blank(30, 3)).point[:, 0], fitted[:, length], 1e-4)


def test_a_new_series_is_forecast_without_training(learnt):
    model, estimates, *_ = learnt
    y = 3 * seasonal_series(96, seed=99)
    batch = panel([np.ones(2), y[:-12]])
    admitted = model.admit(estimates, batch)
    assert admitted.failed.tolist() == [True, False]
    assert "at least 8 values" in admitted.notes[0]
    assert_allclose(model.predict(admitted, batch, Future.blank(2, 12)).point[1], y[-12:], rtol=0.1)


def test_chained_forecasts_keep_their_start_and_widen(learnt):
    model, estimates, batch, _ = learnt
    fit = model.view(estimates, batch, 7)
    long = fit.forecast(600)
    assert_allclose(long.point[:12], fit.forecast(12).point, rtol=1e-5)
    assert np.all(np.diff(np.ptp(long.interval(80), axis=0)[23::24]) > 0)
    assert np.abs(long.point).max() < 25 * fit.y.max()
    assert_allclose(fit.update([None] * 30).forecast(5).interval(80), np.array(long.interval(80))[:, 30:35], 1e-5)


def test_known_future_regressors_are_learnt(torch):
    rng = np.random.default_rng(0)
    deals = (rng.random((20, 70)) < 0.3) * 1.0
    rows = rng.uniform(10, 1000, (20, 1)) * (1 + deals + rng.normal(0, 0.05, deals.shape))
    batch = replace(panel(rows[:, :60], 1), regressors=deals[:, :60].reshape(-1, 1), regressor_names=("deal",))
    model = lw.LSTM(size=16, steps=200)
    point = model.predict(model.estimate(batch), batch, Future(deals[:, 60:, None].copy())).point
    assert np.abs(point / rows[:, 60:] - 1).mean() < 0.1


def test_training_stops_early_on_noise(torch):
    fit = lw.LSTM(size=16).fit(np.random.default_rng(0).normal(size=60))
    assert fit.params["steps"] < 400


def test_the_seed_alone_fixes_the_forecast(torch):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first, again, other = (replace(QUICK, seed=seed).fit(seasonal_series()).forecast(3).point for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("unit", [1e-12, 1e160])
def test_units_do_not_matter(torch, unit):
    y = seasonal_series()
    assert_allclose(QUICK.fit(y * unit).forecast(6).point / unit, QUICK.fit(y).forecast(6).point, rtol=1e-9)


@pytest.mark.parametrize("level", [0.0, 5.0])
def test_a_constant_stays_constant_until_it_moves(torch, level):
    fit = QUICK.fit(np.full(30, level))
    assert_array_equal(fit.forecast(3).interval(95), level)
    assert_allclose(fit.update([99, 101, 100] * 9).forecast(3).point, 100, rtol=0.1)


@pytest.mark.parametrize("progress", [True, False])
def test_progress_is_shown_on_a_terminal(torch, monkeypatch, capsys, progress):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    replace(QUICK, progress=progress).fit(seasonal_series())
    shown = capsys.readouterr()
    assert ("Training the LSTM" in shown.err, shown.out) == (progress, "")


@pytest.mark.parametrize("setting", [{"horizon": 0}, {"size": 10**6}, {"learning_rate": 0}, {"seed": -1}])
def test_bad_settings_are_named(setting):
    with pytest.raises(lw.InputError, match=f"{next(iter(setting))} must be"):
        lw.LSTM(**setting)
