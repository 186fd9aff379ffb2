"""The reference page of the learners, written from their declarations."""

import json
from importlib import import_module
from typing import Any

from learners.declaration import REGRESSORS, TASK, Learner, completed
from learners.params import Param
from learners.registry import LEARNERS
from learners.rows import RowLearner
from learners.schema import CLASSIFICATION

COLUMNS = ("Parameter", "Default", "Values", "Meaning")


def as_toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{name} = {as_toml(inner)}' for name, inner in value.items())} }}"
    return json.dumps(value)


def _in_words(value: Any) -> str:
    """One of the values in a parameter's `when`."""
    if value is dict:
        return "a learner"
    return "not given" if value is None else repr(value)


def describe(param: Param) -> tuple[str, str, str, str]:
    """A parameter's row of the table, under COLUMNS."""
    meaning = param.help
    if param.when:
        name, values = param.when
        words = " or ".join(map(_in_words, values))
        meaning += f" Only while {name} is {words}."
    if param.unless:
        meaning += f" No effect while {' and '.join(f'{name} is {value!r}' for name, value in param.unless)}."
    return param.name, "none" if param.default is None else as_toml(param.default), param.allowed, meaning


def traits(learner: Learner) -> str:
    """Two sentences on how a learner nests, and whether it has a GPU path."""
    nesting = "Compiled inside other learners too." if isinstance(learner, RowLearner) else "Has a bank of its own."
    built_in = learner.name in LEARNERS
    on_gpu = built_in and learner.gpu(completed({"learner": learner.name}, learner.tasks[0]))
    path = "Has a GPU path" if on_gpu else "Has no GPU path"
    return f"{nesting} {path}{' with its defaults' if learner.nested else ''}."


def own_params(learner: Learner) -> list[Param]:
    """The parameters that a user sets."""
    return [param for param in learner.params if param != TASK]


def as_text(learner: Learner) -> str:
    """A learner and its parameters, for a terminal."""
    lines = [f"{learner.title}: {learner.summary}", traits(learner)]
    for name, default, allowed, meaning in map(describe, own_params(learner)):
        lines += ["", f"  {name} = {default}  ({allowed})", f"      {meaning}"]
    return "\n".join(lines)


def _heading(learner: Learner) -> str:
    return learner.name if CLASSIFICATION in learner.tasks else f"{learner.name} for {learner.tasks[0]}"


def _family(learner: Learner) -> str:
    """The package that holds a learner's code, or for the baselines their module."""
    module = (learner.model if isinstance(learner, RowLearner) else learner.bank).partition(":")[0]
    return module if module.count(".") == 1 else module.rpartition(".")[0]


def markdown() -> str:
    """The whole page. Each family of learners is introduced by its package's docstring."""
    lines = [
        "# Reference of learners",
        "",
        "Made by `streamsweep learners --markdown`. [Learners](learners.md) gives an overview.",
    ]
    families: dict[str, list[Learner]] = {}
    classifiers = [learner for learner in LEARNERS.values() if CLASSIFICATION in learner.tasks]
    for learner in (*classifiers, *REGRESSORS.values()):
        families.setdefault(_family(learner), []).append(learner)
    tables: dict[tuple[Any, ...], Learner] = {}
    for family, learners in families.items():
        title, _, method = str(import_module(family).__doc__).partition(".\n\n")
        lines += ["", f"## {title}", "", method.strip()]
        for learner in learners:
            original = tables.setdefault(tuple((param.name, param.help) for param in own_params(learner)), learner)
            lines += ["", f"### {_heading(learner)}", "", f"{learner.summary} {traits(learner)}"]
            lines += _parameters(learner, original)
    return "\n".join(lines) + "\n"


def _parameters(learner: Learner, original: Learner) -> list[str]:
    """The lines of a learner's table, or of how it differs from the `original`, which has the same parameters."""
    params = own_params(learner)
    if not params:
        return []
    if original is learner:
        rows = ["| `{}` | `{}` | {} | {} |".format(*describe(param)) for param in params]
        return ["", f"| {' | '.join(COLUMNS)} |", "|---|---|---|---|", *rows]
    changed = [p for p, other in zip(params, own_params(original), strict=True) if p.default != other.default]
    defaults = ", ".join(f"`{p.name} = {as_toml(p.default)}`" for p in changed)
    differences = f", with {defaults}" if changed else ""
    anchor = _heading(original).replace(" ", "-")
    return ["", f"The parameters of [{_heading(original)}](#{anchor}){differences}."]
