"""A diagnosis as text for a terminal, and as HTML for a notebook."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lagwise.workflow.diagnose.result import Diagnosis
    from lagwise.workflow.diagnose.steps import Step, Table

WIDTH = 100
SHOWN_ROWS = 24
_INDENT = "   "


def as_text(diagnosis: "Diagnosis", width: int) -> str:
    blocks = [f"{_wrapped(diagnosis.heading, width, '')}\n{_wrapped(f'Model: {diagnosis.fit.name}', width, '')}"]
    blocks += [step_text(step, width) for step in diagnosis.steps]
    if diagnosis.warnings:
        blocks.append("\n".join(["Warnings", *(_wrapped(text, width, f"{_INDENT}! ") for text in diagnosis.warnings)]))
    return "\n\n".join(blocks)


def step_text(step: "Step", width: int = WIDTH) -> str:
    blocks = ["\n".join(_wrapped(sentence, width, f"{_INDENT}- ") for sentence in step.evidence)]
    blocks += [*map(_table_text, step.tables), _wrapped(step.conclusion, width, f"{_INDENT}=> ")]
    blocks[-1] += "".join(f"\n{_wrapped(text, width, f'{_INDENT}Next: ')}" for text in step.advice)
    return f"{step.number}. {step.title}\n" + "\n\n".join(filter(None, blocks))


def _wrapped(text: str, width: int, lead: str) -> str:
    indents = {"initial_indent": lead, "subsequent_indent": " " * len(lead)}
    return textwrap.fill(_printable(text), max(width, 40), break_on_hyphens=False, **indents)  # type: ignore[arg-type]


def _printable(text: str) -> str:
    """A name from a file must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def _shown(table: "Table") -> tuple[str, list[list[str]]]:
    cut = f" (the first {SHOWN_ROWS} of {len(table.rows):,} rows)" * (len(table.rows) > SHOWN_ROWS)
    return table.title + cut, replace(table, rows=table.rows[:SHOWN_ROWS]).cells()


def _table_text(table: "Table") -> str:
    from rich.cells import cell_len

    title, cells = _shown(table)
    rows = [[_printable(cell) for cell in row] for row in (table.columns, *cells)]
    widths = [max(map(cell_len, column)) for column in zip(*rows)]

    def padded(cell: str, width: int, spec: str) -> str:
        space = " " * (width - cell_len(cell))
        return space + cell if spec else cell + space

    lines = [title, *("  " + "  ".join(map(padded, row, widths, table.formats)) for row in rows)]
    return "\n".join(_INDENT + line.rstrip() for line in lines)


def as_html(diagnosis: "Diagnosis") -> str:
    parts = [_tag("h3", diagnosis.heading), f"<p>Model: {_tag('strong', diagnosis.fit.name)}</p>"]
    for step in diagnosis.steps:
        parts += [_tag("h4", f"{step.number}. {step.title}"), f"<p>{_tag('strong', step.conclusion)}</p>"]
        parts += [_list(step.evidence), *map(_table_html, step.tables)]
        parts += [_tag("p", f"Next: {text}") for text in step.advice]
    if diagnosis.warnings:
        parts += [_tag("h4", "Warnings"), _list(diagnosis.warnings)]
    # The classes keep a notebook from typesetting a name with dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="max-width:60em">{"".join(parts)}</div>'


def _tag(name: str, text: str, style: str = "") -> str:
    attribute = f' style="{style}"' * bool(style)
    return f"<{name}{attribute}>{escape(text)}</{name}>"


def _list(sentences: Sequence[str]) -> str:
    return f"<ul>{''.join(_tag('li', sentence) for sentence in sentences)}</ul>" * bool(sentences)


def _table_html(table: "Table") -> str:
    title, cells = _shown(table)
    styles = [f"text-align:{'right' if spec else 'left'};padding:2px 10px;white-space:pre" for spec in table.formats]
    rows = [("th", table.columns), *(("td", row) for row in cells)]
    body = "".join(f"<tr>{''.join(_tag(tag, *pair) for pair in zip(row, styles))}</tr>" for tag, row in rows)
    caption = _tag("caption", title, "caption-side:top;text-align:left;white-space:nowrap")
    return f'<table style="margin:0.8em 0;border-collapse:collapse">{caption}{body}</table>'
