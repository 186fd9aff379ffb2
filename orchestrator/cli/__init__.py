"""The command line. Commands import what they need when they run, so that --help answers at once."""

import atexit
import gc
import importlib
import io
import sys
import warnings
from typing import Annotated

import typer

from cluster.errors import ClusterError
from cluster.processes import collect_garbage_rarely
from learners.errors import InputError

# Each is a function in the module of the same name.
COMMANDS = (
    "run",
    "submit",
    "status",
    "cancel",
    "rank",
    "report",
    "predictions",
    "export",
    "predict",
    "inspect",
    "cache",
    "learners",
    "doctor",
)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for name in COMMANDS:
    command = getattr(importlib.import_module(f"{__name__}.{name}"), name)
    app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"streamsweep {version('streamsweep')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Sweep grids of data-stream classifiers over streams, test-then-train, and rank the settings.

    Exit status: 0 done; 1 some cells failed or are left to do; 2 bad input.
    """


def main() -> None:
    """The program `streamsweep`. The process is ours, so its collector, warnings and output may be set up freely."""
    collect_garbage_rarely()
    atexit.register(gc.freeze)  # which spares a last, slow collection
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    for output in (sys.stdout, sys.stderr):  # names may be in any script, whatever the locale
        if isinstance(output, io.TextIOWrapper):
            output.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="streamsweep")
    except (InputError, ClusterError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
