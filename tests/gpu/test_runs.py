"""Whole sweeps on GPUs, pretend and real."""

import importlib.util
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from cluster.gpus import find_gpus, own_gpu
from cluster.local import local_client
from learners import scores
from learners.rpl.gpu import GpuRplBank
from orchestrator.evaluation.selfcheck import SelfCheckError, gpu_banks, self_check
from streamsweep import ClusterError, Grid, Stream, load, run
from tests.conftest import DOUBLE
from tests.support import build, command, events, mixed_rows

SEA = Stream.generate("sea", rows=300, labelled=0.8)
GRID = Grid("rpl", activation=["sigmoid", "relu"], neurons=[10, 40], learning_rate=[0.001, 0.002])
needs_dask_cuda = pytest.mark.skipif(
    not importlib.util.find_spec("dask_cuda"), reason="needs dask-cuda: uv sync --group no-gpu"
)


def here(*args, **options):
    return run(*args, **{"workers": 0, "progress": False, "device": "gpu"} | options)


@pytest.fixture
def checked(pretend_gpu, monkeypatch):
    """A pretend GPU that skips the self-check, which has tests of its own."""
    monkeypatch.setattr("orchestrator.runs.execution.execute.self_check", lambda banks: "")
    return pretend_gpu


@pytest.mark.slow
@pytest.mark.usefixtures("any_gpu")
def test_the_self_check_passes():
    assert self_check(gpu_banks())


@pytest.mark.gpu
def test_the_self_check_passes_a_healthy_device_on_any_seed():
    assert all(self_check(gpu_banks(), seed) for seed in range(1, 41))


@pytest.mark.slow
def test_the_self_check_has_launched_every_kernel_of_the_sweep_and_nothing_spins(pretend_gpu, monkeypatch):
    def checking(banks):
        self_check(banks, seed=7)
        checked.update(pretend_gpu.kernels)

    checked = set()
    monkeypatch.setattr("orchestrator.runs.execution.execute.self_check", checking)
    grid = Grid("arf", members=2) + Grid("stacked", ensemble={"learner": "bagging", "members": 2}, neurons=9)
    grid += Grid("ht-knn") + Grid("temporal", base="naive-bayes") + Grid("committee", voters=Grid("knn", k=[1, 3]))
    assert (here(Stream.generate("sea", rows=60), grid, probabilities=True, periods=2).device == "gpu").all()
    assert pretend_gpu.kernels == checked
    assert None not in pretend_gpu.streams
    assert not pretend_gpu.spins


def test_the_self_check_notices_an_error_of_one_percent(pretend_gpu):
    pretend_gpu.fault = "wrong"
    with pytest.raises(SelfCheckError, match="rpl on the Pretend GPU differs from the CPU"):
        self_check(gpu_banks(GRID.settings()))


def test_results_say_what_ran_where_and_agree_with_the_cpu(checked, tmp_path, capsys):
    found = here(SEA, GRID + Grid("majority"), out=tmp_path, progress=True)
    assert found.device.values.ravel().tolist() == ["gpu"] * 8 + ["cpu"]
    np.testing.assert_allclose(found.accuracy, here(SEA, GRID + Grid("majority"), device="cpu").accuracy, atol=0.005)
    assert capsys.readouterr().err.count("Running 8 cells on 1 GPU") == 1
    here(SEA, GRID + Grid("rpl"), out=tmp_path, progress=True, device="cpu")
    assert "from both CPU and GPU" in capsys.readouterr().err


def test_costs_decide_on_the_device_as_on_the_cpu(checked):
    stream = Stream.generate("sea", rows=300, costs={"1": 6}, warm_up=20)
    on_gpu, on_cpu = (here(stream, Grid("knn", k=[5, 9]), device=device) for device in ("gpu", "cpu"))
    assert (on_gpu.device == "gpu").all()
    np.testing.assert_array_equal(on_gpu.confusion, on_cpu.confusion)
    assert (on_gpu.hits != here(stream.with_options(costs=None), Grid("knn", k=[5, 9])).hits).any()


def test_launches_do_not_grow_with_rows_and_pieces_change_nothing(pretend_gpu, monkeypatch):
    x, y, schema = mixed_rows(200)
    whole = build(GRID.settings()[:4], schema, gpu=True).advance(events(x, y))
    assert pretend_gpu.launches == ["scale", "project", "train", "gather", "choose_float32"]
    monkeypatch.setattr(scores, "VALUES_AT_ONCE", 3000)
    np.testing.assert_array_equal(build(GRID.settings()[:4], schema, gpu=True).advance(events(x, y)), whole)


@pytest.mark.parametrize("warned", [True, False])
def test_a_bank_that_does_not_fit_is_split(checked, monkeypatch, warned):
    grid = Grid("rpl", neurons=10, momentum={"from": 0.01, "to": 0.64, "step": 0.01})
    expected, sizes, original = here(SEA, grid), [], GpuRplBank.diverged
    monkeypatch.setattr(GpuRplBank, "diverged", lambda bank: sizes.append(len(bank.settings)) or original(bank))
    checked.memory, checked.reported = (checked.memory, 40_000) if warned else (checked.used + 100_000, 2**30)
    np.testing.assert_array_equal(here(SEA, grid).period_hits, expected.period_hits)
    assert sum(sizes) == 64 > max(sizes)


