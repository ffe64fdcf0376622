"""From a call's arguments to the job, the panel and the model that they describe."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.read import load_panel
from lagwise.data.regressors.days_off import country_code
from lagwise.errors import MAX_HORIZON, MAX_SEASON, InputError, number_between, whole_number
from lagwise.models.contract import Model
from lagwise.models.estimates import Estimates
from lagwise.models.forecast import DEFAULT_LEVELS, as_levels, as_quantiles, column_names
from lagwise.models.registry import as_model
from lagwise.workflow.cluster.reading import cluster_panel
from lagwise.workflow.knowledge.columns import flagged, take_column
from lagwise.workflow.knowledge.known import Knowledge, Known

DEFAULT_MODEL = "Auto"
Season = float | tuple[float, ...] | None


@dataclass(frozen=True)
class Question:
    """What is asked of the forecasts. A field here is an option of every call and command that forecasts."""

    horizon: int
    levels: tuple[float, ...] = DEFAULT_LEVELS
    quantiles: tuple[float, ...] = ()
    per: Any = None  # totals by this longer period
    wide: bool = False  # a column for each period
    whole: bool = False  # in whole units

    def __post_init__(self) -> None:
        object.__setattr__(self, "horizon", whole_number("horizon", self.horizon, 1, MAX_HORIZON))
        object.__setattr__(self, "levels", as_levels(self.levels))
        object.__setattr__(self, "quantiles", as_quantiles(self.quantiles))
        object.__setattr__(self, "per", None if self.per is None else str(self.per).strip().lower())

    @property
    def columns(self) -> list[str]:
        return column_names(self.levels, self.quantiles)


class Source(NamedTuple):
    """What a job forecasts: a panel without its excluded values, and what is known of it."""

    panel: Panel
    known: Known = Known()
    estimates: Estimates | None = None


class Saved(Source):
    """The source that fits hold, to which a job may add knowledge."""


@dataclass(frozen=True)
class Job:
    """All that decides a forecast, apart from the data."""

    model: Model
    question: Question
    reading: ReadOptions = ReadOptions()
    season: Season = None
    knowledge: Knowledge = Knowledge()

    @classmethod
    def of(cls, model: Any = None, season: Season = None, holidays: str | None = None, **options: Any) -> "Job":
        """`options` are the fields of Question and Knowledge, and those of `lagwise.read`."""
        spec = chosen_model(model, season, holidays)
        asked = {field.name: options.pop(field.name) for field in fields(Question) if field.name in options}
        knowledge = Knowledge.taken_from(options)
        reading = ReadOptions.of(options)
        return cls(spec, Question(**asked), reading, season, knowledge)

    def read(self, data: Any, executor: Any = None, columns: tuple[str, ...] = ()) -> tuple[Source, dict[str, Floats]]:
        """The source, and the cells of other `columns` of the table, aligned with its values."""
        if type(data) is Source:
            return data, {}
        if not isinstance(data, Saved):
            data = Saved(as_panel(data, self.knowledge.reading(self.reading, columns), self.season, executor))
        panel, cells = data.panel, {}
        for name in dict.fromkeys(columns):
            panel, cells[name] = take_column(panel, name)
        return informed(data._replace(panel=panel), self.knowledge, self.reading), cells


def informed(source: Source, knowledge: Knowledge, reading: ReadOptions) -> Source:
    """With more knowledge. Estimates that have seen a value which is now excluded are dropped."""
    panel, known, estimates = source
    if not knowledge:
        return Source(*source)
    if knowledge.flag_column:
        panel, flags = take_column(panel, knowledge.flag_column)
        known = replace(known, excluded=(*known.excluded, flagged(panel, flags)))
    known = known.adding(knowledge, panel, reading)
    return Source(known.applied_to(panel), known, estimates if knowledge.exclude is None else None)


def as_panel(data: Any, options: ReadOptions, season: Season = None, executor: Any = None) -> Panel:
    """Read the data, unless it is a panel already. `season` overrides the calendar's."""
    panel = data if isinstance(data, Panel) else _read(data, options, executor)
    if season is None:
        return panel
    return replace(panel, batch=replace(panel.batch, seasons=np.full(len(panel), round(min(_cycles(season))))))


def _read(data: Any, options: ReadOptions, executor: Any) -> Panel:
    panel = cluster_panel(data, options, executor)
    return load_panel(data, options) if panel is None else panel


def chosen_model(model: Any, season: Season = None, holidays: str | None = None) -> Model:
    """The spec that a call asks for: the default if none, with the call's season and holidays."""
    spec = as_model(DEFAULT_MODEL if model is None else model)
    if season is not None:
        spec = _with_season(spec, _cycles(season))
    if holidays is not None:
        from lagwise.models.compose.calendar import WithCalendar

        spec = WithCalendar(spec, holidays=holidays)
    return spec


def countries_of(model: Model) -> list[str]:
    """Those whose holidays the model, or any inside it, is told."""
    given = getattr(model, "holidays", None) or ()
    own = [country_code(name) for name in ((given,) if isinstance(given, str) else given)]
    return list(dict.fromkeys([*own, *(code for part in model.parts.values() for code in countries_of(part))]))


def _cycles(season: Any) -> tuple[float, ...]:
    given = tuple(season) if isinstance(season, tuple | list) and season else (season,)
    cycles = (number_between("season", cycle, 1, MAX_SEASON) for cycle in given)
    return tuple(int(cycle) if cycle.is_integer() else cycle for cycle in cycles)


def _with_season(model: Model, cycles: tuple[float, ...]) -> Model:
    """The outermost models that have a season take the call's."""
    season = cycles[0] if len(cycles) == 1 else cycles
    if model.seasonal_cycles and sorted(model.seasonal_cycles) != sorted(cycles):
        raise InputError(f"season={season} contradicts {model!r}. Give the season in one place only.")
    if hasattr(model, "season"):
        if len(cycles) > 1 and type(model)._check_season is Model._check_season:
            season = round(min(cycles))  # a model with one season takes the shortest
        return replace(model, season=season)  # type: ignore[call-arg]

    def descend(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(descend, value))
        return _with_season(value, cycles) if isinstance(value, Model) else value

    return replace(model, **{field.name: descend(getattr(model, field.name)) for field in fields(model)})
