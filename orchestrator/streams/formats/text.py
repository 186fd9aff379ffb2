"""Text files, whatever their compression, encoding and line ends."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import filetype
from xopen import xopen

from learners.errors import InputError
from orchestrator.streams.limits import MAX_LINE

# Each byte that is not UTF-8 is read as Windows-1252 where it stands, so that a pipe or a long file needs no second
# pass. A statistical detector cannot do that, and takes some short UTF-8 tables for UTF-16.
_WESTERN = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)}


_PACKINGS = ("gz", "bz2", "xz", "zip", "zst")


class LineError(InputError):
    """A fault in one line of a file."""

    problem: str  # without the place


class TextFile:
    """Hands out whole lines, each ended by a line feed, and counts them."""

    def __init__(self, name: str, file: IO[str], detected: dict[str, Any], growing: bool = False) -> None:
        self._growing = growing
        self._ended = False
        self.detected = detected
        self.name = name
        self.line = 1  # the number of the next line
        self.notices: list[str] = []
        self._file = file
        self._returned = ""

    def read(self, size: int = 0) -> str:
        """The next lines, at least `size` characters of them if the file has that many; '' at its end."""
        cut = self._returned.find("\n", size) + 1 or len(self._returned)
        text = self._returned[:cut]
        self._returned = self._returned[cut:]
        if not text or len(text) < size:
            text += self._fetch(size - len(text), self.line + text.count("\n"))
        self.line += text.count("\n")
        return text

    def unread(self, text: str) -> None:
        """Give back the last lines read, for the next `read` to return."""
        self._returned = text + self._returned
        self.line -= text.count("\n")

    def note(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    def error(self, line: int, problem: str) -> LineError:
        error = LineError(f"{self.name}, line {line}: {problem}")
        error.problem = problem
        return error

    def mended(self, text: str) -> str:
        """Decoded text without byte-order marks, of which joined files have one each, and without escaped bytes."""
        if text.isascii():
            return text
        escaped = text.replace("\ufeff", "")
        text = re.sub("[\udc80-\udcff]", lambda byte: _WESTERN[ord(byte[0])], escaped)
        if text != escaped:
            self.note("The text is not UTF-8, and is read as Windows-1252 (set encoding to change this).")
        return text

    def _fetch(self, size: int, line: int) -> str:
        if self._ended:
            return ""
        with reporting_damage(self.name):
            try:
                text = self._file.read(size)
                end = self._file.readline(MAX_LINE)
            except UnicodeError as error:
                problem = f"{self.name} is not {self.detected['encoding']} text. Set encoding to the right one."
                raise InputError(problem) from error
        if len(end) == MAX_LINE:
            raise self.error(
                line + text.count("\n"), f"it is over the limit of {MAX_LINE:,} characters. Is this a table?"
            )
        text += end
        if self._growing and not text.endswith("\n"):  # its rest may come at any moment, and must not pass for a line
            whole = text.rfind("\n") + 1
            if text[whole:].strip():
                self.note("The last line has no line end yet, so it waits for the next run.")
            text = text[:whole]
            self._ended = True
        text = self.mended(text)
        return text if text.endswith("\n") or not text else text + "\n"


@contextmanager
def open_text(path: Path, encoding: str | None, growing: bool = False) -> Iterator[TextFile]:
    """Open a text file. Without an `encoding`, it is Unicode, in the form that its first bytes show."""
    with reporting_damage(str(path)), unpacked(path) as file:
        start = file.read(4096)
    chosen, errors = codec_for(start, encoding)
    if not encoding and is_binary(start):
        raise _not_a_table(path, start)
    packed = filetype.guess_extension(path)
    packing = {"compression": packed} if packed in _PACKINGS else {}
    with unpacked(path) as file:
        text = io.TextIOWrapper(file, chosen, errors)
        yield TextFile(str(path), text, packing | {"encoding": chosen}, growing=growing and not packing)


def codec_for(start: bytes, encoding: str | None) -> tuple[str, str]:
    """The encoding of text that starts so, and the way to handle its errors. `TextFile.mended` reads escaped bytes."""
    if encoding:
        return encoding, "strict"
    chosen = json.detect_encoding(start).removesuffix("-sig")
    if chosen == "utf-8":  # UTF-16 with no mark, in another script, shows at its first line break
        line_break = start.find(b"\n") // 2 * 2
        chosen = json.detect_encoding(start[line_break:][:2])
    return chosen, "surrogateescape" if chosen == "utf-8" else "strict"


def is_binary(start: bytes) -> bool:
    sample = start.decode(codec_for(start, None)[0], "replace")
    controls = len(re.findall(r"[\x00-\x08\x0e-\x19]", sample))
    return controls > max(3, len(sample) / 20) or (len(sample) > 20 and not re.search(r"[ -~\t\n]", sample))


def has_whole_line(path: Path) -> bool:
    """Whether a file is binary or has a whole line, unlike a text file whose writer has only just begun."""
    with path.open("rb") as file:
        start = file.read(1 << 20)
        return bool(re.search(rb"[\x00-\x08\n\r]", start)) or len(start) == 1 << 20


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """A file's content, taken out of its compression or of a zip archive that holds nothing else."""
    if filetype.guess_extension(path) in ("xlsx", "docx", "ods"):
        raise _not_a_table(path, path)
    if filetype.guess_extension(path) != "zip":
        # By its descriptor, so that xopen goes by the content and not by the name.
        with (
            path.open("rb") as named,
            open(named.fileno(), "rb", closefd=False) as raw,
            xopen(raw, "rb", threads=0) as file,
        ):
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.[^/]*$", name)]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files {names[:5]}, not one. Unpack it and name the data file.")
        with archive.open(names[0]) as file:
            yield file


def _not_a_table(path: Path, content: Path | bytes) -> InputError:
    extension = filetype.guess_extension(content)
    kind = f", but holds {extension} data" if extension else ""
    return InputError(
        f"{path} is not a text file{kind}. Unpack it if it is packed, and else save the table as CSV, ARFF, Parquet, "
        ".xlsx or .npz. For text, set encoding."
    )


def starts_with(path: Path, *starts: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(max(map(len, starts))).startswith(starts)


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Report any error of a library that reads this file as damage to it, since each library has errors of its own."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{name} is damaged or cut short ({error}). Copy or download it again.") from error
