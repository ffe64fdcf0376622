import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.statespace.sarimax import SARIMAX
from store_support import SERIES, assert_same_forecasts, month, need_extras, part, rows
from support import airline, seasonal_series

import lagwise as lw
from lagwise.workflow.store import anomalies

A = SERIES["a"]


@pytest.fixture(scope="module")
def fits():
    return lw.fit(part(0, 60), lw.AutoETS())


def test_an_arima_update_is_statsmodels_filter_of_the_whole_series():
    updated = lw.fit(part(0, 60), lw.ARIMA((1, 1, 1))).update(part(60, 66).filter(pl.col("month") != month(62)))
    fit, y = updated["a"], np.where(np.arange(66) == 62, np.nan, A)
    peer = SARIMAX(y, order=(1, 1, 1)).filter([fit.params["ar1"], fit.params["ma1"], fit.sigma2])
    assert_allclose(fit.forecast(4).point, peer.forecast(4), rtol=1e-7)
    scored, known = peer.get_prediction(60), ~np.isnan(y[60:])
    ours = updated.anomalies.filter(id="a")
    assert_allclose(ours["expected"], scored.predicted_mean[known], rtol=1e-7)
    assert_allclose(ours["lo_99", "hi_99"].to_numpy(), scored.conf_int(alpha=0.01)[known], rtol=1e-7)


def test_an_ets_update_is_statsmodels_filter_of_the_whole_series():
    fit = lw.fit(part(0, 60), lw.ETS("AAN")).update(part(60, 66))["a"]
    alpha, beta, level, slope = (fit.params[name] for name in ("alpha", "beta", "initial_level", "initial_slope"))
    peer = ETSModel(pd.Series(A), trend="add").smooth([alpha, beta, level, slope])
    assert_allclose(fit.forecast(4).point, peer.forecast(4), rtol=1e-9)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 70), st.integers(90, 160)), min_size=1, max_size=9))
def test_any_rows_one_by_one_or_at_once_give_the_history_that_a_dict_does(fits, entries):
    latest, stepwise = {(name, step): value for name, step, value in entries}, fits
    for name, step, value in entries:
        stepwise = stepwise.update(rows({name: [value]}, step))
    table = pl.concat(rows({name: [value]}, step) for (name, step), value in latest.items())
    assert_same_forecasts(fits.update(table, gaps="missing"), stepwise)
    for name, y in SERIES.items():
        history = dict(enumerate(y[:60])) | {step: value for (own, step), value in latest.items() if own == name}
        assert_array_equal(stepwise[name].y, [history.get(step, np.nan) for step in range(max(history) + 1)])
        assert stepwise[name].params == fits[name].params
        assert_array_equal(fits[name].y, y[:60])


def test_rows_sent_twice_change_nothing_but_two_that_disagree_are_refused(fits, tmp_path):
    fits.save(path := tmp_path / "fits.lagwise")
    lw.update(path, pl.concat([part(59, 62), part(61, 62)]))
    once, again = path.read_bytes(), lw.update(path, part(59, 62))
    assert path.read_bytes() == once
    assert (str(again.changes), again.anomalies.height) == ("9 values already there.", 6)
    assert_same_forecasts(again, fits.update(part(60, 62)))
    with pytest.raises(lw.InputError, match="more than one row for the series a at 2025-01-01"):
        fits.update(pl.concat([rows({"a": [1]}, 60), rows({"a": [2]}, 60)]))


def test_a_revision_replaces_a_value_and_a_blank_does_not(fits):
    updated = fits.update(rows({"a": [np.nan, 150, np.nan]}, 58))
    assert_array_equal(updated["a"].y[57:], [A[57], A[58], 150])  # the blank last month has yet to happen
    assert str(updated.changes) == "1 value revised."
    updated = fits.update(rows({"a": [np.nan, 150]}, 60))
    assert updated.summary()["note"].to_list()[:2] == [
        "1 value is missing.",
        "Ends at 2024-12-01, before the table's last period, 2025-02-01.",
    ]
    assert updated.update(part(60, 62)).summary()["note"].is_null().all()


@pytest.mark.parametrize("step", [-3, 1])
def test_a_row_before_the_first_value_is_refused(step):
    fits = lw.fit(rows({"a": [np.nan, np.nan, *A]}), lw.AutoETS())
    with pytest.raises(lw.InputError, match="stored history starts at 2020-03-01, so nothing was changed"):
        fits.update(rows({"a": [100]}, step))
    assert_same_forecasts(fits.update(rows({"a": [np.nan]}, step)), fits)


