"""All three ways to run, on a real Slurm."""

import re
import shutil
import socket
import ssl
import stat
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
import xarray as xr
from distributed import Client

from cluster.gpus import own_gpu
from cluster.queues.scheduler import job_name
from cluster.tls import security
from streamsweep import load
from tests.conftest import DOUBLE
from tests.gpu.test_runs import needs_dask_cuda
from tests.queues.conftest import MIXED, ask, logs, queued, wait_for_jobs
from tests.runs.support import Dawdling, assert_same_scores, quick, saved_row, started, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("_slurm", "_leave_no_job")]


def test_an_array_needs_only_its_folder_and_a_lost_shard_alone_runs_again(sweep, site, out, call, monkeypatch):
    monkeypatch.setenv("STREAMSWEEP_CACHE", str(cache := sweep.with_name("cache")))
    expected = quick(sweep)
    unlucky = site(jobs=3, setup=['test "$SLURM_ARRAY_TASK_ID" != 1'], directives=["--hold"])
    status, printed, err = call("submit", sweep, "--cluster", unlucky, "--out", out)
    assert (status, "Queued 3 jobs" in printed) == (0, True), err
    assert "3 jobs pending (JobHeld" in call("status", out)[1]
    status, _, err = call("submit", sweep, "--cluster", unlucky, "--out", out)
    assert (status, "still has jobs in the queue" in err) == (2, True)

    shutil.rmtree(cache)
    sweep.write_text("edited")
    rows = sweep.with_name("rows.csv").rename(sweep.with_name("moved"))
    ask("scontrol", "release", queued(out)[0].id.partition("_")[0])
    wait_for_jobs(out)
    gap = int((load(out).status == "pending").sum())
    assert 0 < gap < expected.status.size - 2, logs(out)
    assert "Nothing is running" in call("status", out)[1]

    sweep.write_text(MIXED)
    rows.rename(sweep.with_name("rows.csv"))
    before = set(out.glob("parts/*"))
    status, script, err = call("submit", sweep, "--cluster", site(), "--out", out, "--dry-run")
    assert (f"{gap} to run" in err, script.startswith("#!"), queued(out)) == (True, True, [])
    subprocess.run(["sbatch"], input=script + "# edited\n", text=True, check=True, cwd=sweep.parent)
    wait_for_jobs(out)
    assert_same_scores(xr.load_dataset(out / "results.nc"), expected)
    assert before < set(out.glob("parts/*"))
    assert "Traceback" not in logs(out)
    assert "Nothing is left to queue" in call("submit", sweep, "--cluster", site(), "--out", out)[2]


@needs_dask_cuda
@pytest.mark.usefixtures("pretend_gpu")
def test_a_submitted_job_uses_the_gpu_that_it_is_granted(sweep, site, out, call, monkeypatch):
    monkeypatch.setattr("orchestrator.runs.execution.execute.self_check", lambda banks: "")
    expected = quick(sweep, device="gpu")
    monkeypatch.setenv("PYTHONPATH", str(DOUBLE))
    assert call("submit", sweep, "--cluster", site(gpus=1, cores=2), "--out", out)[0] == 0
    wait_for_jobs(out)
    assert "on 1 GPU" in logs(out)
    assert (out / "results.nc").exists(), logs(out)
    assert_same_scores(xr.load_dataset(out / "results.nc"), expected)


def test_one_allocation_has_workers_on_each_node(sweep, site, out, call):
    expected = quick(sweep)
    noting = site(nodes=2, setup=['echo "on $SLURMD_NODENAME with $OMP_NUM_THREADS thread"'])
    assert call("submit", sweep, "--cluster", noting, "--out", out)[0] == 0
    wait_for_jobs(out)
    assert (out / "results.nc").exists(), logs(out)
    assert_same_scores(xr.load_dataset(out / "results.nc"), expected)
    assert set(re.findall(r"on (\w+) with 1 thread", logs(out))) == {"n1", "n2"}
    assert "Traceback" not in logs(out)
    assert not list(out.rglob("*.pem"))


