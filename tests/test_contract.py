"""What every public model promises."""

import pickle
from dataclasses import MISSING, fields

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import panel_frame, seasonal_series

import lagwise as lw
from examples import SPECS
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.models.registry import model_classes, model_text, parse_model

DEFAULTS = [cls() for cls in model_classes().values() if all(field.default is not MISSING for field in fields(cls))]
MODELS = list(dict.fromkeys([*DEFAULTS, *map(parse_model, SPECS)]))
Y = seasonal_series()
H = 7


@pytest.fixture(params=MODELS, ids=repr, scope="module")
def model(request):
    if isinstance(request.param, getattr(lw, "LSTM", ())):
        pytest.importorskip("torch")
    return request.param


@pytest.fixture(scope="module")
def fit(model):
    return model.fit(Y)


def test_every_public_model_is_covered():
    assert {type(model) for model in MODELS} == set(model_classes().values())


def test_a_spec_is_a_value(model):
    assert parse_model(repr(model)) == parse_model(model_text(model)) == pickle.loads(pickle.dumps(model)) == model
    assert hash(parse_model(repr(model))) == hash(model)


def test_limits_are_ordered_around_a_plausible_point(fit):
    forecast = fit.forecast(H)
    (lo95, hi95), (lo80, hi80) = forecast.interval(95), forecast.interval(80)
    assert forecast.point.shape == (H,)
    assert np.all(np.diff([lo95, lo80, forecast.point, hi80, hi95], axis=0) >= 0)
    assert np.all((lo95 < hi95) & np.isfinite(hi95 - lo95))
    assert np.all((forecast.point > 0.5 * Y.min()) & (forecast.point < 1.5 * Y.max()))
    assert_allclose(forecast.quantile(0.9), hi80)
    assert forecast.to_frame().columns == ["ds", "forecast", "lo_80", "hi_80", "lo_95", "hi_95"]


def test_fitted_and_residuals_align_with_the_series(fit):
    assert fit.fitted.shape == fit.innovations.shape == Y.shape
    assert np.isfinite(fit.fitted[-20:]).all()
    assert_allclose((fit.fitted + fit.residuals)[-20:], Y[-20:])
    assert all(part.shape == Y.shape for part in fit.components.values())
    assert all(isinstance(value, float) for value in fit.params.values())
    assert fit.name in fit.summary()


def test_paths_are_seeded_and_agree_with_the_limits(fit):
    paths = fit.simulate(H, paths=2000, seed=1)
    assert paths.shape == (2000, H)
    assert_array_equal(paths, fit.simulate(H, paths=2000, seed=1))
    assert not np.array_equal(paths, fit.simulate(H, paths=2000, seed=2))
    lower, upper = fit.forecast(H).interval(80)
    assert np.mean((lower <= paths) & (paths <= upper)) == pytest.approx(0.8, abs=0.06)


def test_a_forecast_pickles(fit):
    forecast = fit.forecast(H)
    copy = pickle.loads(pickle.dumps(forecast))
    assert_array_equal(copy.interval(), forecast.interval())
    assert_array_equal(copy.sample(20), forecast.sample(20))


def test_paths_are_seeded_by_id_and_so_independent_between_series(model):
    if model.joint:
        pytest.skip("a joint model's series move together")
    fits = lw.fit(panel_frame({"a": Y, "b": Y}), model)
    a, b = (fits[name].simulate(H, paths=1000) for name in "ab")
    assert abs(np.corrcoef(a[:, -1], b[:, -1])[0, 1]) < 0.15
    assert_array_equal(lw.fit(panel_frame({"b": Y}), model)["b"].simulate(H, paths=1000), b)


def test_series_without_ids_do_not_share_their_draws():
    paths = [lw.Naive().fit(seasonal_series(seed=seed)).simulate(1)[:, 0] for seed in range(2)]
    assert abs(np.corrcoef(paths)[0, 1]) < 0.15


