"""Reading a report without a browser."""

import html
import json
import re
import string

import numpy as np
import polars as pl
from support import ROOT, panel_frame, seasonal_series

import lagwise as lw

SALES, GARDEN = (ROOT / "examples" / name for name in ("sales.csv", "garden.csv"))
TREE = "region/store * category/product"
LETTERS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"


def unpacked(text):
    decimals, letters = text.split(":")
    values, whole = [], 0
    for word in re.findall(r"[g-z0-9+/]*[A-Za-f]", letters):
        code = sum((LETTERS.index(letter) & 31) << 5 * place for place, letter in enumerate(word))
        whole = whole + ((code - 1) // 2 if code % 2 else -code // 2) if code else 0
        values.append(float(f"{whole}e{-int(decimals)}") if code else np.nan)
    return np.array(values)


class Page:
    def __init__(self, source):
        self.source = source
        body = re.sub(r"<(script|style)\b.*?</\1>", "", source, flags=re.S)
        self.text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
        embedded = re.search(r'type="application/json">(.*?)</script>', source, re.S)
        self.data = json.loads(embedded[1], parse_constant=lambda name: 1 / 0) if embedded else {}
        sentences = f"{self.text} {self.data.get('reasons')}"
        assert not re.search(r"\b(nan|inf)\b|(of|to) [ .,]", sentences), "an undefined figure"

    @classmethod
    def written(cls, folder, subject, *arguments, **keywords):
        lw.write_report(subject, folder / "report.html", *arguments, **keywords)
        return cls((folder / "report.html").read_text("utf-8"))

    @property
    def charts(self):
        return [json.loads(chart) for chart in re.findall(r"data-chart='(.*?)'", self.source)]

    def row(self, name):
        """Its figures by title; a range is a pair."""
        row = self.data["names"].index(name)
        return {
            column["title"]: (column["values"][row], column["upper"][row])
            if "upper" in column
            else column["values"][row]
            for column in self.data["columns"]
        }

    def flags(self, name):
        """The sentence of each."""
        found = self.data["reasons"].get(str(self.data["names"].index(name)), [])
        return {self.data["concerns"][place]["label"]: why for place, why in found}

    def track(self, name, title="Forecast", side="values", of=None):
        track = next(track for track in (of or self.data)["tracks"] if track["name"] == title)
        return unpacked(track[side][self.data["names"].index(name)])

    def history(self, name):
        return unpacked(self.data["histories"][self.data["names"].index(name)])


def life_cycle():
    """Six years of products that begin, stop and run out."""
    months = np.arange(72)

    def sales(seed, size):
        return np.rint(size * seasonal_series(72, seed=seed))

    frame = panel_frame(
        {
            "steady": sales(0, 5),
            "blank": np.where(months < 36, sales(2, 40), np.nan),
            "dead": np.where(months < 30, sales(4, 90), 0),
            "stopped": np.where(months < 64, sales(3, 4), 0),
            "empty shelf": np.where(months < 70, sales(5, 2), 0),
            "refilled": np.where(abs(months - 65) > 1, sales(6, 2), 0),
            "new": sales(7, 0.2),
        }
    )
    return frame.filter((pl.col("unique_id") != "new") | (pl.col("ds") >= pl.date(2025, 9, 1)))
