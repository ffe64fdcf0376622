"""Baselines, statistics, decompositions and plots. Peers get the same settings wherever they have them."""

import io
import warnings
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import ndimage, special
from statsmodels.base.transform import BoxCox
from statsmodels.graphics import tsaplots
from statsmodels.regression.linear_model import yule_walker
from statsmodels.stats import diagnostic, stattools
from statsmodels.tsa import seasonal
from statsmodels.tsa import stattools as tsa
from statsmodels.tsa.statespace.tools import diff

import lagwise as lw
from benchmarks.competitions import groups, long_frame
from benchmarks.harness import Case
from lagwise.data.ragged import Ragged
from lagwise.kernels.series.dickey_fuller import adf_batch
from lagwise.kernels.series.unit_roots import kpss_batch

SEASON, HORIZON = 12, 18


def peer_stl(y, robust=False):
    stl = seasonal.STL(y, SEASON, 11, seasonal_deg=0, seasonal_jump=2, trend_jump=3, low_pass_jump=2, robust=robust)
    return stl.fit(inner_iter=1 if robust else 2, outer_iter=15 * robust)


def peer_mstl(y):
    settings = {"seasonal_deg": 0, "seasonal_jump": 2, "trend_jump": 2, "low_pass_jump": 2, "inner_iter": 2}
    return seasonal.MSTL(y, periods=(4, SEASON), stl_kwargs=settings).fit()


def peer_features(series):
    return [(peer_stl(y), tsa.adfuller(y), tsa.kpss(y, nlags=4)) for y in series]


def statsforecast_table(model, frame, level):
    from statsforecast import StatsForecast

    return StatsForecast([model], freq=1).forecast(df=frame, h=HORIZON, level=level and [80, 95])


