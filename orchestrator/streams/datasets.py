"""Well-known data sets, downloaded from their public homes on first use."""

import hashlib
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cluster.files import replacing, write_atomically
from learners.errors import InputError, suggest
from orchestrator.streams.cache import cache_folder, file_digest, unwritable

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_MOA = "https://downloads.sourceforge.net/project/moa-datastream/Datasets/Classification"
_TIMEOUT = 60  # seconds of silence from a server


@dataclass(frozen=True)
class Dataset:
    file: str
    urls: tuple[str, ...]
    credit: str
    sha256: str | None = None  # of the text inside the archive, so that packing it anew does no harm
    shape: tuple[int, int] | None = None  # lines and columns, where no checksum is known
    options: Mapping[str, Any] = field(default_factory=dict)


DATASETS = {
    "elec": Dataset(
        "elecNormNew.arff.zip",
        (f"{_MOA}/elecNormNew.arff.zip",),
        "Electricity, by M. Harries (1999); analysed by J. Gama, and normalised for MOA by A. Bifet.",
        "2d86fbc74c69a5c04bcde0119bce280dd6d8efa0115987edc75b77ccf024d7f2",
    ),
    "covt": Dataset(
        "covtype.data.gz",
        (f"{_UCI}/covtype/covtype.data.gz", "https://ndownloader.figshare.com/files/5976039"),
        "Covertype, by J. A. Blackard, D. J. Dean and C. W. Anderson, with labels from the US Forest Service (UCI).",
        "0a9371cef7c964b5475d6053cc3e0894a5aa6f65ad1ed3ecb01c45aa96217945",
        options={"header": False},
    ),
    "poker": Dataset(
        "poker-lsn.arff.zip",
        (f"{_MOA}/poker-lsn.arff.zip",),
        "Poker Hand, by R. Cattral and F. Oppacher (UCI); sorted and de-duplicated for MOA by A. Bifet.",
        "7c395a6d5bdd45155e37cd857f8ae7f5a44175e41361be5dd2e9a7d9a3f66d77",
    ),
    "susy": Dataset(
        "SUSY.csv.gz",
        (f"{_UCI}/00279/SUSY.csv.gz",),
        "SUSY, by P. Baldi, P. Sadowski and D. Whiteson (2014) (UCI).",
        shape=(5_000_000, 19),
        options={"header": False, "target": 0},
    ),
}


def find_dataset(name: object) -> Dataset:
    if not isinstance(name, str) or name not in DATASETS:
        raise InputError(f"There is no data set {name!r}. {suggest(name, DATASETS)}")
    return DATASETS[name]


def dataset_path(name: str) -> Path:
    return cache_folder("datasets") / find_dataset(name).file


def fetch(name: str) -> Path:
    """The data set's file, downloaded unless a sound copy is in the cache. A copy put there by hand will do."""
    dataset = find_dataset(name)
    path = dataset_path(name)
    problems = []
    try:
        if path.exists():
            if _stamp(path).exists() and _stamp(path).read_bytes() == file_digest(path).encode():
                return path
            problem = _fault(path, dataset)
            if not problem:
                return _approve(path)
            problems.append(f"{path}: {problem}")
        path.parent.mkdir(parents=True, exist_ok=True)
        mirror = os.environ.get("STREAMSWEEP_MIRROR")
        urls = [f"{mirror.rstrip('/')}/{dataset.file}"] if mirror else dataset.urls
        for url in urls:
            try:
                with replacing(path) as aside:
                    problem = _download(url, aside, name) or _fault(aside, dataset)
                    if problem:
                        raise InputError(problem)
                return _approve(path)
            except InputError as error:
                problems.append(f"{url}: {error}")
    except OSError as error:
        raise unwritable(error) from error
    raise InputError(
        f"Cannot get the data set {name!r}. {'. '.join(problems)}. Try again, or download it elsewhere and save it "
        f"as {path}, or set STREAMSWEEP_MIRROR to the address of a folder that holds {dataset.file}."
    )


def forget(name: str) -> None:
    path = dataset_path(name)
    _stamp(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def _stamp(path: Path) -> Path:
    """The file that holds a data set's digest from when its content was checked, which spares unpacking it again."""
    return path.with_name(f"{path.name}.checked")


def _approve(path: Path) -> Path:
    write_atomically(_stamp(path), file_digest(path).encode())
    return path


def _fault(path: Path, dataset: Dataset) -> str | None:
    from orchestrator.streams.formats.text import reporting_damage, unpacked

    digest = hashlib.sha256()
    lines = 0
    commas = 0
    try:
        with reporting_damage(path.name), unpacked(path) as file:
            while content := file.read(1 << 20):
                digest.update(content)
                lines += content.count(b"\n")
                commas += content.count(b",")
    except InputError:
        return "the file is damaged or cut short"
    if dataset.shape:
        rows, columns = dataset.shape
        if lines == rows and commas == rows * (columns - 1):
            return None
    if digest.hexdigest() == dataset.sha256:
        return None
    return "the content is not that of the data set"


def _download(url: str, path: Path, name: str) -> str | None:
    """Download a file, and return what went wrong, if anything did.

    The checksums are those of the unpacked content, which pooch cannot check.
    """
    import pooch

    print(f"Downloading {name} from {url}", file=sys.stderr)
    try:
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=_TIMEOUT)(url, str(path), None)
    except (OSError, ValueError) as error:
        return f"the download failed ({error})"
    return None
