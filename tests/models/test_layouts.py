"""No store can take a kernel out of bounds, and the checks that ensure it pass whatever a fit makes."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from store_support import every_model, need_extras
from support import HERE, awkward_cases, seasonal_series

import lagwise as lw
from lagwise.data.batch import Batch
from lagwise.data.ragged import Ragged


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory as Linux gives it")
def test_a_changed_and_signed_store_is_refused_or_harmless():
    command = [sys.executable, HERE / "stores" / "mutate.py"]
    environment = os.environ | {"LAGWISE_CHECK_BOUNDS": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=1200)
    faults = [line for line in result.stderr.splitlines() if not line.startswith("lagwise: compiling")]
    assert (result.returncode, faults) == (0, [])
    refused, used, peak_kilobytes = map(int, result.stdout.split())
    assert min(refused, used) > 100
    assert peak_kilobytes < 2_000_000


@pytest.mark.parametrize("model", [*every_model(), lw.LSTM(size=5, layers=3, steps=2, progress=False)], ids=repr)
@pytest.mark.parametrize("regressors", [0, 2])
def test_whatever_a_fit_makes_passes(model, regressors):
    need_extras(model)
    series = [seasonal_series(seed=seed) for seed in range(2)]
    seasons = [12, 12]
    for case in (case.values[0] for case in awkward_cases()):
        if len(case["y"]) < 100 and not model.joint:
            series.append(np.array(case["y"], float))
            seasons.append(case["season"])
    batch = replace(Batch.of(Ragged.of_rows(series)), seasons=np.array(seasons))
    if regressors:
        if not model.takes_regressors:
            pytest.skip("it takes none")
        batch = batch.with_regressors(np.random.default_rng(0).uniform(1, 2, (len(batch.values), 2)), ("a", "b"))
    with np.errstate(all="ignore"):
        estimates = model.estimate(batch)
    assert not estimates.failed[0]
    model.check_estimates(estimates, batch)


def test_a_bad_row_is_named_with_its_model_and_field():
    model = lw.Log(lw.ARIMA((0, 1, 1)))
    batch = Batch.of(Ragged.of_rows([seasonal_series(seed=seed) for seed in range(3)]))
    estimates = model.estimate(batch)
    estimates.parts[0].parameters[1][1] = 1e9
    with pytest.raises(lw.InputError, match=r"ARIMA\(order=\(0, 1, 1\)\) to series 2 has a wrong AR order"):
        model.check_estimates(estimates, batch)


@pytest.mark.parametrize(
    "change",
    [
        {"offsets": np.array([0, 9, 6])},
        {"offsets": np.array([0, 3, 7])},
        {"regressor_names": ("price",)},
        {"seasons": np.array([-1, 1])},
        {"seasons": np.array([1.0, np.nan])},
    ],
)
def test_the_series_are_checked_too(change):
    batch = Batch.of(Ragged.of_matrix(np.arange(6.0).reshape(2, 3)))
    with pytest.raises(lw.InputError, match="do not match the series"):
        lw.Naive().check_estimates(lw.Naive().estimate(batch), replace(batch, **change))
