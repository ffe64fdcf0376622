"""The seasons of models that take several, or fractional ones."""

import numpy as np

from lagwise.arrays import Floats, Texts
from lagwise.data.batch import Batch
from lagwise.errors import MAX_SEASON, InputError, number_between
from lagwise.models.contract import Model
from lagwise.models.estimates import texts_by_code
from lagwise.models.layout import Rows

MAX_CYCLES = 4


def check_cycles(cycles: tuple[float, ...]) -> None:
    if len(cycles) > MAX_CYCLES:
        raise InputError(f"season takes up to {MAX_CYCLES} lengths, such as (24, 168), but it has {len(cycles)}.")
    for cycle in cycles:
        number_between("season", cycle, 1, MAX_SEASON)


def check_stored_cycles(rows: Rows) -> None:
    """For rows that start with MAX_CYCLES seasons."""
    for place in range(MAX_CYCLES):
        rows.number(place, "season", 1, np.maximum(rows.seasons, MAX_SEASON))


def cycles_of(model: Model, batch: Batch) -> Floats:
    """(series, MAX_CYCLES): the spec's seasons, or else the calendar's, or else the one found from the values.

    They rise, and 1 stands for none: also for a season that the series does not hold more than twice.
    """
    cycles = np.ones((len(batch), MAX_CYCLES))
    cycles[:, 0] = batch.seasons
    natural = batch.calendar.cycles[:MAX_CYCLES] if batch.calendar and batch.calendar.dated else ()
    if given := sorted(set(model.seasonal_cycles)):
        cycles[:, : len(given)] = given
    elif natural:
        cycles[batch.seasons == round(natural[0]), : len(natural)] = natural
    else:
        cycles[batch.seasons == 24, 1] = 168  # a day of hours implies a week
        cycles[batch.seasons == 168, :2] = 24, 168
    return np.where((batch.lengths - batch.leading_gaps())[:, None] > 2 * cycles, cycles, 1.0)


def cycles_text(cycles: Floats) -> Texts:
    """Such as [24, 168], for each series."""
    distinct, codes = np.unique(cycles, axis=0, return_inverse=True)
    return texts_by_code(codes.ravel(), lambda i: f"[{', '.join(f'{c:g}' for c in distinct[i] if c > 1) or 1}]")
