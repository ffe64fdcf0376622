"""Kill saves and updates at random moments, and check that the store is always the old or the new one, whole.

python -m benchmarks.store_kills [--kills 100] [--series 2000]
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import lagwise as lw

PERIODS = 60


def table(series: int, first: int, stop: int) -> pl.DataFrame:
    ids, steps = np.indices((series, stop - first)).reshape(2, -1)
    return pl.DataFrame({"id": ids, "ds": first + steps, "y": np.random.default_rng(first).normal(100, 5, len(ids))})


def _write(path: Path, series: int, by_update: bool, parent: Any) -> None:
    """Do the work once beside the store, to learn how long it takes, and then on the store itself."""
    new_rows, rehearsal = table(series, PERIODS, PERIODS + 1), path.with_name("rehearsal.lagwise")
    fits = lw.load(path).update(new_rows)
    rehearsal.write_bytes(path.read_bytes())
    for target in (rehearsal, rehearsal, path):
        began = time.perf_counter()
        lw.update(target, new_rows) if by_update else fits.save(target)
        parent.send(time.perf_counter() - began)
    parent.recv()


def kill_writers(folder: Path, kills: int, series: int) -> Counter[str]:
    """How often the store was left old, new or broken, and how often the kill left a draft behind."""
    path, rng, outcomes = folder / "fits.lagwise", np.random.default_rng(0), Counter[str]()
    lw.fit(table(series, 0, PERIODS), lw.Naive(), id="id", time="ds", value="y").save(path)
    old = path.read_bytes()
    lw.update(path, table(series, PERIODS, PERIODS + 1))
    names = {old: "old", path.read_bytes(): "new"}
    context = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
    if os.name != "nt":
        context.set_forkserver_preload(["lagwise.workflow.store.saved", "lagwise.models.baselines", "filelock"])
    for kill in range(kills):
        path.write_bytes(old)
        ours, theirs = context.Pipe()
        child = context.Process(target=_write, args=(path, series, kill % 2 == 1, theirs))
        child.start()
        theirs.close()
        ours.recv()
        time.sleep(ours.recv() * rng.uniform(0, 1.2))
        child.kill()
        child.join()
        outcomes[names.get(path.read_bytes(), "broken")] += 1
        outcomes["left a draft"] += any(folder.glob("*.draft"))
        lw.update(path, table(series, PERIODS, PERIODS + 1))  # the lock is free, and the rerun repairs the night
        outcomes["not repaired"] += names.get(path.read_bytes()) != "new" or any(folder.glob("*.draft"))
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.store_kills", description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--series", type=int, default=2000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        result = kill_writers(Path(scratch), arguments.kills, arguments.series)
    print({name: result[name] for name in ("old", "new", "broken", "left a draft", "not repaired")})
    raise SystemExit(bool(result["broken"] or result["not repaired"]))
