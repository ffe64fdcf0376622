import io

import pytest

from lagwise.data.options import ReadOptions
from lagwise.data.reading.read import load_panel


@pytest.fixture(scope="session")
def load():
    """Reads a frame, a path, or the text or bytes of a file."""

    def load(data, like=None, **options):
        if isinstance(data, str | bytes):
            data = io.BytesIO(data.encode() if isinstance(data, str) else data)
        return load_panel(data, ReadOptions(**options), like)

    return load


@pytest.fixture(scope="session")
def dates_of():
    def dates_of(panel, series=0):
        return [panel.calendar.label(step) for step in range(panel.batch.starts[series], panel.batch.ends[series])]

    return dates_of
