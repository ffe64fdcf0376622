import io

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from store_support import SERIES, part, rows

import lagwise as lw
from lagwise.cli.main import run


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    def command(line):
        return run(line.split()), *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    part(0, 60).write_csv("sales.csv")
    rows({"a": [3 * SERIES["a"][60]], "b": SERIES["b"][60:61], "c": SERIES["c"][60:61]}, 60).write_csv("new.csv")
    assert command("fit sales.csv --out fits.lagwise --model auto-ets")[0] == 0
    return command


def test_fit_update_and_forecast(command):
    assert (
        command("forecast fits.lagwise --horizon 3")[1] == command("forecast sales.csv --horizon 3 --model auto-ets")[1]
    )
    status, out, err = command("update fits.lagwise new.csv")
    assert (status, pl.read_csv(io.StringIO(out))["id"].to_list()) == (0, ["a"])
    assert "3 values added" in err
    assert "1 of 3 values" in err
    assert command("forecast fits.lagwise --horizon 3 --out forecast.parquet")[0] == 0
    assert_frame_equal(
        pl.read_parquet("forecast.parquet"), lw.fit("sales.csv", "auto-ets").update("new.csv").forecast(3)
    )


def test_anomalies_go_to_a_file_and_a_refit_follows(command):
    status, out, err = command("update fits.lagwise new.csv --anomalies scores.csv --level 99.9 --refit drifted")
    assert (status, out, "1 series refitted" in err) == (0, "", True)
    assert pl.read_csv("scores.csv")["anomaly"].to_list() == [True, False, False]
    assert "3 series refitted" in command("update fits.lagwise --refit all --search")[2]


def test_a_repeated_update_gives_the_same_scores_and_one_undo_takes_it_back(command, tmp_path):
    before, scores = (tmp_path / "fits.lagwise").read_bytes(), set()
    for _ in range(3):
        assert command("update fits.lagwise new.csv --anomalies scores.csv --refit drifted")[0] == 0
        scores.add((tmp_path / "scores.csv").read_text())
    assert (len(scores), pl.read_csv("scores.csv").height) == (1, 3)
    assert command("undo fits.lagwise")[0] == 0
    assert (tmp_path / "fits.lagwise").read_bytes() == before
    assert command("undo fits.lagwise")[0] == 2


def test_a_series_without_a_fit_gives_status_3(command):
    rows({"new": [float("inf")]}, 60).write_csv("new.csv")
    status, _, err = command("update fits.lagwise new.csv")
    assert (status, "No forecast for new" in err, len(lw.load("fits.lagwise"))) == (3, True, 4)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("update fits.lagwise", "nothing to do"),
        ("update fits.lagwise new.csv --search", "only to a refit"),
        ("update fits.lagwise new.csv --level 0.99", "write 99"),
        ("update fits.lagwise new.csv --anomalies new.csv", "overwrite the input"),
        ("update fits.lagwise daily.csv", "monthly"),
        ("update new.csv fits.lagwise", "not a lagwise store"),
        ("update absent.lagwise new.csv", "Cannot read"),
        ("fit sales.csv --out fits.csv", ".lagwise"),
        ("forecast fits.lagwise --horizon 1 --model naive", "--model cannot change the fits"),
    ],
)
def test_bad_input_gives_status_2_and_leaves_the_store(command, tmp_path, line, cause):
    (tmp_path / "daily.csv").write_text("id,month,y\na,2025-01-01,1\na,2025-01-02,1\n")
    before = (tmp_path / "fits.lagwise").read_bytes()
    status, out, err = command(line)
    assert (status, out, cause in err) == (2, "", True), err
    assert (tmp_path / "fits.lagwise").read_bytes() == before
