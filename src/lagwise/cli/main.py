"""The `lagwise` command. Commands import NumPy, polars and Numba only when they run, so that help is quick."""

import io
import os
import sys
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from lagwise.cli.backtest import backtest
from lagwise.cli.diagnose import diagnose
from lagwise.cli.fit import fit
from lagwise.cli.flags import with_repeated_flags
from lagwise.cli.forecast import forecast
from lagwise.cli.models import models
from lagwise.cli.output import BAD_INPUT, say
from lagwise.cli.plugins import without_plugins
from lagwise.cli.score import score
from lagwise.cli.stock import stock
from lagwise.cli.update import undo, update
from lagwise.cli.warm import warm
from lagwise.errors import LagwiseError

INTERRUPTED = 130

app = App(
    name="lagwise",
    help="Forecast the time series in a CSV, Excel or Parquet file.",
    help_epilogue=(
        "Every command takes --plugin FILE, a Python file or module that registers models of your own.\n\n"
        "Exit status: 0 done; 2 bad input, nothing written; 3 some series have no forecast."
    ),
    version=lambda: version("lagwise"),
    default_parameter=Parameter(negative=(), allow_leading_hyphen=False),
    result_action="return_value",
)
for command in (forecast, stock, score, backtest, diagnose, fit, update, undo, models, warm):
    app.command(command)


def run(arguments: list[str] | None = None) -> int:
    try:
        words = without_plugins(sys.argv[1:] if arguments is None else arguments)
        return app(with_repeated_flags(words), exit_on_error=False) or 0
    except CycloptsError:  # already shown
        return BAD_INPUT
    except LagwiseError as error:
        say(f"lagwise: {error}")
        return BAD_INPUT
    except MemoryError:
        say("lagwise: out of memory. Forecast fewer series at a time, or shorten the horizon.")
        return BAD_INPUT


def main() -> None:
    app.suppress_keyboard_interrupt = False
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would redirect it in a code page that lacks most scripts
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        sys.exit(run())
    except KeyboardInterrupt:
        say("lagwise: interrupted.")
        os._exit(INTERRUPTED)  # a kernel that is still running would hold up a normal exit
    except BrokenPipeError:  # the reader, such as head, has had enough
        os._exit(0)
