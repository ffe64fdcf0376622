"""Forecasting into a file. A large table goes through in batches, and an interrupted run resumes."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Texts
from lagwise.data.cells.distinct import distinct
from lagwise.data.formats.dask_frames import is_dask_frame
from lagwise.data.formats.parquet import ParquetFiles, is_parquet
from lagwise.data.formats.pieces import OnePiece, Pieces
from lagwise.data.formats.spark_frames import is_spark_frame
from lagwise.data.panel import Panel
from lagwise.data.reading import buckets as bucketing
from lagwise.data.reading.buckets import Buckets, Parcel
from lagwise.data.reading.read import Extent, found_line
from lagwise.data.write import check_target, write_parts, write_table
from lagwise.errors import InputError
from lagwise.progress import Progress
from lagwise.workflow.cluster.reading import client_of, cluster_pieces
from lagwise.workflow.cluster.shuffles import Shuffle, on_dask, spill, spilled_parcels
from lagwise.workflow.job import Job
from lagwise.workflow.outcome import Outcome
from lagwise.workflow.parallel import worker_count, working_pool
from lagwise.workflow.pipeline import require_some, run, scenarios_in
from lagwise.workflow.scale.bucketed import no_rows, plan_shuffle, run_bucket
from lagwise.workflow.scale.checkpoints import Checkpoints, Facts, as_part, checkpoints_for

MOST_OPEN = 6  # pieces or batches in memory at once
WORKBOOK_ROWS = 20_000_000  # of input that is read whole, so that a workbook can show its history too


@dataclass(frozen=True)
class Written:
    """What `lagwise.forecast` wrote to `out`."""

    path: Path
    rows: int
    series: int
    failed: int  # series without a forecast
    resumed: int  # series that an earlier, interrupted run had finished
    found: str  # the line that says what was found
    noted: tuple[Panel, Texts, Bools] = field(repr=False, compare=False)  # for naming the series that have notes


def forecast_to_file(
    job: Job, data: Any, future: Any, out: Any, threads: int | None = None, executor: Any = None
) -> Written:
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out must be the name of a file, but it is {out!r}.")
    if is_spark_frame(data) or is_dask_frame(data):
        raise InputError(
            "A Dask or Spark frame gives one out, which writes itself. Leave out out=, and call .to_parquet(...) or "
            ".write.parquet(...) on the result."
        )
    check_target(out, [data, *scenarios_in(future).values(), *job.knowledge.files])
    target, readers = Path(out).expanduser().resolve(), min(worker_count(threads), MOST_OPEN)
    pieces = cluster_pieces(data, executor)
    if pieces is None and is_parquet(data):
        files = ParquetFiles(data, partial(_map_in_threads, readers))
        least = WORKBOOK_ROWS if target.suffix.lower() == ".xlsx" else bucketing.LEAST_ROWS
        pieces = files if files.height > least else None
    shuffle = plan_shuffle(job, pieces, future) if pieces else None
    if shuffle is None:
        return _write_whole(run(job, data, future, threads=threads, executor=executor), target)
    with checkpoints_for(target, *_identity(job, shuffle)) as saved:
        resumed = saved.finished()
        shuffle = shuffle._replace(buckets=replace(shuffle.buckets, skipped=resumed))
        if shuffle.buckets.wanted and client_of(executor):
            _run_on_dask(job, shuffle, saved, executor)
        elif shuffle.buckets.wanted:
            _run_here(job, shuffle, saved, threads, executor)
        _refuse_changes(shuffle)
        written = _summary(job, shuffle.buckets, saved, target)
        if written.failed < written.series:
            write_parts([saved.path(batch) for batch in range(len(shuffle.buckets))], target)
        reason = saved.facts(0).first_note
    if written.failed == written.series:
        require_some(written.noted[0], written.noted[2], np.array([reason], object))
    return written


def _write_whole(outcome: Outcome, target: Path) -> Written:
    panel, failed = outcome.panel, outcome.forecasts.failed
    table = outcome.table()
    write_table(table, target, outcome.sheets)
    return Written(target, table.height, len(panel), int(failed.sum()), 0, panel.found, (panel, outcome.notes, failed))


def _identity(job: Job, shuffle: Shuffle) -> tuple[Any, ...]:
    """All that the batches depend on."""
    common = shuffle.buckets.common_future
    tables = _stamp(shuffle.history), _stamp(shuffle.future), common is None or _digest(common)
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))  # a version number misses an upgrade from git
    code = sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
    software = code, pl.__version__, np.__version__, type(job.model).__module__
    return job, tables, _digest(shuffle.buckets.edges), software


def _stamp(pieces: Pieces | None) -> Any:
    if isinstance(pieces, ParquetFiles):
        return pieces.stamp
    return (_digest(pieces.frame), pieces.decimal) if isinstance(pieces, OnePiece) else None


def _digest(frame: pl.DataFrame) -> str:
    return sha256(repr(frame.schema).encode() + frame.hash_rows().to_numpy().tobytes()).hexdigest()


def _refuse_changes(shuffle: Shuffle) -> None:
    for pieces in (shuffle.history, shuffle.future):
        if isinstance(pieces, ParquetFiles) and pieces.current_stamp() != pieces.stamp:
            raise InputError(f"{pieces.root} changed during the run. Run again once it has been written.")


def _map_in_threads(threads: int, function: Callable[[Any], Any], items: list[Any]) -> Iterator[Any]:
    with _abandoned_on_error(threads) as pool, Progress(len(items), "pieces read") as progress:
        for result in pool.map(function, items):
            progress.advance()
            yield result


@contextmanager
def _abandoned_on_error(threads: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(threads, "lagwise-files")
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _part(job: Job, buckets: Buckets, parcels: Iterable[Parcel], **workers: Any) -> bytes:
    outcome = run_bucket(job, buckets, parcels, **workers)
    panel, forecasts = outcome.panel, outcome.forecasts
    table = outcome.table()
    has_notes = table[:, -1].null_count() < table.height
    failed = int(forecasts.failed.sum())
    return as_part(table, Facts(Extent.of(panel.batch), table.height, failed, has_notes, forecasts.notes[0]))


def _run_here(job: Job, shuffle: Shuffle, saved: Checkpoints, threads: int | None, executor: Any) -> None:
    """A few batches are open at once and share one pool, which models one while another is read or written."""
    buckets, files, workers = shuffle.buckets, spill(shuffle, saved.scratch), worker_count(threads)
    stopped, lock = threading.Event(), threading.Lock()

    def advance(share: float) -> None:
        if stopped.is_set():
            raise CancelledError
        with lock:
            progress.advance(round(share * rows))

    def run_batch(batch: int) -> None:
        parcels = spilled_parcels(files, batch)
        part = _part(job, buckets, parcels, threads=workers, executor=pool, on_progress=advance)
        with lock:
            if not stopped.is_set():
                saved.save(batch, part)

    rows, open_batches = buckets.height / len(buckets), min(workers, 2 + workers // 4, MOST_OPEN)
    with (
        working_pool(workers, executor) as pool,
        _abandoned_on_error(open_batches) as lanes,
        Progress(round(rows * len(buckets.wanted)), "rows") as progress,
    ):
        try:
            for done in as_completed([lanes.submit(run_batch, batch) for batch in buckets.wanted]):
                done.result()
        finally:
            with lock:
                stopped.set()


def _run_on_dask(job: Job, shuffle: Shuffle, saved: Checkpoints, client: Any) -> None:
    """The parts come back here, so the workers need not see the output's folder."""
    import distributed

    buckets = shuffle.buckets
    tasks = on_dask(shuffle, partial(_numbered_part, job, buckets))
    with Progress(len(tasks), "batches") as progress:
        futures = client.compute(tasks)
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                saved.save(*future.result())
                future.release()
                progress.advance()
        finally:
            client.cancel(futures)


