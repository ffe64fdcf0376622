"""python -m training CORPUS: learn the weights of `lagwise.Pretrained` from a seed. It uses two cores."""

import argparse
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from lagwise.models.pretrained.network import WEIGHTS
from training import paths, validation
from training.corpus import Source, sources
from training.examples import SIMULATED_SERIES, draw, pool_of, telling_steps
from training.network import Lesson, Network, loss_of
from training.optimiser import Soap
from training.simulate import seed

BATCH, STEPS = 512, 4  # series, and steps ahead of each
ROUND = 25  # batches that are made at once, on the second core
ROUNDS_OF_A_POOL = 60  # then the series are simulated afresh
WITH_REGRESSORS = 0.08
RATE, DECAY = 3e-3, 0.03
FINISHING_RATE, RARITIES = 4e-4, 0.04  # a short second stage dwells on cases that are otherwise too rare to learn


def lessons(real: Sequence[Source], rng: np.random.Generator, rarities: float = 0.0) -> Iterator[Lesson]:
    seed(int(rng.integers(2**31)))
    while True:
        pool = pool_of(real, rng, simulated=SIMULATED_SERIES)._replace(rarities=rarities)
        for _ in range(ROUNDS_OF_A_POOL):
            picks = rng.choice(len(pool.chances), ROUND * BATCH, p=pool.chances)
            regressed, plain = np.split(picks, [int(WITH_REGRESSORS * len(picks))])
            # Days have the most dates that matter, and each is rare, so more steps are looked at than are kept.
            daily = pool.longs[plain] > 200
            parts = [
                Lesson.of(draw(pool, regressed, STEPS, regressed=True)),
                Lesson.of(draw(pool, plain[~daily], STEPS)),
                Lesson.of(telling_steps(draw(pool, plain[daily], 5 * STEPS), STEPS, rng)),
            ]
            yield Lesson(*map(torch.cat, zip(*parts)))


def train(network: Network, source: Iterator[Lesson], rounds: int, rate: float) -> None:
    optimiser, started = Soap(network.parameters(), DECAY), time.time()
    with ThreadPoolExecutor(1) as maker:
        coming = maker.submit(next, source)
        for number in range(rounds):
            lesson = coming.result()
            if number + 1 < rounds:
                coming = maker.submit(next, source)
            losses = []
            for rows in torch.randperm(ROUND * BATCH).split(BATCH):
                batch = lesson.take(rows)
                loss = loss_of(*network(batch), batch)
                loss.backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 0.3)
                left = 1 - optimiser.steps / (rounds * ROUND)
                optimiser.step(rate * min((optimiser.steps + 1) / 60, 1, left / 0.8))
                losses.append(loss.item())
            if number % 20 == 0:
                print(f"{number / rounds:4.0%} {time.time() - started:5.0f} s  loss {np.mean(losses):.4f}", flush=True)
    for weight in network.parameters():  # as they are saved
        weight.data = weight.data.half().float()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder of real series")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=1000, help=f"of {ROUND * BATCH:,} examples; 0 starts from --out")
    parser.add_argument("--finishing", type=int, default=120, help="the rounds of the second stage")
    parser.add_argument("--without", nargs="*", default=[], help="sources to leave out, to see how it does on new data")
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(arguments.seed)
    rng, real = np.random.default_rng(arguments.seed), sources(arguments.corpus)
    studied = [source for source in real if source.name not in arguments.without]
    network = Network()
    if arguments.rounds:
        train(network, lessons(studied, rng), arguments.rounds, RATE)
    else:
        with np.load(arguments.out) as arrays:
            network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})
    if arguments.finishing:
        torch.manual_seed(arguments.seed + 1)
        later = lessons(studied, np.random.default_rng(arguments.seed + 1), RARITIES)
        train(network, later, arguments.finishing, FINISHING_RATE)
    print(validation.report(network, validation.validation_sets(real)), flush=True)

    dependence = paths.learn(network, studied, arguments.seed)
    weights = network.state_dict() | dependence.state_dict()
    np.savez(arguments.out, **{name: weight.numpy().astype(np.float16) for name, weight in weights.items()})


if __name__ == "__main__":
    main()