def test_a_context_that_dies_fails_no_cell(checked, monkeypatch, tmp_path):
    def die(bank, chunk, probabilities):
        checked.dead = True
        checked.check()

    monkeypatch.setattr(GpuRplBank, "forecasts", die)
    with pytest.raises(ClusterError, match="CUDA context is dead"):
        here(SEA, GRID, out=tmp_path)
    assert (load(tmp_path).status == "pending").all()


def test_asking_for_a_gpu_where_there_is_none_fails_before_any_work(tmp_path, capsys):
    with pytest.raises(ClusterError, match="Cannot run on a GPU: CUDA_VISIBLE_DEVICES='' hides every GPU"):
        run(SEA, GRID, device="gpu", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    here(SEA, GRID, device="auto", progress=True)
    assert capsys.readouterr().err.count("Running on the CPU") == 1


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        (None, ["0", "1", "2"]),
        ("2, 0", ["2", "0"]),
        ("1,7,0", ["1"]),
        ("0,-1,1", ["0"]),
        ("GPU-9baca7f5,MIG-0f2f", ["GPU-9baca7f5", "MIG-0f2f"]),
        ("-1", []),
        ("3", []),
    ],
)
def test_visible_devices_are_read_as_cuda_reads_them(monkeypatch, visible, expected):
    nvml = SimpleNamespace(nvmlInit=lambda: None, nvmlShutdown=lambda: None, nvmlDeviceGetCount=lambda: 3)
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES") if visible is None else monkeypatch.setenv(
        "CUDA_VISIBLE_DEVICES", visible
    )
    found = find_gpus(())
    assert found.devices == expected
    assert bool(found.why_none) == (not expected)


def test_doctor_without_a_gpu():
    done = command("doctor")
    assert done.returncode == 0
    assert all(word in done.stdout for word in ("numba", "cores usable", "Threads", "GPU: none usable"))


SCRIPT = """
import sys
from streamsweep import Grid, Stream, run
from orchestrator.runs.execution import devices
devices.WORTH_A_GPU, devices.gpu_shares = 0, lambda kinds, *_: [1] * len(kinds)
grid = Grid("rpl", activation=["sigmoid", "relu", "relu-inc"], neurons=10)
results = run(Stream.generate("sea", rows=300), grid)
import cupy
print(*results.device.values.ravel(), cupy.GPU.has_context)
"""


@pytest.mark.slow
@needs_dask_cuda
@pytest.mark.parametrize(
    ("fault", "output", "message"),
    [("dead:2", "gpu gpu gpu False", "illegal memory access"), ("wrong:", "cpu cpu cpu False", "on the CPU instead")],
)
def test_a_worker_that_fails_its_self_check_is_stopped(pretend_gpu, monkeypatch, fault, output, message):
    monkeypatch.setenv("FAKE_GPU_FAULT", fault)
    monkeypatch.setenv("PYTHONPATH", str(DOUBLE))
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=300)
    assert done.stdout.strip() == output, done.stderr
    assert "Stopped using the worker of GPU" in done.stderr
    assert message in done.stderr


@pytest.mark.slow
@needs_dask_cuda
def test_a_sweep_spreads_over_dask_cuda_workers_each_with_its_own_device(pretend_gpu):
    def launches():
        return len(sys.modules["cupy"].GPU.launches) if "cupy" in sys.modules else 0

    stream = Stream.generate("sea", rows=6000)
    with local_client(1, ["GPU-aaaa", "GPU-bbbb"]) as client:
        client.get_task_stream()  # starts the record
        found = run(stream, GRID, seeds=[0, 1, 2], client=client, device="gpu", progress=False)
        gpus, counts = client.run(own_gpu), client.run(launches)
        banks = [task["worker"] for task in client.get_task_stream()]
    assert sorted(str(gpu).split(":")[-1] for gpu in gpus.values()) == ["GPU-aaaa", "GPU-bbbb", "None"]
    assert all((counts[address] > 0) == bool(gpu) for address, gpu in gpus.items())
    assert all(banks.count(address) >= 2 for address, gpu in gpus.items() if gpu)  # the self-check, and a bank
    assert (found.device == "gpu").all()
    np.testing.assert_allclose(found.accuracy, here(stream, GRID, seeds=[0, 1, 2], device="cpu").accuracy, atol=0.002)


@pytest.mark.gpu
def test_a_real_sweep_agrees_with_the_cpu_and_doctor_passes():
    streams = {name: Stream.generate(name, rows=20_000) for name in ("rbf", "led")}
    grid = Grid("rpl", activation=["sigmoid", "relu", "relu-inc", "rbf"], neurons=[100, 2000, 3000], learning_rate=1e-4)
    gpu, cpu = (run(streams, grid, device=device, progress=False) for device in ("gpu", "cpu"))
    assert (gpu.device == "gpu").all()
    np.testing.assert_allclose(gpu.accuracy, cpu.accuracy, atol=0.005)
    assert "self-check passed" in command("doctor").stdout
