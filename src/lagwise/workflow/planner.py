"""Forecasts as planners lay them out: in whole units, with a column for each period, and as a workbook."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.cells.labels import EXAMPLES, labels_like
from lagwise.data.cells.table import unused
from lagwise.data.panel import Panel
from lagwise.data.spreadsheet import EXCEL_COLUMNS, EXCEL_ROWS, RESULT_SHEETS, Sheet
from lagwise.errors import InputError

BEFORE_OVERRIDES = "before_overrides"
_MOST_CELLS = 300_000_000
_MOST_SHEET_CELLS = 3_000_000  # of a sheet beside the result, which is left out if it would be larger
_LEAST_HISTORY, _MOST_HISTORY = 12, 56  # periods


def in_whole_units(columns: dict[str, Floats], adding_up: Callable[[Floats], Floats]) -> dict[str, Floats]:
    """Each point takes over what rounding the earlier ones left, so any total from the start is right within a half."""
    whole = {name: np.floor(column + 0.5) for name, column in columns.items()}
    points, before = columns["forecast"], columns.get(BEFORE_OVERRIDES, columns["forecast"])
    overridden = points != before  # these carry among themselves, so that no other point moves
    whole["forecast"] = adding_up(np.where(overridden, _carried(points * overridden), _carried(before)))
    if BEFORE_OVERRIDES in columns:
        whole[BEFORE_OVERRIDES] = adding_up(_carried(before))
    for name in whole:
        if name.startswith(("lo_", "hi_")):
            whole[name] = (np.minimum if name.startswith("lo_") else np.maximum)(whole[name], whole["forecast"])
    return whole


def _carried(points: Floats) -> Floats:
    return np.diff(np.floor(np.cumsum(points, axis=1) + 0.5), axis=1, prepend=0)


def as_integers(values: Floats) -> pl.Series:
    column = pl.Series(values.ravel(), nan_to_null=True)
    return column.cast(pl.Int64) if (column.abs() < 2**53).all() else column


def period_labels(panel: Panel, steps: Ints) -> list[str]:
    """In the table's own words, if they follow a pattern."""
    calendar = panel.calendar
    if panel.written and calendar.dated and not calendar.zone:
        times, texts = (column.tail(EXAMPLES) for column in panel.written)
        wanted = calendar.times(steps)
        if wanted.dt.year().is_between(1, 9999).all() and (
            labels := labels_like(times.to_list(), texts.to_list(), wanted.to_list())
        ):
            return labels
    labels = list(map(calendar.label, steps))
    return labels if len(set(labels)) == len(labels) else calendar.times(steps).dt.to_string().to_list()


