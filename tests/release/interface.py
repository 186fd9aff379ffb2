"""The public interface as lines of text, and the rule by which a later one must honour an earlier one."""

import ast
import inspect
import re
from dataclasses import fields
from functools import cached_property

import typer

import streamsweep
from cluster.queues.site import Site
from grids.sampling import SAMPLE
from learners.bank import Chunk
from learners.registry import LEARNERS
from learners.schema import Column, Schema
from orchestrator.cli import app
from orchestrator.ranking.api import Ranking
from orchestrator.ranking.statistics import Comparison
from orchestrator.runs import halving
from orchestrator.runs.status import RunStatus
from orchestrator.streams.drift import DriftSource
from orchestrator.streams.generators import GENERATORS
from orchestrator.streams.options import FILE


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
    records = {"chunk": Chunk, "schema": Schema, "column": Column, "rank().tests": Comparison, "status": RunStatus}
    for name, record in records.items():
        yield from (f"{name}.{field.name}" for field in fields(record))


def command_lines():
    for name, command in typer.main.get_command(app).commands.items():
        for param in command.params:
            default = "" if param.default in (None, False) else f" = {param.default!r}"
            yield f"streamsweep {name} {param.opts[0]}{default}"
        yield f"streamsweep {name}"
        arguments = [p for p in command.params if not p.opts[0].startswith("-")]
        needed = [p.name for p in command.params if p.required and p not in arguments]
        words = [p.name + "=None" * (not p.required) for p in arguments] + (["*", *needed] if needed else [])
        yield f"streamsweep {name} takes({', '.join(words)})"


def file_lines():
    tables = {f"learner {name}": learner.params for name, learner in LEARNERS.items()}
    tables |= {f"generator {name}": generator.params for name, generator in GENERATORS.items()}
    tables |= {"stream": FILE, "drift": DriftSource.params, "halving": halving.PARAMS, "sample": SAMPLE}
    words = set()
    for name, params in tables.items():
        yield f"{name}: {', '.join(f'{param.name}={param.default!r}' for param in params)}".strip()
        words |= {f"{name} {p.name} takes: {', '.join(f'{word!r}' for word in p.choices)}" for p in params if p.choices}
    yield from words
    yield f"site{signature(Site)}".replace(repr(Site.python), "PYTHON")


def present_lines():
    return sorted([*python_lines(), *command_lines(), *file_lines()])


def parse(line):
    """A line's name, the names that it takes by position, and the default of each thing that it takes."""
    if found := re.fullmatch(r"((?:rank\(\))?[^(:]*)\((.*)\)", line.replace("rank()", "ranking")):
        arguments = ast.parse(f"def f({found[2]}): pass").body[0].args
        names = [argument.arg for argument in arguments.args]
        defaults = [None] * (len(names) - len(arguments.defaults)) + arguments.defaults + arguments.kw_defaults
        every = zip(names + [argument.arg for argument in arguments.kwonlyargs], defaults, strict=True)
        takes = {name: ast.unparse(default) if default else "required" for name, default in every}
        return found[1], names, takes | ({"**": "any"} if arguments.kwarg else {})
    name, _, table = line.partition(":")
    call = ast.parse(f"f({table})").body[0].value
    return name, [], {k.arg: ast.unparse(k.value) for k in call.keywords} | {a.value: "word" for a in call.args}


def breaks(pinned, present):
    """What a program written against the pinned lines could do, and now cannot."""
    now = {name: rest for name, *rest in map(parse, present)}
    for name, positions, takes in map(parse, pinned):
        if name not in now:
            yield f"{name} is gone"
            continue
        positions_now, takes_now = now[name]
        if name != "site" and positions_now[: len(positions)] != positions:  # a site file names its keys
            yield f"{name} takes its arguments in another order"
        for argument, default in takes.items():
            if argument not in takes_now:
                yield f"{name} has lost {argument}"
            elif default not in ("required", takes_now[argument]):
                yield f"{name} has another default for {argument}"
        for argument in takes_now.keys() - takes.keys():
            if takes_now[argument] == "required":
                yield f"{name} now needs {argument}"
