"""Which device runs what, and how a GPU's worker is kept busy."""

import itertools
import subprocess
import sys
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

from cluster import gpus
from cluster.dispatch import _Dispatcher
from cluster.local import local_client
from cluster.pool import Capacity, InlinePool
from cluster.roster import Worker
from learners.rows.composed import ComposedBank
from orchestrator.runs import gpu_benchmark
from orchestrator.runs.execution import devices
from orchestrator.runs.execution.devices import Times, gpu_shares
from orchestrator.runs.jobs.pilot import Pilot, Timing
from streamsweep import Grid, Stream, run
from tests.conftest import ROOT
from tests.gpu.test_runs import needs_dask_cuda
from tests.support import command

SEA = Stream.generate("sea", rows=200)
GRID = Grid("rpl", neurons=[10, 20]) + Grid("ht", grace_period=[20, 30, 40, 50]) + Grid("majority")
WIDE = Grid("rpl", neurons=2000, learning_rate=np.geomspace(0.001, 0.1, 24))  # work enough for a GPU, for each row


@pytest.fixture
def auto(pretend_gpu, monkeypatch):
    """Runs in this process under "auto", as if a GPU made each learner this many times as fast as one core."""

    def probe(pilot, context):
        speed = speeds[pilot.job.settings[0]["learner"]] if pilot.gpu else 1
        return Timing(100 * len(pilot.job.keys) / speed, 0) if speed else "MemoryError()"

    def go(out=None, grid=GRID, halving=None, slots=1, **given):
        speeds.update(given)
        monkeypatch.setattr(InlinePool, "capacity", lambda pool, device: Capacity(slots, 1))
        return run(SEA, grid, workers=0, out=out, halving=halving, periods=20)

    speeds = {}
    monkeypatch.setattr("orchestrator.runs.execution.execute.self_check", lambda banks: "")
    monkeypatch.setattr(Pilot, "run", probe)
    monkeypatch.setattr(devices, "WORTH_A_GPU", 0)
    return go


def devices_of(results):
    return "".join(device[0] for device in results.device.values.ravel())


@pytest.mark.parametrize(("ht", "expected"), [(0.01, "ccccccc"), (90, "ccggggc"), (0, "ccccccc")])
def test_an_exact_kind_goes_where_its_probe_says(auto, ht, expected):
    found = auto(ht=ht)
    assert devices_of(found) == expected
    np.testing.assert_array_equal(found.accuracy, run(SEA, GRID, workers=0, device="cpu", periods=20).accuracy)


@pytest.mark.parametrize(("grid", "expected"), [(Grid("rpl", neurons=[10, 20]), "cc"), (WIDE, "g" * 24)])
def test_a_kind_that_rounds_differently_follows_neither_the_probe_nor_the_workers(auto, grid, expected):
    for speed, slots in (0.01, 1), (90, 1), (0.01, 64):
        assert devices_of(auto(grid=grid, slots=slots, rpl=speed)) == expected


def test_trees_are_shared_between_devices_that_are_equally_fast(auto, capsys, monkeypatch):
    assert gpu_shares([Times(800, 100, 800, 100, divisible=True)], 0, Capacity(1, 1)) == [0.5]
    monkeypatch.setattr(devices, "gpu_shares", lambda kinds, *rest: [0.5 * kind.divisible for kind in kinds])
    assert auto(grid=Grid("ht", grace_period=range(20, 28)), ht=1).device.values.ravel().tolist().count("gpu") == 4
    assert "Running 4 cells on 1 GPU, and 4 cells on the CPU." in capsys.readouterr().err


@pytest.mark.slow
def test_a_folder_keeps_to_the_rounding_that_it_began_with(auto, tmp_path, capsys):
    narrow = Grid("rpl", neurons=10)
    auto(tmp_path / "gpu", WIDE + narrow)
    assert devices_of(auto(tmp_path / "gpu", Grid("rpl", neurons=[10, 20]))) == "gg"
    auto(tmp_path / "cpu", narrow)
    assert set(devices_of(auto(tmp_path / "cpu", WIDE + narrow))) == {"c"}
    assert "this folder began there" in capsys.readouterr().err


