"""Fits as the rows of a store, and back. Every model is a spec, its estimates and the series, so none has code here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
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
from lagwise.data.reading.rows import VALUE
from lagwise.data.regressors.factors import Factor
from lagwise.data.wording import counted
from lagwise.errors import InputError
from lagwise.forking import require_polars_threads
from lagwise.models.contract import Model
from lagwise.models.estimates import Estimates, texts
from lagwise.models.fit import Fit
from lagwise.models.layout import check_batch
from lagwise.models.registry import model_text, parse_model
from lagwise.workflow.knowledge.known import Known
from lagwise.workflow.pipeline import require_some
from lagwise.workflow.predicting import estimate_panel
from lagwise.workflow.store.file import StorePath, read_store, resolved, write_store
from lagwise.workflow.store.merging import series_of
from lagwise.workflow.store.outdated import is_outdated
from lagwise.workflow.store.recent import RecentRows
from lagwise.workflow.store.state import AnyState, LastUpdate, Scores, State

if TYPE_CHECKING:
    from lagwise.models.var.analysis import VARSystem


SCORE_COLUMNS = ("expected", "lower", "upper")


def load_state(kind: type[AnyState], path: StorePath, **workers: Any) -> AnyState:
    """Estimates that this release cannot use are made again from the history, with `workers`."""
    frame, header = read_store(path)
    try:
        model = parse_model(header["model"])
    except InputError as error:
        raise InputError(
            f"{path} holds a model that this lagwise does not know. If it is your own, register it first, with "
            f"lagwise.register or --plugin; otherwise upgrade lagwise. {error}"
        ) from None
    with _intact(path):
        panel = _panel(frame, header)
    estimated_on = _array(frame["estimated_on"])

    @cache
    def stored() -> Estimates:
        with _intact(path):
            estimates = _estimates(frame, "fit", model, by_name=header["version"] > 1)
            model.check_estimates(estimates, panel.batch)
        return estimates

    outdated = is_outdated(model, header.get("learnt", ""), panel.batch, stored)
    if outdated:
        estimates = estimate_panel(model, panel, **workers)
        require_some(panel, estimates.failed, estimates.notes)
        estimated_on = np.where(estimated_on > 0, panel.batch.lengths, 0)
    else:
        estimates = stored()
    last_update = _last_update(frame, header, panel.batch)
    return kind(
        model,
        panel,
        estimates,
        estimated_on,
        reading=ReadOptions.of(header["reading"]),
        recent=_recent(frame, header),
        last_update=last_update,
        single=header["single"],
        known=Known.from_json(header.get("known", {})),
        checksums={resolved(path): header["sha256"]},
        scores=last_update.scores if last_update else None,
        renewed=outdated,
    )


@contextmanager
def _intact(path: StorePath) -> Iterator[None]:
    """A checksum can hold for rows that no fit has made."""
    try:
        yield
    except (ValueError, pl.exceptions.PolarsError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise InputError(f"{path} is damaged. {cause}. Restore it from a backup, or fit the series again.") from None


def save_state(fits: State, path: StorePath, overwrite: bool = False) -> None:
    require_polars_threads()
    panel, batch = fits.panel, fits.panel.batch
    columns = {f"id.{column.name}": column for column in panel.ids} | {
        "start": batch.starts,
        "season": batch.seasons,
        "values": _lists(batch.values, batch.lengths),
        "regressors": _lists(batch.regressors.ravel(), batch.lengths * len(batch.regressor_names)),
        "note": _strings(panel.notes),
        "estimated_on": fits.estimated_on,
    }
    columns |= _estimate_columns(fits.estimates, "fit", fits.model)
    header = {
        "model": _checked_text(fits.model),
        "learnt": fits.model.learnt_version,
        "calendar": asdict(panel.calendar),
        "ids": panel.ids.columns,
        "time": panel.time_name,
        "value": panel.value_name,
        "regressors": batch.regressor_names,
        "factors": batch.factors,
        "reading": {name: value for name, value in asdict(fits.reading).items() if value is not None},
        "pandas": panel.pandas,
        "single": fits.single,
    }
    if fits.known:
        header["known"] = fits.known.as_json()
    if fits.recent:
        header["recent"] = {"transactions": fits.recent.transactions}
        columns |= _recent_columns(fits.recent)
    if fits.last_update:
        header["last_update"] = {"digest": fits.last_update.digest, "level": fits.last_update.scores.level}
        columns |= _score_columns(fits.last_update.scores, batch)
    place = resolved(path)
    expected = None if overwrite else fits.checksums.get(place)
    fits.checksums[place] = write_store(path, pl.DataFrame(columns), header, expected)


def save_fit(fit: "Fit | VARSystem", path: StorePath, overwrite: bool = False) -> None:
    """One fit is a panel of one; in a joint model, of all the series that it needs."""
    batch = fit.batch
    names = batch.names.tolist() if len(batch) > 1 and batch.names is not None else []
    ids = pl.DataFrame({"series": names} if names else {})
    single: dict[str, Any] = {"index": int(fit.index) if isinstance(fit, Fit) else None}
    single["timed"] = batch.calendar is not None
    if len(batch) == 1 and batch.names is not None:  # it seeds the sample paths
        single["name"] = batch.names[0]
    panel = Panel(ids, batch, texts(len(batch)), "ds", VALUE, "")  # an update may then name its columns freely
    checksums = dict(getattr(fit, "checksums", {}))
    state = State(fit.model, panel, fit.estimates, batch.lengths, single=single, checksums=checksums)
    save_state(state, path, overwrite)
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
            "Register a model of your own with lagwise.register, and use plain numbers and text as settings."
        )
    return text


def _panel(frame: pl.DataFrame, header: dict[str, Any]) -> Panel:
    values = _ragged(frame["values"])
    names = tuple(header["regressors"])
    calendar = Calendar(**header["calendar"])
    regressors = _ragged(frame["regressors"]).values.reshape(len(values.values), len(names))
    starts, seasons = _array(frame["start"]), _array(frame["season"])
    factors = tuple(Factor(column, baseline, tuple(levels)) for column, baseline, levels in header.get("factors", ()))
    batch = Batch(values.values, values.offsets, regressors, names, starts, seasons, calendar, factors=factors)
    check_batch(batch)
    ids = pl.DataFrame([frame[f"id.{name}"].alias(name) for name in header["ids"]])
    frequency = f"{calendar.name} " if calendar.dated else ""
    last = calendar.label(batch.ends.max() - 1)
    found = f"Loaded {counted(len(batch), 'fit')} of {header['value']}, with {frequency}history to {last}."
    pandas = header["pandas"] and find_spec("pandas") is not None
    return Panel(ids, batch, _texts(frame["note"]), header["time"], header["value"], found, pandas)


def _estimate_columns(estimates: Estimates, prefix: str, model: Model) -> dict[str, Any]:
    columns = {
        f"{prefix}.parameters": _lists(estimates.parameters.values, estimates.parameters.lengths),
        f"{prefix}.label": _strings(estimates.labels),
        f"{prefix}.note": _strings(estimates.notes),
        f"{prefix}.failed": estimates.failed,
        f"{prefix}.season": estimates.seasons,
        f"{prefix}.shared": _in_first_row(estimates.shared, len(estimates)),
    }
    if estimates.parts and len(estimates.parts) != len(model.parts):
        raise InputError(f"{model!r} cannot be saved: its `parts` must name every model whose estimates it holds.")
    for (name, inner), part in zip(model.parts.items(), estimates.parts):
        columns |= _estimate_columns(part, f"{prefix}.{name}", inner)
    return columns


def _estimates(frame: pl.DataFrame, prefix: str, model: Model, by_name: bool) -> Estimates:
    """Format 1 numbers the parts. Where no series has a fit, there are none."""
    parts = []
    for place, (name, inner) in enumerate(model.parts.items()):
        inner_prefix = f"{prefix}.{name if by_name else place}"
        if f"{inner_prefix}.failed" in frame:
            parts.append(_estimates(frame, inner_prefix, inner, by_name))
    return Estimates(
        _ragged(frame[f"{prefix}.parameters"]),
        _texts(frame[f"{prefix}.label"]),
        _texts(frame[f"{prefix}.note"]),
        _array(frame[f"{prefix}.failed"]),
        _array(frame[f"{prefix}.season"]),
        tuple(parts),
        _ragged(frame[f"{prefix}.shared"].head(1)).values,
    )


def _recent_columns(recent: RecentRows) -> dict[str, Any]:
    count = len(recent.since)
    lengths = np.bincount(recent.rows["series"].to_numpy(), minlength=count)
    rows = {f"rows.{column.name}": _lists(column, lengths) for column in recent.rows.drop("series")}
    periods = {f"periods.{column.name}": _in_first_row(column, count) for column in recent.periods}
    return {"rows_since": recent.since} | rows | periods


def _recent(frame: pl.DataFrame, header: dict[str, Any]) -> RecentRows | None:
    if "recent" not in header:
        return None
    rows = _unnested(frame, "rows.").insert_column(0, pl.Series("series", _owners(frame["rows.value"])))
    return RecentRows(rows, _array(frame["rows_since"]), _unnested(frame, "periods."), header["recent"]["transactions"])


def _score_columns(scores: Scores, batch: Batch) -> dict[str, Any]:
    series = series_of(batch, scores.slots)
    lengths = np.bincount(series, minlength=len(batch))
    columns = {"index": scores.slots - batch.offsets[series]} | dict(zip(SCORE_COLUMNS, scores.columns))
    return {f"scores.{name}": _lists(column, lengths) for name, column in columns.items()}


def _last_update(frame: pl.DataFrame, header: dict[str, Any], batch: Batch) -> LastUpdate | None:
    if "last_update" not in header:
        return None
    scores = _unnested(frame, "scores.")
    slots = batch.offsets[_owners(frame["scores.index"])] + scores["index"].to_numpy()
    columns = np.array([scores[name].to_numpy() for name in SCORE_COLUMNS])
    return LastUpdate(header["last_update"]["digest"], Scores(header["last_update"]["level"], slots, columns))


def _lists(entries: Any, lengths: Ints) -> pl.Series:
    """The entries in lists of these lengths. polars takes no offsets without pyarrow, so they are grouped."""
    values = pl.Series(entries)
    if lengths[0] and (lengths == lengths[0]).all():
        return values.reshape((len(lengths), int(lengths[0]))).arr.to_list()
    owners = pl.Series(np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)).set_sorted()
    lists = pl.DataFrame({"row": owners, "values": values}).group_by("row", maintain_order=True).agg("values")["values"]
    if lengths.all():
        return lists
    filled = lengths > 0
    return pl.concat([pl.Series([[]], dtype=lists.dtype), lists]).gather(np.where(filled, np.cumsum(filled), 0))


def _in_first_row(entries: Any, count: int) -> pl.Series:
    """What belongs to the whole table."""
    lengths = np.zeros(count, np.int64)
    lengths[0] = len(entries)
    return _lists(entries, lengths)


def _unnested(frame: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """The entries of the columns of lists whose names have this prefix, as a table."""
    lists = (column for column in frame if column.name.startswith(prefix))
    return pl.DataFrame(column.explode(empty_as_null=False).alias(column.name.removeprefix(prefix)) for column in lists)


def _owners(lists: pl.Series) -> Ints:
    """The row of each entry."""
    return np.repeat(np.arange(len(lists)), lists.list.len().to_numpy())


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
