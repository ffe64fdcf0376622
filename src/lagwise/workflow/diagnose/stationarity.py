"""Step 1: whether the series is stationary, or only white noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lagwise.models.arima.spec import ARIMA
from lagwise.stats.correlation import acf
from lagwise.stats.hypothesis import HypothesisTest
from lagwise.stats.residuals import ljung_box
from lagwise.stats.stationarity import STRONG_SEASON, adf, kpss
from lagwise.workflow.diagnose.steps import Step, attempt, rejects, tests_table
from lagwise.workflow.diagnose.working import LEAST_VALUES, Working

CONVINCING = 30  # with fewer values, finding no pattern is no proof that there is none
CANCELLING = 0.02  # an MA polynomial that is this near 0 at B = 1 undoes a difference
_LONGEST_PROBED_SEASON = 60


@dataclass(frozen=True)
class Look:
    """The unit-root tests of one version of the series, and whether it needs a further difference."""

    series: Working
    adf: HypothesisTest | None
    kpss: HypothesisTest | None
    wanders: bool
    reason: str

    @property
    def facts(self) -> dict[str, Any]:
        tests = {"adf": self.adf, "kpss": self.kpss}
        return {"series": self.series.name, "sd": self.series.spread, **tests, "needs_difference": self.wanders}


def look_at(series: Working) -> Look:
    if not series.testable:
        reason = "nothing varies any more" if series.count >= LEAST_VALUES else "too few values are left to test"
        return Look(series, None, None, False, reason)
    unit_root, level = attempt(adf, series.values), attempt(kpss, series.values)
    return Look(series, unit_root, level, *_verdict(series, unit_root, level))


def _verdict(series: Working, unit_root: HypothesisTest | None, level: HypothesisTest | None) -> tuple[bool, str]:
    """Whether it needs a difference, and why. Each test alone errs too often on persistent or short series."""
    returns, drifts, after = rejects(unit_root), rejects(level), series.differenced(d=1)
    if after.count < LEAST_VALUES - 1:
        return drifts and not series.d, "gaps leave too few neighbouring values to compare, so KPSS decides alone"
    if not after.spread:
        return True, "it follows an exact straight line"
    if returns and not drifts:
        return False, "ADF and KPSS agree that it keeps returning to one level"
    narrows = after.spread < series.spread
    if unit_root is None:
        return narrows, f"it follows an exact {'curve' if narrows else 'cycle'}"
    if drifts and not returns and (narrows or not series.d):
        return True, "ADF and KPSS agree that its level wanders or trends"
    if series.d:  # a second difference extrapolates a slope for ever, so it takes clear evidence
        return False, "the evidence for another difference is not clear"
    doubt = "ADF and KPSS disagree" if drifts else "neither ADF nor KPSS is decisive"
    if not drifts and not narrows:
        return False, f"{doubt}, and a difference would only widen the spread"
    if _difference_is_undone(series):
        return False, f"{doubt}, but a trial model cancels the difference with an MA root of 1, so none is needed"
    return True, f"{doubt}, but a trial model with a difference finds no fixed level to return to"


def _difference_is_undone(series: Working) -> bool:
    """Differencing a stationary series leaves an MA root of 1, with no AR root beside it to take its place."""
    lags, season = 2 if series.count >= CONVINCING else 1, series.season
    seasonal = 1 < season <= min(series.count // 3, _LONGEST_PROBED_SEASON)
    terms = (0, 0, 0) if not seasonal else (0, 0, 1) if series.D else (1, 0, 0)
    # The likelihood often has a second maximum at that root, so it is tried from there too.
    trials = (ARIMA((lags, 1, 1), terms, season, fixed=fixed) for fixed in (None, {"ma1": -0.999}))
    fits = [trial.fit(series.values / series.spread) for trial in trials]
    params = max(fits, key=lambda fit: fit.loglik or -np.inf).params
    persistence = params["ar1"] + params.get("ar2", 0.0)
    return 1 + params["ma1"] < CANCELLING and persistence < max(0.8, 1 - 25 / series.count)


def has_strong_season(series: Working) -> bool:
    return series.strength is not None and series.strength > STRONG_SEASON


def stationarity_step(look: Look) -> Step:
    series = look.series
    if not series.testable:
        if series.count >= LEAST_VALUES:
            return Step("stationarity", "The regressors explain the series exactly.", status="skipped")
        conclusion = (
            f"Cannot tell. {series.count} values cannot show a trend, a season or any autocorrelation; "
            f"the tests need {LEAST_VALUES}, and about 50 to be trusted."
        )
        return Step("stationarity", conclusion, status="inconclusive")
    whiteness, seasonal = ljung_box(series.values, season=series.season), has_strong_season(series)
    stationary = not look.wanders and not seasonal
    white = stationary and not whiteness.rejected and not _stands_out(series)
    evidence = ["Stationary means that the level, spread and autocorrelations do not change with time."]
    evidence += ["The tests look at what the regressors leave unexplained."] * bool(series.batch.regressor_names)
    if series.strength is not None:
        evidence.append(
            f"The season of {series.season} has strength {series.strength:.2f}, on a scale from 0 to 1; "
            f"above {STRONG_SEASON} is strong."
        )
    table = tests_table([("a unit root", look.adf), ("stationary", look.kpss), ("white noise", whiteness)])
    tests = {"adf": look.adf, "kpss": look.kpss, "ljung_box": whiteness}
    facts = {"stationary": stationary, "white_noise": white, "seasonal_strength": series.strength, **tests}
    conclusion, unsure = _conclusion(look, seasonal, white), series.count < CONVINCING
    return Step("stationarity", conclusion, evidence, [table], facts, "inconclusive" if unsure else "done")


def _stands_out(series: Working) -> bool:
    """Ljung-Box pools many lags, and so can miss one clear correlation at the first lag or the season."""
    correlations = acf(series.values, series.season, level=99.5)
    return bool(np.isin([1, series.season], correlations.significant).any())


def _conclusion(look: Look, seasonal: bool, white: bool) -> str:
    count, model = look.series.count, "from the regressors alone" if look.series.batch.regressor_names else "the mean"
    if white and count < CONVINCING:
        return (
            f"No pattern can be told from white noise, so stop and forecast {model}. But {count} values are too few "
            "to conclude that there is none."
        )
    if white:
        return f"It is white noise: its past does not predict its next value. Stop here, and forecast {model}."
    caution = f" With {count} values the tests are weak, so this is a guess." * (count < CONVINCING)
    if seasonal:
        also = f" Besides, {look.reason}." * look.wanders
        return f"Not stationary: its mean changes with a strong season.{also}{caution}"
    if look.wanders:
        return f"Not stationary: {look.reason}.{caution}"
    return f"Stationary: {look.reason}. It is autocorrelated, so there is something to model.{caution}"
