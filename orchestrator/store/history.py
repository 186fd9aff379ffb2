"""The earlier sweeps of a run folder: finding their cells again, and joining them into one."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count
from typing import Any

from grids.identity import to_json
from orchestrator.store.folder import RunFolder
from orchestrator.store.manifest import Case, Manifest, case_key
from orchestrator.store.migrations import settings_with_round_off, without_round_off
from orchestrator.store.sameness import StreamIdentity, setting_text


def with_stored_keys(manifest: Manifest, earlier: Sequence[Manifest]) -> Manifest:
    """The manifest, with the keys of earlier sweeps for values that differ from theirs only by round-off."""
    stored: dict[str, str] = {}
    for other in earlier:
        stored |= settings_with_round_off(other.settings, other.keys, other.learner_versions)
        for case in other.cases:
            schedule = replace(case.schedule, **without_round_off(vars(case.schedule)))
            stored[case_key(case.content_hash, schedule)] = case.key
    for other in earlier:  # a cell that was stored without round-off comes first
        for key in [*other.keys, *(case.key for case in other.cases)]:
            stored.pop(key, None)
    if not stored:
        return manifest
    cases = [replace(case, key=stored.get(case.key, case.key)) for case in manifest.cases]
    return replace(manifest, keys=[stored.get(key, key) for key in manifest.keys], cases=cases)


@dataclass
class _Stream:
    """A stream of a folder, with its cases from any of its sweeps."""

    options: dict[str, Any]
    shape: dict[str, Any]
    cases: list[Case]

    @property
    def identity(self) -> StreamIdentity:
        protocol = asdict(replace(self.cases[0].schedule, seed=0))
        return StreamIdentity(self.options, protocol, {case.schedule.seed: case.content_hash for case in self.cases})

    def case_for(self, name: str, seed: int) -> Case:
        """Its case for a seed, or one with no key if it never ran with that seed."""
        for case in self.cases:
            if case.schedule.seed == seed:
                return replace(case, stream=name)
        return Case(name, "", "", replace(self.cases[0].schedule, seed=seed))


def joined_manifest(folder: RunFolder) -> Manifest:
    """One manifest for all the streams, settings and seeds of a folder that have results. The latest sweep's are first.

    Of a setting that ran under several versions of its learner, the latest counts, and so do its latest names. An
    earlier stream whose name has since been given to another gets a number after it.
    """
    latest = folder.read_manifest()
    stored_cases = folder.stored_cases()
    manifests = [
        manifest
        for manifest in folder.manifests()
        if manifest.spacing == latest.spacing and manifest.task is latest.task
    ]
    stored_cases -= {key for manifest in manifests for case in manifest.cases for key in case.grown_from}
    others = {manifest.spacing for manifest in folder.manifests()} - {latest.spacing}
    if others:
        warnings.warn(
            f"Sweeps with {min(others)} are left out, since the latest has {latest.spacing}. "
            "To see one of them, run it again: its cells are stored.",
            stacklevel=2,
        )
    stored_keys = {key for part in folder.read_parts(stored_cases, counts=False) for key in part.keys}
    settings: dict[str, tuple[str, str]] = {}
    names: dict[str, str] = {}
    for manifest in manifests:
        for text, key, version in zip(manifest.settings, manifest.keys, manifest.learner_versions, strict=True):
            if key in stored_keys or manifest is manifests[0]:
                settings.setdefault(setting_text(text), (key, version))
                names.setdefault(setting_text(text), manifest.names.get(text, ""))
    streams = _joined_streams(manifests, stored_cases)
    seeds = list(dict.fromkeys(case.schedule.seed for stream in streams.values() for case in stream.cases))
    cases = [stream.case_for(name, seed) for name, stream in streams.items() for seed in seeds]
    grid = list({to_json(table): table for manifest in manifests for table in manifest.sweep["grid"]}.values())
    options = {name: stream.options for name, stream in streams.items()}
    return replace(
        latest,
        sweep=latest.sweep | {"seeds": seeds, "streams": options, "grid": grid},
        streams={name: stream.shape for name, stream in streams.items()},
        cases=cases,
        settings=list(settings),
        keys=[key for key, _ in settings.values()],
        learner_versions=[version for _, version in settings.values()],
        names={text: name for text, name in names.items() if name},
    )


def _joined_streams(manifests: list[Manifest], stored_cases: set[str]) -> dict[str, _Stream]:
    """Each distinct stream, by name. Those of the first manifest count even if nothing of them is stored."""
    streams: dict[str, _Stream] = {}
    for manifest in manifests:
        is_latest = manifest is manifests[0]
        for name, shape in manifest.streams.items():
            cases = [case for case in manifest.cases if case.stream == name and (is_latest or case.key in stored_cases)]
            if not cases:
                continue
            stream = _Stream(manifest.sweep["streams"][name], shape, cases)
            twins = (
                [] if is_latest else [known for known in streams.values() if known.identity.is_same(stream.identity)]
            )
            if twins:
                twins[0].cases += cases
            else:
                streams[_free_name(name, streams)] = stream
    return streams


def _free_name(name: str, taken: dict[str, _Stream]) -> str:
    numbered = (f"{name} ({number})" for number in count(2))
    return name if name not in taken else next(free for free in numbered if free not in taken)
