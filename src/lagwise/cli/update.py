"""lagwise update"""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from lagwise.cli.flags import AS_FOUND, Reading, Threads, numbers, with_lists
from lagwise.cli.output import deliver, report_notes, say
from lagwise.errors import InputError


def update(
    store: Path,
    file: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    anomalies: Path | None = None,
    level: str = "99",
    refit: Literal["all", "drifted"] | None = None,
    search: bool = False,
    threads: Threads = None,
    reading: Reading = AS_FOUND,
) -> int:
    """Add new rows to saved fits, and list the values that their forecasts did not expect.

    Parameters
    ----------
    store
        The file that lagwise fit wrote. It is replaced whole, or not at all.
    file
        The new rows, or - for standard input. A refit needs none.
    anomalies
        Write every new value with its expected value, limits and flag to this .csv, .tsv, .xlsx or .parquet file.
    level
        A value outside the interval of this level, in percent, is an anomaly. none skips the scoring.
    refit
        Then estimate again: all the series, or those whose errors have drifted.
    search
        In a refit, choose the orders or forms afresh.
    """
    from lagwise.data.write import check_target
    from lagwise.workflow.store.file import locked
    from lagwise.workflow.store.update import advanced

    levels = (None,) if level.lower() == "none" else numbers("--level", level)
    if len(levels) != 1:
        raise InputError(f"--level takes one number, such as 99, or none, but it is {level!r}.")
    if anomalies:
        if file is None or levels[0] is None:
            raise InputError("--anomalies lists the scores of new rows. Give a file of them, and a --level.")
        check_target(anomalies, [store, file])
    with locked(store):
        fits = advanced(store, file, refit, search, level=levels[0], threads=threads, **asdict(with_lists(reading)))
        if anomalies and fits.scores is not None:  # first, since the same rows would not be scored a second time
            deliver(fits.scores, anomalies)
        fits.save(store)
    say(f"Updated {store}: {fits.changes}")
    if fits.scores is not None:
        flagged = fits.scores.filter(fits.scores[:, -1])
        say(f"Anomalies: {flagged.height:,} of {fits.scores.height:,} values lie outside their {level}% limits.")
        if not anomalies and (flagged.height or not sys.stdout.isatty()):
            deliver(flagged, None)
    return report_notes(fits.panel, fits.notes, fits.estimates.failed)
