"""The null distributions of the unit-root and stationarity statistics.

Tables are indexed by the number of deterministic terms: 0 (none), 1 (a constant) or 2 (a line).
"""

from typing import Any

import numpy as np

LEVELS = (1, 5, 10)

# MacKinnon (2010): the critical values of tau at each level, as polynomials in 1 / n.
_TAU_CRITICAL = (
    ((-2.56574, -2.2358, -3.627, 0.0), (-1.941, -0.2686, -3.365, 31.223), (-1.61682, 0.2656, -2.714, 25.364)),
    ((-3.43035, -6.5393, -16.786, -79.433), (-2.86154, -2.8903, -4.234, -40.04), (-2.56677, -1.5384, -2.809, 0.0)),
    (
        (-3.95877, -9.0531, -28.428, -134.155),
        (-3.41049, -4.3904, -9.036, -45.374),
        (-3.12705, -2.5856, -3.925, -22.38),
    ),
)
# MacKinnon (1994): the normal score of the limiting p-value is one polynomial below a point, and another above it.
_TAU_SCORES = (
    (-1.04, (0.6344, 1.2378, 0.032496), (0.4797, 0.93557, -0.06999, 0.033066)),
    (-1.61, (2.1659, 1.4412, 0.038269), (1.7339, 0.93202, -0.12745, -0.010368)),
    (-2.89, (3.2512, 1.6047, 0.049588), (2.5261, 0.61654, -0.37956, -0.060285)),
)
_TAU_RANGES = ((-19.04, 10.0), (-18.83, 2.74), (-16.18, 0.7))  # over which those polynomials rise
_RHO_SCORES = (  # the lower polynomial is in log |rho|
    (-2.9, (0.0342, -0.6376, 0.0, -0.03872), (0.4927, 0.6906, 0.132331, 0.012099)),
    (-8.9, (2.2142, -1.7863, 0.32828, -0.07727), (1.717, 0.55243, 0.043463, 0.0016671)),
    (-15.0, (4.6476, -2.8932, 0.5832, -0.0999), (2.7117, 0.45731, 0.022868, 0.0006362, 5e-06)),
)
_RHO_SHRINKAGE = (0.36, 0.26, 0.29)  # a quantile's limit is about rho (1 + this |rho| / n), by simulation

# Kwiatkowski, Phillips, Schmidt and Shin (1992), table 1.
KPSS_P_VALUES = (0.1, 0.05, 0.025, 0.01)
KPSS_CRITICAL = {1: (0.347, 0.463, 0.574, 0.739), 2: (0.119, 0.146, 0.176, 0.216)}


def tau_critical_values(terms: int, rows: Any) -> dict[int, Any]:
    return {level: _polynomial(row, 1 / rows) for level, row in zip(LEVELS, _TAU_CRITICAL[terms])}


def tau_p_values(tau: Any, terms: int, rows: Any) -> Any:
    """For numbers or arrays. Tau is first shifted as this sample size's 5% and 10% points are to their limits."""
    from scipy.special import ndtr

    _, five, ten = tau_critical_values(terms, rows).values()
    _, (five_limit, *_), (ten_limit, *_) = _TAU_CRITICAL[terms]
    shift = five_limit + (tau - five) * (ten_limit - five_limit) / (ten - five) - tau
    lowest, highest = _TAU_RANGES[terms]
    limiting = np.minimum(np.maximum(tau + np.maximum(shift, -1 / rows), lowest), highest)  # the median moves by 1 / n
    switch, lower, upper = _TAU_SCORES[terms]
    return ndtr(np.where(limiting <= switch, _polynomial(lower, limiting), _polynomial(upper, limiting)))


def rho_p_value(rho: float, terms: int, rows: int) -> float:
    from scipy.special import ndtr

    limiting = rho * (1 + _RHO_SHRINKAGE[terms] * abs(rho) / rows)
    switch, lower, upper = _RHO_SCORES[terms]
    return float(ndtr(_polynomial(lower, np.log(-limiting)) if limiting <= switch else _polynomial(upper, limiting)))


def kpss_p_values(statistics: Any, terms: int) -> Any:
    """Interpolated in the table, and so held between 0.01 and 0.1."""
    return np.interp(statistics, KPSS_CRITICAL[terms], KPSS_P_VALUES)


def _polynomial(coefficients: tuple[float, ...], x: Any) -> Any:
    total = 0.0
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total
