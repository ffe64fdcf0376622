"""A linear model plus a network on its residuals (Zhang 2003, Neurocomputing 50).

The parts of the estimates are the linear model's and the network's; the network's are marked as failed where it
has no share. A parameter row is the network's share and the gain that validation found.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch, Future
from lagwise.errors import InputError, one_of
from lagwise.models.arima.spec import AutoARIMA
from lagwise.models.compose.composite import Composite, Fitter, part_fit
from lagwise.models.contract import Model, Refusals, Replay
from lagwise.models.distributions import Distribution, Mapped
from lagwise.models.estimates import Estimates, texts
from lagwise.models.fit import Fit
from lagwise.models.layout import Rows
from lagwise.models.neural.nnar import NNAR, explained_shares

SHARE, GAIN, WIDTH = range(3)
MIN_VALIDATED = 24  # residuals
EVIDENCE = 1.645  # standard errors: a one-sided test at 5%


@dataclass(frozen=True, repr=False)
class Hybrid(Composite):
    """A linear model, plus a small neural network that forecasts that model's errors.

    With `shrink`, the network counts only as far as it helped on residuals that it was not trained on.
    `lags`, `size` and `decay` are the network's, as in NNAR.
    """

    linear: Model = AutoARIMA(criterion="bic", average=3)  # sparing, so that it passes no chance pattern on
    seed: int = 0
    shrink: bool = True
    lags: int = 4
    size: int = 4
    decay: float | None = None

    @property
    def takes_regressors(self) -> bool:
        return self.linear.takes_regressors

    @property
    def network(self) -> NNAR:
        return NNAR(
            lags=self.lags,
            seasonal_lags=0,
            size=self.size,
            season=1,
            difference=False,
            decay=self.decay,
            seed=self.seed,
        )

    @property
    def parts(self) -> dict[str, Model]:
        return {"linear": self.linear, "network": self.network}

    def inner_batch(self, name: str, estimates: Estimates, batch: Batch) -> Batch:
        return batch if name == "linear" else _residuals(batch, self.linear.replay(estimates.parts[0], batch))

    def _check(self) -> None:
        if not isinstance(self.linear, Model) or self.linear.joint:
            raise InputError(
                f"linear must be a model of single series, such as ARIMA(order=(2, 0, 0)), but it is {self.linear!r}."
            )
        one_of("shrink", self.shrink, True, False)
        _ = self.network  # checks the other settings

    def _refuse(self, batch: Batch) -> Refusals:
        return self.linear.screen(batch)[2]

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(WIDTH)

    def _regressors_of(self, part: str, rows: Rows) -> int:
        return rows.regressors if part == "linear" else 0

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        linear = fitter.fit("linear", batch)
        residuals = _residuals(batch, self.linear.replay(linear, batch))
        shares, gains = self._validate(residuals) if self.shrink else (np.ones(len(batch)), np.zeros(len(batch)))
        used = np.flatnonzero(shares)
        network = fitter.fit("network", residuals.take(used), used).spread(used, len(batch))
        shares[network.failed] = 0.0
        notes = texts(len(batch))
        notes[used[network.failed[used] & ~linear.failed[used]]] = (
            f"There are too few residuals for a network on {self.lags} lags, so this is the linear model alone."
        )
        labels = np.where(network.failed, linear.labels, linear.labels + " + " + network.labels)
        rows = np.column_stack([shares, gains])
        return Estimates.of(rows, labels, linear.notes, linear.failed, (linear, network)).noting(notes)

    def _validate(self, residuals: Batch) -> tuple[Floats, Floats]:
        """Each series' share for the network, and how far the network cut the squared error of later residuals.

        The third and fourth quarters are each predicted by a network trained on all before them. The share is the
        least-squares slope of those residuals on the predictions, less EVIDENCE robust standard errors.
        """
        shares, gains = np.zeros(len(residuals)), np.zeros(len(residuals))
        tested = np.flatnonzero(residuals.observed >= MIN_VALIDATED)
        if not len(tested):
            return shares, gains
        skip = residuals.leading_gaps()[tested]
        batch = residuals.windows(tested, skip, residuals.lengths[tested] - skip)
        every, predicted = np.arange(len(batch)), np.full(len(batch.values), np.nan)
        places = np.arange(len(batch.values)) - np.repeat(batch.offsets[:-1], batch.lengths)
        network = replace(self.network, repeats=8)
        for seen in (batch.lengths // 2, 3 * batch.lengths // 4):
            estimates = network.estimate(batch.windows(every, np.zeros_like(every), seen))
            later = places >= np.repeat(seen, batch.lengths)
            predicted[later] = network.replay(estimates, batch).fitted[later]
        shares[tested], gains[tested] = _shares_and_gains(batch, predicted)
        return shares, gains

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        """The linear model's distribution, moved by the network's forecast.

        Only the first step is narrowed, since that is where the network's gain has been measured.
        """
        linear, network = estimates.parts
        inner, used = self.linear.predict(linear, batch, future), np.flatnonzero(~network.failed)
        if not len(used):
            return inner
        chosen, network, shares = batch.take(used), network.take(used), estimates.parameters.column(SHARE)[used]
        residuals = _residuals(chosen, self.linear.replay(linear.take(used), chosen))
        ahead = self.network.predict(network, residuals, Future.blank(len(used), future.horizon)).point
        shift, narrowing = np.zeros_like(inner.point), np.zeros_like(inner.point)
        shift[used] = shares[:, None] * np.nan_to_num(ahead)
        up_to_date = ~np.isnan(residuals.values[residuals.offsets[1:] - 1])
        narrowing[used, 0] = 1 - np.sqrt(1 - up_to_date * shares * (2 - shares) * explained_shares(network))
        return Mapped(inner.point + shift, inner, partial(_narrowed, inner.point, narrowing, shift))

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        fitted = np.add(*self.contributions(estimates, batch))
        return Replay(fitted, batch.values - fitted)

    def contributions(self, estimates: Estimates, batch: Batch) -> tuple[Floats, Floats]:
        """The one-step predictions of the linear model, and what the network adds to them."""
        linear = self.linear.replay(estimates.parts[0], batch)
        network = self.network.replay(estimates.parts[1], _residuals(batch, linear)).fitted
        return linear.fitted, np.repeat(estimates.parameters.column(SHARE), batch.lengths) * np.nan_to_num(network)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "HybridFit":
        return HybridFit(self, estimates, batch, index)


def _narrowed(centre: Floats, narrowing: Floats, shift: Floats, values: Floats) -> Floats:
    return values - narrowing * (values - centre) + shift


def _residuals(batch: Batch, replay: Replay) -> Batch:
    return batch.without_regressors().with_values(batch.values - replay.fitted)


def _shares_and_gains(batch: Batch, predicted: Floats) -> tuple[Floats, Floats]:
    def total(values: Floats) -> Floats:
        return batch.reduce(np.add, values)

    peak = np.repeat(batch.reduce(np.fmax, np.abs(batch.values)), batch.lengths)
    scored = ~np.isnan(batch.values + predicted) & (peak > 0)
    actual, predicted = (np.divide(a, peak, np.zeros(len(peak)), where=scored) for a in (batch.values, predicted))
    squares = total(predicted**2) + 1e-30
    slope = total(actual * predicted) / squares
    misses = actual - np.repeat(slope, batch.lengths) * predicted
    standard_error = np.sqrt(total((predicted * misses) ** 2)) / squares
    gains = total(actual**2 - (actual - predicted) ** 2) / (total(actual**2) + 1e-30)
    return np.where(gains > 0, np.clip(slope - EVIDENCE * standard_error, 0, 1), 0.0), gains


class HybridFit(Fit):
    model: Hybrid

    @cached_property
    def linear(self) -> Fit:
        """The linear model's own fit."""
        return part_fit(self, "linear")

    @property
    def network(self) -> Fit | None:
        """The network's fit to the linear residuals, or None if it has no share."""
        return None if self.estimates.parts[1].failed[0] else part_fit(self, "network")

    @property
    def season(self) -> int:
        return self.linear.season

    @property
    def share(self) -> float:
        """The weight on the network's forecast, from 0 to 1."""
        return float(self.row[SHARE])

    @property
    def params(self) -> dict[str, float]:
        return self.linear.params | {"network_share": self.share}

    @property
    def components(self) -> dict[str, Floats]:
        return dict(zip(("linear", "network"), self.model.contributions(self.estimates, self.batch)))

    def forecast_parts(self, horizon: int, X: object = None) -> dict[str, Floats]:
        """The point forecast as the sum of `linear` and `network`."""
        linear = self.linear.forecast(horizon, X).point
        return {"linear": linear, "network": self.forecast(horizon, X).point - linear}

    def explain(self) -> str:
        if not self.share:
            return f"{self.linear.explain()} A neural network on its errors showed no clear gain, so it has no share."
        return f"{self.linear.explain()} A neural network forecasts its errors, and {self.share:.0%} of that is added."

    def _details(self) -> list[str]:
        lines = [f"Linear part: {self.linear.name}", *self.linear._details()]
        if network := self.network:
            lines += ["", f"Network on its residuals: {network.name}, share {self.share:.2f}", *network._details()]
        if self.row[GAIN]:
            lines += ["", f"On later residuals the network changed the squared error by {-self.row[GAIN]:+.1%}."]
        return lines
