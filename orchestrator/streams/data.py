"""A stream on disk: a folder that holds two raw arrays and their description."""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from cluster.files import read_bytes, retrying_stale, write_atomically
from learners.errors import InputError
from learners.schema import Schema
from learners.targets import target_type
from orchestrator.streams.limits import check_shape
from orchestrator.streams.texts import StoredTexts, TextWriter, check_whole, text_count

FORMAT_VERSION = 2
# The modes of a stream, which may be a copy of confidential data.
PRIVATE_FOLDER = 0o700
PRIVATE_FILE = 0o600
BLOCK_CELLS = 1 << 19
_FLUSH_CELLS = 1 << 21
_DESCRIPTION = "stream.json"
_X = "x.f64"
_Y = {np.dtype("<i4"): "y.i32", np.dtype("<f8"): "y.f64"}  # by the type of the target
_UNNAMED_Y = "y"  # while it is being written
BESIDE = "beside.arrow"  # the columns `time`, `label_time` and `id`, if the stream has any
TIMES = "times.npy"  # of rows that were read for a model with a clock
_X_TYPE = np.dtype("<f8")

Rows = tuple[np.ndarray, np.ndarray]  # features and labels


def block_rows(width: int) -> int:
    """How many rows of this width to hold in memory at once."""
    return max(1, BLOCK_CELLS // max(1, width))


def are_numbered(names: Iterable[str]) -> bool:
    """Whether columns have only numbers for names, as those of arrays, generators and files without a header do."""
    return all(name.removeprefix("x").isdecimal() for name in names)


def scale(x: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Rows scaled as `normalize` scales them, given the lows and highs of a StreamData. A constant column becomes 0."""
    low, high = np.asarray(ranges, float) / 2  # halving is exact, and keeps the span finite near the limits of float64
    return (x / 2 - np.nan_to_num(low)) / np.where(high > low, high - low, 0.5)


def _content_hash(rows: int, schema: Schema, x_digest: Any, y_digest: Any) -> str:
    start = json.dumps([rows, schema.to_dict()]).encode()
    return hashlib.sha256(start + x_digest.digest() + y_digest.digest()).hexdigest()


class StreamData:
    """The arrays of a stream, memory-mapped and read-only. The folder can be copied to another machine.

    `x` is float64, rows by columns; a nominal value is its category's position and a missing one is NaN.
    A key or a text is a hash there, and `texts`, indexed with rows, gives those cells as written.
    `y` is int32: the class's position, or -1 for a row with no label. For a numeric target it is float64, with NaN.
    `target` is the name of the target's column. `source` and `details` tell people what was read, and how.
    `ranges` is None, or the lows and the highs that `normalize` used: 2 by columns, NaN where it scaled nothing.
    `drifts` are the rows at which the source is known to change.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder)
        try:
            description = json.loads(read_bytes(self.folder / _DESCRIPTION))
            if description["format_version"] != FORMAT_VERSION:
                raise ValueError("it was written by another version of streamsweep")
            self.schema = Schema.from_dict(description["schema"])
            self.rows: int = description["rows"]
            self.content_hash: str = description["content_hash"]
            self.notices: tuple[str, ...] = tuple(description["notices"])
            self.target: str = description["target"]
            self.source: str = description["source"]
            self.details: dict[str, Any] = description["details"]
            self.drifts: tuple[int, ...] = tuple(description["drifts"])
            self.ranges = None if description["ranges"] is None else np.array(description["ranges"], float)
            self._y_type = target_type(self.schema.target)
            sizes = {_X: _X_TYPE.itemsize * len(self.schema.columns), _Y[self._y_type]: self._y_type.itemsize}
            for name, row_bytes in sizes.items():
                if retrying_stale(Path.stat)(self.folder / name).st_size < self.rows * row_bytes:
                    raise ValueError(f"{name} is cut short")
            if text_count(self.schema):
                check_whole(self.folder, self.rows * text_count(self.schema))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder} does not hold a whole stream ({error}). Delete it and run again.") from error

    # A mapped array keeps its file open, so a plan of many streams maps none of them.
    @cached_property
    @retrying_stale
    def x(self) -> np.ndarray:
        return np.memmap(self.folder / _X, _X_TYPE, "r", shape=(self.rows, len(self.schema.columns)))

    @cached_property
    @retrying_stale
    def y(self) -> np.ndarray:
        return np.memmap(self.folder / _Y[self._y_type], self._y_type, "r", shape=(self.rows,))

    @cached_property
    @retrying_stale
    def texts(self) -> StoredTexts | None:
        columns = text_count(self.schema)
        return StoredTexts(self.folder, self.rows, columns) if columns else None

    def beside(self, role: str) -> Any:
        """The column that the option `time`, `label_time` or `id` named, as Arrow's floats or text; or None."""
        if role not in self.details:
            return None
        import pyarrow as pa

        file = pa.memory_map(str(self.folder / BESIDE))
        table = pa.ipc.open_stream(file).read_all()
        return table[role][: self.rows]

    def hash_of_first(self, rows: int) -> str:
        """The `content_hash` of a stream of just these rows."""
        x_digest = hashlib.sha256(self.x[:rows].data)
        y_digest = hashlib.sha256(self.y[:rows].data)
        return _content_hash(rows, self.schema, x_digest, y_digest)

    def mapped(self) -> Self:
        """Map the arrays now, so that they stay readable if the cache is cleared."""
        self.x, self.y, self.texts  # noqa: B018
        return self

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return StreamData, (self.folder,)  # never the arrays themselves

    def __repr__(self) -> str:
        return f"<StreamData: {self.rows:,} rows, {len(self.schema.columns):,} columns, in {self.folder}>"


