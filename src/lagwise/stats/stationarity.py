"""Unit-root and stationarity tests, and how many differences a series needs. Gaps are closed up unless stated."""

import math
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagwise.arrays import Floats
from lagwise.errors import InputError, one_of, whole_number
from lagwise.stats import unit_root_tables as tables
from lagwise.stats.correlation import within_series
from lagwise.stats.decomposition import fill_gaps, season_of, stl
from lagwise.stats.hypothesis import HypothesisTest
from lagwise.stats.samples import checked, closed_up, in_time_order, one_series, varying

Trend: TypeAlias = Literal["none", "constant", "linear"]

MAX_ADF_LAGS = 1000
STRONG_SEASON = 0.64  # the strength above which a seasonal difference pays (Hyndman and Athanasopoulos 2021)
_TRENDS = ("none", "constant", "linear")  # in order of their number of terms
_STATIONARY = tuple(f"the series is stationary{around}" for around in (" around zero", "", " around a straight line"))
_UNIT_ROOT = "the series has a unit root, and so needs a difference"
_OCSB_LAGS = 3


def adf(y: Any, lags: int | None = None, *, trend: Trend = "constant") -> HypothesisTest:
    """The augmented Dickey-Fuller test for a unit root. Unless given, the lags are chosen by AIC."""
    from lagwise.kernels.series.dickey_fuller import adf_batch

    values, terms = _sample(y, "The ADF test", trend, _TRENDS)
    if lags is not None:
        lags = whole_number("lags", lags, 0, MAX_ADF_LAGS)
        if len(values) < (needed := 2 * lags + terms + 4):
            raise InputError(
                f"The ADF test with {lags} lags needs {needed} values, but the series has {len(values)}. "
                f"Use at most {(len(values) - terms - 4) // 2} lags."
            )
    tau, used, rows = adf_batch(values, np.array([0, len(values)]), terms, -1 if lags is None else lags)[0].tolist()
    if math.isnan(tau):
        raise _exact("ADF")
    return _tau_test("Augmented Dickey-Fuller", tau, terms, int(used), int(rows))


def phillips_perron(
    y: Any, lags: int | None = None, *, trend: Trend = "constant", statistic: Literal["tau", "rho"] = "tau"
) -> HypothesisTest:
    """The Dickey-Fuller test for a unit root, corrected for autocorrelation by a Newey-West variance."""
    from lagwise.kernels.series.unit_roots import newey_west

    one_of("statistic", statistic, "tau", "rho")
    values, terms = _sample(y, "The Phillips-Perron test", trend, _TRENDS)
    z, rows = _net_of(min(terms, 1), values) / np.ptp(values), len(values) - 1
    lags = _bandwidth(lags, rows)
    level, change = _net_of(terms, z[:-1]), _net_of(terms, z[1:] - z[:-1])
    spread = float(level @ level)
    slope = level @ change / max(spread, 1e-300)
    errors = change - slope * level
    if (short_run := errors @ errors / rows) < 1e-24 or spread < 1e-24 * rows:
        raise _exact("Phillips-Perron")
    long_run = newey_west(errors, lags)
    rho = float(rows * slope - rows**2 * (long_run - short_run) / (2 * spread))
    if statistic == "rho":
        p_value = tables.rho_p_value(rho, terms, rows)
        return HypothesisTest("Phillips-Perron", _UNIT_ROOT, _STATIONARY[terms], rho, p_value, lags, rows)
    plain_tau = slope * math.sqrt(spread * (rows - terms - 1) / rows / short_run)
    tau = math.sqrt(short_run / long_run) * plain_tau - rows * (long_run - short_run) / (
        2 * math.sqrt(long_run * spread)
    )
    return _tau_test("Phillips-Perron", float(tau), terms, lags, rows)


def kpss(y: Any, lags: int | None = None, *, trend: Literal["constant", "linear"] = "constant") -> HypothesisTest:
    """The KPSS test, whose null hypothesis is stationarity. Its table holds the p-value between 0.01 and 0.1."""
    from lagwise.kernels.series.unit_roots import kpss_batch

    values, terms = _sample(y, "The KPSS test", trend, _TRENDS[1:])
    n, lags = len(values), _bandwidth(lags, len(values))
    statistic = kpss_batch(values, np.array([0, n]), terms, np.array([lags])).item()
    if math.isnan(statistic):
        raise _exact("KPSS")
    ten, five, _, one = tables.KPSS_CRITICAL[terms]
    return HypothesisTest(
        "KPSS",
        _STATIONARY[terms],
        _STATIONARY[terms].replace(" is ", " is not "),
        statistic,
        float(tables.kpss_p_values(statistic, terms)),
        lags,
        n,
        critical_values={1: one, 5: five, 10: ten},
        p_relation=">" if statistic < ten else "<" if statistic > one else "=",
    )


