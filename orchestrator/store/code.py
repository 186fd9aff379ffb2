"""The copy of the user's own learners that a run folder holds: their source files, and a pickle of each."""

import json
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from cluster.files import read_bytes, replacing, write_new
from grids.identity import digest
from learners.errors import InputError
from learners.params import inner_settings
from learners.plugins import KNOWN, Plugin, load_plugin, remember, renew, same_files
from learners.plugins.source import importing_from
from orchestrator.store.migrations import CODE

_INDEX = "learners.json"
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_WITHOUT_FILE = re.compile(r"^__main__:|<locals>|#")  # names of a script's or function's classes, and of estimators
_SECRET_IN_URL = re.compile(
    rb"(?i)://([^\s/:@'\"]*:[^\s/@'\"{$]+|[\w-]{20,})@"  # a password, or a token as the user
    rb"|://[^\s'\"]+[?&][\w-]*(token|key|secret|password|signature|sig)=[^\s'\"&{$]"
)


@dataclass(frozen=True)
class LearnerCode:
    """What it takes to make some learners of the user's again."""

    plugins: tuple[Plugin, ...]

    @cached_property
    def name(self) -> str:
        """Of its folder, which changes with the code. It is empty if there are no learners."""
        versions = sorted((plugin.name, plugin.version) for plugin in self.plugins)
        return digest(repr([versions, sorted(self._files.items())]))[:12] if self.plugins else ""

    def store(self, parent: Path, say: Callable[[str], None]) -> None:
        """Write its folder, unless that exists."""
        target = parent / self.name
        if not self.plugins or target.is_dir():
            return
        versions = {plugin.name: plugin.version for plugin in self.plugins}
        index = {"format_version": CODE.version, "python": _PYTHON, "versions": versions}
        contents = dict(self._files)
        for plugin in self.plugins:
            with suppress(Exception):  # its files may well be enough
                contents[_pickle_name(plugin.name)] = pickle.dumps(plugin)
        secret = [name for name, content in contents.items() if _SECRET_IN_URL.search(content)]
        if secret:
            say(
                f"The run folder gets no copy of {secret[0]}, where a learner's code has a URL with a password or "
                "token. To carry on from the folder alone, have it read that from the environment."
            )
        kept = {name: content for name, content in contents.items() if name not in secret}
        kept[_INDEX] = json.dumps(index, indent=2).encode()
        with replacing(target) as aside:
            for name, content in kept.items():
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
                write_new(aside / name, content)

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return {name: read_bytes(path) for plugin in self.plugins for name, path in plugin.files.items()}


def learners_named_in(settings: list[dict[str, Any]]) -> Iterator[str]:
    """The learners of these settings or tables, at any depth."""
    for setting in settings:
        yield str(setting["learner"])
        yield from learners_named_in(inner_settings(list(setting.values())))


def holds_learners(folder: Path) -> bool:
    return (folder / _INDEX).is_file()


def restore_learners(folder: Path) -> None:
    """Let the names of the learners in a folder of code stand for them. This runs that code."""
    folder = folder.absolute()
    try:
        index = json.loads(read_bytes(folder / _INDEX))
        index = CODE.upgrade(index, index["format_version"], folder / _INDEX)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot read the learners in {folder} ({error}). Delete it, and run the sweep's file or script again."
        ) from None
    with importing_from([folder]):
        for name, version in index["versions"].items():
            remember(_restored(name, version, index["python"], folder))


def _restored(name: str, version: str, python: str, folder: Path) -> Plugin:
    """A learner from its files. Its pickle serves where it has none, or where a script had changed it in memory."""
    problem = f"The learner {name} is not in {folder}. Run the script that made it again."
    imported = None
    try:
        imported = _imported(name)
    except InputError as error:
        problem = problem if _WITHOUT_FILE.search(name) else str(error)
    if imported and imported.version == version:
        return imported
    if _WITHOUT_FILE.search(name):
        imported = None
    if imported and not same_files(str(imported.version), version):
        others = imported.folders - {str(folder)}
        if others:
            raise InputError(
                f"{name} is imported from {min(others)}, and differs from the run's own in {folder}. "
                "Start a new process in another folder."
            )
        return imported
    pickled = folder / _pickle_name(name)
    if pickled.is_file() and python == _PYTHON:
        return _unpickled(name, version, pickled)
    if imported:
        return imported
    if pickled.is_file() and _WITHOUT_FILE.search(name):
        problem = f"The learner {name} is stored as a pickle of Python {python}. Use that version, or run its script."
    raise InputError(problem)


def _imported(name: str) -> Plugin | None:
    plugin = load_plugin(name)
    if plugin:
        renew([plugin])
    return KNOWN.get(name)


def _unpickled(name: str, version: str, path: Path) -> Plugin:
    """It keeps its version, so that its cells are found, unless files or packages that it uses have changed."""
    try:
        plugin = pickle.loads(read_bytes(path))
    except Exception as error:
        raise InputError(
            f"Cannot load the learner {name} from {path} ({type(error).__name__}: {error}). "
            "Install the packages that it uses."
        ) from None
    version = version if same_files(plugin.version, version) else plugin.version
    return replace(plugin, version=version, stored_in=str(path.parent))


def _pickle_name(learner: str) -> str:
    return re.sub(r"[^\w#.]+", "-", learner) + ".pickle"
