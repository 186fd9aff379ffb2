"""The report's account of what the streams' options change in the protocol."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from orchestrator.ranking.cautions import listed
from orchestrator.ranking.study import Study


def _after(options: Mapping[str, Any]) -> str:
    which = f"with no {options['label_time']!r} " if options.get("label_time") else ""
    return f"a label {which}is learned {options['label_after']} after its row, by the clock in {options.get('time')!r}"


_BY_OPTION: dict[str, Callable[[Mapping[str, Any]], str]] = {
    "warm_up": lambda options: f"the first {options['warm_up']:,} rows are a warm-up: learned from, but not scored",
    "label_time": lambda options: (
        f"a label is learned only when the clock in {options.get('time')!r} has reached the row's "
        f"{options['label_time']!r}"
    ),
    "label_after": _after,
    "costs": lambda options: (
        "mistakes have costs: learners that give probabilities, and majority, answer with the class of least expected "
        "cost, and all metrics of classes are those of these decisions. cost is the mean for a scored row"
    ),
}


def departures(study: Study) -> Iterator[str]:
    """A sentence for each way in which some streams depart from plain test-then-train."""
    for option, describe in _BY_OPTION.items():
        streams: dict[str, list[str]] = {}
        for stream in study.streams:
            if stream.options.get(option):
                streams.setdefault(describe(stream.options), []).append(stream.name)
        for rule, names in streams.items():
            yield f"On {listed(map(study.look.name, study.named(names)))}, {rule}."
