import numpy as np
import pytest
from numpy.testing import assert_allclose
from store_support import assert_same_forecasts, rows
from support import seasonal_series

import lagwise as lw

SERIES = {f"s{i:02}": seasonal_series(84, seed=i) for i in range(20)}


def moved_on(model, series=SERIES, cut=60):
    fits = lw.fit(rows({name: y[:cut] for name, y in series.items()}), model)
    return fits.update(rows({name: y[cut:] for name, y in series.items()}, cut), level=None)


def labels(fits):
    return fits.summary()["model"].to_list()


def test_auto_arima_keeps_its_orders_and_gets_their_estimates_on_the_whole_series():
    fits = moved_on(lw.AutoARIMA())
    again, fresh = fits.refit(), lw.fit(rows(SERIES), lw.AutoARIMA())
    assert labels(again) == labels(fits) != labels(fresh)
    for name, y in SERIES.items():
        old = fits[name]
        fixed = lw.ARIMA(old.order, old.seasonal, 12, "mean" in old.params, "drift" in old.params).fit(y)
        assert again[name].params == fixed.params != old.params
    assert_same_forecasts(fits.refit(search=True), fresh)


def test_averaged_arimas_keep_their_members_and_weights():
    fits = moved_on(lw.AutoARIMA(average=3))
    again = fits.refit()
    assert all(again[name].members == fits[name].members for name in fits)
    assert all(again[name].loglik > fits[name].loglik - 1e-6 for name in fits)


def test_auto_ets_keeps_its_forms():
    fits = moved_on(lw.AutoETS())
    again = fits.refit()
    for name, y in SERIES.items():
        narrowed = lw.AutoETS(12, forms=tuple(fits[name].members)).fit(y)
        assert set(again[name].members) <= set(fits[name].members)
        assert_allclose(again[name].forecast(3).point, narrowed.forecast(3).point, rtol=1e-9)


@pytest.mark.parametrize(
    "model", [lw.Log(lw.AutoARIMA()), lw.MSTL(lw.AutoARIMA()), lw.Combination([lw.AutoARIMA(), lw.Naive()])], ids=repr
)
def test_inner_models_keep_their_choice(model):
    fits = moved_on(model)
    again = fits.refit()
    assert labels(again) == labels(fits) != labels(fits.refit(search=True))
    assert (again.forecast(1)["hi_95"] != fits.forecast(1)["hi_95"]).all()


def test_a_choice_that_no_longer_works_is_made_again():
    fits = moved_on(lw.AutoETS(regularize=False), {name: np.append(y[:60], 0) for name, y in SERIES.items()})
    assert any(label.startswith("ETS(M") for label in labels(fits))
    assert not any("M" in label for label in labels(fits.refit()))


def test_a_series_that_has_outgrown_its_fit_is_searched_afresh():
    fits = moved_on(lw.AutoETS(), {name: y[:30] for name, y in SERIES.items()}, cut=20)
    assert_same_forecasts(fits.refit(drifted=True), fits.refit(search=True))


@pytest.mark.parametrize("unit", [1e-12, 1, 1e160])
def test_only_the_series_whose_errors_have_changed_are_refitted(unit):
    noise = np.random.default_rng(0).normal(size=(300, 72))
    noise[0, 60:] += 2
    noise[1, 60:] *= 4
    fits = moved_on(lw.Mean(), {f"{i:03}": unit * y for i, y in enumerate(noise)})
    again = fits.refit(drifted=True)
    refitted = again.estimated_on != fits.estimated_on
    assert refitted[:2].all()
    assert again.changes.refitted == refitted.sum() <= 6
    assert again.refit(drifted=True).changes.refitted == 0
    assert_allclose(again["000"].forecast(1).interval(), lw.Mean().fit(unit * noise[0]).forecast(1).interval())
