"""Conformal limits from rolling-origin errors, for any point forecast.

A calibration row holds the typical change of the series and the number of changes seen, which stand in when there are
hardly any errors, and then errors[step, window]: the error for each of the last values, forecast `step + 1` ahead.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.arrays import Floats, Ints, Texts
from lagwise.data.batch import Batch
from lagwise.data.ragged import offsets_of, positions
from lagwise.models.distributions import Distribution, series_shocks
from lagwise.models.estimates import texts_by_code
from lagwise.models.layout import Rows

FEWEST_ERRORS = 3
_SAMPLED_LEVELS = 1000
_TYPICAL_CHANGE, _CHANGES, _HEADER = range(3)


@dataclass(frozen=True, slots=True)
class Origins:
    """Where to cut each series so that its last `windows` values are forecast from 1 to `horizon` steps before."""

    series: Ints  # of each cut; those of a series are together, the shortest first
    lengths: Ints  # the slots before each cut
    offsets: Ints  # the cuts of series i are offsets[i]:offsets[i + 1]
    ends: Ints  # each series' length without its trailing gaps
    windows: int
    horizon: int

    @classmethod
    def of(cls, batch: Batch, windows: int, horizon: int) -> Self:
        """A cut keeps at least a third of its series: errors from less say little about a fit on the whole."""
        ends = batch.lengths - batch.trailing_gaps()
        first = np.maximum(ends - (windows + horizon - 1), np.maximum(-(-ends // 3), 1))
        counts = ends - first
        series = np.repeat(np.arange(len(batch)), counts)
        return cls(series, positions(first, counts), offsets_of(counts), ends, windows, horizon)

    def calibration(self, batch: Batch, points: Floats) -> Floats:
        """The calibration rows, given the forecasts (cuts, horizon) from each cut, NaN where one failed."""
        back = np.arange(self.windows, 0, -1)
        actual = batch.values[np.maximum((batch.offsets[:-1] + self.ends)[:, None] - back, 0)]
        steps = np.arange(self.horizon)[:, None]
        cuts = self.offsets[1:, None, None] - (back + steps)
        at = np.where(cuts >= self.offsets[:-1, None, None], cuts * self.horizon + steps, -1)
        errors = actual[:, None] - np.append(points, np.nan)[at]
        errors[np.isinf(errors)] = np.nan
        return np.column_stack([*_typical_changes(batch), errors.reshape(len(batch), -1)])


def calibration_size(windows: int, horizon: int) -> int:
    return _HEADER + windows * horizon


def check_calibrations(rows: Rows) -> None:
    rows.whole(_CHANGES, "number of changes", 1)


def _typical_changes(batch: Batch) -> tuple[Floats, Ints]:
    """The root mean square of the changes from each value to the next one present, and their number."""
    observed = batch.observed
    values, starts = batch.values[~np.isnan(batch.values)], offsets_of(observed)[:-1]
    changes = np.abs(values - np.roll(values, 1))
    changes[starts] = 0
    unit = np.maximum(np.maximum.reduceat(changes, starts), 1e-300)
    counts = np.maximum(observed - 1, 1)
    return unit * np.sqrt(np.add.reduceat((changes / np.repeat(unit, observed)) ** 2, starts) / counts), counts


class Calibration:
    """What calibration rows say about the size of errors. Arrays are (series, steps) unless noted."""

    def __init__(self, rows: Floats, horizon: int) -> None:
        self.errors = rows[:, _HEADER:].reshape(len(rows), horizon, -1)
        missing = np.isnan(self.errors)
        self.counts = self.errors.shape[2] - missing.sum(axis=2)
        known = np.where(missing, 0.0, self.errors)
        unit = np.maximum(np.abs(known).max(axis=(1, 2)), 1e-300)[:, None]
        self.scaled = known / unit[:, :, None]  # so that squares neither overflow nor vanish
        squares = np.einsum("shw,shw->sh", self.scaled, self.scaled)
        self.scale = unit * np.sqrt(squares / np.maximum(self.counts, 1))
        self.worth = self._independent_errors(squares)
        calibrated = np.logical_and.accumulate(self.counts >= FEWEST_ERRORS, axis=1).sum(axis=1)
        self.depth = np.maximum(calibrated, 1)  # (series,): the steps that have limits of their own
        self.scarce = scarce = calibrated == 0
        self.scale[scarce, 0] = np.maximum(self.scale[scarce, 0], rows[scarce, _TYPICAL_CHANGE])
        self.worth[scarce, 0] = np.minimum(rows[scarce, _CHANGES], FEWEST_ERRORS - 1)

    def _independent_errors(self, squares: Floats) -> Ints:
        """Forecasts several steps ahead overlap, so that n of their errors are worth between n / steps and n."""
        products = np.einsum("shw,shw->sh", self.scaled[:, :, 1:], self.scaled[:, :, :-1])
        shared = np.clip(products / np.maximum(squares, 1e-300), 0, 0.9999) ** 2
        overlap = np.minimum((1 + shared) / (1 - shared), np.arange(1, squares.shape[1] + 1))
        least = np.clip(self.counts, 1, FEWEST_ERRORS)
        return np.maximum(np.rint(self.counts / overlap).astype(np.int64), least)

    def at_depth(self, values: Floats | Ints) -> Floats:
        return values[np.arange(len(values)), self.depth - 1].astype(np.float64)

    def growth(self) -> Floats:
        """The power of the step at which limits widen past `depth`: as seen so far, drawn towards a random walk's."""
        span = np.log(self.depth)
        logs = np.log(np.maximum(self.scale, 1e-300))
        trust = self.at_depth(self.worth) / 8  # the precision of the rise in logs, against a prior spread of 0.25
        return np.clip((trust * span * (self.at_depth(logs) - logs[:, 0]) + 0.5) / (trust * span**2 + 1), 0, 1)

    def half_widths(self, levels: Floats) -> Floats:
        """(levels, series, steps), for levels from 0 to 1. They never fall with the level or with the step.

        Of n independent errors, the one of rank ceil((n + 1) level) covers at least that share of new ones
        (Vovk, Gammerman and Shafer 2005). Where there is no such rank, Student's t takes over, moved out if need be
        to start from the largest error.
        """
        from scipy.special import stdtrit

        ordered = np.sort(np.abs(self.errors), axis=2)
        ranks = np.ceil(levels[:, None, None] * (self.counts * (1 + 1 / self.worth)) - 1e-9).astype(np.int64)
        firsts = np.arange(self.counts.size).reshape(self.counts.shape) * ordered.shape[2]
        ranked = ordered.ravel()[firsts + np.maximum(np.minimum(ranks, self.counts) - 1, 0)]
        freedom = np.arange(1, self.worth.max() + 1)
        student = stdtrit(freedom, 0.5 + levels[:, None] / 2)[:, self.worth - 1] * self.scale
        at_last_rank = stdtrit(freedom, 0.5 + freedom / (freedom + 1) / 2)[self.worth - 1] * self.scale
        widths = np.where(ranks > self.counts, student + np.fmax(ranked - at_last_rank, 0), ranked)
        widths[:, self.scarce, 0] = student[:, self.scarce, 0]
        return np.fmax.accumulate(widths, axis=2)

    def notes(self) -> Texts:
        """Up to which level the errors suffice."""
        last = self.at_depth(self.worth).astype(np.int64)
        codes = np.where(self.scarce, 0, (self.counts[:, 0] << 40) + (last << 20) + self.depth)
        return texts_by_code(codes, lambda code: _note(code >> 40, code >> 20 & 0xFFFFF, code & 0xFFFFF))

    def scores(self, horizon: int, paths: int, seeds: Ints) -> Floats:
        """Standard normal paths, (series, paths, horizon), whose steps move together as the errors did."""
        count, steps, windows = self.errors.shape
        by_origin = np.zeros((count, steps, windows + steps))
        for step in range(steps):
            by_origin[:, step, steps - step : steps - step + windows] = self.scaled[:, step]
        # A random walk counts as one more origin, which keeps the correlations of very few errors sensible.
        walk = np.tri(steps) / np.sqrt(np.arange(1, steps + 1))[:, None]
        loadings = _unit_rows(by_origin) * np.sqrt(self.counts)[:, :, None]
        loadings = _unit_rows(np.concatenate([loadings, np.broadcast_to(walk, (count, steps, steps))], axis=2))
        draws = series_shocks(paths, loadings.shape[2] + horizon, seeds)
        scores = np.zeros((count, paths, max(horizon, steps)))
        scores[:, :, :steps] = draws[:, :, : loadings.shape[2]] @ loadings.transpose(0, 2, 1)
        # Past the calibrated steps, each one brings as much new variance as the last of those did.
        ties = np.einsum("shw,shw->sh", loadings, np.roll(loadings, 1, axis=1))
        news = np.where(self.depth > 1, 1 - np.clip(self.at_depth(ties), 0, 1) ** 2, 1.0)
        growth = self.growth()
        for step in range(self.depth.min(), horizon):
            past = np.flatnonzero(self.depth <= step)
            new = (news * (self.depth / (step + 1)) ** (2 * growth))[past, None]
            scores[past, :, step] = (
                np.sqrt(1 - new) * scores[past, :, step - 1] + np.sqrt(new) * draws[past, :, step - horizon]
            )
        return scores[:, :, :horizon]


