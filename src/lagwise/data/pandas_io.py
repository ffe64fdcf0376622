"""Between pandas and polars, without pyarrow."""

import sys
from typing import Any

import numpy as np
import polars as pl


def is_pandas(data: Any, kind: str = "DataFrame") -> bool:
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], kind))


def from_pandas(frame: Any) -> pl.DataFrame:
    return pl.DataFrame([series_from_pandas(column, str(name)) for name, column in frame.items()])


def series_from_pandas(column: Any, name: str) -> pl.Series:
    if column.dtype.kind in "biufM":
        return pl.Series(name, column.to_numpy())
    return pl.Series(name, column.to_numpy(object, na_value=None).tolist())


def to_pandas(frame: pl.DataFrame) -> Any:
    import pandas as pd

    return pd.DataFrame({column.name: _array(column) for column in frame}, copy=False)


def _array(column: pl.Series) -> Any:
    import pandas as pd

    if zone := getattr(column.dtype, "time_zone", None):
        return pd.DatetimeIndex(column.to_numpy()).tz_localize("UTC").tz_convert(zone)
    return np.require(column.to_numpy(), requirements="W")
