"""The specs ETS and AutoETS."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.errors import InputError, number_between, one_of
from lagwise.kernels.numerics.selection import CRITERIA, FIRST_MODEL, MODELS
from lagwise.kernels.runtime.lanes import WIDTH
from lagwise.kernels.smoothing.ets_filter import ADDITIVE, COMMON, MULTIPLICATIVE, WINTERS, Form
from lagwise.kernels.smoothing.ets_layout import ESTIMATED, FIRST_REGRESSOR, FORM, SEASONAL, SKIP
from lagwise.kernels.smoothing.ets_run import simulate_ets
from lagwise.models.contract import Model, OneStep, Refusals, Replay, brevity_notes, not_positive, seasonless, too_short
from lagwise.models.distributions import Bell, Distribution, Simulated, normal_where_known, shocks_by_step
from lagwise.models.estimates import Estimates, texts_by_code
from lagwise.models.layout import LARGEST_WHOLE, Rows
from lagwise.models.regressors import regressor_notes
from lagwise.models.smoothing.forms import form_label, parse_form, run, settings_of

if TYPE_CHECKING:
    from lagwise.kernels.smoothing.ets import Settings
    from lagwise.models.smoothing.fit import ETSFit

# The centre and spread of AutoETS's priors on alpha, beta / alpha, gamma / (1 - alpha) and phi.
PRIOR = np.array([0.6, 0.3, 0.03, 0.3, 0.2, 0.35, 0.95, 0.05])
SEASON_SHRINKAGE = 1.5
FORMS_AVERAGED = 5
_FORM_SHAPE = (WINTERS + 1,) * FORM


# Multiplicative trends explode, and an additive error with a multiplicative season has infinite variance.
STABLE_FORMS = np.array(
    [parse_form(e + t + s) for s, t, e in product("NAM", ("N", "A", "Ad"), "AM") if (e, s) != ("A", "M")]
)


def check_settings(model: Model, form: Form) -> None:
    for name, present in (settings_of(form) | {"initial_seasons": bool(form.seasonal)}).items():
        if (given := getattr(model, name, None)) is None:
            continue
        if not present:
            raise InputError(f"{form_label(*form)} has no {name}. Leave it out, or choose a form that has one.")
        if name == "initial_seasons" and np.shape(given) != model.seasonal_cycles:
            raise InputError("initial_seasons needs season=, and one value for each period of that season.")
        for value in given if name == "initial_seasons" else (given,):
            number_between(name, value, *((-1e300, 1e300) if name.startswith("initial") else (0, 1)))


def check_models(rows: Rows, forms: Ints) -> Rows:
    """Each model of a row must have one of these forms. Returns what follows the models."""

    def check(models: Rows) -> Ints:
        form = [models.whole(place, "form", 0, WINTERS) for place in range(FORM)]
        models.require(np.isin(_form_codes(form), _form_codes(forms.T)), "form")
        seasonal = form[SEASONAL] > 0
        models.require(~seasonal | (models.seasons > 1), "season")
        models.number(ESTIMATED, "count of estimates", 0, LARGEST_WHOLE)
        models.whole(SKIP, "number of start-up values", 0, np.maximum(models.seasons, 2))
        return FIRST_REGRESSOR + models.regressors + seasonal * models.seasons

    return rows.after_models(check)


def _form_codes(fields: Any) -> Ints:
    """One number for each form, from its (FORM, forms) fields."""
    return np.asarray(np.ravel_multi_index(tuple(fields), _FORM_SHAPE))


@dataclass(frozen=True, repr=False)
class SmoothingFamily(Model):
    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        return Bell(*run(estimates, batch, future)[0])

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        return Replay(*run(estimates, batch, Future.blank(len(batch), 0))[1][:2])

    def _one_step(self, estimates: Estimates, batch: Batch, owners: Ints, slots: Ints) -> OneStep:
        fitted, *_, deviation = run(estimates, batch, Future.blank(len(batch), 0))[1][:, slots]
        return normal_where_known(fitted, np.where(np.isnan(batch.values[slots - 1]), np.nan, deviation))

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "ETSFit":
        from lagwise.models.smoothing.fit import ETSFit

        return ETSFit(self, estimates, batch, index)


def _estimate(model: Model, batch: Batch, settings: "Settings") -> Estimates:
    from lagwise.kernels.smoothing.ets import fit_ets

    rows = Ragged(*fit_ets(batch.values, batch.offsets, batch.regressors, batch.seasons, settings))
    return _labelled(model, batch, rows)


def _labelled(model: Model, batch: Batch, rows: Ragged) -> Estimates:
    failed = rows.column(MODELS) == 0
    places = np.r_[:FORM, FIRST_REGRESSOR : FIRST_REGRESSOR + len(batch.regressor_names)]
    heaviest = rows.values.take(rows.offsets[:-1, None] + FIRST_MODEL + places, mode="clip")
    heaviest[failed] = 0
    codes = _form_codes(heaviest[:, :FORM].astype(np.int64).T)
    labels = texts_by_code(codes, lambda code: form_label(*map(int, np.unravel_index(code, _FORM_SHAPE))))
    notes = regressor_notes(batch, heaviest[:, FORM:])
    labels[failed], notes[failed] = "", f"{model!r} has no finite fit to this series. Use AutoETS() with all its forms."
    return Estimates.of(rows, labels, notes, failed)


@dataclass(frozen=True, repr=False)
class ETS(SmoothingFamily):
    """One of the 30 exponential smoothing state-space forms, by maximum likelihood.

    `form` gives error, trend and season, as in "MAdM". A parameter or initial state that is left out is estimated.
    beta and gamma multiply the error, as in R. `initial_seasons` starts with the first value's.
    """

    form: str = "ANN"
    season: int | None = None
    alpha: float | None = None
    beta: float | None = None
    gamma: float | None = None
    phi: float | None = None
    initial_level: float | None = None
    initial_slope: float | None = None
    initial_seasons: tuple[float, ...] | None = None

    @property
    def takes_regressors(self) -> bool:
        return True

    @property
    def needs_season(self) -> bool:
        return bool(parse_form(self.form).seasonal)

    def _check(self) -> None:
        check_settings(self, parse_form(self.form))

    def _refuse(self, batch: Batch) -> Refusals:
        form = parse_form(self.form)
        estimated = sum(present and getattr(self, name) is None for name, present in settings_of(form).items())
        seasons = (batch.seasons - 1) * (self.needs_season and self.initial_seasons is None)
        needed = estimated + len(batch.regressor_names) + seasons + 1
        refusals = too_short(self, batch, needed, "use AutoETS(), which adapts to short series")
        if MULTIPLICATIVE in (form.error, form.trend, form.seasonal):
            refusals |= not_positive(form_label(*form), batch, "Use an additive form, or AutoETS()")
        return refusals | seasonless(self, batch) if form.seasonal else refusals

    def _check_rows(self, rows: Rows) -> None:
        check_models(rows, np.array([parse_form(self.form)])).require_length(0)

    def _estimate(self, batch: Batch) -> Estimates:
        from lagwise.kernels.smoothing.ets import STARTS, Settings

        form = parse_form(self.form)
        fixed = np.array([*(getattr(self, name) for name in settings_of(form)), *(self.initial_seasons or ())], float)
        settings = Settings(forms=np.array([form]), fixed=fixed, starts=len(STARTS))
        return _estimate(self, batch, settings)

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        draw = partial(_batch_paths, estimates, batch, future)
        bell = super()._predict(estimates, batch, future)
        return Simulated(bell.point, draw, limits=bell if self._has_normal_limits else None)

    def _one_step(self, estimates: Estimates, batch: Batch, owners: Ints, slots: Ints) -> OneStep:
        return super()._one_step(estimates, batch, owners, slots) if self._has_normal_limits else None

    @property
    def _has_normal_limits(self) -> bool:
        form = parse_form(self.form)
        return form.trend != MULTIPLICATIVE and (form.error, form.seasonal) != (ADDITIVE, MULTIPLICATIVE)


def _batch_paths(estimates: Estimates, batch: Batch, future: Future, series: Ints, paths: int, seed: int) -> Floats:
    return np.array([_paths(estimates, batch, future, i, paths, seed) for i in series])


def _paths(estimates: Estimates, batch: Batch, future: Future, i: int, paths: int, seed: int) -> Floats:
    y, start = batch.series(i), batch.offsets[i]
    n = int(np.flatnonzero(~np.isnan(y))[-1]) + 1
    draws = np.zeros((len(y) - n + future.horizon, -(-paths // WIDTH) * WIDTH))
    draws[:, :paths] = shocks_by_step(paths, len(draws), seed)
    regressors, model = batch.regressors[start : start + n], estimates.parameters[i][FIRST_MODEL:]
    return simulate_ets(y[:n], regressors, future.regressors[i], batch.seasons[i], model, draws)[:paths]


@dataclass(frozen=True, repr=False)
class AutoETS(SmoothingFamily):
    """Exponential smoothing that weighs the stable forms by how well each fits, with priors against overfitting.

    `regularize=False` gives the single best form by plain maximum likelihood, as R's ets does. `forms` narrows
    the choice, as in ("ANN", "AAdN").
    """

    season: int | None = None
    regularize: bool = True
    criterion: Literal["aicc", "aic", "bic"] = "aicc"
    forms: tuple[str, ...] | None = None

    @property
    def takes_regressors(self) -> bool:
        return True

    @property
    def _forms(self) -> Ints:
        return STABLE_FORMS if self.forms is None else np.array([parse_form(form) for form in self.forms])

    def _check(self) -> None:
        one_of("criterion", self.criterion, *CRITERIA)
        if self.forms is not None and not (
            isinstance(self.forms, tuple)
            and self.forms
            and set(map(tuple, self._forms)) <= set(map(tuple, STABLE_FORMS))
        ):
            stable = ", ".join(re.sub(r"ETS|\W", "", form_label(*form)) for form in STABLE_FORMS.tolist())
            raise InputError(f"forms must list some of {stable}, but it is {self.forms!r}. ETS() fits the others.")

    @property
    def _settings(self) -> "Settings":
        from lagwise.kernels.smoothing.ets import Settings

        plain = Settings(
            forms=self._forms,
            fixed=np.full(COMMON, np.nan),
            starts=4,
            criterion=CRITERIA.index(self.criterion),
            automatic=True,
        )
        if not self.regularize:
            return plain
        return plain._replace(prior=PRIOR, shrinkage=SEASON_SHRINKAGE, starts=1, keep=FORMS_AVERAGED)

    def _check_rows(self, rows: Rows) -> None:
        check_models(rows, self._forms).require_length(0)

    def _estimate(self, batch: Batch) -> Estimates:
        return _estimate(self, batch, self._settings).noting(brevity_notes(batch))

    def _reestimate(self, previous: Estimates, batch: Batch) -> Estimates:
        """Only the forms that a series mixed are fitted and weighed again."""
        from lagwise.kernels.smoothing.ets import fit_ets

        mixed, settings, pieces = _forms_in(previous.parameters, batch), self._settings, []
        order = np.lexsort(mixed.T)
        mixed, part = mixed[order], batch.take(order)
        for a, b in pairwise([0, *np.flatnonzero(np.diff(mixed, axis=0).any(axis=1)) + 1, len(batch)]):
            series = part.values, part.offsets[a : b + 1], part.regressors, part.seasons[a:b]
            pieces.append(Ragged(*fit_ets(*series, settings._replace(forms=STABLE_FORMS[mixed[a]]))))
        return _labelled(self, batch, Ragged.concat(pieces).take(np.argsort(order))).noting(brevity_notes(batch))


def _forms_in(rows: Ragged, batch: Batch) -> Bools:
    """Which of the stable forms each series' row holds: (series, forms)."""
    found = np.zeros((len(batch), len(STABLE_FORMS)), np.bool_)
    starts = rows.offsets[:-1] + FIRST_MODEL
    counts = rows.column(MODELS)
    for place in range(int(counts.max())):
        series = np.flatnonzero(counts > place)
        forms = rows.values[starts[series, None] + np.arange(FORM)]
        found[series] |= (forms[:, None] == STABLE_FORMS).all(axis=2)
        starts[series] += (
            FIRST_REGRESSOR + len(batch.regressor_names) + (forms[:, SEASONAL] > 0) * batch.seasons[series]
        )
    return found
