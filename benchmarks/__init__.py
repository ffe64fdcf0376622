"""Benchmarks. Run `python -m benchmarks --help`; docs/benchmarks.md has the method."""

import os

# Set before any numerical library loads, so that every contender has one thread.
for _pool in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"):
    os.environ.setdefault(f"{_pool}_NUM_THREADS", "1")
os.environ.setdefault("POLARS_MAX_THREADS", "1")
