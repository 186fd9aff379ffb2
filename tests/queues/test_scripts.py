"""Site files and batch scripts, with stand-ins for each scheduler's commands."""

import json
import os
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

from cluster.errors import ClusterError
from cluster.queues.scheduler import Queued, Scheduler, job_name
from cluster.queues.scripts import script, worker_script
from orchestrator.runs.site_file import read_site
from tests.conftest import ROOT
from tests.runs.support import Dawdling, saved_row, wait_for

DIRECTIVES = {
    "slurm": ["-p fast", "-A lab", "--cpus-per-task=4", "--mem=8192M", "-t 26:00:00", "--gres=gpu:2", "--array=0-2"],
    "pbs": ["-q fast", "-A lab", "-l select=1:ncpus=4:mem=8192MB:ngpus=2", "-l walltime=26:00:00", "-J 0-2"],
    "sge": ["-q fast", "-P lab", "-pe smp 4", "-l mem_free=2048M", "-l h_rt=26:00:00", "-l gpu=2", "-t 1-3"],
    "lsf": ["-q fast", '-P "lab"', "-n 4", "-W 1560", '-gpu "num=2"'],
}
LAST_OF_THREE = {"SLURM_ARRAY_TASK_ID": "2", "PBS_ARRAY_INDEX": "2", "SGE_TASK_ID": "3", "LSB_JOBINDEX": "3"}
SWEEP = 'streams.a = { generator = "sea", rows = 99 }\ngrid = [{ learner = "rpl", activation = ["relu", "sigmoid"] }]'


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


