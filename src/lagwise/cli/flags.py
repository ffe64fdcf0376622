"""The flags that several commands share, each declared once, with its help."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from lagwise.data.options import ReadOptions
from lagwise.errors import InputError, import_extra

Source = Annotated[
    str,
    Parameter(
        allow_leading_hyphen=True,
        help="A CSV, TSV, Excel or Parquet file, a folder of Parquet files, or - for standard input.",
    ),
]
ModelName = Annotated[
    str | None,
    Parameter(help='A name from `lagwise models`, such as auto-arima, or one with settings, such as "arima((0,1,1))".'),
]
Levels = Annotated[str, Parameter(help="The intervals' levels in percent.")]
USUAL_LEVELS = "80,95"
FutureFile = Annotated[str | None, Parameter(help="A file with the regressors' future values.")]
Scenarios = Annotated[
    list[str] | None,
    Parameter(help="A file with the regressors' future values. Repeat the flag for scenarios side by side."),
]
Per = Annotated[
    str | None, Parameter(help="Give totals by a longer period: 1w, 1mo, 1q, 1y, a number of periods, or horizon.")
]
Out = Annotated[Path | None, Parameter(help="Write the result to this .csv, .tsv, .xlsx or .parquet file.")]
Report = Annotated[Path | None, Parameter(help="Also write the result, with charts, as one .html file.")]
Threads = Annotated[int | None, Parameter(help="How many threads to use. By default, one a core.")]
Reading = Annotated[ReadOptions, Parameter(name="*", group=Group("Reading the file"), consume_multiple=False)]
AS_FOUND = ReadOptions()


@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    """
    Parameters
    ----------
    season
        The length of the season, such as 12, or several, such as 24,168. By default it follows from the dates.
    holidays
        A country code, such as CN, whose holidays become regressors.
    """

    season: str | None = None
    holidays: str | None = None
    threads: Threads = None

    def keywords(self) -> dict[str, Any]:
        return asdict(self) | {"season": numbers("--season", self.season) if self.season else None}


@dataclass(frozen=True, kw_only=True)
class QuestionFlags:
    """The fields of `workflow.job.Question`, as they are typed.

    Parameters
    ----------
    horizon
        How many periods to forecast.
    quantiles
        Add a column for each of these, such as 0.5,0.95.
    wide
        Give a row for each series and a column for each period, labelled as in the input.
    whole
        Give whole units. What rounding leaves is carried to the next period, so totals survive.
    """

    horizon: int
    levels: Levels = USUAL_LEVELS
    quantiles: str = ""
    per: Per = None
    wide: bool = False
    whole: bool = False

    def keywords(self) -> dict[str, Any]:
        return asdict(self) | {name: numbers(f"--{name}", getattr(self, name)) for name in ("levels", "quantiles")}


@dataclass(frozen=True, kw_only=True)
class KnowledgeFlags:
    """The fields of `workflow.knowledge.known.Knowledge`, as they are typed.

    Parameters
    ----------
    hierarchy
        The totals to forecast too, such as "region/store * category": / nests, and * crosses.
    reconcile
        How totals and series come to agree: scaled (the default), bottom-up, top-down, ols, structural, wls or mint.
    bounds
        The lowest and the highest possible value, such as 0,100 or 0,none.
    exclude
        Periods that say nothing of demand: dates such as 2020-03..2020-06, a 0/1 column, or a file of ids and dates.
    like
        New products and those that they follow: pairs such as new=old, or a file with a column called like.
    ends
        Each product's last period on sale: pairs such as lights=2027-06, or a file of ids and dates.
    overrides
        A file of ids, dates and values that replace forecasts. The totals follow.
    """

    hierarchy: str | None = None
    reconcile: str | None = None
    bounds: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    exclude: str | None = None
    like: str | None = None
    ends: str | None = None
    overrides: str | None = None

    def keywords(self) -> dict[str, Any]:
        if self.bounds is None:
            return asdict(self)
        ends = [end.strip().lower() for end in self.bounds.split(",")]
        return asdict(self) | {"bounds": [None if end in ("", "none") else numbers("--bounds", end)[0] for end in ends]}

    @property
    def files(self) -> list[str | None]:
        from lagwise.workflow.knowledge.known import Knowledge

        return Knowledge(**self.keywords()).files


Asking = Annotated[QuestionFlags, Parameter(name="*")]
Modelling = Annotated[ModelFlags, Parameter(name="*")]
BY_DEFAULT = ModelFlags()
Knowing = Annotated[KnowledgeFlags, Parameter(name="*", group=Group("What you know"))]
NOTHING_MORE = KnowledgeFlags()


DaskAddress = Annotated[
    str | None, Parameter(help="Work on the Dask cluster whose scheduler has this address, such as tcp://host:8786.")
]
CONNECT_SECONDS = 10


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the cluster that --dask names, or None."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask")
    import_extra("dask.dataframe", "dask")
    if not address.strip():
        raise InputError("--dask is empty. Give the scheduler's address, such as tcp://host:8786.")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check the address, and that it is running."
        ) from None
    try:
        yield client
    finally:
        client.close()


def numbers(flag: str, text: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in text.replace(",", " ").split())
    except ValueError:
        raise InputError(f"{flag} takes numbers with commas between them, but it is {text!r}.") from None


def with_repeated_flags(arguments: list[str]) -> list[str]:
    """Let --id and --regressors list their columns with spaces. The name of a file ends the list."""
    result: list[str] = []
    for argument in arguments:
        listing = len(result) > 1 and result[-2] in ("--id", "--regressors")
        if listing and not argument.startswith("-") and not _names_a_file(argument):
            result.append(result[-2])
        result.append(argument)
    return result


def _names_a_file(argument: str) -> bool:
    return os.path.exists(argument) or argument.lower().endswith((".csv", ".tsv", ".xlsx", ".parquet", ".gz"))


def with_lists(options: ReadOptions) -> ReadOptions:
    """Let --id and --regressors list their columns with commas, as well as by repeating the flag."""
    lists = {name: getattr(options, name) for name in ("id", "regressors")}
    split: dict[str, Any] = {name: tuple(",".join(given).split(",")) for name, given in lists.items() if given}
    return replace(options, **split)
