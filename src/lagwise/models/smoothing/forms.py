"""The forms of exponential smoothing: their names and settings, and running a fitted one."""

import re

from lagwise.arrays import Floats
from lagwise.data.batch import Batch, Future
from lagwise.errors import InputError
from lagwise.kernels.smoothing.ets_filter import Form
from lagwise.kernels.smoothing.ets_run import run_ets
from lagwise.models.estimates import Estimates


def parse_form(text: str) -> Form:
    match = re.fullmatch(r"([AM])(N|[AM]D?)([NAM])", re.sub(r"^ETS|[(), ]", "", str(text).upper()))
    if not match:
        raise InputError(
            f"{text!r} is no ETS form. Give the error (A or M), the trend (N, A, Ad, M or Md) and the season "
            '(N, A or M), as in "MAdM".'
        )
    return Form(
        error="NAM".index(match[1]),
        trend="NAM".index(match[2][0]),
        damped=len(match[2]) - 1,
        seasonal="NAM".index(match[3]),
    )


def form_label(error: int, trend: int, damped: int, seasonal: int) -> str:
    return f"ETS({'NAM'[error]},{'NAM'[trend]}{'d' * damped},{'NAMM'[seasonal]})"


def settings_of(form: Form) -> dict[str, bool]:
    """The parameters in the kernels' order, each with whether this form has it."""
    _, trend, damped, seasonal = map(bool, form)
    return dict(alpha=True, beta=trend, gamma=seasonal, phi=damped, initial_level=True, initial_slope=trend)  # noqa: C408


def run(estimates: Estimates, batch: Batch, future: Future) -> tuple[Floats, Floats]:
    series, rows = (batch.values, batch.offsets, batch.regressors), estimates.parameters
    return run_ets(*series, future.regressors, batch.seasons, rows.values, rows.offsets)