@dataclass(frozen=True)
class Plan:
    """The forecasts of a panel: (series, horizon) matrices, the step of each entry, and the words for each series."""

    panel: Panel
    columns: dict[str, Floats]
    steps: Ints
    words: dict[str, pl.Series]
    whole: bool = False

    @cached_property
    def _periods(self) -> Ints:
        return np.unique(self.steps)

    def wide(self) -> pl.DataFrame:
        """A row for each series, with a column of points for each period."""
        if len(self._periods) * len(self.panel) > _MOST_CELLS:
            raise InputError(
                f"The series end at different times, so --wide would need {len(self._periods):,} columns. "
                "Forecast them all from one period with --origin last, or leave out --wide."
            )
        points = self._named(self._periods, self._across(self.columns["forecast"], self._periods), self.whole)
        return self.panel.table(np.arange(len(self.panel)), None, points | self.words)

    def sheets(self, table: pl.DataFrame, wide: bool, summed: "Plan | None") -> list[Sheet]:
        """The result as any other format has it, and then views of it. `summed` holds the rows that add up."""
        result, history, limits, totals, notes = RESULT_SHEETS
        width = self.panel.ids.width
        sheets = [Sheet(result, table, width if wide else width + 1, block=1 if wide else self.steps.shape[1])]
        periods = self._recent_and_ahead()
        if len(periods) + width + 2 < EXCEL_COLUMNS and len(periods) * len(self.panel) <= _MOST_SHEET_CELLS:
            values, ahead = self._with_history(periods)
            sheets.append(self._beside_history(history, self.panel.ids, periods, values, ahead, opens=True))
            if 0 < (len(self.columns) - 1) * len(self.panel) <= EXCEL_ROWS:
                sheets.append(self._limits(limits))
            if summed:
                sheets.append(summed._totals(totals, periods, *summed._with_history(periods)))
        return [*sheets, self._notes(notes)]

    def _across(self, matrix: Floats, periods: Ints) -> Floats:
        spread = np.full((len(matrix), len(periods)), np.nan)
        np.put_along_axis(spread, np.searchsorted(periods, self.steps), matrix, axis=1)
        return spread

    def _named(self, periods: Ints, matrix: Floats, whole: bool = False) -> dict[str, pl.Series]:
        columns = (as_integers(column) if whole else pl.Series(column, nan_to_null=True) for column in matrix.T)
        return dict(zip(period_labels(self.panel, periods), columns))

    def _recent_and_ahead(self) -> Ints:
        batch = self.panel.batch
        count = min(max(int(batch.seasons.max()), _LEAST_HISTORY), _MOST_HISTORY)
        end = int(batch.ends.max())
        return np.union1d(np.arange(max(end - count, int(batch.starts.min())), end), self._periods)

    def _with_history(self, periods: Ints) -> tuple[Floats, Bools]:
        """The value or the forecast of each series in each period, and which of the two it is."""
        batch = self.panel.batch
        places = periods - batch.starts[:, None]
        known = (places >= 0) & (places < batch.lengths[:, None])
        past = np.append(batch.values, np.nan)[np.where(known, batch.offsets[:-1, None] + places, -1)]
        points = self._across(self.columns["forecast"], periods)
        ahead = ~np.isnan(points)
        return np.where(ahead, points, past), ahead

    def _beside_history(
        self, name: str, labels: pl.DataFrame, periods: Ints, values: Floats, ahead: Bools, opens: bool = False
    ) -> Sheet:
        if not labels.width:
            labels = pl.DataFrame({"series": [self.panel.value_name]})
        numbers = {unused(key, labels.columns): column for key, column in self._named(periods, values).items()}
        total = np.where(ahead.any(axis=1), np.where(ahead, values, 0).sum(axis=1), np.nan)
        numbers[unused("Forecast total", labels.columns)] = pl.Series(total, nan_to_null=True)
        shaded = pl.DataFrame(dict(zip(numbers, [*ahead.T, ahead.any(axis=1)])))
        return Sheet(name, labels.hstack(pl.DataFrame(numbers)), labels.width, shaded, block=1, opens=opens)

    def _limits(self, name: str) -> Sheet:
        """For each series, its points between their limits, from the highest to the lowest."""
        sides = {"hi": "upper", "lo": "lower"}
        highs = sorted((key for key in self.columns if key.startswith("hi_")), key=lambda key: -float(key[3:]))
        keys = [*highs, "forecast", *(f"lo_{key[3:]}" for key in reversed(highs))]
        keys += [key for key in self.columns if key not in keys]
        rows = [f"{sides[key[:2]]} {key[3:]}%" if key[:2] in sides else key for key in keys]
        values = np.stack([self._across(self.columns[key], self._periods) for key in keys], axis=1)
        numbers = self._named(self._periods, values.reshape(-1, len(self._periods)))
        series = np.repeat(np.arange(len(self.panel)), len(keys))
        frame = self.panel.table(series, None, {"limit": pl.Series(rows * len(self.panel))} | numbers)
        points = pl.Series([key == "forecast" for key in keys] * len(self.panel))
        labels = self.panel.ids.width + 1
        return Sheet(name, frame, labels, pl.DataFrame(dict.fromkeys(frame.columns[labels:], points)), block=len(keys))

    def _totals(self, name: str, periods: Ints, values: Floats, ahead: Bools) -> Sheet:
        """Of all the series, and of those that share a label in each id column. Limits do not add up."""
        ids = self.panel.ids
        groups = [("all series", "", np.arange(len(self.panel)))]
        for column in ids if ids.width > 1 else ():
            members = column.alias("label").to_frame().with_row_index("row").group_by("label").agg("row").sort("label")
            if 1 < members.height < len(self.panel):
                groups += [(column.name, str(label), np.array(rows)) for label, rows in members.iter_rows()]
        sums = np.array([np.nansum(values[rows], axis=0) for *_, rows in groups])
        sums[np.array([np.isnan(values[rows]).all(axis=0) for *_, rows in groups])] = np.nan
        labels = pl.DataFrame(
            [(by, label, len(rows)) for by, label, rows in groups], ["total by", "of", "series"], orient="row"
        )
        sheet = self._beside_history(
            name, labels, periods, sums, np.array([ahead[rows].any(axis=0) for *_, rows in groups])
        )
        # A period may be history for some series and a forecast for others.
        totals = [np.where(ahead[rows], values[rows], 0).sum() for *_, rows in groups]
        sheet.frame.replace_column(-1, pl.Series(sheet.frame.columns[-1], totals))
        return sheet

    def _notes(self, name: str) -> Sheet:
        panel, (models, notes) = self.panel, self.words.values()
        noted = notes.is_not_null().arg_true().head(EXCEL_ROWS - 2).to_list()
        rows = [("The input", None, panel.found or None), ("Shaded cells", None, "These are forecasts.")]
        rows += [(panel.name(index), models[index], notes[index]) for index in noted]
        frame = pl.DataFrame(rows, dict.fromkeys(("about", "model", "note"), pl.String), orient="row")
        return Sheet(name, frame, 1, wrapped="note")
