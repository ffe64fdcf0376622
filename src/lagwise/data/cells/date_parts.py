"""Taking written dates apart, and putting the parts together in a given order."""

from datetime import date

import polars as pl

from lagwise.data.cells import spelling
from lagwise.data.days import DAY, HOUR, MINUTE, SECOND

_YEARS_AHEAD = 10  # a two-digit year lies at most this far in the future
_PERIOD = f"(?P<quarter>{spelling.QUARTER})|(?P<week>{spelling.WEEK})|(?P<half>{spelling.HALF})"
_NUMBERS = r"^[-./, '’]*(?P<a>[0-9]{1,4})(?:[-./,_ '’]+(?P<b>[0-9]{1,4}))?(?:[-./,_ ]+(?P<c>[0-9]{1,4}))?[-./, ]*$"


def split_dates(texts: pl.Series) -> pl.DataFrame:
    """Up to three numbers a, b and c, the month if it is named, the kind of period, and the time of day.

    `open` marks the dates that leave the order of their numbers open, and `iso` those like 2024-01-31.
    """
    texts = texts.str.replace_all(spelling.FILLERS, "").str.replace_many(spelling.CHINESE_QUARTERS).str.strip_chars()
    if texts.str.contains("^(?:[0-9]{4}[- ]?t[1-4]|t[1-4][-/ ][0-9]{2,4})$").all():  # trimestres
        texts = texts.str.replace("t", "q", literal=True)
    text, a, b, c = pl.col("text"), *(pl.col(name).str.len_bytes().fill_null(0) for name in "abc")
    words = text.str.extract_all(spelling.MONTH_WORD)
    months = words.list.eval(pl.element().replace_strict(spelling.MONTHS, default=None, return_dtype=pl.Int64))
    unnamed = pl.when(pl.col("month").is_null()).then(text).otherwise(text.str.replace(spelling.MONTH_WORD, " "))
    numbers = text.str.replace(_PERIOD, " ").str.replace_all(spelling.DATE_MARKS, " ").str.extract_groups(_NUMBERS)
    numeric = pl.col("month").is_null() & pl.col("period").is_null()
    return (
        _unpacked(texts)
        .to_frame("text")
        .select(text.str.extract_groups(spelling.CLOCK).struct.unnest(), text=text.str.replace(spelling.CLOCK, ""))
        .select(text, clock=_clock(), offset=_offset(), month=months.list.drop_nulls().list.first())
        .with_columns(text=unnamed.str.replace_all("([0-9])(?:st|nd|rd|th)", "$1 "))
        .with_columns(text.str.extract_groups(_PERIOD).struct.unnest(), numbers.struct.unnest())
        .with_columns(period=pl.coalesce("quarter", "week", "half"), cjk=text.str.contains("[年년]"))
        .with_columns(
            open=numeric & ~pl.col("cjk") & a.is_between(1, 2) & ((c > 0) | (b <= 2)),
            iso=numeric & (a == 4) & (c > 0),
        )
    )


def assemble_dates(parts: pl.DataFrame, order: str) -> pl.Series:
    """The wall-clock times, reading those that leave it open in this order; null where there is no such date."""
    a, b, c, month = map(pl.col, ("a", "b", "c", "month"))
    long_a, long_b, long_c = ((number.str.len_bytes() > 2).fill_null(False) for number in (a, b, c))
    named, periodic, swapped = month.is_not_null(), pl.col("period").is_not_null(), pl.lit(order == "mdy")
    by_order = pl.lit(order == "ymd") & ~long_b & ~long_c
    short_year_first = pl.when(periodic).then(pl.col("text").str.contains("^[0-9]{2}") & ~long_b).otherwise(by_order)
    year_first = long_a | pl.col("cjk") | b.is_null() | short_year_first
    part = pl.when(year_first).then(b).when(c.is_null() | swapped).then(a).otherwise(b)
    day = pl.when(year_first | c.is_null()).then(c).when(swapped).then(b).otherwise(a)
    sound = (
        pl.when(named).then(c.is_null() & ~periodic)
        .when(periodic).then(b.is_not_null() & (c.is_null() | pl.col("week").is_not_null()))
        .otherwise(b.is_not_null() | long_a | pl.col("cjk"))
    )  # fmt: skip
    fields = parts.select(
        pl.col("clock", "quarter", "week", "half"),
        year=pl.when(year_first).then(a).otherwise(pl.coalesce(c, b)),
        part=pl.coalesce(month, part.cast(pl.Int64)),
        day=pl.when(~named).then(day).when(year_first).then(b).otherwise(a).cast(pl.Int64).fill_null(1),
        sound=sound,
    )
    return _times(fields)


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64).fill_null(0)


