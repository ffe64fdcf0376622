"""Step 2: the transform that steadies the spread, and the differences that steady the level."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError
from lagwise.stats.smoothers import moving_average
from lagwise.stats.stationarity import STRONG_SEASON
from lagwise.stats.transforms import guerrero
from lagwise.workflow.diagnose.stationarity import Look, has_strong_season, look_at
from lagwise.workflow.diagnose.steps import Step, Table, p_of
from lagwise.workflow.diagnose.working import LEAST_VALUES, Working, scale_name

MOST_DIFFERENCES = 2
_CLEAR = 3.0  # standard errors; more than the usual 2, because neighbouring changes are not independent
_LEAST_RANGE = 1.5  # the largest value over the smallest; within it a log is nearly a straight line


class Given(NamedTuple):
    """What the analyst has decided already. A lam of 1 is no transform."""

    lam: float | None = None
    d: int | None = None
    D: int | None = None


def differences_step(first: Look, given: Given) -> tuple[Step, Working]:
    """Also returns the series that the model has to describe."""
    lam, suggested, why_scale = _transform(first.series, given.lam)
    scaled = first.series if lam is None else replace(first.series, lam=lam)
    D, why_season = _seasonal_differences(scaled, given.D)
    start = scaled.differenced(D=D)
    looks = [first if start is first.series else look_at(start)]
    while _needs_another(looks[-1]) if given.d is None else len(looks) <= given.d:
        looks.append(look_at(looks[-1].series.differenced(d=1)))
    final = looks[-1].series
    if final.count < 2 and (given.d or given.D):
        raise InputError(
            f"d={final.d} and D={D} leave {counted(final.count, 'difference')} of the series' {scaled.count} values. "
            "Supply more history, or leave d and D to the tests."
        )
    evidence = [why_scale, *[why_season] * bool(why_season), *map(_finding, looks)]
    evidence += [f"d = {given.d} was given."] * (given.d is not None)
    rows = [(look.series.name, look.series.spread, p_of(look.adf), p_of(look.kpss)) for look in looks]
    table = Table("Differences", ("series", "std deviation", "ADF p", "KPSS p"), ("", ".4g", ">", ">"), rows)
    facts = {"lam": lam, "guerrero": suggested, "d": final.d, "D": D, "seasonal_strength": scaled.strength}
    excess = any(look.series.testable and not look.wanders for look in looks[:-1])
    more = {"stages": [look.facts for look in looks], "more_than_tests_ask": excess}
    return Step("differences", _conclusion(looks[-1]), evidence, [table], facts | more), final


def _needs_another(look: Look) -> bool:
    series = look.series
    if series.d + series.D < MOST_DIFFERENCES:
        return look.wanders
    # Two differences allow no drift, so only a third removes the constant that an exact parabola leaves.
    return series.count >= LEAST_VALUES and not series.spread and series.is_shifted and series.d < 3


def _transform(series: Working, given: float | None) -> tuple[float | None, float | None, str]:
    """The lambda to use, Guerrero's, and why. His alone would transform any series, even one of constant spread."""
    if given is not None:
        return None if given == 1 else given, None, f"lam = {given:g} was given."
    values = series.batch.values
    low, high = np.nanmin(values), np.nanmax(values)
    if 0 < high < _LEAST_RANGE * low:
        return None, None, "The values span too narrow a range for a transform to matter."
    if series.count >= LEAST_VALUES and not series.differenced(d=2).spread:
        return None, None, "The series has no noise whose spread a transform could steady."
    correlation, pairs = _spread_against_level(values, series.season)
    if correlation * math.sqrt(pairs) >= _CLEAR:
        grows = f"The swings grow with the level (rank correlation {correlation:.2f})"
    elif by_season := _amplitude_against_level(values, series.season):
        grows = f"Each season's spread grows with its mean (correlation {by_season:.2f})"
    else:
        return None, None, f"The swings do not clearly grow with the level (rank correlation {correlation:.2f})."
    if low <= 0:
        return None, None, f"{grows}, but a log needs values above zero and these go down to {low:g}."
    suggested = guerrero(values, series.season)
    lam = 0.0 if suggested < 0.3 else 0.5 if suggested < 0.75 else None
    nearest = "so near 1 that no transform is needed" if lam is None else f"rounded to {lam:g}: a {scale_name(lam)}"
    return lam, suggested, f"{grows}. Guerrero's Box-Cox lambda is {suggested:.2f}, {nearest}."


def _spread_against_level(values: Floats, season: int) -> tuple[float, int]:
    """Spearman's correlation of the changes' size with the level around them, and how many pairs it rests on."""
    trend = moving_average(values, season) if season > 1 else values
    changes, levels = np.diff(values), trend[1:] / 2 + trend[:-1] / 2
    known = ~np.isnan(changes + levels)
    if known.sum() < LEAST_VALUES:
        return 0.0, 0
    sizes = np.abs(changes[known])
    first, second = (_centred_ranks(part, np.nanmax(np.abs(values))) for part in (sizes, levels[known]))
    norm = math.sqrt((first @ first) * (second @ second))
    return float(first @ second / norm) if norm else 0.0, len(sizes)


def _amplitude_against_level(values: Floats, season: int) -> float | None:
    """The correlation of the cycles' standard deviations with their means, if it is clearly positive."""
    from scipy.special import stdtr

    cycles = values[len(values) % season :].reshape(-1, season) / np.nanmax(np.abs(values))
    cycles = cycles[~np.isnan(cycles).any(axis=1)]
    if season < 4 or len(cycles) < 4:
        return None
    means, spreads = cycles.mean(axis=1), cycles.std(axis=1)
    if min(np.ptp(means), np.ptp(spreads)) < 1e-11:
        return None
    r, freedom = float(np.corrcoef(means, spreads)[0, 1]), len(cycles) - 2
    return r if stdtr(freedom, -r * math.sqrt(freedom / max(1 - r * r, 1e-12))) < 0.01 else None


def _centred_ranks(values: Floats, size: float) -> Floats:
    """Values that differ only by rounding share a rank."""
    _, which, counts = np.unique(np.round(values / size, 11), return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[which] - len(values) / 2


def _seasonal_differences(series: Working, given: int | None) -> tuple[int, str]:
    if given is not None:
        return given, f"D = {given} was given."
    if series.strength is None:
        return 0, ""
    strength = f"On this scale the season's strength is {series.strength:.2f}"
    if has_strong_season(series):
        return 1, f"{strength}, above {STRONG_SEASON}, which calls for a seasonal difference."
    return 0, f"{strength}, not above {STRONG_SEASON}, so it needs no seasonal difference."


def _finding(look: Look) -> str:
    name = look.series.name
    return f"{'As given' if name == 'as given' else f'After {name}'}: {look.reason}."


def _conclusion(last: Look) -> str:
    series = last.series
    actions = [f"the {scale_name(series.lam)}"] * (series.lam is not None)
    actions += [f"{counted(series.D, 'seasonal difference')} at lag {series.season}"] * bool(series.D)
    actions += [counted(series.d, "ordinary difference")] * bool(series.d)
    orders = f"d = {series.d}" + f", D = {series.D}" * (series.season > 1)
    plan = f"Take {listed(actions)}" if actions else "Model the series as it is"
    return f"{plan} ({orders})." + " The result still does not look stationary." * last.wanders
