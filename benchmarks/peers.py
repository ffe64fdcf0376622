"""statsforecast's forecasts for the accuracy benchmark. Its AutoARIMA takes half an hour, so they are kept in out/."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.competitions import Group

CACHE = Path(__file__).parents[1] / "out" / "peers"
COLUMNS = ("forecast", "lo_80", "hi_80", "lo_95", "hi_95")
FOUR = ("AutoETS", "AutoCES", "AutoARIMA", "DynamicOptimizedTheta")


def statsforecast(names: tuple[str, ...], season: int, frame: Any, horizon: int) -> Any:
    """The peer's own table call, with intervals, on one core."""
    from statsforecast import StatsForecast, models

    chosen = [getattr(models, name)(season_length=season, alias=name) for name in names]
    return StatsForecast(chosen, freq=1, n_jobs=1, fallback_model=models.Naive()).forecast(
        df=frame, h=horizon, level=[80, 95]
    )


def peer_forecasts(name: str, group: Group) -> dict[str, np.ndarray]:
    path = CACHE / f"{name} {group.name}.npy"
    if not path.exists():
        table = statsforecast((name,), group.season, group.frame().to_pandas(), group.horizon)
        columns = [name, *(f"{name}-{column.replace('_', '-')}" for column in COLUMNS[1:])]
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, table[columns].to_numpy().T.reshape(len(COLUMNS), *group.test.shape))
    return dict(zip(COLUMNS, np.load(path)))
