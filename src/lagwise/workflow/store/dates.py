"""Refusing new rows whose dates look wrong: they would move the origin of every later forecast."""

import numpy as np

from lagwise.data.batch import Batch
from lagwise.data.days import DAY
from lagwise.data.ragged import positions
from lagwise.data.reading.grid import MAX_JUMP
from lagwise.data.reading.read import Placed, refuse_coarser
from lagwise.errors import InputError

USUAL_JUMP = 24  # periods that an update may skip however short the history
LEAST_SUSPECT = 4  # periods from one row to the next: a year of quarters
NEARLY_A_YEAR = 330 * DAY


def refuse_other_frequency(placed: Placed, cure: str) -> None:
    rows, calendar, steps = placed
    valued = np.unique(steps[rows.times.codes[~np.isnan(rows.values)]])
    refuse_coarser(calendar.times(valued), valued, calendar, cure)


def refuse_far_rows(placed: Placed, history: Batch, zeros: bool, gaps_given: str | None, origin: int | None) -> None:
    """`zeros` if a skipped period would count as zero. A call that says itself what gaps mean is trusted further."""
    rows, calendar, steps = placed
    last = int(history.ends.max()) - 1
    later = steps[steps > last]
    ahead = np.unique(np.append(last, later if origin is None else later[later <= origin]))
    most = min(max(USUAL_JUMP, last + 1 - int(history.starts.min())), MAX_JUMP)
    jumps = np.diff(ahead)
    suspects = np.flatnonzero(jumps >= LEAST_SUSPECT)
    if not len(suspects):
        return
    usual = 2 * _longest_pause(history) if zeros else 0
    row_steps = steps[rows.times.codes]
    for place in suspects[np.argsort(-jumps[suspects])][:3].tolist():
        before, after, jump = int(ahead[place]), int(ahead[place + 1]), int(jumps[place])
        beyond = row_steps >= after
        a_year = calendar.dated and np.ptp(calendar.instants(np.array([before, after]))) >= NEARLY_A_YEAR
        few_rows = 2 * beyond.sum() < len(beyond)
        few_series = 2 * len(np.unique(rows.series[beyond])) < rows.count
        if jump > most:
            cure = f"An update may skip at most {most:,}, so if it is right, fit the series again."
        elif (a_year and few_rows and gaps_given != "missing") or (zeros and few_series and jump > usual):
            cure = "If it is right, send it in an update of its own."
        elif a_year and zeros and not gaps_given:
            cure = "If it is right, and every series was zero in between, add --gaps zero."
        else:
            continue
        raise InputError(
            f"{rows.times.first(steps == after)} lies {jump:,} periods after {calendar.label(before)}, the latest one "
            f"before it, so nothing was changed. Correct the date. {cure}"
        )


def _longest_pause(history: Batch) -> int:
    """The most periods from one in which any series is other than zero to the next."""
    active = positions(history.starts, history.lengths)[np.nan_to_num(history.values) != 0]
    return int(np.diff(np.unique(active)).max(initial=1))
