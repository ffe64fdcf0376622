import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from lagwise import InputError, LagwiseError
from lagwise.data.reading.read import read

MONTHS = pd.date_range("2022-01", periods=14, freq="MS")
LONG = pd.DataFrame(
    [(shop, fruit, month) for shop in (11, 12) for fruit in ("fig", "pear") for month in MONTHS],
    columns=["outlet", "fruit", "when"],
).assign(sold=np.random.default_rng(0).integers(100, 900, 56))
ONE = LONG[:14][["when", "sold"]]


def csv(frame):
    return frame.to_csv(index=False)


@pytest.mark.parametrize("as_text", [True, False])
@pytest.mark.parametrize(
    "frame",
    [
        LONG,
        LONG.sample(frac=1, random_state=1).reset_index(),
        LONG.assign(year=LONG.when.dt.year, month=LONG.when.dt.month).drop(columns="when"),
        LONG.assign(年=LONG.when.dt.year, 月=LONG.when.dt.strftime("%m月")).drop(columns="when"),
        LONG.assign(Year=LONG.when.dt.year, Name=LONG.when.dt.month_name()).drop(columns="when"),
        LONG.assign(year=LONG.when.dt.year, quarter=LONG.when.dt.to_period("Q").astype(str), exported="2025-01-01"),
        LONG.assign(when=LONG.when.dt.strftime("%Y%m"))
        .pivot(index=["outlet", "fruit"], columns="when", values="sold")
        .assign(Total=1)
        .reset_index(),
        LONG.assign(year=LONG.when.dt.year, when=LONG.when.dt.strftime("%b"))
        .pivot(index=["outlet", "fruit", "year"], columns="when", values="sold")
        .reset_index(),
    ],
    ids=["long", "shuffled", "year and month", "chinese parts", "month names", "derived", "wide", "years by months"],
)
def test_layouts_of_several_ids(frame, as_text, load, dates_of):
    panel = load(csv(frame) if as_text else frame)
    assert panel.ids.columns == ["outlet", "fruit"]
    assert_array_equal(panel.batch.values, LONG.sold)
    assert dates_of(panel, 3) == MONTHS.strftime("%F").tolist()
    assert panel.index((12, "fig")) == 2 and panel.name(2) == "12 / fig"


def test_labels_of_single_rows_do_not_split_a_series(load):
    panel = load(csv(ONE.assign(weather=["wet", "dry"] * 7, invoice=[f"A{n}" for n in range(14)], n=range(1, 15))))
    assert len(panel) == 1 and panel.value_name == "sold"
    assert "ignored weather, invoice and n" in panel.found


def test_values_that_look_like_years_or_a_counter_stay_values(load):
    for values in (range(1, 15), range(2001, 2015)):
        assert load(csv(ONE.assign(sold=values))).batch.values.tolist() == list(values)
        assert load("\n".join(map(str, values))).batch.values.tolist() == list(values)


@pytest.mark.parametrize(
    "text", ["sales\n1.5\n\n3.5\n\n", "1.5\nNA\n3.5", "Umsatz\n1,5\nn/a\n3,5\n", "n,sales\n1,1.5\n2,\n3,3.5\n"]
)
def test_a_lone_column_keeps_its_blanks(text, load):
    panel = load(text)
    assert_array_equal(panel.batch.values, [1.5, np.nan, 3.5])
    assert panel.calendar.times(panel.batch.ends).to_list() == [4]


def test_years_by_quarters_and_by_numbered_months(load):
    quarters = load("year,Q1,Q2,Q3,Q4\n2023,1,5,3,4\n2024,2,7,,\n")
    assert (quarters.calendar.name, quarters.batch.values.tolist()) == ("quarterly", [1, 5, 3, 4, 2, 7])
    months = ONE.assign(year=MONTHS.year, month=MONTHS.month).pivot(index="year", columns="month", values="sold")
    assert_array_equal(load(months.to_csv()).batch.values, ONE.sold)
    with pytest.raises(InputError, match="do not tell their year"):
        load("year,Nov,Dec,Jan,Feb\n2023,1,5,3,4\n2024,2,7,1,8\n")


def test_codes_with_points_and_numbered_periods(load):
    panel = load("sku,week,sold\n1.10,Week 1,5\n1.10,Week 2,7\n1.1,Week 1,4\n1.1,Week 2,3\n")
    assert (panel.ids.rows(), panel.batch.ends.tolist()) == ([("1.1",), ("1.10",)], [3, 3])


