"""Time every model and function beside its fastest peer. A topic is a module in `speed/` with a `cases(scale)`."""

import argparse
import importlib
import warnings
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import run

TOPICS = sorted(path.stem for path in Path(__file__).with_name("speed").glob("[a-z]*.py"))

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("topics", nargs="*", default=TOPICS, help=", ".join(TOPICS))
parser.add_argument("--scale", type=float, default=1.0, help="multiply the number of series or points")
parser.add_argument("--only", default="", help="run the cases whose name contains this")
parser.add_argument("--alone", action="store_true", help="leave the peers out")
arguments = parser.parse_args()

warnings.simplefilter("ignore")
print("| Case | ms | Extra MB | Peer | Peer's ms | Ratio |\n|---|---|---|---|---|---|")
for topic in arguments.topics:
    for case in importlib.import_module(f"benchmarks.speed.{topic}").cases(arguments.scale):
        if arguments.only in case.name:
            print(run(replace(case, peer=None) if arguments.alone else case), flush=True)
