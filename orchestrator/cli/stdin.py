"""Standard input, as lines of text that are handed on as soon as they are whole."""

import codecs
import io
import os
import select
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from cluster.signals import Stop
from orchestrator.streams.formats.text import TextFile, codec_for, is_binary

LOOK_SECONDS = 0.2  # for a signal, while nothing comes
LONGEST_LINE = 1 << 24  # characters
_SIGNATURES = (b"PAR1", b"PK\x03\x04", b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"\x93NUMPY", b"MATLAB ")


class Input:
    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._descriptor = sys.stdin.fileno()
        self._start = b""

    @property
    def stopped(self) -> bool:
        """Whether a signal has ended the reading."""
        return bool(self._stop)

    def is_text(self, encoding: str | None) -> bool:
        """Wait for the first bytes, and tell by them whether the input is text."""
        while not self._stop:
            start = self._read()
            if start == b"":
                break
            self._start += start or b""
            if len(self._start) >= 4 or (start is None and self._start):
                break
        return not (self._start.startswith(_SIGNATURES) or (not encoding and is_binary(self._start[:4096])))

    def copy_to(self, path: Path) -> None:
        with path.open("wb") as file, open(self._descriptor, "rb", closefd=False) as rest:
            file.write(self._start)
            shutil.copyfileobj(rest, file)

    def lines(self, encoding: str | None, text: TextFile) -> Iterator[list[str | None]]:
        """The whole lines that have come, with None for one that is too long; and none, now and then."""
        name, errors = codec_for(self._start, encoding)
        plain = codecs.getincrementaldecoder(name)("replace" if errors == "strict" else errors)
        decoder = io.IncrementalNewlineDecoder(plain, translate=True)
        read: bytes | None = self._start
        rest = ""
        too_long = False
        while not self._stop:
            ended = read == b""
            decoded = "" if read is None else text.mended(decoder.decode(read, final=ended))
            if ended:
                decoded += "\n"
            *whole, rest = (rest + decoded).split("\n")
            lines: list[str | None] = list(whole)
            if too_long and lines:
                lines[0] = None
                too_long = False
            if len(rest) > LONGEST_LINE:
                rest = ""
                too_long = True
            if lines or read is None:
                yield lines
            if ended:
                return
            read = self._read()

    def _read(self) -> bytes | None:
        """The bytes that have come: None if there are none yet, and empty at the end."""
        if os.name == "posix" and not select.select([self._descriptor], [], [], LOOK_SECONDS)[0]:
            return None
        return os.read(self._descriptor, 1 << 16)