@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        (["2025-01-01", "2025-01-02", "2025-01-03"], "not on the monthly calendar"),
        (["2025-01-01", "2025-04-01", "2025-07-01"], "new rows are quarterly"),
        (["2205-01-01"], "lies 2,161 periods after 2024-12-01"),
    ],
)
@pytest.mark.parametrize("gaps", [None, "missing", "zero"])
def test_other_frequencies_and_mistyped_years_are_refused(dates, cause, gaps):
    with pytest.raises(lw.InputError, match=cause):
        lw.fit(part(0, 60), lw.Naive(), gaps=gaps).update(pl.DataFrame({"id": "a", "month": dates, "y": 1.0}))


@pytest.mark.parametrize("options", [{}, {"gaps": "zero"}])
@pytest.mark.parametrize("interval", ["1d", "1mo", "1q"])
def test_one_row_of_next_year_does_not_add_a_year_of_zeros(interval, options):
    typo = "2026-01-01"
    times = pl.date_range(pl.date(2019, 1, 1), pl.date(2025, 1, 1), interval, eager=True)
    table = pl.DataFrame({"id": [f"s{i}" for i in range(50)]}).join(pl.DataFrame({"day": times, "y": 3}), how="cross")
    fits = lw.fit(table.filter(pl.col("day") < times[-1]), lw.Naive(), gaps="zero")
    night = table.filter(day=times[-1]).write_csv().replace("s7,2025-01-01", f"s7,{typo}")
    with pytest.raises(lw.InputError, match=f"Line 9, column day: '{typo}' lies"):
        fits.update(io.StringIO(night), **options)
    alone = f"id,day,y\ns7,{typo},3\n"
    with pytest.raises(lw.InputError, match="add --gaps zero"):
        fits.update(io.StringIO(alone))
    assert fits.update(io.StringIO(alone), gaps="zero", level=None)["s0"].y[-1] == 0


GERMAN = "Tag;Menge\n" + "".join(f"{day}.01.2024;{day},5\n" for day in range(13, 32))


@pytest.mark.parametrize("given", [{}, {"decimal": "comma", "date_order": "dmy"}])
def test_the_decimal_mark_and_date_order_carry_over(given, tmp_path):
    lw.fit(io.StringIO(GERMAN), lw.Naive(), **given).save(path := tmp_path / "fits.lagwise")
    lw.update(path, io.StringIO("Tag,Menge\n01/02/2024,1.520\n"))
    assert lw.update(path, io.StringIO("Tag;Menge\n07/02/2024;2.000\n"))["Menge"].y[19:].tolist()[::6] == [1520, 2000]
    pl.DataFrame({"Tag": ["2024-02-08"], "Menge": 1.525}).write_excel(book := tmp_path / "new.xlsx")
    assert lw.update(path, book)["Menge"].y[-1] == 1.525
    assert lw.update(path, io.StringIO("Tag,Menge\n2024-02-09,12.5\n"))["Menge"].y[-1] == 12.5
    with pytest.raises(lw.InputError, match="--decimal"):  # it has now seen both marks
        lw.update(path, io.StringIO("Tag;Menge\n10.02.2024;1.520\n"))


def test_the_encoding_carries_over_unless_the_file_is_unicode():
    history = "id,month,y\n" + "".join(f"Łódź,2024-{number:02},1\n" for number in range(1, 9))
    fits = lw.fit(io.BytesIO(history.encode("cp1250")), lw.Naive(), encoding="cp1250")
    for number, encoding in enumerate(("cp1250", "utf-8", "utf-16", "cp1250"), 9):
        fits = fits.update(io.BytesIO(f"id,month,y\nŁódź,2024-{number:02},2\n".encode(encoding)))
    assert (list(fits), len(fits["Łódź"].y)) == (["Łódź"], 12)


def test_the_sheet_carries_over(tmp_path):
    def workbook(first, stop):
        with xlsxwriter.Workbook(path := tmp_path / f"{first}.xlsx") as book:
            part(first, stop).with_columns(y=0).write_excel(book, "Budget")
            part(first, stop).write_excel(book, "Actual")
        return path

    lw.fit(workbook(0, 60), lw.Naive(), sheet="Actual").save(store := tmp_path / "fits.lagwise")
    lw.update(store, workbook(60, 62))
    assert_array_equal(lw.update(store, io.StringIO(part(62, 63).write_csv()))["a"].y, A[:63])


