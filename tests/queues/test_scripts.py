"""Site files and batch scripts, with stand-ins for each scheduler's commands."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tomllib
from collections import deque
from types import SimpleNamespace

import psutil
import pytest

from cluster.errors import ClusterError
from cluster.local import workers_that_fit
from cluster.pool import Work
from cluster.queues import elastic
from cluster.queues.scheduler import Queued, Scheduler, job_name
from cluster.queues.scripts import EXIT_OUT_OF_TIME, EXIT_STOPPED, again_script, script, worker_script
from cluster.queues.site import Site
from orchestrator.runs.batch.site_file import read_site, site_of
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


def plain(name, **keys):
    return Scheduler.of(Site(name, "01:00:00", **{"cores": 4, "memory": "8GiB"} | keys))


def header(name, tmp_path, count=1, **keys):
    return [line.split(" ", 1)[1] for line in plain(name, **keys).header("ours", tmp_path, count)]


def bash(text, tmp_path, **environment):
    environment |= {"PATH": os.defpath, "TMPDIR": str(tmp_path)}
    return subprocess.run(["/bin/bash", "-c", text], env=environment, capture_output=True, text=True).stdout


@pytest.mark.parametrize("name", DIRECTIVES)
def test_a_script_asks_for_the_sites_resources_and_keeps_odd_paths_whole(name, site, tmp_path, command):
    calls = command("a python", 'echo "$OMP_NUM_THREADS $NUMBA_CACHE_DIR $DASK_TEMPORARY_DIRECTORY $GREETING"')
    keys = {"queue": "fast", "account": "lab", "cores": 4, "gpus": 2, "memory": "8GiB", "walltime": "1-02:00:00"}
    keys |= {"python": str(calls.with_name("a python")), "setup": ["export GREETING=hello"], "directives": ["-x 1"]}
    (folder := tmp_path / 'it\'s $(a) `b` "c"; d:e,f#').mkdir()
    scheduler = Scheduler.of(read_site(site(scheduler=name, **keys)))
    text = script(scheduler, folder, tmp_path / "k", ["-m", "some.module", folder], 3)

    header = [line.removeprefix(f"{scheduler.prefix} ") for line in text.partition("\n\n")[0].splitlines()[1:]]
    assert {*DIRECTIVES[name], "-x 1"} <= set(header)
    assert sum(job_name(folder) in line for line in header) == 1
    assert sum(str(folder) in word for line in header for word in shlex.split(line)) == (name == "slurm")
    scratch, printed = tmp_path / f"streamsweep-{os.getuid()}", bash(text, tmp_path, **LAST_OF_THREE)
    assert printed + "".join(log.read_text() for log in folder.glob("*.log")) == f"1 {tmp_path}/k {scratch} hello\n"
    assert scratch.stat().st_mode & 0o77 == 0
    arguments = calls.read_text().splitlines()
    assert arguments[:6] == ["-P", "-m", "some.module", str(folder), "--index", "2"]
    assert "--signal=B:USR1@180" in header if name == "slurm" else 93_400 < int(arguments[-1]) <= 93_420


@pytest.mark.parametrize("name", DIRECTIVES)
def test_a_worker_script_is_one_job_for_all_its_gpus(name, tmp_path, command):
    text = worker_script(plain(name, gpus=2, interface="lo"), tmp_path, tmp_path, "tls://h:1", tmp_path / "k", 1, 2)
    assert f"-m cluster.node tls://h:1 --keys {tmp_path}/k --cpu-workers 1 --gpus 2 --interface lo" in text
    assert not any(array in text for array in ("--array", "-J 0-", "-t 1-", "[1-"))


@pytest.mark.parametrize(
    ("name", "directive", "ours"),
    [
        ("slurm", "--gres=gpu:a100:1", "--gres=gpu:1"),
        ("slurm", "--mem-per-cpu=2G", "--mem=8192M"),
        ("slurm", "--qos=a --mem-per-gpu 2G", "--mem=8192M"),
        ("slurm", "--time=20", "-t 01:00:00"),
        ("slurm", "--mem-bind=local", None),
        ("slurm", "--time-min=5", None),
        ("slurm", "--qos=a-prime", None),
        ("pbs", "-l walltime=00:10:00", "-l walltime=01:00:00"),
        ("sge", "-l h_vmem=2G", "-l mem_free=2048M"),
        ("sge", "-pe threads 4", "-pe smp 4"),
        ("sge", "-l gpu_card=1", "-l gpu=1"),
        ("lsf", '-R "rusage[mem=2000]"', '-R "rusage[mem=8192MB]"'),
        ("lsf", '-gpu "num=1:j_exclusive=yes"', '-gpu "num=1"'),
    ],
)
def test_a_sites_directive_replaces_ours_where_they_clash(name, directive, ours, tmp_path, command):
    without, found = header(name, tmp_path, gpus=1), header(name, tmp_path, gpus=1, directives=[directive])
    assert (set(found) - set(without), set(without) - set(found)) == ({directive}, {ours} - {None})


@pytest.mark.parametrize("name", DIRECTIVES)
def test_memory_may_be_left_out_and_the_name_may_not_be_changed(name, tmp_path, command):
    rename = {"slurm": "--job-name=mine", "lsf": "-J mine"}.get(name, "-N mine")
    text = " ".join(header(name, tmp_path.parent, memory=None, directives=[rename]))
    assert not any(word in text for word in ("mem", "-M", "mine"))


def test_a_job_learns_its_memory(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "200")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    assert workers_that_fit() == 2


def test_each_scheduler_throttles_an_array(tmp_path, command):
    expected = {"slurm": "--array=0-8%2", "pbs": "-J 0-8%2", "sge": "-tc 2", "lsf": '-J "ours[1-9]%2"'}
    assert all(line in header(name, tmp_path, 9, jobs_at_once=2) for name, line in expected.items())


def test_a_site_is_asked_how_it_counts(tmp_path, command):
    command("bparams", "echo ' RESOURCE_RESERVE_PER_TASK = Y'")
    assert '-R "rusage[mem=2048MB]"' in header("lsf", tmp_path)
    for consumable, request in ("YES", "-l ngpus=0.5"), ("JOB", "-l ngpus=2"):
        command("qconf", f"echo 'ngpus ng INT <= YES {consumable} 0 0'")
        assert request in header("sge", tmp_path, gpus=2)


def test_every_command_goes_to_the_cluster_that_has_the_jobs(tmp_path, command):
    listed, cancelled = command("squeue", "echo 'CLUSTER: far'; echo '7|RUNNING|None'"), command("scancel")
    scheduler = plain("slurm", directives=["-M far"])
    scheduler.cancel(scheduler.jobs("ours"))
    assert ("--clusters=far" in listed.read_text(), cancelled.read_text()) == (True, "--clusters=far\n7\n")
    with pytest.raises(ClusterError, match="Name one cluster"):
        header("slurm", tmp_path, directives=["--clusters=a,b"])


def test_conda_and_modules_work_in_the_setup_and_a_failing_line_ends_the_job(tmp_path, command, monkeypatch):
    command("conda", """echo 'conda() { false; export ENV="$2"; }'""")  # as its hook, a function that changes the shell
    (tmp_path / "init").mkdir()
    (tmp_path / "init/bash").write_text('false\nmodule() { export LOADED="$2"; }')
    (tmp_path / "profile").write_text("false\ntrue")
    monkeypatch.setenv("MODULESHOME", str(tmp_path))
    python = ["sh", "-c", 'echo "$ENV $LOADED"']
    setup = ["module load cuda", "conda activate lab", f". {tmp_path}/profile"]
    for lines, printed in (setup, "lab cuda\n"), ([*setup, "false", "true"], ""):
        text = script(plain("slurm", python=python, setup=lines), tmp_path, tmp_path, [], 1)
        assert bash(text.replace("/etc/profile.d", "/nowhere"), tmp_path) == printed


def test_a_folder_that_would_break_a_directive_is_refused(site, tmp_path):
    with pytest.raises(ClusterError, match="plainer name"):
        script(plain("slurm"), tmp_path / "a\ntouch b", tmp_path, [])


@pytest.mark.parametrize(
    ("name", "submitter", "answer"),
    [
        ("slurm", "sbatch", "Submitted batch job 42"),
        ("pbs", "qsub", "42.server"),
        ("sge", "qsub", 'Your job 42 ("a") has been submitted'),
        ("lsf", "bsub", "Job <42> is submitted to queue <normal>."),
    ],
)
def test_a_job_that_cannot_be_requeued_submits_its_own_shard_again(
    name, submitter, answer, tmp_path, command, monkeypatch
):
    python = command("python", f"exit {EXIT_OUT_OF_TIME}")
    submitted = command(
        submitter, f"""echo "[$SLURM_JOB_ID $SGE_CELL]" >> "$0.calls"; echo Balance: 7; echo '{answer}'"""
    )
    command("scontrol", "test $1 = show && echo JobState=RUNNING")
    monkeypatch.setenv("SLURM_JOB_ID", "5")
    monkeypatch.setenv("SGE_CELL", "cell")
    scheduler, path = plain(name, python=str(python.with_name("python")), jobs_at_once=2), tmp_path / "job.sh"
    path.write_text(script(scheduler, tmp_path, tmp_path, [], 3).replace("\n(\n", "\n(\necho edited\n"))
    (tmp_path / "again.sh").write_text(again_script(scheduler, tmp_path))
    assert scheduler.submit(path) == "42"
    bash(path.read_text(), tmp_path, SLURM_JOB_ID="6", **LAST_OF_THREE)  # with a bare environment
    assert submitted.read_text().splitlines()[1::2] == ["[ cell]"] * 2

    again = (tmp_path / "job-2.sh").read_text()
    alone = scheduler.header(job_name(tmp_path), tmp_path)
    assert {line.replace('"', "") for line in again.partition("\n\n")[0].splitlines()[1:]} == {
        line.replace('"', "").replace("%j", "%A_%a") for line in alone
    }
    (tmp_path / "cancelled").touch()
    assert bash(again, tmp_path) == "edited\n"
    assert python.read_text().count("--index\n2\n") == 2
    assert len(submitted.read_text().splitlines()) == 4


@pytest.mark.parametrize(
    ("name", "submitter", "answer", "array", "both"),
    [
        ("slurm", "sbatch", "Submitted batch job $id", "SLURM_ARRAY_JOB_ID", "--dependency=afterany:7:{}"),
        ("pbs", "qsub", "$id.server1", "PBS_ARRAY_ID", "-W depend=afterany:7:{}"),
        ("sge", "qsub", "Your job $id has been submitted", "JOB_ID", "-hold_jid 7,{}"),
        ("lsf", "bsub", "Job <$id> is submitted to queue <q1>.", "LSB_JOBID", "-w ended(7) && ended({})"),
    ],
)
def test_jobs_that_submit_themselves_again_keep_to_jobs_at_once(
    name, submitter, answer, array, both, tmp_path, command
):
    refuse = '[[ -e refuse && $(echo "$1 $2" | sed "s,/.*,,") =~ 1[0-9][0-9] ]] && exit 1'
    body = f'{refuse}; id=$((100 + index)); echo "$*" > waits-$id; echo Balance: 5; echo "{answer}"'
    command(submitter, f'exec /bin/bash -c {shlex.quote(body)} submit "$@"')
    command("scontrol", "test $1 = show && echo JobState=RUNNING")
    scheduler = plain(name, jobs_at_once=2)
    (tmp_path / "job.sh").write_text(script(scheduler, tmp_path, tmp_path, [], 9))
    (tmp_path / "again.sh").write_text(again_script(scheduler, tmp_path, 9))

    def come_back(*indices):
        environment = {"PATH": os.defpath, array: "7", "index": ""}  # which exports the script's own variable
        commands = [["/bin/bash", tmp_path / "again.sh", "time", str(index)] for index in indices]
        jobs = [subprocess.Popen(words, env=environment) for words in commands]
        assert [job.wait() for job in jobs] == [0] * len(jobs)

    come_back(*range(6))
    waits = {id: (tmp_path / f"waits-{id}").read_text() for id in range(100, 106)}
    awaited = {id: other for id, text in waits.items() for other in waits if text.startswith(both.format(other))}
    assert len(awaited) == len(set(awaited.values())) == 4  # which makes two chains
    (tmp_path / "refuse").touch()  # to wait for a job that has ended
    come_back(6)
    only_the_array = re.split(r"[:,]\{| &&", both)[0]
    for id in {*waits, 106} - awaited.keys():
        assert re.match(rf"{re.escape(only_the_array)}\s", (tmp_path / f"waits-{id}").read_text())


def test_nothing_hides_a_job_from_squeue(command, monkeypatch):
    monkeypatch.setenv("SQUEUE_STATES", "PENDING")
    command("squeue", '[ "$1" = --all ] && [ -z "$SQUEUE_STATES" ] && echo "7|RUNNING|None"')
    assert plain("slurm").jobs("ours") == [Queued("7", True, "running")]


def test_each_schedulers_queue_is_read(command):
    job = '<job_list state="{}"><JB_job_number>{}</JB_job_number><JB_name>{}</JB_name></job_list>'.format
    listing = f"<job_info>{job('running', 7, 'ours')}{job('running', 5, 'other')}{job('pending', 8, 'ours')}</job_info>"
    command("qstat", f"echo '{listing}'")
    command("qselect", 'case "$6 $7" in R*-T) echo 7.server ;; *-T) echo 8.server ;; esac')
    command("bjobs", "echo '6 DONE'; echo '7 RUN'; echo '8 PEND'")
    command("squeue", "echo '7|RUNNING|None'; echo '8|PENDING|Priority'")
    for name in DIRECTIVES:
        assert [job[:2] for job in plain(name).jobs("ours")] == [("7", True), ("8", False)]
    calls = command("bkill")
    plain("lsf").cancel([])  # which, run without an id, would end a job of the user's
    assert not calls.exists()
    plain("lsf").cancel([Queued("7", True, "run")] * 2)
    assert calls.read_text() == "7\n"
    command("qselect", 'case "$6" in R*) echo "7[].s" "7[0].s" ;; *) echo "7[1].s" "8[].s" ;; esac')
    assert [job.id for job in plain("pbs").jobs("ours")] == ["7[0]", "7[1]", "8[]"]
    command("bjobs", "echo 'Job <ours> is not found' >&2; exit 255")
    assert plain("lsf").jobs("ours") == []
    command("bjobs", "echo 'LSF is down. Please wait' >&2; exit 255")
    with pytest.raises(ClusterError, match="LSF is down"):
        plain("lsf").jobs("ours")


def test_a_new_jobs_absence_is_believed_only_after_several_looks(tmp_path, command):
    submitted = command("qsub", "echo 7.server")
    supply = elastic._Supply(plain("pbs").site, tmp_path / "workers.sh", Work(deque([SimpleNamespace(gpu=False)])))

    def look(answer):
        command("qselect", answer)
        supply.next_look = 0
        supply.supervise([], [])

    for answer in "", "", "exit 1", "", "echo 7.server", *[""] * (elastic.DOUBTS - 1):
        look(answer)
    assert len(submitted.read_text().splitlines()) == 1
    with pytest.raises(ClusterError, match="Job 7 ended without starting a worker"):
        look("")


@pytest.mark.parametrize(
    ("status", "shown", "submits"),
    [
        (EXIT_STOPPED, "JobState=RUNNING Reason=None\n PreemptTime=2026-01-01T00:00:00", True),
        (EXIT_STOPPED, "JobState=TIMEOUT Reason=TimeLimit", True),
        (EXIT_STOPPED, "JobState=COMPLETING Restarts=1 PreemptTime=2026-01-01T00:00:00", False),
        (EXIT_STOPPED, "JobState=COMPLETING Reason=None\n PreemptTime=None", False),
        (EXIT_OUT_OF_TIME, "JobState=COMPLETING Reason=None\n PreemptTime=None", False),
        (EXIT_OUT_OF_TIME, "", True),
        (1, "JobState=RUNNING", False),
    ],
)
def test_slurm_tells_eviction_from_cancelling(command, tmp_path, status, shown, submits):
    command("scontrol", f"echo '{shown}'")
    scheduler, submitted = plain("slurm", python=["sh", "-c", f"exit {status}"]), command("sbatch")
    (tmp_path / "job.sh").write_text(text := script(scheduler, tmp_path, tmp_path, [], 1))
    (tmp_path / "again.sh").write_text(again_script(scheduler, tmp_path))
    bash(text, tmp_path)
    assert submitted.exists() == submits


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
        ({"python": []}, "python is an empty list"),
        ({"nodes": 2, "jobs_at_once": 1}, "one allocation"),
        ({"gpu": {"gpus": 2}}, "In [gpu]: Each GPU needs a core"),
        ({"gpus": 1, "gpu": {"queue": "a"}}, "Move gpus into that table"),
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
def test_a_job_with_no_warning_stops_by_its_own_clock(site, tmp_path, call, command, monkeypatch):
    slow, submitted = Dawdling(tmp_path, monkeypatch, rows=60_000), command("qsub", "echo 1.server")
    assert call("submit", slow.sweep, "--cluster", site(scheduler="pbs"), "--out", slow.out)[0] == 0
    (path,) = slow.out.glob("jobs/*/job.sh")
    monkeypatch.setenv("PATH", f"{submitted.parent}:{os.defpath}")
    with subprocess.Popen(["/bin/bash", path], stderr=subprocess.PIPE, text=True) as job:
        wait_for(slow.rows_seen)
        assert "--stop-after" in psutil.Process(job.pid).children()[0].cmdline()
        job.send_signal(signal.SIGALRM)  # rather than wait for it
        log = job.communicate(timeout=120)[1]
    assert "goes back into the queue" in log
    assert submitted.read_text().splitlines() == [str(path), str(path.with_name("job-0.sh"))]
    assert saved_row(slow.out) == slow.rows_seen()


def test_the_manuals_sites_are_valid(tmp_path):
    blocks = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs/clusters.md").read_text())
    container, mixed = (site_of(tomllib.loads(block)) for block in blocks)
    assert (container.interpreter[0], container.size, mixed.gpu.size, mixed.gpu.walltime) == (
        "apptainer",
        20,
        2,
        "04:00:00",
    )
