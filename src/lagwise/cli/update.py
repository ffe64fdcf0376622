"""lagwise update"""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from lagwise.cli.flags import AS_FOUND, NOTHING_MORE, Knowing, Reading, Threads, numbers, with_lists
from lagwise.cli.output import deliver, report_notes, say
from lagwise.errors import InputError


def update(
    store: Path,
    file: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    anomalies: Path | None = None,
    level: str = "99",
    late: Literal["add", "replace"] | None = None,
    refit: Literal["all", "drifted"] | None = None,
    search: bool = False,
    threads: Threads = None,
    knowing: Knowing = NOTHING_MORE,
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
    late
        Where a period combines several rows: whether rows for a stored time add to the stored ones, or replace them.
    refit
        Then estimate again: all the series, or those whose errors have drifted.
    search
        In a refit, choose the orders or forms afresh.
    """
    from lagwise.data.write import check_target
    from lagwise.workflow.store.anomalies import anomaly_table
    from lagwise.workflow.store.file import locked
    from lagwise.workflow.store.saved import advanced, renewal_done

    levels = (None,) if level.lower() == "none" else numbers("--level", level)
    if len(levels) != 1:
        raise InputError(f"--level takes one number, such as 99, or none, but it is {level!r}.")
    if anomalies:
        if file is None or levels[0] is None:
            raise InputError("--anomalies lists the scores of new rows. Give a file of them, and a --level.")
        check_target(anomalies, [store, file, *knowing.files])
    with locked(store):
        options = knowing.keywords() | asdict(with_lists(reading))
        fits = advanced(store, file, refit, search, level=levels[0], late=late, threads=threads, **options)
        scores = None
        if file is not None and fits.scores and fits.scores.level:
            scores = anomaly_table(fits.panel, fits.scores)
            if anomalies:  # first, so that the store stays as it was if they cannot be written
                deliver(scores, anomalies)
        fits.save(store)
    if fits.renewed:
        say(renewal_done(store))
    say(f"Updated {store}: {fits.changes}")
    if scores is not None:
        flagged = scores.filter(scores[:, -1])
        if scores.height:
            say(f"Anomalies: {flagged.height:,} of {scores.height:,} values lie outside their {level}% limits.")
        if not anomalies and (flagged.height or not sys.stdout.isatty()):
            deliver(flagged, None)
    return report_notes(fits.panel, fits.notes, fits.estimates.failed)


def undo(store: Path, /) -> None:
    """Take back the latest update, refit or fit that changed a store.

    Parameters
    ----------
    store
        The file that lagwise update wrote.
    """
    from lagwise.workflow.store.saved import undo as undo_change

    undo_change(store)
    say(f"Undid the latest change to {store}.")
