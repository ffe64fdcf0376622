"""Compiled kernels on disk.

An entry is named after everything that its code depends on, starts with a checksum, and appears by a rename. So
processes share a folder without locks, and whatever goes wrong with an entry only makes its kernel compile again.
"""

import hashlib
import os
import re
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from platformdirs import user_cache_dir

from lagwise.kernels.runtime.processors import Target, architecture, portable_target

KERNELS = Path(__file__).parents[1]
BESIDE_THE_PACKAGE = KERNELS / "__pycache__"
IN_THE_WHEEL = KERNELS / "precompiled"
CHECKSUM_BYTES = 32
MADE_FOR = "made-for.txt"  # in the wheel
_ANNOUNCING = threading.Lock()


@cache
def source_digest(module: str) -> str:
    """A hash of a kernel module and of every kernel module that it imports, however indirectly."""
    source = KERNELS.parents[1].joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    imported = re.findall(r"^ *from (lagwise\.kernels\.[\w.]+) import", source, re.MULTILINE)
    return _short_hash(source, *map(source_digest, imported))


class Entries:
    """Those of one kernel. Numba's own cache misses edits to a callee, and can pair a new index with old code."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._kernel = f"{function.__module__}.{function.__name__}".removeprefix("lagwise.kernels.")
        self._source = source_digest(function.__module__)
        self._options = options

    def found(self, signature: tuple[Any, ...], own: Target) -> Iterator[tuple[Path, bytes]]:
        """The whole entries that this processor can run, with their code. Its own come before the portable ones."""
        for target in filter(None, (own, portable_target(own))):
            name = self._name(signature, target)
            for folder in (*_folders(), IN_THE_WHEEL):
                with suppress(OSError):
                    entry = (folder / name).read_bytes()
                    if entry[:CHECKSUM_BYTES] == _checksum(name, entry[CHECKSUM_BYTES:]):
                        yield folder / name, entry[CHECKSUM_BYTES:]

    def save(self, signature: tuple[Any, ...], target: Target, code: bytes) -> None:
        name = self._name(signature, target)
        for folder in _folders():
            with suppress(OSError):
                _write_whole(folder / name, _checksum(name, code) + code)
                self._remove_outdated()
                return
        _announce(
            "lagwise: the compiled kernels cannot be saved, so the next run will compile them again. "
            "Set NUMBA_CACHE_DIR to a folder that is writable and has room."
        )

    def _name(self, signature: tuple[Any, ...], target: Target) -> str:
        system = sys.platform, architecture(), sys.implementation.cache_tag, getattr(sys, "abiflags", ""), sys.maxsize
        versions = numba.__version__, llvmlite.__version__, np.__version__.partition(".")[0]
        settings = self._options, numba.config.BOUNDSCHECK, numba.config.OPT, numba.config.USING_SVML
        variant = _short_hash(tuple(signature), target, system, versions, settings)
        return f"{self._kernel}-{self._source}-{variant}.kernel"

    def _remove_outdated(self) -> None:
        """Only beside the package, since the other folders may serve several installations."""
        for entry in BESIDE_THE_PACKAGE.glob(f"{self._kernel}-*.kernel"):
            if self._source not in entry.name:
                with suppress(OSError):
                    entry.unlink()


def writable_folder() -> Path | None:
    """The one that takes new entries."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def _folders() -> list[Path]:
    first = Path(numba.config.CACHE_DIR, "lagwise") if numba.config.CACHE_DIR else BESIDE_THE_PACKAGE
    return [first, Path(user_cache_dir("lagwise", appauthor=False))]


def _write_whole(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")  # tempfile's would be unreadable to other users
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def announce_compiling() -> None:
    message = "lagwise: compiling for this machine, once for each family of models. `lagwise warm` does them all."
    if (IN_THE_WHEEL / MADE_FOR).exists():
        message += f" The kernels that came with it are for {(IN_THE_WHEEL / MADE_FOR).read_text(encoding='utf-8')}."
    with _ANNOUNCING:  # or two threads could both be the first
        _announce(message)


@cache
def _announce(message: str) -> None:
    print(message, file=sys.stderr)