def test_future_regressors_are_read_as_the_history_was():
    history = "ds;y;price\n" + "".join(f"{step};{2 * step + step % 2},5;{step},5\n" for step in range(1, 30))
    fits = lw.fit(io.StringIO(history), lw.ARIMA((0, 0, 0)), regressors="price")
    expected = fits.forecast(1, pl.DataFrame({"ds": [30], "price": 1520}))
    assert_frame_equal(fits.forecast(1, io.StringIO("ds,price\n30,1.520\n")), expected)


def test_a_new_series_is_fitted_anew_until_it_has_two_seasons(fits):
    y, updated = seasonal_series(30, seed=9), fits
    for first, stop in ((0, 1), (1, 10), (10, 24)):
        updated = updated.update(rows({"ab": y[first:stop]}, 40 + first))
        assert updated["ab"].params == lw.AutoETS(season=12).fit(y[:stop]).params
    assert updated.update(rows({"ab": y[24:]}, 64))["ab"].params == updated["ab"].params
    assert list(updated) == ["a", "ab", "b", "c"]
    assert_array_equal(updated["c"].forecast(3).point, fits["c"].forecast(3).point)


def test_a_series_that_was_too_short_is_fitted_once_it_has_enough():
    model = lw.HoltWinters(12)
    fits = lw.fit(pl.concat([part(0, 60), rows({"late": A[20:30]}, 50)]), model)
    assert "has 11" in fits.update(rows({"late": A[30:31]}, 60)).summary()["note"][3]
    assert fits.update(rows({"late": A[:31]}, 30))["late"].params == model.fit(A[:31]).params


def test_a_zero_under_a_log_stops_that_series_alone_until_it_is_revised():
    fits = lw.fit(part(0, 60), lw.Log(lw.AutoARIMA()))
    updated = fits.update(rows({"a": [0, A[61]], "b": SERIES["b"][60:62]}, 60))
    table = updated.forecast(1)
    assert table["forecast"].is_null().to_list() == [True, False, False]
    assert "needs values above zero" in table["note"][0]
    assert (len(updated["b"].y), updated.anomalies["anomaly"][0], updated.anomalies["expected"][1]) == (62, True, None)
    assert_array_equal(updated.update(rows({"a": A[60:61]}, 60))["a"].y, A[:62])


def test_a_member_that_cannot_take_a_value_is_left_out():
    fits = lw.fit(part(0, 60), lw.Combination([lw.Log(lw.Naive()), lw.Mean()])).update(rows({"a": [0]}, 60))
    assert (list(fits["a"].members), len(fits["b"].members)) == (["Mean"], 2)
    assert fits.changes.fitted == 0


def test_a_selected_model_that_cannot_take_a_value_gives_way_to_another():
    fits = lw.fit(rows({"a": np.arange(1, 67)}), lw.Select([lw.Log(lw.Naive()), lw.Mean()]))
    assert (fits["a"].name, fits.update(rows({"a": [0]}, 66))["a"].name) == ("Naive on logs", "Mean")


def test_auto_goes_through_zeros_alike_in_one_step_or_many():
    fits = stepwise = lw.fit(part(0, 60), lw.Auto())
    for step, value in enumerate(values := [0, 0, 0, 5]):
        stepwise = stepwise.update(rows({"a": [value]}, 60 + step))
    assert_same_forecasts(fits.update(rows({"a": values}, 60)), stepwise)
    assert stepwise.refit().forecast(3)["forecast"].is_finite().all()


def test_a_chosen_form_that_breaks_on_zeros_is_chosen_again():
    y = np.exp(np.cumsum(np.random.default_rng(1).normal(0, 0.2, 120)) + np.tile([0, 1, 2, 1], 30))
    fits = lw.fit(pl.DataFrame({"y": y}), lw.AutoETS(season=4, regularize=False))
    assert fits["y"].name.endswith(",M)")
    assert fits.update([0.0] * 400, level=None).forecast(4)["forecast"].is_finite().all()


def test_no_row_means_zero_if_the_fit_said_so_but_never_erases_history(tmp_path):
    lw.fit(part(0, 60), lw.Mean(), gaps="zero").save(path := tmp_path / "fits.lagwise")
    text = "id,month,y\na,2020-02-01,7\na,2025-02-01,\na,2025-03-01,5\nnew,2025-02-01,1\n"
    updated = lw.update(path, io.StringIO(text))
    assert_array_equal(updated["a"].y, [A[0], 7, *A[2:60], 0, np.nan, 5])
    assert (updated["b"].y[60:].tolist(), updated["new"].y.tolist()) == ([0, 0, 0], [1, 0])


