"""The names under which grids enter a comparison. A name is no part of a cell's identity."""

from collections.abc import Iterable
from typing import Any

from learners.errors import InputError
from learners.tasks import TASKS

NAMED = "named"  # the key of a grid's table, and the coordinate of the results
_SEPARATOR = "\n"  # between the names of a setting that several grids hold


def check_name(name: Any) -> str:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f'A grid is named by one line of text, such as "no weighting", not {name!r}.')
    if any(name.strip() in task.baselines for task in TASKS.values()):
        raise InputError(f"{name!r} is a baseline, which every table shows. Give the grid another name.")
    return name.strip()


def name_in(table: dict[str, Any]) -> str:
    """The name of a table of axes, or "". A user's parameter of that name is an axis, and so a list."""
    name = table.get(NAMED)
    return name if isinstance(name, str) else ""


def entrants_in(names: str, learner: str) -> list[str]:
    """The entrants that a setting belongs to. With no name, that is its learner."""
    return names.split(_SEPARATOR) if names else [learner]


def joined_names(entrants: Iterable[str], learner: str) -> str:
    """The inverse of `entrants_in`."""
    distinct = list(dict.fromkeys(entrants))
    return "" if distinct == [learner] else _SEPARATOR.join(distinct)
