"""A site's directive adds to our request, or replaces the one thing that it names."""

import subprocess

import pytest

from cluster.queues.scheduler import GPUS
from cluster.queues.scripts import script
from streamsweep import ClusterError
from tests.queues.test_scripts import header, plain

SELECT, GRES = "-l select=1:ncpus=4:mem=8192MB:ngpus=2", "--gres=gpu:2"
LSF_GPUS, LSF_MEMORY = '-gpu "num=2"', '-R "rusage[mem=8192MB]"'
KEPT = object()  # in place of the lines that are added: the site's own, as they were written
COMPLEXES = """
gpu g INT <= YES YES 0 0
gpu_type gt STRING == YES NO NONE 0
gpu_c gc DOUBLE <= YES NO 0 0
gpu_a100 a100 INT <= YES JOB 0 0
gpu_mem gm MEMORY <= YES YES 0 0
mem_free mf MEMORY <= YES YES 0 0
s_vmem s_vmem MEMORY <= YES NO 0 0
"""
CASES = [
    ("slurm", ["--gres=lscratch:100"], ["--gres=lscratch:100,gpu:2"], [GRES]),
    (
        "slurm",
        ["--gres lscratch:9 --qos=a", "--gres=gpumem:20G"],
        ["--qos=a", "--gres=lscratch:9,gpumem:20G,gpu:2"],
        [GRES],
    ),
    ("slurm", ["--gres=gpu:a100:1", "--gres=lscratch:9"], ["--gres=gpu:a100:1,lscratch:9"], [GRES]),
    ("slurm", ["--gres=gpu:a100"], ["--gres=gpu:a100:2"], [GRES]),
    ("slurm", ["--gres=lscratch:9", "--gpus-per-node=2"], KEPT, [GRES]),
    ("slurm", ["--tres-per-task=gres/gpu:2"], KEPT, [GRES]),
    ("slurm", ["--gres-flags=enforce-binding --gpu-bind=closest --constraint=gpu"], KEPT, []),
    (
        "slurm",
        ['--comment="try -c 8 and --mem=1G"', "--nice -5 # no -t here"],
        ['--comment="try -c 8 and --mem=1G"', "--nice -5"],
        [],
    ),
    ("slurm", ["--gres=shard:1"], KEPT, [GRES]),
    ("pbs", ["-l scratch_local=9gb"], [f"{SELECT}:scratch_local=9gb"], [SELECT]),
    ("sge", ["-l s_vmem=2G"], KEPT, []),
    ("slurm", ["-c2"], KEPT, ["--cpus-per-task=4"]),
    ("pbs", ["-l mem=64gb"], ["-l select=1:ncpus=4:mem=64gb:ngpus=2"], [SELECT]),
    ("pbs", ["-lngpus=1"], ["-l select=1:ncpus=4:mem=8192MB:ngpus=1"], [SELECT]),
    ("pbs", ["-l select=1:ncpus=8:gpu_type=A100"], ["-l select=1:ncpus=8:mem=8192MB:ngpus=2:gpu_type=A100"], [SELECT]),
    ("pbs", ["-l select=2"], ["-l select=2:ncpus=4:mem=8192MB:ngpus=2"], [SELECT]),
    ("pbs", ["-l nodes=1:ppn=8:fat"], ["-l select=1:ncpus=8:mem=8192MB:ngpus=2:fat=True"], [SELECT]),
    (
        "pbs",
        ["-l walltime=00:10:00,host=n7", "-l gpu_model=v100"],
        [f"{SELECT}:host=n7:gpu_model=v100", "-l walltime=00:10:00"],
        [SELECT, "-l walltime=01:00:00"],
    ),
    ("pbs", ["-l place=scatter:excl", "-l cput=9:00:00"], KEPT, []),
    ("sge", ["-l gpu_type=A100", "-l hostname=gpu01", "-l gpu_c=7.0,gpu_mem=16G", "-ot 5"], KEPT, []),
    ("sge", ["-l h=gpu01,gpu=0.25"], KEPT, ["-l gpu=0.5"]),
    ("sge", ["-l gpu_a100=2"], KEPT, ["-l gpu=0.5"]),
    ("sge", ["-soft -l gpu=1 -hard -l h_vmem=2G"], KEPT, ["-l mem_free=2048M"]),
    (
        "sge",
        ["-pe threads 2"],
        ["-l mem_free=4096M", "-l gpu=1", "-pe threads 2"],
        ["-l mem_free=2048M", "-pe smp 4", "-l gpu=0.5"],
    ),
    ("lsf", ['-gpu "gmodel=A100:j_exclusive=yes"'], ['-gpu "num=2:gmodel=A100:j_exclusive=yes"'], [LSF_GPUS]),
    ("lsf", ['-R "select[ngpus>0 && mem>9] rusage[gpu_mem=9]"', "-network type=ib", "-notify exit"], KEPT, []),
    ("lsf", ['-R "rusage[ngpus_physical=1]"'], KEPT, [LSF_GPUS]),
    ("lsf", ['-R "rusage[tmp=9:mem=2000]"'], KEPT, [LSF_MEMORY]),
    ("lsf", ["-M 4GB"], KEPT, ["-M 8192MB"]),
]


