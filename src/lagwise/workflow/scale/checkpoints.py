"""The finished batches of a run, kept beside its output until that is written."""

import errno
import hashlib
import io
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from filelock import FileLock, Timeout

from lagwise.data.reading.read import Extent
from lagwise.data.write import atomic_path
from lagwise.errors import InputError

_KEY = "lagwise"


class Facts(NamedTuple):
    """Of one batch."""

    extent: Extent
    rows: int
    failed: int
    has_notes: bool
    first_note: str


def as_part(table: pl.DataFrame, facts: Facts) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer, compression="lz4", statistics=False, metadata={_KEY: json.dumps(facts)})
    return buffer.getvalue()


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    @property
    def scratch(self) -> Path:
        """For what no later run can use."""
        return self.folder / "scratch"

    def path(self, batch: int) -> Path:
        return self.folder / f"{batch}.part"

    def finished(self) -> frozenset[int]:
        return frozenset(int(path.stem) for path in self.folder.glob("*.part"))

    def save(self, batch: int, part: bytes) -> None:
        with atomic_path(self.path(batch), sole_writer=True) as draft:
            draft.write_bytes(part)

    def facts(self, batch: int) -> Facts:
        with self.path(batch).open("rb") as file:
            extent, *others = json.loads(pl.read_parquet_metadata(file)[_KEY])
        return Facts(Extent(*extent), *others)


@contextmanager
def checkpoints_for(out: Path, *identity: Any) -> Iterator[Checkpoints]:
    """Those of an earlier run with the same `identity`, if any. They last until the block ends without an error."""
    home = out.with_name(f".{out.name}.batches")
    saved = Checkpoints(home / hashlib.sha256(repr(identity).encode()).hexdigest()[:32])
    try:
        home.mkdir(exist_ok=True)
        with FileLock(home / "lock", timeout=0):
            for stale in [*(path for path in home.iterdir() if path.is_dir() and path != saved.folder), saved.scratch]:
                shutil.rmtree(stale, ignore_errors=True)
            saved.scratch.mkdir(parents=True)
            try:
                yield saved
                shutil.rmtree(saved.folder)
            finally:
                shutil.rmtree(saved.scratch, ignore_errors=True)
                if not saved.finished():
                    shutil.rmtree(home, ignore_errors=True)
    except Timeout:
        raise InputError(f"Another run is writing {out}. Wait for it, or choose another name.") from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
            raise
        raise InputError(f"Cannot write in {home}: {error.strerror}. Make room, or choose another place.") from error
