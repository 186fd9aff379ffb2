import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path

import numpy  # noqa: F401 (loads the BLAS that is limited below)
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from cluster.gpus import find_gpus
from cluster.processes import ONE_THREAD
from learners.compiled import folders

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# Threads only slow small matrices down, and badly so when tests run side by side.
os.environ.update(ONE_THREAD)
threadpool_limits(1)

ROOT = Path(__file__).resolve().parent.parent
DOUBLE = ROOT / "tests/gpu/double"
# Finds the tests that compile other learners, by their file, name or parameters.
RIVALS = re.compile(
    r"release/test_(stored|states)|test_(rivals|adaptive|wide_trees)\.py|every_learner_copes"
    r"|(?<![a-z])(hat|efdt|sam.knn|step.knn|srp|arte|sgbt|oob|uob|rose|rpl.adaptive|drift.reset|committee|refit|calibrated)(?![a-z])"
    r"|regression/.*(?<![a-z])(trees|ht|fimt.dd|bagging|arf|soknl|sgbr)(?![a-z])"
)
# These go first, so that none of them is left to run alone at the end.
LONG_FILES = re.compile(r"test_(slurm|sge|docs|upgrade|checkpoints|kernels|sharing)\.py")
REAL_GPU = pytest.param("gpu", marks=pytest.mark.gpu)


def pytest_ignore_collect(collection_path, config):
    """A GPU machine need not have River and the other peers, which other tests import."""
    if config.option.markexpr == "gpu" and collection_path.match("test_*.py"):
        return not re.search(r"mark\.gpu|any_gpu|REAL_GPU", collection_path.read_text())
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Most of a first run is compiling. So the quick tests keep to the kernels of the two papers' learners."""
    for item in items:
        if RIVALS.search(item.nodeid) and not item.get_closest_marker("slow"):
            item.add_marker("slow")
            item.add_marker("rivals")
    items.sort(key=lambda item: not LONG_FILES.search(item.nodeid))


def _failed_if_it_may_not_skip(report):
    """Where STREAMSWEEP_TEST_MAY_SKIP is set, as in CI, a skip is a failure unless that pattern finds its reason."""
    allowed = os.environ.get("STREAMSWEEP_TEST_MAY_SKIP")
    if allowed is not None and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not (allowed and re.search(allowed, reason)):
            report.outcome = "failed"
            report.longrepr = f"This test must run here. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_it_may_not_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_it_may_not_skip((yield))


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STREAMSWEEP_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("COLUMNS", "120")
        yield


@pytest.fixture(autouse=True)
def _spare_the_users_kernels(monkeypatch):
    """From `streamsweep cache clear`."""
    if "NUMBA_CACHE_DIR" not in os.environ:
        real = folders.kernels_by_version
        monkeypatch.setattr(folders, "kernels_by_version", lambda: real() if "NUMBA_CACHE_DIR" in os.environ else {})


@pytest.fixture(scope="session")
def data():
    """The folder of real streams, which is kept outside the repository."""
    folder = Path(os.environ.get("STREAMSWEEP_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real data sets: set STREAMSWEEP_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def _double():
    if not shutil.which("g++"):
        pytest.skip("needs g++ to run CUDA kernels on the CPU")
    spec = importlib.util.spec_from_file_location("cupy_double", DOUBLE / "cupy/__init__.py")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def pretend_gpu(_double, monkeypatch):
    """Puts the stand-in for CuPy in its place, here and in the workers started from here. Returns its device."""
    monkeypatch.setitem(sys.modules, "cupy", _double)
    monkeypatch.syspath_prepend(DOUBLE)
    for name in [name for name in sys.modules if name.split(".")[0] == "cupyx"]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setenv("DASK_CUDA_TEST_DISABLE_DEVICE_SPECIFIC", "1")
    used = _double.GPU.used
    _double.GPU.__init__()
    _double.GPU.used = used
    return _double.GPU


@pytest.fixture(autouse=True)
def _real_gpus_only_on_request(request, monkeypatch):
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    elif not (found := find_gpus()).devices:
        asked = re.search(r"(?<!not )\bgpu\b", request.config.option.markexpr)
        (pytest.fail if asked else pytest.skip)(f"needs a GPU: {found.why_none}")


@pytest.fixture(params=["forwards", "backwards", REAL_GPU])
def any_gpu(request):
    """The pretend GPU with its threads in either order, and a real one."""
    if request.param != "gpu":
        request.getfixturevalue("pretend_gpu").reverse = request.param == "backwards"
