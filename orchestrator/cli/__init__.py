"""The command line. Commands import what they need when they run, so that --help answers at once."""

import atexit
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Annotated, Any, TextIO

import typer

from cluster.errors import ClusterError
from cluster.processes import collect_garbage_rarely
from learners.errors import InputError

# Each is a function in the module of the same name, or in the one given below.
COMMANDS = (
    "run",
    "submit",
    "status",
    "cancel",
    "verify",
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
_MODULES = {"predictions": "export"}

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for name in COMMANDS:
    module = importlib.import_module(f"{__name__}.{_MODULES.get(name, name)}")
    command = getattr(module, name)
    summary = (command.__doc__ or "").partition("\n")[0]
    app.command(name, short_help=summary)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"streamsweep {version('streamsweep')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Sweep grids of classifiers or regressors over streams, test-then-train, and rank the settings.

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
    with _guarded_output():
        try:
            app(prog_name="streamsweep")
        except (InputError, ClusterError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)


class _OutputError(BaseException):
    """Standard output takes nothing more. Whatever catches a command's own errors must let this pass."""


class _Output:
    """Standard output, whose failures are told apart from those of any other file."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def write(self, text: str) -> int:
        return self._call(self._file.write, text)

    def flush(self) -> None:
        self._call(self._file.flush)

    def _call(self, method: Callable[..., Any], *args: str) -> Any:
        try:
            return method(*args)
        except OSError as error:
            raise _OutputError(error.strerror) from None


@contextmanager
def _guarded_output() -> Iterator[None]:
    """End the command with one line if standard output meets a full disk or a closed pipe."""
    try:
        with redirect_stdout(_Output(sys.stdout)) as output:
            try:
                yield
            finally:
                output.flush()
    except _OutputError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it ends
        with suppress(OSError):
            print(f"Error: Cannot write to standard output: {error}.", file=sys.stderr)
        sys.exit(1)