def _numbered_part(job: Job, buckets: Buckets, parcels: list[Parcel]) -> tuple[int, bytes]:
    return parcels[0].bucket, _part(job, buckets, parcels)


def _summary(job: Job, buckets: Buckets, saved: Checkpoints, target: Path) -> Written:
    facts, survey = [saved.facts(batch) for batch in range(len(buckets))], buckets.survey
    extent, failed = Extent.total(part.extent for part in facts), sum(part.failed for part in facts)
    resumed = sum(facts[batch].extent.series for batch in buckets.skipped)
    parts = [saved.path(batch) for batch, part in enumerate(facts) if part.has_notes]
    noted = _noted(job, buckets, parts)
    found = found_line(noted[0], extent, survey.remarks)
    return Written(target, sum(part.rows for part in facts), extent.series, failed, resumed, found, noted)


def _noted(job: Job, buckets: Buckets, parts: list[Path]) -> tuple[Panel, Texts, Bools]:
    """The series that have notes, those notes, and which of the series failed."""
    empty, ids = no_rows(job, buckets), buckets.survey.roles.ids
    point, note = empty.columns[len(ids) + 1], empty.columns[-1]
    scan = pl.scan_parquet(parts, glob=False, hive_partitioning=False) if parts else empty.lazy()
    scan = scan.select(*ids, point, note)
    if job.question.per:  # series then differ in their count of rows
        scan = scan.unique(ids, keep="first", maintain_order=True) if ids else scan.head(1)
    else:
        scan = scan.gather_every(job.question.horizon)
    rows = scan.drop_nulls(note).collect(engine="streaming")
    notes, codes = distinct(rows[note])
    return buckets.survey.outline(rows.select(ids)), notes.to_numpy()[codes], rows[point].is_null().to_numpy()