def test_rows_are_resampled_as_in_the_fit():
    days = pl.date_range(pl.date(2023, 1, 1), pl.date(2024, 3, 10), eager=True)
    table = pl.DataFrame({"day": days, "sales": 1.0})
    updated = lw.fit(table[:365], lw.Naive(), every="1mo", agg="sum").update(table[365:])
    assert updated["sales"].y[-3:].tolist() == [31, 31, 29]
    assert "incomplete last period, 2024-03-01" in str(updated.changes)


def test_regressors_are_stored_revised_and_used_in_the_scores():
    table = part(0, 62).with_columns(price=np.random.default_rng(0).normal(size=186))
    old, new = table.filter(pl.col("month") < month(60)), table.filter(pl.col("month") == month(60))
    fits = lw.fit(old, lw.ARIMA((0, 1, 1)), regressors="price")
    assert_allclose(fits.update(new).anomalies["expected"], fits.forecast(1, new)["forecast"])
    assert fits.update(new.with_columns(price=np.nan)).anomalies["expected"].is_null().all()
    assert fits.update(old[5:6].with_columns(price=9.0))["a"].batch.regressors[5, 0] == 9
    with pytest.raises(lw.InputError, match="price"):
        fits.update(new.drop("price"))


def test_a_spike_is_flagged_against_the_forecast_before_it(fits):
    table = fits.update(rows({"a": [A[60], 3 * A[61]], "new": [1]}, 60).to_pandas(), level=95).anomalies
    assert list(table) == ["id", "month", "value", "expected", "lo_95", "hi_95", "anomaly"]
    assert table["anomaly"].tolist() == [False, True, False]
    assert_allclose(table["expected"], [*(fits["a"].update(A[60:n]).forecast(1).point[0] for n in (60, 61)), np.nan])
    with pytest.raises(lw.InputError, match="update"):
        fits.anomalies  # noqa: B018


def test_auto_flags_a_spike_and_is_not_moved_by_it_but_follows_a_shift():
    y, fits = airline(), lw.fit(rows({"a": airline()[:132]}), lw.Auto())
    calm, spiked, shifted = (
        fits.update(rows({"a": new}, 132)) for new in (y[132:133], 3 * y[132:133], 1.5 * y[132:138])
    )
    assert (calm.anomalies["anomaly"][0], spiked.anomalies["anomaly"][0]) == (False, True)
    assert_allclose(spiked.forecast(6)["forecast"], calm.forecast(6)["forecast"], rtol=0.1)
    assert_allclose(shifted.forecast(3)["forecast"], 1.5 * y[138:141], rtol=0.12)


def test_about_one_ordinary_value_in_a_hundred_is_flagged():
    noise = np.random.default_rng(0).normal(size=(40, 400))
    fits = lw.fit(rows({str(i): y[:300] for i, y in enumerate(noise)}), lw.ARIMA((0, 0, 0)))
    scores = fits.update(rows({str(i): y[300:] for i, y in enumerate(noise)}, 300)).anomalies
    assert scores["anomaly"].mean() == pytest.approx(0.01, abs=0.005)


def test_too_many_values_to_score_one_by_one_are_refused(fits, monkeypatch):
    monkeypatch.setattr(anomalies, "MAX_WORK", 200)
    assert fits.update(part(60, 66)).anomalies["expected"].is_finite().all()
    fits = lw.fit(part(0, 60), lw.Theta())
    with pytest.raises(lw.InputError, match="level=None"):
        fits.update(part(60, 66))
    assert len(fits.update(part(60, 66), level=None)["a"].y) == 66


def test_the_series_of_a_var_move_on_together_and_a_newcomer_waits_for_a_refit():
    fits = lw.fit(part(0, 60), lw.VAR(p=1))
    updated = fits.update(pl.concat([rows({"a": A[60:61]}, 60), rows({"aa": seasonal_series(61, seed=7)})]))
    assert updated.forecast(1)["month"].n_unique() == 1
    assert "Refit all" in updated.summary()["note"][1]
    assert updated.refit().forecast(1)["forecast"].is_finite().all()
    with pytest.raises(lw.InputError, match="b: The series has 1 infinite"):
        fits.update(rows({"b": [np.inf]}, 60))


def test_a_network_admits_a_newcomer_without_training():
    need_extras(model := lw.LSTM(size=4, steps=10, progress=False))
    fits = lw.fit(part(0, 60), model)
    table = fits.update(rows({"new": A[:60]})).forecast(2)
    assert table["forecast"].is_finite().all()
    assert_frame_equal(table[:6], fits.forecast(2))
