"""Updates of stores whose periods combine several rows. The oracle is one reading of all the rows."""

from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal
from support import HERE

import lagwise as lw

MONDAY = date(2024, 1, 1)
WEEKS = {"every": "1w", "agg": "sum"}


def days(first, stop, names="ab"):
    """Readings: one row a day for each series."""
    rows = [
        (name, MONDAY + timedelta(day), float(90 + day * 7 % 31 + ord(name)))
        for name in names
        for day in range(first, stop)
    ]
    return table(rows)


def table(rows):
    return pl.DataFrame(rows, ["id", "day", "y"], orient="row").with_columns(pl.col("y").cast(pl.Float64))


def sales(first, stop):
    """Transactions: two to four a day, with nothing but the day to tell them apart."""
    return table(
        [("a", MONDAY + timedelta(day), 5 + (day + k) % 9) for day in range(first, stop) for k in range(2 + day % 3)]
    )


def history(fits):
    batch = fits.panel.batch
    return {
        name: (
            batch.starts[i],
            batch.series(i).tolist(),
            batch.regressors[batch.offsets[i] : batch.offsets[i + 1]].tolist(),
        )
        for i, name in enumerate(fits)
    }


def assert_as_read_at_once(fits, rows, **options):
    np.testing.assert_equal(history(fits), history(lw.fit(rows, lw.Naive(), **options)))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fits.lagwise"


def refused(path, rows, cause, **options):
    before = path.read_bytes()
    with pytest.raises(lw.InputError, match=cause):
        lw.update(path, rows, **options)
    assert path.read_bytes() == before


def test_a_day_each_night_gives_the_weeks_that_polars_sums(path):
    lw.fit(days(0, 73), lw.Naive(), **WEEKS).save(path)
    for day in range(73, 85):
        lw.update(path, days(day, day + 1))
        once = path.read_bytes()
        assert "2 values already there" in str(lw.update(path, days(day, day + 1)).changes)
        assert path.read_bytes() == once
    weeks = days(0, 84, "a").group_by_dynamic("day", every="1w").agg(pl.sum("y"))
    assert_array_equal(lw.load(path)["a"].y, weeks["y"])
    assert_frame_equal(
        lw.load(path).forecast(2).drop("lo_80", "hi_80", "lo_95", "hi_95", "note"),
        lw.forecast(days(0, 85), 2, lw.Naive(), None, **WEEKS).drop("note"),
    )


def test_overlapping_exports_and_the_first_file_again_count_once(path):
    lw.fit(days(3, 150), lw.Naive(), **WEEKS).save(path)
    for rows in (days(140, 160), days(30, 170), days(3, 150), days(165, 166)):
        lw.update(path, rows)
    assert_as_read_at_once(lw.load(path), days(3, 170), **WEEKS)


def test_a_late_transaction_is_added_or_refused_with_the_option_that_settles_it(path):
    months, rows = {"every": "1mo", "agg": "sum"}, sales(0, 425).filter(pl.col("day") != date(2024, 10, 9))
    lw.fit(rows, lw.Naive(), **months).save(path)
    unseen_day = table([("a", date(2024, 10, 9), 10)])
    assert_as_read_at_once(lw.update(path, unseen_day), rows := pl.concat([rows, unseen_day]), **months)
    for day, cause in ((date(2024, 10, 15), "cannot tell a late row"), (date(2024, 2, 15), "keeps only the sum")):
        late = table([("a", day, 10)])
        refused(path, late, f"Row 0.*{cause}.*--late add")
        for _ in range(2):
            lw.update(path, late, late="add")
        assert_as_read_at_once(lw.load(path), rows := pl.concat([rows, late]), **months)


def test_a_late_sale_that_equals_a_stored_one_is_not_taken_for_a_resend():
    rows = pl.concat([sales(0, 140), table([("b", MONDAY + timedelta(day), 1) for day in range(0, 140, 11)])])
    fits = lw.fit(rows, lw.Naive(), **WEEKS)
    for day in (22, 121):
        late = table([("b", MONDAY + timedelta(day), 1)])
        with pytest.raises(lw.InputError, match="--late add"):
            fits.update(late)
        assert_as_read_at_once(fits.update(late, late="add"), pl.concat([rows, late]), **WEEKS)


