"""The reference page of the learners, written from their declarations."""

import json
from typing import Any

from learners.declaration import Learner, completed
from learners.params import Param
from learners.registry import LEARNERS
from learners.rows import RowLearner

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
    path = "Has a GPU path" if learner.gpu(completed({"learner": learner.name})) else "Has no GPU path"
    return f"{nesting} {path}{' with its defaults' if learner.nested else ''}."


def markdown() -> str:
    lines = [
        "# Reference of learners",
        "",
        "Made by `streamsweep learners --markdown`. [Learners](learners.md) explains them.",
    ]
    tables: dict[tuple[Any, ...], Learner] = {}
    for learner in LEARNERS.values():
        lines += ["", f"## {learner.name}", "", f"{learner.summary} {traits(learner)}"]
        original = tables.setdefault(tuple((p.name, p.help) for p in learner.params), learner)
        if original is not learner and learner.params:
            changed = [
                p for p, other in zip(learner.params, original.params, strict=True) if p.default != other.default
            ]
            defaults = ", ".join(f"`{p.name} = {as_toml(p.default)}`" for p in changed)
            differences = f", with {defaults}" if changed else ""
            lines += ["", f"The parameters of [{original.name}](#{original.name}){differences}."]
        elif learner.params:
            lines += ["", f"| {' | '.join(COLUMNS)} |", "|---|---|---|---|"]
            lines += ["| `{}` | `{}` | {} | {} |".format(*describe(param)) for param in learner.params]
    return "\n".join(lines) + "\n"
