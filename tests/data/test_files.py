"""Formats, encodings and files as people save them."""

import gzip
import io
import re
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal
from support import HERE, shared_data

from lagwise import InputError
from lagwise.data.reading.read import read

FILES = HERE / "cases" / "files"
CLEAN = (FILES / "clean.csv").read_text()
EXPECTED = pd.read_csv(FILES / "clean.csv", keep_default_na=False, dtype={"region": str}).sort_values(
    ["region", "month"]
)


def assert_clean(panel, dates_of):
    assert panel.batch.seasons.tolist() == [12, 12]
    assert sorted(panel.batch.values.reshape(2, 36).tolist()) == sorted(
        EXPECTED.sales.to_numpy().reshape(2, 36).tolist()
    )
    assert dates_of(panel, 0) + dates_of(panel, 1) == EXPECTED.month.tolist()


@pytest.mark.parametrize("name", sorted(path.name for path in FILES.iterdir() if not path.name.startswith("refuse")))
def test_each_file_reads_as_the_clean_one(name, load, dates_of):
    panel = load(FILES / name)
    assert_clean(panel, dates_of)
    assert name.startswith(("chinese", "korean")) or panel.ids.to_series().to_list() == ["007", "NA"]


@pytest.mark.parametrize(
    ("name", "message", "cure"),
    [
        (
            "ambiguous-dates",
            "--date-order dmy.* monthly.*2022-12-01.*--date-order mdy.* daily.*2022-01-12",
            {"date_order": "dmy"},
        ),
        ("duplicate-dates", "series NA at 2022-06-01 .line 7 and line 74.*--agg", {"agg": "mean"}),
        ("text-in-values", "Line 11, column sales: 'see note'", None),
        ("two-value-columns", "units and revenue.*--value", {"value": "revenue"}),
    ],
)
def test_refusals_name_the_cause_and_a_cure_that_works(name, message, cure, load):
    with pytest.raises(InputError, match=message):
        load(FILES / f"refuse-{name}.csv")
    assert not cure or load(FILES / f"refuse-{name}.csv", **cure).calendar.name == "monthly"


def each_line(change):
    return "\n".join(map(change, CLEAN.splitlines()))


SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "pipes": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " ,  "),
    "quoted": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "details above": "Report,Sales\nExported,2025-01-05\nRows,72\n\n" + CLEAN,
    "units row": CLEAN.replace("sales\n", "sales\n,,EUR\n"),
    "dashes for units": CLEAN.replace("sales\n", "sales\n,,-\n"),
    "an id typed otherwise": CLEAN.replace("NA,2023-02", "na,2023-02").replace("NA,2023-05", "ＮＡ,2023-05"),
    "title over a short wide table": "Sales\nIn euros\n" + (FILES / "column-per-month.csv").read_text(),
    "group names": "Where,When,When\n" + CLEAN,
    "total row": CLEAN + "Total,,100430.8\n",
    "footnotes": CLEAN + "\nSource: the ledger\n* provisional\n",
    "blank line late": CLEAN + ",,\n",
    "no header": CLEAN.partition("\n")[2],
    "columns reversed": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "row counter": "\n".join(f"{row or ''},{line}" for row, line in enumerate(CLEAN.splitlines())),
    "comments": "\n".join(f"{line},{'checked' if row % 7 == 0 else ''}" for row, line in enumerate(CLEAN.splitlines())),
    "guarded zeros": CLEAN.replace("007,", '="007",'),
    "invisible marks": CLEAN.replace("NA,2023", "NA\u200b,2023"),
    "serial dates": re.sub("20..-..-..", lambda m: str((date.fromisoformat(m[0]) - date(1899, 12, 30)).days), CLEAN),
    "wide with a total": (FILES / "column-per-month.csv").read_text() + "Total" + ",1" * 36,
    "gzip": gzip.compress(CLEAN.encode()),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
}


@pytest.mark.parametrize("kind", SAVED)
def test_ways_of_saving(kind, load, dates_of):
    panel = load(SAVED[kind])
    assert_clean(panel, dates_of)
    assert panel.ids.rows() == [("007",), ("NA",)]


