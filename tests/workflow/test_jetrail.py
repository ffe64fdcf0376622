import runpy
import sys

from support import ROOT, shared_data


def test_the_example_repeats_the_comparison(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["jetrail.py", str(shared_data("jetrail.csv"))])
    runpy.run_path(str(ROOT / "examples" / "jetrail.py"))
    heading, _, _, *rows = capsys.readouterr().out.splitlines()
    scores = {name: float(score) for name, score in (row.rsplit(maxsplit=1) for row in rows)}
    assert "433 days, tested on the next 61" in heading
    assert list(scores.values())[:5] == [1053.99, 2637.25, 1121.48, 1040.58, 1033.35]
    assert scores["Holt-Winters"] < 700
    assert scores["SARIMA(2,1,4)(0,1,1)[7]"] < 700
    assert scores["ARIMA(7,1,4) with drift"] < 1000  # its differences, scored against levels, would give 3723
