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
    wide
        Give a row for each series and a column for each period, labelled as in the input.
    whole
        Give whole units. What rounding leaves is carried to the next period, so totals survive.
    """

    horizon: int
    levels: Levels = USUAL_LEVELS
    wide: bool = False
    whole: bool = False

    def keywords(self) -> dict[str, Any]:
        return asdict(self) | {"levels": numbers("--levels", self.levels)}


Asking = Annotated[QuestionFlags, Parameter(name="*")]
Modelling = Annotated[ModelFlags, Parameter(name="*")]
BY_DEFAULT = ModelFlags()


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
