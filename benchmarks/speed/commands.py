"""Whole commands on the example file, warm and on a first run, beside the time it takes to import statsforecast."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Case

SALES = str(Path(__file__).parents[2] / "examples" / "sales.csv")


def python(*arguments: str, cold: bool = False) -> None:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | ({"NUMBA_CACHE_DIR": folder, "XDG_CACHE_HOME": folder} if cold else {})
        filled = [argument.format(folder=folder) for argument in arguments]
        subprocess.run([sys.executable, *filled], env=environment, check=True, capture_output=True)


def cases(scale: float) -> Iterator[Case]:
    commands = {
        "--help": ["--help"],
        "forecast": ["forecast", SALES, "--horizon", "12"],
        "forecast --model auto-ets": ["forecast", SALES, "--horizon", "12", "--model", "auto-ets"],
        "forecast --model auto-arima": ["forecast", SALES, "--horizon", "12", "--model", "auto-arima"],
        "forecast --report": ["forecast", SALES, "--horizon", "12", "--report", "{folder}/report.html"],
        "backtest": ["backtest", SALES, "--horizon", "12"],
        "diagnose": ["diagnose", SALES, "--series", "lights"],
        "fit": ["fit", SALES, "--out", "{folder}/fits.lagwise"],
    }
    importing = partial(python, "-c", "import statsforecast.models")
    for name, arguments in commands.items():
        yield Case(
            f"warm: lagwise {name}", partial(python, "-m", "lagwise", *arguments), importing, "import statsforecast"
        )
    for name in ("forecast", "forecast --model auto-ets", "forecast --model auto-arima", "backtest", "diagnose"):
        yield Case(
            f"first run: lagwise {name}", partial(python, "-m", "lagwise", *commands[name], cold=True), cold=True
        )
    yield Case("first run: lagwise warm", partial(python, "-m", "lagwise", "warm", cold=True), cold=True)
