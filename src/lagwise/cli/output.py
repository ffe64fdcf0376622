"""Where results go: a file, a readable table on a terminal, or CSV down a pipe. Everything else is standard error's."""

import math
import re
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from lagwise.arrays import Bools, Texts
    from lagwise.data.panel import Panel

DONE, BAD_INPUT, SOME_FAILED = 0, 2, 3
PAGES = (".html", ".htm")
SHOWN_ROWS = 60
SHOWN_NOTES = 5


def say(message: str) -> None:
    print(message, file=sys.stderr)


def deliver(table: "pl.DataFrame", out: Path | None, sheets: Any = None) -> None:
    from lagwise.data.write import write_table

    if out is None and sys.stdout.isatty():
        show(table)
        return
    write_table(table, out, sheets)
    if out:
        say(f"Wrote {table.height:,} rows to {out}.")


def deliver_report(subject: Any, path: Path, threads: int | None = None) -> None:
    from lagwise.report.html.write import write_report

    write_report(subject, path, threads=threads)
    say(f"Wrote the report to {path}.")


def show(table: "pl.DataFrame") -> None:
    """Columns that do not fit continue below, so no number is ever cut. Notes are left to standard error."""
    from rich.cells import cell_len
    from rich.console import Console

    shown, console = (
        table.head(SHOWN_ROWS).drop("note", strict=False),
        Console(highlight=False, markup=False, emoji=False),
    )
    models: Any = shown["model"].drop_nulls().unique(maintain_order=True) if shown.columns[-1] == "model" else []
    columns, labels, room = list[list[str]](), 0, 0.7 * console.width  # the labels are repeated in each block
    for column in shown.drop("model") if len(models) == 1 else shown:
        sizes = sorted(abs(value) for value in column if value) if column.dtype.is_float() else []
        cells = [column.name, *(_cell(value, _decimals(sizes[len(sizes) // 2] if sizes else 1)) for value in column)]
        gaps = [" " * (max(map(cell_len, cells)) - cell_len(cell)) for cell in cells]
        is_label = labels == len(columns) and not column.dtype.is_float() and column.name not in ("points", "forecast")
        labels += is_label and sum(cell_len(one[0]) + 2 for one in columns) + cell_len(cells[0] + gaps[0]) < room
        columns.append([gap + cell if column.dtype.is_numeric() else cell + gap for cell, gap in zip(cells, gaps)])
    blocks = [columns[:labels]]
    for cells in columns[labels:]:
        if len(blocks[-1]) > labels and sum(cell_len(one[0]) + 2 for one in [*blocks[-1], cells]) - 2 > console.width:
            blocks.append(columns[:labels])
        blocks[-1].append(cells)
    for block in blocks:
        console.print()
        for row, cells in enumerate(zip(*block)):  # type: ignore[assignment]
            console.print("  ".join(cells).rstrip(), style=None if row else "bold", soft_wrap=True)
    console.print(f"\nModel: {models[0]}" if len(models) == 1 else "", soft_wrap=True)
    if table.height > SHOWN_ROWS:
        say(f"These are the first {SHOWN_ROWS} of {table.height:,} rows. Use --out to save them all.")


def _decimals(size: float) -> int:
    """Enough for four significant digits."""
    return max(0, 3 - math.floor(math.log10(size))) if math.isfinite(size) else 0


def _cell(value: Any, decimals: int) -> str:
    if not isinstance(value, float):
        return "" if value is None else re.sub(r"[\x00-\x1f\x7f]", " ", str(value))  # no control codes from a file
    if value and not (1e-5 < abs(value) < 1e13 and decimals < 9):
        return f"{value:.4g}"
    return f"{value:,.{max(min(decimals, 8), _decimals(abs(value)) - 1 if value else 0)}f}"


def report_notes(panel: "Panel", notes: "Texts", failed: "Bools") -> int:
    """Say which series failed and what the main notes are, and return the exit status."""
    import numpy as np

    from lagwise.workflow.knowledge.overrides import UNUSED

    for chosen, heading in ((~failed & (notes != ""), "Note"), (failed, "No forecast")):
        series = np.flatnonzero(chosen)
        first = dict(zip(notes[series[::-1]], series[::-1]))
        counts = Counter(notes[series])
        # An unused override may be a mistyped date, so commoner notes must not hide it.
        for note, count in sorted(counts.most_common(), key=lambda pair: UNUSED not in pair[0])[:SHOWN_NOTES]:
            say(f"{heading} for {panel.name(first[note])}{f' and {count - 1:,} more' * (count > 1)}: {note}")
        if len(counts) > SHOWN_NOTES:
            say(f"{heading} for {len(series):,} series in all. The rest are in the column note, which --out saves.")
    return SOME_FAILED if failed.any() else DONE
