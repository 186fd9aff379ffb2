"""Spare cores compile a sweep's kernels ahead of its workers."""

import subprocess
import sys

import pytest

from cluster.local import LocalPool
from cluster.pool import InlinePool
from orchestrator.runs.execution import compilers
from orchestrator.runs.jobs.clock import COMPILING
from orchestrator.runs.plan import Plan
from orchestrator.runs.planning.sweep import Sweep
from streamsweep import load
from tests.runs.support import assert_same_scores, quick


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.setattr(compilers, "usable_cores", lambda: 3)
    monkeypatch.setattr(compilers, "workers_that_fit", lambda: 100)
    path = tmp_path / "sweep.toml"
    path.write_text('streams.sea = { generator = "sea", rows = 300 }\ngrid = [{ learner = "naive-bayes" }]')
    return path


@pytest.mark.parametrize(
    ("pool", "message"), [(InlinePool(), COMPILING), (LocalPool(1), COMPILING), (LocalPool(), 0.5)]
)
def test_none_starts_without_a_spare_core_and_a_kernel_to_compile(pool, message, sweep):
    helpers = compilers.Compilers(Plan.of(Sweep.read(sweep), print), pool)
    helpers.listen(None, message)
    assert not helpers.processes


@pytest.mark.slow
def test_they_leave_a_run_nothing_to_compile(sweep, tmp_path, monkeypatch):
    expected = quick(sweep)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    helpers = compilers.Compilers(Plan.of(Sweep.read(sweep), print), LocalPool())
    helpers.listen(None, COMPILING)
    helpers.listen(None, COMPILING)
    assert [process.wait() for process in helpers.processes] == [0, 0]
    compiled = set(tmp_path.rglob("*.nbc"))
    command = [sys.executable, "-m", "streamsweep", "run", sweep, "--workers=0", "--out", tmp_path / "run"]
    subprocess.run(command, check=True)
    assert set(tmp_path.rglob("*.nbc")) == compiled
    assert_same_scores(load(tmp_path / "run"), expected)
