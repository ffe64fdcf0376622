"""What every composite forwards: notes, refits, the admission of new series, and names."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from store_support import SERIES, part, rows
from support import seasonal_series

import lagwise as lw
from lagwise.models.compose.composite import Composite
from lagwise.models.contract import Replay
from lagwise.models.distributions import Bell
from lagwise.models.estimates import Estimates, texts
from lagwise.models.registry import model_classes

AROUND = {
    "BoxCox": lw.BoxCox,
    "Log": lw.Log,
    "MSTL": lw.MSTL,
    "HarmonicARIMA": lw.HarmonicARIMA,
    "Conformal": lambda model: lw.Conformal(model, windows=5, horizon=2),
    "WithCalendar": lambda model: lw.WithCalendar(model, holidays="CN"),
    "Combination": lambda model: lw.Combination([model, lw.Drift()]),
    "Select": lambda model: lw.Select([model]),
    "GARCH": lambda model: lw.GARCH(mean=model),
    "Hybrid": lw.Hybrid,
    "nested": lambda model: lw.Log(lw.Combination([lw.WithCalendar(model, fourier=1)])),
}
WITH_PARTS_OF_THEIR_OWN = {"Decomposable"}
EVERY = pytest.mark.parametrize("around", AROUND.values(), ids=AROUND)
OF_JOINT_MODELS = pytest.mark.parametrize("around", [name for name in AROUND if name != "Hybrid"])


@dataclass(frozen=True, repr=False)
class Spy(lw.Model):
    """A naive forecast, whose label says how it was fitted and whose notes say what it has seen."""

    together: bool = False

    joint = property(lambda self: self.together)
    takes_regressors = makes_remarks = True

    def _fitted(self, batch, how):
        names = batch.names if self.together else ["some series"] * len(batch)
        return Estimates.of(np.empty((len(batch), 0)), how, np.array([f"Fitted to {name}." for name in names], object))

    def _estimate(self, batch):
        return self._fitted(batch, "searched")

    def _reestimate(self, previous, batch):
        return self._fitted(batch, "kept")

    def _admit(self, trained, batch):
        return self._fitted(batch, "admitted")

    def _remarks(self, estimates, batch, future):
        assert future is None or future.regressors.shape[2] == len(batch.regressor_names)
        return texts(len(batch), f"It has seen {batch.lengths.max()} values.")

    def _predict(self, estimates, batch, future):
        point = np.repeat(batch.values[batch.offsets[1:] - 1, None], future.horizon, axis=1)
        return Bell(point, np.ones_like(point))

    def _replay(self, estimates, batch):
        fitted = np.roll(batch.values, 1)
        fitted[batch.offsets[:-1]] = np.nan
        return Replay(fitted, batch.values - fitted)


def test_every_composite_is_covered():
    composites = {cls.__name__ for cls in model_classes().values() if issubclass(cls, Composite)}
    assert composites == (set(AROUND) - {"nested"}) | WITH_PARTS_OF_THEIR_OWN


@EVERY
def test_notes_come_through_and_follow_an_update(around):
    fits = lw.fit(part(0, 60), around(Spy()))
    for note in (fits["a"].note, fits.forecast(2)["note"][0]):
        assert "Fitted to some series." in note
        assert "It has seen 60 values." in note
    note = fits.update(part(60, 62), level=None).forecast(2)["note"][0]
    assert "It has seen 62 values." in note
    assert "60 values" not in note


@EVERY
def test_a_refit_keeps_the_inner_choice_unless_it_is_to_search(around):
    fits = lw.fit(part(0, 60), around(Spy())).update(part(60, 62), level=None)
    assert "searched" in fits["b"].name
    assert "kept" in fits.refit()["b"].name
    assert "searched" in fits.refit(search=True)["b"].name


@OF_JOINT_MODELS
def test_a_joint_model_inside_admits_new_series_and_knows_their_names(around):
    fits = lw.fit(part(0, 60), AROUND[around](Spy(together=True)))
    grown = fits.update(rows({"new": SERIES["a"][:60] + 5}), level=None)
    assert "admitted" in grown["new"].name
    assert "searched" in grown["a"].name
    assert "Fitted to new." in grown["new"].note
    assert np.isfinite(grown.forecast(2)["forecast"].to_numpy()).all()
    assert "Fitted to b." in grown.refit()["b"].note


def test_a_var_keeps_its_names_through_a_refit():
    table = rows({"a": SERIES["a"], "b": SERIES["b"][:-1]})
    fits = lw.fit(part(0, 60), lw.Log(lw.VAR(p=1))).refit()
    assert fits["b"].system.names == ["a", "b", "c"]
    with pytest.raises(lw.InputError, match="a runs from"):
        lw.fit(table, lw.Log(lw.VAR(p=1)))


def test_a_network_on_logs_admits_a_new_series():
    pytest.importorskip("torch")
    fits = lw.fit(part(0, 60), lw.Log(lw.LSTM(size=4, steps=10, progress=False)))
    grown = fits.update(rows({"new": SERIES["a"][:60]}))
    assert_array_equal(grown.estimates.parts[0].shared, fits.estimates.parts[0].shared)
    assert_allclose(grown["new"].forecast(3).point, fits["a"].forecast(3).point, rtol=0.2)


def test_a_refit_of_a_decomposable_with_holidays_equals_a_fresh_fit():
    model = lw.Decomposable(holidays="CN")
    refitted = lw.fit(part(0, 62), model).update(part(62, 64), level=None).refit()
    assert_allclose(refitted.forecast(3)["forecast"], lw.forecast(part(0, 64), 3, model)["forecast"], rtol=0.02)


@pytest.mark.parametrize("wrapper", [lw.MSTL, lw.Log, lambda model: lw.Log(lw.MSTL(model, 12))])
def test_predictions_in_the_sample_are_on_the_scale_of_the_series(wrapper):
    y = seasonal_series()
    fit = wrapper(lw.ARIMA((1, 1, 0))).fit(y)
    assert_allclose(fit.predict(), fit.fitted)
    assert_allclose(fit.predict(dynamic=60)[:61], fit.fitted[:61])
    assert not np.allclose(fit.predict(dynamic=60)[61:], fit.fitted[61:])


@pytest.mark.parametrize("model", [lw.Auto(24), lw.MSTL(season=(24, 168)), lw.SeasonalNaive(24)], ids=repr)
def test_equal_specs_are_the_same(model):
    floats = replace(model, season=np.array(model.season, float).tolist())
    assert repr(floats) == repr(model)
