"""lagwise stock"""

from dataclasses import asdict

from lagwise.cli.flags import (
    AS_FOUND,
    BY_DEFAULT,
    NOTHING_MORE,
    DaskAddress,
    FutureFile,
    Knowing,
    Modelling,
    ModelName,
    Out,
    Reading,
    Report,
    Source,
    connected,
    with_lists,
)
from lagwise.cli.output import PAGES, deliver, deliver_report, report_notes, say


def stock(
    file: Source,
    /,
    *,
    lead_time: str,
    service: str | None = None,
    fill_rate: str | None = None,
    review: str = "0",
    model: ModelName = None,
    future: FutureFile = None,
    out: Out = None,
    report: Report = None,
    dask: DaskAddress = None,
    modelling: Modelling = BY_DEFAULT,
    knowing: Knowing = NOTHING_MORE,
    reading: Reading = AS_FOUND,
) -> int:
    """Give each series' demand over its lead time, its safety stock and its reorder point.

    Each of the first four flags is a number, or the name of a column.

    Parameters
    ----------
    lead_time
        The periods from an order to its arrival.
    service
        The chance, in percent, of no stock-out before an order arrives. By default, 95.
    fill_rate
        Instead, the percentage of demand to meet from stock.
    review
        The periods between orders, if stock is not watched all the time.
    """
    from lagwise.data.write import check_target
    from lagwise.workflow.stock import stock_levels

    if out:
        check_target(out, [file, future, *knowing.files])
    if report:
        check_target(report, [file, future, *knowing.files], PAGES)
    given = {"lead_time": lead_time, "service": service, "fill_rate": fill_rate, "review": review}
    options = modelling.keywords() | knowing.keywords() | asdict(with_lists(reading)) | {"model": model}
    threads = options.pop("threads")
    with connected(dask) as client:
        settings = {name: _number_or_column(text) for name, text in given.items()}
        levels = stock_levels(file, settings, future, options, say, threads=threads, executor=client)
    outcome = levels.outcome.plain()
    say(outcome.panel.found)
    deliver(levels.table, out)
    if report:
        deliver_report(levels, report)
    return report_notes(outcome.panel, outcome.notes, outcome.forecasts.failed)


def _number_or_column(text: str | None) -> float | str | None:
    try:
        return text and float(text.removesuffix("%"))
    except ValueError:
        return text
