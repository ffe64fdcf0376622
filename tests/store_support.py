"""Tables and models for the tests of stores and updates."""

from dataclasses import MISSING, fields, replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import seasonal_series

import lagwise as lw
from examples import SPECS
from lagwise.models.registry import model_classes, parse_model

SERIES = {name: seasonal_series(66, seed=seed).round(1) for seed, name in enumerate("abc")}


def every_model():
    defaults = [cls() for cls in model_classes().values() if all(f.default is not MISSING for f in fields(cls))]
    models = dict.fromkeys([*defaults, *map(parse_model, SPECS)])
    return [replace(model, size=4, steps=10, progress=False) if type(model) is lw.LSTM else model for model in models]


def need_extras(model):
    if isinstance(model, lw.LSTM):
        pytest.importorskip("torch")


def month(index):
    return (np.datetime64("2020-01") + index).astype("M8[D]")


def rows(series, first=0):
    """A long monthly table, with each id's values from month `first` on."""
    return pl.concat(
        pl.DataFrame({"id": name, "month": month(first + np.arange(len(y))), "y": np.array(y, float)})
        for name, y in series.items()
    )


def part(first, stop):
    return rows({name: y[first:stop] for name, y in SERIES.items()}, first)


def assert_same_forecasts(one, other):
    assert_frame_equal(one.forecast(5), other.forecast(5), check_exact=True)


def nights(first, stop):
    """A lone daily series from a Monday, whose values are the days' numbers."""
    days = np.arange(first, stop)
    return pl.DataFrame({"day": np.datetime64("2024-01-01") + days, "y": days})
