"""A fork copies polars' thread pool without its threads, so the child would wait for them for ever. Say so instead."""

import os
import re
from contextlib import suppress
from pathlib import Path

from lagwise.errors import LagwiseError

_pool_owner: int | None = None  # the process in which polars started its threads


def require_polars_threads() -> None:
    """Call before work on a table. Fits of arrays use no polars, and work in any process."""
    global _pool_owner
    _pool_owner = _pool_owner or os.getpid()
    if _pool_owner != os.getpid():
        raise LagwiseError(
            "This process was forked after its parent had worked on a table, and polars cannot run in it. "
            'Start the workers with spawn, as in multiprocessing.get_context("spawn").Pool().'
        )


def _notice_polars_threads() -> None:
    """The program's own use of polars starts them too. Linux, where forking is the default, lists them by name."""
    global _pool_owner
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # the thread has ended
            if re.match(rb"polars-\d", name.read_bytes()):
                _pool_owner = os.getpid()
                return


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_notice_polars_threads)
