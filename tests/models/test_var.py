"""VAR against R's vars package and statsmodels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.tsa.api import VAR as ReferenceVAR
from statsmodels.tsa.statespace.varmax import VARMAX
from support import r_cases, reference

import lagwise as lw

CANADA = {name: np.array(values) for name, values in reference("others")["series"]["Canada"]["values"].items()}
NAMES = list(CANADA)
Y = np.column_stack(list(CANADA.values()))
QUARTERS = pd.date_range("1980-01-01", periods=len(Y), freq="QS")


def close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-8, atol=1e-12)


def long_table(**extra):
    columns = {"unique_id": np.repeat(NAMES, len(Y)), "ds": np.tile(QUARTERS, 4), "y": Y.T.ravel()}
    return pd.DataFrame(columns | extra)


@pytest.fixture(scope="module")
def fit():
    return lw.VAR(p=2).fit(CANADA)


@pytest.mark.parametrize("case", r_cases("others", "var"))
def test_fits_and_forecasts_agree_with_r(case):
    fit = lw.VAR(p=case["p"], trend="linear" if "trend" in case["regressors"] else "constant").fit(case["y"])
    assert fit.terms == [name.replace("const", "constant") for name in case["regressors"]]
    close(fit.coefficients, case["coef"])
    close(fit.standard_errors, case["se"])
    close(fit.covariance, case["sigma"])
    close(fit.loglik, case["loglik"])
    close(fit.roots, case["roots"])
    for name, expected in case["forecast"].items():
        forecast = fit.forecast(8)[name]
        close(forecast.point, expected["mean"])
        for level in (80, 95):
            close(forecast.interval(level), [expected[f"lower{level}"], expected[f"upper{level}"]])


@pytest.mark.parametrize("case", r_cases("others", "var_select"))
def test_lag_choice_agrees_with_r(case):
    for ours, theirs in {"aic": "AIC(n)", "hq": "HQ(n)", "bic": "SC(n)", "fpe": "FPE(n)"}.items():
        fit = lw.VAR(max_p=8, criterion=ours).fit(case["y"])
        assert fit.p == fit.lag_choices[ours] == case["selection"][theirs]
        close(fit.lag_criteria[ours], case["criteria"][theirs])


@pytest.mark.parametrize("case", r_cases("others", "var_irf", "var_fevd"))
def test_responses_and_shares_agree_with_r(case, fit):
    for first in NAMES:
        for second in NAMES:
            if case["kind"] == "var_irf":
                close(fit.impulse_responses(8)[second, first], case["by_impulse"][first][second])
            else:
                close(fit.variance_decomposition(8)[first, second], case["by_response"][first][second])


@pytest.mark.parametrize("case", r_cases("others", "var_granger", "var_portmanteau"))
def test_tests_agree_with_r(case, fit):
    test = fit.granger("e") if case["kind"] == "var_granger" else fit.portmanteau(16)
    close([test.statistic, test.p_value], [case["statistic"], case["p_value"]])
    assert list(test.freedom) == case["parameter"]


def test_the_other_analyses_agree_with_statsmodels(fit):
    expected = ReferenceVAR(pd.DataFrame(CANADA)).fit(2)
    close(fit.residuals[2:], expected.resid)
    close(fit.normality().statistic, expected.test_normality().test_statistic)
    close(fit.portmanteau(10, adjusted=True).p_value, expected.test_whiteness(10, adjusted=True).pvalue)
    close(fit.granger(["e", "U"], "rw").p_value, expected.test_causality("rw", ["e", "U"]).pvalue)
    close(fit.impulse_responses(6, orthogonal=False, cumulative=True).values, expected.irf(6).cum_effects)


@pytest.mark.parametrize(("trend", "code"), [("none", "n"), ("linear", "ct")])
def test_regressors_and_seasons_agree_with_statsmodels(trend, code):
    x = np.random.default_rng(0).normal(5, 2, (len(Y) + 4, 2))
    full = np.column_stack([x, (np.arange(len(x))[:, None] % 4 == [1, 2, 3]) - 0.25])
    expected = ReferenceVAR(Y, full[:-4]).fit(2, trend=code).forecast(Y[-2:], 4, full[-4:])
    close(lw.VAR(p=2, trend=trend, season=4).fit(Y, x[:-4]).forecast(4, x[-4:]).point, expected)


def test_the_order_of_shocks_can_be_given(fit):
    reordered = lw.VAR(p=2).fit(dict(reversed(CANADA.items())))
    close(fit.impulse_responses(5, order=NAMES[::-1])["U", "e"], reordered.impulse_responses(5)["U", "e"])


def test_bootstrap_limits_are_about_as_wide_as_asymptotic_ones():
    rng = np.random.default_rng(1)
    y = rng.normal(size=(600, 2))
    for t in range(1, 600):
        y[t] += y[t - 1] @ [[0.5, 0.3], [0.0, 0.4]]
    responses = lw.VAR(p=1).fit(y).impulse_responses(3, level=95, draws=400)
    expected = 2 * 1.96 * ReferenceVAR(y).fit(1).irf(3).stderr(orth=True)
    assert_allclose(responses.upper - responses.lower, expected, rtol=0.2, atol=1e-12)
    assert responses.to_frame().columns == ["response", "impulse", "step", "value", "lower", "upper"]


def test_gaps_are_filtered_exactly():
    y = np.diff(Y[:, :2], axis=0)
    y[[30, -3, -1], [0, 1, 0]] = np.nan
    fit = lw.VAR(p=2, trend="none").fit(y)
    root = np.linalg.cholesky(fit.covariance)[np.tril_indices(2)]
    expected = VARMAX(y, order=(2, 0), trend="n").filter([*fit.coefficients.ravel(), *root])
    close(fit.fitted[2:], expected.fittedvalues[2:])
    close(np.hstack(fit.forecast(4).interval(95)), expected.get_forecast(4).conf_int())


def test_paths_carry_the_correlation_between_series(fit):
    paths = fit.simulate(3, paths=20_000)
    assert_allclose(np.cov(paths[:, 0].T), fit.covariance, atol=0.02)


@pytest.mark.parametrize("unit", [1e-12, 1e160])
def test_units_do_not_matter(unit):
    plain, scaled = lw.VAR().fit(Y), lw.VAR().fit(Y * [unit, 1, unit, 1])
    close(np.divide(scaled.forecast(5).interval(80), [unit, 1, unit, 1]), plain.forecast(5).interval(80))
    close(scaled.granger("y1").statistic, plain.granger("y1").statistic)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(CANADA, index=QUARTERS),
        pl.DataFrame({"quarter": QUARTERS.to_numpy()} | CANADA).reverse(),
        {name: pd.Series(values, index=QUARTERS) for name, values in CANADA.items()},
        long_table(),
    ],
    ids=["pandas", "polars, newest first", "dict of Series", "long"],
)
def test_tables_keep_their_names_and_dates(table, fit):
    forecast = lw.VAR(p=2).fit(table).forecast(3)
    close(forecast["rw"].point, fit.forecast(3)["rw"].point)
    assert str(forecast.to_frame()["ds"][0]).startswith("2001-01-01")


def test_a_regressor_is_shared_or_each_series_has_its_own():
    rng = np.random.default_rng(0)
    table = long_table(oil=np.tile(rng.normal(size=len(Y)), 4), price=rng.normal(size=Y.size))
    fit = lw.VAR(p=1).fit(table, regressors=["oil", "price"])
    assert fit.terms[4:] == ["constant", "oil", "price[U]", "price[e]", "price[prod]", "price[rw]"]
    assert np.isfinite(fit.forecast(2, {name: [[0, i], [1, i]] for i, name in enumerate(NAMES)}).point).all()
    with pytest.raises(lw.InputError, match="oil was the same"):
        fit.forecast(1, {name: [[i, 0]] for i, name in enumerate(NAMES)})


def test_update_moves_all_series_on():
    table = pd.DataFrame(CANADA, index=QUARTERS)
    old = lw.VAR(p=2).fit(table[:-3])
    new = old.update(table[-3:])
    assert_array_equal(new.coefficients, old.coefficients)
    close(new.forecast(1).point[0], old.coefficients @ [*Y[-1], *Y[-2], 1])
    assert_array_equal(old.update(Y[-3:]).forecast(2).point, new.forecast(2).point)
    with pytest.raises(lw.InputError, match="run on in order from 2000-04-01"):
        old.update(table[-2:])


def test_an_explosive_system_says_so(fit):
    growing = Y[:, :2] * 1.05 ** np.arange(len(Y))[:, None]
    assert fit.stable
    assert "not stable" in lw.VAR(p=1).fit(growing)["y1"].note


def test_the_summary_has_the_main_results():
    summary = lw.VAR(max_p=8).fit(CANADA).summary()
    for part in ("VAR(3)", "AIC 3, HQ 2, BIC 1", "largest root", "The past of e does not help", "prod.l3", "Shares of"):
        assert part in summary


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (lw.VAR(), long_table()[3:], "share their dates.*1980-10-01"),
        (lw.VAR(), {"a": Y[:, 0], "b": Y[1:, 1]}, "share their dates"),
        (lw.VAR(), CANADA | {"total": Y[:, 0] + 2 * Y[:, 1]}, "collinear: total is an exact combination"),
        (lw.VAR(p=1), {"a": Y[1:, 0], "late": Y[:-1, 0]}, "collinear: late follows exactly"),
        (lw.VAR(), CANADA | {"flat": np.ones(len(Y))}, "flat: The series is constant"),
        (lw.VAR(p=4), Y[:20], "17 parameters in each equation.*there are 16"),
        (lw.VAR(max_p=30), Y, "121 parameters"),
        (lw.VAR(), Y.T, "84 series has 85 parameters"),
    ],
)
def test_bad_systems_are_refused(model, data, message):
    with pytest.raises(lw.InputError, match=message):
        model.fit(data)


def test_bad_questions_are_refused(fit):
    with pytest.raises(lw.InputError, match="no series 'gdp'"):
        fit.granger("gdp")
    with pytest.raises(lw.InputError, match="each series once"):
        fit.impulse_responses(order=["e", "U"])
    with pytest.raises(lw.InputError, match="move on together"):
        fit["e"].update([1.0])


def test_a_long_table_is_forecast_together(fit):
    table = lw.forecast(long_table(), horizon=4, model=lw.VAR(p=2))
    close(table.pivot(index="ds", columns="unique_id", values="hi_95")[NAMES], fit.forecast(4).interval(95)[1])
    with pytest.raises(lw.InputError, match="share their dates"):
        lw.forecast(long_table()[:-1], horizon=4, model=lw.VAR())


def test_plots_have_a_panel_for_each_response(fit):
    assert len(fit.impulse_responses(level=90, draws=20).plot().axes) == 16
    assert [ax.get_ylabel() for ax in fit.variance_decomposition().plot().axes] == NAMES
