"""Step 3: reading orders from the ACF and PACF."""

from itertools import product
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Ints
from lagwise.data.wording import listed
from lagwise.kernels.arima.search import LONGEST_SEASONAL_LAG
from lagwise.models.arima.spec import arima_label
from lagwise.stats.correlation import Correlogram, acf, pacf
from lagwise.workflow.diagnose.steps import Step, Table
from lagwise.workflow.diagnose.working import Working

ORDINARY_LAGS, SEASONAL_LAGS = 12, 3
MOST_ORDINARY, MOST_SEASONAL = 9, 2
_SHOWN_LAGS = 6
_LONGEST_SKIP = 3
_BEYOND_CHANCE = 1.5  # bands: about three standard errors


class Orders(NamedTuple):
    p: int = 0
    q: int = 0
    P: int = 0
    Q: int = 0
    drift: bool = False

    @property
    def terms(self) -> int:
        """How many AR and MA coefficients."""
        return sum(self[:4])


class Reading(NamedTuple):
    """Of the ordinary lags, or of the seasonal ones."""

    acf: str  # "cuts off", "tails off", "is flat" or "unclear"
    pacf: str
    orders: list[tuple[int, int]]  # (AR, MA)
    sentence: str


def correlograms(series: Working) -> tuple[Correlogram, Correlogram]:
    """Up to three seasons, but no further than half the series, where few pairs are left."""
    lags = min(max(24, min(SEASONAL_LAGS * series.season, 3 * LONGEST_SEASONAL_LAG)), series.count // 2)
    return acf(series.values, lags, bartlett=True), pacf(series.values, lags)


def identification_step(series: Working, total: Correlogram, partial: Correlogram) -> tuple[Step, list[Orders]]:
    season, longest = series.season, len(total.values) - 1
    seasonal_lags = np.arange(season, longest + 1, season)[: SEASONAL_LAGS * (1 < season <= LONGEST_SEASONAL_LAG)]
    # A multiplicative model echoes lag 1 just before the season, so that lag is left out where others remain.
    reach = ORDINARY_LAGS if season == 1 else min(season - 1 - (season > 4), ORDINARY_LAGS)
    ordinary_lags = np.arange(1, min(reach, longest) + 1)
    ordinary = _read(total, partial, ordinary_lags, "", MOST_ORDINARY)
    seasonal = _read(total, partial, seasonal_lags, "seasonal ", min(MOST_SEASONAL, LONGEST_SEASONAL_LAG // season))
    suggested = [Orders(*short, *long) for long, short in product(seasonal.orders, ordinary.orders)]
    names = [arima_label(*orders[:4], series.d, series.D, season, False, False) for orders in suggested]
    evidence = [
        "An ACF that cuts off after lag q points to MA(q); a PACF that cuts off after lag p, to AR(p).",
        *[f"Seasonal lags: {seasonal.sentence}"] * (season > 1),
        f"Lags 1 to {ordinary_lags[-1]}: {ordinary.sentence}",
        *_stray_spikes(total, partial, ordinary_lags, seasonal_lags),
    ]
    facts = {
        "acf": {"values": total.values, "band": total.band},
        "pacf": {"values": partial.values, "band": partial.band},
        "seasonal": _facts(seasonal) if season > 1 else None,
        "ordinary": _facts(ordinary),
        "suggested": names,
    }
    table = _table(total, partial, [*ordinary_lags[:_SHOWN_LAGS], *seasonal_lags])
    conclusion = f"The correlograms suggest {' or '.join(filter(None, [', '.join(names[:-1]), names[-1]]))}."
    return Step("identification", conclusion, evidence, [table], facts), suggested


def _reach(correlogram: Correlogram, lags: Ints) -> int:
    """How many of the lags matter: the opening run outside the band, and spikes soon after it too tall for chance."""
    heights, reach = np.abs(correlogram.values[lags]) / correlogram.band[lags], 0
    skip = _LONGEST_SKIP if 1 in lags else 1  # three seasonal lags are too few to allow for a hole
    for place, height in enumerate(heights, 1):
        if place <= reach + skip and height > (1 if place == reach + 1 else _BEYOND_CHANCE):
            reach = place
    return reach


def _stray_spikes(total: Correlogram, partial: Correlogram, *readings: Ints) -> list[str]:
    """What the readings leave out, so that they and the stars in the table do not seem to disagree."""
    strays = [
        f"{gram.kind} {listed(lags)}"
        for gram in (total, partial)
        if (lags := [lag for read in readings for lag in read[_reach(gram, read) :] if lag in gram.significant])
    ]
    return [f"Stray spikes are left to the residual check: {'; '.join(strays)}."] * bool(strays)


def _read(total: Correlogram, partial: Correlogram, lags: Ints, kind: str, most: int) -> Reading:
    if not len(lags):
        return Reading("unclear", "unclear", [(0, 0)], "the season is too long, beside the series, to read them.")
    q, p = _reach(total, lags), _reach(partial, lags)
    least, longest = min(p, q), max(p, q)
    if not longest:
        sentence = f"neither shows a pattern, which suggests no {kind}AR or MA term."
        return Reading("is flat", "is flat", [(0, 0)], sentence)
    if not least or len(lags) == 1:
        names = listed([name for name, reach in (("the ACF", q), ("the PACF", p)) if reach])
        orders = [(0, 0), (min(longest, most), 0), (0, min(longest, most))]
        sentence = f"lag {lags[longest - 1]} stands out in {names}, too little to tell {kind}AR from {kind}MA."
        return Reading("unclear", "unclear", orders[bool(least) :], sentence)
    if least == len(lags) or least > most or (least > 3 and longest < least + 3):
        return Reading("tails off", "tails off", [(1, 1)], f"both tail off, which points to a mixed {kind}ARMA(1,1).")
    cut, tail = f"after lag {lags[least - 1]}", f"tails off (it stands out as far as lag {lags[longest - 1]})"
    if p == q:
        sentence = f"both cut off {cut}, so either {kind}MA({q}) or {kind}AR({p}) could serve."
        return Reading("cuts off", "cuts off", [(0, q), (p, 0)], sentence)
    if q < p:
        return Reading("cuts off", "tails off", [(0, q)], f"the ACF cuts off {cut} and the PACF {tail}: {kind}MA({q}).")
    return Reading("tails off", "cuts off", [(p, 0)], f"the PACF cuts off {cut} and the ACF {tail}: {kind}AR({p}).")


def _facts(reading: Reading) -> dict[str, object]:
    return {"acf": reading.acf, "pacf": reading.pacf, "orders": [{"ar": ar, "ma": ma} for ar, ma in reading.orders]}


def _table(total: Correlogram, partial: Correlogram, lags: list[int]) -> Table:
    rows = [
        (gram.kind, *(f"{gram.values[lag]:z.2f}{'*' if lag in gram.significant else ' '}" for lag in lags))
        for gram in (total, partial)
    ]
    columns = ("lag", *(f"{lag} " for lag in lags))
    return Table("Correlations (* is outside the 95% band)", columns, ("", *[">"] * len(lags)), rows)