@needs_dask_cuda
@pytest.mark.usefixtures("pretend_gpu")
def test_elastic_gpu_workers_come_from_one_job_over_tls(sweep, site, out, monkeypatch):
    monkeypatch.setattr("orchestrator.runs.execution.execute.self_check", lambda banks: "")
    expected = quick(sweep, device="gpu")
    monkeypatch.setenv("PYTHONPATH", str(DOUBLE))
    with started("run", sweep, "--cluster", site(gpus=2, cores=2), "--out", out, "--device", "gpu") as process:
        (script,) = wait_for(lambda: queued(out) and list(out.glob("jobs/*/workers.sh")))
        (keys,) = out.glob("jobs/*/*.pem")
        assert stat.S_IMODE(keys.stat().st_mode) == 0o600
        assert {c.laddr.ip for c in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
        assert_refuses_a_client_without_keys(int(re.search(r"tls://127.0.0.1:(\d+)", script.read_text())[1]))

        address = re.search(r"tls://\S+", script.read_text())[0]
        with Client(address, security=security(str(keys)), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=300)
            gpus = client.run(own_gpu)
        output = process.communicate(timeout=400)[0]
    assert process.returncode == 0, output + logs(out)
    assert len(gpus) == len(set(gpus.values()) - {None}) == 2
    assert len(list(out.glob("jobs/*/*.log"))) == 1
    assert "gpu" in expected.device
    assert_same_scores(xr.load_dataset(out / "results.nc"), expected)
    assert not keys.exists()
    wait_for_jobs(out)


def assert_refuses_a_client_without_keys(port):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection(("127.0.0.1", port), timeout=60) as plain:
        try:
            greeting = context.wrap_socket(plain).recv(1)  # Dask speaks first, to those that it admits
        except (ssl.SSLError, ConnectionError):
            greeting = b""
    assert not greeting


@pytest.mark.usefixtures("plugins")
def test_elastic_workers_are_replaced_and_cancel_ends_the_run(tmp_path, site, call, monkeypatch):
    slow = Dawdling(tmp_path, monkeypatch, rows=9000)
    with started("run", slow.sweep, "--cluster", site(), "--out", slow.out) as process:
        wait_for(slow.rows_seen)
        ask("scancel", "--batch", "--signal=USR1", queued(slow.out)[0].id)  # as before its time limit
        wait_for(lambda: len({pid for pid, _ in slow.chunks()}) == 2)
        assert "Cancelled" in call("cancel", slow.out)[1]
        output = process.communicate(timeout=180)[0]
    assert (process.returncode, "Stopped" in output) == (1, True), output
    wait_for_jobs(slow.out)
    quick(slow.sweep, out=slow.out)
    assert slow.rows_seen() == slow.rows, output + logs(slow.out)
    slow.assert_finished()


def test_a_job_that_brings_no_worker_stops_the_run_but_waiting_does_not(sweep, site, out, call):
    stuck = site(setup=["sleep 600"], start_timeout=2, directives=["--hold"])
    with started("run", sweep, "--cluster", stuck, "--out", out) as process:
        (orphan,) = wait_for(lambda: queued(out))
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(5)
    assert queued(out) == [orphan]  # since its coordinator was killed

    status, _, err = call("run", sweep, "--cluster", site(setup=["sleep 600"], start_timeout=2), "--out", out)
    assert status == 2
    assert re.search(r"no worker of it has connected\. Read the log in .*/jobs/", err)
    wait_for_jobs(out)
    status, _, err = call("run", sweep, "--cluster", site(setup=["no-such-command"]), "--out", out)
    assert (status, "ended without starting a worker" in err) == (2, True)
    assert "no-such-command: command not found" in logs(out)


@pytest.mark.usefixtures("plugins")
def test_cancel_saves_an_allocations_work_and_spares_other_jobs(tmp_path, site, call, monkeypatch):
    slow, other = Dawdling(tmp_path, monkeypatch, rows=9000), tmp_path / "other"
    assert call("submit", slow.sweep, "--cluster", site(directives=["--hold"]), "--out", other)[0] == 0
    assert call("submit", slow.sweep, "--cluster", site(nodes=1), "--out", slow.out)[0] == 0
    wait_for(slow.rows_seen)
    assert "Cancelled 1 job" in call("cancel", slow.out)[1]
    wait_for_jobs(slow.out)
    assert len(queued(other)) == 1
    assert saved_row(slow.out) == slow.rows_seen() < slow.rows, logs(slow.out)


@pytest.mark.usefixtures("plugins")
def test_an_allocation_outlives_a_node(tmp_path, site, call, monkeypatch):
    slow = Dawdling(tmp_path, monkeypatch, rows=6000, seeds=[0, 1])
    assert call("submit", slow.sweep, "--cluster", site(nodes=2), "--out", slow.out, "--checkpoint-every", 1)[0] == 0
    wait_for(lambda: len({pid for pid, _ in slow.chunks()}) == 2)
    try:
        ask("scontrol", "update", "nodename=n2", "state=down", "reason=test")
        wait_for_jobs(slow.out)
    finally:  # it may have come back by itself
        subprocess.run(["scontrol", "update", "nodename=n2", "state=resume"], capture_output=True, timeout=60)
    assert (slow.out / "results.nc").exists(), logs(slow.out)
    slow.assert_finished()
    assert logs(slow.out).count("to run.") == 1  # so it was not requeued


@pytest.mark.usefixtures("plugins")
def test_a_job_meets_its_time_limit_and_finishes_after_the_requeue(tmp_path, site, call, monkeypatch):
    slow = Dawdling(tmp_path, monkeypatch, rows=56_000)  # with its start-up, more than the minute allows
    assert call("submit", slow.sweep, "--cluster", site(walltime="00:01:00", warning=5), "--out", slow.out)[0] == 0

    def ended():
        for job in (jobs := queued(slow.out)):
            if job.reason == "BeginTime":  # Slurm holds a requeued job back for two minutes
                time.sleep(3)  # but cannot start it in the second in which it was stopped
                ask("scontrol", "update", f"job={job.id}", "StartTime=now")
                wait_for(lambda: all(job.reason != "BeginTime" for job in queued(slow.out)))
        return not jobs

    wait_for(ended, 600)
    assert "goes back into the queue" in logs(slow.out)
    assert "Resuming 2 cells from checkpoints" in logs(slow.out)
    assert slow.rows_seen() == slow.rows
    slow.assert_finished()


@pytest.mark.usefixtures("plugins")
def test_a_chain_of_three_resubmissions_from_inside_another_job_and_a_container(tmp_path, site, call, monkeypatch):
    slow = Dawdling(tmp_path, monkeypatch, rows=24_000, seeds=[0, 1])
    container = ["env", "PATH=/nowhere", sys.executable]
    setup = ['echo "job $SLURM_JOB_ID of array ${SLURM_ARRAY_JOB_ID:-none}, with ${SLURM_MEM_PER_NODE:-no} MB"']
    file = site(jobs=2, python=container, setup=setup, directives=["--no-requeue", "--mem-per-cpu=900M"])
    submit = f"{sys.executable} -m streamsweep submit {slow.sweep} --cluster {file} --out {slow.out}"
    ask("sbatch", "--wait", "--array=7", "--mem=600M", f"--output={tmp_path}/outer", "--wrap", submit)
    stopped = []
    for _ in range(3):
        ids = wait_for(
            lambda: [j.id for j in queued(slow.out) if j.running and "_1" not in j.id and j.id not in stopped]
        )
        pid = wait_for(lambda: working(slow, ids[0]))  # noqa: B023
        ask("scancel", "--batch", "--signal=USR1", ids[0])
        stopped.append(ids[0])
        wait_for(lambda: not psutil.pid_exists(pid))  # noqa: B023
    wait_for_jobs(slow.out)
    assert logs(slow.out).count("goes back into the queue") == logs(slow.out).count("of array none, with no MB") == 3
    assert slow.rows_seen() == 2 * slow.rows
    slow.assert_finished()


def working(slow, id):
    """The worker of this job, once it has done some rows."""
    for pid in {pid for pid, _ in slow.chunks()}:
        with suppress(psutil.Error):
            own = psutil.Process(pid).environ()
            if id in (own["SLURM_JOB_ID"], f"{own.get('SLURM_ARRAY_JOB_ID')}_{own.get('SLURM_ARRAY_TASK_ID')}"):
                return pid
    return None


@pytest.mark.usefixtures("plugins")
def test_a_job_that_preemption_cancels_comes_back_but_one_that_its_user_cancels_does_not(
    tmp_path, site, call, monkeypatch
):
    slow = Dawdling(tmp_path, monkeypatch, rows=30_000)
    assert (
        call(
            "submit",
            slow.sweep,
            "--cluster",
            site(queue="low", memory=None, directives=["--no-requeue"]),
            "--out",
            slow.out,
        )[0]
        == 0
    )
    wait_for(slow.rows_seen)
    (first,) = queued(slow.out)
    ask("sbatch", "--partition=high", "--exclusive", "--output=/dev/null", "--wrap", "true")
    wait_for(lambda: "This job" in logs(slow.out))
    (second,) = wait_for(lambda: [job for job in queued(slow.out) if job.id != first.id], 30)
    wait_for(lambda: working(slow, second.id))
    ask("scancel", second.id)
    wait_for_jobs(slow.out)
    assert re.findall("This job (goes|does not come) back", logs(slow.out)) == ["goes", "does not come"]
    assert saved_row(slow.out) == slow.rows_seen() < slow.rows


@needs_dask_cuda
@pytest.mark.usefixtures("pretend_gpu")
def test_two_partitions_share_a_sweep_and_an_array_is_throttled(sweep, site, out, call, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(DOUBLE))
    mixed = site(jobs=2, jobs_at_once=1, gpu={"jobs": 1, "cores": 2})
    assert re.findall(r"Queued (\d \w+) job", call("submit", sweep, "--cluster", mixed, "--out", out)[1]) == [
        "1 GPU",
        "2 CPU",
    ]
    wait_for(lambda: any(job.reason == "JobArrayTaskLimit" for job in queued(out)))
    wait_for_jobs(out)
    results = xr.load_dataset(out / "results.nc")
    assert (results.status == "ok").all(), logs(out)
    on_gpu = results.learner[(results.device == "gpu").all(["stream", "seed"])]
    assert set(on_gpu.values) == {"rpl", "knn", "os-elm"}


def test_doctor_tries_a_site(site, call, tmp_path):
    status, printed, _ = call("doctor", "--cluster", site())
    assert (status, printed.count(" ok "), "site.toml works" in printed) == (0, 5, True), printed
    assert not list(tmp_path.glob("streamsweep-doctor-*"))
    for keys, fault in [
        ({"python": "/no/python"}, "Python +FAILED.*/no/python"),
        ({"python": "/usr/bin/python3"}, "Version +FAILED +no streamsweep there"),
        ({"gpus": 1, "setup": ["export CUDA_VISIBLE_DEVICES="]}, "GPU +FAILED +0 of 1 seen"),
        ({"queue": "none"}, "Queue +FAILED.*invalid partition"),
        ({"directives": ["--hold"]}, "Queue +FAILED.*still pending"),
    ]:
        status, printed, _ = call("doctor", "--cluster", site(**keys), "--wait", 0 if "directives" in keys else 2)
        assert (status, bool(re.search(fault, printed))) == (1, True), printed
    assert not {job_name(path) for path in tmp_path.glob("streamsweep-doctor-*")} & {
        *ask("squeue", "-htPD", "-o%j").split()
    }
