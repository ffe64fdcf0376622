"""Step 5: whether the winner leaves white noise; and the warnings about the whole analysis."""

import numpy as np

from lagwise.data.batch import Batch
from lagwise.data.wording import counted, listed
from lagwise.kernels.arima.search import LONGEST_SEASONAL_LAG
from lagwise.stats.correlation import Correlogram, acf
from lagwise.stats.residuals import arch_lm, jarque_bera
from lagwise.stats.samples import closed_up
from lagwise.workflow.diagnose.estimation import Candidate
from lagwise.workflow.diagnose.stationarity import CANCELLING, CONVINCING
from lagwise.workflow.diagnose.steps import Status, Step, attempt, rejects, tests_table
from lagwise.workflow.diagnose.working import LEAST_VALUES, Working

TRUSTED = 50  # Box and Jenkins's least length for identifying a model
_WILD = 4.0  # standard deviations
_NEARLY_CANCELLING = 0.15  # wider than for the ordinary MA, since there are few seasons to estimate from
_SHOWN, _MOST_WILD = 4, 20
_NEGLIGIBLE = 0.05  # a correlation that a long series can detect, but that explains next to nothing


def residuals_step(series: Working, winner: Candidate) -> tuple[Step, Correlogram | None]:
    errors, whiteness = winner.fit.innovations, winner.whiteness
    present = closed_up(errors)
    if len(present) < LEAST_VALUES or (whiteness is None and series.spread_of(present)):
        conclusion = f"Cannot tell from {counted(len(present), 'residual')}, so nothing confirms the model."
        return Step("residuals", conclusion, status="inconclusive"), None
    if whiteness is None or not (spread := series.spread_of(present)):
        return Step("residuals", "The model fits exactly, so there are no residuals to test.", status="skipped"), None
    normality, clustering, correlations = (
        attempt(jarque_bera, errors),
        attempt(arch_lm, errors),
        acf(errors, whiteness.lags),
    )
    wild, count = _wild(series.batch, np.abs(errors - present.mean()) / spread)
    evidence = [
        f"Ljung-Box has {counted(whiteness.freedom or 0, 'degree')} of freedom: {whiteness.lags} lags less "
        f"{counted(winner.orders.terms, 'AR or MA coefficient')}.",
        correlations.conclusion,
        *[f"Over {_WILD:g} standard deviations from the prediction: {listed(wild[:_SHOWN], count)}."] * bool(wild),
    ]
    advice = _remedies(series, winner, correlations, bool(wild)) if whiteness.rejected else []
    advice += [_garch_advice(series, winner)] * rejects(clustering) + [_normality_advice(wild)] * rejects(normality)
    unsure = len(present) < CONVINCING and not whiteness.rejected
    if unsure:
        verdict = f"No autocorrelation shows, but {len(present)} residuals are too few to conclude that they are white."
    elif whiteness.rejected:
        verdict = "No: autocorrelation is left, so the model is incomplete and its limits may mislead."
    else:
        verdict = "Yes: no autocorrelation is left to model."
    verdict += " Large errors come in clusters, which calls for GARCH." * rejects(clustering)
    table = tests_table([("white noise", whiteness), ("normal", normality), ("steady variance", clustering)])
    facts = {"white": not whiteness.rejected, "ljung_box": whiteness, "jarque_bera": normality, "arch_lm": clustering}
    more = {"acf": {"values": correlations.values, "band": correlations.band}, "outliers": wild}
    status: Status = "inconclusive" if unsure else "done"
    return Step("residuals", verdict, evidence, [table], facts | more, status, advice), correlations


def _garch_advice(series: Working, winner: Candidate) -> str:
    garch = f"lw.GARCH(mean=lw.{winner.fit.unwrapped.model!r})"
    spec = garch if series.lam is None else f"lw.BoxCox({garch}, {series.lam:g})" if series.lam else f"lw.Log({garch})"
    return f"These limits are too wide in calm spells and too narrow in rough ones. Fit {spec}"


def _normality_advice(wild: list[str]) -> str:
    check = " Check the values with the largest errors; a wrong one can be left blank." * bool(wild)
    return f"The errors are not normal, so treat the limits as approximate, or use lw.Conformal.{check}"


def _wild(batch: Batch, scores: np.ndarray) -> tuple[list[str], int]:
    """When the largest errors fell, the worst first; and how many are wild in all."""
    places = np.flatnonzero(scores > _WILD)
    steps = (batch.starts[0] + places[np.argsort(-scores[places])][:_MOST_WILD]).tolist()
    return [batch.calendar.label(step) if batch.calendar else f"position {step}" for step in steps], len(places)


