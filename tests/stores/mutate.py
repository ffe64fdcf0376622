"""Change the rows of each released store at random, sign it again, and use it. Anything but an InputError is a fault.

    LAGWISE_CHECK_BOUNDS=1 python tests/stores/mutate.py [MUTATIONS_OF_EACH] [--refit]

Prints how many stores were refused on loading, and how many were used.
"""

import hashlib
import io
import json
import resource
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

import lagwise as lw

FOLDER = Path(__file__).with_name("version-1")
ODD_NUMBERS = [-1e300, -1e9, -2.0, -1.0, 0.0, 0.5, 1.0, 2.0, 3.0, 13.0, 99.0, 1e4, 1e9, 1e300, np.inf, np.nan]
ODD_WHOLE_NUMBERS = [-(2**63), -(10**9), -1, 0, 1, 2, 7, 13, 5000, 100_000, 10**9, 2**63 - 1]


def changed_list(numbers, rng):
    numbers, kind = np.array(numbers, float), rng.integers(10)
    if kind == 0 or not len(numbers):
        return np.append(numbers, rng.choice(ODD_NUMBERS, rng.choice([1, 2, 12])))
    if kind == 1:
        return numbers[: rng.choice([0, len(numbers) - 1, rng.integers(len(numbers))])]
    if kind == 2:
        numbers[rng.choice([0, rng.integers(len(numbers))]) :] = rng.choice(ODD_NUMBERS)
        return numbers
    whole = np.flatnonzero(numbers == np.floor(numbers))  # the counts, orders and flags
    place = rng.choice(whole[: rng.choice([12, len(whole)])]) if kind > 4 and len(whole) else rng.integers(len(numbers))
    numbers[place] = numbers[place] + rng.choice([-1, 1]) if kind > 7 else rng.choice(ODD_NUMBERS)
    return numbers


def mutated(frame, rng):
    """The rows with one cell changed, and which one that is."""
    names = [name for name in frame.columns if frame[name].dtype != pl.String]
    learnt = [name for name in names if name.endswith(("parameters", "shared")) and frame[name].list.len().max()]
    name, row = rng.choice(learnt if learnt and rng.random() < 0.7 else names), int(rng.integers(frame.height))
    cells = frame[name].to_list()
    if isinstance(cells[row], list):
        row = 0 if name.endswith("shared") else row
        cells[row] = changed_list(cells[row], rng).tolist()
    elif isinstance(cells[row], bool):
        cells[row] = not cells[row]
    else:
        cells[row] = int(rng.choice(ODD_WHOLE_NUMBERS))
    return frame.with_columns(pl.Series(name, cells, frame[name].dtype)), f"{name}[{row}] = {cells[row]}"


def signed(frame, header):
    """As docs/store-format.md describes version 1."""
    blank, buffer = "0" * 64, io.BytesIO()
    frame.write_parquet(buffer, statistics=False, metadata={"lagwise": json.dumps(header | {"sha256": blank})})
    before, key, after = buffer.getvalue().rpartition(f'"sha256": "{blank}'.encode())
    before += key.removesuffix(blank.encode())
    return before + hashlib.sha256(before + after).hexdigest().encode() + after


def use(fits, future):
    with suppress(lw.InputError):
        fits.forecast(3, future)
    for name in [None] if isinstance(fits, lw.Fit) else fits:
        with suppress(lw.InputError):
            fit = fits if name is None else fits[name]
            assert len(fit.fitted) == len(fit.y)
            if "--refit" in sys.argv and not isinstance(fit.model, lw.LSTM):
                fit.model.reestimate(fit.estimates, fit.batch)


def main(mutations):
    warnings.simplefilter("ignore")  # of arithmetic on the odd numbers
    refused = used = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mutated.lagwise")
        for seed, store in enumerate(sorted(FOLDER.glob("*.lagwise"))):
            if store.stem == "auto":  # its estimates are of an earlier Auto, and are never read
                continue
            frame, header = pl.read_parquet(store), json.loads(pl.read_parquet_metadata(store)["lagwise"])
            future = json.loads(store.with_suffix(".json").read_text())["future"]
            path.write_bytes(signed(frame, header))
            lw.load(path)
            rng = np.random.default_rng(seed)
            for _ in range(mutations):
                rows, change = mutated(frame, rng)
                path.write_bytes(signed(rows, header))
                try:
                    use(lw.load(path), future and pl.DataFrame(future))
                    used += 1
                except lw.InputError:
                    refused += 1
                except lw.MissingExtraError:
                    break
                except Exception as error:
                    print(f"{store.stem}: {error!r} from {change}"[:500], file=sys.stderr)
    print(refused, used, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
