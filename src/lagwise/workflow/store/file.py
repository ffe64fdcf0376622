"""A store on disk: a Parquet file with a checksum, replaced whole and under a lock. docs/store-format.md has more."""

import hashlib
import io
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from lagwise.data.write import atomic_path, check_target
from lagwise.errors import InputError
from lagwise.forking import require_polars_threads

StorePath = str | os.PathLike[str]
SUFFIX = ".lagwise"
VERSION = 2
KEY = "lagwise"  # of the header, in the Parquet metadata
_HEADER_START = b'{"version": '
_BEFORE_DIGITS = b'"sha256": "'
_DIGITS = 64
_RESTORE = "Restore it from a backup, or fit the series again."


class StoreChangedError(InputError):
    """Saving would undo what somebody else has saved since these fits were loaded."""


def resolved(path: StorePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A store is a file, so give its path, such as fits{SUFFIX}, not a {type(path).__name__}.")
    return Path(path).expanduser().resolve()


def is_store(path: StorePath) -> bool:
    """Whether this file holds fits, or is named as if it did."""
    return Path(path).suffix.lower() == SUFFIX or bool(_header_at(resolved(path)))


def check_replaceable(path: StorePath) -> None:
    """A store replaces only a store, whole or cut short, or an empty file."""
    target = resolved(path)
    check_target(path, suffixes=None)
    if not target.exists() or not target.stat().st_size or "sha256" in _header_at(target):
        return
    if target.suffix.lower() == SUFFIX and os.access(target, os.R_OK) and _is_truncated(target.read_bytes()):
        return
    raise InputError(
        f"{path} is not a lagwise store, and saving would destroy it. Choose another name, such as fits{SUFFIX}, or "
        "delete the file first."
    )


def _is_truncated(data: bytes) -> bool:
    return b"PAR1".startswith(data[:4]) and (len(data) < 12 or not data.endswith(b"PAR1"))


def _beside(store: Path, role: str) -> Path:
    return store.with_name(f".{store.name}.{role}")


@contextmanager
def locked(path: StorePath) -> Iterator[None]:
    """Keep other writers waiting. The system frees the lock if the process dies, and a thread may take it twice."""
    from filelock import FileLock, Timeout

    target = resolved(path)
    check_target(path, suffixes=None)
    # The lock holds nothing, so it is open to all: the store's own permissions say who may write.
    lock = FileLock(_beside(target, "lock"), mode=0o666, is_singleton=True)
    with ExitStack() as stack:
        try:
            try:
                stack.enter_context(lock.acquire(timeout=2))
            except Timeout:
                print(f"Waiting for another update of {path} to finish.", file=sys.stderr)
                stack.enter_context(lock.acquire())
        except OSError as error:
            raise InputError(
                f"Cannot lock {path}: {error}. If the lock file is another user's, delete it while no update runs; "
                "otherwise choose a place where you can write."
            ) from None
        yield


def write_store(path: StorePath, frame: pl.DataFrame, header: dict[str, Any], expected: str | None) -> str:
    """Returns the file's checksum. With `expected`, it replaces only a store that still has that one."""
    check_replaceable(path)
    buffer = io.BytesIO()
    text = json.dumps({"version": VERSION, **header, "sha256": "0" * _DIGITS})
    frame.write_parquet(buffer, compression="lz4", statistics=False, metadata={KEY: text})
    data = buffer.getvalue()
    before, after = _around_checksum(data)
    checksum = _checksum(before, after)
    target = resolved(path)
    with locked(path):
        present = _header_at(target).get("sha256")
        if expected and present not in (None, expected, checksum):
            raise StoreChangedError(
                f"{path} has changed since these fits were loaded or saved, and saving would lose that change. "
                "Load it again and repeat the update, as lagwise.update does in one step, or pass overwrite=True."
            )
        previous = _beside(target, "previous")
        if present is None:  # it belonged to a store that is gone
            previous.unlink(missing_ok=True)
        elif present != checksum:  # a repeated update leaves the first to be undone
            _copy(target, previous, like=target)
        with atomic_path(path, sole_writer=True) as draft, draft.open("wb") as file:
            file.writelines([before, checksum.encode(), after])
    return checksum


def restore_previous(path: StorePath) -> None:
    """Put back the store that the latest save replaced."""
    target = resolved(path)
    previous = _beside(target, "previous")
    check_replaceable(path)
    with locked(path):
        if not previous.exists() or _header_at(previous) == _header_at(target):
            raise InputError(
                f"There is nothing to undo in {path}. Only the latest change can be undone, and only once. "
                "For an earlier state, restore a backup or fit the series again."
            )
        read_store(previous)
        _copy(previous, target, like=target if target.exists() else previous)
        previous.unlink()


def _copy(source: Path, target: Path, like: Path) -> None:
    with atomic_path(target, sole_writer=True, like=like) as draft:
        shutil.copyfile(source, draft)


def read_store(path: StorePath) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The rows and the header. Nothing is decoded until the checksum holds."""
    try:
        data = resolved(path).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check the name, or make it with lagwise fit."
        ) from None
    if _is_truncated(data):
        raise InputError(f"{path} is truncated: it stops short after {len(data):,} bytes. {_RESTORE}")
    header = _header_in(data) if data.startswith(b"PAR1") else {}
    if "sha256" not in header:
        raise InputError(
            f"{path} is not a lagwise store, or is damaged. Give a file that lagwise fit or save() has written."
        )
    if isinstance(header.get("version"), int) and header["version"] > VERSION:
        raise InputError(
            f"{path} comes from a newer lagwise: it has format version {header['version']}, and this one reads up to "
            f"{VERSION}. Upgrade lagwise."
        )
    if header.get("sha256") != _checksum(*_around_checksum(data)):
        raise InputError(f"{path} is damaged, or another program has changed it: its checksum fails. {_RESTORE}")
    require_polars_threads()
    return pl.read_parquet(data), header


def _header_at(path: Path) -> dict[str, Any]:
    """Empty if there is none. A Parquet file ends with its footer, the footer's size, and PAR1."""
    try:
        if not path.is_file():  # reading would use up a pipe
            return {}
        with path.open("rb") as file:
            file.seek(-8, os.SEEK_END)
            size = int.from_bytes(file.read(4), "little")
            ending = file.read()
            file.seek(-8 - size, os.SEEK_END)
            return _header_in(file.read()) if ending == b"PAR1" else {}
    except OSError:
        return {}


def _header_in(data: bytes) -> dict[str, Any]:
    """Found without decoding the footer, since polars panics on a damaged one."""
    try:
        return json.JSONDecoder().raw_decode(data[data.rindex(_HEADER_START) :].decode("latin-1"))[0]
    except (ValueError, RecursionError):
        return {}


def _around_checksum(data: bytes) -> tuple[memoryview, memoryview]:
    first = data.rfind(_BEFORE_DIGITS) + len(_BEFORE_DIGITS)
    return memoryview(data)[:first], memoryview(data)[first + _DIGITS :]


def _checksum(before: memoryview, after: memoryview) -> str:
    digest = hashlib.sha256(before)
    digest.update(after)
    return digest.hexdigest()