def test_an_export_without_a_cancelled_sale_removes_it_only_when_told():
    rows = pl.concat([sales(0, 140), table([("b", MONDAY + timedelta(day), 1) for day in range(0, 140, 11)])])
    fits, left = lw.fit(rows, lw.Naive(), **WEEKS), rows.remove(id="b", day=MONDAY + timedelta(121))
    export = left.filter(pl.col("day") >= MONDAY + timedelta(105))
    with pytest.raises(lw.InputError, match="lacks 1 among them, the first for b at 2024-05-01"):
        fits.update(export)
    assert_as_read_at_once(fits.update(export, late="replace"), left, **WEEKS)


def test_rows_without_a_value_are_counted():
    counts = {"every": "1w", "agg": "count"}
    fits = lw.fit(sales(0, 73).drop("y"), lw.Naive(), **counts).update(sales(73, 80).drop("y"))
    assert_as_read_at_once(fits, sales(0, 80).drop("y"), **counts)


def test_one_row_never_replaces_a_period_whose_rows_are_gone(path):
    lw.fit(days(0, 140), lw.Naive(), **WEEKS).save(path)
    for late in (None, "replace"):
        refused(path, days(9, 10, "a"), "Send all of that period's rows", late=late)
    week = days(7, 14, "a").with_columns(y=1.0)
    assert lw.update(path, week)["a"].y[1] == 7


def test_a_corrected_reading_needs_no_option_in_an_export_or_an_open_period():
    fits = lw.fit(days(0, 73), lw.Naive(), **WEEKS)
    doubled = days(0, 77).with_columns(y=pl.col("y") * (1 + (pl.col("day") == MONDAY + timedelta(71))))
    assert_as_read_at_once(
        fits.update(doubled.filter(day=MONDAY + timedelta(71))).update(days(73, 77)), doubled, **WEEKS
    )
    corrected = days(60, 63).with_columns(y=1.0)
    assert_as_read_at_once(fits.update(corrected), pl.concat([days(0, 60), corrected, days(63, 73)]), **WEEKS)
    with pytest.raises(lw.InputError, match="--late replace"):
        fits.update(corrected[:1])


def test_duplicates_without_longer_periods_are_not_replaced_by_a_late_one():
    fits, late = lw.fit(sales(0, 40), lw.Naive(), agg="sum"), table([("a", MONDAY + timedelta(38), 100)])
    with pytest.raises(lw.InputError, match="--late add"):
        fits.update(late)
    assert_as_read_at_once(
        fits.update(late, late="add").update(sales(40, 43)), pl.concat([sales(0, 43), late]), agg="sum"
    )


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_hours_become_days_across_a_clock_change_with_their_regressors(path, zone):
    hours = pl.datetime_range(datetime(2024, 10, 10), datetime(2024, 10, 30), "1h", time_zone=zone, eager=True)
    rows = pl.DataFrame({"when": hours, "y": np.arange(len(hours)) % 17, "price": np.arange(len(hours)) % 5})
    options = {"every": "1d", "agg": "mean", "regressors": "price"}
    lw.fit(rows[:370], lw.ARIMA((0, 0, 0)), **options).save(path)
    for first in range(370, len(rows), 19):
        lw.update(path, rows[first - 2 : first + 19], level=None)
    np.testing.assert_equal(history(lw.load(path)), history(lw.fit(rows, lw.ARIMA((0, 0, 0)), **options)))


def test_a_released_store_asks_once_for_the_rows_of_its_open_period(path):
    path.write_bytes((HERE / "stores/version-1/naive.lagwise").read_bytes())
    options, new = {"every": "1mo", "agg": "sum"}, days(0, 62).rename({"day": "month"})
    refused(
        path, new.filter(pl.col("month").dt.day() == 20, pl.col("month").dt.month() == 1), "Send them too", **options
    )
    for first, last in ((1, 1), (2, 2), (3, 29), (30, 30), (31, 31), (32, 33)):
        lw.update(path, new.filter(pl.col("month").dt.ordinal_day().is_between(first, last)), **options)
    assert lw.load(path)["a"].y[48:].tolist() == [days(0, 31, "a")["y"].sum()]


