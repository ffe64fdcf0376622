"""From series to what the network sees. Training and forecasting both come through here."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.pretrained.effects import Effects, remove_effects
from lagwise.kernels.pretrained.view import SERIES_INPUTS, STEP_INPUTS, Series, View, fill_view

NO_MOVES = np.empty((0, 0, 2))


def effects_on(series: Series, regressors: Floats, future: Floats) -> Effects:
    count, horizon, _ = future.shape
    effects = Effects(*np.empty((3, len(series.values))), *np.empty((2, count, horizon)), np.empty((count, horizon, 2)))  # type: ignore[call-arg]
    remove_effects(series, regressors, future, effects)
    return effects


def view_of(series: Series, steps: Ints, moves: Floats = NO_MOVES) -> View:
    """`steps` is (series, steps), and `moves` holds the effects' moves at those steps."""
    view = View(
        series_inputs=np.empty((len(steps), SERIES_INPUTS), np.float32),
        step_inputs=np.empty((*steps.shape, STEP_INPUTS), np.float32),
        anchors=np.empty(steps.shape),
        scales=np.empty(steps.shape),
    )
    fill_view(series, steps, moves, view)
    return view
