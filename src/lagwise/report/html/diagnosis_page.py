"""What the report of a diagnosis says: that of its forecast, and then the steps that led to the model."""

from typing import Any

import polars as pl

from lagwise.data.panel import Panel
from lagwise.data.wording import counted
from lagwise.models.estimates import texts
from lagwise.report.html import sections, words
from lagwise.report.html.charts import Chart, correlogram_chart, line_chart
from lagwise.report.html.fit_details import error_charts
from lagwise.report.html.forecast_page import MOST_PERIODS_LISTED, forecast_page
from lagwise.workflow.diagnose.result import Diagnosis
from lagwise.workflow.diagnose.steps import Table
from lagwise.workflow.outcome import Outcome


def diagnosis_page(diagnosis: Diagnosis) -> dict[str, Any]:
    fit = diagnosis.fit
    panel = Panel(pl.DataFrame(), fit.batch, texts(1), "ds", diagnosis.name, "")
    page: dict[str, Any] = {}
    if diagnosis.forecast is not None:
        page = forecast_page(Outcome.of_one(panel, diagnosis.forecast))
        page["notes"].append("The model's form was chosen on the whole history, which flatters its backtest a little.")
        if diagnosis.warnings:
            warned = counted(len(diagnosis.warnings), "warning")
            page["tiles"][-1] = sections.Tile("Needs attention", warned, "From the analysis; see below.", "warn")
    charts = _charts(diagnosis, panel)
    steps = [
        {"step": step, "charts": charts.get(step.name, []), "tables": list(map(_table, step.tables))}
        for step in diagnosis.steps
    ]
    page |= {"kind": "Diagnosis", "title": f"Analysis of {diagnosis.name}", "about": sections.about(panel, fit.name)}
    return page | {"steps": steps, "warnings": diagnosis.warnings, "cards": []}


def _charts(diagnosis: Diagnosis, panel: Panel) -> dict[str, list[Chart]]:
    calendar, end = panel.calendar, int(panel.batch.ends[0])
    correlograms = {"Autocorrelation (ACF)": diagnosis.acf, "Partial autocorrelation (PACF)": diagnosis.pacf}
    working = words.capital(diagnosis.working.name)
    return {
        "stationarity": [line_chart("The series", calendar, end, diagnosis.fit.y, "actual thin")],
        "differences": [line_chart(working, calendar, end, diagnosis.differenced, "actual thin")],
        "identification": [correlogram_chart(title, each) for title, each in correlograms.items() if each is not None],
        "residuals": error_charts(diagnosis.fit),
    }


def _table(table: Table) -> dict[str, Any]:
    cut = f" (the first {MOST_PERIODS_LISTED} of {len(table.rows):,} rows)" * (len(table.rows) > MOST_PERIODS_LISTED)
    rows, numeric = table.cells()[:MOST_PERIODS_LISTED], list(map(bool, table.formats))
    return {"title": table.title + cut, "columns": table.columns, "rows": rows, "numeric": numeric}
