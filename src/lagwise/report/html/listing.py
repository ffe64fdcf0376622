"""The rows of a report, as the data from which the page draws its table and opens any series."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Floats, Ints, Texts
from lagwise.data.batch import Batch
from lagwise.data.panel import Panel
from lagwise.data.ragged import Ragged
from lagwise.report.html import words
from lagwise.report.html.attention import Attention
from lagwise.report.html.charts import levels_of
from lagwise.report.html.comparison import mean, window
from lagwise.report.html.packing import covered, listed_numbers, packed_rows, time_axis
from lagwise.report.html.record import table_of
from lagwise.workflow.totals.tree import ALL

MOST_ROWS = 50_000
MOST_VALUES = 4_000_000  # of histories and forecasts
FEWEST_ROWS = 50
PAGE_ROWS = 15
ALL_FEATURED = 40
FEATURED_OF_EACH = 6  # the largest, and those with most at stake
LISTED = 6
LONGEST_TEXT = 300
NEGLIGIBLE = 1e-4  # of a series' usual size

FORMATS: dict[str, Callable[..., str]] = {
    "number": words.number,
    "signed": words.signed,
    "percent": words.percent,
    "share": lambda share: words.percent(share, 0),
    "change": words.change,
    "range": words.between,
}


class Column(NamedTuple):
    """A figure for each row."""

    title: str
    values: Floats
    format: str = "number"
    upper: Floats | None = None
    listed: bool = True  # in the table, as well as on a series' card

    def text(self, row: int) -> str:
        return FORMATS[self.format](*(float(side[row]) for side in (self.values, self.upper) if side is not None))


def figures_table(heading: str, labels: Iterable[str], rows: Iterable[int], columns: list[Column]) -> dict[str, Any]:
    cells = [[label, *(column.text(row) for column in columns)] for label, row in zip(labels, rows)]
    return table_of([heading, *(column.title for column in columns)], cells)


class Track(NamedTuple):
    """A line for each row, as (rows, steps), or with `upper` a band."""

    name: str
    style: str  # "" keeps it off the chart
    values: Floats
    upper: Floats | None = None


class Sums(NamedTuple):
    """Totals over time: a second table for each row."""

    title: str
    labels: Callable[[int], list[str]]
    tracks: Sequence[Track]


def tracks_of(columns: dict[str, Floats], name: str = "Forecast") -> list[Track]:
    """From the columns of a forecast table."""
    levels = levels_of(columns)[::-1]
    styles = ["inner"] * (len(levels) - 1) + ["outer"]
    tracks = [Track(name, "forecast", columns["forecast"])]
    for level, style in zip(levels, styles):
        tracks.append(Track(f"{level}% range", style, columns[f"lo_{level}"], columns[f"hi_{level}"]))
    tracks += [Track(f"{key[2:]}% quantile", "", values) for key, values in columns.items() if key.startswith("q_")]
    if "before_overrides" in columns:
        changed = (np.abs(columns["before_overrides"] - columns["forecast"]) > 0).any(axis=1, keepdims=True)
        tracks.append(Track("Before overrides", "rival-1", np.where(changed, columns["before_overrides"], np.nan)))
    return tracks


class Rounding:
    """Drops digits that mean nothing beside a row's history, such as 0.000895 of a part."""

    def __init__(self, history: Batch) -> None:
        recent = window(history, history.ends - history.trailing_gaps() - 36, 36)
        self.counts = ~np.any(recent % 1 > 0, axis=1)
        self.least = NEGLIGIBLE * np.nan_to_num(mean(np.abs(recent)))

    def __call__(self, values: Floats) -> Floats:
        counts, least = (each.reshape(-1, *[1] * (values.ndim - 1)) for each in (self.counts, self.least))
        rounded = np.where(np.abs(values) < 1e15, np.round(values, 2), values)
        negligible = np.abs(values) < np.where(counts, np.minimum(least, 0.5), least)
        return np.where(negligible, 0.0, np.where(counts, rounded, values))


