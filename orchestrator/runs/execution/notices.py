"""What a run says before it starts: how much there is to do, what runs again, and what else its folder holds."""

import shlex
from collections.abc import Callable, Iterator

import numpy as np

from grids.identity import setting_key
from orchestrator.runs.monitoring.progress import count
from orchestrator.runs.plan import Plan
from orchestrator.store.ledger import Ledger, PerCell, total
from orchestrator.store.manifest import Manifest
from orchestrator.store.migrations import corrections_since, explain, first_version
from orchestrator.store.sameness import setting_text


def opening_notices(
    plan: Plan, ledger: Ledger, missing: PerCell, is_new: Callable[[str], bool] = bool
) -> Iterator[str]:
    """`is_new` keeps out what is no news, since it holds from run to run."""
    sizes = {"stream": plan.manifest.streams, "setting": plan.settings, "seed": plan.manifest.sweep["seeds"]}
    shape = " x ".join(count(len(items), noun) for noun, items in sizes.items())
    yield f"{shape} = {count(len(plan.manifest.cases) * len(plan.settings), 'cell')}, {total(missing):,} to run."
    again = total({case: wanted & ledger.lacking[case][: len(wanted)] for case, wanted in missing.items()})
    if again:
        asked = plan.manifest.extra_scorers
        lacking = " or ".join(name if value is True else f"{name} = {value}" for name, value in asked.items())
        if ledger.has_other_positive:
            lacking += " of the positive class"
        yield f"Running {count(again, 'cell')} again, as they were stored without {lacking}."
    if any(ledger.others.values()) or ledger.folder.stored_cases() - plan.cases.keys():
        earlier = list(ledger.folder.manifests())
        yield from _corrected(plan, ledger, missing, earlier)
        yield from filter(is_new, _left_out(plan, ledger, earlier))


def _corrected(plan: Plan, ledger: Ledger, missing: PerCell, earlier: list[Manifest]) -> Iterator[str]:
    """Why cells run again that an earlier version of their learner has stored."""
    former = {text: (key, version) for manifest in earlier[::-1] for text, key, version in _others(manifest, ledger)}
    cells = 0
    corrections = []
    edited = []
    for i in np.flatnonzero(np.any(list(missing.values()), axis=0)).tolist():
        setting = plan.settings[i]
        version = first_version(setting)
        key, version = former.get(plan.manifest.settings[i]) or (setting_key(setting, version=version), version)
        again = sum(bool(wanted[i]) and key in ledger.others[case] for case, wanted in missing.items())
        if again:
            cells += again
            since = corrections_since(setting, version)
            corrections += since
            if not since:
                edited.append(setting["learner"])
    if cells:
        reasons = [explain(corrections)] if corrections else []
        reasons += [f"the code of {name}, or of a package that it uses, has changed" for name in dict.fromkeys(edited)]
        yield f"Running {count(cells, 'cell')} again, as their learners were corrected: {'; '.join(reasons)}."


def _left_out(plan: Plan, ledger: Ledger, earlier: list[Manifest]) -> Iterator[str]:
    """What earlier sweeps have stored that this one's results will not show."""
    settings = {text for manifest in earlier for text, _, _ in _others(manifest, ledger)} - set(plan.manifest.settings)
    cases = ledger.folder.stored_cases() & {case.key for manifest in earlier for case in manifest.cases}
    cases -= plan.cases.keys()
    for manifest in (*earlier, plan.manifest):
        cases -= {key for case in manifest.cases for key in case.grown_from}
    held = []
    if settings:
        held.append(count(len(settings), "other setting"))
    if cases:
        held.append(f"{count(len(cases), 'other combination')} of stream and seed")
    if held:
        yield (
            f"This folder also holds results for {' and '.join(held)}, which results.nc will leave out. To see all, "
            f"use `streamsweep rank {shlex.quote(str(ledger.folder.path))} --all`, or load(folder, all=True)."
        )


def _others(manifest: Manifest, ledger: Ledger) -> Iterator[tuple[str, str, str]]:
    """The text, key and version of each setting of a manifest that is stored under a key that the plan lacks."""
    stored = [keys for keys in ledger.others.values() if keys]
    for text, key, version in zip(manifest.settings, manifest.keys, manifest.learner_versions, strict=True):
        if any(key in keys for keys in stored):
            yield setting_text(text), key, version
