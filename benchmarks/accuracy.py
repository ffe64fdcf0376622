"""Accuracy on the test parts of M3, Tourism, M4 Hourly and Weekly, and car parts, with default settings.

With --peers, statsforecast's models are scored beside ours. With --training, every set is cut a horizon earlier, so
that no test part is read.
"""

import argparse
import warnings

import numpy as np
import polars as pl

import lagwise as lw
from benchmarks.competitions import Group, groups
from benchmarks.harness import DATA
from benchmarks.peers import COLUMNS, FOUR, peer_forecasts

SETS = ("M3", "Tourism", "hourly", "weekly", "carparts")


def _series(name: str) -> list[np.ndarray]:
    table = pl.read_csv(DATA / name, schema_overrides={"y": pl.Float64})
    return [rows["y"].to_numpy() for rows in table.partition_by("unique_id", maintain_order=True)]


def load(name: str) -> list[Group]:
    if name in ("M3", "Tourism"):
        return list(groups(name).values())
    if name == "carparts":
        whole = np.array([y for y in _series("carparts.csv.gz") if not np.isnan(y).any() and np.ptp(y[:-12])])
        return [Group("car parts", 12, 12, list(whole[:, :-12]), whole[:, -12:])]
    test = np.array(_series(f"m4_{name}_test.csv.gz"))
    return [Group(f"M4 {name}", 24 if name == "hourly" else 1, test.shape[1], _series(f"m4_{name}_train.csv.gz"), test)]


def ours(model: str, group: Group) -> dict[str, np.ndarray]:
    season = 52 if group.name == "M4 weekly" else group.season  # M4 scores it with 1, but it is weekly
    table = lw.forecast(group.frame(), group.horizon, model, season=season)
    return {column: table[column].to_numpy().reshape(group.test.shape) for column in COLUMNS}


def median_of_four(group: Group) -> dict[str, np.ndarray]:
    each = [peer_forecasts(name, group) for name in FOUR]
    return {column: np.nanmedian([one[column] for one in each], axis=0) for column in COLUMNS}


def intermittent_peer(name: str, group: Group) -> dict[str, np.ndarray]:
    from statsforecast import models

    model = models.TSB(0.1, 0.1) if name == "TSB" else getattr(models, name)()
    point = np.array([model.forecast(y, group.horizon)["mean"] for y in group.train])
    return dict.fromkeys(COLUMNS, np.full_like(point, np.nan)) | {"forecast": point}


def row(name: str, parts: list[tuple[Group, dict[str, np.ndarray]]]) -> str:
    """sMAPE, MAPE and coverage are means over points; the scaled errors are means over series."""
    points, series = [], []
    for group, made in parts:
        actual, errors = group.test, np.abs(group.test - made["forecast"])
        outside = {level: np.maximum(made[f"lo_{level}"] - actual, actual - made[f"hi_{level}"]) for level in (80, 95)}
        held = [100 * (np.sign(outside[level]) <= 0) + 0 * outside[level] for level in (80, 95)]
        percentages = [200 * errors / (np.abs(actual) + np.abs(made["forecast"])), 100 * errors / np.abs(actual)]
        points.append(np.reshape([*percentages, *held], (4, -1)))
        interval = made["hi_95"] - made["lo_95"] + 40 * np.maximum(outside[95], 0)
        rmsse = np.sqrt(np.mean(errors**2, axis=1) / [np.mean(np.diff(y) ** 2) for y in group.train])
        series.append([(errors / group.scales()).mean(axis=1), rmsse, (interval / group.scales()).mean(axis=1)])
    (smape, mape, held80, held95), (mase, rmsse, msis) = (np.hstack(each).mean(axis=1) for each in (points, series))
    cells = zip((smape, mape, mase, rmsse, msis, held80, held95), (2, 2, 3, 4, 2, 1, 1))
    return f"| {name} | {' | '.join(f'{value:.{places}f}' if np.isfinite(value) else '' for value, places in cells)} |"


def contenders(name: str, models: list[str], peers: bool) -> dict:
    found = {model: lambda group, model=model: ours(model, group) for model in models}
    if peers and name in ("M3", "Tourism"):
        found |= {f"statsforecast {peer}": lambda group, peer=peer: peer_forecasts(peer, group) for peer in FOUR}
        found["statsforecast, median of the four"] = median_of_four
    if peers and name == "carparts":
        for peer in ("CrostonClassic", "TSB", "ADIDA", "IMAPA"):
            found[f"statsforecast {peer}"] = lambda group, peer=peer: intermittent_peer(peer, group)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--models", nargs="+", default=["Auto"])
    parser.add_argument("--by-frequency", action="store_true")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--peers", action="store_true")
    source.add_argument("--training", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Set and model | sMAPE | MAPE | MASE | RMSSE | MSIS | 80% held | 95% held |\n" + "|---" * 8 + "|")
    for name in arguments.sets:
        chosen = [group.earlier(group.horizon) if arguments.training else group for group in load(name)]
        for label, forecast in contenders(name, arguments.models, arguments.peers).items():
            parts = [(group, forecast(group)) for group in chosen]
            for part in parts if arguments.by_frequency and len(parts) > 1 else ():
                print(row(f"{part[0].name}, {label}", [part]))
            print(row(f"{name}, {label}", parts), flush=True)
