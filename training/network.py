"""The network in PyTorch, and its loss. `lagwise.models.pretrained.network` runs the same one without PyTorch."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lagwise.kernels.pretrained import network as layout
from lagwise.kernels.pretrained.candidates import CANDIDATES
from lagwise.kernels.pretrained.view import LARGEST, SERIES_INPUTS, STEP_INPUTS
from training.examples import Examples

SERIES_WIDTH, STEP_WIDTH = 256, 160
SERIES_BLOCKS, STEP_BLOCKS = 2, 2
_PROBABILITIES = torch.tensor(layout.PROBABILITIES)
_MASSES = torch.tensor(layout.MASSES)
_EMPHASIS = (4 * _PROBABILITIES * (1 - _PROBABILITIES)) ** -0.35  # the tails' losses are small, but they matter
_MEAN_EMPHASIS = 0.1


class Lesson(NamedTuple):
    """Examples as tensors. Targets and floors are in scales from the anchor."""

    series_inputs: Tensor
    step_inputs: Tensor
    targets: Tensor
    floors: Tensor

    @classmethod
    def of(cls, examples: Examples) -> "Lesson":
        view, widest = examples.view, np.sinh(LARGEST)
        floors = np.where(examples.signed[:, None], -np.inf, -view.anchors / view.scales)
        with np.errstate(over="ignore"):
            targets = (examples.targets - view.anchors) / view.scales
        targets = np.maximum(targets, floors)
        held = (np.clip(part, -widest, widest).astype(np.float32) for part in (targets, floors))
        return cls(*map(torch.from_numpy, (view.series_inputs, view.step_inputs, *held)))

    def take(self, rows: Tensor | slice) -> "Lesson":
        return Lesson(*(part[rows] for part in self))


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x).relu_())


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.series_in = nn.Linear(SERIES_INPUTS, SERIES_WIDTH)
        self.series_blocks = nn.Sequential(*(Block(SERIES_WIDTH) for _ in range(SERIES_BLOCKS)))
        self.series_gain, self.series_shift = (nn.Linear(SERIES_WIDTH, STEP_WIDTH) for _ in range(2))
        self.step_in = nn.Linear(STEP_INPUTS, STEP_WIDTH)
        self.step_blocks = nn.Sequential(*(Block(STEP_WIDTH) for _ in range(STEP_BLOCKS)))
        self.step_out = nn.Linear(STEP_WIDTH, layout.OUTPUTS)
        for layer in (self.series_gain, self.step_out):
            layer.weight.data *= 0.1

    def state(self, series_inputs: Tensor) -> Tensor:
        return self.series_blocks(self.series_in(series_inputs)).relu()

    def forward(self, lesson: Lesson) -> tuple[Tensor, Tensor]:
        """The quantiles and the mean, in scales from the anchor."""
        state, inputs = self.state(lesson.series_inputs)[:, None], lesson.step_inputs
        hidden = torch.addcmul(self.series_shift(state), self.step_in(inputs), 1 + self.series_gain(state))
        out = self.step_out(self.step_blocks(hidden).relu())
        gates, leans, shifts, source, gaps = out.split([2 * CANDIDATES, CANDIDATES, 2, 1, 2 * layout.MIDDLE], -1)
        candidates, absent = inputs[..., :CANDIDATES], inputs[..., None, -CANDIDATES:]
        weights = torch.sub(gates.unflatten(-1, (2, CANDIDATES)), absent, alpha=1e4).softmax(-1)
        centres = (weights * candidates[..., None, :]).sum(-1).sinh()
        units = 1 + layout.STRETCH * centres.detach().abs()
        lean = layout.LEAN_SIZE * (leans * candidates).sum(-1, keepdim=True)
        median, weighed = (centres + units * (lean + layout.SHIFT_SIZE * shifts)).split(1, -1)
        gaps = layout.GAP_SIZE * (gaps + (gaps * gaps + 1).sqrt()) ** 2 / (1 + gaps.relu())
        below, above = gaps.unflatten(-1, (2, -1)).cumsum(-1).clamp(max=LARGEST).sinh().unbind(-2)
        quantiles = median + units[..., :1] * torch.cat([-below.flip(-1), torch.zeros_like(median), above], -1)
        summed = (torch.maximum(quantiles.detach(), lesson.floors[..., None]) * _MASSES).sum(-1, keepdim=True)
        return quantiles, torch.lerp(weighed, summed, source.sigmoid())[..., 0]


def _censored(values: Tensor, floors: Tensor, targets: Tensor) -> Tensor:
    """Below the floor is as good as on it when the target is there, so the network can forecast exact zeros."""
    return torch.where((targets <= floors) & (values < floors), floors, values)


def loss_of(quantiles: Tensor, means: Tensor, lesson: Lesson) -> Tensor:
    """The pinball loss on a scale squashed round the median, and Huber's loss of the mean.

    The latter is quadratic across the whole range of the quantiles, so that only a freak counts for less.
    """
    known = lesson.targets.isfinite()
    targets, floors = lesson.targets.nan_to_num(), lesson.floors
    centre = torch.maximum(quantiles.detach()[..., layout.MIDDLE], floors)[..., None]
    unit = 1 + layout.STRETCH * centre.abs()
    censored = _censored(quantiles, floors[..., None], targets[..., None])
    errors = ((targets[..., None] - centre) / unit).asinh() - ((censored - centre) / unit).asinh()
    pinball = (errors * (_PROBABILITIES - (errors < 0).float()) * _EMPHASIS).mean(-1)
    ends, mean = torch.maximum(quantiles.detach()[..., [0, -1]], floors[..., None]), means.detach()
    width = ends[..., 1] - ends[..., 0] + 0.5
    miss = 5 * ((_censored(mean, floors, targets) - targets) / width).clamp(-1, 1)
    pull = miss * (means - mean) / (0.5 + layout.STRETCH * mean.abs() + 0.1 * width)  # only its gradient counts
    return ((pinball + _MEAN_EMPHASIS * pull) * known).mean()
