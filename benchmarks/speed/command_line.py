"""Every model from a CSV file to a CSV file, a series. The process is already running; `commands` times its start."""

import contextlib
import io
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.competitions import long_frame
from benchmarks.harness import Case
from benchmarks.simulated import seasonal
from lagwise.cli.main import run
from lagwise.models.registry import model_classes

SETTINGS = {
    "arima": "(0,1,1), (0,1,1)",
    "box-cox": "auto-ets",
    "combination": "[auto-ets, theta]",
    "conformal": "theta",
    "log": "auto-ets",
    "select": "[auto-ets, theta]",
    "var": "1",
    "with-calendar": "auto-ets, fourier={12: 3}",
}


def _forecast(path: Path, model: str) -> None:
    arguments = f"--horizon 12 --season 12 --threads 1 --out {path.with_name('out.csv')}".split()
    with contextlib.redirect_stderr(io.StringIO()) as said:
        if run(["forecast", str(path), "--model", model, *arguments]):
            raise RuntimeError(said.getvalue())


def cases(scale: float) -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        for name in sorted(model_classes().keys() - {"lstm"}):  # `neural` times its training
            for count in (3, 30) if name == "var" else (max(int(20 * scale), 2), max(int(200 * scale), 2)):
                path = Path(folder) / f"{count}.csv"
                long_frame([seasonal(100, seed=seed) for seed in range(count)]).write_csv(path)
                model = f"{name}({SETTINGS.get(name, '')})"
                yield Case(f"command line: {name}, {count} series", partial(_forecast, path, model), units=count)
