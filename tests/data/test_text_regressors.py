import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lagwise as lw

LIFTS = {None: 0, "flyer": 150, "tv": 60}
MODEL = lw.ARIMA(order=(0, 0, 0))
WEEKS = np.datetime64("2022-01-03") + 7 * np.arange(64)


@pytest.fixture(scope="module")
def sales():
    rng = np.random.default_rng(0)
    promo = [list(LIFTS)[i] for i in rng.choice(3, 128, p=[0.6, 0.2, 0.2])]
    values = 200 + np.array([LIFTS[level] for level in promo]) + rng.normal(0, 1, 128)
    return pl.DataFrame({"store": np.repeat(["a", "b"], 64), "ds": np.tile(WEEKS, 2), "y": values, "promo": promo})


def split(sales):
    return sales.filter(pl.col("ds") < WEEKS[60]), sales.filter(pl.col("ds") >= WEEKS[60])


def test_levels_are_the_dummies_of_pandas_in_any_row_order(sales):
    expected = pd.get_dummies(sales.to_pandas()["promo"], prefix="promo", prefix_sep="=", dtype=float)
    table = lw.read(sales.sample(fraction=1, shuffle=True, seed=1), regressors="promo")
    assert table.columns[3:] == list(expected.columns)
    assert_array_equal(table[:, 3:].to_numpy(), expected.to_numpy())


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["rain", "sun", "Sun ", "sun", "fog"], ("w=fog", "w=rain")),
        (["b", "a", "b", "a", "c"], ("w=b", "w=c")),
        (["none", "TV", "TV", "tv", "-"], ("w=TV",)),
        (["x"] * 5, ("w=x",)),
        (["yes", "no", "no", "yes", "no"], ("w",)),
    ],
)
def test_the_baseline_is_blank_or_else_the_commonest(load, cells, names):
    frame = pl.DataFrame({"ds": range(5), "y": 1.0, "w": cells})
    assert load(frame, regressors="w").batch.regressor_names == names
    assert load(frame.reverse(), regressors="w").batch.regressor_names == names
    assert MODEL.fit(np.arange(20.0), {"w": cells * 4}).batch.regressor_names == names


def test_forecasts_follow_the_levels_in_memory_and_streamed(sales, tmp_path):
    history, future = split(sales)
    table = lw.forecast(history, 4, MODEL, regressors="promo", future=future.drop("y"))
    assert_allclose(table["forecast"], future["y"], atol=4)
    history.write_parquet(tmp_path / "in.parquet")
    lw.forecast(tmp_path / "in.parquet", 4, MODEL, regressors="promo", future=future, out=tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(table)


@pytest.mark.parametrize("form", [list, np.array, pl.Series, lambda cells: pd.DataFrame({"promo": cells})])
def test_one_series_takes_text_in_any_form(sales, form):
    fit = MODEL.fit(sales["y"][:60], form(sales["promo"][:60].to_list())).update([350.0], form(["flyer"]))
    assert_allclose(fit.forecast(3, form(["TV", None, "flyer"])).point, [260, 200, 350], atol=1)
    with pytest.raises(lw.InputError, match=r"never 'radio' in the history.*'flyer' and 'tv'"):
        fit.forecast(1, form(["radio"]))


def test_a_store_keeps_the_levels(sales, tmp_path):
    history, new = split(sales)
    lw.fit(history, MODEL, regressors="promo").save(tmp_path / "s.lagwise")
    fits = lw.load(tmp_path / "s.lagwise")
    updated = fits.update(new.rename({"promo": "PROMO"}))
    assert_array_equal(updated.panel.batch.regressors, lw.read(sales, regressors="promo")[:, 3:].to_numpy())
    with pytest.raises(lw.InputError, match="Row 0: promo was never 'radio'"):
        fits.update(new.with_columns(promo=pl.lit("radio")))


def test_a_level_never_seen_fails_only_the_series_that_meets_it(sales):
    history, future = split(sales)
    radio = pl.when((pl.col("store") == "b") & (pl.col("ds") == WEEKS[61])).then(pl.lit("radio")).otherwise("promo")
    future = future.with_columns(promo=radio)
    assert not lw.forecast(history, 1, MODEL, regressors="promo", future=future)["forecast"].null_count()
    table = lw.forecast(history, 2, MODEL, regressors="promo", future=future)
    assert table["forecast"].is_null().to_list() == [False, False, True, True]
    assert "promo was never 'radio'" in table["note"][2]


def test_a_backtest_uses_the_levels(sales):
    assert lw.backtest(sales, [MODEL], horizon=4, regressors="promo").leaderboard()["mae"].min() < 2


def test_too_many_levels_and_a_typo_among_numbers_are_refused(load):
    frame = pl.DataFrame({"ds": range(50), "y": 1.0, "memo": [f"call {i}x" for i in range(50)]})
    with pytest.raises(lw.InputError, match="memo has over 40 different texts"):
        load(frame, regressors="memo")
    with pytest.raises(lw.InputError, match="'1o' is not a number"):
        load(frame.with_columns(memo=pl.Series(["10"] * 49 + ["1o"])), regressors="memo")
