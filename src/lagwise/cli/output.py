"""Where results go: a file, a readable table on a terminal, or CSV down a pipe. Everything else is standard error's."""

import math
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from lagwise.arrays import Bools, Texts
    from lagwise.data.panel import Panel

DONE, BAD_INPUT, SOME_FAILED = 0, 2, 3
SHOWN_ROWS = 60
SHOWN_NOTES = 5


def say(message: str) -> None:
    print(message, file=sys.stderr)


def deliver(table: "pl.DataFrame", out: Path | None) -> None:
    from lagwise.data.write import write_table

    if out is None and sys.stdout.isatty():
        show(table)
        return
    write_table(table, out)
    if out:
        say(f"Wrote {table.height:,} rows to {out}.")


def show(table: "pl.DataFrame") -> None:
    """Notes are left to standard error, and a long table to a file."""
    import polars as pl
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    shown = table.head(SHOWN_ROWS).drop("note", strict=False)
    sizes = [abs(value) for column in shown.select(pl.col(pl.Float64)) for value in column if value]
    decimals = _decimals(sorted(sizes)[len(sizes) // 2] if sizes else 1)
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for column in shown:
        numeric = column.dtype.is_numeric()
        grid.add_column(
            Text(column.name),
            justify="right" if numeric else "left",
            no_wrap=column.dtype != pl.String,
            overflow="fold",
        )
    for row in shown.iter_rows():
        grid.add_row(*(Text(_cell(value, decimals)) for value in row))
    Console().print(grid)
    if table.height > SHOWN_ROWS:
        say(f"These are the first {SHOWN_ROWS} of {table.height:,} rows. Use --out to save them all.")


def _decimals(size: float) -> int:
    """Enough for four significant digits."""
    return max(0, 3 - math.floor(math.log10(size))) if math.isfinite(size) else 0


def _cell(value: Any, decimals: int) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if value and not (1e-5 < abs(value) < 1e13 and decimals < 9):
        return f"{value:.4g}"
    return f"{value:,.{max(min(decimals, 8), _decimals(abs(value)) - 1 if value else 0)}f}"


def report_notes(panel: "Panel", notes: "Texts", failed: "Bools") -> int:
    """Say which series failed and what the commonest notes are, and return the exit status."""
    import numpy as np

    for chosen, heading in ((~failed & (notes != ""), "Note"), (failed, "No forecast")):
        series = np.flatnonzero(chosen)
        first = dict(zip(notes[series[::-1]], series[::-1]))
        counts = Counter(notes[series])
        for note, count in counts.most_common(SHOWN_NOTES):
            say(f"{heading} for {panel.name(first[note])}{f' and {count - 1:,} more' * (count > 1)}: {note}")
        if len(counts) > SHOWN_NOTES:
            say(f"{heading} for {len(series):,} series in all; the note column has the rest.")
    return SOME_FAILED if failed.any() else DONE