@pytest.mark.parametrize(("name", "directives", "added", "removed"), CASES)
def test_a_directive_drops_nothing_that_it_does_not_name(name, directives, added, removed, tmp_path, command):
    command("qconf", f"echo '{COMPLEXES}'")
    without, found = header(name, tmp_path, gpus=2), header(name, tmp_path, gpus=2, directives=directives)
    assert [line for line in found if line not in without] == (directives if added is KEPT else added)
    assert [line for line in without if line not in found] == removed


@pytest.mark.parametrize(
    ("name", "directive", "asks"),
    [
        ("slurm", "-G 1", True),
        ("slurm", "--gres=gpumem:9G", False),
        ("pbs", "-l select=1:ngpus=1", True),
        ("sge", "-l hostname=gpu01", False),
        ("lsf", "-gpu -", True),
    ],
)
def test_a_directive_that_asks_for_gpus_is_recognised(name, directive, asks, command):
    assert plain(name, directives=[directive]).site_sets(GPUS) == asks


@pytest.mark.parametrize("line", ['LSF_UNIT_FOR_LIMITS="GB"', "LSF_UNIT_FOR_LIMITS = GB", "LSF_UNIT_FOR_LIMITS=KB", ""])
def test_lsfs_memory_limit_names_its_own_unit(line, tmp_path, command, monkeypatch):
    (tmp_path / "lsf.conf").write_text(f"{line}\n")
    monkeypatch.setenv("LSF_ENVDIR", str(tmp_path))
    assert [one for one in header("lsf", tmp_path) if one.startswith("-M")] == ["-M 8192MB"]


@pytest.mark.parametrize(
    ("name", "directive", "seconds"),
    [
        ("slurm", "-t 2", 120),
        ("slurm", "--time=2:30", 150),
        ("slurm", "--time=1:02:03", 3723),
        ("slurm", "-t1-2", 93_600),
        ("slurm", "-t 1-2:03", 93_780),
        ("slurm", "--time=UNLIMITED", 3600),
        ("pbs", "-l host=a,walltime=00:10:00", 600),
        ("sge", "-l h_rt=900", 900),
        ("sge", "-l h_rt=2::", 7200),
        ("lsf", "-W 1:30", 5400),
    ],
)
def test_a_jobs_own_clock_follows_a_directive_for_the_time(name, directive, seconds, command):
    assert plain(name, directives=[directive]).site.seconds == seconds


@pytest.mark.parametrize(
    ("name", "directive"), [("slurm", "--array=0-1"), ("pbs", "-J 1-2"), ("sge", "-t 1-2"), ("sge", "-clear")]
)
def test_a_directive_that_would_lose_shards_or_the_request_is_refused(name, directive):
    with pytest.raises(ClusterError, match="would"):
        plain(name, directives=[directive])


@pytest.mark.parametrize(
    ("name", "several", "one"),
    [("slurm", "-n 8", "-N1"), ("pbs", "-l select=12", "-l select=1:ncpus=8"), ("lsf", "-R span[ptile=4]", "-n 8")],
)
def test_a_request_for_several_tasks_or_hosts_gets_a_note(name, several, one):
    assert "will be idle" in plain(name, directives=[several]).notes[0]
    assert not plain(name, directives=[one]).notes


def test_the_setup_runs_in_the_folder_that_was_submitted_from(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.sh").write_text("echo sourced")
    text = script(plain("slurm", setup=["source ./own.sh"]), tmp_path / "job", tmp_path / "kernels", ["-c", "pass"])
    assert subprocess.run(["bash", "-c", text], capture_output=True, text=True, cwd="/").stdout == "sourced\n"
