import os
import sys
from pathlib import Path

import pytest

from cluster.local import local_client
from learners.registry import LEARNERS
from orchestrator import cli
from orchestrator.runs.jobs.job import BankJob
from tests.conftest import ROOT
from tests.runs import faulty


@pytest.fixture(scope="package")
def client():
    with local_client(2) as client:
        yield client


@pytest.fixture
def call(monkeypatch, capsys, tmp_path):
    """Run the command in this process, in an empty folder. Returns its status, output and errors."""

    def call(*args):
        monkeypatch.setattr(sys, "argv", ["streamsweep", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.formatwarning", None)
    return call


@pytest.fixture
def computed(monkeypatch):
    """The settings that run in this process, baselines aside."""
    seen, original = [], BankJob.run

    def spy(job, context):
        seen.extend(s for s in job.settings if s["learner"] not in ("no-change", "majority"))
        return original(job, context)

    monkeypatch.setattr(BankJob, "run", spy)
    return seen


@pytest.fixture
def plugins(monkeypatch):
    """The tests' own learners, here and in the processes started from here."""
    monkeypatch.setitem(LEARNERS, "faulty", faulty.FAULTY)
    monkeypatch.setitem(LEARNERS, "dawdler", faulty.DAWDLER)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).with_name("plugins")), str(ROOT)]))
