"""`diagnose`: from a call's arguments to one series, and through the six steps."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lagwise.data.batch import Batch
from lagwise.data.options import ReadOptions
from lagwise.data.series import as_batch
from lagwise.data.wording import listed
from lagwise.errors import MAX_HORIZON, InputError, number_between, whole_number
from lagwise.models.arima.spec import AutoARIMA
from lagwise.stats.decomposition import season_of
from lagwise.stats.samples import varying
from lagwise.workflow.diagnose.checks import differencing_warnings, residuals_step, sample_warnings
from lagwise.workflow.diagnose.differences import Given, differences_step
from lagwise.workflow.diagnose.estimation import Candidate, estimation_step, plain_step
from lagwise.workflow.diagnose.identification import correlograms, identification_step
from lagwise.workflow.diagnose.outlook import forecast_step
from lagwise.workflow.diagnose.result import UNNAMED, Diagnosis
from lagwise.workflow.diagnose.stationarity import Look, look_at, stationarity_step
from lagwise.workflow.diagnose.steps import Step
from lagwise.workflow.diagnose.working import LEAST_VALUES, Working

if TYPE_CHECKING:
    from lagwise.data.panel import Panel
    from lagwise.stats.correlation import Correlogram

_LEAST_HORIZON = 10
_LISTED_SERIES = 12


def diagnose(
    y: Any,
    X: Any = None,
    *,
    season: int | None = None,
    horizon: int | None = None,
    series: Any = None,
    future: Any = None,
    lam: float | None = None,
    d: int | None = None,
    D: int | None = None,
    **options: Any,
) -> Diagnosis:
    """Identify, estimate, check and forecast an ARIMA for one series, with the evidence for each step.

    `y` is a list, array or Series, with regressors in `X`; or a table or path, with `series` to pick one of several
    and the `options` of `lagwise.read`. `future` holds the regressors' future values. `lam` (0 for a log, 1 for no
    transform), `d` and `D` overrule the tests. The horizon is by default whole seasons, and at least 10 periods.
    """
    given = Given(lam, d, D)
    if not _is_table(y) and not options:
        if series is not None:
            raise InputError(f"series={series!r} picks from a table, but this is one series already. Leave it out.")
        name = getattr(y, "name", None)
        batch = _with_season(as_batch(y, X), season)
        return walk(batch, name if isinstance(name, str) and name else UNNAMED, given, horizon, future)
    if X is not None:
        raise InputError("X goes with a list, array or Series. For a table, name its columns with regressors=.")
    from lagwise.data.reading.read import load_panel

    reading = ReadOptions.of(options)
    return diagnose_panel(picked(load_panel(y, reading), series), season, given, horizon, future, reading)


def picked(panel: "Panel", series: Any) -> "Panel":
    """The panel of the one series asked for. Several ids are a tuple, or text as the messages write them."""
    if series is None:
        if len(panel) == 1:
            return panel
        names = listed([panel.name(i) for i in range(min(len(panel), _LISTED_SERIES))], len(panel))
        raise InputError(
            f"A diagnosis is of one series, but the table has {len(panel):,}: {names}. "
            "Pick one with series= or --series."
        )
    several = isinstance(series, str) and panel.ids.width > 1
    index = panel.index(tuple(series.split(" / ")) if several else series)
    place = np.array([index])
    return replace(panel, ids=panel.ids.slice(index, 1), batch=panel.batch.take(place), notes=panel.notes[place])


def diagnose_panel(
    panel: "Panel", season: int | None, given: Given, horizon: int | None, future: Any, reading: ReadOptions
) -> Diagnosis:
    """Of a panel of one series, whose `future` is a table."""
    from lagwise.data.reading.read import load_future

    batch = _with_season(panel.batch, season)
    if future is not None:
        known, lacking = load_future(panel, future, _horizon(horizon, batch), reading)
        for reason in lacking.values():
            raise InputError(reason)
        future = known.regressors[0]
    diagnosis = walk(batch, panel.name(0), given, horizon, future)
    return replace(diagnosis, warnings=(*filter(None, panel.notes), *diagnosis.warnings))


def walk(batch: Batch, name: str, given: Given, horizon: int | None, future: Any) -> Diagnosis:
    horizon, season = _horizon(horizon, batch), int(batch.seasons[0])
    trimmed = AutoARIMA(season=1).screen(batch)[0]
    usable = season if _covers_two_seasons(trimmed.values, season) else 1
    given = _checked(given, season, usable)
    look = look_at(Working(replace(trimmed, seasons=np.array([usable])), usable))
    first = stationarity_step(look)
    second, series = _second_step(look, first, given)
    grams = correlograms(series) if series.testable else None
    third, fourth, winner = _model_steps(series, grams, second.status == "skipped")
    fit = winner.fit.model.view(winner.fit.estimates, batch)  # aligned with the series as it came
    forecast = None if batch.regressor_names and future is None else fit.forecast(horizon, future)
    fifth, left = residuals_step(series, winner)
    steps = first, second, third, fourth, fifth, forecast_step(fit, forecast)
    excess, lag_one = second.facts.get("more_than_tests_ask", False), grams[0].values[1] if grams else 0.0
    warnings = differencing_warnings(series, winner, excess, float(lag_one)) + sample_warnings(series, season, winner)
    warnings += [fit.note] * bool(fit.note)
    total, partial = grams or (None, None)
    return Diagnosis(name, steps, tuple(warnings), fit, forecast, total, partial, left, series)


def _second_step(look: Look, first: Step, given: Given) -> tuple[Step, Working]:
    if given.lam in (None, 1) and not given.d and not given.D:
        if first.facts.get("white_noise") or first.status == "skipped":
            return Step("differences", "None are needed.", status="skipped"), look.series
        if not look.series.testable and given.d is None:
            conclusion = "Cannot tell. One difference is assumed, so that the forecast starts from the last value."
            series = look.series.differenced(d=1)
            return Step("differences", conclusion, facts={"lam": None, "d": 1, "D": 0}, status="inconclusive"), series
    return differences_step(look, given)


def _model_steps(
    series: Working, grams: "tuple[Correlogram, Correlogram] | None", stopped: bool
) -> tuple[Step, Step, Candidate]:
    """Steps 3 and 4."""
    if grams and not stopped:
        third, suggested = identification_step(series, *grams)
        return third, *estimation_step(series, suggested)
    if series.count < LEAST_VALUES:
        conclusion = f"Cannot tell: a correlogram needs {LEAST_VALUES} values, and {series.count} are left."
        fourth, winner = plain_step(series, "a fallback, not a finding, since the data cannot rank models")
        return Step("identification", conclusion, status="inconclusive"), replace(fourth, status="inconclusive"), winner
    why = "white noise needs no AR or MA terms" if series.spread else "an exact pattern leaves nothing more to model"
    return Step("identification", f"None: {why}.", status="skipped"), *plain_step(series, why)


def _is_table(data: Any) -> bool:
    marks = ("collect", "columns", "read")
    return isinstance(data, str | os.PathLike | Mapping) or any(hasattr(type(data), mark) for mark in marks)


def _with_season(batch: Batch, season: int | None) -> Batch:
    """With its season settled; or an error if there is nothing to analyse."""
    screened, _, refusals = AutoARIMA(season=1).screen(batch)
    for reason in refusals.values():
        raise InputError(reason)
    varying(screened.values, "A diagnosis", 3)
    return replace(batch, seasons=np.array([season_of(replace(screened, seasons=batch.seasons), season)]))


def _horizon(horizon: int | None, batch: Batch) -> int:
    season = int(batch.seasons[0])
    return whole_number(
        "horizon", season * -(-_LEAST_HORIZON // season) if horizon is None else horizon, 1, MAX_HORIZON
    )


def _covers_two_seasons(values: np.ndarray, season: int) -> bool:
    """Two cycles always fit a pattern, so it takes more to show one."""
    places = np.flatnonzero(~np.isnan(values))
    return len(places) > 2 * season and bool(np.bincount(places % season, minlength=season).all())


def _checked(given: Given, season: int, usable: int) -> Given:
    lam = None if given.lam is None else number_between("lam", given.lam, -5, 5)
    d = None if given.d is None else whole_number("d", given.d, 0, 3)
    D = None if given.D is None else whole_number("D", given.D, 0, 2)
    if D and usable == 1:
        cause = f"over two seasons of {season} values" if season > 1 else "a season, such as season=12"
        raise InputError(f"D={D} needs {cause}. Supply that, or leave D out.")
    return Given(lam, d, D)
