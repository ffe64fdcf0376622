"""Columns of numbers as people write them."""

from collections.abc import Callable

import numpy as np
import polars as pl

from lagwise.arrays import Floats, Ints
from lagwise.data.cells.distinct import distinct, is_text
from lagwise.data.cells.spelling import (
    DASHES,
    FLAGS,
    MISSING,
    NEGLIGIBLE,
    TRUTHS,
    UNIT_WORD,
    UNITS,
    UNSIGNED,
    WITHHELD,
    Mark,
    mark_shown,
)
from lagwise.data.wording import Place, quoted
from lagwise.errors import InputError

_NEGATIVE = r"^-|-$|^\(.*\)$"
_MARKED = r"[^-+0-9.,'’ ()$€£¥%]"
_UNIT = rf"[0-9] ?({UNIT_WORD})$"
_MULTIPLES = ["k", "m", "mn", "mm", "bn", "mio", "mrd", "tsd", "万", "萬", "亿", "만", "천"]
_SIGN = r"^(?:[+-] ?(.*)|(.*?) ?-|\( ?(.*?) ?\))$"


def parse_numbers(
    column: pl.Series, place: Place, given: Mark | None = None, usual: Mark | None = None, series: Ints | None = None
) -> Floats:
    """Numbers with NaN where one is missing.

    The decimal mark is the `given` one, or else the one that the column shows, or else the file's `usual` one. The rows
    of each of the `series` must share any unit that is written after the numbers.
    """
    if not is_text(column):
        if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
            raise InputError(
                f"The column {column.name} holds {column.dtype}, not numbers. Choose another with --value."
            )
        return column.cast(pl.Float64).to_numpy()
    if column.dtype == pl.String and given != "comma":
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.null_count() == column.null_count() and (given or _plainly_pointed(column)):
            return numbers.to_numpy()
    shown = given or mark_shown(column.head(20).cast(pl.String))
    if shown == "comma" and (plain := column.cast(pl.String)).str.contains("^-?[0-9]+(?:,[0-9]+)?$").all():
        return plain.str.replace(",", ".", literal=True).cast(pl.Float64).to_numpy()
    texts, codes = distinct(column)

    def first(flags: pl.Series) -> str:
        row = int(flags.to_numpy()[codes].argmax())
        return f"{place(row)}: {quoted(column[row])}"

    texts = normalised(texts.fill_null(""))
    if not texts.str.contains(_MARKED).any():
        return _parse_distinct(texts, first, given, usual)[codes]
    texts = texts.str.replace(f"^(?:{WITHHELD}|[xf])$", "").str.replace(f"^(?:{NEGLIGIBLE})$", "0")
    texts = _without_units(texts, codes, series, lambda row: f"{place(row)}: {quoted(column[row])}")
    texts = texts.str.replace(f"([0-9%])(?:{FLAGS}|[epr])$", "$1")
    bounds = _parse_distinct(texts.str.replace("^[<≤] ?", ""), first, given, usual)
    return np.where(texts.str.contains("^[<≤]").to_numpy(), bounds / 2, bounds)[codes]  # the middle of what it may be


def _without_units(texts: pl.Series, codes: Ints, series: Ints | None, cell: Place) -> pl.Series:
    """Drop a word such as EA or kg where most numbers of a series have it. Two units in one series are refused."""
    words = texts.str.replace(UNITS + "$", "").str.extract(_UNIT).str.replace(r"(..)(?:e?s)?\.?$", "$1")
    if words.null_count() == len(words):
        return texts
    flagged = texts.str.contains(f"[0-9](?:{FLAGS}|[epr])$").to_numpy()
    cells = pl.DataFrame({"series": 0 if series is None else series, "word": words.gather(codes), "code": codes})
    cells = cells.with_row_index("row").filter(texts.str.contains("[1-9]").gather(codes))
    word = pl.col("word")
    usual = pl.when(2 * word.count() > pl.len()).then(word.drop_nulls().mode().min()).over("series")
    cells = cells.with_columns(usual=usual).drop_nulls("usual")
    odd = cells.filter(pl.col("word").ne_missing(pl.col("usual")), ~flagged[cells["code"].to_numpy()])
    # A bare number beside 12 kg is in kilograms too, but not one beside 1.2k.
    odd = odd.filter(pl.col("word").is_not_null() | pl.col("usual").is_in(_MULTIPLES))
    if odd.height:
        raise InputError(
            f"{cell(odd['row'][0])} is not in {odd['usual'][0]}, as the other numbers of its series are. "
            "Write them all in one unit."
        )
    units = words.is_in(cells["usual"].unique().to_list()) | ~texts.str.contains("[1-9]")
    return texts.str.replace(f"([0-9]) ?(?:{UNIT_WORD})$", "$1").zip_with(units.fill_null(False), texts)


