"""The parameter row of an ARIMA fit: a count of models, the models, and then the record of any search.

A model is its HEADER; its AR, MA, seasonal AR and seasonal MA coefficients; and its regression terms, NaN where absent.
The record ends in a pair for each candidate: p, q, P, Q, constant and verdict as base-32 digits, and the criterion.
"""

from lagwise.arrays import Floats, Ints
from lagwise.kernels.arima.filter import Order
from lagwise.kernels.runtime.compiler import inner_loop

AR, MA, SEASONAL_AR, SEASONAL_MA, DIFFERENCES, SEASONAL_DIFFERENCES, WEIGHT, SIGMA, HEADER = range(9)
FACTORS = SEASONAL_MA + 1  # the orders that count coefficients
ORDERS = SEASONAL_DIFFERENCES + 1
MEAN, DRIFT, FIRST_REGRESSOR = range(3)  # the regression terms
STRENGTH, GAPS_FILLED, FIRST_CANDIDATE = range(3)  # the record of a search
CONSTANT, VERDICT, DIGITS = range(FACTORS, FACTORS + 3)  # a candidate, after its orders
BASE = 32


@inner_loop
def order_of(model: Floats | Ints, season: int) -> Order:
    return Order(
        p=int(model[AR]),
        q=int(model[MA]),
        P=int(model[SEASONAL_AR]),
        Q=int(model[SEASONAL_MA]),
        d=int(model[DIFFERENCES]),
        D=int(model[SEASONAL_DIFFERENCES]),
        season=max(season, 1),
    )


@inner_loop
def first_term(order: Order) -> int:
    """Where a model's regression terms start."""
    return HEADER + order.p + order.q + order.P + order.Q


@inner_loop
def model_width(order: Order, regressors: int) -> int:
    return first_term(order) + FIRST_REGRESSOR + regressors
