"""Refusing a result that cannot fit, before the work: polars aborts when memory runs out, and a container is killed."""

import numpy as np

from lagwise.errors import InputError
from lagwise.machine import container_limit

MAX_ROWS = 300_000_000
# Bytes a row at the peak of building a table: for its time, model, note and indices, and then for each column.
ROW_BYTES = 80
ID_BYTES = 16
NUMBER_BYTES = 8
PROCESS_BYTES = 300_000_000  # Python, polars and Numba themselves


def require_room(rows: int, *, ids: int, numbers: int, cure: str) -> None:
    """Raise unless a table with this many id columns and columns of numbers fits in memory."""
    if rows > MAX_ROWS:
        raise InputError(f"The result would have {rows:,} rows, and the most is {MAX_ROWS:,}. {cure}")
    needed = rows * (ROW_BYTES + ids * ID_BYTES + numbers * NUMBER_BYTES)
    if needed + PROCESS_BYTES > container_limit() or not _can_reserve(needed):
        raise InputError(
            f"The result would have {rows:,} rows and need about {needed / 1e9:.1f} GB of memory, "
            f"which is more than this process can have. {cure}"
        )


def _can_reserve(size: int) -> bool:
    """The system knows its memory and `ulimit`. Pages that are never touched cost nothing."""
    try:
        np.empty(size, np.uint8)
    except MemoryError:
        return False
    return True
