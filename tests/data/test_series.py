import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from lagwise import InputError
from lagwise.data.series import as_batch, as_future, extended

NAN = np.nan
MONTHS = pd.date_range("2024", periods=9, freq="MS")
Y = pd.Series([1.5, 2.5, 3.5, 4.5, 5.5, 6.5], MONTHS[:6])
X = pd.DataFrame({"price": np.arange(9.0), "deal": -np.arange(9.0)}, MONTHS)


@pytest.mark.parametrize(
    "y",
    [
        [1, None, 3],
        (1, pd.NA, 3),
        pl.Series([1, None, 3]),
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, pd.NA, 3], list("abc")),
        np.ma.masked_equal([1, 2, 3], 2),
        pd.DataFrame([1, None, 3]),
    ],
)
def test_missing_values_of_every_library(y):
    batch = as_batch(y)
    assert_array_equal(batch.values, [1, NAN, 3])
    assert batch.calendar is None and batch.values.flags.writeable and batch.values.flags.c_contiguous


@pytest.mark.parametrize("y", ["sales.csv", ["a"], MONTHS, np.ones((3, 2)), [1j], 5, None, [[1], [2, 3]]])
def test_what_is_no_series(y):
    with pytest.raises(InputError):
        as_batch(y)


@pytest.mark.parametrize(
    "index", [MONTHS, MONTHS.to_period("M"), MONTHS.tz_localize("Asia/Seoul"), MONTHS.date, MONTHS.strftime("%b %Y")]
)
def test_the_index_gives_the_season_and_the_gaps(index):
    y = Y.set_axis(index[:6])
    assert as_batch(y).seasons.tolist() == [12]
    batch = as_batch(y.iloc[[5, 0, 1, 3, 4]], [5, 0, 1, 3, 4])
    assert_array_equal(batch.values, [1.5, 2.5, NAN, 4.5, 5.5, 6.5])
    assert_array_equal(batch.regressors[:, 0], [0, 1, NAN, 3, 4, 5])
    assert batch.calendar.label(batch.ends[0]) == "2024-07-01"


def test_regressors_match_by_name_and_date():
    batch = as_batch(Y, X[::-1])
    assert batch.regressor_names == ("price", "deal")
    assert_array_equal(batch.regressors, X[:6])
    swapped = X[["deal", "price"]]
    for future in (
        swapped,
        swapped[::-1].reset_index(),
        pl.from_pandas(swapped.reset_index()),
        dict(swapped.items()),
        swapped[6:8].to_dict("list"),
        X[6:8].to_numpy(),
    ):
        regressors = as_future(batch, 2, future).regressors
        assert regressors.tolist() == [[[6, -6], [7, -7]]] and regressors.flags.c_contiguous
    assert as_future(batch, 1, [6, -6]).regressors.tolist() == [[[6, -6]]]
    assert as_batch(Y, X.price).regressor_names == ("price",)


@pytest.mark.parametrize(
    ("future", "message"),
    [
        (None, "uses the regressors price and deal"),
        (X[:7], "no row for 2024-08-01"),
        (X[["price"]], "lacks the regressors deal"),
        (np.ones((1, 2)), "1 row, but there are 2 periods"),
        (np.ones((2, 3)), "X has 3"),
        ([[1, 2], [3, None]], "deal is missing for 2024-08-01"),
        ([[np.inf, 2], [3, 4]], "price is infinite"),
        (pd.concat([X, X]), "more than one row"),
        (X.assign(deal="soon"), "regressor deal must hold numbers"),
    ],
)
def test_bad_future_regressors(future, message):
    with pytest.raises(InputError, match=message):
        as_future(as_batch(Y, X), 2, future)


def test_regressors_for_a_fit_without_any_are_refused():
    with pytest.raises(InputError, match="has no regressors"):
        as_future(as_batch(Y), 2, [1, 2])
    with pytest.raises(InputError, match="has no regressors"):
        extended(as_batch(Y), [1], [1])


def test_new_values_go_on_their_dates():
    batch = as_batch(Y, X)
    longer = extended(batch, pd.Series([9.0, 0.0], MONTHS[[7, 5]]), X)
    assert_array_equal(longer.values, [1.5, 2.5, 3.5, 4.5, 5.5, 0, NAN, 9])
    assert_array_equal(longer.regressors[:, 0], [0, 1, 2, 3, 4, 5, NAN, 7])
    assert_array_equal(batch.values, Y)
    assert extended(batch, 7, X).regressors[-1].tolist() == [6, -6]
    for date, message in (("2024-07-15", "not on the monthly calendar"), ("2020-01-01", "too far")):
        with pytest.raises(InputError, match=message):
            extended(batch, pd.Series([1.0], pd.DatetimeIndex([date])), X)
