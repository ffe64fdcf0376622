"""Working through a panel in chunks, on threads or any executor, with progress and a prompt Ctrl-C."""

import os
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

from lagwise.arrays import Ints
from lagwise.errors import InputError, whole_number
from lagwise.progress import Progress

Result = TypeVar("Result")

CHUNK_SECONDS = 0.2  # kernels cannot be interrupted, so chunks are sized to take about this long
FIRST_CHUNK_VALUES = 2000
LARGEST_CHUNK_VALUES = 2_000_000


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_chunks(
    function: Callable[..., Result],
    arguments: Callable[[Ints], tuple[Any, ...]],
    sizes: Ints,
    *,
    whole: bool = False,
    threads: int | None = None,
    executor: Executor | None = None,
) -> list[Result]:
    """`function(*arguments(series))` for consecutive runs of series, in order. `whole` makes one run of them all.

    `sizes` is each series' share of the work. With an executor, `threads` is how many chunks it holds at once.
    """
    workers = available_cores() if threads is None else whole_number("threads", threads, 1, 4096)
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, but it is {executor!r}.")
    pool = executor or ThreadPoolExecutor(workers, "lagwise")
    edges = np.concatenate([[0], np.cumsum(np.maximum(sizes, 1))])
    results: dict[int, Result] = {}
    running: dict[Future[tuple[Result, float]], tuple[int, int]] = {}
    start, budget = 0, float(edges[-1] if whole else FIRST_CHUNK_VALUES)
    try:
        with Progress(len(sizes), "series") as progress:
            while start < len(sizes) or running:
                while start < len(sizes) and len(running) < workers:
                    fair_share = (edges[-1] - edges[start]) / workers  # so that no worker idles at the end
                    room = budget if whole else min(budget, max(fair_share, budget / 4))
                    stop = max(int(np.searchsorted(edges, edges[start] + room, "right")) - 1, start + 1)
                    running[pool.submit(_timed, function, *arguments(np.arange(start, stop)))] = start, stop
                    start = stop
                for future in wait(running, timeout=0.1, return_when=FIRST_COMPLETED).done:
                    first, stop = running.pop(future)
                    results[first], seconds = future.result()
                    growth = min(CHUNK_SECONDS / max(seconds, 1e-9), 16)
                    budget = min(growth * (edges[stop] - edges[first]), LARGEST_CHUNK_VALUES)
                    progress.advance(stop - first)
    finally:
        for future in running:
            future.cancel()
        if executor is None:
            pool.shutdown(wait=False)
    return [results[first] for first in sorted(results)]


def _timed(function: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    began = time.perf_counter()
    return function(*arguments), time.perf_counter() - began
