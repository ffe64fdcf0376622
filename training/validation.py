"""Scores on series that training never sees: some of each source, and all of any source left out."""

from collections.abc import Sequence

import numpy as np
import torch

from lagwise.arrays import Floats
from lagwise.kernels.pretrained.network import PROBABILITIES
from training.corpus import Source
from training.examples import Examples, draw, pool_of
from training.network import Lesson, Network
from training.simulate import seed

_DECILES = [place for place, probability in enumerate(PROBABILITIES) if 0.1 <= probability <= 0.9]
_CAP = 20


def validation_sets(sources: Sequence[Source], count: int = 400) -> dict[tuple[str, str], Examples]:
    sets, rng = {}, np.random.default_rng(0)
    seed(0)
    for source in sources:
        if source.weight >= 0.45 and any(series.held_out for series in source.series):
            pool = pool_of([source], rng, held_out=True)
            sets[source.frequency, source.name] = draw(pool, rng.choice(len(pool.chances), count), 8, varied=False)
    return {
        key: examples
        for key, examples in sets.items()
        if np.isfinite(naive_errors(examples) + examples.targets.sum(1)).any()
    }


def naive_errors(examples: Examples) -> Floats:
    """The mean error of seasonal naive on each history."""
    values, starts, ends, shorts, longs = examples.series[:5]
    errors = np.empty(len(shorts))
    for i, lag in enumerate(np.where((shorts == 1) & (longs <= 12), longs, shorts).astype(int)):
        y = values[starts[i] : ends[i]]
        changes = np.abs(y[lag:] - y[:-lag])
        errors[i] = np.nanmean(changes) if np.isfinite(changes).sum() > 4 else np.nan
    return np.where(errors > 0, errors, np.nan)


@torch.no_grad()
def scores(network: Network, examples: Examples) -> tuple[float, float, float, float]:
    """The scaled quantile loss and RMSE, and what the 80% and 95% limits held."""
    view, floors = examples.view, np.where(examples.signed, -np.inf, 0.0)[:, None, None]
    scaled = torch.cat([part.reshape(*view.anchors.shape, -1) for part in network(Lesson.of(examples))], -1)
    found = view.anchors[..., None] + view.scales[..., None] * scaled.numpy()
    errors = (examples.targets[..., None] - np.maximum(found, floors)) / naive_errors(examples)[:, None, None]
    errors = errors[np.isfinite(errors).all(axis=(1, 2))]
    deciles = np.array(PROBABILITIES)[_DECILES]
    pinball = 2 * (errors[..., _DECILES] * (deciles - (errors[..., _DECILES] < 0))).mean(axis=(1, 2))
    point = np.sqrt((errors[..., -1] ** 2).mean(axis=1))
    held = (
        np.mean((errors[..., PROBABILITIES.index(low)] >= 0) & (errors[..., PROBABILITIES.index(high)] <= 0))
        for low, high in ((0.1, 0.9), (0.025, 0.975))
    )
    return pinball.clip(max=_CAP).mean(), point.clip(max=_CAP).mean(), *held


def report(network: Network, sets: dict[tuple[str, str], Examples]) -> str:
    """Geometric means over the sources of each frequency, and over all."""
    found = {key: scores(network, examples) for key, examples in sets.items()}
    lines = []
    for frequency in (*dict.fromkeys(key[0] for key in found), "all"):
        rows = np.array([row for key, row in found.items() if frequency in (key[0], "all")])
        quantile, point = np.exp(np.log(rows[:, :2]).mean(axis=0))
        held_80, held_95 = rows[:, 2:].mean(axis=0)
        lines.append(f"{frequency:>8}  quantile {quantile:.4f}  point {point:.4f}  held {held_80:.1%} {held_95:.1%}")
    return "\n".join(lines)