def short_bandwidth(length: Any) -> Any:
    """Schwert's shorter rule for the lags of a long-run variance, for a length or an array of them."""
    return np.int64(4 * (length / 100) ** 0.25)


def differences_needed(y: Any, *, test: Literal["kpss", "adf", "pp"] = "kpss", most: int = 2) -> int:
    """How many differences make the series stationary, by repeating a test at the 5% level."""
    from lagwise.kernels.series.unit_roots import differences_batch

    one_of("test", test, "kpss", "adf", "pp")
    most = whole_number("most", most, 0, 10)
    values = closed_up(checked(in_time_order(y), "Counting differences", 5))
    if test == "kpss":
        return differences_batch(values, np.array([0, len(values)]), most).item()
    noise = 1e-13 * np.abs(values).max()
    for needed in range(most):
        if np.ptp(values) <= noise or len(values) < 7:
            return needed
        try:
            if (adf(values, 1) if test == "adf" else phillips_perron(values)).rejected:
                return needed
        except ExactPatternError:  # a polynomial comes down to a constant; a cycle is stationary as it is
            if np.ptp(np.diff(values, 2)) > 4 * noise:
                return needed
        values = np.diff(values)
    return most


def seasonal_differences_needed(
    y: Any, season: int | None = None, *, test: Literal["strength", "ocsb"] = "strength"
) -> int:
    """1 if the season is strong or, by the OCSB test at 5%, has a unit root; otherwise 0. Gaps are filled."""
    one_of("test", test, "strength", "ocsb")
    season = season_of(one_series(y), season)
    if season == 1:
        return 0
    if test == "strength":
        parts = stl(y, season)  # two cycles always fit a pattern, so they prove nothing
        return int(parts.seasonal_strength > STRONG_SEASON and parts.batch.observed[0] > 2 * season)
    sample = varying(y, f"The OCSB test with a season of {season}", 2 * season + 2 * _OCSB_LAGS + 6)
    log_season = math.log(season) - 0.7656451  # a smooth fit to simulated 5% points, as in R's forecast
    critical = -0.2937411 * math.exp(-0.2850853 * log_season - 0.05983644 * log_season**2) - 1.652202
    return int(not _ocsb_statistic(fill_gaps(sample.deviations(gaps=True), season), season) <= critical)


class ExactPatternError(InputError):
    """The series has no noise to test."""


def _exact(name: str) -> ExactPatternError:
    return ExactPatternError(
        f"The {name} test needs noise, but the series follows a straight line or another exact pattern. "
        "Forecast it by that pattern, with Drift() or SeasonalNaive()."
    )


def _ocsb_statistic(z: Floats, season: int) -> float:
    """Osborn, Chui, Smith and Birchenhall (1988): t for the seasonal root, with up to three lags chosen by AIC."""
    yearly, stepwise = z[season:] - z[:-season], np.diff(z)
    rows = sliding_window_view(np.diff(yearly), _OCSB_LAGS + 1)[:, ::-1]
    count, target, best = len(rows), rows[:, 0], (math.inf, math.nan)
    for lags in range(_OCSB_LAGS + 1):
        past = rows[:, 1 : lags + 1]
        polynomial = np.append(1.0, -np.linalg.lstsq(past, target)[0])
        filtered = [np.convolve(part, polynomial, "valid")[-count:] for part in (yearly[:-1], stepwise[:-season])]
        others, pair = np.column_stack([past, filtered[0]]), np.column_stack([target, filtered[1]])
        left, regressor = (pair - others @ np.linalg.lstsq(others, pair)[0]).T
        if (spread := regressor @ regressor) > 1e-24 * count:
            errors = left @ left - (left @ regressor) ** 2 / spread
            if errors > 1e-24 * count:
                t = left @ regressor / math.sqrt(spread * errors / (count - lags - 2))
                best = min(best, (count * math.log(errors) + 2 * lags, t))
    return best[1]


def _sample(y: Any, what: str, trend: str, allowed: tuple[str, ...]) -> tuple[Floats, int]:
    one_of("trend", trend, *allowed)
    terms = _TRENDS.index(trend)
    return varying(y, what, terms + 4).present, terms


def _bandwidth(lags: int | None, length: int) -> int:
    if lags is None:
        return int(short_bandwidth(length))
    return within_series("lags", lags, length) if whole_number("lags", lags, 0) else 0


def _net_of(terms: int, values: Floats) -> Floats:
    if terms:
        values = values - values.sum() / len(values)
    if terms == 2:
        time = np.arange(len(values)) - (len(values) - 1) / 2
        values -= time * (time @ values / (time @ time))
    return values


def _tau_test(name: str, tau: float, terms: int, lags: int, rows: int) -> HypothesisTest:
    p_value, critical = float(tables.tau_p_values(tau, terms, rows)), tables.tau_critical_values(terms, rows)
    return HypothesisTest(name, _UNIT_ROOT, _STATIONARY[terms], tau, p_value, lags, rows, critical_values=critical)