@pytest.mark.parametrize(
    ("encoding", "header", "ids"),
    [
        ("gb18030", "地区,月份,销售额", ["上海", "北京"]),
        ("big5", "地區,月份,銷售額", ["台北", "高雄"]),
        ("cp949", "지역,월,판매량", ["부산", "서울"]),
        ("cp1252", "région,mois,quantité", ["Köln", "München"]),
    ],
)
def test_legacy_encodings_are_found_and_named(encoding, header, ids, load):
    data = (
        CLEAN.replace("region,month,sales", header)
        .replace("NA,", ids[0] + ",")
        .replace("007,", ids[1] + ",")
        .encode(encoding)
    )
    for panel in (load(data), load(data, encoding=encoding)):
        assert panel.ids.to_series().to_list() == ids
        assert "encoded in" in panel.found


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("", {}, "empty"),
        ("region,month,sales\n", {}, "no rows"),
        (CLEAN.replace("1848.9", "1,848.9"), {}, "Line 4 has 4 cells"),
        (CLEAN * 3 + "NA,2025-01-01,1,848.9\n", {}, "Line 220 has 4 cells"),
        (CLEAN.replace("1848.9", '"1848.9'), {}, "quote"),
        (CLEAN.replace("1500.1", "see note"), {}, "Line 2, column sales"),
        (CLEAN.replace("NA,2022-01-01", "NA,start"), {}, "Line 2, column month: 'start'"),
        (CLEAN.replace("NA,2022-03-01", "NA,"), {}, "Line 4, column month has no date"),
        (CLEAN.replace("NA,2022-03-01", ",2022-03-01"), {}, "Line 4, column region is blank"),
        (CLEAN.replace("region", "sales"), {}, "Several columns are named 'sales'"),
        (CLEAN, {"value": "units"}, "no column 'units' for --value"),
        (CLEAN, {"sheet": "2"}, "needs a workbook"),
        (CLEAN, {"encoding": "klingon"}, "--encoding"),
        (CLEAN.replace("NA", "Köln").encode("cp1252"), {"encoding": "utf-8"}, "Line 2 is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-20], {}, "whole"),
        (b"PK\x03\x04broken", {}, "workbook"),
        (b"PAR1broken", {}, "Parquet"),
        (bytes(range(256)) * 4, {}, "not text"),
        (FILES / "absent.csv", {}, "No such file"),
        (42, {}, "Expected a path"),
    ],
    ids=lambda value: value if isinstance(value, str) and 0 < len(value) < 40 else "",
)
def test_bad_files_are_explained(data, options, message, load):
    with pytest.raises(InputError, match=message):
        load(data, **options)


def test_an_inch_mark_is_no_quote(load):
    assert load(CLEAN.replace("NA,", '12" pipe,')).name(1) == '12" pipe'


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    return file.getvalue()


def test_sheets_are_chosen_or_asked_for_and_keep_small_numbers(load):
    rows = [["month", "rate"]] + [[date(2024, month, 1), month * 1.234567e-12] for month in range(1, 7)]
    assert load(workbook(Notes=[["Read me"]], Data=rows)).batch.values == pytest.approx(
        [row[1] for row in rows[1:]], rel=1e-14, abs=0
    )
    both = workbook(North=rows, South=rows[:-1])
    with pytest.raises(InputError, match=r"North and South.*--sheet"):
        load(both)
    assert len(load(both, sheet="south").batch.values) == len(load(both, sheet=2).batch.values) == 5


def test_frames_of_every_library_agree(tmp_path):
    tidy = read(FILES / "clean.csv")
    tidy.write_parquet(tmp_path / "[1].parquet")
    shuffled = tidy.sample(fraction=1, shuffle=True, seed=0)
    for data in (
        tmp_path / "[1].parquet",
        shuffled,
        tidy.lazy(),
        tidy.to_arrow(),
        tidy.to_dict(as_series=False),
        tidy.cast({"region": pl.Categorical}),
    ):
        assert read(data).equals(tidy)
    frame = tidy.to_pandas()
    periods = frame.assign(month=frame.month.dt.to_period("M"))
    for data in (
        frame,
        frame.sample(frac=1, random_state=0),
        frame.set_index("month"),
        periods.set_index(["region", "month"]),
        periods.set_index(["region", "month"]).sales,
        periods.pivot(index="month", columns="region", values="sales"),
        periods.pivot(columns="month", index="region", values="sales"),
        frame.astype({"region": "category", "sales": "Float64"}),
        frame.astype(object),
        frame.convert_dtypes(dtype_backend="pyarrow"),
    ):
        result = read(data)
        assert isinstance(result, pd.DataFrame)
        for place in range(3):
            assert result.iloc[:, place].tolist() == frame.iloc[:, place].tolist()


def test_standard_input_needs_no_heavy_library():
    code = "import sys; from lagwise.data.reading.read import read; print(read('-').height, *sys.modules)"
    words = subprocess.run(
        [sys.executable, "-c", code], input=CLEAN, capture_output=True, text=True, check=True
    ).stdout.split()
    assert words[0] == "72"
    assert not {"scipy", "pandas", "numba", "fastexcel", "xlsxwriter", "pyarrow"} & set(words)


def test_pandas_comes_and_goes_without_pyarrow():
    code = (
        "import sys; sys.modules['pyarrow'] = None; import pandas as pd; from lagwise.data.reading.read import read;"
        "frame = pd.DataFrame({'k': 'a', 'ds': pd.date_range('2024', periods=5, freq='h', tz='Asia/Seoul'), 'y': 1.5});"
        "assert read(frame).values.tolist() == frame.values.tolist()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_jetrail_sums_to_its_published_days(load):
    panel = load(shared_data("jetrail.csv"), every="1d", agg="sum")
    assert (panel.batch.values[:433].sum(), panel.batch.values[432], panel.batch.seasons[0]) == (502_284, 3408, 7)
    assert "ignored ID" in panel.found


@pytest.mark.parametrize(
    ("name", "regressors"),
    [("carparts.csv.gz", []), ("orange_juice.csv", ["price", "deal"]), ("bike_sharing.csv", ["temp"])],
)
def test_real_panels_read_as_pandas_reads_them(name, regressors, load):
    expected = pd.read_csv(shared_data(name), dtype={"unique_id": str}).sort_values(["unique_id", "ds"])
    batch = load(shared_data(name), regressors=regressors).batch
    assert_array_equal(np.column_stack([batch.values, batch.regressors]), expected[["y", *regressors]])
