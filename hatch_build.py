"""The build hook of `make wheel`, which puts every kernel in the wheel, compiled for the portable level."""

import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import version as version_of
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Precompiling(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        from lagwise.kernels.runtime import cache, warming

        subprocess.run([sys.executable, "-m", "lagwise", "warm", "--portable"], check=True)
        folder = cache.IN_THE_WHEEL.relative_to(cache.KERNELS.parents[1]).as_posix()
        self._folder = tempfile.TemporaryDirectory()
        level, note = warming.portable_level(), Path(self._folder.name, cache.MADE_FOR)
        system = f"Python {sysconfig.get_python_version()} on {sysconfig.get_platform()} ({level.cpu})"
        note.write_text(f"{system} with numba=={version_of('numba')}", encoding="utf-8")
        print(f"The kernels are for {note.read_text(encoding='utf-8')}.", file=sys.stderr)
        for file in (note, *(job.entry(level) for job in warming.every_job())):
            build_data["force_include"][str(file)] = f"{folder}/{file.name}"