@dataclass(frozen=True)
class Listing:
    """The `totals` come first; if there are any, the last column of the panel's ids is the level."""

    panel: Panel
    totals: int
    attention: Attention  # of the series
    columns: Sequence[Column]
    tracks: Sequence[Track]
    origins: Ints  # the step at which each row's tracks start
    shown: int  # the periods of history that a chart starts with
    models: Texts
    drivers: tuple[str, str] | None = None  # a heading, and the title of a column that adds up to the totals'
    sums: Sums | None = None
    drawing: dict[str, Any] = field(default_factory=dict)  # options of the charts, as series.js reads them

    @property
    def count(self) -> int:
        return len(self.panel) - self.totals

    @cached_property
    def _width(self) -> int:
        """The values in a row's tracks."""
        tracks = [*self.tracks, *(self.sums.tracks if self.sums else ())]
        return sum(track.values.shape[1] * (1 if track.upper is None else 2) for track in tracks)

    @cached_property
    def _depth(self) -> int:
        """The periods of history to keep: all if they fit, and at least those that a chart starts with."""
        lengths = self.panel.batch.lengths
        if lengths.sum() + len(lengths) * self._width <= MOST_VALUES:
            return int(lengths.max())
        return max(MOST_VALUES // len(lengths) - self._width, self.shown)

    @cached_property
    def rows(self) -> Ints:
        """Those in the file: the totals, coarsest first, and then the series, largest first."""
        attention, totals, sizes = self.attention, self.totals, np.minimum(self.panel.batch.lengths, self._depth)
        room = max(min(MOST_ROWS, int(MOST_VALUES / (sizes.mean() + self._width))), FEWEST_ROWS)
        largest, doubtful = totals + attention.largest, totals + attention.doubtful
        wanted = np.concatenate([np.arange(min(totals, room // 3)), doubtful[: room // 3], largest, np.arange(totals)])
        kept = np.zeros(len(self.panel), np.bool_)
        kept[wanted[np.sort(np.unique(wanted, return_index=True)[1])[:room]]] = True
        return np.append(np.flatnonzero(kept[:totals]), largest[kept[largest]])

    @cached_property
    def places(self) -> Ints:
        """Of each row in the file."""
        places = np.full(len(self.panel), -1)
        places[self.rows] = np.arange(len(self.rows))
        return places

    @cached_property
    def featured(self) -> Ints:
        """The series that the overview shows in full."""
        largest, doubtful = self.attention.largest, self.attention.doubtful[:FEATURED_OF_EACH]
        if self.count <= ALL_FEATURED:
            return largest
        return np.append(largest[:FEATURED_OF_EACH], doubtful[~np.isin(doubtful, largest[:FEATURED_OF_EACH])])

    @cached_property
    def _ids(self) -> pl.DataFrame:
        return self.panel.ids[self.rows].cast(pl.String).fill_null("None") if self.panel.ids.width else self.panel.ids

    @cached_property
    def names(self) -> list[str]:
        """All differ, since a link goes by name."""
        ids = self._ids[:, :-1] if self.totals else self._ids
        if not ids.width:
            return [self.panel.value_name]
        names = ids.select(pl.concat_str(pl.all(), separator=" / ")).to_series().to_list()
        totals = ids.head(int((self.rows < self.totals).sum())).rows()
        names[: len(totals)] = [" / ".join(part for part in row if part != ALL) or "Total" for row in totals]
        times, seen = Counter(names), set()
        for place, name in enumerate(names):
            if times[name] > 1 and place < len(totals):
                parts = (f"{key} {part}" for key, part in zip(ids.columns, totals[place]) if part != ALL)
                name = " / ".join(parts) or f"Total {ALL}"
            name = f"{name[:LONGEST_TEXT]}…" if len(name) > LONGEST_TEXT else name or "(blank)"
            if name in seen:
                name = f"{name} ({place + 1})"
            seen.add(name)
            names[place] = name
        return names

    @property
    def limit_notes(self) -> list[str]:
        notes = []
        if left_out := len(self.panel) - len(self.rows):
            notes.append(
                f"To keep the file small, it holds the {len(self.rows):,} rows that are largest or have most at stake, "
                f"and leaves out {left_out:,} others. Totals and counts cover them all."
            )
        if self._depth < self.panel.batch.lengths.max():
            notes.append(f"It holds {words.last(self.panel.calendar, self._depth)} of each history.")
        return notes

    def summary(self) -> dict[str, Any]:
        """What is written into the page as text, so that a viewer without scripts shows it."""
        attention, columns = self.attention, [column for column in self._columns if column.listed]
        entries = [
            {
                "name": self.names[self.places[self.totals + series]],
                "stake": words.number(attention.stakes[series]),
                "reasons": [(attention.concerns[place].label, why) for place, why in attention.of(series)],
            }
            for series in attention.doubtful[:LISTED].tolist()
        ]

        return {
            "entries": entries,
            "doubtful": len(attention.doubtful),
            "concerns": attention.counts,
            "first_page": figures_table("Series", self.names, self.rows[:PAGE_ROWS], columns),
            "count": self.count,
            "totals": self.totals,
            "featured": len(self.featured),
            "limits": self.limit_notes,
        }

    @cached_property
    def _columns(self) -> list[Column]:
        return [column for column in self.columns if np.isfinite(column.values).any()]

    def data(self) -> dict[str, Any]:
        rows, attention, batch = self.rows, self.attention, self.panel.batch
        kept = np.minimum(batch.lengths[rows], self._depth)
        history, origins = batch.windows(rows, batch.lengths[rows] - kept, kept), self.origins[rows]
        ends = np.maximum(history.ends, origins + max(track.values.shape[1] for track in self.tracks))
        steps = covered(np.minimum(history.starts, origins), ends)
        texts = {text: code for code, text in enumerate(dict.fromkeys([*self.models[rows], *self.panel.notes[rows]]))}
        flagged = attention.flagged(*(each.label for each in attention.concerns))
        stakes = np.append(np.full(self.totals, np.nan), attention.stakes)
        series = [row - self.totals for row in rows.tolist()]
        data = {
            "names": self.names,
            "totals": int((rows < self.totals).sum()),
            "count": self.count,
            "levels": self._levels(),
            "columns": [self._column(column) for column in self._columns],
            "concerns": [{"label": each.label, "quiet": each.quiet} for each in attention.concerns],
            "reasons": {place: attention.of(i) for place, i in enumerate(series) if i >= 0 and flagged[i]},
            "stakes": listed_numbers(stakes[rows]),
            "texts": list(texts),
            "models": [texts[text] for text in self.models[rows]],
            "notes": [texts[text] for text in self.panel.notes[rows]],
            "axis": time_axis(self.panel.calendar, steps),
            "starts": np.searchsorted(steps, history.starts).tolist(),
            "origins": np.searchsorted(steps, origins).tolist(),
            "histories": packed_rows(Ragged(history.values, history.offsets)),
            "tracks": self._tracks(self.tracks),
            "shown": self.shown,
            "drawing": self.drawing,
            "drivers": self.drivers,
            "featured": self.places[self.totals + self.featured].tolist(),
            "page": PAGE_ROWS,
        }
        if self.sums:
            labels: dict[tuple[str, ...], int] = {}
            which = [labels.setdefault(tuple(self.sums.labels(row)), len(labels)) for row in rows.tolist()]
            tracks = self._tracks(self.sums.tracks)
            data["sums"] = {"title": self.sums.title, "labels": list(labels), "which": which, "tracks": tracks}
        return data

    def _levels(self) -> dict[str, Any] | None:
        """For browsing a hierarchy: each id as a number, with 0 where a total sums over its column."""
        if self.totals < 2:
            return None
        ids, levels = self._ids[:, :-1], self._ids.to_series(-1)
        order = {level: place for place, level in enumerate(levels.unique(maintain_order=True))}
        return {
            "columns": ids.columns,
            "codes": [(column.rank("dense") * (column != ALL)).to_list() for column in ids],
            "names": list(map(words.level, order)),
            "of": [order[level] for level in levels],
        }

    def _column(self, column: Column) -> dict[str, Any]:
        upper = {} if column.upper is None else {"upper": listed_numbers(column.upper[self.rows])}
        values = listed_numbers(column.values[self.rows])
        return {"title": column.title, "format": column.format, "listed": column.listed, "values": values} | upper

    @cached_property
    def _rounding(self) -> Rounding:
        return Rounding(self.panel.batch.take(self.rows))

    def _tracks(self, tracks: Sequence[Track]) -> list[dict[str, Any]]:
        def pack(values: Floats) -> list[str]:
            return packed_rows(Ragged.of_matrix(self._rounding(values[self.rows])))

        return [
            {"name": name, "style": style, "values": pack(values)} | ({} if upper is None else {"upper": pack(upper)})
            for name, style, values, upper in tracks
        ]
