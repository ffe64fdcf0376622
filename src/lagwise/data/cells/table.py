"""Named columns, and what is needed to point the user to a cell of them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.cells.distinct import distinct_rows, is_text
from lagwise.data.cells.numbers import parse_numbers
from lagwise.data.cells.spelling import UNIT_WORD, Kind, Mark, key_of, kind_of, named_like_id
from lagwise.data.wording import listed
from lagwise.errors import InputError

_SAMPLE = 48
_AMOUNT = re.compile(rf"-?[0-9][0-9.,' ]*(?: (?:{UNIT_WORD})|[^\x00-\x7f]+|kg|pcs)")  # such as 103 EA


class Census(Protocol):
    """The counts that tell which columns are ids. A sample cannot give them."""

    @property
    def height(self) -> int: ...

    def count(self, names: list[str]) -> int:
        """How many distinct rows these columns have."""

    def blanks(self, name: str) -> int: ...


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    lines: Ints | range  # the number by which the user knows each row
    row_word: str = "Row"
    decimal: Mark | None = None  # the usual decimal mark of such a file
    remarks: tuple[str, ...] = ()  # for the line that says what was found
    sample_of: Census | None = None  # the larger table that these rows stand for
    of_periods: bool = False  # its dates were pandas' periods, so each starts its period
    typed: bool = False  # a text file or a workbook, laid out as people do
    encoding: str | None = None  # of a text file that is not UTF-8
    sheet: str | None = None  # of a workbook

    @property
    def height(self) -> int:
        return self.frame.height

    def count(self, names: list[str]) -> int:
        if len(names) == 1 and self.kind(names[0]) != "number":  # reading the ids and the times needs these anyway
            return self.distinct_rows(names)[0].height
        return self.frame.select(names).n_unique()

    def blanks(self, name: str) -> int:
        return self.frame[name].null_count()

    def place(self, row: int, column: str | None = None) -> str:
        return f"{self.row_word} {self.lines[row]}" + (f", column {column}" if column else "")

    def numbers(self, name: str, decimal: Mark | None, series: Ints | None = None) -> Floats:
        return parse_numbers(self.frame[name], lambda row: self.place(row, name), decimal, self.decimal, series)

    def keep(self, rows: Bools) -> Self:
        lines = (
            pl.int_range(self.lines.start, self.lines.stop, eager=True).to_numpy()
            if isinstance(self.lines, range)
            else self.lines
        )
        return replace(self, frame=self.frame.filter(rows), lines=lines[rows])

    def remarking(self, *remarks: str) -> Self:
        remarked = replace(self, remarks=self.remarks + remarks)
        vars(remarked).update(_distinct=self._distinct, _kinds=self._kinds)  # the cells are the same
        return remarked

    def ignoring(self, used: set[str]) -> Self:
        ignored = [name for name in self.frame.columns if name not in used]
        return self.remarking(f"ignored {listed(ignored)}") if ignored else self

    def find(self, name: str) -> str | None:
        """The column of this name, in any letter case."""
        if name in self.frame:
            return name
        matches = [column for column in self.frame.columns if column.strip().casefold() == name.strip().casefold()]
        return matches[0] if len(matches) == 1 else None

    def require(self, name: str, option: str) -> str:
        if (column := self.find(name)) is None:
            raise InputError(f"There is no column {name!r} for {option}. The columns are {listed(self.frame.columns)}.")
        return column

    def named(self, keys: frozenset[str]) -> list[str]:
        return [name for name, key in self._keys.items() if key in keys]

    def distinct_rows(self, names: Sequence[str]) -> tuple[pl.DataFrame, Ints]:
        """The distinct rows of these columns, sorted, and each row's place among them. Each is worked out once."""
        if (key := tuple(names)) not in self._distinct:
            self._distinct[key] = distinct_rows([self.frame[name] for name in names], self.frame.height)
        return self._distinct[key]

    def sample(self, name: str) -> list[str]:
        """Some filled cells from all over a column, as text."""
        column = self.frame[name].drop_nulls()
        return column.gather_every(len(column) // _SAMPLE + 1).cast(pl.String).to_list()

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            self._kinds[name] = self._kind(self.frame[name])
        return self._kinds[name]

    def _kind(self, column: pl.Series) -> Kind:
        if column.null_count() == len(column):
            return "blank"
        if not is_text(column):
            dated = column.dtype in (pl.Date, pl.Datetime)
            return (
                "number"
                if column.dtype.is_numeric()
                else "date"
                if dated
                else "clock"
                if column.dtype == pl.Time
                else "blank"
            )
        cells = self.sample(column.name)
        kinds: Counter[Kind] = Counter()
        for cell, count in Counter(cells).items():
            kinds[kind_of(cell)] += count
        amounts = {cell for cell in cells if _AMOUNT.fullmatch(cell)} if 2 * kinds["text"] > len(cells) else ()
        if len(amounts) >= max(5, len(set(cells)) / 2) and not named_like_id(column.name):
            return "number"
        return max(
            ("number", "date", "clock", "text"),
            key=lambda kind: (kinds[kind], kind == "text" and kinds["missing"] == kinds.total()),
        )

    @cached_property
    def _distinct(self) -> dict[tuple[str, ...], tuple[pl.DataFrame, Ints]]:
        return {}

    @cached_property
    def _kinds(self) -> dict[str, Kind]:
        return {}

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {name: key_of(name) for name in self.frame.columns}


def distinct_names(names: Sequence[str]) -> list[str]:
    """The names of a header, with a made-up one where it is blank."""
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"Several columns are named {repeated[0]!r}. Give each a name of its own.")
    if patterns := [name for name in names if name == "*" or (name.startswith("^") and name.endswith("$"))]:
        raise InputError(f"polars takes the column name {patterns[0]!r} for a pattern. Rename the column.")
    taken = set(names)
    return [name or unused(f"column_{place}", taken) for place, name in enumerate(names, 1)]


def unused(name: str, taken: Sequence[str] | set[str]) -> str:
    while name in taken:
        name += "_"
    return name
