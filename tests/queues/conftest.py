import json
import os
import subprocess

import pytest

from orchestrator.runs.batch.submission import submissions
from orchestrator.store.folder import RunFolder
from tests.runs.conftest import call, plugins  # noqa: F401
from tests.runs.support import wait_for

MIXED = """
streams.sea = { generator = "sea", rows = 400, labelled = 0.8, delay = 5 }
streams.file = "rows.csv"
grid = [
    { learner = "rpl", activation = ["relu", "sigmoid"], neurons = [5, 20] },
    { learner = ["naive-bayes", "knn", "ht", "os-elm", "majority"] },
]
"""


def ask(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout.strip()


def queued(out):
    return [job for submission in submissions(RunFolder(out)) for job in submission.queued()]


def logs(out):
    return "\n".join(
        path.read_text() for path in sorted(out.glob("jobs/*/*")) if path.match("*.log") or ".o" in path.name
    )


def wait_for_jobs(out):
    wait_for(lambda: not queued(out), 400)


@pytest.fixture
def _leave_no_job(tmp_path):
    yield
    for jobs in tmp_path.rglob("jobs"):
        for submission in submissions(RunFolder(jobs.parent)):
            submission.cancel()


@pytest.fixture
def sweep(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b,y\n" + "".join(f"{i % 7},{i % 3},{'pq'[i % 7 > 3]}\n" for i in range(200)))
    (tmp_path / "mixed.toml").write_text(MIXED)
    return tmp_path / "mixed.toml"


@pytest.fixture
def out(tmp_path):
    return tmp_path / """it's a "run" of $HOME; 100%j #1:2,3 é"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Makes a stand-in for a command, which notes its arguments in a file. Only such commands are on the path."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def command(name, body=""):
        (folder / name).write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >> "$0.calls"\n{body}\n')
        (folder / name).chmod(0o755)
        return folder / f"{name}.calls"

    return command


@pytest.fixture
def site(tmp_path):
    def site(gpu=None, **keys):
        keys = {"scheduler": "slurm", "walltime": "00:20:00", "cores": 1, "memory": "1GB", "interface": "lo"} | keys
        keys |= {f"gpu.{name}": value for name, value in (gpu or {}).items()}
        lines = [f"{name} = {json.dumps(value)}" for name, value in keys.items() if value is not None]
        (tmp_path / "site.toml").write_text("\n".join(lines))
        return tmp_path / "site.toml"

    return site


@pytest.fixture(scope="session")
def _slurm():
    """Only the Slurm of .ci/slurm will do: the tests must never queue jobs on a real site."""
    reason = "needs the test Slurm: run `.ci/slurm start DIR` and export SLURM_CONF=DIR/slurm.conf"
    try:
        with open(os.environ["SLURM_CONF"]) as file:
            if "ClusterName=streamsweep\n" not in file.read():
                pytest.skip(reason)
        subprocess.run(["sinfo"], check=True, capture_output=True, timeout=20)
    except (KeyError, OSError, subprocess.SubprocessError):
        pytest.skip(reason)


@pytest.fixture(scope="session")
def _sge():
    if os.environ.get("SGE_CELL") != "streamsweep":
        pytest.skip("needs the test Grid Engine: run `.ci/sge start DIR` and `. DIR/settings`")
