"""Series that nothing was tuned to."""

import numpy as np


def seasonal(n: int, season: int = 12, seed: int = 0, gaps: float = 0.0) -> np.ndarray:
    """Positive, with a wandering level, a season, autocorrelated noise, and this share of gaps."""
    rng, t = np.random.default_rng(seed), np.arange(n)
    level = np.cumsum(rng.normal(0.1, 0.5, n))
    y = 200 + level - level.min() + 20 * np.sin(2 * np.pi * t / season + seed) + 6 * np.cos(6 * np.pi * t / season)
    y += np.convolve(rng.normal(0, 3, n + 2), [1, 0.5, 0.2], "valid")
    return np.where((rng.random(n) < gaps) & (t > 0), np.nan, y)


def sporadic(n: int, seed: int = 0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return (rng.random(n) < 0.3) * rng.integers(1, 9, n).astype(float)
