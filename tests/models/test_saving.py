"""Nothing is overwritten by surprise."""

import os
import stat
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest

from orchestrator.models.keeping import ModelFile
from orchestrator.models.predictor import Predictor
from orchestrator.models.wild_rows import PATIENCE
from orchestrator.streams.tables.matching import MatchedRows
from streamsweep import Grid, InputError, Model, Stream, export, run
from tests.runs.support import wait_for

X = np.random.default_rng(0).normal(size=(1500, 3)).round(3)
Y = (X[:, 0] + X[:, 1] > 0).astype(np.int32)
PREDICT = [sys.executable, "-m", "streamsweep", "predict"]


def untimed(x, y):
    return MatchedRows(x, y, None, np.empty((len(x), 0)))


@pytest.fixture
def folder(tmp_path):
    pd.DataFrame(X[:300], columns=list("abc")).to_csv(tmp_path / "rows.csv", index=False)
    pd.Series(Y[:300], name="y").to_csv(tmp_path / "labels.csv", index=False)
    stream = Stream(tmp_path / "rows.csv", labels=tmp_path / "labels.csv")
    export(run(stream, Grid("naive-bayes"), workers=0, progress=False, out=tmp_path / "run"), tmp_path / "m.npz")
    return tmp_path


@pytest.mark.slow
def test_out_never_replaces_an_input_or_a_runs_files(folder, call):
    (folder / "link.csv").symlink_to("rows.csv")
    (folder / "link.html").symlink_to("labels.csv")
    os.link(folder / "labels.csv", folder / "twin.csv")
    (folder / "copy.nc").write_bytes((folder / "run/results.nc").read_bytes())
    (folder / "new.csv").write_text("a,b,c\n1,2,3\n")
    (folder / "new-labels.csv").write_text("y\n1\n")
    (folder / "sweep.toml").write_text("seeds = 1")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    kept = ["rows.csv", "labels.csv", "link.csv", "twin.csv", "run/results.nc", "run/manifest.json.gz", "run/parts/x"]
    kept.append("sweep.toml")
    predict = "predict", "m.npz", "new.csv", "--labels", "new-labels.csv"
    commands = [("export", "run", "--out", name) for name in kept] + [("export", "copy.nc", "--out", "copy.nc")]
    commands += [("predictions", "run", "--out", name) for name in kept[:4]] + [("report", "run", "--out", "link.html")]
    commands += [(*predict, "--out", name) for name in (*kept, "new-labels.csv", "m.npz")]
    commands += [(*predict, "--learn", "--save", name) for name in ("new.csv", "new-labels.csv", "run/results.nc")]
    for arguments in commands:
        status, _, err = call(*arguments)
        assert (status, "would replace" in err) == (2, True), (arguments, err)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


@pytest.mark.slow
def test_save_never_replaces_the_file_on_standard_input(folder):
    arguments = [sys.executable, "-m", "streamsweep", "predict", "m.npz", "-", "--learn", "--save", "new.csv"]
    (folder / "new.csv").write_text("a,b,c,y\n1,2,3,1\n")
    with (folder / "new.csv").open() as rows:
        done = subprocess.run(arguments, stdin=rows, capture_output=True, text=True, cwd=folder)
    assert (done.returncode, "would replace the data" in done.stderr) == (2, True)


def test_saving_keeps_the_mode_follows_a_link_and_writes_to_a_pipe(folder):
    model = Model.load(folder / "m.npz").partial_fit(X[:5], Y[:5])
    (folder / "m.npz").chmod(0o640)
    (folder / "current.npz").symlink_to("m.npz")
    model.save(folder / "current.npz")
    assert (folder / "current.npz").is_symlink()
    assert (Model.load(folder / "m.npz").rows, stat.S_IMODE((folder / "m.npz").stat().st_mode)) == (305, 0o640)
    os.mkfifo(folder / "pipe")
    saving = threading.Thread(target=model.save, args=[folder / "pipe"])
    saving.start()
    assert (folder / "pipe").read_bytes() == (folder / "m.npz").read_bytes()
    saving.join()
    assert (folder / "pipe").is_fifo()


