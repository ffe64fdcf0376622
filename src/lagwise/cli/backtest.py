"""lagwise backtest"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from lagwise.cli.flags import (
    AS_FOUND,
    BY_DEFAULT,
    NOTHING_MORE,
    USUAL_LEVELS,
    DaskAddress,
    Knowing,
    Levels,
    Modelling,
    Out,
    Per,
    Reading,
    Report,
    Source,
    connected,
    numbers,
    with_lists,
)
from lagwise.cli.output import DONE, PAGES, SOME_FAILED, deliver, deliver_report, say
from lagwise.errors import InputError


def backtest(
    file: Source,
    /,
    *,
    horizon: int | None = None,
    models: Annotated[list[str] | None, Parameter(name=["--models", "--model"])] = None,
    windows: int | None = None,
    step: int | None = None,
    history: int | None = None,
    refit: Annotated[bool, Parameter(negative="--no-refit")] = True,
    cutoff: str | None = None,
    levels: Levels = USUAL_LEVELS,
    per: Per = None,
    by: Literal["model", "level", "series", "horizon"] | None = None,
    out: Out = None,
    forecasts: Path | None = None,
    report: Report = None,
    dask: DaskAddress = None,
    modelling: Modelling = BY_DEFAULT,
    knowing: Knowing = NOTHING_MORE,
    reading: Reading = AS_FOUND,
) -> int:
    """Score models by forecasting a file's own past, beside seasonal naive.

    Parameters
    ----------
    horizon
        How many periods each window forecasts.
    models
        The models to compare, such as auto,auto-ets,theta. By default, auto.
    windows
        How many origins to forecast from. By default, 3.
    step
        The periods between origins. By default, the horizon.
    history
        Fit on only this many recent periods: a sliding window.
    refit
        Estimate at every origin, or only at the first and then update the states.
    cutoff
        Make one hold-out, with history up to and including this date.
    by
        What the leaderboard has rows for. By default the models, at each level of a hierarchy.
    forecasts
        Write every forecast to this file.
    """
    from lagwise.data.write import check_target
    from lagwise.models.registry import parse_models
    from lagwise.workflow.backtest.run import backtest as run_backtest

    if horizon is None and cutoff is None:
        raise InputError("Say how far ahead to test with --horizon, or hold out everything after a date with --cutoff.")
    for target in filter(None, (out, forecasts)):
        check_target(target, [file, *knowing.files])
    if report:
        check_target(report, [file, *knowing.files], PAGES)
    if out and forecasts and out.resolve() == forecasts.resolve():
        raise InputError("--out and --forecasts name the same file. Give each its own.")
    specs = parse_models(",".join(models)) if models else None
    settings: dict[str, Any] = {"step": step, "history": history, "refit": refit, "cutoff": cutoff, "per": per}
    settings |= modelling.keywords() | knowing.keywords() | asdict(with_lists(reading))
    with connected(dask) as client:
        result = run_backtest(
            file, specs, horizon, windows, levels=numbers("--levels", levels), executor=client, **settings
        )
    say(result.panel.found)
    if forecasts:
        deliver(result.forecast_table(), forecasts)
    deliver(result.score_table(by or ("level" if result.tree else "model")), out)
    if report:
        deliver_report(result, report)
    for note in dict.fromkeys([*result.notes, *result.score_table()["note"].drop_nulls()]):
        say(note)
    return SOME_FAILED if any(map(result.failure, result.runs)) else DONE
