"""Random and Sobol samples of a grid's axes and ranges. A larger count keeps the samples of a smaller one."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from grids.axes import Drawn, is_range, with_exact_zero
from learners.errors import InputError
from learners.params import Param, check_table, defaults_of, listed
from learners.randomness import MAX_SEED, random_state

SAMPLE = (
    Param("count", int, None, "How many settings to draw.", low=1, high=100_000),
    Param("method", str, "random", "Independent draws, or a scrambled Sobol sequence.", choices=("random", "sobol")),
    Param("seed", int, 0, "The seed of the draws, which is apart from the sweep's.", low=0, high=MAX_SEED),
)


def samples(params: Mapping[str, Any], given: Any, owner: str) -> Iterator[dict[str, Any]]:
    """Copies of the parameters, each with one choice from every list and one point of every range."""
    table = given if isinstance(given, Mapping) else {"count": given}
    SAMPLE[0].check(table.get("count"), f"{owner}: sample")  # which has no default
    count, method, seed = (defaults_of(SAMPLE) | check_table(table, SAMPLE, f"{owner}: sample")).values()
    paths: list[str] = []

    def note_axis(path: str) -> float:
        paths.append(path)
        return 0.0

    _choose(params, "", note_axis)
    if not paths:
        raise InputError(f"{owner}: sample has nothing to draw from. Give a parameter a list or a range.")
    paths.sort()
    for point in _points(paths, count, method, seed):
        fractions = dict(zip(paths, point.tolist(), strict=True))
        yield _choose(params, "", fractions.__getitem__)


def _points(paths: list[str], count: int, method: str, seed: int) -> np.ndarray:
    """Points in the unit cube, as samples by axes."""
    if method == "random":  # a sequence for each axis, so that a new axis leaves the others as they were
        return np.column_stack([random_state(seed, path).random_sample(count) for path in paths])
    from scipy.stats import qmc

    return qmc.Sobol(len(paths), seed=seed).random_base2((count - 1).bit_length())[:count]


def _choose(given: Any, path: str, number: Callable[[str], float]) -> Any:
    """One choice for every axis in `given`, by the fraction in [0, 1) that `number` gives for the axis's path.

    `number` is also asked for the axes within items that are not chosen.
    """
    if is_range(given):
        return Drawn(given, number(path))
    if isinstance(given, Mapping):
        return {name: _choose(value, f"{path}/{name}", number) for name, value in given.items()}
    items = with_exact_zero(listed(given))
    if len(items) == 1 and items[0] is given:
        return given
    choices = [
        item if isinstance(item, list | tuple) else _choose(item, f"{path}/{i}", number) for i, item in enumerate(items)
    ]
    return [choices[int(number(path) * len(choices))]] if len(choices) > 1 else choices
