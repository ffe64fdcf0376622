"""The fuzzy models and conformal limits. The peers fit and forecast only; lagwise also calibrates its limits.

pyFTS 1.6 is the peer of the rule models if installed (pip install pyFTS==1.6 dill). The other two have no peer.
"""

import importlib.util
from functools import partial

import numpy as np

import lagwise as lw
from benchmarks.competitions import groups, long_frame
from benchmarks.harness import Case

HORIZON = 6
FIXED = {"intervals": 7, "order": 1, "difference": False}


def pyfts(kind, series):
    np.int, np.float = int, float  # noqa: NPY001  pyFTS still uses these aliases
    from pyFTS.models import chen, song, yu
    from pyFTS.partitioners.Grid import GridPartitioner

    family = {lw.Chen: chen.ConventionalFTS, lw.Yu: yu.WeightedFTS, lw.SongChissom: song.ConventionalFTS}[kind]
    for y in series:
        model = family(partitioner=GridPartitioner(data=np.r_[y, 1.2 * y.max()], npart=7))
        model.fit(y)
        model.predict(y[-1:], steps_ahead=HORIZON)


def statsforecast_conformal(frame):
    from statsforecast import StatsForecast
    from statsforecast.models import RandomWalkWithDrift
    from statsforecast.utils import ConformalIntervals

    model = RandomWalkWithDrift(prediction_intervals=ConformalIntervals(n_windows=7, h=HORIZON))
    StatsForecast([model], freq=1).forecast(df=frame, h=HORIZON, level=[80, 95])


def one_series(model, y):
    return model.fit(y).forecast(HORIZON).interval(95)


def cases(scale):
    series = groups("M3")["monthly"].sample(int(1428 * scale)).train
    frame, y, few = long_frame(series), series[len(series) // 2], series[::10]

    def both(name, model, peer=None, peer_name="", sample=series):
        table = frame if sample is series else long_frame(sample)
        yield Case(f"{name}, one series", partial(one_series, model, y), peer and partial(peer, [y]), peer_name)
        ours = partial(lw.forecast, table, horizon=HORIZON, model=model, threads=1)
        yield Case(f"{name}, table", ours, peer and partial(peer, few), peer_name, len(sample), len(few))

    for kind in (lw.Chen, lw.Yu, lw.SongChissom):
        peer = partial(pyfts, kind) if importlib.util.find_spec("pyFTS") else None
        yield from both(kind.__name__, kind(**FIXED), peer, "pyFTS")
    yield from both("Chen, sets and order chosen", lw.Chen())
    yield from both("Chen on c-means", lw.Chen(**FIXED, partition="cmeans"), sample=few)
    yield from both("NormalDiffusion", lw.NormalDiffusion())
    yield from both("NormalDiffusion, h by cross-validation", lw.NormalDiffusion(h="cv"), sample=series[:4])
    yield from both("FuzzyMarkov", lw.FuzzyMarkov())
    conformal = lw.Conformal(lw.Drift(), windows=7, horizon=HORIZON)
    yield from both(
        "Conformal drift", conformal, lambda some: statsforecast_conformal(long_frame(some)), "statsforecast"
    )
