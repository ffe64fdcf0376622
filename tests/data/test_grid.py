"""Gaps, origins, resampling, new rows and future regressors."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lagwise import InputError
from lagwise.data.options import AGGREGATES, ReadOptions
from lagwise.data.reading.read import load_future

NAN = np.nan
RAGGED = "sku,month,sold\na,2024-01,5\na,2024-02,6\na,2024-04,8\na,2024-05,\na,2024-06,9\nb,2024-02,3\nb,2024-03,4\n"


def frame(times, key="a", **columns):
    return pd.DataFrame({"unique_id": key, "ds": times, "y": np.arange(len(times)) * 1.5 + 100, **columns})


def test_absent_rows_are_missing_and_noted(load):
    panel = load(RAGGED)
    assert_array_equal(panel.batch.values, [5, 6, NAN, 8, NAN, 9, 3, 4])
    assert panel.notes[0] == "1 value is missing. 1 period without a row: taken as missing."
    assert panel.notes[1].startswith("Ends at 2024-03-01")


def test_zeros_run_to_the_last_date_but_not_before_the_first_row(load):
    assert_array_equal(load(RAGGED, gaps="zero").batch.values, [5, 6, 0, 8, NAN, 9, 3, 4, 0, 0, 0])
    wide = "sku,2024-01,2024-02,2024-03,2024-04\na,5,,n/a,8\nb,,3,4,\n"
    assert_array_equal(load(wide, gaps="zero").batch.values, [5, 0, NAN, 8, 3, 4, 0])
    assert_array_equal(load(wide).batch.values, [5, NAN, NAN, 8, 3, 4, NAN])


def test_the_origin_ends_every_series(load):
    assert_array_equal(load(RAGGED, origin="2024-04").batch.values, [5, 6, NAN, 8, 3, 4, NAN])
    assert_array_equal(load(RAGGED, origin="Jan 2024", gaps="zero").batch.values, [5, NAN])
    assert load(RAGGED, origin="last").batch.lengths.tolist() == [6, 5]
    for origin, message in (("2020-01-01", "before the first row"), ("soon", "--origin soon is not a date")):
        with pytest.raises(InputError, match=message):
            load(RAGGED, origin=origin)


def test_sales_records_without_zeros_are_asked_about(load):
    counts = np.random.default_rng(0).poisson(0.9, 60)
    counts[[0, -1]] = 1
    sales = frame(pd.date_range("2024", periods=60), y=counts).query("y > 0")
    with pytest.raises(InputError, match=r"--gaps zero.*--gaps missing"):
        load(sales)
    assert_array_equal(load(sales, gaps="zero").batch.values, counts)
    assert np.isnan(load(sales.assign(y=sales.y * 100.5)).batch.values).sum() == (counts == 0).sum()
    with pytest.raises(InputError, match="regressors are unknown"):
        load(sales.assign(price=2.5), gaps="zero", regressors="price")


def test_a_coarser_series_is_not_taken_for_one_with_gaps(load):
    mixed = pd.concat(
        [frame(pd.date_range("2020", periods=40, freq="MS")), frame(pd.date_range("2020", periods=12, freq="QS"), "b")]
    )
    with pytest.raises(InputError, match="series b has a row only every 3"):
        load(mixed)


def test_the_span_is_limited(load):
    rows = pd.concat(frame([0, 80_000] if key else np.arange(80_000), str(key)) for key in range(260))
    with pytest.raises(InputError, match="limit is 20,000,000"):
        load(rows, gaps="zero")


@pytest.mark.parametrize("agg", AGGREGATES)
@pytest.mark.parametrize(
    ("every", "rule"), [("1d", "D"), ("6h", "6h"), ("1w", "W-MON"), ("1w-sun", "W-SUN"), ("month", "MS")]
)
def test_resampling_matches_pandas_without_the_incomplete_ends(every, rule, agg, load):
    hours = pd.date_range("2024-01-17 05:00", "2024-04-09 14:00", freq="h", tz="Europe/Paris")
    rows = frame(hours, y=np.random.default_rng(0).normal(size=len(hours)))
    expected = rows.set_index("ds").y.tz_localize(None).resample(rule, closed="left", label="left").agg(agg)[1:-1]
    panel = load(rows.sample(frac=1, random_state=0), every=every, agg=agg)
    assert_allclose(panel.batch.values, expected, atol=1e-12)
    assert panel.calendar.times(panel.batch.starts)[0].replace(tzinfo=None) == expected.index[0]
    assert "incomplete first" in panel.notes[0] and "incomplete last" in panel.notes[0]


def test_an_origin_brings_back_no_incomplete_period(load):
    days = frame(pd.date_range("2024-01-01", "2024-03-15").delete(5))
    panel = load(days, every="1mo", agg="count", origin="2024-04")
    assert_array_equal(panel.batch.values, [30, 29, NAN, NAN])
    assert "lack 1 row" in panel.notes[0] and "Ends 2 periods before the origin" in panel.notes[0]


@pytest.mark.parametrize(("extra", "message"), [("2022-03-15", "off the monthly"), ("2042-01-01", "mistyped")])
def test_zeros_do_not_bury_a_wrong_date(extra, message, load):
    with pytest.raises(InputError, match=message):
        load(frame([*pd.date_range("2022", periods=20, freq="MS"), pd.Timestamp(extra)]), gaps="zero")


def test_a_month_of_business_days_is_complete_on_its_last_one(load):
    days = pd.bdate_range("2024-06-03", "2024-08-30")  # the first and the last are at weekends
    assert load(frame(days), every="1mo", agg="count").batch.values.tolist() == [20, 23, 22]
    assert load(frame(days[:-1]), every="1mo", agg="count").batch.values.tolist() == [20, 23]


def test_transactions_sum_to_zero_where_there_are_none(load):
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-03-01", periods=30).delete(10).repeat(40)
    sales = pd.DataFrame(
        {
            "order": [f"N{n}" for n in range(len(days))],
            "at": days + pd.to_timedelta(rng.integers(9 * 3600, 17 * 3600, len(days)), "s"),
        }
    )
    sales = sales.assign(
        fruit=np.where((rng.random(len(days)) < 0.2) & (days.day < 20), "fig", "pear"), paid=rng.random(len(days))
    )
    expected = sales.pivot_table("paid", sales["at"].dt.floor("D"), "fruit", "sum").asfreq("D").fillna(0)
    panel = load(sales, every="1d", agg="sum")
    assert_allclose(panel.batch.values, expected.to_numpy().T.ravel())
    assert_array_equal(load(sales[::-1], every="1d", agg="sum").batch.values, panel.batch.values)
    until_noon = load(sales[sales["at"] < "2024-03-30 12:00"], every="1d", agg="sum")
    assert until_noon.batch.lengths.tolist() == [29, 29]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"every": "1m"}, "not a period"),
        ({"every": "1y"}, "--agg"),
        ({"every": "1d", "agg": "sum"}, "cannot be split"),
        ({"every": "5y", "agg": "sum"}, "no complete"),
        ({"agg": "total"}, "--agg must be one of"),
    ],
)
def test_impossible_resampling(options, message, load):
    with pytest.raises(InputError, match=message):
        load(frame(pd.date_range("2022", periods=20, freq="MS")), **options)


def test_new_rows_take_the_calendar_and_the_roles_of_the_history(load):
    history = load(frame(pd.date_range("2024", periods=6, freq="MS"), key=7))
    for rows in (
        "y,ds,unique_id\n3,01/07/2024,7\n",
        "unique_id,2024-07\n7,3\n",
        frame([pd.Timestamp("2024-07")], "7", y=3),
    ):
        new = load(rows, like=history)
        assert new.ids.equals(history.ids) and new.calendar == history.calendar
        assert (new.batch.starts, new.batch.values) == (history.batch.ends, 3)
    for rows, message in (
        (frame(pd.date_range("2024-07", periods=5)), "not on the monthly calendar"),
        (frame(pd.date_range("2024-07", periods=5, freq="QS"), 7), "quarterly, but the history is monthly"),
        ("ds,y\n2024-07,3\n", "need the columns"),
        ("unique_id,ds,price\n7,2024-07,3\n", "need the columns"),
    ):
        with pytest.raises(InputError, match=message):
            load(rows.assign(unique_id=7) if isinstance(rows, pd.DataFrame) else rows, like=history)


def test_new_rows_of_a_wide_table_and_of_a_lone_column(load):
    wide = load("month,a,b\n2024-01,1,2\n2024-02,3,4\n")
    assert load("month,b\n2024-03,5\n", like=wide).ids.rows() == [("b",)]
    lone = load("sales\n5\n9\n6\n")
    assert load("sales\n4\n", like=lone).batch.starts == lone.batch.ends


def test_future_regressors_match_by_id_date_and_name(load):
    months = pd.date_range("2024", periods=8, freq="MS")
    rows = pd.concat(
        frame(months, key, price=np.arange(8) + shift, deal=-shift) for key, shift in (("a", 10), ("b", 20), ("c", 30))
    )
    options = ReadOptions(regressors=("price", "deal"))
    panel = load(rows[rows.ds < months[5]], regressors=options.regressors)
    future, lacking = load_future(
        panel, io.StringIO(rows[:-1][::-1][["deal", "ds", "price", "unique_id"]].to_csv(index=False)), 3, options
    )
    assert future.regressors.tolist() == [[[n + 5, -n], [n + 6, -n], [n + 7, -n]] for n in (10, 20)] + [[[0, 0]] * 3]
    assert future.regressors.flags.c_contiguous
    assert list(lacking) == [2] and "price for 2024-08-01" in lacking[2]
    shared, lacking = load_future(panel, rows[:8].drop(columns="unique_id"), 2, options)
    assert not lacking and (shared.regressors == [[15, -10], [16, -10]]).all()
    for table, message in (
        (None, "--future"),
        (rows.drop(columns="deal"), "no column 'deal'"),
        (pd.concat([rows, rows]), "several rows"),
    ):
        with pytest.raises(InputError, match=message):
            load_future(panel, table, 3, options)
    with pytest.raises(InputError, match="--regressors"):
        load_future(load(rows), rows, 3, ReadOptions())