def bash(text, tmp_path, **environment):
    environment |= {"PATH": os.defpath, "TMPDIR": str(tmp_path)}
    return subprocess.run(["/bin/bash", "-c", text], env=environment, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("name", DIRECTIVES)
def test_a_script_asks_for_the_sites_resources_and_keeps_odd_paths_whole(name, site, tmp_path, command):
    calls = command("a python", 'echo "$OMP_NUM_THREADS $NUMBA_NUM_THREADS $CUPY_CACHE_DIR $GREETING"')
    keys = {"queue": "fast", "account": "lab", "cores": 4, "gpus": 2, "memory": "8GiB", "walltime": "1-02:00:00"}
    keys |= {"python": str(calls.with_name("a python")), "setup": ["export GREETING=hello"], "directives": ["-x 1"]}
    folder, scheduler = tmp_path / 'it\'s $(a) `b` "c"; d', Scheduler.named(name)
    text = script(read_site(site(scheduler=name, **keys)), folder, "some.module", [folder], 3)

    header = [line.removeprefix(f"{scheduler.prefix} ") for line in text.partition("\n\n")[0].splitlines()[1:]]
    assert {*DIRECTIVES[name], "-x 1"} <= set(header)
    assert sum(job_name(folder) in line for line in header) == 1
    assert sum(str(folder) in word for line in header for word in shlex.split(line)) == 1
    scratch = tmp_path / f"streamsweep-{os.getuid()}"
    assert bash(text, tmp_path, **LAST_OF_THREE) == f"1 1 {scratch}/cupy hello\n"
    assert scratch.stat().st_mode & 0o77 == 0
    arguments = calls.read_text().splitlines()
    assert arguments[:6] == ["-P", "-m", "some.module", str(folder), "--index", "2"]
    assert "--signal=B:USR1@180" in header if name == "slurm" else 93_400 < int(arguments[-1]) <= 93_420


@pytest.mark.parametrize("name", DIRECTIVES)
def test_a_worker_script_is_one_job_for_all_its_gpus(name, site, tmp_path):
    text = worker_script(read_site(site(scheduler=name, gpus=2, cores=3)), tmp_path, "tls://h:1", tmp_path / "k", 1, 2)
    assert f"-m cluster.node tls://h:1 --keys {tmp_path}/k --cpu-workers 1 --gpus 2 --interface lo" in text
    assert not any(array in text for array in ("--array", "-J 0-", "-t 1-", "[1-"))


def test_a_sites_own_request_for_gpus_replaces_ours(site, tmp_path):
    text = script(read_site(site(gpus=1, directives=["--gres=gpu:a100:1"])), tmp_path, "module", [])
    assert text.count("--gres") == 1


def test_a_folder_that_would_break_a_directive_is_refused(site, tmp_path):
    with pytest.raises(ClusterError, match="plainer name"):
        script(read_site(site()), tmp_path / "a\ntouch b", "module", [])


@pytest.mark.parametrize(
    ("name", "submitter", "answer"),
    [
        ("slurm", "sbatch", "Submitted batch job 42"),
        ("pbs", "qsub", "42.server"),
        ("sge", "qsub", 'Your job 42 ("a") has been submitted'),
        ("lsf", "bsub", "Job <42> is submitted to queue <normal>."),
    ],
)
def test_a_job_that_cannot_be_requeued_submits_its_own_shard_again(name, submitter, answer, site, tmp_path, command):
    python, submitted = command("python"), command(submitter, f"echo 'Balance: 7 hours'; echo '{answer}'")
    command("scontrol", "test $1 = show && echo JobState=RUNNING")
    one = read_site(site(scheduler=name, python=str(python.with_name("python"))))
    scheduler, path = Scheduler.named(name), tmp_path / "job.sh"
    path.write_text(script(one, tmp_path, "module", [], 3).replace("set -e", "set -e; echo edited"))
    assert scheduler.submit(path) == "42"
    scheduler.again(path, job_name(tmp_path), 1, 3)
    again = (tmp_path / "job-1.sh").read_text()
    assert len(submitted.read_text().splitlines()) == 2
    assert (scheduler.array(job_name(tmp_path), 3) in again, job_name(tmp_path) in again) == (False, True)
    assert bash(again, tmp_path) == "edited\n"
    assert python.read_text().splitlines()[3:5] == ["--index", "1"]


def test_nothing_hides_a_job_from_squeue(command, monkeypatch):
    monkeypatch.setenv("SQUEUE_STATES", "PENDING")
    command("squeue", '[ "$1" = --all ] && [ -z "$SQUEUE_STATES" ] && echo "7|RUNNING|None"')
    assert Scheduler.named("slurm").jobs("ours") == [Queued("7", True, "running")]


def test_each_schedulers_queue_is_read(command):
    job = '<job_list state="{}"><JB_job_number>{}</JB_job_number><JB_name>{}</JB_name></job_list>'.format
    listing = f"<job_info>{job('running', 7, 'ours')}{job('running', 5, 'other')}{job('pending', 8, 'ours')}</job_info>"
    command("qstat", f"echo '{listing}'")
    command("qselect", 'case "$6" in R*) echo 7.server ;; *) echo 8.server ;; esac')
    command("bjobs", "echo '6 DONE'; echo '7 RUN'; echo '8 PEND'")
    command("squeue", "echo '7|RUNNING|None'; echo '8|PENDING|Priority'")
    for name in DIRECTIVES:
        assert [job[:2] for job in Scheduler.named(name).jobs("ours")] == [("7", True), ("8", False)]
    calls = command("bkill")
    Scheduler.named("lsf").cancel([])  # which, run without an id, would end a job of the user's
    assert not calls.exists()
    Scheduler.named("lsf").cancel([Queued("7", True, "run")] * 2)
    assert calls.read_text() == "7\n"


@pytest.mark.parametrize(
    ("shown", "evicted"),
    [
        ("JobState=RUNNING Reason=None\n PreemptTime=2026-01-01T00:00:00", True),
        ("JobState=TIMEOUT Reason=TimeLimit", True),
        ("JobState=COMPLETING Reason=None\n PreemptTime=None", False),
    ],
)
def test_slurm_tells_eviction_from_cancelling(command, shown, evicted):
    command("scontrol", f"echo '{shown}'")
    assert Scheduler.named("slurm").evicted() == evicted


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/sites/*.toml")), ids=lambda path: path.stem)
def test_the_example_sites_are_valid(path):
    assert read_site(path).size > 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"partition": "a"}, "Did you mean 'queue'?"),
        ({"scheduler": "condor"}, "scheduler must be one of"),
        ({"cores": None}, "cores is missing"),
        ({"cores": True}, "cores must be"),
        ({"jobs": 0}, "jobs must be"),
        ({"memory": 16}, "memory must be"),
        ({"memory": "0GB"}, "memory must be"),
        ({"walltime": "30:00"}, "walltime must be"),
        ({"walltime": "00:00:30"}, "under a minute"),
        ({"warning": 1200}, "leaves no time"),
        ({"queue": "a\nrm b"}, "queue must be"),
        ({"directives": ["#SBATCH --qos=a"]}, "directives must be"),
        ({"directives": ["-a\nb"]}, "directives must be"),
        ({"gpus": 2}, "Each GPU needs a core"),
        ({"jobs": 2, "nodes": 2}, "either jobs"),
        ({"scheduler": "pbs", "nodes": 2}, "needs Slurm"),
        ({}, "There is no sbatch here"),
    ],
)
def test_a_bad_site_is_refused_before_anything_is_written(keys, message, site, tmp_path, call, command):
    (tmp_path / "s.toml").write_text(SWEEP)
    for verb in ("submit", "run"):
        status, out, err = call(verb, "s.toml", "--cluster", site(**keys))
        assert (status, out, message in err) == (2, "", True), err
    assert not (tmp_path / "runs").exists()


def test_a_refusal_by_the_scheduler_is_passed_on(site, tmp_path, call, command):
    (tmp_path / "s.toml").write_text(SWEEP)
    command("sbatch", "echo 'invalid partition' >&2; exit 1")
    status, _, err = call("submit", "s.toml", "--cluster", site())
    assert (status, "sbatch failed: invalid partition" in err) == (2, True)
    assert "no squeue here" in json.loads(call("status", "runs/s", "--json")[1])["queue_error"]
    assert "asks for no GPU" in call("submit", "s.toml", "--cluster", site(), "--device", "gpu")[2]


@pytest.mark.slow
def test_submitting_for_gpus_loads_no_cuda_library(site, tmp_path, command):
    (tmp_path / "s.toml").write_text(SWEEP)
    command("sbatch", "echo Submitted batch job 1")
    arguments = "-m", "streamsweep", "submit", "s.toml", "--cluster", site(gpus=1, jobs=2)
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert "Queued 2 jobs" in done.stdout
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"cupy", "dask_cuda", "cuda"}


@pytest.mark.slow
@pytest.mark.usefixtures("plugins")
def test_a_job_with_no_warning_from_its_scheduler_stops_by_its_own_clock(site, tmp_path, call, command, monkeypatch):
    slow, submitted = Dawdling(tmp_path, monkeypatch, rows=60_000), command("qsub", "echo 1.server")
    assert call("submit", slow.sweep, "--cluster", site(scheduler="pbs"), "--out", slow.out)[0] == 0
    (path,) = slow.out.glob("jobs/*/job.sh")
    monkeypatch.setenv("PATH", f"{submitted.parent}:{os.defpath}")
    with subprocess.Popen(["/bin/bash", path], stderr=subprocess.PIPE, text=True) as job:
        wait_for(slow.rows_seen)
        assert "--stop-after" in psutil.Process(job.pid).cmdline()
        job.send_signal(signal.SIGALRM)  # rather than wait for it
        log = job.communicate(timeout=120)[1]
    assert "goes back into the queue" in log
    assert submitted.read_text().splitlines() == [str(path), str(path.with_name("job-0.sh"))]
    assert saved_row(slow.out) == slow.rows_seen()
