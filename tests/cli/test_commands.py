import io
import os
import re
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import HERE, ROOT, panel_frame, seasonal_series

import lagwise as lw
from lagwise.cli.main import run

SALES = str(ROOT / "examples" / "sales.csv")
FILES = HERE / "cases" / "files"


def command(capsys, *arguments):
    status = run([str(argument) for argument in arguments])
    return status, *capsys.readouterr()


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment, check=True
    )


def test_a_pipe_gets_the_librarys_table_as_csv(capsys):
    status, out, err = command(capsys, "forecast", SALES, "--horizon", 12)
    assert (status, err.startswith("Found 3 monthly series of units")) == (0, True)
    assert_frame_equal(pl.read_csv(io.StringIO(out), try_parse_dates=True), lw.forecast(SALES, 12))


def test_a_terminal_gets_a_readable_table(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    _, out, _ = command(capsys, "forecast", SALES, "--horizon", 1, "--model", "naive")
    last = pl.read_csv(SALES).filter(product="lights")["units"][-1]
    assert out.splitlines()[-3].split()[:3] == ["lights", "2027-01-01", f"{last}.0"]
    assert out.splitlines()[-1] == "Model: Naive"


def test_a_narrow_terminal_cuts_no_column(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    _, out, _ = command(capsys, "backtest", SALES, "--horizon", 6, "--models", "naive")
    plain = re.sub(r"\x1b\[\d*m", "", out)
    assert max(map(len, plain.splitlines())) <= 60
    assert set(lw.backtest(SALES, "naive", 6).leaderboard().columns) - set(plain.split()) == {"note"}


def test_some_failures_give_status_3_and_the_others_are_written(capsys, tmp_path):
    panel_frame({"good": seasonal_series(), "short": [1.0, 2.0]}).write_parquet(tmp_path / "in.parquet")
    arguments = "--horizon", 1, "--model", "arima((0,1,1),(0,1,1))", "--out", tmp_path / "out.parquet"
    status, _, err = command(capsys, "forecast", tmp_path / "in.parquet", *arguments)
    assert (status, "No forecast for short" in err) == (3, True)
    assert pl.read_parquet(tmp_path / "out.parquet")["forecast"].is_null().to_list() == [False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([SALES, "--horizon", 0], "horizon must be"),
        ([SALES], "--horizon"),
        ([SALES, "--horizon", 3, "--levels", "0.9"], "write 90"),
        ([SALES, "--horizon", 3, "--model", "arima(0,1,1)"], "three numbers"),
        (["absent.csv", "--horizon", 3], "absent.csv"),
        ([FILES / "refuse-duplicate-dates.csv", "--horizon", 3], "--agg"),
    ],
)
def test_bad_input_gives_status_2_and_writes_nothing(capsys, tmp_path, arguments, message):
    status, out, err = command(capsys, "forecast", *arguments, "--out", tmp_path / "out.csv")
    assert (status, out, list(tmp_path.iterdir())) == (2, "", [])
    assert message in err


def test_the_input_is_never_overwritten(capsys, tmp_path):
    path, text = tmp_path / "in.csv", (FILES / "clean.csv").read_text()
    path.write_text(text)
    assert command(capsys, "forecast", path, "--horizon", 1, "--out", path)[0] == 2
    assert path.read_text() == text


def test_backtest_prints_the_leaderboard_and_saves_the_forecasts(capsys, tmp_path):
    arguments = "--horizon", 6, "--models", "theta,arima((0,1,1))", "--no-refit", "--forecasts", tmp_path / "all.csv"
    status, out, _ = command(capsys, "backtest", SALES, *arguments)
    expected = lw.backtest(SALES, [lw.Theta(), lw.ARIMA((0, 1, 1))], 6, refit=False)
    assert status == 0
    assert_frame_equal(pl.read_csv(io.StringIO(out)), expected.leaderboard())
    assert pl.read_csv(tmp_path / "all.csv").height == 3 * 3 * 3 * 6


def test_models_lists_and_describes(capsys):
    assert "auto-arima" in command(capsys, "models")[1]
    assert "max_p=5" in command(capsys, "models", "auto-arima")[1]


def test_help_loads_nothing_heavy():
    code = "import sys; from lagwise.cli.main import run; run(['forecast', '--help']); print(*sys.modules)"
    assert not {"numba", "numpy", "polars"} & set(python(code).stdout.split())


def test_only_the_first_process_compiles_and_it_says_so(tmp_path):
    code = "import lagwise as lw; print(lw.Croston().fit([0, 2, 0, 2]).forecast(1).point)"
    first, second = (python(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert ("compiling" in first.stderr, second.stderr) == (True, "")
    assert first.stdout == second.stdout == "[1.]\n"


@pytest.mark.parametrize(
    "arguments", [["forecast", "--horizon", 6], ["backtest", "--horizon", 6], ["diagnose", "--series", "lights"]]
)
def test_each_command_writes_a_report(capsys, tmp_path, arguments):
    assert command(capsys, arguments[0], SALES, *arguments[1:], "--report", tmp_path / "report.html")[0] == 0
    assert "lights" in (tmp_path / "report.html").read_text("utf-8")


def test_a_joint_model_speaks_of_the_series_by_name(capsys, tmp_path):
    panel_frame({"long": seasonal_series(), "short": seasonal_series(40, seed=1)}).write_csv(tmp_path / "in.csv")
    status, _, err = command(capsys, "forecast", tmp_path / "in.csv", "--horizon", 1, "--model", "var")
    assert (status, "short runs from" in err) == (2, True)
    assert lw.fit(SALES, lw.VAR(1))["lights"].system.names == ["bicycles", "helmets", "lights"]
