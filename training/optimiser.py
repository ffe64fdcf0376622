"""SOAP (Vyas and others 2024): Adam, run in the eigenvectors of each layer's gradient statistics."""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.95, 0.99
_REFRESH = 40  # steps between eigendecompositions


class _State:
    def __init__(self, weight: Tensor) -> None:
        self.momentum, self.squares = torch.zeros_like(weight), torch.zeros_like(weight)
        sizes = weight.shape if weight.ndim == 2 else ()
        self.statistics = [torch.zeros(size, size) for size in sizes]
        self.bases = [torch.eye(size) for size in sizes]

    def rotated(self, x: Tensor) -> Tensor:
        return self.bases[0].T @ x @ self.bases[1] if self.bases else x

    def restored(self, x: Tensor) -> Tensor:
        return self.bases[0] @ x @ self.bases[1].T if self.bases else x

    def refresh(self) -> None:
        momentum, turns = self.restored(self.momentum), []
        for side, statistic in enumerate(self.statistics):
            basis = torch.linalg.eigh(statistic.double()).eigenvectors.float()
            turns.append((basis.T @ self.bases[side]) ** 2)
            self.bases[side] = basis
        self.momentum, self.squares = self.rotated(momentum), turns[0] @ self.squares @ turns[1].T


class Soap:
    def __init__(self, weights: Iterable[Tensor], decay: float) -> None:
        self.states = {weight: _State(weight) for weight in weights}
        self.decay, self.steps = decay, 0

    @torch.no_grad()
    def step(self, rate: float) -> None:
        self.steps += 1
        size = rate * (1 - _MEMORY**self.steps) ** 0.5 / (1 - _MOMENTUM**self.steps)
        for weight, state in self.states.items():
            gradient, weight.grad = weight.grad, None
            if state.bases and self.steps % 2:
                state.statistics[0].addmm_(gradient, gradient.T, beta=_MEMORY**2)
                state.statistics[1].addmm_(gradient.T, gradient, beta=_MEMORY**2)
                if self.steps % _REFRESH == 1 or self.steps < 12:
                    state.refresh()
            gradient = state.rotated(gradient)
            state.momentum.lerp_(gradient, 1 - _MOMENTUM)
            state.squares.mul_(_MEMORY).addcmul_(gradient, gradient, value=1 - _MEMORY)
            weight.mul_(1 - rate * self.decay * (weight.ndim == 2))
            weight.sub_(state.restored(state.momentum / (state.squares.sqrt() + 1e-9)), alpha=size)
