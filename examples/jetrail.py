"""Forecasts of JetRail's daily passengers, compared as in Analytics Vidhya's tutorial.

    python examples/jetrail.py Train_SU63ISt.csv [--plot forecasts.png]

The file is that of their JetRail practice problem: the columns ID, Datetime (day first) and Count, a row an hour.
"""

import argparse
from datetime import date

import numpy as np
import polars as pl

import lagwise as lw

LAST_TRAINING_DAY, LAST_TEST_DAY = date(2013, 10, 31), date(2013, 12, 31)
MODELS = {
    "Naive": lw.Naive(),
    "Mean": lw.Mean(),
    "Mean of the last 60 days": lw.MovingAverage(window=60),
    "SES, alpha 0.6": lw.SES(alpha=0.6),
    "Holt, alpha 0.3, beta 0.1": lw.Holt(alpha=0.3, beta=0.1),
    "Holt-Winters": lw.HoltWinters(season=7),
    "ARIMA(7,1,4) with drift": lw.ARIMA(order=(7, 1, 4), drift=True),
    "SARIMA(2,1,4)(0,1,1)[7]": lw.ARIMA(order=(2, 1, 4), seasonal=(0, 1, 1), season=7),
    "Seasonal naive": lw.SeasonalNaive(season=7),
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", help="the CSV file")
parser.add_argument("--plot", help="where to save a picture of the diagnosed model's forecast and the actual values")
arguments = parser.parse_args()

days = lw.read(arguments.data, id="", time="Datetime", value="Count", date_order="dmy", every="1d", agg="sum")
train = days.filter(pl.col("Datetime") <= LAST_TRAINING_DAY)
actual = days.filter(pl.col("Datetime").is_between(LAST_TRAINING_DAY, LAST_TEST_DAY, closed="right"))["Count"]

forecasts = {name: model.fit(train["Count"]).forecast(len(actual)) for name, model in MODELS.items()}
diagnosis = lw.diagnose(train, horizon=len(actual))
forecasts[f"lw.diagnose: {diagnosis.fit.name}"] = diagnosis.forecast

print(f"Trained on {len(train)} days, tested on the next {len(actual)}. Every forecast is scored in levels.\n")
width = max(map(len, forecasts))
print(f"{'':{width}}  {'RMSE':>8}")
for name, forecast in forecasts.items():
    print(f"{name:{width}}  {np.sqrt(np.mean((forecast.point - actual.to_numpy()) ** 2)):8.2f}")
if arguments.plot:
    diagnosis.forecast.plot(actual=actual).figure.savefig(arguments.plot)
