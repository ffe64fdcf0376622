"""Writing a report."""

import base64
import hashlib
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import numpy as np
from jinja2 import Environment, PackageLoader

from lagwise.data.options import ReadOptions
from lagwise.data.write import atomic_path, check_target
from lagwise.errors import InputError
from lagwise.models.contract import Model
from lagwise.models.forecast import DEFAULT_LEVELS, as_levels
from lagwise.report.html import words
from lagwise.report.html.backtest_page import backtest_page
from lagwise.report.html.diagnosis_page import diagnosis_page
from lagwise.report.html.forecast_page import forecast_page
from lagwise.report.html.score_page import score_page
from lagwise.report.html.stock_page import stock_page
from lagwise.workflow.backtest.leaderboard import Backtest
from lagwise.workflow.diagnose.result import Diagnosis
from lagwise.workflow.job import Job, Season
from lagwise.workflow.outcome import Outcome
from lagwise.workflow.pipeline import run
from lagwise.workflow.scoring import Scorecard, scorecard
from lagwise.workflow.stock import StockLevels, stock_levels
from lagwise.workflow.store.fits import Fits

Target = str | os.PathLike[str]
_SCRIPTS = ("format.js", "charts.js", "series.js", "table.js", "main.js")
_PAGES: dict[type, Callable[[Any], dict[str, Any]]] = {
    Outcome: forecast_page,
    StockLevels: stock_page,
    Scorecard: score_page,
    Backtest: backtest_page,
    Diagnosis: diagnosis_page,
}


def check_report_target(path: Target, inputs: Iterable[Any] = ()) -> None:
    """Refuse, before any work is done, a path that cannot take a report."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f'path must name a file, such as "report.html", but it is {path!r}.')
    check_target(path, inputs, (".html", ".htm"))


def write_report(
    subject: Any,
    path: Target,
    horizon: int | None = None,
    model: Model | str | None = None,
    levels: float | Iterable[float] | None = DEFAULT_LEVELS,
    *,
    title: str | None = None,
    season: Season = None,
    holidays: str | None = None,
    future: Any = None,
    threads: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> None:
    """Write one HTML file that opens offline, about a forecast, stock levels, a score, a Backtest or a Diagnosis.

    A table or path takes the arguments of `lagwise.forecast`, and a Fits those of its `forecast`. With `lead_time`,
    either takes those of `lagwise.stock` instead. With `actuals`, the subject is saved forecasts, as in
    `lagwise.score`. A Backtest or a Diagnosis is reported as it is. `title` replaces the heading.
    """
    inputs = [*(subject if type(subject) in (list, tuple) else [subject]), future, *options.values()]
    check_report_target(path, inputs)
    workers: dict[str, Any] = {"threads": threads, "executor": executor}
    modelling = {"model": model, "season": season, "holidays": holidays}
    question = {"horizon": horizon, "levels": None if as_levels(levels) == DEFAULT_LEVELS else as_levels(levels)}
    if type(subject) in _PAGES:
        _refuse_settled(f"a {type(subject).__name__}", modelling | question | options | {"future": future})
    elif "actuals" in options:
        _refuse_settled("saved forecasts", modelling | question | {"future": future})
        actuals = options.pop("actuals")
        subject = scorecard(subject, actuals, None, ReadOptions.of(options))
    elif "lead_time" in options:
        settings = {name: options.pop(name, None) for name in ("lead_time", "service", "fill_rate")}
        settings["review"] = options.pop("review", 0)
        options |= {name: value for name, value in question.items() if value is not None}
        subject = stock_levels(subject, settings, future, options | modelling, **workers)
    elif isinstance(subject, Fits):
        _refuse_settled("a Fits", modelling)
        future, options = subject.open_future(future, options)
        subject = run(
            Job.of(subject.model, horizon=horizon, levels=levels, **options), subject.source, future, **workers
        )
    else:
        job = Job.of(model, season, holidays, horizon=horizon, levels=levels, **options)
        subject = run(job, subject, future, **workers)
    with np.errstate(all="ignore"):  # a figure that is undefined becomes NaN, which the page leaves blank
        page = forecast_page(subject, **workers) if isinstance(subject, Outcome) else _PAGES[type(subject)](subject)
        _write(page, path, title)


def _refuse_settled(subject: str, arguments: dict[str, Any]) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"{name} cannot change {subject}. Leave it out, or give it to the call that made that.")


@cache
def _environment() -> Environment:
    loader = PackageLoader("lagwise.report.html")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["link"] = lambda name: "#" + urlencode({"series": name}, errors="replace")
    return environment


def _write(page: dict[str, Any], path: Target, title: str | None) -> None:
    folder = files("lagwise.report.html") / "templates"
    style = (folder / "report.css").read_text("utf-8")
    script = '"use strict";\n' + "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()  # no other script may run
    page |= {"style": style, "script": script, "digest": digest, "title": title or page["title"]}
    if listing := page.get("listing"):
        page |= {"listing": listing.summary(), "data": listing.data()}
    text = _environment().get_template("page.html").render(page, today=words.moment(date.today().isoformat(), "D"))
    with atomic_path(path) as draft:
        draft.write_bytes(text.encode(errors="replace"))
