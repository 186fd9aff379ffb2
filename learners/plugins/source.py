"""A hash of the files that a user's learner could run: its module, and all of theirs that it imports, at any depth.

A cell runs again whenever a fresh run could differ:

- when the code changes in the class's file, or in any file of yours that it imports, at any depth. Comments and layout
  do not count. A file that imports by a computed name stands for all that lie with it;
- when a value that the code can reach changes, be it a constant, a settings object, a `partial` or a wrapped statistic.
  A learner runs again every time if it reaches a value that cannot be pickled, calls `globals`, `eval` or `exec`, or
  changes `sys.path` for an import;
- when an installed package that it uses has another version.
"""

import ast
import functools
import hashlib
import importlib.machinery
import importlib.metadata
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

_OURS = ("learners", "grids", "cluster", "orchestrator", "streamsweep")
PEERS = {"river": "river", "sklearn": "scikit-learn"}  # the packages whose learners we know, and their distributions
_DYNAMIC = {"import_module", "__import__", "exec", "eval", "run_path", "spec_from_file_location", "resolve_name"}


class _File(NamedTuple):
    digest: str  # of its syntax, so that comments and layout do not count
    imports: list[tuple[int, str]]  # the dots before each name that may be a module
    dynamic: bool  # whether it may load code that it does not name


def is_installed(module: ModuleType) -> bool:
    """Whether a module is part of Python, of streamsweep or of an installed package, rather than the user's file."""
    return _is_installed(module.__name__, getattr(module, "__file__", None))


def package_version(name: str) -> str:
    """The version of the installed package that holds a module."""
    top = name.partition(".")[0]
    return "" if top in (*_OURS, *sys.stdlib_module_names) else _distribution_version(top)


def root_of(module: ModuleType) -> Path | None:
    """The folder from which a module was imported."""
    file = getattr(module, "__file__", None)
    if not file:
        return None
    return _import_root(module.__name__, Path(file).absolute())


@contextmanager
def importing_from(folders: Iterable[str | os.PathLike[str]]) -> Iterator[None]:
    """Let the files in these folders be imported for a while. They come last, so that they hide no package."""
    added = [path for path in dict.fromkeys(str(Path(folder).absolute()) for folder in folders) if path not in sys.path]
    sys.path += added
    try:
        yield
    finally:
        sys.path[:] = [path for path in sys.path if path not in added]


def users_module(name: str, home: ModuleType | None) -> ModuleType | None:
    """The user's own module of this name, imported as code in `home` will import it. None for any other."""
    root = root_of(home) if home else None
    with importing_from([root] if root else []):
        path = _locate(name, sys.path)
        if name not in sys.modules and (path is None or _is_installed(name, str(path))):
            return None
        try:
            module = importlib.import_module(name)
        except Exception:  # the learner will meet that too, or may be prepared for it
            return None
    return None if is_installed(module) else module


def files_digest(names: Iterable[str], homes: Iterable[ModuleType]) -> str:
    """A hash of the modules with these names, and of those that they import.

    An installed package counts by its version, unless it is one of the learner's `homes`, which a user may install
    again under the same number.
    """
    digests, _ = _reached(names, homes)
    return hashlib.sha256(repr(sorted(pair for pair in digests.items() if pair[1])).encode()).hexdigest()[:12]


def users_files(names: Iterable[str], homes: Iterable[ModuleType]) -> dict[str, Path]:
    """The user's own files among those that `files_digest` covers, by the relative paths that import them."""
    _, paths = _reached(names, homes)
    files = {}
    for name, path in paths.items():
        if not _is_installed(name, str(path)):
            ending = "/__init__.py" if path.stem == "__init__" else path.suffix
            files[name.replace(".", "/") + ending] = path
    return files


