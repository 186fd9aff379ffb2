"""The description of a stream: its source and its options."""

import copy
import itertools
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from learners.errors import InputError, suggest
from learners.schema import Schema
from orchestrator.streams.cache import cached
from orchestrator.streams.data import DataWriter, StreamData
from orchestrator.streams.drift import DriftSource
from orchestrator.streams.options import SCHEDULE, SEED, Reading, check_options
from orchestrator.streams.sources import DatasetSource, FileSource, FrameSource, GeneratedSource, Source, TableSource

_SOURCES = ("path", "generator", "dataset")


class Stream:
    """Labelled rows in a fixed order. Options are checked at once; rows are read by `load`.

    >>> Stream("covtype.csv.xz", target="Cover_Type", rows=100_000, normalize=True)  # doctest: +SKIP
    >>> Stream.generate("rbf", rows=1_000, drift_speed=0.001).load(seed=0).x.shape
    (1000, 10)
    """

    def __init__(self, path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], **options: Any) -> None:
        self._configure(_files(path, None), options)

    @classmethod
    def from_arrays(cls, X: Any, y: Any, **options: Any) -> "Stream":
        """A stream of the rows of `X`, with the labels `y`. NaN and None are missing values."""
        from orchestrator.streams.tables.frames import join_arrays

        if "target" in options:
            raise InputError("Stream.from_arrays takes its labels from y. Remove target, or use Stream.from_frame.")
        return cls._of(FrameSource(join_arrays(X, y), "arrays"), options)

    @classmethod
    def from_frame(cls, frame: Any, **options: Any) -> "Stream":
        """A stream of the rows of a pandas DataFrame, whose index is ignored."""
        if not _is_frame(frame):
            raise InputError(f"Stream.from_frame needs a pandas DataFrame, not {type(frame).__name__}.")
        return cls._of(FrameSource(frame, "frame"), options)

    @classmethod
    def generate(cls, generator: str, **options: Any) -> "Stream":
        """A synthetic stream. The generator's parameters are given among the options."""
        return cls._generated(generator, options, None)

    @classmethod
    def dataset(cls, name: str, **options: Any) -> "Stream":
        """A well-known data set (elec, covt, poker or susy), which `load` downloads on first use."""
        return cls._of(DatasetSource(name), options)

    @classmethod
    def coerce(cls, spec: Any, base: Path | None = None) -> "Stream":
        """A Stream from a Stream, path, DataFrame, (X, y) or sweep file entry. Relative paths start at `base`."""
        if isinstance(spec, Stream):
            return spec
        if isinstance(spec, str | os.PathLike | list):
            return cls._of(_files(spec, base), {})
        if isinstance(spec, tuple) and len(spec) == 2:
            return cls.from_arrays(*spec)
        if isinstance(spec, Mapping):
            options = dict(spec)
            if len(given := [key for key in _SOURCES if key in options]) > 1:
                raise InputError(f"A stream has either a {given[0]} or a {given[1]}. Remove one of them.")
            if "path" in options:
                return cls._of(_files(options.pop("path"), base), options)
            if "generator" in options:
                return cls._generated(options.pop("generator"), options, base)
            if "dataset" in options:
                return cls._of(DatasetSource(options.pop("dataset")), options)
            hints = (suggest(name, _SOURCES) for name in options)
            hint = next((hint for hint in hints if hint.endswith("?")), "Add one of them.")
            raise InputError(f"The stream {options} has no path, generator or dataset. {hint}")
        if _is_frame(spec):
            return cls.from_frame(spec)
        raise InputError(
            "A stream must be a path, a Stream, a DataFrame, an (X, y) tuple, or a table with a path or a generator, "
            f"not {type(spec).__name__}."
        )

    @property
    def options(self) -> dict[str, Any]:
        """The source and the options that were set, ready for JSON."""
        return copy.deepcopy(self._source.description | self._options)

    @property
    def follows_seed(self) -> bool:
        """Whether `load` gives other rows for another seed."""
        return self._source.random and "seed" not in self._options

    @property
    def endless(self) -> bool:
        """Whether any number of rows could be asked of it."""
        return self._source.endless and "rows" not in self._options

    def with_options(self, **changes: Any) -> "Stream":
        """The same source with some options changed. None removes an option."""
        return self._of(self._source, self._options | changes)

    def fingerprint(self) -> str:
        """What decides the arrays and the drift points, the seed aside."""
        return json.dumps([self._source.fingerprint(), self._options], sort_keys=True)

    def load(self, seed: int = 0) -> StreamData:
        """The arrays, from the cache; they are read or generated only if they are not there yet."""
        options = self._array_options()
        if self.follows_seed:
            options["seed"] = SEED.check(seed, self._source.name)
        return self._cached(options, lambda writer: self._source.write(writer, options))

    def load_like(self, schema: Schema, target: str | None) -> StreamData:
        """The arrays with the columns, categories and classes of a trained model, whose class column was `target`.

        Columns are matched by name, or by position where either side has no names. The class column may be absent.
        Values are never normalized: a model scales them by the ranges that it was trained with.
        """
        from orchestrator.streams.tables.frames import data_table
        from orchestrator.streams.tables.matching import write_like

        options, like = self._array_options("normalize"), {"like": schema, "like_target": target}

        def build(writer: DataWriter) -> None:
            if isinstance(self._source, TableSource):
                self._source.write(writer, options | like)
            else:
                table = data_table(self.with_options(normalize=None).load(), self._source.name)
                write_like(table, Reading(like=schema, like_target=target), writer)

        return self._cached([options, schema.to_dict(), target], build)

    def variants(self, name: str) -> dict[str, "Stream"]:
        """A stream for each combination of the values of `labelled` and `delay`, by name. They share their arrays."""
        axes = {axis: value for axis in ("labelled", "delay") if isinstance(value := self._options.get(axis), list)}
        variants = {}
        for values in itertools.product(*axes.values()):
            chosen = dict(zip(axes, values, strict=True))
            words = [f"{axis}={str(value).removesuffix('.0')}" for axis, value in chosen.items()]
            variants[" ".join([name, *words])] = self.with_options(**chosen) if chosen else self
        return variants

    def drifts(self, data: StreamData) -> list[int]:
        """The rows at which the stream is known to change, rising, each above 0 and below `data.rows`."""
        return [row for row in self._options.get("drifts", data.drifts) if row < data.rows]

    def __repr__(self) -> str:
        return f"Stream({', '.join(f'{name}={value!r}' for name, value in self.options.items())})"

    def _array_options(self, *unwanted: str) -> dict[str, Any]:
        ignored = {param.name for param in SCHEDULE}.union(unwanted)
        return {name: value for name, value in self._options.items() if name not in ignored}

    def _cached(self, key: object, write: Callable[[DataWriter], None]) -> StreamData:
        fingerprint = self._source.fingerprint()

        def build(writer: DataWriter) -> None:
            write(writer)
            if self._source.fingerprint() != fingerprint:
                raise InputError(f"{self._source.name} changed while it was being read. Run again once it is complete.")

        return cached([fingerprint, key], self._source.name, build)

    @classmethod
    def _generated(cls, generator: str, options: dict[str, Any], base: Path | None) -> "Stream":
        if generator != "drift":
            return cls._of(GeneratedSource(generator), options)
        if absent := [name for name in ("before", "after", "at") if options.get(name) is None]:
            raise InputError(
                f"The generator 'drift' needs {absent[0]}. Give the two streams as before and after, "
                "and the row of the change as at."
            )
        before, after = (cls.coerce(options.pop(side), base) for side in ("before", "after"))
        return cls._of(DriftSource(before, after), options)

    @classmethod
    def _of(cls, source: Source, options: Mapping[str, Any]) -> "Stream":
        stream = cls.__new__(cls)
        stream._configure(source, options)
        return stream

    def _configure(self, source: Source, options: Mapping[str, Any]) -> None:
        self._source = source
        self._options = check_options(options, source.params, source.name)
        schedule = {param.name: self._options.get(param.name, param.default) for param in SCHEDULE}
        # The first two are lists in a stream that has several variants.
        self.labelled: float = schedule["labelled"]
        self.delay: int = schedule["delay"]
        self.holdout: float = schedule["holdout"]


def _files(paths: Any, base: Path | None) -> FileSource:
    return FileSource([_absolute(path, base) for path in (paths if isinstance(paths, list | tuple) else [paths])])


def _absolute(path: Any, base: Path | None) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"A stream's path must be text or a Path, not {type(path).__name__}. "
            "For data in memory use Stream.from_arrays or Stream.from_frame."
        )
    if "\0" in str(path) or re.match("(https?|s3|gs|ftp):/", str(path)):
        raise InputError(f"{str(path)!r} is not the path of a file. Download the file, and give its path.")
    return Path(base or "", os.path.expanduser(path)).absolute()


def _is_frame(value: Any) -> bool:
    import pandas as pd

    return isinstance(value, pd.DataFrame)
