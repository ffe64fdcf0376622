"""The examples in the manual run and print what it shows, and its links lead somewhere."""

import re
import shlex

import matplotlib.pyplot as plt
import pytest
from support import ROOT

from lagwise.cli.main import run

PAGES = pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda p: p.name
)


NUMBER = re.compile(r"(?<![\w.-])-?\d[\d,]*(?:\.\d+)?(?![\w-])")


def assert_shown(shown, printed):
    """Each line or paragraph that the manual shows was printed. Its numbers may be a little off, as on another CPU."""
    printed = " ".join(printed.split())
    for passage in filter(None, (" ".join(part.split()) for part in re.split(r"^(?:\.\.\.)?$", shown, flags=re.M))):
        words = f"({NUMBER.pattern})".join(map(re.escape, NUMBER.split(passage)))
        found = [numbers_in(match[0]) for match in re.finditer(words, printed)]
        assert pytest.approx(numbers_in(passage), rel=0.02, abs=1) in found, f"{passage}\nis not in\n{printed}"


def numbers_in(text):
    return [float(number.replace(",", "")) for number in NUMBER.findall(text)]


def run_commands(block, capsys):
    """A command that starts with $ is followed by its output."""
    for prompt, line, shown in re.findall(
        r"^(\$ )?lagwise (.*)\n((?:(?!\$ |lagwise ).*\n)*)", block.replace("\\\n", ""), re.M
    ):
        capsys.readouterr()
        assert run(shlex.split(line, comments=True)) == 0, line
        if prompt:
            assert_shown(shown, " ".join(capsys.readouterr()))


@PAGES
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)  # for tables, as a reader sees them
    monkeypatch.setenv("TTY_COMPATIBLE", "0")  # but without bold
    monkeypatch.setenv("COLUMNS", "118")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lagwise.models.registry._registered", {})
    names = {"__name__": __name__}
    for language, code in re.findall(
        r"^```(python|console)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    ):
        if language == "console":
            if "examples/" in code:  # other blocks name files of the reader's own
                run_commands(code, capsys)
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