class Nights:
    """A source of rows, and a store that is sent them in every way. `rows` is what the store should have counted."""

    def __init__(self, seed, path):
        self.rng, self.path = np.random.default_rng(seed), path
        self.kind = ("readings", "dated sales", "timed sales")[seed % 3]
        self.options = {
            "every": self.choice(["1w", "1w", "1w-sun", "1mo", None if self.kind == "dated sales" else "1w"]),
            "agg": self.choice(["sum", "sum", "sum", "mean", "max", "median", "count"]),
            "gaps": self.choice([None, None, "zero", "missing"]),
            "id": "id",
            "value": "y",
        }
        self.names, self.today, self.sent = ["a", "b"], int(self.rng.integers(4)), []
        self.rows = self.advance(int(self.rng.integers(95, 130)))
        lw.fit(table(self.rows), lw.Naive(), **self.options).save(path)

    def choice(self, items):
        return items[self.rng.integers(len(items))]

    def row(self, name, day):
        clock = int(self.rng.integers(86_400)) if self.kind == "timed sales" else 0
        return name, datetime(2024, 1, 1) + timedelta(day, clock), int(self.rng.integers(1, 10**6))

    def advance(self, count):
        most = 1 if self.kind == "readings" else 4
        span = range(self.today, self.today + count)
        self.today += count
        return [self.row(name, day) for day in span for name in self.names for _ in range(self.rng.integers(most) + 1)]

    def send(self, rows, result, cure=None, may_refuse=True):
        """An update ends in `result`, or is refused and leaves the store; then it is tried with the `cure`."""
        for late in dict.fromkeys([None, cure]):
            before = self.path.read_bytes()
            try:
                lw.update(self.path, table(rows), late=late, level=None)
            except lw.InputError:
                assert may_refuse
                assert self.path.read_bytes() == before
            else:
                self.rows = result
                return

    def append(self):
        rows = self.advance(self.choice([1, 1, 1, 2, 9]))
        self.send(rows, self.rows + rows, may_refuse=False)
        self.sent.append(rows)

    def new_series(self):
        self.names.append(f"a{len(self.names)}")
        self.append()

    def resend(self):
        if self.sent and set(rows := self.choice(self.sent)) <= set(self.rows):
            self.send(rows, self.rows)

    def export(self):
        start = datetime(2024, 1, 1) + timedelta(self.today - self.choice([3, 10, 80, 200]))
        rows = self.rows + self.advance(1)
        self.send([row for row in rows if row[1] >= start], rows, may_refuse=False)

    def revise(self):
        name, time, _ = self.choice(self.rows[-self.choice([5, 50, 5000]) :])
        others = [row for row in self.rows if row[:2] != (name, time)]
        rows = [(name, time, int(self.rng.integers(1, 10**6))) for _ in range(len(self.rows) - len(others))]
        if self.options["agg"] in ("sum", "mean"):  # the others may not show that a total has to change
            self.send(rows, others + rows, cure="replace")

    def late_row(self):
        if self.kind != "readings" and self.options["agg"] != "median":
            row = self.row(self.choice(["a", "b"]), self.today - 1 - self.choice([0, 3, 20, 55]))
            self.send([row], [*self.rows, row], cure="add")

    def undo_and_repeat(self):
        before, rows = self.path.read_bytes(), self.advance(1)
        lw.update(self.path, table(rows).with_columns(y=-1.0))
        lw.undo(self.path)
        assert self.path.read_bytes() == before
        self.send(rows, self.rows + rows, may_refuse=False)

    def reload(self):
        before = self.path.read_bytes()
        lw.load(self.path).save(self.path)
        assert self.path.read_bytes() == before


def live_through(seed):
    with TemporaryDirectory() as folder:
        nights = Nights(seed, Path(folder) / "fits.lagwise")
        events = ["append"] * 3 + ["new_series", "resend", "export", "revise", "late_row", "undo_and_repeat", "reload"]
        for _ in range(14):
            getattr(nights, nights.choice(events))()
            assert_as_read_at_once(lw.load(nights.path), table(nights.rows), **nights.options)


@pytest.mark.parametrize("seed", range(18))
def test_any_nights_end_in_the_history_of_all_their_rows_or_are_refused(seed):
    live_through(seed)
