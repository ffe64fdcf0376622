import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.stattools import acf, adfuller
from support import ROOT, airline, awkward_cases, reference, seasonal_series

import lagwise as lw

SALES = ROOT / "examples" / "sales.csv"


def arma(ar=(), ma=(), n=500, seed=0):
    return 100 + lfilter([1, *ma], [1, *(-c for c in ar)], np.random.default_rng(seed).normal(size=n + 100))[100:]


def warned(diagnosis, words):
    return any(words in warning for warning in diagnosis.warnings)


@pytest.fixture(scope="module")
def passengers():
    return lw.diagnose(airline(), season=12)


def test_airline_passengers_reach_the_airline_model(passengers):
    assert (passengers.lam, passengers.order, passengers.seasonal) == (0, (0, 1, 1), (0, 1, 1))
    assert "ARIMA(0,1,1)(0,1,1)[12]" in passengers["identification"].facts["suggested"]
    assert not passengers["stationarity"].facts["stationary"]
    assert passengers["residuals"].facts["white"]
    assert not passengers.warnings
    found = [(row["estimate"], row["std_error"]) for row in passengers["estimation"].facts["coefficients"]]
    assert_allclose(found, [(-0.4018, 0.0896), (-0.5569, 0.0731)], atol=2e-4)  # R's arima
    assert_allclose(passengers.forecast.point[[0, -1]], [450.42, 477.24], atol=0.02)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_evidence_agrees_with_statsmodels(passengers):
    changes = np.diff(np.log(airline()[12:] / airline()[:-12]))
    assert_allclose(passengers.differenced, changes, atol=1e-12)
    assert_allclose(passengers["identification"].facts["acf"]["values"], acf(changes, nlags=36), atol=1e-10)
    assert_allclose(passengers["stationarity"].facts["adf"].statistic, adfuller(airline())[0], rtol=1e-8)
    expected = acorr_ljungbox(passengers.fit.innovations[13:], [24], model_df=2)["lb_pvalue"].item()
    assert_allclose(passengers["residuals"].facts["ljung_box"].p_value, expected, rtol=1e-8)


def test_candidates_share_one_differencing(passengers):
    candidates = passengers["estimation"].facts["candidates"]
    assert len(candidates) > 5
    assert [each["model"] for each in candidates if each["winner"]] == ["ARIMA(0,1,1)(0,1,1)[12]"]
    for each in candidates:
        refit = lw.ARIMA((each["p"], 1, each["q"]), (each["P"], 1, each["Q"]), 12).fit(np.log(airline()))
        assert each["bic"] == pytest.approx(refit.bic)


@pytest.mark.parametrize(
    ("ar", "ma", "name"),
    [
        ((1.0, -0.5), (), "ARIMA(2,0,0) with mean"),
        ((), (0.6, 0.4), "ARIMA(0,0,2) with mean"),
        ((1.0,), (), "ARIMA(0,1,0)"),
        ((), (), "ARIMA(0,0,0) with mean"),
    ],
)
def test_it_usually_names_the_truth(ar, ma, name):
    assert sum(lw.diagnose(arma(ar, ma, seed=seed)).fit.name == name for seed in range(20)) >= 16


@pytest.mark.parametrize(
    ("ar", "ma", "shapes"), [((0.5, 0.3), (), ("tails off", "cuts off")), ((), (0.9, 0.7), ("cuts off", "tails off"))]
)
def test_correlograms_are_read(ar, ma, shapes):
    expected = {"acf": shapes[0], "pacf": shapes[1], "orders": [{"ar": len(ar), "ma": len(ma)}]}
    steps = (lw.diagnose(arma(ar, ma, seed=seed), d=0)["identification"] for seed in range(10))
    assert sum(step.facts["ordinary"] == expected for step in steps) >= 8


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("lh", "ARIMA(1,0,0) with mean"),
        ("WWWusage", "ARIMA(1,1,1)"),
        ("USAccDeaths", "ARIMA(0,1,1)(0,1,1)[12]"),
        ("AirPassengers_gaps", "ARIMA(0,1,1)(0,1,1)[12] on logs"),
    ],
)
def test_textbook_series_get_their_usual_models(name, model):
    series = reference("arima")["series"][name]
    assert lw.diagnose(series["values"], season=series["frequency"]).fit.name == model


def test_white_noise_stops_the_walk():
    y = arma()
    diagnosis = lw.diagnose(y)
    assert diagnosis.white_noise
    assert [step.status for step in diagnosis.steps] == ["done", "skipped", "skipped", "done", "done", "done"]
    assert_allclose(diagnosis.forecast.point, y.mean())


