"""The LSTM's network and its training. Importing this module needs PyTorch."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.progress import Progress

from lagwise.arrays import Floats, Ints
from lagwise.errors import import_extra
from lagwise.models.distributions import normal_quantiles
from lagwise.models.neural.quantiles import PROBABILITIES
from lagwise.models.neural.windows import CODE, REFERENCES, Windows

torch: Any = import_extra("torch", "neural")

ANONYMOUS_SHARE = 0.2  # of training windows get a zero code, which is what a series that is new will have
SLOWDOWNS = 3  # training ends when validation stalls after this many cuts of the learning rate
PATIENCE = 3  # checks without gain that count as a stall


def device() -> Any:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums, and so the trained weights, would otherwise depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _tensor(array: Any) -> Any:
    return torch.as_tensor(np.ascontiguousarray(array, np.float32), device=device())


class Network(torch.nn.Module):
    """Reads a window and gives the quantiles of each period ahead, as distances from its base."""

    def __init__(self, features: int, size: int, layers: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            self.memory = torch.nn.LSTM(features + CODE, size, layers, batch_first=True)
            self.hidden = torch.nn.Linear(size + features + CODE, size)
            self.head = torch.nn.Linear(size, REFERENCES + len(PROBABILITIES))
        self.to(device())
        self.gaps = _tensor(np.diff(normal_quantiles(PROBABILITIES)))
        middle, places = len(PROBABILITIES) // 2, np.arange(len(PROBABILITIES))
        self.outwards = _tensor((places > places[:-1, None]) * 1.0 - (middle > places[:-1, None]))

    @property
    def weights(self) -> Floats:
        return torch.nn.utils.parameters_to_vector(self.parameters()).detach().cpu().numpy().astype(np.float64)

    def holding(self, weights: Floats) -> "Network":
        pieces = _tensor(weights).split([parameter.numel() for parameter in self.parameters()])
        with torch.no_grad():
            for parameter, piece in zip(self.parameters(), pieces):
                parameter.copy_(piece.view_as(parameter))
        return self

    def started(self, rng: np.random.Generator) -> "Network":
        """With random weights, but for a zero head: the seasonal naive forecast."""
        weights = rng.uniform(-1, 1, len(self.weights)) / math.sqrt(self.memory.hidden_size)
        weights[-self.head.weight.numel() - self.head.bias.numel() :] = 0
        return self.holding(weights)

    def forward(self, windows: Windows, codes: Any) -> Any:
        """(windows, horizon, PROBABILITIES), rising along the last axis."""
        features, horizon = _tensor(windows.features), windows.growth.shape[1]
        inputs = torch.cat([features, codes[:, None].expand(-1, features.shape[1], -1)], 2)
        states = self.memory(inputs)[0]
        outputs = self.head(self.hidden(torch.cat([states[:, -horizon:], inputs[:, -horizon:]], 2)).relu())
        shares, shift, widths = outputs.split([REFERENCES, 1, len(PROBABILITIES) - 1], 2)
        median = (shares.tanh() * _tensor(windows.references)).sum(2, keepdim=True) + shift
        gaps = self.gaps * _tensor(windows.growth)[:, :, None] * torch.nn.functional.softplus(widths + 1)
        return median + gaps @ self.outwards

    def quantiles(self, windows: Windows, codes: Floats) -> Floats:
        """(windows, horizon, PROBABILITIES) in the units of the scaled panel."""
        with one_thread(), torch.no_grad():
            distances = self(windows, _tensor(codes)).cpu().numpy().astype(np.float64)
        return windows.base[:, :, None] + windows.scale[:, :, None] * distances


def pinball_loss(quantiles: Any, windows: Windows) -> Any:
    """The mean over the known targets."""
    known = ~np.isnan(windows.targets)
    errors = _tensor(np.nan_to_num(windows.targets))[:, :, None] - quantiles
    losses = errors * (_tensor(PROBABILITIES) - (errors < 0).float())
    return (losses.mean(2) * _tensor(known / max(known.sum(), 1))).sum()


class Trained(NamedTuple):
    network: Network
    codes: Floats  # (series, CODE)
    steps: int
    loss: float  # on the validation windows


class Schedule(NamedTuple):
    steps: int
    check_every: int
    learning_rate: float
    progress: bool


def train(
    network: Network,
    count: int,
    draw: Callable[[], tuple[Ints, Windows]],
    validation: tuple[Ints, Windows],
    schedule: Schedule,
    rng: np.random.Generator,
) -> Trained:
    """Adam on windows from `draw`. Returns the running average of the weights at its best validation check."""
    codes = torch.zeros((count, CODE), device=device(), requires_grad=True)
    optimiser = torch.optim.Adam([*network.parameters(), codes], schedule.learning_rate, fused=True)
    average = deepcopy(network).requires_grad_(False)
    average.memory.flatten_parameters()

    def checked(step: int) -> tuple[float, int, Floats, Floats]:
        series, windows = validation
        loss = pinball_loss(average(windows, codes.detach()[series]), windows).item()
        return loss, step, average.weights, codes.detach().cpu().numpy().astype(np.float64)

    console = Console(stderr=True)
    shown = schedule.progress and console.is_terminal
    with one_thread(), Progress(console=console, transient=True, disable=not shown) as progress:
        task, best, stalls = progress.add_task("Training the LSTM", total=schedule.steps), checked(0), 0
        for step in range(1, schedule.steps + 1):
            series, windows = draw()
            named = _tensor(rng.random((len(series), 1)) > ANONYMOUS_SHARE)
            optimiser.zero_grad()
            pinball_loss(network(windows, codes[series] * named), windows).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            for mean, latest in zip(average.parameters(), network.parameters()):
                mean.lerp_(latest.detach(), max(2 / schedule.check_every, 1 / step))
            progress.advance(task)
            if step % schedule.check_every and step < schedule.steps:
                continue
            check = checked(step)
            stalls += not check[0] < 0.999 * best[0]
            best = check if check[0] < best[0] else best
            progress.update(task, description=f"Training the LSTM: validation loss {best[0]:.4f}")
            if stalls >= PATIENCE * SLOWDOWNS:
                break
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * 0.4 ** (stalls // PATIENCE)
    return Trained(average.holding(best[2]), best[3], step, best[0])
