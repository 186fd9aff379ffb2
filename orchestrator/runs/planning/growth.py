"""Growing streams: finding the earlier cases that a longer one can go on from."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from learners.errors import InputError
from orchestrator.evaluation.clock import awaited_rows, hash_of_start
from orchestrator.runs.planning.cases import Loaded
from orchestrator.store.manifest import Case, Manifest
from orchestrator.streams import StreamData
from orchestrator.streams.options import PLAIN


def as_read_before(loaded: Loaded, earlier: Sequence[Manifest], say: Callable[[str], None]) -> Loaded:
    """A growing stream that a folder has without keys, text and dates is read so for as long as it fits its columns."""
    name, stream, seed, data = loaded
    before = next((manifest for manifest in earlier if name in manifest.streams), None)
    if not (stream.growing and data.schema.is_raw and before):
        return loaded
    if any(before.sweep["streams"][name].get(option) != stream.options.get(option) for option in PLAIN):
        return loaded
    columns = before.streams[name].get("columns", ())
    if not columns or any(isinstance(described, str) for _, described in columns):
        return loaded
    try:
        plain = stream.plain().load(seed)
    except InputError:  # it has no usable column without them
        return loaded
    if json.dumps(plain.schema.to_dict()["columns"]) != json.dumps(columns):
        return loaded
    if seed == before.sweep["seeds"][0]:
        say(f"{name}: This folder has the stream without keys, text and dates, and goes on so. A new one has them.")
    return loaded._replace(data=plain)


def with_ancestors(
    manifest: Manifest,
    data: Mapping[str, StreamData],
    earlier: Sequence[Manifest],
    have_states: set[str],
    say: Callable[[str], None],
) -> Manifest:
    """The manifest, with `grown_from` filled in. `data` is by case, and `earlier` has the latest first."""
    present = {case.key for case in manifest.cases}
    known = {case.key: (case, sweep.streams[case.stream]) for sweep in reversed(earlier) for case in sweep.cases}
    candidates = [known[key] for key in sorted(have_states & known.keys() - present)]
    first_rows = cache(lambda folder, rows: StreamData(folder).hash_of_first(rows))

    def begins_as(case: Case, old: Case) -> bool:
        if not (case.schedule.growing and case.schedule.continues(old.schedule)):
            return False
        if case.schedule.clock:
            return hash_of_start(data[case.key], case.schedule, old.settled_rows) == old.settled_hash
        return first_rows(data[case.key].folder, old.schedule.rows) == old.content_hash

    cases = []
    for case in manifest.cases:
        found = [old for old, _ in candidates if begins_as(case, old)]
        if case.schedule.growing and case.schedule.clock:
            case = _with_settled_rows(case, data[case.key], found, known[case.key][0] if case.key in known else None)
        noted = known[case.key][0].grown_from if case.key in known else ()  # whose states may be gone by now
        cases.append(replace(case, grown_from=sorted({*noted, *(old.key for old in found)} - present)))
        if not case.schedule.growing or case.key in have_states:
            continue
        before = next((old for sweep in earlier for old in sweep.cases if _is_before(old, case, have_states)), None)
        rows = max((old.kept_rows for old in found), default=0)
        if before and before.kept_rows > rows:
            why = _what_changed(known[before.key][1], manifest.streams[case.stream], before, case)
            start = f"goes on from row {rows:,}" if found else "starts afresh"
            say(f"{case.stream}: {why}, so this stream {start}. What is stored stays.")
        elif found and case.schedule.clock:
            say(f"{case.stream}: It goes on from row {rows:,}, before which no label was missing.")
        elif found:
            say(f"{case.stream}: {case.schedule.rows - rows:,} new rows follow the {rows:,} that have been run.")
    return replace(manifest, cases=cases)


def _with_settled_rows(case: Case, data: StreamData, ancestors: Sequence[Case], stored: Case | None) -> Case:
    """The case, with the row at which its state is kept. That is never before a state that it goes on from."""
    if stored:
        return replace(case, settled_rows=stored.settled_rows, settled_hash=stored.settled_hash)
    first_awaited = int(awaited_rows(data, case.schedule).min(initial=data.rows))
    rows = max([first_awaited, *(old.settled_rows for old in ancestors)])
    return replace(case, settled_rows=rows, settled_hash=hash_of_start(data, case.schedule, rows))


def _is_before(old: Case, case: Case, have_states: set[str]) -> bool:
    """Whether an earlier case has this one's name and seed, and states to go on from."""
    return (old.stream, old.schedule.seed) == (case.stream, case.schedule.seed) and old.key in have_states


def _what_changed(then: dict[str, Any], now: dict[str, Any], old: Case, case: Case) -> str:
    """Why a stream cannot go on from an earlier case, given its shape then and now."""
    added = [name for name in now["classes"] if name not in then["classes"]]
    if added:
        return f"the class {added[0]!r} is new (declare all classes ahead to avoid this)"
    gone = [name for name in then["classes"] if name not in now["classes"]]
    if gone:
        return f"the class {gone[0]!r} is gone"
    before, after = (dict(map(tuple, shape.get("columns", ()))) for shape in (then, now))
    for name, categories in after.items():
        if isinstance(categories, str) or isinstance(before.get(name), str):
            if categories == before.get(name):
                continue
            now_as = f"as a {categories}" if isinstance(categories, str) else "otherwise"
            return f"{name!r} is now read {now_as} (name columns in keys, text or drop to settle that ahead)"
        added = [category for category in categories or () if category not in (before.get(name) or ())]
        if before.get(name) and added:
            return f"the category {added[0]!r} of {name!r} is new (declare categories ahead, or name it in keys)"
    if now["rows"] < then["rows"]:
        return f"it has {now['rows']:,} rows where it had {then['rows']:,}"
    if [(name, bool(values)) for name, values in before.items()] != [(n, bool(v)) for n, v in after.items()]:
        return "its columns have changed"
    if not (case.schedule.continues(old.schedule) or case.schedule == old.schedule):
        return "its labels, periods or drifts are set otherwise"
    return "earlier rows or their labels have changed" if case.schedule.clock else "earlier rows have changed"
