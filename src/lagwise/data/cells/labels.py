"""Writing new periods as a table wrote its own: after Dez 24 comes Jan 25."""

import re
from collections.abc import Callable, Sequence
from datetime import date

from lagwise.data.cells.spelling import month_number

Field = Callable[[date], str]
EXAMPLES = 60  # that are learnt from

_TOKEN = re.compile(r"[0-9]+|[^\W0-9_]+\.?|[^0-9]")
_CODES = ("%Y", "%y", "%m", "%d", "%V", "%H", "%M", "%S", "%j", "0%m", "%Y%m", "%Y0%m", "%Y%m%d", "%G%V", "%d%m%Y")
_WORDS = ("%b", "%B", "%a", "%A")


def labels_like(times: Sequence[date], texts: Sequence[str], wanted: Sequence[date]) -> list[str] | None:
    """Labels for the `wanted` times. None if the `texts` of the known ones follow no pattern that tells them apart."""
    split = [_TOKEN.findall(text.removesuffix(" 00:00:00")) for text in texts]
    examples = [(time, tokens) for time, tokens in zip(times, split) if len(tokens) == len(split[-1])]
    weekly = len(times) > 1 and (times[-1] - times[-2]).days == 7
    known, rows = zip(*examples)
    if weekly and sum(len(token) for token in split[-1] if token.isdecimal()) <= 6 and len(split[-1]) > 1:
        fields = [_field(known, column, _formats(("%G", "%g", "%V"))) for column in zip(*rows)]
        if all(fields):
            return _written(fields, wanted)
    return _written([_field(known, column, _formats(_CODES)) for column in zip(*rows)], wanted)


def _written(fields: list[Field | None], wanted: Sequence[date]) -> list[str] | None:
    labels = ["".join(field(time) for field in fields if field) for time in wanted]
    return labels if all(fields) and len(set(labels)) == len(labels) else None


def _formats(codes: Sequence[str]) -> list[Field]:
    padded = [_format(code) for code in codes]
    bare = [_unpadded(field) for field, code in zip(padded, codes) if code in ("%m", "%d", "%V", "%H")]
    others: list[Field] = [
        lambda time: str((time.month + 2) // 3),
        lambda time: str((time.month + 5) // 6),
        lambda time: f"{(time.year + 1) % 100:02}",
        lambda time: str(time.year + 1),
        lambda time: str(time.year - 1911),  # Taiwan's era
    ]
    return padded + bare + (others if "%Y" in codes else [])


def _format(code: str) -> Field:
    return lambda time: time.strftime(code)


def _unpadded(field: Field) -> Field:
    return lambda time: str(int(field(time)))


def _field(times: Sequence[date], tokens: Sequence[str], numbers: list[Field]) -> Field | None:
    """What gives each of these tokens from its time."""
    last = tokens[-1]
    for field in numbers if last.isdecimal() else map(_format, _WORDS):
        if all(field(time) == token for time, token in zip(times, tokens)):
            return field
    if all(month_number(token) == time.month for time, token in zip(times, tokens)):
        names = {time.month: token for time, token in zip(times, tokens)}
        return lambda time: names.get(time.month, time.strftime("%b"))
    return (lambda _: last) if len(set(tokens)) == 1 else None
