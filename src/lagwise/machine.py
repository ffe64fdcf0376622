"""The cores and the memory that this process may use."""

import math
import os
from contextlib import suppress
from pathlib import Path

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def container_limit() -> float:
    """The least memory limit of its control groups, version 1 or 2, in bytes."""
    least = math.inf
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller not in ("", "memory"):
            continue
        group = Path(name.lstrip("/"))
        file = "memory.limit_in_bytes" if controller else "memory.max"
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                least = min(least, int((GROUPS / controller / folder / file).read_text()))
    return least
