import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import xarray as xr
from distributed import Client, WorkerPlugin

from cluster import transfer
from streamsweep import ClusterError, Grid, InputError, Stream, load
from tests.runs import faulty
from tests.runs.support import CHAOTIC, SEA, assert_same_scores, quick


class Register(WorkerPlugin):
    name = "faulty"

    def setup(self, worker):
        faulty.register()


@pytest.mark.slow
def test_scores_are_the_same_alone_in_a_grid_and_on_any_workers(client, monkeypatch):
    streams = {"late": Stream.generate("led", rows=3000, labelled=0.8, delay=9)} | SEA
    expected = quick(streams, CHAOTIC, seeds=[0, 1])
    monkeypatch.setattr("orchestrator.runs.planning.packing.SHORTEST", 0)
    assert_same_scores(quick(streams, CHAOTIC, seeds=[0, 1], client=client), expected)
    assert_same_scores(quick(streams, CHAOTIC, seeds=[0, 1], workers=1), expected)
    for config, setting in list(enumerate(CHAOTIC.settings()))[3::4]:
        alone = quick(streams, setting, seeds=[0, 1])
        np.testing.assert_array_equal(alone.period_hits[:, 0], expected.period_hits[:, config])
    assert client.status == "running"


def test_the_callers_client_may_be_the_default_one(client, tmp_path):
    with Client(client.scheduler.address, security=client.security) as default:
        first, again = (quick(SEA, Grid("rpl"), out=tmp_path, client=default) for _ in range(2))
        xr.testing.assert_equal(first, again)
    assert (tmp_path / "results.nc").exists()


def test_only_missing_cells_run(tmp_path, computed):
    first = quick(SEA, Grid("rpl", neurons=[5, 9]), out=tmp_path)
    computed.clear()
    xr.testing.assert_equal(quick(SEA, Grid("rpl", neurons=[5, 9]), out=tmp_path), first)
    renamed = quick({"other": SEA["sea"]}, Grid("rpl", neurons=[7, 9, 5]), out=tmp_path)
    assert [setting["neurons"] for setting in computed] == [7]
    np.testing.assert_array_equal(renamed.accuracy[:, :0:-1], first.accuracy)
    computed.clear()
    quick(SEA, Grid("rpl", neurons=[5, 9]), seeds=[0, 1], out=tmp_path)
    assert len(computed) == 2


def test_a_lone_short_bank_starts_no_worker_unless_it_is_asked_to_or_is_a_users(monkeypatch):
    monkeypatch.setattr("cluster.local.WorkerProcesses", None)
    assert quick(SEA, Grid("rpl"), workers=None).status.item() == "ok"
    for grid, workers in (Grid("rpl"), 1), (Grid("sklearn.linear_model:Perceptron"), None):
        with pytest.raises(TypeError, match="NoneType"):
            quick(SEA, grid, workers=workers)


@pytest.mark.slow
def test_a_run_whose_workers_cannot_come_back_ends(tmp_path, monkeypatch):
    class Fatal:
        def predict_one(self, x):
            (tmp_path / "sitecustomize.py").write_text("import os; os._exit(1)")
            os._exit(1)

        def learn_one(self, x, y): ...

    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ClusterError, match="No worker is left"):
        quick(SEA, Grid(Fatal), workers=1)


