"""Where the rows of a stream come from: files, a named data set, a frame in memory, or a generator."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from learners.errors import InputError, suggest
from learners.params import Param
from learners.targets import target_type
from orchestrator.streams.data import DataWriter
from orchestrator.streams.datasets import fetch, find_dataset
from orchestrator.streams.generators import GENERATORS, Generator
from orchestrator.streams.generators.imbalance import IMBALANCE, Imbalanced
from orchestrator.streams.options import COMMON, FILE, SEED, TABLE, Reading
from orchestrator.streams.paths import DataFile, files_at

if TYPE_CHECKING:
    from orchestrator.streams.tables.table import Table

_DRAWN_CELLS = 1 << 14  # at a time: few enough for the temporary arrays to stay in the processor's cache


class Source(ABC):
    """Where a stream's rows come from. Its methods get the checked options, less those that schedule the labels."""

    name: str  # for messages
    description: dict[str, Any]  # for results
    params: tuple[Param, ...]
    random = False  # whether the rows depend on a seed
    endless = False  # whether there are as many rows as are asked for

    def plain(self) -> "Source":
        """The same source, with any streams that it is made of read as `Recipe.plain` reads them."""
        return self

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
                if reading.like:
                    write_like(table, reading, writer)
                else:
                    write_table(table, reading, writer)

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
        return " ".join(file.digest() for file in files_at(self._patterns))

    def open(self, reading: Reading) -> AbstractContextManager["Table"]:
        from orchestrator.streams.formats import open_table

        return open_table(files_at(self._patterns), reading)


class DatasetSource(TableSource):
    params = TABLE

    def __init__(self, name: str) -> None:
        self._name = name
        self._dataset = find_dataset(name)
        self.name = f"The data set {name!r}"
        self.description = {"dataset": name}

    def fingerprint(self) -> str:
        return f"{self._name} {DataFile(fetch(self._name)).digest()}"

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

        return nullcontext(replace(frame_table(self._frame, self.name), decimal=reading.origin.decimal))


class GeneratedSource(Source):
    random = True
    endless = True

    def __init__(self, generator: str) -> None:
        if not isinstance(generator, str) or generator not in GENERATORS:
            raise InputError(f"There is no generator {generator!r}. {suggest(generator, [*GENERATORS, 'drift'])}")
        self._generator = generator
        self.name = f"The generator {generator!r}"
        self._defaults = {param.name: param.default for param in GENERATORS[generator].params}
        self._defaults["rows"] = GENERATORS[generator].usual_rows
        self.description = {"generator": generator, **self._defaults}
        self.params = (*GENERATORS[generator].params, IMBALANCE, *COMMON, SEED)

    def fingerprint(self) -> str:
        return repr(self.description)

    def write(self, writer: DataWriter, options: Mapping[str, Any]) -> None:
        setting = {**self._defaults, **options}
        plain = GENERATORS[self._generator](setting, setting["seed"])
        generator: Generator | Imbalanced = plain
        writer.target_type = target_type(plain.schema.target)
        writer.expect(setting["rows"], len(plain.schema.columns))
        if "imbalance" in setting:
            generator = Imbalanced(plain, setting["imbalance"], setting["seed"], self.name)
        rows = setting["rows"]
        step = max(1, _DRAWN_CELLS // len(generator.schema.columns))
        for start in range(0, rows, step):
            writer.append(*generator.draw(min(step, rows - start)))
        if options.get("normalize"):
            writer.normalize(generator.schema)
        writer.finish(
            generator.schema, "class" if plain.schema.classes else "y", plain.notices(rows), drifts=generator.drifts
        )
