"""The calls that take a store's path."""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from lagwise.data.options import ReadOptions
from lagwise.errors import InputError, one_of
from lagwise.models.estimates import texts
from lagwise.workflow.knowledge.known import Knowledge
from lagwise.workflow.store.columns import load_state
from lagwise.workflow.store.file import StorePath, is_store, locked, restore_previous
from lagwise.workflow.store.fits import Fits

Refit = Literal["all", "drifted"] | None


def load(path: StorePath) -> Any:
    """What was saved there: the Fits of a table, or one Fit. Loading runs no code from the file, and writes nothing."""
    fits = load_fits(path)
    if fits.renewed:
        warnings.warn(renewal_notice(path), stacklevel=2)
    if fits.single is None:
        return fits
    index = fits.single["index"]
    batch = fits.panel.named(fits.panel.ids.width > 0)
    if "name" in fits.single:
        batch = replace(batch, names=texts(1, fits.single["name"]))
    fit = fits.model.view(fits.estimates, batch if fits.single["timed"] else replace(batch, calendar=None), index or 0)
    loaded = fit.system if index is None else fit  # type: ignore[attr-defined]
    loaded.checksums = fits.checksums
    return loaded


def load_fits(path: StorePath, **workers: Any) -> Fits:
    """Any store as Fits, also that of a single fit."""
    return load_state(Fits, path, **workers)


def opened_source(
    data: Any, future: Any, options: dict[str, Any], tell: Callable[[str], None] = warnings.warn, **workers: Any
) -> tuple[Any, Any, dict[str, Any]]:
    """A job's data, future and options. If the data are fits or their store, those settle the model and the columns."""
    if not isinstance(data, Fits) and not (isinstance(data, str | os.PathLike) and is_store(data)):
        return data, future, options
    settled = ["model", "season", "holidays", "id", "time", "value", "regressors", "origin", "gaps"]
    if future is None:  # with one, these say how to read it
        settled += ["every", "agg"]
    for name in settled:
        if options.get(name):
            where = "these Fits" if isinstance(data, Fits) else f"the fits in {data}"
            raise InputError(f"--{name} cannot change {where}. Leave it out, or give it to lagwise fit.")
    fits = data if isinstance(data, Fits) else load_fits(data, **workers)
    if fits.renewed and not isinstance(data, Fits):
        tell(renewal_notice(data))
    future, options = fits.open_future(future, options)
    return fits.source, future, options | {"model": fits.model}


def renewal_notice(path: StorePath) -> str:
    return (
        f"The estimates in {path} come from another version of its model, so every series was fitted again from the "
        f"stored history. The next save or update keeps the new ones; to keep them now, run: lagwise update {path}"
    )


def update(
    path: StorePath, new_rows: Any = None, *, refit: Refit = None, search: bool = False, **settings: Any
) -> Fits:
    """Load a store, update it, refit "all" or the "drifted" series if asked, and save it. Other writers wait.

    Returns the new fits. `settings` are those of `Fits.update`, and `search` is that of `Fits.refit`.
    """
    with locked(path):
        fits = advanced(path, new_rows, refit, search, **settings)
        fits.save(path)
    if fits.renewed:
        warnings.warn(renewal_done(path), stacklevel=2)
    return fits


def renewal_done(path: StorePath) -> str:
    return (
        f"The estimates in {path} came from another version of its model, so every series was fitted again from the "
        "stored history. The store now holds the new ones."
    )


def advanced(path: StorePath, new_rows: Any, refit: Refit, search: bool, **settings: Any) -> Fits:
    """The fits of a store after an update and a refit, not yet saved."""
    one_of("refit", refit, None, "all", "drifted")
    if search and not refit:
        raise InputError("--search applies only to a refit. Add --refit all or --refit drifted.")
    workers = {name: settings.get(name) for name in ("threads", "executor")}
    fits = load_fits(path, **workers)
    knowledge = Knowledge.taken_from(dict(settings))
    if new_rows is None and not (refit or knowledge):
        if fits.renewed:
            return fits
        raise InputError("There is nothing to do without new rows. Add --refit all or --refit drifted.")
    if fits.single and len(fits) > 1:
        raise InputError(
            f"{path} holds one joint fit, not a table's. Call update on what lagwise.load returns, or make the store "
            "with lagwise fit."
        )
    if new_rows is not None:
        fits = fits.update(new_rows, **settings)
    elif knowledge:
        fits = fits.knowing(knowledge, ReadOptions.among(settings))
    return fits.refit(drifted=refit == "drifted", search=search, **workers) if refit else fits


def undo(path: StorePath) -> None:
    """Take back the latest update, refit or save that changed a store. The one before cannot be undone."""
    restore_previous(path)
