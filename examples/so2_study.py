"""The study of China's SO2 emissions by Xue, Li and Fu, with the out-of-sample errors that it lacks.

    python examples/so2_study.py china_so2.csv [--plot matrices.png]

The file has a row a year and the columns year, so2, tec (energy consumption) and pcgdp (GDP a head).
"""

import argparse

import numpy as np
import polars as pl

import lagwise as lw

ROLLING_YEARS = 5
MODELS = {
    "Naive": lw.Naive(),
    "Drift": lw.Drift(),
    "Fuzzy Markov": lw.FuzzyMarkov(log=True, difference=False),
    "Diffusion, levels, nearness": lw.NormalDiffusion(log=True, difference=False),
    "Diffusion, levels, mise": lw.NormalDiffusion(h="mise", log=True, difference=False),
    "Diffusion, levels, cv": lw.NormalDiffusion(h="cv", log=True, difference=False),
    "Diffusion, changes, nearness": lw.NormalDiffusion(log=True, difference=True),
    "Diffusion, changes, cv": lw.NormalDiffusion(h="cv", log=True, difference=True),
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", help="the CSV file")
parser.add_argument("--plot", help="where to save a picture of the paper's two matrices")
arguments = parser.parse_args()

table = pl.read_csv(arguments.data).sort("year")
years, so2, inputs = table["year"], table["so2"].to_numpy(), table.select("tec", "pcgdp")


def fit(model: lw.Model, length: int) -> lw.Fit:
    return model.fit(so2[:length], inputs[:length] if model.takes_regressors else None)


first = years[-ROLLING_YEARS]
print(f"{'':32}{'In sample':>18}{'One year ahead, MAE':>24}")
print(f"{'':32}{'MAE':>9}{'MAPE':>9}{f'{first}-{years[-2]}':>12}{f'{first}-{years[-1]}':>12}")
for name, model in MODELS.items():
    inside = np.abs(fit(model, len(so2)).residuals)
    ahead = [abs(so2[n] - fit(model, n).forecast(1).point[0]) for n in range(len(so2) - ROLLING_YEARS, len(so2))]
    scores = (
        f"{np.nanmean(inside):9.1f}{np.nanmean(inside / so2):9.3f}{np.mean(ahead[:-1]):12.1f}{np.mean(ahead):12.1f}"
    )
    print(f"{name:32}{scores}")
print("\nThe paper reports an MAE of 32.7 (nearness), 51.4 (mise) and 82.0 (Markov). These were not reproduced.\n")

paper = fit(MODELS["Diffusion, levels, nearness"], len(so2))
forecast = paper.forecast(1)
lower, upper = forecast.interval(80)
print(paper.summary())
print(f"\n{years[-1] + 1}: {forecast.point[0]:.0f}, with 80% limits of {lower[0]:.0f} to {upper[0]:.0f}")
if arguments.plot:
    paper.plot().savefig(arguments.plot)
