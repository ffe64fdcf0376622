import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal
from support import panel_frame, seasonal_series

import lagwise as lw
from lagwise.workflow.parallel import map_chunks

SERIES = {f"s{i:03}": seasonal_series(20 + i, seed=i) for i in range(120)}
FRAME = panel_frame(SERIES)


@pytest.mark.parametrize("model", [lw.Auto(), lw.AutoETS(), lw.AutoARIMA()], ids=repr)
def test_results_do_not_depend_on_threads_row_order_or_neighbours(model):
    table = lw.forecast(FRAME, horizon=5, model=model, threads=1)
    assert_frame_equal(
        table, lw.forecast(FRAME.sample(fraction=1, shuffle=True, seed=0), 5, model, threads=3), check_exact=True
    )
    assert_frame_equal(table, lw.fit(FRAME, model).forecast(5), check_exact=True)
    alone = model.fit(FRAME.filter(unique_id="s077").to_pandas().set_index("ds")["y"]).forecast(5)
    assert_array_equal(
        table.filter(unique_id="s077")["forecast", "lo_95", "hi_95"].to_numpy().T, [alone.point, *alone.interval()]
    )


def test_any_executor_gives_the_same_table():
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        assert_frame_equal(lw.forecast(FRAME, 3, "theta", executor=executor), lw.forecast(FRAME, 3, "theta"))


def test_columns_and_flavour_follow_the_input():
    frame = FRAME.rename({"unique_id": "model", "ds": "month"}).to_pandas()
    table = lw.forecast(frame, horizon=2, model=lw.Naive(), levels=[90])
    assert isinstance(table, pd.DataFrame)
    assert list(table) == ["model", "month", "forecast", "lo_90", "hi_90", "model_", "note"]
    assert table["month"][0] == pd.Timestamp("2021-09-01")


def test_one_series_never_stops_a_panel():
    frame = panel_frame({"good": seasonal_series(), "infinite": [1.0, np.inf], "short": [1.0, 2.0]})
    table = lw.forecast(frame, horizon=1, model=lw.HoltWinters())
    assert table["forecast"].is_null().to_list() == [False, True, True]
    assert "1 infinite value" in table["note"][1]
    assert "at least 24 values, but the series has 2" in table["note"][2]
    assert lw.forecast(frame, horizon=1)["forecast"].is_null().to_list() == [False, True, False]


def test_regressors_match_by_series_and_date():
    x = np.random.default_rng(0).normal(size=(2, 63))
    whole = panel_frame({"a": 100 + 5 * x[0], "b": 50 - 2 * x[1]}).with_columns(price=x.ravel())
    past, ahead = (whole.filter(keep) for keep in (pl.col("ds").dt.year() < 2025, pl.col("ds").dt.year() == 2025))
    table = lw.forecast(past, 3, regressors=["price"], future=ahead.drop("y").reverse())
    assert table["forecast"].to_list() == pytest.approx(ahead["y"].to_list(), abs=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": 0}, "horizon must be"),
        ({"horizon": 10**9}, "from 1 to 100,000"),
        ({"levels": [0.95]}, "write 95"),
        ({"model": lw.AutoETS(season=4), "season": 12}, "contradicts"),
        ({"model": lw.Log(lw.AutoETS(season=4)), "season": 12}, "contradicts"),
        ({"model": "auto-arma"}, "Did you mean auto-arima"),
        ({"model": "__import__('os')"}, "no model called"),
        ({"model": lw.MovingAverage(window=500)}, "None of the 120 series"),
        ({"regressors": ["x"]}, "--future"),
        ({"regressors": ["x"], "model": lw.Naive()}, "cannot use the regressors x"),
    ],
)
def test_bad_calls_name_the_cause(settings, message):
    with pytest.raises(lw.InputError, match=message):
        lw.forecast(FRAME.with_columns(x=1.0), **{"horizon": 3} | settings)


def test_an_interrupt_returns_without_waiting_for_the_work(request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts by ignoring it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    release, started = threading.Event(), []

    def work(series):
        started.append(series)
        signal.raise_signal(signal.SIGINT)
        assert release.wait(60)

    with pytest.raises(KeyboardInterrupt):
        map_chunks(work, lambda series: (series,), np.full(50, 10_000), threads=1)
    release.set()
    assert len(started) == 1
