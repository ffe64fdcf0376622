"""A user's own model: registered, stored, and named on the command line."""

import sys
from dataclasses import dataclass

import pytest
from store_support import assert_same_forecasts, part

import lagwise as lw
from lagwise.cli.main import run
from lagwise.models import registry

PLUGIN = """
from dataclasses import dataclass

import lagwise as lw


@lw.register
@dataclass(frozen=True, repr=False)
class HouseStyle(lw.Naive):
    shop: str = "north"
    version = "1"

    @property
    def learnt_version(self):
        return self.version
"""


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a line as a new process would, with nothing registered."""

    def command(line):
        monkeypatch.setattr(registry, "_registered", {})
        sys.modules.pop("house_models", None)
        return run(line.split()), *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "house_models.py").write_text(PLUGIN)
    part(0, 60).write_csv("sales.csv")
    line = "fit sales.csv --out fits.lagwise --plugin house_models.py --model log(house-style(shop='south'))"
    assert command(line)[0] == 0
    return command


def test_a_registered_model_is_stored_with_its_settings(command):
    assert lw.load("fits.lagwise").model.model.shop == "south"
    assert_same_forecasts(lw.load("fits.lagwise"), lw.fit("sales.csv", "log(house-style)"))
    assert "house-style" in command("--plugin house_models.py models")[1]


def test_a_store_never_imports_its_model_itself(command):
    status, _, err = command("forecast fits.lagwise --horizon 1")
    assert (status, "--plugin" in err, "house_models" in sys.modules) == (2, True, False)
    assert command("forecast fits.lagwise --horizon 1 --plugin=house_models")[0] == 0


def test_other_learnt_constants_mean_a_new_fit_which_the_next_update_keeps(command, tmp_path):
    (tmp_path / "house_models.py").write_text(PLUGIN.replace('"1"', '"2"'))
    forecast, before = (
        "forecast fits.lagwise --horizon 1 --plugin house_models.py",
        (tmp_path / "fits.lagwise").read_bytes(),
    )
    assert "run: lagwise update fits.lagwise" in command(forecast)[2]
    assert (tmp_path / "fits.lagwise").read_bytes() == before
    assert "fitted again" in command("update fits.lagwise --plugin house_models.py")[2]
    assert "fitted again" not in command(forecast)[2]


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [("absent.py", "Cannot find"), ("absent", "Cannot import"), ("json.py", "Rename"), ("", "needs")],
)
def test_a_plugin_that_cannot_be_loaded_is_named(command, tmp_path, plugin, cause):
    (tmp_path / "json.py").touch()
    status, _, err = command(f"models --plugin {plugin}")
    assert (status, cause in err) == (2, True), err


def test_what_a_store_could_not_make_again_is_not_registered():
    class Undeclared(lw.Naive):
        shop: str = "north"

    @dataclass(frozen=True, repr=False)
    class Unfinished(lw.Model):
        pass

    cases = {
        Undeclared: "would lose",
        Unfinished: "lacks",
        type("Theta", (lw.Naive,), {}): "taken",
        lw.Naive(): "class",
    }
    for cls, cause in cases.items():
        with pytest.raises(lw.InputError, match=cause):
            lw.register(cls)