@pytest.mark.parametrize("scale", [1e-12, 1e160])
@pytest.mark.parametrize("y", [airline(), arma((0.5, 0.3), n=144)], ids=["logs", "levels"])
def test_units_change_nothing(y, scale):
    original, scaled = lw.diagnose(y, season=12), lw.diagnose(y * scale, season=12)
    assert scaled.fit.name == original.fit.name
    assert_allclose(scaled.forecast.point / scale, original.forecast.point, rtol=1e-4)


def test_over_differencing_is_warned_of():
    assert warned(lw.diagnose(arma(), d=1), "over-differenced")
    assert warned(lw.diagnose(arma() + 0.1 * np.arange(500)), "fixed straight line")
    assert warned(lw.diagnose(arma(n=360) + 9 * np.sin(np.arange(360) * np.pi / 6), season=12), "season may be over")
    assert not lw.diagnose(arma((1.0,))).warnings


def test_a_sample_too_short_for_its_season_is_warned_of():
    assert warned(lw.diagnose(airline()[:34], season=12), "too short for the seasonal order")
    set_aside = lw.diagnose(airline()[:20], season=12)
    assert set_aside.season == 1
    assert warned(set_aside, "season was left out")


def test_a_missed_season_gets_advice():
    rng = np.random.default_rng(0)
    y = lfilter([1], [1, *[0] * 9, -0.6], lfilter([1], [1, -0.5], rng.normal(size=800)))
    step = lw.diagnose(y, season=1)["residuals"]
    assert not step.facts["white"]
    assert "season=10" in step.advice[0]


def test_clustered_errors_point_to_a_garch_that_runs():
    y, variance = np.random.default_rng(3).normal(size=600), 1.0
    for t in range(len(y)):
        y[t] *= np.sqrt(variance)
        variance = 0.1 + 0.25 * y[t] ** 2 + 0.7 * variance
    (advice,) = (text for text in lw.diagnose(y)["residuals"].advice if "GARCH" in text)
    assert "GARCH" in eval(advice.split("Fit ")[1], {"lw": lw}).fit(y).name


def test_a_season_that_grows_with_the_level_is_logged_but_a_steady_one_is_not():
    trend, wave, noise = np.linspace(100, 170, 72), np.sin(np.arange(72) * np.pi / 6), arma(n=72) - 100
    assert lw.diagnose(trend * (1 + 0.3 * wave) + noise, season=12).lam == 0
    assert lw.diagnose(trend + 40 * wave + noise, season=12).lam is None


def test_negative_values_are_not_transformed():
    diagnosis = lw.diagnose(airline() - 200, season=12)
    assert diagnosis.lam is None
    assert "go down to -96" in diagnosis["differences"].evidence[0]


def test_the_analyst_can_overrule_the_tests():
    diagnosis = lw.diagnose(airline(), season=12, lam=0.5, d=0, D=1)
    assert (diagnosis.fit.lam, diagnosis.order[1], diagnosis.seasonal[1]) == (0.5, 0, 1)
    assert lw.diagnose(airline(), season=12, lam=1).lam is None


def test_the_fit_lines_up_with_a_series_that_starts_late(passengers):
    late = lw.diagnose([None] * 5 + airline().tolist(), season=12)
    assert_allclose(late.fit.residuals[5:], passengers.fit.residuals)


def test_regressors_are_taken_out_before_testing():
    x = np.cumsum(np.random.default_rng(9).normal(size=303))
    y = arma((0.6,), n=300) + 2 * x[:300]
    diagnosis = lw.diagnose(y, {"price": x[:300]}, horizon=3, future={"price": x[300:]})
    assert diagnosis.order == (1, 0, 0)
    assert diagnosis.fit.params["price"] == pytest.approx(2, abs=0.1)
    table = pl.DataFrame({"ds": range(303), "y": [*y, None, None, None], "price": x})
    same = lw.diagnose(table[:300], regressors="price", horizon=3, future=table[300:].drop("y"))
    assert_allclose(same.forecast.point, diagnosis.forecast.point)
    without = lw.diagnose(y, {"price": x[:300]})
    assert without.forecast is None
    assert "future values of price" in without["forecast"].conclusion
    pyplot.close(without.plot()[0].figure)


def test_dates_give_the_season_and_the_forecast_periods():
    y = pd.Series(airline(), pd.date_range("1949-01-01", periods=144, freq="MS"), name="passengers")
    diagnosis = lw.diagnose(y)
    assert (diagnosis.name, diagnosis.season) == ("passengers", 12)
    assert diagnosis["forecast"].facts["time"][0] == "1961-01-01"


