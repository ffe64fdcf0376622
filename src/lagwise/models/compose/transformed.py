"""Any model on a log or Box-Cox scale."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch, Future
from lagwise.errors import number_between
from lagwise.models.compose.composite import Fitter, Wrapper, WrapperFit, wrapped
from lagwise.models.contract import Refusals, Replay, not_positive
from lagwise.models.distributions import Distribution, Mapped
from lagwise.models.estimates import Estimates, texts_by_code
from lagwise.models.layout import Rows
from lagwise.stats.transforms import box_cox, guerrero_lambdas, inverse_box_cox

LAMBDA, WIDTH = range(2)  # the parameter row


@dataclass(frozen=True, repr=False)
class BoxCox(Wrapper):
    """A model of (y^lam - 1) / lam, forecast on the original scale.

    Without `lam`, Guerrero's method chooses it from 0 to 2 (below 0, limits would be unbounded).
    The point is the median, or the mean with `bias_adjust`.
    """

    lam: float | None = None
    bias_adjust: bool = False

    def _check(self) -> None:
        super()._check()
        if self.lam is not None:
            number_between("lam", self.lam, -5, 5)

    @property
    def needs_season(self) -> bool:
        return self.lam is None

    def _refuse(self, batch: Batch) -> Refusals:
        refusals = not_positive("A log or Box-Cox transform", batch, "Add a constant first, or leave out the transform")
        if self.lam is not None and self.lam > 0:
            least = batch.reduce(np.fmin)
            return {i: reason for i, reason in refusals.items() if least[i] < 0}
        return refusals

    def inner_batch(self, name: str, estimates: Estimates, batch: Batch) -> Batch:
        return _transformed(batch, estimates.parameters.values)

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(WIDTH)
        rows.number(LAMBDA, "lambda", -5, 5)

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        if fitter.kept is not None:
            lams = fitter.kept.parameters.values
        else:
            lams = guerrero_lambdas(batch, 0.0, 2.0) if self.lam is None else np.full(len(batch), float(self.lam))
        scales = texts_by_code(lams.round(2), lambda lam: f" on Box-Cox {lam:g}" if lam else " on logs")
        return wrapped(fitter.fit("model", _transformed(batch, lams)), lams[:, None], scales)

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        inner, lams = super()._predict(estimates, batch, future), estimates.parameters.matrix()
        point = inverse_box_cox(inner.point, lams)
        if self.bias_adjust:  # to second order, as in Hyndman and Athanasopoulos, section 5.6
            spread = inner.spread()
            room = np.maximum(1 + lams * inner.point, np.abs(lams) * spread + 1e-300)  # nearer zero, that order fails
            point = point * (1 + (1 - lams) / 2 * (spread / room) ** 2)
        return Mapped(point, inner, partial(inverse_box_cox, lam=lams))

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        fitted, innovations = super()._replay(estimates, batch)
        return Replay(inverse_box_cox(fitted, np.repeat(estimates.parameters.values, batch.lengths)), innovations)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "TransformedFit":
        return TransformedFit(self, estimates, batch, index)


@dataclass(frozen=True, repr=False)
class Log(BoxCox):
    """A model of the logarithms, forecast on the original scale. The point is the median unless `bias_adjust`."""

    lam: float | None = 0.0

    def _check(self) -> None:
        super()._check()
        number_between("lam of a Log", self.lam, 0, 0)


def _transformed(batch: Batch, lams: Floats) -> Batch:
    return batch.with_values(box_cox(batch.values, np.repeat(lams, batch.lengths)))


class TransformedFit(WrapperFit):
    """Parameters, components and the likelihood are on the transformed scale, without a Jacobian, as in R."""

    @property
    def lam(self) -> float:
        return float(self.row[LAMBDA])

    @property
    def params(self) -> dict[str, float]:
        return self.inner.params | ({} if isinstance(self.model, Log) else {"lambda": self.lam})

    def _restored(self, values: Floats) -> Floats:
        return inverse_box_cox(values, self.lam)

    def explain(self) -> str:
        scale = (
            "a Box-Cox scale, which evens out the swings" if self.lam else "logarithms, so that effects are percentages"
        )
        return f"{self.inner.explain()} It works on {scale}."
