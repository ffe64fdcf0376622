"""lagwise diagnose"""

import shutil
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from lagwise.cli.flags import AS_FOUND, FutureFile, Out, Reading, Report, Source, with_lists
from lagwise.cli.output import PAGES, deliver, deliver_report, say
from lagwise.errors import InputError

if TYPE_CHECKING:
    from lagwise.workflow.diagnose.result import Diagnosis

PICTURES = (".png", ".svg", ".pdf")


def diagnose(
    file: Source,
    /,
    *,
    series: str | None = None,
    horizon: int | None = None,
    season: int | None = None,
    lam: float | None = None,
    d: Annotated[int | None, Parameter(name="--d")] = None,
    D: Annotated[int | None, Parameter(name="--D")] = None,
    future: FutureFile = None,
    out: Out = None,
    plot: Path | None = None,
    report: Report = None,
    json: bool = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Find an ARIMA for one series by the Box-Jenkins steps, and explain each.

    Parameters
    ----------
    series
        Which series, if the file has several. With several id columns, as in "north / bicycles".
    horizon
        How many periods to forecast. By default whole seasons, and at least 10 periods.
    season
        The length of the season, such as 12. By default it follows from the dates.
    lam
        Use this Box-Cox lambda: 0 for a log, 1 for no transform.
    d
        Use this many ordinary differences.
    D
        Use this many seasonal differences.
    plot
        Draw the steps in this .png, .svg or .pdf file.
    json
        Print the analysis as JSON.
    """
    from lagwise.data.reading.read import load_panel
    from lagwise.data.write import check_target
    from lagwise.workflow.diagnose.differences import Given
    from lagwise.workflow.diagnose.display import WIDTH
    from lagwise.workflow.diagnose.walk import diagnose_panel, picked
    from lagwise.workflow.outcome import Outcome

    if out:
        check_target(out, [file, future])
    if plot:
        check_target(plot, [file, future], PICTURES)
    if report:
        check_target(report, [file, future], PAGES)
    options = with_lists(reading)
    panel = load_panel(file, options)
    say(panel.found)
    panel = picked(panel, series)
    diagnosis = diagnose_panel(panel, season, Given(lam, d, D), horizon, future, options)
    if out:
        if diagnosis.forecast is None:
            raise InputError(diagnosis["forecast"].conclusion)
        deliver(Outcome.of_one(panel, diagnosis.forecast).table(), out)
    if plot:
        _draw(diagnosis, plot)
    if report:
        deliver_report(diagnosis, report)
    width = min(shutil.get_terminal_size((WIDTH, 0)).columns, WIDTH)
    print(dumps(diagnosis.to_dict(), allow_nan=False) if json else diagnosis.summary(width))


def _draw(diagnosis: "Diagnosis", path: Path) -> None:
    from lagwise.data.write import atomic_path

    with atomic_path(path) as draft:
        diagnosis.plot()[0].figure.savefig(draft)
    say(f"Drew the steps in {path}.")
