"""The examples in the manual run, and its links lead somewhere."""

import re
import shlex

import matplotlib.pyplot as plt
import pytest
from support import ROOT

from lagwise.cli.main import run

PAGES = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda p: p.name
)


@PAGES
def test_examples_run(page, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lagwise.models.registry._registered", {})
    names = {"__name__": __name__}
    for language, code in re.findall(
        r"^```(python|console)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    ):
        if language == "console":
            for line in re.findall(r"^(?:\$ )?lagwise (.*examples/.*)", code, re.MULTILINE):
                assert run(shlex.split(line, comments=True)) == 0, line
            continue
        for word, module in (("LSTM", "torch"), ("pyspark", "pyspark"), ("sktime", "sktime")):
            if word in code:
                pytest.importorskip(module)
        exec(compile(code, page.name, "exec"), names)
    plt.close("all")


@PAGES
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            assert anchor in [
                title.lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            ]