def test_a_quantile_of_sporadic_demand_agrees_with_its_paths():
    forecast = lw.Croston().fit(np.resize([0] * 11 + [6], 120)).forecast(3)
    assert np.mean(forecast.sample(4000) == 0) > 0.9
    assert_array_equal(forecast.quantile(0.85), 0)
    assert forecast.quantile(0.95).min() > 0


def test_update_keeps_the_parameters_and_leaves_the_old_fit_alone(model):
    old = model.fit(Y[:-6])
    before = old.forecast(H).point
    at_once, stepwise = old.update(Y[-6:]), old.update(Y[-6:-2]).update(Y[-2:])
    assert at_once.params == old.params
    assert len(at_once.residuals) == len(Y)
    assert_array_equal(at_once.forecast(H).point, stepwise.forecast(H).point)
    assert_array_equal(old.forecast(H).point, before)


def test_gaps_are_handled_and_a_late_start_changes_nothing(model, fit):
    assert_allclose(model.fit([None, None, *Y]).forecast(H).point, fit.forecast(H).point)
    gappy = Y.copy()
    gappy[[3, 30, 31, -1]] = np.nan
    assert np.isfinite(model.fit(gappy).forecast(H).interval(95)).all()


def test_a_series_does_not_depend_on_its_neighbours(model, fit):
    if model.joint:
        pytest.skip("a joint model uses its neighbours by definition")
    batch = Batch.of(Ragged.of_rows([seasonal_series(60, seed=1), np.full(9, np.nan), Y, np.array([1.0, np.inf])]))
    estimates = model.estimate(batch)
    distribution = model.predict(estimates, batch, Future.blank(4, H))
    assert estimates.failed.tolist() == [False, True, False, True]
    assert_array_equal(distribution.point[2], fit.forecast(H).point)
    assert_array_equal(distribution.quantiles([0.9])[0, 2], fit.forecast(H).quantile(0.9))


def test_regressors_are_used_or_refused(model):
    x = np.random.default_rng(0).normal(size=(len(Y) + H, 1))
    y = Y + 10 * x[: len(Y), 0]
    if not model.takes_regressors:
        with pytest.raises(lw.InputError, match="cannot use the regressors"):
            model.fit(y, x[: len(Y)])
        return
    fit = model.fit(y, x[: len(Y)])
    assert not np.array_equal(fit.forecast(H, x[len(Y) :]).point, fit.forecast(H, -x[len(Y) :]).point)


@pytest.mark.parametrize(("y", "cause"), [([], "no values"), ([None] * 9, "missing"), ([*Y, np.inf], "1 infinite")])
def test_unusable_series_are_refused_by_cause(model, y, cause):
    with pytest.raises(lw.InputError, match=cause):
        model.fit(y)


def test_bad_arguments_are_refused(fit):
    with pytest.raises(lw.InputError, match="horizon must be"):
        fit.forecast(0)
    with pytest.raises(ValueError, match="write 95"):
        fit.forecast(1).interval(0.95)


def test_one_pass_gives_what_forecasting_from_each_past_does(model):
    if model.joint:
        pytest.skip("all its series stop together")
    one, other = Y.copy(), np.rint(Y[::-1])
    one[[0, 1, -9, -5, -4]] = np.nan
    batch = Batch.of(Ragged(np.append(one, other), np.array([0, 1, 2]) * len(Y)))
    estimates = model.estimate(batch)
    owners, lengths = np.repeat([0, 1], 12), np.tile(np.arange(len(Y) - 12, len(Y)), 2)
    answer = None if estimates.failed.any() else model.one_step(estimates, batch, owners, owners * len(Y) + lengths)
    assert answer or not isinstance(model, lw.AutoARIMA | lw.AutoETS | lw.ARIMA | lw.HoltWinters)
    if answer:
        places, quick = answer
        pasts = batch.windows(owners[places], 0 * places, lengths[places])
        slow = model.predict(estimates.take(owners[places]), pasts, Future.blank(len(places), 1))
        assert len(places) > 18
        assert_allclose(quick.point, slow.point, rtol=1e-9)
        assert_allclose(quick.quantiles([0.01, 0.9]), slow.quantiles([0.01, 0.9]), rtol=1e-9)
