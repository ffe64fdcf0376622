"""Fits as the rows of a store, and back. Every model is a spec, its estimates and the series, so none has code here."""

from dataclasses import asdict, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from lagwise.arrays import Ints, Texts
from lagwise.data.batch import Batch
from lagwise.data.calendar import Calendar
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.ragged import Ragged, offsets_of
from lagwise.data.reading.layout import VALUE
from lagwise.data.regressors.factors import Factor
from lagwise.data.wording import counted
from lagwise.errors import InputError
from lagwise.forking import require_polars_threads
from lagwise.models.contract import Model
from lagwise.models.estimates import Estimates, texts
from lagwise.models.fit import Fit
from lagwise.models.registry import model_text, parse_model
from lagwise.workflow.store.file import StorePath, read_store, resolved, write_store
from lagwise.workflow.store.fits import LASTING_OPTIONS, Fits

if TYPE_CHECKING:
    from lagwise.models.var.analysis import VARSystem


def load(path: StorePath) -> Any:
    """What was saved there: the Fits of a table, or one Fit. Loading runs no code from the file."""
    fits = load_fits(path)
    if fits.single is None:
        return fits
    index, batch = fits.single["index"], fits.panel.named(fits.panel.ids.width > 0)
    fit = fits.model.view(fits.estimates, batch if fits.single["timed"] else replace(batch, calendar=None), index or 0)
    loaded = fit.system if index is None else fit  # type: ignore[attr-defined]
    loaded.checksums = fits.checksums
    return loaded


def load_fits(path: StorePath) -> Fits:
    """Any store as Fits, also that of a single fit."""
    frame, header = read_store(path)
    try:
        model = parse_model(header["model"])
    except InputError as error:
        raise InputError(f"{path} holds a model that this lagwise cannot make. Upgrade lagwise. {error}") from None
    return Fits(
        model,
        _panel(frame, header),
        _estimates(frame, "fit"),
        _array(frame["estimated_on"]),
        ReadOptions.of(header["reading"]),
        header["single"],
        {resolved(path): header["sha256"]},
    )


def save_fits(fits: Fits, path: StorePath, overwrite: bool = False) -> None:
    require_polars_threads()
    panel, batch = fits.panel, fits.panel.batch
    columns = {f"id.{column.name}": column for column in panel.ids} | {
        "start": batch.starts,
        "season": batch.seasons,
        "values": _lists(Ragged(batch.values, batch.offsets)),
        "regressors": _lists(Ragged(batch.regressors.ravel(), batch.offsets * len(batch.regressor_names))),
        "note": _strings(panel.notes),
        "estimated_on": fits.estimated_on,
    }
    header = {
        "model": _checked_text(fits.model),
        "calendar": asdict(panel.calendar),
        "ids": panel.ids.columns,
        "time": panel.time_name,
        "value": panel.value_name,
        "regressors": batch.regressor_names,
        "factors": batch.factors,
        "reading": {name: getattr(fits.reading, name) for name in LASTING_OPTIONS},
        "pandas": panel.pandas,
        "single": fits.single,
    }
    frame, place = pl.DataFrame(columns | _estimate_columns(fits.estimates, "fit")), resolved(path)
    fits.checksums[place] = write_store(path, frame, header, None if overwrite else fits.checksums.get(place))


def save_fit(fit: "Fit | VARSystem", path: StorePath, overwrite: bool = False) -> None:
    """One fit is a panel of one; in a joint model, of all the series that it needs."""
    batch = fit.batch
    names = batch.names.tolist() if len(batch) > 1 and batch.names is not None else []
    ids = pl.DataFrame({"series": names} if names else {})
    single = {"index": int(fit.index) if isinstance(fit, Fit) else None, "timed": batch.calendar is not None}
    panel = Panel(ids, batch, texts(len(batch)), "ds", VALUE, "")  # an update may then name its columns freely
    checksums = dict(getattr(fit, "checksums", {}))
    save_fits(Fits(fit.model, panel, fit.estimates, batch.lengths, ReadOptions(), single, checksums), path, overwrite)
    fit.checksums = checksums  # type: ignore[union-attr]


