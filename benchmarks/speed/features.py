"""Each planning feature with the default model, through one series, a table and the command line, at two sizes.

A row is the whole call. Beside it is the plain forecast of the same input, so a ratio under 1 is the feature's cost.
"""

import contextlib
import io
import tempfile
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import lagwise as lw
from benchmarks.harness import Case
from lagwise.cli.main import run

TREE = "region/store * category/product"
CALENDARS = {"monthly": ("1mo", 60, 12, 12, "1q"), "daily": ("1d", 730, 7, 28, "1w")}


def shop(series: int, every: str, periods: int, season: int) -> pl.DataFrame:
    """Counts, from slow movers to best sellers, with a tenth of the products launched late."""
    rng, place = np.random.default_rng(series), np.arange(series)
    store, product = place % 10, place // 10
    ids = {"region": store // 4, "store": store, "category": product // 7, "product": product}
    names = pl.DataFrame({name: [f"{name} {i}" for i in numbers] for name, numbers in ids.items()})
    days = pl.date_range(date(2019, 1, 1), date(2040, 1, 1), every, eager=True).head(periods).alias("date")
    cycle = 0.3 * np.sin(2 * np.pi * np.arange(periods) / season + product[:, None])
    rates = np.exp(rng.normal(2, 1.5, (series, 1)) + cycle + rng.normal(0, 0.02, (series, periods)).cumsum(axis=1))
    on_sale = (product[:, None] % 10 < 9) | (np.arange(periods) > 0.9 * periods)
    rows = names.join(days.to_frame(), how="cross", maintain_order="left_right")
    return rows.with_columns(units=rng.poisson(rates).ravel()).filter(on_sale.ravel())


def command(*words: Any) -> None:
    with contextlib.redirect_stderr(io.StringIO()) as said:
        if run([*map(str, words)]):
            raise RuntimeError(said.getvalue())


def features(table: pl.DataFrame, horizon: int, per: str, folder: Path) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each one's verb and options."""
    ahead, many = {"horizon": horizon}, table["product"].n_unique() > 1
    plan = lw.forecast(table, horizon, id=["region", "store", "category", "product"])
    plan.select(*table.columns[:-1], units=pl.col("forecast") + 1).gather_every(7).write_csv(folder / "overrides.csv")
    found = {
        "quantiles and bounds": ("forecast", ahead | {"quantiles": (0.5, 0.95), "bounds": (0, 100_000)}),
        "per": ("forecast", ahead | {"per": per}),
        "exclude": ("forecast", ahead | {"exclude": "2020-03..2020-06"}),
        "overrides": ("forecast", ahead | {"overrides": folder / "overrides.csv"}),
        "holidays": ("forecast", ahead | {"holidays": "US"}),
        "whole units": ("forecast", ahead | {"whole": True}),
        "a workbook out": ("forecast", ahead | {"out": folder / "plan.xlsx"}),
        "stock": ("stock", {"lead_time": 4}),
        "stock by fill rate": ("stock", {"lead_time": 4, "fill_rate": 98}),
        "backtest": ("backtest", ahead),
    }
    if many:
        tree = ahead | {"hierarchy": TREE}
        found |= {
            "like and ends": ("forecast", ahead | {"like": "product 9=product 8", "ends": "product 1=2024-03"}),
            "hierarchy": ("forecast", tree),
            "hierarchy by mint": ("forecast", tree | {"reconcile": "mint"}),
            "hierarchy with overrides": ("forecast", tree | {"overrides": folder / "overrides.csv"}),
            "hierarchy with per": ("forecast", tree | {"per": per}),
            "hierarchy, a workbook out": ("forecast", tree | {"out": folder / "plan.xlsx"}),
        }
    return found


def flags(options: dict[str, Any], folder: Path) -> Iterator[str]:
    for name, value in ({"out": folder / "out.csv", "threads": 1} | options).items():
        text = ",".join(map(str, value)) if isinstance(value, tuple | list) else value
        yield f"--{name.replace('_', '-')}" + ("" if value is True else f"={text}")


def cases(scale: float) -> Iterator[Case]:
    ids = {"id": ["region", "store", "category", "product"]}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for calendar, (every, periods, season, horizon, per) in CALENDARS.items():
            for series in (1, int(200 * scale), int(2000 * scale)):
                table, file = shop(series, every, periods, season), folder / "sales.csv"
                table.write_csv(file)
                where = f"{series:,} {calendar} series"
                plain = partial(lw.forecast, table, horizon, threads=1, **ids)
                plain_command = partial(command, "forecast", file, *flags(ids | {"horizon": horizon}, folder))
                for name, (verb, options) in features(table, horizon, per, folder).items():
                    call = partial(getattr(lw, verb), table, threads=1, **ids, **options)
                    yield Case(f"{name}: {where}, a table", call, plain, "plain")
                    call = partial(command, verb, file, *flags(ids | options, folder))
                    yield Case(f"{name}: {where}, command line", call, plain_command, "plain")

                first = table["date"].unique().sort()[-horizon]
                past = table.filter(pl.col("date") < first)
                plan, fits = lw.forecast(past, horizon, **ids), lw.fit(past, **ids)
                yield Case(f"score: {where}, a table", partial(lw.score, plan, table), plain, "plain")
                new = table.filter(pl.col("date") == first)
                yield Case(f"update: {where}, a table", partial(fits.update, new, threads=1), plain, "plain")
                yield Case(f"summary of fits: {where}, a table", fits.summary, plain, "plain")
