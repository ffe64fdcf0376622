"""Neural network autoregression (Hyndman and Athanasopoulos, Forecasting: Principles and Practice)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged, offsets_of, positions
from lagwise.errors import InputError, number_between, one_of, whole_number
from lagwise.kernels.neural import nnar as layout
from lagwise.kernels.neural.nnar import fit_networks, replay_networks, simulate_networks
from lagwise.kernels.neural.nnar_order import choose_orders
from lagwise.kernels.runtime.lanes import WIDTH
from lagwise.models.contract import Model, Refusals, Replay, too_short
from lagwise.models.distributions import Distribution, Simulated, shocks
from lagwise.models.estimates import Estimates, texts_by_code
from lagwise.models.fit import Fit
from lagwise.models.layout import Rows
from lagwise.models.regressors import regressor_notes

MIN_EXAMPLES = 8
MAX_AUTOMATIC_SIZE = 8
MAX_LAGS = MAX_SIZE = MAX_REPEATS = 1000
MAX_WEIGHTS = 20_000


@dataclass(frozen=True, repr=False)
class NNAR(Model):
    """An average of small neural networks that predict each value from the ones before it.

    Settings left out are chosen for each series. `size` counts hidden units, `decay` is the penalty on squared
    weights, and `repeats` networks (rounded up to a multiple of eight) are trained from starts drawn with `seed`.
    """

    lags: int | None = None
    seasonal_lags: int | None = None
    size: int | None = None
    season: int | None = None
    difference: bool | None = None
    decay: float | None = None
    repeats: int = 16
    seed: int = 0

    @property
    def takes_regressors(self) -> bool:
        return True

    @property
    def _groups(self) -> int:
        return -(-self.repeats // WIDTH)

    def _check(self) -> None:
        for name, least, most in (("lags", 1, MAX_LAGS), ("seasonal_lags", 0, MAX_LAGS), ("size", 1, MAX_SIZE)):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), least, most)
        if self.decay is not None:
            number_between("decay", self.decay, 0, 1e6)
        one_of("difference", self.difference, None, True, False)
        whole_number("repeats", self.repeats, 1, MAX_REPEATS)
        whole_number("seed", self.seed, 0)

    def _refuse(self, batch: Batch) -> Refusals:
        reach = np.maximum(self.lags or 1, (self.seasonal_lags or 0) * batch.seasons * (batch.seasons > 1))
        cure = "use fewer lags" if self.lags or self.seasonal_lags else "use Naive(), which needs one"
        return too_short(self, batch, reach + 1 + MIN_EXAMPLES, cure)

    def _estimate(self, batch: Batch) -> Estimates:
        headers = self._headers(batch)
        weights = _weight_counts(headers[:, layout.SIZE], headers[:, layout.INPUTS])
        if weights.max() > MAX_WEIGHTS:
            raise InputError(
                f"{self!r} would have {weights.max():,} weights in a network, and the limit is {MAX_WEIGHTS:,}. "
                "Use fewer lags or regressors, or a smaller size."
            )
        columns = headers[:, layout.COLUMNS].astype(np.int64)
        offsets = offsets_of(self._row_lengths(columns, weights))
        rows = Ragged(np.zeros(offsets[-1]), offsets)
        rows.values[positions(offsets[:-1], np.full(len(batch), layout.HEADER))] = headers.ravel()
        starts = np.random.default_rng(self.seed).uniform(-1, 1, (weights.max() * self._groups, WIDTH))
        fit_networks(batch.values, batch.offsets, batch.regressors, rows.values, rows.offsets, starts)
        regressor_scales = layout.SCALE + layout.PER_COLUMN * np.arange(1, len(batch.regressor_names) + 1)
        scales = rows.values[offsets[:-1, None] + regressor_scales]
        notes = regressor_notes(batch, np.where(scales > 0, scales, np.nan))
        failed = np.isnan(rows.column(layout.DEVIATION))
        notes[failed] = (
            f"{self!r} has too few examples to learn from, because of the gaps. Fill them, or use difference=False."
        )
        return Estimates.of(rows, _labels(headers), notes, failed)

    def _row_lengths(self, columns: Ints, weights: Ints) -> Ints:
        return layout.HEADER + layout.PER_COLUMN * columns + weights * self._groups * WIDTH

    def _check_rows(self, rows: Rows) -> None:
        lags = rows.whole(layout.LAGS, "number of lags", 1, MAX_WEIGHTS)
        seasonal = rows.whole(layout.SEASONAL_LAGS, "number of seasonal lags", 0, MAX_LAGS)
        seasons = rows.whole(layout.SEASON, "season", 1, rows.seasons)
        differenced = rows.whole(layout.DIFFERENCED, "flag of differencing", 0, 1)
        columns, inputs = _columns_and_inputs(lags, seasonal, seasons, differenced, rows.regressors)
        rows.whole(layout.COLUMNS, "number of columns", columns, columns)
        rows.whole(layout.INPUTS, "number of inputs", inputs, inputs)
        rows.whole(layout.GROUPS, "number of networks", self._groups, self._groups)
        sizes = rows.whole(layout.SIZE, "size", 1, MAX_SIZE)
        rows.require_length(self._row_lengths(columns, _weight_counts(sizes, inputs)))

    def _headers(self, batch: Batch) -> Floats:
        """Each series' shape of network."""
        seasons = batch.seasons
        difference = -1 if self.difference is None else int(self.difference)
        lags, differenced = choose_orders(batch.values, batch.offsets, seasons, difference)
        lags = lags if self.lags is None else np.full(len(batch), self.lags)
        has_room = batch.observed > seasons + np.maximum(seasons // 2, MIN_EXAMPLES)
        seasonal = (seasons > 1) * (has_room.astype(np.int64) if self.seasonal_lags is None else self.seasonal_lags)
        columns, inputs = _columns_and_inputs(lags, seasonal, seasons, differenced, len(batch.regressor_names))
        headers = np.zeros((len(batch), layout.HEADER))
        for field, value in (
            (layout.LAGS, lags),
            (layout.SEASONAL_LAGS, seasonal),
            (layout.SEASON, seasons),
            (layout.DIFFERENCED, differenced),
            (layout.COLUMNS, columns),
            (layout.INPUTS, inputs),
            (layout.SIZE, self.size or np.clip(inputs // 2, 2, MAX_AUTOMATIC_SIZE)),
            (layout.GROUPS, self._groups),
            (layout.DECAY, np.nan if self.decay is None else self.decay),
        ):
            headers[:, field] = value
        return headers

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        draw = partial(_paths, estimates.parameters, batch, future)
        calm = np.zeros((future.horizon, self._groups * WIDTH))
        return Simulated(_run(estimates.parameters, batch, future, calm, -1).mean(axis=2), draw)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        rows = estimates.parameters
        fitted = replay_networks(batch.values, batch.offsets, batch.regressors, rows.values, rows.offsets)
        return Replay(fitted, batch.values - fitted)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "NNARFit":
        return NNARFit(self, estimates, batch, index)


def _columns_and_inputs(
    lags: Ints, seasonal: Ints, seasons: Ints, differenced: Ints, regressors: int
) -> tuple[Ints, Ints]:
    columns = 1 + regressors * (1 + differenced)
    return columns, lags + np.maximum(seasonal - lags // seasons, 0) + columns


def _weight_counts(sizes: np.ndarray, inputs: np.ndarray) -> Ints:
    """Of one network."""
    return (sizes * (inputs + 1) + 1).astype(np.int64)


def _paths(rows: Ragged, batch: Batch, future: Future, series: Ints, paths: int, seed: int) -> Floats:
    draws = np.ascontiguousarray(shocks(paths + (-paths) % WIDTH, future.horizon, seed).T)
    drawn = _run(rows.take(series), batch.take(series), future.take(series), draws, seed % 2**32)
    return drawn[:, :, :paths].transpose(0, 2, 1)


def explained_shares(estimates: Estimates) -> Floats:
    """How much of each fitted series' variance the networks predict in held-out examples."""
    deviation, scale = estimates.parameters.column(layout.DEVIATION), estimates.parameters.column(layout.SCALE)
    return 1 - np.divide(deviation, scale, np.ones(len(scale)), where=deviation < scale) ** 2


def _run(rows: Ragged, batch: Batch, future: Future, draws: Floats, seed: int) -> Floats:
    data = batch.values, batch.offsets, batch.regressors, future.regressors
    return simulate_networks(*data, rows.values, rows.offsets, draws, seed)


def _labels(headers: Floats) -> np.ndarray:
    shown = [layout.LAGS, layout.SEASONAL_LAGS, layout.SIZE, layout.SEASON, layout.DIFFERENCED]

    def describe(shape: tuple[float, ...]) -> str:
        lags, seasonal, size, season, differenced = map(int, shape)
        name = f"NNAR({lags},{seasonal},{size})[{season}]" if seasonal else f"NNAR({lags},{size})"
        return f"{name} on changes" if differenced else name

    return texts_by_code(np.rec.fromarrays(headers[:, shown].T), describe)


class NNARFit(Fit):
    @property
    def params(self) -> dict[str, float]:
        places = {
            "lags": layout.LAGS,
            "seasonal_lags": layout.SEASONAL_LAGS,
            "size": layout.SIZE,
            "decay": layout.DECAY,
            "sigma": layout.DEVIATION,
        }
        return {name: float(self.row[place]) for name, place in places.items()}

    def explain(self) -> str:
        lags, seasonal, size = (int(self.params[name]) for name in ("lags", "seasonal_lags", "size"))
        noun = "change" if self.row[layout.DIFFERENCED] else "value"
        inputs = [f"the {lags} before it" if lags > 1 else "the one before it"]
        if seasonal:
            inputs.append(f"the same period in the last {f'{seasonal} cycles' if seasonal > 1 else 'cycle'}")
        if self.batch.regressor_names:
            inputs.append("the regressors")
        return (
            f"An average of {int(self.row[layout.GROUPS]) * WIDTH} neural networks, with {size} hidden "
            f"unit{'s' if size > 1 else ''} each, predicts each {noun} from {' and '.join(inputs)}."
        )
