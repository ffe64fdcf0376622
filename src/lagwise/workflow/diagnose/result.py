"""What `diagnose` returns."""

from dataclasses import dataclass
from typing import Any

from lagwise.arrays import Floats
from lagwise.models.fit import Fit, Text
from lagwise.models.forecast import Forecast
from lagwise.stats.correlation import Correlogram
from lagwise.workflow.diagnose import display
from lagwise.workflow.diagnose.steps import TITLES, Step, plain
from lagwise.workflow.diagnose.working import Working

UNNAMED = "the series"


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """The six steps for one series. `diagnosis["residuals"]` is a step by name; `print` shows them all."""

    name: str
    steps: tuple[Step, ...]
    warnings: tuple[str, ...]
    fit: Fit  # of the winner, under its transform, so that it forecasts on the original scale
    forecast: Forecast | None  # None if regressors lack their future values
    acf: Correlogram | None  # of the differenced series; None if that is too short or does not vary
    pacf: Correlogram | None
    residual_acf: Correlogram | None
    working: Working

    def __getitem__(self, name: str) -> Step:
        if name not in TITLES:
            raise KeyError(f"There is no step {name!r}. The steps are {', '.join(TITLES)}.")
        return self.steps[list(TITLES).index(name)]

    @property
    def order(self) -> tuple[int, int, int]:
        return self["estimation"].facts["order"]

    @property
    def seasonal(self) -> tuple[int, int, int]:
        return self["estimation"].facts["seasonal"]

    @property
    def season(self) -> int:
        return self.working.season

    @property
    def lam(self) -> float | None:
        """The Box-Cox lambda: 0 for a log, and None for no transform."""
        return self.working.lam

    @property
    def white_noise(self) -> bool:
        """Whether the walk stopped at step 1, having found nothing to model."""
        return self["stationarity"].facts.get("white_noise", False) and self["differences"].status == "skipped"

    @property
    def differenced(self) -> Floats:
        """The series that the correlograms describe: transformed, differenced and net of any regressors."""
        return self.working.values.copy()

    @property
    def heading(self) -> str:
        season = f", season {self.season}" * (self.season > 1)
        return f"Box-Jenkins analysis of {self.name}: {self.fit.batch.observed[0]:,} values{season}"

    def to_dict(self) -> dict[str, Any]:
        """Everything but the fit, as values that JSON can hold."""
        facts = {"name": self.name, "values": self.fit.batch.observed[0], "season": self.season, "model": self.fit.name}
        choices = {name: getattr(self, name) for name in ("lam", "order", "seasonal", "white_noise", "warnings")}
        return plain(facts | choices) | {"steps": [step.to_dict() for step in self.steps]}

    def plot(self, axes: Any = None) -> Any:
        """The series, its differences, their ACF and PACF, the residuals, their ACF and the forecast: seven axes."""
        from lagwise.report.plots.diagnosis import plot_diagnosis

        return plot_diagnosis(self, axes)

    def summary(self, width: int = display.WIDTH) -> Text:
        return Text(display.as_text(self, width))

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return display.as_html(self)
