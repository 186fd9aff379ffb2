"""The description of a stream: its source and its options."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from learners.errors import InputError, suggest
from orchestrator.streams.cache import cached
from orchestrator.streams.data import DataWriter, StreamData
from orchestrator.streams.options import SCHEDULE, SEED, check_options
from orchestrator.streams.sources import FileSource, FrameSource, GeneratedSource, Source


class Stream:
    """Labelled rows in a fixed order. Options are checked at once; rows are read by `load`.

    >>> Stream("covtype.csv.xz", target="Cover_Type", rows=100_000, normalize=True)  # doctest: +SKIP
    >>> Stream.generate("rbf", rows=1_000, drift_speed=0.001).load(seed=0).x.shape
    (1000, 10)
    """

    def __init__(self, path: str | os.PathLike[str], **options: Any) -> None:
        self._configure(FileSource(_absolute(path, None)), options)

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
        return cls._of(GeneratedSource(generator), options)

    @classmethod
    def coerce(cls, spec: Any, base: Path | None = None) -> "Stream":
        """A Stream from a Stream, path, DataFrame, (X, y) or sweep file entry. Relative paths start at `base`."""
        if isinstance(spec, Stream):
            return spec
        if isinstance(spec, str | os.PathLike):
            return cls(_absolute(spec, base))
        if isinstance(spec, tuple) and len(spec) == 2:
            return cls.from_arrays(*spec)
        if isinstance(spec, Mapping):
            options = dict(spec)
            if "path" in options and "generator" in options:
                raise InputError("A stream has either a path or a generator. Remove one of them.")
            if "path" in options:
                return cls._of(FileSource(_absolute(options.pop("path"), base)), options)
            if "generator" in options:
                return cls._of(GeneratedSource(options.pop("generator")), options)
            hints = (suggest(name, ["path", "generator"]) for name in options)
            hint = next((hint for hint in hints if hint.endswith("?")), "Add one of them.")
            raise InputError(f"The stream {options} has neither a path nor a generator. {hint}")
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
        return SEED in self._source.params and "seed" not in self._options

    def load(self, seed: int = 0) -> StreamData:
        """The arrays, from the cache; they are read or generated only if they are not there yet."""
        schedule = {param.name for param in SCHEDULE}
        options = {name: value for name, value in self._options.items() if name not in schedule}
        if self.follows_seed:
            options["seed"] = SEED.check(seed, self._source.name)
        fingerprint = self._source.fingerprint()

        def build(writer: DataWriter) -> None:
            self._source.write(writer, options)
            if self._source.fingerprint() != fingerprint:
                raise InputError(f"{self._source.name} changed while it was being read. Run again once it is complete.")

        return cached([fingerprint, options], build)

    def variants(self, name: str) -> dict[str, "Stream"]:
        """The streams that this entry stands for, by name."""
        return {name: self}

    def drifts(self, data: StreamData) -> list[int]:
        """The rows at which the stream is known to change, rising, each above 0 and below `data.rows`."""
        return []

    def __repr__(self) -> str:
        return f"Stream({', '.join(f'{name}={value!r}' for name, value in self.options.items())})"

    @classmethod
    def _of(cls, source: Source, options: Mapping[str, Any]) -> "Stream":
        stream = cls.__new__(cls)
        stream._configure(source, options)
        return stream

    def _configure(self, source: Source, options: Mapping[str, Any]) -> None:
        self._source = source
        self._options = check_options(options, source.params, source.name)
        schedule = {param.name: self._options.get(param.name, param.default) for param in SCHEDULE}
        self.labelled: float = schedule["labelled"]
        self.delay: int = schedule["delay"]
        self.holdout: float = schedule["holdout"]


def _absolute(path: Any, base: Path | None) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"A stream's path must be text or a Path, not {type(path).__name__}. "
            "For data in memory use Stream.from_arrays or Stream.from_frame."
        )
    return Path(base or "", os.path.expanduser(path)).absolute()


def _is_frame(value: Any) -> bool:
    import pandas as pd

    return isinstance(value, pd.DataFrame)