def test_one_series_is_picked_from_a_table():
    units = pl.read_csv(SALES).filter(product="helmets")["units"]
    assert_allclose(lw.diagnose(SALES, series="helmets").forecast.point, lw.diagnose(units, season=12).forecast.point)
    shops = pl.concat(pl.read_csv(SALES).with_columns(shop=pl.lit(shop)) for shop in ("north", "south"))
    for key in (("helmets", "south"), "helmets / south"):
        assert lw.diagnose(shops, series=key, id=["product", "shop"]).name == "helmets / south"


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (SALES, {}, "bicycles, helmets and lights. Pick one"),
        (SALES, {"series": "bells"}, "no series 'bells'"),
        (SALES, {"X": [1, 2]}, "regressors="),
        ([5.0] * 40, {}, "constant at 5"),
        ([1, 2], {}, "at least 3 values"),
        ([1, 2, 4, 3], {"series": "a"}, "one series already"),
        ([1, 2, 4, 3], {"seasn": 4}, "no option seasn"),
        ([1, 2, 4, 3], {"horizon": 0}, "horizon must be"),
        ([1, 2, 4, 3], {"season": 0}, "season must be"),
        ([1, 2, 4, 3], {"d": 3}, "leave 1 difference"),
        ([1, 2, 4, 3], {"D": 1, "season": 12}, "two seasons of 12"),
        ([1, 0, 4, 3], {"lam": 0}, "above zero"),
    ],
)
def test_bad_input_names_its_cause(y, settings, message):
    with pytest.raises(lw.InputError, match=message):
        lw.diagnose(y, **settings)


def test_a_very_short_series_says_what_it_cannot_conclude():
    diagnosis = lw.diagnose([31, 36, 29, 34, 33])
    assert [step.status for step in diagnosis.steps[:5]] == ["inconclusive"] * 5
    assert_allclose(diagnosis.forecast.point, 33)


def check_whole(diagnosis):
    assert len(json.loads(json.dumps(diagnosis.to_dict(), allow_nan=False))["steps"]) == 6
    assert not {"nan", "inf"} & set(str(diagnosis).replace(",", " ").replace(".", " ").split())
    assert np.isfinite(diagnosis.forecast.interval(95)).all()


@pytest.mark.parametrize("case", awkward_cases())
def test_awkward_series(case):
    y, expected = np.array(case["y"], float), case["expect"]
    if "error" in expected or len(y) < 3 or case["id"].startswith(("constant", "all-zero")):
        with pytest.raises(lw.InputError):
            lw.diagnose(y, season=case["season"])
        return
    diagnosis = lw.diagnose(y, season=case["season"], horizon=case["h"])
    check_whole(diagnosis)
    low, high = expected.get("within", (-np.inf, np.inf))
    assert low <= diagnosis.forecast.point.min() <= diagnosis.forecast.point.max() <= high


@given(
    y=st.lists(st.none() | st.integers(-2, 9), max_size=40),
    season=st.sampled_from([None, 1, 2, 4, 7]),
    rise=st.sampled_from([0, 3]),
)
def test_any_small_series_is_analysed_unless_it_cannot_vary(y, season, rise):
    y = np.array(y, float) + rise * np.arange(len(y))
    present = y[~np.isnan(y)]
    if len(present) >= 3 and np.ptp(present):
        check_whole(lw.diagnose(y, season=season))
    else:
        with pytest.raises(lw.InputError):
            lw.diagnose(y, season=season)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_stay_text():
    name = "<script>alert(1)</script>\x1b[2J$\\x$"
    diagnosis = lw.diagnose(pl.Series(name, seasonal_series()), {name: arma(n=72)}, season=12)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(diagnosis._repr_html_())
    assert "table" in tags
    assert "script" not in tags
    assert name in texts
    assert "\x1b" not in str(diagnosis)
    diagnosis.plot()[0].figure.canvas.draw()
    pyplot.close()


def test_the_plot_draws_the_steps_on_given_axes(passengers):
    figure, axes = pyplot.subplots(7)
    assert passengers.plot(axes) is axes
    assert_allclose(axes[1].lines[0].get_xydata(), np.column_stack([np.arange(13, 144), passengers.differenced]))
    assert_allclose(axes[3].collections[-1].get_offsets()[:, 1], passengers.pacf.values[1:])
    with pytest.raises(lw.InputError, match="needs 7 axes"):
        passengers.plot(axes[:2])
    pyplot.close(figure)
