"""How the errors of different steps move together, learnt from totals once the quantiles are settled.

`lagwise.models.pretrained.distribution` describes the four numbers that this gives for each series.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from lagwise.kernels.pretrained.network import PROBABILITIES
from lagwise.models.distributions import normal_quantiles
from training import simulate
from training.calendars import FREQUENCIES
from training.corpus import Real, Source
from training.examples import SIMULATED_SERIES, Examples, draw, pool_of
from training.network import SERIES_WIDTH, Lesson, Network

STEPS = 32
HIDDEN, OUTPUTS = 64, 16  # a layer's outputs come in sixteens, and four are used
_PATHS, _BATCH = 16, 192
_EXAMPLES, _UPDATES = 120_000, 3000
_LIKELIHOOD_WEIGHT = 0.1
_STEADY = 0.5  # of the examples: public series drift more than the stocked items whose totals matter most
_SCORES = torch.tensor(normal_quantiles(PROBABILITIES)).float()


class Dependence(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.paths_in, self.paths_out = nn.Linear(SERIES_WIDTH, HIDDEN), nn.Linear(HIDDEN, OUTPUTS)

    def forward(self, state: Tensor) -> Tensor:
        """The correlations of the steps' normal scores, (series, STEPS, STEPS)."""
        share, rise, fading, forgetting = self.paths_out(self.paths_in(state).relu())[:, :4].T[..., None]
        steps = torch.arange(1.0, STEPS + 1)
        roots = torch.sigmoid(share + rise * steps.log()).clamp(1e-6, 0.999).sqrt()
        clock = nn.functional.softplus(fading) * steps.log() + nn.functional.softplus(forgetting - 3) * steps
        lasting = roots[:, :, None] * roots[:, None] * (-(clock[:, :, None] - clock[:, None]).abs().clamp(max=20)).exp()
        return lasting + torch.diag_embed(1 - roots**2)


@torch.no_grad()
def outcomes(network: Network, examples: Examples) -> tuple[Tensor, Tensor, Tensor]:
    """Each series' state, and its quantiles less what happened, in its own typical scale; and which steps count."""
    lesson = Lesson.of(examples)
    known = lesson.targets.isfinite()
    sizes = examples.view.scales / examples.view.scales.mean(axis=1, keepdims=True)
    quantiles = torch.maximum(network(lesson)[0], lesson.floors[..., None])
    misses = (quantiles - lesson.targets.nan_to_num()[..., None]) * (torch.tensor(sizes).float() * known)[..., None]
    return network.state(lesson.series_inputs), misses, known


def _totals_loss(scores: Tensor, misses: Tensor, known: Tensor) -> Tensor:
    """The fair ranked probability score of every running total, in units of its widest possible spread's root."""
    below = torch.bucketize(scores.detach(), _SCORES[1:-1])
    lower, upper = misses.gather(2, below), misses.gather(2, below + 1)
    totals = (lower + (scores - _SCORES[below]) / _SCORES.diff()[below] * (upper - lower)).cumsum(1)
    ranks = (2 * torch.arange(_PATHS) - _PATHS + 1) / (_PATHS * (_PATHS - 1))
    score = totals.abs().mean(-1) - (totals.sort(-1).values * ranks).sum(-1)
    widths = misses[..., -3] - misses[..., 2] + 0.1 * (misses[..., -1] - misses[..., 0])
    return (score * known / ((widths**2).cumsum(1).sqrt() + 0.3)).mean()


def _likelihood_loss(root: Tensor, misses: Tensor, known: Tensor) -> Tensor:
    """Of what happened, as normal scores. It is less noisy than the totals' loss, but blind where values tie."""
    below = ((misses < 0).sum(-1, keepdim=True) - 1).clamp(0, len(_SCORES) - 2)
    lower, upper = misses.gather(2, below), misses.gather(2, below + 1)
    scores = (_SCORES[below] - lower / (upper - lower + 1e-9) * _SCORES.diff()[below]).clamp(-3, 3)
    usable = (known & (misses[..., 5] > misses[..., 3])).cummin(1).values
    fresh = torch.linalg.solve_triangular(root, scores, upper=False)[..., 0]
    return ((3 * (fresh**2 / 4).log1p() + root.diagonal(dim1=1, dim2=2).log()) * usable).mean()


def _steady(rng: np.random.Generator) -> list[Source]:
    """Independent noise round one level, with a fixed short season or none."""
    found = []
    for name in ("1q", "1mo", "1w", "1d"):
        short, long, *_ = FREQUENCIES[name]
        length, series = max(round(4 * long), 130), []
        for _ in range(1000):
            season = rng.normal(0, 0.2, short if short > 1 else round(long)) * (long != 52.18 and rng.random() < 0.4)
            level = np.exp(np.resize(season, length) + rng.uniform(-1, 6))
            noisy = np.abs(level * rng.normal(1, rng.uniform(0.02, 0.3), length))
            series.append(Real(rng.poisson(level) * 1.0 if rng.random() < 0.3 else noisy, None, False))
        found.append(Source("steady", name, series))
    return found


def learn(network: Network, real: Sequence[Source], seed: int) -> Dependence:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    simulate.seed(seed)
    parts = []
    for pool, share in (
        (pool_of(real, rng, simulated=SIMULATED_SERIES), 1 - _STEADY),
        (pool_of(_steady(rng), rng), _STEADY),
    ):
        picks = rng.choice(len(pool.chances), (round(share * _EXAMPLES / 500), 500), p=pool.chances)
        parts += [outcomes(network, draw(pool, some, STEPS, paths=True)) for some in picks]
    states, misses, known = map(torch.cat, zip(*parts))
    head = Dependence()
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    for update in range(_UPDATES):
        optimiser.param_groups[0]["lr"] = 4e-3 * min(1, 2 * (1 - update / _UPDATES))
        rows = torch.randint(len(states), (_BATCH,))
        optimiser.zero_grad()
        root, outcome = torch.linalg.cholesky(head(states[rows])), (misses[rows], known[rows])
        totals = _totals_loss(root @ torch.randn(_BATCH, STEPS, _PATHS), *outcome)
        (totals + _LIKELIHOOD_WEIGHT * _likelihood_loss(root, *outcome)).backward()
        nn.utils.clip_grad_norm_(head.parameters(), 1.0)
        optimiser.step()
    return head
