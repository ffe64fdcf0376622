"""Backtests of Decomposable beside prophet, both at the same settings, on daily JetRail and bike sharing.

Run it where prophet is installed: python -m benchmarks.decomposable_accuracy
"""

import logging

import numpy as np
import pandas as pd

import lagwise as lw
from benchmarks.harness import DATA

HORIZON, WINDOWS = 30, 10
SETTINGS = {
    "default": ({}, {}),
    "multiplicative": ({"multiplicative": True}, {"seasonality_mode": "multiplicative"}),
    "yearly season": ({"season": (7, 365.25)}, {"yearly_seasonality": True}),
    "US holidays": ({"holidays": "US"}, {}),
}


def daily_series() -> dict[str, pd.DataFrame]:
    hours = pd.read_csv(DATA / "jetrail.csv")
    days = pd.to_datetime(hours["Datetime"], format="%d-%m-%Y %H:%M").dt.floor("D")
    series = {"JetRail": hours.groupby(days.rename("ds"))["Count"].sum().rename("y").reset_index()}
    bikes = pd.read_csv(DATA / "bike_sharing.csv", parse_dates=["ds"])
    series |= {f"bikes, {name}": rows[["ds", "y"]].reset_index(drop=True) for name, rows in bikes.groupby("unique_id")}
    return series | {"bikes, total": bikes.groupby("ds")["y"].sum().reset_index()}


def fit_prophet(history: pd.DataFrame, country: str | None = None, **settings: object):
    from prophet import Prophet

    logging.getLogger("cmdstanpy").disabled = logging.getLogger("prophet").disabled = True
    model = Prophet(**settings)
    return (model.add_country_holidays(country) if country else model).fit(history)


def ours(history: pd.DataFrame, settings: dict) -> np.ndarray:
    """The point and the 80% limits."""
    forecast = lw.forecast(history, HORIZON, lw.Decomposable(**settings), levels=80)
    return forecast[["forecast", "lo_80", "hi_80"]].to_numpy().T


def theirs(history: pd.DataFrame, country: str | None, settings: dict) -> np.ndarray:
    np.random.seed(0)  # noqa: NPY002  prophet simulates its limits from the global generator
    model = fit_prophet(history, country, **settings)
    forecast = model.predict(model.make_future_dataframe(HORIZON, include_history=False))
    return forecast[["yhat", "yhat_lower", "yhat_upper"]].to_numpy().T


def scores(forecasts: list[np.ndarray], actual: np.ndarray) -> tuple[float, float]:
    point, lower, upper = np.hstack(forecasts)
    return np.abs(actual - point).mean(), np.mean((lower <= actual) & (actual <= upper))


def main() -> None:
    print("| Series | Settings | MAE | prophet's | Ratio | Inside 80% | prophet's |\n|---|---|---|---|---|---|---|")
    for name, series in daily_series().items():
        histories = [series[: -HORIZON * back] for back in range(WINDOWS, 0, -1)]
        actual = series["y"].to_numpy()[-HORIZON * WINDOWS :]
        for label, (own, peer) in SETTINGS.items():
            error, inside = scores([ours(history, own) for history in histories], actual)
            peer_error, peer_inside = scores([theirs(h, own.get("holidays"), peer) for h in histories], actual)
            cells = f"{error:.1f} | {peer_error:.1f} | {error / peer_error:.3f} | {inside:.0%} | {peer_inside:.0%}"
            print(f"| {name} | {label} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
