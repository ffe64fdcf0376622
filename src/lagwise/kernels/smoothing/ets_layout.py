"""The parameter row of an exponential smoothing fit: a count of models, and then the models, in the series' own units.

A model is its HEADER, the COMMON parameters, the regression coefficients (NaN where dropped) and, if it has a season,
the initial ones. The row of a textbook method ends in its own beta and gamma.
"""

from lagwise.arrays import Floats, Ints
from lagwise.kernels.runtime.compiler import inner_loop
from lagwise.kernels.smoothing.ets_filter import COMMON, Form

# OFFSET is added to the regression, and SKIP values come before the recursion starts.
ERROR, TREND, DAMPED, SEASONAL, WEIGHT, SIGMA, ESTIMATED, OFFSET, SKIP, HEADER = range(10)
FORM = SEASONAL + 1
FIRST_REGRESSOR = HEADER + COMMON
TEXTBOOK_BETA, TEXTBOOK_GAMMA, TEXTBOOK_EXTRAS = range(3)


@inner_loop
def form_of(model: Floats | Ints) -> Form:
    return Form(
        error=int(model[ERROR]), trend=int(model[TREND]), damped=int(model[DAMPED]), seasonal=int(model[SEASONAL])
    )


@inner_loop
def model_width(seasonal: bool, regressors: int, season: int) -> int:
    return FIRST_REGRESSOR + regressors + seasonal * season
