"""One stream that turns into another, at once or by degrees."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from learners.errors import InputError
from learners.params import Param, check_depth
from learners.schema import Column, Schema
from learners.targets import target_type
from orchestrator.streams.data import DataWriter, StreamData, are_numbered, block_rows
from orchestrator.streams.generators.base import GENERATED_ROWS, random_sources
from orchestrator.streams.generators.imbalance import IMBALANCE
from orchestrator.streams.limits import MAX_CLASSES
from orchestrator.streams.options import COMMON, SEED
from orchestrator.streams.recipe import Recipe
from orchestrator.streams.sources import Source
from orchestrator.streams.texts import OPEN_KINDS, text_count

_REACH = 5  # widths from `at`, beyond which the chance of the other stream is below 1e-8, and taken as nothing


class DriftSource(Source):
    """Two streams joined as in MOA: row t is from `after` with chance 1 / (1 + exp(-4 (t - at) / width))."""

    name = "The generator 'drift'"
    params = (
        Param("at", int, None, "the row at the middle of the change", low=1),
        Param("width", int, 0, "about how many rows the change takes", low=0, high=10_000_000),
        IMBALANCE,
        *COMMON,
        SEED,
    )
    random = True

    def __init__(self, before: Recipe, after: Recipe) -> None:
        self._sides = {"before": before, "after": after}
        self.endless = after.endless
        self.description = {"generator": "drift", "before": before.options, "after": after.options}
        check_depth(self.description, self.name)
        for side, stream in self._sides.items():
            misplaced = [
                name for name in ("labelled", "delay", "holdout", "warm_up", "costs") if name in stream.options
            ]
            if misplaced:
                raise InputError(f"{self.name}: {misplaced[0]} applies to the whole stream. Move it out of {side}.")
            if stream.endless:  # its default number of rows does not apply here
                self.description[side].pop("rows", None)

    def plain(self) -> Source:
        return DriftSource(self._sides["before"].plain(), self._sides["after"].plain())

    def fingerprint(self) -> str:
        sides = [stream.fingerprint() for stream in self._sides.values()]
        return hashlib.sha256(repr(sides).encode()).hexdigest()  # or quoting would multiply its length at each level

    def write(self, writer: DataWriter, options: Mapping[str, Any]) -> None:
        at = options["at"]
        asked = options.get("rows", GENERATED_ROWS if self.endless else None)
        if asked and at >= asked and "rows" not in options:
            raise InputError(f"{self.name}: at is {at:,}, but there are {asked:,} rows by default. Set rows.")
        coins, seeds = random_sources(options["seed"], 2, purpose=2)
        mix = _Mix(at, options.get("width", 0), coins)
        first_rows = mix.before_taken(asked or mix.stop)
        first = self._load("before", first_rows, int(seeds.integers(2**62)), options)
        if first.data.rows < mix.before_taken(min(at, asked or at)):
            raise InputError(f"{self.name}: before has only {first.data.rows:,} rows, but at is {at:,}. Lower at.")
        mix.exhaust_before(first.data.rows)
        second_rows = asked - mix.before_taken(asked) if asked else None
        second = self._load("after", second_rows, int(seeds.integers(2**62)), options)
        rows = min(mix.position(second.data.rows, later=True), asked or 2**63)
        schema = _join(first, second, self.name)
        writer.target_type = target_type(schema.target)
        writer.expect(rows, len(schema.columns))
        step = block_rows(len(schema.columns))
        for start in range(0, rows, step):
            later = mix.later(start, min(start + step, rows))
            x = np.empty((len(later), len(schema.columns)))
            y = np.empty(len(later), writer.target_type)
            texts = np.empty((len(later), text_count(schema)), object)
            for part, chosen in (first, ~later), (second, later):
                x[chosen], y[chosen], texts[chosen] = part.take(int(chosen.sum()), schema)
            writer.append(x, y, texts if texts.size else None)
        notices = [f"In {part.side}: {notice}" for part in (first, second) for notice in part.data.notices]
        if schema.classes and not set(first.data.schema.classes) & set(second.data.schema.classes):
            notices.append("The streams before and after the drift have no class in common.")
        if asked and rows < asked:
            notices.append(f"There are only {rows:,} rows, fewer than the {asked:,} asked for.")
        drifts = [at]
        drifts += [mix.position(row, later=False) for row in first.drifts]
        drifts += [mix.position(row, later=True) for row in second.drifts]
        if options.get("normalize"):
            writer.normalize(schema)
        writer.finish(schema, first.data.target, notices, drifts=drifts)

    def _load(self, side: str, rows: int | None, seed: int, options: Mapping[str, Any]) -> "_Side":
        stream = self._sides[side]
        if stream.endless:
            stream = stream.with_options(rows=max(1, rows or 0))
        if "imbalance" in options:
            if "generator" not in stream.options or "imbalance" in stream.options:
                raise InputError(f"{self.name}: imbalance needs two generators that have none of their own. Remove it.")
            stream = stream.with_options(imbalance=options["imbalance"])
        data = stream.load(seed)
        return _Side(side, data, stream.drifts(data))


class _Mix:
    """Which stream each row comes from. Only the rows between `start` and `stop` are in doubt."""

    def __init__(self, at: int, width: int, coins: np.random.Generator) -> None:
        self.start = max(0, at - _REACH * width)
        self.stop = at + _REACH * width
        self._later = np.empty(self.stop - self.start, bool)
        step = block_rows(1)
        for start in range(0, len(self._later), step):
            part = self._later[start : start + step]
            distances = np.arange(len(part)) + (self.start + start - at)
            part[:] = coins.random(len(part)) < 1 / (1 + np.exp(-4 * distances / width))

    def later(self, start: int, stop: int) -> np.ndarray:
        """Whether each of these rows comes from the second stream."""
        rows = np.arange(start, stop)
        later = rows >= self.stop
        mixed = (rows >= self.start) & (rows < self.stop)
        later[mixed] = self._later[rows[mixed] - self.start]
        return later

    def before_taken(self, rows: int) -> int:
        """How many of the first `rows` rows come from the first stream."""
        return min(rows, self.stop) - int(np.count_nonzero(self._later[: max(0, rows - self.start)]))

    def exhaust_before(self, rows: int) -> None:
        """Take every row from the second stream once the first has given this many."""
        end = self.position(rows, later=False)
        self._later[max(0, end - self.start) :] = True

    def position(self, row: int, *, later: bool) -> int:
        """Where a row of one of the streams falls; a huge number if it is never used."""
        if not later and row < self.start:
            return row
        mixed_rows = np.flatnonzero(self._later == later)
        index = row if later else row - self.start
        if index < len(mixed_rows):
            return self.start + int(mixed_rows[index])
        return self.stop + index - len(mixed_rows) if later else 2**62


class _Side:
    """One of the two streams, handing out its rows in the terms of the joined schema."""

    def __init__(self, side: str, data: StreamData, drifts: list[int]) -> None:
        self.side = side
        self.data = data
        self.drifts = drifts
        self.order = list(range(len(data.schema.columns)))
        self._taken = 0

    def take(self, count: int, schema: Schema) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The features, the labels and the texts of the next rows."""
        rows = slice(self._taken, self._taken + count)
        self._taken += count
        x = self.data.x[rows][:, self.order]
        for i, column in enumerate(schema.columns):
            categories = self.data.schema.columns[self.order[i]].categories
            if categories and column.categories and categories != column.categories[: len(categories)]:
                codes = np.nan_to_num(x[:, i], nan=-1).astype(int)
                x[:, i] = _positions(categories, column.categories, np.nan)[codes]
        y = self.data.y[rows]
        if schema.classes:
            y = _positions(self.data.schema.classes, schema.classes, -1)[y]
        return x, y, self._texts(rows, schema)

    def _texts(self, rows: slice, schema: Schema) -> np.ndarray:
        if self.data.texts is None:
            return np.empty((rows.stop - rows.start, 0), object)
        own = self.data.schema.of_kind(*OPEN_KINDS)
        return self.data.texts[rows][:, [own.index(self.order[j]) for j in schema.of_kind(*OPEN_KINDS)]]


