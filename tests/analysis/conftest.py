import numpy as np
import pytest

from streamsweep import Grid, Stream, load, run
from tests.support import mixed_rows

GRID = Grid("rpl", activation=["relu", "rbf"], neurons=[3, 10, 30], learning_rate=[0.003, 0.1]) + Grid("majority")
HOSTILE = "=1+<script>alert(1)</script>&_%$x$|*"


def quick(*args, **options):
    return run(*args, workers=0, progress=False, **options)


@pytest.fixture(scope="package")
def mixed():
    x, y, _ = mixed_rows(403, classes=3)
    return Stream.from_arrays(x, y)


@pytest.fixture(scope="package")
def folder(tmp_path_factory, mixed):
    folder = tmp_path_factory.mktemp("run")
    x, y, _ = mixed_rows(200, classes=2, seed=1)
    classes = np.array(["</td><script>document.title='x'</script>", "=cmd&_%"])
    streams = {"mixed": mixed, "sea": {"generator": "sea", "rows": 300}, HOSTILE: (x, classes[y])}
    quick(streams, GRID, seeds=[0, 3], periods=10, out=folder)
    return folder


@pytest.fixture(scope="package")
def _loaded(folder):
    return load(folder)


@pytest.fixture
def results(_loaded):
    return _loaded.copy(deep=True)


def spoil(results, status, **where):
    """Make some cells as a run leaves those that have no score."""
    results["status"] = results["status"].astype(object)
    results["status"].loc[where] = status
    for name in ("accuracy", "period_accuracy", "seconds"):
        results[name].loc[where] = np.nan
