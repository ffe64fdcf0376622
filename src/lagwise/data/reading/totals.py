"""Telling the series that are sums of others, whatever their labels, and the groups that they show."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.cells.distinct import distinct_rows
from lagwise.data.cells.spelling import SUM_WORD, TOTAL, TOTAL_WORD
from lagwise.data.cells.table import unused

MOST_PERIODS = 64  # that are compared
_LEAST_DIGITS = 4.0  # that must agree before a sum without a label is more than chance
_ONLY_TOTAL = rf"(?i)^\W*(?:{TOTAL_WORD}|{SUM_WORD})\W*$"
_HINT = rf"{TOTAL}|^\W*(?:all|alle|tous|todos|overall|全部|전체)\b"


def compared_periods(count: int) -> Ints:
    return np.unique(np.linspace(0, count - 1, MOST_PERIODS).round().astype(np.int64))


def labelled_as_totals(labels: pl.DataFrame) -> Bools:
    """The rows whose labels suggest a total, as a blank one does. Only their numbers can confirm it."""
    hints = (pl.col(name).cast(pl.String).str.contains(_HINT).fill_null(True) for name in labels.columns)
    return labels.select(pl.any_horizontal(hints)).to_series().to_numpy()


@dataclass
class Outline:
    """Series in the order of the file, as a tree. `values` has a row for each; `known` ones are never totals."""

    labels: pl.DataFrame
    values: Floats
    known: Bools | None = None  # in an update, the series of the history
    totals: Bools = field(init=False)
    parents: Ints = field(init=False)  # -1 at the top

    def __post_init__(self) -> None:
        self.values = np.nan_to_num(_complete_periods(self.values), posinf=0, neginf=0).clip(-1e150, 1e150)
        self.hinted = labelled_as_totals(self.labels)
        self.totals = np.zeros(len(self.values), np.bool_)
        self.parents = np.full(len(self.values), -1)
        self.top = np.ones(len(self.values), np.bool_)  # not yet part of any total
        self.unit = _last_digit(self.values)
        self.largest = float(np.abs(self.values).max(initial=0))
        self.last_is_named = False  # the last row is called Total, whatever its numbers are
        self.nested: set[int] = set()  # the directions in which subtotals find their parts
        if self.labels.width > 1:
            self._find_margins()
        found = True
        while found:
            found = self._find_runs(least=2)
            while self._find_runs(least=1):  # before the next level, which would take a copy for a sibling
                found = True
        self._find_margins()
        self._find_by_label()

    def _is_sum(self, row: int, parts: Ints, least: int) -> bool:
        """Whether a row is the sum of at least so many others that are not all zero, beyond reasonable chance."""
        total, values = self.values[row], self.values[parts]
        values = values[values.any(axis=1)]
        if len(values) < least or (self.known is not None and self.known[row]):
            return False
        error = np.abs(values.sum(axis=0) - total).max()
        exact = error <= 1e-9 * np.abs(total).max()
        if error > self._rounding(len(values)) and not exact:
            return False
        digits = np.log10(1 + np.abs(total) / self.unit).sum()
        if self.hinted[row] and (len(values) > 1 or exact):
            telling = digits >= _LEAST_DIGITS / 2 or self.totals.any() or len(parts) + 1 == self.top.sum()
            return bool(telling and (exact or error <= 0.05 * np.abs(total).mean()))
        if self.known is not None:  # few periods, but every series that is no total is known or new
            return bool(exact and (digits >= _LEAST_DIGITS - 1 or self.nested or self.hinted.any()))
        if not exact:
            return len(total) >= 6 and error <= min(0.02 * np.abs(total).mean(), total.std() / 4) and len(values) > 1
        # Straight lines and multiples of one series add up by construction, not as totals do.
        varied = np.abs(np.diff(total, 2)).max(initial=0) > 1e-9 * np.abs(total).max()
        distinct = len(values) == 1 or np.linalg.matrix_rank(values[:8]) > 1
        return bool(digits >= _LEAST_DIGITS and np.count_nonzero(total) >= 3 and varied and distinct)

    def _rounding(self, count: Ints | int) -> Floats:
        """How far a sum of rounded numbers may lie from the rounded sum."""
        return self.unit * np.minimum((count + 1) / 2, 1.5 * np.sqrt(count)) * (1 + 1e-6) + 1e-9 * self.largest

    def _find_runs(self, least: int) -> bool:
        """One level of totals that stand directly under, or else over, their parts."""
        for direction in (-1, 1):
            rows = np.flatnonzero(self.top)[::direction]
            starts, ends = _runs_after(self.values[rows], self._rounding(np.arange(len(rows) + 1)))
            used = np.zeros(len(rows), np.bool_)
            for place in np.lexsort((-starts, ends - starts)).tolist():
                start, end = int(starts[place]), int(ends[place])
                row, parts = int(rows[start]), rows[start + 1 : end]
                # A group of one is just a copy, so it needs a label, or other groups like it.
                plausible = least > 1 or self.hinted[row] or direction in self.nested
                if plausible and not self.totals[row] and not used[start:end].any() and self._is_sum(row, parts, least):
                    used[start:end] = self.totals[row] = True
                    if len(parts) == len(rows) - 1:  # of everything, which may include subtotals
                        self.top[row] = False
                    else:
                        self.parents[parts], self.top[parts] = row, False
                        self.nested.add(direction)
            if used.any():
                return True
        return False

    def _find_margins(self) -> None:
        """Totals anywhere among the rows that differ in one label only."""
        for name in self.labels.columns:
            rows = np.flatnonzero(self.top)
            groups = distinct_rows(
                self.labels.drop(name)[rows].get_columns() if self.labels.width > 1 else [], len(rows)
            )[1]
            order = np.argsort(groups, kind="stable")
            rows, groups = rows[order], groups[order]
            firsts = np.flatnonzero(np.diff(groups, prepend=-1))
            sizes = np.diff(firsts, append=len(rows))
            rests = np.add.reduceat(self.values[rows], firsts)[groups] - self.values[rows]
            close = np.abs(rests - self.values[rows]).max(axis=1) <= self._rounding(sizes[groups])
            for place in np.flatnonzero(close & self.values[rows].any(axis=1) & ~self.totals[rows]).tolist():
                row, members = int(rows[place]), rows[firsts[groups[place]] :][: sizes[groups[place]]]
                parts = members[members != row]
                if self.top[members].all() and self._is_sum(row, parts, 1 if self.hinted[row] else 2):
                    self.totals[row], self.top[row] = True, False

    def _find_by_label(self) -> None:
        """A row that is called nothing but Total may be out of date, or include rows that the table leaves out."""
        if not self.hinted.any():
            return
        texts = self.labels.select(pl.all().cast(pl.String))
        plainly = texts.select(pl.any_horizontal(pl.all().str.contains(_ONLY_TOTAL).fill_null(False)))
        loosely = texts.select(pl.any_horizontal(pl.all().str.contains(TOTAL)) & pl.any_horizontal(pl.all().is_null()))
        named = plainly.to_series().to_numpy() & ~self.totals
        others = ~self.totals & ~named
        sums = self.values.sum(axis=1)
        near = np.abs(sums - sums[others].sum()) <= 0.25 * np.abs(sums[others].sum())
        found = named & (near | ~self.values.any(axis=1)) if others.sum() > 1 else np.zeros_like(named)
        found |= loosely.to_series().fill_null(False).to_numpy()
        self.last_is_named = bool(named[-1]) and others.sum() > 1
        if self.known is not None:
            found &= ~self.known
        self.totals |= found

    def with_groups(self) -> pl.DataFrame:
        """The labels of the series that are no totals, after those of their groups if one column held both."""
        leaves = np.flatnonzero(~self.totals)
        labels = self.labels[leaves]
        if labels.width != 1 or not self.nested:
            return labels
        texts = [re.sub(TOTAL, "", text or "").strip(" :-") for text in self.labels.to_series().cast(pl.String)]
        chains = []
        for leaf in leaves.tolist():
            chain, row = [], self.parents[leaf]
            while row >= 0:
                chain.append(int(row))
                row = self.parents[row]
            chains.append(chain[::-1])
        everywhere = set(chains[0]).intersection(*chains)
        paths = [[texts[row] for row in chain if row not in everywhere and texts[row]] for chain in chains]
        own = [texts[leaf] for leaf in leaves]
        columns = [
            pl.Series(
                unused("group" if depth == 0 else f"group_{depth + 1}", labels.columns),
                [path[depth] if depth < len(path) else name for path, name in zip(paths, own)],
            )
            for depth in range(max(map(len, paths)))
        ]
        return pl.DataFrame([*columns, labels.to_series()])


def _complete_periods(values: Floats) -> Floats:
    """Without the few periods in which a cell is blank or an error, and so spoils its sums."""
    complete = np.count_nonzero(~np.isfinite(values), axis=0) == 0
    return values[:, complete] if complete.sum() >= max(6, 0.75 * len(complete)) else values


def _runs_after(values: Floats, tolerances: Floats) -> tuple[Ints, Ints]:
    """The rows that are about the sum of the rows after them, up to some end; and those ends.

    Each row is first reduced to one number, so that its end can be looked up among the running sums.
    """
    running = np.vstack([np.zeros(values.shape[1]), np.cumsum(values, axis=0)])
    weights = 1 + np.arange(values.shape[1]) * 0.618034 % 1
    keys = (running * weights).sum(axis=1)
    wanted = 2 * keys[1:] - keys[:-1]
    order = np.argsort(keys, kind="stable")
    after = np.searchsorted(keys[order], wanted + 1e-12 * np.abs(keys).max(), "right")
    below, above = order[np.maximum(after - 1, 0)], order[np.minimum(after, len(keys) - 1)]
    ends = np.where(np.abs(keys[below] - wanted) <= np.abs(keys[above] - wanted), below, above)
    starts = np.flatnonzero((ends > np.arange(len(values)) + 1) & values.any(axis=1))
    ends = ends[starts]
    errors = np.abs(running[ends] - running[starts + 1] - values[starts]).max(axis=1)
    close = errors <= tolerances[ends - starts - 1]
    return starts[close], ends[close]


def _last_digit(values: Floats) -> float:
    """The place to which the numbers are rounded."""
    some = values[:: len(values) // 64 + 1]
    for decimals in range(7):
        if np.allclose(some, some.round(decimals), rtol=1e-12, atol=0):
            return 10.0**-decimals
    return 1e-7
