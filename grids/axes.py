"""From what a user writes for one parameter to its list of values."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from learners.errors import InputError
from learners.params import Param

MAX_VALUES = 1_000_000
_BOUND = Param("each number of a range", float, None, "")


def listed(given: Any) -> list[Any]:
    """The items of a list, tuple, range or array, or else the one value."""
    if isinstance(given, np.ndarray) and given.ndim == 0:
        return [given[()]]
    if isinstance(given, set | frozenset):
        return sorted(given, key=lambda value: (isinstance(value, str), value))
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping) else [given]


def axis(param: Param, given: Any, owner: str) -> list[Any]:
    """The checked, distinct values of a value, a range, or a list of those."""
    values: list[Any] = []
    for item in listed(given):
        values += _expand(item, param, f"{owner}: {param.name}") if isinstance(item, Mapping) else [item]
    if not values:
        raise InputError(f"{owner}: {param.name} has no values, so the grid is empty. Give one, or leave it out.")
    return list(dict.fromkeys(param.check(value, owner) for value in values))


def _expand(table: Mapping[str, Any], param: Param, owner: str) -> list[float]:
    if param.kind is int and set(table) == {"from", "to"}:
        table = {**table, "step": 1}
    if set(table) not in ({"from", "to", "step"}, {"from", "to", "log"}):
        raise InputError(
            f"{owner} has the keys {', '.join(map(str, table)) or '(none)'}. "
            "Write a range as { from = 0.1, to = 1, step = 0.1 } or { from = 0.001, to = 1, log = 4 }."
        )
    numbers = {key: _BOUND.check(value, owner) for key, value in table.items()}
    if "log" in table:
        points = _logarithmic(numbers["from"], numbers["to"], numbers["log"], owner)
        return [round(point) for point in points] if param.kind is int else points
    return _stepped(numbers["from"], numbers["to"], numbers["step"], owner)


def _stepped(first: float, last: float, step: float, owner: str) -> list[float]:
    start, stop, stride = (Decimal(repr(number)) for number in (first, last, step))  # decimals leave no float dust
    if stride == 0 or (stop - start) / stride < 0:
        raise InputError(f"{owner} never gets from {first:g} to {last:g} in steps of {step:g}. Change the step.")
    count = math.floor((stop - start) / stride + Decimal("1e-9")) + 1
    if count > MAX_VALUES:
        raise InputError(f"{owner} has more than {MAX_VALUES:,} values. Take a larger step.")
    return [float(start + i * stride) for i in range(count)]


def _logarithmic(first: float, last: float, count: float, owner: str) -> list[float]:
    if min(first, last) <= 0:
        raise InputError(f"{owner} is a log range, so 'from' and 'to' must be above 0.")
    if count != int(count) or not 2 <= count <= MAX_VALUES:
        raise InputError(f"{owner}: 'log' is the number of points, from 2 to {MAX_VALUES:,}, not {count:g}.")
    return [first, *(float(f"{point:.12g}") for point in np.geomspace(first, last, int(count))[1:-1]), last]
