import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from filelock import FileLock
from polars.testing import assert_frame_equal
from scale_support import by_month, shrink, uneven_panel, with_regressor
from support import panel_frame, seasonal_series

import lagwise as lw
from lagwise.cli.main import run
from lagwise.data.formats.parquet import Piece
from lagwise.data.options import ReadOptions
from lagwise.data.reading.read import load_panel
from lagwise.workflow.scale import streaming
from lagwise.workflow.scale.checkpoints import Checkpoints


@pytest.fixture(autouse=True)
def saves(monkeypatch):
    """The batches that have been saved."""
    shrink(monkeypatch)
    saved, save = [], Checkpoints.save
    monkeypatch.setattr(Checkpoints, "save", lambda self, batch, part: (save(self, batch, part), saved.append(batch)))
    return saved


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.parquet"


@pytest.fixture
def same(tmp_path, out, saves):
    """Checks that a table, or the files that hold it, gives in several batches what it gives in memory."""

    def check(rows, source=None, model="mean", **settings):
        if source is None:
            rows.write_parquet(source := tmp_path / "in.parquet", row_group_size=700)
        expected = lw.forecast(rows, 3, model, **settings)
        saves.clear()
        written = lw.forecast(source, 3, model, out=out, **settings)
        assert len(saves) > 2
        assert_frame_equal(pl.read_parquet(written.path), expected, check_exact=True)
        reading = {name: value for name, value in settings.items() if name in ReadOptions.__dataclass_fields__}
        assert written.found == load_panel(rows, ReadOptions(**reading)).found
        assert (written.rows, written.failed * 3) == (expected.height, expected["forecast"].null_count())
        assert not list(tmp_path.glob(".*"))
        return expected

    return check


def test_totals_by_period_bounds_and_exclusions_go_through_in_batches(tmp_path, out, saves):
    rows = panel_frame({f"s{i}": seasonal_series(40 + i % 5, seed=i) for i in range(90)})
    rows.write_parquet(tmp_path / "in.parquet", row_group_size=700)
    settings = {"per": "1q", "quantiles": 0.9, "bounds": (0, 400), "exclude": "2021-03..2021-06"}
    written, expected = (lw.forecast(tmp_path / "in.parquet", 6, **settings, out=target) for target in (out, None))
    assert len(saves) > 2
    assert_frame_equal(pl.read_parquet(out), expected, check_exact=True)
    assert (written.rows, len(written.noted[0])) == (expected.height, 90)


def test_series_split_across_files_are_put_together(same, tmp_path):
    rows = uneven_panel()
    table = same(rows, by_month(rows, tmp_path / "in"), "auto-ets")
    assert "before the table's last period, 2023-12-01" in table["note"][0]
    assert table["forecast"].null_count() == 17 * 3


@pytest.mark.parametrize(
    "settings",
    [
        {"threads": 1},
        {"gaps": "zero", "levels": None},
        {"origin": "last"},
        {"origin": "2021-06-01", "season": 4, "model": "seasonal-naive"},
        {"every": "1y", "agg": "sum"},
        {"every": "1q", "agg": "count", "gaps": "zero"},
    ],
    ids=str,
)
def test_decisions_are_the_whole_tables(same, settings):
    same(uneven_panel(), **settings)


def test_series_that_start_after_the_origin_or_lack_zeros_are_not_refused_for_their_batch(same):
    rows = panel_frame({f"s{i:02}": 1.0 + (np.arange(48) + i) % 5 - (i == 0) for i in range(60)})
    late = (pl.col("unique_id") > "s40") & (pl.col("ds") < date(2022, 1, 1))
    sparse = (pl.col("unique_id") == "s30") & pl.col("ds").dt.month().is_in([2, 3, 7])
    same(rows.filter(~late, ~sparse), origin="2021-10-01")


@pytest.mark.parametrize("agg", ["sum", "count", "last"])
def test_transactions_are_resampled_as_in_the_whole_table(same, agg):
    rng = np.random.default_rng(1)
    times = [datetime(2024, 1, 3, 15) + timedelta(seconds=s) for s in rng.uniform(0, 9e6, 3000).tolist()]
    rows = pl.DataFrame({"shop": rng.choice(list("abcdefghijklmnopqrst"), 3000), "at": times})
    same(rows.with_columns(amount=rng.uniform(1, 9, 3000)), every="1w", agg=agg)


def test_roles_and_spellings_are_settled_once(same):
    """The first batches alone would read 01/02/2020 either way, and have a single region."""
    days = pl.date_range(date(2020, 1, 1), date(2020, 2, 20), eager=True)
    rows = pl.DataFrame({"region": ["east", "west"]}).join(pl.DataFrame({"store_id": range(8, 48)}), how="cross")
    rows = rows.join(days.to_frame("day"), how="cross").filter((pl.col("region") == "west") | (pl.col("day") < days[9]))
    rows = rows.with_columns(
        pl.col("day").dt.to_string("%d/%m/%Y"),
        weather=np.random.default_rng(0).choice(["sun", "rain"], rows.height),
        sales=pl.format("{},5", pl.int_range(pl.len()) % 17),
    )
    assert same(rows).columns[:3] == ["region", "store_id", "day"]


