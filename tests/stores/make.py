"""Write the stores that every later release must open, from simulated series, with their forecasts beside them.

    PYTHONPATH=tests python tests/stores/make.py [--rewrite] [NAME ...]

It adds the stores that the current format version's folder lacks, or only those named, such as auto-ets. Never
--rewrite a version that has been released.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
from store_support import SERIES, every_model, month, nights, rows

import lagwise as lw
from lagwise.models.registry import command_name
from lagwise.workflow.store.file import VERSION

HORIZON = 3
COLUMNS = "forecast", "lo_95", "hi_95"


def cases():
    """Each store's name, how to make it, and the future regressors that it needs."""
    table, seen = rows({name: SERIES[name][:48] for name in "ab"}), set()
    for model in every_model():
        name = command_name(type(model).__name__)
        if name not in seen:
            seen.add(name)
            yield name, lambda model=model: lw.fit(table, model), None
    priced = table.with_columns(price=np.random.default_rng(0).integers(5, 9, table.height))
    future = {"month": [str(month(48 + step)) for step in range(HORIZON)], "price": [6] * HORIZON}
    yield "with-regressor", lambda: lw.fit(priced, lw.AutoARIMA(), regressors="price"), future
    yield "open-period", lambda: lw.fit(nights(0, 73), lw.Naive(), every="1w", agg="sum").update(nights(73, 79)), None
    known = {"hierarchy": table.columns[0], "bounds": (0, None), "exclude": f"{month(9)}..{month(11)}", "like": "c=a"}
    known["reconcile"] = "structural"
    known["ends"] = {"b": month(49)}
    known["overrides"] = rows({"a": SERIES["a"][:49]}).tail(1)
    yield "plan", lambda: lw.fit(table, lw.Theta(), **known), None
    yield "single-fit", lambda: lw.AutoETS(season=12).fit(SERIES["c"][:48]), None


def main():
    folder = Path(__file__).with_name(f"version-{VERSION}")
    folder.mkdir(exist_ok=True)
    names = set(sys.argv[1:]) - {"--rewrite"}
    for name, make, future in cases():
        path = folder / f"{name}.lagwise"
        if (name in names or not names) and ("--rewrite" in sys.argv or not path.exists()):
            fits = make()
            fits.save(path)
            table = fits.forecast(HORIZON, future and pl.DataFrame(future))
            table = table.to_frame() if isinstance(fits, lw.Fit) else table
            expected = {"future": future} | {column: table[column].to_list() for column in COLUMNS}
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
    for leftover in folder.glob(".*"):
        leftover.unlink()


if __name__ == "__main__":
    main()
