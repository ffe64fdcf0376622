import io

import polars as pl
import pytest
from planning_support import IDS, TREE, months, shops, until
from polars.testing import assert_frame_equal

import lagwise as lw
from lagwise.cli.main import run

ROWS = shops()


@pytest.fixture
def table(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder with all.csv and past.csv, and gives what it prints."""
    monkeypatch.chdir(tmp_path)
    ROWS.write_csv("all.csv")
    until(ROWS, 2024, 6).write_csv("past.csv")

    def printed(line):
        status, (out, err) = run(line.split()), capsys.readouterr()
        assert status == 0, err
        return pl.read_csv(io.StringIO(out), try_parse_dates=True, infer_schema_length=None) if out else None

    return printed


def test_flags_ask_what_the_call_does(table):
    pl.DataFrame({"Store": ["Rome"], "Month": ["Feb 2025"], "Plan": [700]}).write_csv("plan.csv", separator=";")
    flags = "--per 1q --quantiles 0.9 --bounds 0,none --exclude 2020-03..2020-06 --overrides plan.csv"
    options = {"per": "1q", "quantiles": 0.9, "bounds": (0, None), "exclude": "2020-03..2020-06"}
    expected = lw.forecast(ROWS, 6, hierarchy=TREE, overrides="plan.csv", **options)
    assert_frame_equal(table(f"forecast all.csv --horizon 6 --hierarchy region/store*product {flags}"), expected)


def test_a_month_from_plan_to_score(table):
    table("fit past.csv --hierarchy region/store*product --out fits.lagwise")
    table("forecast fits.lagwise --horizon 6 --out plan.xlsx --report plan.html")
    assert_frame_equal(table("score plan.xlsx all.csv"), lw.score("plan.xlsx", ROWS), check_dtypes=False)
    table("update fits.lagwise all.csv --ends south/Rome/hose=2024-12 --level none")
    levels = table("stock fits.lagwise --lead-time 2 --service 90%")
    assert_frame_equal(levels, lw.stock(ROWS, 2, 90, hierarchy=TREE, ends="south/Rome/hose=2024-12"))
    assert levels.filter(store="Rome", product="hose")["reorder_point"].item() == 0


def test_a_backtest_of_a_hierarchy_lists_its_levels(table):
    assert table("backtest all.csv --horizon 3 --hierarchy region/store*product")["level"].n_unique() == 6


def test_scenarios_are_named_by_their_files(table):
    ROWS.with_columns(promo=pl.col("month").dt.ordinal_day() % 3 % 2).write_csv("all.csv")
    future = ROWS.select(IDS).unique().join(pl.DataFrame({"month": months(1, "2025-01")}), how="cross")
    for flag, name in enumerate(["quiet.csv", "push.csv"]):
        future.with_columns(promo=flag).write_csv(name)
    plan = table("forecast all.csv --horizon 1 --regressors promo --future quiet.csv --future push.csv")
    assert plan["scenario"].to_list() == ["quiet", "push"] * 10


def test_an_unused_override_is_told_before_other_notes(table, capsys, monkeypatch):
    monkeypatch.setattr("lagwise.cli.output.SHOWN_NOTES", 1)
    pl.DataFrame({"store": ["Rome"], "month": ["2024-02"], "units": [700]}).write_csv("plan.csv")
    flags = "--hierarchy region/store*product --model naive --ends rake=2024-12 --overrides plan.csv"
    assert run(f"forecast all.csv --horizon 2 {flags}".split()) == 0
    told = "Note for south / Rome / (all): Overrides outside the periods forecast are not used: 2024-02-01."
    assert told in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--exclude", "--like", "--ends", "--overrides"])
def test_an_input_is_never_overwritten(table, capsys, flag):
    assert run(["forecast", "all.csv", "--horizon", "1", flag, "past.csv", "--out", "past.csv"]) == 2
    assert "past.csv would overwrite the input" in capsys.readouterr().err


def test_stock_score_and_a_backtest_of_totals_write_reports(table, tmp_path):
    levels = table("stock past.csv --lead-time 2 --model naive --report stock.html")
    assert f"{levels['reorder_point'].sum():,.0f}" in (tmp_path / "stock.html").read_text("utf-8")
    table("forecast past.csv --horizon 6 --model naive --out plan.csv")
    score = table("score plan.csv all.csv --report score.html")
    assert f"{score['actual'].item():,.0f}" in (tmp_path / "score.html").read_text("utf-8")
    table("backtest all.csv --horizon 6 --models naive --per 1q --report test.html")
    assert "In totals by quarter" in (tmp_path / "test.html").read_text("utf-8")