def _plainly_pointed(column: pl.Series) -> bool:
    return mark_shown(column.head(20)) == "point" or not column.str.contains(".", literal=True).any()


def normalised(texts: pl.Series) -> pl.Series:
    """spelling.plain, for a column."""
    texts = texts.str.replace_all(r"\p{No}", "^")  # a footnote's raised digit must not join the number
    return texts.str.normalize("NFKC").str.to_lowercase().str.replace_all(DASHES, "-").str.strip_chars()


def _parse_distinct(
    texts: pl.Series, first: Callable[[pl.Series], str], given: Mark | None, usual: Mark | None
) -> Floats:
    missing = texts.is_in(MISSING)
    if (texts.is_in(list(TRUTHS)) | missing).all():
        texts = texts.replace(TRUTHS)
    # Accounting formats show zero as a dash after the currency sign.
    bare = texts.str.replace(UNITS, "").str.strip_chars().replace("-", "0")
    digits = bare.str.replace(_SIGN, "$1$2$3")
    fits = {mark: digits.str.contains(f"^(?:{UNSIGNED[mark]}|inf(?:inity)?)$") | missing for mark in UNSIGNED}
    if (unreadable := ~(fits["point"] | fits["comma"])).any():
        raise InputError(f"{first(unreadable)} is not a number. Correct it, or leave the cell blank if it is unknown.")
    mark = given or _settle(texts, digits.filter(~missing), fits, first, usual)
    if (odd := ~fits[mark]).any():
        raise InputError(
            f"{first(odd)} is not a number with a decimal {mark}, as {'--decimal says' if given else 'others are'}. "
            "Write the column in one way, and name that with --decimal point or --decimal comma."
        )
    digits = digits.str.replace_all("[, '’]" if mark == "point" else "[. '’]", "").str.replace(",", ".", literal=True)
    numbers = digits.cast(pl.Float64, strict=False).to_numpy()
    return np.where(missing.to_numpy(), np.nan, np.where(bare.str.contains(_NEGATIVE).to_numpy(), -numbers, numbers))


def _settle(
    texts: pl.Series,
    digits: pl.Series,
    fits: dict[str, pl.Series],
    first: Callable[[pl.Series], str],
    usual: Mark | None,
) -> Mark:
    points, commas = int(fits["point"].sum()), int(fits["comma"].sum())
    if min(points, commas) < len(texts):
        return "point" if points >= commas else "comma"
    marked = digits.str.contains("[.,]")
    if not marked.any():
        return "point"
    # Every number is like 1,234 or 1.234. Fixed decimals would not write 987, and the fewest digits not 1.050.
    grouped = not marked.all() and digits.filter(marked).str.ends_with("0").any()
    has_comma, has_point = (digits.str.contains(mark, literal=True).any() for mark in ",.")
    if not has_point and usual != "comma" and (grouped or texts.str.contains("[$£¥₩元원]").any()):
        return "point"
    if usual and not (grouped and has_point == (usual == "point") and has_comma != has_point):
        return usual
    raise InputError(
        f"{first(texts.str.contains('[0-9][.,][0-9]'))} may have a decimal mark or a thousands separator, and no "
        "other number tells which. Add --decimal point or --decimal comma."
    )
