"""Cancelling saves the work, in each scheduler's order of signals."""

import os
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from tests.queues.conftest import logs
from tests.runs.support import Dawdling, saved_row, wait_for

ORDERS = {
    "lsf": (signal.SIGINT, signal.SIGTERM),
    "pbs": (signal.SIGTERM,),
    "sge": (signal.SIGUSR2,),
    "slurm": (signal.SIGCONT, signal.SIGTERM),
}


@pytest.mark.slow
@pytest.mark.usefixtures("plugins")
@pytest.mark.parametrize(
    ("name", "send"), [("lsf", os.killpg), ("lsf", os.kill), ("pbs", os.killpg), ("sge", os.killpg), ("slurm", os.kill)]
)
def test_a_cancelled_job_saves_every_row_that_it_has_seen(name, send, site, tmp_path, call, command, monkeypatch):
    slow = Dawdling(tmp_path, monkeypatch, rows=30_000)
    for submitter in "sbatch", "qsub", "bsub":
        submitted = command(submitter, "echo 'Job <1> 1.server'")
    command("scontrol", "echo JobState=CANCELLED")
    assert call("submit", slow.sweep, "--cluster", site(scheduler=name), "--out", slow.out)[0] == 0
    (path,) = slow.out.glob("jobs/*/job.sh")
    monkeypatch.setenv("PATH", f"{submitted.parent}:{os.defpath}")
    with subprocess.Popen(["/bin/bash", path], stderr=subprocess.PIPE, text=True, start_new_session=True) as job:
        wait_for(slow.rows_seen)
        for number in ORDERS[name]:
            with suppress(ProcessLookupError):
                send(job.pid, number)
            time.sleep(0.05)
        log = job.communicate(timeout=120)[1] + logs(slow.out)
    assert 0 < saved_row(slow.out) == slow.rows_seen() < slow.rows, log
    assert "Stopped. The work so far is kept." in log
    assert "does not come back" in log
