"""Test data: R's reference values, the awkward series, and simulated series."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

HERE = Path(__file__).parent
ROOT = HERE.parent


@cache
def reference(name):
    return json.loads((HERE / "reference" / f"{name}.json").read_text())


def r_cases(name, *kinds):
    """R's cases as pytest parameters, each with its series as `y` and that series' period as `frequency`."""
    file = reference(name)
    cases = [case for case in file["cases"] if not kinds or case["kind"] in kinds]
    assert cases
    for case in cases:
        series = file["series"][case["series"]]
        values = series["values"]
        case["y"] = values if isinstance(values, dict) else np.array(values, dtype=float)
        case["frequency"] = max(round(series["frequency"]), 1)
    return [pytest.param(case, id=case["id"]) for case in cases]


def airline():
    return np.array(reference("arima")["series"]["AirPassengers"]["values"], dtype=float)


def awkward_cases():
    cases = map(json.loads, (HERE / "cases" / "awkward.jsonl").read_text().splitlines())
    return [pytest.param(case, id=case["id"]) for case in cases]


def shared_data(name):
    """A data set that is not ours to commit; the test skips where it is absent."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not available")
    return path


def seasonal_series(n=72, season=12, seed=0):
    """Positive, with a wandering trend, a season and noise."""
    rng = np.random.default_rng(seed)
    trend = 100 + np.cumsum(rng.normal(0.4, 0.8, n))
    return trend * (1 + 0.15 * np.sin(2 * np.pi * np.arange(n) / season + seed)) + rng.normal(0, 2, n)


def panel_frame(series):
    """A long monthly table from January 2020, given each id's values."""
    frames = [
        pl.DataFrame({"unique_id": name, "ds": (np.datetime64("2020-01") + np.arange(len(y))).astype("M8[D]"), "y": y})
        for name, y in series.items()
    ]
    return pl.concat(frames)