def test_halving_keeps_its_rungs_after_a_probe(auto):
    grid, halving = Grid("ht", grace_period=range(10, 22), tie_threshold=0.5), {"keep": 2}
    found, expected = auto(grid=grid, halving=halving, ht=90), auto(grid=grid, halving=halving, ht=0)
    assert (found.device == "gpu").all()
    assert (found.status == "pruned").any()
    np.testing.assert_array_equal(found.period_hits, expected.period_hits)


def test_a_short_run_never_starts_the_gpu(auto, pretend_gpu, monkeypatch, capsys):
    monkeypatch.setattr(devices, "WORTH_A_GPU", 20)
    assert (auto().device == "cpu").all()
    assert not pretend_gpu.has_context
    assert "done before a GPU would pay" in capsys.readouterr().err


def test_no_choice_is_slower_than_the_cpu_alone():
    random = np.random.default_rng(0)
    for slots, count in itertools.product([1, 4, 64], [1, 2, 5] * 20):
        cpu, gpu = 10 ** random.uniform(0, 4, (2, count))
        kinds = [Times(c, c / slots, g, g, random.random() < 0.5) for c, g in zip(cpu, gpu, strict=True)]
        shares = np.array(gpu_shares(kinds, 7, Capacity(slots, 1)))
        cores = max(slots - shares.any(), 1)
        assert max((7 + cpu @ (1 - shares)) / cores, gpu @ shares) <= (7 + cpu.sum()) / slots * (1 + 1e-9)


def test_a_setting_that_outgrows_the_gpu_finishes_on_the_cpu(auto, monkeypatch, capsys):
    def full(*_):
        raise MemoryError

    monkeypatch.setattr(ComposedBank, "score_piece", full)
    found = auto(grid=Grid("ht", grace_period=[20, 30]), ht=90)
    assert (found.status == "ok").all()
    assert (found.device == "cpu").all()
    assert "outgrew its GPU" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("waiting", "running", "expected"),
    [("cg", "ggg", "g"), ("c", "g", None), ("c", "", "c"), ("G", "g", None), ("g", "G", None), ("G", "", "G")],
)
def test_a_gpu_worker_runs_several_banks_but_takes_no_second_core(waiting, running, expected):
    def jobs(letters):
        return deque(SimpleNamespace(name=one, gpu=one in "gG", alone=one.isupper()) for one in letters)

    job = _Dispatcher._next_for(SimpleNamespace(jobs=jobs(waiting)), Worker("", 4, 1, gpu="0"), jobs(running))
    assert (job and job.name) == expected


@pytest.mark.parametrize(
    ("cards", "extra"),
    [("9.0, 580.65.06", "cuda13"), ("9.0, 570.1", "cuda12"), ("8.0, 580.1\n7.0, 580.1", "cuda12"), ("[N/A], 1", None)],
)
def test_the_extra_follows_both_card_and_driver(monkeypatch, cards, extra):
    monkeypatch.setattr(gpus.subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=cards))
    assert gpus.right_extra() == extra


@pytest.mark.slow
def test_gpu_tests_and_benchmarks_fail_without_a_gpu(monkeypatch):
    monkeypatch.delenv("STREAMSWEEP_TEST_MAY_SKIP", raising=False)  # a GPU machine may lack the peers
    assert command("doctor", "--benchmark").returncode
    assert subprocess.run([sys.executable, "-m", "benchmarks", "gpu"], capture_output=True, cwd=ROOT).returncode
    script = (
        "import sys, pytest; sys.modules.update(river=None, sklearn=None); pytest.main(['-m', 'gpu', '-n0', '-qx'])"
    )
    found = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT).stdout
    assert "Failed: needs a GPU" in found
    assert "collecting" not in found


@pytest.mark.slow
@needs_dask_cuda
def test_the_benchmark_prints_a_line_for_each_trial(pretend_gpu):
    sizes = [len(one.grid.settings()) for one in gpu_benchmark.trials()[2:]]
    assert sizes == [512, 128]
    with local_client(0, ["GPU-aaaa"]) as client:
        lines = list(gpu_benchmark.table(client, [gpu_benchmark.Trial("tiny", GRID, (300, 3, 2), 150, "none")]))
        assert list(client.nthreads().values()) == [4]
    assert lines[1].startswith("tiny")
    assert lines[1].count(" s") == 3
