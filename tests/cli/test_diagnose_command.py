import json

import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import ROOT

import lagwise as lw
from lagwise.cli.main import run

SALES = str(ROOT / "examples" / "sales.csv")
HELMETS = ["diagnose", SALES, "--series", "helmets"]


def test_it_prints_the_six_steps_and_writes_the_forecast_and_plot(tmp_path, capsys):
    assert run([*HELMETS, "--horizon", "3", "--out", f"{tmp_path}/f.csv", "--plot", f"{tmp_path}/p.png"]) == 0
    expected, printed = lw.diagnose(SALES, series="helmets", horizon=3), capsys.readouterr().out
    assert all(f"{step.number}. {step.title}" in printed for step in expected.steps)
    written = pl.read_csv(tmp_path / "f.csv")
    assert written.select("product", "month").row(0) == ("helmets", "2027-01-01")
    assert_allclose(written["hi_95"], expected.forecast.interval(95)[1])
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_json_is_all_that_goes_to_standard_output(capsys):
    assert run([*HELMETS, "--json", "--season", "6", "--lam", "0", "--d", "0", "--D", "1"]) == 0
    expected = lw.diagnose(SALES, series="helmets", season=6, lam=0, d=0, D=1)
    assert json.loads(capsys.readouterr().out) == expected.to_dict()


def test_reading_flags_apply(capsys):
    assert run([*HELMETS, "--json", "--every", "1q", "--agg", "sum"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["values"], result["season"]) == (24, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["diagnose", SALES], "bicycles, helmets and lights"),
        ([*HELMETS, "--horizon", "0"], "horizon must be"),
        ([*HELMETS, "--plot", "steps.doc"], ".png"),
    ],
)
def test_bad_input_writes_nothing(arguments, message, tmp_path, capsys):
    assert run([*arguments, "--out", f"{tmp_path}/f.csv"]) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out
    assert not list(tmp_path.iterdir())


def test_a_forecast_file_needs_the_regressors_future(tmp_path, capsys):
    table = pl.read_csv(SALES).filter(product="helmets").with_columns(price=pl.int_range(pl.len()) % 5)
    table.write_csv(tmp_path / "in.csv")
    arguments = ["diagnose", f"{tmp_path}/in.csv", "--regressors", "price"]
    assert run(arguments) == 0
    assert run([*arguments, "--out", f"{tmp_path}/f.csv"]) == 2
    assert "future values of price" in capsys.readouterr().err