def _checked_text(model: Model) -> str:
    text = model_text(model)
    try:
        readable = parse_model(text) == model
    except InputError:
        readable = False
    if not readable:
        raise InputError(
            f"{model!r} cannot be saved, because a store holds no code and could not make it again. "
            "Use the models that `lagwise models` lists, with plain numbers and text as their settings."
        )
    return text


def _panel(frame: pl.DataFrame, header: dict[str, Any]) -> Panel:
    values, names, calendar = _ragged(frame["values"]), tuple(header["regressors"]), Calendar(**header["calendar"])
    regressors = _ragged(frame["regressors"]).values.reshape(len(values.values), len(names))
    starts, seasons = _array(frame["start"]), _array(frame["season"])
    factors = tuple(Factor(column, baseline, tuple(levels)) for column, baseline, levels in header.get("factors", ()))
    batch = Batch(values.values, values.offsets, regressors, names, starts, seasons, calendar, factors=factors)
    ids = pl.DataFrame([frame[f"id.{name}"].alias(name) for name in header["ids"]])
    found = (
        f"Loaded {counted(len(batch), 'fit')} of {header['value']}, "
        f"with {f'{calendar.name} ' * calendar.dated}history to {calendar.label(batch.ends.max() - 1)}."
    )
    pandas = header["pandas"] and find_spec("pandas") is not None
    return Panel(ids, batch, _texts(frame["note"]), header["time"], header["value"], found, pandas)


def _estimate_columns(estimates: Estimates, prefix: str) -> dict[str, Any]:
    in_first_row = np.append(0, np.full(len(estimates), len(estimates.shared)))
    columns = {
        f"{prefix}.parameters": _lists(estimates.parameters),
        f"{prefix}.label": _strings(estimates.labels),
        f"{prefix}.note": _strings(estimates.notes),
        f"{prefix}.failed": estimates.failed,
        f"{prefix}.season": estimates.seasons,
        f"{prefix}.shared": _lists(Ragged(estimates.shared, in_first_row)),
    }
    for place, part in enumerate(estimates.parts):
        columns |= _estimate_columns(part, f"{prefix}.{place}")
    return columns


def _estimates(frame: pl.DataFrame, prefix: str) -> Estimates:
    parts: list[Estimates] = []
    while f"{prefix}.{len(parts)}.failed" in frame:
        parts.append(_estimates(frame, f"{prefix}.{len(parts)}"))
    return Estimates(
        _ragged(frame[f"{prefix}.parameters"]),
        _texts(frame[f"{prefix}.label"]),
        _texts(frame[f"{prefix}.note"]),
        _array(frame[f"{prefix}.failed"]),
        _array(frame[f"{prefix}.season"]),
        tuple(parts),
        _ragged(frame[f"{prefix}.shared"].head(1)).values,
    )


def _lists(rows: Ragged) -> pl.Series:
    """polars cannot take offsets without pyarrow, so the values are reshaped or grouped."""
    values, lengths = pl.Series(rows.values, dtype=pl.Float64), rows.lengths
    if lengths[0] and (lengths == lengths[0]).all():
        return values.reshape((len(rows), int(lengths[0]))).arr.to_list()
    owners = pl.Series(np.repeat(np.arange(len(rows), dtype=np.uint32), lengths)).set_sorted()
    lists = pl.DataFrame({"row": owners, "values": values}).group_by("row", maintain_order=True).agg("values")["values"]
    if lengths.all():
        return lists
    return pl.concat([pl.Series([[]], dtype=lists.dtype), lists]).gather(np.cumsum(lengths > 0) * (lengths > 0))


def _ragged(lists: pl.Series) -> Ragged:
    lengths: Ints = lists.list.len().to_numpy().astype(np.int64)
    return Ragged(_array(lists.explode(empty_as_null=False)), offsets_of(lengths))


def _array(column: pl.Series) -> Any:
    """Writable, since a read-only array would compile each kernel again."""
    return column.to_numpy(writable=True)


def _strings(entries: Texts) -> pl.Series:
    return pl.Series(entries.tolist(), dtype=pl.String)


def _texts(column: pl.Series) -> Texts:
    """Equal texts share one object."""
    distinct = column.unique()
    return distinct.to_numpy()[column.cast(pl.Enum(distinct)).to_physical().to_numpy()]
