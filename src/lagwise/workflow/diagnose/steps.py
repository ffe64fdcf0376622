"""A step of the walk as plain data, and the pieces that several steps build theirs from."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from lagwise.errors import InputError
from lagwise.stats.hypothesis import HypothesisTest
from lagwise.workflow.diagnose.display import step_text

Status = Literal["done", "skipped", "inconclusive"]
TITLES = {
    "stationarity": "Is the series stationary?",
    "differences": "Which transform and differences?",
    "identification": "Which orders do the correlograms suggest?",
    "estimation": "Which model wins?",
    "residuals": "Are the residuals white noise?",
    "forecast": "What is the forecast?",
}


@dataclass(frozen=True)
class Table:
    """`formats` has a format spec for each column of numbers, and "" for each of words."""

    title: str
    columns: Sequence[str]
    formats: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def cells(self) -> list[list[str]]:
        """The rows as text."""
        return [[_cell(value, spec) for value, spec in zip(row, self.formats)] for row in self.rows]


@dataclass(frozen=True, repr=False)
class Step:
    """`evidence` and `tables` are for people to read; `facts` holds the same findings for programs."""

    name: str
    conclusion: str
    evidence: Sequence[str] = ()
    tables: Sequence[Table] = ()
    facts: dict[str, Any] = field(default_factory=dict)
    status: Status = "done"
    advice: Sequence[str] = ()  # what to do next

    @property
    def number(self) -> int:
        return list(TITLES).index(self.name) + 1

    @property
    def title(self) -> str:
        return TITLES[self.name]

    def to_dict(self) -> dict[str, Any]:
        return plain({"number": self.number, "title": self.title} | asdict(self))

    def __repr__(self) -> str:
        return step_text(self)


def plain(value: Any) -> Any:
    """What JSON can hold: lists for arrays and tuples, and None for a number that is not finite."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def attempt(test: Callable[..., HypothesisTest], *arguments: Any, **settings: Any) -> HypothesisTest | None:
    """None where the values are too few or too regular for the test."""
    try:
        return test(*arguments, **settings)
    except InputError:
        return None


def rejects(test: HypothesisTest | None) -> bool:
    return test is not None and test.rejected


def p_of(test: HypothesisTest | None) -> str:
    return test.p_text.removeprefix("p ").removeprefix("= ") if test else "no test"


def tests_table(tests: Iterable[tuple[str, HypothesisTest | None]]) -> Table:
    """From each test's null hypothesis in a few words, and its result."""
    rows = [
        (test.name, null, test.statistic, test.lags or None, p_of(test), "rejected" if test.rejected else "stands")
        for null, test in tests
        if test
    ]
    return Table(
        "Tests", ("test", "hypothesis", "statistic", "lags", "p", "at 5%"), ("", "", ".2f", "d", ">", ""), rows
    )


def _cell(value: Any, spec: str) -> str:
    return "" if value is None or (isinstance(value, float) and not math.isfinite(value)) else format(value, spec)
