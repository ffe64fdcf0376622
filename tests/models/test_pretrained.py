"""The network's arithmetic, its dates, its effects and its paths."""

import calendar
import datetime as dt

import numpy as np
import polars as pl
import pytest
from dateutil.easter import easter
from numpy.testing import assert_allclose, assert_array_equal
from support import seasonal_series

import lagwise as lw
from lagwise.models.pretrained import network
from lagwise.models.pretrained.dates import table_of_periods
from lagwise.models.pretrained.inputs import view_of

WEEK = np.array([0.8, 0.8, 0.85, 0.95, 1.2, 1.5, 0.9])


def days(count, first="2022-01-03"):
    return np.datetime64(first) + np.arange(count)


def forecast_with(y, horizon, **columns):
    """Daily, with the last `horizon` rows of the columns as the future."""
    table = pl.DataFrame({"ds": days(len(y)), "y": y, **columns})
    fits = lw.fit(table.head(-horizon), lw.Pretrained(), regressors=list(columns))
    return fits["y"], fits.forecast(horizon, table.tail(horizon).drop("y"))


def test_the_weights_are_small():
    assert network.WEIGHTS.stat().st_size < 5_000_000


@pytest.mark.parametrize("rectify", [False, True])
def test_a_layer_is_a_matrix_product(rectify):
    with np.load(network.WEIGHTS) as arrays:
        weights, biases = (arrays[f"step_out.{part}"].astype(float) for part in ("weight", "bias"))
    inputs = np.random.default_rng(0).normal(size=(12, weights.shape[1])).astype(np.float32)
    expected = (np.maximum(inputs, 0) if rectify else inputs) @ weights.T + biases
    assert_allclose(network.layers()["step_out"](inputs, rectify)[:, : len(biases)], expected, atol=1e-4)


def test_the_kernels_run_the_network_that_was_trained():
    torch = pytest.importorskip("torch")
    from training.examples import Examples
    from training.network import Lesson, Network

    trained, fit = Network(), lw.Pretrained(12).fit(seasonal_series())
    with np.load(network.WEIGHTS) as arrays:
        trained.load_state_dict({name: torch.tensor(arrays[name]) for name in trained.state_dict()})
    series, steps = fit.model.series(fit.model.prepared(fit.batch, fit.estimates), 9), np.arange(1, 10)[None]
    view, answer = view_of(series, steps), network.consult(series, steps)
    with torch.no_grad():
        quantiles, means = trained(Lesson.of(Examples(view, view.anchors, series.signed, steps, series)))
    assert_allclose(answer.means, view.anchors + view.scales * means.numpy(), rtol=1e-5)
    assert_allclose(answer.knots, view.anchors[..., None] + view.scales[..., None] * quantiles.numpy(), rtol=1e-5)


def test_the_keys_of_days_agree_with_the_standard_library():
    dates = [dt.date(2019, 12, 1) + dt.timedelta(day) for day in range(2300)]
    starts = np.array(dates, "M8[D]").view(np.int64)
    table = table_of_periods(starts, starts + 1)
    for column, key in {
        0: lambda date: (date.month, date.day),
        1: lambda date: date.day,
        2: lambda date: calendar.monthrange(date.year, date.month)[1] - date.day,
        3: lambda date: away if -52 <= (away := (date - easter(date.year)).days) <= 62 else None,
        6: lambda date: date.isocalendar()[1:],
    }.items():
        pairs = set(zip(table[:, column].tolist(), map(key, dates)))
        assert len(pairs) == len({ours for ours, _ in pairs}) == len({theirs for _, theirs in pairs})


@pytest.mark.parametrize(
    "special",
    [
        pytest.param(lambda ds: ds == ds.dt.month_end(), id="the last day of the month"),
        pytest.param(lambda ds: (ds.dt.month() == 3) & (ds.dt.day() == 8), id="a fixed date"),
        pytest.param(
            lambda ds: ds.is_in([easter(year) - dt.timedelta(1) for year in range(2020, 2027)]), id="Easter Saturday"
        ),
    ],
)
def test_a_day_that_has_always_been_special_stays_so(special):
    ds = pl.Series(days(1580, "2021-01-04"))
    flags = special(ds).to_numpy()
    mean = 300 * np.resize(WEEK, len(ds)) * (1 + 1.5 * flags)
    y = mean * np.random.default_rng(0).normal(1, 0.04, len(ds))
    point = lw.forecast(pl.DataFrame({"ds": ds, "y": y}).head(-70), 70, lw.Pretrained())["forecast"].to_numpy()
    assert flags[-70:].any()
    assert_allclose(point, mean[-70:], rtol=0.2)


def test_february_is_short():
    months = np.arange("2021-01", "2025-01", dtype="M8[M]")
    lengths = np.diff(np.arange("2021-01", "2025-02", dtype="M8[M]").astype("M8[D]")).astype(float)
    y = 1000 * lengths * np.random.default_rng(0).normal(1, 0.004, 48)
    table = pl.DataFrame({"ds": months.astype("M8[D]"), "y": y})
    assert_allclose(lw.forecast(table.head(36), 3, lw.Pretrained())["forecast"], [31_000, 29_000, 31_000], rtol=0.025)


