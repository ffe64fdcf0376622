"""The effects of regressors in the user's terms."""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.kernels.pretrained.effects import describe_effects
from lagwise.kernels.pretrained.view import Series

_CLEAR = 1.5  # standard errors
_VAGUE = 0.25  # an elasticity's standard error above which "no effect" would claim too much
_BENT = 0.35  # the share of an effect's range by which it must turn back to be called curved


class Effect(NamedTuple):
    kind: str  # "share", "units", "elasticity", "shut" or "none"
    size: float  # of a flag, or of one unit of a number, as a share or in the series' units; or the elasticity
    sentence: str

    @property
    def counts(self) -> bool:
        return self.kind != "none"


def effects_of(batch: Batch, series: Series) -> dict[str, Effect]:
    """For a batch of one series."""
    if not batch.regressor_names:
        return {}
    parts, errors, shut, additive = describe_effects(batch.values, batch.regressors, series.shorts[0], series.longs[0])
    y, regressors = batch.values[-len(parts) :], batch.regressors[-len(parts) :]
    known = ~np.isnan(y)
    effects = {}
    for name, x, part, error in zip(batch.regressor_names, regressors.T, parts.T, errors.tolist()):
        ends = x[known].min(), x[known].max()
        if shutting := [end for end in ends if shut[known & (x == end)].all()]:
            effects[name] = Effect("shut", -1.0, f"When {name} is {shutting[0]:g}, the series is zero.")
        else:
            effects[name] = _effect(name, x[known & ~shut], part[known & ~shut], error, additive)
    return effects


def _effect(name: str, x: Floats, part: Floats, error: float, additive: bool) -> Effect:
    """`part` is its contribution in each period, and `error` the standard error of that over its whole range."""
    low, high = x.min(), x.max()
    if low == high:
        return Effect("none", 0.0, f"{name} never changed, so its effect cannot be told.")
    curve = _curve(x, part)
    is_price = low > 0 and high < 8 * low
    if np.ptp(curve[1]) < _CLEAR * error * np.ptp(curve[0]) / (high - low):
        level = 1.0 if not additive else math.inf
        if is_price and (high < 1.05 * low or error / math.log(high / low) / level > _VAGUE * 4):
            return Effect("none", 0.0, f"{name} never moved enough to tell its effect ({low:g} to {high:g}).")
        return Effect("none", 0.0, f"{name} has shown no clear effect.")
    kind, places, sizes = "units" if additive else "share", *curve
    rise = float(sizes[-1] - sizes[0])
    if len(places) == 2 and (low, high) == (0, 1):
        return Effect(kind, rise if additive else math.expm1(rise), f"{name} {_change(rise, additive)}.")
    slope = rise / (places[-1] - places[0])
    size = slope if additive else math.expm1(min(slope, 700))
    for turn, word in ((sizes.argmin(), "lowest"), (sizes.argmax(), "highest")):
        sides = sizes[0] - sizes[turn], sizes[-1] - sizes[turn]
        if min(map(abs, sides)) > _BENT * np.ptp(sizes) / 2:
            return Effect(
                kind,
                size,
                f"The series is {word} when {name} is near {places[turn]:.3g}. From there, {places[0]:.3g} "
                f"{_change(sides[0], additive)} and {places[-1]:.3g} {_change(sides[1], additive)}.",
            )
    if is_price and not additive:
        elasticity = rise / math.log(places[-1] / places[0])
        change = _change(elasticity * math.log(1.1), additive)
        return Effect("elasticity", elasticity, f"{name} has an elasticity of {elasticity:.2f}: 10% more {change}.")
    return Effect(kind, size, f"{name} going from {places[0]:.3g} to {places[-1]:.3g} {_change(rise, additive)}.")


def _curve(x: Floats, part: Floats) -> tuple[Floats, Floats]:
    """The mean regressor and the mean contribution in up to ten groups of rising values."""
    distinct = np.unique(x)
    edges = distinct[1:] if len(distinct) <= 10 else np.unique(np.quantile(x, np.arange(1, 10) / 10))
    groups = np.unique(np.searchsorted(edges, x, "right") + (x > distinct[0]), return_inverse=True)[1]
    counts = np.bincount(groups)
    return np.bincount(groups, x) / counts, np.bincount(groups, part) / counts


def _change(effect: float, additive: bool) -> str:
    verb = "adds" if effect > 0 else "takes off"
    if additive:
        return f"{verb} {abs(effect):,.0f}" if abs(effect) >= 100 else f"{verb} {abs(effect):.3g}"
    share = abs(math.expm1(effect))
    return f"{verb} {share:.0%}" if share >= 0.1 else f"{verb} {share:.1%}"