def _reached(names: Iterable[str], homes: Iterable[ModuleType]) -> tuple[dict[str, str], dict[str, Path]]:
    """By the name of each module that these may import: its digest or version, and its file if that was read."""
    homes = [home for home in homes if home.__name__ != "__main__"]
    home_packages = {home.__name__.partition(".")[0] for home in homes} - {*PEERS, *_OURS}
    roots = [str(root) for root in map(root_of, homes) if root]
    folders = [*roots, *sys.path, os.getcwd()]
    found: dict[str, str] = {}
    paths = {}
    waiting = [name for name in names if name != "__main__"]
    while waiting:
        name = waiting.pop()
        if name in found or not name:
            continue
        top = name.partition(".")[0]
        path = _locate(name, folders)
        found[name] = ""
        waiting.append(name.rpartition(".")[0] or name)
        if top not in home_packages and _is_installed(name, str(path or _locate(top, folders))):
            found[name] = package_version(name) if name == top else ""
        elif path and path.is_file():
            file = _parsed(path.read_bytes())
            found[name] = file.digest
            paths[name] = path
            waiting += _absolute(file.imports, name if path.stem == "__init__" else name.rpartition(".")[0])
            if file.dynamic:
                waiting += _neighbours(name, path)
    return found, paths


def _import_root(name: str, path: Path) -> Path:
    """The folder from which this file is imported under this name."""
    depth = name.count(".")
    if path.stem == "__init__":
        depth += 1
    return path.parents[depth]


def _is_installed(name: str, file: str | None) -> bool:
    if name.partition(".")[0] in (*_OURS, *sys.stdlib_module_names):
        return True
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file or "").parts)


@functools.cache
def _distribution_version(top: str) -> str:
    try:
        return importlib.metadata.version(PEERS.get(top, top))
    except importlib.metadata.PackageNotFoundError:
        distributions = importlib.metadata.packages_distributions().get(top, ())
        return " ".join(sorted(map(importlib.metadata.version, distributions)))


def _locate(name: str, folders: list[str]) -> Path | None:
    """A module's file or folder, found without running any code."""
    file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
    if file:
        return Path(file)
    parent, _, last = name.rpartition(".")
    if parent:
        above = _locate(parent, folders)
        folders = [str(above if above.is_dir() else above.parent)] if above and _is_package(above) else []
    endings = ["/__init__.py", *importlib.machinery.all_suffixes(), ""]
    candidates = (Path(folder or ".", last + ending) for ending in endings for folder in folders)
    return next((path for path in candidates if path.exists() and (path.suffix or path.is_dir())), None)


def _is_package(path: Path) -> bool:
    return path.is_dir() or path.stem == "__init__"


@functools.lru_cache(4096)
def _parsed(content: bytes) -> _File:
    try:
        tree = ast.parse(content)
    except (SyntaxError, ValueError):  # such as a compiled extension
        return _File(hashlib.sha256(content).hexdigest(), [], dynamic=False)
    imports = []
    dynamic = False
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = f"{node.module}." if node.module else ""
            imports += [(node.level, start + alias.name) for alias in node.names]
        elif isinstance(node, ast.Call):
            dynamic |= getattr(node.func, "id", getattr(node.func, "attr", "")) in _DYNAMIC
    return _File(hashlib.sha256(ast.dump(tree).encode()).hexdigest(), imports, dynamic)


def _absolute(imports: list[tuple[int, str]], package: str) -> Iterator[str]:
    parts = package.split(".") if package else []
    for dots, name in imports:
        if dots <= len(parts):
            yield ".".join([*parts[: len(parts) + 1 - dots], name]) if dots else name


def _neighbours(name: str, path: Path) -> Iterator[str]:
    """All modules that lie with this one, which stand for those that it loads by a name that we cannot know."""
    root = _import_root(name, path)
    packages = [root / name.partition(".")[0]]
    files: list[Path] = []
    if not _is_installed("", str(root)):
        packages += [file.parent for file in root.glob("*/__init__.py")]
        files += root.glob("*.py")
    for file in [*files, *(file for package in packages for file in package.rglob("*.py"))]:
        yield ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