def _remedies(series: Working, winner: Candidate, correlations: Correlogram, wild: bool) -> list[str]:
    lag, season = int(np.argmax(np.abs(correlations.values[1:]))) + 1, series.season
    if (size := abs(correlations.values[lag])) < _NEGLIGIBLE:
        cure = f"at {size:.2f} it is too small for further terms to change the forecast much"
    elif season > 1 and lag % season == 0:
        cure = "add a seasonal AR or MA term" if series.D else "try a seasonal difference (D=1)"
    elif season > 4 and lag > 1 and lag % season in (1, season - 1):
        cure = "so near the season, that is often a holiday or a peak whose date moves"
    elif lag <= 3:
        cure = f"raise p or q to {max(lag, min(winner.orders.p, winner.orders.q) + 1)} or more"
    else:
        cure = f"if that is a cycle, give it as season={lag}; if not, try p or q of {lag}"
    advice = [f"The largest correlation is at lag {lag}: {cure}."]
    calendar = series.batch.calendar
    longer = (
        [round(cycle) for cycle in calendar.cycles if season < round(cycle) <= series.count // 2] if calendar else []
    )
    if longer and season > 1:
        advice.append(f"An ARIMA has one season, and these dates have more: try lw.MSTL(season={(season, *longer)}).")
    events = "the largest errors" if wild else "known events or a shift of level"
    return [*advice, f"Regressors for {events} may help more than further terms."]


def sample_warnings(series: Working, season: int, winner: Candidate) -> list[str]:
    """`season` is the one asked for, which the analysis may have set aside."""
    count, length = int(series.batch.observed[0]), len(series.batch.values)
    warnings = []
    if count < TRUSTED:
        warnings.append(
            f"The series is short: {count} values, where identifying a model takes about {TRUSTED}. The orders are "
            "uncertain, and the limits, which take the model as known, are too narrow."
        )
    if count < length:
        warnings.append(
            f"{length - count:,} of {length:,} periods are missing. The fits allow for that exactly, but the unit-root "
            "tests close the gaps up and the correlograms use only the pairs that are present."
        )
    if 2 * (zeros := np.count_nonzero(series.batch.values == 0)) > count:
        warnings.append(f"{zeros:,} of {count:,} values are zero. ARIMA suits that badly; for demand, try lw.TSB().")
    needed = season * (2 + max(series.D + winner.orders.P + winner.orders.Q, 1))
    if season != series.season:
        warnings.append(
            f"The sample is too short for a seasonal model: a season of {season} needs over {2 * season:,} values, "
            f"with one at every point of the cycle, and there are {count:,}. The season was left out."
        )
    elif season > 1 and count < needed:
        warnings.append(
            f"The sample is too short for the seasonal order {winner.fit.seasonal}: it has {count / season:.1f} "
            f"seasons, and settling that order takes {needed // season} ({needed:,} values)."
        )
    if series.season > LONGEST_SEASONAL_LAG:
        warnings.append(
            f"No seasonal AR or MA terms are tried for a season above {LONGEST_SEASONAL_LAG}. Try lw.MSTL()."
        )
    return warnings


def differencing_warnings(series: Working, winner: Candidate, beyond_tests: bool, lag_one: float) -> list[str]:
    params, orders, warnings = winner.fit.params, winner.orders, []
    ma, sma = (sum(params[f"{name}{j + 1}"] for j in range(n)) for name, n in (("ma", orders.q), ("sma", orders.Q)))
    signs = [f"the MA coefficients sum to {ma:.2f}, which cancels a difference"] * (1 + ma < CANCELLING)
    signs += ["the tests ask for fewer differences"] * beyond_tests
    if series.d and signs:
        signs += [f"the autocorrelation at lag 1 is {lag_one:.2f}"] * (lag_one < -0.4)
        trend = " The series may follow a fixed straight line, as in ARIMA(drift=True) with d = 0." * (orders.drift)
        warnings.append(f"The series may be over-differenced: {listed(signs)}. Compare d={series.d - 1}.{trend}")
    if series.D and 1 + sma < _NEARLY_CANCELLING:
        warnings.append(
            f"The season may be over-differenced: the seasonal MA coefficients sum to {sma:.2f}, which all but "
            "cancels the seasonal difference. The pattern hardly evolves, so seasonal dummies as regressors would do."
        )
    return warnings