def _positions(names: Sequence[str], among: Sequence[str], missing: float) -> np.ndarray:
    position = {name: i for i, name in enumerate(among)}
    return np.array([*(position[name] for name in names), missing])


def _join(first: _Side, second: _Side, owner: str) -> Schema:
    """Join two schemas. Columns are matched by name if both have names. Categories and classes are pooled by name."""
    task = first.data.schema.task
    if second.data.schema.task != task:
        raise InputError(f"{owner}: before is {task} and after is {second.data.schema.task}. Give both one task.")
    ours = first.data.schema.columns
    theirs = second.data.schema.columns
    names = [column.name for column in ours]
    other_names = [column.name for column in theirs]
    remedy = "The two streams must have the same features."
    if len(ours) != len(theirs):
        raise InputError(f"{owner}: before has {len(ours):,} features and after has {len(theirs):,}. {remedy}")
    if names != other_names and not are_numbered(names) and not are_numbered(other_names):
        if sorted(names) != sorted(other_names) or len(set(names)) < len(names):
            name = min(set(names) ^ set(other_names) or names)
            raise InputError(f"{owner}: column {name!r} has no one match in the other stream. {remedy}")
        second.order = [other_names.index(name) for name in names]
    columns = []
    for column, other in zip(ours, (theirs[i] for i in second.order), strict=True):
        if column.kind != other.kind:
            raise InputError(
                f"{owner}: column {column.name!r} is a {column.kind or other.kind} in only one stream. {remedy} "
                "Give both the same keys, text and dates."
            )
        if (column.categories is None) != (other.categories is None):
            raise InputError(
                f"{owner}: column {column.name!r} is numeric in one stream and nominal in the other. {remedy}"
            )
        categories = _pooled(column.categories or (), other.categories or ())
        columns.append(Column(column.name, categories or None, column.kind))
    classes = _pooled(first.data.schema.classes, second.data.schema.classes)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{owner}: the streams have {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.")
    return Schema(tuple(columns), classes, task=task)


def _pooled(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*first, *second]))
