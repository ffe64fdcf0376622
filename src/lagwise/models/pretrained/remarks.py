"""Notes on the judgements behind a forecast. The wording follows what the network does, and never steers it."""

import numpy as np

from lagwise.arrays import Floats, Texts
from lagwise.data.batch import Batch, Future
from lagwise.data.wording import counted
from lagwise.kernels.pretrained.design import MARGIN
from lagwise.kernels.pretrained.oddities import Oddities, find_oddities
from lagwise.kernels.pretrained.view import Series
from lagwise.models.estimates import join_notes, texts
from lagwise.models.pretrained.network import consult
from lagwise.models.pretrained.series import some_of

_LOOKED_AHEAD = 14  # steps, whose mean says whether the network expects a zero or a spike to last
_FEW_VALUES = 3


def remarks_on(series: Series, batch: Batch, future: Future | None) -> Texts:
    count = len(batch)
    found = Oddities(
        silence=np.empty(count, np.int64),
        outage=np.empty(count, np.int64),
        wild_end=np.empty(count, np.bool_),
        launched=np.empty(count, np.bool_),
        season_once=np.empty(count, np.bool_),
        usual=np.empty(count),
    )
    find_oddities(series, batch.regressors, found)
    notes = _on_the_end(series, batch, found)
    for flags, note in (
        (found.outage > 0, "An earlier run of zeros looks like a stock-out or a closure, and counts for little."),
        (found.launched, "The zeros before the first sale are left out."),
        (found.season_once, "The season has been seen only once, so the forecast repeats it with caution."),
        (batch.observed <= _FEW_VALUES, "Three values or fewer: the limits say little."),
    ):
        if flags.any():
            notes = join_notes(notes, np.where(flags, note, texts(count)))
    if future is not None and batch.regressor_names:
        notes = join_notes(notes, _on_the_regressors(batch, future.regressors))
    return notes


def _on_the_end(series: Series, batch: Batch, found: Oddities) -> Texts:
    notes = texts(len(batch))
    wild = found.wild_end & (not batch.regressor_names)  # a regressor may explain it
    if not len(odd := np.flatnonzero((found.silence > 0) | wild)):
        return notes
    steps = np.maximum(series.shorts[odd, None] * 2 // 7, 1) * np.arange(_LOOKED_AHEAD, 2 * _LOOKED_AHEAD)
    steps[series.shorts[odd] == 1] = np.arange(1, _LOOKED_AHEAD + 1)
    undated = some_of(series, odd)._replace(date_rows=np.full(len(odd), -1))
    levels = np.maximum(consult(undated, steps).means, 0).mean(axis=1)
    lasts = batch.values[batch.offsets[1:] - 1 - batch.trailing_gaps()]
    for i, level in zip(odd.tolist(), levels.tolist()):
        if found.silence[i]:
            notes[i] = (
                f"The last {counted(int(found.silence[i]), 'value')} are zero. {_verdict(level / found.usual[i])}"
            )
        elif abs(level - lasts[i]) > abs(level - found.usual[i]):
            notes[i] = f"The last value, {lasts[i]:g}, is discounted as a spike unless it lasts."
    return notes


def _verdict(share: float) -> str:
    if share > 0.6:
        return "That looks like a stock-out, so the forecast expects sales to return."
    if share < 0.2:
        return "The product seems to have ended, so the forecast stays near zero."
    return "That may be a stock-out or the product's end, so the forecast lies between the two."


def _on_the_regressors(batch: Batch, future: Floats) -> Texts:
    notes = texts(len(batch))
    seen = np.where(np.isnan(batch.values)[:, None], np.nan, batch.regressors)
    lows, highs = batch.reduce(np.fmin, seen), batch.reduce(np.fmax, seen)
    margins = MARGIN * (highs - lows)
    outside = (future.min(axis=1) < lows - margins) | (future.max(axis=1) > highs + margins)
    for i, j in np.argwhere(outside).tolist():
        name, low, high = batch.regressor_names[j], lows[i, j], highs[i, j]
        if low == high:
            note = f"{name} never changed in the history, so no effect is forecast."
        else:
            note = (
                f"{name} goes far outside its past range, {low:g} to {high:g}, so its effect is held near that range."
            )
        notes[i] = f"{notes[i]} {note}".lstrip()
    return notes
