"""A learner in a file of the user's reaches workers and batch jobs, and is carried from rung to rung there."""

import subprocess
import sys

import pytest

from streamsweep import load
from tests.runs.support import assert_same_scores, quick

LEARNER = """
class Threshold:
    def __init__(self, at=5.0):
        self.at = at

    def predict_one(self, x):
        return next(iter(x.values())) > self.at

    def learn_one(self, x, y):
        pass
"""
SWEEP = """
halving = { first = 0.2, factor = 2, keep = 1 }
streams.sea = { generator = "sea", rows = 400 }
grid = [{ learner = "beside_the_sweep:Threshold", at = [2, 4, 6] }]
"""


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    (folder := tmp_path / "study").mkdir()
    (folder / "beside_the_sweep.py").write_text(LEARNER)
    (folder / "sweep.toml").write_text(SWEEP)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return folder / "sweep.toml"


@pytest.mark.slow
def test_on_workers_that_cannot_import_it(client, sweep):
    found = quick(sweep, client=client)
    assert sorted(found.status.values.ravel()) == ["ok", "pruned", "pruned"]
    assert_same_scores(found, quick(sweep))


@pytest.mark.slow
def test_in_a_submitted_job_that_starts_elsewhere(sweep, call, tmp_path):
    (tmp_path / "site.toml").write_text(
        'scheduler = "slurm"\ncores = 1\nmemory = "2GB"\nwalltime = "00:10:00"\njobs = 1\n'
    )
    status, _, errors = call("submit", sweep, "--cluster", "site.toml", "--out", "run", "--dry-run")
    assert status == 0, errors
    (submission,) = (tmp_path / "run/jobs").iterdir()
    subprocess.run([sys.executable, "-m", "orchestrator.runs.batch", submission], cwd="/", check=True, timeout=300)
    assert_same_scores(load(tmp_path / "run"), quick(sweep))
