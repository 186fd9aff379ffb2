"""Several processes on one run folder: shards, repeated starts, and what `status` makes of them."""

import json
import os
import subprocess
import sys
import tomllib

import dask
import pytest
import xarray as xr

from cluster.local import local_client
from cluster.pool import Capacity
from orchestrator.runs.plan import Plan
from orchestrator.runs.planning.sweep import Sweep
from streamsweep import Grid, load
from tests.conftest import ROOT
from tests.runs.faulty import Faulty
from tests.runs.support import SEA, Dawdling, assert_same_scores, quick, started, wait_for

SWEEP = """
seeds = [0, 1]
streams.sea = { generator = "sea", rows = 400, delay = 3 }
grid = [{ learner = "rpl", activation = ["relu", "sigmoid", "rbf"], neurons = [5, 50], momentum = [0.1, 0.9] }]
"""


@pytest.fixture
def sweep(tmp_path):
    (tmp_path / "s.toml").write_text(SWEEP)
    return tmp_path / "s.toml"


@pytest.mark.parametrize("gpu", [False, True])
def test_shards_cover_every_cell_once_and_cost_alike(gpu, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,a\n2,b\n")
    plan = Plan.of(Sweep.read(ROOT / "grids/paper-rpl.toml", {"elec": tmp_path / "a.csv"}), print)
    shards = plan.shards(plan.everything(), 16, gpu)
    (owners,) = shards.owners.values()
    assert (len(owners), set(owners)) == (18_480, set(range(16)))
    assert max(shards.seconds) < 1.1 * min(shards.seconds)


def test_no_shard_is_empty_while_a_bank_can_be_shortened():
    momenta = [i / 50 for i in range(48)]
    grid = Grid("rpl", activation=["relu", "sigmoid"], neurons=range(100, 1001, 100), momentum=momenta)
    plan = Plan.of(Sweep.of({"sea": {"generator": "sea", "rows": 1000}}, grid), print)
    shards = plan.shards(plan.everything(), 55, False)
    costs = [sum(job.cost for job in plan.jobs(shards.cells(i), Capacity(1))) for i in range(55)]
    assert 0 < min(costs) < max(costs) < 2 * sum(costs) / 55
    assert shards.seconds == pytest.approx(costs)


def test_banks_are_cut_only_as_finely_as_pays():
    grid = tomllib.loads((ROOT / "grids/paper-rpl.toml").read_text("utf-8"))["grid"]
    plan = Plan.of(Sweep.of({"sea": {"generator": "sea", "rows": 50_000}}, grid), print)
    costs = {slots: [job.cost for job in plan.jobs(plan.everything(), Capacity(slots))] for slots in (1, 2, 4, 8, 16)}
    assert len(costs[1]) == len(costs[4]) == 8  # one for each layer
    assert all(sum(costs[slots]) < 1.15 * sum(costs[1]) for slots in (2, 4, 8))
    assert len(costs[16]) >= 16


@pytest.mark.slow
def test_shards_stay_disjoint_whenever_they_start_and_a_lost_one_leaves_a_gap(sweep, tmp_path, call, computed):
    def shard(index):
        assert call("run", sweep, "--out", "run", "--workers", 0, "--shard", f"{index}/10")[0] == 0

    for index in (7, 0, 9, 1, 2, 8, 4, 5, 6):
        shard(index)
    status, out, _ = call("status", "run", "--json")
    gap = json.loads(out)["pending"]
    assert (status, gap) == (1, 24 - len(computed))
    assert gap == (load(tmp_path / "run").status == "pending").sum() > 0
    assert f"{gap} pending" in call("rank", "run")[1]

    shard(3)
    assert len(computed) == 24
    assert_same_scores(xr.load_dataset(tmp_path / "run/results.nc"), quick(sweep))
    assert call("status", "run")[0] == 0


@pytest.mark.parametrize("shard", ["4/4", "1", "-1/3", "0/0", "a/b"])
def test_a_bad_shard_is_refused(sweep, call, shard):
    status, _, err = call("run", sweep, f"--shard={shard}")
    assert (status, "--shard takes I/N" in err) == (2, True)


@pytest.mark.usefixtures("plugins")
@pytest.mark.slow
def test_a_stale_claim_holds_nothing_back_and_a_failure_waits_for_a_request(tmp_path, call, computed):
    out, failing = tmp_path / "run", Grid("faulty", fault="raise", tag=[1, 2]) + Grid("faulty", fault="nonsense")
    quick(SEA, failing, out=out)
    ended = subprocess.Popen([sys.executable, "-S", "-c", ""])
    ended.wait()
    claim = {"submission": None, "shard": None, "running": 1, "cost_left": 9, "speed": 1}
    (out / "activity/here.json").write_text(json.dumps(claim | {"host": os.uname().nodename, "pid": ended.pid}))
    (out / "activity/there.json").write_text(json.dumps(claim | {"host": "elsewhere", "pid": 1}))
    os.utime(out / "activity/there.json", (0, 0))
    found = json.loads(call("status", out, "--json")[1])
    assert (found["processes"], found["failed"], list(found["failures"].values())) == (0, 3, [2, 1])
    assert "2 cells: ZeroDivisionError: as ordered" in call("status", out)[1]

    computed.clear()
    quick(SEA, failing + Grid("rpl"), out=out)
    assert [setting["learner"] for setting in computed] == ["rpl"]
    assert not list(out.glob("activity/*"))
    quick(SEA, failing + Grid("rpl"), out=out, retry_failed=True)
    assert {setting["learner"] for setting in computed[1:]} == {"faulty"}


@pytest.mark.slow
@pytest.mark.usefixtures("plugins")
def test_two_runs_at_once_leave_one_intact_result_for_each_cell(tmp_path, monkeypatch, call):
    slow = Dawdling(tmp_path, monkeypatch, rows=8000)
    arguments = "run", slow.sweep, "--out", slow.out, "--workers", 0, "--checkpoint-every", 0.3

    def both_at_work():
        found = json.loads(call("status", slow.out, "--json")[1] or "{}")
        return found.get("processes") == 2 and found["seconds_left"] and found

    with started(*arguments) as first, started(*arguments) as second:
        found = wait_for(both_at_work)
        outputs = [process.communicate(timeout=180)[0] for process in (first, second)]
    assert (found["running"], found["pending"], found["done"]) == (2, 0, 0)
    assert (first.returncode, second.returncode) == (0, 0), outputs
    assert "damaged" not in "".join(outputs)
    slow.assert_finished()


@pytest.mark.slow
@pytest.mark.usefixtures("plugins")
def test_a_kernel_that_outlasts_the_workers_time_to_live_runs_once(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNEL_LOG", str(tmp_path / "log"))
    stream, grid = {"sea": {"generator": "sea", "rows": 60}}, Grid("faulty", fault="sleep in a kernel")
    with dask.config.set({"distributed.scheduler.worker-ttl": "5s"}), local_client(1) as client:
        results = quick(stream, grid, client=client)
    assert results.status.item() == "ok", results.error.item()
    assert (tmp_path / "log").read_text() == "began\n"


def test_a_dry_run_estimates_what_is_left_and_stores_nothing(sweep, tmp_path, call):
    status, out, _ = call("run", sweep, "--out", "run", "--dry-run", "--workers", 3)
    assert status == 0
    assert all(words in out for words in ("24 cells in 6 banks", "CPU time", "hours", "3 cores", "Memory", "Disk"))
    assert not (tmp_path / "run").exists()
    quick(sweep, seeds=0, out=tmp_path / "run")
    assert "12 cells in 3 banks" in call("run", sweep, "--out", "run", "--dry-run")[1]


@pytest.mark.usefixtures("plugins")
def test_the_pilot_scales_what_it_has_timed_to_the_whole_stream(tmp_path, call, monkeypatch):
    rows, forecasts = [0], Faulty.forecasts

    def count_rows(bank, chunk, probabilities):
        rows[0] += len(chunk)
        return forecasts(bank, chunk, probabilities)

    monkeypatch.setattr(Faulty, "forecasts", count_rows)
    monkeypatch.setattr("orchestrator.runs.jobs.job.Clock.read", lambda clock: rows[0] / 100)  # ten milliseconds a row
    (tmp_path / "s.toml").write_text('streams.a = { generator = "sea", rows = 720_000 }\ngrid = "faulty"')
    assert "CPU time   2.0 hours" in call("run", "s.toml", "--dry-run")[1]
    assert rows[0] < 2000


@pytest.mark.parametrize("features", [3, 8])
def test_many_shards_repeat_little_of_the_shared_work(features):
    grid = tomllib.loads((ROOT / "grids/paper-rpl.toml").read_text("utf-8"))["grid"]
    plan = Plan.of(Sweep.of({"s": {"generator": "hyperplane", "features": features, "rows": 45_000}}, grid), print)
    whole = sum(job.cost for job in plan.jobs(plan.everything(), Capacity(1)))
    shards = plan.shards(plan.everything(), 64, False)
    costs = [sum(job.cost for job in plan.jobs(shards.cells(i), Capacity(1))) for i in range(64)]
    assert sum(costs) < 1.5 * whole  # each of a layer's eight shards computes most of that layer
    assert max(costs) < 1.1 * sum(costs) / 64