def baselines(series):
    from statsforecast import models

    frame, y = long_frame(series), series[len(series) // 2]
    for model, peer in (
        (lw.Naive(), models.Naive()),
        (lw.SeasonalNaive(SEASON), models.SeasonalNaive(SEASON)),
        (lw.Mean(), models.HistoricAverage()),
        (lw.Drift(), models.RandomWalkWithDrift()),
        (lw.MovingAverage(6), models.WindowAverage(6)),  # the peer has no limits
    ):
        name, level = type(model).__name__, None if isinstance(model, lw.MovingAverage) else [95]
        one = partial(lambda model: model.fit(y).forecast(HORIZON).interval(95), model)
        yield Case(f"{name}, one series", one, partial(peer.forecast, y, HORIZON, level=level), "statsforecast")
        table = partial(lw.forecast, frame, HORIZON, model, threads=1)
        theirs = partial(statsforecast_table, peer, frame, level)
        yield Case(f"{name}, table", table, theirs, "statsforecast", len(series), len(series))


def statistics(length):
    rng = np.random.default_rng(0)
    y = 1000 + rng.normal(size=length).cumsum() + 5 * np.sin(np.arange(length) * np.pi / 6) + rng.normal(size=length)
    gappy = np.where(np.arange(length) % 17 == 5, np.nan, y)
    ljung_box = partial(diagnostic.acorr_ljungbox, y, [10])
    against_statsmodels = {
        "acf": (lambda: lw.acf(y, 20), lambda: tsa.acf(y, nlags=20, alpha=0.05)),
        "pacf": (lambda: lw.pacf(y, 20), lambda: tsa.pacf(y, 20, "ywm", alpha=0.05)),
        "yule_walker": (lambda: lw.yule_walker(y, 4), lambda: yule_walker(y, 4, "mle")),
        "adf, 12 lags": (lambda: lw.adf(y, 12), lambda: tsa.adfuller(y, 12, autolag=None)),
        "kpss": (lambda: lw.kpss(y, 12), lambda: tsa.kpss(y, nlags=12)),
        "ljung_box": (lambda: lw.ljung_box(y, 10), ljung_box),
        "box_pierce": (lambda: lw.box_pierce(y, 10), partial(ljung_box, boxpierce=True)),
        "jarque_bera": (lambda: lw.jarque_bera(y), lambda: stattools.jarque_bera(y)),
        "arch_lm": (lambda: lw.arch_lm(y, 10), lambda: diagnostic.het_arch(y, 10)),
        "decompose": (lambda: lw.decompose(y, SEASON).remainder, lambda: seasonal.seasonal_decompose(y, period=SEASON)),
        "stl": (lambda: lw.stl(y, SEASON).remainder, lambda: peer_stl(y)),
        "stl, robust": (lambda: lw.stl(y, SEASON, robust=True).remainder, lambda: peer_stl(y, robust=True)),
        "mstl": (lambda: lw.mstl(y, (4, SEASON)).remainder, lambda: peer_mstl(y)),
        "guerrero": (lambda: lw.guerrero(y, SEASON), lambda: BoxCox()._guerrero_cv(y, (-1, 2), SEASON)),
        "difference": (lambda: lw.difference(y, SEASON), lambda: diff(y, 0, 1, SEASON)),
    }
    if length <= 10_000:  # beyond this, the peer's search takes gigabytes
        against_statsmodels["adf, lags by AIC"] = (lambda: lw.adf(y), lambda: tsa.adfuller(y))
    others = {
        "moving_average": (lambda: lw.moving_average(y, 7), lambda: pd.Series(y).rolling(7).mean(), "pandas"),
        "gaussian_moving_average": (
            lambda: lw.gaussian_moving_average(y, 2),
            lambda: ndimage.gaussian_filter1d(y, 2),
            "scipy",
        ),
        "box_cox": (lambda: lw.box_cox(y, 0.3), lambda: special.boxcox(y, 0.3), "scipy"),
        "weighted_moving_average": (lambda: lw.weighted_moving_average(y, [1, 2, 3, 2, 1]),),
        "phillips_perron": (lambda: lw.phillips_perron(y),),
        "diebold_mariano": (lambda: lw.diebold_mariano(y, y[::-1], 4),),
        "differences_needed": (lambda: lw.differences_needed(y),),
        "seasonal_differences_needed": (lambda: lw.seasonal_differences_needed(y, SEASON),),
        "find_season": (lambda: lw.find_season(y),),
        "fill_gaps": (lambda: lw.fill_gaps(gappy, SEASON),),
        "find_outliers": (lambda: lw.find_outliers(y, SEASON),),
    }
    for name, calls in ({name: (*pair, "statsmodels") for name, pair in against_statsmodels.items()} | others).items():
        yield Case(f"{name}, {length:,} points", *calls)


def as_svg(plot, subject):
    figure = Figure()
    plot(subject, ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="svg")


def cases(scale):
    warnings.simplefilter("ignore")  # again: importing statsmodels turns its own back on
    series = groups("M3")["monthly"].sample(int(1428 * scale)).train
    frame, few, y = long_frame(series), series[::10], series[len(series) // 2]
    yield from baselines(series)
    for name, ours, peer in (
        ("STL, table", lw.components, lambda: [peer_stl(y) for y in few]),
        ("features (STL, ADF, KPSS and more), table", lw.features, partial(peer_features, few)),
    ):
        yield Case(name, partial(ours, frame, season=SEASON, threads=1), peer, "statsmodels", len(series), len(few))
    batch = Ragged.of_rows(series)
    for name, loop, lags, peer in (
        ("ADF", adf_batch, -1, tsa.adfuller),
        ("KPSS", kpss_batch, np.full(len(series), 4), partial(tsa.kpss, nlags=4)),
    ):
        ours, theirs = partial(loop, batch.values, batch.offsets, 1, lags), partial(lambda f: [*map(f, few)], peer)
        yield Case(f"{name}, the panel loop inside features", ours, theirs, "statsmodels", len(series), len(few))
    yield from statistics(100)
    yield from statistics(max(int(100_000 * scale), 200))
    yield Case("plot_acf", partial(as_svg, lw.plot_acf, y), partial(as_svg, tsaplots.plot_acf, y), "statsmodels")
    yield Case("plot_forecast", partial(as_svg, lw.plot_forecast, lw.Drift().fit(y).forecast(HORIZON)))
