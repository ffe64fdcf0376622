import os
import signal
import socket
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest
from planning_support import TREE, shops
from polars.testing import assert_frame_equal
from scale_support import by_month, shrink, uneven_panel, with_regressor
from support import panel_frame, seasonal_series

import lagwise as lw
from lagwise.cli import flags
from lagwise.cli.main import run
from lagwise.data.formats.parquet import Piece

distributed = pytest.importorskip("distributed")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path_factory.mktemp("dask")}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def small(monkeypatch):
    shrink(monkeypatch)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Only the workers can read it."""
    monkeypatch.setattr(Piece, "read", None)
    return by_month(uneven_panel(), tmp_path / "in")


def as_dask(rows):
    return dd.from_pandas(rows.sample(fraction=1, shuffle=True, seed=0).to_pandas(), npartitions=4)


def assert_same(frame, expected, scheduler="sync"):
    assert isinstance(frame, dd.DataFrame)
    found = pl.from_pandas(frame.compute(scheduler=scheduler))
    assert_frame_equal(found.cast(dict(expected.schema)), expected, check_exact=True)


def test_workers_read_their_own_pieces(client, folder, tmp_path):
    rows = uneven_panel()
    expected = lw.forecast(rows, 3, "auto-ets")
    assert_frame_equal(lw.forecast(folder, 3, "auto-ets", executor=client), expected, check_exact=True)
    written = lw.forecast(folder, 3, "auto-ets", executor=client, out=tmp_path / "out.parquet")
    assert_frame_equal(pl.read_parquet(written.path), expected, check_exact=True)
    fits = lw.fit(folder, "auto-ets", executor=client)
    assert_frame_equal(fits.forecast(3, executor=client), expected, check_exact=True)
    assert fits.panel.found == lw.fit(rows, "mean").panel.found
    tested = lw.backtest(folder, ["mean"], 3, executor=client)
    assert_frame_equal(tested.forecasts, lw.backtest(rows, ["mean"], 3).forecasts, check_exact=True)


@pytest.mark.parametrize("options", [{"per": "1q"}, {"hierarchy": TREE, "quantiles": 0.9}])
def test_plans_come_from_a_dask_frame(client, options):
    rows = shops(30)
    assert_same(lw.forecast(as_dask(rows), 6, executor=client, **options), lw.forecast(rows, 6, **options), client)


def test_a_dask_frame_gives_one_out(client):
    rows = uneven_panel()
    result = lw.forecast(as_dask(rows), 3, "mean", executor=client)
    assert result.npartitions > 3
    assert_same(result, lw.forecast(rows, 3, "mean"), client)
    assert_same(lw.fit(as_dask(rows), "mean", executor=client).forecast(3), lw.forecast(rows, 3, "mean"))
    assert_same(lw.backtest(as_dask(rows), "mean", 3).leaderboard(), lw.backtest(rows, "mean", 3).leaderboard())


def test_an_indexed_frame_and_one_of_a_single_bucket():
    rows = panel_frame({name: seasonal_series(seed=i) for i, name in enumerate("abc")})
    assert_same(lw.forecast(as_dask(rows).set_index("unique_id"), 3, "mean"), lw.forecast(rows, 3, "mean"))
    assert_same(lw.forecast(as_dask(rows), 3, "var"), lw.forecast(rows, 3, "var"))


def test_future_regressors(client, tmp_path):
    rows, future = with_regressor()
    settings = {"horizon": 3, "model": "arima((1,0,0))", "regressors": "price"}
    expected = lw.forecast(rows, future=future, **settings)
    for given in (as_dask(future), future):
        assert_same(lw.forecast(as_dask(rows), future=given, **settings), expected)
    history, given = by_month(rows, tmp_path / "in"), by_month(future, tmp_path / "future")
    written = lw.forecast(history, future=given, out=tmp_path / "out.parquet", executor=client, **settings)
    assert_frame_equal(pl.read_parquet(written.path), expected, check_exact=True)


def test_bad_input_is_an_input_error(client, folder, tmp_path):
    uneven_panel()[1000].write_parquet(folder / "again.parquet")
    with pytest.raises(lw.InputError, match="more than one row for the series s028"):
        lw.forecast(folder, 3, "mean", executor=client, out=tmp_path / "out.parquet")
    with pytest.raises(lw.InputError, match="writes itself"):
        lw.forecast(as_dask(uneven_panel()), 3, out=tmp_path / "out.parquet")


def test_the_commands(client, folder, tmp_path, capsys):
    uneven_panel().write_csv(text := tmp_path / "in.csv")
    cluster = folder, "--dask", client.scheduler.address

    def output(command, *arguments):
        run([command, *map(str, arguments)])
        return capsys.readouterr().out

    for command in ("forecast", "backtest"):
        settings = "--horizon", 3, "--model", "mean"
        assert output(command, *cluster, *settings) == output(command, text, *settings) != ""
    output("fit", *cluster, "--model", "mean", "--out", store := tmp_path / "fits.lagwise")
    assert output("forecast", store, *cluster[1:], "--horizon", 3) == output("forecast", text, *settings)


def test_an_address_where_no_scheduler_listens(folder, capsys, monkeypatch):
    monkeypatch.setattr(flags, "CONNECT_SECONDS", 0.2)
    with socket.socket() as held:  # ours, and not listening
        held.bind(("127.0.0.1", 0))
        assert run(["backtest", str(folder), "--horizon", "3", "--dask", f"127.0.0.1:{held.getsockname()[1]}"]) == 2
    assert "Cannot reach a Dask scheduler" in capsys.readouterr().err


@pytest.mark.parametrize("to_file", [True, False])
def test_a_killed_worker_changes_nothing(client, folder, tmp_path, to_file):
    client.wait_for_workers(2)
    workers, mark = set(client.run(os.getpid).values()), tmp_path / "killed"

    @dataclass(frozen=True, repr=False)
    class Fatal(lw.Mean):
        """Kills the first worker that comes to the last series, which has one value."""

        mark: str = ""

        def estimate(self, batch):
            if batch.lengths[-1] == 1 and not Path(self.mark).exists():
                assert os.getpid() in workers
                Path(self.mark).write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return lw.Mean().estimate(batch)

    out = tmp_path / "out.parquet" if to_file else None
    result = lw.forecast(folder, 3, Fatal(mark=str(mark)), executor=client, out=out)
    assert int(mark.read_text()) in workers
    expected = lw.forecast(uneven_panel(), 3, "mean")
    assert_frame_equal(pl.read_parquet(out) if to_file else result, expected, check_exact=True)
