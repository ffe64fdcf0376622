"""How often `diagnose` names the model that a simulated series came from.

python -m benchmarks.diagnose_accuracy [--runs 500] [--length 500] [--seed 0]
"""

import argparse
from collections import Counter

import numpy as np
from scipy.signal import lfilter

import lagwise as lw

BURN_IN = 200
# The true (p, d, q), then the AR and MA coefficients.
PROCESSES = {
    "AR(2): 0.5, 0.3": ((2, 0, 0), (0.5, 0.3), ()),
    "AR(2): 1.0, -0.5": ((2, 0, 0), (1.0, -0.5), ()),
    "MA(2): 0.6, 0.4": ((0, 0, 2), (), (0.6, 0.4)),
    "MA(2): -0.5, 0.3": ((0, 0, 2), (), (-0.5, 0.3)),
    "Random walk": ((0, 1, 0), (1.0,), ()),
    "White noise": ((0, 0, 0), (), ()),
}


def simulated(ar: tuple[float, ...], ma: tuple[float, ...], length: int, rng: np.random.Generator) -> np.ndarray:
    """Around 100, so that a transform is possible, and wrong."""
    return 100 + lfilter([1, *ma], [1, *(-c for c in ar)], rng.normal(size=BURN_IN + length))[BURN_IN:]


def is_true(fit: lw.Fit, order: tuple[int, int, int]) -> bool:
    """The true orders, with no season, drift or transform."""
    return fit.name.removesuffix(" with mean") == "ARIMA({},{},{})".format(*order)


def row(name: str, runs: int, length: int, rng: np.random.Generator) -> str:
    order, ar, ma = PROCESSES[name]
    hits, misses = Counter(), Counter()
    for _ in range(runs):
        y = simulated(ar, ma, length, rng)
        diagnosis = lw.diagnose(y)
        suggested = diagnosis["identification"].facts.get("suggested", ["ARIMA(0,0,0)"])
        hits["winner"] += is_true(diagnosis.fit, order)
        hits["d"] += diagnosis.order[1] == order[1]
        hits["correlograms"] += "ARIMA({},{},{})".format(*order) in suggested
        hits["search"] += is_true(lw.AutoARIMA().fit(y), order)
        misses[diagnosis.fit.name] += not is_true(diagnosis.fit, order)
    miss, count = misses.most_common(1)[0]
    shares = " | ".join(f"{hit / runs:.1%}" for hit in hits.values())
    return f"| {name} | {shares} | {f'{miss}, {count / runs:.1%}' * bool(count)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--runs", 500), ("--length", 500), ("--seed", 0)):
        parser.add_argument(flag, type=int, default=default)
    arguments = parser.parse_args()
    print("| Process | Winner is true | Right d | Correlograms suggest it | `AutoARIMA()` | Commonest miss |")
    print("|---|---|---|---|---|---|")
    for place, name in enumerate(PROCESSES):
        print(row(name, arguments.runs, arguments.length, np.random.default_rng([arguments.seed, place])), flush=True)