def test_other_time_columns(same):
    rows = uneven_panel()
    same(rows.with_columns(ds=pl.col("ds").rank("dense").cast(pl.Int32)))
    same(rows.with_columns(pl.col("ds").cast(pl.Datetime("ns")).dt.replace_time_zone("Asia/Seoul")))
    same(rows.with_columns(year=pl.col("ds").dt.year(), month=pl.col("ds").dt.month()).drop("ds"))
    same(rows.with_columns(pl.col("unique_id").cast(pl.Categorical)).reverse())


def test_folders_named_for_columns_and_files_of_other_types(same, tmp_path):
    rows = panel_frame({str(i): np.round(seasonal_series(seed=i), i % 2) for i in range(20)})
    rows = rows.with_columns(pl.col("unique_id").cast(pl.Int64))
    for (key,), part in rows.partition_by("unique_id", as_dict=True, include_key=False).items():
        (folder := tmp_path / "in" / f"unique_id={key}").mkdir(parents=True)
        part.cast({"y": pl.Float64 if key % 2 else pl.Int32}).write_parquet(folder / "part-0.parquet")
    (tmp_path / "in" / "_SUCCESS").touch()
    same(rows, tmp_path / "in")
    assert_frame_equal(lw.read(tmp_path / "in"), rows)


