"""Which series need a person's eye, in order of what is at stake."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats, Ints


class Concern(NamedTuple):
    """Its arrays are of the series, without any totals."""

    label: str
    applies: Bools
    stake: Floats  # the amount, in the series' units, that this puts in doubt
    why: Callable[[int], str]
    settles: bool = False  # it explains the series, so that later concerns are not raised
    quiet: bool = False  # it labels the series, and asks for no attention


@dataclass(frozen=True)
class Attention:
    raised: Sequence[Concern]
    sizes: Floats

    @cached_property
    def concerns(self) -> list[Concern]:
        """Those that apply to some series, the costliest first."""
        open_, kept = np.ones(len(self.sizes), np.bool_), []
        for concern in self.raised:
            applies = concern.applies & open_
            if applies.any():
                stake = np.where(applies & (not concern.quiet), np.nan_to_num(np.abs(concern.stake), posinf=0.0), 0.0)
                kept.append(concern._replace(applies=applies, stake=stake))
            if concern.settles:
                open_ &= ~applies
        return sorted(kept, key=lambda each: (each.quiet, -each.stake.sum()))

    @cached_property
    def stakes(self) -> Floats:
        """The largest of each series, since its concerns overlap; NaN if it has none."""
        stakes = np.full(len(self.sizes), np.nan)
        for concern in self.concerns:
            if not concern.quiet:
                stakes = np.fmax(stakes, np.where(concern.applies, concern.stake, np.nan))
        return stakes

    @cached_property
    def doubtful(self) -> Ints:
        return np.argsort(-self.stakes, kind="stable")[: np.isfinite(self.stakes).sum()]

    @cached_property
    def largest(self) -> Ints:
        return np.argsort(-self.sizes, kind="stable")

    @property
    def counts(self) -> list[tuple[Concern, int]]:
        """The commonest first, and the quiet ones last."""
        counts = [(each, int(each.applies.sum())) for each in self.concerns]
        return sorted(counts, key=lambda pair: (pair[0].quiet, -pair[1]))

    def flagged(self, *labels: str) -> Bools:
        """The series that have any of these concerns."""
        found = [each.applies for each in self.concerns if each.label in labels]
        return np.any([np.zeros(len(self.sizes), np.bool_), *found], axis=0)

    def of(self, series: int) -> list[tuple[int, str]]:
        """The place of each of its concerns, and the sentence."""
        found = [place for place, each in enumerate(self.concerns) if each.applies[series]]
        found.sort(key=lambda place: -self.concerns[place].stake[series])
        return [(place, self.concerns[place].why(series)) for place in found]
