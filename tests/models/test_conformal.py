"""Conformal limits: their ranks, their coverage on simulated series, and their sample paths."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.signal import lfilter
from support import seasonal_series

import lagwise as lw
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged


def held_out(model, series, horizon):
    batch = Batch.of(Ragged.of_matrix(series[:, :-horizon]))
    return model.predict(model.estimate(batch), batch, Future.blank(len(series), horizon)), series[:, -horizon:]


def autoregression(phi, count, length):
    """With heavy-tailed shocks."""
    return lfilter([1], [1, -phi], np.random.default_rng(0).standard_t(4, (count, length)))


def test_limits_are_the_corrected_rank_of_the_errors():
    y = seasonal_series()
    fit = lw.Conformal(lw.Naive(), windows=19, horizon=3).fit(y)
    assert_allclose(fit.errors, [(y[step:] - y[:-step])[-19:] for step in (1, 2, 3)])
    ordered = np.sort(np.abs(fit.errors[0]))
    for level, rank in ((50, 10), (80, 16), (81, 17), (95, 19)):
        assert_allclose(fit.forecast(1).interval(level), [[y[-1] - ordered[rank - 1]], [y[-1] + ordered[rank - 1]]])
    assert "19 backtest errors give conformal limits up to the 95% level" in fit.note


def test_student_t_takes_over_where_the_errors_are_too_few():
    y = seasonal_series()
    fit = lw.Conformal(lw.Naive(), windows=5, horizon=1).fit(y)
    scale = np.sqrt(np.mean(np.diff(y)[-5:] ** 2))
    shift = max(np.abs(fit.errors).max() - stats.t.ppf(11 / 12, 5) * scale, 0)
    assert_allclose(fit.forecast(1).interval(95)[1], y[-1] + stats.t.ppf(0.975, 5) * scale + shift)
    assert "up to the 83% level; higher ones are Student-t" in fit.note
    tiny = lw.Conformal(lw.Naive()).fit([1, 3, 2])
    assert_allclose(tiny.forecast(1).interval(80)[1], 2 + stats.t.ppf(0.9, 2) * np.sqrt(2.5))
    assert "Too few backtest errors" in tiny.note


@pytest.mark.parametrize(("model", "phi"), [(lw.Naive(), 1), (lw.Naive(), 0), (lw.Mean(), 0.6), (lw.Drift(), 1)])
@pytest.mark.parametrize("length", [20, 100])
def test_coverage_within_and_beyond_the_calibrated_horizon(model, phi, length):
    distribution, actual = held_out(lw.Conformal(model, horizon=6), autoregression(phi, 1500, length + 12), 12)
    # On 20 values, later steps are too wide at 80%, and a random walk's are too narrow at 95%.
    slack = {20: [(0.8, 0.04, 0.17), (0.95, 0.05, 0.045)], 100: [(0.8, 0.04, 0.13), (0.95, 0.03, 0.045)]}
    for level, below, above in slack[length]:
        lower, upper = distribution.quantiles([0.5 - level / 2, 0.5 + level / 2])
        coverage = np.mean((lower <= actual) & (actual <= upper), axis=0)
        errors = {20: 13, 100: 40}[length]
        rank = np.ceil((errors + 1) * level)
        assert coverage[0] == pytest.approx(rank / (errors + 1) if rank <= errors else level, abs=0.025)
        assert level - below < coverage.min() <= coverage.max() < level + above


@pytest.mark.parametrize(("model", "phi"), [(lw.Naive(), 1), (lw.Naive(), 0), (lw.Mean(), 0)])
def test_paths_cover_the_total(model, phi):
    distribution, actual = held_out(lw.Conformal(model, horizon=6), autoregression(phi, 400, 108), 8)
    lower, upper = np.quantile(
        distribution.sample(400, np.arange(len(distribution.point))).sum(axis=2), [0.1, 0.9], axis=1
    )
    assert 0.75 < np.mean((lower <= actual.sum(axis=1)) & (actual.sum(axis=1) <= upper)) < 0.92


@pytest.mark.parametrize("length", [2, 5, 9, 60])
def test_quantiles_never_cross_and_widen_with_the_step(length):
    distribution, _ = held_out(lw.Conformal(lw.Naive()), autoregression(0.5, 50, length + 30), 30)
    quantiles = distribution.quantiles(np.linspace(0.001, 0.999, 199).tolist())
    assert np.isfinite(quantiles).all()
    assert np.all(np.diff(quantiles, axis=0) >= 0)
    assert np.all(np.diff(quantiles[-20], axis=1) >= 0)


@pytest.mark.parametrize("refit", [True, False])
def test_errors_are_those_of_separate_fits_with_regressors(refit):
    y, x, model = seasonal_series(30), seasonal_series(30, seed=1), lw.NormalDiffusion()
    errors = lw.Conformal(model, windows=4, horizon=2, refit=refit).fit(y, x).errors
    fits = [model.fit(y[:n], x[:n]) if refit else model.fit(y[:25], x[:25]).update(y[25:n], x[25:n]) for n in (26, 28)]
    assert_allclose(
        errors[1, 1::2], [y[n + 1] - fit.forecast(2, x[n : n + 2]).point[1] for n, fit in zip((26, 28), fits)]
    )


def test_a_joint_model_never_sees_the_future_of_a_window():
    @dataclass(frozen=True, repr=False)
    class Together(lw.Naive):
        joint = True

        def _estimate(self, batch):
            ends.append(set(batch.ends.tolist()))
            return super()._estimate(batch)

    ends = []
    batch = Batch.of(Ragged.of_rows([seasonal_series(30), seasonal_series(20)]))
    lw.Conformal(Together(), windows=3, horizon=1).estimate(replace(batch, starts=np.array([0, 10])))
    assert ends == [{30}, {27}, {28}, {29}]


def test_the_inner_fit_shows_through():
    y, inner = seasonal_series(), lw.SeasonalNaive(season=12)
    fit = lw.Conformal(inner).fit(y)
    assert_array_equal(fit.forecast(14).point, inner.fit(y).forecast(14).point)
    assert_array_equal(fit.fitted, fit.inner.fitted)
    assert (fit.name, fit.season) == (f"Conformal({fit.inner.name})", 12)


@pytest.mark.parametrize("inner", [lw.AutoETS(), lw.AutoARIMA(), lw.Log(lw.ETS())], ids=repr)
def test_likelihood_models_keep_their_point_and_scores(inner):
    y = seasonal_series()
    fit, plain = lw.Conformal(inner, windows=5, horizon=2).fit(y), inner.fit(y)
    assert_array_equal(fit.forecast(3).point, plain.forecast(3).point)
    assert fit.aic == plain.aic
    assert np.isfinite(fit.errors).all()


def test_only_the_outer_calibration_is_noted():
    note = lw.Conformal(lw.Chen(), windows=30).fit(seasonal_series()).note
    assert note.startswith("30 backtest errors")
    assert note.count("backtest errors") == 1


def test_bad_input_is_refused():
    with pytest.raises(lw.InputError, match="must be a model"):
        lw.Conformal("naive")
    with pytest.raises(lw.InputError, match="windows must be"):
        lw.Conformal(lw.Naive(), windows=1)
    with pytest.raises(lw.InputError, match="at least 2 values"):
        lw.Conformal(lw.Naive()).fit([1])
    with pytest.raises(lw.InputError, match="at least 2 pairs"):
        lw.Conformal(lw.Chen()).fit([1, None, 2, 3])
