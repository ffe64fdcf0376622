"""Writing results: whole or not at all, never over an input, and safe to open in a spreadsheet."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl

from lagwise.data.cells.distinct import is_text
from lagwise.data.spreadsheet import Sheet, check_sheet, iso_text, workbook
from lagwise.data.wording import listed
from lagwise.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
FORMULA = r"^[=+\-@\t\r]"  # what a spreadsheet would run
_PLAIN_NUMBER = r"^[+\-]?[0-9.]*$"


@contextmanager
def atomic_path(path: str | os.PathLike[str], sole_writer: bool = False, like: Path | None = None) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block ends without an error.

    A `sole_writer` always gets the same one, so that what a killed process leaves behind does not pile up. The new file
    has the owner, group and permissions of the one that it replaces, or of `like` if that is given.
    """
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{target.name}.draft" if sole_writer else f".{os.urandom(6).hex()}{target.suffix}")
    try:
        draft.unlink(missing_ok=True)  # a killed writer may have been another user
        yield draft
        _flush_to_disk(draft, os.O_RDWR)  # or a power cut could keep the new name without the new bytes
        if (original := like or target).exists():
            _copy_access(original, draft)
        draft.replace(target)
        with suppress(OSError):  # Windows and some network drives cannot flush a folder
            _flush_to_disk(target.parent, os.O_RDONLY)
    except (OSError, pl.exceptions.ComputeError) as error:  # polars' Parquet writer wraps the system's errors
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise InputError(
            f"Cannot write {path}: {cause}. Check that the disk has room and that the file is not open, or choose "
            "another place."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()


def _copy_access(original: Path, draft: Path) -> None:
    """Only root may give a file away, and others only to a group of theirs. Windows has neither."""
    status = original.stat()
    if sys.platform != "win32":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group, follow_symlinks=False)
    draft.chmod(status.st_mode)


def _flush_to_disk(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check_target(
    path: str | os.PathLike[str], inputs: Iterable[Any] = (), suffixes: tuple[str, ...] | None = TABLE_SUFFIXES
) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written. `suffixes=None` allows any."""
    target = Path(path).expanduser()
    if suffixes and target.suffix.lower() not in suffixes:
        raise InputError(
            f"Cannot tell what kind of file {path} should be. End its name with one of {listed(suffixes)}."
        )
    folder = target.resolve().parent
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: the folder {folder} does not exist. Create it, or choose another.")
    if not os.access(folder, os.W_OK) or (target.exists() and not (target.is_file() and os.access(target, os.W_OK))):
        raise InputError(f"Cannot write {path}: it is read-only, or not a plain file. Choose another place.")
    sources = [Path(source).expanduser() for source in inputs if isinstance(source, str | os.PathLike)]
    if target.exists() and any(source.exists() and target.samefile(source) for source in sources):
        raise InputError(f"Writing {path} would overwrite the input. Choose another name.")
    if target.suffix.lower() == ".parquet" and any(folder.is_relative_to(source.resolve()) for source in sources):
        raise InputError(f"{path} lies in the input folder, so the next run would read it. Choose another place.")


def write_table(
    frame: pl.DataFrame, path: str | os.PathLike[str] | None = None, sheets: Callable[[], list[Sheet]] | None = None
) -> None:
    """Write CSV, TSV, Parquet or xlsx, as the suffix says. Without a path, CSV goes to standard output.

    `sheets` makes those of a workbook, if it has more than the table.
    """
    if path is None:
        text = _as_text(frame).write_csv()
        if stream := getattr(sys.stdout, "buffer", None):  # UTF-8, whatever the console's code page
            sys.stdout.flush()
            stream.write(text.encode())
        else:
            sys.stdout.write(text)
        sys.stdout.flush()
        return
    check_target(path)
    suffix = Path(path).suffix.lower()
    with atomic_path(path) as draft, draft.open("wb") as file:
        if suffix == ".parquet":
            frame.write_parquet(file)
        elif suffix == ".xlsx":
            file.write(workbook(sheets() if sheets else [Sheet("Sheet1", frame, _label_count(frame))]))
        else:
            frame = _as_text(frame)
            frame.write_csv(file, separator="\t" if suffix == ".tsv" else ",", include_bom=not _is_ascii(frame))


def write_parts(parts: list[Path], path: str | os.PathLike[str]) -> None:
    """Write Parquet files one after another as one table, holding little of it at a time."""
    suffix, rows = Path(path).suffix.lower(), pl.scan_parquet(parts, glob=False, hive_partitioning=False)
    if suffix == ".xlsx":
        check_sheet(rows.select(pl.len()).collect().item())
        write_table(rows.collect(), path)
        return
    with atomic_path(path, sole_writer=True) as draft, draft.open("wb") as file:
        if suffix == ".parquet":
            rows.sink_parquet(file)
            return
        frames = (pl.read_parquet(part.read_bytes()) for part in parts)
        marked = not all(map(_is_ascii, frames))
        for place, part in enumerate(parts):
            first, separator = place == 0, "\t" if suffix == ".tsv" else ","
            frame = _as_text(pl.read_parquet(part.read_bytes()))
            frame.write_csv(file, separator=separator, include_header=first, include_bom=first and marked)


def _label_count(frame: pl.DataFrame) -> int:
    """The ids and times before the first column of fractions, or else the first column."""
    return next((place for place, dtype in enumerate(frame.dtypes) if dtype.is_float()), 1)


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """ISO timestamps, and an apostrophe before any text that a spreadsheet would take for a formula."""
    frame = frame.with_columns(column.cast(pl.String) for column in frame if is_text(column))
    stamps = [iso_text(column) for column in frame if column.dtype == pl.Datetime]
    texts = [_defused(column) for column in frame if column.dtype == pl.String]
    names = _defused(pl.Series(frame.columns, dtype=pl.String))
    return frame.with_columns(*stamps, *texts).rename(dict(zip(frame.columns, names)))


def _defused(texts: pl.Series) -> pl.Series:
    risky = texts.str.contains(FORMULA)
    if risky.any():
        texts = ("'" + texts).zip_with(risky & ~texts.str.contains(_PLAIN_NUMBER), texts).alias(texts.name)
    return texts.replace("", None)


def _is_ascii(frame: pl.DataFrame) -> bool:
    """Excel reads anything else in the local code page, unless the file starts with a byte-order mark."""
    texts = (column for column in frame if column.dtype == pl.String)
    return "".join(frame.columns).isascii() and not any(text.str.contains(r"[^\x00-\x7f]").any() for text in texts)