class DataWriter:
    """Fills the folder of a StreamData a block at a time, so that memory does not grow with the stream."""

    def __init__(self, folder: Path, source: str) -> None:
        self.rows = 0
        self._source = source
        self.folder = folder
        self.target_type = np.dtype("<i4")  # to be set before the first rows, if the target is a number
        self.texts = TextWriter(folder, PRIVATE_FILE)
        self._width = 0
        self._ranges: list[list[float | None]] | None = None
        for name in _X, _UNNAMED_Y:
            (folder / name).touch(PRIVATE_FILE)
        self._x = (folder / _X).open("w+b")
        self._y = (folder / _UNNAMED_Y).open("w+b")
        self._threads = ThreadPoolExecutor(2)  # while a block is read, the last is written and those before are flushed
        self._writing: Future[None] | None = None
        self._flushing: Future[None] | None = None
        self._unflushed = 0  # cells
        self._x_digest = hashlib.sha256()

    def close(self) -> None:
        with closing(self._x), closing(self._y):
            self._threads.shutdown()

    def expect(self, rows: int, width: int) -> None:
        """Refuse at once a stream that is known to be too large."""
        check_shape(self._source, width, rows)
        needed = rows * (width * _X_TYPE.itemsize + self.target_type.itemsize)
        free = shutil.disk_usage(self.folder).free
        if needed > free > 0:  # some filesystems report nothing
            raise OSError(errno.ENOSPC, f"the stream needs {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free")

    def append(self, x: np.ndarray, y: np.ndarray, texts: np.ndarray | None = None) -> None:
        """Add rows. The arrays must not be changed afterwards."""
        check_shape(self._source, x.shape[1], self.rows + len(y))
        self._wait()
        self._writing = self._threads.submit(self._put, self.rows, x, y)
        if texts is not None:
            self.texts.append(texts)
        self._unflushed += x.size
        may_flush = not self._flushing or (self._flushing.done() and not self._flushing.exception())
        if self._unflushed > _FLUSH_CELLS and may_flush:
            self._flushing = self._threads.submit(os.fsync, self._x.fileno())
            self._unflushed = 0
        self.rows += len(y)
        self._width = x.shape[1]

    def restart(self) -> None:
        self._wait()
        self.rows = 0
        self.texts.clear()

    def relabel(self, positions: np.ndarray) -> None:
        """Replace each label by its entry in `positions`."""
        self._wait()
        for start in range(0, self.rows, BLOCK_CELLS):
            self._y.seek(start * self.target_type.itemsize)
            count = min(BLOCK_CELLS, self.rows - start)
            y = np.frombuffer(self._y.read(count * self.target_type.itemsize), self.target_type)
            self._y.seek(start * self.target_type.itemsize)
            self._y.write(positions[y].astype(self.target_type).data)

    def rewrite(self, change: Callable[[np.ndarray, np.ndarray], Rows]) -> None:
        """Replace each block by `change(x, y)`, in place. Columns may be removed but not added."""
        width = self._width
        for start, (x, y) in self._blocks():
            x, y = change(x, y)
            self._put(start, x, y)
            width = x.shape[1]
        self._width = width

    def normalize(self, schema: Schema) -> None:
        """Scale each numeric column to [0, 1]."""
        low = np.full(self._width, np.nan)
        high = np.full(self._width, np.nan)
        for _, (x, _) in self._blocks():
            low = np.fmin(low, np.fmin.reduce(x))
            high = np.fmax(high, np.fmax.reduce(x))
        numeric = [column.categories is None and not column.kind for column in schema.columns]
        ranges = np.where(numeric, [low, high], np.nan)
        self._ranges = [[None if np.isnan(value) else value for value in side] for side in ranges.tolist()]
        self.rewrite(lambda x, y: (scale(x, ranges), y))

    def finish(
        self,
        schema: Schema,
        target: str,
        notices: Iterable[str] = (),
        rows: int | None = None,
        *,
        drifts: Iterable[int] = (),
        details: Mapping[str, Any] | None = None,
    ) -> None:
        """Keep the first `rows` rows, and write the description that makes the folder readable."""
        self._wait()
        if rows and rows < self.rows:
            self.rows = rows
            self.rewrite(lambda x, y: (x, y))  # for the digest of fewer rows
        if self._flushing:
            self._flushing.result()
        for file, row_bytes in (self._x, self._width * _X_TYPE.itemsize), (self._y, self.target_type.itemsize):
            file.truncate(self.rows * row_bytes)
            file.seek(0)
            os.fsync(file.fileno())
        self.texts.sync()
        description = {
            "format_version": FORMAT_VERSION,
            "rows": self.rows,
            "content_hash": _content_hash(self.rows, schema, self._x_digest, hashlib.file_digest(self._y, "sha256")),
            "notices": list(notices),
            "target": target,
            "source": self._source,
            "details": details or {},
            "drifts": sorted({int(row) for row in drifts if 0 < row < self.rows}),
            "ranges": self._ranges,
            "schema": schema.to_dict(),
        }
        self._y.close()
        (self.folder / _UNNAMED_Y).rename(self.folder / _Y[self.target_type])
        write_atomically(self.folder / _DESCRIPTION, json.dumps(description).encode(), private=True)

    def amend(self, notices: Iterable[str], **details: Any) -> None:
        """Add, after `finish`, the notices and details that could be found only from the whole stream."""
        description = json.loads(read_bytes(self.folder / _DESCRIPTION))
        description["notices"] += notices
        description["details"] |= details
        write_atomically(self.folder / _DESCRIPTION, json.dumps(description).encode(), private=True)

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def _put(self, start: int, x: np.ndarray, y: np.ndarray) -> None:
        # Equal tables must have equal bytes, so there is one zero and one NaN.
        x = np.add(x, 0.0, dtype=_X_TYPE, order="C")
        x[np.isnan(x)] = np.nan
        self._x.seek(start * x.shape[1] * _X_TYPE.itemsize)
        self._x.write(x.data)
        if not start:  # blocks always come in order, so this begins a new pass
            self._x_digest = hashlib.sha256()
        self._x_digest.update(x.data)
        self._y.seek(start * self.target_type.itemsize)
        if self.target_type.kind == "f":
            y = np.where(np.isnan(y), np.nan, y + 0.0)
        self._y.write(np.ascontiguousarray(y, self.target_type).data)

    def _blocks(self) -> Iterator[tuple[int, Rows]]:
        self._wait()
        step = block_rows(self._width)
        for start in range(0, self.rows, step):
            count = min(step, self.rows - start)
            x = np.empty((count, self._width), _X_TYPE)
            y = np.empty(count, self.target_type)
            for file, array in (self._x, x), (self._y, y):
                file.seek(start * array[:1].nbytes)
                file.readinto(array.data)
            yield start, (x, y)
