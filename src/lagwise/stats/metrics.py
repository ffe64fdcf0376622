"""Measures of forecast accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from lagwise.arrays import Floats, Ints, Texts
from lagwise.data.batch import Batch
from lagwise.data.series import as_batch, as_values
from lagwise.errors import MAX_SEASON, InputError, whole_number

Grouping = Literal["model", "series", "horizon"]
_AXES = {"model": (0, 1), "series": (1,), "horizon": (0,)}  # of (series, horizon), those that a grouping sums over
_SCALED = ("mase", "rmsse", "msis")


def naive_scales(batch: Batch, lags: Ints) -> Floats:
    """(2, series): the mean absolute and root mean square change over a lag, NaN where there is none."""
    rows = np.arange(len(batch.values))
    earlier = rows - np.repeat(lags, batch.lengths)
    inside = earlier >= np.repeat(batch.offsets[:-1], batch.lengths)
    with np.errstate(invalid="ignore"):
        changes = np.abs(batch.values - batch.values[np.maximum(earlier, 0)])
    usable = inside & np.isfinite(changes)
    changes[~usable] = 0.0
    counts, size = np.maximum(batch.count(usable), 1), np.maximum(batch.reduce(np.maximum, changes), 1e-300)
    squares = batch.reduce(np.add, (changes / np.repeat(size, batch.lengths)) ** 2)
    scales = np.array([batch.reduce(np.add, changes) / counts, size * np.sqrt(squares / counts)])
    return np.where(scales > 0, scales, np.nan)


def _losses(actual: Floats, columns: Mapping[str, Floats], scales: Floats, unit: float) -> dict[str, Floats]:
    point = columns["forecast"]
    errors, total = actual - point, np.abs(actual) + np.abs(point)
    sizes = np.abs(errors)
    losses: dict[str, Any] = {
        "mae": sizes,
        "rmse": (errors / unit) ** 2,
        "mape": 100 * sizes / np.where(actual == 0, np.nan, np.abs(actual)),
        "smape": 200 * sizes / np.where(total == 0, 1.0, total),
        "mase": sizes / scales[0],
        "rmsse": (errors / scales[1]) ** 2,
        "bias": -errors,
    }
    levels = sorted(float(name[3:]) for name in columns if name.startswith("lo_"))
    pinball, coverage = sizes / 2, dict[str, Any]()
    for level in levels:
        lower, upper, tail = columns[f"lo_{level:g}"], columns[f"hi_{level:g}"], 0.5 - level / 200
        pair = tail * (upper - lower) + np.maximum(lower - actual, 0) + np.maximum(actual - upper, 0)
        pinball = pinball + pair
        losses |= {"pinball": pinball / (2 * len(levels) + 1), "msis": pair / tail / scales[0]}  # the widest level's
        coverage[f"coverage_{level:g}"] = 100.0 * ((lower <= actual) & (actual <= upper))
    return losses | coverage


def scores(actual: Floats, columns: Mapping[str, Floats], scales: Floats, by: Grouping) -> tuple[dict[str, Any], Texts]:
    """Each group's count of points and its metrics, NaN where undefined; and the reasons for those.

    `actual` and the columns (forecast, lo_80, ...) are (windows, series, horizon), and `scales` is `naive_scales` as
    (2, windows, series, 1). Points where `actual` is NaN do not count. Scaled metrics are found for each series and
    then averaged; the others are over points.
    """
    scored, axes = ~np.isnan(actual), _AXES[by]
    within_series = tuple(axis for axis in axes if axis)
    table: dict[str, Any] = {"points": scored.sum(axis=0).sum(axis=axes).reshape(-1)}
    unit = float(np.fmax.reduce(np.abs(actual), axis=None, initial=1e-100))
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        for name, loss in _losses(actual, columns, scales, unit).items():
            counted = scored & ~np.isnan(scales[0]) if name in _SCALED else scored
            total, count = np.where(counted, loss, 0.0).sum(axis=0), counted.sum(axis=0)
            if name in _SCALED:
                total, count = (part.sum(axis=within_series, keepdims=True) for part in (total, count))
                total, count = np.where(count > 0, (total / count) ** (0.5 if name == "rmsse" else 1), 0.0), count > 0
            mean = (total.sum(axis=axes) / count.sum(axis=axes)).reshape(-1)
            table[name] = unit * np.sqrt(mean) if name == "rmse" else mean

    zeros, unscaled = (
        flags.sum(axis=0).sum(axis=axes).reshape(-1) for flags in (actual == 0, scored & np.isnan(scales[0]))
    )
    notes = np.where(table["points"] == 0, "Nothing to score.", "").astype(object)
    for i in np.flatnonzero(zeros + unscaled):
        reasons = [f"No MAPE: {zeros[i]:,} of the actual values are zero."] * bool(zeros[i])
        reasons += [
            f"MASE, RMSSE and MSIS skip {unscaled[i]:,} points whose history has no change to scale by."
        ] * bool(unscaled[i])
        notes[i] = " ".join(reasons)
    return table, notes


@dataclass(frozen=True)
class Accuracy(Mapping[str, float | None]):
    """Metrics by name. One that is undefined is None, and `note` says why."""

    metrics: dict[str, float | None]
    note: str

    def __getitem__(self, name: str) -> float | None:
        return self.metrics[name]

    def __iter__(self) -> Any:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)


def accuracy(
    actual: Any, forecast: Any, history: Any = None, season: int = 1, limits: Mapping[float, Any] | None = None
) -> Accuracy:
    """Score a forecast of one series.

    MASE, RMSSE and MSIS need the `history` that it was made from. `limits` maps a level to its (lower, upper).
    """
    columns = {"forecast": forecast}
    for level, (lower, upper) in (limits or {}).items():
        columns |= {f"lo_{level:g}": lower, f"hi_{level:g}": upper}
    values, columns = as_values(actual), {name: as_values(column) for name, column in columns.items()}
    for name, column in columns.items():
        if len(column) != len(values) or not np.isfinite(column).all():
            raise InputError(
                f"There are {len(values)} actual values, but {name} has {np.isfinite(column).sum()} finite ones "
                f"in {len(column)}. Give one for each."
            )
    lags, past = (
        np.array([whole_number("season", season, 1, MAX_SEASON)]),
        as_batch([0] if history is None else history),
    )
    scales = naive_scales(past, lags) if len(past.values) else np.full((2, 1), np.nan)
    shaped = {name: column[None, None] for name, column in columns.items()}
    table, notes = scores(values[None, None], shaped, scales[:, None, :, None], "model")
    return Accuracy({name: None if np.isnan(value[0]) else value[0].item() for name, value in table.items()}, notes[0])
