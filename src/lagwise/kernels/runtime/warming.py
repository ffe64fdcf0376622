"""Compiling kernels ahead of their first call, on several cores. Numba compiles one at a time, so these are processes.

A helper is this module run as a program. It compiles each job that it reads to the cache, and answers with a line.
"""

import importlib
import inspect
import os
import pkgutil
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numba

import lagwise.kernels
from lagwise.errors import LagwiseError
from lagwise.kernels.runtime.cache import announce_compiling, writable_folder
from lagwise.kernels.runtime.compiler import DECLARED, USES_INTERNALS, own_target, require_compiling, saved_at
from lagwise.kernels.runtime.processors import Target, portable_target
from lagwise.kernels.runtime.signatures import signatures_of
from lagwise.machine import available_cores, container_limit

COMPILER_BYTES = 500_000_000  # that one process may need
MOST_UNASKED = 3  # processes; any more would only wait for the longest kernel
PATIENCE = 120  # seconds, for another program that is compiling the same kernels
_looked_for: set[Any] = set()


class Job(NamedTuple):
    name: str  # of the kernel
    variant: int  # which of its signatures

    @property
    def signature(self) -> tuple[Any, ...]:
        return signatures_of(DECLARED[self.name].py_func)[self.variant]

    def run(self) -> None:
        importlib.import_module(self.name.rpartition(".")[0])
        DECLARED[self.name].compile(self.signature)

    def entry(self, target: Target | None = None) -> Path | None:
        return saved_at(DECLARED[self.name], self.signature, target)


def every_job() -> list[Job]:
    require_compiling()
    for module in pkgutil.walk_packages(lagwise.kernels.__path__, "lagwise.kernels."):
        if ".runtime" not in module.name:
            importlib.import_module(module.name)
    return _jobs(DECLARED.values())


def portable_level() -> Target:
    if not USES_INTERNALS:
        raise LagwiseError(f"Portable kernels cannot be made with Numba {numba.__version__} as it is set up here.")
    if not (target := portable_target(own_target())):
        raise LagwiseError("This processor lacks the instructions of the portable level. Compile on a newer one.")
    return target


def warm(jobs: list[Job], target: Target | None, on_done: Callable[[], None]) -> Path:
    """Compile for `target`, or for this processor. Returns the folder that holds the code."""
    if not (folder := writable_folder()):
        raise LagwiseError("The compiled kernels cannot be saved. Set NUMBA_CACHE_DIR to a folder that is writable.")
    waiting, count = deque(_longest_first(jobs)), min(_room(), len(jobs))
    telling = threading.Lock()

    def tell() -> None:
        with telling:
            on_done()

    with _helpers(count, waiting, target, tell) as helpers:
        for helper in helpers:
            helper.result()
    if USES_INTERNALS and not all(job.entry(target) for job in jobs):
        raise LagwiseError(f"Not all the kernels could be saved in {folder}. Make room there, or set NUMBA_CACHE_DIR.")
    return folder


def compile_together(*kernels: Any) -> None:
    """These are about to be called. If several need compiling, share them out. What fails is compiled at its call."""
    if _looked_for.issuperset(kernels) or not USES_INTERNALS or numba.config.DISABLE_JIT:
        return
    jobs = _jobs(kernel for kernel in kernels if not kernel.signatures)
    if len(_missing(jobs)) > 1 and _can_start_python() and (folder := writable_folder()):
        from filelock import FileLock

        announce_compiling()
        with suppress(OSError, NotImplementedError), FileLock(folder / "compiling.lock", timeout=PATIENCE):
            _share_out(deque(_longest_first(_missing(jobs))))
    _looked_for.update(kernels)


def _share_out(waiting: deque[Job]) -> None:
    mine = _taken(waiting)
    job = next(mine, None)  # the longest, since a helper needs a moment to start
    with _helpers(min(_room() - 1, MOST_UNASKED - 1, len(waiting)), waiting, None, lambda: None):
        while job:
            job.run()
            job = next(mine, None)


@contextmanager
def _helpers(count: int, waiting: deque[Job], *arguments: Any) -> Iterator[list[Future[None]]]:
    """On leaving, each one finishes the job that it has, and takes no other."""
    with ThreadPoolExecutor(max(count, 1)) as pool:
        try:
            yield [pool.submit(_help, waiting, *arguments) for _ in range(count)]
        finally:
            waiting.clear()


def _help(waiting: deque[Job], target: Target | None, on_done: Callable[[], None]) -> None:
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "NUMBA_CACHE_DIR": numba.config.CACHE_DIR}
    if target:
        settings |= {"NUMBA_CPU_NAME": target.cpu, "NUMBA_CPU_FEATURES": target.features}
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True, env=os.environ | settings
    ) as helper:
        assert helper.stdin and helper.stdout
        for job in _taken(waiting):
            print(*job, file=helper.stdin, flush=True)
            said = ""
            while (line := helper.stdout.readline()) != f"{job.name}\n":
                if not line:
                    raise LagwiseError(f"Compiling {job.name} failed. {said}")
                said = line
            on_done()


def _taken(waiting: deque[Job]) -> Iterator[Job]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def _jobs(kernels: Iterable[Any]) -> list[Job]:
    return [
        Job(f"{kernel.__module__}.{kernel.__name__}", variant)
        for kernel in kernels
        for variant in range(len(signatures_of(kernel.py_func)))
    ]


def _missing(jobs: list[Job]) -> list[Job]:
    return [job for job in jobs if not job.entry()]


def _longest_first(jobs: list[Job]) -> list[Job]:
    return sorted(jobs, key=lambda job: -_code_size(DECLARED[job.name].py_func, set()))


def _code_size(function: Any, counted: set[Any]) -> int:
    """With that of all that it calls."""
    if not inspect.isfunction(function) or function in counted:
        return 0
    counted.add(function)
    callees = map(function.__globals__.get, function.__code__.co_names)
    return len(function.__code__.co_code) + sum(_code_size(callee, counted) for callee in callees)


def _room() -> int:
    """For how many compilers."""
    return max(int(min(available_cores(), container_limit() / COMPILER_BYTES)), 1)


def _can_start_python() -> bool:
    """In an application that embeds Python, `sys.executable` may be that application."""
    return Path(sys.executable or "").name.lower().startswith("python")


if __name__ == "__main__":
    for name, variant in map(str.split, sys.stdin):
        Job(name, int(variant)).run()
        print(name, flush=True)
