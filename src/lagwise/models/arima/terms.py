"""What an ARIMA and its terms are called, and running a fitted one."""

from lagwise.arrays import Floats
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.kernels.arima.estimation import run_arimas
from lagwise.models.regressors import distinct_names

FACTOR_NAMES = ("ar", "ma", "sar", "sma")


def coefficient_names(orders: tuple[int, ...], regressors: tuple[str, ...]) -> list[str]:
    """In the kernels' order, for orders that start (p, q, P, Q)."""
    own = [f"{factor}{lag + 1}" for factor, count in zip(FACTOR_NAMES, orders) for lag in range(count)] + [
        "mean",
        "drift",
    ]
    return own + distinct_names(regressors, [*own, "sigma2"])


def arima_label(*numbers: float) -> str:
    """From p, q, P, Q, d, D, the season, and whether there is a mean and a drift."""
    p, q, P, Q, d, D, season, mean, drift = map(int, numbers)
    seasonal = f"({P},{D},{Q})[{season}]" if P or D or Q else ""
    constants = " and ".join(name for name, present in (("mean", mean), ("drift", drift)) if present)
    return f"ARIMA({p},{d},{q}){seasonal}" + (f" with {constants}" if constants else "")


def run(rows: Ragged, batch: Batch, future: Future, css: bool = False) -> tuple[Floats, Floats]:
    series = batch.values, batch.offsets, batch.regressors
    return run_arimas(*series, future.regressors, batch.seasons, rows.values, rows.offsets, css)