def _clock() -> pl.Expr:
    """Microseconds after midnight; 24:00 is the next one."""
    hour, minute, second = map(_number, ("hour", "minute", "second"))
    afternoon = pl.coalesce(pl.col("late") == "p", pl.col("early").is_in(["下午", "오후"]))
    hour = pl.when(afternoon.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * afternoon)
    fraction = pl.col("fraction").str.pad_end(6, "0").str.slice(0, 6).cast(pl.Int64).fill_null(0)
    clock = hour * HOUR + minute * MINUTE + second * SECOND + fraction
    return pl.when((minute < 60) & (second < 60) & (clock <= DAY)).then(clock)


def _offset() -> pl.Expr:
    size = _number("hours") * HOUR + _number("minutes") * MINUTE
    return pl.when(pl.col("sign") == "-").then(-size).when(pl.coalesce("utc", "sign").is_not_null()).then(size)


def _unpacked(texts: pl.Series) -> pl.Series:
    """Put the separators into 202401, 20240131, 31012024 and 202401311200."""
    year = "((?:1[89]|2[01])[0-9]{2})"
    for packed, spaced in (
        (f"^{year}([0-9]{{2}})$", "$1-$2"),
        (f"^{year}([01][0-9])([0-9]{{2}})[t ]?([0-9]{{2}})([0-9]{{2}})?([0-9]{{2}})?(z?)$", "$1-$2-$3 $4:$5:$6$7"),
        (":+(z?)$", ":00$1"),
        (f"^{year}(0[0-9]|1[0-2])([0-9]{{2}})($|[t ])", "$1-$2-$3 "),
        ("^([0-9]{2})([0-9]{2})([0-9]{4}|[0-9]{2})$", "$1-$2-$3"),
    ):
        texts = texts.str.replace(packed, spaced)
    years = texts.str.extract_groups("^([0-9]{4})[-/](?:[0-9]{2})?([0-9]{2})$").struct.unnest().cast(pl.Int64)
    if len(texts) > 2 and ((years["1"] + 1) % 100 == years["2"]).fill_null(False).all():
        return texts.str.slice(0, 4)  # the financial year 2010-11 is no November
    if texts.str.contains(r"^[0-9]{4}[ .][1-4]/4$").all():
        return texts.str.replace("[ .]([1-4])/4$", "q$1")  # Korea's quarters
    if texts.str.contains(r"^[0-9]{4}\.0[1-9]$").any():
        return texts.str.replace(r"^([0-9]{4})\.1$", "$1.10")  # a spreadsheet drops October's zero
    return texts


def _times(fields: pl.DataFrame) -> pl.Series:
    digits, written, part = pl.col("year").str.len_bytes(), pl.col("year").cast(pl.Int64), pl.col("part").fill_null(1)
    latest = date.today().year + _YEARS_AHEAD
    year = (
        pl.when(digits == 2).then(latest - (latest - written) % 100)
        .when((digits == 3) & written.is_between(100, 199)).then(written + 1911)  # Taiwan's era
        .when((digits == 4) & (written >= 1000)).then(written)
    )  # fmt: skip
    months = pl.when(pl.col("quarter").is_not_null()).then(3).when(pl.col("half").is_not_null()).then(6).otherwise(1)
    by_month = pl.format("{}-{}-{}", year, (part - 1) * months + 1, "day").str.to_date("%Y-%m-%d", strict=False)
    by_week = pl.format("{}-{}-{}", year, part, "day").str.to_date("%G-%V-%u", strict=False)
    day = pl.when("sound").then(pl.when(pl.col("week").is_null()).then(by_month).otherwise(by_week))
    return fields.select((day.cast(pl.Int64) * DAY + pl.col("clock")).cast(pl.Datetime("us"))).to_series()
