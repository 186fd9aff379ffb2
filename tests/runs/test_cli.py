import os
import signal
import subprocess
import sys
import time

import pytest
import xarray as xr

from orchestrator.ranking import summary
from tests.support import command, own_cluster

STREAM = '[streams]\nsea = { generator = "sea", rows = 500 }\n'
GRID = '[[grid]]\nlearner = "rpl"\n'


@pytest.mark.slow
def test_run_prints_a_ranking_that_rank_repeats(tmp_path, call):
    (tmp_path / "first.toml").write_text(STREAM + GRID + "neurons = [5, 50]")
    done = command("run", "first.toml", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "rpl neurons=50" in done.stdout
    assert "100%  2 of 2 cells" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    status, out, err = call("rank", "runs/first")
    assert (status, out.splitlines()[1:6], err) == (0, done.stdout.splitlines()[1:6], "")


def test_run_on_a_scheduler_with_a_stream_from_elsewhere(tmp_path, call):
    (tmp_path / "s.toml").write_text('[streams]\na = { path = "gone.csv", rows = 2 }\n' + GRID)
    (tmp_path / "here.csv").write_text("x,y\n1,a\n2,b\n3,a\n")
    with own_cluster() as cluster:
        status, out, _ = call("run", "s.toml", "--scheduler", cluster.scheduler_address, "--stream", "a=here.csv")
    assert status == 0
    assert "scored on the other 1." in out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "Cannot read the sweep file"),
        ('[streams]\na = "gone.arff"\n' + GRID, "gone.arff"),
        ('[streams]\na = "bad.csv"\n' + GRID, "line 3"),
        (STREAM + GRID + "nuerons = 3", "Did you mean 'neurons'?"),
        (STREAM + GRID + "momentum = 2", "momentum must be"),
        (STREAM, "The grid is empty"),
        (STREAM + "[[grid]]\n", "names no learner"),
        (STREAM + GRID + "neurons = []", "the grid is empty"),
        (GRID, "There are no streams"),
        ("seed = 1\n" + STREAM + GRID, "Did you mean 'seeds'?"),
        ("streams = 3\n" + GRID, "must be a table"),
        (STREAM + GRID + "[evaluation]\nperiod = 3", "Did you mean 'periods'?"),
        (STREAM + GRID + "neurons = [1,", "not a valid TOML file"),
    ],
)
def test_bad_input_gives_one_message_and_status_2_before_any_work(tmp_path, call, text, message):
    (tmp_path / "bad.csv").write_text("x,z,y\n1,2,a\n1,b\n3,4,b\n")
    if text:
        (tmp_path / "s.toml").write_text(text)
    status, out, err = call("run", "s.toml")
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert not (tmp_path / "runs").exists()


def test_rank_refuses_what_is_not_a_run(call):
    assert call("rank", ".")[0] == 2


@pytest.mark.slow
def test_ctrl_c_keeps_what_is_done(tmp_path):
    streams = '[streams]\nsea = { generator = "sea", rows = 100_000 }\n'
    slow = "neurons = 2000\nmomentum = { from = 0, to = 1, step = 0.001 }\n"
    (tmp_path / "s.toml").write_text(streams + GRID + slow)
    arguments = [sys.executable, "-m", "streamsweep", "run", "s.toml", "--workers", "2"]
    with subprocess.Popen(
        arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        while process.poll() is None and len(list(tmp_path.glob("runs/s/parts/*.npz"))) < 3:  # two are baselines
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert "Traceback" not in errors
    assert set(xr.load_dataset(tmp_path / "runs/s/results.nc").status.values.ravel()) == {"ok", "pending"}


@pytest.mark.slow
def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "from streamsweep import Grid, Stream, run\n"
        "print(run(Stream.generate('sea', rows=99), Grid('rpl'), workers=1).rows.item())\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.stdout == "99\n", done.stderr


def test_a_file_that_hides_one_of_our_packages_is_named(tmp_path):
    (tmp_path / "cluster.py").write_text("")
    done = command("--help", cwd=tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "cluster.py hides" in done.stderr


def test_help_imports_nothing_heavy():
    imported = command("--help", PYTHONPROFILEIMPORTTIME="1").stderr
    assert not any(f" {name}\n" in imported for name in ("numpy", "numba", "distributed", "xarray"))


def test_a_learner_that_raises_gives_status_1_and_a_traceback(tmp_path, call):
    mine = '[[grid]]\nlearner = "tests.learners.test_plugins:Last"\nanything = ["raise", "run"]\n'
    (tmp_path / "s.toml").write_text(STREAM + mine)
    status, _, err = call("run", "s.toml", "--workers", 0)
    assert (status, "1 cell failed: NotImplementedError: row 50" in err) == (1, True)
    results = xr.load_dataset(tmp_path / "runs/s/results.nc")
    assert results.status.values.ravel().tolist() == ["failed", "ok"]
    assert "in learn_one" in results.traceback.item()


@pytest.mark.slow
def test_scores_depend_on_neither_hash_seed_nor_workers_nor_the_order_of_the_grid(tmp_path):
    names, found = ["lb-ht", "arf", "lb-sgd-f", "stacked", "rpl", "rpl-adaptive", "knn-f"], []
    for workers, order in (1, names), (3, names[::-1]):
        (tmp_path / "s.toml").write_text(f"{STREAM}[[grid]]\nlearner = {order}")
        done = command(
            "run", "s.toml", "--out", workers, "--workers", workers, cwd=tmp_path, PYTHONHASHSEED=str(workers)
        )
        assert done.returncode == 0, done.stderr
        found.append(xr.load_dataset(tmp_path / f"{workers}/results.nc").period_predicted.values)
    assert (found[0] == found[1][:, ::-1]).all()


@pytest.mark.slow
def test_a_first_run_says_that_it_compiles_and_loads_no_gpu_library(tmp_path):
    (tmp_path / "s.toml").write_text(STREAM + '[[grid]]\nlearner = "naive-bayes"')
    environment = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels"), "PYTHONPROFILEIMPORTTIME": "1"}
    first, second = (command("run", "s.toml", "--out", out, cwd=tmp_path, **environment).stderr for out in "ab")
    assert ("Compiling kernels" in first, "Compiling kernels" in second) == (True, False)
    assert not any(f" {name}\n" in second for name in ("cupy", "dask.array"))


def test_a_repeated_run_prints_its_answer_without_ranking_until_anything_changes(call, tmp_path, monkeypatch):
    sweep = 'streams.sea = { generator = "sea", rows = 300 }\ngrid = [{ learner = "rpl", neurons = [10, 20] }]'
    (tmp_path / "s.toml").write_text(sweep)
    ranked = []
    monkeypatch.setattr(summary, "Summary", lambda results, real=summary.Summary: ranked.append(1) or real(results))
    first = call("run", "s.toml", "--workers=0")
    status, answer, _ = call("run", "s.toml")
    assert (status, len(ranked), "rpl" in answer, first[1].startswith(answer)) == (0, 1, True, True)
    (tmp_path / "runs/s/results.nc").unlink()
    assert call("run", "s.toml")[:2] == (0, answer)
    assert (tmp_path / "runs/s/results.nc").exists()
    assert "kappa" in call("run", "s.toml", "--metric=kappa")[1].splitlines()[0]
    (tmp_path / "s.toml").write_text(sweep.replace("10, 20", "10"))
    call("run", "s.toml")
    assert len(ranked) == 4