def test_a_file_that_another_has_replaced_is_not_saved_over_and_nor_is_a_good_one_by_a_diverged_model(folder):
    kept, model = ModelFile(folder / "m.npz"), Model.load(folder / "m.npz")
    assert kept.save(model.partial_fit(X[:1], Y[:1])._trained)
    assert not kept.is_newer()
    Model("majority").partial_fit(X[:9], Y[:9]).save(folder / "m.npz")
    assert not kept.save(model._trained)
    taken = []
    kept.hand_to(taken.append)
    assert taken[0].rows == 9
    with pytest.raises(InputError, match="has diverged"):
        kept.save(model.partial_fit([[1e200, 0, 0]], [1])._trained)
    assert Model.load(folder / "m.npz").rows == 9
    assert not list(folder.glob(".*.tmp"))


@pytest.mark.parametrize("wild", [1e4, -1e30, 1e200])
@pytest.mark.parametrize("learner", ["sgd", "rpl", "ht"])
def test_one_wild_value_does_not_ruin_a_learning_model(learner, wild):
    x, said = X[500:1000].copy(), []
    x[-1, 0] = wild
    model = Model(learner).partial_fit(X[:500], Y[:500])
    Predictor(model._trained, True, False, said.append).answer(untimed(x, Y[500:1000]), str)
    assert (model.predict(X[1000:]) == Y[1000:]).mean() > 0.94
    assert all("499 is answered but not learned" in one for one in said)


def test_harmless_outliers_and_a_new_size_of_values_are_learned():
    harmless, said = Model("no-change").partial_fit(X[:500], Y[:500]), []
    Predictor(harmless._trained, True, False, said.append).answer(untimed(X[:3] * 1e5, Y[:3]), str)
    assert (harmless.rows, said) == (503, [])
    model = Model("sgd").partial_fit(X[:500], Y[:500])
    Predictor(model._trained, True, False, said.append).answer(untimed(X[500:] * [1e4, 1, 1], Y[500:]), str)
    assert 1500 - PATIENCE <= model.rows == 1500 - len(said)


@pytest.mark.slow
def test_a_live_model_takes_up_a_newer_export(folder):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*PREDICT, folder / "m.npz", "-", "--learn"], **pipes, text=True, bufsize=1) as process:
        process.stdin.write("c,b,a,y\n0,1,1,1\n")
        assert [process.stdout.readline() for _ in range(2)] == ["prediction\n", "1\n"]
        Model("majority").partial_fit(pd.DataFrame(X[:9], columns=list("abc")), [0] * 8 + [1]).save(folder / "m.npz")
        wait_for(lambda: "holds a newer model" in process.stderr.readline())
        assert process.communicate("0,1,1,1\n", timeout=120)[0] == "0\n"
    saved = Model.load(folder / "m.npz")
    assert (process.returncode, saved.setting["learner"], saved.rows) == (0, "majority", 10)


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_or_a_closed_pipe_under_standard_output_gets_one_line(folder):
    def complaint(output, *arguments):
        command = [sys.executable, "-m", "streamsweep", *arguments]
        done = subprocess.run(command, cwd=folder, input=b"1,2,3,1\n", stdout=output, stderr=subprocess.PIPE)
        return done.returncode, done.stderr.decode().splitlines()

    reading, writing = os.pipe()
    os.close(reading)
    with open("/dev/full", "w") as full, open(writing, "w") as closed:
        for arguments in ("rank", "run"), ("predict", "m.npz", "rows.csv"), ("predict", "m.npz", "-", "--learn"):
            assert complaint(full, *arguments) == (
                1,
                ["Error: Cannot write to standard output: No space left on device."],
            )
        assert complaint(closed, "learners") == (1, ["Error: Cannot write to standard output: Broken pipe."])
    assert Model.load(folder / "m.npz").rows == 301
