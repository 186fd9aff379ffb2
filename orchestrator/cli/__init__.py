"""The command line. Commands import what they need when they run, so that --help answers at once."""

import sys
import warnings
from typing import Annotated

import typer

from cluster.errors import ClusterError
from learners.errors import InputError
from orchestrator.cli.doctor import doctor
from orchestrator.cli.rank import rank
from orchestrator.cli.run import run

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (run, rank, doctor):
    app.command()(command)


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
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="streamsweep")
    except (InputError, ClusterError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
