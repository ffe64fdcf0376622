"""What a user can say about a table. The command line turns each field into a flag, so this imports nothing heavy."""

from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from typing import Any, Literal, Self

from lagwise.errors import InputError, one_of

AGGREGATES = ("sum", "mean", "median", "min", "max", "first", "last", "count")
_OTHER_OPTIONS = (  # of the calls that read a table, for suggesting what a misspelt one meant
    *("levels", "model", "season", "horizon", "quantiles", "per"),
    *("hierarchy", "reconcile", "bounds", "exclude", "like", "ends", "overrides"),
)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. Whatever is left out is found from the content.

    Parameters
    ----------
    id
        The columns that tell one series from another; "" for none.
    time
        The column of dates or steps.
    value
        The column to forecast.
    regressors
        The columns that help to explain the value.
    sheet
        The sheet of a workbook, by name or by number from 1.
    encoding
        The encoding of a text file, such as gb18030 or cp949.
    date_order
        The order of day, month and year in dates such as 01/02/03.
    decimal
        The decimal mark in numbers such as 1,234 or 1.234.
    gaps
        What a period without a row means: an unknown value, or zero.
    origin
        The last period of history for every series, such as 2024-12-01 or last. Later rows are left out.
    every
        Resample to this period, such as 15min, 1h, 1d, 1bd, 1w, 1mo, 1q or 1y.
    agg
        How to combine the rows that share a period.
    totals
        Rows and columns that are the sum of others are dropped, unless this is keep.
    fiscal_year
        Whether a fiscal year such as FY2025 starts or ends in the year that it names.
    """

    id: tuple[str, ...] | None = None
    time: str | None = None
    value: str | None = None
    regressors: tuple[str, ...] | None = None
    sheet: str | None = None
    encoding: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal["point", "comma"] | None = None
    gaps: Literal["missing", "zero"] | None = None
    origin: str | None = None
    every: str | None = None
    agg: Literal["sum", "mean", "median", "min", "max", "first", "last", "count"] | None = None
    totals: Literal["drop", "keep"] | None = None
    fiscal_year: Literal["starts", "ends"] | None = None

    def __post_init__(self) -> None:
        for name in ("id", "regressors"):
            if (given := getattr(self, name)) is not None:
                names = [given] if isinstance(given, str | int) else given
                object.__setattr__(self, name, tuple(dict.fromkeys(filter(None, map(str, names)))))
        for name in ("time", "value", "sheet", "origin", "every"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, given.isoformat() if isinstance(given, date) else str(given))
        if self.decimal in (".", ","):
            object.__setattr__(self, "decimal", "point" if str(self.decimal) == "." else "comma")
        for name, allowed in _CHOICES.items():
            if (given := getattr(self, name)) is not None:
                one_of("--" + name.replace("_", "-"), given, *allowed)

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> Self:
        """The options in a call's keywords; an unknown keyword is an InputError."""
        if unknown := [name for name in keywords if name not in cls.__dataclass_fields__]:
            near = get_close_matches(unknown[0], [*cls.__dataclass_fields__, *_OTHER_OPTIONS], 1)
            advice = f"Did you mean {near[0]}?" if near else f"A table takes: {', '.join(cls.__dataclass_fields__)}."
            raise InputError(f"There is no option {unknown[0]}. {advice}")
        return cls(**keywords)

    @classmethod
    def among(cls, keywords: dict[str, Any]) -> Self:
        """The options in keywords that also hold others."""
        return cls(**{name: keywords.get(name) for name in cls.__dataclass_fields__})


_CHOICES = {
    "date_order": ("dmy", "mdy", "ymd"),
    "decimal": ("point", "comma"),
    "gaps": ("missing", "zero"),
    "agg": AGGREGATES,
    "totals": ("drop", "keep"),
    "fiscal_year": ("starts", "ends"),
}
