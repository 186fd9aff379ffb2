"""Notices, each of which a run folder gives once."""

import json
from collections.abc import Callable
from contextlib import suppress

from cluster.files import read_bytes, write_atomically
from orchestrator.store.folder import RunFolder


class Notices:
    """Says the sentences that the folder's last run did not have."""

    def __init__(self, folder: RunFolder | None, say: Callable[[str], None]) -> None:
        self._folder = folder
        self._say = say
        self._earlier = self._read()
        self._present: dict[str, None] = {}

    def say(self, sentence: str) -> None:
        if self.is_new(sentence):
            self._say(sentence)

    def is_new(self, sentence: str) -> bool:
        """Whether the last run lacked this sentence, which counts as given from now on."""
        self._present[sentence] = None
        return sentence not in self._earlier

    def store(self) -> None:
        """Keep this run's sentences for the next. Where that fails, they are merely said again."""
        if self._folder and (self._present or self._earlier):
            with suppress(OSError):
                write_atomically(self._folder.notices, json.dumps(list(self._present)).encode())

    def _read(self) -> set[str]:
        if self._folder:
            with suppress(OSError, ValueError, TypeError):
                return set(json.loads(read_bytes(self._folder.notices)))
        return set()
