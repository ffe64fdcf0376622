"""What a store holds. `Fits` adds the methods that users call."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from lagwise.arrays import Floats, Ints
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.wording import counted, listed
from lagwise.models.contract import Model
from lagwise.models.estimates import Estimates
from lagwise.workflow.knowledge.known import Known
from lagwise.workflow.store.recent import RecentRows


class Changes(NamedTuple):
    """What the latest update and refit did."""

    added: int = 0  # values
    revised: int = 0
    repeated: int = 0
    new_series: int = 0
    fitted: int = 0  # series that had no fit, or none that could take their values
    refitted: int | None = None
    remarks: tuple[str, ...] = ()  # on rows that were left out

    def __str__(self) -> str:
        values = {"added": self.added, "revised": self.revised, "already there": self.repeated}
        series = {"new": self.new_series, "fitted": self.fitted}
        facts = [f"{counted(count, 'value')} {what}" for what, count in values.items() if count]
        facts += [f"{count:,} series {what}" for what, count in series.items() if count]
        if self.refitted is not None:
            facts.append(f"{self.refitted:,} series refitted")
        return " ".join([f"{listed(facts) or 'no new values'}.", *self.remarks[:3]])


class Scores(NamedTuple):
    """Values beside their one-step forecasts."""

    level: float | None  # None if they have not been scored
    slots: Ints  # of the values, in order
    columns: Floats  # (3, slots): the forecast, and its lower and upper limit


class LastUpdate(NamedTuple):
    """Kept so that the same rows, sent again, count once and get the same scores."""

    digest: str  # of its rows
    scores: Scores


@dataclass(frozen=True, repr=False, eq=False)
class State:
    model: Model
    panel: Panel
    estimates: Estimates
    estimated_on: Ints  # how many periods of each series its estimates have seen; 0 while they are provisional
    reading: ReadOptions = ReadOptions()  # for the updates
    recent: RecentRows | None = None
    last_update: LastUpdate | None = None
    single: dict[str, Any] | None = None  # how to view these as the one fit that they were saved from
    known: Known = Known()  # the panel already lacks the values that it excludes
    # The rest is not saved.
    checksums: dict[Path, str] = field(default_factory=dict)  # of the stores that these fits came from or went to
    scores: Scores | None = None  # of the update that returned these fits
    changes: Changes = Changes()
    renewed: bool = False  # the store's estimates were out of date, and these were made in loading it

    def __len__(self) -> int:
        return len(self.panel)

    def derived(self, **fields: Any) -> Self:
        """Saving the new fits must not make these ones look up to date."""
        return replace(self, checksums=self.checksums.copy(), **fields)


AnyState = TypeVar("AnyState", bound=State)