def test_ids_of_other_types(same):
    rows, number = uneven_panel(), pl.col("unique_id").rank("dense")
    same(rows.with_columns(unique_id=number / 4))
    same(rows.with_columns(online=number % 2 == 0, unique_id=(number // 2).cast(pl.Date)), id=["online", "unique_id"])


def test_the_row_numbers_that_pandas_saves_are_no_values(out, tmp_path, saves):
    rows = uneven_panel().rename({"unique_id": "product", "ds": "month", "y": "units"})
    rows.to_pandas().to_parquet(source := tmp_path / "in.parquet", index=True)
    lw.forecast(source, 3, "mean", out=out)
    assert saves
    assert_frame_equal(pl.read_parquet(out), lw.forecast(source, 3, "mean"), check_exact=True)


def test_a_pool_of_processes(same):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        same(uneven_panel(), executor=pool)


def test_future_regressors(same, tmp_path):
    rows, future = with_regressor()
    settings = {"model": "arima((1,0,0))", "regressors": "price"}
    assert same(rows, future=future, **settings)["forecast"].null_count() == 13 * 3
    same(rows, future=by_month(future, tmp_path / "future"), **settings)
    future.with_columns(pl.col("ds").dt.to_string("%d/%m/%Y")).write_csv(text := tmp_path / "future.csv")
    same(rows, future=text, **settings)
    common = future.filter(unique_id="s020").drop("unique_id")
    assert not same(rows, future=common, **settings)["forecast"].null_count()


def test_the_input_is_read_a_fixed_number_of_times(out, tmp_path, monkeypatch, saves):
    rows, counted, read = uneven_panel(200), [], Piece.read
    monkeypatch.setattr(Piece, "read", lambda *given: counted.append(len(frame := read(*given))) or frame)
    lw.forecast(by_month(rows, tmp_path / "in"), 3, "naive", out=out)
    assert len(saves) > 25
    assert sum(counted) < 2.5 * rows.height


def test_any_executor_and_any_format(same, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        expected = same(uneven_panel(), executor=pool)
    lw.forecast(tmp_path / "in.parquet", 3, "mean", out=tmp_path / "out.csv")
    assert_frame_equal(pl.read_csv(tmp_path / "out.csv", try_parse_dates=True), expected)


@pytest.mark.parametrize("case", ["joint", "wide", "frame"])
def test_what_cannot_be_split_is_loaded_whole(case, out, tmp_path, saves):
    rows = panel_frame({f"s{i}": seasonal_series(400, seed=i) for i in range(3)})
    rows = rows.pivot("unique_id", index="ds") if case == "wide" else rows
    rows.write_parquet(source := tmp_path / "in.parquet")
    model = "var" if case == "joint" else "mean"
    assert lw.forecast(rows if case == "frame" else source, 3, model, out=out).series == 3
    assert_frame_equal(pl.read_parquet(out), lw.forecast(rows, 3, model), check_exact=True)
    assert not saves


def interrupted(monkeypatch, source, out, **settings):
    """Stop a run in its fifth batch."""
    calls, part = [], streaming._part

    def stopping(*arguments, **workers):
        if len(calls) == 4:
            raise KeyboardInterrupt
        calls.append(1)
        return part(*arguments, **workers)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(streaming, "_part", stopping)
        lw.forecast(source, **{"horizon": 3, "model": "mean", "threads": 1} | settings, out=out)


def test_an_interrupted_run_resumes(out, tmp_path, monkeypatch, saves):
    source = by_month(rows := uneven_panel(), tmp_path / "in")
    out.write_bytes(b"earlier")
    interrupted(monkeypatch, source, out)
    assert out.read_bytes() == b"earlier"
    written = lw.forecast(source, 3, "mean", out=out, threads=2)
    assert sorted(saves) == list(range(len(saves)))
    assert 0 < written.resumed < written.series == 77
    assert_frame_equal(pl.read_parquet(out), lw.forecast(rows, 3, "mean"), check_exact=True)


def test_a_killed_process_resumes(out, tmp_path):
    (rows := uneven_panel()).write_parquet(source := tmp_path / "in.parquet")
    code = f"""
import os, pytest, scale_support, lagwise as lw
from lagwise.workflow.scale.checkpoints import Checkpoints
scale_support.shrink(pytest.MonkeyPatch())
save = Checkpoints.save
Checkpoints.save = lambda self, batch, part: os._exit(9) if batch == 5 else save(self, batch, part)
lw.forecast({str(source)!r}, 3, "mean", out={str(out)!r})"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 9
    assert not out.exists()
    assert lw.forecast(source, 3, "mean", out=out).resumed
    assert_frame_equal(pl.read_parquet(out), lw.forecast(rows, 3, "mean"), check_exact=True)


@pytest.mark.parametrize(
    "change", [{"horizon": 4}, {"model": "naive"}, {"levels": 50}, {"gaps": "zero"}, {"season": 3}, {}], ids=str
)
def test_other_settings_or_input_start_afresh(change, out, tmp_path, monkeypatch):
    (rows := uneven_panel()).write_parquet(source := tmp_path / "in.parquet", compression="uncompressed")
    interrupted(monkeypatch, source, out)
    if not change:  # other values, in a file of the same size and date
        before, rows = source.stat(), rows.with_columns(pl.col("y") * 2)
        rows.write_parquet(source, compression="uncompressed")
        os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    settings = {"horizon": 3, "model": "mean"} | change
    assert not lw.forecast(source, out=out, **settings).resumed
    assert_frame_equal(pl.read_parquet(out), lw.forecast(rows, **settings), check_exact=True)


def test_another_future_starts_afresh(out, tmp_path, monkeypatch):
    rows, future = with_regressor()
    rows.write_parquet(source := tmp_path / "in.parquet")
    settings = {"model": "arima((1,0,0))", "regressors": "price"}
    for second, resumes in ((future, True), (future.with_columns(pl.col("price") + 1), False)):
        interrupted(monkeypatch, source, out, future=future, **settings)
        assert bool(lw.forecast(source, 3, out=out, future=second, **settings).resumed) == resumes


FAULTS = {
    "duplicate": lambda rows: pl.concat([rows, rows[1000]]),
    "blank id": lambda rows: rows.with_columns(rows["unique_id"].clone().scatter(2000, None)),
    "blank date": lambda rows: rows.with_columns(rows["ds"].clone().scatter(2000, None)),
    "typo": lambda rows: rows.with_columns(rows["ds"].clone().scatter(2000, date(2202, 1, 1))),
    "stray": lambda rows: rows.with_columns(rows["ds"].clone().scatter(2000, date(2021, 1, 17))),
    "nothing to forecast": lambda rows: rows.with_columns(y=np.inf),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_input_is_refused_in_the_same_words(fault, out, tmp_path):
    FAULTS[fault](uneven_panel()).write_parquet(source := tmp_path / "in.parquet")
    with pytest.raises(lw.InputError) as whole:
        lw.forecast(source, 3, "mean")
    with pytest.raises(lw.InputError) as batched:
        lw.forecast(source, 3, "mean", out=out)
    assert str(batched.value) == str(whole.value)
    assert not out.exists()


def test_refusals_of_files(out, tmp_path, monkeypatch):
    source = by_month(rows := uneven_panel(), tmp_path / "in")

    def refused(words, data=source, **settings):
        with pytest.raises(lw.InputError, match=words):
            lw.forecast(data, 3, "mean", **{"out": out} | settings)
        assert not out.exists()

    refused("lies in the input folder", out=source / "out.parquet")
    refused("none were named", future=rows)
    (empty := tmp_path / "empty").mkdir()
    refused("has no .parquet files", empty)
    rows.clear().write_parquet(empty / "none.parquet")
    refused("no rows of data", empty)
    (home := tmp_path / ".out.parquet.batches").mkdir()
    with FileLock(home / "lock"):
        refused("Another run is writing")
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", lambda *_: (source / "0.parquet").touch())
        refused("changed during the run")
    rows.drop("y").write_parquet(odd := source / "odd.parquet")
    refused("odd.parquet has the columns")
    rows.cast({"y": pl.String}).write_parquet(odd)
    refused("The column y holds String")
    odd.write_bytes(odd.read_bytes()[:100])
    refused("Cannot read the Parquet file .*odd.parquet")


def test_the_command_says_what_it_does_in_memory(out, tmp_path, capsys, saves):
    source = by_month(rows := uneven_panel(), tmp_path / "in")
    rows.write_csv(text := tmp_path / "in.csv")
    said = []
    for file in (text, source):
        assert run(["forecast", str(file), "--horizon", "3", "--model", "mean", "--out", str(out)]) == 3
        said.append(capsys.readouterr().err)
    assert saves
    assert said[0] == said[1]