def _unit_rows(loadings: Floats) -> Floats:
    return loadings / np.maximum(np.linalg.norm(loadings, axis=2, keepdims=True), 1e-150)


def _note(errors: int, worth: int, depth: int) -> str:
    if not errors:
        return "Too few backtest errors for conformal limits: these are Student-t limits from the series' changes."
    first, last = 100 * errors // (errors + 1), 100 * worth // (worth + 1)
    later = f" ({last}% at step {depth})" if last < first else ""
    return f"{errors} backtest errors give conformal limits up to the {first}% level{later}; higher ones are Student-t."


def without_calibration_notes(notes: Texts) -> Texts:
    """For a model whose own conformal limits are replaced."""
    distinct, which = np.unique(notes, return_inverse=True)
    return np.array([re.sub(r" ?(\d+|Too few) backtest errors [^.]*\.", "", note) for note in distinct], object)[which]


@dataclass
class Calibrated(Distribution):
    """Limits that lie evenly round the point, as far from it as the calibration's errors did."""

    point: Floats
    rows: Floats
    steps: int  # calibrated ones
    delay: Ints  # the trailing gaps, which put each forecast that much further from the last value

    def _half_widths(self, calibration: Calibration, levels: Floats, which: Ints) -> Floats:
        """Those of levels[which], where `which` broadcasts against (..., series, horizon)."""
        ahead = self.delay[:, None] + np.arange(1, self.point.shape[1] + 1)
        known = np.minimum(ahead, calibration.depth[:, None])
        widths = calibration.half_widths(levels)[which, np.arange(len(ahead))[:, None], known - 1]
        return widths * (ahead / known) ** calibration.growth()[:, None]

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        signed = 2 * np.array(probabilities, np.float64) - 1
        levels, which = np.unique(np.abs(signed).round(15), return_inverse=True)
        widths = self._half_widths(Calibration(self.rows, self.steps), levels, which[:, None, None])
        return self.point + np.sign(signed)[:, None, None] * widths

    def sample(self, paths: int, seeds: Ints) -> Floats:
        from scipy.special import erf

        calibration = Calibration(self.rows, self.steps)
        scores = calibration.scores(self.point.shape[1], paths, seeds).transpose(1, 0, 2)
        which = np.minimum(erf(np.abs(scores) / np.sqrt(2)) * _SAMPLED_LEVELS, _SAMPLED_LEVELS - 1).astype(np.int64)
        widths = self._half_widths(calibration, (np.arange(_SAMPLED_LEVELS) + 0.5) / _SAMPLED_LEVELS, which)
        return (self.point + np.sign(scores) * widths).transpose(1, 0, 2)
