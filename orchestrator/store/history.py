"""The earlier sweeps of a run folder: finding their cells again, and joining them into one."""

import json
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from grids.grid import with_defaults
from grids.identity import setting_key, to_json
from learners.params import plain_value
from orchestrator.store.folder import RunFolder
from orchestrator.store.manifest import Case, Manifest, case_key

_LONG_FRACTION = re.compile(r"\.\d{7}")


def with_stored_keys(manifest: Manifest, earlier: Sequence[Manifest]) -> Manifest:
    """The manifest, with the keys of earlier sweeps for values that differ from theirs only by round-off.

    Release 0.1.0 hashed the 0.30000000000000004 of np.arange as it was, where 0.3 is hashed now.
    """
    stored: dict[str, str] = {}
    for other in earlier:
        for text, key, version in zip(other.settings, other.keys, other.learner_versions, strict=True):
            if version and _LONG_FRACTION.search(text):
                stored[setting_key(_rounded(json.loads(text)), version=version)] = key
        for case in other.cases:
            schedule = replace(case.schedule, **_rounded(vars(case.schedule)))
            stored[case_key(case.content_hash, schedule)] = case.key
    for other in earlier:  # a cell that was stored without round-off comes first
        for key in [*other.keys, *(case.key for case in other.cases)]:
            stored.pop(key, None)
    if not stored:
        return manifest
    cases = [replace(case, key=stored.get(case.key, case.key)) for case in manifest.cases]
    return replace(manifest, keys=[stored.get(key, key) for key in manifest.keys], cases=cases)


def _rounded(table: dict[str, Any]) -> dict[str, Any]:
    return {name: _rounded(value) if isinstance(value, dict) else plain_value(value) for name, value in table.items()}


def joined_manifest(folder: RunFolder) -> Manifest:
    """One manifest for all the streams, settings and seeds of a folder that have results. The latest sweep's are first.

    Of a setting that ran under several versions of its learner, the latest counts. An earlier stream whose name has
    since been given to another gets a number after it.
    """
    latest = folder.read_manifest()
    stored_cases = folder.stored_cases()
    manifests = [one for one in folder.manifests() if one.spacing == latest.spacing]
    stored_cases -= {key for one in manifests for case in one.cases for key in case.grown_from}
    others = {one.spacing for one in folder.manifests()} - {latest.spacing}
    if others:
        warnings.warn(
            f"Sweeps with {min(others)} are left out, since the latest has {latest.spacing}. "
            "To see one of them, run it again: its cells are stored.",
            stacklevel=2,
        )
    stored_keys = {key for part in folder.read_parts(stored_cases, counts=False) for key in part.keys}
    settings: dict[str, tuple[str, str]] = {}
    for manifest in manifests:
        for text, key, version in zip(manifest.settings, manifest.keys, manifest.learner_versions, strict=True):
            if key in stored_keys or manifest is manifests[0]:
                settings.setdefault(to_json(_rounded(with_defaults(json.loads(text)))), (key, version))
    streams = _joined_streams(manifests, stored_cases)
    seeds = list(dict.fromkeys(case.schedule.seed for *_, cases in streams.values() for case in cases))
    cases = [_case_for(name, seed, own) for name, (*_, own) in streams.items() for seed in seeds]
    grid = list({to_json(table): table for manifest in manifests for table in manifest.sweep["grid"]}.values())
    return replace(
        latest,
        sweep=latest.sweep | {"seeds": seeds, "streams": {name: one[0] for name, one in streams.items()}, "grid": grid},
        streams={name: one[1] for name, one in streams.items()},
        cases=cases,
        settings=list(settings),
        keys=[key for key, _ in settings.values()],
        learner_versions=[version for _, version in settings.values()],
    )


def _joined_streams(manifests: list[Manifest], stored_cases: set[str]) -> dict[str, tuple[Any, Any, list[Case]]]:
    """By name, each distinct stream's options, shape and cases."""
    streams: dict[str, tuple[Any, Any, list[Case]]] = {}
    for manifest in manifests:
        for name, shape in manifest.streams.items():
            options = manifest.sweep["streams"][name]
            cases = [case for case in manifest.cases if case.stream == name]
            if manifest is not manifests[0]:
                cases = [case for case in cases if case.key in stored_cases]
                same = next((own for given, _, own in streams.values() if _is_same(given, own, options, cases)), None)
                if same is not None:
                    same += cases
                if same is not None or not cases:
                    continue
            free = next(one for n in count(1) if (one := name if n == 1 else f"{name} ({n})") not in streams)
            streams[free] = options, shape, cases
    return streams


def _is_same(options: Any, cases: list[Case], other_options: Any, others: list[Case]) -> bool:
    """Whether two sweeps hold one stream. A generator gives other rows for each seed."""
    keys = {case.schedule.seed: case.key for case in cases}
    shared = [case for case in others if case.schedule.seed in keys]
    if shared:
        return all(keys[case.schedule.seed] == case.key for case in shared)
    if "generator" in options:
        return options == other_options
    return any(
        case_key(c.content_hash, replace(c.schedule, seed=cases[0].schedule.seed)) == cases[0].key for c in others
    )


def _case_for(name: str, seed: int, cases: list[Case]) -> Case:
    """The stream's case for a seed, or one with no key if it never ran with that seed."""
    found = next((case for case in cases if case.schedule.seed == seed), None)
    return replace(found, stream=name) if found else Case(name, "", "", replace(cases[0].schedule, seed=seed))
