"""Times lagwise beside a peer: CPU seconds, one thread, warm."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ.get("LAGWISE_DATA", Path(__file__).parents[2] / "shared" / "data"))
_REPEAT_FOR_SECONDS = 0.3


@dataclass(frozen=True)
class Case:
    """`units` and `peer_units` count the series in each call, so that a slow peer can take a sample."""

    name: str
    ours: Callable[[], object]
    peer: Callable[[], object] | None = None
    peer_name: str = ""
    units: int = 1
    peer_units: int | None = None
    cold: bool = False  # compiling is what it measures, so it runs once, by the wall clock


def cpu_seconds() -> float:
    """Of this process and its finished children, so that commands count too."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def measure(call: Callable[[], object]) -> float:
    """The least CPU time of repeated calls. A call of over two seconds runs once."""
    best, spent, runs = float("inf"), 0.0, 0
    while runs < 2 or spent < _REPEAT_FOR_SECONDS:
        start = cpu_seconds()
        call()
        took = cpu_seconds() - start
        best, spent, runs = min(best, took), spent + (took if runs else 0), runs + 1
        if took > 2:
            break
    return best


def extra_megabytes(call: Callable[[], object]) -> float:
    """How far one call raises resident memory (Linux only; NaN elsewhere)."""
    if not Path("/proc/self/clear_refs").exists():
        call()
        return float("nan")
    Path("/proc/self/clear_refs").write_text("5")
    before = _peak_kilobytes()
    call()
    return (_peak_kilobytes() - before) / 1024


def _peak_kilobytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def run(case: Case) -> str:
    """One row of the results table."""
    if not case.cold:
        case.ours()  # compiles, which takes memory too
    clock = time.perf_counter if case.cold else cpu_seconds
    start, megabytes = clock(), extra_megabytes(case.ours)
    once = clock() - start
    ours = (once if once > 2 else measure(case.ours)) / case.units
    cells = [case.name, f"{ours * 1e3:.4g}", f"{megabytes:.0f}", "", "", ""]
    if case.peer:
        peer = measure(case.peer) / (case.peer_units or case.units)
        cells[3:] = case.peer_name, f"{peer * 1e3:.4g}", f"{peer / ours:.1f}x"
    return f"| {' | '.join(cells)} |"
