"""Regressors of text, as 0/1 columns: one for each level but the baseline."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats
from lagwise.data.cells.spelling import MISSING, TRUTHS, kind_of, plain
from lagwise.data.wording import listed, quoted
from lagwise.errors import InputError

MAX_LEVELS = 40


class Factor(NamedTuple):
    """A column of text. Letter case does not tell its levels apart, and `none`, `n/a` and `-` are blanks."""

    column: str
    baseline: str  # the level with no column of its own; "" for blank
    levels: tuple[str, ...]  # the others, sorted

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={level}" for level in self.levels]

    def encode(self, cells: Sequence[str | None]) -> tuple[Floats, Bools]:
        """A row of 0 and 1 for each cell, and which cells hold a level never seen.

        Their rows are NaN, as is a blank's where the history had none.
        """
        places = {_key(level): place for place, level in enumerate((self.baseline, *self.levels))}
        unknown = len(places)
        rows = np.vstack([np.eye(unknown)[:, 1:], np.full(len(self.levels), np.nan)])
        keys = list(map(_key, cells))
        unseen = np.array([key != "" and key not in places for key in keys], np.bool_)
        return rows[[places.get(key, unknown) for key in keys]], unseen

    def never_seen(self, cell: object) -> str:
        known = listed([quoted(level) for level in (self.baseline, *self.levels) if level])
        return (
            f"{self.column} was never {quoted(cell)} in the history, so its effect is unknown. Write one of {known}, "
            "or fit again on a history that has it."
        )


def factor_of(column: str, counts: Mapping[str | None, int]) -> Factor | None:
    """From how often each cell occurs. None if the column holds numbers, or yes and no."""
    spellings: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for cell, count in sorted(counts.items(), key=lambda item: (-item[1], item[0] or "")):
        spellings.setdefault(_key(cell), (cell or "").strip())
        totals[_key(cell)] += count
    filled = sorted(key for key in totals if key)
    numbers = sum(totals[key] for key in filled if kind_of(key) == "number")
    if 2 * numbers >= totals.total() - totals[""] or all(key in TRUTHS for key in filled):
        return None
    if len(filled) > MAX_LEVELS:
        raise InputError(
            f"The regressor {column} has over {MAX_LEVELS} different texts, such as "
            f"{listed([quoted(spellings[key]) for key in filled[:3]])}, and each would need an effect of its own. "
            "Group them into a few kinds, or leave the column out of --regressors."
        )
    # A column that never changes keeps its one level, which the models then report as constant.
    baseline = "" if totals[""] or len(filled) == 1 else max(filled, key=totals.__getitem__)
    levels = tuple(spellings[key] for key in filled if key != baseline)
    return Factor(column, spellings[baseline] if baseline else "", levels)


def encoded_names(columns: Iterable[str], factors: Iterable[Factor]) -> tuple[str, ...]:
    """The regressors that models see, from the user's columns."""
    levels = {factor.column: factor.names for factor in factors}
    names = tuple(name for column in columns for name in levels.get(column, [column]))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The regressor {repeated[0]} is both a column and a level of another. Rename the column.")
    return names


def source_columns(names: Iterable[str], factors: Iterable[Factor]) -> tuple[str, ...]:
    """The user's columns, from the regressors that models see."""
    columns = {name: factor.column for factor in factors for name in factor.names}
    return tuple(dict.fromkeys(columns.get(name, name) for name in names))


def _key(cell: str | None) -> str:
    text = plain(cell or "")
    return "" if text in MISSING else text
