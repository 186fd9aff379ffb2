"""Text files, whatever their compression, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from learners.errors import InputError
from orchestrator.streams.limits import MAX_LINE

_COMPRESSIONS: dict[str, tuple[bytes, Callable[..., Any]]] = {
    "gz": (rb"\x1f\x8b", gzip.open),
    "bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ", lzma.open),
}
_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32"}
_MARKS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_NOT_TEXT = {
    rb"PAR1[\x15\x19]|\x93NUMPY": "Parquet or NumPy data, not text. Unpack it, or remove format",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "packed in a way that cannot be read here. Unpack it first",
    rb".{257}ustar[\0 ][0 ]|PK\x03\x04|\x1f\x8b": "a tar archive, or packed twice. Unpack it first",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet or a document. Save the table as CSV",
}
# zipfile raises RuntimeError for passwords and unknown methods, and UnicodeError for names.
DAMAGE = (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, RuntimeError, UnicodeError)


class TextFile:
    """Hands out whole lines, each ended by a line feed, and counts them."""

    def __init__(self, name: str, file: io.TextIOWrapper, detected: dict[str, Any]) -> None:
        self.detected = detected
        self.name = name
        self.line = 1  # the number of the next line
        self.notices: list[str] = []
        self._file = file
        self._returned = ""

    def read(self, size: int = 0) -> str:
        """The next lines, at least `size` characters of them if the file has that many; '' at its end."""
        cut = self._returned.find("\n", size) + 1 or len(self._returned)
        text, self._returned = self._returned[:cut], self._returned[cut:]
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

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")

    def _fetch(self, size: int, line: int) -> str:
        try:
            text = self._file.read(size)
            end = self._file.readline(MAX_LINE)
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not {self._file.encoding} text. Set encoding to the right one."
            ) from error
        except DAMAGE as error:
            raise damaged(self.name, error) from error
        if len(end) == MAX_LINE:
            raise self.error(
                line + text.count("\n"), f"it is over the limit of {MAX_LINE:,} characters. Is this a table?"
            )
        text += end
        if not text.isascii():
            text = self._repair(text.replace("\ufeff", ""))  # files that were joined have a byte-order mark each
        return text if text.endswith("\n") or not text else text + "\n"

    def _repair(self, text: str) -> str:
        """Read bytes that were not UTF-8, and so were kept as surrogates, as Western European text."""
        text, count = re.subn("[\udc80-\udcff]", lambda match: _western(ord(match[0]) - 0xDC00), text)
        if count:
            self.note("The text is not UTF-8, and is read as Windows-1252 (set encoding to change this).")
        return text


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextFile]:
    with ExitStack() as stack:
        detected: dict[str, Any] = {}
        try:
            file = decompress(path, stack, detected)
            start = file.read(4096)
            file.seek(0)
        except DAMAGE as error:
            raise damaged(str(path), error) from error
        guess = encoding or _guess_encoding(start, path)
        errors = "surrogateescape" if guess == "utf-8" and not encoding else "strict"
        yield TextFile(
            str(path), stack.enter_context(io.TextIOWrapper(file, guess, errors)), detected | {"encoding": guess}
        )


def decompress(path: Path, stack: ExitStack, detected: dict[str, Any]) -> Any:
    """The file's content as a binary file. Its compression is noted in `detected`."""
    file = stack.enter_context(path.open("rb"))
    magic = file.peek(10)
    for name, (pattern, opener) in _COMPRESSIONS.items():
        if re.match(pattern, magic):
            detected["compression"] = name
            return stack.enter_context(opener(file))
    if not magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return file
    detected["compression"] = "zip"
    archive = stack.enter_context(zipfile.ZipFile(file))
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.[^/]*$", name)]
    if "[Content_Types].xml" in names:
        raise InputError(f"{path} is a spreadsheet or a document. Save the table as CSV.")
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files {names[:5]}, not one. Unpack it and name the data file.")
    return stack.enter_context(archive.open(names[0]))


def _guess_encoding(start: bytes, path: Path) -> str:
    for sign, problem in _NOT_TEXT.items():
        if re.match(sign, start, re.DOTALL):
            raise InputError(f"{path} is {problem}.")
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    for encoding, high, low in ("utf-16-le", start[1::2], start[::2]), ("utf-16-be", start[::2], start[1::2]):
        if 2 * high.count(0) > len(high) and 10 * low.count(0) < len(low):
            return encoding
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", start)) > max(3, len(start) / 20):
        raise InputError(f"{path} is not a text file. Save the table as CSV, ARFF, Parquet or .npz.")
    return "utf-8"


def _western(byte: int) -> str:
    return bytes([byte]).decode("cp1252", "ignore") or chr(byte)


def starts_with(path: Path, *starts: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(max(map(len, starts))).startswith(starts)


def damaged(name: str, error: Exception) -> InputError:
    return InputError(f"{name} is damaged or cut short ({error}). Copy or download it again.")
