"""What a report says of one fit: its members, its components, and the checks of its errors."""

import math
import re
from contextlib import suppress
from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.calendar import Calendar
from lagwise.errors import InputError
from lagwise.models.fit import Fit
from lagwise.report.html import words
from lagwise.report.html.charts import Chart, correlogram_chart, line_chart
from lagwise.stats.correlation import acf
from lagwise.stats.decomposition import decompose
from lagwise.stats.residuals import jarque_bera, ljung_box
from lagwise.stats.samples import closed_up
from lagwise.stats.smoothers import moving_average

MOST_COMPONENTS = 4
MOST_LAGS = 60
MOST_POINTS = 1000  # the latest, in a small chart
FEWEST_ERRORS = 8
SEASONS_SHOWN = 8  # more would merge into a block
_ARMA_TERM = re.compile(r"s?(ar|ma)\d+")


def describe_fit(fit: Fit) -> dict[str, Any]:
    calendar, end = fit.batch.calendar or Calendar(), int(fit.batch.ends[fit.index])
    members = sorted(fit.members.items(), key=lambda member: -member[1])
    source, parts = _components(fit)
    components = [
        line_chart(words.capital(name), calendar, end, {"": ("forecast thin", _recent_part(name, part, fit.season))})
        for name, part in parts.items()
        if np.isfinite(part).any()
    ]
    return {
        "explanation": fit.explain(),
        "members": [(name, words.percent(weight, 0)) for name, weight in members] if len(members) > 1 else [],
        "components": components[:MOST_COMPONENTS],
        "source": source,
        "checks": _checks(fit),
        "error_charts": error_charts(fit),
    }


def error_charts(fit: Fit, most: int = MOST_POINTS) -> list[Chart]:
    errors, charts = fit.innovations, []
    if (count := int(np.isfinite(errors).sum())) >= FEWEST_ERRORS:
        calendar, end = fit.batch.calendar or Calendar(), int(fit.batch.ends[fit.index])
        charts.append(line_chart("Errors one step ahead", calendar, end, {"": ("actual thin", errors[-most:])}))
        with suppress(InputError):  # they do not vary
            lags = min(max(12, 2 * fit.season), count // 2, MOST_LAGS)
            charts.append(correlogram_chart("Their correlation, by lag", acf(errors, lags), fit.season))
    return charts


def _components(fit: Fit) -> tuple[str, dict[str, Floats]]:
    """A mix of models has no parts of its own, so the data's stand in."""
    if not fit.unwrapped.is_mixture and (own := fit.components):
        renamed = {"trend": "trend: change in level per period"} if "level" in own else {}
        parts = {renamed.get(name, name): part for name, part in own.items()}
        return "The parts that the model sees, on its own scale.", parts
    source = "From moving averages of the history; the model does not use them."
    with suppress(InputError):  # no season, or under two of them
        split = decompose(fit.y, fit.season)
        return source, {"trend": split.trend, "season": split.seasonal}
    with suppress(InputError):
        return source, {"trend": moving_average(fit.y, max(len(fit.y) // 16, 1) * 2 + 1)}
    return source, {}


def _recent_part(name: str, part: Floats, season: int) -> Floats:
    if not name.startswith("season"):
        return part[-MOST_POINTS:]
    length = name.removeprefix("season").strip(" _")
    cycle = float(length) if length.replace(".", "", 1).isdigit() else season
    return part[-min(math.ceil(SEASONS_SHOWN * cycle), MOST_POINTS) if cycle > 1 else -MOST_POINTS :]


def _checks(fit: Fit) -> list[tuple[bool, str, str]]:
    """Whether each passed, what it means, and its evidence."""
    from scipy.special import stdtr

    errors = closed_up(fit.innovations)
    if len(errors) < FEWEST_ERRORS or np.abs(closed_up(fit.residuals)).max() <= 1e-9 * np.nanmax(np.abs(fit.y)):
        return []
    checks = []
    with suppress(InputError):  # the errors do not vary
        terms = sum(bool(_ARMA_TERM.fullmatch(name)) for name in fit.params)
        pattern, shape = ljung_box(fit.innovations, fitted=terms, season=fit.season), jarque_bera(errors)
        scaled = errors / np.abs(errors).max()
        lean = scaled.mean() / scaled.std(ddof=1) * math.sqrt(len(scaled))
        centred = 2 * stdtr(len(scaled) - 1, -abs(lean)) >= 0.05
        checks = [
            (
                not pattern.rejected,
                "Errors follow a pattern that the model misses"
                if pattern.rejected
                else "No pattern shows in the errors",
                f"Ljung-Box, {pattern.p_text}",
            ),
            (
                bool(centred),
                "No lean to either side" if centred else f"The model runs {'low' if lean > 0 else 'high'} on average",
                f"t = {lean:z.1f}".replace("-", words.MINUS),
            ),
            (
                not shape.rejected,
                "Errors are lopsided or have outliers" if shape.rejected else "Errors are roughly bell-shaped",
                f"Jarque-Bera, {shape.p_text}",
            ),
        ]
    return checks
