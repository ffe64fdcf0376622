"""lagwise score"""

from typing import Literal

from lagwise.cli.flags import AS_FOUND, Out, Reading, Report, with_lists
from lagwise.cli.output import PAGES, deliver, deliver_report, say
from lagwise.errors import InputError


def score(
    *files: str,
    by: Literal["all", "level", "series", "step"] | None = None,
    out: Out = None,
    report: Report = None,
    reading: Reading = AS_FOUND,
) -> None:
    """Score saved forecasts against what happened: error, bias, coverage, and the value added over naive.

    Parameters
    ----------
    files
        One or more files that lagwise forecast wrote, and last the file of actual values.
    by
        What the table has rows for. By default, the levels of a hierarchy, or else all the series together.
    """
    from lagwise.data.write import check_target
    from lagwise.workflow.scoring import scorecard

    if len(files) < 2:
        raise InputError("Give the forecasts and then the actual values, as in: lagwise score plan.csv sales.csv")
    if out:
        check_target(out, files)
    if report:
        check_target(report, files, PAGES)
    card = scorecard(files[:-1], files[-1], by, with_lists(reading))
    say(card.actuals.found)
    say(card.remark)
    deliver(card.table, out)
    if report:
        deliver_report(card, report)
