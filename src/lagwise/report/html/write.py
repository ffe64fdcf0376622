"""Writing a report."""

import base64
import hashlib
import os
from collections.abc import Iterable
from concurrent.futures import Executor
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from lagwise.data.write import atomic_path, check_target
from lagwise.errors import InputError
from lagwise.models.contract import Model
from lagwise.models.forecast import DEFAULT_LEVELS, as_levels
from lagwise.report.html import words
from lagwise.report.html.forecast_page import forecast_page
from lagwise.workflow.backtest.leaderboard import Backtest
from lagwise.workflow.job import Job, Season
from lagwise.workflow.outcome import Outcome
from lagwise.workflow.pipeline import run
from lagwise.workflow.store.fits import Fits

Target = str | os.PathLike[str]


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
    """Write one HTML file that opens offline, about a table's forecast, a Fits' forecast, a Backtest or a Diagnosis.

    A table or path takes the arguments of `lagwise.forecast`, and a Fits those of its `forecast`. A Backtest or a
    Diagnosis is reported as it is. `title` replaces the heading.
    """
    from lagwise.report.html.backtest_page import backtest_page
    from lagwise.report.html.diagnosis_page import diagnosis_page
    from lagwise.workflow.diagnose.result import Diagnosis

    check_report_target(path, [subject, future])
    settled = {"model": model, "season": season, "holidays": holidays}
    if isinstance(subject, Backtest | Diagnosis):
        asked = None if as_levels(levels) == DEFAULT_LEVELS else levels
        _refuse_settled(subject, settled | options | {"horizon": horizon, "future": future, "levels": asked})
        with np.errstate(all="ignore"):
            _write(
                backtest_page(subject.drawn(totals=False))
                if isinstance(subject, Backtest)
                else diagnosis_page(subject),
                path,
                title,
            )
        return
    workers: dict[str, Any] = {"threads": threads, "executor": executor}
    if isinstance(subject, Fits):
        _refuse_settled(subject, settled)
        future, options = subject.open_future(future, options)
        job = Job.of(subject.model, horizon=horizon, levels=levels, **options)
        outcome = run(job, subject.source, future, **workers)
    else:
        job = Job.of(model, season, holidays, horizon=horizon, levels=levels, **options)
        outcome = run(job, subject, future, **workers)
    write_forecast_report(path, outcome, title=title, **workers)


def write_forecast_report(path: Target, outcome: Outcome, *, title: str | None = None, **workers: Any) -> None:
    """Report forecasts that are made already. `workers` goes to `map_chunks`."""
    with np.errstate(all="ignore"):  # a figure that is undefined becomes NaN, which the page leaves blank
        _write(forecast_page(outcome.plain(), **workers), path, title)


def _refuse_settled(subject: Any, arguments: dict[str, Any]) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(
                f"{name} cannot change a {type(subject).__name__}. Leave it out, or give it to the call that made that."
            )


@cache
def _environment() -> Environment:
    loader = PackageLoader("lagwise.report.html")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment


def _write(page: dict[str, Any], path: Target, title: str | None) -> None:
    folder = files("lagwise.report.html") / "templates"
    style, script = ((folder / name).read_text("utf-8") for name in ("report.css", "report.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()  # no other script may run
    page |= {"style": style, "script": script, "digest": digest, "title": title or page["title"]}
    text = _environment().get_template("page.html").render(page, today=words.moment(date.today().isoformat(), "D"))
    with atomic_path(path) as draft:
        draft.write_bytes(text.encode(errors="replace"))