@pytest.mark.slow
def test_a_run_leaves_its_host_process_as_it_was(tmp_path):
    """The script has no guard for `__main__`, and looks at the process while the workers are up."""
    (tmp_path / "mine.py").write_text("class Mine:\n  def predict_one(s, x): ...\n  def learn_one(s, x, y): ...")
    (tmp_path / "s.toml").write_text('streams.s = "d.csv"\ngrid = [{ learner = "mine:Mine" }]')
    (tmp_path / "d.csv").write_text("a,b\n1,x\n2,y\n")
    script = f"""
import cloudpickle, csv, gc, os, ssl, sys
import distributed, streamsweep
from orchestrator.runs.monitoring.progress import Progress

def process():
    return dict(os.environ), __spec__, ssl.SSLContext.sslsocket_class, gc.get_threshold(), csv.field_size_limit(), (
        cloudpickle.list_registry_pickle_by_value(), [name for name, module in sys.modules.items() if module is None]
    )

before, path, during = process(), list(sys.path), []
Progress.listen = lambda *_: during.append(process())
print(streamsweep.run({str(tmp_path / "s.toml")!r}, workers=1, progress=False).status.item())
assert during and all(one == before for one in [*during, process()]) and sys.path == path
"""
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/script.py").write_text(script)
    done = subprocess.run([sys.executable, tmp_path / "scripts/script.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr


def test_a_finished_sweep_starts_no_worker(tmp_path, monkeypatch):
    quick(SEA, Grid("rpl"), out=tmp_path)
    monkeypatch.setattr("cluster.local.WorkerProcesses", None)
    assert quick(SEA, Grid("rpl"), out=tmp_path, workers=2).status.item() == "ok"


@pytest.mark.slow
def test_changed_data_or_protocol_is_never_answered_from_old_results(tmp_path, computed):
    file = tmp_path / "a.csv"
    for count, (last, options) in enumerate([("a", {}), ("b", {}), ("b", {"delay": 1})], 1):
        file.write_text(f"x,y\n1,a\n2,b\n3,{last}\n")
        quick(Stream(file, **options), Grid("rpl"), out=tmp_path / "run")
        assert len(computed) == count


def test_a_damaged_part_is_set_aside_and_run_again(tmp_path):
    expected = quick(SEA, CHAOTIC, out=tmp_path)
    part = max((tmp_path / "parts").iterdir(), key=lambda path: path.stat().st_size)
    content = bytearray(part.read_bytes())
    content[len(content) // 2] ^= 0xFF
    part.write_bytes(content)
    with pytest.warns(UserWarning, match="damaged"):
        assert_same_scores(quick(SEA, CHAOTIC, out=tmp_path), expected)
    assert (tmp_path / "damaged" / part.name).exists()


def test_results_are_rebuilt_from_the_parts(tmp_path):
    expected = quick(SEA, CHAOTIC, out=tmp_path)
    (tmp_path / "results.nc").write_bytes(b"cut short")
    xr.testing.assert_equal(load(tmp_path), expected)


@pytest.mark.usefixtures("plugins")
def test_a_failing_cell_is_recorded_and_the_others_finish(tmp_path, computed):
    grid = Grid("faulty", fault=["none", "raise", "nonsense"]) + Grid("faulty", tag=[1, 2]) + Grid("rpl")
    results = quick(SEA, grid, out=tmp_path).squeeze()
    assert results.status.values.tolist() == ["ok", "failed", "failed", "ok", "ok", "ok"]
    assert results.accuracy.isnull().values.tolist() == [False, True, True, False, False, False]
    assert results.error[1] == "ZeroDivisionError: as ordered"
    assert "faulty.py" in results.traceback.sel(cause=results.error[1]).item()
    assert "outside 0 to 1" in results.error.values[2]
    assert results.accuracy[5] == quick(SEA, Grid("rpl")).accuracy.item()

    computed.clear()
    quick(SEA, grid, out=tmp_path)
    assert not computed
    quick(SEA, grid, out=tmp_path, retry_failed=True)
    assert {setting["fault"] for setting in computed} == {"raise", "nonsense"}


@pytest.mark.slow
@pytest.mark.usefixtures("plugins")
def test_a_setting_that_kills_its_workers_is_found(client):
    client.register_plugin(Register())
    results = quick(SEA, Grid("faulty", fault=["none", "die"]), client=client).squeeze()
    assert results.status.values.tolist() == ["ok", "failed"]
    assert "WorkerDied" in results.error.values[1]
    client.wait_for_workers(2)


@pytest.mark.usefixtures("plugins")
@pytest.mark.slow
def test_an_interrupt_frees_the_callers_workers(client, tmp_path, monkeypatch):
    def interrupt(progress, job, message):
        if isinstance(message, float) and message > 0:
            raise KeyboardInterrupt

    client.register_plugin(Register())
    monkeypatch.setattr("orchestrator.runs.monitoring.progress.Progress.listen", interrupt)
    with pytest.raises(KeyboardInterrupt):
        quick(
            {"sea": {"generator": "sea", "rows": 900_000}}, Grid("faulty", fault="dawdle"), client=client, out=tmp_path
        )
    assert xr.load_dataset(tmp_path / "results.nc").status.item() == "pending"
    for _ in range(300):
        if not any(client.run(lambda dask_worker: len(dask_worker.active_threads)).values()):
            break
        time.sleep(0.1)
    else:
        pytest.fail("the bank went on")


def test_workers_that_cannot_see_the_stream_get_it_once(client, monkeypatch):
    def blind():
        transfer.holds, transfer.sent = transfer._holds, []
        transfer.write = transfer._write
        transfer._holds = lambda folder, sizes: folder.parent.name == "streamsweep" and transfer.holds(folder, sizes)

        def write(path, offset, piece):
            transfer.sent += [path.parent] * (offset == 0 and path.suffix in (".f64", ".npz"))
            transfer.write(path, offset, piece)

        transfer._write = write

    def restore():
        transfer._holds, transfer._write = transfer.holds, transfer.write
        streams = [folder for folder in transfer.sent if folder.exists()]  # copies of checkpoints go after use
        for folder in set(streams):
            shutil.rmtree(folder)
        return len(streams), len(transfer.sent) - len(streams)

    monkeypatch.setattr(transfer, "PIECE", 10_000)
    client.run(blind)
    try:
        found = [quick(SEA, CHAOTIC, client=client, checkpoint_every=seconds) for seconds in (300, 1e-9)]
    finally:
        copies = client.run(restore)
    assert [streams for streams, _ in copies.values()] == [1, 1]
    assert sum(checkpoints for _, checkpoints in copies.values()) >= 2
    for results in found:
        assert_same_scores(results, quick(SEA, CHAOTIC))


def test_a_foreign_results_file_is_not_overwritten(tmp_path):
    (tmp_path / "results.nc").write_text("mine")
    with pytest.raises(InputError, match="not a run folder"):
        quick(SEA, Grid("rpl"), out=tmp_path)
    assert (tmp_path / "results.nc").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": -1}, "seeds must be"),
        ({"seeds": []}, "seeds has no values"),
        ({"periods": 0}, "periods must be"),
        ({"checkpoint_every": 0}, "checkpoint_every must be"),
        ({"workers": -1}, "workers must be"),
        ({"client": "tcp://127.0.0.1:1"}, "distributed.Client"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        quick(SEA, Grid("rpl"), **options)
