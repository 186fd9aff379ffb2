"""The names, order and colours of a study. The results carry them, so every table and figure has the same."""

import difflib
import json
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import xarray as xr

from learners.errors import InputError, suggest
from learners.registry import LEARNERS
from orchestrator.evaluation.scoring import METRICS, OWN_METRICS
from orchestrator.ranking import maths
from orchestrator.results.conditions import array_of, values_of
from orchestrator.results.coordinates import entrants_of
from orchestrator.results.dataset import task_of
from orchestrator.results.netcdf import Results, opened

_DETAILS = re.compile(r"$| [^\s=]+=| \(baseline\)$")  # what may follow a name in that of a setting or a stream
_PARAMETER = re.compile(r"(?<!\S)[^\s=]+(?==)")


@dataclass(frozen=True)
class Look:
    names: Mapping[str, str] = field(default_factory=dict)
    learners: Sequence[str] = ()  # all of them in order, or none if the ranking orders them
    data_sets: Sequence[str] = ()
    colours: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, results: xr.Dataset) -> "Look":
        return cls(**json.loads(results.attrs.get("look", "{}")))

    def name(self, text: str) -> str:
        """The display name of anything, also as the start or a parameter of a setting's or a stream's name."""
        starts = (key for key in self.names if text.startswith(key) and _DETAILS.match(text, len(key)))
        start = max(starts, key=len, default="")
        details = _PARAMETER.sub(lambda found: self.names.get(found[0], found[0]), text.removeprefix(start))
        return self.names.get(start, "") + details

    def with_names(self, names: Mapping[str, str] | None) -> "Look":
        for name in (names or {}).values():
            maths.check(str(name))
        return replace(self, names={**self.names, **{key: str(name) for key, name in (names or {}).items()}})


def in_order(items: Iterable[str], order: Sequence[str]) -> list[str]:
    """The items in this order. Those that it lacks come last, as they are."""
    places = {name: i for i, name in enumerate(order)}
    return sorted(items, key=lambda item: places.get(item, len(places)))


def with_look(
    results: Results,
    *,
    names: Mapping[str, str] | None = None,
    order: Sequence[str] | None = None,
    colours: Mapping[str, str] | None = None,
) -> xr.Dataset:
    r"""Return the results with a look, which every table, plot and report of them or of a subset then has.

    One look can serve several runs: what these results lack is passed over, with a warning if it looks like a typo.

    Args:
        results: As for `rank`.
        names: Display names for learners, named grids, baselines, data sets, streams, metrics and parameters.
            They are text, but for formulas between \( and \), as in r"\(k\)-NN" and r"SEA\(_a\)". LaTeX and figures
            set those as maths, and elsewhere they read k-NN and SEA_a.
        order: Learners and data sets, in the order to show them. By default that of `names`. The others follow.
        colours: A matplotlib colour for any of the learners. The others take theirs from their place in the order.

    >>> "Nearest neighbours k=9" in str(rank(with_look(results, names={"knn": "Nearest neighbours"})))
    True
    """
    results = opened(results, detail=True)
    names = _table(names, "names")
    colours = _table(colours, "colours")
    if isinstance(order, str) or not isinstance(order, Iterable | None):
        raise InputError(f'order is a list of learners and data sets, such as ["ht", "knn"], not {order!r}.')
    learners = _learners(results)
    data_sets = list(dict.fromkeys(values_of(results).get("data_set", [])))
    stated = [] if order is None else list(order)
    known = nameable(results)
    _check_names(known, name=(names, known), colour=(colours, learners), order=(stated, [*learners, *data_sets]))
    _check_colours(colours)
    for name in names.values():
        maths.check(name)
    order = list(names) if order is None else stated
    look = Look(names, in_order(learners, order), in_order(data_sets, order), colours)
    return results.assign_attrs(look=json.dumps(asdict(look)))


def nameable(results: xr.Dataset) -> list[str]:
    """All that can have a display name."""
    conditions = values_of(results)
    streams = array_of(results, "stream", "stream").tolist() if "stream" in results.variables else []
    parameters = [variable.attrs["parameter"] for variable in results.coords.values() if "parameter" in variable.attrs]
    variables = [str(name).removeprefix("period_") for name in results.data_vars]
    metrics = [*METRICS, *OWN_METRICS, *variables]
    shown = [*_learners(results), *task_of(results).baselines, *conditions.get("data_set", []), *map(str, streams)]
    return list(dict.fromkeys([*shown, *parameters, *conditions, *metrics]))


def check_known(given: Iterable[str], known: Sequence[str], verb: str) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"There is no learner or stream {name!r} to {verb}. {suggest(name, known[:40])}")


def _check_names(known: list[str], **uses: tuple[Iterable[str], list[str]]) -> None:
    """Each use has the names that it was given, and those that suit it. Any others may be meant for another run."""
    is_foreign = not any(name in known for given, _ in uses.values() for name in given)
    for use, (given, suitable) in uses.items():
        verb = "put in order" if use == "order" else use
        unused = [name for name in suitable if name not in given]
        for name in (name for name in given if name not in suitable):
            if is_foreign or name in known or not isinstance(name, str):
                check_known([name], suitable, verb)
            alike = difflib.get_close_matches(name, unused, n=1, cutoff=0.75)
            if alike and name not in LEARNERS:
                warnings.warn(f"These results have no {name!r} to {verb}. Did you mean {alike[0]!r}?", stacklevel=3)


def _learners(results: xr.Dataset) -> list[str]:
    return list(dict.fromkeys(name for of_setting in entrants_of(results) for name in of_setting))


def _table(given: Any, argument: str) -> dict[str, str]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(value, str) for value in given.values()):
        raise InputError(f'{argument} maps names to text, as in {{"ht": "..."}}, unlike {given!r}.')
    return dict(given)


def _check_colours(colours: Mapping[str, str]) -> None:
    if not colours:
        return
    from matplotlib.colors import is_color_like

    for name, colour in colours.items():
        if not is_color_like(colour):
            raise InputError(f'The colour of {name}, {colour!r}, is not known. Give one such as "black" or "#0072B2".')
