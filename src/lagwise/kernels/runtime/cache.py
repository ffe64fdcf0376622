"""Compiled kernels on disk.

An entry is named after everything that its code depends on, starts with a checksum, and appears by a rename. So
processes share a folder without locks, and whatever goes wrong with an entry only makes its kernel compile again.
"""

import hashlib
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

KERNELS = Path(__file__).parents[1]
BESIDE_THE_PACKAGE = KERNELS / "__pycache__"
CHECKSUM_BYTES = 32


@cache
def source_digest(module: str) -> str:
    """A hash of a kernel module and of every kernel module that it imports, however indirectly."""
    source = KERNELS.parents[1].joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    imported = re.findall(r"^from (lagwise\.kernels\.[\w.]+) import", source, re.MULTILINE)
    return _short_hash(source, *map(source_digest, imported))


class KernelCache(NullCache):
    """Replaces Numba's cache, which misses edits to a callee and can pair a new index with old code."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._kernel = f"{function.__module__}.{function.__name__}".removeprefix("lagwise.kernels.")
        self._source = source_digest(function.__module__)
        self._options = options

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        name = self._entry_name(signature, context.codegen())
        for folder in _folders():
            with suppress(Exception):
                entry = (folder / name).read_bytes()
                checksum, payload = entry[:CHECKSUM_BYTES], entry[CHECKSUM_BYTES:]
                if checksum == _checksum(name, payload):
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        _announce("lagwise: compiling for this machine. It happens once for each family of models.")
        return None

    def save_overload(self, signature: Any, compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        name = self._entry_name(signature, compiled.codegen)
        payload = dumps(compiled._reduce())
        for folder in _folders():
            with suppress(OSError):
                _write_whole(folder / name, _checksum(name, payload) + payload)
                self._remove_outdated()
                return
        _announce(
            "lagwise: the compiled kernels cannot be saved, so the next run will compile them again. "
            "Set NUMBA_CACHE_DIR to a folder that is writable and has room."
        )

    def _entry_name(self, signature: Any, codegen: Any) -> str:
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        settings = self._options, numba.config.BOUNDSCHECK, numba.config.OPT
        variant = _short_hash(signature, codegen.magic_tuple(), versions, settings)
        return f"{self._kernel}-{self._source}-{variant}.kernel"

    def _remove_outdated(self) -> None:
        """Only beside the package, since the other folders may serve several installations."""
        for entry in BESIDE_THE_PACKAGE.glob(f"{self._kernel}-*.kernel"):
            if self._source not in entry.name:
                with suppress(OSError):
                    entry.unlink()


def _folders() -> list[Path]:
    """All are read, and the first that can be written to takes new entries."""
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


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()


def _short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _announce(message: str) -> None:
    print(message, file=sys.stderr)