def test_events_are_counted_without_a_value_column(load):
    panel = load("when\n2024-01-01\n2024-01-01\n2024-01-02\n2024-01-04\n", every="1d", agg="count")
    assert panel.batch.values.tolist() == [2, 1, 0, 1]


def test_numbers_as_headers(load):
    by_year = load("country,2019,2020,2021\nFR,5,6,8\nDE,9,7,4\n")
    assert (by_year.calendar.name, by_year.batch.values.tolist()) == ("yearly", [9, 7, 4, 5, 6, 8])
    by_store = load("date,101,102,103\n2024-01-01,5,6,8\n2024-01-02,9,7,4\n")
    assert by_store.ids.rows() == [("101",), ("102",), ("103",)]
    by_step = load("item,d_1,d_2,d_3,d_4\na,5,6,8,1\nb,9,7,4,2\n")
    assert by_step.batch.ends.tolist() == [5, 5]


@pytest.mark.parametrize("clock", ["{:02}:00", "{}"])
def test_the_time_of_day_may_have_its_own_column(clock, load):
    rows = [f"2024-01-{day},{clock.format(hour)},{hour * 1.5}" for day in (13, 14) for hour in range(24)]
    assert load("\n".join(["date,hour,load", *rows])).calendar.name == "hourly"


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (ONE.assign(shipped=MONTHS + pd.Timedelta("3D")), "when and shipped could each be the time.*--time"),
        (LONG.drop(columns="when"), "No column of dates"),
        (LONG[["fruit", "when"]], "not a number|No column of numbers"),
        (ONE.assign(when=[f"styczeń {n}" for n in range(14)]), "No column of dates"),
    ],
)
def test_unclear_roles_are_asked_about(frame, message, load):
    with pytest.raises(InputError, match=message):
        load(csv(frame))


def test_results_never_overwrite_an_input_column(load):
    panel = load(LONG.rename(columns={"fruit": "model"}))
    frame = panel.table(
        np.array([0, 3]),
        panel.batch.ends[:2],
        {"model": np.array(["a", "b"], object), "forecast": np.array([1, np.nan])},
    )
    assert frame.drop("when").rows(named=True)[1] == {"outlet": 12, "model": "pear", "model_": "b", "forecast": None}
    with pytest.raises(InputError, match=r"no series 'fig'.*tuple"):
        panel.index("fig")
    with pytest.raises(InputError, match="no option"):
        read(LONG, colour="red")


CELL_TEXTS = (
    '|a|b|NA|date|year|month|y|ds|Total|1|2|3|0|-1|1.5|1,5|1.234|2024|2025|202401|45292|1e400|inf|"| |^a$|*|年|Jan|'
    "2024-01-01|2024-01-02|2024-02-01|01/02/2024|Feb-24|2024Q1|10:00|9999-12-31|0001-01-01|2024-01-01T10:00+99:00|"
    "99999999999999999999|hour|week|unique_id|FY24 P01|001.2024|1-01|Actual|Budget|Key figure|12 kg|3 p|:|-999|# x"
)
CELLS = st.sampled_from(CELL_TEXTS.split("|"))
OPTIONS = st.sampled_from(
    [
        {},
        {},
        {"agg": "sum"},
        {"every": "1mo", "agg": "sum"},
        {"gaps": "zero"},
        {"origin": "2024-01-01"},
        {"date_order": "ymd"},
    ]
)


@settings(deadline=None, derandomize=True, max_examples=200)
@given(st.lists(st.lists(CELLS, min_size=1, max_size=4), max_size=6), st.sampled_from(",;\t"), OPTIONS)
def test_any_cells_give_a_table_or_our_error(load, rows, separator, options):
    try:
        batch = load("\n".join(map(separator.join, rows)), **options).batch
    except LagwiseError:
        return
    assert batch.lengths.min() > 0 and batch.offsets[-1] == len(batch.values)


@settings(deadline=None, derandomize=True, max_examples=60)
@given(
    st.randoms(use_true_random=True), st.sampled_from(",;\t|"), st.sampled_from(["", "Sales report\n", "Unit:,EUR\n\n"])
)
def test_any_order_of_rows_and_columns_gives_the_same_series(load, random, separator, title):
    frame = LONG.sample(frac=1, random_state=random.randrange(1000))[random.sample(list(LONG), 4)]
    panel = load(title.replace(",", separator) + frame.to_csv(index=False, sep=separator))
    for key, rows in LONG.groupby(panel.ids.columns):
        assert_array_equal(panel.batch.series(panel.index(key)), rows.sold)
