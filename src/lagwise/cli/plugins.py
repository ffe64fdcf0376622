"""--plugin: the user's own models, on the command line. Only the user names the code that runs, never a store."""

import argparse
import importlib
import sys
from pathlib import Path

from lagwise.errors import InputError


def without_plugins(arguments: list[str]) -> list[str]:
    """Import what each --plugin names, and return the other arguments."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--plugin", action="append", default=[])
    try:
        found, others = parser.parse_known_args(arguments)
    except argparse.ArgumentError:
        raise InputError("--plugin needs a Python file or module, such as --plugin my_models.py.") from None
    for name in found.plugin:
        if name.endswith(".py"):
            _import_file(Path(name).expanduser().resolve())
        else:
            _import_module(name)
    return others


def _import_file(path: Path) -> None:
    """As a module of its folder, so that it can import its neighbours, and its classes can be pickled."""
    if not path.is_file():
        raise InputError(f"Cannot find the plugin {path}. Check the name.")
    sys.path.append(str(path.parent))
    if _import_module(path.stem) != path:
        raise InputError(f"The plugin {path.name} has the name of another module. Rename it.")


def _import_module(name: str) -> Path:
    """Returns its file. An error in the user's code keeps its traceback, which they need."""
    if not all(name.split(".")):
        raise InputError(f"--plugin takes a .py file or a module's name, but it is {name!r}.")
    try:
        return Path(getattr(importlib.import_module(name), "__file__", None) or "").resolve()
    except ModuleNotFoundError as error:
        raise InputError(f"Cannot import the plugin {name}: {error}. Install it, or give a .py file.") from None
