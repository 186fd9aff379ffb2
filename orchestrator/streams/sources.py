"""Where the rows of a stream come from: a file, a frame in memory, or a generator."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from learners.errors import InputError, suggest
from learners.params import Param
from orchestrator.streams.data import DataWriter
from orchestrator.streams.generators import GENERATORS, Generator
from orchestrator.streams.generators.imbalance import IMBALANCE, Imbalanced
from orchestrator.streams.options import COMMON, FILE, SEED, TABLE, Reading

if TYPE_CHECKING:
    from orchestrator.streams.tables.table import Table

GENERATED_ROWS = 100_000
_DRAWN_CELLS = 1 << 14  # at a time: few enough for the temporary arrays to stay in the processor's cache


class Source(ABC):
    """In the methods, `options` are the checked options, less those that only schedule the labels."""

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
        from orchestrator.streams.tables.convert import write_table

        reading = Reading(**options)
        with self.open(reading) as table:
            write_table(table, reading, writer)


class FileSource(TableSource):
    params = FILE

    def __init__(self, path: Path) -> None:
        self._path = path
        self.name = str(path)
        self.description = {"path": self.name}

    def fingerprint(self) -> str:
        try:
            if self._path.exists() and not self._path.is_file():
                raise InputError(f"{self.name} is a folder or a pipe. Give the path of a data file.")
            with self._path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except FileNotFoundError:
            hint = suggest(self._path.name, sorted(path.name for path in self._path.parent.glob("*")))
            raise InputError(
                f"{self.name}: no such file. {hint if hint.endswith('?') else 'Check the path.'}"
            ) from None
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror}. Check the path and its rights.") from error

    def open(self, reading: Reading) -> AbstractContextManager["Table"]:
        from orchestrator.streams.formats import open_table

        return open_table(self._path, reading)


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
        generator: Generator | Imbalanced = GENERATORS[self._generator](setting, setting["seed"])
        if "imbalance" in setting:
            generator = Imbalanced(generator, setting["imbalance"], setting["seed"], self.name)
        rows, step = setting["rows"], max(1, _DRAWN_CELLS // len(generator.schema.columns))
        for start in range(0, rows, step):
            writer.append(*generator.draw(min(step, rows - start)))
        if options.get("normalize"):
            writer.normalize(generator.schema)
        writer.finish(generator.schema, "class", drifts=generator.drifts)
