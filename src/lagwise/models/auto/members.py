"""Auto's members, and which of them each kind of series gets. Stored fits rely on their order."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

from lagwise.models.arima.spec import AutoARIMA
from lagwise.models.auto.yearly_totals import ToCycleMeans
from lagwise.models.baselines import Drift, Naive, SeasonalNaive
from lagwise.models.compose.mstl import MSTL
from lagwise.models.compose.transformed import Log
from lagwise.models.contract import Model
from lagwise.models.harmonic import HarmonicARIMA
from lagwise.models.intermittent import IMAPA, TSB
from lagwise.models.smoothing.ces import CES
from lagwise.models.smoothing.ets import AutoETS
from lagwise.models.theta import Theta


class Kind(IntEnum):
    ORDINARY, LONG_SEASON, WITH_REGRESSORS, INTERMITTENT, SHORT = range(5)


class Member(NamedTuple):
    name: str
    model: Model
    kinds: tuple[Kind, ...]
    positive: bool = False  # only for series above zero
    values: int = 1  # the fewest that it needs
    cycles: int = 0  # only for series with more than this many whole seasons


ORDINARY, LONG, REGRESSORS, INTERMITTENT, SHORT = Kind
_ADDITIVE_ETS = AutoETS(forms=("ANN", "AAN", "AAdN", "ANA", "AAA", "AAdA"))
_SMALL = {"max_p": 2, "max_q": 2, "max_P": 1, "max_Q": 1, "average": 3}


@cache
def members_for(cycles: tuple[float, ...] | None) -> tuple[Member, ...]:
    """The first member in use is the one whose errors' pattern in time shapes the sample paths."""
    seasonal_arima = AutoARIMA(d=0, D=1, **_SMALL)  # type: ignore[arg-type]
    errors = AutoARIMA(max_p=3, max_q=3, max_d=1)
    return (
        Member("ETS", AutoETS(), (ORDINARY, LONG, REGRESSORS, SHORT)),
        Member("ETS", Log(_ADDITIVE_ETS), (ORDINARY, REGRESSORS), positive=True),
        Member("ARIMA", AutoARIMA(average=3), (ORDINARY, REGRESSORS)),
        Member("ARIMA", Log(AutoARIMA(average=3)), (ORDINARY, REGRESSORS), positive=True),
        Member("ARIMA", Log(seasonal_arima), (ORDINARY,), positive=True, cycles=2),
        Member("CES", CES(), (ORDINARY,)),
        Member("Theta", Theta(), (ORDINARY, SHORT), values=3),
        Member("Theta", Theta(method="dynamic", shrink_season=True), (ORDINARY, LONG)),
        Member("Theta", Log(MSTL(Theta(), cycles)), (ORDINARY, LONG), positive=True),
        Member("ETS", ToCycleMeans(AutoETS()), (ORDINARY,), positive=True, cycles=3),
        Member("naive", SeasonalNaive(), (ORDINARY, LONG), cycles=1),
        Member("naive", Naive(), (ORDINARY, LONG, SHORT)),
        Member("MSTL", MSTL(AutoETS(), cycles), (LONG,)),
        Member("MSTL", MSTL(errors, cycles), (LONG, REGRESSORS), cycles=2),
        Member("MSTL", Log(MSTL(errors, cycles)), (LONG,), positive=True),
        Member("ARIMA", HarmonicARIMA(errors, cycles), (LONG, REGRESSORS), cycles=2),
        Member("ARIMA", seasonal_arima, (LONG,), cycles=2),
        Member("ARIMA", AutoARIMA(season=1, average=3), (LONG,)),
        Member("ARIMA", Log(AutoARIMA(d=1, D=1, max_p=1, max_q=1, max_P=0, max_Q=1)), (LONG,), positive=True, cycles=2),
        Member("drift", Drift(), (SHORT,), values=4),
        Member("IMAPA", IMAPA(), (INTERMITTENT,)),
        Member("TSB", TSB(0.2, 0.2), (INTERMITTENT,)),
        Member("CES", CES(season=1), (INTERMITTENT,), values=7),  # the only one that sees demand dying away
    )
