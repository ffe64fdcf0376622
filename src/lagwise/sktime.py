"""Any lagwise model as an sktime forecaster."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.cells.table import unused
from lagwise.data.formats.pandas_frames import series_from_pandas, to_pandas
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.read import load_future
from lagwise.errors import InputError, import_extra
from lagwise.models.baselines import Naive
from lagwise.models.contract import Model
from lagwise.models.forecast import column_names
from lagwise.workflow.job import Job, Question, Season, chosen_model
from lagwise.workflow.pipeline import forecast_source
from lagwise.workflow.store.fits import fit

if TYPE_CHECKING:
    from sktime.forecasting.base import BaseForecaster
else:
    BaseForecaster = import_extra("sktime.forecasting.base", "sktime").BaseForecaster
pd: Any = import_extra("pandas", "sktime")

_FRAMES = ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"]
_ID, _TIME, _VALUE = "unique_id", "ds", "y"


class LagwiseForecaster(BaseForecaster):
    """A lagwise model in sktime. Each column of each instance is a series, and all are fitted in one batch.

    Parameters
    ----------
    model : lagwise.Model or str, optional
        A spec or its text, such as "auto-arima". By default ``lagwise.Auto()``.
    season, holidays, threads : optional
        As in ``lagwise.forecast``.

    Attributes
    ----------
    fits_ : lagwise.Fits
        Its series are numbered from 0, by instance in the order first seen and then by column.

    Examples
    --------
    >>> from sktime.datasets import load_airline
    >>> from lagwise.sktime import LagwiseForecaster
    >>> LagwiseForecaster("seasonal-naive").fit(load_airline()).predict([1, 2]).tolist()
    [417.0, 391.0]
    """

    _tags = {  # noqa: RUF012
        "authors": "lagwise developers",
        "maintainers": "lagwise developers",
        "y_inner_mtype": _FRAMES,
        "X_inner_mtype": _FRAMES,
        "requires-fh-in-fit": False,
        "X-y-must-have-same-index": False,
        "capability:multivariate": True,
        "capability:missing_values": True,
        "capability:non_contiguous_X": False,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:update": True,
    }

    def __init__(
        self,
        model: Model | str | None = None,
        season: Season = None,
        holidays: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.model = model
        self.season = season
        self.holidays = holidays
        self.threads = threads
        super().__init__()
        self.set_tags(**{"capability:exogenous": chosen_model(model).takes_regressors})

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        return [{}, {"model": Naive(), "threads": 1}]

    def _fit(self, y: Any, X: Any, fh: Any) -> "LagwiseForecaster":
        self._instances = _instances_of(y).unique()
        self._variables = y.columns
        self._first = y.index.get_level_values(-1)[:1]
        self._regressors = X
        self._origins = np.empty(0, np.int64)
        rows = self._rows(y)
        options = {"id": _ID, "time": _TIME, "value": _VALUE, "regressors": rows.columns[3:], "gaps": "missing"}
        self.fits_ = fit(rows, self.model, season=self.season, holidays=self.holidays, threads=self.threads, **options)
        self._move_origins(rows)
        return self

    def _update(self, y: Any, X: Any = None, update_params: bool = True) -> "LagwiseForecaster":
        self._instances = self._instances.append(_instances_of(y)).unique()
        self._regressors = self._regressors_with(X)
        rows = self._rows(y)
        self.fits_ = self.fits_.update(rows, level=None, threads=self.threads)
        if update_params:
            self.fits_ = self.fits_.refit(search=True, threads=self.threads)
        self._move_origins(rows)
        return self

    def _predict(self, fh: Any, X: Any) -> Any:
        return self._frame(fh, X, ["forecast"], self._variables, levels=())

    def _predict_interval(self, fh: Any, X: Any, coverage: list[float]) -> Any:
        levels = [round(100 * share, 10) for share in coverage]
        header = self._get_columns("predict_interval", coverage=coverage)
        return self._frame(fh, X, column_names(levels)[1:], header, levels=levels)

    def _predict_quantiles(self, fh: Any, X: Any, alpha: list[float]) -> Any:
        header = self._get_columns("predict_quantiles", alpha=alpha)
        return self._frame(fh, X, column_names((), alpha)[1:], header, levels=(), quantiles=alpha)

    def _regressors_with(self, X: Any) -> Any:
        """Those seen so far and these. A fit without any ignores later ones, as sktime's own forecasters do."""
        if X is None or self._regressors is None:
            return self._regressors
        both = pd.concat([self._regressors, X[self._regressors.columns]])
        return both[~both.index.duplicated(keep="last")]

    def _keys(self, frame: Any) -> Any:
        """The id and time of each row, for one variable after another. Unknown instances get ids below 0."""
        count = len(self._variables)
        firsts = count * self._instances.get_indexer(_instances_of(frame))
        times = self._counted(frame.index.get_level_values(-1))
        return pd.DataFrame(
            {_ID: np.add.outer(np.arange(count), firsts).ravel(), _TIME: times.append([times] * (count - 1))}
        )

    def _rows(self, y: Any) -> Any:
        """The long table that lagwise reads."""
        rows = self._keys(y)
        rows[_VALUE] = y[self._variables].to_numpy(np.float64, na_value=np.nan).ravel(order="F")
        if self._regressors is None:
            return rows
        return self._beside(rows, self._regressors.reindex(y.index))

    def _beside(self, rows: Any, X: Any) -> Any:
        columns = pd.concat([X] * len(self._variables), ignore_index=True)
        return rows.join(columns.rename(columns=lambda name: unused(str(name), (_ID, _TIME, _VALUE))))

    def _move_origins(self, rows: Any) -> None:
        """As in sktime's own loop over instances, a series' cutoff is the last time that it was last given."""
        lasts = rows.groupby(_ID)[_TIME].max()
        self._origins = np.resize(self._origins, len(self.fits_))
        self._origins[lasts.index] = self._steps(pd.Index(lasts))

    def _counted(self, times: Any) -> Any:
        """Integers count from 1, since lagwise would read 202001 as a date."""
        return times - self._first[0] + 1 if times.dtype.kind in "iu" else times

    def _steps(self, times: Any) -> Ints:
        return self.fits_.panel.calendar.steps(series_from_pandas(times, _TIME))

    def _times(self, steps: Ints) -> Any:
        times = pd.Index(to_pandas(self.fits_.panel.calendar.times(steps).alias(_TIME).to_frame())[_TIME])
        if isinstance(self._first, pd.PeriodIndex):
            return times.to_period(self._first.freq)
        if times.dtype.kind == "i":
            times += self._first[0] - 1
        return times.astype(self._first.dtype)

    def _times_asked(self, fh: Any, origins: Ints) -> Any:
        """The horizon's times from each origin in turn. Where sktime knows no frequency, lagwise's calendar counts."""
        asked, frequency = fh.to_pandas(), getattr(self.cutoff, "freq", None)
        if not fh.is_relative:
            return asked.append([asked] * (len(origins) - 1))
        if frequency is None and asked.dtype.kind != "m":
            return self._times(np.add.outer(origins, asked.to_numpy()).ravel())
        offsets = asked if asked.dtype.kind == "m" else [step * frequency for step in asked]
        return pd.Index([cutoff + offset for cutoff in self._times(origins) for offset in offsets])

    def _frame(self, fh: Any, X: Any, names: list[str], header: Any, **question: Any) -> Any:
        """A row for each instance and time, and for each variable the forecast's columns that are named."""
        origins, places = np.unique(self._origins[:: len(self._variables)], return_inverse=True)
        times = self._times_asked(fh, origins)
        picks = np.add.outer(places * len(fh), np.arange(len(fh)))
        steps = self._steps(self._counted(times))[picks].repeat(len(self._variables), axis=0)
        values = self._values(steps, X, names, question).reshape(len(picks), len(self._variables), len(fh), len(names))
        index = times[picks.ravel()].rename(self._first.name)
        if isinstance(self._instances, pd.MultiIndex):
            instances = self._instances.repeat(len(fh))
            index = pd.MultiIndex.from_arrays([*map(instances.get_level_values, range(instances.nlevels)), index])
        return pd.DataFrame(values.transpose(0, 2, 1, 3).reshape(len(index), -1), index, header)

    def _values(self, steps: Ints, X: Any, names: list[str], question: dict[str, Any]) -> Floats:
        """(series, steps, names): forecasts after each series' cutoff, and one-step predictions up to it."""
        fits, batch = self.fits_, self.fits_.panel.batch
        lengths = np.clip(self._origins + 1 - batch.starts, 1, batch.lengths)  # an update may move a cutoff back
        batch = batch.windows(np.arange(len(batch)), np.zeros(len(batch), np.int64), lengths)
        ahead = steps - batch.ends[:, None]
        values = np.full((*steps.shape, len(names)), np.nan)
        if (past := (ahead < 0) & (steps >= batch.starts[:, None])).any() and names == ["forecast"]:
            values[past, 0] = fits.model.replay(fits.estimates, batch).fitted[(batch.offsets[1:, None] + ahead)[past]]
        if (later := ahead >= 0).any():
            columns = self._forecasts(replace(fits.panel, batch=batch), ahead.max(axis=1) + 1, X, question)
            for place, name in enumerate(names):
                values[later, place] = columns[name][later.nonzero()[0], ahead[later]]
        return values

    def _forecasts(self, panel: Panel, horizons: Ints, X: Any, question: dict[str, Any]) -> dict[str, Floats]:
        job = Job(self.fits_.model, Question(int(horizons.max()), **question))
        known, table = self._regressors_with(X), None
        if known is not None:
            table = self._beside(self._keys(known), known).query(f"{_ID} >= 0")
        needed = np.arange(job.question.horizon) < horizons[:, None]
        future, lacking = load_future(panel, table, job.question.horizon, ReadOptions(), needed)
        for series in lacking:
            if horizons[series] > 0:
                raise InputError(
                    f"X lacks a usable value for {self._name(series)}. Give all of {list(known.columns)} for every "
                    "period from the cutoff to the end of the horizon, with no category that the fit has not seen."
                )
        source = self.fits_.source._replace(panel=panel)
        forecasts = forecast_source(job, *source, future, threads=self.threads).forecasts
        if len(failed := np.flatnonzero(forecasts.failed)):
            reason = f"The first is {self._name(failed[0])}: {forecasts.notes[failed[0]]}"
            warnings.warn(f"{len(failed):,} series have no forecast, and are NaN. {reason}", stacklevel=5)
        return forecasts.columns

    def _name(self, series: int) -> str:
        instance, variable = divmod(series, len(self._variables))
        levels = self._instances[instance] if isinstance(self._instances, pd.MultiIndex) else ()
        return " / ".join(map(str, (*levels, self._variables[variable])))


def _instances_of(frame: Any) -> Any:
    """Each row's levels but the time, as a MultiIndex. A lone series is the one instance 0."""
    if frame.index.nlevels == 1:
        return pd.Index(np.zeros(len(frame), np.int64))
    index = frame.index
    return pd.MultiIndex(index.levels[:-1], index.codes[:-1], names=index.names[:-1], verify_integrity=False)
