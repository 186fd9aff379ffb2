"""The public names and flags. A line of interface.txt may be added, or gain an optional argument, but never go."""

import inspect
from functools import cached_property
from pathlib import Path

import typer

import streamsweep
from cluster.queues.site import Site
from learners.registry import LEARNERS
from orchestrator.cli import app
from orchestrator.ranking.api import Ranking
from orchestrator.streams.generators import GENERATORS
from orchestrator.streams.options import FILE

PINNED = Path(__file__).with_name("interface.txt")


def signature(function):
    params = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return inspect.Signature([p for p in params if p.name != "self"])


def python_lines():
    public = {name: getattr(streamsweep, name) for name in streamsweep.__all__ if name != "plots"}
    public |= {f"plots.{name}": getattr(streamsweep.plots, name) for name in streamsweep.plots.__all__}
    for name, value in (public | {"rank()": Ranking}).items():
        if isinstance(value, type) and issubclass(value, Exception):
            yield f"{name} < {value.__base__.__name__}"
        elif value is not Ranking:
            yield f"{name}{signature(value)}"
        for member, kind in vars(value).items() if isinstance(value, type) else ():
            if not member.startswith("_"):
                plain = isinstance(kind, property | cached_property | str)
                yield f"{name}.{member}{'' if plain else signature(getattr(value, member))}"


def command_lines():
    for name, command in typer.main.get_command(app).commands.items():
        for param in command.params:
            default = "" if param.default in (None, False) else f" = {param.default!r}"
            yield f"streamsweep {name} {param.opts[0]}{default}"
        yield f"streamsweep {name}"


def file_lines():
    tables = {f"learner {name}": learner.params for name, learner in LEARNERS.items()}
    tables |= {f"generator {name}": generator.params for name, generator in GENERATORS.items()} | {"stream": FILE}
    for name, params in tables.items():
        yield f"{name}: {', '.join(f'{param.name}={param.default!r}' for param in params)}".strip()
    yield f"site{signature(Site)}".replace(repr(Site.python), "PYTHON")


def test_the_interface_is_the_pinned_one():
    assert sorted([*python_lines(), *command_lines(), *file_lines()]) == PINNED.read_text().splitlines()


def test_the_package_shows_only_its_public_names():
    assert dir(streamsweep) == sorted([*streamsweep.__all__, "__version__"])
