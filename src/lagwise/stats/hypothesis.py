"""The result of a statistical test."""

from dataclasses import dataclass, field
from typing import Literal

SIGNIFICANCE = 0.05


@dataclass(frozen=True, slots=True, repr=False)
class HypothesisTest:
    name: str
    null: str  # the hypothesis that is tested, as a clause
    alternative: str  # what follows from rejecting it, as a clause
    statistic: float
    p_value: float
    lags: int
    observations: int
    freedom: int | None = None  # degrees of freedom, where the distribution has them
    critical_values: dict[int, float] = field(default_factory=dict, hash=False)  # by level, in percent
    p_relation: Literal["=", "<", ">"] = "="  # past the end of its table, `p_value` is only a bound

    @property
    def rejected(self) -> bool:
        """At the 5% level."""
        return self.p_value < SIGNIFICANCE

    @property
    def p_text(self) -> str:
        return "p < 0.001" if self.p_value < 0.001 else f"p {self.p_relation} {self.p_value:.3f}"

    @property
    def conclusion(self) -> str:
        if self.rejected:
            return f"There is evidence that {self.alternative} ({self.p_text})."
        return f"The data are consistent with the hypothesis that {self.null} ({self.p_text})."

    def __repr__(self) -> str:
        facts = [f"statistic {self.statistic:.4g}", self.p_text, f"{self.observations:,} observations"]
        facts += [f"{self.lags} lag{'s' * (self.lags > 1)}"] * bool(self.lags)
        facts += [f"{self.freedom:,} degree{'s' * (self.freedom > 1)} of freedom"] if self.freedom else []
        return f"{self.name} test: {', '.join(facts)}\nNull hypothesis: {self.null}.\n{self.conclusion}"
