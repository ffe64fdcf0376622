import zipfile
from datetime import date

import pandas as pd
import polars as pl
import pytest

from lagwise import InputError
from lagwise.data.reading.read import read
from lagwise.data.write import atomic_path, check_target, write_table


def table(*ids):
    return pl.DataFrame(
        [(key, date(2024, month, 1), month * -1.25) for key in ids for month in (1, 2, 3)],
        ["sku", "ds", "y"],
        orient="row",
    )


@pytest.mark.parametrize("suffix", [".csv", ".TSV", ".parquet", ".xlsx"])
def test_what_is_written_reads_back(suffix, tmp_path):
    frame = table("-5", "007", "NA", 'a,"b"', "北京", "서울")
    write_table(frame, tmp_path / f"out{suffix}")
    assert read(tmp_path / f"out{suffix}").equals(frame)
    assert [path.name for path in tmp_path.iterdir()] == [f"out{suffix}"]


def test_formulas_stay_text(tmp_path, capsys):
    frame = table("=1+1", "@SUM(A1)", "{=1+1}").rename({"sku": "=2+2"})
    write_table(frame)
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == ["'=2+2,ds,y", "'=1+1,2024-01-01,-1.25"] and lines[4].startswith("'@")
    write_table(frame, tmp_path / "out.xlsx")
    assert b"<f" not in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert read(tmp_path / "out.xlsx").equals(frame)


def test_only_text_beyond_ascii_gets_the_mark_that_excel_needs(tmp_path):
    for key, start in (("北京", b"\xef\xbb\xbfsku"), ("a", b"sku")):
        write_table(table(key), tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_bytes().startswith(start)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_zones_survive(suffix, tmp_path):
    hours = pd.date_range("2024-10-27", periods=5, freq="h", tz="Europe/Berlin")
    write_table(pl.DataFrame({"ds": hours, "y": [1.5] * 5}), tmp_path / f"out{suffix}")
    assert read(tmp_path / f"out{suffix}")["ds"].dt.epoch("s").to_list() == [time.timestamp() for time in hours]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(RuntimeError), atomic_path(target) as draft:
        draft.write_text("half")
        raise RuntimeError
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"


def test_targets_are_checked(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("y\n1\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name, message in {
        "in.csv": "overwrite",
        "soft.csv": "overwrite",
        "hard.csv": "overwrite",
        "out.doc": r"\.xlsx",
        "no/out.csv": "does not exist",
    }.items():
        with pytest.raises(InputError, match=message):
            check_target(tmp_path / name, [source, "-", None])
    check_target(tmp_path / "report.html", [source], (".html",))
