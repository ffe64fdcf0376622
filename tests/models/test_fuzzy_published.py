"""Known values for the fuzzy models, each to one unit in its last digit."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ROOT, shared_data

import lagwise as lw

CLASSIC = {"intervals": 7, "universe": (13000, 20000), "order": 1, "difference": False}


@pytest.fixture(scope="module")
def so2():
    table = np.loadtxt(shared_data("china_so2.csv"), delimiter=",", skiprows=1)
    return table[:, 1], table[:, 2:]


@pytest.fixture(scope="module")
def alabama():
    return np.loadtxt(shared_data("alabama_enrollments.csv"), delimiter=",", skiprows=1)[:, 1]


def near(actual, expected, unit):
    assert_allclose(actual, expected, rtol=0, atol=unit)


def mse(fit):
    return np.nanmean(fit.residuals**2)


@pytest.mark.parametrize(
    ("normalize", "expected"), [("column", [1.704386, 2.618041, 2.618041]), ("row", [1.542302, 2.495341, 2.495341])]
)
def test_three_pairs_worked_by_hand(normalize, expected):
    model = lw.NormalDiffusion(nodes=3, h=1, normalize=normalize, difference=False)
    fits = [model.fit([3, 0, 1, 4], [0, 1, 2, x]) for x in (0.5, 2, 9)]
    near([fit.forecast(1).point[0] for fit in fits], expected, 1e-6)
    near(fits[0].information[0], [1.367925, 0.521530, 0.142409], 1e-6)
    if normalize == "column":
        near(fits[0].relation[0], [1, 0.676696, 0.141449], 1e-6)
    assert [fit.forecast(1).clipped["x1[t-1]"][0] for fit in fits] == [False, False, True]
    assert ["clips x1[t-1]" in fit.note for fit in fits] == [False, False, True]


def test_so2_matrices_and_fitted_values(so2):
    fit = lw.NormalDiffusion(log=True, difference=False).fit(*so2)
    near(fit.h, [0.064085, 0.173551, 0.127162], 1e-6)
    near(lw.NormalDiffusion(h="mise", log=True, difference=False).fit(*so2).h, [0.096826, 0.250084, 0.150967], 1e-6)
    assert fit.information.shape == (25, 5)
    near(fit.information.sum(), 33.709201, 1e-6)
    near(fit.relation[-1], [1, 1, 1, 0.690956, 0.186188], 1e-6)
    fitted = [np.nan, 2356.06, 2228.56, 2228.55, 2170.02, 2155.66, 1925.29, 1884.18, 1514.44, 1491.98, 1491.98]
    near(fit.fitted, fitted, 0.01)


@pytest.mark.parametrize(
    ("model", "mae", "forecast"),
    [
        (lw.NormalDiffusion(log=True, difference=False), 186.436, 1491.984),
        (lw.NormalDiffusion(normalize="row", log=True, difference=False), 150.400, 1649.705),
        (lw.NormalDiffusion(h="mise", log=True, difference=False), 241.054, 1521.846),
        (lw.NormalDiffusion(h="average_distance", log=True, difference=False), 342.031, 1563.072),
        (lw.FuzzyMarkov(log=True, difference=False), 311.485, 1492.622),
        (lw.NormalDiffusion(h="cv", log=True, difference=False), None, 1450.683),
        (lw.NormalDiffusion(log=True, difference=True), None, 780.558),
        (lw.NormalDiffusion(log=True), None, 780.558),
    ],
    ids=repr,
)
def test_so2_errors_and_forecasts(so2, model, mae, forecast):
    fit = model.fit(*so2)
    near(fit.forecast(1).point, forecast, 1e-3)
    assert fit.params.get("factor on h", 0.7) == 0.7
    if mae:
        near(np.nanmean(np.abs(fit.residuals)), mae, 1e-3)


@pytest.mark.parametrize(
    ("family", "by_state", "error"),
    [
        (lw.Chen, [14000, 15500, 16000, 16833.33, 19000, 19000], 407521.34),
        (lw.Yu, [14000, 15500, 15788.89, 17000, 19166.67, 18833.33], 407304.41),
        (lw.SongChissom, [14000, 15500, 16000, 16944.44, 19000, 19000], 414564.25),
    ],
)
def test_alabama_first_order(alabama, family, by_state, error):
    fit = family(**CLASSIC).fit(alabama)
    assert fit.states.tolist() == [1, 1, 1, 2, 3, 3, 3, 3, 4, 4, 4, 3, 3, 3, 3, 3, 4, 6, 6, 7, 7, 6]
    expected = dict(zip([1, 2, 3, 4, 6, 7], by_state))
    near(fit.fitted, [np.nan, *(expected[state] for state in fit.states[:-1])], 0.01)
    near(mse(fit), error, 0.01)


def test_chens_published_errors(alabama):
    fit = lw.Chen(**CLASSIC).fit(alabama)
    near(100 * np.nanmean(np.abs(fit.residuals) / alabama), 3.110, 1e-3)
    near(np.nanmean((alabama - fit.fitted.round()) ** 2), 407507.29, 0.01)
    assert "A4 -> A3, A4, A6" in fit.rules.splitlines()


@pytest.mark.parametrize(
    ("order", "deepen", "error"),
    [(2, False, 259393.40), (3, False, 185114.68), (2, True, 89093.40), (3, True, 86693.63)],
)
def test_alabama_high_order(alabama, order, deepen, error):
    near(mse(lw.Chen(**CLASSIC | {"order": order}, deepen=deepen).fit(alabama)), error, 0.01)


def test_alabama_cmeans(alabama):
    fit = lw.Chen(intervals=7, order=1, partition="cmeans", difference=False).fit(alabama)
    near(fit.centres, [13458.8, 14701.8, 15385.1, 15950.4, 16834.8, 18161.5, 19144.3], 0.1)
    near(mse(fit), 234433, 1)


@pytest.mark.parametrize(
    ("model", "mae"),
    [
        (lw.Chen(intervals=7, order=1, difference=False), 734.5),
        (lw.Chen(intervals=7, order=1, difference=True), 557.5),
        (lw.NormalDiffusion(difference=False), 687.9),
        (lw.NormalDiffusion(difference=True), 558.4),
    ],
    ids=repr,
)
def test_alabama_rolling_errors(alabama, model, mae):
    near(np.abs(lw.Conformal(model, windows=11, horizon=1).fit(alabama).errors).mean(), mae, 0.1)


def test_the_so2_study_runs():
    command = [sys.executable, ROOT / "examples" / "so2_study.py", shared_data("china_so2.csv")]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    rows = {line[:32].strip(): line[32:].split() for line in lines}
    assert rows["Drift"][-2:] == ["19.4", "150.6"]
    assert rows["Fuzzy Markov"][-2:] == ["121.9", "266.6"]
    assert rows["Diffusion, changes, cv"][::2] == ["132.0", "42.1"]
