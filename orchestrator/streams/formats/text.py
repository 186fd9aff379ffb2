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

MAX_LINE = 1 << 26
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32"}
_MARKS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_DAMAGE = (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)


class TextFile:
    """Hands out whole lines, each ended by a line feed, and counts them."""

    def __init__(self, name: str, file: io.TextIOWrapper) -> None:
        self.name = name
        self.line = 1  # the number of the next line
        self.notices: list[str] = []
        self._file = file
        self._returned = ""

    def read(self, size: int = 0) -> str:
        """The next lines, at least `size` characters of them if the file has that many; '' at its end."""
        text, self._returned = self._returned, ""
        text = text or self._fetch(size)
        self.line += text.count("\n")
        return text

    def unread(self, text: str) -> None:
        """Give back the last lines read, for the next `read` to return."""
        self._returned = text + self._returned
        self.line -= text.count("\n")

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")

    def _fetch(self, size: int) -> str:
        try:
            text = self._file.read(size)
            end = self._file.readline(MAX_LINE)
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not {self._file.encoding} text. Set encoding to the right one."
            ) from error
        except _DAMAGE as error:
            raise _damaged(self.name, error) from error
        if len(end) == MAX_LINE:
            raise self.error(self.line + text.count("\n"), f"over {MAX_LINE:,} characters long. Is this a table?")
        text += end
        if not text.isascii():
            text = self._repair(text.removeprefix("\ufeff"))
        return text if text.endswith("\n") or not text else text + "\n"

    def _repair(self, text: str) -> str:
        """Read bytes that were not UTF-8, and so were kept as surrogates, as Western European text."""
        text, count = re.subn("[\udc80-\udcff]", lambda match: _western(ord(match[0]) - 0xDC00), text)
        notice = "The text is not UTF-8, and is read as Windows-1252 (set encoding to change this)."
        if count and notice not in self.notices:
            self.notices.append(notice)
        return text


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextFile]:
    with ExitStack() as stack:
        try:
            file = _decompress(path, stack)
            start = file.read(4096)
            file.seek(0)
        except (*_DAMAGE, RuntimeError) as error:  # zipfile raises the last for passwords and unknown methods
            raise _damaged(str(path), error) from error
        guess = encoding or _guess_encoding(start, path)
        errors = "surrogateescape" if guess == "utf-8" and not encoding else "strict"
        yield TextFile(str(path), stack.enter_context(io.TextIOWrapper(file, guess, errors)))


def _decompress(path: Path, stack: ExitStack) -> Any:
    file = stack.enter_context(path.open("rb"))
    magic = file.peek(10)
    for pattern, opener in _COMPRESSIONS.items():
        if re.match(pattern, magic):
            return stack.enter_context(opener(file))
    if not magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return file
    archive = stack.enter_context(zipfile.ZipFile(file))
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.[^/]*$", name)]
    if "[Content_Types].xml" in names:
        raise InputError(f"{path} is a spreadsheet or a document. Save the table as CSV.")
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files {names[:5]}, not one. Unpack it and name the data file.")
    return stack.enter_context(archive.open(names[0]))


def _guess_encoding(start: bytes, path: Path) -> str:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    for encoding, high, low in ("utf-16-le", start[1::2], start[::2]), ("utf-16-be", start[::2], start[1::2]):
        if 2 * high.count(0) > len(high) and 10 * low.count(0) < len(low):
            return encoding
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", start)) > max(3, len(start) / 20):
        raise InputError(f"{path} is not a text file. Save the table as CSV or ARFF.")
    return "utf-8"


def _western(byte: int) -> str:
    return bytes([byte]).decode("cp1252", "ignore") or chr(byte)


def _damaged(name: str, error: Exception) -> InputError:
    return InputError(f"{name} is damaged or cut short ({error}). Copy or download it again.")
