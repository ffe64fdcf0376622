"""A progress bar on standard error, which appears only for long work and only where somebody can watch it."""

import sys
import time
from typing import Any, Self

QUIET_SECONDS = 1.0


class Progress:
    _open = 0  # work inside other work shows no bar of its own

    def __init__(self, total: int, unit: str, logged: bool = False) -> None:
        """`logged` work is always long: its bar shows at once, and where nobody can watch it prints a line a tenth."""
        self._logged = logged
        self._total, self._unit, self._done = total, unit, 0
        self._bar: Any = None
        self._task: Any = None

    def __enter__(self) -> Self:
        self._began = time.monotonic()
        self._watched = not Progress._open and ((sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules)
        Progress._open += 1
        if self._logged:
            self.advance(0)
        return self

    def advance(self, count: int = 1) -> None:
        self._done += count
        if self._bar:
            self._bar.update(self._task, completed=self._done)
        elif self._watched and self._done < self._total and self._is_long():
            from rich import console, progress

            columns = progress.BarColumn(), progress.MofNCompleteColumn(), self._unit, progress.TimeRemainingColumn()
            self._bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
            self._task = self._bar.add_task("", total=self._total, completed=self._done)
            self._bar.start()
        elif self._logged and not self._watched and 10 * self._done % self._total < 10 * count:
            print(f"{self._done} of {self._total} {self._unit}", file=sys.stderr)

    def _is_long(self) -> bool:
        return self._logged or time.monotonic() - self._began > QUIET_SECONDS

    def __exit__(self, *_: object) -> None:
        Progress._open -= 1
        if self._bar:
            self._bar.stop()
