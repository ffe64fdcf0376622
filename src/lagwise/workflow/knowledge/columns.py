"""Columns of the history that are read as regressors but are none: flags to exclude, lead times and the like."""

from dataclasses import replace

import numpy as np
import polars as pl

from lagwise.arrays import Floats
from lagwise.data.panel import Panel
from lagwise.data.regressors.factors import source_columns
from lagwise.errors import InputError
from lagwise.workflow.knowledge.rules import Rules

_NO = ("", "no", "n", "false", "0", "nein", "non", "none", "n/a", "-")


def says_yes(cells: pl.Series) -> Floats:
    return 1.0 - cells.cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase().is_in(_NO).to_numpy()


def take_column(panel: Panel, name: str) -> tuple[Panel, Floats]:
    """The panel without that regressor, and its values. A column of text is 1 where it says anything but no."""
    batch = panel.batch
    sources = [source_columns([own], batch.factors)[0] for own in batch.regressor_names]
    taken = np.array([source.strip().casefold() == name.strip().casefold() for source in sources], np.bool_)
    factor = next(
        (factor for factor in batch.factors if factor.column.strip().casefold() == name.strip().casefold()), None
    )
    if not taken.any() and factor is None:
        raise InputError(f"There is no column {name!r} in the fits' history. Give a number, or a table, in its place.")
    columns = batch.regressors[:, taken]
    if factor is None:
        values = columns[:, 0]
    else:
        said = says_yes(pl.Series([factor.baseline, *factor.levels]))
        values = said[0] + columns @ (said[1:] - said[0])
    rest = replace(
        batch,
        regressors=np.ascontiguousarray(batch.regressors[:, ~taken]),
        regressor_names=tuple(own for own, flag in zip(batch.regressor_names, taken) if not flag),
        factors=tuple(other for other in batch.factors if other is not factor),
    )
    return replace(panel, batch=rest, ahead=panel.ahead if rest.regressor_names else None), values


def flagged(panel: Panel, flags: Floats) -> Rules:
    """A rule for each run of periods whose flag is not zero."""
    batch, on = panel.batch, np.nan_to_num(flags) != 0
    edge = np.zeros(len(on) + 1, np.bool_)
    edge[batch.offsets] = True
    firsts = np.flatnonzero(on & (edge[:-1] | ~np.roll(on, 1)))
    lasts = np.flatnonzero(on & (edge[1:] | ~np.roll(on, -1)))
    series = np.searchsorted(batch.offsets, firsts, "right") - 1
    shift = batch.starts[series] - batch.offsets[series]
    ids = {column.name: column.cast(str).gather(series).to_list() for column in panel.ids}
    return Rules(ids, (firsts + shift).tolist(), (lasts + shift).tolist(), [0.0] * len(series), [""] * len(series))


def latest(panel: Panel, values: Floats) -> Floats:
    """Each series' last known entry, or NaN."""
    batch = panel.batch
    last = np.maximum.reduceat(np.where(np.isnan(values), -1, np.arange(len(values))), batch.offsets[:-1])
    return np.where(last >= 0, values[last], np.nan)
