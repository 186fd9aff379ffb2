"""Whatever the driver's state and the scheduler's grant, a run works and keeps to what is its own."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from cluster import gpus
from cluster.grants import within_grant
from cluster.local import usable_cores
from streamsweep import load
from tests.conftest import DOUBLE, ROOT
from tests.gpu.test_runs import needs_dask_cuda
from tests.support import command

pytestmark = needs_dask_cuda
DRIVER = ROOT / "tests/gpu/driver"
SWEEP = """
streams.a = { generator = "sea", rows = 99 }
grid = [{ learner = "knn", k = [1, 2], window = [10, 20] }, { learner = "naive-bayes" }]
"""
GRID_ENGINE = {"SGE_TASK_ID": "undefined"}


@pytest.fixture
def driver(monkeypatch):
    """Puts a driver with these cards behind NVML, here and in the processes started from here."""

    def install(cards, **environment):
        monkeypatch.setattr(os, "environ", os.environ | {"FAKE_DRIVER": cards, "PYTHONPATH": f"{DRIVER}:{DOUBLE}"})
        del os.environ["CUDA_VISIBLE_DEVICES"]
        os.environ.update(environment)

    monkeypatch.syspath_prepend(DRIVER)
    monkeypatch.setattr(gpus, "_claims", [])
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pynvml", None)  # so that what was there comes back
        del sys.modules["pynvml"]
        yield install
    for claim in gpus._claims:
        claim.close()


@pytest.mark.parametrize(
    ("cards", "environment", "expected"),
    [
        ("idle busy", {}, "0 1"),
        ("mig2 idle", {}, "MIG-card0-slice0 MIG-card0-slice1 1"),
        ("mig2 idle", {"CUDA_VISIBLE_DEVICES": "MIG-card0-slice1"}, "MIG-card0-slice1"),
        ("mig1 idle", {"CUDA_VISIBLE_DEVICES": "GPU-card0"}, "MIG-card0-slice0"),
        ("mig0", {}, ""),
        ("denied idle", {}, "1"),
        ("mismatch", {}, ""),
        ("", {}, ""),
        ("idle idle idle idle", GRID_ENGINE | {"SGE_HGR_gpu": "2 3"}, "2 3"),
        ("idle idle idle idle", GRID_ENGINE | {"SGE_HGR_a100": "gpu1", "SGE_HGR_gpu_mem": "2"}, "1"),
        ("idle idle idle idle", GRID_ENGINE | {"SGE_HGR_GPUS": "/dev/nvidia3", "SGE_HGR_ports": "1"}, "3"),
        ("idle idle idle idle", GRID_ENGINE | {"SGE_HGR_gpu": "GPU-card2"}, "GPU-card2"),
        ("idle idle idle idle", GRID_ENGINE | {"SGE_GPU": "1,2"}, "1 2"),
        ("idle", GRID_ENGINE | {"SGE_HGR_gpu": "3"}, "0"),  # the others are hidden by a cgroup
        ("idle idle", GRID_ENGINE | {"SGE_HGR_gpu": "1", "CUDA_VISIBLE_DEVICES": "0"}, "0"),
        ("idle idle", GRID_ENGINE, ""),
        ("idle idle", {"SLURM_JOB_ID": "7"}, ""),
    ],
)
def test_the_gpus_that_a_process_may_use(driver, cards, environment, expected):
    driver(cards, **environment)
    found = gpus.find_gpus(())
    assert (found.devices, bool(found.why_none)) == (expected.split(), not expected)


def test_pbs_names_its_grant_in_files(driver, tmp_path):
    (tmp_path / "gpus").write_text("n-1-gpu2\nn-1-gpu0\nn-2-gpu1\n")
    (tmp_path / "nodes").write_text("n-1\nn-1\nn-1\nn-2\n")
    files = {"PBS_GPUFILE": str(tmp_path / "gpus"), "PBS_NODEFILE": str(tmp_path / "nodes")}
    driver("idle idle idle", PBS_JOBID="7.server", NCPUS="2", **files)
    assert (gpus.find_gpus(()).devices, within_grant(64)) == (["2", "0"], 6)
    gpus.keep_to_granted_gpus()
    assert (os.environ["CUDA_VISIBLE_DEVICES"], os.environ["CUDA_DEVICE_ORDER"]) == ("2,0", "PCI_BUS_ID")


def test_jobs_that_are_told_no_names_take_different_gpus_and_no_busy_one(driver, monkeypatch):
    driver("busy idle idle idle", PBS_JOBID="7.server")
    node = uuid.uuid4()  # of this test alone
    monkeypatch.setattr(gpus, "_uuid", lambda nvml, device: f"{node}-{device}")
    taken = []
    for count in 2, 1, 1:
        gpus.claim_gpus(count)
        taken.append(gpus.find_gpus(()).devices)
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    assert taken == [["1", "2"], ["3"], []]


@pytest.mark.parametrize(
    ("job", "cores"),
    [
        ("SGE_TASK_ID", "NSLOTS"),
        ("PBS_JOBID", "NCPUS"),
        ("LSB_JOBID", "LSB_DJOB_NUMPROC"),
        ("SLURM_JOB_ID", "SLURM_CPUS_ON_NODE"),
    ],
)
def test_a_job_starts_no_more_workers_than_it_has_cores(monkeypatch, job, cores):
    monkeypatch.setattr("dask.system.cpu_count", lambda: 64)
    monkeypatch.setenv(cores, "3")
    assert usable_cores() == 64
    monkeypatch.setenv(job, "7")
    assert usable_cores() == 3


@pytest.mark.slow
@pytest.mark.usefixtures("_double")
@pytest.mark.parametrize(
    ("cards", "visible", "device"),
    [("idle", "-1", "auto"), ("idle", "NoDevFiles", "cpu"), ("mismatch", None, "auto"), ("mig2", None, "gpu")],
)
def test_a_run_works_in_any_state_of_the_driver_and_ends_quietly(driver, tmp_path, cards, visible, device):
    driver(cards, **({"CUDA_VISIBLE_DEVICES": visible} if visible else {}))
    (tmp_path / "s.toml").write_text(SWEEP)
    done = command("run", "s.toml", "--workers=2", f"--device={device}", "--out=r", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert not any(word in done.stderr for word in ("Traceback", "Warning", "leaked", "ERROR")), done.stderr
    assert (load(tmp_path / "r").device == ("gpu" if device == "gpu" else "cpu")).all()
    assert ("on 2 GPUs" in done.stderr) == (device == "gpu")


WORKERS = """
import json, os
from cluster.gpus import find_gpus
from cluster.local import local_client

def surroundings():
    return os.environ["CUDA_VISIBLE_DEVICES"], sorted(os.sched_getaffinity(0))

with local_client(1, find_gpus().devices) as client:
    print(json.dumps(sorted(client.run(surroundings).values())))
"""


@pytest.mark.slow
def test_workers_keep_to_the_gpu_and_the_core_that_grid_engine_names(driver):
    core = max(os.sched_getaffinity(0))
    driver("idle idle idle", SGE_HGR_gpu="gpu2", SGE_BINDING=str(core), **GRID_ENGINE)
    options = {"env": os.environ, "cwd": Path(ROOT), "capture_output": True, "text": True, "timeout": 300}
    done = subprocess.run([sys.executable, "-c", WORKERS], **options)
    assert (done.stderr, json.loads(done.stdout)) == ("", [["", [core]], ["2", [core]]])
