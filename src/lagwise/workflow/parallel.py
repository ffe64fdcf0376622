"""Working through a panel in chunks, on threads or any executor, with progress and a prompt Ctrl-C."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np

from lagwise.arrays import Ints
from lagwise.data.formats.dask_frames import is_dask_client
from lagwise.errors import InputError, whole_number
from lagwise.forking import require_polars_threads
from lagwise.machine import available_cores
from lagwise.progress import Progress

Result = TypeVar("Result")

CHUNK_SECONDS = 0.2  # kernels cannot be interrupted, so chunks are sized to take about this long
FIRST_CHUNK_VALUES = 2000
LARGEST_CHUNK_VALUES = 2_000_000


def worker_count(threads: int | None, executor: Any = None) -> int:
    """How many chunks to have under way. A Dask thread gets two, so that one travels while the other is worked on."""
    if threads is not None:
        return whole_number("threads", threads, 1, 4096)
    return max(2 * sum(executor.nthreads().values()), 2) if is_dask_client(executor) else available_cores()


@contextmanager
def working_pool(workers: int, executor: Any = None) -> Iterator[Executor]:
    """The caller's executor, or threads that are not waited for, since a running kernel cannot be interrupted."""
    if executor is not None:
        if not hasattr(executor, "submit"):
            raise InputError(
                f"executor must be a concurrent.futures.Executor or a Dask client, but it is {executor!r}."
            )
        yield executor.get_executor(pure=False) if is_dask_client(executor) else executor
        return
    pool = ThreadPoolExecutor(workers, "lagwise")
    try:
        yield pool
    finally:
        pool.shutdown(wait=False)


def map_chunks(
    function: Callable[..., Result],
    arguments: Callable[[Ints], tuple[Any, ...]],
    sizes: Ints,
    *,
    whole: bool = False,
    threads: int | None = None,
    executor: Executor | None = None,
    on_progress: Callable[[float], None] | None = None,
    keep: Callable[[slice, Result], Result] = lambda series, result: result,
) -> list[Result]:
    """`function(*arguments(series))` for consecutive runs of series, in order. `whole` makes one run of them all.

    `sizes` is each series' share of the work. With an executor, `threads` is how many chunks it holds at once.
    `on_progress` is told what share of the series each finished chunk had. `keep` is given each result as it
    comes, and returns what to keep of it.
    """
    require_polars_threads()
    workers = worker_count(threads, executor)
    edges = np.concatenate([[0], np.cumsum(np.maximum(sizes, 1))])
    results: dict[int, Result] = {}
    running: dict[Future[tuple[Result, float]], tuple[int, int]] = {}
    start, budget = 0, float(edges[-1] if whole else FIRST_CHUNK_VALUES)
    try:
        with working_pool(workers, executor) as pool, Progress(len(sizes), "series") as progress:
            while start < len(sizes) or running:
                while start < len(sizes) and len(running) < workers:
                    fair_share = (edges[-1] - edges[start]) / workers  # so that no worker idles at the end
                    room = budget if whole else min(budget, max(fair_share, budget / 4))
                    stop = max(int(np.searchsorted(edges, edges[start] + room, "right")) - 1, start + 1)
                    task = partial(_timed, function, *arguments(np.arange(start, stop)))  # which Dask leaves whole
                    running[pool.submit(task)] = start, stop
                    start = stop
                for future in wait(running, timeout=0.1, return_when=FIRST_COMPLETED).done:
                    first, stop = running.pop(future)
                    result, seconds = future.result()
                    results[first] = keep(slice(first, stop), result)
                    growth = min(CHUNK_SECONDS / max(seconds, 1e-9), 16)
                    budget = min(growth * (edges[stop] - edges[first]), LARGEST_CHUNK_VALUES)
                    progress.advance(stop - first)
                    if on_progress:
                        on_progress((stop - first) / len(sizes))
    finally:
        for future in running:
            future.cancel()
    return [results[first] for first in sorted(results)]


def _timed(function: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    began = time.perf_counter()
    return function(*arguments), time.perf_counter() - began
