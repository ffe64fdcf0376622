"""SES, Holt and Holt-Winters in the textbook parameters."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from lagwise.data.batch import Batch
from lagwise.data.ragged import Ragged
from lagwise.errors import InputError, one_of
from lagwise.kernels.smoothing.ets_filter import ADDITIVE, NONE, WINTERS, Form
from lagwise.kernels.smoothing.ets_layout import TEXTBOOK_BETA, TEXTBOOK_EXTRAS, TEXTBOOK_GAMMA
from lagwise.kernels.smoothing.holt_winters import fit_holt_winters
from lagwise.models.contract import Refusals, not_positive, seasonless, too_short
from lagwise.models.estimates import Estimates, texts_by_code
from lagwise.models.layout import Rows
from lagwise.models.smoothing.ets import SmoothingFamily, check_models, check_settings, settings_of
from lagwise.models.smoothing.fit import ETSFit


@dataclass(frozen=True, repr=False)
class Textbook(SmoothingFamily):
    """The starting values are those at the end of the first value (SES), the second (Holt) or the first season."""

    _: KW_ONLY
    loss: Literal["squared", "absolute"] = "squared"
    initial_level: float | None = None

    @property
    def _form(self) -> Form:
        return Form(ADDITIVE, NONE, 0, NONE)

    def _check(self) -> None:
        one_of("loss", self.loss, "squared", "absolute")
        check_settings(self, self._form)

    def _refuse(self, batch: Batch) -> Refusals:
        form = self._form
        if not form.seasonal:
            return too_short(self, batch, 2 + form.trend)
        refusals = too_short(self, batch, 2 * batch.seasons, "use Holt(), since this is under two seasons")
        if form.seasonal == WINTERS:
            refusals |= not_positive("A multiplicative season", batch, 'Use seasonal="additive"')
        return refusals | seasonless(self, batch)

    def _check_rows(self, rows: Rows) -> None:
        check_models(rows, np.array([self._form])).require_length(TEXTBOOK_EXTRAS)

    def _estimate(self, batch: Batch) -> Estimates:
        form, absent = self._form, {"beta": 0.0, "gamma": 0.0, "phi": 1.0, "initial_slope": 0.0}
        given = [getattr(self, name) if present else absent[name] for name, present in settings_of(form).items()]
        fixed = np.array([*given, *(getattr(self, "initial_seasons", None) or ())], float)
        rows = Ragged(
            *fit_holt_winters(batch.values, batch.offsets, batch.seasons, form, fixed, self.loss == "absolute")
        )
        name = type(self).__name__
        if form.damped:
            name += " damped"
        if form.seasonal == WINTERS:
            name += " multiplicative"
        return Estimates.of(rows, texts_by_code(batch.seasons, lambda m: f"{name}[{m}]" if form.seasonal else name))

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "TextbookFit":
        return TextbookFit(self, estimates, batch, index)


@dataclass(frozen=True, repr=False)
class SES(Textbook):
    """Simple exponential smoothing: a level that moves towards each new value by the share alpha.

    A parameter that is left out is fitted by least squared error, or with `loss="absolute"` by least absolute error.
    """

    alpha: float | None = None


@dataclass(frozen=True, repr=False)
class Holt(Textbook):
    """Holt's linear trend: a level, and a slope that moves towards each change in level by the share beta.

    With `damped=True` the slope fades by phi a step. A parameter that is left out is fitted.
    """

    alpha: float | None = None
    beta: float | None = None
    _: KW_ONLY
    damped: bool = False
    phi: float | None = None
    initial_slope: float | None = None

    @property
    def _form(self) -> Form:
        return Form(ADDITIVE, ADDITIVE, int(self.damped or self.phi is not None), NONE)


@dataclass(frozen=True, repr=False)
class HoltWinters(Textbook):
    """Holt-Winters: a level, a slope and a season, which is updated from the new level by the share gamma.

    `seasonal` is "additive" or "multiplicative". A parameter that is left out is fitted.
    """

    season: int | None = None
    seasonal: Literal["additive", "multiplicative"] = "additive"
    _: KW_ONLY
    alpha: float | None = None
    beta: float | None = None
    gamma: float | None = None
    trend: bool = True
    damped: bool = False
    phi: float | None = None
    initial_slope: float | None = None
    initial_seasons: tuple[float, ...] | None = None

    @property
    def _form(self) -> Form:
        seasonal = WINTERS if self.seasonal == "multiplicative" else ADDITIVE
        return Form(ADDITIVE, int(bool(self.trend)), int(self.damped or self.phi is not None), seasonal)

    def _check(self) -> None:
        one_of("seasonal", self.seasonal, "additive", "multiplicative")
        if self._form.damped and not self.trend:
            raise InputError("Damping needs a trend. Leave out trend=False, or damped and phi.")
        super()._check()


class TextbookFit(ETSFit):
    @property
    def params(self) -> dict[str, float]:
        params, extras = super().params, self.row[-TEXTBOOK_EXTRAS:].tolist()
        textbook = {"beta": extras[TEXTBOOK_BETA], "gamma": extras[TEXTBOOK_GAMMA]}
        return {name: textbook.get(name, value) for name, value in params.items()}

    @property
    def members(self) -> dict[str, float]:
        return {self.name: 1.0}

    @property
    def sse(self) -> float:
        """The sum of squared one-step errors."""
        return float(np.nansum(self.residuals**2))
