"""Laying rows out on their calendar: one slot for each period of each series."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch
from lagwise.data.calendar import Calendar
from lagwise.data.options import ReadOptions
from lagwise.data.panel import series_name
from lagwise.data.ragged import offsets_of, positions
from lagwise.data.reading.blanks import may_lack_zeros
from lagwise.data.reading.resample import Cadence, combine, coverage, spans
from lagwise.data.reading.rows import Rows
from lagwise.data.reading.time_column import Times
from lagwise.data.wording import counted
from lagwise.errors import InputError

MAX_SPAN = 20_000_000  # periods in all, or 200 for each row if that is more
MAX_JUMP = 100_000  # periods without a row in any series, or 10 for each time that has one if that is more


class Typo(NamedTuple):
    step: int  # the first after the jump; it does harm only to a series that crosses it
    message: str


def suspected_typo(times: Times, steps: Ints, calendar: Calendar, options: ReadOptions) -> Typo | None:
    """A mistyped year leaves a few times far from all the others."""
    jumps = steps[1:] - steps[:-1]
    if not len(jumps) or (jump := int(jumps.max())) <= 24:
        return None
    cut = int(jumps.argmax()) + 1
    fewer, rest = min(cut, len(steps) - cut), int(steps[-1] - steps[0]) - jump
    lonely = fewer <= max(2, len(steps) // 100) and len(steps) > 4 * fewer + 1 and jump > 2 * rest
    too_far = jump > max(MAX_JUMP, 10 * len(steps))
    if not too_far and not (lonely and options.gaps != "missing"):
        return None
    stray, neighbour = (cut - 1, cut) if cut < len(steps) - cut else (cut, cut - 1)
    cure = "use longer periods with --every" if too_far else "add --gaps missing"
    return Typo(
        int(steps[cut]),
        f"{times.first(np.arange(len(steps)) == stray)} lies {jump:,} {calendar.name} periods "
        f"from the nearest other time, {calendar.label(steps[neighbour])}. Correct it if it is mistyped; "
        f"if it is right, remove the row or {cure}.",
    )


class Whole(NamedTuple):
    """What some series of a table must be told of the others, to be laid out as they would be among them."""

    first: int  # period
    last: int
    has_zero: bool
    typo: Typo | None
    cadence: Cadence | None  # if it is resampled


@dataclass
class Grid:
    """Works through the steps of `fill` in order, narrowing or widening each series' span and noting why."""

    rows: Rows
    calendar: Calendar
    entry_steps: Ints  # the step of each distinct time
    options: ReadOptions
    origin: int | None
    is_update: bool = False
    whole: Whole | None = None  # if the rows are only some series of a table

    def __post_init__(self) -> None:
        self.steps = self.entry_steps[self.rows.times.codes]
        self.firsts, self.lasts = spans(self.rows.series, self.rows.count, self.steps)
        self.notes: Texts = np.full(self.rows.count, "", object)
        self.summing = bool(self.options.every) and self.options.agg in ("sum", "count")
        self.zeros = self.options.gaps == "zero" or (self.summing and not self.options.gaps)
        self.kept: Bools | None = None  # the rows that lie within the spans, if not all do

    def fill(self) -> tuple[Batch, Texts]:
        self._refuse_typos()
        self._settle_spans()
        offsets = self._offsets()
        kept = slice(None) if self.kept is None else self.kept
        slots = self.steps[kept]
        slots += (offsets[:-1] - self.firsts)[self.rows.series[kept]]
        present = np.zeros(offsets[-1], np.bool_)
        present[slots] = True
        repeated = np.count_nonzero(present) < len(slots)
        if repeated:
            self._refuse_duplicates(slots)

        def laid_out(column: Floats, agg: str | None) -> Floats:
            if agg and (repeated or agg == "count"):
                return combine(slots, len(present), column[kept], agg, self.rows.times.codes[kept])
            values = np.full(len(present), np.nan)
            values[slots] = column[kept]
            return values

        regressors = np.empty((len(present), len(self.rows.regressors)))
        for place, column in enumerate(self.rows.regressors.values()):
            regressors[:, place] = laid_out(column, "mean")
        values, seasons = laid_out(self.rows.values, self.options.agg), np.full(self.rows.count, self.calendar.season)
        names = tuple(self.rows.regressors)
        batch = Batch(
            values, offsets, regressors, names, self.firsts, seasons, self.calendar, factors=self.rows.factors
        )
        every_row = present.all() and not (repeated or self.is_update or self.rows.timeless or self.rows.codes)
        if not (every_row and self.rows.typed and self._blanks_are_zeros(batch)):
            self._note_blanks(batch, present, kept)
        if not present.all():
            self._settle_gaps(batch, present)
        self._note_codes()
        return batch, self.notes

    def _note(self, flags: Bools, numbers: Ints, sentence: Callable[[int], str]) -> None:
        """Add a sentence to the flagged series; it is written once for each distinct number."""
        if flags.any():
            distinct, codes = np.unique(numbers[flags], return_inverse=True)
            sentences = np.array([sentence(number) for number in distinct.tolist()], object)[codes]
            earlier = self.notes[flags]
            self.notes[flags] = np.where(earlier == "", sentences, earlier + " " + sentences)

    def _name(self, series: int) -> str:
        return f"the series {series_name(self.rows.ids, series)}" if self.rows.ids.width else "the series"

    def _refuse_typos(self) -> None:
        whole = self.whole
        typo = whole.typo if whole else suspected_typo(self.rows.times, self.entry_steps, self.calendar, self.options)
        if typo and (self.zeros or ((self.firsts < typo.step) & (self.lasts >= typo.step)).any()):
            raise InputError(typo.message)

    def _settle_spans(self) -> None:
        rows, label = self.rows, self.calendar.label
        own_firsts, own_lasts = self.firsts, self.lasts
        if rows.unfilled is not None and not rows.unfilled.all():
            self.kept = ~rows.unfilled
            self.firsts = np.minimum(spans(rows.series[self.kept], rows.count, self.steps[self.kept])[0], self.lasts)
        if self.options.every and self.options.agg:
            self._trim_incomplete()
        end = self.whole.last if self.whole else int(self.lasts.max())
        if self.options.gaps == "zero":
            self.lasts = np.full(rows.count, end)
        self.known_until = self.lasts
        if self.options.origin:
            self._end_at(end if self.origin is None else self.origin)
        elif not self.is_update:
            tail = f"before the table's last period, {label(end)}."
            self._note(self.lasts < end, self.lasts, lambda step: f"Ends at {label(step)}, {tail}")
        highs = np.minimum(self.lasts, self.known_until)
        if (self.firsts > own_firsts).any() or (highs < own_lasts).any():
            inside = (self.steps >= self.firsts[rows.series]) & (self.steps <= highs[rows.series])
            self.kept = inside if self.kept is None else self.kept & inside
        self.empty = self.firsts > highs
        self.firsts = np.minimum(self.firsts, self.lasts)  # a series with nothing left keeps one missing value

    def _trim_incomplete(self) -> None:
        label, cadence = self.calendar.label, self.whole.cadence if self.whole else None
        cover = coverage(self.rows, self.calendar, self.options.gaps == "zero", cadence)
        late, early = self.firsts < cover.firsts, self.lasts > cover.lasts
        self._note(late, self.firsts, lambda step: f"The incomplete first period, {label(step)}, is left out.")
        self._note(early, self.lasts, lambda step: f"The incomplete last period, {label(step)}, is left out.")
        self.firsts = np.maximum(self.firsts, cover.firsts)
        self.lasts = cover.lasts if cover.transactions and self.zeros else np.minimum(self.lasts, cover.lasts)
        if self.whole.first > self.whole.last if self.whole else (self.firsts > self.lasts).all():
            raise InputError(
                f"The rows cover no complete {self.calendar.name} period. Give --every a shorter one, or supply "
                "more rows."
            )
        self._note(cover.absent > 0, cover.absent, lambda count: f"The readings lack {counted(count, 'row')}.")

    def _end_at(self, origin: int) -> None:
        label, later = self.calendar.label, self.lasts - origin
        if origin < (first := self.whole.first if self.whole else self.firsts.min()):
            raise InputError(f"--origin {label(origin)} comes before the first row, {label(first)}. Give a later one.")
        self._note(later > 0, later, lambda count: f"Left out {counted(count, 'period')} after the origin.")
        self.lasts = np.full(self.rows.count, origin)
        if self.options.gaps == "zero" and not self.options.every:
            self.known_until = self.lasts

    def _offsets(self) -> Ints:
        lengths = self.lasts - self.firsts + 1
        if (total := lengths.sum(dtype=float)) > (limit := max(MAX_SPAN, min(200 * len(self.steps), 25 * MAX_SPAN))):
            longest = int(lengths.argmax())
            raise InputError(
                f"The {len(self.steps):,} rows would spread over {total:,.0f} {self.calendar.name} periods, and the "
                f"limit is {limit:,}: {self._name(longest)} runs from {self.calendar.label(self.firsts[longest])} to "
                f"{self.calendar.label(self.lasts[longest])}. Correct any mistyped date, or use longer periods with "
                "--every."
            )
        return offsets_of(lengths)

    def _refuse_duplicates(self, slots: Ints) -> None:
        """First and last need an order among the rows of a period; the other ways to combine them do not."""
        kept = np.arange(len(self.rows.series)) if self.kept is None else np.flatnonzero(self.kept)
        times, agg = self.rows.times, self.options.agg
        if agg and agg not in ("first", "last"):
            return
        keys = self.rows.series[kept] * len(times.entries) + times.codes[kept] if agg else slots
        order = np.argsort(keys, kind="stable")
        twins = keys[order[1:]] == keys[order[:-1]]
        if agg:
            values = self.rows.values[kept[order]]
            twins &= (values[1:] != values[:-1]) & ~np.isnan(values[1:]) & ~np.isnan(values[:-1])
        if not twins.any():
            return
        one, other = (int(kept[order[twins.argmax() + shift]]) for shift in (0, 1))
        when = self.calendar.label(self.entry_steps[times.codes[one]])
        cure = (
            "Remove one, or choose another --agg"
            if agg
            else "Remove one, combine them with --agg sum or --agg mean, or tell them apart with --id"
        )
        ignored = [remark for remark in self.rows.remarks if remark.startswith("ignored ")]
        if ignored and not agg and not self.options.every and 2 * twins.sum() >= len(keys):
            cure = (
                f"Most periods have several, and the reader {ignored[0]}. If that is part of the time, name it day, "
                "week, month or period; if it tells series apart, add it to --id. Only if the rows are parts of one "
                "value, combine them with --agg"
            )
        lines = [times.place(row).partition(",")[0].lower() for row in (one, other)]
        raise InputError(
            f"There is more than one row for {self._name(self.rows.series[one])} at {when} ({' and '.join(lines)}). "
            f"{cure}."
        )

    def _note_blanks(self, batch: Batch, present: Bools, kept: Bools | slice) -> None:
        if (blank := np.isnan(self.rows.values[kept])).any():
            counts = np.bincount(self.rows.series[kept][blank], minlength=len(batch))
            self._note(
                counts > 0, counts, lambda count: f"{counted(count, 'value')} {'is' if count == 1 else 'are'} missing."
            )
        if (
            batch.regressor_names
            and (unknown := np.isnan(batch.regressors).any(axis=1) & ~np.isnan(batch.values)).any()
        ):
            counts = batch.count(unknown)
            self._note(counts > 0, counts, lambda count: f"A regressor is missing in {counted(count, 'period')}.")

    def _settle_gaps(self, batch: Batch, present: Bools) -> None:
        # Slots that only reach the origin are neither zeros nor signs of sparse records.
        beyond = np.where(self.empty, batch.lengths, np.maximum(self.lasts - self.known_until, 0))
        self._note(self.empty, beyond, lambda _: "None of its rows is left.")
        self._note(
            (beyond > 0) & ~self.empty, beyond, lambda count: f"Ends {counted(count, 'period')} before the origin."
        )
        gaps = ~present
        gaps[positions(batch.offsets[1:] - beyond, beyond)] = False
        absent = batch.count(gaps)
        if not absent.any():
            return
        if not self.options.gaps and not self.zeros and not self.is_update:
            self._refuse_other_frequencies(batch, present)
            if self.options.agg in (None, "sum", "count"):
                self._ask_about_zeros(batch, gaps, self.rows.unfilled is not None and self.rows.typed)
        if self.zeros and batch.regressor_names:
            raise InputError(
                f"{counted(int(absent.sum()), 'period')} without a row would count as zero, but their regressors "
                "are unknown. Add those rows, leave out --regressors, or use --gaps missing."
            )
        if self.zeros:
            batch.values[gaps] = 0
        meaning = "zero" if self.zeros else "missing"
        self._note(absent > 0, absent, lambda count: f"{counted(count, 'period')} without a row: taken as {meaning}.")

    def _blanks_are_zeros(self, batch: Batch) -> bool:
        """In a file with a row for every period, only blanks can be the periods without a sale. If so, fill them."""
        blank = np.isnan(batch.values)
        if not blank.any() or self.options.every or self.options.gaps == "missing":
            return False
        blank[positions(batch.offsets[:-1], batch.leading_gaps())] = False
        if not self.options.gaps:
            self._ask_about_zeros(batch, blank, cells=False)
        if not self.options.gaps or not may_lack_zeros(batch, blank, cells=False, has_zero=False).any():
            return False
        batch.values[blank] = 0
        counts = batch.count(blank)
        self._note(counts > 0, counts, lambda count: f"{counted(count, 'blank')}: taken as zero.")
        return True

    def _note_codes(self) -> None:
        for series, code, count in self.rows.codes:
            note = f"{code:g} is taken for a code that means missing, in {counted(count, 'row')}."
            self.notes[series] = f"{self.notes[series]} {note}".strip()

    def _ask_about_zeros(self, batch: Batch, absent: Bools, cells: bool) -> None:
        """Sales records leave out the periods without a sale, and the mean of the others is far too high."""
        if (suspect := may_lack_zeros(batch, absent, cells, bool(self.whole and self.whole.has_zero))).any():
            series = int(suspect.argmax())
            raise InputError(
                f"These look like sales records that leave out their zeros: {self._name(series)} is never zero, and "
                f"has no value for {batch.count(absent)[series]:,} of its {batch.lengths[series]:,} periods. "
                "Add --gaps zero if nothing was sold then, or --gaps missing if those values are unknown."
            )

    def _refuse_other_frequencies(self, batch: Batch, present: Bools) -> None:
        """A quarterly series among monthly ones is not a monthly one with gaps."""
        counts = batch.count(present)
        if not ((counts >= 5) & (3 * counts <= 2 * batch.lengths)).any():
            return
        jumps = np.diff(np.flatnonzero(present), append=0).astype(np.float64)
        bounds = offsets_of(counts)
        jumps[bounds[1:] - 1] = np.nan
        least, most = (
            operation.reduceat(jumps, np.minimum(bounds[:-1], len(jumps) - 1)) for operation in (np.fmin, np.fmax)
        )
        if (other := (counts >= 5) & (least > 1) & (most <= 1.15 * least)).any():
            series = int(other.argmax())
            raise InputError(
                f"The table is {self.calendar.name}, but {self._name(series)} has a row only every {least[series]:.0f} "
                "periods. Forecast each frequency from a table of its own, bring all to one with --every and --agg, "
                "or add --gaps missing."
            )
