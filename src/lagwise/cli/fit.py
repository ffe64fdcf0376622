"""lagwise fit"""

from dataclasses import asdict
from pathlib import Path

from lagwise.cli.flags import (
    AS_FOUND,
    BY_DEFAULT,
    NOTHING_MORE,
    DaskAddress,
    Knowing,
    Modelling,
    ModelName,
    Reading,
    Source,
    connected,
    with_lists,
)
from lagwise.cli.output import report_notes, say


def fit(
    file: Source,
    /,
    *,
    out: Path,
    model: ModelName = None,
    dask: DaskAddress = None,
    modelling: Modelling = BY_DEFAULT,
    knowing: Knowing = NOTHING_MORE,
    reading: Reading = AS_FOUND,
) -> int:
    """Fit every series in a file, and save the fits for lagwise update and lagwise forecast.

    Parameters
    ----------
    out
        The store to write, such as fits.lagwise.
    """
    from lagwise.data.wording import counted
    from lagwise.data.write import check_target
    from lagwise.workflow.store.file import SUFFIX, check_replaceable
    from lagwise.workflow.store.fits import fit as fit_table

    check_target(out, [file], (SUFFIX,))
    check_replaceable(out)
    with connected(dask) as client:
        options = modelling.keywords() | knowing.keywords() | asdict(with_lists(reading))
        fits = fit_table(file, model, executor=client, **options)
    say(fits.panel.found)
    fits.save(out)
    say(f"Saved {counted(len(fits), 'fit')} to {out}.")
    return report_notes(fits.panel, fits.notes, fits.estimates.failed)
