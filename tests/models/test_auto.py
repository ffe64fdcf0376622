import numpy as np
import polars as pl
import pytest
import situations
from numpy.testing import assert_allclose, assert_array_equal
from support import HERE, airline, panel_frame, seasonal_series

import lagwise as lw


@pytest.mark.parametrize("name", situations.SITUATIONS)
def test_situations_with_a_known_answer(name):
    assert situations.passes(name, seed=11) >= situations.NEEDED


def test_a_wild_last_value_is_discounted_whether_fitted_or_added():
    y = airline()
    spiked = np.r_[y[:-1], 3 * y[-1]]
    calm, refitted = (lw.Auto(12).fit(values) for values in (y, spiked))
    assert "discounted" in refitted.note
    for fit in (
        refitted,
        lw.Auto(12).fit(y[:-1]).update(spiked[-1:]),
        lw.Auto(12).fit(y[:-2]).update([3 * y[-2], y[-1]]),
    ):
        assert_allclose(fit.forecast(6).point, calm.forecast(6).point, rtol=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_a_lasting_shift_is_followed(seed):
    y = np.random.default_rng(seed).normal(100, 3, 64)
    y[-4:] += 100
    for fit in (lw.Auto(1).fit(y), lw.Auto(1).fit(y[:-4]).update(y[-4:])):
        assert_allclose(fit.forecast(3).point, 200, rtol=0.12)


def test_a_peak_that_recurs_each_season_is_no_spike():
    y = np.random.default_rng(0).normal(100, 3, 48) * np.where(np.arange(48) % 12 == 11, 4, 1)
    fit = lw.Auto(12).fit(y)
    assert fit.note == ""
    assert fit.forecast(12).point[-1] == pytest.approx(400, rel=0.1)


def test_a_series_that_was_never_negative_stays_so():
    y = np.linspace(60, 2, 30) + np.random.default_rng(0).normal(0, 0.5, 30)
    forecast = lw.Auto(1).fit(y).forecast(20)
    assert min(forecast.point.min(), forecast.quantile(0.001).min(), forecast.sample().min()) == 0
    assert lw.Auto(1, allow_negative=True).fit(y).forecast(20).quantile(0.1).min() < 0


def test_an_update_gives_what_a_fresh_fit_would():
    y = np.r_[np.zeros(30), seasonal_series(40)]
    assert_array_equal(lw.Auto(12).fit(y[:28]).update(y[28:]).forecast(6).point, lw.Auto(12).fit(y).forecast(6).point)
    exports = HERE / "cases" / "exports"
    table = lw.fit(exports / "update-shift.csv").update(exports / "update-shift.new.csv").forecast(7)
    assert 133 <= table["forecast"][0] <= 152


def test_a_running_total_never_falls():
    table = lw.forecast(HERE / "cases" / "exports" / "cumulative.csv", 30)
    assert table["lo_95"].min() >= 6210
    assert table["forecast"].is_sorted()


def test_the_planners_files_get_the_forecasts_that_they_call_for():
    exports = HERE / "cases" / "exports"
    future = exports / "text-regressor.future.csv"
    points = lw.forecast(exports / "text-regressor.csv", 8, regressors="promo", future=future)["forecast"]
    assert_allclose(points[[2, 6]], 350, atol=15)
    assert_allclose(points[[0, 1, 3, 4, 5, 7]], 200, atol=10)
    assert 335 <= lw.forecast(exports / "future-rows-in-file.csv", 8, regressors="promo")["forecast"][2] <= 365
    load = pl.read_csv(exports / "dst-spring.csv", try_parse_dates=True)
    hours = lw.forecast(load.with_columns(pl.col("time").dt.replace_time_zone("Europe/Berlin")), 47)
    assert 92 <= hours.filter(pl.col("time").dt.strftime("%d %H") == "31 08")["forecast"].item() <= 108
    share = lw.forecast(exports / "percent-near-100.csv", 18, bounds=(0, 100))
    assert 96 <= share["forecast"][5] <= share["hi_95"].max() <= 100


@pytest.mark.parametrize("season", [1, 7, 12])
def test_a_new_slow_mover_stays_slow(season):
    patterns = {f"{code:03}": np.array(list(f"{code:b}"), float) * 12 for code in range(8, 512)}
    table = lw.forecast(panel_frame(patterns), 6, season=season)
    assert table["forecast"].quantile(0.95) < 1.1 * 12
    assert table["forecast"].max() <= 2 * 12


def test_a_first_sale_after_years_of_none_promises_no_boom():
    forecast = lw.Auto(12).fit([0] * 47 + [1]).forecast(12)
    assert forecast.quantile(0.995).max() <= 4


def test_sporadic_points_add_up():
    counts = np.random.default_rng(0).poisson(0.3, (100, 200))
    table = lw.forecast(panel_frame({str(i): y for i, y in enumerate(counts)}), 14, season=7)
    assert table["forecast"].mean() == pytest.approx(0.3, rel=0.08)


def test_members_join_gradually_and_only_where_they_suit():
    y = seasonal_series(60)
    shares = [lw.Auto(12).fit(y[:length]).members["Pretrained"] for length in range(20, 45)]
    assert shares[0] == 1 > 0.9 > shares[-1]
    assert np.abs(np.diff(shares)).max() < 0.08
    assert lw.Auto(12).fit(y * (np.arange(60) % 5 > 0)).members.keys() == {"Pretrained", "IMAPA"}
    assert lw.Auto(7).fit(y * (np.arange(60) % 5 > 0)).members == {"Pretrained": 1}


def test_it_says_what_it_leans_on():
    assert "pattern of the cycle of 12" in lw.Auto(12).fit(airline()).explain()
    assert sum(lw.Auto(12).fit(airline()).leanings.values()) == pytest.approx(1)
    assert "pattern of" not in lw.Auto(1).fit(LEVEL).explain()


def sweep(make, settings, horizon=12):
    """The mean error over several draws, for each setting. `make` gives a history and the mean that follows it."""
    errors = []
    for setting in settings:
        cases = [make(np.random.default_rng(seed), setting) for seed in range(60)]
        table = lw.forecast(panel_frame({f"{seed:02}": y for seed, (y, _) in enumerate(cases)}), horizon)
        means = np.array([mean for _, mean in cases])
        errors.append(np.abs(table["forecast"].to_numpy().reshape(means.shape) - means).mean(axis=0) / means.mean())
    return np.array(errors)


def seasonal_case(rng, length, horizon=12):
    mean = 500 * (1 + 0.4 * np.sin(2 * np.pi * (np.arange(60 + horizon) / 12 + rng.random())))
    return (mean * rng.normal(1, 0.05, len(mean)))[60 - length : 60], mean[60:]


def test_the_error_never_jumps_with_the_length_of_the_history():
    errors = sweep(seasonal_case, range(3, 50)).mean(axis=1)
    assert np.diff(errors).max() < 0.03
    assert np.diff(errors)[12:].min() > -0.03
    assert errors[-1] < 0.04


def test_the_error_never_jumps_with_the_share_of_zeros():
    def case(rng, zeros):
        y = rng.normal(20, 3, 60).round()
        y[rng.permutation(60)[:zeros]] = 0
        return y, np.full(12, 20 * (1 - zeros / 60))

    errors = sweep(case, range(52)).mean(axis=1)
    assert np.abs(np.diff(errors)).max() < 0.06
    assert errors[:40].max() < 0.25


def test_the_error_never_jumps_with_the_horizon():
    errors = sweep(lambda rng, length: seasonal_case(rng, length, 72), [48], horizon=72)[0]
    assert np.abs(np.diff(errors)).max() < 0.03


def test_no_point_is_absurd_beside_its_history():
    rng, horizon, pieces = np.random.default_rng(0), 6, []
    for number in range(2000):
        length = int(rng.choice([1, 2, 3, 5, 8, 13, 25, 40, 90])) + horizon
        y = rng.lognormal(0, rng.choice([0.05, 0.5, 2]), length) * 10 ** rng.uniform(-3, 6)
        y *= rng.random(length) > rng.choice([0, 0, 0.3, 0.9])
        y[rng.integers(length)] *= rng.choice([1, 1, -1, 1e3])
        x = rng.normal(10, rng.choice([0, 1e-6, 1]), (2, length)) * np.where(rng.random((2, length)) < 0.1, 1e4, 1)
        x[1] = rng.random(length) < 0.2 if number % 2 else x[1] * rng.choice([-1, 1], length)
        columns = {"unique_id": number, "ds": np.arange(length), "y": y, "a": x[0], "b": x[1]}
        pieces.append(pl.DataFrame(columns).with_columns(ahead=pl.col("ds") >= length - horizon))
    table = pl.concat(pieces)
    past, future = table.filter(~pl.col("ahead")).drop("ahead"), table.filter("ahead").drop("ahead", "y")
    largest = past.group_by("unique_id").agg(largest=pl.col("y").abs().max())
    for options in ({"regressors": ["a", "b"], "future": future}, {}):
        result = lw.forecast(past, horizon, season=12, value="y", **options).join(largest, on="unique_id")
        assert result["hi_95"].is_finite().all()
        assert (result["forecast"].abs() <= 4 * result["largest"]).all()
        assert result["forecast"].is_between(result["lo_95"], result["hi_95"]).all()


def test_limits_and_totals_hold_about_as_often_as_they_claim():
    series = {f"s{seed}": seasonal_series(66, seed=seed) for seed in range(200)}
    fits, held = lw.fit(panel_frame({name: y[:-6] for name, y in series.items()})), []
    for name, y in series.items():
        forecast = fits[name].forecast(6)
        assert np.all(np.diff([forecast.quantile(p) for p in (0.001, 0.1, 0.3, 0.5, 0.7, 0.9, 0.999)], axis=0) >= 0)
        (lower, upper), (_, low, high) = forecast.interval(80), forecast.total(80, paths=500)
        held.append([np.mean((lower <= y[-6:]) & (y[-6:] <= upper)), low <= y[-6:].sum() <= high])
    assert_allclose(np.mean(held, axis=0), 0.8, atol=0.1)


LEVEL = np.random.default_rng(0).normal(100, 3, 60)
WEEKS = np.tile([100, 100, 100, 120, 200, 150, 0], 26) * np.random.default_rng(1).normal(1, 0.03, 182)
DECEMBERS = np.tile([100] * 11 + [500], 3) * LEVEL[:36] / 100


@pytest.mark.parametrize(
    ("season", "y", "expected", "tolerance"),
    [
        pytest.param(12, np.r_[LEVEL[:57], 0, 0, 100], [100], 25, id="back from a stock-out"),
        pytest.param(12, np.r_[LEVEL[:57], 400, 400, 100], [100], 60, id="back from a promotion"),
        pytest.param(7, np.r_[WEEKS[:175], 0, 100], [100, 120, 200], 25, id="back from a holiday"),
        pytest.param(12, np.r_[LEVEL[:58], np.nan, 1e4], [100], 10, id="a spike after a gap"),
        pytest.param(12, np.r_[LEVEL[:6], 1e4], [100], 10, id="a spike in a short series"),
        pytest.param(
            12, np.r_[DECEMBERS[:23], np.nan, DECEMBERS[24:]], [100] * 11 + [500], 90, id="a peak missed once"
        ),
        pytest.param(12, np.r_[np.zeros(30), LEVEL[:6]], [100], 10, id="a launch"),
        pytest.param(12, np.r_[np.zeros(10), 20 * np.arange(1, 9)], [180, 200], 20, id="a rising launch"),
        pytest.param(1, [10, 20, 30, 40, 50, 60], [70, 80], 6, id="a short ramp"),
        pytest.param(7, np.tile([100, 100, 100, 120, 200, 0, 0], 5), [100, 100, 100, 120, 200, 0, 0], 5, id="weekends"),
        pytest.param(12, np.tile([0] * 11 + [500], 6), [0] * 11 + [500], 15, id="one sale a year"),
    ],
)
def test_business_patterns_get_sensible_forecasts(season, y, expected, tolerance):
    assert_allclose(lw.Auto(season).fit(y).forecast(len(expected)).point, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("closed", [[168], [166, 168], [150, 151]])
def test_a_holiday_after_fitting_is_no_shift(closed):
    y = WEEKS.copy()
    y[closed] = 0
    assert_allclose(lw.Auto(7).fit(y[:140]).update(y[140:]).forecast(7).point, WEEKS[:7], atol=20)


@pytest.mark.parametrize(
    ("season", "y", "words"),
    [
        (7, np.r_[WEEKS + 100, np.zeros(4)], "looks like a stock-out"),
        (12, np.r_[LEVEL[:40], np.zeros(20)], "seems to have ended"),
        (12, seasonal_series(16), "seen only once"),
        (12, np.r_[np.zeros(30), LEVEL[:6]], "before the first sale"),
        (12, np.r_[LEVEL[:50], 0, 0, 0, LEVEL[50:55]], "earlier run of zeros"),
    ],
)
def test_a_judgement_gets_a_note(season, y, words):
    assert words in lw.Auto(season).fit(y).note


@pytest.mark.parametrize(("season", "y"), [(7, WEEKS), (12, LEVEL), (12, np.tile([0] * 11 + [500], 4)[:-3])])
def test_an_ordinary_series_gets_none(season, y):
    assert lw.Auto(season).fit(y).note == ""


def test_a_few_values_cannot_support_regressors_or_certainty():
    fit = lw.Auto().fit([9000, 300, 20_000], {"price": [1.0, 1.01, 0.99], "deal": [0, 1, 1]})
    assert not any(effect.counts for effect in fit.effects.values())
    assert fit.forecast(1, {"price": [0.5], "deal": [0]}).point[0] < 25_000
    lower, upper = lw.Auto().fit([100]).forecast(1).interval()
    assert lower[0] < 70 < 130 < upper[0]


def test_an_update_that_the_chosen_model_cannot_take_is_refused():
    with pytest.raises(lw.InputError, match="go down to 0"):
        lw.Select([lw.Log(lw.Naive())]).fit(LEVEL).update([0.0])


def test_slow_movers_are_drawn_toward_imapa_but_no_launch_end_or_stock_out_is():
    slow = np.random.default_rng(3).poisson(np.linspace(1.2, 0.2, 40)).astype(float)
    network, default, imapa = (
        model.fit(slow).forecast(12).point.mean() for model in (lw.Pretrained(12), lw.Auto(12), lw.IMAPA())
    )
    assert abs(default - imapa) < 0.8 * abs(network - imapa)
    steady = seasonal_series()[:30].tolist()
    for y in ([0] * 20 + steady[:3], steady + [0] * 9, steady + [0] * 3 + steady):
        assert "IMAPA" not in lw.Auto(12).fit(y).members


def test_sales_in_one_month_a_year_keep_their_month():
    y = np.tile([0.0] * 11 + [100], 5) * np.random.default_rng(0).uniform(0.9, 1.1, 60)
    point = lw.Auto(12).fit(y).forecast(12).point
    assert point[11] == pytest.approx(100, rel=0.15)
    assert point[:11].max() < 3
