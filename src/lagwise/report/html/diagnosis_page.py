"""What the report of a diagnosis says: that of its forecast, and then the steps that led to the model."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lagwise.arrays import Floats
from lagwise.data.panel import Panel
from lagwise.data.wording import counted
from lagwise.models.estimates import texts
from lagwise.models.forecast import Forecast
from lagwise.report.html import sections, words
from lagwise.report.html.charts import Chart, correlogram_chart, line_chart
from lagwise.report.html.fit_details import error_charts
from lagwise.report.html.forecast_page import forecast_page
from lagwise.workflow.diagnose.result import Diagnosis
from lagwise.workflow.diagnose.steps import Step, Table
from lagwise.workflow.outcome import Outcome
from lagwise.workflow.totals.periods import PATHS, WHOLE_HORIZON

MOST_CANDIDATES = 10
_HEADINGS = {  # a terminal has no room for these
    "from": "Why it was tried",
    "std deviation": "Standard deviation",
    "std error": "Standard error",
    "ADF p": "Unit root (ADF p-value)",
    "KPSS p": "Stationary (KPSS p-value)",
    "Ljung-Box p": "White residuals (Ljung-Box p-value)",
    "BIC": "BIC (lower is better)",
    "z": "Estimate over error (z)",
    "p": "p-value",
    "at 5%": "Verdict at 5%",
}


def diagnosis_page(diagnosis: Diagnosis) -> dict[str, Any]:
    fit = diagnosis.fit
    panel = Panel(pl.DataFrame(), fit.batch, texts(1), "ds", diagnosis.name, "")
    page: dict[str, Any] = {}
    if diagnosis.forecast is not None:
        page = forecast_page(_with_total(Outcome.of_one(panel, diagnosis.forecast), diagnosis.forecast))
        page["notes"].append("The model's form was chosen on the whole history, which flatters its backtest a little.")
        if diagnosis.warnings:
            warned = counted(len(diagnosis.warnings), "warning")
            page["tiles"][-1] = sections.Tile("Needs attention", warned, "From the analysis; see below.", "warn")
    charts = _charts(diagnosis, panel)
    steps = [
        {
            "step": step,
            "charts": charts.get(step.name, []),
            "bars": _candidates(step),
            "forecast": step.name == "forecast" and diagnosis.forecast is not None,
            "tables": [] if step.name == "forecast" else list(map(_table, step.tables)),
        }
        for step in diagnosis.steps
    ]
    page |= {"kind": "Diagnosis", "title": f"Analysis of {diagnosis.name}", "about": sections.about(panel, fit.name)}
    return page | {"steps": steps, "warnings": diagnosis.warnings, "fits": {}}


def _with_total(outcome: Outcome, forecast: Forecast) -> Outcome:
    """Over the horizon, from the forecast's own sample paths."""
    question = replace(outcome.job.question, per=WHOLE_HORIZON[0])
    sums: dict[str, Floats] = {}
    for level in question.levels:
        _, *limits = forecast.total(level, paths=PATHS)
        sums |= {f"{side}_{level:g}": np.array([[limit]]) for side, limit in zip(("lo", "hi"), limits)}
    return replace(
        outcome, job=replace(outcome.job, question=question), forecasts=outcome.forecasts._replace(sums=sums)
    )


def _charts(diagnosis: Diagnosis, panel: Panel) -> dict[str, list[Chart]]:
    fit, calendar, end = diagnosis.fit, panel.calendar, int(panel.batch.ends[0])
    correlograms = {"Autocorrelation (ACF)": diagnosis.acf, "Partial autocorrelation (PACF)": diagnosis.pacf}
    working = words.capital(diagnosis.working.name)
    fitted = {"Actual": ("actual thin", fit.y), "One step ahead": ("forecast thin", fit.fitted)}
    return {
        "stationarity": [line_chart("The series", calendar, end, {"": ("actual thin", fit.y)})],
        "differences": [line_chart(working, calendar, end, {"": ("actual thin", diagnosis.differenced)})],
        "identification": [
            correlogram_chart(f"{title}, by lag", each, diagnosis.season)
            for title, each in correlograms.items()
            if each
        ],
        "estimation": [line_chart("The winner against the series", calendar, end, fitted)],
        "residuals": error_charts(fit, len(fit.y)),
    }


def _candidates(step: Step) -> list[dict[str, Any]]:
    """Bars of how far each is from the lowest BIC."""
    ranked = [each for each in step.facts.get("candidates", []) if np.isfinite(each["bic"])]
    shown = [each for place, each in enumerate(ranked) if place < MOST_CANDIDATES or each["winner"]]
    if len(shown) < 2:
        return []
    gaps = np.array([each["bic"] for each in shown]) - shown[0]["bic"]
    return [
        {"name": each["model"], "text": f"+{gap:.1f}", "width": round(100 * gap / max(gaps.max(), 1), 1)}
        | {"winner": each["winner"]}
        for each, gap in zip(shown, gaps.tolist())
    ]


def _table(table: Table) -> dict[str, Any]:
    columns = [_HEADINGS.get(name, words.capital(name)) for name in table.columns]
    return {"title": table.title, "columns": columns, "rows": table.cells(), "numeric": list(map(bool, table.formats))}
