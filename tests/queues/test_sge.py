"""On a real Grid Engine."""

import os
import re

import pytest
import xarray as xr

from tests.queues.conftest import ask, logs, queued, wait_for_jobs
from tests.runs.support import Dawdling, assert_same_scores, quick, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("_sge", "_leave_no_job")]


@pytest.mark.usefixtures("plugins")
def test_an_array_meets_its_time_limit_and_is_resumed_in_a_folder_with_an_odd_name(
    tmp_path, site, out, call, monkeypatch
):
    slow = Dawdling(tmp_path, monkeypatch, rows=40_000, seeds=[0, 1])  # more than half a minute
    slow.out = out
    setup = [f"export DAWDLER_LOG={slow.log} PYTHONPATH={os.environ.get('PYTHONPATH', '')}"]
    file = site(scheduler="sge", jobs=2, jobs_at_once=2, walltime="00:01:00", warning=30, setup=setup)
    status, printed, err = call("submit", slow.sweep, "--cluster", file, "--out", out)
    assert (status, "Queued 2 jobs" in printed) == (0, True), err
    wait_for_jobs(out)
    assert logs(out).count("goes back into the queue") >= 2, logs(out)
    assert slow.rows_seen() == 2 * slow.rows
    slow.assert_finished()


def test_a_job_of_several_slots_gets_the_hosts_one_gpu(sweep, site, tmp_path, call):
    file = site(scheduler="sge", cores=3, gpus=1)
    _, _, err = call("submit", sweep, "--cluster", file, "--out", tmp_path / "run", "--device", "cpu")
    assert "-l gpu=0.33333: qconf says that gpu is counted for each" in err
    wait_for_jobs(tmp_path / "run")
    assert_same_scores(xr.load_dataset(tmp_path / "run/results.nc"), quick(sweep))


def test_a_job_in_error_is_failed_and_not_waited_for(sweep, site, tmp_path, call):
    file, out = site(scheduler="sge", directives=["-o /no/such/folder/log"]), tmp_path / "run"
    assert call("submit", sweep, "--cluster", file, "--out", out)[0] == 0
    wait_for(lambda: "Eqw" in ask("qstat") and queued(out)[0].state == "failed")
    assert re.search(r"1 job failed \(.*/no/such/folder.*\)\nNothing is running", call("status", out)[1])
    status, _, err = call("run", sweep, "--cluster", file, "--out", out)
    assert (status, bool(re.search("could not start .*/no/such/folder", err))) == (2, True), err
    wait_for_jobs(out)


def test_doctor_finds_that_a_job_can_submit(site, call):
    status, printed, _ = call("doctor", "--cluster", site(scheduler="sge"))
    assert (status, "a job can queue itself again" in printed) == (0, True), printed