@pytest.mark.parametrize("end", ["2025-03-29 23:00", "2025-10-25 23:00", "2025-04-02 23:00"])
def test_people_keep_to_the_clock_when_it_changes(end):
    last = dt.datetime.fromisoformat(end)
    times = pl.datetime_range(
        last - dt.timedelta(40), last + dt.timedelta(3), "1h", time_zone="Europe/Berlin", eager=True
    )
    mean = np.where(times.dt.hour().is_between(8, 16), 100.0, 10.0)
    table = pl.DataFrame({"ds": times, "y": mean * np.random.default_rng(0).normal(1, 0.02, len(mean))})
    assert_allclose(lw.forecast(table.head(-70), 70, lw.Pretrained())["forecast"], mean[-70:], rtol=0.1)


def test_a_promotion_and_a_price_are_stated_in_the_users_terms():
    rng, n = np.random.default_rng(0), 514
    promotion, price = 1.0 * (rng.random(n) < 0.15), rng.choice([3.99, 4.49, 4.99, 5.49], n)
    mean = 400 * np.resize(WEEK, n) * (1 + 0.96 * promotion) * (price / 5) ** -1.5
    columns = {
        "promotion": promotion,
        "price": price,
        "noise": rng.normal(size=n),
        "list": np.repeat([4.99, 5], n // 2),
    }
    fit, table = forecast_with(mean * np.exp(rng.normal(0, 0.05, n)), 14, **columns)
    assert_allclose(table["forecast"], mean[-14:], rtol=0.06)
    assert fit.effects["promotion"].size == pytest.approx(0.96, abs=0.05)  # three standard errors
    assert fit.effects["price"].size == pytest.approx(-1.5, abs=0.08)
    for words in (
        "promotion adds 9",
        "price has an elasticity of -1.",
        "noise has shown no",
        "list never moved enough",
    ):
        assert words in fit.summary()


def test_an_effect_is_curved_where_the_data_say_so_and_added_where_the_series_crosses_zero():
    rng, n = np.random.default_rng(0), 714
    temperature = 15 + rng.normal(0, 7, n)
    mean = 4 * np.abs(temperature - 15) - 20
    fit, table = forecast_with(mean + rng.normal(0, 2, n), 14, temperature=temperature)
    assert_allclose(table["forecast"], mean[-14:], atol=3)
    assert "lowest when temperature is near 1" in fit.summary()


def test_each_level_of_a_text_has_its_own_effect():
    rng, n = np.random.default_rng(0), 314
    kind = np.append(rng.choice(["none", "leaflet", "tv"], n - 3, p=[0.7, 0.15, 0.15]), ["tv", "none", "leaflet"])
    mean = 200 * (1 + 0.3 * (kind == "leaflet") + 1.0 * (kind == "tv"))
    _, table = forecast_with(mean + rng.normal(0, 8, n), 14, advert=kind)
    assert_allclose(table["forecast"], mean[-14:], rtol=0.05)


def test_a_regressor_is_held_near_its_past_range_with_a_note():
    rng, n = np.random.default_rng(0), 203
    spend = np.append(rng.uniform(0, 10, n - 3), [10, 100, 1e9])
    _, table = forecast_with(100 + 5 * np.minimum(spend, 10) + rng.normal(0, 2, n), 3, spend=spend)
    assert 145 < table["forecast"].min() < table["forecast"].max() < 200
    assert "spend goes far outside its past range" in table["note"][0]


def test_counts_get_whole_limits_and_an_honest_mean():
    rng = np.random.default_rng(0)
    forecasts = [lw.Pretrained(12).fit(rng.poisson(0.4, 72)).forecast(6) for _ in range(60)]
    assert np.mean([forecast.point for forecast in forecasts]) == pytest.approx(0.4, rel=0.15)
    for values in (forecasts[0].interval(80), forecasts[0].quantile(0.7), forecasts[0].sample(50)):
        assert_array_equal(np.mod(values, 1), 0)


@pytest.mark.parametrize("steps", [3, 7, 28])
@pytest.mark.parametrize(("season", "length"), [(7, 400), (52, 150)])
def test_the_limits_of_a_total_of_steady_noise_are_near_the_right_ones(season, length, steps):
    ratios = []
    for seed in range(12):
        paths = lw.Auto(season).fit(np.random.default_rng(seed).normal(100, 10, length)).simulate(steps, paths=3000)
        ratios.append((np.quantile(paths.sum(axis=1), 0.95) - paths.sum(axis=1).mean()) / (16.45 * np.sqrt(steps)))
    assert 0.8 < np.mean(ratios) < 1.35


def test_the_steps_of_a_random_walk_move_together():
    walk = 1000 + np.random.default_rng(0).normal(0, 5, 300).cumsum()
    paths = lw.Pretrained(1).fit(walk).simulate(12, paths=4000)
    assert np.corrcoef(paths[:, 5], paths[:, 11])[0, 1] == pytest.approx(np.sqrt(6 / 12), abs=0.15)


def test_a_step_does_not_depend_on_the_horizon_and_any_horizon_works():
    fit = lw.Auto(12).fit(seasonal_series())
    far = fit.forecast(5000)
    assert_array_equal(far.point[:7], fit.forecast(7).point)
    assert np.isfinite(far.interval()).all()
    assert far.point.max() < 10 * fit.y.max()


def test_fitted_values_are_forecasts_of_one_step():
    y = seasonal_series()
    fitted = lw.Pretrained(12).fit(y).fitted
    assert_allclose(fitted[[30, 71]], [lw.Pretrained(12).fit(y[:end]).forecast(1).point[0] for end in (30, 71)])
