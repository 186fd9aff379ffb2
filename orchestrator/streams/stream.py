"""The ways in which users describe a stream."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from learners.errors import InputError, suggest
from learners.params import check_depth
from orchestrator.streams.data import StreamData
from orchestrator.streams.drift import DriftSource
from orchestrator.streams.options import absolute_path
from orchestrator.streams.recipe import Recipe
from orchestrator.streams.sources import DatasetSource, FileSource, FrameSource, GeneratedSource

_SOURCES = ("path", "generator", "dataset")


class Stream:
    """Labelled rows in a fixed order. Options are checked at once, and rows are read by `load`.

    Args:
        path: A data file, a pattern such as `part-*.csv`, or a list of files.
        **options: Such as `target`, `rows`, `labelled` or `delay`. docs/streams.md lists them all.

    >>> Stream.generate("rbf", rows=1_000, drift_speed=0.001).load(seed=0).x.shape
    (1000, 10)
    """

    __module__ = "streamsweep"

    def __init__(self, path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], **options: Any) -> None:
        self._recipe = Recipe(_files(path, None), options)

    @classmethod
    def from_arrays(cls, X: Any, y: Any, **options: Any) -> "Stream":
        """A stream of the rows of `X`, with the labels `y`. NaN and None are missing values."""
        from orchestrator.streams.tables.frames import join_arrays

        if "target" in options:
            raise InputError("Stream.from_arrays takes its labels from y. Remove target, or use Stream.from_frame.")
        return cls._of(Recipe(FrameSource(join_arrays(X, y), "arrays"), options))

    @classmethod
    def from_frame(cls, frame: Any, **options: Any) -> "Stream":
        """A stream of the rows of a pandas DataFrame, whose index is ignored."""
        if not _is_frame(frame):
            raise InputError(f"Stream.from_frame needs a pandas DataFrame, not {type(frame).__name__}.")
        return cls._of(Recipe(FrameSource(frame, "frame"), options))

    @classmethod
    def generate(cls, generator: str, **options: Any) -> "Stream":
        """A synthetic stream. The generator's parameters are given among the options."""
        return cls._of(_generated(generator, options, None))

    @classmethod
    def dataset(cls, name: str, **options: Any) -> "Stream":
        """A well-known data set (elec, covt, poker or susy), which `load` downloads on first use."""
        return cls._of(Recipe(DatasetSource(name), options))

    @property
    def options(self) -> dict[str, Any]:
        """The source and the options that were set, as in a sweep file."""
        return self._recipe.options

    def with_options(self, **changes: Any) -> "Stream":
        """The same source with some options changed. None removes an option."""
        return self._of(self._recipe.with_options(**changes))

    def load(self, seed: int = 0) -> StreamData:
        """The arrays `x` and `y`, with their `schema` and `notices`. They are read only if the cache lacks them."""
        return self._recipe.load(seed).mapped()

    def __repr__(self) -> str:
        return f"Stream({', '.join(f'{name}={value!r}' for name, value in self.options.items())})"

    def _repr_html_(self) -> str:
        import pandas as pd

        frame = pd.DataFrame({"option": list(self.options), "value": map(str, self.options.values())})
        return frame.to_html(index=False)

    @classmethod
    def _of(cls, recipe: Recipe) -> "Stream":
        stream = cls.__new__(cls)
        stream._recipe = recipe
        return stream


def recipe_of(spec: Any, base: Path | None = None) -> Recipe:
    """The recipe of a Stream, path, DataFrame, (X, y) or entry of a sweep file. Relative paths start at `base`."""
    if isinstance(spec, Stream):
        return spec._recipe
    if isinstance(spec, Recipe):
        return spec
    if isinstance(spec, str | os.PathLike | list):
        return Recipe(_files(spec, base), {})
    if isinstance(spec, tuple) and len(spec) == 2:
        return Stream.from_arrays(*spec)._recipe
    if isinstance(spec, Mapping):
        return _from_entry(dict(spec), base)
    if _is_frame(spec):
        return Stream.from_frame(spec)._recipe
    raise InputError(
        "A stream must be a path, a Stream, a DataFrame, an (X, y) tuple, or a table with a path or a generator, "
        f"not {type(spec).__name__}."
    )


def _from_entry(options: dict[str, Any], base: Path | None) -> Recipe:
    check_depth(options, "The stream")
    given = [key for key in _SOURCES if key in options]
    if len(given) > 1:
        raise InputError(f"A stream has either a {given[0]} or a {given[1]}. Remove one of them.")
    if "path" in options:
        labels = options.get("labels")
        if labels is not None:
            options["labels"] = _paths(labels, base)
        return Recipe(_files(options.pop("path"), base), options)
    if "generator" in options:
        return _generated(options.pop("generator"), options, base)
    if "dataset" in options:
        return Recipe(DatasetSource(options.pop("dataset")), options)
    hints = (suggest(name, _SOURCES) for name in options)
    hint = next((hint for hint in hints if hint.endswith("?")), "Add one of them.")
    raise InputError(f"The stream {options} has no path, generator or dataset. {hint}")


def _generated(generator: str, options: dict[str, Any], base: Path | None) -> Recipe:
    if generator != "drift":
        return Recipe(GeneratedSource(generator), options)
    absent = [name for name in ("before", "after", "at") if options.get(name) is None]
    if absent:
        raise InputError(
            f"The generator 'drift' needs {absent[0]}. Give the two streams as before and after, "
            "and the row of the change as at."
        )
    before = recipe_of(options.pop("before"), base)
    after = recipe_of(options.pop("after"), base)
    return Recipe(DriftSource(before, after), options)


def _files(paths: Any, base: Path | None) -> FileSource:
    return FileSource(_paths(paths, base))


def _paths(paths: Any, base: Path | None) -> list[Path]:
    if not isinstance(paths, list | tuple):
        paths = [paths]
    return [absolute_path(path, base) for path in paths]


def _is_frame(value: Any) -> bool:
    import pandas as pd

    return isinstance(value, pd.DataFrame)
