"""The totals that a hierarchy asks for, and which series each one sums."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from lagwise.arrays import Floats, Ints
from lagwise.data.cells.table import unused
from lagwise.data.wording import listed, quoted
from lagwise.errors import InputError

ALL = "(all)"
LEVEL = "level"
_MOST_LEVELS = 256


def chains_of(hierarchy: Any) -> list[list[str]]:
    """The columns of "region/store * category", with those that nest in one list."""
    chains = [[name.strip() for name in chain.split("/")] for chain in str(hierarchy).split("*")]
    names = [name for chain in chains for name in chain]
    if not isinstance(hierarchy, str) or not all(names) or len(set(names)) < len(names):
        raise InputError(
            f'Cannot read the hierarchy {hierarchy!r}. Name each column once, as in "region/store * category": '
            "/ nests, and * crosses."
        )
    if np.prod([len(chain) + 1.0 for chain in chains]) > _MOST_LEVELS:
        raise InputError(f"The hierarchy {hierarchy!r} has over {_MOST_LEVELS} levels. Cross fewer columns.")
    return chains


@dataclass(frozen=True)
class Tree:
    """The totals come first, the coarsest level first, and then the series in their own order."""

    ids: pl.DataFrame  # as text, with ALL where a total sums over a column, and last the level
    sums: Any  # a sparse (totals, series) matrix of ones
    parents: Ints  # (levels of totals, series): the total that holds each series

    @classmethod
    def of(cls, ids: pl.DataFrame, hierarchy: str) -> "Tree":
        from scipy.sparse import csr_array

        texts = ids.cast(pl.String)
        chains = [[_column(texts, name) for name in chain] for chain in chains_of(hierarchy)]
        _check(texts, chains)
        depths = product(*(range(len(chain) + 1) for chain in chains))
        levels = [[name for chain, depth in zip(chains, each) for name in chain[:depth]] for each in depths]
        levels = [level for level in levels if len(level) < ids.width]
        groups = sorted((_groups(ids, level) for level in levels), key=lambda group: (len(group[0]), len(group[2])))
        label, frames, parents, count = unused(LEVEL, ids.columns), [], [], 0
        for firsts, which, level in groups:
            summed = {name: pl.lit(ALL) for name in ids.columns if name not in level}
            frames.append(texts[firsts].with_columns(**summed, **{label: pl.lit("/".join(level) or ALL)}))
            parents.append(count + which)
            count += len(firsts)
        frames.append(texts.with_columns(pl.lit("/".join(ids.columns)).alias(label)))
        places = np.concatenate(parents), np.tile(np.arange(ids.height), len(parents))
        sums = csr_array((np.ones(len(places[0])), places), shape=(count, ids.height))
        return cls(pl.concat(frames), sums, np.array(parents))

    @classmethod
    def of_one_total(cls, ids: pl.DataFrame, members: Ints) -> "Tree":
        """For series that have no hierarchy."""
        from scipy.sparse import csr_array

        level = unused(LEVEL, ids.columns)
        series = ids.cast(pl.String).with_columns(pl.lit("/".join(ids.columns)).alias(level))
        total = pl.DataFrame({name: [ALL] for name in series.columns})
        sums = csr_array((np.ones(len(members)), members, [0, len(members)]), shape=(1, ids.height))
        return cls(pl.concat([total, series]), sums, np.zeros((1, ids.height), np.int64))

    @property
    def totals(self) -> int:
        return self.sums.shape[0]

    def members(self, total: int) -> Ints:
        return self.sums.indices[self.sums.indptr[total] : self.sums.indptr[total + 1]]

    def with_totals(self, values: Floats) -> Floats:
        """From a row for each series to one for each total and series. NaN counts as nothing."""
        return np.concatenate([self.sums @ np.nan_to_num(values), values])


def _column(ids: pl.DataFrame, name: str) -> str:
    for column in ids.columns:
        if column.strip().casefold() == name.casefold():
            return column
    have = f"The series are told apart by {listed(ids.columns)}." if ids.width else "The table has only one series."
    raise InputError(f"The hierarchy names {name!r}, which is no id column. {have} Name those, or add it to --id.")


def _check(ids: pl.DataFrame, chains: list[list[str]]) -> None:
    for column in ids:
        if (column == ALL).any():
            raise InputError(f"{column.name} has rows for {ALL}, which stands for a total. Leave the totals' rows out.")
    for chain in chains:
        for outer, inner in zip(chain, chain[1:]):  # noqa: RUF007
            homes = ids.group_by(inner).agg(pl.col(outer).unique().sort()).filter(pl.col(outer).list.len() > 1)
            if homes.height:
                label, parents = homes.sort(inner).row(0)
                others = f", and {homes.height - 1:,} more are like it" if homes.height > 1 else ""
                raise InputError(
                    f"The {inner} {quoted(label)} has rows under the {outer} {listed(list(map(quoted, parents)))}"
                    f"{others}. Give each {inner} one {outer}, or cross the two with {outer} * {inner}."
                )


def _groups(ids: pl.DataFrame, level: list[str]) -> tuple[Ints, Ints, list[str]]:
    """The first series of each group, each series' group, and the level."""
    which = np.zeros(ids.height, np.int64)
    for name in level:
        ranks = ids[name].rank("dense").to_numpy().astype(np.int64)
        which = np.unique(which * (ranks.max() + 1) + ranks, return_inverse=True)[1]
    return np.unique(which, return_index=True)[1], which, level
