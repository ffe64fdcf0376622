"""The scale targets: monthly series of 72 points, Parquet to Parquet, through the command line.

    python -m benchmarks.million [--model auto-ets] [--series 1000000] [--peer-series 25000] [--only memory]

Times are by the wall clock, so the machine must be quiet. A check whose library is not installed is skipped.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

POINTS, HORIZON, THREADS = 72, 12, 2
MONTHS = pl.Series("ds", (np.datetime64("2019-01") + np.arange(POINTS)).astype("M8[D]"))
BLOCK = 20_000  # series made at a time
LAYOUTS = ("by series", "by month")

_PEER = """
import sys, pandas
from statsforecast import StatsForecast, models
engine = StatsForecast([models.AutoETS(season_length=12)], freq="MS", n_jobs={threads})
rows = pandas.read_parquet(sys.argv[1]).astype({{"ds": "datetime64[ns]"}})
engine.forecast(df=rows, h={horizon}, level=[80, 95]).to_parquet(sys.argv[2])
"""
# A child's own record of its peak would start from this process's size.
_COMMAND = """
import re, sys, pathlib
from lagwise.cli.main import run
status = run(sys.argv[1:])
print(re.findall(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[0])
sys.exit(status)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    out: Path


def block_of_series(first: int, count: int) -> pl.DataFrame:
    """A wandering trend, a season of any strength, and noise."""
    rng = np.random.default_rng(first)
    trend = np.cumsum(rng.normal(rng.normal(0.002, 0.004, (count, 1)), 0.015, (count, POINTS)), axis=1)
    season = rng.uniform(0, 0.3, (count, 1)) * np.sin(np.arange(POINTS) * np.pi / 6 + rng.uniform(0, 7, (count, 1)))
    values = np.exp(rng.normal(5, 1, (count, 1)) + trend + season + rng.normal(0, 0.05, (count, POINTS)))
    ids = pl.select(unique_id=pl.format("item-{}", pl.int_range(first, first + count)))
    return ids.join(MONTHS.to_frame(), how="cross", maintain_order="left_right").with_columns(y=values.ravel().round(2))


@cache
def table(folder: Path, series: int, layout: str) -> Path:
    """One file with each series' rows together, or a folder with a file for each month."""
    path = folder / f"{series} {layout}.parquet"
    if path.exists():
        return path
    rows = pl.concat(block_of_series(first, min(BLOCK, series - first)) for first in range(0, series, BLOCK))
    if layout == "by series":
        rows.write_parquet(path)
        return path
    path.mkdir()
    for place, month in enumerate(MONTHS):
        rows.gather_every(POINTS, place).write_parquet(path / f"{month}.parquet")
    return path


def timed(*arguments: object) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True)
    return time.perf_counter() - began, done.stdout


@cache
def ours(folder: Path, series: int, layout: str, threads: int = THREADS) -> Run:
    out = folder / f"out {series} {layout} {threads}.parquet"
    flags = "--horizon", HORIZON, "--model", given.model, "--threads", threads, "--out", out
    seconds, kilobytes = timed(_COMMAND, "forecast", table(folder, series, layout), *flags)
    return Run(seconds, int(kilobytes) * 1024 / 1e6, out)


def report(what: str, measured: str, target: str, met: bool) -> None:
    print(f"| {what} | {measured} | {target} | {'met' if met else 'MISSED'} |", flush=True)


def speed(folder: Path, series: int, peer_series: int) -> None:
    code, out = _PEER.format(threads=THREADS, horizon=HORIZON), folder / "peer.parquet"
    limit, _ = timed(code, table(folder, peer_series, "by series"), out)
    for layout in LAYOUTS:
        seconds, target = ours(folder, series, layout).seconds, f"statsforecast on {peer_series:,}: {limit:.1f} s"
        report(f"{series:,} series, {layout}", f"{seconds:.1f} s", target, seconds < limit)


def memory(folder: Path, series: int, _: int) -> None:
    for layout in LAYOUTS:
        peak = ours(folder, series, layout).megabytes
        report(
            f"Peak memory, {series:,} series, {layout}",
            f"{peak:,.0f} MB, in {ours(folder, series, layout).seconds:.0f} s",
            "under 1,000 MB",
            peak < 1000,
        )


def growth(folder: Path, series: int, _: int) -> None:
    for layout in LAYOUTS:
        ratio = ours(folder, series, layout).seconds / ours(folder, series // 10, layout).seconds
        report(f"Time for {series:,} series over {series // 10:,}, {layout}", f"{ratio:.1f}x", "11x", ratio <= 11)


def threads(folder: Path, series: int, _: int) -> None:
    for layout in LAYOUTS:
        ratio = ours(folder, series, layout, 1).seconds / ours(folder, series, layout).seconds
        report(f"Two threads over one, {layout}", f"{ratio:.2f}x", "1.7x", ratio >= 1.7)


def report_same(what: str, found: pl.DataFrame, folder: Path, series: int) -> None:
    same = found.sort("unique_id", "ds").equals(pl.read_parquet(ours(folder, series, "by series").out))
    report(f"{what}, {series:,} series by month", "identical" if same else "different", "as on threads", same)


def dask(folder: Path, series: int, _: int) -> None:
    """On a tenth of the series, with a worker killed as soon as a batch has been saved."""
    from concurrent.futures import ThreadPoolExecutor

    from distributed import Client, LocalCluster

    import lagwise as lw

    source, out = table(folder, series // 10, "by month"), folder / "dask.parquet"
    settings = {"host": "127.0.0.1", "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=THREADS, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        victim, *_ = client.run(os.getpid).values()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(lw.forecast, source, HORIZON, given.model, out=out, executor=client)
            while not running.done() and not list(folder.glob(".dask.parquet.batches/*/*.part")):
                time.sleep(0.02)
            if killed := not running.done():
                os.kill(victim, 9)
            running.result()
    report_same("Dask" + ", a worker killed" * killed, pl.read_parquet(out), folder, series // 10)


def spark(folder: Path, series: int, _: int) -> None:
    """On a tenth of the series."""
    from pyspark.sql import SparkSession

    import lagwise as lw

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
    with SparkSession.builder.master(f"local[{THREADS}]").config(map=settings).getOrCreate() as session:
        rows, out = session.read.parquet(str(table(folder, series // 10, "by month"))), folder / "spark"
        lw.forecast(rows, HORIZON, given.model).write.parquet(str(out), mode="overwrite")
    report_same("Spark", pl.read_parquet(out / "*.parquet"), folder, series // 10)


CHECKS = {check.__name__: check for check in (speed, memory, growth, threads, dask, spark)}
NEEDS = {"speed": "statsforecast", "dask": "distributed", "spark": "pyspark"}


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = given.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        ours(folder, 20, "by series")  # compiles
        print("| Check | Measured | Target | |\n|---|---|---|---|")
        for name in given.only:
            if name in NEEDS and not importlib.util.find_spec(NEEDS[name]):
                print(f"| {name} | skipped: {NEEDS[name]} is not installed | | |")
            else:
                CHECKS[name](folder, given.series, given.peer_series or given.series // 40)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--series", type=int, default=1_000_000)
    parser.add_argument(
        "--peer-series", type=int, help="for statsforecast's AutoETS; by default, a fortieth of --series"
    )
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--folder", type=Path, help="where to keep the tables between runs")
    given = parser.parse_args()
    main()
