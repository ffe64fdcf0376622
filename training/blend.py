"""python -m training.blend CORPUS: learn Auto's constants on the series that the network never saw."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

import lagwise as lw
from lagwise.arrays import Floats
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.models import auto
from lagwise.models.contract import Model
from lagwise.models.pretrained.distribution import Learnt
from training.calendars import FREQUENCIES
from training.corpus import Source, sources

HORIZONS = {"1y": 6, "1q": 8, "1mo": 18, "1w": 13, "1d": 28}
CASES = 600  # of each source
MOST_SPORADIC = 0.5  # the real slow movers all fade, and more weight would harm steady ones


class Trial(NamedTuple):
    name: str
    network: Learnt
    points: Floats
    recent: Batch
    suitability: auto.Suitability
    actual: Floats
    scales: Floats


def trials(real: Sequence[Source], members: Sequence[Model]) -> Iterator[Trial]:
    rng = np.random.default_rng(0)
    for source in real:
        if source.frequency not in HORIZONS or source.weight < 0.6:
            continue
        horizon, (short, long, *_) = HORIZONS[source.frequency], FREQUENCIES[source.frequency]
        season = short if short > 1 else round(long)
        least = horizon + max(min(2 * season, 26), 10)
        if (longest := max(len(series.values) for series in source.series)) < least:
            horizon, least = longest // 3, 2 * longest // 3
        held_out = [
            s.values for s in source.series if s.held_out and len(s.values) >= least and np.isfinite(s.values).all()
        ]
        if len(held_out) < 8:
            continue
        cuts = [held_out[i] for i in rng.integers(len(held_out), size=CASES)]
        cuts = [y[: len(y) - int(rng.random() ** 2 * (len(y) - least + 1))] for y in cuts]
        cuts = [y for y in cuts if np.ptp(y[:-horizon])]
        batch = Batch.of(Ragged.of_rows([y[:-horizon] for y in cuts]), season)
        network = lw.Pretrained()._predict(lw.Pretrained().estimate(batch), batch, Future.blank(len(cuts), horizon))
        recent, suitability = lw.Auto().members_view(batch)
        points = auto.member_points(members, recent, np.tile(sum(suitability), (len(members), 1)), horizon)
        scales = np.array([np.abs(np.diff(y[:-horizon])).mean() for y in cuts])[:, None]
        actual = np.array([y[-horizon:] for y in cuts])
        yield Trial(f"{source.name} {source.frequency}", network, points, recent, suitability, actual, scales)


def errors(trial: Trial, point: Floats) -> Floats:
    """The scaled RMSE, and for series without zeros the mean percentage error; planners use both."""
    misses = np.abs(trial.actual - point)
    rmse = np.minimum(np.sqrt(np.mean((misses / trial.scales) ** 2, axis=1)), 20).mean()
    if (trial.actual <= 0).mean() > 0.02:
        return np.array([rmse, rmse])
    return np.array([rmse, np.minimum(misses / np.maximum(trial.actual, 1e-9), 2).mean()])


def relative_errors(found: Sequence[Trial], blend: auto.Blend) -> Floats:
    """(trials, 2): over those of the network alone."""
    rows = []
    for trial in found:
        weights = auto.member_weights(blend, trial.recent, trial.suitability)
        point = auto.blended(trial.network, trial.points, weights, trial.suitability.steady, blend).point
        rows.append(errors(trial, point) / errors(trial, trial.network.point))
    return np.array(rows)


def learn(found: Sequence[Trial]) -> auto.Blend:
    count = len(found[0].points) - 1

    def blend_of(x: Floats) -> auto.Blend:
        return auto.Blend(tuple(x[:count].tolist()), tuple(x[count:-2].tolist()), *x[-2:].tolist())

    def loss(x: Floats) -> float:
        return np.log(relative_errors(found, blend_of(x))).mean() + 0.003 * np.sum(x[:-2] ** 2)

    bounds = [(0.0, 0.6)] * (2 * count) + [(0.0, MOST_SPORADIC), (0.5, 3.0)]
    start = np.array([0.1] * (2 * count) + [0.3, 1.5])
    return blend_of(minimize(lambda x: 100 * loss(x), start, bounds=bounds, options={"maxiter": 25}).x.round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    cases = list(trials(sources(parser.parse_args().corpus), auto.MEMBERS))
    best = learn(cases)
    for case, (rmse, percentage) in zip(cases, relative_errors(cases, best)):
        print(f"{case.name:24} {rmse:.3f} {percentage:.3f}")
    print(best)
