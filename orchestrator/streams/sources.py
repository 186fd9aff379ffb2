"""Where the rows of a stream come from: files, a named data set, a frame in memory, or a generator."""

import glob
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from learners.errors import InputError, suggest
from learners.params import Param
from orchestrator.streams.cache import file_digest
from orchestrator.streams.data import DataWriter
from orchestrator.streams.datasets import fetch, find_dataset
from orchestrator.streams.generators import GENERATORS, Generator
from orchestrator.streams.generators.imbalance import IMBALANCE, Imbalanced
from orchestrator.streams.options import COMMON, FILE, SEED, TABLE, Reading

if TYPE_CHECKING:
    from orchestrator.streams.tables.table import Table

GENERATED_ROWS = 100_000
_DRAWN_CELLS = 1 << 14  # at a time: few enough for the temporary arrays to stay in the processor's cache


class Source(ABC):
    """Where a stream's rows come from. Its methods get the checked options, less those that schedule the labels."""

    name: str  # for messages
    description: dict[str, Any]  # for results
    params: tuple[Param, ...]
    random = False  # whether the rows depend on a seed
    endless = False  # whether there are as many rows as are asked for

    @abstractmethod
    def fingerprint(self) -> str:
        """What, beside the options, decides the arrays."""

    @abstractmethod
    def write(self, writer: DataWriter, options: Mapping[str, Any]) -> None: ...


class TableSource(Source):
    @abstractmethod
    def open(self, reading: Reading) -> AbstractContextManager["Table"]: ...

    def write(self, writer: DataWriter, options: Mapping[str, Any]) -> None:
        from orchestrator.streams.tables.columns import with_rereading
        from orchestrator.streams.tables.convert import write_table
        from orchestrator.streams.tables.matching import write_like

        def read(reading: Reading) -> None:
            writer.restart()
            with self.open(reading) as table:
                (write_like if reading.like else write_table)(table, reading, writer)

        with_rereading(read, Reading(**options))


class FileSource(TableSource):
    """A file, or several in order. A path that does not exist may be a pattern, such as part-*.csv."""

    params = FILE

    def __init__(self, paths: Sequence[Path]) -> None:
        if not paths:
            raise InputError("A stream's list of files is empty. Give at least one path.")
        self._patterns = paths
        self.name = str(paths[0]) + (f" (with {len(paths) - 1:,} more)" if len(paths) > 1 else "")
        self.description = {"path": str(paths[0]) if len(paths) == 1 else list(map(str, paths))}

    def fingerprint(self) -> str:
        return " ".join(map(_digest, self._paths()))

    def open(self, reading: Reading) -> AbstractContextManager["Table"]:
        from orchestrator.streams.formats import open_table

        return open_table(self._paths(), reading)

    def _paths(self) -> list[Path]:
        return [path for pattern in self._patterns for path in _matches(pattern)]


class DatasetSource(TableSource):
    params = TABLE

    def __init__(self, name: str) -> None:
        self._name, self._dataset = name, find_dataset(name)
        self.name = f"The data set {name!r}"
        self.description = {"dataset": name}

    def fingerprint(self) -> str:
        return f"{self._name} {_digest(fetch(self._name))}"

    def write(self, writer: DataWriter, options: Mapping[str, Any]) -> None:
        super().write(writer, {**self._dataset.options, **options})

    @contextmanager
    def open(self, reading: Reading) -> Iterator["Table"]:
        with FileSource([fetch(self._name)]).open(reading) as table:
            table.notices.append(f"Credit: {self._dataset.credit}")
            yield table


class FrameSource(TableSource):
    params = TABLE

    def __init__(self, frame: Any, kind: str) -> None:
        self._frame = frame
        self.name = f"The {kind}"
        self.description = {"source": kind}

    def fingerprint(self) -> str:
        from orchestrator.streams.tables.frames import frame_digest

        return frame_digest(self._frame, self.name)

    def open(self, reading: Reading) -> AbstractContextManager["Table"]:
        from orchestrator.streams.tables.frames import frame_table

        return nullcontext(frame_table(self._frame, self.name))


class GeneratedSource(Source):
    random = endless = True

    def __init__(self, generator: str) -> None:
        if not isinstance(generator, str) or generator not in GENERATORS:
            raise InputError(f"There is no generator {generator!r}. {suggest(generator, [*GENERATORS, 'drift'])}")
        self._generator = generator
        self.name = f"The generator {generator!r}"
        self._defaults = {param.name: param.default for param in GENERATORS[generator].params}
        self._defaults["rows"] = GENERATED_ROWS
        self.description = {"generator": generator, **self._defaults}
        self.params = (*GENERATORS[generator].params, IMBALANCE, *COMMON, SEED)

    def fingerprint(self) -> str:
        return repr(self.description)

    def write(self, writer: DataWriter, options: Mapping[str, Any]) -> None:
        setting = {**self._defaults, **options}
        plain = GENERATORS[self._generator](setting, setting["seed"])
        generator: Generator | Imbalanced = plain
        writer.expect(setting["rows"], len(plain.schema.columns))
        if "imbalance" in setting:
            generator = Imbalanced(plain, setting["imbalance"], setting["seed"], self.name)
        rows, step = setting["rows"], max(1, _DRAWN_CELLS // len(generator.schema.columns))
        for start in range(0, rows, step):
            writer.append(*generator.draw(min(step, rows - start)))
        if options.get("normalize"):
            writer.normalize(generator.schema)
        writer.finish(generator.schema, "class", drifts=generator.drifts)


def _matches(path: Path) -> list[Path]:
    """The files that a pattern stands for, with numbers in their order: part-2 comes before part-10."""
    if os.path.exists(path) or not re.search(r"[*?[]", str(path)):
        return [path]
    root = next(folder for folder in path.parents if os.path.exists(folder))
    if not (names := glob.glob(str(path.relative_to(root)), root_dir=root)):
        raise InputError(f"{path}: no such file, and none that fits it as a pattern. Check the path.")
    names.sort(key=lambda name: (re.sub("[0-9]+", lambda digits: digits[0].zfill(30), name), name))
    return [root / name for name in names]


def _digest(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a pipe. Give a data file, or a pattern such as {path / '*.csv'}.")
        return file_digest(path)
    except FileNotFoundError:
        hint = suggest(path.name, sorted(other.name for other in path.parent.glob("*")))
        raise InputError(f"{path}: no such file. {hint if hint.endswith('?') else 'Check the path.'}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path and its rights.") from error
